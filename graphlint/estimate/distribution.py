"""The probability distribution of a run's total cost.

Probability mass flows through the chain in topological order, tagged with the cost so far. Wherever all the mass of
the unfinished runs is at one state, what came before is independent of what follows. The part before is then set
aside as a `_Segment`, and the segments are convolved pairwise at the end, so consecutive loops cost n log n.
A call convolves the mass with the distribution of the callee, for each of its outcomes.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import batched
from typing import NamedTuple

from .chain import ChainTooLargeError, WorkLimit
from .solution import SolvedGraph
from .state_graphs import StateGraph

type Distribution = dict[int, float]  # scaled cost -> probability

# Far below what can move a percentile, which is compared with a tolerance of `_TOLERANCE`.
_NEGLIGIBLE_MASS = 1e-17
_TOLERANCE = 1e-11
_ANY_OUTCOME = ""
_PRODUCTS_PER_OPERATION = 30  # on a grid, compared with adding to a dictionary
_FIXED_POINT_ONE = 2**63
_DIGIT_BYTES = 16  # holds a product of two fixed-point probabilities
# The mass in a cycle takes over 20 times its mean stay to become negligible, and a visit is at least 5 operations.
_MIN_OPERATIONS_PER_REVISIT = 100
_GRID_SIZE = 512
_MAX_RELATIVE_ROUNDING = 0.002


class _Segment(NamedTuple):
    passing: Distribution  # the runs that go on to the next segment
    ending: Mapping[str, Distribution]  # the runs that end within this one, by outcome


class DistributionSolver:
    """Computes the distribution of the sum of `Transition.costs[column]`. Raises `ChainTooLargeError`.

    Runs that never end have no mass in it. `is_rounded` says whether a convolution was too large to be exact.
    """

    def __init__(self, column: int, max_operations: int) -> None:
        self.is_rounded = False
        self._column, self._max_operations = column, max_operations
        self._work = WorkLimit(max_operations)
        self._by_outcome: dict[StateGraph, Mapping[str, Distribution]] = {}

    def compute_distribution(self, solutions: Sequence[SolvedGraph]) -> Distribution:
        """`solutions` has each graph after those that it calls, and so the root last."""
        for solution in solutions:
            segments = self._split_into_segments(solution, is_root=solution is solutions[-1])
            while len(segments) > 1:
                segments = [self._join_segments(pair) for pair in batched(segments, 2, strict=False)]
            self._by_outcome[solution.graph] = segments[0].ending
        return self._by_outcome[solutions[-1].graph].get(_ANY_OUTCOME, {})

    def _split_into_segments(self, solution: SolvedGraph, is_root: bool) -> list[_Segment]:
        graph, chain = solution.graph, solution.chain
        if _MIN_OPERATIONS_PER_REVISIT * (sum(solution.visits) - len(solution.visits)) > self._work.remaining:
            raise ChainTooLargeError
        segments = []
        frontier: dict[int, Distribution] = {0: {0: 1.0}}
        ending: dict[str, Distribution] = {}
        for scc in chain.sccs:
            if len(frontier) == 1 and len(passing := next(iter(frontier.values()))) > 1:
                segments.append(_Segment(passing, ending))
                frontier, ending = {state: {0: 1.0} for state in frontier}, {}
            # One pass empties an acyclic component. A cyclic one loses a share of its mass in each.
            while pending_states := [state for state in scc if state in frontier]:
                for state in pending_states:
                    mass = frontier.pop(state)
                    if outcome := graph.get_outcome(state):
                        _add_shifted(ending, _ANY_OUTCOME if is_root else outcome, mass)
                    elif state not in chain.recurrent_states:
                        self._propagate_mass(solution, state, mass, frontier)
        return [*segments, _Segment({}, ending)]

    def _propagate_mass(
        self, solution: SolvedGraph, state: int, mass: Distribution, frontier: dict[int, Distribution]
    ) -> None:
        transitions, callee = solution.chain.transitions[state], solution.graph.get_callee(state)
        if len(transitions) > 1:
            mass = _drop_negligible(mass)
        self._work.consume_operations((len(mass) + 4) * len(transitions))
        for transition in transitions if mass else ():
            if callee is None:
                _add_shifted(frontier, transition.target, mass, transition.costs[self._column], transition.probability)
            elif returning := self._convolve_distributions(
                mass, self._by_outcome[callee].get(transition.move.label or "", {})
            ):
                _add_shifted(frontier, transition.target, returning)

    def _join_segments(self, pair: Sequence[_Segment]) -> _Segment:
        if len(pair) == 1:
            return pair[0]
        first, second = pair
        ending = {outcome: self._convolve_distributions(first.passing, mass) for outcome, mass in second.ending.items()}
        for outcome, mass in first.ending.items():
            _add_shifted(ending, outcome, mass)
        return _Segment(self._convolve_distributions(first.passing, second.passing), ending)

    def _convolve_distributions(self, first: Distribution, second: Distribution) -> Distribution:
        """Return the distribution of the sum of two independent totals."""
        if not (first and second):
            return {}
        spacing = math.gcd(*_list_offsets(first), *_list_offsets(second)) or 1
        sparse_cost, dense_cost = len(first) * len(second), _count_grid_operations(first, second, spacing)
        cost = min(sparse_cost, dense_cost)
        if cost > self._work.remaining and not self.is_rounded:
            self.is_rounded, self._work = True, WorkLimit(self._max_operations)
        if self.is_rounded and sparse_cost > _GRID_SIZE:
            spacing *= max(1, _choose_grid_spacing(first, second) // spacing)
            cost = dense_cost = _count_grid_operations(first, second, spacing)
        self._work.consume_operations(cost)
        if cost == dense_cost:
            return _drop_negligible(_convolve_on_grid(first, second, spacing))
        return _drop_negligible(_convolve_sparse(first, second))


def _convolve_sparse(first: Distribution, second: Distribution) -> Distribution:
    shorter, longer = sorted((first, second), key=len)
    totals: dict[None, Distribution] = {}
    for offset, probability in shorter.items():
        _add_shifted(totals, None, longer, offset, probability)
    return totals[None]


def _list_offsets(mass: Distribution) -> list[int]:
    least = min(mass)
    return [value - least for value in mass]


def _count_grid_operations(first: Distribution, second: Distribution, spacing: int) -> int:
    first_size, second_size = ((max(mass) - min(mass)) // spacing + 2 for mass in (first, second))
    return first_size * second_size // _PRODUCTS_PER_OPERATION + 8 * (first_size + second_size)


def _choose_grid_spacing(first: Distribution, second: Distribution) -> int:
    """Return a spacing that gives the sum `_GRID_SIZE` values, or a finer one if that would blur its median."""
    value_range = sum(max(mass) - min(mass) for mass in (first, second))
    median = sum(find_percentile(mass, 50 * sum(mass.values())) or 0 for mass in (first, second))
    return min(value_range // _GRID_SIZE, median // round(1 / _MAX_RELATIVE_ROUNDING))


def _round_to_grid(mass: Distribution, spacing: int) -> list[float]:
    """Return the probability at each multiple of `spacing` above the least value.

    A value between two grid points is divided between them such that the mean stays the same.
    """
    offsets = _list_offsets(mass)
    grid = [0.0] * (max(offsets) // spacing + 2)
    for offset, probability in zip(offsets, mass.values(), strict=True):
        index, remainder = divmod(offset, spacing)
        upper_share = probability * (remainder / spacing)
        grid[index] += probability - upper_share
        grid[index + 1] += upper_share
    return grid


def _pack_grid(grid: Sequence[float]) -> int:
    """Return the integer whose digits are the probabilities of `grid` in fixed point, least significant first."""
    digits = [round(probability * _FIXED_POINT_ONE).to_bytes(_DIGIT_BYTES, "little") for probability in grid]
    return int.from_bytes(b"".join(digits), "little")


def _convolve_on_grid(first: Distribution, second: Distribution, spacing: int) -> Distribution:
    """The digits of a product are the convolution of those of its factors. They sum to at most 1, so none carries."""
    first_grid, second_grid = _round_to_grid(first, spacing), _round_to_grid(second, spacing)
    length, least = len(first_grid) + len(second_grid), min(first) + min(second)
    product = (_pack_grid(first_grid) * _pack_grid(second_grid)).to_bytes(length * _DIGIT_BYTES, "little")
    digits = (product[start : start + _DIGIT_BYTES] for start in range(0, len(product), _DIGIT_BYTES))
    scale = 1 / _FIXED_POINT_ONE**2
    return {least + index * spacing: int.from_bytes(digit, "little") * scale for index, digit in enumerate(digits)}


def _add_shifted[Key](
    totals: dict[Key, Distribution], key: Key, mass: Distribution, offset: int = 0, factor: float = 1.0
) -> None:
    """Add `mass` to `totals[key]`, with `offset` added to each value and each probability multiplied by `factor`."""
    if (total := totals.get(key)) is None:
        totals[key] = {value + offset: probability * factor for value, probability in mass.items()}
        return
    get_probability = total.get
    for value, probability in mass.items():
        value += offset
        total[value] = get_probability(value, 0.0) + probability * factor


def _drop_negligible(mass: Distribution) -> Distribution:
    return {value: probability for value, probability in mass.items() if probability > _NEGLIGIBLE_MASS}


def find_cost_ratios(solutions: Sequence[SolvedGraph], column_count: int) -> dict[int, int]:
    """Map each column whose costs are a fixed multiple of the steps to that factor. It needs no solving of its own."""
    chains = (solution.chain for solution in solutions)
    costs = {transition.costs for chain in chains for outgoing in chain.transitions for transition in outgoing}
    single_step = next((amounts for amounts in costs if amounts[0] == 1), None)
    if single_step is None:
        return {}
    return {
        column: single_step[column]
        for column in range(1, column_count)
        if single_step[column] and all(amounts[column] == amounts[0] * single_step[column] for amounts in costs)
    }


def find_percentile(distribution: Mapping[int, float], percent: float) -> int | None:
    """Return the least value whose cumulative probability reaches `percent`, or None if none does."""
    cumulative = 0.0
    for value in sorted(distribution):
        cumulative += distribution[value]
        if cumulative >= percent / 100 - _TOLERANCE:
            return value
    return None
