"""The search for non-terminating runs.

Counters never decrease, so an infinite run eventually stays in cycles that increment no counter which their own
guards read. Conversely, such a *repeatable* cycle can be taken indefinitely once it is entered with its guards true.
"""

from collections.abc import Iterator
from itertools import pairwise

from graphlint.model import EndlessLoop, Lasso, Step, Undecided, find_sccs, find_shortest_path

from .automaton import CounterAutomaton, Transition
from .reachability import ReachedStates
from .work_limit import WorkLimit


def find_infinite_loops(
    automaton: CounterAutomaton, reached: ReachedStates, transitions: list[Transition], max_count: int
) -> list[EndlessLoop]:
    """Return up to `max_count` loops within `transitions`, each of which needs a separate edit.

    An empty result proves that none exists. Raise `Undecided` if no loop is found and the search is inconclusive.
    """
    candidates = [transition for transition in transitions if transition.own_limit is None]
    work_limit = WorkLimit(automaton.graph_size)
    default_candidates = [transition for transition in candidates if transition.label is None]
    loops: list[EndlessLoop] = []
    excluded_steps: set[Step] = set()
    try:
        # Cycles of default edges are searched first, so that a labelled edge is never reported as their cause.
        for subset in (default_candidates, candidates):
            for cycle in _iterate_repeatable_cycles(subset, excluded_steps, work_limit):
                labelled = [transition for transition in cycle if transition.label is not None]
                closing_step = (labelled or cycle)[-1].step
                excluded_steps.add(closing_step)
                if lasso := _find_lasso(cycle, reached):
                    loops.append(EndlessLoop(lasso, closing_step))
                    work_limit.consume_units(len(lasso.prefix))
                    if len(loops) == max_count:
                        return loops
    except Undecided:
        if not loops:
            raise
    if excluded_steps and not loops:
        raise Undecided("a loop has no limit of its own, and no run that enters it was found")
    return sorted(loops, key=lambda loop: len(loop.lasso.prefix))


def _iterate_repeatable_cycles(
    transitions: list[Transition], excluded_steps: set[Step], work_limit: WorkLimit
) -> Iterator[list[Transition]]:
    """Yield repeatable cycles without `excluded_steps`. The caller must add a step of each cycle to that set.

    Invariant: every remaining repeatable cycle lies entirely within one entry of the worklist.
    """
    worklist = [transitions]
    while worklist:
        remaining = [item for item in worklist.pop() if (item.node_id, item.label) not in excluded_steps]
        work_limit.consume_units(len(remaining))
        sccs = _group_by_scc(remaining)
        if len(sccs) != 1:
            worklist += sccs
            continue
        (scc,) = sccs
        cycle = _find_shortest_cycle(scc)
        incremented = {transition.counter for transition in cycle}
        conflicts = [counter for transition in cycle for counter, _ in transition.guards]
        conflicts = [counter for counter in conflicts if counter in incremented]
        if conflicts:
            # A repeatable cycle omits either all increments of this counter or all guards on it.
            worklist.append([transition for transition in scc if transition.counter != conflicts[0]])
            worklist.append([transition for transition in scc if conflicts[0] not in dict(transition.guards)])
        else:
            yield cycle
            worklist.append(scc)


def _group_by_scc(transitions: list[Transition]) -> list[list[Transition]]:
    """Return the internal transitions of each cyclic SCC, in reverse topological order."""
    successors: dict[int, list[int]] = {}
    for transition in transitions:
        successors.setdefault(transition.source, []).append(transition.target)
    sccs = find_sccs(successors, lambda vertex: successors.get(vertex, ()))
    scc_indices = {vertex: index for index, scc in enumerate(sccs) for vertex in scc}
    internal: dict[int, list[Transition]] = {}
    for transition in transitions:
        if scc_indices[transition.source] == scc_indices[transition.target]:
            internal.setdefault(scc_indices[transition.source], []).append(transition)
    return [internal[index] for index in sorted(internal)]


def _find_shortest_cycle(scc: list[Transition]) -> list[Transition]:
    """Return a shortest cycle through the vertex of `scc` that is nearest to the start."""
    adjacency: dict[int, dict[int, Transition]] = {}
    for transition in scc:
        adjacency.setdefault(transition.source, {}).setdefault(transition.target, transition)
    first_vertex = min(adjacency)
    path = find_shortest_path(first_vertex, first_vertex, adjacency.__getitem__) or ()
    return [adjacency[source][target] for source, target in pairwise(path)]


def _find_lasso(cycle: list[Transition], reached: ReachedStates) -> Lasso | None:
    """Return a run that enters `cycle` with all of its guards true, or None if no minimal state does."""
    guards = [guard for transition in cycle for guard in transition.guards]
    steps = [transition.step for transition in cycle]
    for index, transition in enumerate(cycle):
        for state in reached[transition.source]:
            values = dict(state.valuation)
            if all(values.get(counter, 0) < limit for counter, limit in guards):
                return Lasso(state.build_run(), steps[index:] + steps[:index])
    return None
