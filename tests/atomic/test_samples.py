import json

import pytest

import graphlint
from graphlint.dialects.atomic.parser.built_in import BUILT_IN_GRAPHS
from tests.atomic.specs import GraphSpec, build_chain

# name: verdict, most steps, most steps unattended, verdict with the graphs that it launches
EXPECTED = {
    "adopt-with-docs": ("proved", 2, 2, "proved"),
    "arch-review": ("proved", 4, 4, "proved"),
    "openspec-apply": ("proved", 8, 8, "proved"),
    "graph-generate": ("proved", 11, 7, "proved"),
    "graph-maintain": ("proved", 12, 7, "proved"),
    "spec-implement": ("proved", 4, 4, "unbounded"),
    "e2e-minimal": ("gated", None, 1, "gated"),
    "release-prep": ("gated", None, 1, "gated"),
    "estate-maintain": ("gated", None, 5, "gated"),
    "arch-review-loop": ("gated", None, 2, "unbounded"),
    "first-principles-dev": ("gated", None, 4, "unbounded"),
    "openspec-engineer": ("unbounded", None, None, "unbounded"),
}


@pytest.fixture
def sample_directory(samples):
    return samples / "atomic/current"


def test_check_reports_one_error_in_built_in_graphs(sample_directory):
    result = graphlint.check(sample_directory)
    assert {
        graph.name: (graph.verdict, graph.max_steps, graph.max_unattended, graph.with_calls.verdict)
        for graph in result.graphs
    } == EXPECTED
    (error,) = result.failing
    assert error.path.endswith("openspec-engineer.yaml")
    assert (error.rule, error.line, [related.line for related in error.related]) == ("unbounded-loop", 9, [41])


def test_assumed_figures_match_proved_figures(sample_directory, project):
    for name, assumed in BUILT_IN_GRAPHS.items():
        router = GraphSpec(build_chain("before", "launch", "after"), launches={"launch": [name]}).to_text("router")
        project({f"{name}/router.yaml": router})
        assumed_total = graphlint.load(f"{name}/router.yaml").prove().with_calls
        resolved = graphlint.load(
            sample_directory / "router.yaml", contents={sample_directory / "router.yaml": router.encode()}
        )
        assert assumed_total._replace(guess="") == resolved.prove().with_calls
        assert assumed.verdict == EXPECTED[name][3]


def test_simulate_finds_only_unbounded_loop(sample_directory, cli):
    code, out, _ = cli("simulate", sample_directory, "--format", "json")
    failed = {
        graph["name"]: [violation["property"] for violation in graph["violations"]]
        for graph in json.loads(out)["graphs"]
        if graph["violations"]
    }
    assert (code, failed) == (1, {"openspec-engineer": ["run-ends"]})


def test_check_names_replacement_of_removed_type(samples):
    result = graphlint.check(samples / "atomic/older")
    assert [graph.verdict for graph in result.graphs] == ["unknown", "unknown"]
    assert sum("write 'type: main'" in finding.help for finding in result.findings) == 3
