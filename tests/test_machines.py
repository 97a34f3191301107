"""The contract of every dialect's Machine, checked along random runs of the example graphs."""

from contextlib import suppress
from random import Random

import pytest

import graphlint
from graphlint.model import Move, Refused
from tests.examples import EXAMPLES

DIALECTS = sorted(directory.name for directory in EXAMPLES.iterdir() if directory.is_dir())


@pytest.fixture(params=DIALECTS)
def workflows(request):
    runnable = [workflow for workflow in graphlint.find_workflows(EXAMPLES / request.param) if workflow.runnable]
    assert runnable
    return runnable


def generate_states(workflows):
    random = Random(0)
    for workflow in workflows:
        machine = workflow.machine
        for _ in range(10):
            state = machine.start
            for _ in range(40):
                yield workflow, machine, state
                if not (moves := machine.moves(state)):
                    break
                state = machine.apply(state, moves[0] if random.random() < 0.6 else random.choice(moves))


def test_move_resolves_each_offered_label(workflows):
    for _, machine, state in generate_states(workflows):
        for move in machine.moves(state):
            assert machine.move(state, move.node, move.label)[:4] == move[:4]
            assert machine.key(machine.apply(state, Move(*move[:4]))) == machine.key(machine.apply(state, move))


def test_move_without_label_resolves_to_offered_move(workflows):
    for _, machine, state in generate_states(workflows):
        for node in machine.ready(state):
            assert machine.move(state, node, None).step in [move.step for move in machine.moves(state)]


def test_apply_rejects_unknown_node_and_final_state(workflows):
    for workflow, machine, state in generate_states(workflows):
        attempts = [("unknown", move.label) for move in machine.moves(state)]
        for node, label in attempts or [(node.id, None) for node in workflow.nodes]:
            with pytest.raises(Refused):
                machine.apply(state, machine.move(state, node, label))
            with pytest.raises(Refused):
                machine.apply(state, Move(node, label))


def test_counter_matches_counters(workflows):
    for _, machine, state in generate_states(workflows):
        counters = machine.counters(state)
        assert {name: machine.counter(state, name) for name in counters} == counters


def test_edges_taken_include_edge_at_moving_node(workflows):
    for workflow, machine, state in generate_states(workflows):
        for move in machine.moves(state):
            edges = [workflow.graph.edges[index] for index in machine.edges_taken(state, move)]
            assert not edges or any(move.node in (edge.source, edge.target) for edge in edges)


def test_random_runs_cover_every_edge(workflows):
    for workflow in workflows:
        assert workflow.simulate(runs=200).coverage.missed == []


@pytest.mark.parametrize("reply", [{"unknown": 1}, [1], 2.5])
def test_json_reply_is_applied_or_refused(workflows, reply):
    for workflow in workflows:
        run = workflow.start()
        with suppress(Refused):
            run.advance(reply)
        assert all(step.move is None or isinstance(step.move, str) for step in run.trace)
