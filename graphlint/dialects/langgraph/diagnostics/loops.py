"""Loops that have no bound of their own, and why."""

from collections.abc import Iterator

from graphlint.analysis.superstep_runs import is_unattended
from graphlint.model import Problem, Trap
from graphlint.source import format_list

from ..lowering.variables import get_linear_write
from ..model import DEFAULT_RECURSION_LIMIT, StaticEdge
from .cycles import CycleFinder, Loop
from .evidence import Evidence, get_span, is_evident, list_edge_routes
from .skipped_counters import SkippedCounterFinder
from .stuck_counters import StuckCounterFinder


class LoopDiagnostics:
    """One loop gives one finding: the first of a stuck counter, no exit, a skipped counter, and no bound."""

    def __init__(self, evidence: Evidence) -> None:
        self._cycles, self._evidence, self._graph = CycleFinder(evidence), evidence, evidence.graph
        self.endless_edges: set[StaticEdge] = set()  # static edges that close a loop with no exit
        stuck_finder = StuckCounterFinder(self._cycles)
        self.stuck_counters = list(stuck_finder.find_problems())
        self.stuck_keys = stuck_finder.stuck_keys
        self.traps = dict(self._find_endless_loops())
        self.skipped_counters = list(SkippedCounterFinder(self._cycles).find_problems())

    def _find_endless_loops(self) -> Iterator[tuple[Trap, Problem]]:
        evidence = self._evidence
        states, lowered = evidence.states, evidence.lowered
        for loop in self._cycles.loops if states and lowered else ():
            assert states and lowered
            members = set(loop.states)
            edges = [edge for index in loop.states for edge in states.edges[index]]
            is_closed = all(edge.target in members and is_unattended(edge) for edge in edges)
            can_raise = any(body.trace.can_raise for node, body, _ in evidence.iter_bodies() if node in loop.nodes)
            if not is_closed or can_raise or not self._cycles.explained_nodes.isdisjoint(loop.nodes):
                continue
            is_exact = any(index in evidence.exact_states for index in loop.states)
            has_other_routes = any(set(lowered.routes[route.task]) - set(loop.routes) for route in loop.routes)
            if has_other_routes and not is_exact:
                continue
            self._cycles.explained_nodes.update(loop.nodes)
            if self._reads_dropped_key(loop) or self._has_swallowed_interrupt(loop) or self._has_doubling_counter(loop):
                continue
            cycle = self._cycles.find_cycle(loop)
            target = self._cycles.find_back_edge(cycle, prefer_static=True)
            help = "give the loop an exit: a router that can return END"
            if isinstance(target.owner, StaticEdge):
                self.endless_edges.add(target.owner)
                if any(item.kind != "edge" for route in loop.routes for item in route.targets):
                    help = (
                        "remove this edge: it fires beside any router or Command(goto=...), and END does not cancel it"
                    )
            message = (
                f"no run can leave the loop through {format_list(loop.nodes)}, so it always ends in GraphRecursionError"
            )
            problem = self._cycles.attach_lasso(Problem(get_span(target.origin), message, help), cycle)
            yield Trap(tuple(problem.run), tuple(loop.nodes)), problem

    def _has_swallowed_interrupt(self, loop: Loop) -> bool:
        bodies = (body for node, body, _ in self._evidence.iter_bodies() if node in loop.nodes)
        return any(pause.swallowing_handler for body in bodies for pause in body.trace.pauses)

    def _has_doubling_counter(self, loop: Loop) -> bool:
        """Return whether a counter of `loop` is added to itself, which has a finding of its own."""
        writes = (get_linear_write(value, path) for route in loop.routes for path, value in route.writes.items())
        return any(write and write.factor > 1 for write in writes)

    def _reads_dropped_key(self, loop: Loop) -> bool:
        """Return whether a router of `loop` reads a key whose update is dropped, which has a finding of its own."""
        graph = self._graph
        routers = (router for node in loop.nodes for router in graph.routers_by_source.get(node, ()))
        return any(
            key in graph.written_values and not graph.is_channel(key)
            for router in routers
            for key in router.body.read_keys
        )

    def find_unbounded_loop(self) -> Problem | None:
        evidence, graph = self._evidence, self._graph
        if evidence.states is None or evidence.analysis is None:
            return None
        all_edges = [edge for edge in evidence.states.iter_edges() if is_unattended(edge)]
        for loop in (*self._cycles.find_loops(self._cycles.unattended_edges), *self._cycles.find_loops(all_edges)):
            if not self._cycles.explained_nodes.isdisjoint(loop.nodes) or self._watches_remaining_steps(loop):
                continue
            cycle = self._cycles.find_cycle(loop)
            limit = evidence.analysis.system.step_limit
            is_default = limit == DEFAULT_RECURSION_LIMIT and not any(item.origin for item in graph.limits)
            subject = f"{'the default ' if is_default else ''}recursion_limit"
            nodes = dict.fromkeys(route.task.node for edge in cycle for route in list_edge_routes(edge))
            message = (
                f"only {subject} is known to end the loop through {format_list(nodes)}, after {limit:,} supersteps"
            )
            if not all(map(is_evident, cycle)):
                message = (
                    f"code that was not read could route back to {format_list(nodes)}, so only {subject} bounds a run"
                )
            help = "test a counter in the state, or comment '# graphlint: assume at most N rounds'"
            if is_default:
                help = "set a lower limit with '.with_config(recursion_limit=N)', or test a counter in the state"
            origin = self._cycles.find_back_edge(cycle).origin
            return self._cycles.attach_lasso(Problem(get_span(origin), message, help), cycle)
        return None

    def _watches_remaining_steps(self, loop: Loop) -> bool:
        managed_keys = [key for key, channel in self._graph.channels.items() if channel.is_managed]
        return any(node in loop.nodes for key in managed_keys for node, _, _ in self._evidence.readers.get(key, ()))
