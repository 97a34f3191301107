"""The closed form against the explorer, and against the samples' own figures."""

import re
from random import Random

import pytest

import graphlint
from graphlint.dialects.agent_graph.machine import star as machine_module
from graphlint.dialects.agent_graph.proof import star as proof_module
from graphlint.model import replay_steps
from graphlint.proof.explorer import explore_for_run

from .builders import build_star, load_data


def generate_star(random):
    workers = ["a", "b"][: random.randint(1, 2)]
    caps = {id: random.choice([0, 1, 1, 1, 2] if len(workers) > 1 else [0, 1, 2, 2, "many"]) for id in workers}
    watched = {id: random.sample(workers, random.randint(1, len(workers))) for id in ["x", "y"][: random.randint(0, 2)]}
    budget = {"maxTokens": random.choice([0, 2, 2, 4, 4, 4, 4, 4]), "maxIterations": random.choice([1, 4, 4])}
    options = {"maxTurns": random.choice([0, 1, 1, 1, 1, 2])}
    if random.random() < 0.25:
        budget["deadlineMs"] = random.choice([0, 1, 1, 2])
    if random.random() < 0.2:
        budget["maxUsd"] = 1
    if budget["maxTokens"] and random.random() < 0.5:
        options["perWorker"] = {"maxTokens": 2, "maxIterations": 1} | random.choice([{}, {}, {"maxUsd": 0.5}])
    limit = random.choice(["maxLiveWorkers", "workerSlots", None])
    if limit or "many" in caps.values():
        options[limit or "maxLiveWorkers"] = 1 if "many" in caps.values() else random.randint(1, 2)
    return build_star(caps, watched, {"tone": workers}, random.choice([(), workers]), budget, **options)


def advance_run(workflow, steps):
    run = workflow.start()
    replay_steps(run.machine, steps)
    for node, move in steps:
        run.advance(move, node=node)
    return run


@pytest.mark.parametrize("seed", range(80))
def test_closed_form_matches_explorer(seed, tmp_path):
    workflow = load_data(tmp_path, generate_star(Random(seed)))
    proof, machine = workflow.prove(), workflow.machine
    explored = graphlint.explore(machine, [node.id for node in workflow.nodes])
    assert proof.verdict == explored.verdict
    assert {outcome.name for outcome in proof.outcomes} == {outcome.name for outcome in explored.outcomes}
    for outcome in proof.outcomes:
        assert advance_run(workflow, outcome.run).outcome == outcome.name
    assert set(proof.unreached) <= set(explored.unreached)
    if proof.verdict == "proved":
        assert proof.max_steps >= explored.max_steps
        assert proof.exact == (proof.max_steps == explored.max_steps)
    if proof.exact:
        worst = advance_run(workflow, proof.worst_run)
        assert (worst.steps, worst.finished) == (proof.max_steps, True)
        assert {"lead": 0, **proof.max_runs} == explored.max_runs
    for loop in proof.loops:
        assert not advance_run(workflow, [*loop.lasso.prefix, *loop.lasso.loop * 5]).finished


@pytest.mark.parametrize("seed", range(100, 130))
def test_find_run_matches_explorer(seed, tmp_path):
    random = Random(seed)
    workflow = load_data(tmp_path, generate_star(random))
    names = [node.id for node in workflow.nodes][1:]
    for to in names:
        avoiding = [name for name in names if name != to and random.random() < 0.3]
        run = workflow.find_run(to=to, avoiding=avoiding)
        assert (run is None) == (explore_for_run(workflow.machine, to, avoiding) is None)
        if run:
            replay_steps(workflow.machine, run)
            assert run[-1].node == to
            assert not {step.node for step in run} & set(avoiding)


@pytest.mark.parametrize(("limit", "exact"), [("maxLiveWorkers", False), ("workerSlots", True)])
def test_excess_analysts_are_skipped_unless_queued(tmp_path, limit, exact):
    workflow = load_data(tmp_path, build_star({"a": 1, "b": 1}, {"x": ["a"], "y": ["a"]}, maxTurns=1, **{limit: 1}))
    proof = workflow.prove()
    assert (proof.max_steps, proof.exact, proof.worst_run is not None) == (4, exact, exact)
    assert graphlint.explore(workflow.machine).max_steps == (4 if exact else 3)
    assert (workflow.find_run(to="y") is not None) == exact
    assert workflow.find_run(to="a", avoiding="lead") is None


def test_pagination_preserves_worst_case(tmp_path, monkeypatch):
    for module in (machine_module, proof_module):
        monkeypatch.setattr(module, "PAGE_SIZE", 2)
    workflow = load_data(
        tmp_path, build_star({"a": 1, "b": 2, "c": 1}, {"x": ["a", "c"]}, maxTurns=1, maxLiveWorkers=1)
    )
    proof = workflow.prove()
    assert proof.max_steps == graphlint.explore(workflow.machine).max_steps == 6
    assert advance_run(workflow, proof.worst_run).steps == 6


def test_witness_runs_replay_on_wide_graph(tmp_path):
    caps = {f"w{number}": 1 for number in range(100)} | {"last": "many"}
    workflow = load_data(tmp_path, build_star(caps, {"x": ["w77"]}, maxTurns=0))
    proof = workflow.prove()
    assert [loop.culprit.node for loop in proof.loops] == ["last", "lead"]
    for steps in (*(outcome.run for outcome in proof.outcomes), workflow.find_run(to="x")):
        replay_steps(workflow.machine, steps)
    assert workflow.find_run(to="x", avoiding="w77") is None


def test_samples_match_documented_worst_cases(samples):
    directory = samples / "agent-graph"
    rows = re.findall(
        r"^\| `(\S+\.json)` .*\| (\d+) \+ (\d+) \|$", (directory / "SOURCES.md").read_text(), re.MULTILINE
    )
    assert len(rows) == len(list(directory.glob("*.json")))
    for name, workers, analysts in rows:
        proof = graphlint.load(directory / name).prove()
        assert (proof.verdict, proof.exact, proof.max_steps) == ("proved", True, int(workers) + int(analysts)), name
        assert proof.details == {"worker_spawns": int(workers), "analyst_spawns": int(analysts)}


def test_samples_have_only_expected_findings(samples):
    findings = graphlint.check([samples / "agent-graph"]).findings
    assert {(f.path.rpartition("/")[2], f.severity, f.rule) for f in findings if f.severity != "note"} == {
        ("analysis-cap-zero.json", "warning", "analysis-cap"),
        ("analyst-agent-review.json", "warning", "no-spawn-grant"),
        ("best-of-n.json", "warning", "no-spawn-grant"),
        ("shot-loop-resumed.json", "warning", "no-spawn-grant"),
    }
