"""Evaluation of abstracted expressions, with Python's operators and truthiness and one undefined value."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from .expressions import (
    And,
    Arithmetic,
    Compare,
    Conditional,
    Constant,
    CounterIsPositive,
    CounterRef,
    Default,
    Expression,
    FunctionCall,
    Not,
    Or,
    Predicate,
    PreviousLocationIn,
    TextTruth,
    VariableRef,
)

# Maps variable indices, counter names and PREVIOUS_LOCATION to values. A counter that is absent is 0.
type Environment = Mapping[Any, Any]
type Evaluator = Callable[[Environment], Any]
type TruthValue = bool | None  # None: the evaluation raises

PREVIOUS_LOCATION = "\0previous location"


class EvaluationError(Exception):
    """The runtime would raise an exception for this expression."""


class _Undefined(Enum):
    UNDEFINED = "undefined"


UNDEFINED = _Undefined.UNDEFINED


@dataclass(frozen=True, eq=False)
class SizedValue:
    """A list or a dict of which only the length is known."""

    container_type: type
    length: int

    def __len__(self) -> int:
        return self.length

    def __eq__(self, other: object) -> bool:
        return self is other or (self.length == 0 and other == self.container_type())

    def __hash__(self) -> int:
        return self.length

    def __repr__(self) -> str:
        brackets = repr(self.container_type())
        return "...".join(brackets) if self.length else brackets


def _make_type_predicate(expected: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, expected) or getattr(value, "container_type", None) is expected


def _make_lenient_conversion(number_type: type) -> Callable[[Any], Any]:
    def convert_value(value: Any) -> Any:
        try:
            return number_type(float(value))
        except TypeError, ValueError, OverflowError:
            return number_type()

    return convert_value


OPERATORS: Mapping[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
    "is": operator.is_,
    "is not": operator.is_not,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
FUNCTIONS: Mapping[str, Callable[[Any], Any]] = {
    "string": str,
    "lower": lambda value: str(value).lower(),
    "upper": lambda value: str(value).upper(),
    "trim": lambda value: str(value).strip(),
    "int": _make_lenient_conversion(int),
    "float": _make_lenient_conversion(float),
    "length": len,
}
PREDICATES: Mapping[str, Callable[[Any], bool]] = {
    "defined": lambda value: value is not UNDEFINED,
    "undefined": lambda value: value is UNDEFINED,
    "none": lambda value: value is None,
    "true": lambda value: value is True,
    "false": lambda value: value is False,
    "boolean": _make_type_predicate(bool),
    "string": _make_type_predicate(str),
    "mapping": _make_type_predicate(dict),
    "number": lambda value: isinstance(value, (int, float)),
}


def compile_truth(node: Expression) -> Callable[[Environment], TruthValue]:
    """Return a function that gives the truth value of `node`, or None where the runtime would raise."""
    evaluate = _compile_defined(node)

    def evaluate_truth(environment: Environment) -> TruthValue:
        try:
            return bool(evaluate(environment))
        except EvaluationError, TypeError, OverflowError:
            return None

    return evaluate_truth


def _compile_defined(node: Expression) -> Evaluator:
    evaluate = _compile_value(node)
    if not _can_be_undefined(node):
        return evaluate

    def evaluate_defined(environment: Environment) -> Any:
        value = evaluate(environment)
        if value is UNDEFINED:
            raise EvaluationError
        return value

    return evaluate_defined


def _can_be_undefined(node: Expression) -> bool:
    if isinstance(node, Constant):
        return node.value is UNDEFINED
    return isinstance(node, (VariableRef, Default, And, Or, Conditional))


def _compile_value(node: Expression) -> Evaluator:
    match node:
        case Constant(value):
            return lambda environment: value
        case VariableRef(index):
            return operator.itemgetter(index)
        case CounterRef(counter):
            return lambda environment: environment.get(counter, 0)
        case CounterIsPositive(counter):
            return lambda environment: environment.get(counter, 0) > 0
        case PreviousLocationIn(locations):
            return lambda environment: environment.get(PREVIOUS_LOCATION) in locations
        case Predicate(operand, name):
            return _compose_functions(PREDICATES[name], _compile_value(operand))
        case FunctionCall(operand, function):
            return _compose_functions(FUNCTIONS[function], _compile_defined(operand))
        case Not(operand):
            return _compose_functions(operator.not_, _compile_defined(operand))
        case TextTruth(operand, false_strings):
            evaluate = _compile_defined(operand)
            return lambda environment: str(evaluate(environment)).strip().lower() not in false_strings
        case Default():
            return _compile_default(node)
        case And():
            left, right = _compile_defined(node.left), _compile_value(node.right)
            return lambda environment: left(environment) and right(environment)
        case Or():
            left, right = _compile_defined(node.left), _compile_value(node.right)
            return lambda environment: left(environment) or right(environment)
        case Conditional():
            test, left, right = _compile_defined(node.test), _compile_value(node.if_true), _compile_value(node.if_false)
            return lambda environment: left(environment) if test(environment) else right(environment)
        case Compare() | Arithmetic():
            apply, left, right = OPERATORS[node.operator], _compile_defined(node.left), _compile_defined(node.right)
            return lambda environment: apply(left(environment), right(environment))
    raise ValueError(f"cannot evaluate a {type(node).__name__} node; pass it through Abstraction.abstract_tree first")


def _compose_functions(outer: Callable[[Any], Any], inner: Evaluator) -> Evaluator:
    return lambda environment: outer(inner(environment))


def _compile_default(node: Default) -> Evaluator:
    evaluate_operand, evaluate_fallback = _compile_value(node.left), _compile_value(node.right)

    def evaluate_default(environment: Environment) -> Any:
        value = evaluate_operand(environment)
        if value is UNDEFINED or (node.replaces_none and value is None) or (node.replaces_falsy and not value):
            return evaluate_fallback(environment)
        return value

    return evaluate_default


def fold_constants(node: Expression) -> Expression:
    """Fold the root of `node`, whose operands are already folded. An operation that raises is left unchanged."""
    first_operand = node.operands[0]
    if not isinstance(first_operand, Constant):
        return node
    if isinstance(node, (And, Or, Conditional)) and first_operand.value is UNDEFINED:
        return node
    match node:
        case And():
            return node.right if first_operand.value else node.left
        case Or():
            return node.left if first_operand.value else node.right
        case Conditional():
            return node.if_true if first_operand.value else node.if_false
    if not all(isinstance(operand, Constant) for operand in node.operands):
        return node
    try:
        return Constant(_compile_value(node)({}))
    except EvaluationError, TypeError, OverflowError:
        return node
