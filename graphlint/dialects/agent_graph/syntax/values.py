"""The JavaScript values that a graph can hold beyond those of JSON, and JavaScript's conversions."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from graphlint.source import Place, Span

DEFAULT_CAP = 32
OPTION_KEYS = ("perWorker", "maxTurns", "maxLiveWorkers", "workerSlots", "analysts", "registry")
DEFAULT_DIRECTIVES = (
    "supervisor/policy/v1",
    "delegates/worker-brief/v1",
    "analyzes/findings-report/v1",
    "delegates/naive-continuation/v1",
    "delegates/dumb-continuation-fail/v1",
    "delegates/dumb-continuation-pass/v1",
)
_DECIMAL = re.compile(r"[+-]?(?:Infinity|(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?)")
_PREFIXED = re.compile(r"0(?:[xX][0-9a-fA-F]{1,200}|[oO][0-7]{1,200}|[bB][01]{1,200})")


@dataclass(frozen=True)
class UnknownValue:
    """A value that is known only at run time. `reason` is a clause, such as "it is awaited"."""

    reason: str
    span: Span = field(repr=False)
    help: str = "write it as a literal, or take it from a constant"
    is_supplied: bool = False  # a parameter or loop variable, whose values are written elsewhere
    is_timestamp: bool = False  # `Date.now()`, possibly plus an offset
    is_mutated: bool = False  # the mutation may never happen, so the key that holds this value may be absent
    keys: frozenset[str] | None = None  # a superset of its keys, if one is known


class OpenDict(dict[str, Any]):
    """A mapping that may have further keys, because `unknown` was spread into it."""

    unknown: UnknownValue


class UnorderedList(list[Any]):
    """A list whose items are known, and whose order depends on `unknown`."""

    unknown: UnknownValue


@dataclass(frozen=True)
class FunctionSource:
    """The source text of a function, which is never executed."""

    text: str

    def __str__(self) -> str:
        return "a function"


class PromptHandle(str):
    """The argument of a `promptHandle` call."""


def get_unknown(place: Place) -> UnknownValue | None:
    """Return the unknown value that hides the value at `place`, or hides whether it exists."""
    while not place.exists and place.parent is not None:
        place = place.parent
        if isinstance(place.value, OpenDict):
            return place.value.unknown
    return place.value if isinstance(place.value, UnknownValue) else None


def may_be_absent(value: object) -> bool:
    return isinstance(value, UnknownValue) and value.is_mutated


def is_number(value: object) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def to_number(value: object) -> float:
    """Return JavaScript's `Number(value)`."""
    while isinstance(value, list) and len(value) < 2:
        # An array is converted through its string form, in which a boolean is not numeric.
        if value and isinstance(value[0], bool):
            return math.nan
        value = value[0] if value else 0
    if value is None:
        return 0.0
    if isinstance(value, str):
        text = value.strip() or "0"
        if not _PREFIXED.fullmatch(text):
            return float(text) if _DECIMAL.fullmatch(text) else math.nan
        value = int(text, 0)
    if isinstance(value, int) and value.bit_length() > 1023:
        return math.inf if value > 0 else -math.inf
    return float(value) if isinstance(value, (int, float)) else math.nan


def parse_cap(value: object) -> int | None:
    """Return the number of traversals before `count >= value` holds, or None if it never holds."""
    number = DEFAULT_CAP if value is None else to_number(value)
    if math.isnan(number) or number > 2**53:  # from there on, adding 1 leaves a JavaScript number unchanged
        return None
    return math.ceil(max(number, 0))


def parse_handle(text: str) -> tuple[str, str] | None:
    """Return the surface and version of `text`, or None unless it has the form `surface/v1`."""
    surface, _, version = text.rpartition("/v")
    if not (surface and version.isascii() and version.isdigit()):
        return None
    return surface, version.lstrip("0") or "0"
