"""Upper bounds on how often one run executes each node and takes each labelled move."""

from collections.abc import Collection, Iterable
from itertools import accumulate, pairwise

from graphlint.model import Step

from .automaton import START, CounterAutomaton, Transition
from .condensation import Condensation, Scc


def bound_node_executions(condensation: Condensation, reached: Collection[int]) -> tuple[dict[str, int | None], bool]:
    """Return a bound for each node (None if there is none), and whether all the bounds are known to be exact."""
    automaton = condensation.automaton
    # With a fan-out a node is active at several vertices, whose counts need not be attained in the same run.
    is_exact = not automaton.has_fan_out
    entry_vertices = _find_entry_vertices(condensation) if automaton.max_limits else ()
    visit_counts: dict[int, int | None] = {}  # of the vertices on a cycle
    for scc in condensation.cyclic_sccs.values():
        if scc.self_limiting:
            visit_counts |= _bound_visits(scc)
        visit_counts |= dict.fromkeys(scc.residual_cycle_vertices)
        is_exact = is_exact and (_is_unguarded(scc) or _is_chain(scc, entry_vertices))
    counts: dict[str, int | None] = dict.fromkeys(automaton.node_ids, 0)
    for vertex in reached:
        if (node_id := automaton.active_nodes[vertex]) is not None:
            subtotal, visit_count = counts[node_id], visit_counts.get(vertex, 1)
            counts[node_id] = None if visit_count is None or subtotal is None else subtotal + visit_count
    return counts, is_exact


def bound_step_uses(automaton: CounterAutomaton) -> dict[Step, int]:
    """Return a bound for each labelled move that is self-limiting at every vertex where it is available."""
    transitions_by_step: dict[Step, list[Transition]] = {}
    for outgoing in automaton.transitions:
        for transition in outgoing:
            transitions_by_step.setdefault(transition.step, []).append(transition)
    return {
        step: (transitions[0].own_limit or 0) + _count_uncounted_uses(transitions)
        for step, transitions in transitions_by_step.items()
        if all(transition.own_limit is not None for transition in transitions)
    }


def _count_uncounted_uses(transitions: Iterable[Transition]) -> int:
    """Return 1 if a first visit through one of `transitions`, which share a counter, increments nothing; else 0."""
    return int(any(not transition.first_visit_increment for transition in transitions))


def _find_entry_vertices(condensation: Condensation) -> set[int]:
    scc_indices = condensation.scc_indices
    return {START} | {
        target
        for source, targets in enumerate(condensation.successors)
        for target in targets
        if scc_indices[target] != scc_indices[source]
    }


def _bound_visits(scc: Scc) -> dict[int, int]:
    """Return a bound on the visits to each vertex of `scc`, which is valid for those on no residual cycle.

    In a topological order of the residual graph only self-limiting transitions lead backwards, so between two visits
    to a vertex one of them spans its position. Their uses are summed over the spans with a difference array.
    """
    order = scc.residual_sccs[::-1]
    positions = {vertex: position for position, vertices in enumerate(order) for vertex in vertices}
    differences = [1] + [0] * len(order)
    for transitions in scc.self_limiting.values():
        # Transitions with one counter share their target and their uses, so each adds only its surplus.
        assigned_uses, uncounted_uses = 0, _count_uncounted_uses(transitions)
        for transition in sorted(transitions, key=lambda transition: -positions[transition.source]):
            surplus = (transition.own_limit or 0) + uncounted_uses - assigned_uses
            if positions[transition.target] <= positions[transition.source] and surplus > 0:
                differences[positions[transition.target]] += surplus
                differences[positions[transition.source] + 1] -= surplus
                assigned_uses += surplus
    totals = list(accumulate(differences))
    return {vertex: totals[position] for vertex, position in positions.items()}


def _is_chain(scc: Scc, entry_vertices: Collection[int]) -> bool:
    """Return whether `scc` is one counter-free path, entered at its head, with independent back edges.

    One run can then exhaust every limit, so `_bound_visits` is exact.
    """
    order = [vertices[0] for vertices in reversed(scc.residual_sccs)]
    if not scc.is_residual_acyclic or order[0] not in entry_vertices:
        return False
    free_edges = {
        (source, transition.target)
        for source, outgoing in scc.residual.items()
        for transition in outgoing
        if transition.is_counter_free
    }
    if not free_edges.issuperset(pairwise(order)):
        return False
    positions = {vertex: position for position, vertex in enumerate(order)}
    return all(
        len(transition.guards) == 1
        and transition.first_visit_increment == 1
        and positions[transition.target] <= positions[transition.source]
        for transitions in scc.self_limiting.values()
        for transition in transitions
    )


def _is_unguarded(scc: Scc) -> bool:
    """Return whether every vertex of `scc` lies on a cycle without guards, and so has no bound."""
    return not scc.is_residual_guarded and len(scc.residual_cycle_vertices) == len(scc.vertices)
