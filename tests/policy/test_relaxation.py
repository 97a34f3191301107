"""The abstraction on which policies of Conductor and LangGraph graphs are decided."""

from itertools import islice
from random import Random

import pytest

import graphlint
from benchmarks.generators.extremes import get_extreme_generators
from graphlint.analysis.constraints import MAX_ROWS
from graphlint.analysis.relaxation import Precision, SystemAbstraction
from graphlint.model import replay_steps
from graphlint.policy import search
from tests.conductor.workflows import dump_yaml
from tests.random_graphs import SEED_FACTOR, load_random_workflow

MAX_PAIRS = 300


def get_events(move):
    return move.node, move.cost, tuple(move.list_answers()), tuple(move.members), tuple(move.repeatable_members)


def assert_has_every_real_run(machine, abstraction):
    """Pair each real state with the abstract states that the same events reach, and return the number of pairs."""
    pairs, seen = [(machine.start, [abstraction.start])], set()
    for state, abstract_states in islice(pairs, MAX_PAIRS):
        assert not machine.is_finished(state) or any(map(abstraction.is_finished, abstract_states))
        for move in machine.moves(state):
            successors = [
                abstraction.apply(abstract_state, abstract_move)
                for abstract_state in abstract_states
                for abstract_move in abstraction.moves(abstract_state)
                if get_events(abstract_move) == get_events(move)
            ]
            assert successors, move
            target, targets_by_key = machine.apply(state, move), {abstraction.key(item): item for item in successors}
            if (key := (machine.key(target), frozenset(targets_by_key))) not in seen:
                seen.add(key)
                pairs.append((target, list(targets_by_key.values())))
    return min(len(pairs), MAX_PAIRS)


@pytest.mark.parametrize("family", ["conductor", "langgraph"])
def test_abstraction_has_every_real_run(family, tmp_path):
    pair_count = 0
    for seed in range(25 * SEED_FACTOR):
        if workflow := load_random_workflow(family, seed, tmp_path):
            random, machine = Random(seed), workflow.machine
            counters = frozenset(name for name in sorted(machine.generator.layout.caps) if random.random() < 0.5)
            for precision in (Precision(), Precision(counters, random.random() < 0.5, random.random() < 0.5)):
                abstraction = SystemAbstraction(machine, workflow.graph.analysis.can_reach_limit, precision)
                pair_count += assert_has_every_real_run(machine, abstraction)
    assert pair_count > 200


@pytest.mark.parametrize("dialect", ["conductor", "langgraph"])
def test_dense_back_edges_are_decided_with_little_work(dialect, project, monkeypatch):
    monkeypatch.setattr(search, "_BASE_WORK_LIMIT", 10_000)
    (workflow,) = graphlint.find_workflows(project(get_extreme_generators(dialect)["dense-back-edges"](30, 1)))
    assert workflow.check_policy("n29", only_after="n20:n21", reset_by="n5").status == "holds"
    with pytest.raises(ValueError, match="never reports 'n211'"):
        workflow.check_policy("n29", only_after="n20:n211")
    assert len(workflow.check_policy("n20", only_after="n21").run) == 21
    run = workflow.check_policy("n25", at_most=1).run
    assert [step.node for step in run].count("n25") == 2
    replay_steps(workflow.machine, run)
    run = workflow.check_policy("n20", followed_by="n5").run
    assert (len(run), workflow.machine.outcome(replay_steps(workflow.machine, run))) == (30, "done")


def test_real_machine_decides_if_abstraction_exceeds_work_limit(project, monkeypatch):
    def raise_undecided(self, state):
        raise graphlint.Undecided("too many branches")

    monkeypatch.setattr(SystemAbstraction, "moves", raise_undecided)
    (workflow,) = graphlint.find_workflows(project(get_extreme_generators("conductor")["many-gates"](5, 0)))
    assert workflow.check_policy("n4", only_after="n2").status == "holds"
    assert workflow.check_policy("n2", only_after="n4").status == "violated"


FLAGS = [f"flag{index}" for index in range(11)]
ANY_FLAG = " or ".join(f"output.{flag}" for flag in FLAGS)


@pytest.mark.parametrize(
    ("condition", "expected_status"),
    [
        # Only the abstraction, which forgets the count, has more than `MAX_ROWS` cases.
        ("output.score < 8", "violated"),
        ("not (output.score < 8)", "violated"),
        ("(output.score if context.iteration < 390 else 0) < 8", "violated"),
        ("output.score is not none and output.score < 8", "holds"),
        # The real machine has too.
        (f"({ANY_FLAG}) and output.score < 8", "violated"),
        (f"output.score is not none and ({ANY_FLAG}) and output.score < 8", "holds"),
        (f"output.score is none or {ANY_FLAG} or output.score < 8", "holds"),
        ("output.label | length > 2", "violated"),
        ("output.label == 'label1'", "holds"),
        # Another operand is opaque or has no declared type.
        ("output.score < 8 and context.iteration % 2 == 1", "violated"),
        ("output.data.extra > 1 or output.score < 8", "violated"),
        ("output.data.extra > 1 or output.flag0", "holds"),
        ("output.score is integer and output.score < 8", "holds"),
        # The operation on the null is itself opaque.
        ("output.score < context.iteration", "violated"),
        ("output.flag0 or not output.data.extra >= output.score", "violated"),
        ("(output.score + 1) * 2 == 8", "violated"),
        ("output.score == context.iteration", "holds"),
        ("output.score is not none and output.score < context.iteration", "holds"),
        ("output.score is none or output.score * 2 > 8", "holds"),
        ("output.score is integer and output.score * 2 > 8", "holds"),
        ("(output.score or 0) < context.iteration", "holds"),
        ("(output.score | default(0, true)) + 1 < context.iteration", "holds"),
    ],
)
def test_followed_by_sees_condition_that_raises(project, condition, expected_status):
    output = {flag: {"type": "boolean"} for flag in FLAGS} | {"score": {"type": "number", "nullable": True}}
    output["data"] = {"type": "object"}
    output["label"] = {"type": "string", "nullable": True, "enum": [f"label{index}" for index in range(MAX_ROWS + 1)]}
    routes = [{"to": "cleanup", "when": f"{{{{ context.iteration < 400 and ({condition}) }}}}"}, {"to": "cleanup"}]
    steps = [
        {"name": "review", "prompt": "Go.", "output": output, "routes": routes},
        {"name": "cleanup", "prompt": "Go."},
    ]
    header = {"name": "w", "entry_point": "review", "limits": {"max_iterations": 500}}
    project({"w.yaml": dump_yaml({"workflow": header, "agents": steps})})
    assert graphlint.load("w.yaml").check_policy("review", followed_by="cleanup").status == expected_status


STATE_ROUTER = """\
from typing import TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    target: str

def route_plan(state):
    return "work" if state["target"] OPERATOR "cleanup" else END

builder = StateGraph(State)
builder.add_node("plan", lambda state: {})
builder.add_node("work", lambda state: {})
builder.add_node("cleanup", lambda state: {})
builder.add_edge(START, "plan")
builder.add_conditional_edges("plan", route_plan)
builder.add_conditional_edges("work", lambda state: state["target"], ["cleanup"])
graph = builder.compile()
"""


@pytest.mark.parametrize(("operator", "expected_status"), [("!=", "violated"), ("==", "holds")])
def test_router_whose_labels_are_all_excluded_ends_run(project, operator, expected_status):
    project({"graph.py": STATE_ROUTER.replace("OPERATOR", operator)})
    assert graphlint.load("graph.py").check_policy("work", followed_by="cleanup").status == expected_status
