"""Detection, imports, notebooks and input that is too large or too deep."""

import json

import pytest

import graphlint
from graphlint.dialects.langgraph.syntax.modules import MAX_MODULE_CHARACTERS

IMPORTS = "from langgraph.graph import END, START, StateGraph\n"
WIRING = """\
builder = StateGraph(dict)
builder.add_node("work", work)
builder.add_edge(START, "work")
builder.add_conditional_edges("work", lambda state: "work" if state["count"] < 3 else END)
graph = builder.compile()
"""
WORK = 'def work(state):\n    return {"count": state["count"] + 1}\n'


def list_figures(result):
    return [(graph.verdict, graph.max_steps) for graph in result.graphs]


def format_notebook(*cells):
    entries = [{"cell_type": "markdown" if cell.startswith("# ") else "code", "source": cell} for cell in cells]
    return json.dumps({"nbformat": 4, "cells": entries})


@pytest.mark.parametrize(
    ("imports", "constructor"),
    [
        ("from langgraph.graph import END, START, StateGraph as Builder", "Builder"),
        ("from langgraph.graph.state import (\n    END,\n    START,\n    StateGraph,\n)", "StateGraph[dict]"),
        ("from langgraph.graph import *", "StateGraph"),
        ("import langgraph.graph as lg\nSTART, END = lg.START, lg.END", "lg.StateGraph"),
    ],
)
def test_constructor_is_found_under_any_import(project, imports, constructor):
    project({"graph.py": f"{imports}\n{WORK}{WIRING.replace('StateGraph', constructor)}"})
    assert list_figures(graphlint.check()) == [("proved", 3)]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("annotated.py", IMPORTS + 'def use(graph: StateGraph):\n    """Takes a StateGraph(...)."""\n'),
        ("other.py", "from machines import StateGraph  # not langgraph\nStateGraph(dict)\n"),
        ("broken.py", IMPORTS + "def use(graph: StateGraph\n"),
        ("tests/graphs.py", IMPORTS + "StateGraph(dict).compile()\n"),
        ("test_graph.py", IMPORTS + "StateGraph(dict).compile()\n"),
    ],
)
def test_search_skips_files_that_build_no_graph_and_tests(project, path, text):
    project({path: text, "graph.py": IMPORTS + WORK + WIRING})
    assert [file.path for file in graphlint.check().files] == ["graph.py"]


@pytest.mark.parametrize(
    ("statement", "files"),
    [
        ("from .nodes import work", {"src/app/nodes.py": WORK}),
        ("from . import nodes\nwork = nodes.work", {"src/app/nodes.py": WORK}),
        ("from app.nodes import *", {"src/app/nodes.py": WORK}),
        ("import app.nodes\nwork = app.nodes.work", {"src/app/nodes.py": WORK}),
        ("from steps import work", {"steps/__init__.py": "from .inner import work\n", "steps/inner.py": WORK}),
        ("try:\n    from nodes import work\nexcept ImportError:\n    work = None", {"src/app/nodes.py": WORK}),
        ("from checkout.shared import work", {"shared.py": WORK}),
        ("from .nodes import work", {"src/app/nodes.py": "from .graph import builder\n" + WORK}),
    ],
)
def test_imports_are_followed_inside_the_project(project, statement, files):
    files = {**files, "src/app/graph.py": f"{IMPORTS}{statement}\n{WIRING}", ".git/HEAD": ""}
    project({f"checkout/{path}": text for path, text in files.items()})
    result = graphlint.check("checkout")
    assert (list_figures(result), list(result.findings)) == ([("proved", 3)], [])


def test_check_executes_nothing(project):
    side_effect = "open('executed', 'w').close()\n"
    root = project(
        {"graph.py": f"{IMPORTS}from nodes import work\n{side_effect}{WIRING}", "nodes.py": side_effect + WORK}
    )
    assert list_figures(graphlint.check()) == [("proved", 3)]
    assert not (root / "executed").exists()


def test_hook_rechecks_the_graph_when_an_imported_module_changes(project):
    project(
        {"graph.py": f"{IMPORTS}from nodes import work\n{WIRING}", "nodes.py": 'def work(state):\n    return "done"\n'}
    )
    findings = graphlint.check(["nodes.py"], hook=True).findings
    assert [(finding.path, finding.rule) for finding in findings] == [("nodes.py", "invalid-update")]


def test_ignore_comment_works_in_an_imported_module(project):
    node = 'def work(state):\n    return "done"  # graphlint: ignore[invalid-update]\n'
    project({"graph.py": f"{IMPORTS}from nodes import work\n{WIRING}", "nodes.py": node})
    assert list(graphlint.check().findings) == []


def test_notebook_findings_give_the_cell_and_its_line(project, cli):
    cells = "# Title", "%pip install langgraph\n!ls", "%%bash\nfor f in *; do echo $f; done", IMPORTS + WORK
    project({"demo.ipynb": format_notebook(*cells, WIRING.replace('START, "work"', 'START, "wrok"'))})
    assert "demo.ipynb:cell 5:3:25: error[unknown-reference]" in cli("check", "--format", "concise").out


def test_notebook_graph_keeps_the_values_of_its_own_cell(project):
    wiring = WIRING.replace("< 3", "< LIMIT")
    project({"demo.ipynb": format_notebook(IMPORTS + WORK, "LIMIT = 5\n" + wiring, "LIMIT = 2\n" + wiring)})
    assert list_figures(graphlint.check()) == [("proved", 5), ("proved", 2)]


@pytest.mark.parametrize(
    "code",
    [
        "value = " + "(" * 5_000 + "1" + ")" * 5_000,
        "value = 1" + " + 1" * 100_000,
        "value = name" + ".field" * 2_000,
        "".join(f"{' ' * depth}if flag:\n" for depth in range(200)) + " " * 200 + "pass",
        "# " + "x" * MAX_MODULE_CHARACTERS,
        "value = '\0'",
    ],
    ids=["brackets", "sum", "attributes", "blocks", "size", "null byte"],
)
@pytest.mark.parametrize("path", ["graph.py", "nodes.py"])
def test_unreadable_code_gives_a_located_message(project, code, path):
    files = {"graph.py": f"{IMPORTS}from nodes import work\n{WIRING}", "nodes.py": WORK}
    project(files | {path: f"{code}\n{files[path]}"})
    findings = [finding for finding in graphlint.check().findings if finding.severity != "note"]
    assert [(finding.path, finding.rule in ("syntax", "incomplete-analysis")) for finding in findings] == [(path, True)]


@pytest.mark.parametrize(
    "code",
    [
        "def grow(text):\n    return grow(text + text)\ngrow('x')",
        "text = 'x'\nfor _ in range(200):\n    text = text + text",
        "items = [1]\nfor _ in range(200):\n    items = items + items",
        "items = [1]\nfor _ in range(200):\n    items.extend(items)",
        "for a in range(1000):\n    for b in range(1000):\n        for c in range(1000):\n            pass",
        "while True:\n    pass",
        "class A: pass\n" + "class A(A, A): pass\n" * 60 + "A().missing",
    ],
    ids=["recursion", "text", "list", "extend", "loops", "endless", "classes"],
)
def test_expensive_builder_code_is_cut_short(project, code):
    project({"graph.py": f"{IMPORTS}{WORK}{WIRING}{code}\n"})
    assert list_figures(graphlint.check()) == [("proved", 3)]


def test_state_explosion_keeps_an_upper_bound_and_is_reported(project):
    lines = ["builder = StateGraph(dict)", "for index in range(30):", "    builder.add_node(f'a{index}', print)"]
    lines += ["    builder.add_node(f'b{index}', print)", "    builder.add_edge('first', f'a{index}')"]
    lines += ["    builder.add_conditional_edges(f'a{index}', ask, [f'b{index}', END])"]
    lines += ["builder.add_node('first', print).add_edge(START, 'first').compile()"]
    project({"graph.py": IMPORTS + "from models import ask\n" + "\n".join(lines)})
    result = graphlint.check()
    assert [finding.rule for finding in result.findings] == ["incomplete-analysis"]
    assert [(graph.verdict, graph.exact, graph.max_steps >= 3) for graph in result.graphs] == [("proved", False, True)]
