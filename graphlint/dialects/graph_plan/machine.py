"""The workflow runner: waves of steps, with gates that approve, reject or suspend the run."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from graphlint.model import Edge, Machine, Move, Refused
from graphlint.model.bit_masks import build_mask
from graphlint.source import format_list, quote_value

from .model import Schedule, list_set_bits

OK, FAIL = "ok", "fail"
APPROVED, REJECTED, PENDING, RESUME = "approved", "rejected", "pending", "resume"
# The tasks of a wave report in any order. `moves` lists this many of them, and `move` accepts any.
_MAX_LISTED_TASKS = 8


class Wave:
    """Steps that became ready together, gates first. `level` is set while the run follows `Schedule.waves`."""

    __slots__ = ("gate_count", "level", "order", "steps")

    def __init__(self, schedule: Schedule, steps: Iterable[int], level: int | None = None) -> None:
        self.order = schedule.sort_gates_first(steps)
        self.steps = frozenset(self.order)  # a frozenset caches its hash
        self.gate_count = sum(map(schedule.is_gate.__getitem__, self.order))
        self.level = level

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Wave) and self.steps == other.steps

    def __hash__(self) -> int:
        return hash(self.steps)


class RejectionHistory(NamedTuple):
    """The input of the invariant `rejection-holds`. It has no effect on later moves."""

    rejected_mask: int = 0
    forgotten_mask: int = 0  # the steps that were skipped before a resume
    revived_step: int | None = None  # the first forgotten step that ran


class State(NamedTuple):
    wave: Wave  # empty once the run has ended
    cursor: int  # the index in `wave.order` of the first step that has not run
    done_mask: int = 0
    skipped_mask: int = 0
    is_suspended: bool = False
    can_suspend: bool = True  # false directly after a resume, and once a task of the wave has run
    has_failure: bool = False
    has_success: bool = False
    history: RejectionHistory = RejectionHistory()


class PlanMachine(Machine[State]):
    """With `tasks_overlap_gates`, the tasks of a wave need not wait for the answers of its gates.

    A gate suspends the run only before any task of its wave has run. So the order within a wave never changes which
    steps form the next wave, and a search needs to branch only on the answers of gates.
    """

    def __init__(self, schedule: Schedule, edges: Sequence[Edge], tasks_overlap_gates: bool) -> None:
        self.schedule = schedule
        self._tasks_overlap_gates = tasks_overlap_gates
        self._get_step_moves = cache(self._create_step_moves)
        self._get_scheduled_wave = cache(self._create_scheduled_wave)
        self._get_dependency_mask = cache(lambda step: build_mask(schedule.dependencies[step]))
        self.start = State(self._get_scheduled_wave(0), 0)
        self._dependency_edges: dict[str, list[int]] = {}
        self._reject_edges: dict[str, int] = {}
        for index, edge in enumerate(edges):
            if edge.kind == "dependency":
                self._dependency_edges.setdefault(edge.target, []).append(index)
            else:
                self._reject_edges[edge.source] = index

    def _create_step_moves(self, step: int) -> tuple[Move, ...]:
        step_id = self.schedule.ids[step]
        if not self.schedule.is_gate[step]:
            return Move(step_id, OK), Move(step_id, FAIL)
        return Move(step_id, APPROVED, 1, True), Move(step_id, REJECTED, 1, True), Move(step_id, PENDING, 0, True)

    def _create_scheduled_wave(self, level: int) -> Wave:
        steps = self.schedule.waves[level] if level < len(self.schedule.waves) else ()
        return Wave(self.schedule, steps, level)

    def can_act(self, state: State, step: int) -> bool:
        wave = state.wave
        if step not in wave.steps:
            return False
        if state.is_suspended or self.schedule.is_gate[step]:
            return step == wave.order[state.cursor]
        return not state.done_mask >> step & 1 and (self._tasks_overlap_gates or state.cursor >= wave.gate_count)

    def count_overlapping_tasks(self, state: State) -> int:
        """Return the number of tasks in the wave that can run before its active gate is answered."""
        wave = state.wave
        if self._tasks_overlap_gates and state.cursor < wave.gate_count and not state.is_suspended:
            return len(wave.order) - wave.gate_count
        return 0

    def moves(self, state: State) -> Sequence[Move]:
        wave, cursor, done_mask = state.wave, state.cursor, state.done_mask
        moves: list[Move] = []
        if cursor < wave.gate_count:
            gate = wave.order[cursor]
            if state.is_suspended:
                return [Move(self.schedule.ids[gate], RESUME, 0, True)]
            # A second suspension directly after a resume changes nothing, so omitting it keeps every run finite.
            moves += self._get_step_moves(gate)[: 3 if state.can_suspend else 2]
            if not self._tasks_overlap_gates:
                return moves
            cursor = wave.gate_count
        for task in wave.order[cursor : cursor + _MAX_LISTED_TASKS]:
            if not done_mask >> task & 1:
                moves += self._get_step_moves(task)
        return moves

    def ready(self, state: State) -> Sequence[str]:
        return [self.schedule.ids[step] for step in state.wave.order[state.cursor :] if self.can_act(state, step)]

    def move(self, state: State, node: str, label: Any) -> Move:
        step = self.schedule.index_by_id.get(node)
        if step is None or not self.can_act(state, step):
            raise Refused(f"{quote_value(node)} is not ready")
        allowed = self.moves(state) if state.is_suspended else self._get_step_moves(step)
        if label == PENDING and self._has_run_task(state):
            allowed = allowed[:2]
        for move in allowed:
            if label is None or move.label == label:
                return move
        expected = format_list((move.label for move in allowed), "or")
        raise Refused(f"{quote_value(node)} cannot report {quote_value(label)} now; it can report {expected}")

    def _has_run_task(self, state: State) -> bool:
        tasks = state.wave.order[state.wave.gate_count :] if self._tasks_overlap_gates else ()
        return any(state.done_mask >> task & 1 for task in tasks)

    def apply(self, state: State, move: Move) -> State:
        label = self.move(state, move.node, move.label).label
        if label == PENDING:
            return state._replace(is_suspended=True, can_suspend=False)
        if label == RESUME:
            return self._resume_run(state)
        return self._finish_step(state, self.schedule.index_by_id[move.node], label)

    def _resume_run(self, state: State) -> State:
        # The runner restores the steps that are done, but not the steps that were skipped.
        candidates = [*state.wave.order, *list_set_bits(state.skipped_mask)]
        wave = self._compute_next_wave(state.wave, state.done_mask, candidates)
        history = state.history._replace(forgotten_mask=state.history.forgotten_mask | state.skipped_mask)
        # A forgotten gate can now precede the one that suspended the run. That gate has not been pending yet.
        can_suspend = wave.order[0] != state.wave.order[state.cursor]
        return State(wave, 0, state.done_mask, 0, False, can_suspend, state.has_failure, state.has_success, history)

    def _finish_step(self, state: State, step: int, label: str | None) -> State:
        wave, cursor, done_mask, skipped_mask, _, _, has_failure, has_success, history = state
        if label == REJECTED:
            skipped_mask |= self.schedule.get_skip_mask(step)
            history = history._replace(rejected_mask=history.rejected_mask | 1 << step)
        elif label == FAIL:
            has_failure = True
        else:
            has_success = True
        if history.forgotten_mask >> step & 1 and history.revived_step is None:
            history = history._replace(revived_step=step)
        done_mask |= 1 << step
        while cursor < len(wave.order) and done_mask >> wave.order[cursor] & 1:
            cursor += 1
        can_suspend = self.schedule.is_gate[step] and (state.can_suspend or not self._has_run_task(state))
        if cursor == len(wave.order):
            if wave.level is None or skipped_mask:
                wave = self._compute_next_wave(wave, done_mask | skipped_mask, ())
            else:
                wave = self._get_scheduled_wave(wave.level + 1)
            cursor, can_suspend = 0, True
        return State(wave, cursor, done_mask, skipped_mask, False, can_suspend, has_failure, has_success, history)

    def _compute_next_wave(self, wave: Wave, resolved_mask: int, extra: Iterable[int]) -> Wave:
        """Return the ready steps. Besides `extra`, only dependents and reject targets of `wave` can be ready."""
        schedule, candidates = self.schedule, set(extra)
        for step in wave.order:
            candidates.update(schedule.dependents[step])
            if step in schedule.reject_targets:
                candidates.add(schedule.reject_targets[step])
        unresolved_mask = ~resolved_mask
        unresolved = (step for step in candidates if unresolved_mask >> step & 1)
        return Wave(schedule, [step for step in unresolved if not self._get_dependency_mask(step) & unresolved_mask])

    def outcome(self, state: State) -> str | None:
        if state.wave.order:
            return "suspended" if state.is_suspended else None
        if not state.has_failure:
            return "completed"
        return "partial" if state.has_success else "failed"

    def is_finished(self, state: State) -> bool:
        return not state.wave.order

    def key(self, state: State) -> Hashable:
        return state[:-1]  # without `history`

    def get_signature(self) -> object:
        schedule = self.schedule
        return schedule.ids, schedule.is_gate, schedule.dependencies, schedule.reject_targets, self._tasks_overlap_gates

    def edges_taken(self, state: State, move: Move) -> Iterable[int]:
        if not move.cost:
            return ()
        edges = self._dependency_edges.get(move.node, [])
        if move.label == REJECTED and move.node in self._reject_edges:
            return [*edges, self._reject_edges[move.node]]
        return edges

    def breaches(self, state: State) -> Iterable[tuple[str, str]]:
        schedule, (rejected_mask, _, step) = self.schedule, state.history
        if step is None:
            return ()
        gate = next(gate for gate in list_set_bits(rejected_mask) if schedule.get_skip_mask(gate) >> step & 1)
        message = f"{quote_value(schedule.ids[step])} runs although {quote_value(schedule.ids[gate])} was rejected"
        return [("rejection-holds", f"{message}: a resume does not restore the skipped steps")]


class ReducedPlanMachine(PlanMachine):
    """A partial-order reduction that preserves the moves at `observed_ids` and their order.

    The result of a task and its position within its wave do not affect later waves. So an unobserved task only
    succeeds, in plan order, while the observed tasks of a wave run in any order, however wide the wave is.
    """

    def __init__(
        self, schedule: Schedule, edges: Sequence[Edge], tasks_overlap_gates: bool, observed_ids: Collection[str]
    ) -> None:
        super().__init__(schedule, edges, tasks_overlap_gates)
        observed_steps = (schedule.index_by_id[id] for id in observed_ids if id in schedule.index_by_id)
        self._observed_tasks = frozenset(step for step in observed_steps if not schedule.is_gate[step])

    def get_signature(self) -> object:
        return super().get_signature(), self._observed_tasks

    def moves(self, state: State) -> Sequence[Move]:
        wave = state.wave
        moves = []
        if state.cursor < wave.gate_count:
            moves = [move for move in super().moves(state) if move.asks]
        elif wave.order and wave.order[state.cursor] not in self._observed_tasks:
            moves = [self._get_step_moves(wave.order[state.cursor])[0]]
        for task in sorted(self._observed_tasks & wave.steps):
            if self.can_act(state, task):
                moves += self._get_step_moves(task)
        return moves
