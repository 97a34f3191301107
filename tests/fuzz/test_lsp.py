"""Requests at arbitrary positions of damaged documents, sent to the real server."""

import json
import re
from functools import partial

import pytest

from tests.editor import Editor, RequestError

from .mutators import SEEDS, UNUSUAL_VALUES, choose_case_files, damage_document, damage_files, damage_text
from .test_sources import NOTEBOOK

MAX_COORDINATE = 2**31 - 1
NEW_NAMES = ["renamed", *(value for value in UNUSUAL_VALUES if isinstance(value, str))]


@pytest.fixture
def editor(tmp_path_factory, capfd):
    client = Editor(tmp_path_factory.mktemp("editor"))
    yield client
    assert client.close() == 0


def split_lines(text):
    return re.split(r"\r\n?|\n", text)


def generate_position(text, random):
    lines = split_lines(text)
    line = random.choice([*range(len(lines) + 2), MAX_COORDINATE])
    length = len(lines[line]) if line < len(lines) else 0
    return {"line": line, "character": random.choice([*range(length + 3), MAX_COORDINATE])}


def iter_ranges(value):
    if isinstance(value, dict) and value.keys() == {"start", "end"}:
        yield [(position["line"], position["character"]) for position in (value["start"], value["end"])]
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_ranges(item)


def send_random_requests(editor, name, text, random):
    """Return whether any request has a result."""
    results = []
    for method in ("hover", "definition", "completion", "prepareRename", "rename", "codeAction") * 2:
        start, end = generate_position(text, random), generate_position(text, random)
        params = {"position": start, "newName": random.choice(NEW_NAMES)}
        params |= {"range": {"start": start, "end": end}, "context": {"diagnostics": [], "triggerKind": 1}}
        try:
            result = editor.send_request(f"textDocument/{method}", textDocument=editor.get_identifier(name), **params)
        except RequestError as error:
            assert str(error).startswith("cannot rename: ")
            continue
        assert all((0, 0) <= start <= end for start, end in iter_ranges(result))
        if method in ("completion", "prepareRename"):
            assert all(end[0] < len(split_lines(text)) for _, end in iter_ranges(result))
        results.append(result)
    return any(results)


def exercise_text_document(editor, directory, random):
    files = damage_files(choose_case_files(random), random)
    if random.random() < 0.2:
        files = {"graph.ipynb": damage_document(NOTEBOOK, random, partial(json.dumps, indent=1))}
    documents = [{**editor.get_identifier(f"{directory}/{name}"), "text": text} for name, text in files.items()]
    for document in documents:
        editor.send_message("textDocument/didOpen", {"textDocument": document | {"languageId": "", "version": 0}})
    name = random.choice(sorted(files))
    text = damage_text(files[name], random) if random.random() < 0.3 else files[name]
    editor.send_change(f"{directory}/{name}", text)
    has_result = send_random_requests(editor, f"{directory}/{name}", text, random)
    for document in documents:
        editor.send_message("textDocument/didClose", {"textDocument": {"uri": document["uri"]}})
    return has_result


def exercise_notebook(editor, directory, random):
    texts = {f"cell:{directory}-{index}": "".join(cell["source"]) for index, cell in enumerate(NOTEBOOK["cells"])}
    texts = damage_files(texts, random)
    cells = [{"kind": 2 if index else 1, "document": uri} for index, uri in enumerate(texts)]
    identifier = editor.get_identifier(f"{directory}/graph.ipynb")
    notebook = {**identifier, "version": 0, "notebookType": "jupyter-notebook", "cells": cells}
    documents = [{"uri": uri, "languageId": "python", "version": 0, "text": text} for uri, text in texts.items()]
    editor.send_message("notebookDocument/didOpen", {"notebookDocument": notebook, "cellTextDocuments": documents})
    uri = random.choice([*texts, *[cells[-1]["document"]] * 4])
    has_result = send_random_requests(editor, uri, texts[uri], random)
    cell_identifiers = [{"uri": uri} for uri in texts]
    editor.send_message(
        "notebookDocument/didClose", {"notebookDocument": identifier, "cellTextDocuments": cell_identifiers}
    )
    return has_result


def test_server_answers_at_any_position_of_damaged_document(editor, fuzz, capfd):
    def check_case(random):
        editor.shown_messages.clear()
        exercise = random.choice((exercise_text_document, exercise_text_document, exercise_notebook))
        has_result = exercise(editor, editor.sequence_number, random)
        # An exception in the handler of a notification is logged and shown, since it has no response.
        assert "Traceback" not in capfd.readouterr().err
        assert all(message.startswith("graphlint: ") for message in editor.shown_messages)
        return has_result

    assert fuzz(check_case, SEEDS // 30) == {True, False}


def test_request_with_invalid_position_gets_error_response(editor):
    for line in (-1, MAX_COORDINATE + 1, None, "x"):
        with pytest.raises(RequestError, match="Invalid Params"):
            editor.query_position("hover", "graph.yaml", line, 0)
