"""The invariants of states and transitions, checked while the state graph is built on demand.

A `Machine` is pure, so each state and transition is computed and checked once, and then served from the cache.
"""

from collections.abc import Hashable, Sequence
from typing import Any

from graphlint.model import Bound, Graph, Machine, Move, Refused, Step
from graphlint.source import quote_value

from .results import Violation

# The cache is emptied between runs once its entries exceed this weight: about 60 MB.
MAX_CACHE_WEIGHT = 1_500_000
# The weight of a state, beside the `work` of its moves. It approximates both memory and time.
_STATE_WEIGHT = 16
_MAX_CONDITION_WEIGHT = 128
# Contract checks test the machine's implementation, not the graph, and they read a whole state. They run on each of
# the first transitions and on a sample of the rest, and the sample is sparser on a large graph.
_FULLY_CHECKED_TRANSITIONS = 1_000
_SAMPLING_INTERVAL = 64
_NODES_PER_INTERVAL = 24
_UNKNOWN_LABEL = "\0unknown label"


class CachedState:
    __slots__ = ("is_finished", "key", "moves", "outcome", "state", "successors", "violation")

    def __init__(
        self, state: Any, key: Hashable, moves: Sequence[Move], outcome: str | None, violation: Violation | None
    ) -> None:
        self.state, self.key, self.moves = state, key, moves
        self.outcome, self.violation = outcome, violation
        self.successors: list[CachedState | None] = [None] * len(moves)  # by move index, once computed
        self.is_finished = False


def check_bounds(machine: Machine[Any], state: Any, bounds: Sequence[Bound]) -> Violation | None:
    """Check `bounds`, which are those of the move about to be made from `state`."""
    for bound in bounds:
        if bound.counter is not None and (count := machine.counter(state, bound.counter)) >= bound.limit:
            step = f"{quote_value(bound.node)} reports {quote_value(bound.label)}"
            return Violation("bounds-hold", f"{step} with the counter at {count}; the bound is {bound.limit}")
    return None


def check_state(machine: Machine[Any], state: Any, outcome: str | None) -> Violation | None:
    """Check the dialect's own invariants, and that the graph has not caused a runtime error."""
    for name, message in machine.breaches(state):
        return Violation(name, message)
    if outcome is not None and (cause := machine.get_error(state)) is not None:
        return Violation("no-graph-error", f"the run ends in {quote_value(outcome)}: {cause}")
    return None


class InvariantChecker:
    def __init__(self, graph: Graph, machine: Machine[Any]) -> None:
        self.machine = machine
        self.missed_edges = {index for index, edge in enumerate(graph.edges) if edge.taken}
        self.total_weight = 0  # of every state computed so far
        self.bounds: dict[tuple[str, str | None], list[Bound]] = {}
        for bound in graph.bounds:
            self.bounds.setdefault(Step(bound.node, bound.label), []).append(bound)
        self._check_interval = 1 + len(graph.nodes) // _NODES_PER_INTERVAL
        # Where routes are chosen by conditions and not by labels, a state holds the values that they read.
        condition_count = 0 if graph.routing else sum(1 for edge in graph.edges if edge.condition)
        self._state_weight = _STATE_WEIGHT + min(condition_count, _MAX_CONDITION_WEIGHT)
        self._transition_count = 0
        self._next_contract_check = 0  # a transition count
        self._states: dict[Any, CachedState] = {}
        self._start: CachedState | None = None
        self._eviction_weight = 0  # the `total_weight` at which the cache is full

    def start_run(self) -> CachedState:
        """Return the start state, after emptying the cache if it is full."""
        if self._start is None or self.total_weight > self._eviction_weight:
            self.clear_cache()
            self._eviction_weight = self.total_weight + MAX_CACHE_WEIGHT
            self._start = self._add_state(self.machine.start, checks_contract=True)
        return self._start

    def clear_cache(self) -> None:
        """Free the states. Those on a cycle are left to the garbage collector."""
        self._start = None
        self._states.clear()

    def compute_successor(self, source: CachedState, move_index: int) -> CachedState:
        """Apply and check the move at `move_index`, and store its target in `source.successors`."""
        machine, move = self.machine, source.moves[move_index]
        self._transition_count += 1
        if checks_contract := self._transition_count >= self._next_contract_check:
            is_sampling = self._transition_count >= _FULLY_CHECKED_TRANSITIONS
            self._next_contract_check += self._check_interval * (_SAMPLING_INTERVAL if is_sampling else 1)
        if self.missed_edges:
            self.missed_edges.difference_update(machine.edges_taken(source.state, move))
        violation = None
        try:
            state = machine.apply(source.state, move)
        except Refused as error:
            violation = Violation("offered-moves-work", f"an offered move is refused: {error}")
        else:
            if bounds := self.bounds.get((move.node, move.label)):
                violation = check_bounds(machine, source.state, bounds)
            if checks_contract and not violation:
                violation = self._check_monotonicity(source.state, state)
        if violation:
            target = CachedState(None, None, (), None, violation)
        else:
            target = self._states.get(state) or self._add_state(state, checks_contract)
        source.successors[move_index] = target
        return target

    def _add_state(self, state: Any, checks_contract: bool) -> CachedState:
        machine = self.machine
        moves, outcome = machine.moves(state), machine.outcome(state)
        violation = check_state(machine, state, outcome)
        if not violation and not moves and outcome is None:
            violation = Violation("never-stuck", "the run has not finished, and no move is available")
        if not violation and moves and checks_contract:
            violation = self._check_refusal(state, moves)
        self.total_weight += self._state_weight + sum(move.work for move in moves)
        if violation:
            moves = ()  # a run stops here
        cached = self._states[state] = CachedState(state, machine.key(state), moves, outcome, violation)
        if outcome is not None:
            cached.is_finished = machine.is_finished(state)
        return cached

    def _check_monotonicity(self, before: Any, after: Any) -> Violation | None:
        old_counters, new_counters = self.machine.counters(before), self.machine.counters(after)
        if old_counters == new_counters:
            return None
        for name, old_count in old_counters.items():
            if (new_count := new_counters.get(name, 0)) < old_count:
                message = f"the counter of {quote_value(name)} decreases from {old_count} to {new_count}"
                return Violation("counters-never-fall", message)
        return None

    def _check_refusal(self, state: Any, moves: Sequence[Move]) -> Violation | None:
        machine, node = self.machine, moves[0].node
        expected = machine.key(state), moves, dict(machine.counters(state))
        try:
            machine.apply(state, machine.move(state, node, _UNKNOWN_LABEL))
        except Refused:
            if (machine.key(state), machine.moves(state), machine.counters(state)) == expected:
                return None
            return Violation("refusal-changes-nothing", f"a refused move at {quote_value(node)} changes the state")
        return Violation("refusal-changes-nothing", f"{quote_value(node)} accepts a label that it has no edge for")
