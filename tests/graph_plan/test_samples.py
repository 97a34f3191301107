"""Real workflows, against the waves that the runtime's own readers give."""

import re

import pytest

import graphlint

EXPECTED_FINDINGS = {
    "academic-alpha-scanner": {"rejected-heading": [46, 52, 58, 65, 72]},
    "container-health-check": {"rejected-heading": [36, 43, 50, 57]},
    "contract-review": {"implicit-order": [46, 64, 74, 84]},
    "counterparty-risk-audit": {"implicit-order": [43, 50]},
    "k8s-node-rolling-update": {"rejected-heading": [59, 69, 77, 85, 94, 101, 109, 116, 123, 130]},
    "mcp-endpoint-oidc-tls-hardening": {"rejected-heading": [71, 79, 89, 97, 106, 121]},
    "older/code-walkthrough": {"no-steps": [2]},
    "older/diagnose": {"no-steps": [2]},
    "older/host-doctor": {"implicit-order": [56, 64], "malformed-heading": [74]},
    "older/workspace_inventory": {"implicit-order": [36], "ambiguous-dependency": [43]},
    "sample_process.bpmn": {"every-branch-runs": [22], "user-task-not-gate": [23]},
    "second-brain-sync": {"prose-dependency": [123, 155, 187]},
    "strategy-lifecycle": {"implicit-order": [33, 38, 43, 48, 53]},
    "uptime-self-healer": {"rejected-heading": [25, 28, 32, 40, 44, 48], "prose-dependency": [30, 34, 38, 42, 46, 50]},
}


@pytest.fixture
def sample_directory(samples, monkeypatch):
    monkeypatch.chdir(samples / "graph-plan")
    return samples / "graph-plan"


def format_waves(workflow):
    waves = workflow.prove().details.get("waves")
    return "refused" if workflow.refusal else "-".join(str(len(wave)) for wave in waves)


def test_skills_match_recorded_steps_and_waves(sample_directory):
    rows = re.findall(
        r"^\| `(\S+SKILL\.md)` (?:\|[^|]*){4}\| (.*?) \| (.*?) \|", (sample_directory / "SOURCES.md").read_text(), re.M
    )
    assert len(rows) == len(list(sample_directory.rglob("SKILL.md")))
    for path, *columns in rows:
        for reader, expected in zip(("compiler", "ingester"), columns, strict=True):
            results = graphlint.find_workflows(path, reader=reader, dialect="graph-plan")
            actual = f"{len(results[0].nodes)} step, {format_waves(results[0])}" if results else "skipped"
            assert actual == expected.replace("steps", "step").removesuffix(" †"), (path, reader)


def test_other_forms_match_recorded_waves(sample_directory):
    expected = ["2-2", "2-1", "2-1", "1-1-1", "3", "1-1", "2-1", "4", "3", "2-1"]
    assert list(map(format_waves, graphlint.load_all("catalog.yaml"))) == expected
    assert format_waves(graphlint.load("sample_process.bpmn")) == "1-2-1"
    assert format_waves(graphlint.load("order-fulfillment.steps.json")) == "1-2-1"


def test_both_readers_report_expected_findings(sample_directory):
    paths = [path for path in sample_directory.rglob("*.*") if path.name != "SOURCES.md"]
    results = {}
    for finding in graphlint.check(paths, reader="both").findings:
        if finding.severity != "note":
            rules = results.setdefault(finding.path.removesuffix("/SKILL.md"), {})
            rules.setdefault(finding.rule, []).append(finding.line)
    assert results == EXPECTED_FINDINGS


@pytest.mark.parametrize("reader", ["ingester", "compiler"])
@pytest.mark.parametrize("name", ["strategy-lifecycle", "counterparty-risk-audit", "contract-review"])
def test_fix_makes_readers_agree_with_selected_reader(sample_directory, project, name, reader):
    path = project({f"{name}/SKILL.md": (sample_directory / name / "SKILL.md").read_bytes()}) / name / "SKILL.md"
    before = graphlint.load(path, reader=reader).prove().details["waves"]
    graphlint.fix(path, unsafe=True, reader=reader)
    for other_reader in ("ingester", "compiler"):
        assert graphlint.load(path, reader=other_reader).prove().details["waves"] == before
    assert {finding.severity for finding in graphlint.check(path, reader="both").findings} <= {"note"}
