"""Repetitive inputs on which a quadratic reader appears to hang. Each must end with its ordinary result."""

import json

import pytest

import graphlint
from tests.agent_graph.test_modules import RUN, list_verdicts
from tests.audit.recordings import SHIP, format_lines
from tests.audit.test_readers import CALLER

from .test_recordings import PLAN, build_saved_run
from .test_sources import NOTEBOOK

REPEAT_COUNT = 500_000


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["estimate", f"--probability={':' * REPEAT_COUNT}=1"], "has no phase"),
        (["simulate", "--replay=" + '["a",' * REPEAT_COUNT], "move 1 is refused"),
    ],
    ids=["event", "replay"],
)
def test_long_option_is_refused(project, cli, arguments, expected):
    project({"graph.yaml": SHIP})
    result = cli(*arguments, "graph.yaml")
    assert result.code and expected in result.out + result.err


def test_deep_reference_is_not_read(project, cli):
    project({"graph.yaml": CALLER.replace("review.yaml", "a/" * 2000 + "review.yaml")})
    assert "is nested more than 256 directories deep" in cli("check", "--notes").out


def test_long_indentation_in_notebook_is_read(project):
    cell = {"cell_type": "code", "source": " " * REPEAT_COUNT + "?"}
    project({"graph.ipynb": json.dumps({"cells": [*NOTEBOOK["cells"], cell]})})
    assert [graph.verdict for graph in graphlint.check(".").graphs] == ["proved"]


def test_unclosed_string_in_typescript_config_gives_no_aliases(project):
    code = f"import {{ show }} from '@lib/tune'; const graph = build(2); show(graph); {RUN}"
    assert list_verdicts(project, code, {"tsconfig.json": '\\"' * REPEAT_COUNT}) == {"unknown"}


def test_unclosed_typescript_comments_are_syntax_error(project):
    list_verdicts(project, f"const graph = build(2); {RUN};\n" + "/* a " * 20_000, {})
    assert [finding.rule for finding in graphlint.check("main.ts").findings] == ["syntax"]


def test_file_of_many_saved_runs_is_audited(project):
    run = {"runId": "r", "history": build_saved_run()["history"][:1]}
    project({"plan.json": json.dumps(PLAN), "runs.jsonl": format_lines([run] * 3000)})
    assert graphlint.audit("plan.json", "runs.jsonl").run_count == 3000
