"""Logical defects of an `until`.

Every signal is free here, so that a signal with no source in its stage is not reported a second time.
"""

from typing import NamedTuple

from ..syntax.signals import DEFAULT_VALUES, PROTOTYPE_NAMES
from ..syntax.truth_table import TruthTable
from ..syntax.until import Clause, Group, LimitError, Until, parse_until


class ConditionDefects(NamedTuple):
    """A part of a condition is a whole clause, or a single term if that term alone is the cause."""

    unsatisfiable_parts: tuple[Clause, ...] = ()
    late_parts: tuple[tuple[Clause, int], ...] = ()  # each with its first true pass, which is above the ceiling
    immediate_part: Clause | None = None  # true on the first pass for all signal values
    lacks_bound: bool = False  # no pass up to the ceiling is certain to be the last, for no reason above


def find_condition_defects(until: Until, ceiling: int) -> ConditionDefects:
    """Return the defects of `until`, or none if one of its terms already has a syntax finding."""
    if until.invalid_terms or any(term.literal == "" or term.signal in PROTOTYPE_NAMES for term in until.comparisons):
        return ConditionDefects()
    table, root = TruthTable(until, DEFAULT_VALUES), until.root
    false_parts = [part for clause in root.clauses for part in _find_false_parts(table, clause, ceiling)]
    unsatisfiable = tuple(part for part, first_pass in false_parts if first_pass is None)
    late = tuple((part, first_pass) for part, first_pass in false_parts if first_pass is not None)
    bound = table.find_first_certain_pass([root])
    if bound == 1:
        tautologies = (clause for clause in root.clauses if table.select_rows(clause, 1) == table.all_rows)
        return ConditionDefects(unsatisfiable, late, next(tautologies, (root,)))
    return ConditionDefects(unsatisfiable, late, lacks_bound=not false_parts and (bound is None or bound > ceiling))


def is_defect_free(text: str, ceiling: int) -> bool:
    """Return whether the condition `text`, which a fix would write, has no defect."""
    try:
        return find_condition_defects(parse_until(text), ceiling) == ConditionDefects()
    except LimitError:
        return False


def _find_false_parts(table: TruthTable, clause: Clause, ceiling: int) -> list[tuple[Clause, int | None]]:
    """Return the smallest parts of `clause` that are false up to pass `ceiling`, each with its first true pass."""
    parts: list[tuple[Clause, int | None]] = []
    for term in clause:
        if isinstance(term, Group):
            parts += [part for nested in term.clauses for part in _find_false_parts(table, nested, ceiling)]
        elif len(clause) > 1:
            parts += _find_false_parts(table, (term,), ceiling)
    first_pass = table.find_first_possible_pass(clause)
    if first_pass is None:
        # No ceiling satisfies the clause, so its late parts are not the cause.
        return [(part, None) for part, part_pass in parts if part_pass is None] or [(clause, None)]
    if not parts and first_pass > ceiling:
        return [(clause, first_pass)]
    return parts
