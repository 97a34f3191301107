"""What the diagnostics know of a graph, and the runs that show a defect."""

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property

from graphlint.analysis.state_graph import StateEdge, StateGraph
from graphlint.analysis.superstep_runs import SuperstepAnalysis
from graphlint.analysis.supersteps import get_superstep_effect
from graphlint.model import Fix, Problem, Related, Step, find_reachable
from graphlint.source import Edit, Span

from ..lowering.routes import Route
from ..lowering.system import LoweredGraph
from ..model import Body, GraphDefinition
from ..syntax.values import Origin


def get_span(origin: Origin) -> Span:
    return origin.get_span().get_first_line()


def relate_origin(origin: Origin, message: str) -> Related:
    return Related(get_span(origin), message)


def make_replacement_fix(title: str, span: Span, text: str) -> Fix:
    """Return a fix that changes what a run does, and is therefore unsafe."""
    return Fix(title, lambda: [Edit(span, text)], safe=False)


def list_edge_routes(edge: StateEdge) -> list[Route]:
    return [choice.effect.data for choice in get_superstep_effect(edge.branch).choices]


def is_evident(edge: StateEdge) -> bool:
    return not get_superstep_effect(edge.branch).is_speculative


class Evidence:
    """`lowered` and `analysis` are None if the topology is unknown or the builder refuses the graph."""

    def __init__(
        self, graph: GraphDefinition, lowered: LoweredGraph | None, analysis: SuperstepAnalysis | None
    ) -> None:
        self.graph, self.lowered, self.analysis = graph, lowered, analysis

    @property
    def states(self) -> StateGraph | None:
        return self.analysis.state_graph if self.analysis else None

    @cached_property
    def _parents(self) -> dict[int, int | None]:
        return find_reachable([0], self.states.filter_successors(is_evident)) if self.states else {}

    @cached_property
    def exact_states(self) -> dict[int, int | None]:
        """The states that a run reaches through decided conditions only."""
        return (
            find_reachable([0], self.states.filter_successors(lambda edge: edge.branch.is_exact)) if self.states else {}
        )

    @cached_property
    def evident_edges(self) -> list[StateEdge]:
        """The edges that a run reaches without speculation about unread code, nearest first."""
        states = self.states
        return [edge for index in self._parents for edge in states.edges[index] if is_evident(edge)] if states else []

    @cached_property
    def edges_by_route(self) -> dict[Route, StateEdge]:
        """The nearest evident edge that takes each route, an exact one if there is any."""
        edges: dict[Route, StateEdge] = {}
        for edge in sorted(self.evident_edges, key=lambda edge: not self.is_exact(edge)):
            for route in list_edge_routes(edge):
                edges.setdefault(route, edge)
        skipped_entry = self.analysis.generator.skipped_entry if self.analysis else None
        for choice in get_superstep_effect(skipped_entry).choices if skipped_entry else ():
            assert skipped_entry is not None
            edges[choice.effect.data] = StateEdge(0, skipped_entry, 0)
        return edges

    @cached_property
    def _edges_by_node(self) -> dict[str, StateEdge]:
        return {route.task.node: edge for route, edge in reversed(self.edges_by_route.items())}

    def is_exact(self, edge: StateEdge) -> bool:
        return edge.branch.is_exact and edge.source in self.exact_states

    def list_edges_to(self, index: int) -> list[StateEdge]:
        """Return a shortest path to the state `index`: an exact one if possible, else an evident one."""
        states = self.states
        assert states is not None
        is_exact = index in self.exact_states
        parents, edges = self.exact_states if is_exact else self._parents, []
        while (source := parents.get(index)) is not None:
            candidates = (edge for edge in states.edges[source] if edge.target == index)
            edges.append(next(edge for edge in candidates if (edge.branch.is_exact if is_exact else is_evident(edge))))
            index = source
        return edges[::-1]

    def get_run_to(self, index: int) -> list[Step]:
        assert self.states is not None
        if index not in self._parents and index not in self.exact_states:
            return self.states.get_run_to(index)
        return list(map(self.states.get_step, self.list_edges_to(index)))

    def get_run_through(self, edge: StateEdge | None) -> list[Step]:
        if edge is None or self.states is None or edge.branch.source != self.states.get_location(edge.source):
            return []
        return [*self.get_run_to(edge.source), self.states.get_step(edge)]

    def get_run_to_node(self, node: str) -> list[Step]:
        return self.get_run_through(self._edges_by_node.get(node))

    def iter_bodies(self) -> Iterator[tuple[str, Body, bool]]:
        """Yield each body with the node in whose task it runs, and whether it is a router."""
        for name, node in self.graph.nodes.items():
            yield from ((name, body, False) for body in (node.body, node.error_handler) if body)
        yield from ((router.source.text, router.body, True) for router in self.graph.routers)

    @cached_property
    def readers(self) -> dict[Hashable, list[tuple[str, Body, bool]]]:
        readers: dict[Hashable, list[tuple[str, Body, bool]]] = {}
        for entry in self.iter_bodies():
            for key in entry[1].read_keys:
                readers.setdefault(key, []).append(entry)
        return readers

    @cached_property
    def sent_nodes(self) -> set[str]:
        return {task.node for task in self.lowered.routes if task.is_sent} if self.lowered else set()


def remove_duplicates(problems: Iterable[Problem]) -> list[Problem]:
    """Keep the first problem at each position."""
    return list({problem.place.span(): problem for problem in reversed(list(problems))}.values())[::-1]
