"""Edits to the lists of a graph, each of which leaves the other bytes of the file unchanged."""

from collections.abc import Sequence
from typing import Any

from graphlint.source import Edit, Place, Span
from graphlint.source.editing import append_item, insert_list, serialize_value

from ..model import KEY_ORDER


def extend_root_list(root: Place, key: str, values: Sequence[Any]) -> list[Edit]:
    """Append `values` to the top-level list `key`, which is created at its canonical position if it is absent."""
    if root[key].exists:
        return [append_item(root[key], value) for value in values]
    next_key = next(name for name in root.value if name in KEY_ORDER[KEY_ORDER.index(key) :])
    return [insert_list(root, key, list(values), next_key)]


def insert_items_after(item: Place, values: Sequence[str]) -> Edit:
    """Insert `values` after `item`, a scalar of a list."""
    mark, source = item.mark, item.mark.source
    texts = [serialize_value(source, value) for value in values]
    if _is_flow_style(item):
        return Edit(Span(source, mark.end, mark.end), "".join(f", {text}" for text in texts))
    first_line = source.get_line_span(source.get_position(source.text.rindex("-", 0, mark.start))[0]).text
    indentation = first_line[: first_line.index("-")]
    line_end = source.get_line_span(source.get_position(mark.end - 1)[0]).end
    return Edit(Span(source, line_end, line_end), "".join(f"{source.newline}{indentation}- {text}" for text in texts))


def insert_key_after(sibling: Place, key: str, value: Any) -> Edit:
    """Insert `key` with `value` after `sibling`, a scalar value of a mapping."""
    mark, source = sibling.mark, sibling.mark.source
    text = f"{serialize_value(source, key)}: {serialize_value(source, value)}"
    if _is_flow_style(sibling):
        return Edit(Span(source, mark.end, mark.end), f", {text}")
    indentation = " " * (source.get_position(mark.key_start)[1] - 1)
    line_end = source.get_line_span(source.get_position(mark.end - 1)[0]).end
    return Edit(Span(source, line_end, line_end), f"{source.newline}{indentation}{text}")


def remove_items(sequence: Place, indices: Sequence[int]) -> list[Edit]:
    """Remove the scalars at `indices` from `sequence`, which must keep at least one item."""
    marks, source = [item.mark for item in sequence], sequence.mark.source
    last_kept_index = max(set(range(len(marks))) - set(indices))
    spans = []
    for index in sorted(indices):
        if not _is_flow_style(sequence[index]):
            previous_line = source.get_position(source.text.rindex("-", 0, marks[index].start))[0] - 1
            last_line = source.get_position(marks[index].end - 1)[0]
            start, end = source.get_line_span(previous_line).end, source.get_line_span(last_line).end
        elif index < last_kept_index:
            start, end = marks[index].start, marks[index + 1].start
        else:
            start, end = marks[index - 1].end, marks[index].end
        spans.append(Span(source, start, end))
    return [Edit(span, "") for span in spans]


def _is_flow_style(member: Place) -> bool:
    """Return whether the collection that contains `member` is written in brackets."""
    mark = (member.parent or member).mark
    return mark.source.text.startswith(("[", "{"), mark.start)
