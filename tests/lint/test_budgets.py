"""No setting disables a budget silently, and only a proved figure satisfies one."""

import json

import pytest

import graphlint
from tests.examples import HEALTHY
from tests.lint.helpers import list_failures

COSTS = 'costs = { "*" = { usd = 1 } }\n'
FOR_EACH = """\
workflow: {name: w, entry_point: find}
agents:
  - name: find
    prompt: List the items.
    output: {items: {type: array}}
    routes: [{to: process}]
for_each:
  - name: process
    type: for_each
    source: find.output.items
    as: item
    agent: {name: worker, prompt: "Process {{ item }}."}
    routes: [{to: $end}]
"""


@pytest.mark.parametrize("rule", ["max-steps", "max-unattended"])
@pytest.mark.parametrize(
    "settings",
    [
        'select = ["unbounded-loop"]',
        'ignore = ["RULE"]',
        'levels = { RULE = "note" }',
        'levels = { RULE = "warning" }\nfail-on = "error"',
        '[[overrides]]\npaths = ["*"]\nignore = ["RULE"]\nRULE = 100',
    ],
)
def test_budget_option_overrides_every_setting(project, cli, settings, rule):
    project({"graphlint.toml": settings.replace("RULE", rule), "g.yaml": HEALTHY})
    exit_code, stdout, _ = cli("check", f"--{rule}=7")
    assert (exit_code, f"error[{rule}]" in stdout) == (1, True)
    assert cli("check", f"--{rule}=8").code == 0


@pytest.mark.parametrize("keywords", [{"select": "syntax"}, {"ignore": "max-steps"}])
def test_budget_option_overrides_other_options(project, keywords):
    project({"g.yaml": HEALTHY})
    assert list_failures(max_steps=7, **keywords) == [("g.yaml", "max-steps")]


def test_budget_setting_is_disabled_by_ignore_but_not_by_select(project):
    settings = 'max-steps = 7\nselect = ["syntax"]\n[[overrides]]\npaths = ["old/"]\nignore = ["max-steps"]'
    project({"graphlint.toml": settings, "g.yaml": HEALTHY, "old/g.yaml": HEALTHY})
    assert list_failures() == [("g.yaml", "max-steps")]


@pytest.mark.parametrize(
    ("text", "rule"), [(HEALTHY.replace("1.0.0", "2.0.0"), "invalid-field"), (HEALTHY[:-12], "syntax")]
)
def test_refused_graph_fails_budget_if_refusal_is_suppressed(project, text, rule):
    project({"g.yaml": text})
    assert list_failures(max_steps=100) == [("g.yaml", rule)]
    assert list_failures(max_steps=100, ignore=rule) == [("g.yaml", "max-steps")]


def test_assumed_figure_satisfies_no_budget(project, cli):
    project({"g.yaml": FOR_EACH})
    assert list_failures(max_steps=1000) == [("g.yaml", "max-steps")]
    assert list_failures(max_steps=1000, list_length=10) == []
    (graph,) = graphlint.check(".").graphs
    (graph_data,) = json.loads(cli("check", "--format=json").out)["graphs"]
    assert graph_data["guess"] == graph_data["with_calls"]["guess"] == graph.guess != ""


@pytest.mark.parametrize("rule", ["max-steps", "max-unattended", "max-cost"])
def test_ignore_comment_does_not_apply_to_budget_option(project, cli, rule):
    project({"g.yaml": f"# graphlint: ignore-file[{rule}]\n{HEALTHY}", "graphlint.toml": COSTS})
    exit_code, stdout, _ = cli("check", f"--{rule}=7")
    assert (exit_code, f"an ignore does not apply to --{rule}" in stdout, "unused" in stdout) == (1, True, False)


@pytest.mark.parametrize(
    ("comment", "settings"), [("# graphlint: ignore-file[max-cost]", ""), ("", 'ignore = ["max-cost"]')]
)
def test_ignored_budget_setting_leaves_note(project, comment, settings):
    project({"g.yaml": f"{comment}\n{HEALTHY}", "graphlint.toml": f"{COSTS}max-cost = 7\n{settings}"})
    result = graphlint.check(".", select="max-steps", fail_on="note")
    (finding,) = result.findings
    assert (result.exit_code, finding.rule, finding.severity) == (0, "max-cost", "note")
    assert "not enforced" in finding.message


@pytest.mark.parametrize("rule", ["max-steps", "max-cost"])
def test_refused_graph_fails_budget_unless_baseline_records_it(project, cli, rule):
    project({"g.yaml": HEALTHY.replace("1.0.0", "2.0.0"), "graphlint.toml": COSTS})
    arguments = ("check", "--baseline=known.json", f"--{rule}=7")
    cli("check", "--write-baseline=known.json")
    assert f"error[{rule}]" in cli(*arguments).out
    cli(*arguments, "--write-baseline=known.json")
    assert cli(*arguments).code == 0
    project({"g.yaml": HEALTHY})  # the entry for an unknown figure covers no proved one
    assert f"error[{rule}]" in cli(*arguments).out


@pytest.mark.parametrize("hook", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        'select = ["syntax"]',
        'ignore = ["policy-violation", "policy-undecided", "invalid-field"]',
        'levels = { policy-violation = "note", policy-undecided = "note", invalid-field = "note" }',
        'baseline = "known.json"',
    ],
)
@pytest.mark.parametrize(
    ("text", "rule"), [(HEALTHY, "policy-violation"), (HEALTHY.replace("1.0.0", "2.0.0"), "policy-undecided")]
)
def test_no_setting_comment_or_baseline_disables_policy(project, cli, settings, hook, text, rule):
    policy = '[[policies]]\nname = "p"\npaths = ["g.yaml"]\nevent = "build"\nat-most = 1'
    graph = f"# graphlint: ignore-file[{rule}]\n{text}"
    project({"graphlint.toml": policy, "team/g.yaml": graph, "team/graphlint.toml": settings})
    cli("check", "--write-baseline=team/known.json")
    assert list_failures("graphlint.toml" if hook else ".", hook=hook) == [("team/g.yaml", rule)]
