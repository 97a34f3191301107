"""Edits to YAML and JSON that leave every other byte as it is."""

import io
import json
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

lazy from ruamel.yaml import YAML

from .document import Place, PositionNode
from .text import Edit, Source, SourceError, Span
from .yaml_reader import read_yaml

# Comments that speak of the whole file stay at its top.
_FILE_COMMENT = re.compile(r"#!|#\s*(yaml-language-server|graphlint:\s*ignore-file|SPDX|Copyright|-\*-|vim:)")


def apply_edits(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """The edits are (start, end, text) and must not overlap. Insertions at one point keep their order."""
    parts: list[str] = []
    position = 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        parts += text[position:start], replacement
        position = end
    return "".join([*parts, text[position:]])


def serialize_value(source: Source, value: Any, flow: bool = True) -> str:
    """Return `value` in the language of `source`: on one line, or as a YAML block with `\\n` line ends."""
    if source.path.suffix.lower() == ".json":
        return json.dumps(value, ensure_ascii=False)
    writer, output = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width, writer.sort_base_mapping_type_on_output = flow, 1 << 20, False  # type: ignore[assignment]
    writer.dump([value] if flow else value, output)
    return output.getvalue().strip()[1:-1] if flow else output.getvalue().rstrip("\n")


def replace_value(place: Place, value: Any) -> Edit:
    """Replace a scalar, in the quotes that it has."""
    mark = place.mark
    span = Span(mark.source, mark.start, mark.end)
    if isinstance(value, str) and span.text.startswith('"'):
        return Edit(span, json.dumps(value, ensure_ascii=False))
    if isinstance(value, str) and span.text.startswith("'") and value.isprintable():
        return Edit(span, "'" + value.replace("'", "''") + "'")
    return Edit(span, serialize_value(mark.source, value))


def is_shared(place: Place) -> bool:
    """Whether the value is, or lies in, an alias or an anchor: an edit would then show elsewhere too."""
    marks = (ancestor.mark for ancestor in _iter_ancestors(place) if ancestor.parent)
    return any(mark.source.text.startswith(("*", "&"), mark.start) for mark in marks)


def _iter_ancestors(place: Place | None) -> Iterable[Place]:
    while place is not None:
        yield place
        place = place.parent


def _is_flow(mark: PositionNode) -> bool:
    return bool(re.compile(r"(?:[&!]\S*\s+)*[\[{]").match(mark.source.text, mark.start))


def _measure_indent(source: Source, line: int) -> int:
    text = source.get_line_span(line).text
    return len(text) - len(text.lstrip())


def _find_last_line(mark: PositionNode, indent: int) -> int:
    """Return the last line of a value, with the more deeply indented comments that follow it."""
    source = mark.source
    line = source.get_position(max(mark.end - 1, mark.start))[0]
    while line < len(source.line_starts) and source.get_line_span(line + 1).text.lstrip().startswith("#"):
        if _measure_indent(source, line + 1) <= indent:
            break
        line += 1
    return line


def _find_first_line(mark: PositionNode, above: int) -> int:
    """Return the line of a key, with the comments that stand directly over it and below line `above`."""
    line = mark.get_head_span().line
    while line - 1 > above:
        text = mark.source.get_line_span(line - 1).text.lstrip()
        if not text.startswith("#") or _FILE_COMMENT.match(text):
            break
        line -= 1
    return line


def _find_entry_spans(mapping: PositionNode) -> list[Span]:
    source, spans, above = mapping.source, [], 0
    for mark in mapping.children.values():
        if _is_flow(mapping):
            spans.append(Span(source, mark.key_start, mark.end))
            continue
        first, above = (
            _find_first_line(mark, above),
            _find_last_line(mark, _measure_indent(source, mark.get_head_span().line)),
        )
        spans.append(Span(source, source.get_line_span(first).start, source.get_line_span(above).end))
    return spans


def reorder_keys(root: Place, order: Sequence[str]) -> list[Edit] | None:
    """Put the known keys of a file's top mapping in order. None if the file would not read the same."""
    mark, source = root.mark, root.mark.source
    spans = dict(zip(mark.children, _find_entry_spans(mark), strict=True))
    separators = [source.text[first.end : second.start] for first, second in pairwise(spans.values())]
    if _is_flow(mark) and "#" in "".join([*separators, source.text[list(spans.values())[-1].end : mark.end]]):
        return None
    known_keys = [key for key in spans if key in order]
    permutation = zip(known_keys, sorted(known_keys, key=order.index), strict=True)
    edits = [Edit(spans[slot], spans[key].text) for slot, key in permutation if slot != key]
    edited = Source(source.path, apply_edits(source.text, [(span.start, span.end, text) for span, text in edits]))
    try:
        return edits if repr(_sort_entries(read_yaml(edited).data)) == repr(_sort_entries(root.value)) else None
    except SourceError, AttributeError:
        return None


def _sort_entries(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    return sorted(mapping.items(), key=lambda item: item[0])


def append_item(sequence: Place, value: Any) -> Edit:
    mark, source = sequence.mark, sequence.mark.source
    if _is_flow(mark):
        if not mark.children:
            # Replacing the bracket keeps a second item from being inserted with no comma before it.
            return Edit(Span(source, mark.end - 1, mark.end), f"{serialize_value(source, value)}]")
        return Edit(Span(source, mark.children[-1].end, mark.children[-1].end), f", {serialize_value(source, value)}")
    indent = _measure_indent(source, source.get_position(source.text.index("-", mark.start))[0])
    offset = source.get_line_span(_find_last_line(mark.children[-1], indent)).end
    lines = serialize_value(source, [value], flow=False).split("\n")
    return Edit(Span(source, offset, offset), "".join(f"{source.newline}{' ' * indent}{line}" for line in lines))


def insert_list(root: Place, key: str, items: list[Any], before: str) -> Edit:
    """Add a list to a file's top mapping, above the key `before` and that key's comments."""
    mark, source = root.mark, root.mark.source
    offset = dict(zip(mark.children, _find_entry_spans(mark), strict=True))[before].start
    if _is_flow(mark):
        return Edit(Span(source, offset, offset), f"{serialize_value(source, key)}: {serialize_value(source, items)}, ")
    indent = " " * _measure_indent(source, root[before].at_key().line)
    lines = [f"{key}:", *(f"  {line}" for line in serialize_value(source, items, flow=False).split("\n"))]
    return Edit(Span(source, offset, offset), "".join(f"{indent}{line}{source.newline}" for line in lines))
