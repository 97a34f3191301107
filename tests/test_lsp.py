import json

import pytest

import graphlint
from graphlint.source.editing import apply_edits
from tests.editor import Editor, RequestError
from tests.examples import ENDLESS, EXAMPLES, HEALTHY, ROUTER, UNTIDY, named


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    client = Editor(tmp_path_factory.mktemp("a directory é"))
    yield client
    assert client.close() == 0


def list_rule_names(diagnostics):
    return [diagnostic["code"] for diagnostic in diagnostics if diagnostic["severity"] < 3]


def apply_text_edits(text, edits):
    lines = text.splitlines(keepends=True)

    def get_offset(position):
        return sum(map(len, lines[: position["line"]])) + position["character"]

    ranges = [(get_offset(edit["range"]["start"]), get_offset(edit["range"]["end"]), edit["newText"]) for edit in edits]
    return apply_edits(text, ranges)


def find_position(text, anchor):
    """Return the 0-based line and column at which `anchor` first occurs in `text`."""
    *lines, prefix = text[: text.index(anchor)].split("\n")
    return len(lines), len(prefix)


def rename_node(editor, name, text, anchor, new_id):
    editor.open_document(name, text)
    edit = editor.query_position("rename", name, *find_position(text, anchor), newName=new_id)
    (edits,) = edit["changes"].values()
    return apply_text_edits(text, edits)


def test_diagnostics_update_on_change(editor):
    assert editor.open_document("typing/graph.yaml", HEALTHY) == []
    (endless,) = editor.change_document("typing/graph.yaml", ENDLESS)
    assert (endless["code"], endless["range"]["start"]) == ("unbounded-loop", {"line": 5, "character": 5})
    assert endless["relatedInformation"][0]["location"]["range"]["start"]["line"] == 12
    assert list_rule_names(editor.change_document("typing/graph.yaml", HEALTHY[:-9])) == ["syntax"]
    assert editor.query_position("hover", "typing/graph.yaml", 5, 6) is None
    assert editor.change_document("typing/graph.yaml", "not: a graph") == []


def test_columns_use_utf_16_units(editor):
    line = "  - 'review -->|😀é| shp'"
    (unknown,) = [
        diagnostic
        for diagnostic in editor.open_document("wide/graph.yaml", HEALTHY.replace("flow:\n", f"flow:\r\n{line}\r\n"))
        if diagnostic["severity"] == 1
    ]
    start = line.index("shp") + 1
    assert unknown["range"] == {"start": {"line": 4, "character": start}, "end": {"line": 4, "character": start + 3}}
    editor.change_document(
        "wide/graph.yaml", HEALTHY.replace("flow:\n", "flow:\n  - 'review -->|😀😀😀😀😀😀| ship'\n")
    )
    assert editor.query_position("definition", "wide/graph.yaml", 4, 31)["range"]["start"] == {
        "line": 26,
        "character": 8,
    }


def test_code_action_applies_fix(editor):
    (untidy,) = editor.open_document("fix/graph.yaml", UNTIDY)
    document = editor.get_identifier("fix/graph.yaml")
    (action,) = editor.send_request(
        "textDocument/codeAction", textDocument=document, range=untidy["range"], context={"diagnostics": []}
    )
    assert apply_text_edits(UNTIDY, action["edit"]["changes"][document["uri"]]) == HEALTHY


def test_hover_shows_run_count_or_rule_documentation(editor):
    editor.open_document("hover/graph.yaml", HEALTHY)
    assert editor.query_position("hover", "hover/graph.yaml", 4, 6)["contents"]["value"].startswith(
        "phase build: runs at most 3 times"
    )
    editor.change_document("hover/graph.yaml", ENDLESS)
    assert "\n\nunbounded-loop: " in editor.query_position("hover", "hover/graph.yaml", 5, 14)["contents"]["value"]


def test_callee_resolves_to_unsaved_buffer(editor):
    editor.open_document("calls/inner.yaml", HEALTHY)
    assert editor.open_document("calls/outer.yaml", ROUTER) == []
    assert (
        editor.query_position("definition", "calls/outer.yaml", 10, 15)["uri"]
        == editor.get_identifier("calls/inner.yaml")["uri"]
    )
    editor.change_document("calls/inner.yaml", named("renamed"))
    editor.send_message("textDocument/didSave", {"textDocument": editor.get_identifier("calls/inner.yaml")})
    assert list_rule_names(editor.wait_for_diagnostics("calls/outer.yaml")) == ["unknown-reference"]


@pytest.mark.parametrize("directory", sorted(EXAMPLES.iterdir()), ids=lambda directory: directory.name)
def test_server_analyzes_example_of_each_dialect(editor, directory):
    graph = graphlint.load_all(directory)[0].graph
    node = next(node for node in graph.nodes if not node.implicit)
    span = node.place.span()
    line, column = span.source.get_position(span.start)
    assert list_rule_names(editor.open_document(graph.file.path, graph.file.text)) == []
    assert node.id in editor.query_position("hover", graph.file.path, line - 1, column)["contents"]["value"]


def test_queued_changes_end_with_findings_of_newest_text(editor):
    editor.open_document("burst/graph.yaml", HEALTHY)
    for line_count in range(20):
        editor.send_change("burst/graph.yaml", HEALTHY + "\n" * line_count)
    editor.send_change("burst/graph.yaml", ENDLESS)
    version = editor.sequence_number
    notification = editor.wait_for_message(lambda message: message.get("params", {}).get("version") == version)
    assert list_rule_names(notification["params"]["diagnostics"]) == ["unbounded-loop"]


def test_request_sees_change_that_precedes_it(editor):
    editor.open_document("fresh/graph.yaml", HEALTHY)
    editor.send_change("fresh/graph.yaml", HEALTHY.replace("at most 2", "at most 4"))
    assert "at most 5 times" in editor.query_position("hover", "fresh/graph.yaml", 4, 6)["contents"]["value"]


# In these texts `~` stands for the node id, and each other occurrence of the id must stay as it is.
ATOMIC = (
    HEALTHY.replace("review", "~")
    .replace("Build, ~ and", "Build, review and")
    .replace("operations: [~]", "operations: [review]")
    .replace("'Build the change.", "'Build the change for review.")
)
CONDUCTOR = """\
# fix comes first.
workflow: {name: repair, entry_point: ~}
agents:
  - name: ~
    prompt: "Try a fix.\\n{% if ~ is defined %}{{ ~.output.fix }}{% endif %}"
    output: {fix: {type: string}}
    routes:
      - {to: ~, when: "{{ output.fix == 'fix' and context.history.count('~') < 3 }}"}
      - to: run
  - {name: run, type: script, command: make, args: [fix, "{{ '~' in context.history }}"]}
"""
AGENT_GRAPH = (EXAMPLES / "agent-graph/release-notes.ts").read_text().replace("'editor'", "'~'")
SKILL = (
    (EXAMPLES / "graph-plan/publish-release/SKILL.md")
    .read_text()
    .replace(": test", ": ~")
    .replace("\N{EM DASH} test", "\N{EM DASH} ~")
)
MANIFEST = """\
{"name": "a", "version": "1", "description": "A handoff", "od": {
  "pipeline": {"stages": [{"id": "~", "atoms": ["handoff"]}]},
  "genui": {"surfaces": [{"id": "go", "kind": "confirmation", "persist": "run", "trigger": {"stageId": "~"}}]}}}
"""
EXAMPLE_MANIFEST = (EXAMPLES / "open-design/open-design.json").read_text()
KIT_PLAN = (EXAMPLES / "workflow-kit/export.plan.json").read_text().replace('"button"', '"~"')
PROGRAM = """\
from typing import Literal, TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    count: int

def work(state):
    return {"count": state["count"] + 1}

def route(state) -> Literal["~", "__end__"]:
    return "~" if state["count"] < 3 else END

builder = StateGraph(State)
builder.add_node("~", work)  # The work happens here.
builder.add_edge(START, "~")
builder.add_conditional_edges("~", route, {"~": "~", END: END})
graph = builder.compile()
graph.invoke({"count": 0})
"""


@pytest.mark.parametrize(
    ("name", "template", "old_id"),
    [
        ("graph.yaml", ATOMIC, "review"),
        ("repair.yaml", CONDUCTOR, "fix"),
        ("graph.ts", AGENT_GRAPH, "editor"),
        ("publish-release/SKILL.md", SKILL, "test"),
        ("open-design.json", MANIFEST, "handoff"),
        ("plan.json", KIT_PLAN, "button"),
        ("graph.py", PROGRAM, "work"),
    ],
    ids=["atomic", "conductor", "agent-graph", "graph-plan", "open-design", "workflow-kit", "langgraph"],
)
def test_rename_changes_every_reference_and_nothing_else(editor, name, template, old_id):
    text, expected = template.replace("~", old_id), template.replace("~", "second")
    line, column = find_position(template, "~")
    editor.open_document(f"rename/{name}", text)
    word_range = editor.query_position("prepareRename", f"rename/{name}", line, column + 1)
    assert (word_range["start"]["character"], word_range["end"]["character"]) == (column, column + len(old_id))
    edit = editor.query_position("rename", f"rename/{name}", line, column, newName="second")
    assert [apply_text_edits(text, edits) for edits in edit["changes"].values()] == [expected]


def test_rename_keeps_label_that_equals_id_and_lists_other_mentions(editor):
    template = HEALTHY.replace("build", "~").replace("|fail|", "|build|")
    renamed = rename_node(editor, "label/graph.yaml", template.replace("~", "build"), "build -->", "make")
    assert renamed == template.replace("~", "make")
    assert "'build' is unchanged where the graph does not depend on it: line 6, line" in editor.shown_messages[-1]


def test_rename_gives_explicit_id_to_node_named_after_function(editor):
    text = PROGRAM.replace('add_node("~", ', "add_node(").replace("~", "work")
    assert rename_node(editor, "function/graph.py", text, 'work")', "toil") == PROGRAM.replace("~", "toil")


@pytest.mark.parametrize(
    ("name", "text", "anchor", "new_id", "reason"),
    [
        ("graph.yaml", HEALTHY, "build -->", "ship", "there is a phase named 'ship' already"),
        ("graph.yaml", HEALTHY, "build -->", "a: b", "invalid id 'a: b'"),
        ("graph.yaml", HEALTHY, "build -->", "12", "the edit would cause"),
        ("graph.yaml", HEALTHY, "review and", "check", "the cursor is not on a node id"),
        ("repair.yaml", CONDUCTOR.replace("~", "fix"), "fix}", "try-fix", "the edit would cause"),
        ("open-design.json", EXAMPLE_MANIFEST, 'plan"', "outline", "the edit would change the node"),
        ("graph.py", PROGRAM.replace("~", "work") + 'print(event["work"])\n', 'work")', "toil", "line 19 may or may"),
    ],
    ids=["duplicate", "invalid", "integer", "prose", "template", "runtime", "ambiguous"],
)
def test_rename_is_refused_with_reason(editor, name, text, anchor, new_id, reason):
    with pytest.raises(RequestError, match=reason):
        rename_node(editor, f"refused/{name}", text, anchor, new_id)


def test_rename_is_refused_for_reference_in_another_file(editor):
    editor.open_document("included/prompt.md", "{{ fix.output.fix }}")
    text = CONDUCTOR.replace("~", "fix").partition("  - {name: run")[0] + "  - name: run\n    prompt: !file prompt.md\n"
    with pytest.raises(RequestError, match=r"would cause included/prompt\.md:1"):
        rename_node(editor, "included/repair.yaml", text, "fix}", "mend")


def test_rename_is_refused_for_id_in_settings(editor):
    (editor.directory / "priced").mkdir()
    (editor.directory / "priced/graphlint.toml").write_text("costs = { build = 1 }")
    with pytest.raises(RequestError, match="in the settings names it"):
        rename_node(editor, "priced/graph.yaml", HEALTHY, "build -->", "make")


def test_completion_lists_node_ids_while_file_does_not_parse(editor):
    editor.open_document("complete/graph.yaml", HEALTHY)
    editor.change_document("complete/graph.yaml", HEALTHY.replace("'build --> review'", "'build -->re"))
    items = editor.query_position("completion", "complete/graph.yaml", 4, 16)
    assert [item["label"] for item in items] == ["build", "review", "ship"]
    assert items[1]["textEdit"]["range"] == {"start": {"line": 4, "character": 14}, "end": {"line": 4, "character": 16}}


def test_completion_in_program_needs_string_literal(editor):
    text = PROGRAM.replace("~", "work")
    editor.open_document("complete/graph.py", text)
    items = editor.query_position("completion", "complete/graph.py", *find_position(text, 'ork")'))
    assert [item["label"] for item in items] == ["work"]
    assert editor.query_position("completion", "complete/graph.py", *find_position(text, "ork)")) == []


def test_finding_in_imported_module_survives_opening_that_module(editor):
    routes = 'def route(state):\n    return "wrok"\n'
    head, _, tail = PROGRAM.replace("~", "work").partition("def route")
    text = f"{head}from routes import route\n{tail[tail.index('builder =') :]}"
    (editor.directory / "modules").mkdir()
    (editor.directory / "modules/routes.py").write_text(routes)
    editor.open_document("modules/graph.py", text)
    (diagnostic,) = editor.wait_for_diagnostics("modules/routes.py")
    assert editor.open_document("modules/routes.py", routes) == [diagnostic]


def split_into_cells(text):
    head, separator, tail = text.partition("builder = ")
    return [f"%pip install langgraph\n{head}", separator + tail.rstrip()]


def test_notebook_cells_get_findings_hover_and_rename(editor):
    codes = split_into_cells(PROGRAM.replace("~", "work"))
    broken_code = codes[1].replace('START, "work"', 'START, "wrok"')
    texts = {"cell:a": codes[0], "cell:b": "# work", "cell:c": broken_code}
    cells = [{"kind": 1 if uri == "cell:b" else 2, "document": uri} for uri in texts]
    notebook = {**editor.get_identifier("cells/graph.ipynb"), "version": 0}
    editor.send_message(
        "notebookDocument/didOpen",
        {
            "notebookDocument": {**notebook, "notebookType": "jupyter-notebook", "cells": cells},
            "cellTextDocuments": [
                {"uri": uri, "languageId": "python", "version": 0, "text": text} for uri, text in texts.items()
            ],
        },
    )
    (diagnostic,) = editor.wait_for_diagnostics("cell:c")
    assert (diagnostic["code"], diagnostic["range"]["start"]["line"]) == ("unknown-reference", 2)

    change = {"document": {"uri": "cell:c", "version": 1}, "changes": [{"text": codes[1]}]}
    editor.send_message(
        "notebookDocument/didChange", {"notebookDocument": notebook, "change": {"cells": {"textContent": [change]}}}
    )
    assert list_rule_names(editor.wait_for_diagnostics("cell:c")) == []
    position = find_position(codes[1], 'work", work')
    assert "node work: runs at most" in editor.query_position("hover", "cell:c", *position)["contents"]["value"]
    assert editor.query_position("hover", "cell:b", 0, 3) is None
    changes = editor.query_position("rename", "cell:c", *position, newName="toil")["changes"]
    renamed = [apply_text_edits(code, changes[uri]) for code, uri in zip(codes, ("cell:a", "cell:c"), strict=True)]
    assert renamed == split_into_cells(PROGRAM.replace("~", "toil"))


def test_notebook_opened_as_json_gets_finding_in_its_string(editor):
    codes = split_into_cells(PROGRAM.replace('START, "~"', 'START, "wrok"').replace("~", "work"))
    cells = [{"cell_type": "code", "source": code.splitlines(keepends=True)} for code in codes]
    text = json.dumps({"cells": [{"cell_type": "markdown", "source": []}, *cells], "nbformat": 4}, indent=1)
    (diagnostic,) = editor.open_document("json/graph.ipynb", text)
    assert apply_text_edits(text, [{**diagnostic, "newText": "!"}]) == text.replace('\\"wrok\\"', "!")
