"""Evaluation of a condition, for one set of signal values or for all of them."""

import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from itertools import product

from graphlint.model import list_boundary_values

from .signals import DEFAULT_VALUES, ITERATIONS, MAX_SCORE, MIN_SCORE, SCORE, SignalValues, Value
from .until import Comparison, Group, Term, Until

_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}


def _evaluate_comparison(comparison: Comparison, value: Value) -> bool:
    return value is not None and _OPERATORS[comparison.operator](value, comparison.value)


def evaluate_term(term: Term, signals: Mapping[str, Value]) -> bool:
    if isinstance(term, Group):
        return any(all(evaluate_term(child, signals) for child in clause) for clause in term.clauses)
    return isinstance(term, Comparison) and _evaluate_comparison(term, signals.get(term.signal))


class TruthTable:
    """The truth table of `until`, in which `free_signals` take any value and the others have their defaults.

    A row gives one value to each signal that is read. A signal is compared only with literals, so one value from each
    interval between them decides the condition for all values. Likewise each of `pass_numbers` represents the passes
    up to the next. A set of rows is a bit mask, so one evaluation covers all rows.
    """

    def __init__(self, until: Until, free_signals: Collection[str], clamps_score: bool = True) -> None:
        literals: dict[str, list[float]] = {}
        for comparison in until.comparisons:
            literals.setdefault(comparison.signal, []).append(comparison.value)
        pass_boundaries = list_boundary_values(literals.get(ITERATIONS, ()), low=1, whole=True)
        self.pass_numbers = [int(number) for number in pass_boundaries]
        domains = []
        for signal, default in DEFAULT_VALUES.items():
            if signal in literals:
                values = _list_values(signal, literals[signal], clamps_score) if signal in free_signals else [default]
                domains.append([(signal, value) for value in values])
        self._rows: list[SignalValues] = list(product(*domains))
        self.all_rows = (1 << len(self._rows)) - 1
        columns: dict[str, dict[Value, int]] = {signal: {} for signal in literals}
        for index, row in enumerate(self._rows):
            for signal, value in row:
                columns[signal][value] = columns[signal].get(value, 0) | 1 << index
        self._comparison_rows = {
            term: _merge_masks(
                rows for value, rows in columns[term.signal].items() if _evaluate_comparison(term, value)
            )
            for term in until.comparisons
        }

    def select_rows(self, terms: Iterable[Term], pass_number: int) -> int:
        """Return the mask of the rows in which all `terms` are true on pass `pass_number`."""
        rows = self.all_rows
        for term in terms:
            if isinstance(term, Group):
                rows &= _merge_masks([self.select_rows(clause, pass_number) for clause in term.clauses])
            elif isinstance(term, Comparison) and term.signal != ITERATIONS:
                rows &= self._comparison_rows[term]
            elif not evaluate_term(term, {ITERATIONS: pass_number}):
                return 0
        return rows

    def find_first_possible_pass(self, terms: Sequence[Term]) -> int | None:
        """Return the first pass on which all `terms` are true in some row."""
        return next((number for number in self.pass_numbers if self.select_rows(terms, number)), None)

    def find_first_certain_pass(self, terms: Sequence[Term]) -> int | None:
        """Return the first pass on which all `terms` are true in every row."""
        return next((number for number in self.pass_numbers if self.select_rows(terms, number) == self.all_rows), None)

    def get_witness(self, rows: int) -> SignalValues | None:
        """Return the last row in the mask `rows`, or None if it is empty."""
        return self._rows[rows.bit_length() - 1] if rows else None


def _list_values(signal: str, literals: list[float], clamps_score: bool) -> Sequence[Value]:
    if signal == SCORE:
        return list_boundary_values(literals, MIN_SCORE, MAX_SCORE) if clamps_score else list_boundary_values(literals)
    # An atom that throws emits nothing, so a signal with no default can be absent even if the stage has its source.
    return (None, False, True) if DEFAULT_VALUES[signal] is None else (False, True)


def _merge_masks(masks: Iterable[int]) -> int:
    return reduce(operator.or_, masks, 0)
