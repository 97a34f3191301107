"""Defects of tasks that run in parallel."""

from collections.abc import Hashable, Iterator

from graphlint.analysis.state_graph import StateEdge
from graphlint.analysis.supersteps import Barrier, Conflict, Superstep, get_superstep_effect
from graphlint.analysis.system import DONE
from graphlint.model import Problem, find_reachable
from graphlint.source import format_list, quote_value

from ..lowering.routes import ROOT_KEY, Route
from ..lowering.system import get_barrier
from ..model import END, Body, GraphDefinition, StaticEdge
from ..syntax.values import Origin
from .evidence import Evidence, get_span, list_edge_routes, relate_origin


def find_write_conflicts(evidence: Evidence) -> Iterator[Problem]:
    graph = evidence.graph
    reported: set[Hashable] = set()
    for edge in sorted(evidence.evident_edges, key=lambda edge: not evidence.is_exact(edge)):
        conflict = get_superstep_effect(edge.branch).conflict
        if conflict is None:
            continue
        first, second = conflict.first.effect.data, conflict.second.effect.data
        if (first.task.node, second.task.node) in reported:
            continue
        reported.add((first.task.node, second.task.node))
        key = _choose_conflicting_key(graph, conflict)
        bodies = [graph.nodes[route.task.node].body for route in (first, second)]
        writers = f"{quote_value(first.task.node)} and {quote_value(second.task.node)} both"
        if first.task.node == second.task.node:
            writers = f"several tasks of {quote_value(first.task.node)}"
        subject = "the state" if key == ROOT_KEY else f"{quote_value(key)}, which has no reducer,"
        message = f"{writers} write {subject} in one superstep, so the run raises InvalidUpdateError"
        help = "give the key a reducer with Annotated[..., reducer], or write separate keys"
        if any(body.state_returns for body in bodies):
            help = "return only the keys that change, not the whole state"
        elif any(body.is_synthetic for body in bodies):
            help = "give each subgraph an 'output_schema' with only its own keys"
        origins = [_get_write_origin(body, route, key) for body, route in zip(bodies, (first, second), strict=True)]
        related = [relate_origin(origins[0], "the other write")] if origins[0] != origins[1] else []
        if key in graph.channels:
            related.append(relate_origin(graph.channels[str(key)].origin, "the key is declared here"))
        is_unconditional = all(_always_writes(evidence, route, key) for route in (first, second))
        start_routes = list_edge_routes(path[-1]) if (path := evidence.list_edges_to(edge.source)) else []
        names = {first.task.node, second.task.node}
        is_one_fan_out = not start_routes or any(
            names <= {item.node for item in route.targets} for route in start_routes
        )
        is_certain = evidence.is_exact(edge) or (
            is_unconditional and (is_one_fan_out or edge.source in evidence.exact_states)
        )
        level = "error" if is_certain else "warning"
        yield Problem(get_span(origins[1]), message, help, level, related=related, run=evidence.get_run_through(edge))  # type: ignore[arg-type]


def _choose_conflicting_key(graph: GraphDefinition, conflict: Conflict) -> Hashable:
    """Of the keys that both tasks may write, prefer one that is known to have a value."""
    first, second = (choice.effect.exclusive_keys | choice.effect.possible_keys for choice in conflict[1:3])
    written_keys = [key for key in graph.written_values if key in first and key in second]
    return conflict.key if conflict.is_certain or not written_keys else written_keys[0]


def _always_writes(evidence: Evidence, route: Route, key: Hashable) -> bool:
    assert evidence.lowered is not None
    body = evidence.graph.nodes[route.task.node].body
    copies_state = bool(body.state_returns) or body.is_synthetic
    routes = [item for item in evidence.lowered.routes[route.task] if not item.ending]
    return all(key in item.exclusive_keys or (copies_state and key in item.possible_keys) for item in routes)


def _get_write_origin(body: Body, route: Route, key: Hashable) -> Origin:
    if key in body.written_values and not body.state_returns:
        return body.written_values[key][0][1]
    return route.exit.origin if route.exit else body.origin


def find_incomplete_barriers(evidence: Evidence) -> Iterator[Problem]:
    states, analysis = evidence.states, evidence.analysis
    edges = [edge for edge in evidence.graph.edges if edge.barrier_origin and edge.target.text != END]
    if not edges or states is None or analysis is None:
        return
    filled: set[Barrier] = set()
    abandoned: dict[Barrier, tuple[StateEdge, set[str]]] = {}
    evident_edges = set(evidence.evident_edges)
    for state_edge in states.iter_edges():
        location = states.get_location(state_edge.source)
        assert isinstance(location, Superstep)
        arrivals = analysis.generator.compute_arrivals(location, get_superstep_effect(state_edge.branch).choices)
        for barrier, sources in arrivals.items():
            if len(sources) == len(barrier.sources):
                filled.add(barrier)
            elif state_edge.branch.outcome == DONE and state_edge in evident_edges:
                abandoned.setdefault(barrier, (state_edge, sources))
    for edge in edges:
        barrier = get_barrier(edge)
        if barrier in abandoned and edge.barrier_origin:
            state_edge, sources = abandoned[barrier]
            missing = format_list([source for source in barrier.sources if source not in sources])
            target = quote_value(barrier.target)
            message = (
                f"a run can end after {format_list(sorted(sources))} without {missing}, "
                f"so {target} is skipped and the run reports success"
            )
            if barrier not in filled:
                message = f"no run executes all of {format_list(barrier.sources)}, so this edge never triggers {target}"
            help = f"use one plain edge from each source, with 'defer=True' on {target} if it must wait"
            level = "warning" if barrier in filled else "error"
            yield Problem(get_span(edge.barrier_origin), message, help, level, run=evidence.get_run_through(state_edge))  # type: ignore[arg-type]


def find_repeated_joins(evidence: Evidence) -> Iterator[Problem]:
    graph, states = evidence.graph, evidence.states
    incoming: dict[str, list[StaticEdge]] = {}
    for edge in graph.edges if states else ():
        if not edge.barrier_origin and edge.target.text != END and not graph.nodes[edge.target.text].is_deferred:
            incoming.setdefault(edge.target.text, []).append(edge)
    reported: set[str] = set()
    for state_edge in evidence.evident_edges if any(len(edges) > 1 for edges in incoming.values()) else ():
        location = states.get_location(state_edge.target) if states and state_edge.target is not None else None
        if not isinstance(location, Superstep) or len(location.tasks) < 2:
            continue
        pending = {states.system.blocks[task].node for task, _ in location.tasks} if states else set()
        for route in list_edge_routes(state_edge):
            for target in route.targets:
                join, early_edge = target.node, target.owner
                if not isinstance(early_edge, StaticEdge) or join in reported or len(incoming.get(join, ())) < 2:
                    continue
                if late_edge := _find_late_edge(incoming, join, pending, reported):
                    reported.add(join)
                    message = (
                        f"branches of different lengths meet at {quote_value(join)}, so it runs once for each, "
                        f"first without the result of {quote_value(late_edge.sources[0].text)}"
                    )
                    help = (
                        f"wait for both with add_edge([{early_edge.sources[0].text!r}, "
                        f"{late_edge.sources[0].text!r}], {join!r}), or set 'defer=True'"
                    )
                    related = [relate_origin(early_edge.target.use, "the shorter branch arrives here")]
                    yield Problem(
                        get_span(late_edge.target.use),
                        message,
                        help,
                        related=related,
                        run=evidence.get_run_through(state_edge),
                    )


def _find_late_edge(
    incoming: dict[str, list[StaticEdge]], join: str, pending: set[str], excluded: set[str]
) -> StaticEdge | None:
    """Return an edge into `join` to which plain edges lead from another of the `pending` nodes."""

    def list_predecessors(node: str) -> list[str]:
        sources = [edge.sources[0].text for edge in incoming.get(node, ())] if node not in pending else []
        return [source for source in sources if source != join and source not in excluded]

    for edge in incoming[join]:
        source = edge.sources[0].text
        if (
            source != join
            and source not in excluded
            and not pending.isdisjoint(find_reachable([source], list_predecessors))
        ):
            return edge
    return None
