"""Which files are Atomic graphs, and which other files a graph depends on."""

import json

import pytest

import graphlint
from tests.atomic.specs import GraphSpec, build_chain

GRAPH = GraphSpec(build_chain("build", "review"), ["build --> review"]).to_text("ship")


@pytest.mark.parametrize(
    ("key", "typo"), [("phases", "phase"), ("phases", "Phases"), ("phases", "steps"), ("id", "ID")]
)
def test_check_reports_typo_in_identifying_key(key, typo, project):
    project({"graph.yaml": GRAPH.replace(f'"{key}"', f'"{typo}"')})
    assert {finding.rule for finding in graphlint.check(".").failing} == {"invalid-field"}


@pytest.mark.parametrize(
    "text",
    [
        "phase:\n  - {id: alpha, type: milestone, task: Plan}\n",
        "menus:\n  - {id: top, type: main, template: nav.html}\n",
        "flow: ['a --> b']\ninventory:\n  - {id: bolts, type: main}\n",
    ],
)
def test_check_skips_other_yaml(text, project):
    project({"graph.yaml": GRAPH, "other.yaml": text, ".graph-scheduler/cache/registry.json": "{}"})
    result = graphlint.check(".")
    assert (len(result.graphs), result.failing) == (1, [])


@pytest.mark.parametrize("file_name", ["a.yaml", "z.yaml"])
def test_hook_rechecks_registry_of_changed_graph(file_name, project, cli):
    project({file_name: GRAPH, "registry.json": json.dumps({"graphs": [{"name": "old-name", "path": file_name}]})})
    assert "registry-entry" in cli("check", "--hook", file_name).out


@pytest.mark.parametrize(
    ("phase_id", "label", "is_valid"),
    [
        *((phase_id, "ok", True) for phase_id in ("call-api", "click.a", "href/a", "ending", "end_a", "a.-b")),
        *((phase_id, "ok", False) for phase_id in ("end.report", "end/a", "class.a", "_top", "a-.b", "1end", "call")),
        ("b", '"a (b)"', True),
        ("b", 'a"b', False),
    ],
)
def test_mermaid_rule_matches_mermaid_parser(phase_id, label, is_valid, project):
    """The expected results are those of `mermaid.parse` in Mermaid 11.16.1."""
    project({"graph.yaml": GraphSpec(build_chain("a", phase_id), [f"a -->|{label}| {phase_id}"]).to_text()})
    assert [finding.rule for finding in graphlint.check(".").failing] == ([] if is_valid else ["mermaid-syntax"])
