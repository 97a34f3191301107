"""The expected visits to each state of a program, and the probability of each outcome."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .chain import Chain, WorkLimit
from .model import NEVER_ENDS
from .state_graphs import StateGraph, Transition


class SolvedGraph(NamedTuple):
    """The figures of one run of `graph`."""

    graph: StateGraph
    chain: Chain
    visits: Sequence[float]  # by state, as `Chain.compute_visits`
    outcomes: Mapping[str, float]


def solve_graphs(graphs: Sequence[StateGraph], work: WorkLimit) -> list[SolvedGraph]:
    """`graphs` are complete, and each comes after those that it calls. Raises `ChainTooLargeError`."""
    solutions: dict[StateGraph, SolvedGraph] = {}
    for graph in graphs:
        transitions = list(graph.transitions)
        for index, returns in enumerate(transitions):
            if callee := graph.get_callee(index):
                transitions[index] = _assign_return_probabilities(returns, solutions[callee].outcomes)
        chain = Chain(transitions)
        visits = chain.compute_visits(work)
        outcomes: dict[str, float] = defaultdict(float)
        for index in (index for scc in chain.sccs for index in scc):
            if outcome := NEVER_ENDS if index in chain.recurrent_states else graph.get_outcome(index):
                outcomes[outcome] += visits[index]
        solutions[graph] = SolvedGraph(graph, chain, visits, dict(outcomes))
    return list(solutions.values())


def _assign_return_probabilities(returns: Sequence[Transition], outcomes: Mapping[str, float]) -> list[Transition]:
    """Return those of `returns` that are possible. They are normalised, since each call would multiply an error."""
    total = sum(outcomes.values())
    for transition in returns:
        transition.probability = outcomes.get(transition.move.label or "", 0.0) / total
    return [transition for transition in returns if transition.probability]


def compute_frequencies(solutions: Sequence[SolvedGraph]) -> Iterator[tuple[Transition, float]]:
    """Yield each transition with its mean count in a run of the last of `solutions`, which can be infinite."""
    call_counts: dict[StateGraph, float] = defaultdict(float, {solutions[-1].graph: 1.0})
    for graph, chain, visits, _ in reversed(solutions):
        call_count = call_counts[graph]
        for index in sorted(index for scc in chain.sccs for index in scc):
            is_endless = call_count == math.inf or index in chain.recurrent_states
            visit_count = math.inf if is_endless else call_count * visits[index]
            if callee := graph.get_callee(index):
                call_counts[callee] += visit_count
            for transition in chain.transitions[index]:
                yield transition, visit_count * transition.probability
