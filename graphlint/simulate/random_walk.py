"""Executes one run with a strategy, and checks the invariants that concern a whole run."""

import sys
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from graphlint.model import Graph, Machine, Move, Proof, Step, format_run

from .invariants import InvariantChecker
from .results import Coverage, Violation
from .strategies import Strategy
lazy from .policies import PolicyMonitors

# A run that revisits states this often, with a human gate in each cycle, is stopped without a violation.
_MAX_GATED_REVISITS = 12


class Walk(NamedTuple):
    moves: list[Move]
    step_count: int
    outcome: str | None = None
    violation: Violation | None = None
    is_truncated: bool = False
    end_lengths: tuple[int, ...] = ()  # the numbers of moves after which the run was finished


class Failure(NamedTuple):
    violation: Violation
    moves: list[Move]


class RandomWalker:
    """`proof` supplies only the lengths that no run may exceed. An infinite run is detected without it."""

    def __init__(
        self, graph: Graph, machine: Machine[Any], proof: Proof, policies: PolicyMonitors | None = None
    ) -> None:
        self.policies = policies
        self.checker = InvariantChecker(graph, machine)
        self._edges = graph.edges
        self._max_moves = max(20_000, 40 * len(graph.nodes))
        self._max_steps = sys.maxsize if proof.max_steps is None else proof.max_steps
        self._max_unattended = sys.maxsize if proof.max_unattended is None else proof.max_unattended

    def execute_run(
        self,
        strategy: Strategy,
        should_reopen: Callable[[], bool],
        max_moves: int | None = None,
        prefix_length: int = 0,
    ) -> Walk:
        """Return a run of at most `max_moves`, of which the first `prefix_length` are default moves.

        `should_reopen` decides whether to continue past an outcome.
        """
        checker, max_steps, max_unattended = self.checker, self._max_steps, self._max_unattended
        current = checker.start_run()
        trace: list[Move] = []
        visit_lengths: dict[Hashable, int] = {}  # by `Machine.key`: the length of `trace` at the last visit
        if max_moves is None:
            max_moves = self._max_moves
        length = last_gate_length = step_count = unattended_count = revisit_count = 0
        end_lengths: tuple[int, ...] = ()
        violation, is_truncated = None, False
        while moves := current.moves:
            if (visit_length := visit_lengths.setdefault(current.key, length)) != length:
                # States with equal keys have equal futures, so the moves between them can repeat indefinitely.
                if visit_length >= last_gate_length:
                    violation = _describe_cycle(trace[visit_length:])
                    break
                visit_lengths[current.key] = length
                revisit_count += 1
                if revisit_count > _MAX_GATED_REVISITS:
                    break
            if current.outcome is not None:
                if not should_reopen():
                    break
                if current.is_finished:
                    end_lengths += (length,)
            if length == max_moves:
                is_truncated = True
                break
            length += 1
            index = strategy(moves) if length > prefix_length and len(moves) > 1 else 0
            move = moves[index]
            trace.append(move)
            current = current.successors[index] or checker.compute_successor(current, index)
            cost = move.cost
            step_count += cost
            if move.asks:
                unattended_count, last_gate_length = 0, length
            else:
                unattended_count += cost
            if step_count > max_steps or unattended_count > max_unattended:
                violation = self._describe_excess(step_count, unattended_count)
                break
        if current.is_finished:
            end_lengths += (length,)
        return Walk(trace, step_count, current.outcome, current.violation or violation, is_truncated, end_lengths)

    def list_failures(self, walk: Walk) -> list[Failure]:
        """Return each violation in `walk`. A policy's violation does not stop a run, so there can be several."""
        failures = [Failure(walk.violation, walk.moves)] if walk.violation else []
        if self.policies:
            for violation, length in self.policies.find_violations(walk.moves, walk.end_lengths):
                failures.append(Failure(violation, walk.moves[:length]))
        return failures

    def list_choices(self, trace: Iterable[Step]) -> list[tuple[int, int]]:
        """Return `(move index, move count)` for each step of `trace`, up to the first that is not offered."""
        current, choices = self.checker.start_run(), []
        for step in trace:
            offered_steps = [move.step for move in current.moves]
            if step not in offered_steps:
                break
            index = offered_steps.index(step)
            choices.append((index, len(offered_steps)))
            current = current.successors[index] or self.checker.compute_successor(current, index)
        return choices

    def check_trace(self, trace: Iterable[Step]) -> Violation | None:
        """Return the first violation in the offered prefix of `trace`."""
        choices = self.list_choices(trace)
        indices = (index for index, move_count in choices if move_count > 1)
        return self.execute_run(lambda moves: next(indices), lambda: True, len(choices)).violation

    def _describe_excess(self, step_count: int, unattended_count: int) -> Violation:
        if step_count > self._max_steps:
            return Violation("within-proof", f"the run takes {step_count} steps; max_steps is {self._max_steps}")
        message = f"the run takes {unattended_count} steps with no human gate; max_unattended is {self._max_unattended}"
        return Violation("within-proof", message)

    def compute_coverage(self) -> Coverage:
        edge_count = sum(edge.taken for edge in self._edges)
        missed = [str(self._edges[index]) for index in sorted(self.checker.missed_edges)]
        return Coverage(edge_count, edge_count - len(missed), missed)


def _describe_cycle(cycle: list[Move]) -> Violation:
    steps = [*(move.step for move in cycle), Step(cycle[0].node, None)]
    return Violation("run-ends", f"this cycle can repeat indefinitely with no human gate: {format_run(steps)}")
