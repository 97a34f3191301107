"""Conversion of a rule's `Problem`, which refers to a parsed document, to a self-contained `Finding`."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from graphlint.model import Graph, Problem, Rule
from graphlint.source import Place, Span

from .results import Finding, Location, RelatedLocation, Replacement, ResolvedFix

_EXCERPT_WIDTH = 160
_MAX_FLOW_LENGTH = 200
_MAX_NODE_KEY_LENGTH = 200

type PathFormatter = Callable[[Path], str]


class RuleProblem(NamedTuple):
    """`graph` is None for a problem of the whole file."""

    rule: Rule
    problem: Problem
    graph: Graph | None

    @property
    def refuses(self) -> bool:
        return self.rule.refuses and self.problem.refused is not False


def get_sort_key(finding: Finding) -> tuple[str, int, int, int, str, str]:
    """Return the key that orders findings. Findings with equal keys are duplicates."""
    return finding.path, finding.cell or 0, finding.line, finding.column, finding.rule, finding.message


def locate_span(span: Span, format_path: PathFormatter) -> Location:
    source = span.source
    line, column = source.get_position(span.start)
    _, line_start, line_end = source.get_line_span(line)
    excerpt_start = line_start
    if span.end - line_start > _EXCERPT_WIDTH:
        excerpt_start = max(line_start, min(span.start - _EXCERPT_WIDTH // 4, line_end - _EXCERPT_WIDTH))
    excerpt_end = min(line_end, excerpt_start + _EXCERPT_WIDTH)
    excerpt = source.text[excerpt_start:excerpt_end]
    if excerpt_end < line_end:
        excerpt += "..."
    excerpt_column = excerpt_start - line_start + 1
    end_line, end_column = source.get_position(span.end)
    cell, cell_line = source.locate_cell(line) or (None, line)
    end_line += cell_line - line
    return Location(format_path(source.path), cell_line, column, end_line, end_column, excerpt, excerpt_column, cell)


def build_finding(rule_problem: RuleProblem, span: Span, format_path: PathFormatter, details: bool) -> Finding:
    """Locate the problem at `span`. With `details`, also compute the edits of its fix and the locations of its run."""
    rule, problem, graph = rule_problem
    location = locate_span(span, format_path)
    resolved_fix, flow = None, []
    # An offset in the code of a notebook is not an offset in its file, so a notebook is never edited.
    if (fix := problem.fix) and location.cell is None:
        replacements = [
            Replacement(target.start, target.end, locate_span(target, format_path), text)
            for target, text in (fix.edits() if details else ())
        ]
        resolved_fix = ResolvedFix(fix.title, fix.safe, replacements)
    if details and graph:
        steps = islice((*problem.run, *problem.loop), _MAX_FLOW_LENGTH)
        flow = [locate_span((graph.node.get(node) or graph).place.span(), format_path) for node, _ in steps]
    related = [RelatedLocation(locate_span(place.span(), format_path), message) for place, message in problem.related]
    return Finding(
        rule.name,
        problem.level or rule.level,
        problem.message,
        problem.help,
        location,
        tuple(related),
        _derive_node_key(problem.place) if problem.node is None else problem.node,
        resolved_fix,
        tuple(problem.run),
        tuple(problem.loop),
        tuple(flow),
        problem.figure,
    )


def _derive_node_key(place: Place | Span) -> str:
    """Return the `node` under which a baseline stores a finding at `place`. It must not depend on line numbers."""
    if isinstance(place, Span):
        return " ".join(place.get_first_line().text[:_MAX_NODE_KEY_LENGTH].split())
    ancestor = place
    while ancestor.parent is not None:
        if name := ancestor["id"].text or ancestor["name"].text:
            return name
        ancestor = ancestor.parent
    key_path = ".".join(key for key in place.path if isinstance(key, str))
    if isinstance(place.key, int) and place.text:
        return f"{key_path}: {place.value[:_MAX_NODE_KEY_LENGTH]}"
    return key_path
