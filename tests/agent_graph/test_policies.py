"""Policies on the abstraction of a star, against a brute-force search of the star's own machine."""

import os
from collections import Counter
from functools import cache
from random import Random

import pytest

import graphlint
from graphlint.proof import StateSpace
from tests.inlined_runs import InlinedRuns
from tests.policy.brute_force import draw_clauses, find_shortest_violation, is_violated

from .builders import build_star, load_data

SEED_FACTOR = int(os.environ.get("GRAPHLINT_SEED_FACTOR", "1"))
MAX_STATES = 4000


def generate_small_star(random):
    caps = {f"w{index}": random.randint(0 if index else 1, 2 - index) for index in range(random.randint(1, 2))}
    watched = {"analyst": random.sample(sorted(caps), random.randint(1, len(caps)))} if random.random() < 0.7 else None
    per_worker = {"maxIterations": 10, "maxTokens": random.choice([100, 400])}
    return build_star(caps, watched, maxTurns=1, maxLiveWorkers=random.choice([1, 1, 2]), perWorker=per_worker)


def assert_run_violates(workflow, clauses, steps):
    run, history = workflow.start(), []
    for node, label in steps:
        is_spawn = run.advance(label, node).applied_moves[-1].cost
        history.append({f"{node}:{label}", node} if is_spawn else {f"{node}:{label}"})
    assert is_violated(clauses, history, run.finished), (clauses, steps)


def test_policy_equals_brute_force(tmp_path):
    counts = Counter()
    for seed in range(6 * SEED_FACTOR):
        random = Random(seed)
        workflow = load_data(tmp_path, generate_small_star(random))
        space = StateSpace(workflow.machine, MAX_STATES)
        if not space.complete:
            continue
        moves = {move for exits in space.exits for move, _ in exits}
        events = sorted({f"{move.node}:{move.label}" for move in moves})
        events += sorted({move.node for move in moves if move.cost}) * 6
        machine = InlinedRuns(workflow)
        machine.moves, machine.key = cache(machine.moves), cache(machine.key)
        for _ in range(8):
            clauses = draw_clauses(random, events)
            result = workflow.check_policy(**clauses)
            expected_length = find_shortest_violation(machine, clauses)
            assert result.holds == (expected_length is None), (seed, clauses)
            if not result.holds:
                assert len(result.run) == expected_length, (seed, clauses)
                assert_run_violates(workflow, clauses, result.run)
            counts[result.holds] += 1
    print(dict(counts))
    assert counts[True] and counts[False]


@pytest.fixture
def large_star(tmp_path):
    caps = {f"w{index}": 2 for index in range(50)}
    return load_data(tmp_path, build_star(caps, {"first": sorted(caps), "second": ["w30", "w45"]}))


@pytest.mark.parametrize(
    "clauses",
    [
        {"event": "second", "only_after": ["w30", "w45"]},
        {"event": "w40:done", "only_after": ["w40"]},
        {"event": "w40:spawn", "at_most": 2},
        {"event": "w40:done", "at_most": 2},
        {"event": "second:spawn", "at_most": 4},
        {"event": "w40", "never_after": ["lead:submit"]},
    ],
    ids=str,
)
def test_policy_holds_on_large_star(large_star, clauses):
    assert large_star.check_policy(**clauses).status == "holds"


@pytest.mark.parametrize(
    "clauses",
    [
        {"event": "second", "only_after": ["w30"]},
        {"event": "first", "only_after": ["w0"]},
        {"event": "w40:spawn", "at_most": 1},
        {"event": "w40:done", "at_most": 1},
        {"event": "second", "at_most": 1},
        {"event": "first:down", "at_most": 0},
        {"event": "lead:submit", "only_after": ["w40:done"]},
        {"event": "w20", "followed_by": ["w40"]},
    ],
    ids=str,
)
def test_policy_is_violated_on_large_star(large_star, clauses):
    assert_run_violates(large_star, clauses, large_star.check_policy(**clauses).run)


def test_order_of_pages_proves_no_order_of_spawns(large_star):
    with pytest.raises(graphlint.Undecided, match="neither confirmed nor ruled out"):
        large_star.check_policy("w0", never_after="w40")


@pytest.mark.parametrize("caps", [{"worker": 1}, {"worker": None}, {"worker": 30, "other": 30}], ids=str)
def test_few_workers_with_any_caps_are_decided(tmp_path, caps):
    workflow = load_data(tmp_path, build_star(caps))
    assert workflow.check_policy("worker", never_after="lead:submit").status == "holds"
    for node, move in (("lead", "sumbit"), ("worker", "dnoe")):
        with pytest.raises(ValueError, match=f"never reports '{move}'"):
            workflow.check_policy("worker", never_after=f"{node}:{move}")
