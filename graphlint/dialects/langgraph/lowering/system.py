"""Building the system of supersteps of a graph, with its edges and bounds."""

import ast
from collections.abc import Hashable, Iterator, Mapping, Sequence

from graphlint.analysis.supersteps import Barrier, Task, TaskBlocks, TaskEffect, Trigger
from graphlint.analysis.system import DONE, FAILED, STEP_ERROR, Block, Transition, TransitionSystem, UseLimit
from graphlint.model import Assumption, Bound, Edge
from graphlint.source import Source, quote_value

from ..model import END, START, GraphDefinition, KeyPath, RoundAssumption, Router, StaticEdge
from ..syntax.values import Constant, Operation, Origin, Setting, StateRead, Value
from .enumeration import TaskRoutes, enumerate_routes
from .paths import list_direct_paths
from .routes import Fault, Route, Target, TaskKey, format_label, list_task_keys
from .variables import StateModel, format_path, get_guard_origin, get_target_task, list_target_tasks

ROUTING_ERROR = "routing-error"
_OUTCOMES = {"raise": FAILED, "parent": DONE}
type EdgeKey = tuple[str, str, str | None]


def describe_fault(node: str, fault: Fault) -> str:
    match fault.kind:
        case "unmapped-label":
            label = quote_value(format_label(fault.value))
            return f"the router of {quote_value(node)} returns {label}, which is not in its map"
        case "no-label":
            return f"the router of {quote_value(node)} returns None"
        case "send-to-end":
            return f"{quote_value(node)} sends a task to END"
    return f"{quote_value(node)} returns a value that is not an update"


def get_edge_key(source: str, target: Target) -> EdgeKey:
    return source, target.node, None if target.kind == "edge" else format_label(target.label)


class LoweredGraph:
    """Raises `Undecided` if a task has too many routes."""

    def __init__(
        self, graph: GraphDefinition, limit: int, round_assumptions: Mapping[Source, Sequence[RoundAssumption]]
    ) -> None:
        self.graph = graph
        self.task_routes = _enumerate_all_routes(graph)
        self.routes = {task: result.routes for task, result in self.task_routes.items()}
        self.state = StateModel(graph, self.routes)
        self.control_flow = self.state.control_flow
        self.edges: list[Edge] = []
        self.edge_indices: dict[Transition | Block, Sequence[int]] = {}
        self.bounds: list[Bound] = []
        self.used_round_assumptions: set[RoundAssumption] = set()
        self._edge_numbers: dict[EdgeKey, int] = {}
        self._use_limits: dict[EdgeKey, UseLimit] = {}
        self._add_edges()
        self._apply_round_assumptions(round_assumptions)
        blocks = TaskBlocks({str(task): self._build_task(task) for task in self.routes})
        self.system = TransitionSystem(START, blocks, self.state.abstraction, limit, "recursion_limit")
        self.system.initial_updates = self.state.list_initial_updates()
        self._add_counter_bounds()

    def iter_routes(self) -> Iterator[Route]:
        return (route for routes in self.routes.values() for route in routes)

    def list_node_routes(self, node: str) -> list[Route]:
        return [route for is_sent in (False, True) for route in self.routes.get(TaskKey(node, is_sent), ())]

    def iter_assumptions(self) -> Iterator[Assumption]:
        yield from self.state.assumptions.values()
        for task, result in self.task_routes.items():
            if result.trusts_declared_targets:
                message = f"{quote_value(task.node)} goes only to the targets that it declares"
                node = self.graph.nodes.get(task.node)
                yield Assumption(message, (node.name.origin if node else self.graph.origin).get_span())
            for router in result.single_label_routers:
                message = f"{quote_value(router.body.name)} returns one label, not a list"
                yield Assumption(message, router.body.origin.get_span())

    def is_cyclic_edge(self, source: TaskKey, target: Target) -> bool:
        scc_index = self.control_flow.scc_index
        return target.node != END and scc_index[source] == scc_index[get_target_task(target.node, target.spawn_count)]

    # Edges

    def _add_edges(self) -> None:
        conditions: dict[EdgeKey, dict[str, None]] = {}
        origins: dict[EdgeKey, Origin] = dict(iter_declared_edges(self.graph))
        for route in self.iter_routes():
            for target in route.targets if not route.ending else ():
                key = get_edge_key(route.task.node, target)
                origins.setdefault(key, target.origin)
                conditions.setdefault(key, {})[_format_condition(route, target)] = None
        for key, origin in origins.items():
            source, target_name, label = key
            self._edge_numbers[key] = len(self.edges)
            alternatives = sorted(conditions.get(key, ()))
            condition = "" if "" in alternatives else " or ".join(alternatives)
            self.edges.append(
                Edge(source, target_name, origin.get_span(), label, "route", key in conditions, condition)
            )

    def _apply_round_assumptions(self, assumptions: Mapping[Source, Sequence[RoundAssumption]]) -> None:
        if not any(assumptions.values()):
            return
        cyclic_edges = [
            (route.task, target)
            for route in self.iter_routes()
            for target in route.targets
            if self.is_cyclic_edge(route.task, target)
        ]
        for source, source_assumptions in assumptions.items():
            for assumption in source_assumptions:
                edges = [
                    (task, target) for task, target in cyclic_edges if _is_on_line(target, source, assumption.line)
                ]
                self._limit_edges(_find_deciding_edges(edges, cyclic_edges), assumption)

    def _limit_edges(self, keys: list[EdgeKey], assumption: RoundAssumption) -> None:
        for source, target, label in keys:
            first_source, first_target, _ = keys[0]
            limit = UseLimit(f"{first_source} > {first_target}", assumption.rounds)
            self._use_limits[source, target, label] = limit
            self.used_round_assumptions.add(assumption)
            words = f"{limit.counter}: {assumption.words.text}"
            self.bounds.append(Bound(source, label, limit.counter, assumption.rounds, assumption.words, words))

    def _add_counter_bounds(self) -> None:
        bounds: dict[Hashable, Bound] = {}
        for route in self.iter_routes():
            for atom, _ in route.guards if route.task in self.control_flow.cyclic_locations else ():
                origin = get_guard_origin(atom)
                if (
                    origin
                    and (route.task.node, origin) not in bounds
                    and (limits := list(self.state.iter_counter_limits(atom)))
                ):
                    words = ast.unparse(origin.node)
                    bounds[route.task.node, origin] = Bound(
                        route.task.node, None, None, max(limits), origin.get_span(), words
                    )
        self.bounds += bounds.values()

    # Tasks

    def _build_task(self, key: TaskKey) -> Task:
        graph, node = self.graph, self.graph.nodes.get(key.node)
        return Task(
            key.node,
            effects=[self._build_effect(route) for route in self.routes[key]],
            required_steps=int(node is not None),
            is_total=_are_guards_exhaustive(self.routes[key]),
            is_deferred=node is not None and node.is_deferred and not key.is_sent,
            pauses_before=key.node in graph.interrupts_before,
            pauses_after=key.node in graph.interrupts_after,
        )

    def _build_effect(self, route: Route) -> TaskEffect:
        updates, scaled_counters, postconditions = self.state.convert_writes(route)
        outcome, error = _OUTCOMES.get(route.ending or ""), None
        if route.ending == "error":
            fault = route.faults[-1]
            outcome = STEP_ERROR if fault.kind == "invalid-update" else ROUTING_ERROR
            error = describe_fault(route.task.node, fault)
        return TaskEffect(
            updates,
            cost=int(route.task.node != START),
            label=",".join(dict.fromkeys(route.labels)) or None,
            preconditions=[self.state.convert_guard(atom, is_true) for atom, is_true in route.guards],
            postconditions=postconditions,
            is_exact=route.is_exact,
            triggers=[self._build_trigger(route, target) for target in route.targets if not route.ending],
            answers=tuple(dict.fromkeys(route.labels)),
            outcome=outcome,
            error=error,
            scaled_counters=scaled_counters,
            exclusive_keys=route.exclusive_keys,
            possible_keys=route.possible_keys,
            asks=route.asks,
            pauses=route.pauses,
            is_speculative=route.is_speculative,
            needs_exact_guards=route.needs_exact_guards,
            data=route,
        )

    def _build_trigger(self, route: Route, target: Target) -> Trigger:
        key = get_edge_key(route.task.node, target)
        task = None if target.node == END else get_target_task(target.node, target.spawn_count)
        trigger = Trigger(task and str(task), use_limit=self._use_limits.get(key), data=target)
        trigger.spawn_count = target.spawn_count
        # Leaving a loop is the ordinary move.
        trigger.order = int(target.kind != "edge" and self.is_cyclic_edge(route.task, target))
        if task and isinstance(target.owner, StaticEdge) and target.owner.barrier_origin:
            trigger.barrier = get_barrier(target.owner)
        self.edge_indices[trigger] = [self._edge_numbers[key]]
        return trigger


def get_barrier(edge: StaticEdge) -> Barrier:
    return Barrier(
        tuple(dict.fromkeys(format_label(name.text) for name in edge.sources)), format_label(edge.target.text)
    )


def iter_declared_edges(graph: GraphDefinition) -> Iterator[tuple[EdgeKey, Origin]]:
    """Yield the static edges and the map entries between known nodes."""

    def is_known(name: str) -> bool:
        return name in graph.nodes or name in (START, END)

    for edge in graph.edges:
        for source in edge.sources:
            if is_known(source.text) and is_known(edge.target.text):
                yield (format_label(source.text), format_label(edge.target.text), None), edge.target.use
    for router in graph.routers:
        for label, target in (router.path_map or {}).items():
            if is_known(router.source.text) and is_known(target.text):
                key = format_label(router.source.text), format_label(target.text), format_label(label)
                yield key, router.label_origins.get(label, target.origin)


def _enumerate_all_routes(graph: GraphDefinition) -> dict[TaskKey, TaskRoutes]:
    """Return the routes of every task, with the writes to each key that a guard reads.

    A write can depend on further keys, so a task is enumerated again whenever a key that it can write becomes tracked.
    """
    results: dict[TaskKey, TaskRoutes] = {}
    tracked: dict[Hashable, list[KeyPath]] = {}
    writers: dict[Hashable, list[str]] = {}
    candidate_keys = {task.node: _list_candidate_keys(graph, task.node) for task in list_task_keys(graph)}
    for node, keys in candidate_keys.items():
        for key in [...] if keys is None else keys:
            writers.setdefault(key, []).append(node)
    worklist = dict.fromkeys(list_task_keys(graph))
    while worklist:
        tasks, worklist = list(worklist), {}
        for task in tasks:
            keys = candidate_keys[task.node]
            paths = [path for key in (tracked if keys is None else keys) for path in tracked.get(key, ())]
            worklist.pop(task, None)
            results[task] = enumerate_routes(graph, task, paths)
            for route in results[task].routes:
                worklist |= dict.fromkeys(
                    target for target in list_target_tasks(route) if target.is_sent and target not in results
                )
                for path in (path for atom, _ in route.guards for path in list_direct_paths(atom)):
                    if path not in tracked.setdefault(path[0], []):
                        tracked[path[0]].append(path)
                        nodes = (*writers.get(path[0], ()), *writers.get(..., ()))
                        variants = (TaskKey(node, is_sent) for node in nodes for is_sent in (False, True))
                        worklist |= dict.fromkeys(variant for variant in variants if variant in results)
    return results


def _list_candidate_keys(graph: GraphDefinition, name: str) -> list[Hashable] | None:
    """Return the keys that the tasks of the node `name` could change, or None for any key."""
    node = graph.nodes.get(name)
    routers = graph.routers_by_source.get(name, ())
    keys: dict[Hashable, None] = {}
    node_bodies = [body for body in (node.body, node.error_handler) if body] if node else []
    for body in (*node_bodies, *(router.body for router in routers)):
        is_router = body not in node_bodies
        has_escaped = body.trace.state is not None and not isinstance(body.trace.state.rest, StateRead)
        if (
            graph.schema.is_plain_dict
            or has_escaped
            or (not is_router and (body.has_unknown_keys or body.state_returns))
        ):
            return None
        keys |= dict.fromkeys(path[0] for path in body.trace.mutations)
        for update, _ in () if is_router else body.updates:
            keys |= dict.fromkeys(getattr(update, "slots", ()))
    return list(keys)


def _is_on_line(target: Target, source: Source, line: int) -> bool:
    """Return whether the edge to `target` is written on `line`: its name, its map entry, or the start of its call."""
    origins = [target.origin]
    if isinstance(target.owner, Router):
        origins += [target.owner.call, target.owner.label_origins.get(target.label, target.owner.map_origin)]
    elif target.owner:
        origins.append(target.owner.call)
    for origin in origins:
        callee = getattr(origin.node, "func", None)
        if origin.source is source and line == (callee.end_lineno if callee else origin.node.lineno):
            return True
    return False


def _find_deciding_edges(
    edges: list[tuple[TaskKey, Target]], cyclic_edges: list[tuple[TaskKey, Target]]
) -> list[EdgeKey]:
    """Replace each static edge in `edges`, which a run cannot avoid, by the nearest choices that lead to it."""
    keys: dict[EdgeKey, None] = {}
    visited: set[str] = set()
    worklist = list(edges)
    while worklist:
        task, target = worklist.pop()
        if target.kind != "edge":
            keys[get_edge_key(task.node, target)] = None
        elif task.node not in visited:
            visited.add(task.node)
            worklist += [edge for edge in cyclic_edges if edge[1].node == task.node]
    return list(keys)


def _format_condition(route: Route, target: Target) -> str:
    if isinstance(target.owner, StaticEdge):
        sources = sorted(name.text for name in target.owner.sources)
        return f"after all of {', '.join(sources)}" if len(sources) > 1 else ""
    tests = set()
    for atom, is_true in route.guards:
        text = format_term(atom)
        is_parenthesized = text.startswith("(") and getattr(atom, "operator", "") not in ("item", "attribute")
        if not is_true:
            tests.add(f"not {text}")
        else:
            tests.add(text[1:-1] if is_parenthesized else text)
    return " and ".join(sorted(tests))


def format_term(term: Value, depth: int = 0) -> str:
    """Spell a resolved term without regard to the layout of its source or the names of local variables."""
    match term:
        case Constant():
            return repr(term.value)
        case StateRead():
            return f"state.{format_path(term.path)}"
        case Setting():
            return f"{term.name}={format_term(term.default)}"
        case Operation(operator, operands) if depth < 8:
            parts = [format_term(operand, depth + 1) for operand in operands]
            if operator == "item" or operator == "attribute":
                return f"{parts[0]}[{parts[1]}]"
            is_infix = len(parts) == 2 and (not operator.isalpha() or operator in ("is", "in"))
            return f"({parts[0]} {operator} {parts[1]})" if is_infix else f"{operator}({', '.join(parts)})"
    callee = getattr(origin.node, "func", None) if (origin := get_guard_origin(term)) else None
    return f"{getattr(callee, 'attr', None) or getattr(callee, 'id', '')}(...)" if callee else "..."


def _are_guards_exhaustive(routes: Sequence[Route]) -> bool:
    """Return whether the guards of `routes` contain a complete decision tree, so that one is offered in any state."""
    worklist = [tuple(route.guards) for route in routes if not route.needs_exact_guards]
    covered_prefixes = set()
    for guards in worklist:
        if not guards:
            return True
        covered_prefixes.add(guards)
        prefix, (atom, is_true) = guards[:-1], guards[-1]
        if (*prefix, (atom, not is_true)) in covered_prefixes:
            worklist.append(prefix)
    return False
