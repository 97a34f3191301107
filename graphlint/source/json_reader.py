"""Strict JSON. Of two equal keys the later wins, as in JavaScript and Python."""

import json
import re
from typing import Any, NoReturn

from .document import Document, PositionNode
from .limits import MAX_DEPTH, MAX_VALUES, make_depth_error
from .text import Source, SourceError, Span
lazy from .syntax_hints import add_paste_hint

_TOKEN = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[\]{}]|[^\s\[\]{}",:]+'
_INVALID_NUMBER = r"NaN|-?Infinity|-?\d{4000,}"


def read_json(source: Source) -> Document:
    """Return the document in `source`. Positions are computed when first needed."""
    try:
        data = json.loads(source.text, parse_constant=_reject_constant)
    except json.JSONDecodeError as error:
        raise _find_depth_error(source) or add_paste_hint(_convert_decode_error(source, error)) from None
    except RecursionError:
        raise _find_depth_error(source) or make_depth_error(Span(source, 0, 1)) from None
    except ValueError:
        number = next(token for token in re.finditer(_TOKEN, source.text) if re.match(_INVALID_NUMBER, token[0]))
        span = Span(source, *number.span())
        raise SourceError(span, "invalid JSON: expected a finite number", "write a finite number") from None
    _check_limits(source, data)
    return Document(source, data, lambda: _compute_positions(source))


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(name)


def _convert_decode_error(source: Source, error: json.JSONDecodeError) -> SourceError:
    text, offset = source.text, error.pos
    preceding_text = text[:offset].rstrip()
    problem, help = error.msg[0].lower() + error.msg[1:].removesuffix(" at"), "correct the syntax here"
    if not text[offset:].strip():
        offset = max(len(preceding_text) - 1, 0)
        problem = "the file ends too soon" if preceding_text else "the file is empty"
        help = "restore the missing text, or close the open brackets"
    elif text.startswith(("//", "/*", "#"), offset):
        problem, help = "comments are not allowed", "remove the comment"
    elif "trailing comma" in problem:
        problem, help = "a comma may not follow the last item", "remove the comma"
    return SourceError(Span(source, offset, min(offset + 1, len(text))), f"invalid JSON: {problem}", help)


def _check_limits(source: Source, data: Any) -> None:
    """Raise `SourceError` if `data` has too many values or levels. It is traversed one level at a time."""
    level, value_count = [data], 0
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, (dict, list))]
        if not containers:
            return
        value_count += sum(map(len, containers))
        if value_count > MAX_VALUES:
            raise SourceError(Span(source, 0, 1), f"this file holds more than {MAX_VALUES:,} values", "split the graph")
        level = []
        for container in containers:
            level += container.values() if type(container) is dict else container
    raise _find_depth_error(source) or make_depth_error(Span(source, 0, 1))


def _find_depth_error(source: Source) -> SourceError | None:
    """Return an error at the first bracket that is nested past `MAX_DEPTH`, if there is one."""
    depth = 0
    for token in re.finditer(_TOKEN, source.text):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        if depth > MAX_DEPTH:
            return make_depth_error(Span(source, *token.span()))
    return None


def _compute_positions(source: Source) -> PositionNode:
    """Return the position tree. The text is known to be valid, so its tokens alone give the structure."""
    holder = parent = PositionNode(source, 0, 0, [])
    ancestors: list[PositionNode] = []
    key = None
    for token in re.finditer(_TOKEN, source.text):
        token_text = token[0]
        if token_text in ("]", "}"):
            parent.end = token.end()
            parent = ancestors.pop()
            continue
        if key is None and type(parent.children) is dict:
            key = token
            continue
        mark = PositionNode(source, *token.span())
        if key is None:
            parent.children.append(mark)
        else:
            mark.key_start, mark.key_end = key.span()
            parent.children[json.loads(key[0]) if "\\" in key[0] else key[0][1:-1]] = mark
            key = None
        if token_text in ("[", "{"):
            mark.children = {} if token_text == "{" else []
            ancestors.append(parent)
            parent = mark
    root: PositionNode = holder.children[0]
    return root
