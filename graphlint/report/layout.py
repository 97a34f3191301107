"""Positions the boxes and arrows of a diagram in rows.

Boxes occupy the even rows. An arrow passes through one vertex in each row that it crosses, and the one next to its
source holds its label. fast-sugiyama orders the vertices of each row. It knows no sizes, so they are then spaced here.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, batched, groupby, pairwise
from typing import NamedTuple

from fast_sugiyama import from_edges

from graphlint.model import compute_topological_levels

from .diagram import Arrow, Box, Diagram
from .terminal import measure_width

type Point = tuple[float, float]

BOX_HEIGHT, LINE_HEIGHT = 46, 16
_HORIZONTAL_GAP, _VERTICAL_GAP, _GROUP_PADDING, _LANE_WIDTH = 22, 22, 12, 9
_COLUMN_WIDTH, _CORNER_WIDTH, _STUB_LENGTH = 40, 18, 12
_RELAXATION_PASSES = 12
_MEMBERS_PER_ROW = 4
# Crossing reduction is superlinear in the vertices. Past this many, the longest arrows run in lanes at the side.
_MAX_CROSSED_ROWS = 2000


@dataclass(eq=False, slots=True)
class Rectangle:
    """`x` and `y` are the centre."""

    width: float
    height: float
    row: int = 0
    x: float = 0
    y: float = 0


# Maps a pair of vertices in adjacent rows, upper first, to how strongly their line tends to the vertical.
type _Links = dict[tuple[Rectangle, Rectangle], float]


class Route(NamedTuple):
    points: Sequence[Point]  # from source to target
    label: Rectangle


class Layout(NamedTuple):
    boxes: Sequence[Rectangle]
    routes: Sequence[Route]


def compute_layout(diagram: Diagram) -> Layout:
    boxes = [_measure_box(box) for box in diagram.boxes]
    outer_indices = diagram.list_outer_boxes()
    for box, rectangle in zip(diagram.boxes, boxes, strict=True):
        _arrange_members(rectangle, [boxes[index] for index in box.members])
    _assign_rows(diagram, boxes)
    chains = _build_chains(diagram.arrows, boxes)
    vertices = list(
        dict.fromkeys([*(boxes[index] for index in outer_indices), *(vertex for chain in chains for vertex in chain)])
    )
    links = _collect_links(chains)
    rows = _order_rows(vertices, links)
    _relax_positions(rows, links)
    row_extents = _stack_rows(rows, links)
    for box, group in zip(diagram.boxes, boxes, strict=True):
        for index in box.members:
            boxes[index].x += group.x
            boxes[index].y += group.y
    right_edge = max((vertex.x + vertex.width / 2 for vertex in vertices), default=0)
    return Layout(boxes, _route_chains(chains, row_extents, right_edge))


def _measure_box(box: Box) -> Rectangle:
    return Rectangle(max(104, 8.6 * measure_width(box.title) + 32, 6.2 * measure_width(box.caption) + 28), BOX_HEIGHT)


def _measure_label(arrow: Arrow, row: int) -> Rectangle:
    if not arrow.lines:
        return Rectangle(0, 0, row)
    return Rectangle(7.3 * max(map(measure_width, arrow.lines)) + 16, LINE_HEIGHT * len(arrow.lines) + 6, row)


def _arrange_members(group: Rectangle, members: list[Rectangle]) -> None:
    """Enlarge `group` to hold `members` in a grid below its title, and position them relative to its centre."""
    if not members:
        return
    column_pitch = max(member.width for member in members) + _GROUP_PADDING
    row_pitch = BOX_HEIGHT + _GROUP_PADDING
    rows = list(batched(members, _MEMBERS_PER_ROW, strict=False))
    group.width = max(group.width, len(rows[0]) * column_pitch + _GROUP_PADDING)
    group.height += len(rows) * row_pitch
    for row_index, row in enumerate(rows):
        for column_index, member in enumerate(row):
            member.x = (column_index - (len(row) - 1) / 2) * column_pitch
            member.y = 1.5 * BOX_HEIGHT + row_index * row_pitch - group.height / 2


def _assign_rows(diagram: Diagram, boxes: list[Rectangle]) -> None:
    predecessors: list[list[int]] = [[] for _ in boxes]
    for arrow in diagram.arrows:
        if not arrow.closes_loop:
            predecessors[arrow.target].append(arrow.source)
    for depth, indices in enumerate(compute_topological_levels(range(len(boxes)), predecessors.__getitem__) or ()):
        for index in indices:
            boxes[index].row = 2 * depth


def _build_chains(arrows: Sequence[Arrow], boxes: list[Rectangle]) -> list[list[Rectangle]]:
    """Return the vertices of each arrow: its source, its label, one for each further row, and its target.

    The chain of an arrow that runs in a lane omits all rows but those next to its ends.
    """
    spans = [abs(boxes[arrow.source].row - boxes[arrow.target].row) for arrow in arrows]
    sorted_spans = sorted(span for span in spans if span > 4)
    totals = zip(sorted_spans, accumulate(sorted_spans), strict=True)
    min_lane_span = next((span for span, total in totals if total > _MAX_CROSSED_ROWS), float("inf"))
    chains = []
    for arrow, span in zip(arrows, spans, strict=True):
        source, target = boxes[arrow.source], boxes[arrow.target]
        direction = -1 if target.row < source.row else 1
        rows = range(source.row + 2 * direction, target.row, direction)
        waypoints = [Rectangle(0, 0, row) for row in (rows if span < min_lane_span else rows[-1:])]
        chains.append([source, _measure_label(arrow, source.row + direction), *waypoints, target])
    return chains


def _collect_links(chains: list[list[Rectangle]]) -> _Links:
    """Forward arrows weigh more than those that close a loop, so that the main path stays straight."""
    links: _Links = {}
    for chain in chains:
        is_forward = chain[0].row < chain[-1].row
        for first, second in pairwise(chain):
            if abs(first.row - second.row) == 1:
                is_inner = first is not chain[0] and second is not chain[-1]
                link = (first, second) if first.row < second.row else (second, first)
                links[link] = 8 if is_inner or (is_forward and len(chain) == 3) else 1
    return links


def _order_rows(vertices: list[Rectangle], links: _Links) -> list[list[Rectangle]]:
    """Return the rows from top to bottom, each ordered to reduce crossings, and set an initial `x` in each vertex."""
    indices = {vertex: index for index, vertex in enumerate(vertices)}
    edges = [(indices[upper], indices[lower]) for upper, lower in links]
    components = [positions for positions, *_ in from_edges(edges, vertex_spacing=_COLUMN_WIDTH)] if edges else []
    connected_indices = {index for edge in edges for index in edge}
    components += [[(index, (0, 0))] for index in range(len(vertices)) if index not in connected_indices]
    left = 0.0
    for positions in sorted(components, key=lambda positions: min(int(index) for index, _ in positions)):
        for index, (x, _) in positions:
            vertices[int(index)].x = left + x
        left += max(x for _, (x, _) in positions) + _COLUMN_WIDTH
    ordered_vertices = sorted(vertices, key=lambda vertex: (vertex.row, vertex.x))
    return [list(row) for _, row in groupby(ordered_vertices, key=lambda vertex: vertex.row)]


class _RowRelaxer:
    """The offset of a vertex is the space that its predecessors in `row` need."""

    def __init__(self, row: list[Rectangle], neighbors: Mapping[Rectangle, list[tuple[Rectangle, float]]]) -> None:
        self._row = row
        self._neighbors = [neighbors[vertex] for vertex in row]
        self._weights = [sum(weight for _, weight in pairs) for pairs in self._neighbors]
        distances = ((left.width + right.width) / 2 + _HORIZONTAL_GAP for left, right in pairwise(row))
        self._offsets = list(accumulate(distances, initial=0.0))

    def relax_row(self) -> None:
        """Move each vertex towards the weighted mean of its neighbours, with the least squared error and no overlap.

        Once its offset is subtracted from each `x`, no overlap means a nondecreasing sequence. The nearest such
        sequence results from pooling adjacent violators into their weighted mean.
        """
        pools: list[tuple[float, float, int]] = []  # the mean, weight and size of each
        for pairs, weight, offset in zip(self._neighbors, self._weights, self._offsets, strict=True):
            total = 0.0
            for neighbor, link_weight in pairs:
                total += neighbor.x * link_weight
            mean, size = total / weight - offset, 1
            while pools and pools[-1][0] > mean:
                previous_mean, previous_weight, previous_size = pools.pop()
                mean = (mean * weight + previous_mean * previous_weight) / (weight + previous_weight)
                weight, size = weight + previous_weight, size + previous_size
            pools.append((mean, weight, size))
        means = [mean for mean, _, size in pools for _ in range(size)]
        for vertex, offset, mean in zip(self._row, self._offsets, means, strict=True):
            vertex.x = mean + offset


def _relax_positions(rows: list[list[Rectangle]], links: _Links) -> None:
    neighbors = {vertex: [(vertex, 0.1)] for row in rows for vertex in row}
    for (upper, lower), weight in links.items():
        neighbors[upper].append((lower, weight))
        neighbors[lower].append((upper, weight))
    relaxers = [_RowRelaxer(row, neighbors) for row in rows]
    for relaxer in [*relaxers, *reversed(relaxers)] * _RELAXATION_PASSES:
        relaxer.relax_row()


def _stack_rows(rows: list[list[Rectangle]], links: _Links) -> dict[int, tuple[float, float]]:
    """Set `y` in each vertex, and return the top and bottom of each row. Slanted lines get a wider gap."""
    max_shifts: defaultdict[int, float] = defaultdict(float)
    for upper, lower in links:
        max_shifts[upper.row] = max(max_shifts[upper.row], abs(upper.x - lower.x))
    extents, top = {}, 0.0
    for row in rows:
        height = max(vertex.height for vertex in row)
        for vertex in row:
            vertex.y = top + height / 2
        extents[row[0].row] = top, top + height
        top += height + _VERTICAL_GAP + min(max_shifts[row[0].row] / 10, 3 * _VERTICAL_GAP)
    return extents


def _assign_ports(chains: list[list[Rectangle]]) -> dict[tuple[int, int], float]:
    """Map each chain index and end (0 or -1) to an `x` on its box, ordered so that neighbouring arrows do not cross."""
    ends_by_side = defaultdict(list)
    for chain_index, chain in enumerate(chains):
        for end, neighbor in ((0, chain[1]), (-1, chain[-2])):
            ends_by_side[chain[end], neighbor.row].append((neighbor.x, chain_index, end))
    ports = {}
    for (box, _), ends in ends_by_side.items():
        # Each arrow gets an equal slot of the side, and within it the point nearest to its next vertex.
        slot_width = (box.width - 2 * _CORNER_WIDTH) / len(ends)
        margin = min(_LANE_WIDTH, slot_width / 2)
        for slot_index, (neighbor_x, chain_index, end) in enumerate(sorted(ends)):
            slot_left = box.x - box.width / 2 + _CORNER_WIDTH + slot_index * slot_width
            ports[chain_index, end] = min(max(neighbor_x, slot_left + margin), slot_left + slot_width - margin)
    return ports


def _route_chains(
    chains: list[list[Rectangle]], row_extents: dict[int, tuple[float, float]], right_edge: float
) -> list[Route]:
    """An arrow is vertical within each row and moves sideways only between rows, so it crosses no box."""
    ports, routes = _assign_ports(chains), []
    lane_x = right_edge + _HORIZONTAL_GAP
    for chain_index, (source, *waypoints, target) in enumerate(chains):
        label = waypoints[0]
        source_x, target_x = ports[chain_index, 0], ports[chain_index, -1]
        direction = label.row - source.row
        start = source_x, source.y + direction * source.height / 2
        if source is target:
            stub_y = start[1] + _STUB_LENGTH
            points = [start, (source_x, stub_y), (label.x, label.y + 1), (target_x, stub_y), (target_x, start[1])]
            routes.append(Route(points, label))
            continue
        stops = [(waypoint.x, waypoint.row) for waypoint in waypoints]
        if abs(waypoints[-1].row - label.row) >= len(waypoints):
            stops[1:1] = [(lane_x, label.row + direction), (lane_x, waypoints[-1].row - direction)]
            lane_x += _LANE_WIDTH
        else:
            stops = [(x, row) for x, row in stops if row_extents[row][0] < row_extents[row][1]]  # rows with content
        points = [start, (source_x, row_extents[source.row][::direction][1] + direction * _STUB_LENGTH)]
        points += [(x, y) for x, row in stops for y in row_extents[row][::direction]]
        points.append((target_x, row_extents[target.row][::direction][0] - direction * _STUB_LENGTH))
        points.append((target_x, target.y - direction * target.height / 2))
        routes.append(Route(list(dict.fromkeys(points)), label))
    return routes
