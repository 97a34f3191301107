"""The geometry of drawings."""

from itertools import combinations

import pytest

import graphlint
from benchmarks.generators import atomic
from benchmarks.measurement import DIALECTS, get_generators
from graphlint.report.diagram import build_diagram
from graphlint.report.layout import compute_layout
from graphlint.report.mermaid import render_mermaid
from tests.report.graphs import REVIEW_WORKFLOW


def is_overlapping(first, second):
    overlaps_horizontally = 2 * abs(first.x - second.x) < first.width + second.width
    return overlaps_horizontally and 2 * abs(first.y - second.y) < first.height + second.height


def contains_point(rectangle, x, y):
    return 2 * abs(x - rectangle.x) < rectangle.width - 1 and 2 * abs(y - rectangle.y) < rectangle.height - 1


GRAPHS = {
    f"{dialect}-{name}": (generate, 40) for dialect in DIALECTS for name, generate in get_generators(dialect).items()
}
GRAPHS["lanes"] = (atomic.SHAPES["nested"], 100)


@pytest.mark.parametrize(("generate", "node_count"), GRAPHS.values(), ids=GRAPHS)
def test_boxes_labels_and_bends_do_not_overlap(project, generate, node_count):
    diagram = build_diagram(graphlint.find_workflows(project(generate(node_count, 0)))[0])
    layout = compute_layout(diagram)
    boxes = [layout.boxes[index] for index in diagram.list_outer_boxes()]
    rectangles = boxes + [route.label for route in layout.routes if route.label.width]
    assert len(layout.routes) == len(diagram.arrows) > 0
    assert not any(is_overlapping(*pair) for pair in combinations(rectangles, 2))
    assert not any(contains_point(box, *point) for route in layout.routes for point in route.points for box in boxes)
    assert [route.points for route in compute_layout(diagram).routes] == [route.points for route in layout.routes]


def test_parallel_members_are_drawn_inside_group(project):
    workflow = graphlint.load(project({"w.yaml": REVIEW_WORKFLOW}))
    diagram = build_diagram(workflow)
    boxes = dict(zip((box.node_id for box in diagram.boxes), compute_layout(diagram).boxes, strict=True))
    assert all(contains_point(boxes["checks"], boxes[member].x, boxes[member].y) for member in ("lint", "test"))
    assert not is_overlapping(boxes["lint"], boxes["test"])
    assert render_mermaid([workflow]).count("subgraph") == 2
