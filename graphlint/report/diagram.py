"""The content of a drawing, independent of its format and layout."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from graphlint.lint.results import Finding
from graphlint.lint.workflow import Workflow
from graphlint.model import LEVELS, Edge, Graph, Level, Node, Proof, find_sccs
from graphlint.proof import count_edge_traversals
from graphlint.source import Where, format_count

from .terminal import escape_text

_MAX_LINE_LENGTH = 40
_MAX_CONDITION_LINES = 3
# Template delimiters, and the suffix that names the routes with higher precedence.
_CONDITION_SYNTAX = re.compile(r"^\{\{|\}\}(?= \(after |$)| \(after [^()]*\)$")


class Box(NamedTuple):
    """A node. Its element id is `n` followed by its index in `Diagram.boxes`."""

    node_id: str
    title: str
    caption: str
    is_gate: bool
    is_implicit: bool
    level: Level | None  # of its most severe finding
    members: Sequence[int]  # the boxes that are drawn inside this one


class Arrow(NamedTuple):
    """An edge. Its element id is `e` followed by `edge_index`."""

    edge_index: int
    source: int
    target: int
    lines: Sequence[str]
    tooltip: str
    closes_loop: bool
    level: Level | None


class Diagram(NamedTuple):
    boxes: Sequence[Box]
    arrows: Sequence[Arrow]  # without those that close a loop, they form an acyclic graph
    findings: Sequence[tuple[Finding, str]]  # most severe first, each with the id of its element or ""

    def list_outer_boxes(self) -> list[int]:
        members = {member for box in self.boxes for member in box.members}
        return [index for index in range(len(self.boxes)) if index not in members]


def build_diagram(workflow: Workflow) -> Diagram:
    graph = workflow.graph
    nodes = [node for node in graph.nodes if graph.node[node.id] is node]
    box_indices = {node.id: index for index, node in enumerate(nodes)}
    edges = {
        index: edge
        for index, edge in enumerate(graph.edges)
        if edge.taken and edge.source in box_indices and edge.target in box_indices and not _is_membership(graph, edge)
    }
    findings = _attach_findings(workflow.get_findings(), nodes, edges)
    levels = {element: finding.severity for finding, element in reversed(findings) if finding.severity != "note"}
    members = _collect_members(nodes, list(edges.values()), box_indices)
    boxes = [
        Box(
            node.id,
            _shorten_text(node.id),
            _format_caption(node, workflow.own_proof),
            bool(node.gate),
            node.implicit,
            levels.get(f"n{index}"),
            members.get(node.id, ()),
        )
        for index, node in enumerate(nodes)
    ]
    return Diagram(boxes, _build_arrows(workflow, edges, box_indices, levels), findings)


def _is_membership(graph: Graph, edge: Edge) -> bool:
    return edge.kind == "dependency" and graph.node[edge.target].group == edge.source


def _collect_members(nodes: list[Node], edges: list[Edge], box_indices: Mapping[str, int]) -> dict[str, list[int]]:
    """Map each group to the members that are drawn inside it: those that have no edge or member of their own."""
    outer_ids = {node_id for edge in edges for node_id in (edge.source, edge.target)} | {node.group for node in nodes}
    members = defaultdict(list)
    for node in nodes:
        if node.group is not None and node.group in box_indices and node.id not in outer_ids:
            members[node.group].append(box_indices[node.id])
    return members


def _attach_findings(
    findings: Sequence[Finding], nodes: list[Node], edges: Mapping[int, Edge]
) -> list[tuple[Finding, str]]:
    """Pair each finding with the element at its position, else with the node that it names, else by its line."""
    by_position = {_get_position(edge.place): f"e{index}" for index, edge in edges.items() if edge.kind == "route"}
    by_position |= {_get_position(node.place): f"n{index}" for index, node in enumerate(nodes) if not node.implicit}
    by_node_id = {node.id: f"n{index}" for index, node in enumerate(nodes)}
    by_line = {position[:3]: element for position, element in by_position.items()}
    pairs = []
    for finding in sorted(findings, key=lambda finding: LEVELS.index(finding.severity)):
        position = PurePath(finding.path).name, finding.cell, finding.line, finding.column
        element = by_position.get(position) or by_node_id.get(finding.node) or by_line.get(position[:3], "")
        pairs.append((finding, element))
    return pairs


def _get_position(place: Where) -> tuple[str, int | None, int, int]:
    """Return the file name, notebook cell, line and column of `place`."""
    span = place.span()
    line, column = span.source.get_position(span.start)
    cell, line = span.source.locate_cell(line) or (None, line)
    return span.source.path.name, cell, line, column


def _format_caption(node: Node, proof: Proof) -> str:
    parts = ["human gate"] if node.gate else []
    if node.summary and not (node.gate and node.summary == "human_gate"):
        parts.append(_shorten_text(node.summary))
    max_runs = proof.max_runs.get(node.id)
    if max_runs == 0:
        parts.append("never runs")
    elif max_runs and max_runs > 1:
        parts.append(f"{'an estimated' if proof.guess else 'up to'} {format_count(max_runs, 'run')}")
    return ", ".join(parts)


def _build_arrows(
    workflow: Workflow, edges: Mapping[int, Edge], box_indices: Mapping[str, int], levels: Mapping[str, Level]
) -> list[Arrow]:
    graph, proof = workflow.graph, workflow.own_proof
    bounded_moves = {(bound.node, bound.label) for bound in graph.bounds}
    conditional_sources = {edge.source for edge in edges.values() if edge.condition}
    order = _order_nodes(list(box_indices), list(edges.values()))
    loop_indices = {index for index, edge in edges.items() if order[edge.target] <= order[edge.source]}
    counted_indices = {
        index
        for index, edge in edges.items()
        if index in loop_indices or (edge.kind == "route" and (edge.source, edge.label) in bounded_moves)
    }
    traversal_counts: Mapping[int, int | None] = {}
    if counted_indices and workflow.runnable:
        traversal_counts = count_edge_traversals(graph, proof, list(counted_indices)).counts
    arrows = []
    for index, edge in edges.items():
        lines = _describe_edge(edge, edge.source in conditional_sources)
        if index in counted_indices and (count := traversal_counts.get(index)) is not None:
            lines.append(f"{'an estimated' if proof.guess else 'at most'} {count:,}")
        tooltip = escape_text(f"{edge} {edge.condition}".strip())
        source, target = box_indices[edge.source], box_indices[edge.target]
        arrows.append(Arrow(index, source, target, lines, tooltip, index in loop_indices, levels.get(f"e{index}")))
    return arrows


def _order_nodes(node_ids: list[str], edges: list[Edge]) -> dict[str, int]:
    """Number the nodes in reverse postorder of a depth-first search that starts at the source components.

    Only a back edge of the search leads to a lower number, so the other edges form an acyclic graph.
    """
    successors = defaultdict(list)
    for edge in edges:
        successors[edge.source].append(edge.target)
    entry_ids = [component[0] for component in reversed(find_sccs(node_ids, successors.__getitem__))]
    postorder: dict[str, int] = {}
    visited = set()
    stack = [(node_id, False) for node_id in reversed(entry_ids)]
    while stack:
        node_id, is_finished = stack.pop()
        if is_finished:
            postorder[node_id] = -len(postorder)
        elif node_id not in visited:
            visited.add(node_id)
            stack.append((node_id, True))
            stack += [(successor, False) for successor in reversed(successors[node_id])]
    return postorder


def _describe_edge(edge: Edge, has_conditional_sibling: bool) -> list[str]:
    """Return the lines of an edge's label. A route that is named after its target shows its condition instead."""
    label = edge.label or ""
    is_named_after_target = label.partition("#")[0] == edge.target and has_conditional_sibling
    lines = [_shorten_text(label)] if label and not is_named_after_target else []
    if condition := _CONDITION_SYNTAX.sub("", edge.condition).strip():
        text = escape_text(" ".join(condition.split()))
        lines += textwrap.wrap(text, _MAX_LINE_LENGTH, max_lines=_MAX_CONDITION_LINES, placeholder="...")
    elif is_named_after_target:
        lines.append("otherwise")
    return lines


def _shorten_text(text: str) -> str:
    escaped = escape_text(text)
    return escaped if len(escaped) <= _MAX_LINE_LENGTH else f"{escaped[: _MAX_LINE_LENGTH - 3]}..."
