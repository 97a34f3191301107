"""Deciding which phases are human gates."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

from graphlint.model import Assumption
from graphlint.source import Source, Span, find_directives, quote_value

from ..model import INTERACTIVE_TEMPLATES, BoundAnalysis, Phase, Topology
from ..syntax.markers import find_marker, has_marker_keyword
lazy from ..syntax.gates import ConstraintCandidates, GateRecognizer

_INTERACTIVE_SKILLS = ("atom-scope-interview", "grilling")
_GATE_DIRECTIVE = r"assume\s+human\s+gate(?:\s*(?:[#:(]|--).*)?"


def assign_gates(topology: Topology, analysis: BoundAnalysis, source: Source) -> None:
    """Set `gate` on each phase that asks a person every time, or `gate_waiver` if other text contradicts that."""
    declared_gates = dict(_find_gate_directives(topology, source))
    prompted_phases = []
    for phase in topology.phases.values():
        if directive := declared_gates.get(phase.id):
            phase.gate = Assumption(
                f"{quote_value(phase.id)} is a human gate: declared by 'assume human gate'", directive
            )
        elif phase.template in INTERACTIVE_TEMPLATES:
            message = f"{quote_value(phase.id)} is a human gate: its template is {quote_value(phase.template)}"
            phase.gate = Assumption(message, phase.place["template"])
        elif phase.template == "router" and any(phase.arguments["questions"]):
            message = f"{quote_value(phase.id)} is a human gate: it is a router with 'questions'"
            phase.gate = Assumption(message, phase.arguments["questions"].at_key())
        elif phase.place["skill"].text in _INTERACTIVE_SKILLS or has_marker_keyword(phase.lowercase_task):
            prompted_phases.append(phase)
    if prompted_phases:
        constraints = ConstraintCandidates(analysis.list_unparsed(None))
        for phase in prompted_phases:
            _assign_prompted_gate(topology, analysis, constraints, phase)


def _assign_prompted_gate(
    topology: Topology, analysis: BoundAnalysis, constraints: ConstraintCandidates, phase: Phase
) -> None:
    """Handle a gate that a marker or a skill requests, and that other prompt text can therefore waive."""
    recognizer = GateRecognizer(topology.routing.labelled[phase.id], topology.list_successors(phase.id))
    skill = phase.place["skill"]
    if sentence := recognizer.find_gate(phase.paragraphs):
        marker = find_marker(phase.task.value, sentence.start, sentence.end)
        place = phase.task.part(*marker.span()) if marker else sentence.place
        reason = f"its task says {quote_value(marker[0] if marker else sentence.text)}"
    elif skill.text in _INTERACTIVE_SKILLS:
        place, reason = skill, f"its skill is {quote_value(skill.text)}"
    else:
        return
    phase.gate_waiver = recognizer.find_waiver(sentence, analysis.list_unparsed(phase.id), constraints)
    if sentence and phase.gate_waiver is None:
        phase.gate_waiver = recognizer.find_bypass(sentence, phase.paragraphs, constraints)
    if phase.gate_waiver is None:
        phase.gate = Assumption(f"{quote_value(phase.id)} is a human gate: {reason}", place)


def _find_gate_directives(topology: Topology, source: Source) -> Iterator[tuple[str, Span]]:
    """Yield each `# graphlint: assume human gate` comment that belongs to exactly one phase, with that phase's id."""
    comments = [
        directive.words for directive in find_directives(source) if re.fullmatch(_GATE_DIRECTIVE, directive.words.text)
    ]
    if not comments:
        return
    items = list(topology.root["phases"])
    first_lines = [item.line for item in items]
    shared_lines = {line for line, next_line in pairwise(first_lines) if line == next_line}
    phases_line = topology.root["phases"].at_key().line
    key_lines = (value.at_key().line for _, value in topology.root.entries())
    end_line = min((line for line in key_lines if line > phases_line), default=len(source.line_starts) + 1)
    for comment in comments:
        line = _find_annotated_line(source, comment.line)
        index = bisect_right(first_lines, line) - 1
        if index >= 0 and line < end_line and first_lines[index] not in shared_lines:
            yield items[index]["id"].text or "", comment


def _find_annotated_line(source: Source, comment_line: int) -> int:
    """Return the next line with content, unless the comment follows content or is indented deeper than that line."""
    comment_text = source.get_line_span(comment_line).text
    if not comment_text.lstrip().startswith("#"):
        return comment_line
    for line in range(comment_line + 1, len(source.line_starts) + 1):
        text = source.get_line_span(line).text
        if text.strip() and not text.lstrip().startswith("#"):
            is_dedented = len(text) - len(text.lstrip()) < comment_text.index("#")
            return comment_line if is_dedented else line
    return comment_line
