"""Renders graphs as a Mermaid flowchart."""

import re
from collections.abc import Iterator, Sequence

from graphlint.lint.workflow import Workflow

from .diagram import Arrow, Diagram, build_diagram
from .terminal import join_lines
from .text import format_headline

_COLORS = frozendict(error="#d1242f", warning="#bf8700")
_SPECIAL_TEXT = re.compile(r"[^\w ,.'/-]|__")


def render_mermaid(workflows: Sequence[Workflow]) -> str:
    lines = ["flowchart TD"]
    arrows: list[Arrow] = []
    for graph_index, workflow in enumerate(workflows):
        diagram, prefix = build_diagram(workflow), f"g{graph_index}n"
        title = _quote_lines(f"{workflow.name} - {format_headline(workflow.build_result())}")
        lines += [f"  subgraph g{graph_index}[{title}]", "    direction TB"]
        lines += [line for index in diagram.list_outer_boxes() for line in _format_box(diagram, index, prefix, "    ")]
        lines += [_format_arrow(arrow, prefix) for arrow in diagram.arrows]
        lines.append("  end")
        arrows += diagram.arrows
    lines += [f"  classDef {level} stroke:{color},stroke-width:3px" for level, color in _COLORS.items()]
    for index, arrow in enumerate(arrows):
        if arrow.level:
            lines.append(f"  linkStyle {index} stroke:{_COLORS[arrow.level]},stroke-width:3px")
    return join_lines(lines)


def _format_box(diagram: Diagram, index: int, prefix: str, indent: str) -> Iterator[str]:
    box = diagram.boxes[index]
    text = _quote_lines(box.title or " ", box.caption)
    if box.members:
        yield f"{indent}subgraph {prefix}{index}[{_quote_lines(f'{box.title} - {box.caption}')}]"
        for member in box.members:
            yield from _format_box(diagram, member, prefix, f"{indent}  ")
        yield f"{indent}end"
        if box.level:
            yield f"{indent}class {prefix}{index} {box.level}"
        return
    shape = f"[{text}]"
    if box.is_gate:
        shape = f"{{{{{text}}}}}"
    elif box.is_implicit:
        shape = f"([{text}])"
    style = f":::{box.level}" if box.level else ""
    yield f"{indent}{prefix}{index}{shape}{style}"


def _format_arrow(arrow: Arrow, prefix: str) -> str:
    label = f"|{_quote_lines(*arrow.lines)}|" if arrow.lines else ""
    return f"    {prefix}{arrow.source} -->{label} {prefix}{arrow.target}"


def _quote_lines(*lines: str) -> str:
    """Replace each character that Mermaid, HTML or Markdown could interpret with a character reference."""
    escaped_lines = (_SPECIAL_TEXT.sub(_encode_characters, line) for line in lines if line)
    return f'"{"<br/>".join(escaped_lines)}"'


def _encode_characters(match: re.Match[str]) -> str:
    return "".join(f"#{ord(character)};" for character in match[0])
