"""The cycles of the state graph, and the runs that go round them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from graphlint.analysis.state_graph import StateEdge
from graphlint.analysis.superstep_runs import is_unattended
from graphlint.model import Problem, Step, find_reachable, find_sccs, is_cycle

from ..lowering.routes import Route, Target, TaskKey
from ..lowering.variables import get_linear_write
from ..model import KeyPath
from ..syntax.terms import list_alternatives
from ..syntax.values import Operation, Value
from .evidence import Evidence, list_edge_routes


class Loop(NamedTuple):
    """A cyclic component of the state graph."""

    states: list[int]
    edges: list[StateEdge]
    routes: list[Route]
    nodes: dict[str, None]


def is_increment(value: Value, path: KeyPath) -> bool:
    return any((write := get_linear_write(item, path)) and write.advances for item in list_variants(value))


def list_variants(value: Value) -> list[Value]:
    """Return the alternatives of `value`, also where the left operand of a sum is conditional, as in `(n or 0) + 1`."""
    variants = list_alternatives(value)
    for item in list(variants):
        if isinstance(item, Operation) and item.operator in ("+", "-"):
            variants += [
                Operation(item.operator, (left, item.operands[1])) for left in list_alternatives(item.operands[0])
            ]
    return variants


def advances_counter(route: Route, path: KeyPath) -> bool:
    return path in route.writes and is_increment(route.writes[path], path)


class CycleFinder:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.explained_nodes: set[str] = set()  # of the loops that already have a finding

    def find_loops(self, edges: Sequence[StateEdge]) -> list[Loop]:
        """Return the cyclic components of the subgraph with `edges`, nearest first."""
        outgoing: dict[int, list[StateEdge]] = {}
        states = self.evidence.states
        for edge in edges if states and states.cyclic_sccs else ():
            if edge.target is not None:
                outgoing.setdefault(edge.source, []).append(edge)

        def list_successors(index: int) -> list[int]:
            return [edge.target for edge in outgoing.get(index, ()) if edge.target is not None]

        loops = []
        for scc in find_sccs(outgoing, list_successors):
            if is_cycle(scc, list_successors):
                members = set(scc)
                inner_edges = [edge for index in sorted(scc) for edge in outgoing[index] if edge.target in members]
                routes = list(dict.fromkeys(route for edge in inner_edges for route in list_edge_routes(edge)))
                loops.append(Loop(scc, inner_edges, routes, dict.fromkeys(route.task.node for route in routes)))
        return sorted(loops, key=lambda loop: min(loop.states))

    @cached_property
    def loops(self) -> list[Loop]:
        return self.find_loops(self.evidence.evident_edges)

    @cached_property
    def unattended_edges(self) -> list[StateEdge]:
        return [edge for loop in self.loops for edge in loop.edges if is_unattended(edge)]

    def find_cycle(self, loop: Loop, through: Route | None = None) -> list[StateEdge]:
        """Return a shortest cycle of `loop` that starts at its nearest state, or with the route `through`."""
        first_edges = [edge for edge in loop.edges if through is None or through in list_edge_routes(edge)]
        start = first_edges[0].source
        outgoing: dict[int, dict[int, StateEdge]] = {}
        for edge in loop.edges:
            if edge.target is not None and (edge.source != start or through is None or edge is first_edges[0]):
                outgoing.setdefault(edge.source, {}).setdefault(edge.target, edge)
        parents = find_reachable([start], outgoing.__getitem__)
        index = next(index for index in parents if start in outgoing[index])
        cycle = [outgoing[index][start]]
        while (parent := parents[index]) is not None:
            cycle.append(outgoing[parent][index])
            index = parent
        return cycle[::-1]

    def attach_lasso(self, problem: Problem, cycle: list[StateEdge]) -> Problem:
        states = self.evidence.states
        assert states is not None
        steps: list[Step] = list(map(states.get_step, cycle))
        return problem._replace(run=self.evidence.get_run_to(cycle[0].source), loop=steps)

    def find_back_edge(self, cycle: list[StateEdge], *, prefer_static: bool = False) -> Target:
        """Return the target on `cycle` that is best changed: a choice, or a static edge if `prefer_static`."""
        lowered = self.evidence.lowered
        assert lowered is not None
        routes = [route for edge in cycle for route in list_edge_routes(edge)]
        pairs: list[tuple[Route, Target]] = [
            (route, target)
            for route in routes
            for target in route.targets
            if lowered.is_cyclic_edge(route.task, target)
        ]

        def rank_target(pair: tuple[Route, Target]) -> tuple[bool, bool]:
            route, target = pair
            has_choice = any(item.kind != "edge" for other in lowered.routes[route.task] for item in other.targets)
            is_preferred = (target.kind == "edge" and has_choice) if prefer_static else target.kind != "edge"
            return is_preferred, lowered.control_flow.is_back_edge(
                route.task, TaskKey(target.node, target.spawn_count > 0)
            )

        return max(pairs[::-1], key=rank_target)[1]
