"""Manual and random runs of a star."""

import pytest

import graphlint
from graphlint.dialects.agent_graph.machine import pool
from graphlint.dialects.agent_graph.model import Amount
from graphlint.proof.explorer import StateSpace

from .builders import build_star, load_data

EDGE = "delegates:lead->coder"


def run_moves(workflow, *labels):
    run = workflow.start()
    for label in labels:
        move, _, node = label.partition("@")
        run.advance(move, node=node or "lead")
    return run


def test_default_run_spawns_each_worker(tmp_path):
    run = load_data(tmp_path, build_star({"coder": 3, "tester": 3}, {"critic": ["coder"]})).start()
    while not run.finished:
        run.advance()
    assert [step.node for step in run.trace if step.move == "spawn"] == ["coder", "critic", "tester"]
    assert run.outcome == "winner"


def test_cap_error_requires_attempt_past_cap(tmp_path):
    workflow, attempt = load_data(tmp_path, build_star({"coder": 1})), ("spawn@coder", "invalid@coder")
    assert run_moves(workflow, *attempt, "stop").outcome == "all-children-down"
    run = run_moves(workflow, *attempt, "spawn@coder", "stop")
    assert (run.outcome, run.steps, run.counters) == ("edge-cap-error", 1, {EDGE: 2})
    assert run_moves(workflow, *attempt, "spawn@coder", "burn", "stop").outcome == "budget-exhausted"


@pytest.mark.parametrize(
    ("settings", "labels", "outcome"),
    [
        ({}, "throw", "driver-failed"),
        ({}, "spawn@coder throw", "all-children-down"),
        ({}, "spawn@coder down@coder throw", "all-children-down"),
        ({}, "spawn@coder done@coder throw", "driver-failed"),
        ({}, "spawn@coder down@coder burn stop", "all-children-down"),
        ({"budget": {"maxIterations": 1}}, "spawn@coder spent@coder throw", "budget-exhausted"),
        (
            {"budget": {"maxUsd": 1}, "perWorker": {"maxTokens": 1, "maxIterations": 1, "maxUsd": 1}},
            "spawn@coder spent@coder throw",
            "budget-exhausted",
        ),
        ({"budget": {"deadlineMs": 0}}, "", "budget-exhausted"),
    ],
)
def test_run_ends_with_expected_outcome(tmp_path, settings, labels, outcome):
    assert run_moves(load_data(tmp_path, build_star({"coder": 2}, **settings)), *labels.split()).outcome == outcome


@pytest.mark.parametrize(
    ("before", "refused"),
    [
        ("", "steer@coder"),
        ("", "done@coder"),
        ("", "spawn@critic"),
        ("", "stop@coder"),
        ("", "next"),
        ("spawn@coder", "typo@coder"),
        ("spawn@coder done@coder", "spawn@coder"),
        ("spawn@coder done@coder", "stop"),
    ],
)
def test_apply_rejects_unavailable_move(tmp_path, before, refused):
    workflow = load_data(tmp_path, build_star({"coder": 2}, {"critic": ["coder"]}))
    run_moves(workflow, *before.split())
    with pytest.raises(graphlint.Refused):
        run_moves(workflow, *before.split(), refused)


@pytest.mark.parametrize(("result", "spent"), [("done", 0), ("spent", 100), ("overspent", 101)])
def test_result_charges_pool(tmp_path, result, spent):
    assert (
        run_moves(
            load_data(tmp_path, build_star({"coder": 2})), "spawn@coder", f"{result}@coder"
        ).state.pool.free.tokens
        == 400 - spent
    )


def test_default_spawn_uses_remaining_budget(tmp_path):
    run = run_moves(load_data(tmp_path, build_star({"coder": 9})), *["spawn@coder", "overspent@coder"] * 3)
    assert run.advance(node="coder").trace[-1] == ("coder", "spawn-lean")


def test_only_spawn_costs_step(tmp_path):
    machine = load_data(tmp_path, build_star({"coder": 2}, {"critic": ["coder"]}, maxTurns=1)).machine
    costs = {(move.label, move.cost) for exits in StateSpace(machine).exits for move, _ in exits}
    assert {pair for pair in costs if pair[1] or pair[0].startswith("spawn")} == {("spawn", 1), ("spawn-lean", 1)}


def test_steer_consumes_traversal(tmp_path):
    run = run_moves(load_data(tmp_path, build_star({"coder": 2})), "spawn@coder", "steer@coder", "done@coder")
    assert ("coder", "spawn") not in run.choices
    assert run.advance("steer", node="coder").counters == {EDGE: 3}


def test_failure_triggers_no_analysis(tmp_path):
    workflow = load_data(tmp_path, build_star({"coder": 2}, {"critic": ["coder"]}, {"tone": ["coder"]}))
    run = run_moves(workflow, "spawn@coder", "down@coder", "spawn@coder", "invalid@coder")
    assert run.choices == [("critic", "spawn")]
    assert list(run.advance().advance().counters.values()) == [2, 1, 1]


@pytest.mark.parametrize(
    ("settings", "before", "reason"),
    [
        ({"resumes": ["coder"]}, ["spawn@coder"], "still live"),
        ({"maxLiveWorkers": 1}, ["spawn@coder"], "max-live-workers"),
        ({}, ["spawn@coder"] * 4, "budget-exhausted"),
        ({"budget": {"maxUsd": 1}}, ["spawn@coder", "down@coder"], "budget-exhausted"),
        ({"perWorker": {"maxTokens": 1, "maxIterations": 1, "maxUsd": 1}}, [], "usd-unbudgeted"),
    ],
)
def test_refused_spawn_consumes_no_traversal(tmp_path, settings, before, reason):
    run = run_moves(load_data(tmp_path, build_star({"coder": 9}, **settings)), *before)
    state = run.state
    with pytest.raises(graphlint.Refused):
        run.advance("spawn", node="coder")
    assert run.state == state
    with pytest.raises(graphlint.Refused, match=reason):
        run.machine.apply(state, run.machine.move(state, "coder", "spawn"))


def test_turn_ends_run_at_limit_or_starved_pool(tmp_path):
    workflow = load_data(tmp_path, build_star({"coder": 9}, maxTurns=2))
    assert not run_moves(workflow, "turn").finished
    assert run_moves(workflow, "turn", "turn").finished
    assert run_moves(workflow, "burn", "turn").outcome == "budget-exhausted"
    assert not run_moves(workflow, "spawn@coder", "burn", "turn").finished


def test_move_accepts_worker_on_any_page(tmp_path):
    run = load_data(tmp_path, build_star({f"w{number}": 1 for number in range(500)})).start()
    assert len(run.choices) < 20
    assert run.advance("spawn", node="w499").steps == 1


def test_simulation_conserves_budget_and_covers_edges(tmp_path):
    data = build_star({"coder": 2, "tester": 1}, {"critic": ["coder"]}, {"tone": ["tester"]}, budget={"maxUsd": 0.3})
    simulation = load_data(tmp_path, data).simulate(runs=300)
    assert (simulation.violations, simulation.coverage.missed, simulation.longest) == ([], [], 5)


def test_simulation_detects_budget_leak(tmp_path, monkeypatch):
    settle = pool.settle_instance
    monkeypatch.setattr(pool, "settle_instance", lambda *arguments: settle(*arguments)._replace(spent=Amount()))
    violations = load_data(tmp_path, build_star({"coder": 2})).simulate(runs=200).violations
    assert [violation.property for violation in violations] == ["budget-conserved"]


def test_simulation_detects_unbounded_root(tmp_path):
    violations = load_data(tmp_path, build_star({"coder": 1}, maxTurns=0)).simulate(runs=200).violations
    assert [violation.property for violation in violations] == ["run-ends"]
