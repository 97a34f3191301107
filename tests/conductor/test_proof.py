import copy
import os
from random import Random

import pytest

import graphlint
from graphlint.analysis import state_graph
from graphlint.analysis.limit_estimate import estimate_required_limit
from graphlint.model import replay_steps
from graphlint.proof.explorer import explore_for_run

from .workflows import dump_yaml, generate_workflow, run_workflow

SEEDS = int(os.environ.get("GRAPHLINT_CONDUCTOR_SEEDS", "250"))


def load_random_workflows(project, seeds):
    for seed in seeds:
        workflow = generate_workflow(seed)
        project({"random.yaml": dump_yaml(workflow)})
        yield seed, workflow, graphlint.load("random.yaml", list_length=2)


@pytest.fixture(scope="module")
def random_workflows(tmp_path_factory):
    """The seed, data and graph of each workflow, for the tests that change no work limit."""
    directory, workflows = tmp_path_factory.mktemp("random"), []
    for seed in range(SEEDS):
        workflow, path = generate_workflow(seed), directory / f"random{seed}.yaml"
        path.write_text(dump_yaml(workflow))
        workflows.append((seed, workflow, graphlint.load(path, list_length=2)))
    return workflows


def count_steps(graph, steps):
    run = graph.start()
    for node, move in steps:
        run.advance(move, node)
    return run.steps


def test_proof_matches_explorer(random_workflows):
    verdicts, outcomes = set(), set()
    for seed, _, graph in random_workflows:
        machine, proof = graph.machine, graph.prove()
        stages = [node.id for node in graph.nodes if not node.implicit and "_" not in node.id and not node.group]
        expected = graphlint.explore(machine, stages)
        assert proof[:2] == expected[:2] and proof.max_unattended == expected.max_unattended, seed
        assert [name for name, _ in proof.outcomes] == [name for name, _ in expected.outcomes], seed
        assert [name for name in proof.unreached if name in stages] == expected.unreached, seed
        for name, run in proof.outcomes:
            assert machine.outcome(replay_steps(machine, run)) == name, seed
        if proof.verdict == "proved":
            assert (
                machine.outcome(replay_steps(machine, proof.worst_run))
                and count_steps(graph, proof.worst_run) == proof.max_steps
            )
            assert all(proof.max_runs[name] >= runs for name, runs in expected.max_runs.items()), seed
            members = [node.id for node in graph.nodes if node.id.partition("_")[0] in stages and node.group]
            assert all(proof.max_runs[name] == proof.max_runs[name.partition("_")[0]] for name in members), seed
        for to, avoiding in zip(stages, reversed(stages), strict=True):
            witness = graph.find_run(to, avoiding)
            assert (witness is None) == (to == avoiding or explore_for_run(machine, to, [avoiding]) is None), seed
            replay_steps(machine, witness or ())
        verdicts.add(proof.verdict)
        outcomes.update(name for name, _ in proof.outcomes)
    assert verdicts == {"proved", "unbounded"}
    assert outcomes == {"done", "failed", "limit", "no-match", "condition-error", "step-error", "output-error"}


def test_machine_allows_every_run_of_jinja_engine(project):
    for seed, workflow, graph in load_random_workflows(project, range(SEEDS, 2 * SEEDS)):
        machine, random = graph.machine, Random(seed)
        for _ in range(12):
            steps, outcome = run_workflow(workflow, random)
            states = {machine.start}
            for name, step_count in steps:
                after = {
                    machine.apply(state, move) for state in states for move in machine.moves(state) if move.node == name
                }
                states = {state for state in after if state.step_count == step_count}
            assert outcome in map(machine.outcome, states), (seed, steps)


def test_needed_iterations_is_minimal_sufficient_limit(project, random_workflows):
    checked = 0
    for seed, original, graph in random_workflows[: SEEDS // 2]:
        workflow, needed = copy.deepcopy(original), graph.prove().details["needed_iterations"]
        for limit in filter(None, (needed, needed - 1)) if needed else (60,):
            workflow["workflow"]["limits"]["max_iterations"] = limit
            project({"other.yaml": dump_yaml(workflow)})
            outcomes = [name for name, _ in graphlint.load("other.yaml", list_length=2).prove().outcomes]
            assert ("limit" in outcomes) == (limit != needed), seed
            checked += limit == needed
    assert checked > 20


def test_finding_runs_replay(project, random_workflows):
    for seed, workflow, graph in random_workflows[: SEEDS // 2]:
        project({"random.yaml": dump_yaml(workflow)})
        result = graphlint.check(["random.yaml"], list_length=2)
        assert not result.faults, seed
        for finding in result.findings:
            replay_steps(graph.machine, finding.run)


@pytest.mark.parametrize("max_states", [0, 3])
def test_figures_are_upper_bounds_past_work_limit(project, monkeypatch, max_states):
    monkeypatch.setattr(state_graph, "MAX_STATES", max_states)
    monkeypatch.setattr(state_graph, "EXTRA_STATES_PER_LOCATION", 0)
    for seed, _, graph in load_random_workflows(project, range(60)):
        proof, expected = graph.prove(), graphlint.explore(graph.machine)
        assert proof.verdict in (expected.verdict, "unknown"), seed
        if proof.verdict == "proved":
            assert proof.max_steps >= expected.max_steps and proof.max_unattended >= expected.max_unattended, seed
            assert not proof.exact or proof.max_steps == expected.max_steps, seed


def test_estimate_bounds_required_limit(random_workflows):
    estimates = 0
    for seed, _, graph in random_workflows:
        if (estimate := estimate_required_limit(graph.graph.analysis._recovering_generator)) is not None:
            assert estimate >= graph.prove().details["needed_iterations"], seed
            estimates += 1
    assert estimates > 20


def generate_counted_chain(random, length):
    """Each step may go back to an earlier one while some step between them has not run too often."""
    steps = []
    for index in range(length):
        target = random.randint(max(index - 2, 0), index)
        count = f"context.history.count('s{random.randint(target, index)}')"
        back = {"to": f"s{target}", "when": f"{{{{ output.again and {count} < {random.randint(2, 4)} }}}}"}
        steps.append({"name": f"s{index}", "routes": [back, {"to": f"s{index + 1}" if index + 1 < length else "$end"}]})
    return {"workflow": {"name": "chain", "entry_point": "s0", "limits": {"max_iterations": 500}}, "agents": steps}


def test_overlapping_loops_get_upper_bound(project, monkeypatch):
    for seed in range(20):
        project({"chain.yaml": dump_yaml(generate_counted_chain(Random(seed), 5))})
        exact = graphlint.load("chain.yaml").prove()
        with monkeypatch.context() as patch:
            patch.setattr(state_graph, "MAX_STATES", 5)
            patch.setattr(state_graph, "EXTRA_STATES_PER_LOCATION", 0)
            estimated = graphlint.load("chain.yaml").prove()
        assert exact.exact and not estimated.exact and not estimated.details["needed_exact"]
        assert exact.max_steps <= estimated.max_steps == estimated.details["needed_iterations"] < 60


@pytest.mark.parametrize(("back", "expected"), [("ask", ("proved", 9 + 4)), ("a", ("unknown", None))])
def test_last_group_can_exceed_limit_past_work_limit(project, monkeypatch, back, expected):
    def make_group(name, target):
        for_each_keys = {
            "type": "for_each",
            "source": "workflow.input.jobs",
            "as": "job",
            "agent": {"name": f"{name}-worker"},
        }
        return {"name": name, **for_each_keys, "routes": [{"to": target}]}

    header = {"name": "w", "entry_point": "ask", "limits": {"max_iterations": 10}}
    agents = [{"name": "ask", "routes": [{"to": "a"}]}]
    project(
        {
            "w.yaml": dump_yaml(
                {"workflow": header, "agents": agents, "for_each": [make_group("a", "b"), make_group("b", back)]}
            )
        }
    )
    monkeypatch.setattr(state_graph, "MAX_STATES", 0)
    monkeypatch.setattr(state_graph, "EXTRA_STATES_PER_LOCATION", 0)
    assert graphlint.load("w.yaml", list_length=4).prove()[:2] == expected


def test_fallback_keeps_every_failure_of_exact_analysis(project, monkeypatch):
    def collect_failures(graph):
        branches = (failure.branch for failure in graph.graph.analysis.iter_failures())
        return {(branch.source, branch.outcome, branch.assertion and branch.assertion.message) for branch in branches}

    for seed, _, graph in load_random_workflows(project, range(100)):
        expected = collect_failures(graph)
        with monkeypatch.context() as patch:
            patch.setattr(state_graph, "MAX_STATES", 0)
            patch.setattr(state_graph, "EXTRA_STATES_PER_LOCATION", 3)
            assert collect_failures(graphlint.load("random.yaml", list_length=2)) >= expected, seed
