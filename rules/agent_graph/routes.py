"""The flow form: `entry` and `routes` edges."""

from collections import deque
from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.agent_graph.graph import AgentGraph
from graphlint.dialects.agent_graph.model import Flow
from graphlint.model import find_sccs
from graphlint.source import format_list, quote_value


@rule("invalid-route", "error", dialect="agent-graph", refuses=True)
def check_routes(graph: AgentGraph) -> Iterator[Problem]:
    """The `entry` and `routes` edges do not form a valid flow, so the runtime refuses the graph.

    A graph has `routes` edges if it has `entry`, and `delegates` and `analyzes` edges otherwise. A route without
    `when` is the last of its source. A join has no `when`, and is the only route of its members. Each cycle sets
    `maxTraversals` on some route, and each node is reachable from an entry.
    """
    edges_by_kind, flow = graph.star.edges_by_kind, graph.flow
    if flow is None:
        for edge in () if graph.unknown_causes else edges_by_kind["routes"][:1]:
            yield Problem(edge["kind"], "a 'routes' edge requires 'entry'", "add 'entry: [{ node: ..., task: ... }]'")
        return
    for edge in edges_by_kind["delegates"] + edges_by_kind["analyzes"]:
        message = f"a graph with 'entry' has no root, so it cannot have a {quote_value(edge['kind'].value)} edge"
        yield Problem(edge["kind"], message, "write 'routes', or remove 'entry'")
    if not graph.partial:
        yield from _check_route_order(flow)
        yield from _check_cycles(flow)
        for node_id in _list_unreachable_nodes(flow):
            message = f"no entry or route starts {quote_value(node_id)}"
            yield Problem(graph.star.nodes[node_id]["id"], message, "add a route to it, or remove it")


def _check_route_order(flow: Flow) -> Iterator[Problem]:
    for index, route in enumerate(flow.routes):
        branching_sources = [source for source in route.sources if len(flow.routes_by_source[source]) > 1]
        if len(route.sources) > 1 and route.is_conditional:
            yield Problem(route.place["when"].at_key(), "a join cannot have 'when'", "branch before or after the join")
        elif len(route.sources) > 1 and branching_sources:
            message = f"{quote_value(branching_sources[0])} is a member of this join, and has another route"
            yield Problem(route.place["from"], message, "branch before or after the join")
        elif branching_sources and not route.is_conditional:
            last_index = flow.routes_by_source[branching_sources[0]][-1]
            if last_index != index and len(flow.routes[last_index].sources) == 1:
                message = (
                    f"this route has no 'when', so the later routes of {quote_value(branching_sources[0])} never fire"
                )
                yield Problem(route.place["from"], message, "add 'when', or move it after them")


def _check_cycles(flow: Flow) -> Iterator[Problem]:
    def list_successors(node: str) -> list[str]:
        return [target for index in flow.routes_by_source[node] for target in flow.routes[index].targets]

    for scc in find_sccs(flow.routes_by_source, list_successors):
        members = set(scc)
        indices = sorted({index for node in scc for index in flow.routes_by_source[node]})
        cycle_routes = [flow.routes[index] for index in indices if members.intersection(flow.routes[index].targets)]
        if cycle_routes and not any(route.place["maxTraversals"].exists for route in cycle_routes):
            message = f"no route of the cycle through {format_list(sorted(scc))} sets 'maxTraversals'"
            yield Problem(cycle_routes[-1].place["to"], message, "set 'maxTraversals' on this route")


def _list_unreachable_nodes(flow: Flow) -> list[str]:
    """A join reaches its targets only once all of its members are reachable."""
    reached, worklist = set(flow.entries), deque(dict.fromkeys(flow.entries))
    missing_counts = [len(route.sources) for route in flow.routes]
    while worklist:
        for index in flow.routes_by_source[worklist.popleft()]:
            missing_counts[index] -= 1
            if missing_counts[index] == 0:
                targets = [target for target in flow.routes[index].targets if target not in reached]
                reached.update(targets)
                worklist += targets
    return [node_id for node_id in flow.routes_by_source if node_id not in reached]
