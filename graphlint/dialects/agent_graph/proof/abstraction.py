"""A star reduced to the nodes that a policy names, so that the search does not depend on the number of workers."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from graphlint.model import Abstraction, Machine, Move, Refused, Undecided
from graphlint.source import quote_value

from ..machine.star import SETTLE_LABELS, SPAWN, SPAWN_LEAN, STEER, StarMachine

_ENDING_LABELS = ("stop", "submit", "throw", "abort", "timeout", "turn")
_CONTINUING_LABELS = ("turn", "burn", "over-cap", "skip-analyst")
_LABELS_WITHOUT_RESULT = ("down", "overspent")


class State(NamedTuple):
    # By observed node: its spawns and its live instances. Both stay at 1 after a spawn, unless its limit is enforced.
    counts: tuple[tuple[int, int], ...]
    triggered: frozenset[str]  # the observed analysts that a result can have triggered
    has_ended: bool = False


class StarAbstraction(Abstraction[State]):
    """Ignores the budget, the pages and the other nodes, so it has every run of the runtime.

    It keeps three facts: a node reports only after its spawn, an analyst is spawned only after a result of one of
    its workers, and with `enforces_limits` a node is spawned no more often than the caps allow, and settles once
    for each spawn.
    """

    def __init__(self, machine: StarMachine, observed: Collection[str], enforces_limits: bool = False) -> None:
        self._machine, self._observed, self._enforces_limits = machine, frozenset(observed), enforces_limits
        # `StarMachine.moves` lists the pages in one order only, so with several a search of it would prove nothing.
        self.exact_machine = None if machine.last_page else machine
        self._nodes = sorted(self._observed - {machine.root})
        self._spawn_limits: dict[str, float] = dict.fromkeys(self._nodes, 0)
        triggered: set[str] = set()
        for worker, cap in zip(machine.workers, machine.caps, strict=True):
            for node in (worker, *machine.analysts[worker]):
                if node in self._spawn_limits:
                    self._spawn_limits[node] += cap
            if worker not in self._observed:
                triggered.update(self._observed.intersection(machine.analysts[worker]))
        self._root_moves = [Move(machine.root, label, 0, data=True) for label in _ENDING_LABELS]
        self._root_moves += [Move(machine.root, label, 0, data=False) for label in _CONTINUING_LABELS]
        if machine.last_page:
            self._root_moves.append(Move(machine.root, "next", 0, data=False))
        self.start = State(((0, 0),) * len(self._nodes), frozenset(triggered))

    def moves(self, state: State) -> Sequence[Move]:
        """The `data` of a move of the root is whether it ends the run."""
        if state.has_ended:
            return ()
        moves: list[Move] = []
        for node, (spawn_count, live_count) in zip(self._nodes, state.counts, strict=True):
            is_worker, limit = node in self._machine.worker_indices, self._spawn_limits[node]
            if limit > (spawn_count if self._enforces_limits else 0):
                if is_worker:
                    moves += Move(node, SPAWN), Move(node, SPAWN_LEAN)
                elif node in state.triggered:
                    moves.append(Move(node, SPAWN))
            if live_count:
                moves += [Move(node, label, 0) for label in SETTLE_LABELS]
                if is_worker:
                    moves.append(Move(node, STEER, 0))
        return moves + self._root_moves

    def apply(self, state: State, move: Move) -> State:
        if move.node == self._machine.root:
            return state._replace(has_ended=move.data)
        if move.label == STEER:
            return state
        counts, triggered, index = list(state.counts), state.triggered, self._nodes.index(move.node)
        spawn_count, live_count = counts[index]
        if not self._enforces_limits or self._spawn_limits[move.node] == math.inf:
            counts[index] = 1, 1
        elif move.cost:
            counts[index] = spawn_count + 1, live_count + 1
        else:
            counts[index] = spawn_count, live_count - 1
        if not move.cost and move.label not in _LABELS_WITHOUT_RESULT:
            triggered |= self._observed.intersection(self._machine.analysts.get(move.node, ()))
        return State(tuple(counts), triggered)

    def outcome(self, state: State) -> str | None:
        return "ended" if state.has_ended else None

    def concretize_run(self, moves: Sequence[Move], must_finish: bool) -> list[Move] | Machine[Any]:
        machine, builder = self._machine, _RunBuilder(self._machine, self._observed)
        try:
            for move in moves:
                builder.add_observed_move(move)
        except Refused:
            pass
        else:
            if builder.state.outcome or not must_finish:
                return builder.moves
        if not self._enforces_limits:
            return StarAbstraction(machine, self._observed, enforces_limits=True)
        if self.exact_machine is None:
            raise Undecided(f"a run through {quote_value(moves[-1].node)} could be neither confirmed nor ruled out")
        return self.exact_machine


class _RunBuilder:
    """Adds the moves of unobserved nodes that each observed move needs. Raises `Refused` if it finds none."""

    def __init__(self, machine: StarMachine, observed: frozenset[str]) -> None:
        self._machine, self._observed = machine, observed
        self.state = machine.start
        self.moves: list[Move] = []

    def add_observed_move(self, move: Move) -> None:
        if move.cost and move.node not in self._machine.worker_indices:
            self._run_unobserved_nodes(until_analyst=move.node)
            if not self.state.triggers:
                self._trigger_analyst(move.node)
        else:
            self._run_unobserved_nodes()
            self._select_page(move.node)
        self._apply_move(move.node, move.label)

    def _apply_move(self, node: str, label: str | None) -> None:
        machine = self._machine
        move = machine.move(self.state, node, label)
        # `move` also accepts what the caps forbid. Of the unlisted moves, only those that paging omits obey them.
        is_on_other_page = machine.last_page and (label in SETTLE_LABELS or (label == SPAWN and move.cost))
        if not is_on_other_page and move not in machine.moves(self.state):
            raise Refused(f"{quote_value(node)} may not report {quote_value(label)} here")
        self.state = machine.apply(self.state, move)
        self.moves.append(move)

    def _select_page(self, node: str) -> None:
        """Advance to the page that lists the moves of `node`, which for the root is the last."""
        machine = self._machine
        page = machine.last_page if node == machine.root else machine.get_page(node)
        while self.state.page < page:
            self._apply_move(machine.root, "next")

    def _run_unobserved_nodes(self, until_analyst: str | None = None) -> None:
        """Start the pending analysts and settle the unobserved instances, until `until_analyst` is next."""
        while self.state.triggers or not self._observed.issuperset(self.state.live):
            moves = self._machine.moves(self.state)
            if moves[0].step == (until_analyst, SPAWN):
                return
            # `moves` starts with the spawn or skip of a pending analyst, or else with each live node's "done".
            move = next((move for move in moves if move.node not in self._observed), None)
            if move is None or not (self.state.triggers or move.label == "done"):
                raise Refused(f"{quote_value(moves[0].node)} must move first")
            self._apply_move(move.node, move.label)

    def _trigger_analyst(self, analyst: str) -> None:
        machine = self._machine
        workers = [
            worker
            for index, worker in enumerate(machine.workers)
            if analyst in machine.analysts[worker]
            and worker not in self._observed
            and machine.is_below_cap(self.state, index)
        ]
        if not workers:
            raise Refused(f"no worker can trigger {quote_value(analyst)}")
        worker = min(workers, key=lambda worker: machine.get_page(worker) < self.state.page)
        self._select_page(worker)
        self._apply_move(worker, machine.get_spawn_label(self.state.pool))
        self._run_unobserved_nodes(until_analyst=analyst)
