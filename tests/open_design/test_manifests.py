"""Whole manifests: real, generated and mutated."""

import copy
import json
from pathlib import Path
from random import Random

import pytest

import graphlint
from benchmarks.generators.open_design import SHAPES

EXAMPLE = Path(__file__).parents[2] / "corpus/examples/open-design/open-design.json"

# The minimum and maximum passes, the errors and warnings, and the lines with a note.
SAMPLES = {
    "build-test-atom": (4, 6, [], []),
    "code-scaffold": (4, 6, [], []),
    "create-live-artifact-ops": (4, 6, [], [55]),
    "frontend-fidelity": (5, 7, [(79, "error", "unmeasured-signal")], [68, 73, 80, 87]),
    "handoff-od": (4, 4, [], [58, 59, 60, 61]),
    "od-code-migration": (3, 3, [(60, "error", "invalid-until")], []),
    "od-design-refine": (4, 6, [], [47]),
    "refine-critique-loop": (3, 5, [], [34]),
    "share-github-pr": (3, 3, [], []),
    "wordpress-gutenberg-designer": (4, 6, [(108, "warning", "short-timeout")], []),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_has_expected_bounds_and_findings(samples, name):
    result = graphlint.check([samples / "open-design" / name])
    (graph,) = result.graphs
    failing = [(f.line, f.severity, f.rule) for f in result.findings if f.severity != "note"]
    notes = [f.line for f in result.findings if f.severity == "note"]
    assert (graph.details["min_steps"], graph.max_steps, failing, notes) == SAMPLES[name]
    assert (graph.verdict, graph.exact) == ("proved", True)


def test_prove_bounds_refused_loop_of_code_migration(samples):
    proof = graphlint.load(samples / "open-design/od-code-migration/open-design.json").prove()
    assert [name for name, _ in proof.outcomes] == ["failed"]
    assert proof.unreached == ["verify", "review", "handoff"]
    assert (proof.details["stages"][3]["max_passes"], proof.details["max_steps_rewritten"]) == (8, 13)


@pytest.mark.parametrize(("shape", "nodes", "seed"), [("mixed", 10, 0), ("loops", 300, 1), ("mixed", 10_000, 2)])
def test_generated_manifests_are_healthy(project, shape, nodes, seed):
    files = SHAPES[shape](nodes, seed)
    project(files)
    result = graphlint.check(["."])
    assert [finding for finding in result.findings if finding.severity != "note"] == []
    stages = json.loads(files["open-design.json"])["od"]["pipeline"]["stages"]
    assert len(stages) == nodes
    assert result.graphs[0].max_steps == sum(int(stage.get("until", "=1").rpartition("=")[2]) for stage in stages)


def test_hook_checks_manifest_and_skips_other_json(project):
    project({"open-design.json": EXAMPLE.read_text(), "package.json": '{"name": "od", "version": "1"}'})
    result = graphlint.check(["open-design.json", "package.json"], hook=True)
    assert [(graph.path, graph.max_steps) for graph in result.graphs] == [("open-design.json", 8)]
    assert result.findings == []


def _walk_entries(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _walk_entries(value[key])


def test_mutated_manifest_is_proved_or_has_error(project):
    random, healthy = Random(0), json.loads(EXAMPLE.read_text())
    healthy["od"] |= {"connectors": {"required": [{"id": "git"}]}, "context": {"mcp": [{"name": "m"}], "atoms": ["a"]}}
    healthy["od"]["genui"]["surfaces"][0] |= {
        "oauth": {"route": "connector", "connectorId": "git"},
        "component": {"path": "a.tsx"},
        "trigger": {"stageId": "plan", "atom": "todo-write"},
    }
    for _ in range(500):
        data = copy.deepcopy(healthy)
        for container, key in random.sample(list(_walk_entries(data)), 2):
            container[key] = random.choice(
                [None, True, 0, 2.5, 1e300, "", "x", "mcp", "\ud800", [], [[]], {}, {"id": {}}]
            )
            if isinstance(container, dict) and random.random() < 0.3:
                container[f"{key}s"] = container.pop(key)
        project({"open-design.json": json.dumps(data)})
        result = graphlint.check(["open-design.json"], dialect="open-design")
        assert not result.faults, data
        assert result.graphs[0].verdict == "proved" or any(f.severity == "error" for f in result.findings), data
