"""Recordings of the real runtimes. The expected values come from a separate record of the calls."""

from contextlib import ExitStack

import pytest

import graphlint
from graphlint.auditing.fitting import fit_runs
from graphlint.auditing.readers import BUILT_IN_READERS
from graphlint.auditing.sources import RecordingSet

from .recordings import get_line_number, list_deviations

RECORDERS = ["openinference", "openllmetry", "langsmith"]
ATTEMPT = "count_attempts notes[collect announce] build"
CHECKS = "list_modules checks{check_security check_style}"
CONDUCTOR_RUNS = {
    "review-loop.first-draft": ("draft review publish", "done"),
    "review-loop.third-draft": ("draft review " * 3 + "publish", "done"),
    "review-loop.rejected": ("draft review " * 3 + "reject", "failed"),
    "review-loop.failed-step": ("draft review draft review!", "step-error"),
    "review-loop.resumed": ("draft review draft review*2 publish", "done"),
    "groups.three-items": (CHECKS + " descriptions{item item item} summarize", "done"),
    "groups.no-items": (CHECKS + " descriptions summarize", "done"),
    "groups.failed-members": (CHECKS.replace("style", "style!") + " descriptions{item item!} summarize", "done"),
    "release.published": (f"{ATTEMPT} approve {ATTEMPT} approve announce", "done"),
    "release.cancelled": (f"{ATTEMPT} approve", "done"),
    "release.failed-build": (ATTEMPT, "done"),
    "release.failed-sub-workflow": ("count_attempts notes[collect announce!]!", "step-error"),
    "iteration-limit.cut-off": ("rewrite score rewrite score rewrite", "limit"),
    "iteration-limit.raised": ("rewrite score rewrite score rewrite score", "done"),
}
LANGGRAPH_RUNS = {
    "review_loop": (
        ["draft review publish", "draft review draft review publish", "draft review draft review draft review"],
        {"done": 3},
        10247 + 2943,
    ),
    "parallel_branches": (["plan {search_docs search_issues} rank_issues merge"], {"done": 1}, 4394 + 809),
    "send_tasks": (
        ["outline {write_section write_section write_section} combine", "outline"],
        {"done": 2},
        4357 + 1171,
    ),
    "subgraph": (["prepare research[search search summarize] summarize"], {"done": 1}, 2661 + 519),
    "interrupt_resume": (
        ["propose approve*2 propose approve*2 apply", "propose approve?"],
        {"done": 1, "unfinished": 1},
        3220 + 621,
    ),
    "static_interrupt": (["stage deploy", "stage deploy"], {"done": 2}, 0),
    "recursion_limit": (["decide act decide act decide", "act decide"], {"done": 1, "limit": 1}, 2839 + 795),
    "retry_policy": (["extract*2 store", "extract*2!"], {"done": 1, "step-error": 1}, 1452 + 299),
}


def format_steps(steps):
    return " ".join(map(format_step, steps))


def format_step(step):
    members = f"{{{format_steps(step.members)}}}" if step.members else ""
    if step.is_superstep:
        return members if len(step.members) > 1 else format_step(step.members[0])
    calls = "".join(f"[{format_steps(call.steps)}]" for call in step.calls)
    attempts = f"*{step.attempt_count}" if step.attempt_count > 1 else ""
    return (step.node or "item") + members + calls + attempts + {"failed": "!", "running": "?"}.get(step.status, "")


def read_sequences(path):
    recordings = RecordingSet([path], BUILT_IN_READERS, lambda _: None, ExitStack())
    return [format_steps(run.steps) for run in recordings.iter_runs()]


@pytest.mark.parametrize("case", CONDUCTOR_RUNS)
def test_conductor_recording_gives_sequence_and_outcome(samples, case):
    directory, (sequence, outcome) = samples / "runs/conductor", CONDUCTOR_RUNS[case]
    assert read_sequences(directory / f"{case}.events.jsonl") == [sequence]
    audit = graphlint.audit(directory / f"{case.partition('.')[0]}.yaml", directory / f"{case}.events.jsonl")
    assert (audit.outcomes, audit.notes) == ({outcome: 1}, [])
    assert list_deviations(audit) == ([("bound", 6)] if case == "iteration-limit.raised" else [])


def test_random_conductor_runs_give_totals_and_fit(samples):
    graph, runs = samples / "runs/conductor/review-loop.yaml", samples / "runs/conductor/review-loop.random"
    audit = graphlint.audit(graph, runs)
    assert (audit.outcomes, audit.costs["tokens"]) == ({"done": 19, "failed": 11}, 154_620)
    assert audit.costs["usd"] == pytest.approx(0.533286, abs=1e-6)
    run_counts = {name: totals.runs for name, totals in audit.nodes.items()}
    assert run_counts == {"draft": 61, "review": 61, "publish": 19, "reject": 11}
    fit = fit_runs(graphlint.load(graph).program, [runs], BUILT_IN_READERS)
    assert fit.moves["review:publish"] == (pytest.approx(19 / 61, abs=1e-6), 19, 61)
    assert fit.observed["tokens"].figures.mean == 154_620 / 30


@pytest.mark.parametrize("recorder", RECORDERS)
@pytest.mark.parametrize("name", LANGGRAPH_RUNS)
def test_langgraph_recording_gives_sequences_outcomes_and_tokens(samples, name, recorder):
    directory, (sequences, outcomes, token_count) = samples / "runs/langgraph", LANGGRAPH_RUNS[name]
    assert read_sequences(directory / f"{name}.{recorder}.jsonl") == sequences
    audit = graphlint.audit(directory / f"{name}.py", directory / f"{name}.{recorder}.jsonl")
    assert (audit.deviations, audit.outcomes, audit.costs["tokens"], audit.notes) == ([], outcomes, token_count, [])


def test_recording_without_node_names_is_error(samples):
    directory = samples / "runs/langgraph"
    with pytest.raises(graphlint.UsageError, match=r"genai\.jsonl:1: no span has a node name"):
        graphlint.audit(directory / "review_loop.py", directory / "review_loop.opentelemetry-genai.jsonl")


BACK_ROUTE = "      - to: draft\n        when: \"{{ context.history.count('draft') < 3 }}\"\n"
CANCEL_OPTION = "      - {label: Cancel, value: cancel, route: $end}\n"
EDITS = [
    ("review-loop.yaml", "review-loop.third-draft", BACK_ROUTE, "", [("edge", 2)], "name: review\n"),
    ("review-loop.yaml", "review-loop.third-draft", "< 3", "< 2", [("bound", 4)], "< 2"),
    ("review-loop.yaml", "review-loop.rejected", "ions: 10", "ions: 6", [("bound", 7)], "ions: 6"),
    ("release.yaml", "release.cancelled", CANCEL_OPTION, "", [("edge", 4)], "name: approve"),
    ("release.yaml", "release.published", "<= 2", "<= 1", [("bound", 5)], "<= 1"),
    ("release-notes.yaml", "release.cancelled", "to: announce", "to: $end", [("edge", 2)], "name: collect"),
    ("groups.yaml", "groups.no-items", "to: descriptions", "to: summarize", [("edge", 2)], "name: checks"),
    ("groups.yaml", "groups.three-items", "ions: 20", "ions: 6", [("bound", 4)], "ions: 6"),
    (
        "groups.yaml",
        "groups.three-items",
        "[check_security, check_style]",
        "[check_security, summarize]",
        [("edge", 2)],
        "name: checks",
    ),
    ("iteration-limit.yaml", "iteration-limit.cut-off", "ions: 5", "ions: 4", [("bound", 5)], "ions: 4"),
    ("review_loop.py", "review_loop", "MAX_DRAFTS = 3", "MAX_DRAFTS = 2", [("bound", 5)], "< MAX_DRAFTS"),
    (
        "parallel_branches.py",
        "parallel_branches",
        'builder.add_edge("plan", "search_docs")',
        "",
        [("edge", 2)],
        'node("plan"',
    ),
    ("retry_policy.py", "retry_policy", 'builder.add_edge("extract", "store")', "", [("edge", 2)], 'node("extract"'),
    ("send_tasks.py", "send_tasks", 'builder.add_edge("write_section", "combine")', "", [("edge", 3)], 'node("write_'),
    (
        "static_interrupt.py",
        "static_interrupt",
        'builder.add_edge("stage", "deploy")',
        "",
        [("edge", 2)] * 2,
        'node("stage"',
    ),
    (
        "interrupt_resume.py",
        "interrupt_resume",
        'builder.add_edge("propose", "approve")',
        "",
        [("edge", 2)] * 2,
        'node("propose"',
    ),
    (
        "recursion_limit.py",
        "recursion_limit",
        'builder.add_edge("act", "decide")',
        "",
        [("edge", 3), ("edge", 2)],
        'node("act"',
    ),
    ("subgraph.py", "subgraph", "MAX_SEARCHES = 2", "MAX_SEARCHES = 1", [("bound", 2)], "< MAX_SEARCHES"),
]


@pytest.mark.parametrize(("file", "case", "old", "new", "expected", "fragment"), EDITS)
def test_edited_graph_is_reported_at_step_and_line(samples, project, file, case, old, new, expected, fragment):
    is_python = file.endswith(".py")
    directory = samples / "runs" / ("langgraph" if is_python else "conductor")
    files = {path.name: path.read_text() for path in directory.glob("*.py" if is_python else "*.yaml")}
    assert old in files[file]
    files[file] = files[file].replace(old, new)
    project(files)
    for suffix in RECORDERS if is_python else ["events"]:
        audit = graphlint.audit(
            file if is_python else f"{case.partition('.')[0]}.yaml", directory / f"{case}.{suffix}.jsonl"
        )
        assert sorted(list_deviations(audit)) == sorted(expected)
        assert {(item.path, item.line) for item in audit.deviations} == {(file, get_line_number(files[file], fragment))}
