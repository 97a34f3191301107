"""The cached analyses of one transition system, and the queries that dialects word their rules on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from graphlint.model import Outcome, Proof, Refused, Step, Trap, Undecided, find_reachable, replay_steps

from .constraints import UNCONSTRAINED, Condition
from .domains import Uncertainty, Variable, describe_value
from .limit_estimate import estimate_required_limit
from .liveness import Liveness
from .machine import SystemMachine
from .prover import find_outcomes, prove_system
from .state_graph import StateEdge, StateGraph
from .step_limit import StepCounts
from .successors import AbstractState, Branch, SuccessorGenerator
from .system import CONDITION_ERROR, DONE, LIMIT, STEP_ERROR, Block, Location, Transition, TransitionSystem

__all__ = [
    "UNCONSTRAINED",
    "AbstractState",
    "Block",
    "Branch",
    "Condition",
    "Failure",
    "StateEdge",
    "StateGraph",
    "SystemAnalysis",
    "Transition",
    "Uncertainty",
    "Variable",
    "describe_value",
]

_MAX_CONFIRMATION_STATES = 1000
_MAX_CONFIRMATIONS = 20


class Failure(NamedTuple):
    """An edge that ends a run, and the state graph that contains it."""

    graph: StateGraph
    edge: StateEdge
    is_approximate: bool  # `graph` over-approximates, so the failure may be spurious

    @property
    def branch(self) -> Branch:
        return self.edge.branch


class SystemAnalysis:
    def __init__(self, system: TransitionSystem) -> None:
        self.system = system
        self._confirmed_runs: dict[object, Sequence[Step]] = {}

    @cached_property
    def _liveness(self) -> Liveness:
        return Liveness(self.system)

    @cached_property
    def generator(self) -> SuccessorGenerator:
        return SuccessorGenerator(self.system, self._liveness)

    @cached_property
    def _recovering_generator(self) -> SuccessorGenerator:
        return SuccessorGenerator(self.system, self._liveness, recover_errors=True)

    @cached_property
    def _machine(self) -> SystemMachine:
        return SystemMachine(self.generator, {})

    @cached_property
    def state_graph(self) -> StateGraph:
        return StateGraph(self.generator)

    @cached_property
    def recovered_graph(self) -> StateGraph:
        """The states that runs would reach if every error in an assertion or a guard were fixed."""
        blocks = self.system.blocks.values()
        has_assertions = any(any(block.iter_assertions()) for block in blocks)
        has_invalid_guards = any(edge.has_invalid_guard for block in blocks for edge in block.all_transitions)
        errors = (edge.branch.outcome in (STEP_ERROR, CONDITION_ERROR) for edge in self.state_graph.iter_edges())
        if has_assertions or has_invalid_guards or any(errors):
            return StateGraph(self._recovering_generator)
        return self.state_graph

    @cached_property
    def fallback_graph(self) -> StateGraph | None:
        """An over-approximation of `recovered_graph` if that exceeded the work limit, else None.

        The first attempt tracks only whether the counters that assertions read are zero. The second tracks no
        counter and no variable, so it has one state for each location.
        """
        if self.recovered_graph.is_complete:
            return None
        assertions = (assertion for block in self.system.blocks.values() for assertion in block.iter_assertions())
        caps = {counter: 1 for assertion in assertions for counter in assertion.violation.counters}
        # If those caps lose nothing, the first attempt would repeat `recovered_graph`.
        if caps != self._liveness.layout.caps and (graph := self._build_coarse_graph(caps, True)).is_complete:
            return graph
        return self._build_coarse_graph({}, track_variables=False)

    def _build_coarse_graph(self, caps: Mapping[str, int], track_variables: bool) -> StateGraph:
        generator = SuccessorGenerator(
            self.system, self._liveness, recover_errors=True, coarse_caps=caps, track_variables=track_variables
        )
        return StateGraph(generator)

    @cached_property
    def step_counts(self) -> StepCounts:
        return StepCounts(self.state_graph)

    @cached_property
    def outcomes(self) -> dict[str, tuple[Outcome, Block]]:
        """For each possible outcome, a run and the block at which it ends."""
        return find_outcomes(self.step_counts)

    @cached_property
    def required_limit(self) -> int | None:
        """A step limit that cuts off no run, if one is known. It is the lowest if `state_graph` is complete."""
        if self.state_graph.is_complete:
            return self.state_graph.compute_required_limit()
        return estimate_required_limit(self._recovering_generator)

    @property
    def can_reach_limit(self) -> bool:
        return self.required_limit is None or self.required_limit > self.system.step_limit

    @cached_property
    def proof(self) -> Proof:
        return prove_system(self.step_counts, [outcome for outcome, _ in self.outcomes.values()], self.required_limit)

    @cached_property
    def matched_transitions(self) -> set[Transition]:
        """The transitions whose guards can be true in `recovered_graph`. If it is complete, all others are dead."""
        graph = self.recovered_graph
        if self.system.use_limits:
            # The graph omits the branches that an assumed bound closes.
            branches = [
                branch for index in graph.explored for branch in graph.generator.get_branches(graph.states[index])
            ]
        else:
            branches = [edge.branch for edge in graph.iter_edges()]
        return {branch.transition for branch in branches if branch.transition and branch.has_matched}

    def can_finish_exactly(self) -> bool:
        """Return whether some run ends in `DONE` through decided conditions only."""
        edges = (edge for index in self.step_counts.exact_counts.starts for edge in self.state_graph.edges[index])
        return any(edge.branch.is_exact and edge.branch.outcome == DONE for edge in edges)

    def iter_failures(self) -> Iterator[Failure]:
        """Yield the run-ending edges of `recovered_graph` in order of cost, and then those of `fallback_graph`."""
        for graph in filter(None, (self.recovered_graph, self.fallback_graph)):
            is_approximate = graph is not self.recovered_graph
            yield from (Failure(graph, edge, is_approximate) for edge in graph.iter_edges() if edge.target is None)

    def get_witness_run(self, failure: Failure) -> Sequence[Step]:
        """Return the run that shows `failure`, or no steps if another error or the step limit ends it sooner."""
        if failure.graph.can_start(failure.edge.source):
            run = failure.graph.get_run_through(failure.edge)
            with suppress(Refused):
                replay_steps(self._machine, run)
                return run
        return ()

    def confirm_failure(self, failure: Failure) -> Sequence[Step]:
        """Return a real run, through decided conditions only, that ends as the approximate `failure` does.

        This is a bounded best-first search towards the failing location, so an empty result proves nothing.
        """
        cause = _get_failure_cause(failure.branch)
        if cause not in self._confirmed_runs and len(self._confirmed_runs) < _MAX_CONFIRMATIONS:
            self._confirmed_runs[cause] = self._search_failing_run(failure.branch)
        return self._confirmed_runs.get(cause, ())

    def _search_failing_run(self, expected: Branch) -> Sequence[Step]:
        machine, expected_cause = self._machine, _get_failure_cause(expected)
        ancestors = find_reachable([expected.source], self.system.control_flow.predecessors.__getitem__)
        distance_ranks: dict[Location, int] = {location: rank for rank, location in enumerate(ancestors)}
        tiebreaker, visited = count(1), set[AbstractState]()
        queue = [(0, 0, machine.start, tuple[Step, ...]())]
        while queue and len(visited) < _MAX_CONFIRMATION_STATES:
            _, _, state, run = heappop(queue)
            for move in machine.moves(state):
                branch: Branch = move.data
                if not branch.is_exact:
                    continue
                if _get_failure_cause(branch) == expected_cause:
                    return (*run, move.step)
                successor = machine.apply(state, move)
                target = successor.abstract_state
                if target and target.location in distance_ranks and target not in visited:
                    visited.add(target)
                    heappush(queue, (distance_ranks[target.location], next(tiebreaker), successor, (*run, move.step)))
        return ()

    def find_traps(self) -> list[Trap]:
        """Return the cycles that a run can enter and never leave."""
        graph, recovered = self.state_graph, self.recovered_graph
        arrivals = {graph.get_block(index).node: index for index in reversed(graph.explored) if graph.can_start(index)}
        traps: dict[frozenset[str], Trap] = {}
        for scc in recovered.find_terminal_sccs():
            nodes = list(dict.fromkeys(recovered.get_block(index).node for index in scc))
            if frozenset(nodes) not in traps:
                run = graph.get_run_to(arrivals[nodes[0]]) if nodes[0] in arrivals else ()
                traps[frozenset(nodes)] = Trap(run, nodes)
        return list(traps.values())

    def find_run(self, node: str | None, avoided_nodes: Collection[str]) -> Sequence[Step] | None:
        """Return a run that executes `node` last, or ends in `DONE` if `node` is None, without `avoided_nodes`.

        Raises `Undecided` if none was found within the work limit.
        """
        avoided = set(avoided_nodes)

        def is_enabled(block: Block) -> bool:
            return block.node not in avoided and avoided.isdisjoint(block.members)

        graph = self.state_graph
        if avoided and not graph.is_complete:
            graph = StateGraph(self.generator, is_enabled)
        run = graph.find_run(node, is_enabled, self.system.step_limit)
        if run is None and not graph.covers_step_limit:
            raise Undecided("no such run was found before the state analysis exceeded its work limit")
        return run

    def get_limit_run(self) -> Sequence[Step]:
        """Return a run that the step limit cuts off, or no steps if there is none."""
        return self.outcomes[LIMIT][0].run if LIMIT in self.outcomes else ()


def _get_failure_cause(branch: Branch) -> object:
    return branch.source, branch.outcome, branch.transition, branch.assertion and branch.assertion.violation
