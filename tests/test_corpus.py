import pytest

import graphlint
from graphlint.config.plugins import load_plugins
from graphlint.testing import run_case
from tests.examples import CASES, EXAMPLES


@pytest.mark.parametrize("case", CASES, ids=str)
def test_case(case, tmp_path):
    run_case(case, tmp_path)


@pytest.mark.parametrize("rule", load_plugins().get_all_rules(), ids=lambda rule: f"{rule.dialect}/{rule.name}")
def test_each_rule_has_a_failing_case_and_a_near_miss(rule):
    cases = [case.expected for case in CASES if not rule.dialect or case.name.startswith(f"{rule.dialect}/")]
    fired = {line.split()[-1] for case in cases for line in (*case.get("findings", ()), *case.get("notes", ()))}
    assert rule.name in fired
    assert any(rule.name in case.get("passes", ()) for case in cases)


def test_examples_are_healthy_and_cover_every_dialect(cli):
    result = graphlint.check(EXAMPLES)
    assert result.failing == []
    assert {graph.dialect for graph in result.graphs} == set(load_plugins().dialects)
    assert cli("simulate", EXAMPLES, "--runs", 100).code == 0
