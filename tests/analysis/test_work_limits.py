"""Work limits charge for what makes a small graph slow to analyse."""

import json

import graphlint
from benchmarks.generators.extremes import get_extreme_generators
from graphlint.analysis import state_graph
from graphlint.dialects.langgraph.syntax.calls import CallModel
from graphlint.estimate import run_statistics, sampling


def load_shape(project, dialect, shape, node_count):
    (workflow,) = graphlint.find_workflows(project(get_extreme_generators(dialect)[shape](node_count, 0)))
    return workflow


def test_rows_of_wide_conditions_count_as_work(project, monkeypatch):
    monkeypatch.setattr(state_graph, "MAX_STATES", 1000)
    graph = load_shape(project, "conductor", "wide-conditions", 30).graph.analysis.state_graph
    assert not graph.is_complete
    assert len(graph.states) < 1000


def test_helper_that_exhausts_fuel_is_not_followed_in_every_node(project, monkeypatch):
    calls, run_function = [], CallModel.run_function
    monkeypatch.setattr(CallModel, "run_function", lambda *arguments: calls.append(1) or run_function(*arguments))
    assert load_shape(project, "langgraph", "helper-tree", 40).runnable
    assert 1000 < len(calls) < 10_000


def test_wide_parallel_steps_end_sample_early(project, monkeypatch):
    monkeypatch.setattr(run_statistics, "_BASE_STATE_LIMIT", 2000)
    monkeypatch.setattr(sampling, "_MAX_PARALLEL_WORK", 1000)
    estimate = load_shape(project, "langgraph", "10-parallel-loops", 0).estimate(bounds=False)
    assert (estimate.method, estimate.steps.sampled_run_count) == ("sampled", 30)


def test_audit_refuses_too_many_consistent_states(project, cli):
    files = get_extreme_generators("langgraph")["12-parallel-loops"](0, 0)
    project(files | {"run.jsonl": json.dumps({"run": "1", "node": "work0"})})
    assert "run.jsonl:1: more than 2,000 states are consistent" in cli("audit", "graph.py", "run.jsonl").err
