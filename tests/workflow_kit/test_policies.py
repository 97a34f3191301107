"""Policies on the abstraction, against a brute-force search of the runner's own machine."""

import os
from collections import Counter
from functools import cache
from random import Random

import pytest

import graphlint
from benchmarks.generators.workflow_kit import SHAPES
from graphlint.dialects.workflow_kit.machine import EVENTS
from graphlint.dialects.workflow_kit.proof import abstraction
from tests.inlined_runs import InlinedRuns
from tests.policy.brute_force import draw_clauses, find_shortest_violation, is_violated

from .reference_runner import build_plan, generate_plan

SEED_FACTOR = int(os.environ.get("GRAPHLINT_SEED_FACTOR", "1"))
# The attempts, questions and concurrent readers. The runner's own limits give too many states beyond three nodes.
REDUCED_LIMITS = [(2, 0, 2), (2, 0, 4), (2, 1, 2), (1, 1, 3), (3, 0, 2)]


def list_events(workflow, random):
    """Return events of up to four nodes, so that a policy often names one node twice."""
    runner = workflow.graph.tasks.runner
    labels = [label for label in EVENTS if runner.max_questions or label not in ("question", "answer")]
    if runner.max_attempts == 1:
        labels = [label for label in labels if label not in ("reset", "feedback")]
    nodes = random.sample([node.id for node in workflow.nodes], min(4, len(workflow.nodes)))
    return [event for node in nodes for event in (node, node, f"{node}:pass", f"{node}:{random.choice(labels)}")]


def assert_run_violates(workflow, clauses, steps):
    run = workflow.start()
    for node, label in steps:
        run.advance(label, node)
    history = [{f"{node}:{label}", node} if label == "start" else {f"{node}:{label}"} for node, label in steps]
    assert is_violated(clauses, history, run.finished), (clauses, steps)


def compare_policies(workflow, random, monkeypatch):
    """Decide random policies with hidden nodes and with every node tracked. Both must give a shortest run."""
    machine, statuses = InlinedRuns(workflow), []
    machine.moves, machine.key = cache(machine.moves), cache(machine.key)
    for _ in range(8):
        clauses = draw_clauses(random, list_events(workflow, random))
        expected_length = find_shortest_violation(machine, clauses, set())
        for max_tracked in (0, len(workflow.nodes)):
            monkeypatch.setattr(abstraction, "MAX_FULLY_TRACKED_NODES", max_tracked)
            result = workflow.check_policy(**clauses)
            assert result.holds == (expected_length is None), clauses
            if not result.holds:
                assert_run_violates(workflow, clauses, result.run)
                assert len(result.run) == expected_length, clauses
        statuses.append(result.holds)
    return statuses


@pytest.mark.parametrize("limits", REDUCED_LIMITS, ids=str)
def test_plan_policy_equals_brute_force(load_json, monkeypatch, limits):
    attempts, questions, readers = limits
    counts = Counter()
    for seed in range(2 * SEED_FACTOR):
        random = Random(f"{limits} {seed}")
        workflow = load_json(generate_plan(random, random.randint(2, 6 - attempts - 2 * questions)))
        graph = workflow.graph
        graph.tasks.runner = graph.tasks.runner._replace(
            max_attempts=attempts, max_questions=questions, max_readers=readers
        )
        vars(graph).pop("machine", None)
        counts.update(compare_policies(workflow, random, monkeypatch))
    assert counts[True] and counts[False]


def test_bare_graph_policy_equals_brute_force(load_json, monkeypatch):
    counts = Counter()
    for seed in range(10 * SEED_FACTOR):
        random = Random(seed)
        plan = generate_plan(random, random.randint(2, 6))
        plan["nodes"] = [{"id": node["id"], "access": node["access"]} for node in plan["nodes"]]
        counts.update(compare_policies(load_json(plan, dialect="workflow-kit"), random, monkeypatch))
    assert counts[True] and counts[False]


@pytest.mark.parametrize("shape", SHAPES)
def test_policy_on_large_plan_is_decided(project, shape):
    (workflow,) = graphlint.load_all(project(SHAPES[shape](120, 0)))
    random, counts = Random(shape), Counter()
    for _ in range(15 * SEED_FACTOR):
        clauses = draw_clauses(random, list_events(workflow, random))
        result = workflow.check_policy(**clauses)
        counts[result.holds] += 1
        if not result.holds:
            assert_run_violates(workflow, clauses, result.run)
    assert counts[True] and counts[False]


def test_array_order_decides_policy_between_independent_writers(load_json):
    workflow = load_json(build_plan({f"n{number}": "write" for number in range(100)}))
    assert workflow.check_policy("n70", only_after="n30")
    assert not workflow.check_policy("n70", only_after="n30:pass")
    assert not workflow.check_policy("n30", only_after="n70")
