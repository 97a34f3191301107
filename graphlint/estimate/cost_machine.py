"""The runs of one graph of a program, with the cost of each move. A called graph has a machine of its own."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, NamedTuple

from graphlint.model import Graph, Move, Step
from graphlint.proof.call_sites import REFUSED, CallSites, list_executed_nodes
from graphlint.proof.program import Program

from .costs import CostTable
from .model import NEVER_ENDS, STUCK

SECONDS = "seconds"
_NO_OVERLAPS: frozenset[tuple[str, int]] = frozenset()


class CallStep(NamedTuple):
    """A step whose calls are in progress."""

    step: Step
    pending_nodes: tuple[str, ...]  # its nodes whose call has yet to return, once for each call
    target_index: int | None = None  # in `CallSites.targets` of the first of those, while that callee runs


class CostState(NamedTuple):
    state: Any  # of the graph's own machine; during a call, the state before the calling step
    overlaps: frozenset[tuple[str, int]] = _NO_OVERLAPS  # how long each ready node has run beside earlier steps
    call_step: CallStep | None = None
    move: Move | None = None  # of `call_step`
    halt: str | None = None  # the outcome of a callee that does not return


class CostMachine:
    """`graph` at the call depth `depth`, with `prefix` before the names of its nodes in the program.

    A step that calls is one move, and then for each call a move that selects the callee and a move whose label is the
    callee's outcome. Nodes that are ready together run together, so a step takes only the time left of its node's.
    """

    def __init__(self, program: Program, table: CostTable, graph: Graph, prefix: str, depth: int) -> None:
        assert graph.machine is not None
        self.graph, self.prefix, self.depth = graph, prefix, depth
        self.inner = graph.machine
        self.sites = CallSites(program, graph, lambda callee: callee.machine)
        self.start = CostState(self.inner.start)
        self._groups, self._table = program.groups, table
        scaled_durations = table.scaled_costs.get(SECONDS, {})
        self._has_durations = SECONDS in table.units
        self._get_duration: Callable[[str], int] = cache(lambda node: scaled_durations.get(prefix + node, 0))
        self._costs: dict[Hashable, tuple[int, ...]] = {}

    def list_moves(self, state: CostState) -> Sequence[Move]:
        """Return the moves from `state`, in which no callee may be running."""
        if state.halt:
            return ()
        if state.call_step:
            node = state.call_step.pending_nodes[0]
            return [Move(node, call.name, 0, data=index) for index, (call, _) in enumerate(self.sites.targets[node])]
        return self.sites.omit_failure_moves(self.inner.moves(state.state))

    def list_active_moves(self, state: CostState) -> Sequence[Move]:
        """Return those of `list_moves` that belong to the first node that can act; none if the run is finished."""
        if self.inner.is_finished(state.state) or not (moves := self.list_moves(state)):
            return ()
        active_node = moves[0].node
        return [move for move in moves if move.node == active_node]

    def get_callee(self, state: CostState) -> Graph | None:
        """Return the graph that is running in `state`, if any."""
        if state.call_step is None or state.call_step.target_index is None:
            return None
        return self.sites.targets[state.call_step.pending_nodes[0]][state.call_step.target_index].callee

    def get_outcome(self, state: CostState) -> str:
        """Return the outcome of a run that stops in `state`. A callee returns only if it is finished."""
        if state.halt or (self.prefix and not self.inner.is_finished(state.state)):
            return state.halt or STUCK
        return self.inner.outcome(state.state) or STUCK

    def apply_move(self, state: CostState, move: Move) -> CostState:
        if call_step := state.call_step:
            if call_step.target_index is None:
                return self._start_call(state._replace(call_step=call_step._replace(target_index=move.data)))
            return self._finish_call(state, move.label)
        if calling_nodes := self.sites.list_calling_nodes(move):
            return CostState(state.state, call_step=CallStep(move.step, calling_nodes), move=move)
        successor = self.inner.apply(state.state, move)
        if self._has_durations and (move.cost or state.overlaps):
            return CostState(successor, self._compute_overlaps(state, move, successor))
        return CostState(successor)

    def _start_call(self, state: CostState) -> CostState:
        assert state.call_step is not None and state.call_step.target_index is not None
        call, callee = self.sites.targets[state.call_step.pending_nodes[0]][state.call_step.target_index]
        if callee is None or callee.machine is None:
            return self._finish_call(state, None)
        if call.max_depth is not None and self.depth >= call.max_depth:
            return self._finish_call(state, REFUSED)
        return state

    def _finish_call(self, state: CostState, outcome: str | None) -> CostState:
        """`outcome` is None for a callee whose steps are left out."""
        inner_state, _, call_step, move, _ = state
        assert call_step is not None and call_step.target_index is not None and move is not None
        if outcome in (STUCK, NEVER_ENDS):
            return CostState(self.inner.start, halt=outcome)
        step, pending_nodes, _ = call_step
        call = self.sites.targets[pending_nodes[0]][call_step.target_index].call
        failure = self.sites.find_failure_move(self.inner, inner_state, move, call, outcome) if outcome else None
        if failure or len(pending_nodes) == 1:
            return CostState(self.inner.apply(inner_state, failure or move))
        return state._replace(call_step=CallStep(step, pending_nodes[1:]))

    def compute_key(self, state: CostState) -> Hashable:
        return self.inner.get_live_key(state.state), state.overlaps, state.call_step, state.halt

    def compute_sequential_key(self, state: CostState) -> Hashable:
        """As `compute_key`, for runs that take only the moves of `list_active_moves`."""
        pruned = self.inner.prune_sequential_state(state.state)
        return self.inner.get_live_key(pruned), state.overlaps, state.call_step, state.halt

    def list_executed_nodes(self, move: Move) -> list[str]:
        return [self.prefix + node for node in list_executed_nodes(move)]

    def compute_costs(self, state: CostState, move: Move) -> tuple[int, ...]:
        """Return the steps of `move`, and then its scaled cost in each unit of the table."""
        overlap = dict(state.overlaps).get(move.node, 0) if state.overlaps else 0
        key = move.node, move.cost, overlap, *move.members
        if key not in self._costs:
            nodes, table = self.list_executed_nodes(move), self._table
            amounts = (
                self._compute_duration(move, overlap)
                if unit == SECONDS
                else sum(table.scaled_costs[unit].get(node, 0) for node in nodes)
                for unit in table.units
            )
            self._costs[key] = move.cost, *amounts
        return self._costs[key]

    def _compute_duration(self, move: Move, overlap: int) -> int:
        if not move.cost:
            return 0
        if self.prefix + move.node not in self._groups:
            return max(map(self._get_duration, list_executed_nodes(move))) - overlap
        # Repeats of one member of a group are the items of a for-each, whose concurrency is not known, so they add up.
        member_times = (self._get_duration(member) * count for member, count in Counter(move.members).items())
        return self._get_duration(move.node) + max(member_times, default=0) - overlap

    def _compute_overlaps(self, state: CostState, move: Move, successor: Any) -> frozenset[tuple[str, int]]:
        overlaps = dict(state.overlaps)
        # Without a step no time passes, and every node in `overlaps` is ready.
        concurrent_nodes = set(self.inner.ready(state.state) if move.cost else overlaps) - {move.node}
        if not concurrent_nodes:
            return _NO_OVERLAPS
        concurrent_nodes.intersection_update(self.inner.ready(successor))
        elapsed = self._compute_duration(move, overlaps.get(move.node, 0))
        new_overlaps = [
            (node, min(overlaps.get(node, 0) + elapsed, self._get_duration(node))) for node in concurrent_nodes
        ]
        return frozenset([overlap for overlap in new_overlaps if overlap[1]])
