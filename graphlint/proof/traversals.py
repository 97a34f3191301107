"""The most times that one run traverses each edge."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from graphlint.model import Graph, Proof, Step, Undecided

from .counters.execution_counts import bound_step_uses
from .counters.prover import CounterProver, has_counter_automaton
from .state_space import StateSpace

MAX_TRAVERSAL_STATES = 10_000


class EdgeTraversals(NamedTuple):
    counts: Mapping[int, int | None]  # by index in `Graph.edges`; None for no limit, absent if unknown
    is_exact: bool  # if false, the counts are upper bounds


def count_edge_traversals(graph: Graph, proof: Proof, edge_indices: Sequence[int] | None = None) -> EdgeTraversals:
    """Return the counts of `edge_indices`, or of every edge. They are exact if `graph` has few states.

    `proof` is the graph's own.
    """
    machine = graph.machine
    if machine is None or proof.verdict == "unknown" or proof.guess:
        return EdgeTraversals({}, is_exact=False)
    if edge_indices is None:
        edge_indices = [index for index, edge in enumerate(graph.edges) if edge.taken]
    # A machine raises `Undecided` for a state that has too many moves to list.
    with suppress(Undecided):
        space = StateSpace(machine, MAX_TRAVERSAL_STATES, get_key=machine.get_live_key)
        if counts := space.count_events(edge_indices, machine.edges_taken):
            return EdgeTraversals(counts, is_exact=proof.exact or proof.verdict == "unbounded")
    return EdgeTraversals(_bound_labelled_routes(graph, proof), is_exact=False)


def _bound_labelled_routes(graph: Graph, proof: Proof) -> dict[int, int]:
    """Bound each labelled route by the executions of its source and, if it is self-limiting, by its limit."""
    step_uses: dict[Step, int] = {}
    if has_counter_automaton(graph):
        with suppress(Undecided):
            step_uses = bound_step_uses(CounterProver(graph).automaton)
    counts = {}
    for index, edge in enumerate(graph.edges):
        if edge.taken and edge.kind == "route" and edge.label is not None:
            bounds = [proof.max_runs.get(edge.source), step_uses.get(Step(edge.source, edge.label))]
            if finite_bounds := [bound for bound in bounds if bound is not None]:
                counts[index] = min(finite_bounds)
    return counts
