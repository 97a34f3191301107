"""The names that a template reads, and the effect of each being undefined."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple, TypeGuard

from graphlint.analysis.expressions import And, Arithmetic, Compare, Conditional, Constant, Expression, Not, Opaque, Or

from .guards import TESTS_FALSE_IF_UNDEFINED, infer_defined_paths
from .nodes import (
    CALL,
    CONCATENATION,
    DEFAULT_FILTERS,
    LAZY_FILTERS,
    SUBSCRIPT,
    Assignment,
    Body,
    Filter,
    Invalid,
    IsTest,
    ListLiteral,
    MethodCall,
    Path,
    PathRead,
    RawText,
)

_TESTS_ACCEPTING_UNDEFINED = {*TESTS_FALSE_IF_UNDEFINED, "undefined", "sameas", "callable"}
_EAGER_FILTERS = {
    *("abs", "capitalize", "center", "count", "dictsort", "e", "escape", "first", "float", "format", "groupby"),
    *("indent", "int", "join", "json", "last", "length", "list", "lower", "max", "min", "replace", "round", "safe"),
    *("sort", "string", "striptags", "sum", "title", "tojson", "trim", "truncate", "upper", "wordcount", "wordwrap"),
}
_ITERATING_FILTERS = ("first", "join", "list", "max", "min", "sort", "sum")


class UndefinedEffect(Enum):
    """Jinja2 raises only when an undefined value is used."""

    RAISES = auto()
    ESCAPES = auto()  # the value is passed to code that is not analyzed
    TOLERATED = auto()


class Read(NamedTuple):
    node: Expression  # `find_reads` yields only `PathRead` and `Invalid`
    guards: tuple[Expression, ...]  # `node` is evaluated only if all of these are true
    defined_paths: frozenset[Path]  # the paths that `guards` prove to be defined
    effect: UndefinedEffect  # if only the last key of the path is undefined

    def get_effect(self, path: Path, prefix_length: int) -> UndefinedEffect:
        """Return the effect if the first `prefix_length` keys of this read's `path` are undefined."""
        if path[:prefix_length] in self.defined_paths:
            return UndefinedEffect.TOLERATED
        return self.effect if prefix_length == len(path) else UndefinedEffect.RAISES


def find_reads(root: Expression) -> Iterator[Read]:
    """Yield the reads under `root` in evaluation order."""
    stack = [(Read(root, (), frozenset(), UndefinedEffect.RAISES), False)]
    while stack:
        read, is_iterated = stack.pop()
        node = read.node
        if isinstance(node, (PathRead, Invalid)):
            yield read
        if not node.operands:
            continue
        iterates_operands = isinstance(node, Filter) and (
            node.name in _ITERATING_FILTERS or (is_iterated and node.name in LAZY_FILTERS)
        )
        children = reversed(_list_operand_reads(read, is_iterated))
        stack += [(child, iterates_operands) for child in children if not isinstance(child.node, (Constant, RawText))]


def _list_operand_reads(read: Read, is_iterated: bool) -> list[Read]:
    node, operands = read.node, read.node.operands
    children = [
        Read(operand, read.guards, read.defined_paths, _get_operand_effect(read, index, is_iterated))
        for index, operand in enumerate(operands)
    ]
    if isinstance(node, (And, Or, Conditional)):
        children[1] = _add_guard(children[1], operands[0], not isinstance(node, Or))
    if isinstance(node, Conditional):
        children[2] = _add_guard(children[2], node.test, False)
    if _is_default_filter(node) and len(operands) > 1:
        fallback = operands[1]
        if isinstance(fallback, PathRead) and len(fallback.path) == 1:
            children[1] = _add_guard(children[1], IsTest(operands[:1], "defined"), False)._replace(effect=read.effect)
    return children


def _is_default_filter(node: Expression) -> TypeGuard[Filter]:
    return isinstance(node, Filter) and node.name in DEFAULT_FILTERS


def _get_operand_effect(parent: Read, index: int, is_iterated: bool) -> UndefinedEffect:
    """Return the effect of an undefined operand at `index`. `is_iterated` says that `parent` is iterated over."""
    node = parent.node
    match node:
        case And() | Or() | Conditional():
            return parent.effect if index else UndefinedEffect.RAISES
        case Filter() if node.name in DEFAULT_FILTERS:
            is_tolerated = index == 0 or parent.effect is UndefinedEffect.TOLERATED
            return UndefinedEffect.TOLERATED if is_tolerated else UndefinedEffect.ESCAPES
        case IsTest() if node.name in _TESTS_ACCEPTING_UNDEFINED:
            return UndefinedEffect.TOLERATED
        case Assignment(is_inlined=True):
            return UndefinedEffect.TOLERATED
    return UndefinedEffect.RAISES if _uses_operand(node, index, is_iterated) else UndefinedEffect.ESCAPES


def _uses_operand(node: Expression, index: int, is_iterated: bool) -> bool:
    match node:
        case Compare(_, container, "in" | "not in") if index == 0:
            return bool(container.arguments) if isinstance(container, ListLiteral) else isinstance(container, Constant)
        case Filter():
            return index == 0 and (node.name in _EAGER_FILTERS or (is_iterated and node.name in LAZY_FILTERS))
        case Arithmetic():
            return index == 0 or node.operator != "%"
        case MethodCall() | IsTest():
            return index == 0
        case Opaque():
            return node.name == CONCATENATION or (index == 0 and node.name in (SUBSCRIPT, CALL))
    return isinstance(node, (Body, Not, Compare))


def _add_guard(read: Read, test: Expression, result: bool) -> Read:
    guards = (*read.guards, test if result else Not(test))
    return read._replace(guards=guards, defined_paths=read.defined_paths | infer_defined_paths(test, result))
