"""The runs that were recorded on the real library."""

import json

import pytest

import graphlint

from .conformance import list_outcomes

MAX_UNKNOWN_COUNT = 10
LISTED_SUPERSTEP_COUNT = 40
# These programs mutate their input in place, and it was recorded after the run.
ORIGINAL_INPUTS = {"nested-mutation-persists": {"meta": {"count": 0}}, "plain-dict-node-mutation": {"count": 0}}


@pytest.fixture
def programs(samples):
    return json.loads((samples / "langgraph" / "traces.json").read_text())


def split_runs(program):
    """Yield the input, the supersteps, the step count and the last invocation of each run. A resume continues one."""
    runs, state = [], {}
    for invocation in program["invocations"]:
        supersteps, step_count = invocation["supersteps"], invocation["superstep_count"]
        if invocation.get("input") is not None:
            # A new input on the same thread is merged into the old state.
            runs.append([ORIGINAL_INPUTS.get(program["id"], state | invocation["input"]), [], 0, None])
        elif "resume" in invocation and supersteps:
            supersteps, step_count = supersteps[1:], step_count - 1
        runs[-1][1:] = runs[-1][1] + supersteps, runs[-1][2] + step_count, invocation
        state = invocation.get("state") or {}
    return runs


def load_root_workflow(project, program, graph_input):
    """Return the graph that `program` binds to `graph`, with a call that passes the recorded input and config."""
    call = f"graph.invoke({graph_input!r}, {program['config']!r})\n"
    path = project({f"{program['id']}/graph.py": program["source"] + call}) / program["id"] / "graph.py"
    return {workflow.name: workflow for workflow in graphlint.find_workflows(path)}


def test_refused_programs_get_an_error_at_the_cause(programs, project):
    for program in filter(lambda program: program["refused"], programs):
        path = project({f"{program['id']}.py": program["source"]}) / f"{program['id']}.py"
        (workflow,) = graphlint.find_workflows(path)
        findings = workflow.get_refusals()
        lines = {location.line for finding in findings for location in (finding, *finding.related)}
        assert {finding.severity for finding in findings} == {"error"}, program["id"]
        assert program["refused"]["line"] in lines, program["id"]


def test_recorded_runs_are_runs_of_the_machine_within_the_figure(programs, project):
    unknown_ids = set()
    for program in filter(lambda program: not program["refused"], programs):
        for graph_input, supersteps, step_count, last_invocation in split_runs(program):
            workflows = load_root_workflow(project, program, graph_input)
            proof = workflows["graph"].prove()
            if proof.verdict == "unknown":
                unknown_ids.add(program["id"])
                continue
            outcomes = list_outcomes(workflows["graph"].machine, supersteps)
            assert outcomes, program["id"]
            assert proof.verdict == "gated" or step_count <= proof.max_steps, program["id"]
            subgraph_counts = [run["superstep_count"] for run in last_invocation.get("subgraph_runs", ())]
            total = proof.with_calls.max_steps
            assert total is None or step_count + sum(subgraph_counts) <= total, program["id"]
            is_complete = step_count <= LISTED_SUPERSTEP_COUNT and not subgraph_counts
            expected = {"done": "done", "recursion-limit": "limit"}.get(last_invocation["outcome"])
            assert expected is None or not is_complete or expected in outcomes, program["id"]
    assert len(unknown_ids) <= MAX_UNKNOWN_COUNT
