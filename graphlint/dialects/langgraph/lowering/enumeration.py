"""Enumerating the routes of a task under a work limit."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from graphlint.model import Undecided
from graphlint.source import quote_value

from ..model import GraphDefinition, KeyPath, Router
from .paths import Decision, PathExplorer, list_direct_paths
from .route_builder import RouteBuilder
from .routes import Route, TaskKey

_MAX_PATHS = 250
_WORK_PER_PATH = 25
_MAX_EXPANDED_TESTS = 8


class _Path(NamedTuple):
    decisions: list[Decision]
    route: Route | None  # None if it is infeasible


class TaskRoutes(NamedTuple):
    routes: list[Route]
    trusts_declared_targets: bool
    single_label_routers: list[Router]  # assumed not to return a list


def enumerate_routes(graph: GraphDefinition, task: TaskKey, tracked_paths: Sequence[KeyPath]) -> TaskRoutes:
    """Return the routes of `task`, with their writes to `tracked_paths`.

    Precision is lowered until the paths fit in the work limit. Raises `Undecided` if they never do.
    """
    precisions = (
        (graph.relevant_keys, _MAX_EXPANDED_TESTS),
        (graph.relevant_keys, 1),
        (graph.summed_keys, 1),
        ((), None),
    )
    for relevant_keys, max_tests in precisions:
        builder = RouteBuilder(graph, task, tracked_paths, PathExplorer(relevant_keys, max_tests))
        paths = []
        try:
            for _ in builder.explorer.iter_paths():
                route = builder.build_route()
                paths.append(_Path(builder.explorer.decisions, route))
                work_count = len(paths) + builder.explorer.work_count // _WORK_PER_PATH
                if work_count > (_MAX_PATHS if max_tests else 4 * _MAX_PATHS) + 4 * len(graph.nodes):
                    break
            else:
                routes = _merge_paths(paths, 0)
                return TaskRoutes(routes, builder.trusts_declared_targets, list(builder.single_label_routers))
        except RecursionError:
            continue
    raise Undecided(f"{quote_value(task.node)} has too many combinations of targets")


def _merge_paths(paths: list[_Path], depth: int) -> list[Route]:
    """Return the routes of `paths`, which share `depth` decisions, without the tests that change nothing."""
    if len(paths[0].decisions) == depth:
        return [paths[0].route] if paths[0].route else []
    atom = paths[0].decisions[depth].atom
    then = _merge_paths([path for path in paths if path.decisions[depth].outcome], depth + 1)
    otherwise = _merge_paths([path for path in paths if not path.decisions[depth].outcome], depth + 1)
    if atom is None:
        distinct: dict[Hashable, Route] = {}
        for route in (*then, *otherwise):
            signature = route.compute_signature()
            distinct[signature] = _merge_routes(distinct[signature], route) if signature in distinct else route
        return list(distinct.values())
    if [route.compute_signature() for route in then] == [route.compute_signature() for route in otherwise]:
        return list(map(_merge_routes, then, otherwise, strict=True))
    if not list_direct_paths(atom):
        # Any task can raise, so a `raise` that no tracked key decides needs no route of its own.
        for raising, other in ((then, otherwise), (otherwise, then)):
            if other and raising and all(route.ending == "raise" for route in raising):
                return other
    for routes, outcome in ((then, True), (otherwise, False)):
        for route in routes:
            route.guards.insert(0, (atom, outcome))
    return then + otherwise


def _merge_routes(first: Route, second: Route) -> Route:
    exclusive_keys = first.exclusive_keys & second.exclusive_keys
    possible_keys = first.exclusive_keys | second.exclusive_keys | first.possible_keys | second.possible_keys
    return replace(first, exclusive_keys=exclusive_keys, possible_keys=possible_keys - exclusive_keys)
