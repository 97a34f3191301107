"""The probability that a run uses up a bound."""

from collections.abc import Collection

from graphlint.model import Bound, Graph, find_reachable
lazy from graphlint.analysis.machine import SystemMachine
lazy from graphlint.analysis.system import LIMIT

from .chain import Chain, WorkLimit
from .run_statistics import RunStatistics
from .solution import SolvedGraph

_MAX_OPERATIONS = 10**9  # the chain was solved once, and absorbing more of its states only removes work


def compute_exhausted_probability(graph: Graph, bound: Bound, statistics: RunStatistics) -> float | None:
    """Return the probability that a run of `graph` uses up `bound`, or None if its machine does not show that."""
    solution = statistics.solution
    if solution is None:
        return None
    if bound.counter:
        return _compute_counter_probability(solution, bound.counter, bound.limit)
    if not bound.node:
        # Only a transition system has a step limit with an outcome of its own.
        return statistics.outcomes.get(LIMIT, 0.0) if isinstance(graph.machine, SystemMachine) else None
    if any(edge.source == bound.node and bound.label in (None, edge.label) for edge in graph.edges):
        return _compute_hitting_probability(solution, _list_restricted_states(solution, bound.node))
    return None


def _compute_counter_probability(solution: SolvedGraph, counter: str, limit: int) -> float:
    """Counters never fall, so at most one transition of a run takes `counter` to `limit`."""
    graph, chain, visits, _ = solution
    machine, get_counter = graph.machine, graph.machine.inner.counter
    total = float(limit == 0)
    for state, transitions, visit_count in zip(graph.states, chain.transitions, visits, strict=True):
        if get_counter(state.state, counter) < limit:
            for transition in transitions:
                if get_counter(machine.apply_move(state, transition.move).state, counter) >= limit:
                    total += visit_count * transition.probability
    return total


def _list_restricted_states(solution: SolvedGraph, node: str) -> list[int]:
    """Return the states at `node` in which a move that an earlier visit offered is closed."""
    graph, transitions = solution.graph, solution.chain.transitions
    offered_labels: set[str | None] = set()
    restricted = []
    for index in find_reachable([0], lambda source: [transition.target for transition in transitions[source]]):
        state = graph.states[index]
        if transitions[index] and transitions[index][0].move.node == node and not state.call_step:
            labels = {move.label for move in graph.machine.list_active_moves(state)}
            if offered_labels - labels:
                restricted.append(index)
            else:
                offered_labels = labels
    return restricted


def _compute_hitting_probability(solution: SolvedGraph, targets: Collection[int]) -> float:
    """Return the probability of reaching one of `targets`, which is their visits once they are absorbing."""
    transitions = list(solution.chain.transitions)
    for index in targets:
        transitions[index] = ()
    visits = Chain(transitions).compute_visits(WorkLimit(_MAX_OPERATIONS))
    return sum(visits[index] for index in targets)
