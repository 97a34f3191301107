"""The plugin, in real pytest processes."""

import shutil
from xml.etree import ElementTree

import pytest

from tests.examples import ENDLESS, EXAMPLES, HEALTHY, named
from tests.test_plugins import PLUGIN

FAILING_PLUGIN = PLUGIN.format(body="yield Problem(graph.place, 'message', 'help')")


@pytest.fixture
def run_pytest(pytester):
    for name, text in {
        "graphs/good.yaml": named("good"),
        "graphs/.hidden/endless.yaml": ENDLESS,
        "graphs/refused.yaml": HEALTHY.replace("1.0.0", "1"),
        "graphs/other.yaml": "not: a graph",
    }.items():
        (pytester.path / name).parent.mkdir(parents=True, exist_ok=True)
        (pytester.path / name).write_text(text)
    return lambda *arguments: pytester.runpytest_subprocess(*arguments)


def test_collection_supports_xdist_junit_and_last_failed(run_pytest, pytester):
    result = run_pytest("--graphlint", "graphs", "-n", "2", "--junitxml=report.xml", "--graphlint-runs=50")
    result.assert_outcomes(passed=3, failed=4, skipped=2)
    result.stdout.fnmatch_lines_random(["error[[]unbounded-loop[]]*", "*replay: graphlint simulate*"])
    assert len(ElementTree.parse(pytester.path / "report.xml").findall(".//failure")) == 4
    run_pytest("--graphlint", "graphs", "--lf").assert_outcomes(failed=4)


def test_collection_supports_keyword_and_node_id(run_pytest):
    run_pytest("--graphlint", "graphs", "-k", "good and not runs").assert_outcomes(passed=2)
    run_pytest("--graphlint", "graphs/good.yaml::proof").assert_outcomes(passed=1)


def test_collection_includes_every_dialect(pytester):
    # In place, the examples would be run with this project's `addopts`, which start xdist workers.
    shutil.copytree(EXAMPLES, pytester.path / "examples")
    outcomes = pytester.runpytest_subprocess("--graphlint", "examples", "--graphlint-runs=10")
    assert outcomes.ret == 0
    assert outcomes.parseoutcomes()["passed"] >= 3 * len(list(EXAMPLES.iterdir()))


def test_plugin_is_inactive_without_option(run_pytest, pytester):
    pytester.makepyfile("import sys\ndef test_it(): assert 'graphlint.model' not in sys.modules")
    run_pytest().assert_outcomes(passed=1)


@pytest.mark.parametrize(("module", "arguments"), [("house_rules", ["-p", "house_rules"]), ("conftest", [])])
def test_rules_test_runs_plugins_that_pytest_loaded(run_pytest, pytester, module, arguments):
    pytester.makepyfile(**{module: FAILING_PLUGIN})
    result = run_pytest("--graphlint", "graphs/good.yaml", "-k", "rules", *arguments)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["warning[[]house-rule[]]*"])


def test_collection_rejects_hooks_in_nested_conftest(run_pytest, pytester):
    pytester.makepyfile(**{"graphs/conftest": FAILING_PLUGIN})
    result = run_pytest("--graphlint")
    assert (result.ret, "loaded too late" in result.stderr.str()) == (pytest.ExitCode.USAGE_ERROR, True)


def test_config_option_sets_budget(run_pytest, pytester):
    pytester.makefile(".toml", strict="max-steps = 3")
    run_pytest("--graphlint", "graphs/good.yaml::rules", "--graphlint-config=strict.toml").assert_outcomes(failed=1)


def test_collection_enters_norecursedirs_for_graphs_only(pytester):
    pytester.makefile(".yaml", **{"build/graph": HEALTHY})
    pytester.makepyfile(**{"build/test_stale": "def test_stale(): assert False"})
    pytester.runpytest_subprocess("--graphlint", "--graphlint-runs=5").assert_outcomes(passed=3)


def test_named_python_graph_is_checked_and_not_imported(pytester):
    program = (EXAMPLES / "langgraph" / "publish_report.py").read_text()
    pytester.makepyfile(agent=f"open('imported', 'w').close()\n{program}")
    pytester.runpytest_subprocess("--graphlint", "agent.py", "--graphlint-runs=10").assert_outcomes(passed=3)
    assert not (pytester.path / "imported").exists()
