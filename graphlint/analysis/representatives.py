"""Candidate values for a variable: at least one for each equivalence class that its guards induce."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from graphlint.model import list_boundary_values

from .evaluation import UNDEFINED, SizedValue
from .value_types import ValueType

type Projection = Literal["length", "string", "number"]

MAX_STRING_LENGTH = 10_000
_STRING_FUNCTIONS = {"string", "lower", "upper", "trim"}


class OtherString(str):
    """Represents every string that no guard names."""


@dataclass(eq=False, repr=False)
class Usage:
    """How guards use one variable."""

    literals: list[Any] = field(default_factory=list)
    lengths: list[float] = field(default_factory=list)
    projection: Projection | None = None  # the candidates cover one projection, never two together
    is_presence_tested: bool = False
    false_strings: tuple[str, ...] = ()  # set if a `TextTruth` node reads the variable


def classify_projection(value_type: ValueType, functions: Sequence[str]) -> Projection | None:
    """Return what `functions`, innermost first, extract from a value, or None if candidates cannot cover it."""
    may_be_string = value_type.kind in (None, "string")
    if "length" in functions:
        index = functions.index("length")
        inner, outer = set(functions[:index]), set(functions[index + 1 :])
        if not outer <= {"int"}:
            return None
        if not inner:
            return "length"
        return "string" if may_be_string and inner <= {"string", "trim"} else None
    if value_type.kind in ("array", "object"):
        return None
    inner = set(functions[:-1])
    if functions[-1] in _STRING_FUNCTIONS:
        return "string" if inner <= _STRING_FUNCTIONS else None
    has_length_bounds = may_be_string and (value_type.minimum, value_type.maximum) != (None, None)
    return "number" if inner <= {"string", "trim", "float"} and not has_length_bounds else None


def generate_candidates(value_type: ValueType, usage: Usage) -> Iterator[Any]:
    if value_type.enum is not None:
        yield from value_type.enum
    elif value_type.kind:
        yield from _list_values(value_type.kind, value_type, usage)
    else:
        # The first candidate of a class is the one that findings show, so the likelier type comes first.
        scalar_kinds = ("string", "boolean") if usage.literals else ("boolean", "string")
        for kind in (*scalar_kinds, "number", "array", "object"):
            yield from _list_values(kind, value_type, usage)
    if not value_type.is_enforced:
        yield from usage.literals
    if value_type.is_nullable or value_type.kind is None:
        yield None
    is_unchecked = value_type.kind is None or not value_type.is_enforced
    if value_type.is_optional or (usage.is_presence_tested and is_unchecked):
        yield UNDEFINED


def _list_values(kind: str, value_type: ValueType, usage: Usage) -> Sequence[Any]:
    if kind == "boolean":
        return [True, False]
    if kind == "number":
        return _list_numbers(value_type, usage)
    if kind == "string":
        return list(filter(value_type.accepts_value, _list_strings(value_type, usage)))
    container_type = list if kind == "array" else dict
    lengths = list_boundary_values([*usage.lengths, 0], value_type.minimum or 0, value_type.maximum, True)
    return [SizedValue(container_type, int(length)) for length in lengths if length < 1 << 60]


def _list_numbers(value_type: ValueType, usage: Usage) -> list[float]:
    numbers = (_parse_number(literal, usage) for literal in usage.literals)
    boundaries = [0, *(number for number in numbers if number is not None)]
    if usage.projection == "number":
        boundaries += [math.floor(boundary) + offset for boundary in boundaries for offset in (-1, 0, 1, 2)]
    integers = list_boundary_values(boundaries, value_type.minimum, value_type.maximum, True)
    if value_type.is_integer:
        return integers
    # 0 and 0.0 are equal, but their strings differ.
    floats = [float(n) for n in integers if usage.projection == "string" or (usage.false_strings and n == 0)]
    return [*integers, *list_boundary_values(boundaries, value_type.minimum, value_type.maximum), *floats]


def _parse_number(literal: Any, usage: Usage) -> float | None:
    if isinstance(literal, str) and usage.projection == "string":
        try:
            literal = int(literal) if literal.lstrip("-").isdecimal() else float(literal)
        except ValueError:
            return None
    return literal if isinstance(literal, (int, float)) and abs(literal) < 1e300 else None


def _list_strings(value_type: ValueType, usage: Usage) -> list[str]:
    min_length = math.ceil(value_type.minimum or 0)
    boundaries = list_boundary_values([*usage.lengths, 0, value_type.minimum or 0], 1, value_type.maximum, True)
    lengths = [int(length) for length in boundaries if length <= MAX_STRING_LENGTH + 1]
    other_strings = [OtherString("\N{HORIZONTAL ELLIPSIS}" * length) for length in lengths]
    strings = [literal for literal in usage.literals if isinstance(literal, str)]
    if usage.false_strings:
        strings += [*reversed(usage.false_strings), *(" " * length for length in lengths)]
    if usage.projection == "number":
        strings += map(str, _list_numbers(ValueType("number"), usage))
    if usage.projection == "string":
        literals = set(strings)
        strings += [variant for string in strings for variant in _list_case_variants(string, literals)]
    if usage.projection in ("string", "number"):
        strings += [f"{string} ".ljust(min_length) for string in (*strings, "")]
        other_strings += [OtherString(short.ljust(min_length)) for short in other_strings if len(short) < min_length]
    return [*other_strings, *strings, ""]


def _list_case_variants(string: str, literals: set[str]) -> list[str]:
    """Return `string` in upper case, in lower case and, if possible, in a case that is not among `literals`."""
    swapped = (string[:index] + string[index].swapcase() + string[index + 1 :] for index in range(len(string)))
    return [string.upper(), string.lower(), next((variant for variant in swapped if variant not in literals), string)]
