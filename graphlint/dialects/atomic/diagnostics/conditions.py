"""Finding the condition values that a phase is told to report and has no edge for."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from graphlint.source import Place, find_closest_match

from ..model import FlowEdge, Phase, Topology
from ..syntax.conditions import find_task_values, find_vocabularies, normalize_label, uses_default_edge

type _EdgesBySource = Mapping[str, Mapping[str, FlowEdge]]


class MissedCondition(NamedTuple):
    phase_id: str | None
    value: str
    places: list[Place]
    closest_edge: FlowEdge | None  # an edge whose label is a near miss of `value`


def find_missed_conditions(topology: Topology) -> list[MissedCondition]:
    edges: dict[str, dict[str, FlowEdge]] = {}
    for edge in topology.flow:
        if edge.label is not None:
            edges.setdefault(edge.source, {})[edge.label] = edge
    places: dict[tuple[str | None, str], list[Place]] = {}
    for phase in topology.phases.values():
        for value, place in _find_unrouted_values(phase, edges.get(phase.id, {})):
            places.setdefault((phase.id, value), []).append(place)
    reporting_phases = {value: phase_id for phase_id, value in places}
    for sources, value, place in _find_unrouted_vocabulary(topology, edges):
        phase_id = reporting_phases.get(value) or next(iter(sources), None)
        places.setdefault((phase_id, value), []).append(place)

    # An edge that another rule reports as invalid may be the one that a value needs.
    invalid_texts = [item.value for item in topology.malformed_edges]
    invalid_texts += [edge.label or "" for edge in topology.flow if edge.source not in topology.dependents]
    invalid_text = " ".join(invalid_texts)
    missed_conditions = []
    for (phase_id, value), value_places in places.items():
        if value not in invalid_text:
            labels = edges.get(phase_id or "", {})
            closest_edge = labels.get(find_closest_match(value, labels) or "")
            missed_conditions.append(MissedCondition(phase_id, value, value_places, closest_edge))
    return missed_conditions


def _find_unrouted_values(phase: Phase, labels: Mapping[str, FlowEdge]) -> Iterator[tuple[str, Place]]:
    values: list[tuple[str, Place]] = []
    if phase.arguments.exists:
        conditions = (question["condition"] for question in phase.arguments["questions"])
        values += ((condition.value, condition) for condition in conditions if condition.text)
    if phase.task.exists:
        values += find_task_values(phase.task, labels)
    for value, place in values:
        if value not in labels and not (value == "end" and phase.offers_end):
            yield value, place


def _find_unrouted_vocabulary(topology: Topology, edges: _EdgesBySource) -> Iterator[tuple[Sequence[str], str, Place]]:
    """Yield each vocabulary value without an edge, with the phases that have an edge for another value of its list."""
    sources_by_label: dict[str, list[str]] = {}
    for source, labels in edges.items():
        for label in labels:
            sources_by_label.setdefault(normalize_label(label), []).append(source)
    for constraint in topology.root["constraints"].list_strings():
        for values in find_vocabularies(constraint, sources_by_label):
            sources = [source for value, _ in values for source in sources_by_label.get(normalize_label(value), ())]
            for value, place in values:
                has_edge = any(value in edges[source] for source in sources)
                if not has_edge and not uses_default_edge(constraint.value, value):
                    yield sources, value, place
