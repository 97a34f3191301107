"""Breadth-first search in the product of a machine and a monitor."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple
lazy from random import Random

from graphlint.model import Machine, Move, Undecided
from graphlint.proof.call_machine import CallMachine, MoveKind
from graphlint.proof.call_sites import list_executed_nodes
from graphlint.proof.state_space import LazyStateSpace
from graphlint.source import quote_value

from .monitors import VIOLATED, AtMostMonitor, Monitor

_LISTED_MOVES_PER_TRANSITION = 4  # listing a move is cheaper than applying it

type _Trail = tuple[Move, _Trail] | None  # the moves of a run, last first


class ViolatingRun(NamedTuple):
    moves: list[Move]
    must_finish: bool  # the violation is that the run finishes after `moves`


class SearchLimits:
    """The transitions that a search may visit over all of its refinements, and the length of the runs that count.

    With `work_factor`, a transition counts as that multiple of its `Move.work`.
    """

    def __init__(self, max_work: int, work_factor: int | None = None, max_length: int | None = None) -> None:
        self._work_factor = work_factor
        self.max_work = self._remaining_work = max_work
        self.max_length = max_length

    def consume_moves(self, move: Move, count: int) -> None:
        """Charge for `count` moves that are as costly as `move`."""
        self.consume_work(count * move.work * self._work_factor if self._work_factor else count)

    def consume_work(self, amount: int) -> None:
        self._remaining_work -= amount
        if self._remaining_work < 0:
            raise Undecided(f"the search exceeded its work limit of {self.max_work:,} transitions")


class StateGraph(LazyStateSpace):
    """The monitors of one policy share the states that any of them has expanded."""

    def find_violation(self, monitor: Monitor, limits: SearchLimits) -> ViolatingRun | None:
        """Return a shortest run of the machine that violates `monitor`, or None if there is none within `limits`."""
        machine = self.machine
        # Breadth first, so an earlier visit with a monitor state at least as high covers a later one.
        highest_seen = {0: monitor.start}
        frontier: list[tuple[int, int, _Trail]] = [(0, monitor.start, None)]
        length = 0
        while frontier and length != limits.max_length:
            sources, frontier, length = frontier, [], length + 1
            for source, source_state, trail in sources:
                transitions = self.get_transitions(source)
                if transitions:
                    limits.consume_moves(transitions[0][0], len(transitions))
                for move, target in transitions:
                    if move.members and isinstance(machine, CallMachine) and move.data.kind is MoveKind.ENTER:
                        _reject_interleaved_calls(machine, monitor, move)
                    monitor_state = monitor.advance(source_state, move)
                    if monitor_state <= highest_seen.get(target, monitor.max_safe_state):
                        continue
                    highest_seen[target] = monitor_state
                    if monitor_state == VIOLATED or (
                        monitor.is_violated_at_end(monitor_state) and machine.is_finished(self.states[target])
                    ):
                        return ViolatingRun(_list_moves((move, trail)), must_finish=monitor_state != VIOLATED)
                    frontier.append((target, monitor_state, (move, trail)))
        return None


def sample_violation(machine: Machine[Any], monitor: Monitor, limits: SearchLimits) -> list[Move]:
    """Return a run that violates `monitor`, which need not be short. Raises `Undecided` if none is found.

    The first run takes the first move of each state, the second takes the last, and the others are seeded random runs.
    """
    strategies: list[Callable[[Sequence[Move]], Move]] = [itemgetter(-1), itemgetter(0)]
    random = Random(0)
    while True:
        choose_move = strategies.pop() if strategies else random.choice
        state, monitor_state, run = machine.start, monitor.start, list[Move]()
        limits.consume_work(1)
        while monitor_state > monitor.max_safe_state and (moves := machine.moves(state)):
            limits.consume_moves(moves[0], 1 + len(moves) // _LISTED_MOVES_PER_TRANSITION)
            run.append(move := choose_move(moves))
            state, monitor_state = machine.apply(state, move), monitor.advance(monitor_state, move)
            if monitor_state == VIOLATED or (monitor.is_violated_at_end(monitor_state) and machine.is_finished(state)):
                return run


def _reject_interleaved_calls(machine: CallMachine, monitor: Monitor, move: Move) -> None:
    """Raise `Undecided` if the order within the parallel step `move` matters: its calls are searched in sequence."""
    if isinstance(monitor, AtMostMonitor):
        return
    calls = machine.get_calls(move.data.frame.graph)
    calling_nodes = [node for node in list_executed_nodes(move.data.inner) if node in calls]
    observed_members = {move.data.frame.prefix + node for node in calling_nodes}
    observed_members.update(member for member in move.members if member in monitor.roles_by_node)
    if len(observed_members) > 1 or (len(calling_nodes) > 1 and monitor.resets):
        raise Undecided(f"the steps of graphs that {quote_value(move.node)} calls in parallel can interleave")


def _list_moves(trail: _Trail) -> list[Move]:
    moves = []
    while trail:
        move, trail = trail
        moves.append(move)
    return moves[::-1]
