"""The expression nodes that only Conductor's two languages produce. The others are in `analysis.expressions`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from graphlint.analysis.evaluation import UNDEFINED
from graphlint.analysis.expressions import (
    NONDETERMINISTIC,
    And,
    Compare,
    Conditional,
    Constant,
    Expression,
    Not,
    Opaque,
    Or,
    Unary,
    Variadic,
    join_operands,
    walk_tree,
)

type Path = tuple[Any, ...]

MAX_DEPTH = 120
_MAX_COPIED_NODES = 48
LAZY_FILTERS = ("map", "select", "reject", "selectattr", "rejectattr", "unique", "batch", "slice")
DEFAULT_FILTERS = ("default", "d")
# Names of `Opaque` nodes.
SUBSCRIPT, CALL, CONCATENATION, PREFIX_SLICE = "subscript", "Call", "Concat", "slice :stop"
EMPTY_DICT = Opaque((), "Dict")
RANGE_FUNCTION = Opaque((NONDETERMINISTIC,), "range")


class ParseError(Exception):
    def __init__(self, message: str, line: int = 1, help: str = "correct the syntax") -> None:
        super().__init__(message)
        self.message, self.line, self.help = message, line, help


@dataclass(eq=False, repr=False)
class PathRead(Expression):
    """A name followed by constant keys, such as `review.output.score`."""

    path: Path
    line: int = 1  # within the template


@dataclass(eq=False, repr=False)
class Invalid(Variadic):
    """An expression that raises when it is evaluated. A finding points at `token`."""

    token: str
    message: str
    help: str
    line: int = 1


@dataclass(eq=False, repr=False)
class Filter(Variadic):
    name: str


@dataclass(eq=False, repr=False)
class IsTest(Variadic):
    name: str


@dataclass(eq=False, repr=False)
class MethodCall(Variadic):
    """The first argument is the receiver."""

    name: str


class ListLiteral(Variadic):
    pass


@dataclass(eq=False, repr=False)
class RawText(Expression):
    text: str


class Body(Variadic):
    """Parts of a template that are rendered in sequence."""

    def list_visible_parts(self) -> list[Expression]:
        parts = (part for part in self.arguments if not isinstance(part, Assignment))
        return [part for part in parts if not (isinstance(part, RawText) and part.text.isspace())]


@dataclass(eq=False, repr=False)
class Assignment(Unary):
    is_inlined: bool  # each later use of the name was replaced by `operand`


def format_path(path: Path) -> str:
    return ".".join(map(str, path))


def make_optional(node: Expression) -> Expression:
    """Return an expression that may or may not evaluate `node`."""
    return Conditional(NONDETERMINISTIC, node, NONDETERMINISTIC)


def make_subscript(container: Expression, key: Expression) -> Expression:
    item = _push_key(container, key.value) if isinstance(key, Constant) and isinstance(key.value, (str, int)) else None
    return item or Opaque((container, key), SUBSCRIPT)


def _push_key(container: Expression, key: str | int) -> Expression | None:
    """Return `container[key]` with `key` appended to each path that `container` can be, or None if it is no path."""
    match container:
        case PathRead(path, line):
            return PathRead((*path, key), line)
        case Filter((operand, fallback), name) if name in DEFAULT_FILTERS and is_small(container):
            return _push_key(_expand_default(operand, fallback, name), key)
        case Or(left, right):
            return _push_key(Conditional(left, left, right), key)
        case Conditional(test, if_true, if_false) if is_small(container):
            first, second = _push_key(if_true, key), _push_key(if_false, key)
            return Conditional(test, first, second) if first and second else None
    has_no_keys = container in (EMPTY_DICT, Constant(None))
    return Constant(UNDEFINED) if has_no_keys and not hasattr(dict, str(key)) else None


def _expand_default(operand: Expression, fallback: Expression, filter_name: str) -> Expression:
    if isinstance(operand, Conditional):
        branches = (_expand_default(branch, fallback, filter_name) for branch in (operand.if_true, operand.if_false))
        return Conditional(operand.test, *branches)
    if operand == Constant(UNDEFINED):
        return fallback
    test: Expression = IsTest((operand,), "defined")
    if filter_name == "default":  # Conductor's own filter also replaces null
        test = And(test, Not(IsTest((operand,), "none")))
    return Conditional(test, operand, fallback)


def is_small(node: Expression) -> bool:
    """Return whether `node` may be copied to each of its uses."""
    return len(list(islice(walk_tree(node), _MAX_COPIED_NODES))) < _MAX_COPIED_NODES


def make_method_call(receiver: Expression, name: str, arguments: Sequence[Expression]) -> Expression:
    if name == "get" and len(arguments) in (1, 2):
        item = make_subscript(receiver, arguments[0])
        if isinstance(item, (PathRead, Conditional)):
            return Filter((item, *(arguments[1:] or [Constant(None)])), "d")
    return MethodCall((receiver, *arguments), name)


def make_comparison_chain(operands: Sequence[Expression], operators: Sequence[str]) -> Expression:
    if len(operators) > MAX_DEPTH // 4:
        return make_optional(Opaque(tuple(operands), "comparison chain"))
    comparisons = [Compare(operands[index], operands[index + 1], operator) for index, operator in enumerate(operators)]
    return join_operands(And, comparisons)
