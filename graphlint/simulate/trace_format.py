"""The text form of moves, for `--replay` and `--interactive`.

trace = token ("," token)*       a row of CSV, in which a JSON object or array needs no quotes
token = move ["@" node]          the default node is the active one
move  = "-" | label | reply      "-" is no condition, a backslash escapes a label, and a reply is JSON
"""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from graphlint.model import Machine, Refused, Step
from graphlint.source import quote_value

from .run import Run

NO_CONDITION = "-"
_JSON_START = re.compile(r"[ \t]*+(?=[{\[])")
_CSV_FIELD = re.compile(r'(?:"((?:[^"]|"")*+)")?([^,\r\n]*+)')
_SEPARATOR = re.compile(r",|[\r\n]++")


class MoveRequest(NamedTuple):
    """The arguments of `Run.advance`."""

    move: Any
    node: str | None


def format_token(run: Run, request: MoveRequest) -> str:
    """Return the token for `request` in the current state of `run`."""
    move, node = request
    if move is None:
        token = NO_CONDITION
    elif not isinstance(move, str):
        token = json.dumps(move)
    elif move == NO_CONDITION or move.startswith("\\"):
        token = f"\\{move}"
    else:
        token = move
    return token if node in (None, run.active) else f"{token}@{node}"


def parse_token(run: Run, token: str) -> MoveRequest:
    """Return the request that `token` denotes in the current state of `run`. Raise `Refused` for invalid JSON.

    A token that matches no offered move is still returned, because the runtime accepts more than the bounds allow.
    """
    for request in convert_steps(run.choices):
        if format_token(run, request) == token:
            return request
    token = token.strip()
    if _JSON_START.match(token) and not _is_accepted(run, token, run.active):
        return _parse_reply(token)
    label, _, node = token.rpartition("@")
    if not label or not node:
        label, node = token, ""
    if label in (NO_CONDITION, ""):
        return MoveRequest(None, node or None)
    if _is_scalar_reply(run, label, node or run.active):
        return MoveRequest(json.loads(label), node or None)
    return MoveRequest(label.removeprefix("\\"), node or None)


def _parse_reply(token: str) -> MoveRequest:
    try:
        reply, end = json.JSONDecoder().raw_decode(token)
    except (ValueError, RecursionError) as error:
        raise Refused(f"{quote_value(token)} is not valid JSON: {error}") from None
    suffix = token[end:].strip()
    if suffix and not suffix.startswith("@"):
        raise Refused(f"expected ',' or '@NODE' after a JSON reply; got {quote_value(suffix)}")
    return MoveRequest(reply, suffix[1:] or None)


def _is_scalar_reply(run: Run, text: str, node: str | None) -> bool:
    """Return whether `node` refuses `text` as a label and accepts it as a JSON number or boolean."""
    with suppress(ValueError):
        value = json.loads(text)
        return isinstance(value, (int, float)) and not _is_accepted(run, text, node) and _is_accepted(run, value, node)
    return False


def _is_accepted(run: Run, move: Any, node: str | None) -> bool:
    try:
        run.machine.apply(run.state, run.machine.move(run.state, node or "", move))
    except Refused:
        return False
    return True


def format_trace(machine: Machine[Any], requests: Iterable[MoveRequest]) -> str:
    """Return the text of `requests`, applied from the start state. Raise `Refused` if one is refused."""
    run, tokens = Run(machine), []
    for request in requests:
        tokens.append(format_token(run, request))
        run.advance(*request)
    row = io.StringIO()
    csv.writer(row).writerow(tokens)
    return row.getvalue().removesuffix("\r\n")


def convert_steps(steps: Iterable[Step]) -> list[MoveRequest]:
    return [MoveRequest(move, node) for node, move in steps]


def split_trace(text: str) -> Iterable[MoveRequest | str]:
    """Return the requests of a JSON `trace`, or else the tokens of `text`, whose meaning depends on the state."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        steps = json.loads(text)
        if isinstance(steps, list) and all(isinstance(step["node"], str) for step in steps):
            return [MoveRequest(step["move"], step["node"]) for step in steps]
    return _iter_tokens(text.strip("\r\n"))


def _iter_tokens(text: str) -> Iterator[str]:
    """Unclosed JSON is scanned to the end of `text`, so no token is read before the previous one is accepted."""
    position = 0
    while text:
        json_end = _skip_json(text, position)
        field = _CSV_FIELD.match(text, json_end)
        assert field is not None
        yield text[position:json_end] + (field[1] or "").replace('""', '"') + field[2]
        if not (separator := _SEPARATOR.match(text, field.end())):
            break
        position = separator.end()


def _skip_json(text: str, position: int) -> int:
    """Return the end of the JSON object or array at `position`, or `position` if there is none."""
    with suppress(ValueError, RecursionError):
        if start := _JSON_START.match(text, position):
            return json.JSONDecoder().raw_decode(text, start.end())[1]
    return position
