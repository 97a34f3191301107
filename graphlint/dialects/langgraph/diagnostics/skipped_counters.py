"""Counters that some path round a loop does not advance, or does not test."""

from collections.abc import Iterator
from functools import cached_property

from graphlint.analysis.state_graph import StateEdge
from graphlint.model import Problem
from graphlint.source import quote_value

from ..lowering.paths import list_direct_paths
from ..lowering.routes import Route, TaskKey
from ..lowering.variables import format_path, get_guard_origin, list_target_tasks
from ..model import KeyPath
from ..syntax.values import Constant, Origin
from .cycles import CycleFinder, Loop, advances_counter
from .evidence import get_span, list_edge_routes, relate_origin


def _tests_counter(route: Route, path: KeyPath) -> bool:
    return any(path in list_direct_paths(atom) for atom, _ in route.guards)


def _resets_counter(route: Route, path: KeyPath) -> bool:
    return path in route.writes and not advances_counter(route, path)


class SkippedCounterFinder:
    def __init__(self, cycles: CycleFinder) -> None:
        self._cycles, self._evidence, self._graph = cycles, cycles.evidence, cycles.evidence.graph

    def find_problems(self) -> Iterator[Problem]:
        lowered = self._evidence.lowered
        for loop in self._cycles.find_loops(self._cycles.unattended_edges) if lowered else ():
            assert lowered is not None
            tasks = dict.fromkeys(route.task for route in loop.routes)
            written_paths = dict.fromkeys(
                path for task in tasks for route in lowered.routes[task] for path in route.writes
            )
            for path in filter(lowered.state.counters.__contains__, written_paths):
                guard = self._guards.get(path)
                if guard is None or not self._cycles.explained_nodes.isdisjoint(loop.nodes):
                    continue
                if problem := self._find_skipped_guard(loop, path, guard) or self._find_skipped_increment(loop, path):
                    self._cycles.explained_nodes.update(loop.nodes)
                    yield problem._replace(related=[relate_origin(guard[1], "the guard")])

    @cached_property
    def _guards(self) -> dict[KeyPath, tuple[TaskKey, Origin]]:
        """For each counter, a comparison with a number of which one outcome always leaves a loop."""
        lowered = self._evidence.lowered
        assert lowered is not None
        guards = {}
        for task in filter(lowered.control_flow.cyclic_locations.__contains__, lowered.routes):
            routes = lowered.routes[task]
            for atom in dict.fromkeys(atom for route in routes for atom, _ in route.guards):
                origin = get_guard_origin(atom)
                if origin and any(lowered.state.iter_counter_limits(atom)):
                    for path in filter(lowered.state.counters.__contains__, list_direct_paths(atom)):
                        guards[path] = task, origin
        return guards

    def _find_skipped_guard(self, loop: Loop, path: KeyPath, guard: tuple[TaskKey, Origin]) -> Problem | None:
        lowered = self._evidence.lowered
        assert lowered is not None
        scc_index = lowered.control_flow.scc_index

        def skips_guard(edge: StateEdge) -> bool:
            routes = list_edge_routes(edge)
            return not any(_tests_counter(route, path) or _resets_counter(route, path) for route in routes)

        for inner_loop in self._cycles.find_loops(list(filter(skips_guard, loop.edges))):
            route = next((route for route in inner_loop.routes if advances_counter(route, path)), None)
            if route and scc_index[route.task] == scc_index[guard[0]]:
                cycle = self._cycles.find_cycle(inner_loop, route)
                name = quote_value(format_path(path))
                message = f"this path goes round the loop without testing {name}, so the counter does not bound it"
                problem = Problem(
                    get_span(self._cycles.find_back_edge(cycle).origin),
                    message,
                    f"test {name} before taking this path too",
                )
                return self._cycles.attach_lasso(problem, cycle)
        return None

    def _find_skipped_increment(self, loop: Loop, path: KeyPath) -> Problem | None:
        lowered = self._evidence.lowered
        assert lowered is not None
        idle_edges = [edge for edge in loop.edges if not any(path in route.writes for route in list_edge_routes(edge))]
        for inner_loop in self._cycles.find_loops(idle_edges):
            if not any(_tests_counter(route, path) for route in inner_loop.routes):
                continue
            for route in inner_loop.routes:
                siblings = [other for other in lowered.routes[route.task] if advances_counter(other, path)]
                if route.exit and any(self._is_equivalent_route(route, other) for other in siblings):
                    name = quote_value(format_path(path))
                    message = (
                        f"this path goes round the loop without advancing {name}, so the counter does not bound it"
                    )
                    problem = Problem(get_span(route.exit.origin), message, f"advance {name} on this path too")
                    return self._cycles.attach_lasso(problem, self._cycles.find_cycle(inner_loop, route))
        return None

    def _is_equivalent_route(self, skipping: Route, advancing: Route) -> bool:
        """Return whether `skipping` goes where `advancing` does, and nothing shows that it is meant not to count."""
        if advancing.exit is None or skipping.exit is None or advancing.exit.is_in_handler:
            return False
        has_same_targets = skipping.labels == advancing.labels and list_target_tasks(skipping) == list_target_tasks(
            advancing
        )
        has_same_flags = skipping.unknown_router_keys <= advancing.unknown_router_keys and all(
            isinstance(value, Constant) or path in advancing.writes for path, value in skipping.writes.items()
        )
        return has_same_targets and has_same_flags and skipping.exit is not advancing.exit
