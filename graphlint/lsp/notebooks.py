"""Conversion between a notebook's file, its cells, and its code as one text."""

import json
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import NamedTuple

from graphlint.model import File
from graphlint.source import NotebookSource, Place, Source, Span, read_json


def encode_notebook(cells: Iterable[str | None]) -> bytes:
    """Return a notebook file with the code in `cells`. None stands for a cell that holds no code."""
    entries = [{"cell_type": "markdown" if code is None else "code", "source": code or ""} for code in cells]
    return json.dumps({"nbformat": 4, "cells": entries}).encode()


def encode_edited_notebook(original: NotebookSource, text: str) -> bytes:
    """Return a notebook file whose code is `text`, which has as many lines in each cell as `original`."""
    line_starts = Source(original.path, text).line_starts
    offsets = [*(line_starts[line - 1] for line in original.cell_first_lines), len(text)]
    ranges = zip(original.cell_numbers, pairwise(offsets), strict=True)
    code_by_cell = {number: text[start:end] for number, (start, end) in ranges}
    return encode_notebook(map(code_by_cell.get, range(1, max(code_by_cell, default=0) + 1)))


def locate_in_json(file: File, cell: int, line: int, start_column: int, end_column: int | None) -> Span:
    """Return where the JSON of `file` holds part of a line of `cell`. An `end_column` of None is the line's end."""
    content, parts, part_starts, code = file.get_or_build(("notebook cell", file, cell), lambda: _read_cell(file, cell))
    _, line_start, line_end = code.get_line_span(min(line, len(code.line_starts)))
    start, end = line_start + start_column - 1, line_end if end_column is None else line_start + end_column - 1
    index = bisect_right(part_starts, start) - 1
    if index == len(parts):
        return content.at_key().span()
    part, offset = parts[index], part_starts[index]
    return part.part(start - offset, min(end - offset, len(part.value))).span()


class _Cell(NamedTuple):
    """`code` is the concatenation of the JSON strings `parts`. `part_starts` has their offsets in it, and its end."""

    content: Place
    parts: list[Place]
    part_starts: list[int]
    code: Source


def _read_cell(file: File, cell: int) -> _Cell:
    document = file.get_or_build(("notebook JSON", file), lambda: read_json(file.source))
    content = document.root["cells"][cell - 1]["source"]
    parts = content.list_strings() if content.text is None else [content]
    texts = [part.value for part in parts]
    return _Cell(content, parts, list(accumulate(map(len, texts), initial=0)), Source(file.path, "".join(texts)))
