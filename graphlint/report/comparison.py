"""Renders a comparison as text, as JSON, or as Markdown for a pull request."""

import html
import re
from collections import Counter
from collections.abc import Iterator

from graphlint.compare import Change, Comparison, GraphChanges
from graphlint.source import format_count

from .json_output import encode_json
from .terminal import Palette, escape_line_start, escape_text, join_lines

_MAX_CHANGES_PER_GRAPH = 60
_SETTING_KINDS = ("setting", "policy")


def render_comparison_text(comparison: Comparison, colour: bool) -> str:
    palette, lines = Palette(colour), []
    graphs = list(_merge_setting_changes(comparison))
    for graph in graphs:
        lines.append(palette("bold", escape_line_start(f"{graph.path} ({graph.name})")))
        for change in _select_changes(graph):
            message = escape_text(change.message)
            lines.append(palette("warning", f"  ! {message}") if change.loosens else f"    {message}")
    return join_lines((*lines, _format_summary(comparison, graphs)))


def render_comparison_markdown(comparison: Comparison) -> str:
    graphs = list(_merge_setting_changes(comparison))
    lines = ["### graphlint: what this change does to the runs", "", _format_summary(comparison, graphs)]
    for graph in graphs:
        lines += ["", f"**{_escape_markdown(graph.path)}** ({_escape_markdown(graph.name)})", ""]
        for change in _select_changes(graph):
            prefix = "- **Review:** " if change.loosens else "- "
            lines.append(prefix + _escape_markdown(change.message))
    return join_lines(lines)


def render_comparison_json(comparison: Comparison) -> str:
    graphs = [
        {**graph._asdict(), "changes": [change._asdict() for change in graph.changes]} for graph in comparison.graphs
    ]
    return encode_json({"graphs": graphs, "unchanged": comparison.unchanged_count, "loosens": comparison.loosens})


def _merge_setting_changes(comparison: Comparison) -> Iterator[GraphChanges]:
    """Yield the graphs, with a setting that changes for several of them listed under the first only."""
    counts = Counter(
        change.message for graph in comparison.graphs for change in graph.changes if change.kind in _SETTING_KINDS
    )
    for graph in comparison.graphs:
        changes = []
        for change in graph.changes:
            count = counts.pop(change.message, 0) if change.kind in _SETTING_KINDS else 1
            if count > 1:
                changes.append(change._replace(message=f"{change.message} (for {count:,} files)"))
            elif count:
                changes.append(change)
        if changes:
            yield graph._replace(changes=changes)


def _select_changes(graph: GraphChanges) -> Iterator[Change]:
    """Yield the changes that need review first, so that truncation cannot hide them behind harmless ones."""
    changes = sorted(graph.changes, key=lambda change: not change.loosens)
    yield from changes[:_MAX_CHANGES_PER_GRAPH]
    if omitted := changes[_MAX_CHANGES_PER_GRAPH:]:
        yield Change("", f"and {len(omitted):,} more; --format json lists all", omitted[0].loosens)


def _format_summary(comparison: Comparison, listed_graphs: list[GraphChanges]) -> str:
    if not comparison.graphs:
        return f"No change to the runs of {format_count(comparison.unchanged_count, 'graph')}."
    review_count = sum(change.loosens for graph in listed_graphs for change in graph.changes)
    return (
        f"{format_count(len(comparison.graphs), 'graph')} changed, {comparison.unchanged_count:,} unchanged; "
        f"{format_count(review_count, 'change') if review_count else 'nothing'} to review."
    )


def _escape_markdown(text: str) -> str:
    """Escape `text` so that it forms no tag, link, mention or emphasis."""
    escaped = re.sub(r"[\\`*_\[\]|~#!$]", r"\\\g<0>", html.escape(escape_text(text), quote=False))
    return re.sub(r"@|:(?=//)|(?<=www)\.", r"\g<0><!-- -->", escaped)
