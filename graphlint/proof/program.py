"""A graph together with the graphs that it calls."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from graphlint.model import Call, Event, Graph, Node, Proof, find_reachable, parse_event, qualify_node
from graphlint.source import quote_value, suggest_name


class ProgramNode(NamedTuple):
    graph: Graph
    node: Node


class GroupEvent(Event):
    """A step at a group. It happens even if the group has no member to run, and so costs no step."""

    __slots__ = ()


class Program:
    """`get_proof` gives a graph's proof with `with_calls` set, and `resolve_call` the graphs that a call names."""

    def __init__(
        self, root: Graph, get_proof: Callable[[Graph], Proof], resolve_call: Callable[[Call], Sequence[Graph]]
    ) -> None:
        self.root = root
        self.get_proof = cache(get_proof)
        self.resolve_call = resolve_call

    def is_runnable(self, graph: Graph) -> bool:
        """Return whether all the runs of `graph` are known.

        A callee that the runtime refuses has a machine that never runs; its verdict is `unknown`.
        """
        if graph.machine is None or graph.partial:
            return False
        return graph is self.root or self.get_proof(graph).verdict != "unknown"

    def list_callees(self, graph: Graph) -> list[Graph]:
        return [callee for call in graph.calls for callee in self.resolve_call(call)]

    @cached_property
    def called_graphs(self) -> list[Graph]:
        """The graphs that `root` calls, directly or not. It is among them if it is recursive."""
        return list(find_reachable(self.list_callees(self.root), self.list_callees))

    @cached_property
    def unresolved_calls(self) -> list[Call]:
        """The calls whose graph is not in the tree."""
        graphs = dict.fromkeys([self.root, *self.called_graphs])
        return [call for graph in graphs for call in graph.calls if not self.resolve_call(call)]

    @cached_property
    def nodes(self) -> Mapping[str, ProgramNode]:
        """The nodes of `root` by id, and those of the called graphs by qualified id."""
        nodes = {node.id: ProgramNode(self.root, node) for node in self.root.nodes}
        for graph in self.called_graphs:
            for node in graph.nodes:
                nodes.setdefault(qualify_node(graph.name, node.id), ProgramNode(graph, node))
        return nodes

    @cached_property
    def groups(self) -> set[str]:
        """The keys of `nodes` that run other nodes as their members."""
        members = ((name, node) for name, (_, node) in self.nodes.items() if node.group is not None)
        return {f"{name.removesuffix(node.id)}{node.group}" for name, node in members}

    @cached_property
    def supervisors(self) -> list[str]:
        """The nodes of `root` that are active throughout a run, so that no step counts as an execution of them."""
        proof = self.get_proof(self.root)
        if not proof.max_runs or self.root.routing:
            return []
        accounted = {*proof.max_runs, *proof.unreached, *self.groups}
        return [node.id for node in self.root.nodes if not (node.id in accounted or node.implicit or node.group)]

    def resolve_event(self, text: str) -> Event:
        """Return the event that `text` names. Raises `ValueError` if it names no node."""
        event = parse_event(text, self.nodes)
        if event is None:
            node_text = text if text.count(":") in (0, 2 * text.count("::")) else text.rpartition(":")[0]
            hint = suggest_name(node_text, self.nodes, "expected NODE, NODE:MOVE or GRAPH::NODE")
            raise ValueError(f"{quote_value(self.root.name)} has no {self.root.noun} {quote_value(node_text)}; {hint}")
        return GroupEvent(*event) if event.node in self.groups else event
