"""Random runs through the states of a program, with a fixed seed."""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from random import Random

from .model import CUT_OFF
from .state_graphs import ProgramStates, StateGraph, Transition

_SEED = 0
_MIN_RUNS = 10
_MIN_MOVES = 10_000
_MAX_PARALLEL_WORK = 50_000
_MIN_PERCENTILE_RUNS = 30
_RUNS_BEYOND_PERCENTILE = 5
_Z_95 = 1.96


class Sample:
    """A run of more than `max_run_length` moves has the outcome `CUT_OFF`, and no totals."""

    def __init__(self, states: ProgramStates, max_run_length: int) -> None:
        self.outcomes: Counter[str] = Counter()
        self.transition_counts: Counter[Transition] = Counter()
        self.totals: list[Sequence[int]] = []  # by finished run and column
        self.run_count = 0
        self._states = states
        self._random = Random(_SEED)
        self._move_count = self._parallel_work = 0
        self._max_run_length = max_run_length

    def draw_runs(self, max_runs: int, max_moves: int, max_states: float = math.inf) -> None:
        """Add runs up to the least sample, and then until a limit is reached. `max_states` is on the known states.

        A move between known states is many times faster than a new one, so those can give a larger sample.
        A new state lists all of its moves, which are exponentially many in its parallel nodes, so that has a limit too.
        """
        while self._is_too_small() or (
            self.run_count < max_runs and self._move_count < max_moves and self._states.state_count <= max_states
        ):
            if self._parallel_work > _MAX_PARALLEL_WORK and self.run_count >= _MIN_PERCENTILE_RUNS:
                return
            previous_work = self._states.parallel_work
            path, outcome = self._draw_run()
            self._parallel_work += self._states.parallel_work - previous_work
            self.run_count += 1
            self._move_count += len(path) + 1
            self.outcomes[outcome] += 1
            self.transition_counts.update(path)
            if outcome != CUT_OFF:
                costs = [transition.costs for transition in path] or [(0,) * self._states.column_count]
                self.totals.append(list(map(sum, zip(*costs, strict=True))))

    def _is_too_small(self) -> bool:
        if self.run_count < _MIN_RUNS and not self.outcomes[CUT_OFF]:
            return True
        return self._move_count < _MIN_MOVES

    def _draw_run(self) -> tuple[list[Transition], str]:
        draw_number = self._random.random
        path: list[Transition] = []
        graph, index = self._states.root, 0
        callers: list[tuple[StateGraph, int]] = []
        returned_outcome = None
        choice: int | str
        for _ in range(self._max_run_length):
            vertex = graph.vertices[index] or graph.create_vertex(index)
            weights, transitions, callee, outcome = vertex
            if outcome:
                if not callers:
                    return path, outcome
                (graph, index), returned_outcome = callers.pop(), outcome
                continue
            if callee is None:
                choice = bisect(weights.thresholds, draw_number())
            elif returned_outcome:
                choice, returned_outcome = returned_outcome, None
            else:
                callers.append((graph, index))
                graph, index = callee, 0
                continue
            transition = transitions.get(choice) or graph.create_transition(index, vertex, choice)
            path.append(transition)
            index = transition.target
        return path, CUT_OFF

    def compute_distribution(self, column: int) -> dict[int, float]:
        counts = Counter(totals[column] for totals in self.totals)
        return {total: count / self.run_count for total, count in counts.items()}

    def compute_margin(self, column: int) -> float:
        """Return half the width of the 95% confidence interval of the mean."""
        values = [totals[column] for totals in self.totals]
        if len(values) < 2:
            return math.inf
        mean = sum(values) / len(values)
        variance = sum((value - mean) ** 2 for value in values) / (len(values) - 1)
        # The first two terms of the expansion of Student's t around the normal quantile.
        degrees = len(values) - 1
        quantile = _Z_95 + 2.37 / degrees + 2.82 / degrees**2
        return quantile * math.sqrt(variance / len(values))


def count_required_runs(percent: int) -> int:
    """Return the least sample that supports a percentile: one in which several runs lie above it."""
    return max(_MIN_PERCENTILE_RUNS, math.ceil(100 * _RUNS_BEYOND_PERCENTILE / (100 - percent)))


def compute_probability_margin(run_count: int) -> float:
    """Return the largest half width of the 95% confidence interval of a probability, which is at one half."""
    return _Z_95 / 2 / math.sqrt(run_count)
