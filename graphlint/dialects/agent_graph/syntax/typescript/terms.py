"""The values of TypeScript expressions, and JavaScript's operators on them."""

import math
import operator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from tree_sitter import Node

from ..values import UnknownValue, is_number, to_number
from .module import Binding, Function, Module, Site

UNDEFINED = object()
_ARITHMETIC_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": math.fmod,
    "**": math.pow,
}
_ORDER_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Term(NamedTuple):
    """A value and its source location. `value` is a scalar, a list of terms, or an instance of a class below."""

    value: Any
    module: Module
    node: Node

    @property
    def is_unknown(self) -> bool:
        return isinstance(self.value, UnknownValue)

    def with_value(self, value: Any) -> Term:
        return Term(value, self.module, self.node)

    def with_unknown(self, reason: str) -> Term:
        return create_unknown(reason, self.module, self.node)


@dataclass(eq=False)
class Record:
    """An object. If an `unknown` term was spread into it, it may have further keys."""

    fields: dict[str, Term] = field(default_factory=dict)
    key_sites: dict[str, Site] = field(default_factory=dict)
    unknown: Term | None = None
    is_spread: bool = False  # into another object, so it may be only a part of a graph

    def spread_term(self, term: Term) -> None:
        value = term.value
        if isinstance(value, Record):
            value.is_spread = True
            if value.unknown:
                self.spread_term(value.unknown)
            self.fields |= value.fields
            self.key_sites |= value.key_sites
        elif isinstance(value, UnknownValue) and value.keys is not None:
            self.fields |= dict.fromkeys(sorted(value.keys), term.with_unknown(value.reason))
        elif isinstance(value, UnknownValue):
            # It may override any preceding key.
            self.fields, self.unknown = dict.fromkeys(self.fields, term), term
        elif isinstance(value, (str, list)) and value:
            self.spread_term(term.with_unknown("a string or array is spread into an object"))


class OpenArray(list[Term]):
    """An array of unknown length: `unknown` is among its items, and stands for any number of them."""

    unknown: Term


class UnorderedArray(list[Term]):
    """An array whose items are known, and whose order depends on `unknown`."""

    def __init__(self, items: list[Term], unknown: Term) -> None:
        super().__init__(items)
        self.unknown = unknown


@dataclass(eq=False)
class Frame:
    """One activation of `function` or, if that is None, the top level of every module."""

    function: Function | None = None
    parent: Frame | None = None
    variables: dict[Binding, Term | None] = field(default_factory=dict)  # None while it is being evaluated
    results: dict[int, Term] = field(default_factory=dict)  # of objects and calls, by node id
    callee_frames: dict[int, Frame] = field(default_factory=dict)


class Closure(NamedTuple):
    function: Function
    frame: Frame


class Interpreter(Protocol):
    """The operations of the evaluator that inlining and the library functions call back into."""

    remaining_steps: int

    def evaluate_node(self, module: Module, node: Node, frame: Frame) -> Term: ...
    def evaluate_key(self, module: Module, node: Node, frame: Frame) -> str | Term: ...
    def apply_mutations(self, term: Term, allocation: Node) -> Term: ...
    def apply_function(self, function: Term, arguments: list[Term], site: Term) -> Term: ...


def create_unknown(reason: str, module: Module, node: Node, **attributes: Any) -> Term:
    return Term(UnknownValue(reason, module.get_span(node), **attributes), module, node)


def derive_unknown(term: Term, keys: frozenset[str] | None = None) -> Term:
    """Return the result of an operation on the unknown `term`, which is unknown for the same reason."""
    return term.with_value(replace(term.value, is_timestamp=False, is_mutated=False, keys=keys))


def concatenate_arrays(arrays: list[Term], site: Term) -> list[Term]:
    items: list[Term] = []
    unknown = None
    for array in arrays:
        if isinstance(array.value, list):
            items += array.value
            if isinstance(array.value, OpenArray):
                unknown = array.value.unknown
        else:
            unknown = array if array.is_unknown else site.with_unknown("it is not an array")
            items.append(unknown)
    if unknown is None:
        return inherit_order(items, *(array.value for array in arrays))
    open_array = OpenArray(items)
    open_array.unknown = unknown
    return open_array


def inherit_order(items: list[Term], *sources: Any) -> list[Term]:
    """Return `items`, marked as unordered if any of the `sources` that they were computed from is."""
    for source in sources:
        if isinstance(source, UnorderedArray):
            return UnorderedArray(items, source.unknown)
    return items


def is_closed_array(value: Any) -> bool:
    """Return whether `value` is an array of known length."""
    return isinstance(value, list) and not isinstance(value, OpenArray)


def is_nullish(value: Any) -> bool:
    return value is None or value is UNDEFINED


def is_truthy(value: Any) -> bool:
    if isinstance(value, (str, int, float)):
        return bool(value) and value == value  # NaN is falsy
    return not is_nullish(value)


def normalize_number(number: float) -> float:
    """Return an integral `number` as an `int`, as a JSON parser would."""
    return int(number) if abs(number) <= 2**53 and number == int(number) else number


def to_string(value: Any) -> str | None:
    """Return JavaScript's `String(value)`, or None where Python formats `value` differently."""
    if isinstance(value, bool):
        return str(value).lower()
    if is_nullish(value):
        return "null" if value is None else "undefined"
    if isinstance(value, (str, int)) or (isinstance(value, float) and 1e-4 < abs(value) < 1e16):
        return str(value)
    return None


def apply_operator(symbol: str, left: Any, right: Any) -> Any:
    """Return the result of the binary operator `symbol` on known values, or None if it is not supported."""
    if symbol in ("===", "!==", "==", "!="):
        is_equal = _compare_equality(left, right, is_loose=len(symbol) == 2)
        return None if is_equal is None else is_equal == symbol.startswith("=")
    if symbol == "+" and (isinstance(left, str) or isinstance(right, str)):
        prefix, suffix = to_string(left), to_string(right)
        return None if prefix is None or suffix is None else prefix + suffix
    if not (is_number(left) and is_number(right)):
        return None
    if symbol in _ORDER_OPERATORS:
        return _ORDER_OPERATORS[symbol](left, right)
    if symbol == "/" and right == 0:
        return left * math.inf
    try:
        return normalize_number(_ARITHMETIC_OPERATORS[symbol](to_number(left), to_number(right)))
    except KeyError, ValueError, OverflowError:
        return None


def _compare_equality(left: Any, right: Any, is_loose: bool) -> bool | None:
    if is_nullish(left) or is_nullish(right):
        return left is right or (is_loose and is_nullish(left) and is_nullish(right))
    if not (isinstance(left, (str, int, float)) and isinstance(right, (str, int, float))):
        return None
    if type(left) is type(right) or (is_number(left) and is_number(right)):
        return bool(left == right)
    return is_loose and to_number(left) == to_number(right)
