"""The paths that a guard proves to be defined: those for which it has the other result when they are undefined."""

from collections.abc import Iterator
from typing import Any

from graphlint.analysis.evaluation import FUNCTIONS, OPERATORS, PREDICATES, UNDEFINED
from graphlint.analysis.expressions import And, Compare, Conditional, Constant, Expression, Not, Or

from .nodes import (
    DEFAULT_FILTERS,
    EMPTY_DICT,
    Filter,
    IsTest,
    ListLiteral,
    MethodCall,
    Path,
    PathRead,
    make_subscript,
)

TESTS_FALSE_IF_UNDEFINED = {
    *("defined", "none", "true", "false", "boolean", "string", "number", "integer", "float", "mapping", "sequence")
}
_STRING_METHODS = ("strip", "lstrip", "rstrip", "lower", "upper", "startswith", "endswith")


class _UnknownValue(Exception):
    """The value depends on other data, or its evaluation raises."""


def infer_defined_paths(test: Expression, result: bool) -> frozenset[Path]:
    """Return the paths that must be defined if `test` evaluates to `result`."""
    match test:
        case Not(operand):
            return infer_defined_paths(operand, not result)
        case And() | Or():
            left, right = infer_defined_paths(test.left, result), infer_defined_paths(test.right, result)
            return left | right if result == isinstance(test, And) else left & right
        case Compare(Constant() as key, container, "in" | "not in") if result == (test.operator == "in"):
            is_key_view = isinstance(container, MethodCall) and container.name == "keys"
            item = make_subscript(container.operands[0] if is_key_view else container, key)
            return _find_required_paths(IsTest((item,), "defined"), True) | _find_required_paths(test, result)
    return _find_required_paths(test, result)


def _find_required_paths(test: Expression, result: bool) -> frozenset[Path]:
    paths: set[Path] = set()
    for path in set(_iter_tolerated_paths(test)):
        try:
            if bool(_evaluate_defined(test, path)) != result:
                paths.update(path[: length + 1] for length in range(len(path)))
        except _UnknownValue, TypeError:
            continue
    return frozenset(paths)


def _iter_tolerated_paths(node: Expression, is_tolerated: bool = False) -> Iterator[Path]:
    """Yield the paths under a test or a `default` filter. Any other undefined path makes `node` raise."""
    if isinstance(node, PathRead) and is_tolerated:
        yield node.path
    is_tolerated |= isinstance(node, IsTest) or (isinstance(node, Filter) and node.name in DEFAULT_FILTERS)
    for operand in node.operands:
        yield from _iter_tolerated_paths(operand, is_tolerated)


def _evaluate_defined(node: Expression, undefined_path: Path) -> Any:
    value = _evaluate_node(node, undefined_path)
    if value is UNDEFINED:
        raise _UnknownValue
    return value


def _evaluate_node(node: Expression, undefined_path: Path) -> Any:
    """Return the value of `node` when `undefined_path` is undefined. Raises `_UnknownValue` or `TypeError`."""
    match node:
        case Constant(value):
            return value
        case PathRead(path) if path == undefined_path:
            return UNDEFINED
        case IsTest((operand,), name):
            value = _evaluate_node(operand, undefined_path)
            if name in PREDICATES:
                return PREDICATES[name](value)
            if value is UNDEFINED and name in TESTS_FALSE_IF_UNDEFINED:
                return False
        case Filter((operand, *arguments), name) if name in DEFAULT_FILTERS:
            if _evaluate_node(operand, undefined_path) is UNDEFINED:
                return _evaluate_node(arguments[0], undefined_path) if arguments else ""
        case Filter((operand,), name) if name in FUNCTIONS or name == "count":
            return FUNCTIONS.get(name, len)(_evaluate_defined(operand, undefined_path))
        case MethodCall(arguments, name) if name in _STRING_METHODS:
            return getattr(str, name)(*(_evaluate_defined(argument, undefined_path) for argument in arguments))
        case Compare(left, right, operator):
            return OPERATORS[operator](
                _evaluate_defined(left, undefined_path), _evaluate_defined(right, undefined_path)
            )
        case Conditional(_, if_true, if_false):
            value = _evaluate_node(if_true, undefined_path)
            if repr(value) == repr(_evaluate_node(if_false, undefined_path)):
                return value
        case ListLiteral(()):
            return []
        case _ if node == EMPTY_DICT:
            return {}
    raise _UnknownValue
