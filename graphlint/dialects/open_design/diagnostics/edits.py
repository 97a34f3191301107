"""Fixes for a manifest. It is JSON, so no edit has to preserve a comment."""

from graphlint.model import Fix
from graphlint.source import Edit, Place, Span, quote_value
lazy from graphlint.source.editing import append_item, replace_value


def create_value_fix(title: str, place: Place, value: object) -> Fix:
    return Fix(title, lambda: [replace_value(place, value)], safe=False)


def create_append_fix(sequence: Place, item: str) -> Fix | None:
    if not isinstance(sequence.value, list):
        return None
    return Fix(f"add {quote_value(item)}", lambda: [append_item(sequence, item)], safe=False)


def create_duplicate_fix(sequence: Place, index: int) -> Fix:
    """Return the fix that removes the item at `index`, which is positive, with the comma before it."""

    def list_edits() -> list[Edit]:
        previous, item = sequence[index - 1].span(), sequence[index].span()
        return [Edit(Span(item.source, previous.end, item.end), "")]

    return Fix("remove the duplicate", list_edits, safe=False)


def create_repeat_fix(stage: Place) -> Fix:
    """Return the fix that sets `repeat` on `stage`, which has an `until`."""
    title = 'write "repeat": true'
    if stage["repeat"].exists:
        return create_value_fix(title, stage["repeat"], True)

    def list_edits() -> list[Edit]:
        source, start, _ = stage["until"].at_key().span()
        indent = source.text[source.get_line_span(source.get_position(start)[0]).start : start]
        separator = source.newline + indent if indent.isspace() else " "
        return [Edit(Span(source, start, start), f'"repeat": true,{separator}')]

    return Fix(title, list_edits, safe=False)
