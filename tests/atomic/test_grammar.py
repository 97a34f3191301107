"""Which sentences bound or gate a loop."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, strategies

from graphlint.dialects.atomic.syntax import grammar
from tests.atomic.specs import GraphSpec, build_chain, load_text

EDGE = "review -->|fail| build"
ONE_LOOP = GraphSpec(build_chain("plan", "build", "review", "ship"), [EDGE, "review -->|pass| ship"])
TWO_LOOPS = ONE_LOOP._replace(flow=[*ONE_LOOP.flow, "ship -->|redo| plan"])


def read_sentences():
    paths = sorted(Path(__file__).parent.glob("sentences*.txt"))
    for line in (line for path in paths for line in path.read_text("utf-8").splitlines()[3:]):
        if heading := re.fullmatch(r"\[(constraints|task) (\w+)\]", line):
            location, expected = heading.groups()
        elif line:
            yield location, line.replace("\\n", "\n"), expected


def load_graph(text, location="constraints", spec=ONE_LOOP):
    """`location` is "constraints", a phase id, or "task" for a paragraph of the task of `review`."""
    data, text = spec.to_data(), text.replace("EDGE", EDGE)
    phases = {phase["id"]: phase for phase in data["phases"]}
    if location == "constraints":
        data["constraints"] = text.split(" || ")
    elif location == "task":
        task, *data["constraints"] = text.split(" || ")
        phases["review"]["task"] = f"Review the change.\n\n{task}"
    else:
        phases[location]["task"] = text
    return load_text(json.dumps(data, ensure_ascii=False))


def list_bounds(*arguments, **options):
    return [(bound.label, bound.counter, bound.limit) for bound in load_graph(*arguments, **options).bounds]


@pytest.mark.parametrize(("location", "text", "expected"), list(read_sentences()))
def test_sentence_gives_expected_verdict(location, text, expected):
    workflow = load_graph(text, location)
    verdict = workflow.prove().verdict
    if expected.isdigit():
        assert (verdict, [bound.limit for bound in workflow.bounds]) == ("proved", [int(expected)])
    elif expected == "unconfirmed":
        assert verdict in ("unknown", "unbounded")
    else:
        assert verdict == expected


@pytest.mark.parametrize(
    "text",
    [
        "EDGE until review retryCount reaches 2",
        "EDGE while `review`'s retryCount < 2",
        "EDGE while the retryCount of review is below 2",
        "EDGE while review.retryCount < 2",
        "EDGE at most 2 rounds (review retryCount, never zeroed)",
        "EDGE at most 2 rounds. They are counted by the review phase's retryCount.",
        "EDGE while its own retryCount < 2",
        "EDGE while retryCount < 2 on review",
    ],
)
def test_bound_uses_named_counter(text):
    assert list_bounds(text) == [("fail", "review", 2)]


def test_task_bounds_only_edges_of_its_phase():
    assert list_bounds("Check it.\n\nReport 'fail' at most\n2 times, then report 'pass'.", "review") == [
        ("fail", "build", 2)
    ]
    assert list_bounds("EDGE at most 2 rounds", "build") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Each loop runs at most 2 rounds", []),
        ("The rework loop runs at most 2 rounds, then report pass", []),
        ("The review loop runs at most 2 rounds", [("fail", "build", 2)]),
        ("The loop on redo runs at most 2 rounds", [("redo", "plan", 2)]),
        ("EDGE at most 2 rounds; ship -->|redo| plan at most 5 rounds", [("fail", "build", 2), ("redo", "plan", 5)]),
        ("EDGE at most 2 rounds and ship -->|redo| plan at most 5 times", [("fail", "build", 2), ("redo", "plan", 5)]),
        ("EDGE (max 2 rounds) ship -->|redo| plan (max 5 rounds)", [("fail", "build", 2), ("redo", "plan", 5)]),
        ("EDGE and ship -->|redo| plan at most 2 rounds each", [("fail", "build", 2), ("redo", "plan", 2)]),
        ("Always follow EDGE, and ship -->|redo| plan at most 2 rounds", []),
    ],
)
def test_bound_identifies_edge_among_two_loops(text, expected):
    assert list_bounds(text, spec=TWO_LOOPS) == expected


def test_larger_of_two_limits_applies():
    assert list_bounds("EDGE at most 2 rounds. EDGE at most 4 rounds.") == [("fail", "build", 4)]


def test_certain_loop_keeps_graph_unbounded():
    proof = load_graph("EDGE at most 2 rounds in CI", spec=TWO_LOOPS).prove()
    assert (proof.verdict, [loop.culprit for loop in proof.loops]) == ("unbounded", [("ship", "redo")])


@pytest.mark.parametrize(("task", "is_gate"), [("Review it.", True), ("Do not ask the user anything.", False)])
def test_task_can_waive_interactive_skill(task, is_gate):
    data = ONE_LOOP.to_data()
    data["phases"][2] |= {"skill": "grilling", "task": task}
    assert load_text(json.dumps(data)).prove().verdict == ("gated" if is_gate else "unknown")


COMMENT = "# graphlint: assume human gate"
PHASES = """\
name: graph
phases:{0}
  - id: a{1}
    type: main
    operations: []{2}
  - id: b
    type: main
    operations: []
    task: |
      Work.{3}
context: []{4}
"""


@pytest.mark.parametrize(
    ("index", "text", "expected"),
    [
        (0, f"\n  {COMMENT}", ["a"]),
        (1, f"  {COMMENT}", ["a"]),
        (2, f"\n    {COMMENT}", ["a"]),
        (2, f"\n  {COMMENT}\n", ["b"]),
        (3, f"\n      {COMMENT}", []),
        (4, f"  {COMMENT}", []),
    ],
)
def test_gate_directive_applies_to_enclosing_or_next_phase(index, text, expected):
    insertions = [text if position == index else "" for position in range(5)]
    workflow = load_text(PHASES.format(*insertions))
    assert [node.id for node in workflow.nodes if node.gate] == expected
    assert sum("assume human gate" in assumption.message for assumption in workflow.prove().assumptions) == len(
        expected
    )


FRAGMENTS = ["\n", *re.findall(r"\S+", "EDGE --> | at most least not 2 two rounds once retryCount < review until")]
FRAGMENTS += re.findall(r"\S+", "( ) . ; , - or and if \u0130 \u0663 bound: then ship -->|redo| Interview: ask # don't")


@given(
    strategies.lists(strategies.sampled_from(FRAGMENTS), max_size=14), strategies.sampled_from(["constraints", "task"])
)
def test_arbitrary_text_gives_verdict(fragments, location):
    assert load_graph(" ".join(fragments), location).prove().verdict in ("proved", "gated", "unbounded", "unknown")


@pytest.mark.parametrize("unit", ["a", "a ", " ", "2 rounds ", "EDGE at most 2 rounds ", "(a | ", "a.", "Confirm: a. "])
def test_long_text_is_rejected(unit):
    text = f"vocabulary: a | b, count --> at most 1 round {unit * 2000}"
    assert list_bounds(text) == list_bounds(text, "task") == []


@pytest.mark.parametrize(
    ("phase_id", "task", "expected"),
    [
        ("build", "The review limit does not apply to security fixes.", "unknown"),
        ("build", "Stay under the rate limit. In each round, fix the findings first.", "proved"),
        ("plan", "The review limit does not apply to security fixes.", "proved"),
    ],
)
def test_task_of_another_phase_overrides_bound_only_inside_loop(phase_id, task, expected):
    data = ONE_LOOP.to_data() | {"constraints": [f"loop bound: {EDGE} at most 2 rounds"]}
    next(phase for phase in data["phases"] if phase["id"] == phase_id)["task"] = task
    assert load_text(json.dumps(data)).prove().verdict == expected


@pytest.mark.parametrize(("last_sentence", "expected"), [("", "proved"), ("Ignore the cap.", "unknown")])
def test_long_task_is_searched_to_its_end(last_sentence, expected):
    task = "\n\n".join(f"Check item {index}, and do not edit it." for index in range(300))
    text = f"{task} {last_sentence} || loop bound: EDGE at most 2 rounds"
    assert load_graph(text, "task").prove().verdict == expected


@pytest.mark.parametrize("name", ["bounds", "gates"])
def test_no_production_is_left_recursive_or_nullable(name):
    paths = (Path(grammar.__file__).with_name(f"{stem}.grammar") for stem in ("common", name))
    productions = [key for path in paths for key in re.findall(r"(?m)^([a-z-]+) =", path.read_text("utf-8"))]
    assert [key for key in productions if grammar.load_grammar(name).derive_sentence(key, [], [])] == []


def test_run_of_colons_is_searched_in_linear_time():
    assert (
        load_graph(f"Go {':' * 100_000} on. || loop bound: EDGE at most 2 rounds", "task").prove().verdict == "proved"
    )
