"""The differences between two values of plain data, and their description."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import takewhile, zip_longest
from typing import Any, NamedTuple

from graphlint.source import quote_value

from .changes import Change

_MAX_VALUE_LENGTH = 100
_MAX_LISTED_ITEMS = 3


class _Absent(Enum):
    ABSENT = "absent"


ABSENT = _Absent.ABSENT  # the value of a key that does not exist, which differs from null


class Difference(NamedTuple):
    """`path` holds mapping keys and, for a list item, its `id`, its `name` or else its index."""

    path: tuple[str, ...]
    old: Any
    new: Any


def diff_data(old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[Difference]:
    """Yield the outermost values that differ. The order of mapping keys is ignored, and that of list items is not."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from diff_data(old.get(key, ABSENT), new.get(key, ABSENT), (*path, str(key)))
    elif isinstance(old, list) and isinstance(new, list):
        yield from _diff_lists(old, new, path)
    elif not _is_same_scalar(old, new):
        yield Difference(path, old, new)


def _is_same_scalar(old: Any, new: Any) -> bool:
    """In Python `True == 1` and `nan != nan`; in a document the reverse holds."""
    return isinstance(old, bool) == isinstance(new, bool) and (old == new or repr(old) == repr(new))


def _diff_lists(old: list[Any], new: list[Any], path: tuple[str, ...]) -> Iterator[Difference]:
    old_by_id, new_by_id = _index_by_id(old), _index_by_id(new)
    if old_by_id is not None and new_by_id is not None:
        yield from diff_data(old_by_id, new_by_id, path)
        old_order = [key for key in old_by_id if key in new_by_id]
        new_order = [key for key in new_by_id if key in old_by_id]
        if old_order != new_order:
            yield Difference(path, old_order, new_order)
    elif len(old) == len(new) and any(isinstance(item, dict) for item in old):
        for index, (old_item, new_item) in enumerate(zip(old, new, strict=True)):
            yield from diff_data(old_item, new_item, (*path, str(index)))
    elif any(any(diff_data(*items)) for items in zip_longest(old, new, fillvalue=ABSENT)):
        yield Difference(path, old, new)


def _index_by_id(items: list[Any]) -> dict[str, Any] | None:
    """Return `items` by `id` or by `name`, or None unless every item has a distinct one."""
    for key in ("id", "name"):
        if all(isinstance(item, dict) and isinstance(item.get(key), str) for item in items):
            items_by_id = {item[key]: item for item in items}
            if len(items_by_id) == len(items):
                return items_by_id
    return None


def describe_difference(kind: str, difference: Difference, loosens: bool = True, prefix: str = "") -> Change:
    path, old, new = difference
    subject = prefix + (".".join(path) or "content")
    if old is ABSENT:
        message = f"{subject} added: {_format_value(new)}"
    elif new is ABSENT:
        message = f"{subject} removed: {_format_value(old)}"
    elif isinstance(old, list) and isinstance(new, list):
        message = f"{subject}: {_describe_items(old, new)}"
    elif isinstance(old, str) and isinstance(new, str) and "\n" in old + new:
        message = f"{subject}: {_describe_items(old.splitlines(), new.splitlines())}"
    else:
        old_text, new_text = _truncate_texts([_serialize_value(old), _serialize_value(new)])
        message = f"{subject}: {old_text} -> {new_text}"
    return Change(kind, message, loosens, _to_json_scalar(old), _to_json_scalar(new))


def _describe_items(old: Sequence[Any], new: Sequence[Any]) -> str:
    old_counts, new_counts = (Counter(map(_serialize_value, items)) for items in (old, new))
    removed, added = old_counts - new_counts, new_counts - old_counts
    if len(removed) == len(added) == 1:
        removed_text, added_text = _truncate_texts([*removed, *added])
        return f"removed {removed_text}; added {added_text}"
    parts = []
    for verb, counts in (("removed", removed), ("added", added)):
        texts = [_truncate_text(text) for text in list(counts)[:_MAX_LISTED_ITEMS]]
        if len(counts) > _MAX_LISTED_ITEMS:
            texts.append(f"{len(counts) - _MAX_LISTED_ITEMS:,} more")
        if texts:
            parts.append(f"{verb} {', '.join(texts)}")
    return "; ".join(parts) or "order or line ends changed"


def _serialize_value(value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False, default=quote_value, skipkeys=True)


def _truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[: _MAX_VALUE_LENGTH - 3]}..."


def _truncate_texts(texts: list[str]) -> list[str]:
    """Shorten `texts` such that their first difference stays visible."""
    common_length = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False)))
    if max(map(len, texts)) > _MAX_VALUE_LENGTH and common_length > _MAX_VALUE_LENGTH // 2:
        texts = [f"...{text[common_length - _MAX_VALUE_LENGTH // 4 :]}" for text in texts]
    return list(map(_truncate_text, texts))


def _format_value(value: Any) -> str:
    return _truncate_text(_serialize_value(value))


def _to_json_scalar(value: Any) -> Any:
    """Return `value` if JSON has such a scalar, else its abbreviated text."""
    if value is ABSENT or value is None:
        return None
    if isinstance(value, (int, str)) or (isinstance(value, float) and abs(value) < float("inf")):
        return value
    return _format_value(value)
