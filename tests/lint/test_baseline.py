import json
from pathlib import Path

import pytest

import graphlint
from graphlint.lint.baseline import read_baseline
from tests.examples import ENDLESS, HEALTHY, UNTIDY, named
from tests.lint.helpers import list_failures

STORED_BASELINE = Path(__file__).parent / "data" / "baseline-0.1.0.json"


def test_baseline_survives_moved_lines_and_reports_new_findings(project, cli, monkeypatch):
    root = project({"graphs/a.yaml": ENDLESS})
    assert cli("check", "--write-baseline", "known.json").code == 0
    entry = {"path": "graphs/a.yaml", "rule": "unbounded-loop", "node": "review -->|fail| build", "count": 1}
    assert json.loads((root / "known.json").read_text()) == {"version": 1, "findings": [entry]}
    project({"graphs/a.yaml": "# moved\n\n" + ENDLESS, "graphlint.toml": 'baseline = "known.json"'})
    exit_code, stdout, _ = cli("check")
    assert (exit_code, "unbounded" in stdout, "1 in the baseline" in stdout) == (0, True, True)
    second_loop = ENDLESS.replace("flow:\n", "flow:\n  - 'ship -->|redo| build'\n")
    project({"graphs/a.yaml": second_loop, "graphs/b.yaml": named("b", ENDLESS)})
    monkeypatch.chdir(root / "graphs")
    assert [(finding.path, finding.line) for finding in graphlint.check(".").failing] == [("a.yaml", 5), ("b.yaml", 6)]


@pytest.mark.parametrize(
    ("recorded_bound", "new_bound", "is_covered"),
    [
        ("at most 3 rounds", "at most 3 rounds", True),
        ("at most 3 rounds", "at most 2 rounds", True),
        ("at most 3 rounds", "at most 4 rounds", False),
        ("at most 3 rounds", "at most 3000 rounds", False),
        ("at most 3 rounds", "as needed", False),
        ("as needed", "as needed", True),
        ("as needed", "at most 3000 rounds", True),
    ],
)
def test_baseline_covers_budget_finding_up_to_recorded_figure(project, cli, recorded_bound, new_bound, is_covered):
    arguments = ("check", "--select=max-steps", "--max-steps=5")
    project({"g.yaml": HEALTHY.replace("at most 2 rounds", recorded_bound)})
    assert cli(*arguments, "--write-baseline=known.json").code == 0
    project({"g.yaml": HEALTHY.replace("at most 2 rounds", new_bound)})
    exit_code, stdout, _ = cli(*arguments, "--baseline=known.json")
    assert (exit_code == 0, "the baseline records 10" not in stdout) == (is_covered, is_covered)


def test_stored_baseline_covers_all_but_budget_findings(project, cli):
    """Release 0.1.0 wrote the stored file for these graphs, with `--max-steps 7`. It recorded no figures."""
    graphs = {"endless.yaml": named("endless", ENDLESS), "graphs/untidy.yaml": UNTIDY}
    root = project({**graphs, "known.json": STORED_BASELINE.read_bytes()})
    assert read_baseline(root / "known.json").total() == 4
    result = graphlint.check(".", baseline="known.json", max_steps=7)
    assert (result.baselined, [finding.rule for finding in result.failing]) == (2, ["max-steps", "max-steps"])
    assert "upgrade the baseline: run this check again with --write-baseline known.json" in result.failing[0].help
    assert cli("check", "--max-steps=7", "--write-baseline=known.json").code == 0
    assert list_failures(baseline="known.json", max_steps=7) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"version": 2}', "format version 2"),
        (HEALTHY, "not a graphlint baseline"),
        ('{"version": 1, "findings": [{"path": "", "rule": "", "node": "", "count": 1, "figure": "9"}]}', ".figure'"),
        ('{"version": 1, "findings": [{"path": 3, "rule": "", "node": "", "count": 1}]}', "a string, got 3"),
        ('{"version": 1, "findings": [{"path": "", "rule": "", "node": "", "count": 1e999}]}', "[0].count'"),
    ],
)
def test_invalid_baseline_is_neither_read_nor_overwritten(project, cli, content, message):
    root = project({"a.yaml": ENDLESS, "known": content})
    for flag in ("--baseline", "--write-baseline"):
        exit_code, _, stderr = cli("check", flag, "known")
        assert (exit_code, message in stderr) == (2, True)
    assert (root / "known").read_text() == content
