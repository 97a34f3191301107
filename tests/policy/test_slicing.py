"""Policies on graphs whose parallel branches or overlapping loops have too many states to search."""

from itertools import islice
from random import Random

import pytest

import graphlint
from benchmarks.generators.extremes import get_extreme_generators
from graphlint.model import replay_steps
from graphlint.policy import search
from graphlint.proof import StateSpace
from tests.random_graphs import SEED_FACTOR

MAX_PAIRS = 100
MAX_STATES = 200
HEADER = """\
import operator
from typing import Annotated, TypedDict
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send
from models import model
class State(TypedDict):
    first: Annotated[int, operator.add]
    second: Annotated[int, operator.add]
builder = StateGraph(State)
"""
UPDATES = ("{}", "{}", "{'first': 1}", "{'second': 1}", "{'second': state['second'] + 1}")
GUARDS = ("model.invoke('?')", "state['first'] < 2", "state['second'] < 3 and model.invoke('?')")


def generate_barrier_program(random):
    names = [f"n{index}" for index in range(random.randint(4, 7))]
    lines = [HEADER, "graph_input = {'first': 0, 'second': 0}"]
    for name in names:
        lines.append(
            f"builder.add_node({name!r}, lambda state: {random.choice(UPDATES)}, defer={random.random() < 0.1})"
        )
        if random.random() < 0.6:
            targets = [repr(random.choice(names)), random.choice(["END", repr(name), repr(random.choice(names))])]
            if random.random() < 0.2:
                targets[0] = f"[Send({targets[0]}, state), Send({targets[0]}, state)]"
            route = f"{targets[0]} if {random.choice(GUARDS)} else {targets[1]}"
            lines.append(f"builder.add_conditional_edges({name!r}, lambda state: {route})")
    lines += [f"builder.add_edge(START, {name!r})" for name in random.sample(names, 3)]
    for _ in range(random.randint(1, 3)):
        lines.append(f"builder.add_edge({random.sample(names, random.randint(2, 3))}, {random.choice(names)!r})")
    return names, "\n".join([*lines, "graph = builder.compile()", "graph.invoke(graph_input)\n"])


def get_abstract_state(state):
    return state.abstract_state


def get_observed_events(move, nodes):
    groups = move.members or [move.node], move.repeatable_members
    answers = {answer for answer in move.list_answers() if answer.node in nodes}
    return move.cost, answers, *([node for node in group if node in nodes] for group in groups)


def assert_has_every_real_run(machine, sliced, nodes):
    pairs, seen = [(machine.start, [sliced.start])], set()
    for state, sliced_states in islice(pairs, MAX_PAIRS):
        assert all(map(sliced.is_finished, sliced_states))
        for move in machine.moves(state):
            successors = [
                sliced.apply(sliced_state, sliced_move)
                for sliced_state in sliced_states
                for sliced_move in sliced.moves(sliced_state)
                if get_observed_events(sliced_move, nodes) == get_observed_events(move, nodes)
            ]
            assert successors, move
            target, targets_by_key = machine.apply(state, move), {sliced.key(item): item for item in successors}
            if (key := (machine.get_live_key(target), frozenset(targets_by_key))) not in seen:
                seen.add(key)
                pairs.append((target, list(targets_by_key.values())))


def test_slice_has_every_real_run(project):
    slice_count = 0
    for seed in range(25 * SEED_FACTOR):
        random = Random(seed)
        names, source = generate_barrier_program(random)
        (workflow,) = graphlint.find_workflows(project({f"{seed}/graph.py": source}) / str(seed))
        if workflow.runnable and StateSpace(workflow.machine, MAX_STATES, get_key=get_abstract_state).complete:
            nodes = random.sample(names, random.randint(1, 2))
            for sliced in workflow.graph.build_relaxed_machine(nodes, []).iter_slices():
                assert_has_every_real_run(workflow.machine, sliced, nodes)
                slice_count += 1
    assert slice_count > 5


def test_parallel_loops_are_decided_with_little_work(project, monkeypatch):
    monkeypatch.setattr(search, "_BASE_WORK_LIMIT", 200_000)
    (workflow,) = graphlint.find_workflows(project(get_extreme_generators("langgraph")["10-parallel-loops"](0, 0)))
    assert workflow.check_policy("join", only_after="work3").status == "holds"
    assert workflow.check_policy("work3", never_after="join").status == "holds"
    assert workflow.check_policy("work3", at_most=3).status == "holds"
    assert workflow.check_policy("join", at_most=1).status == "holds"
    result = workflow.check_policy("work3", at_most=2)
    assert (result.status, len(result.run)) == ("violated", 3)
    replay_steps(workflow.machine, result.run)


def test_sampled_run_finds_violation_at_step_limit(project, monkeypatch):
    monkeypatch.setattr(search, "_BASE_WORK_LIMIT", 100_000)
    (workflow,) = graphlint.find_workflows(project(get_extreme_generators("langgraph")["dense-back-edges"](55, 0)))
    run = workflow.check_policy("n0", followed_by="n54").run
    assert (len(run), workflow.machine.outcome(replay_steps(workflow.machine, run))) == (1000, "limit")


def test_sampled_runs_prove_nothing(project, monkeypatch):
    monkeypatch.setattr(search, "_BASE_WORK_LIMIT", 20_000)
    (workflow,) = graphlint.find_workflows(project(get_extreme_generators("langgraph")["10-parallel-loops"](0, 0)))
    with pytest.raises(graphlint.Undecided, match="work limit"):
        workflow.check_policy("work3", followed_by="join")
