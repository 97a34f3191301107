"""Turns a run of `KitAbstraction` into a real run, by adding the moves of the nodes that it omits.

Only the ancestors of a node that must start are passed. Any other node that the runner offers first is failed, which
keeps its descendants pending, and is reset if it is needed later.
"""

from collections.abc import Sequence
from typing import NamedTuple

from graphlint.model import Move, Refused
from graphlint.model.bit_masks import build_mask, iterate_ascending

from ..machine import KitMachine, build_move, get_at_limit


class Precision(NamedTuple):
    """The masks of the nodes whose status, attempts and questions an abstraction records."""

    tracked: int = 0
    counted_attempts: int = 0
    counted_questions: int = 0

    def merge(self, other: Precision) -> Precision:
        return Precision(*(own | added for own, added in zip(self, other, strict=True)))


class SpuriousRunError(Exception):
    """No real run was found. `precisions` are additions that could explain why, the most likely first."""

    def __init__(self, *precisions: Precision) -> None:
        super().__init__()
        self.precisions = precisions


def concretize_moves(
    machine: KitMachine, observed: int, tracked: int, moves: Sequence[Move], must_finish: bool
) -> list[Move]:
    """Return a real run with the same moves at the nodes `observed` as `moves`. Raises `SpuriousRunError`."""
    builder = _RunBuilder(machine, observed, tracked)
    builder.follow_moves(moves)
    if not must_finish or builder.finish_without_halt():
        return builder.moves
    # A hidden node has to halt the run. It may have to start early: none can while a question is open, for example.
    errors = []
    for start_index in range(len(moves), -1, -1):
        builder = _RunBuilder(machine, observed, tracked)
        try:
            builder.follow_moves(moves[:start_index])
            halting_node = builder.start_hidden_node()
            builder.follow_moves(moves[start_index:])
            builder.apply_move(halting_node, "human")
        except SpuriousRunError as error:
            errors.append(error)
        else:
            return builder.moves
    raise errors[0]


class _RunBuilder:
    def __init__(self, machine: KitMachine, observed: int, tracked: int) -> None:
        self._machine, self._dag, self._observed, self._tracked = machine, machine.dag, observed, tracked
        self._has_halts = machine.runner.max_attempts is not None
        self._state = machine.start
        self.moves: list[Move] = []

    def follow_moves(self, moves: Sequence[Move]) -> None:
        for move in moves:
            node, label = self._dag.indices[move.node], move.label or ""
            if label == "start":
                self._complete_nodes(self._dag.ancestors[node])
                self._start_node(node)
            elif label in ("reset", "feedback"):
                self._reset_node(node, label)
            else:
                self.apply_move(node, label)

    def finish_without_halt(self) -> bool:
        """Return whether the run is finished. That of a bare graph is made to, by failing what is left."""
        if not self._has_halts:
            self._drain_eligible()
        return self._machine.is_finished(self._state)

    def start_hidden_node(self) -> int:
        """Start and return a hidden node: one that is offered, or else the first that could be."""
        dag, schedule = self._dag, self._state.schedule
        candidates = build_mask(self._machine.list_startable(schedule)) & ~self._tracked
        if not candidates:
            blocked = dag.collect_descendants(self._tracked & ~schedule.completed)
            settled = dag.collect_ancestors(self._tracked & schedule.started)
            candidates = self._machine.readers if schedule.running else (1 << len(dag.ids)) - 1
            candidates &= ~(self._tracked | blocked | settled)
        # The abstraction also takes the failure of an uncounted node for a halt.
        failed = schedule.started & ~schedule.completed & self._observed
        if not candidates:
            raise SpuriousRunError(Precision(counted_attempts=failed))
        node = min(iterate_ascending(candidates), key=dag.ranks.__getitem__)
        try:
            self._complete_nodes(dag.ancestors[node])
            self._start_node(node)
        except SpuriousRunError as error:
            raise SpuriousRunError(Precision(1 << node, failed), *error.precisions) from None
        return node

    def _complete_nodes(self, required: int) -> None:
        """Pass each pending or failed node of `required`, a set that includes the ancestors of its members."""
        while remaining := required & ~self._state.schedule.completed:
            ready = remaining & self._state.schedule.eligible
            node = next(iterate_ascending(ready)) if ready else self._find_failed(remaining)
            self._start_node(node)
            self.apply_move(node, "pass")

    def _find_failed(self, nodes: int) -> int:
        return next(iterate_ascending(nodes & self._state.schedule.started))

    def _start_node(self, node: int) -> None:
        if self._state.schedule.started >> node & 1:
            self._reset_node(node, "reset")
        companion = self._start_companion(node)
        while node not in (offered := self._machine.list_startable(self._state.schedule)):
            self._fail_obstacle(offered, node)
        self.apply_move(node, "start")
        if companion is not None:
            self.apply_move(companion, "fix")

    def _start_companion(self, goal: int) -> int | None:
        """If `goal` is a reader behind an observed writer, start and return another reader, which lets it overtake."""
        machine, schedule = self._machine, self._state.schedule
        writers = schedule.eligible & self._observed & ~machine.readers & ((1 << goal) - 1)
        if not writers or schedule.running or not self._dag.is_reader[goal] or machine.runner.max_readers < 2:
            return None
        candidates = machine.readers & ~self._observed & ((writers & -writers) - 1)
        # A failed reader is used again only if it can fail once more without halting the run.
        on_last_attempt = get_at_limit(self._state.attempts, (machine.runner.max_attempts or 1) - 1)
        failed = schedule.started & ~schedule.completed & ~on_last_attempt
        companion = next(iterate_ascending(candidates & schedule.eligible or candidates & failed), None)
        if companion is not None:
            self._start_node(companion)
        return companion

    def _fail_obstacle(self, offered: Sequence[int], goal: int | None) -> None:
        """Start and fail the first of `offered` that is not observed, so that the runner offers the next."""
        obstacle = next((node for node in offered if not self._observed >> node & 1), None)
        if obstacle is None or (goal is not None and obstacle > goal):
            raise self._explain_blocking(goal)
        self.apply_move(obstacle, "start")
        self.apply_move(obstacle, "fix")

    def _explain_blocking(self, goal: int | None) -> SpuriousRunError:
        """An observed node is offered before `goal`. Track `goal`, then what made that node eligible, then a reader."""
        dag, schedule = self._dag, self._state.schedule
        goal_bit = 0 if goal is None else 1 << goal
        obstacles = schedule.eligible & self._observed & (goal_bit - 1)
        settled = dag.collect_ancestors(schedule.started & self._tracked | goal_bit)
        causes = dag.collect_ancestors(obstacles) & ~settled & ~self._tracked
        last_cause = max(iterate_ascending(causes), key=dag.ranks.__getitem__, default=None)
        readers = self._machine.readers & ~self._tracked & ~settled & ~dag.collect_descendants(obstacles | goal_bit)
        masks = goal_bit, 0 if last_cause is None else 1 << last_cause, readers & -readers
        return SpuriousRunError(*map(Precision, masks))

    def _drain_eligible(self) -> None:
        while offered := self._machine.list_startable(self._state.schedule):
            self._fail_obstacle(offered, None)

    def _reset_node(self, node: int, label: str) -> None:
        if not self._has_halts:
            self._drain_eligible()  # the host can reset a node of a bare graph only when none can start
        self.apply_move(node, label)

    def apply_move(self, node: int, label: str) -> None:
        move = build_move(self._dag.ids[node], label)
        try:
            self._state = self._machine.apply(self._state, move)
        except Refused:
            raise self._explain_refusal(node, label) from None
        self.moves.append(move)

    def _explain_refusal(self, node: int, label: str) -> SpuriousRunError:
        exhausted = get_at_limit(self._state.attempts, self._machine.runner.max_attempts)
        if label in ("reset", "feedback"):
            exhausted &= (1 << node | self._dag.descendants[node]) & self._state.schedule.started
        culprit = (exhausted & self._tracked) or (exhausted & -exhausted)
        questions = Precision(counted_questions=1 << node if label == "question" else 0)
        return SpuriousRunError(questions, Precision(culprit, culprit), Precision(1 << node))
