"""Settings files."""

import pytest

import graphlint
from tests.editor import Editor
from tests.examples import ENDLESS, HEALTHY, UNTIDY, named
from tests.lint.helpers import list_failures


@pytest.mark.parametrize(("file", "prefix"), [("graphlint.toml", ""), ("pyproject.toml", "tool.graphlint.")])
def test_options_take_precedence_over_overrides_over_settings(project, file, prefix):
    settings = f"""
        {prefix}max-steps = 8
        {prefix}levels = {{ key-order = "error" }}
        [[{prefix}overrides]]
        paths = ["old/"]
        ignore = ["key-order"]
        max-steps = 7
    """
    project({file: "\ufeff" + settings, "a.yaml": UNTIDY, "old/b.yaml": UNTIDY})
    assert list_failures(fail_on="error") == [("a.yaml", "key-order"), ("old/b.yaml", "max-steps")]
    assert list_failures(max_steps=8, ignore=["key-order"]) == []
    assert list_failures("old", max_steps=8, select=["key-order"]) == [("old/b.yaml", "key-order")]


def test_nearest_settings_apply_from_any_working_directory(project, monkeypatch, tmp_path_factory):
    root = project({"graphlint.toml": "max-steps = 1", "sub/graphlint.toml": "fail-on = 'error'", "sub/a.yaml": UNTIDY})
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    result = graphlint.check(root / "sub")
    assert ([finding.rule for finding in result.findings], result.exit_code) == (["key-order"], 0)


def test_every_entry_point_applies_nested_baseline_and_fail_on(project, cli, pytester, monkeypatch):
    graphs = {"known/g.yaml": ENDLESS, "lenient/g.yaml": UNTIDY, "strict/g.yaml": UNTIDY}
    settings = {"known/graphlint.toml": 'baseline = "b.json"', "lenient/graphlint.toml": 'fail-on = "error"'}
    root = project({**graphs, **settings})
    monkeypatch.chdir(root)
    assert cli("check", "known", "--write-baseline", "known/b.json").code == 0
    expected = [("strict/g.yaml", "key-order")]
    assert list_failures() == list_failures(*graphs) == list_failures(*graphs, hook=True) == expected
    assert [cli("check", "--hook", path).code for path in graphs] == [0, 0, 1]
    assert cli("check", "known", "lenient").code == 0
    outcome = pytester.runpytest_subprocess("--graphlint", root, "-k", "rules", "-p", "no:cacheprovider")
    outcome.assert_outcomes(passed=2, failed=1)
    editor = Editor(root)
    diagnostic_counts = [len(editor.open_document(path, text)) for path, text in graphs.items()]
    assert (diagnostic_counts, editor.close()) == ([0, 1, 1], 0)


def test_config_option_replaces_discovered_settings(project, cli):
    strict = 'baseline = "known.json"\nexclude = ["drafts/"]\n[[overrides]]\npaths = ["graphs/a.yaml"]\nmax-steps = 7'
    project(
        {"ci/strict.toml": strict, "ci/known.json": "", "graphs/graphlint.toml": "invalid", "drafts/c.yaml": ENDLESS}
    )
    project({"graphs/a.yaml": HEALTHY, "graphs/b.yaml": named("b")})
    assert list_failures(config="ci/strict.toml") == [("graphs/a.yaml", "max-steps")]
    assert cli("check", "--config", "ci/strict.toml").code == 1


@pytest.mark.parametrize(("name", "message"), [("missing.toml", "cannot read"), ("pyproject.toml", "[tool.graphlint]")])
def test_config_option_rejects_file_without_settings(project, cli, name, message):
    project({"pyproject.toml": "[tool.other]", "a.yaml": HEALTHY})
    exit_code, _, stderr = cli("check", "--config", name)
    assert (exit_code, message in stderr) == (2, True)


def test_dialects_setting_restricts_search(project):
    project({"graphlint.toml": 'dialects = ["conductor"]', "a.yaml": HEALTHY})
    with pytest.raises(graphlint.UsageError, match="no workflow graph found"):
        graphlint.check(".")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("max_steps = 3", "'max_steps': unknown setting; did you mean 'max-steps'?"),
        ("plugins = ['house']", "'plugins': unknown setting"),
        ("max-steps = '3'", "'max-steps': expected an integer >= 0, got '3'"),
        ("ignore = 'key-order'", "'ignore': expected a list of strings, got 'key-order'"),
        ("ignore = ['key-ordr']", "unknown rule 'key-ordr'; did you mean 'key-order'?"),
        ("levels = { key-order = 'warn' }", "'levels.key-order': invalid value 'warn'"),
        ("[graph-plan]\nreder = 'both'", "did you mean 'reader'?"),
        ("[[overrides]]\nignore = []", "'overrides.paths': expected a list of strings"),
        ("select = [", "invalid TOML"),
    ],
)
def test_invalid_setting_error_names_the_key(project, cli, settings, message):
    project({"graphlint.toml": settings, "a.yaml": HEALTHY})
    exit_code, stdout, stderr = cli("check")
    assert (exit_code, stdout) == (2, "")
    assert stderr.startswith("graphlint: graphlint.toml: ")
    assert message in stderr


@pytest.mark.parametrize("header", ['[tool."graphlint"]', "[ tool . graphlint ]"])
def test_pyproject_table_is_read_in_any_spelling(project, header):
    project({"pyproject.toml": f"{header}\nmax-steps = 7", "a.yaml": HEALTHY})
    assert list_failures() == [("a.yaml", "max-steps")]


def test_pyproject_without_graphlint_table_is_not_parsed(project):
    project({"pyproject.toml": "[tool.other", "a.yaml": HEALTHY})
    assert list_failures() == []


OUTER_POLICY = '[[policies]]\nname = "no-build"\npaths = ["team/**/graph.yaml"]\nevent = "build"\nat-most = 0\n'


@pytest.mark.parametrize("nested_settings", ['exclude = ["*.yaml"]', 'exclude = ["new/"]', 'dialects = ["conductor"]'])
def test_nested_settings_do_not_hide_graph_from_outer_policy(project, nested_settings):
    project(
        {
            "graphlint.toml": OUTER_POLICY,
            "team/graphlint.toml": nested_settings,
            "team/new/graph.yaml": HEALTHY,
            "team/new/other.yaml": named(ENDLESS, "other"),
        }
    )
    findings = graphlint.check(".").findings
    assert [(finding.path, finding.rule) for finding in findings] == [("team/new/graph.yaml", "policy-violation")]
