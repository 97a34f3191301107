"""The highest cost of any run, whatever its probability."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from graphlint.model import Graph, Undecided, find_sccs, qualify_node
from graphlint.proof.counters.prover import CounterProver, has_counter_automaton
from graphlint.proof.program import Program
from graphlint.source import quote_value

from .cost_machine import SECONDS
from .costs import SCALE, CostTable, ParameterLookup
from .model import NEVER_ENDS, ParameterError
from .state_graphs import ProgramStates, StateGraph

_MAX_STATES = 20_000
_TRANSITIONS_PER_STATE = 8


class WorstCase(NamedTuple):
    """`amount` is None if there is no finite bound, and `reason` then says why."""

    amount: float | None
    is_exact: bool = True
    reason: str = ""


def compute_max_costs(program: Program, get_parameters: ParameterLookup, units: Iterable[str]) -> dict[str, WorstCase]:
    """Return the worst case in each of `units`. There is none if a cost names no node, since that may be a typo."""
    table = CostTable(program, get_parameters)
    try:
        if program.is_runnable(program.root):
            table.reject_unknown_nodes()
    except ParameterError as error:
        return dict.fromkeys(units, WorstCase(None, reason=f"in 'costs', {error}"))
    solver = WorstCaseSolver(program, table, _MAX_STATES)
    return {unit: solver.find_worst_case(unit) for unit in units}


def _list_executable_nodes(program: Program) -> list[str]:
    """Return the nodes that some run may execute. An implicit end marker is executed by none."""
    proofs = {graph: program.get_proof(graph) for graph in (program.root, *program.called_graphs)}
    unreached = {graph: set(proof.unreached) for graph, proof in proofs.items()}
    names = []
    for name, (graph, node) in program.nodes.items():
        max_runs = proofs[graph].max_runs.get(node.id, 0 if node.implicit else None)
        if max_runs != 0 and node.id not in unreached[graph]:
            names.append(name)
    return names


class WorstCaseSolver:
    """Lists up to `max_states` states of `program` for an exact answer, and else bounds it from the proofs."""

    def __init__(self, program: Program, table: CostTable, max_states: int) -> None:
        self._program, self._table, self._max_states = program, table, max_states
        self.state_count = 0  # of a complete listing

    @cached_property
    def _state_graphs(self) -> list[StateGraph]:
        """Each graph after those that it calls. It is empty if there are too many states."""
        states = ProgramStates(self._program, self._table, None)
        # A machine raises `Undecided` for a state that has too many moves to list.
        with suppress(Undecided):
            if states.expand_states(self._max_states, _TRANSITIONS_PER_STATE * self._max_states):
                self.state_count = states.state_count
                return states.complete_graphs
        return []

    def find_worst_case(self, unit: str) -> WorstCase:
        program, table = self._program, self._table
        total = program.get_proof(program.root).with_calls
        assert total is not None
        if total.verdict == "unknown" or total.guess:
            return WorstCase(None, reason=total.guess or f"the verdict is 'unknown': {total.reason}")
        graphs = [program.root, *program.called_graphs]
        if unknown_graph := next((graph for graph in graphs if not program.is_runnable(graph)), None):
            return WorstCase(None, reason=f"the runs of {quote_value(unknown_graph.name)} are not known")
        executable_nodes = _list_executable_nodes(program)
        if reason := table.describe_unknown_cost(unit, executable_nodes):
            return WorstCase(None, reason=reason)
        if unit not in table.units:
            return WorstCase(0)

        costs, is_proved = table.scaled_costs[unit], total.verdict == "proved"
        worst = WorstCase(None, reason=f"the verdict is '{total.verdict}'")
        if not is_proved and all(costs[name] or name in program.groups for name in executable_nodes):
            return worst
        # The counter prover is exact on routed graphs, at any size.
        if not (is_proved and all(map(has_counter_automaton, graphs))) and self._state_graphs:
            worst = self._find_longest_path(unit, total.exact) or worst
        elif is_proved and all(map(self._has_bounded_runs, graphs)):
            worst = _StructuralBound(program, costs, total.max_steps or 0).compute_bound(program.root, "")
        elif is_proved:
            worst = WorstCase(None, reason="there are too many states, and the runs of some node have no known bound")
        if worst.amount is None:
            return worst
        return worst._replace(amount=(worst.amount + table.get_fixed_cost(unit)) / SCALE)

    def _has_bounded_runs(self, graph: Graph) -> bool:
        """A bound on the steps is not enough, because one step can run a node any number of times in parallel."""
        max_runs = self._program.get_proof(graph).max_runs
        return has_counter_automaton(graph) or (bool(max_runs) and None not in max_runs.values())

    def _find_longest_path(self, unit: str, is_exact: bool) -> WorstCase | None:
        """Return the scaled cost of the longest path through the states, or None if a cycle has a cost."""
        if member := self._find_repeatable_member(unit):
            return WorstCase(None, reason=f"the number of parallel runs of {quote_value(member)} is not known")
        column = 1 + self._table.units.index(unit)
        maxima: dict[StateGraph, Mapping[str, int]] = {}
        for graph in self._state_graphs:
            if (graph_maxima := _compute_outcome_maxima(graph, column, maxima)) is None:
                return None
            maxima[graph] = graph_maxima
        return WorstCase(maxima[self._state_graphs[-1]][NEVER_ENDS], is_exact)

    def _find_repeatable_member(self, unit: str) -> str | None:
        """Return a node that can run any number of times in one step, and adds to the total each time."""
        costs = self._table.scaled_costs[unit]
        for graph in self._state_graphs:
            prefix, sites = graph.machine.prefix, graph.machine.sites
            for move in (transition.move for outgoing in graph.transitions for transition in outgoing):
                for member in move.repeatable_members:
                    is_overlapping = unit == SECONDS and prefix + move.node not in self._program.groups
                    if sites.list_calling_nodes(move) or (costs.get(prefix + member) and not is_overlapping):
                        return prefix + member
        return None


def _compute_outcome_maxima(
    graph: StateGraph, column: int, callee_maxima: Mapping[StateGraph, Mapping[str, int]]
) -> dict[str, int] | None:
    """Return the highest total with each outcome, or None if a cycle has a cost.

    The total of `NEVER_ENDS` is the highest in any state, and so the worst case of the graph.
    """
    totals = [0] * len(graph.states)  # the highest on arrival; final for a component once those before it are done
    maxima = dict.fromkeys(graph.outcomes, 0)
    targets = [[transition.target for transition in outgoing] for outgoing in graph.transitions]
    for scc in reversed(find_sccs([0], targets.__getitem__)):
        members, total = set(scc), max(totals[index] for index in scc)
        for index in scc:
            for outcome in (graph.get_outcome(index) or NEVER_ENDS, NEVER_ENDS):
                maxima[outcome] = max(maxima[outcome], total)
            callee = graph.get_callee(index)
            for transition in graph.transitions[index]:
                cost = callee_maxima[callee][transition.move.label or ""] if callee else transition.costs[column]
                if cost and transition.target in members:
                    return None
                totals[transition.target] = max(totals[transition.target], total + cost)
    return maxima


class _StructuralBound:
    """Charges each node its own cost and the worst case of what it calls, without listing states."""

    def __init__(self, program: Program, scaled_costs: Mapping[str, int], max_steps: int) -> None:
        self._program = program
        self._scaled_costs = scaled_costs
        # It holds for any graph of the program, and so stands in for a recursive call.
        group_cost = max((scaled_costs[name] for name in program.groups), default=0)
        self._trivial_bound = WorstCase(max_steps * (group_cost + max(scaled_costs.values())), is_exact=False)
        self._bounds: dict[tuple[Graph, str], WorstCase] = {}

    def compute_bound(self, graph: Graph, prefix: str) -> WorstCase:
        """Return the worst case of `graph`, whose nodes have `prefix` in the cost table."""
        if (graph, prefix) not in self._bounds:
            self._bounds[graph, prefix] = self._trivial_bound
            self._bounds[graph, prefix] = self._compute_from_weights(graph, prefix)
        return self._bounds[graph, prefix]

    def _compute_from_weights(self, graph: Graph, prefix: str) -> WorstCase:
        own_costs = {node.id: self._scaled_costs.get(prefix + node.id, 0) for node in graph.nodes}
        weights, is_exact = dict(own_costs), True
        for call in graph.calls:
            for callee in self._program.resolve_call(call):
                callee_bound = self.compute_bound(callee, qualify_node(callee.name, ""))
                weight = own_costs[call.node] + call.times * int(callee_bound.amount or 0)
                weights[call.node] = max(weights[call.node], weight)
                is_exact &= callee_bound.is_exact
        if has_counter_automaton(graph):
            with suppress(Undecided):
                # The prover charges one step for each run of a node, and the amount given on top.
                length = CounterProver(graph).compute_max_steps({node: weight - 1 for node, weight in weights.items()})
                return WorstCase(length.steps, is_exact and length.exact)
        proof = self._program.get_proof(graph)
        if proof.max_steps is None:
            return self._trivial_bound
        max_runs = {node: proof.max_steps if (runs := proof.max_runs.get(node)) is None else runs for node in weights}
        # A supervisor is charged once, as a fixed cost, and an implicit end marker is never executed.
        max_runs |= dict.fromkeys(self._program.supervisors if not prefix else (), 0)
        max_runs |= {
            node.id: 0 for node in graph.nodes if node.implicit and node.id not in proof.max_runs and not graph.routing
        }
        return WorstCase(sum(weight * max_runs[node] for node, weight in weights.items()), is_exact=False)
