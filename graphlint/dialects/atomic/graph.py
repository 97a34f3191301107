"""An Atomic graph, as the shared model sees it."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from graphlint.dialects import load_builtin_schema
from graphlint.model import (
    Assumption,
    Bound,
    Call,
    EndlessLoop,
    File,
    Graph,
    Machine,
    Node,
    Problem,
    Proof,
    Routing,
    Trap,
)
from graphlint.source import Place, quote_value

from .diagnostics.conditions import MissedCondition, find_missed_conditions
from .machine import AtomicMachine
from .model import HANDOFF, KEY_ORDER, Phase
from .parser.bounds import analyze_bounds, build_bounds
from .parser.built_in import BUILT_IN_GRAPHS
from .parser.gates import assign_gates
from .parser.project import find_project
from .parser.topology import build_edges, parse_topology
lazy from .diagnostics.branches import explain_default_move
lazy from .diagnostics.fields import build_operations_fixes
lazy from .diagnostics.loops import explain_unbounded_loop
lazy from .diagnostics.reachability import explain_unreachable_phases
lazy from .diagnostics.unconfirmed import UnconfirmedTextFinder

_NODE_CHANNEL = "node:"


class AtomicGraph(Graph):
    noun = "phase"
    routing: Routing

    def __init__(self, file: File, top: Place) -> None:
        super().__init__(file, top["name"].text or file.path.stem, top["name"])
        self.top = top
        self.topology = topology = parse_topology(top)
        self.phases, self.flow, self.routes = topology.phases, topology.flow, topology.routes
        self.routing, self.dependents = topology.routing, topology.dependents
        self.bound_analysis = analyze_bounds(topology)
        assign_gates(topology, self.bound_analysis, file.source)
        self.nodes = [
            Node(phase.id, phase.id_place, phase.gate, summary=phase.template or "") for phase in self.phases.values()
        ]
        if HANDOFF not in self.phases:
            self.nodes.append(Node(HANDOFF, top["phases"].at_key(), implicit=True))
        self.edges = list(build_edges(topology))
        self.bounds = build_bounds(self.bound_analysis.statements)
        # `qualify_proof` records these two, because it removes the unconfirmed loops from the proof.
        self._loop_node_ids: Collection[str] = ()
        self._unknown_causes: Sequence[Problem] = ()
        self._validate_fields()
        self._validate_references()
        self._resolve_project_names()
        self._add_bound_assumptions()

    @cached_property
    def missed_conditions(self) -> Sequence[MissedCondition]:
        has_invalid_flow = any(misfit.place.path[:1] == ("flow",) for misfit in self.schema_violations)
        if has_invalid_flow or self.topology.has_misspelt_key("flow"):
            return []
        return find_missed_conditions(self.topology)

    def _validate_fields(self) -> None:
        top = self.top
        if self.expect_shape(top, load_builtin_schema("atomic")):
            self.field_fixes.update(build_operations_fixes(self.topology))
        reported_keys = {str(misfit.place.key) for misfit in self.schema_violations if len(misfit.place.path) == 1}
        self.expect_keys(top, (*KEY_ORDER, *reported_keys))
        id_places = [place for item in top["phases"] if (place := item["id"]).text is not None]
        self.declare("phase id", ((place.value, place) for place in id_places))
        # If an id is unreadable, every reference to that phase would be reported as a second mistake.
        self.has_all_ids = bool(id_places) and len(id_places) == len(top["phases"].value)
        self.partial = (
            len(self.phases) < len(id_places)
            or bool(self.topology.malformed_edges)
            or any(_affects_topology(misfit.place.path, misfit.intended_key) for misfit in self.schema_violations)
        )

    def _validate_references(self) -> None:
        for edge in self.flow:
            if edge.source not in self.node or edge.target not in self.node:
                self.partial = True
                self._require_node(edge.source, edge.source_place)
                self._require_node(edge.target, edge.target_place)
        self._require_channel_nodes(self.topology.context)
        for phase in self.phases.values():
            for item in phase.depends_on if self.has_all_ids else ():
                effect = f"so it does not lead to {quote_value(phase.id)}"
                self.refer(item.value, item, self.phases, "phase", refused=False, effect=effect)
            self._require_channel_nodes(phase.channels, "so the channel is dropped")
            if phase.template == "scope-entry" and (terminal := phase.arguments["terminal"]).text:
                self._require_node(terminal.value, terminal, "so the round has no terminal phase")

    def _require_channel_nodes(self, channels: Sequence[Place], effect: str = "") -> None:
        for item in channels:
            if item.value.startswith(_NODE_CHANNEL):
                place = item.part(len(_NODE_CHANNEL), len(item.value))
                self._require_node(item.value.removeprefix(_NODE_CHANNEL), place, effect)

    def _require_node(self, node_id: str, place: Place, effect: str = "") -> None:
        """Report `node_id` unless it is a node. With no `effect`, the scheduler refuses the graph."""
        if node_id not in self.node and self.has_all_ids:
            self.refer(node_id, place, self.phases, "phase", refused=not effect, effect=effect)

    def _resolve_project_names(self) -> None:
        self.project = find_project(self.file)
        self.duplicate_file = self.project.find_duplicate(self.file, self.name) if self.top["name"].text else None
        if self.duplicate_file:
            self.file.followed.add(self.duplicate_file.path)
        for phase in self.phases.values():
            for item in phase.arguments["paths"].list_strings() if phase.template == "router" else ():
                self._resolve_call(phase, item)

    def _resolve_call(self, phase: Phase, item: Place) -> None:
        name, target = item.value, self.project.resolve_name(item.value)
        # An unresolved name is recorded as a missing file, so that a commit hook always rechecks this graph.
        self.file.followed.add(target.path if target else self.file.path / "?")
        if target is None and name not in BUILT_IN_GRAPHS:
            other_names = {other: None for other in self.project.names if other != name}
            self.refer(name, item, other_names, "graph of this project")
            return
        self.calls.append(Call(phase.id, name, item, target, assumed=BUILT_IN_GRAPHS.get(name)))
        if target is None:
            message = (
                f"{quote_value(name)} is not in this tree, and is assumed to be the built-in graph of scheduler 0.5.0"
            )
            self.assumptions.append(Assumption(message, item))

    def _add_bound_assumptions(self) -> None:
        self.assumptions.append(Assumption("the agent obeys each bound, and never jumps", self.place))
        if len(self.bounds) < 2:
            return
        bound_counts = Counter(bound.counter for bound in self.bounds)
        for counter, bound in {bound.counter: bound for bound in self.bounds}.items():
            if bound_counts[counter] > 1:
                message = (
                    f"the agent tests {bound_counts[counter]} bounds against one retryCount, of {quote_value(counter)}"
                )
                self.assumptions.append(Assumption(message, bound.place))

    def build_machine(self) -> Machine[Any] | None:
        return None if self.dependency_cycles else AtomicMachine(self, self.routing, self.bounds)

    def build_relaxed_machine(self, nodes: Collection[str], bounds: Sequence[Bound]) -> Machine[Any] | None:
        return AtomicMachine(self, self.routing, bounds) if self.machine else None

    def explain_default_move(self, node: str) -> Problem | None:
        return explain_default_move(self.topology, node)

    def qualify_proof(self, proof: Proof) -> Proof:
        """Keep only the loops that no unparsed text could bound or gate. If none is left, the verdict is unknown."""
        if not proof.loops:
            return proof
        finder = UnconfirmedTextFinder(self.topology, self.bound_analysis)
        causes = [(loop, finder.explain_loop(loop)) for loop in proof.loops]
        self._loop_node_ids = {step.node for loop in proof.loops for step in loop.lasso.loop}
        if certain_loops := [loop for loop, cause in causes if cause is None]:
            return proof._replace(loops=certain_loops)
        self._unknown_causes = list({(cause.place.line, cause.message): cause for _, cause in causes if cause}.values())
        return proof._replace(verdict="unknown", loops=(), reason="a bound or a human gate is not confirmed")

    def list_unknown_causes(self, proof: Proof) -> Sequence[Problem]:
        return self._unknown_causes or super().list_unknown_causes(proof)

    def explain_loop(self, loop: EndlessLoop) -> Problem | None:
        tasks = {self.phases[step.node].task.path for step in loop.lasso.loop if step.node in self.phases}
        for misfit in self.schema_violations:
            if misfit.place.path[:1] == ("constraints",) or misfit.place.path in tasks:
                return None  # the bound may be in the invalid field
        return explain_unbounded_loop(self.topology, self.bound_analysis, loop)

    def explain_unreached(self, proof: Proof) -> Sequence[Problem]:
        return list(explain_unreachable_phases(self.topology, self.bounds, proof))

    def explain_trap(self, trap: Trap, proof: Proof) -> Problem | None:
        # A trap inside an endless loop is the same mistake, and the finding for the loop covers it.
        if any(node_id in self._loop_node_ids for node_id in trap.nodes):
            return None
        problem = super().explain_trap(trap, proof)
        help = "add a labelled edge that leaves the loop and has no bound, or offer 'direct end:'"
        return problem and problem._replace(help=help)


def _affects_topology(path: tuple[str | int, ...], intended_key: str | None) -> bool:
    """Return whether a schema violation at `path` leaves the phases or the edges in doubt."""
    if path[:1] == ("phases",):
        return len(path) < 3 or (intended_key or path[2]) in ("id", "dependsOn")
    return not path or path[0] == "flow"
