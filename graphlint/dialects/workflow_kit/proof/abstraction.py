"""The runs of a plan as seen at a few *tracked* nodes. The others are *hidden*, and may do whatever they could.

The number of states depends only on the number of tracked nodes. Each guard is a condition that the real move
implies, so no real run is lost. With every node tracked and counted the guards are the runner's own.
"""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from graphlint.model import Abstraction, Move
from graphlint.model.bit_masks import iterate_ascending

from ..machine import Counts, KitMachine, build_move, get_at_limit, increment_count
from ..model.task_graph import FAILURE_ACTIONS
from .concretization import Precision, SpuriousRunError, concretize_moves

# With every node tracked, a shortest abstract run is a shortest real one. That is affordable up to this size.
MAX_FULLY_TRACKED_NODES = 6
# Up to this size, a search with every node tracked often finishes if it looks only for runs below a known length.
_MAX_EXACT_MACHINE_NODES = 20


class AbstractState(NamedTuple):
    """Each integer is a bit mask of tracked nodes. The counts cover only the counted ones."""

    running: int = 0
    completed: int = 0
    started: int = 0  # not pending; failed if neither running nor completed
    questioning: int = 0
    is_halted: bool = False
    attempts: Counts = ()
    questions: Counts = ()


class KitAbstraction(Abstraction[AbstractState]):
    """`observed` is the mask of the nodes whose moves must be preserved. They are always tracked."""

    start = AbstractState()

    def __init__(self, machine: KitMachine, observed: int, precision: Precision | None = None) -> None:
        self._machine, self._dag, self._runner, self._observed = machine, machine.dag, machine.runner, observed
        all_nodes = (1 << len(self._dag.ids)) - 1
        is_small = len(self._dag.ids) <= MAX_FULLY_TRACKED_NODES
        self._precision = precision or Precision(all_nodes if is_small else observed)
        self._tracked = self._precision.tracked
        self._hidden = all_nodes & ~self._tracked
        self._has_halts = self._runner.max_attempts is not None
        # A reader that can have no other beside it is scheduled like a writer.
        self._readers = machine.readers if self._runner.max_readers > 1 else 0
        # One hidden node for each set of tracked nodes that a hidden reset makes pending: the last in rank.
        self._hidden_resets = {
            self._dag.descendants[node] & self._tracked: node for node in self._dag.order if self._hidden >> node & 1
        }
        self._get_unblocked = cache(self._compute_unblocked)
        self._get_settled = cache(self._compute_settled)

    @cached_property
    def exact_machine(self) -> KitAbstraction | None:  # type: ignore[override]
        if not self._hidden or len(self._dag.ids) > _MAX_EXACT_MACHINE_NODES:
            return None
        return KitAbstraction(self._machine, self._observed, Precision(self._tracked | self._hidden))

    def _compute_unblocked(self, completed: int) -> int:
        """Return the nodes whose tracked ancestors are all `completed`. No other node can be eligible or started."""
        return (self._tracked | self._hidden) & ~self._dag.collect_descendants(self._tracked & ~completed)

    def _compute_settled(self, started: int) -> int:
        """Return the nodes that are certainly completed, because they are ancestors of `started`."""
        return self._dag.collect_ancestors(started)

    def _find_eligible(self, state: AbstractState, also_started: int = 0) -> int:
        """Return the tracked nodes that are certainly eligible, given that the nodes `also_started` are offered."""
        completed = state.completed | self._get_settled(state.started | also_started)
        pending = iterate_ascending(self._tracked & ~state.started)
        return sum(1 << node for node in pending if not self._dag.ancestors[node] & ~completed)

    def _may_start(self, state: AbstractState, node: int) -> bool:
        bit, running = 1 << node, state.running
        if running and (running | bit) & ~self._readers:
            return False
        earlier = self._find_eligible(state, bit) & (bit - 1)
        if not bit & self._readers:
            return not earlier
        if running.bit_count() + (earlier & self._readers).bit_count() >= self._runner.max_readers:
            return False
        earlier_writers = earlier & ~self._readers
        if running or not earlier_writers:
            return True
        # A reader overtakes a writer only if another reader is running, or is eligible before that writer.
        before_writer = (earlier_writers & -earlier_writers) - 1
        candidates = self._hidden | (self._tracked & ~state.started & before_writer)
        unsettled = self._get_unblocked(state.completed) & ~self._get_settled(state.started | bit)
        return bool(candidates & self._readers & unsettled)

    def _may_be_idle(self, state: AbstractState) -> bool:
        return not state.running and not self._find_eligible(state)

    def moves(self, state: AbstractState) -> Sequence[Move]:
        return [build_move(self._dag.ids[node], label) for node, label in self._iterate_events(state)]

    def _iterate_events(self, state: AbstractState) -> Iterator[tuple[int, str]]:
        """At a node that is not observed, a question only delays, `feedback` is `reset`, and `replan` is `human`."""
        for node in iterate_ascending(state.running & ~state.questioning):
            if node not in self._machine.failing_nodes:
                yield node, "pass"
            for label in FAILURE_ACTIONS if self._observed >> node & 1 else ("fix", "human"):
                yield node, label
        if state.is_halted:
            return
        if state.questioning:
            yield state.questioning.bit_length() - 1, "answer"
            return
        for node in iterate_ascending(self._tracked & ~state.started & self._get_unblocked(state.completed)):
            if self._may_start(state, node):
                yield node, "start"
        out_of_questions = get_at_limit(state.questions, self._runner.max_questions)
        for node in iterate_ascending(state.running & self._observed & ~out_of_questions):
            yield node, "question"
        if self._has_halts or self._may_be_idle(state):
            yield from self._iterate_resets(state)

    def _iterate_resets(self, state: AbstractState) -> Iterator[tuple[int, str]]:
        exhausted = get_at_limit(state.attempts, self._runner.max_attempts)
        blocking = state.running | (state.started & exhausted)
        for node in iterate_ascending(state.started & ~exhausted):
            if not self._dag.descendants[node] & blocking:
                yield node, "reset"
                if (self._observed & ~state.running) >> node & 1:
                    yield node, "feedback"
        for descendants, node in self._hidden_resets.items():
            if descendants & state.started and not descendants & blocking:
                yield node, "reset"

    def apply(self, state: AbstractState, move: Move) -> AbstractState:
        running, completed, started, questioning, is_halted, attempts, questions = state
        node = self._dag.indices[move.node]
        bit = 1 << node
        match move.label:
            case "start":
                running, started = running | bit, started | bit
                if bit & self._precision.counted_attempts:
                    attempts = increment_count(attempts, node)
            case "question":
                questioning = bit
                if bit & self._precision.counted_questions:
                    questions = increment_count(questions, node)
            case "answer":
                questioning = 0
            case "reset" | "feedback":
                kept = ~(bit | self._dag.descendants[node])
                running, completed, started = running & kept, completed & kept, started & kept
            case "pass":
                running, completed = running ^ bit, completed | bit
            case failure:
                running ^= bit
                is_exhausted = bool(bit & get_at_limit(attempts, self._runner.max_attempts))
                is_halted |= self._has_halts and (failure != "fix" or is_exhausted)
        return AbstractState(running, completed, started, questioning, is_halted, attempts, questions)

    def outcome(self, state: AbstractState) -> str | None:
        """Return an outcome if the real run may be over, or may end by hidden moves alone."""
        if not self._has_halts:
            may_end = self._may_be_idle(state)
        else:
            # A failure of an uncounted node may have been its last attempt.
            failed = state.started & ~state.running & ~state.completed
            may_have_stopped = bool(failed & self._observed & ~self._precision.counted_attempts)
            may_end = state.is_halted or state.completed == self._tracked or may_have_stopped or self._may_halt(state)
        return "finished" if may_end else None

    def _may_halt(self, state: AbstractState) -> bool:
        """Return whether a hidden node may be running, and so may halt the run."""
        candidates = self._hidden & self._get_unblocked(state.completed) & ~self._get_settled(state.started)
        if state.running & ~self._readers:
            return False
        return bool(candidates & self._readers if state.running else candidates)

    def concretize_run(self, moves: Sequence[Move], must_finish: bool) -> list[Move] | KitAbstraction:
        try:
            return concretize_moves(self._machine, self._observed, self._tracked, moves, must_finish)
        except SpuriousRunError as error:
            return KitAbstraction(self._machine, self._observed, self._refine_precision(error.precisions))

    def _refine_precision(self, candidates: Sequence[Precision]) -> Precision:
        """Add the first of `candidates` that is new. Failing that, count every tracked node, or track every node."""
        current = self._precision
        fallbacks = Precision(counted_attempts=self._tracked if self._has_halts else 0), Precision(self._hidden)
        return next(merged for other in (*candidates, *fallbacks) if (merged := current.merge(other)) != current)
