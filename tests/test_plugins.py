import itertools

import pytest

import graphlint
from tests.examples import ENDLESS, HEALTHY, UNTIDY

PLUGIN_IDS = itertools.count()
PLUGIN = '''
import graphlint
from graphlint import Edit, Fix, Problem

@graphlint.rule("house-rule", "warning")
def check_house_rule(graph, file):
    """A rule of the house."""
    {body}

@graphlint.hookimpl
def graphlint_rules():
    return [check_house_rule]
'''
DIALECT_PLUGIN = """
import graphlint
from graphlint.model import Dialect, Option

@graphlint.hookimpl
def graphlint_dialects():
    return [Dialect("house", __name__, [".house"], [["house"]], options=[Option("house-limit", "", "integer")])]
"""


@pytest.fixture
def plugin(project, monkeypatch):
    def write_plugin(text):
        name = f"plugin_{next(PLUGIN_IDS)}"
        monkeypatch.syspath_prepend(project({f"{name}.py": text}))
        return name

    return write_plugin


@pytest.mark.parametrize("body", ["raise KeyError('oops')", "raise SystemExit(0)", "yield 'text'"])
def test_raising_rule_exits_with_2_and_other_rules_run(project, cli, plugin, body):
    project({"graph.yaml": ENDLESS})
    name = plugin(PLUGIN.format(body=body))
    code, out, err = cli("check", "-p", name)
    assert (code, "error[unbounded-loop]" in out, "graph.yaml: rule 'house-rule'" in err) == (2, True, True)
    with pytest.raises(graphlint.PluginError):
        graphlint.check(".", plugins=[name])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"house-rule"', '"House Rule"', "must be lower-case words"),
        ('"house-rule"', '"unreachable"', "duplicate rule name 'unreachable'"),
        ('"warning"', '"fatal"', "use one of error, warning, note"),
        ('"""A rule of the house."""', "", "needs a docstring"),
        ("(graph, file)", "(grph)", "asks for 'grph'"),
        ("graphlint_rules", "graphlint_rule", "unknown hook 'graphlint_rule'"),
        ("[check_house_rule]", "[check_house_rule.check]", "expected a graphlint.Rule"),
        ("import graphlint\n", "import missing_module\n", "No module named 'missing_module'"),
    ],
)
def test_invalid_plugin_error_names_the_cause(project, cli, plugin, old, new, message):
    project({"graph.yaml": UNTIDY})
    code, _, err = cli("check", "-p", plugin(PLUGIN.format(body="return []").replace(old, new)))
    assert (code, message in err) == (2, True), err


@pytest.mark.parametrize(
    ("text", "message"), [("'review -->|fail| review'", "would change what a run does"), ("[", "would not parse")]
)
def test_fix_with_regression_is_not_written(project, cli, plugin, text, message):
    root = project({"graph.yaml": ENDLESS})
    edit = f"Edit(file.document.root['flow'][1].span(), {text!r})"
    name = plugin(PLUGIN.format(body=f"yield Problem(graph.place, 'x', 'y', fix=Fix('edit', lambda: [{edit}]))"))
    code, _, err = cli("check", "--fix", "-p", name)
    assert (code, message in err, (root / "graph.yaml").read_text()) == (2, True, ENDLESS)


@pytest.mark.parametrize("spelling", ["-p {}", "-p{}", "-qp{}", "--plugin {}", "--plugin={}"])
def test_plugin_adds_its_options_in_any_spelling(project, cli, plugin, spelling):
    project({"graph.yaml": HEALTHY})
    name = plugin(DIALECT_PLUGIN)
    assert cli("check", "--house-limit", "3", *spelling.format(name).split()).code == 0
    assert cli("check", "--house-limit", "3").code == 2


def test_check_raises_usage_error_regardless_of_file_name(project):
    project({"rule 'x'.yaml": "not: a graph"})
    with pytest.raises(graphlint.UsageError):
        graphlint.check("rule 'x'.yaml")


def test_check_raises_plugin_error_for_failing_hook(project, plugin):
    project({"graph.yaml": HEALTHY})
    name = plugin(PLUGIN.format(body="return []").replace("[check_house_rule]", "1 / 0"))
    with pytest.raises(graphlint.PluginError, match="ZeroDivisionError"):
        graphlint.check(".", plugins=[name])


def test_hook_checks_every_graph_if_plugin_changes(project, cli, plugin):
    project({"graph.yaml": HEALTHY})
    name = plugin(PLUGIN.format(body="yield Problem(graph.place, 'message', 'help')"))
    assert cli("check", "--hook", "-p", name).code == 0
    assert cli("check", "--hook", "-p", name, f"{name}.py").code == 1
