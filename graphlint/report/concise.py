"""Renders the result of a check with one line for each finding."""

from graphlint.lint.results import Result

from .terminal import Palette, escape_line_start, escape_text, join_lines
from .text import format_position, format_summary


def render_concise(result: Result, notes: bool = False, quiet: bool = False, colour: bool = False) -> str:
    palette, lines = Palette(colour), []
    for finding in result.select_findings(notes):
        position = palette("bold", escape_line_start(format_position(finding.location)))
        label = palette(finding.severity, f"{finding.severity}[{finding.rule}]")
        lines.append(f"{position}: {label}: {escape_text(finding.message)}")
    if not quiet:
        lines.append(format_summary(result, notes))
    return join_lines(lines)
