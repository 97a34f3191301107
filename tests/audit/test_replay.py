"""Runs in the neutral form, against the graph, its bounds and its policies."""

import json
from random import Random

import pytest

import graphlint
from graphlint.auditing import matching
from tests.examples import EXAMPLES
from tests.workflow_kit.reference_runner import build_plan

from .recordings import (
    RELEASE,
    REVIEW,
    SECRET,
    SHIP,
    format_lines,
    format_neutral_log,
    get_line_number,
    list_deviations,
)

EXAMPLE_GRAPHS = [
    "agent-graph/release-notes.ts",
    "atomic/release.yaml",
    "atomic/ship-change.yaml",
    "conductor/fix-bug.yaml",
    "graph-plan/publish-release/SKILL.md",
    "open-design/open-design.json",
    "workflow-kit/export.plan.json",
]
SHIP_CALL = "ship-change::plan ship-change::build ship-change::review ship-change::finish ship-change::__handoff"


@pytest.fixture
def audit_scripts(project):
    def run_audit(graph, *scripts, policy=""):
        files = {"graph.yaml": graph, "runs.jsonl": format_neutral_log(*scripts)}
        if graph is RELEASE:
            files["ship-change.yaml"] = SHIP
        if policy:
            files["graphlint.toml"] = f'[[policies]]\nname = "rule"\npaths = ["graph.yaml"]\n{policy}\n'
        project(files)
        return graphlint.audit("graph.yaml", "runs.jsonl")

    return run_audit


def generate_moves(machine, generator):
    state, moves = machine.start, []
    while machine.outcome(state) is None and len(moves) < 40:
        moves.append(generator.choice(machine.moves(state)))
        state = machine.apply(state, moves[-1])
    return moves


@pytest.mark.parametrize("path", EXAMPLE_GRAPHS)
@pytest.mark.parametrize("omitted_share", [0, 0.3])
def test_random_runs_of_machine_do_not_deviate(project, path, omitted_share):
    machine, generator = graphlint.load(EXAMPLES / path).machine, Random(0)
    runs = [generate_moves(machine, generator) for _ in range(60)]
    records = [
        (
            index,
            {"run": run, "node": move.node, "move": None if generator.random() < omitted_share else move.label or "-"},
        )
        for run, moves in enumerate(runs)
        for index, move in enumerate(moves)
    ]
    project({"runs.jsonl": format_lines(record for _, record in sorted(records, key=lambda item: item[0]))})
    audit = graphlint.audit(EXAMPLES / path, "runs.jsonl")
    assert (audit.run_count, audit.deviations) == (60, [])
    if not omitted_share:
        executed_nodes = [move.node for moves in runs for move in moves if move.cost]
        assert {node: audit.nodes[node].runs for node in executed_nodes} == {
            node: executed_nodes.count(node) for node in executed_nodes
        }


@pytest.mark.parametrize(
    ("script", "expected", "fragment"),
    [
        ("plan build review/fail build review/fail build review/fail build", ("bound", 7), "loop bound: review"),
        ("plan build review build review build review build", ("bound", 8), "loop bound: review"),
        ("plan review", ("edge", 2), "- id: plan\n    type: main\n    dep"),
        ("plan build review/skip", ("edge", 3), "- id: review\n    type: main\n    dep"),
        ("plan build review/jump:plan plan", ("edge", 3), "- id: review\n    type: main\n    dep"),
        ("plan build review/pass build", ("edge", 4), "- id: review\n    type: main\n    dep"),
        ("plan build deploy", ("node", 3), "- id: build\n    type: main\n    dep"),
        ("build", ("edge", 1), "name: ship-change"),
    ],
)
def test_deviation_is_reported_at_step_and_graph_line(audit_scripts, script, expected, fragment):
    audit = audit_scripts(SHIP, script)
    assert not audit
    assert list_deviations(audit) == [expected]
    assert (audit.deviations[0].line, audit.deviations[0].recording_line) == (
        get_line_number(SHIP, fragment),
        expected[1],
    )
    assert audit.outcomes == {"deviated": 1}


def test_step_after_end_of_run_deviates(audit_scripts):
    assert list_deviations(audit_scripts(SHIP, "plan build review finish __handoff plan")) == [("edge", 6)]


def test_run_at_step_limit_passes_and_run_past_it_deviates(audit_scripts):
    audit = audit_scripts(REVIEW, "draft check/draft " * 5, "draft check " * 6, "draft/step-error")
    assert [(deviation.run, deviation.kind, deviation.step) for deviation in audit.deviations] == [("r2", "bound", 11)]
    assert audit.deviations[0].line == get_line_number(REVIEW, "max_iterations")
    assert audit.outcomes == {"limit": 1, "deviated": 1, "step-error": 1}


def test_coverage_counts_only_edges_that_every_consistent_run_takes(audit_scripts):
    audit = audit_scripts(SHIP, "plan build review build review finish __handoff", "plan build")
    assert audit.coverage.missed == ["review -->|pass| finish", "review --> finish"]
    assert audit.outcomes == {"completed": 1, "unfinished": 1}


def test_moves_that_cost_no_step_are_inferred(project):
    project({"runs.jsonl": format_neutral_log("renderer endpoint button", "renderer button")})
    audit = graphlint.audit(EXAMPLES / "workflow-kit/export.plan.json", "runs.jsonl")
    assert [(deviation.run, deviation.step) for deviation in audit.deviations] == [("r2", 2)]


@pytest.mark.parametrize("reader_count", [4, 40])
def test_reports_of_parallel_readers_are_inferred(project, reader_count):
    readers = {f"reader{index}": "read" for index in range(reader_count)}
    plan = build_plan(readers | {"merge": "write"}, [(reader, "merge") for reader in readers])
    project({"plan.json": json.dumps(plan), "runs.jsonl": format_neutral_log(" ".join([*readers, "merge"]))})
    assert graphlint.audit("plan.json", "runs.jsonl").deviations == []


def test_step_that_no_inferred_move_explains_is_not_accepted(project, cli):
    readers = {f"reader{index}": "read" for index in range(20)}
    plan = build_plan(readers | {"merge": "write"}, [(reader, "merge") for reader in readers])
    project({"plan.json": json.dumps(plan), "runs.jsonl": format_neutral_log(" ".join([*list(readers)[:-1], "merge"]))})
    result = cli("audit", "plan.json", "runs.jsonl")
    assert (result.code, "runs.jsonl:20: cannot replay this step" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("policy", "script", "expected"),
    [
        ('event = "finish"\nonly-after = ["review:pass"]', "plan build review/pass finish", []),
        ('event = "finish"\nonly-after = ["review:pass"]', "plan build review/- finish", [("policy", 4)]),
        ('event = "finish"\nonly-after = ["review:pass"]', "plan build review finish", [("policy-undecided", 4)]),
        ('event = "finish"\nonly-after = ["review"]', "plan build finish", [("edge", 3), ("policy", 3)]),
        ('event = "finish"\nonly-after = ["review:pass"]', "plan review finish", [("edge", 2)]),
        ('event = "review:fail"\nat-most = 1', "plan build review build review finish", []),
        ('event = "review:fail"\nat-most = 1', "plan build review build review build", [("policy", 5)]),
        ('event = "finish"\nnever-after = ["review:fail"]', "plan build review build review finish", [("policy", 6)]),
        ('event = "build"\nfollowed-by = ["review:pass"]', "plan build review/- finish __handoff", [("policy", 5)]),
        ('event = "build"\nfollowed-by = ["review:pass"]', "plan build review/- finish", []),
    ],
)
def test_policy_is_checked_on_recorded_run(audit_scripts, policy, script, expected):
    assert list_deviations(audit_scripts(SHIP, script, policy=policy)) == expected


def test_policy_with_unknown_event_is_error(audit_scripts):
    with pytest.raises(graphlint.Undecided, match="cannot check the policy 'rule'"):
        audit_scripts(SHIP, "plan", policy='event = "deploy"\nat-most = 0')


def test_steps_of_called_graph_are_replayed(audit_scripts):
    audit = audit_scripts(RELEASE, f"change {SHIP_CALL} test approve deploy", "change ship-change::build test")
    assert [(item.run, item.step, item.path, item.recording_line) for item in audit.deviations] == [
        ("r2", 1, "ship-change.yaml", 11)
    ]
    assert audit.nodes["ship-change::build"].runs == 2


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (f"change {SHIP_CALL} test/pass", []),
        (f"change {SHIP_CALL} test change {SHIP_CALL} test", [("policy", 3)]),
        ("change test/pass", [("policy-undecided", 1)]),
    ],
)
def test_policy_sees_steps_of_called_graph(audit_scripts, script, expected):
    assert (
        list_deviations(audit_scripts(RELEASE, script, policy='event = "ship-change::plan"\nat-most = 1')) == expected
    )


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("change ship-change::plan test", [("end", 1)]),
        ("change ship-change::plan", []),
        (f"change {SHIP_CALL.removesuffix(' ship-change::__handoff')} test", []),
    ],
)
def test_called_graph_must_end_before_caller_continues(audit_scripts, script, expected):
    assert list_deviations(audit_scripts(RELEASE, script)) == expected


def test_result_does_not_depend_on_cache_size(audit_scripts, monkeypatch):
    scripts = ["plan build review build review finish __handoff", "plan build review build review build review build"]
    expected = audit_scripts(SHIP, *scripts * 3)
    monkeypatch.setattr(matching, "_MAX_CACHE_WEIGHT", 3)
    assert audit_scripts(SHIP, *scripts * 3) == expected


def test_json_output_has_documented_keys(project, cli):
    project({"graph.yaml": SHIP, "runs.jsonl": format_neutral_log("plan build review/pass finish __handoff", "build")})
    result = cli("audit", "graph.yaml", "runs.jsonl", "--format", "json")
    (graph,) = json.loads(result.out)["graphs"]
    assert (result.code, graph["path"], graph["name"], graph["run_count"]) == (1, "graph.yaml", "ship-change", 2)
    assert graph["deviations"][0].items() >= {"run": "r2", "step": 1, "path": "graph.yaml", "line": 1}.items()
    assert (graph["nodes"]["build"]["runs"], graph["outcomes"]) == (2, {"completed": 1, "deviated": 1})
    assert graph["coverage"] == {"edges": 6, "covered": 4, "missed": ["review -->|fail| build", "review --> finish"]}


@pytest.mark.parametrize("output_format", ["text", "json"])
@pytest.mark.parametrize("record", [{"node": "build", "move": SECRET}, {"node": SECRET}])
def test_text_in_place_of_name_is_not_printed(project, cli, record, output_format):
    project({"graph.yaml": SHIP, "runs.jsonl": format_neutral_log("plan") + format_lines([{"run": "r1", **record}])})
    result = cli("audit", "graph.yaml", "runs.jsonl", "--format", output_format)
    assert result.code == 1
    assert "<text of 22 characters>" in result.out
    assert "confidential" not in result.out + result.err


def test_sentence_with_no_spaces_is_not_printed(audit_scripts):
    (deviation,) = audit_scripts(SHIP, "plan build/这是机密的回复").deviations
    assert "<text of 7 characters>" in deviation.message


def test_prompt_in_place_of_run_id_is_not_printed(project):
    records = [{"run": run, "node": "build"} for run in (f"What is {SECRET}?", "nightly 12")]
    project({"graph.yaml": SHIP, "runs.jsonl": format_lines(records)})
    deviations = graphlint.audit("graph.yaml", "runs.jsonl").deviations
    assert [deviation.run for deviation in deviations] == ["<text of 31 characters>", "nightly 12"]


def test_audit_is_callable_after_package_import():
    import graphlint.auditing.auditor

    assert callable(graphlint.audit)
