"""Strategies for choosing a move. Uniform choice alone almost never exhausts a high loop bound."""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random

from graphlint.model import Graph, Move

# Returns the index of one of two or more moves.
type Strategy = Callable[[Sequence[Move]], int]

_NOISE_PROBABILITIES = (0.0, 0.02, 0.1, 0.3)


def choose_first(moves: Sequence[Move]) -> int:
    """Choose the default move, which a `Machine` lists first."""
    return 0


class StrategyMix:
    def __init__(self, graph: Graph, seed: int) -> None:
        self._generator = Random(str(seed))  # an integer seed would lose its sign
        self.draw_fraction = self._generator.random
        positions = {node.id: index for index, node in enumerate(graph.nodes)}
        self._loop_steps = {(bound.node, bound.label) for bound in graph.bounds if bound.node in positions} | {
            (edge.source, edge.label)
            for edge in graph.edges
            if edge.kind == "route" and positions.get(edge.target, len(positions)) <= positions.get(edge.source, 0)
        }
        self._loop_labels = {label for _, label in self._loop_steps}  # rejects most moves without building a step
        self._choice_counts: dict[tuple[str, str | None], int] = {}
        self._node_fractions: dict[str, float] = {}
        loop_strategies: list[Strategy] = [partial(self._choose_by_loop, True), partial(self._choose_by_loop, False)]
        if not self._loop_steps:
            # Without loops the two would behave like these, after scanning every move.
            loop_strategies = [self._choose_mostly_first, self._choose_uniformly]
        self.base_strategies: list[Strategy] = [
            self._choose_uniformly,
            *loop_strategies,
            self._choose_least_used,
            self._choose_consistently,
            self._choose_mostly_first,
        ]

    def draw_strategies(self) -> list[Strategy]:
        """Return the base strategies in random order, each with a random probability of a uniform choice."""
        strategies = [self._add_noise(strategy) for strategy in self.base_strategies]
        self._generator.shuffle(strategies)
        return strategies

    def start_run(self) -> None:
        self._node_fractions.clear()

    def _add_noise(self, strategy: Strategy) -> Strategy:
        probability, draw_fraction = self._generator.choice(_NOISE_PROBABILITIES), self.draw_fraction
        if not probability:
            return strategy
        return lambda moves: int(draw_fraction() * len(moves)) if draw_fraction() < probability else strategy(moves)

    def _choose_uniformly(self, moves: Sequence[Move]) -> int:
        return int(self.draw_fraction() * len(moves))

    def _choose_by_loop(self, takes_loops: bool, moves: Sequence[Move]) -> int:
        """Choose a move that is bounded or leads backwards if `takes_loops`, and any other move if not."""
        move_count, loop_labels = len(moves), self._loop_labels
        offset = int(self.draw_fraction() * move_count)
        for index in range(offset - move_count, offset):
            label = moves[index].label
            if (label in loop_labels and (moves[index].node, label) in self._loop_steps) is takes_loops:
                return index % move_count
        return 0 if self.draw_fraction() < 0.9 else self._choose_uniformly(moves)

    def _choose_least_used(self, moves: Sequence[Move]) -> int:
        get_count = self._choice_counts.get
        counts = [get_count((move.node, move.label), 0) for move in moves]
        index = counts.index(min(counts))
        self._choice_counts[moves[index].node, moves[index].label] = counts[index] + 1
        return index

    def _choose_consistently(self, moves: Sequence[Move]) -> int:
        """Choose the same move at a node throughout a run, which repeats any loop that the run enters."""
        return int(self._node_fractions.setdefault(moves[0].node, self.draw_fraction()) * len(moves))

    def _choose_mostly_first(self, moves: Sequence[Move]) -> int:
        return 0 if self.draw_fraction() < 0.85 else self._choose_uniformly(moves)
