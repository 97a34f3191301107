"""`pytest --graphlint` accepts the verdicts that `check` accepts."""

import pytest

from tests.examples import ENDLESS


@pytest.mark.parametrize("settings", ['baseline = "known.json"', 'ignore = ["unbounded-loop"]'])
def test_accepted_unbounded_graph_fails_no_test(pytester, cli, settings):
    pytester.makefile(".yaml", g=ENDLESS)
    cli("check", "--write-baseline=known.json")
    pytester.makefile(".toml", graphlint=settings)
    pytester.runpytest_subprocess("--graphlint", "--graphlint-runs=20").assert_outcomes(passed=1, skipped=2)


def test_second_loop_of_baselined_graph_fails_every_test(pytester, cli):
    pytester.makefile(".yaml", g=ENDLESS)
    cli("check", "--write-baseline=known.json")
    pytester.makefile(".toml", graphlint='baseline = "known.json"')
    pytester.makefile(".yaml", g=ENDLESS.replace("flow:\n", "flow:\n  - 'ship -->|redo| build'\n"))
    pytester.runpytest_subprocess("--graphlint", "--graphlint-runs=20").assert_outcomes(failed=3)
