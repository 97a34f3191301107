"""Constructing and simplifying symbolic terms, and the guards that are made of them."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .values import (
    ABSENT,
    FALSE,
    SYMBOLIC_TYPES,
    TRUE,
    Class,
    Conditional,
    Constant,
    EnumText,
    External,
    Function,
    Guard,
    Operation,
    Origin,
    Provenance,
    Setting,
    StateRead,
    Unknown,
    Value,
)

_MAX_TEXT_LENGTH = 10_000
_MAX_MAGNITUDE = 10**18
ORDERINGS = frozenset({"<", "<=", ">", ">="})
TEXT_METHODS = frozenset(
    {"lower", "upper", "strip", "lstrip", "rstrip", "title", "capitalize", "casefold", "replace"}
    | {"removeprefix", "removesuffix", "startswith", "endswith"}
)


def _format_text(value: Any) -> str:
    if isinstance(value, EnumText) and not value.formats_as_value:
        raise TypeError("the text of this enum member includes its class name")
    return str(value)


def _multiply_numbers(left: Any, right: Any) -> Any:
    if isinstance(left, str) or isinstance(right, str):
        raise TypeError("repeated text is not folded")
    return left * right


def _compute_remainder(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        raise TypeError("%-formatting is not folded")
    return left % right


OPERATORS: dict[str, Callable[..., Any]] = {
    "not": operator.not_,
    "bool": bool,
    "==": operator.eq,
    "is": lambda left, right: type(left) is type(right) and left == right,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, container: item in container,
    "+": operator.add,
    "-": operator.sub,
    "*": _multiply_numbers,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": _compute_remainder,
    "int": int,
    "float": float,
    "abs": abs,
    "len": len,
    "min": min,
    "max": max,
    "concat": lambda *parts: "".join(map(_format_text, parts)),
    **{name: getattr(str, name) for name in TEXT_METHODS},
}


def make_operation(name: str, operands: Sequence[Value], origin: Origin | None = None) -> Value:
    """Return the operator `name` applied to `operands`, folded where their values are known.

    `default(value, fallback)` is `fallback` if `value` is absent, and `present(value)` tests for that.
    """
    first = operands[0]
    if name in ("default", "present"):
        if isinstance(first, (StateRead, Conditional, Unknown)) or _is_lookup(first):
            return Operation(name, tuple(operands), origin)
        if name == "present":
            return FALSE if first is ABSENT else TRUE
        return operands[1] if first is ABSENT else first
    constants = [operand.value for operand in operands if isinstance(operand, Constant) and operand is not ABSENT]
    if len(constants) == len(operands) and name in OPERATORS:
        return _fold_constants(name, constants, origin)
    if name in ("is", "==") and constants == [None] and any(map(_is_never_none, operands)):
        return FALSE
    if name == "is" and all(isinstance(operand, (Function, Class)) for operand in operands):
        return TRUE if first is operands[1] else FALSE
    if name in ("int", "float") and isinstance(first, Setting) and isinstance(first.default, Constant):
        return Setting(make_operation(name, [first.default], origin), first.name, first.origin)
    return Operation(name, tuple(operands), origin)


def _is_lookup(value: Value) -> bool:
    return isinstance(value, Operation) and value.operator == "item"


def _is_never_none(value: Value) -> bool:
    if isinstance(value, Operation):
        return value.operator == "concat"
    return not isinstance(value, (Constant, *SYMBOLIC_TYPES))


def _fold_constants(name: str, constants: list[Any], origin: Origin | None) -> Value:
    if name == "replace" and any(len(str(constant)) > _MAX_TEXT_LENGTH // 10 for constant in constants):
        return Unknown(Provenance.DERIVED, origin)
    try:
        result = OPERATORS[name](*constants)
    except TypeError, ValueError, ArithmeticError:
        return Unknown(Provenance.DERIVED, origin)
    is_too_long = isinstance(result, str) and len(result) > _MAX_TEXT_LENGTH
    if is_too_long or (isinstance(result, int) and abs(result) > _MAX_MAGNITUDE):
        return Unknown(Provenance.DERIVED, origin)
    return Constant(result, origin, is_computed=True)


def negate_term(term: Value) -> Value:
    return make_operation("not", [term])


def make_conditional(test: Value, then: Value, otherwise: Value) -> Value:
    if isinstance(test, Constant):
        return then if test.value else otherwise
    if isinstance(then, Conditional) and then.test is test:
        then = then.then
    if isinstance(otherwise, Conditional) and otherwise.test is test:
        otherwise = otherwise.otherwise
    return then if then is otherwise else Conditional(test, then, otherwise)


def make_disjunction(terms: Sequence[Value]) -> Value:
    result: Value = FALSE
    for term in reversed(terms):
        result = term if result is FALSE else make_conditional(term, TRUE, result)
    return result


def select_value(guard: Guard, baseline: Guard, new: Value, old: Value) -> Value:
    """Return a term that is `new` where `guard` holds and `old` elsewhere, given that `baseline` holds."""
    if guard is baseline:
        return new
    for test, is_true in reversed(guard.items()):
        if test not in baseline:
            new = make_conditional(test, new, old) if is_true else make_conditional(test, old, new)
    return new


def convert_guard(guard: Guard, baseline: Guard) -> Value:
    """Return `guard` as a term, given that `baseline` holds."""
    return select_value(guard, baseline, TRUE, FALSE)


def decide_term(test: Value, guard: Guard) -> bool | None:
    """Return the truth value of `test` if `guard` evidently implies it."""
    while test not in guard:
        if isinstance(test, Constant):
            return bool(test.value)
        if isinstance(test, Operation) and test.operator == "not":
            result = decide_term(test.operands[0], guard)
            return None if result is None else not result
        if not isinstance(test, Conditional) or (result := decide_term(test.test, guard)) is None:
            return None
        test = test.then if result else test.otherwise
    return guard[test]


def extend_guard(guard: Guard, test: Value, is_true: bool) -> Guard:
    """Return `guard` with `test` assumed to be `is_true`. A conjunction adds each of its operands."""
    if decide_term(test, guard) is is_true:
        return guard
    if isinstance(test, Operation) and test.operator == "not":
        return extend_guard(guard, test.operands[0], not is_true)
    if isinstance(test, Conditional):
        for taken, skipped, outcome in ((test.then, test.otherwise, True), (test.otherwise, test.then, False)):
            if isinstance(skipped, Constant) and bool(skipped.value) != is_true:
                return extend_guard(extend_guard(guard, test.test, outcome), taken, is_true)
    return {**guard, test: is_true}


def merge_guards(guards: Sequence[Guard], baseline: Guard) -> Guard | None:
    """Return the disjunction of `guards`, each of which implies `baseline`. None is false."""
    if len(guards) <= 1:
        return guards[0] if guards else None
    if any(len(guard) == len(baseline) for guard in guards):
        return baseline
    return {**baseline, make_disjunction([convert_guard(guard, baseline) for guard in guards]): True}


def simplify_value(value: Value, guard: Guard) -> Value:
    while isinstance(value, Conditional) and (result := decide_term(value.test, guard)) is not None:
        value = value.then if result else value.otherwise
    return value


def list_alternatives(value: Value, guard: Guard = frozendict()) -> list[Value]:
    """Return the distinct non-conditional values that `value` can have under `guard`."""
    if not isinstance(value, Conditional):
        return [value]
    visited: dict[Value, None] = {}
    worklist: list[Value] = [value]
    while worklist:
        current = simplify_value(worklist.pop(), guard) if guard else worklist.pop()
        if current not in visited:
            visited[current] = None
            if isinstance(current, Conditional):
                worklist += (current.otherwise, current.then)
    return [alternative for alternative in visited if not isinstance(alternative, Conditional)]


def map_alternatives(value: Value, convert: Callable[[Value], Value]) -> Value:
    """Return `value` with `convert` applied to each non-conditional alternative."""
    if not isinstance(value, Conditional):
        return convert(value)
    converted: dict[Value, Value] = {}

    def visit_term(term: Value) -> Value:
        if term not in converted:
            if isinstance(term, Conditional):
                converted[term] = make_conditional(term.test, visit_term(term.then), visit_term(term.otherwise))
            else:
                converted[term] = convert(term)
        return converted[term]

    return visit_term(value)


def walk_terms(roots: Iterable[Value], *, include_tests: bool = True) -> Iterator[Value]:
    """Yield each distinct subterm of `roots` once."""
    visited: set[Value] = set()
    worklist = list(roots)
    while worklist:
        term = worklist.pop()
        if term in visited:
            continue
        visited.add(term)
        yield term
        if isinstance(term, Operation):
            worklist += term.operands
        elif isinstance(term, Conditional):
            worklist += (term.otherwise, term.then)
            if include_tests:
                worklist.append(term.test)


def get_provenance(value: Value) -> Provenance:
    """Return the provenance of the object that the symbolic `value` was taken from."""
    while isinstance(value, Operation) and value.operator in ("attribute", "item", "default", "mutated"):
        value = value.operands[0]
    if isinstance(value, Unknown):
        return value.provenance
    if isinstance(value, Setting):
        return Provenance.PARAMETER
    if isinstance(value, Conditional):
        return max(map(get_provenance, list_alternatives(value)))
    return Provenance.EXTERNAL if isinstance(value, External) else Provenance.DERIVED


def get_text(value: Value | None) -> str | None:
    return value.value if isinstance(value, Constant) and isinstance(value.value, str) else None


def is_number(value: Value | None) -> bool:
    return isinstance(value, Constant) and type(value.value) in (int, float)


def is_none(value: Value | None) -> bool:
    """Return whether an optional argument is omitted or None."""
    return value is None or (isinstance(value, Constant) and value.value is None)
