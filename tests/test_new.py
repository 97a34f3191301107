from pathlib import Path

import pytest

import graphlint
from graphlint.config.plugins import load_plugins

DIALECTS = [dialect for dialect in load_plugins().dialects.values() if dialect.starter]


@pytest.mark.parametrize("name", ["ship-change", "2027", "no", "café v1.2"])
@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
def test_starter_is_healthy(project, cli, dialect, name):
    project({})
    assert cli("new", name, "--dialect", dialect.name).code == 0
    assert [path.name for path in Path().iterdir()] == [name + dialect.suffixes[0]]
    result = graphlint.check(".")
    assert result.findings == []
    assert [(graph.dialect, graph.verdict) for graph in result.graphs] == [(dialect.name, "proved")]
    assert cli("simulate", ".", "--runs", 20).code == 0


def test_default_dialect_is_atomic(project, cli):
    project({})
    assert cli("new", "ship.yml").code == 0
    assert graphlint.load("ship.yml").dialect == "atomic"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ship", "--dialect", "atomik"], "did you mean 'atomic'?"),
        (["ship", "--dialect", "open-design"], "no starter graph for the dialect 'open-design'; expected 'atomic'"),
        (["ship.py"], "'ship.py' has the wrong suffix for atomic; expected '.yaml'"),
    ],
)
def test_new_rejects_invalid_arguments(project, cli, arguments, message):
    directory = project({})
    exit_code, _, stderr = cli("new", *arguments)
    assert (exit_code, list(directory.iterdir())) == (2, [])
    assert message in stderr
