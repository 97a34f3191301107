"""The closed form and the search for runs, against the explorer."""

from collections import Counter
from functools import cache
from itertools import combinations
from random import Random

import pytest

import graphlint
from graphlint.dialects.workflow_kit.machine import KitMachine
from graphlint.model import find_reachable, replay_steps
from graphlint.proof import StateSpace

from .reference_runner import build_plan, build_role_runner, generate_plan
from .test_machine import choose_step


def build_questionless_machine(workflow):
    return KitMachine(workflow.graph.tasks.dag, workflow.graph.tasks.runner._replace(max_questions=0))


@pytest.mark.parametrize(
    ("data", "counts"),
    [
        (build_role_runner("reviewer").assignment, (1, 18, 3, 3, 3, 2, 8)),
        (build_role_runner("developer").assignment, (2, 89, 9, 18, 6, 4, 16)),
        (None, (3, 342, 27, 75, 9, 6, 24)),
        (build_plan({"a": "write", "b": "write"}, [("a", "b")]), (4, 1181, 81, 270, 12, 8, 32)),
        (build_plan({"a": "read", "b": "read"}), (4, 2076, 81, 675, 12, 8, 32)),
    ],
    ids=["reviewer", "developer", "default plan", "chained writers", "independent readers"],
)
def test_state_counts_match_reference(load_json, data, counts):
    workflow = load_json(data, dialect="workflow-kit")
    space = StateSpace(build_questionless_machine(workflow))

    @cache
    def count_max_moves(label, state=0):
        exits = space.exits[state]
        return max(
            ((label in (None, move.label)) + count_max_moves(label, target) for move, target in exits), default=0
        )

    outcomes = Counter(space.outcomes)
    finished = outcomes["g4"] + outcomes["role-complete"]
    actual = (
        len(workflow.nodes),
        len(space.states),
        finished,
        outcomes["stop"],
        count_max_moves("start"),
        count_max_moves("reset"),
        count_max_moves(None),
    )
    assert actual == counts
    assert workflow.prove().max_steps == count_max_moves("start")


def get_figures(proof):
    outcomes = sorted(outcome.name for outcome in proof.outcomes)
    unreachable = list(proof.unreached), list(proof.traps)
    return (
        proof.verdict,
        proof.max_steps,
        proof.exact,
        proof.max_unattended,
        dict(proof.max_runs),
        outcomes,
        unreachable,
    )


def assert_agrees_with_explorer(workflow, machine):
    proof = workflow.prove()
    assert get_figures(proof) == get_figures(graphlint.explore(machine, [node.id for node in workflow.nodes]))
    assert_runs_replay(workflow)


def assert_runs_replay(workflow):
    proof, machine = workflow.prove(), workflow.machine
    assert machine.outcome(replay_steps(machine, proof.worst_run))
    assert sum(step.move == "start" for step in proof.worst_run) == proof.max_steps
    for name, run in proof.outcomes:
        assert machine.outcome(replay_steps(machine, run)) == name


@pytest.mark.parametrize("seed", range(9))
def test_closed_form_matches_explorer_on_plans(load_json, seed):
    workflow = load_json(generate_plan(Random(seed), 1 + seed % 3))
    assert_agrees_with_explorer(workflow, build_questionless_machine(workflow))


def test_questions_change_no_figure(load_json):
    workflow = load_json(build_role_runner("developer").assignment)
    assert_agrees_with_explorer(workflow, workflow.machine)


def make_bare_graph(plan):
    return {**plan, "nodes": [{"id": node["id"], "access": node["access"]} for node in plan["nodes"]]}


@pytest.mark.parametrize("seed", range(10))
def test_closed_form_matches_explorer_on_bare_graphs(load_json, seed):
    workflow = load_json(make_bare_graph(generate_plan(Random(seed), 1 + seed % 5)), dialect="workflow-kit")
    proof, machine = workflow.prove(), workflow.machine
    assert proof.verdict == graphlint.explore(machine).verdict == "unbounded"
    replay_steps(machine, [*proof.counterexample.prefix, *proof.counterexample.loop * 5])
    assert [machine.outcome(replay_steps(machine, run)) for _, run in proof.outcomes] == ["completed", "failed"]


def test_large_plan_evidence_replays(load_json):
    assert_runs_replay(load_json(generate_plan(Random(0), 60)))


def test_long_worst_run_is_omitted(load_json):
    proof = load_json(build_plan({f"n{number}": "write" for number in range(332)})).prove()
    assert (proof.max_steps, proof.worst_run) == (1002, None)


def assert_reaches_node(workflow, run, to, avoided):
    replay_steps(workflow.machine, run)
    assert run[-1] == (to, "start")
    assert not {step.node for step in run} & set(avoided)


@pytest.mark.parametrize("seed", range(12))
def test_find_run_matches_explorer(load_json, seed):
    workflow = load_json(generate_plan(Random(seed), 4))
    machine, node_ids = build_questionless_machine(workflow), [node.id for node in workflow.nodes]
    for avoided in (*combinations(node_ids[:4], 1), *combinations(node_ids[:4], 2)):
        allowed = {
            (node_id, label)
            for node_id in node_ids
            if node_id not in avoided
            for label in ("start", "pass", "fix", "reset")
        }
        space = StateSpace(machine, allowed=lambda move, allowed=allowed: move.step in allowed)
        started = {move.node for exits in space.exits for move, _ in exits}
        for to in node_ids:
            run = workflow.find_run(to, avoided)
            assert (run is not None) == (to in started)
            if run:
                assert_reaches_node(workflow, run, to, avoided)


def test_find_run_uses_reset_to_avoid_node(load_json):
    nodes = dict.fromkeys(["goal", "a", "avoided", "b"], "write")
    workflow = load_json(build_plan(nodes, [("a", "avoided"), ("a", "goal"), ("b", "goal")]))
    run = workflow.find_run("goal", "avoided")
    assert_reaches_node(workflow, run, "goal", ["avoided"])
    assert ("a", "reset") in run


def test_find_run_handles_large_plan(load_json):
    node_ids = [f"n{number}" for number in range(300)]
    workflow = load_json(build_plan(dict.fromkeys(node_ids, "write")))
    assert_reaches_node(workflow, workflow.find_run("n250", "n251"), "n250", ["n251"])
    assert workflow.find_run("n250", "n249") is None
    assert workflow.find_run("workflow-verify", "n299") is None


def test_longest_check_chain_maximizes_over_branches(load_json):
    nodes = {"build": "write", "docs": "write", "quick": "read", "one": "read", "two": "read"}
    edges = [("build", "quick"), ("build", "one"), ("one", "two")]
    # The review and the verification are appended to every plan.
    assert load_json(build_plan(nodes, edges)).prove().details["longest_check_chain"] == 2 + 2


def list_abstract_successors(abstraction, states, is_allowed):
    return {
        abstraction.apply(state, move) for state in states for move in abstraction.moves(state) if is_allowed(move.step)
    }


@pytest.mark.parametrize("seed", range(40))
def test_abstraction_has_every_real_run(load_json, seed):
    generator = Random(seed)
    plan = generate_plan(generator, generator.randint(7, 10))
    workflow = load_json(plan if seed % 4 else make_bare_graph(plan), dialect="workflow-kit")
    observed_ids = generator.sample([node.id for node in workflow.nodes], 3)
    abstraction = workflow.graph.build_relaxed_machine(observed_ids, [])

    @cache
    def list_hidden_successors(state):
        return list_abstract_successors(abstraction, [state], lambda step: step.node not in observed_ids)

    for _ in range(5):
        run, states = workflow.start(), {abstraction.start}
        while run.choices and len(run.trace) < 100:
            step = choose_step(generator, run.choices)
            run.advance(step.move, step.node)
            if step.node in observed_ids:
                states = list_abstract_successors(abstraction, states, step.__eq__)
            else:
                states = set(find_reachable(states, list_hidden_successors))
            assert states, run.trace
            assert not run.finished or any(map(abstraction.is_finished, states)), run.trace
