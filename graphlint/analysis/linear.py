"""Linear forms over one counter."""

from typing import NamedTuple

from .expressions import Arithmetic, Constant, CounterRef, Expression

MAX_MAGNITUDE = 1e15  # floats represent every integer below this


class LinearForm(NamedTuple):
    """`factor * counter + offset`."""

    counter: str | None
    factor: float
    offset: float


def get_linear_form(node: Expression) -> LinearForm | None:
    match node:
        case CounterRef(counter):
            return LinearForm(counter, 1, 0)
        case Constant(value) if type(value) in (int, float) and abs(value) < MAX_MAGNITUDE:
            return LinearForm(None, 0, value)
        case Arithmetic() if (left := get_linear_form(node.left)) and (right := get_linear_form(node.right)):
            form = _combine_forms(left, right, node.operator)
            return form if form and _is_in_range(form) else None
    return None


def _combine_forms(left: LinearForm, right: LinearForm, operator: str) -> LinearForm | None:
    counter = left.counter or right.counter
    if operator == "*" and None in (left.counter, right.counter):
        factor = left.factor * right.offset + right.factor * left.offset
        return LinearForm(counter, factor, left.offset * right.offset)
    if operator in ("+", "-") and right.counter in (None, counter):
        sign = 1 if operator == "+" else -1
        return LinearForm(counter, left.factor + sign * right.factor, left.offset + sign * right.offset)
    return None


def _is_in_range(form: LinearForm) -> bool:
    factor_in_range = not form.factor or 1 / MAX_MAGNITUDE < abs(form.factor) < MAX_MAGNITUDE
    return factor_in_range and abs(form.offset) < MAX_MAGNITUDE


def is_exact_float(number: float) -> bool:
    """Return whether `number` is a multiple of 1/64, so that sums of such numbers do not round."""
    return number * 64 % 1 == 0
