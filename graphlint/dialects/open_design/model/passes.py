"""The possible results of each pass of a stage, and the bounds on the number of passes."""

from bisect import bisect_right
from typing import NamedTuple

from ..syntax.signals import SignalValues
from ..syntax.truth_table import TruthTable
from ..syntax.until import Until


class Witnesses(NamedTuple):
    """Signal values for which a pass meets its `until`, and for which it does not. None if there are none."""

    met: SignalValues | None
    unmet: SignalValues | None


class PassBounds:
    """A stage makes from `min_passes` to `max_passes` passes. Passes are independent, so a run attains each bound."""

    def __init__(
        self, until: Until | None, emitted_signals: frozenset[str], limit: int, clamps_score: bool = True
    ) -> None:
        self.limit = limit  # the pass after which the scheduler ends the stage unconditionally
        witnesses = {1: Witnesses((), None)}
        if until:
            table = TruthTable(until, emitted_signals, clamps_score)
            for number in table.pass_numbers:
                if number <= limit:
                    rows = table.select_rows([until.root], number)
                    witnesses[number] = Witnesses(table.get_witness(rows), table.get_witness(table.all_rows ^ rows))
        self._range_starts, self._witnesses = list(witnesses), list(witnesses.values())
        first_possible = next((number for number, (met, _) in witnesses.items() if met is not None), None)
        first_certain = next((number for number, (_, unmet) in witnesses.items() if unmet is None), None)
        self.min_passes = first_possible or limit
        self.max_passes = first_certain or limit
        self.can_converge = first_possible is not None
        self.can_exhaust_limit = first_certain is None

    def get_witnesses(self, pass_number: int) -> Witnesses:
        return self._witnesses[bisect_right(self._range_starts, pass_number) - 1]
