"""Flows: the machine, its errors, and the closed-form bound against the explorer."""

from random import Random

import pytest

import graphlint
from graphlint.dialects.agent_graph.proof.flow import bound_node_runs

from .builders import build_star, load_data

IS_OK = {"when": {"pointer": "/ok", "equals": True}}


def load_flow(directory, node_ids, *routes):
    """The first of `node_ids` is the entry. Each route is its source, its target and optionally its other keys."""
    data = build_star(dict.fromkeys(node_ids, 1))
    data["nodes"], data["entry"] = data["nodes"][1:], [{"node": node_ids[0], "task": "Start"}]
    data["edges"] = [
        {"kind": "routes", "from": source, "to": target, "directive": "a/v1", **dict(*keys)}
        for source, target, *keys in routes
    ]
    return load_data(directory, data)


def list_errors(workflow):
    machine, errors = workflow.machine, {}
    for outcome in workflow.prove().outcomes:
        if error := machine.get_error(graphlint.model.replay_steps(machine, outcome.run)):
            errors[outcome.name] = error
    return errors


def test_pipeline_has_exact_proof(tmp_path):
    workflow = load_flow(tmp_path, "ab", ("a", "b"))
    assert (workflow.prove()[:3], list_errors(workflow)) == (("proved", 2, True), {})
    assert workflow.start().advance().advance().advance().advance().outcome == "winner"


def test_exhausted_cap_without_fallback_is_error(tmp_path):
    workflow = load_flow(tmp_path, "a", ("a", {"finish": "ok"}, IS_OK), ("a", "a", {"maxTraversals": 2}))
    assert workflow.prove().max_steps == 3
    assert list_errors(workflow) == {"unrouted": "no route of 'a' matches its result and is below its cap"}


def test_stop_route_is_no_error(tmp_path):
    workflow = load_flow(tmp_path, "a", ("a", "a", {**IS_OK, "maxTraversals": 2}), ("a", {"stop": "gave up"}))
    assert list_errors(workflow) == {}
    assert workflow.simulate(runs=100).violations == []


def test_complementary_conditions_are_exhaustive(tmp_path):
    exists, is_absent = ({"when": {"pointer": "/bug", "exists": value}} for value in (True, False))
    assert list_errors(load_flow(tmp_path, "abc", ("a", "b", exists), ("a", "c", is_absent))) == {}


def test_branches_that_converge_without_join_are_error(tmp_path):
    workflow = load_flow(tmp_path, "abcd", ("a", ["b", "c"]), ("b", "d"), ("c", "d"))
    assert (workflow.prove().max_steps, list(list_errors(workflow))) == (5, ["target-live"])


def test_wide_fork_has_closed_form_bound(tmp_path):
    branches = [f"n{index}" for index in range(40)]
    workflow = load_flow(tmp_path, ["a", *branches, "z"], ("a", branches), (branches, "z"))
    assert workflow.prove()[:2] == ("proved", 42)


@pytest.mark.parametrize("seed", range(30))
def test_closed_form_bounds_explorer(seed, tmp_path):
    random, routes = Random(seed), []
    for source, successor in zip("abc", "bcd", strict=True):
        targets = random.sample("abcd", random.randint(1, 2))
        keys = {**IS_OK, "maxTraversals": random.randint(1, 2)}
        routes += [(source, targets if len(targets) > 1 else targets[0], keys), (source, successor)]
    workflow = load_flow(tmp_path, "abcd", *routes)
    bounds, explored = bound_node_runs(workflow.graph.flow), graphlint.explore(workflow.machine, "abcd")
    assert all(explored.max_runs[node] <= bounds[node] for node in "abcd")
    assert workflow.simulate(runs=20).longest <= explored.max_steps <= workflow.prove().max_steps
