"""A run of a flow: the runtime spawns the entries, and each result fires at most one route. A step is a spawn."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from graphlint.model import Machine, Move, Refused, Vector
from graphlint.source import quote_value

from ..model import Flow, Route

MAX_OFFERED_NODES = 12  # keeps the cost of a step independent of the width of a fork
_ERRORS = {
    "unrouted": "no route of {} matches its result and is below its cap",
    "target-live": "a route fires into {}, which is still running",
}


class State(NamedTuple):
    counts: Vector[int]  # traversals of each route
    usage: Vector[int]  # the same, but 0 for a route that cannot reach its cap
    starting: tuple[str, ...]  # nodes to spawn before the next result
    live: tuple[str, ...] = ()  # sorted
    joined: frozenset[str] = frozenset()  # members of a join that have settled since it last fired
    has_output: bool = False
    outcome: str | None = None
    culprit: str = ""  # the node that an error concerns


class FlowMachine(Machine[State]):
    """Any `when` may hold or fail, and the budget may refuse any spawn, so the runs include all real ones."""

    def __init__(self, flow: Flow, capped_routes: set[int], edge_indices: list[range]) -> None:
        self.flow, self._capped_routes, self._edge_indices_by_route = flow, capped_routes, edge_indices
        self._route_indices = {route.id: index for index, route in enumerate(flow.routes)}
        counts = Vector([0] * len(flow.routes))
        self.start = State(counts, counts, tuple(flow.entries))

    def moves(self, state: State) -> Sequence[Move]:
        if state.outcome:
            return ()
        if state.starting:
            return Move(state.starting[0], "spawn"), Move(state.starting[0], "refused", 0)
        nodes = dict.fromkeys(state.live[:MAX_OFFERED_NODES])
        return [Move(node, label, 0) for node in nodes for label in self._map_results(state, node)]

    def _map_results(self, state: State, node: str) -> dict[str, int | None]:
        """Return the labels that the live `node` can report, each with the index of the route that it fires."""
        indices = self.flow.routes_by_source[node]
        if not indices:
            return {"done": None, "invalid": None, "down": None}
        results: dict[str, int | None] = {}
        open_routes: list[Route] = []
        for index in indices:
            route = self.flow.routes[index]
            if any(source != node and source not in state.joined for source in route.sources):
                return {"done": None, "down": None}
            if state.usage[index] < route.cap:
                results[route.label] = index
                if not route.is_conditional or any(_are_complementary(route, other) for other in open_routes):
                    return results | {"down": None}
                if route.place["when"]["exists"].exists:
                    open_routes.append(route)
        return results | {"down": None, "unrouted": None}

    def apply(self, state: State, move: Move) -> State:
        node, label = move[:2]
        if state.outcome:
            raise Refused("the run has finished")
        if state.starting[:1] == (node,) and label in ("spawn", "refused"):
            live = tuple(sorted((*state.live, node))) if label == "spawn" else state.live
            state = state._replace(starting=state.starting[1:], live=live)
        elif not state.starting and node in state.live and label in (results := self._map_results(state, node)):
            position = state.live.index(node)
            state = state._replace(live=state.live[:position] + state.live[position + 1 :])
            route_index = results[label]
            state = (
                self._settle_node(state, node, label) if route_index is None else self._fire_route(state, route_index)
            )
        else:
            raise Refused(f"{quote_value(node)} cannot report {quote_value(label)} now")
        if state.outcome or state.starting or state.live:
            return state
        return state._replace(outcome="winner" if state.has_output else "no-result-selected")

    def _settle_node(self, state: State, node: str, label: str | None) -> State:
        if label in ("down", "unrouted"):
            return state._replace(outcome="all-children-down" if label == "down" else label, culprit=node)
        if self.flow.routes_by_source[node]:
            return state._replace(joined=state.joined | {node})
        return state._replace(has_output=state.has_output or label == "done")

    def _fire_route(self, state: State, index: int) -> State:
        route, counts = self.flow.routes[index], state.counts.set(index, state.counts[index] + 1)
        usage = state.usage.set(index, counts[index]) if index in self._capped_routes else state.usage
        state = state._replace(counts=counts, usage=usage, joined=state.joined.difference(route.sources))
        if route.place["to"]["stop"].exists:
            return state._replace(outcome="stopped")
        if busy_node := next((target for target in route.targets if target in state.live), None):
            return state._replace(outcome="target-live", culprit=busy_node)
        return state._replace(starting=route.targets, has_output=state.has_output or not route.targets)

    def outcome(self, state: State) -> str | None:
        return state.outcome

    def counters(self, state: State) -> Mapping[str, int]:
        return {route_id: state.counts[index] for route_id, index in self._route_indices.items()}

    def counter(self, state: State, name: str) -> int:
        return state.counts[self._route_indices[name]]

    def get_error(self, state: State) -> str | None:
        return _ERRORS[state.outcome].format(quote_value(state.culprit)) if state.outcome in _ERRORS else None

    def key(self, state: State) -> Hashable:
        return state.outcome or state[1:]

    def edges_taken(self, state: State, move: Move) -> Iterable[int]:
        index = None if state.starting else self._map_results(state, move.node).get(move.label or "")
        return () if index is None else self._edge_indices_by_route[index]


def _are_complementary(first: Route, second: Route) -> bool:
    """Return whether one route tests that a pointer of the source's result exists, and the other that it does not."""
    condition, other = first.place["when"].value, second.place["when"].value
    return (
        isinstance(condition, dict)
        and condition.keys() == {"pointer", "exists"}
        and other == {**condition, "exists": not condition["exists"]}
    )
