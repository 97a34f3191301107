"""Renders a diagram as SVG, for the style sheet and script of the HTML page."""

from collections.abc import Mapping
from html import escape

from .diagram import Arrow, Box, Diagram
from .layout import BOX_HEIGHT, LINE_HEIGHT, Rectangle, Route, compute_layout

_CORNER_RADIUS = 36
_ARROWHEAD_CORNER = complex(9, 4)  # its offset from the tip: along the line, and across it


def render_svg(diagram: Diagram, shades: Mapping[str, int]) -> str:
    """`shades` is by node id. The script sets the transform of the group `.viewport`."""
    rectangles, routes = compute_layout(diagram)
    elements = [_render_arrow(arrow, route) for arrow, route in zip(diagram.arrows, routes, strict=True)]
    for outer_index in diagram.list_outer_boxes():
        for index in (outer_index, *diagram.boxes[outer_index].members):
            box = diagram.boxes[index]
            elements.append(_render_box(index, box, rectangles[index], shades.get(box.node_id)))
    return "\n".join(
        ['<svg role="img" aria-label="Drawing of the graph"><g class="viewport">', *elements, "</g></svg>"]
    )


def _render_group(element_id: str, classes: Mapping[str | None, object], tooltip: str, content: str) -> str:
    class_names = " ".join(name for name, is_set in classes.items() if name and is_set)
    return f'<g class="{class_names}" data-id="{element_id}"><title>{escape(tooltip)}</title>{content}</g>'


def _render_rectangle(rectangle: Rectangle, radius: int) -> str:
    left, top = rectangle.x - rectangle.width / 2, rectangle.y - rectangle.height / 2
    return (
        f'<rect x="{left:.1f}" y="{top:.1f}" width="{rectangle.width:.1f}" height="{rectangle.height}" rx="{radius}"/>'
    )


def _render_text(x: float, y: float, text: str, class_name: str) -> str:
    return f'<text class="{class_name}" x="{x:.1f}" y="{y:.1f}">{escape(text)}</text>'


def _render_box(index: int, box: Box, rectangle: Rectangle, shade: int | None) -> str:
    title_y = rectangle.y - rectangle.height / 2 + BOX_HEIGHT / 2
    content = _render_rectangle(rectangle, BOX_HEIGHT // 2 if box.is_gate else 8)
    if box.caption:
        content += _render_text(rectangle.x, title_y + 11, box.caption, "caption")
        title_y -= 7
    content += _render_text(rectangle.x, title_y, box.title, "title")
    classes = {"node": True, "gate": box.is_gate, "implicit": box.is_implicit, "group": box.members, box.level: True}
    return _render_group(f"n{index}", classes | {f"shade{shade}": shade}, box.title, content)


def _format_point(point: complex) -> str:
    return f"{point.real:.0f},{point.imag:.0f}"


def _move_towards(start: complex, goal: complex, max_distance: float) -> complex:
    """Return the point at `max_distance` from `start`, or halfway to `goal` if that is nearer."""
    return start + (goal - start) * min(0.5, max_distance / abs(goal - start))


def _render_line(points: list[complex]) -> str:
    """Return the polyline through `points` with rounded corners, and an arrowhead at its end."""
    tip = points[-1]
    backward = (points[-2] - tip) / abs(points[-2] - tip)
    commands = [f"M{_format_point(points[0])}"]
    for previous, corner, following in zip(points, points[1:], points[2:], strict=False):
        start, end = (_move_towards(corner, neighbor, _CORNER_RADIUS) for neighbor in (previous, following))
        commands.append(f"L{_format_point(start)}Q{_format_point(corner)} {_format_point(end)}")
    commands.append(f"L{_format_point(tip + backward * 4)}")
    corners = [tip, tip + backward * _ARROWHEAD_CORNER, tip + backward * _ARROWHEAD_CORNER.conjugate()]
    return f'<path d="{"".join(commands)}"/><polygon points="{" ".join(map(_format_point, corners))}"/>'


def _render_arrow(arrow: Arrow, route: Route) -> str:
    content = _render_line([complex(x, y) for x, y in route.points])
    if arrow.lines:
        content += _render_rectangle(route.label, 11)
    for line_index, line in enumerate(arrow.lines):
        y = route.label.y + (line_index - (len(arrow.lines) - 1) / 2) * LINE_HEIGHT
        content += _render_text(route.label.x, y, line, "label")
    classes = {"edge": True, "loop": arrow.closes_loop, arrow.level: True}
    return _render_group(f"e{arrow.edge_index}", classes, arrow.tooltip, content)
