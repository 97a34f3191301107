"""Renders findings as GitHub Actions annotations."""

from pathlib import Path

from graphlint.lint.results import Finding, Result
from graphlint.model import format_run

from .repository_paths import find_checkout_root, make_relative
from .terminal import escape_text, join_lines
from .text import render_text

_COMMANDS = frozendict(error="error", warning="warning", note="notice")


def render_github(result: Result, notes: bool, quiet: bool) -> str:
    root = find_checkout_root()
    annotations = join_lines(_format_annotation(finding, root) for finding in result.select_findings(notes))
    return annotations if quiet else annotations + render_text(result, notes, excerpts=False)


def _format_annotation(finding: Finding, root: Path) -> str:
    properties: dict[str, object] = {"file": make_relative(finding.path, root)}
    lines = [finding.message]
    if finding.cell is not None:  # an annotation cannot address a line of a notebook cell
        lines.append(f"in cell {finding.cell}, line {finding.line}")
    else:
        properties |= {"line": finding.line, "endLine": finding.end_line}
        if finding.end_line == finding.line:  # GitHub drops a multi-line annotation that has columns
            properties |= {"col": finding.column, "endColumn": finding.end_column}
    properties["title"] = f"graphlint ({finding.rule})"
    lines += [f"{make_relative(related.path, root)}:{related.line}: {related.message}" for related in finding.related]
    if finding.run or finding.loop:
        lines.append(f"run: {format_run([*finding.run, *finding.loop], goes_on=bool(finding.loop))}")
    lines.append(f"help: {finding.help}")
    property_text = ",".join(f"{name}={_escape_property(value)}" for name, value in properties.items())
    return f"::{_COMMANDS[finding.severity]} {property_text}::{'%0A'.join(map(_escape_data, lines))}"


def _escape_data(text: str) -> str:
    return escape_text(text).replace("%", "%25")


def _escape_property(value: object) -> str:
    return _escape_data(str(value)).replace(":", "%3A").replace(",", "%2C")
