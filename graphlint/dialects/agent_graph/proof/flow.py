"""An upper bound on the spawns of a flow, for one with too many states to enumerate."""

from collections import deque

from graphlint.model import Proof

from ..machine.flow import MAX_OFFERED_NODES, FlowMachine
from ..model import Flow

_MAX_ENUMERATED_TRANSITIONS = 40_000


def bound_node_runs(flow: Flow) -> dict[str, int]:
    """Return an upper bound on the spawns of each node.

    A route fires at most `cap` times, and at most once for each run of each of its sources. The bounds start from
    the caps, and each update applies that inequality to bounds that hold, so they hold throughout. They only fall.
    """
    firings = [route.cap for route in flow.routes]
    runs = dict.fromkeys(flow.routes_by_source, 0)
    for node in flow.entries:
        runs[node] += 1
    for route in flow.routes:
        for target in route.targets:
            runs[target] += route.cap
    worklist = deque(range(len(flow.routes)))
    while worklist:
        index = worklist.popleft()
        route = flow.routes[index]
        excess = firings[index] - min(runs[source] for source in route.sources)
        if excess > 0:
            firings[index] -= excess
            for target in route.targets:
                runs[target] -= excess
                worklist += flow.routes_by_source[target]
    return runs


def find_capped_routes(flow: Flow) -> set[int]:
    """Return the indices of the routes that a run may try to fire more often than their cap allows."""
    runs = bound_node_runs(flow)
    return {index for index, route in enumerate(flow.routes) if min(map(runs.__getitem__, route.sources)) > route.cap}


def prove_large_flow(machine: FlowMachine) -> Proof | None:
    """Return None if the explorer can enumerate the states quickly, which gives a tighter figure."""
    if _is_enumerable(machine):
        return None
    runs = bound_node_runs(machine.flow)
    return Proof("proved", sum(runs.values()), False, sum(runs.values()), max_runs=runs)


def _is_enumerable(machine: FlowMachine) -> bool:
    states, keys, transition_count = [machine.start], {machine.key(machine.start)}, 0
    for state in states:
        moves = machine.moves(state)
        transition_count += len(moves)
        # With more live nodes than `moves` offers, the enumeration would omit some orders of their results.
        if transition_count > _MAX_ENUMERATED_TRANSITIONS or len(state.live) > MAX_OFFERED_NODES:
            return False
        for move in moves:
            successor = machine.apply(state, move)
            if (key := machine.key(successor)) not in keys:
                keys.add(key)
                states.append(successor)
    return True
