from itertools import pairwise
from random import Random

import pytest

from graphlint import Refused
from graphlint.dialects.workflow_kit.machine import EVENTS, MAX_LISTED_RESETS

from .reference_runner import ReferenceRunner, append_final_checks, build_plan, generate_plan

# Halting is rare, so that runs get deep.
WEIGHTS = {"start": 30, "pass": 30, "fix": 4, "question": 4, "answer": 30, "reset": 1, "feedback": 1}


def choose_step(generator, steps):
    return generator.choices(steps, [WEIGHTS.get(label, 0.2) for _, label in steps])[0]


@pytest.mark.parametrize("seed", range(30))
def test_machine_matches_reference_runner(load_json, seed):
    generator = Random(seed)
    plan = generate_plan(generator, 1 + seed % 9)
    run, runner = load_json(plan).start(), ReferenceRunner(append_final_checks(plan))
    while True:
        allowed = [
            (node_id, label) for node_id in runner.nodes for label in EVENTS if runner.is_allowed(node_id, label)
        ]
        idle = [(node_id, "reset") for node_id in runner.list_nodes("pending")]
        assert sorted(run.choices) == sorted(set(allowed) - set(idle))
        assert run.outcome == (runner.action if runner.action in ("g4", "stop", "human", "replan") else None)
        assert run.counters == {node_id: state["attempts"] for node_id, state in runner.nodes.items()}
        if not run.choices:
            break
        node_id, label = generator.choice(list(runner.nodes)), generator.choice(EVENTS)
        if (node_id, label) not in allowed:
            with pytest.raises(Refused):
                run.advance(label, node_id)
        node_id, label = choose_step(generator, allowed)
        run.advance(label, node_id)
        runner.apply_event(node_id, label)


def test_reset_after_failed_review_reruns_writer(load_json):
    run = load_json(build_plan({"build": "write"})).start()
    assert (run.active, run.moves) == ("build", ["start"])
    run.advance().advance().advance()
    assert (run.active, run.moves) == ("workflow-review", ["pass", "fix", "replan", "human", "question", "reset"])
    run.advance("fail").advance("reset", node="build")
    while not run.finished:
        run.advance()
    assert (run.outcome, run.steps, run.ready) == ("g4", 5, [])
    assert not run.advance("feedback", node="build").finished


def test_four_readers_run_concurrently(load_json):
    run = load_json(build_plan(dict.fromkeys("abcde", "read"))).start()
    assert run.ready == list("abcd")
    for node_id in "abcd":
        run.advance("start", node_id)
    with pytest.raises(Refused, match="'e'"):
        run.advance("start", "e")
    assert "e" in run.advance("pass", "b").ready


def test_exhausted_node_blocks_reset_of_ancestors(load_json):
    run = load_json(build_plan({"build": "write"})).start()
    for label in ("start", "pass", "start", "fix", "reset", "start", "fix", "reset", "start", "pass"):
        run.advance(label)
    with pytest.raises(Refused, match="'workflow-review' has used all 3"):
        run.advance("reset", "build")


def test_advance_rejects_unknown_label(load_json):
    run = load_json(build_plan({"build": "write"})).start()
    with pytest.raises(Refused, match="unknown move 'typo'"):
        run.advance("typo")
    assert run.trace == []


def test_large_plan_lists_few_resets_and_accepts_any(load_json):
    node_ids = [f"n{number}" for number in range(100)]
    run = load_json(build_plan(dict.fromkeys(node_ids, "write"), pairwise(node_ids))).start()
    while not run.finished:
        run.advance()
    assert len(run.choices) == 2 * MAX_LISTED_RESETS
    assert run.advance("reset", "n0").choices == [("n0", "start")]


def test_library_has_no_attempt_limit(load_json):
    run = load_json({"nodes": [{"id": "a"}, {"id": "b"}]}, dialect="workflow-kit").start()
    for _ in range(5):
        run.advance("start", "a").advance("human", "a").advance("reset", "a")
    run.advance().advance("fix").advance().advance()
    assert (run.outcome, run.counters) == ("failed", {"a": 6, "b": 1})


def test_random_runs_violate_no_invariant(load_json):
    simulation = load_json(generate_plan(Random(1), 8)).simulate(runs=60)
    assert (simulation.violations, simulation.coverage.missed) == ([], [])


def test_question_count_is_limited(load_json):
    run = load_json(build_plan({"build": "write"})).start().advance("start")
    for _ in range(run.machine.runner.max_questions):
        run.advance("question").advance("answer")
    with pytest.raises(Refused, match="no more than"):
        run.advance("question")


def test_halt_closes_open_question(load_json):
    run = load_json(build_plan({"one": "read", "two": "read"})).start().advance("start", "one").advance("start", "two")
    assert ("one", "answer") in run.advance("question", "one").choices
    assert ("one", "answer") not in run.advance("human", "two").choices


def test_failing_validator_is_graph_error(load_json):
    workflow = load_json({"nodes": [{"id": "a", "operation": "validate-graph"}]}, dialect="workflow-kit")
    (violation,) = workflow.simulate(runs=20).violations
    assert (violation.property, violation.trace[0]) == ("no-graph-error", ("a", "start"))
