"""Assembles a `Proof` from the analyses of a counter automaton."""

from collections.abc import Collection, Mapping
from typing import Any

from graphlint.model import (
    MAX_LISTED_RUN_LENGTH,
    EndlessLoop,
    Graph,
    Machine,
    Outcome,
    Proof,
    Step,
    Trap,
    UnattendedSegments,
    Verdict,
    find_reachable,
)
lazy from graphlint.proof.explorer import explore

from .automaton import COMPLETED, ENDED, START, CounterAutomaton, Transition
from .condensation import Condensation
from .execution_counts import bound_node_executions
from .longest_path import LongestPathSolver, PathLength
from .reachability import find_minimal_states
from .segments import SegmentAnalysis
lazy from .lasso_search import find_infinite_loops

MAX_REPORTED_LOOPS = 100
# Limits the state enumeration that refines `max_runs` and `traps`. The verdict does not depend on it.
MAX_REFINEMENT_STATES = 20_000
_OUTCOMES = ("completed", COMPLETED), ("ended", ENDED)


def has_counter_automaton(graph: Graph) -> bool:
    """Return whether `graph.routing` and guards on node counters describe every run of `graph`.

    Any other bound, such as one on the whole run, is enforced by the machine alone.
    """
    return graph.routing is not None and all(bound.counter in graph.node for bound in graph.bounds)


class CounterProver:
    """Requires `has_counter_automaton(graph)`. The constructor and each method raise `Undecided` at the work limit."""

    def __init__(self, graph: Graph) -> None:
        assert graph.routing is not None
        self.automaton = automaton = CounterAutomaton(graph, graph.routing)
        self._condensation = Condensation(automaton)
        self._reached = find_minimal_states(self._condensation)
        unreached = [vertex for vertex in range(START, len(automaton.transitions)) if vertex not in self._reached]
        self._reached_condensation = self._condensation.cut_at(unreached)

    def build_proof(self, machine: Machine[Any]) -> Proof:
        automaton, reached = self.automaton, self._reached
        segments = SegmentAnalysis(self._condensation, reached, {}) if automaton.gate_vertices else None
        loops = self._find_loops(segments.unattended if segments else self._reached_condensation, MAX_REPORTED_LOOPS)
        outcomes = [Outcome(name, reached[vertex][0].build_run()) for name, vertex in _OUTCOMES if vertex in reached]
        reached_ids = {automaton.active_nodes[vertex] for vertex in reached}
        unreached = [node_id for node_id in automaton.node_ids if node_id not in reached_ids]
        traps = self._find_traps(machine)
        if loops:
            return Proof("unbounded", loops=loops, outcomes=outcomes, unreached=unreached, traps=traps)
        max_runs, max_runs_exact = self._count_node_executions(machine)
        segment = segments.compute_longest() if segments else None
        verdict: Verdict
        max_steps, worst_run = None, None
        if segment and self._has_infinite_run():
            verdict, (max_unattended, is_exact) = "gated", segment
        else:
            solver = self._build_step_solver({})
            verdict, (max_steps, is_exact) = "proved", solver.compute_length()
            max_unattended = min(segment.steps, max_steps) if segment else max_steps
            if is_exact and max_steps <= MAX_LISTED_RUN_LENGTH:
                worst_run = solver.list_steps()
        return Proof(
            verdict,
            max_steps,
            is_exact,
            max_unattended,
            worst_run,
            loops,
            outcomes,
            unreached=unreached,
            traps=traps,
            max_runs=max_runs,
            max_runs_exact=max_runs_exact,
        )

    def _list_reached_transitions(self, condensation: Condensation) -> list[Transition]:
        """Return the transitions of `condensation`, which is cut at the unreached vertices, to a reached vertex."""
        return [item for outgoing in condensation.transitions for item in outgoing if item.target in self._reached]

    def _find_loops(self, condensation: Condensation, max_count: int) -> list[EndlessLoop]:
        if not condensation.has_residual_cycle:
            return []
        transitions = self._list_reached_transitions(condensation)
        return find_infinite_loops(self.automaton, self._reached, transitions, max_count)

    def _has_infinite_run(self) -> bool:
        # A reached cycle with no guard can always be repeated.
        for scc in self._reached_condensation.cyclic_sccs.values():
            if not (scc.is_residual_acyclic or scc.is_residual_guarded):
                return True
        return bool(self._find_loops(self._reached_condensation, max_count=1))

    def _count_node_executions(self, machine: Machine[Any]) -> tuple[Mapping[str, int | None], bool]:
        """Return `Proof.max_runs` and `Proof.max_runs_exact`."""
        max_runs, is_exact = bound_node_executions(self._condensation, self._reached)
        if not is_exact and (explored := self._explore_if_small(machine)) and explored.max_runs:
            return explored.max_runs, True
        return max_runs, is_exact

    def _explore_if_small(self, machine: Machine[Any]) -> Proof | None:
        # The state count is at least this sum, and usually many times larger.
        min_state_count = sum(self.automaton.max_limits.values()) + len(self.automaton.node_ids)
        if min_state_count > MAX_REFINEMENT_STATES // 20:
            return None
        return explore(machine, self.automaton.node_ids, MAX_REFINEMENT_STATES)

    def _build_step_solver(self, callee_steps: Mapping[str, int]) -> LongestPathSolver:
        traversal_costs = [1 + callee_steps.get(node_id or "", 0) for node_id in self.automaton.active_nodes]
        return LongestPathSolver(self._reached_condensation, traversal_costs, [0] * len(traversal_costs))

    def compute_max_steps(self, callee_steps: Mapping[str, int]) -> PathLength:
        """Return the worst case of a proved graph if each execution of a node adds `callee_steps[node]` steps."""
        return self._build_step_solver(callee_steps).compute_length()

    def compute_segments(self, callee_segments: Mapping[str, UnattendedSegments]) -> UnattendedSegments:
        """Return the unattended segments of a proved or gated graph, given those of each node's callees."""
        return SegmentAnalysis(self._condensation, self._reached, callee_segments).compute_summary()

    def find_run(self, target_id: str, avoiding: Collection[str]) -> list[Step] | None:
        """Return a shortest run to `target_id` that executes no node of `avoiding`, or None if none exists."""
        for vertex, states in find_minimal_states(self._condensation, avoiding).items():
            if self.automaton.active_nodes[vertex] == target_id:
                return [*states[0].build_run(), Step(target_id, None)]
        return None

    def _find_traps(self, machine: Machine[Any]) -> list[Trap]:
        """Return the reachable sets of nodes from which no run can finish."""
        if self.automaton.max_limits and self._has_guarded_exit():
            explored = self._explore_if_small(machine)
            if explored and (explored.outcomes or explored.traps):
                return list(explored.traps)
        traps = []
        closed_sccs = [scc.vertices for scc in self._condensation.cyclic_sccs.values() if not scc.exits]
        for scc in sorted(closed_sccs, key=min):
            if vertices := sorted(self._reached.keys() & scc):
                node_ids = dict.fromkeys(self.automaton.active_nodes[vertex] or "" for vertex in vertices)
                traps.append(Trap(self._reached[vertices[0]][0].build_run(), list(node_ids)))
        return traps

    def _has_guarded_exit(self) -> bool:
        """Return whether some vertex can finish only through a guard, so that it depends on the counter values."""
        predecessors: list[list[int]] = [[] for _ in self.automaton.transitions]
        guarded_sources = set()
        for transition in self._list_reached_transitions(self._reached_condensation):
            if transition.guards:
                guarded_sources.add(transition.source)
            else:
                predecessors[transition.target].append(transition.source)
        return not guarded_sources <= find_reachable((COMPLETED, ENDED), predecessors.__getitem__).keys()
