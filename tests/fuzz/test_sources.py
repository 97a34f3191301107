"""Damage to what surrounds a graph: its notebook, its `graphlint:` comments and its TypeScript project."""

import json
import re
from collections import Counter
from functools import partial

import pytest

import graphlint
from tests.agent_graph.test_modules import RUN, SELF_MANIFEST, WORKSPACE, list_verdicts
from tests.audit.test_readers import STATE_GRAPH
from tests.examples import CASES

from .assertions import assert_findings_are_located
from .mutators import SEEDS, damage_document

IMPORTS, *CODE_CELLS = STATE_GRAPH.split("\n\n")
NOTEBOOK = {
    "cells": [
        {"cell_type": "markdown", "source": ["# Plan\n"]},
        {"cell_type": "code", "source": f"%pip install langgraph\n!ls \\\n  -l\n{IMPORTS}", "outputs": []},
        {"cell_type": "code", "source": ["%%bash\n", "echo é\n"]},
        *({"cell_type": "code", "source": code.splitlines(keepends=True)} for code in CODE_CELLS),
    ],
    "nbformat": 4,
}
COMMENT_TEMPLATES = {".yaml": "# {}", ".py": "# {}", ".ts": "// {}", ".md": "<!-- {} -->"}
COMMENT_FRAGMENTS = ("ignore", "-file", "[", "]", ",", " ", "\t", "graphlint:", "noqa", "é\U0001f600", "#", "x", "*")
CONFIGS = {
    "tsconfig.json": {"extends": ["./base", "./tsconfig"], "compilerOptions": {"baseUrl": ".", "paths": {"@c": ["c"]}}},
    "base.json": {"compilerOptions": {"paths": {"@lib/*": ["./lib/*"], "@root/*": ["./*"]}}},
    "package.json": json.loads(SELF_MANIFEST) | {"imports": {"#lib/*": {"node": ["./lib/*.js"]}}},
    "tools/package.json": {"name": "@acme/tools", "main": "dist/index.js", "exports": {".": "./dist/index.js"}},
}


def test_damaged_notebook_gets_findings_inside_its_cells(project, cli, fuzz):
    def check_case(random):
        text = damage_document(NOTEBOOK, random, partial(json.dumps, indent=1))
        project({"graph.ipynb": text})
        try:
            result = graphlint.check("graph.ipynb", dialect="langgraph")
        except graphlint.UsageError as error:
            assert str(error).startswith("graph.ipynb: ")
            return None
        assert_findings_are_located(finding for finding in result.findings if finding.cell is None)
        for finding in result.findings:
            if finding.cell is not None:
                code = "".join(json.loads(text)["cells"][finding.cell - 1]["source"])
                assert 1 <= finding.line <= len(re.split(r"\r\n?|\n", code)) + 1
        assert result.graphs or result.findings
        output_format = random.choice(("text", "json", "sarif", "github"))
        assert cli("check", "graph.ipynb", "--dialect=langgraph", "--format", output_format).code in (0, 1)
        return any(graph.verdict == "proved" for graph in result.graphs)

    assert {True, False} <= fuzz(check_case, SEEDS // 20)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ({"source": "builder.add_edge('merge', 'plan')"}, "expected a string in 'cell_type'"),
        (None, "expected a string in 'cell_type'"),
        ({"cell_type": "code", "source": "# \ud800"}, "an escape in 'source' is not a whole character"),
    ],
)
def test_invalid_cell_is_syntax_error(project, cell, expected):
    project({"graph.ipynb": json.dumps({"cells": [*NOTEBOOK["cells"], cell]}, indent=1)})
    (finding,) = graphlint.check(".").findings
    assert (finding.rule, finding.message) == ("syntax", f"invalid notebook: {expected}")


@pytest.mark.parametrize(
    ("comment", "expected"),
    [("ignore[unknown-referense]", "unknown-ignore"), ("ignore[undecided]", "unused-ignore")],
)
def test_ineffective_comment_in_notebook_is_reported(project, comment, expected):
    cell = {"cell_type": "code", "source": f"count = 1  # graphlint: {comment}"}
    project({"graph.ipynb": json.dumps({"cells": [*NOTEBOOK["cells"], cell]})})
    findings = graphlint.check(".").findings
    assert [(finding.rule, finding.cell) for finding in findings] == [(expected, len(NOTEBOOK["cells"]) + 1)]


def test_comment_in_notebook_that_suppresses_finding_is_used(project):
    code = STATE_GRAPH.replace('"merge", END)', '"merge", "missing")  # graphlint: ignore[unknown-reference]')
    project({"graph.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": code}]})})
    assert graphlint.check(".").findings == []


@pytest.mark.parametrize("suffix", COMMENT_TEMPLATES)
def test_damaged_comment_suppresses_only_rule_that_it_names(project, fuzz, suffix):
    cases = [case for case in CASES if case.file.endswith(suffix) and case.expected.get("findings")]
    cases = [case for case in cases if case.file in case.files and "graphlint" not in repr(case.files)]

    def check_with_comment(case, comment):
        text = f"{case.files[case.file]}\n{COMMENT_TEMPLATES[suffix].format(comment)}\n"
        project({**case.files, case.file: text})
        result = graphlint.check(case.file)
        assert_findings_are_located(result.findings)
        return Counter(finding.rule for finding in result.findings), [graph.verdict for graph in result.graphs]

    def check_case(random):
        case = random.choice(cases)
        try:
            rule_counts, verdicts = check_with_comment(case, "A remark.")
        except graphlint.UsageError as error:
            assert case.file in str(error)
            return None
        parts = ["ignore", "-file", "[", random.choice([*rule_counts] or ["syntax"]), "]"]
        for _ in range(random.randrange(3)):
            index = random.randrange(len(parts) + 1)
            parts[index : index + random.randrange(2)] = [random.choice(COMMENT_FRAGMENTS)]
        directive = "".join(parts)
        new_rule_counts, new_verdicts = check_with_comment(case, f"graphlint: {directive}")
        suppressed_rules = rule_counts - new_rule_counts
        assert new_verdicts == verdicts
        assert all(re.search(rf"ignore.*\[.*{rule}.*\]", directive) for rule in suppressed_rules)
        return bool(suppressed_rules)

    assert {True, False} <= fuzz(check_case, SEEDS // 60)


def test_damaged_typescript_config_never_hides_mutation(project, fuzz):
    def check_case(random):
        files = WORKSPACE | {name: json.dumps(config) for name, config in CONFIGS.items()}
        name = random.choice(sorted(CONFIGS))
        files[name] = damage_document(CONFIGS[name], random)
        specifier = random.choice(("@lib/tune", "#lib/tune", "app/lib/tune", "@acme/tools", "lib/tune"))
        function = random.choice(("raise", "show"))
        code = f"import {{ {function} }} from '{specifier}'; const graph = build(2); {function}(graph); {RUN}"
        (verdict,) = list_verdicts(project, code, files)
        return function, verdict

    results = fuzz(check_case, SEEDS // 20)
    assert results == {("raise", "unknown"), ("show", "unknown"), ("show", 2)}
