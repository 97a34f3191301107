"""The closed form, the searches and the Machine, against the explorer and a reference implementation of the runner."""

import json
from functools import cache
from random import Random

import pytest

import graphlint
from graphlint.model import replay_steps
from graphlint.proof.explorer import explore_for_run

from .plans import format_skill, generate_steps

PARALLEL_GATES = [
    {"id": "legal", "kind": "gate"},
    {"id": "budget", "kind": "gate"},
    {"id": "sign", "depends_on": ["legal"]},
]


@pytest.fixture
def load_plan(project):
    def write_and_load(steps, **fields):
        return graphlint.load(project({"plan.json": json.dumps({"steps": steps, **fields})}) / "plan.json")

    return write_and_load


def run_reference(steps, choose_move):
    """Return the outcome of a naive runner, which tests every step before every wave."""
    done, skipped = {}, set()
    while remaining := [step for step in steps if step["id"] not in {*done, *skipped}]:
        ready = [step for step in remaining if {*done, *skipped}.issuperset(step["depends_on"])]
        for step in sorted(ready, key=lambda step: step["kind"] != "gate"):
            move = choose_move(step)
            if move == "pending":
                skipped = set()
                break
            done[step["id"]] = move
            reached = {step["id"]}
            for _ in steps if move == "rejected" else ():
                reached |= {s["id"] for s in steps if reached & set(s["depends_on"]) and s["id"] != step["on_reject"]}
            skipped |= reached - {step["id"]}
    if "fail" not in done.values():
        return "completed"
    return "partial" if {"ok", "approved"} & set(done.values()) else "failed"


def test_machine_matches_reference_runner(load_plan):
    random = Random(1)
    for _ in range(120):
        steps = generate_steps(random, 10)
        graph = load_plan(steps)
        for _ in range(10):
            run = graph.start()

            def choose_move(step, run=run):
                move = random.choice(["approved", "rejected", "pending"] if step["kind"] == "gate" else ["ok", "fail"])
                assert run.active == step["id"]
                if run.advance(move).outcome == "suspended":
                    run.advance("resume")
                return move

            assert run_reference(steps, choose_move) == run.outcome


def test_closed_form_matches_explorer(load_plan):
    random = Random(2)
    for _ in range(200):
        steps = generate_steps(random)
        graph = load_plan(steps)
        proof, explored = graph.prove(), graphlint.explore(graph.machine, [step["id"] for step in steps])
        for field in ("verdict", "max_steps", "exact", "max_unattended", "max_runs"):
            assert getattr(proof, field) == getattr(explored, field), (field, steps)
        assert {name for name, _ in proof.outcomes} == {name for name, _ in explored.outcomes}, steps
        for name, run in [*proof.outcomes, ("completed", proof.worst_run)]:
            assert graph.machine.outcome(replay_steps(graph.machine, run)) == name


def test_find_run_matches_explorer(load_plan):
    random = Random(3)
    for _ in range(150):
        steps = generate_steps(random)
        graph, ids = load_plan(steps), [step["id"] for step in steps]
        for to in ids:
            avoiding = set(random.sample(ids, min(len(ids), random.randint(1, 2)))) - {to}
            run = graph.find_run(to, avoiding)
            assert (run is None) == (explore_for_run(graph.machine, to, avoiding) is None), (steps, to, avoiding)
            if run:
                replay_steps(graph.machine, run)
                assert run[-1].node == to
                assert avoiding.isdisjoint(step.node for step in run)


def test_resume_warning_has_violating_run(load_plan):
    random, finding_count = Random(4), 0
    for _ in range(200):
        graph = load_plan(generate_steps(random, 8))
        for finding in graph.get_findings():
            if finding.rule == "resume-undoes-rejection":
                assert dict(graph.machine.breaches(replay_steps(graph.machine, finding.run))).keys() == {
                    "rejection-holds"
                }
                finding_count += 1
    assert finding_count > 20


def test_simulate_finds_undone_rejection(load_plan):
    (violation,) = load_plan(PARALLEL_GATES).simulate(runs=200).violations
    assert violation.property == "rejection-holds"
    assert "'sign' runs although 'legal' was rejected" in violation.message
    assert [move for _, move in violation.trace][:3] == ["rejected", "pending", "resume"]
    assert violation.trace[-1].node == "sign"


def test_sequential_gates_have_no_violation(load_plan):
    legal, budget, sign = PARALLEL_GATES
    simulation = load_plan([legal, {**budget, "depends_on": ["legal"]}, {**sign, "depends_on": ["budget"]}]).simulate(
        200
    )
    assert (simulation.violations, simulation.coverage.missed) == ([], [])


def test_suspended_run_accepts_only_resume(load_plan):
    run = load_plan(PARALLEL_GATES).start().advance("pending")
    assert (run.outcome, run.moves, run.steps) == ("suspended", ["resume"], 0)
    with pytest.raises(graphlint.Refused, match="it can report 'resume'"):
        run.advance("approved")
    assert run.advance("resume").moves == ["approved", "rejected"]
    assert run.advance("pending").outcome == "suspended"


def test_tasks_of_wide_wave_run_in_any_order(load_plan):
    ids = [f"s{number}" for number in range(30)]
    graph = load_plan([*({"id": id} for id in ids), {"id": "last", "depends_on": ["s0"]}])
    run = graph.start().advance("fail", node="s29")
    assert run.ready == ids[:-1]
    with pytest.raises(graphlint.Refused):
        run.advance(node="last")
    replay_steps(graph.machine, graph.find_run("s29", avoiding="s28"))
    assert graph.find_run("s29", avoiding="s0")[-1].node == "s29"
    assert graph.find_run("last", avoiding="s29") is None


def test_many_parallel_gates_give_inexact_unattended_bound(load_plan):
    steps = [{"id": f"g{n}", "kind": "gate", "depends_on": [f"t{n}"]} for n in range(30)]
    steps += [{"id": f"t{n}", "depends_on": [f"t{n - 1}"] if n else []} for n in range(30)]
    steps += [{"id": f"u{n}", "depends_on": [f"g{n}"]} for n in range(30)]
    proof = load_plan(steps).prove()
    assert (proof.max_steps, proof.max_unattended, proof.details["max_unattended_exact"]) == (90, 60, False)


def test_max_retries_bounds_parallel_engine(load_plan):
    proof = load_plan(PARALLEL_GATES, metadata={"max_retries": "2"}).prove()
    assert proof.max_steps == 3
    assert proof.details["parallel_engine"] == {"max_retries": 2, "max_attempts": 9}
    assert proof.details["waves"] == [["legal", "budget"], ["sign"]]


def test_task_order_does_not_change_state(load_plan):
    graph = load_plan([{"id": "a"}, {"id": "b"}, {"id": "c", "depends_on": ["a", "b"]}])
    one, other = (graph.start().advance(node=first).advance(node=second).state for first, second in ("ab", "ba"))
    assert one == other


def test_gate_with_retries_rests_on_guess(load_plan):
    assert "max_retries" in load_plan(PARALLEL_GATES, metadata={"max_retries": 1}).prove().guess
    assert load_plan(PARALLEL_GATES).prove().guess == ""


def test_resume_warning_matches_exhaustive_search(load_plan):
    random = Random(5)
    for _ in range(200):
        steps = generate_steps(random)
        workflow = load_plan(steps)
        worklist, visited = [workflow.machine.start], set()
        while worklist:
            if (state := worklist.pop()) not in visited:
                visited.add(state)
                moves = [move for move in workflow.machine.moves(state) if move.label != "fail"]
                worklist += [workflow.machine.apply(state, move) for move in moves]
        is_violated = any(list(workflow.machine.breaches(state)) for state in visited)
        assert any(finding.rule == "resume-undoes-rejection" for finding in workflow.get_findings()) == is_violated, (
            steps
        )


def test_suspended_run_is_not_finished(load_plan):
    machine = load_plan(PARALLEL_GATES).machine
    assert not machine.is_finished(replay_steps(machine, [("legal", "pending")]))
    assert machine.is_finished(replay_steps(machine, [("legal", "rejected"), ("budget", "approved")]))


def test_node_has_model_id(load_plan):
    workflow = load_plan([{"id": "a", "model_id": "small"}, {"id": "b"}])
    assert [node.model for node in workflow.nodes] == ["small", None]


def collect_projections(machine, observed_ids):
    """Return the steps at `observed_ids` of each finished run of `machine`."""

    @cache
    def collect_suffixes(state):
        suffixes = {()} if machine.is_finished(state) else set()
        for move in machine.moves(state):
            prefix = (move.step,) if move.node in observed_ids else ()
            suffixes.update(prefix + suffix for suffix in collect_suffixes(machine.apply(state, move)))
        return suffixes

    return collect_suffixes(machine.start)


@pytest.mark.parametrize("reader", ["auditor", "ingester"])
def test_relaxed_machine_preserves_observed_steps(project, reader):
    random = Random(6)
    for _ in range(80):
        steps = generate_steps(random, 5)
        graph = graphlint.load(project({"w/SKILL.md": format_skill(steps)}) / "w/SKILL.md", reader=reader).graph
        observed_ids = {random.choice(steps)["id"] for _ in range(2)}
        expected = collect_projections(graph.machine, observed_ids)
        assert collect_projections(graph.build_relaxed_machine(observed_ids, ()), observed_ids) == expected, steps


def test_relaxed_machine_reorders_tasks_of_wide_wave(load_plan):
    graph = load_plan([{"id": f"s{index}"} for index in range(40)]).graph
    projections = collect_projections(graph.build_relaxed_machine({"s0", "s39"}, ()), {"s0", "s39"})
    assert {tuple(step.node for step in steps) for steps in projections} == {("s0", "s39"), ("s39", "s0")}
