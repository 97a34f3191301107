"""Edits to block mappings and lists that keep the comments and tags of the lines that they move."""

import re
from collections.abc import Sequence
from textwrap import dedent, indent
from typing import Any

from graphlint.source import Edit, Place, Span
from graphlint.source.editing import is_shared, serialize_value

_SINGLE_EXPRESSION = re.compile(r"\s*\{\{(?![-+])((?:(?!\{\{|\}\}).)*)(?<![-+])\}\}\s*", re.DOTALL)


def extract_expression(template: str) -> str | None:
    """Return the code of a `template` that is one `{{ }}` expression."""
    match = _SINGLE_EXPRESSION.fullmatch(template)
    return match[1].strip() if match else None


def is_editable(value: Place) -> bool:
    """Return whether `value` is written once, in the workflow's own file, and not through a merge key."""
    if not value.exists or value.mark.source is not value.document.source or is_shared(value):
        return False
    parent = value.parent
    return parent is None or (parent.mark.start <= value.mark.start and is_editable(parent))


def is_editable_string(value: Place) -> bool:
    """A subclass of `str` came from a variable or another file, so it is not the text in the source."""
    return type(value.value) is str and "\n" not in value.span().text and is_editable(value)


def is_block(collection: Place) -> bool:
    """Return whether `collection` is an editable, non-empty mapping or list in block style."""
    if not isinstance(collection.value, (dict, list)) or not is_editable(collection):
        return False
    return not collection.mark.source.text.startswith(("[", "{", "!"), collection.mark.start)


def get_lines(value: Place) -> Span:
    """Return the whole lines of `value`, from its key or its dash, without the last line end."""
    mark = value.mark
    source, start = mark.source, mark.key_start
    if isinstance(value.key, int):
        start = source.text.rindex("-", 0, mark.start)
    end = mark.start + len(source.text[mark.start : mark.end].rstrip())
    first_line, last_line = (source.get_line_span(source.get_position(offset)[0]) for offset in (max(start, 0), end))
    return Span(source, first_line.start, last_line.end)


def has_own_lines(entry: Place) -> bool:
    """Return whether the mapping `entry` shares no line with another, or with the dash of a list item."""
    if entry.parent is None or not is_block(entry.parent) or not is_editable(entry):
        return False
    return not entry.mark.source.text[get_lines(entry).start : entry.mark.key_start].strip()


def extract_text(value: Place) -> str:
    """Return the lines of the entry or item `value` without their indentation, or the dash before its key."""
    lines = get_lines(value)
    prefix_length = max(value.mark.key_start - lines.start, 0)
    return dedent(" " * prefix_length + lines.text[prefix_length:].replace("\r\n", "\n"))


def _get_child_indent(collection: Place) -> str:
    source = collection.mark.source
    if isinstance(collection.value, list):
        offset = source.text.rindex("-", 0, collection[0].mark.start)
    else:
        offset = collection[next(iter(collection.value))].mark.key_start
    return " " * (source.get_position(offset)[1] - 1)


def _format_lines(collection: Place, text: str) -> str:
    return indent(text, _get_child_indent(collection)).replace("\n", collection.mark.source.newline)


def append_lines(collection: Place, text: str) -> Edit:
    """Add the entries or items in `text` at the end of the block `collection`."""
    keys = range(len(collection.value)) if isinstance(collection.value, list) else list(collection.value)
    source, offset = collection.mark.source, get_lines(collection[keys[-1]]).end
    return Edit(Span(source, offset, offset), _format_lines(collection, f"\n{text}"))


def replace_lines(value: Place, text: str) -> Edit:
    """Replace the entry or item `value` of a block collection by those in `text`."""
    return Edit(get_lines(value), _format_lines(value.parent or value, text))


def remove_entry(entry: Place) -> Edit:
    """Remove `entry`, and each mapping that would be left empty."""
    while entry.parent and len(entry.parent.value) == 1 and has_own_lines(entry.parent):
        entry = entry.parent
    lines = get_lines(entry)
    source, start, end = lines.source, lines.start, lines.end
    if start == 0:
        return Edit(Span(source, 0, end + len(source.newline)), "")
    return Edit(Span(source, start - len(source.newline), end), "")


def find_block_parent(root: Place, path: Sequence[str]) -> tuple[Place, Sequence[str]] | None:
    """Return the deepest mapping on `path` and the keys that remain, or None if it is not in block style."""
    while path and root[path[0]].exists:
        root, path = root[path[0]], path[1:]
    return (root, path) if isinstance(root.value, dict) and is_block(root) else None


def nest_lines(keys: Sequence[str], text: str) -> str:
    for key in reversed(keys):
        text = f"{key}:\n{indent(text, '  ')}"
    return text


def add_entry(mapping: Place, key: str, value: Any) -> Edit:
    """Add `key` to the non-empty `mapping`, which is in block or flow style."""
    source = mapping.mark.source
    if is_block(mapping):
        return append_lines(mapping, serialize_value(source, {key: value}, flow=False))
    offset = mapping[list(mapping.value)[-1]].mark.end
    return Edit(Span(source, offset, offset), f", {key}: {serialize_value(source, value)}")


def insert_item(successor: Place, value: Any) -> Edit:
    """Insert `value` before the list item `successor`."""
    source, sequence = successor.mark.source, successor.parent or successor
    if is_block(sequence):
        offset, text = get_lines(successor).start, serialize_value(source, [value], flow=False)
        return Edit(Span(source, offset, offset), _format_lines(sequence, f"{text}\n"))
    return Edit(Span(source, successor.mark.start, successor.mark.start), f"{serialize_value(source, value)}, ")
