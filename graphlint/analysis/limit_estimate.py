"""An upper bound on the required step limit, for systems whose counters have too many combinations to enumerate."""

from collections import Counter

from graphlint.model import find_sccs

from .successors import AbstractState, SuccessorGenerator
from .system import Increment, Location, Transition, TransitionSystem

_MAX_COUNTER_CAP = 500


def estimate_required_limit(generator: SuccessorGenerator) -> int | None:
    """Return a step limit that cuts off no run, or None if some cycle has no counted back edge.

    Without the counted back edges the graph is acyclic. Each use of one can add at most the longest-path distance
    between its ends, so the bound is the longest path plus that distance for each possible use.
    """
    system = generator.system
    forward_edges: dict[Location, list[Location]] = {location: [] for location in system.control_flow.reverse_postorder}
    back_edges: list[tuple[Location, Location, int]] = []
    costs: dict[Location, int] = {}
    for location in forward_edges:
        block, max_uses = system.blocks[location], _compute_max_uses(generator, location)
        costs[location] = max([block.required_steps, *(effect.cost for effect in block.effects)])
        for transition in block.all_transitions:
            if transition in max_uses:
                back_edges.append((location, transition.target, max_uses[transition]))
            elif transition.target is not None:
                forward_edges[location].append(transition.target)
    distances = dict.fromkeys(forward_edges, 0)
    for location, *other_members in reversed(find_sccs(forward_edges, forward_edges.__getitem__)):
        if other_members or location in forward_edges[location]:
            return None
        for target in forward_edges[location]:
            distances[target] = max(distances[target], distances[location] + costs[location])
    total = max(distances[location] + costs[location] for location in forward_edges)
    for source, target, use_count in back_edges:
        total += use_count * max(distances[source] + costs[source] - distances[target], 0)
    return total


def _find_counted_location(system: TransitionSystem, counter: str) -> Location | None:
    """Return the location whose executions `counter` counts, or None if it has any other update."""
    writes = system.counter_writes.get(counter, [])
    if not writes or any(getattr(update, "counter", None) == counter for update in system.initial_updates):
        return None
    location = writes[0][0]
    effects = system.blocks[location].effects
    is_in_every_effect = all(Increment(counter) in effect.updates for effect in effects)
    return location if is_in_every_effect and len(writes) == len(effects) else None


def _compute_max_uses(generator: SuccessorGenerator, location: Location) -> dict[Transition, int]:
    """Bound the uses of the back edges at `location`.

    If the counted block runs between any two uses of an edge, each use sees a different counter value, so there
    are at most as many uses as values that enable it.
    """
    system, block = generator.system, generator.system.blocks[location]
    control_flow, transitions = system.control_flow, block.all_transitions
    back_edges = [edge for edge in transitions if control_flow.is_back_edge(location, edge.target)]
    conditions = [edge.guard for edge in transitions if edge.guard]
    conditions += [condition for effect in block.effects for condition in effect.preconditions]
    counters = {counter for condition in conditions for counter in condition.counters}
    if not back_edges or len(counters) != 1:
        return {}
    (counter,) = counters
    counted_location, cap = _find_counted_location(system, counter), system.abstraction.counter_caps[counter]
    if counted_location is None or cap > _MAX_COUNTER_CAP:
        return {}
    always_precedes = control_flow.strictly_dominates(counted_location, location)

    def find_enabled_edges(value: int) -> set[Transition | None]:
        state = AbstractState(location, counters=generator.layout.set_value(0, counter, value))
        return {branch.transition for branch in generator.get_branches(state)}

    def is_counted(edge: Transition) -> bool:
        if counted_location in (location, edge.target):
            return True
        return always_precedes and control_flow.strictly_dominates(edge.target, counted_location)

    unbounded_edges = find_enabled_edges(cap)
    min_value = 1 if always_precedes else 0
    use_counts = Counter(edge for value in range(min_value, cap) for edge in find_enabled_edges(value))
    return {edge: use_counts[edge] for edge in back_edges if edge not in unbounded_edges and is_counted(edge)}
