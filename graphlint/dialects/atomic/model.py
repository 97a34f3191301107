"""The records that an Atomic graph is parsed into."""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property

from graphlint.model import Assumption, Routing, find_reachable, find_sccs
from graphlint.source import Place, find_closest_match

from .syntax.flow import FlowEdge
lazy from .syntax.bounds import BoundStatement
lazy from .syntax.passages import Passage, Sentence, split_constraints, split_paragraphs
lazy from .syntax.tokens import EdgeKey

__all__ = ["HANDOFF", "KEY_ORDER", "BoundAnalysis", "FlowEdge", "Phase", "Topology"]

HANDOFF = "__handoff"
KEY_ORDER = (
    *("name", "description", "$schema", "version", "interaction"),
    *("flow", "inventory", "constraints", "context", "phases"),
)
INTERACTIVE_TEMPLATES = ("scope-entry", "adopting")


class Phase:
    def __init__(self, place: Place, phase_ids: Container[str]) -> None:
        self.id_place = place["id"]
        self.id: str = self.id_place.value
        self.place = place
        self.task = place["task"]
        self.lowercase_task = (self.task.text or "").lower()
        self.template = place["template"].text
        self.arguments = place["template_args"]
        self.depends_on = place["dependsOn"].list_strings()
        self.channels = place["channels"].list_strings()
        # Ending early only shortens a run, so the scheduler's own substring test is sound here.
        self.offers_end = self.template in INTERACTIVE_TEMPLATES or "direct end:" in self.lowercase_task
        self._phase_ids = phase_ids
        self.gate: Assumption | None = None
        self.gate_waiver: Sentence | None = None  # the text that disqualifies what would otherwise be a gate

    @cached_property
    def paragraphs(self) -> Sequence[Passage]:
        return split_paragraphs(self.task, self._phase_ids)


class Topology:
    """The phases of a graph and the transitions between them."""

    def __init__(
        self,
        root: Place,
        phases: Mapping[str, Phase],  # in scheduling order
        flow: Sequence[FlowEdge],  # every well-formed edge, including those whose ends are not phases
        malformed_edges: Sequence[Place],
        routes: Mapping[tuple[str, str | None], FlowEdge],  # the edge in force for a source and a label
        dependents: Mapping[str, Mapping[str, Place]],  # for each node, with the `dependsOn` item of each dependent
        routing: Routing,
    ) -> None:
        self.root, self.phases, self.flow, self.malformed_edges = root, phases, flow, malformed_edges
        self.routes, self.dependents, self.routing = routes, dependents, routing
        self.context = root["context"].list_strings()

    @cached_property
    def constraints(self) -> Sequence[Passage]:
        return split_constraints(self.root["constraints"].list_strings(), self.dependents)

    def list_passages(self, phase_id: str | None) -> Sequence[Passage]:
        """Return the paragraphs of the task of `phase_id`, or the constraints for None."""
        if phase_id is None:
            return self.constraints
        return self.phases[phase_id].paragraphs if phase_id in self.phases else ()

    def find_quoting_passages(self) -> Iterator[Passage]:
        """Yield the constraints and the paragraphs that may quote an edge."""
        if any("-->" in entry.value for entry in self.root["constraints"].list_strings()):
            yield from (passage for passage in self.constraints if "-->" in passage.text)
        for phase in self.phases.values():
            if "-->" in (phase.task.text or ""):
                yield from (passage for passage in phase.paragraphs if "-->" in passage.text)

    def has_misspelt_key(self, key: str) -> bool:
        """Return whether the top-level `key` is absent because of a typo, which `unknown-key` reports."""
        if self.root[key].exists:
            return False
        unknown_keys = [name for name, _ in self.root.entries() if name not in KEY_ORDER]
        return find_closest_match(key, unknown_keys, 0.8) is not None

    def list_successors(self, node_id: str) -> list[str]:
        return [*self.routing.defaults[node_id], *self.routing.labelled[node_id].values()]

    @cached_property
    def scc_indices(self) -> Mapping[str, int]:
        return _index_sccs({node_id: self.list_successors(node_id) for node_id in self.routing.defaults})

    @cached_property
    def loop_edges(self) -> Mapping[EdgeKey, FlowEdge]:
        """The labelled edges that a sentence about "the loop" could mean.

        These are the back edges, and each forward edge whose cycle is closed without a labelled back edge.
        """
        routing = self.routing
        depth = {node_id: index for index, node_id in enumerate(find_reachable([*routing.start], self.list_successors))}
        scc_of = self.scc_indices
        cyclic_edges = [
            edge for edge in self.routes.values() if edge.label and scc_of[edge.source] == scc_of[edge.target]
        ]
        back_edges = {edge.key for edge in cyclic_edges if depth.get(edge.target, 0) <= depth.get(edge.source, 0)}
        remaining_successors = {node_id: list(targets) for node_id, targets in routing.defaults.items()}
        for edge in cyclic_edges:
            if edge.key not in back_edges:
                remaining_successors[edge.source].append(edge.target)
        remaining_scc_of = _index_sccs(remaining_successors)
        return {
            edge.key: edge
            for edge in cyclic_edges
            if edge.key in back_edges or remaining_scc_of[edge.source] == remaining_scc_of[edge.target]
        }


class BoundAnalysis:
    """What the text of a graph says about its labelled edges."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self.statements: list[BoundStatement] = []  # accepted by the grammar, and not overridden
        self.overrides: dict[EdgeKey, tuple[BoundStatement, Sentence]] = {}  # a bound, and text that may weaken it
        self.parsed_passages: set[Passage] = set()

    def list_unparsed(self, phase_id: str | None) -> list[Passage]:
        """Return the passages that state no accepted bound: of the task of `phase_id`, or of `constraints` for None."""
        passages = self._topology.list_passages(phase_id)
        return [passage for passage in passages if passage not in self.parsed_passages]

    def has_precedence(self, edge: EdgeKey) -> bool:
        """Return whether a bound on `edge` declares that it overrides all other text."""
        return any(statement.has_precedence and statement.edge == edge for statement in self.statements)


def _index_sccs(successors: Mapping[str, Sequence[str]]) -> dict[str, int]:
    sccs = find_sccs(successors, successors.__getitem__)
    return {node_id: index for index, scc in enumerate(sccs) for node_id in scc}
