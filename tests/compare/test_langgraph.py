"""Edits to a LangGraph program, its imported modules and its notebook form."""

import json

import pytest

from tests.compare.test_edits import read_example
from tests.lint.helpers import commit_all

((NAME, PROGRAM),) = read_example("langgraph").items()
TOOL = 'from langchain_core.tools import tool\n\n@tool\ndef search(query: str):\n    """Search."""\n    return query\n'


@pytest.mark.parametrize(
    ("old_text", "new_text"),
    [
        ("Research a topic", "Study a topic"),
        ("def plan(state: State) -> dict:\n", 'def plan(\n    state: State,\n) -> dict:\n    """Reset."""\n'),
        ('builder.add_edge(START, "plan")', "# The edges.\n\nbuilder.add_edge( START, 'plan' )"),
        ("Search.", "Search the web."),
    ],
)
def test_docstring_comment_or_layout_needs_no_review(review, old_text, new_text):
    text = PROGRAM + TOOL
    assert old_text in text
    assert review({NAME: text}, {NAME: text.replace(old_text, new_text)}) == []


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected"),
    [
        ("MAX_DRAFTS = 3", "MAX_DRAFTS = 30", "MAX_DRAFTS = 30"),
        ('answer == "yes"', 'answer != "yes"', "answer != 'yes'"),
        ('"submit": "approve"', '"submit": "publish"', "edge added"),
        ("provider:model", "provider:tiny", "provider:tiny"),
        ("recursion_limit=12", "recursion_limit=1200", "1200"),
        ("Write a report", "Write a poem", "Write a poem"),
        ('    """Search."""\n', "", "docstring"),
        ("import operator", "import operator  # graphlint: ignore-file[undecided]", "ignore added"),
    ],
)
def test_code_edit_needs_review(review, old_text, new_text, expected):
    text = PROGRAM + TOOL
    messages = review({NAME: text}, {NAME: text.replace(old_text, new_text)})
    assert any(expected in message for message in messages), messages


def test_docstring_that_code_reads_needs_review(review):
    text = PROGRAM.replace("MAX_DRAFTS = 3", "MAX_DRAFTS = 3\nTOPIC = __doc__")
    assert review({NAME: text}, {NAME: text.replace("Research a topic", "Study a topic")}) != []


def test_imported_module_is_compared(review):
    files = {NAME: PROGRAM.replace("MAX_DRAFTS = 3", "from limits import MAX_DRAFTS"), "limits.py": "MAX_DRAFTS = 3"}
    assert review(files, {"limits.py": '"""Limits."""\nMAX_DRAFTS = 3  # drafts'}) == []
    assert any("limits.py" in message for message in review(files, {"limits.py": "MAX_DRAFTS = 4"}))


def test_imported_module_with_graph_of_same_name_is_compared(project, compare):
    project({NAME: PROGRAM.replace("MAX_DRAFTS = 3", "from other import MAX_DRAFTS"), "other.py": PROGRAM})
    commit_all()
    project({"other.py": PROGRAM.replace("provider:model", "provider:tiny")})
    assert any(change["loosens"] for change in compare("HEAD", NAME))


def build_notebook(code, prose="Notes", count=1, magic="%pip install langgraph"):
    cells = [{"cell_type": "code", "source": text, "execution_count": count, "outputs": []} for text in (magic, code)]
    return {"g.ipynb": json.dumps({"nbformat": 4, "cells": [{"cell_type": "markdown", "source": prose}, *cells]})}


def test_notebook_is_compared_by_its_code(review):
    original = build_notebook(PROGRAM)
    assert review(original, build_notebook(f"# A comment.\n{PROGRAM}", "Other notes", 7)) == []
    assert review(original, build_notebook(PROGRAM.replace("provider:model", "provider:tiny"))) != []
    assert review(original, build_notebook(PROGRAM, magic="%run patch.py")) != []
    assert review(original, build_notebook(f"# graphlint: ignore-file[undecided]\n{PROGRAM}")) == [
        "ignore added: ignore-file[undecided]"
    ]


def test_state_with_too_many_moves_ends_only_the_searches(review):
    """Without its import, `Send` is an unknown call, whose tasks have more branches than a machine lists."""
    files = {NAME: PROGRAM, "graphlint.toml": 'costs = { "*" = { usd = 1 } }\n'}
    edited_program = PROGRAM.replace("from langgraph.types import Command, Send, interrupt\n", "")
    assert "worst-case cost: $" in "\n".join(review(files, {NAME: edited_program}))
