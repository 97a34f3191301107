"""Parsing phases, flow edges and dependencies."""

import re
from collections.abc import Iterator, Mapping

from graphlint.dialects.atomic.syntax.flow import FlowEdge, parse_edge
from graphlint.model import Edge, Routing
from graphlint.source import Place

from ..model import HANDOFF, Phase, Topology

_ARRAY_INDEX = re.compile(r"0|[1-9][0-9]{0,9}")
_MAX_ARRAY_LENGTH = 2**32 - 1


def parse_topology(root: Place) -> Topology:
    """Return the usable part of the graph at `root`. Edges and dependencies that name no phase are left out."""
    declared: dict[str, Phase] = {}
    node_ids = {HANDOFF}
    for item in root["phases"]:
        if (phase_id := item["id"].text) is not None and phase_id not in declared:
            declared[phase_id] = Phase(item, node_ids)
    node_ids.update(declared)
    phases = {phase_id: declared[phase_id] for phase_id in sorted(declared, key=_rank_phase_id)}
    dependents = _find_dependents(phases)

    parsed_items = [(item, parse_edge(item)) for item in root["flow"].list_strings()]
    flow = [edge for _, edge in parsed_items if edge]
    malformed_edges = [item for item, edge in parsed_items if edge is None]
    valid_edges = [edge for edge in flow if edge.source in dependents and edge.target in dependents]
    routes = {(edge.source, edge.label): edge for edge in valid_edges}
    routing = _build_routing(phases, valid_edges, dependents)
    return Topology(root, phases, flow, malformed_edges, routes, dependents, routing)


def build_edges(topology: Topology) -> Iterator[Edge]:
    """Yield the flow edges and the dependencies. An edge is `taken` unless another one supersedes it."""
    default_edges = set()
    for edge in topology.flow:
        if edge.source not in topology.dependents or edge.target not in topology.dependents:
            continue
        if edge.label is None:
            is_taken = edge.key not in default_edges
            default_edges.add(edge.key)
        else:
            is_taken = topology.routes[edge.source, edge.label] is edge
        yield Edge(edge.source, edge.target, edge.place, edge.label, taken=is_taken)
    for source, targets in topology.dependents.items():
        is_taken = (source, None) not in topology.routes
        yield from (Edge(source, target, place, None, "dependency", is_taken) for target, place in targets.items())


def _rank_phase_id(phase_id: str) -> int:
    """The scheduler keeps phases in a JavaScript object, which orders array indices first and numerically."""
    return min(int(phase_id), _MAX_ARRAY_LENGTH) if _ARRAY_INDEX.fullmatch(phase_id) else _MAX_ARRAY_LENGTH


def _find_dependents(phases: Mapping[str, Phase]) -> dict[str, dict[str, Place]]:
    dependents: dict[str, dict[str, Place]] = {node_id: {} for node_id in (*phases, HANDOFF)}
    for phase in phases.values():
        for item in phase.depends_on:
            if item.value in phases:
                dependents[item.value].setdefault(phase.id, item)
    if HANDOFF not in phases:
        for phase in phases.values():
            if not dependents[phase.id]:
                dependents[phase.id][HANDOFF] = phase.id_place
    return dependents


def _build_routing(
    phases: Mapping[str, Phase], edges: list[FlowEdge], dependents: Mapping[str, Mapping[str, Place]]
) -> Routing:
    default_targets: dict[str, dict[str, None]] = {node_id: {} for node_id in dependents}
    labelled: dict[str, dict[str, str]] = {node_id: {} for node_id in dependents}
    for edge in edges:
        if edge.label is None:
            default_targets[edge.source][edge.target] = None
        else:
            labelled[edge.source][edge.label] = edge.target
    start = [phase.id for phase in phases.values() if not phase.depends_on] if phases else [HANDOFF]
    defaults = {node_id: list(default_targets[node_id] or dependents[node_id]) for node_id in dependents}
    ends = {
        phase.id: "|end|" if "end" in labelled[phase.id] else "end" for phase in phases.values() if phase.offers_end
    }
    return Routing(start, defaults, labelled, ends)
