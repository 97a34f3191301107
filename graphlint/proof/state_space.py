"""The explicit state graph of a `Machine`."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

from graphlint.model import Machine, Move, Step, find_sccs

MAX_STATES = 200_000
_MOVES_PER_STATE = 8  # the move limit, as a multiple of the state limit
_MAX_COUNT_OPERATIONS = 2_000_000


class LazyStateSpace:
    """The states of `machine` by live key, expanded on demand, so that several searches share them."""

    def __init__(self, machine: Machine[Any]) -> None:
        self.machine = machine
        self.states = [machine.start]
        self._indices: dict[Hashable, int] = {machine.get_live_key(machine.start): 0}
        self._transitions: dict[int, list[tuple[Move, int]]] = {}

    def get_transitions(self, index: int) -> list[tuple[Move, int]]:
        """Return each move from the state at `index`, with the index of its target."""
        if (transitions := self._transitions.get(index)) is None:
            machine, states, state = self.machine, self.states, self.states[index]
            transitions = []
            for move in machine.moves(state):
                successor = machine.apply(state, move)
                target = self._indices.setdefault(machine.get_live_key(successor), len(states))
                if target == len(states):
                    states.append(successor)
                transitions.append((move, target))
            self._transitions[index] = transitions
        return transitions


class StateSpace:
    """The states that are reachable by `allowed` moves, indexed breadth first. States with equal keys are merged.
    `get_key` replaces `machine.key`.

    Enumeration stops at `limit` states. `complete` is then false, and the unexpanded states have no exits.
    """

    def __init__(
        self,
        machine: Machine[Any],
        limit: int = MAX_STATES,
        allowed: Callable[[Move], bool] | None = None,
        get_key: Callable[[Any], Hashable] | None = None,
    ) -> None:
        get_key = get_key or machine.key
        self.states = [machine.start]
        self.exits: list[list[tuple[Move, int]]] = []  # by state: each move with the index of its target
        self._parents: list[tuple[int, Move] | None] = [None]
        state_indices = {get_key(machine.start): 0}
        remaining_moves = _MOVES_PER_STATE * limit
        for index, state in enumerate(self.states):
            if len(self.states) > limit or remaining_moves < 0:
                break
            exits = []
            for move in filter(allowed, machine.moves(state)):
                successor = machine.apply(state, move)
                target = state_indices.setdefault(get_key(successor), len(self.states))
                if target == len(self.states):
                    self.states.append(successor)
                    self._parents.append((index, move))
                exits.append((move, target))
            self.exits.append(exits)
            remaining_moves -= len(exits)
        self.complete = len(self.exits) == len(self.states)
        self.exits += [[] for _ in range(len(self.states) - len(self.exits))]
        self.outcomes = [machine.outcome(state) for state in self.states]

    @cached_property
    def sccs(self) -> list[list[int]]:
        """The strongly connected components, in reverse topological order."""
        return find_sccs([0], self.list_successors)

    @cached_property
    def unattended_sccs(self) -> list[list[int]]:
        """As `sccs`, without the moves at a human gate."""
        return find_sccs(range(len(self.states)), self.list_unattended_successors)

    def build_run(self, index: int) -> list[Step]:
        """Return a shortest run to the state at `index`."""
        steps = []
        while parent := self._parents[index]:
            index, move = parent
            steps.append(move.step)
        return steps[::-1]

    def list_successors(self, index: int) -> list[int]:
        return [target for _, target in self.exits[index]]

    def list_unattended_successors(self, index: int) -> list[int]:
        return [target for move, target in self.exits[index] if not move.asks]

    def count_events[Event: Hashable](
        self, events: Sequence[Event], list_events: Callable[[Any, Move], Iterable[Event]]
    ) -> dict[Event, int | None]:
        """Return the most occurrences of each of `events` in one run; None if there is no limit.

        `list_events(state, move)` gives the events of a move. The result is empty if the space is incomplete or too
        large. An event on a move within an SCC can repeat indefinitely; any other count is a longest path in the
        DAG of SCCs.
        """
        if not self.complete or len(events) * sum(map(len, self.exits)) > _MAX_COUNT_OPERATIONS:
            return {}
        columns = {event: column for column, event in enumerate(events)}
        unlimited_columns: set[int] = set()
        counts_by_state: dict[int, list[int]] = {}  # holds the states of the SCCs that are finished
        for scc in self.sccs:
            counts = [0] * len(events)
            for index in scc:
                for move, target in self.exits[index]:
                    move_columns = [
                        columns[event] for event in list_events(self.states[index], move) if event in columns
                    ]
                    if target not in counts_by_state:
                        unlimited_columns.update(move_columns)
                        continue
                    target_counts = counts_by_state[target].copy()
                    for column in move_columns:
                        target_counts[column] += 1
                    counts = list(map(max, counts, target_counts, strict=True)) if any(counts) else target_counts
            counts_by_state.update(dict.fromkeys(scc, counts))
        return {
            event: None if column in unlimited_columns else counts_by_state[0][column]
            for event, column in columns.items()
        }

    def count_node_executions(self, node_ids: Sequence[str]) -> dict[str, int | None]:
        """As `count_events`. A move that costs a step executes its node and its parallel members."""
        return self.count_events(node_ids, lambda _, move: (move.node, *move.members) if move.cost else ())
