"""Counters that a loop tests and that cannot advance."""

import re
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from graphlint.model import Problem, find_sccs, is_cycle
from graphlint.source import quote_value

from ..lowering.paths import list_direct_paths
from ..lowering.routes import Route, TaskKey
from ..lowering.variables import get_guard_origin, list_target_tasks
from ..model import Body, KeyPath
from ..syntax.terms import ORDERINGS, walk_terms
from ..syntax.values import ABSENT, Constant, Operation, Origin, Record, Setting
from .bodies import describe_lost_assignment, list_lost_assignments
from .cycles import CycleFinder, Loop, advances_counter, is_increment, list_variants
from .evidence import get_span, relate_origin

# With no write to go by, only the name shows that a key is meant to count.
_COUNTER_NAME = re.compile(
    r"count|iter|attempt|retr(?:y|ies)|round|step|loop|trial|revision|turn|tries|depth", re.IGNORECASE
)
_LIMIT_NAME = re.compile(r"max|min|limit|total|budget|threshold|remaining", re.IGNORECASE)


class _Comparison(NamedTuple):
    """A test of a state key against a number, in a function that runs in the task of `node`."""

    node: str
    body: Body
    path: KeyPath
    origin: Origin


class StuckCounterFinder:
    def __init__(self, cycles: CycleFinder) -> None:
        self._cycles, self._evidence, self._graph = cycles, cycles.evidence, cycles.evidence.graph
        self.stuck_keys: set[Hashable] = set()

    def _iter_comparisons(self, node: str) -> Iterator[_Comparison]:
        graph, lowered = self._graph, self._evidence.lowered
        bodies = [(router.body, True) for router in graph.routers_by_source.get(node, ())]
        bodies += [(graph.nodes[node].body, False)] if node in graph.nodes else []
        routes = lowered.routes.get(TaskKey(node), []) if lowered else []
        deciding_origins = {get_guard_origin(atom) for route in routes for atom, _ in route.guards}
        seen_origins = set()
        for body, is_router in bodies:
            roots = [term for exit in body.trace.returns for term in (*exit.guard, exit.value)]
            roots += [term for command in body.commands for term in command.arguments.list_values()]
            roots += [term for update, _ in body.updates for term in getattr(update, "slots", {}).values()]
            for term in walk_terms(roots):
                if not (isinstance(term, Operation) and term.origin and term.operator in ORDERINGS | {"=="}):
                    continue
                is_text_test = any(isinstance(item, Constant) and type(item.value) is not int for item in term.operands)
                if is_text_test or term.origin in seen_origins:
                    continue
                seen_origins.add(term.origin)
                paths = [
                    path
                    for operand in term.operands
                    for item in list_variants(operand)
                    for path in list_direct_paths(item)
                ]
                for path in dict.fromkeys(paths):
                    if is_router or term.origin in deciding_origins or not body.schema.can_have(path[0]):
                        yield _Comparison(node, body, path, term.origin)

    def _list_static_loops(self) -> list[Loop]:
        """Return the cycles of the declared edges, for a graph that has no runs because the builder refuses it."""
        graph = self._graph
        successors: dict[str, list[str]] = {name: [] for name in graph.nodes}
        for name, targets in successors.items():
            targets += [edge.target.text for edge in graph.edges_by_source.get(name, ())]
            targets += [
                item.text
                for router in graph.routers_by_source.get(name, ())
                for item in (router.path_map or {}).values()
            ]
            targets[:] = [target for target in targets if target in successors]
        sccs = find_sccs(successors, successors.__getitem__)
        return [Loop([], [], [], dict.fromkeys(scc)) for scc in sccs if is_cycle(scc, successors.__getitem__)]

    def find_problems(self) -> Iterator[Problem]:
        graph = self._graph
        loops = self._list_static_loops() if graph.is_refused and not graph.unread else self._cycles.loops
        for loop in loops:
            for comparison in (item for node in loop.nodes for item in self._iter_comparisons(node)):
                key = comparison.path[0]
                if key in self.stuck_keys or len(comparison.path) > 1:
                    continue
                if cause := self._explain_stuck_counter(loop, comparison):
                    self.stuck_keys.add(key)
                    self._cycles.explained_nodes.update(loop.nodes)
                    origin, message, help = cause
                    related = [relate_origin(comparison.origin, "the guard")] if origin != comparison.origin else []
                    problem = Problem(
                        get_span(origin), f"{message}, so the counter never ends the loop", help, related=related
                    )
                    yield self._cycles.attach_lasso(problem, self._cycles.find_cycle(loop)) if loop.edges else problem

    def _explain_stuck_counter(self, loop: Loop, comparison: _Comparison) -> tuple[Origin, str, str] | None:
        graph, path, key = self._graph, comparison.path, comparison.path[0]
        name = quote_value(key)
        bodies = [graph.nodes[node].body for node in loop.nodes if node in graph.nodes]
        is_additive = graph.get_reducer(key) == "add"
        writes = [(body, value, origin) for body in bodies for value, origin in body.written_values.get(key, ())]
        increments = [(body, origin) for body, value, origin in writes if is_additive or is_increment(value, path)]
        if increments and not graph.is_channel(key):
            return (
                increments[0][1],
                f"{name} is not a key of the state schema, and its update is dropped",
                f"declare {name} in {quote_value(graph.schema.name)}",
            )
        for body in (comparison.body, *(body for body, _ in increments if not is_additive)) if increments else ():
            sees_update = body is comparison.body and not body.is_annotated and body not in bodies
            if not body.schema.can_have(key) and not sees_update:
                origin = comparison.origin if body is comparison.body else increments[0][1]
                message = (
                    f"{quote_value(body.name)} receives only the keys of {quote_value(body.schema.name)}, "
                    f"which lacks {name}"
                )
                return (
                    origin,
                    message,
                    f"add {name} to {quote_value(body.schema.name)}, or annotate the parameter with the state schema",
                )
        if any(body.has_unknown_keys for body in bodies) or (graph.schema.is_plain_dict and not writes):
            return None
        if not writes:
            return self._explain_missing_write(loop, comparison)
        return self._explain_reset(loop, comparison, increments) if increments else None

    def _explain_missing_write(self, loop: Loop, comparison: _Comparison) -> tuple[Origin, str, str] | None:
        graph, key = self._graph, comparison.path[0]
        if any(
            body.state_returns and graph.get_reducer(key)
            for body in graph.bodies
            if graph.is_channel(key) and key in graph.channels
        ):
            return None
        for node, body, is_router in self._evidence.iter_bodies():
            for lost_key, value, origin in list_lost_assignments(graph, body, is_router) if node in loop.nodes else ():
                if lost_key == key and is_increment(value, comparison.path):
                    return origin, *describe_lost_assignment(body, key, is_router)
        channel = graph.channels.get(str(key))
        is_counter_name = _COUNTER_NAME.search(str(key)) and not _LIMIT_NAME.search(str(key))
        is_updated_by_caller = any(
            node in graph.interrupts_before or node in graph.interrupts_after for node in loop.nodes
        )
        if (
            not is_counter_name
            or key in graph.changing_keys
            or is_updated_by_caller
            or (channel and (channel.is_managed or channel.is_transformed))
        ):
            return None
        if not channel and not graph.has_all_channels:
            return None
        help = f"return {{{key!r}: state.get({key!r}, 0) + 1}} from a node of the loop"
        return (
            comparison.origin,
            f"no node of this loop writes {quote_value(key)}",
            help + ("" if channel else ", and declare the key"),
        )

    def _explain_reset(
        self, loop: Loop, comparison: _Comparison, increments: list[tuple[Body, Origin]]
    ) -> tuple[Origin, str, str] | None:
        evidence, path, name = self._evidence, comparison.path, quote_value(comparison.path[0])
        incrementing_nodes = [
            node for node in loop.nodes if any(self._graph.nodes[node].body is body for body, _ in increments)
        ]
        for target in (
            target for route in loop.routes for target in route.targets if target.node in incrementing_nodes
        ):
            payload = target.payload
            if not isinstance(payload, Record) or payload.rest is not ABSENT or self._graph.get_reducer(path[0]):
                continue
            if isinstance(payload.slots.get(path[0], ABSENT), Constant) and len(incrementing_nodes) == 1:
                message = f"{quote_value(target.node)} reads {name} from the payload of this Send, not from the state"
                help = f"pass the current value of {name} in the payload"
                return payload.key_origins.get(path[0], target.origin), message, help
        outcomes = {
            is_true
            for route in evidence.edges_by_route
            for atom, is_true in route.guards
            if get_guard_origin(atom) == comparison.origin
        }
        is_tracked = evidence.lowered is not None and path in evidence.lowered.state.counters
        resets = [route for route in loop.routes if isinstance(route.writes.get(path), (Constant, Setting))]
        if not resets or (is_tracked and len(outcomes) > 1) or not self._is_reset_on_every_cycle(loop, resets, path):
            return None
        body = self._graph.nodes[resets[0].task.node].body
        origin = next(
            (origin for value, origin in body.written_values.get(path[0], ()) if isinstance(value, Constant)), None
        )
        return (
            (origin, f"every round of this loop resets {name}", "initialise it in a node before the loop")
            if origin
            else None
        )

    def _is_reset_on_every_cycle(self, loop: Loop, resets: list[Route], path: KeyPath) -> bool:
        """Return whether no cycle of tasks advances `path` without one of `resets`."""
        lowered = self._evidence.lowered
        assert lowered is not None
        tasks = {route.task for route in loop.routes}
        routes = {task: [route for route in lowered.routes[task] if route not in resets] for task in tasks}

        def list_successors(task: TaskKey) -> list[TaskKey]:
            return [target for route in routes[task] for target in list_target_tasks(route) if target in tasks]

        cyclic_tasks = [
            task for scc in find_sccs(tasks, list_successors) if is_cycle(scc, list_successors) for task in scc
        ]
        return not any(advances_counter(route, path) for task in cyclic_tasks for route in routes[task])
