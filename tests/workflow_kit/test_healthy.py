import json
from pathlib import Path
from random import Random

import pytest

import graphlint
from benchmarks.generators.workflow_kit import SHAPES
from graphlint.model import Reachability

from .reference_runner import PROJECT, build_plan, generate_plan

EXAMPLE = Path(__file__).parents[2] / "corpus/examples/workflow-kit"


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("nodes", "seed"), [(10, 0), (10, 1), (120, 2)])
def test_generated_projects_pass(project, shape, nodes, seed):
    project(SHAPES[shape](nodes, seed))
    result = graphlint.check(["."])
    assert [finding for finding in result.findings if finding.severity != "note"] == []
    assert "coverage-not-checked" not in {finding.rule for finding in result.findings}
    assert [(graph.verdict, graph.max_steps) for graph in result.graphs] == [("proved", 3 * (nodes + 2))]


def test_example_passes():
    result = graphlint.check([EXAMPLE], story=EXAMPLE / "export.story.md")
    assert (result.findings, [graph.max_steps for graph in result.graphs]) == ([], [15])


def test_story_option_enables_coverage_check(project, cli):
    plan = build_plan({"build": "write"})
    plan["nodes"][0]["covers"] = ["M1"]
    project({**PROJECT, "plan.json": json.dumps(plan)})
    assert cli("check", "plan.json").code == 0
    result = cli("check", "plan.json", "--story", "story.md")
    assert (result.code, "no node covers 'V1'" in result.out) == (1, True)


@pytest.mark.parametrize("seed", range(40))
def test_unordered_readers_match_reachability(load_json, seed):
    plan = generate_plan(Random(seed), 2 + seed % 6)
    access = {node["id"]: node["access"] for node in plan["nodes"]}
    paths = Reachability(access, lambda node_id: [edge["to"] for edge in plan["edges"] if edge["from"] == node_id])
    unordered = {
        (source, other)
        for source in access
        for other in access
        if (access[source], access[other]) == ("read", "write")
        and not paths.has_path(source, other) | paths.has_path(other, source)
    }
    reported = {finding.node for finding in load_json(plan).get_findings() if finding.rule == "unordered-reader"}
    assert bool(reported) == bool(unordered)
    assert reported <= {reader for reader, _ in unordered}
