"""The catalog auditor of universal-skills. A step with no `depends_on` has no dependencies.

The auditor reads no gates, so a gate is accepted only in its exact form: a field on a line of its own.
"""

import re

from .markdown import Markdown, Token, create_trimmed_token, split_at_commas
from .scanner import AnnotationMatcher, BracketIndex, scan_sections
from .sections import Section, StepIndex, assign_ids, slugify_name

_PREFIX = re.compile(r"^###\s++Step\s++(\d++):", re.MULTILINE | re.IGNORECASE)
_BRACKET = re.compile(r"\[[^\]]++\]")
_ANNOTATION = re.compile(r"\[([a-z_]++):([^\]]*+)\]", re.IGNORECASE)
_NUMBER = re.compile(r"(?:step[ -]?)?(\d+)", re.IGNORECASE)
_CHAPTER_HEADING = re.compile(r"^##\s", re.MULTILINE)
_FIELD_LINE = r"^(?:[-*] )?(\*\*{name}\*\*:[ \t]*+`?({value})`?)[ \t]*+$"
_GATE = re.compile(_FIELD_LINE.format(name="Kind", value="gate|approval"), re.MULTILINE | re.IGNORECASE)
_ON_REJECT = re.compile(_FIELD_LINE.format(name="OnReject", value=r"[^`\s][^`\n]*+"), re.MULTILINE)


def audit_markdown(markdown: Markdown) -> list[Section]:
    sections = scan_sections(markdown, _PREFIX, _create_annotation_matcher(markdown))
    by_number = {section.number: section for section in sections}
    by_slug = {slugify_name(section.title.text): section for section in sections}
    index = StepIndex(_NUMBER, by_number, by_slug)
    for section in sections:
        _read_annotations(markdown.text, section, index)
        _read_body(markdown, section, index)
    assign_ids(sections)
    return sections


def _create_annotation_matcher(markdown: Markdown) -> AnnotationMatcher:
    """Return a matcher for the longest sequence of non-empty brackets that ends a line."""
    brackets = BracketIndex(markdown.text)
    # Maps a closing bracket to the end of the longest such sequence through it. A sequence continues only at later
    # brackets, so filling the table backwards visits each bracket once.
    sequence_ends: dict[int | None, int] = {}

    def match_annotations(start: int) -> int | None:
        return sequence_ends.get(brackets.find_closing(start + 1)) if markdown.text.startswith("[", start) else None

    for closing in reversed(brackets.offsets):
        if end := match_annotations(markdown.skip_whitespace(closing + 1)):
            sequence_ends[closing] = end
        elif markdown.is_line_end(closing + 1):
            sequence_ends[closing] = closing + 1
    return match_annotations


def _read_annotations(text: str, section: Section, index: StepIndex) -> None:
    start, end = section.title.end, section.heading_range[1]
    section.annotations = [Token(match[0], match.start()) for match in _BRACKET.finditer(text, start, end)]
    for match in _ANNOTATION.finditer(text, start, end):
        if match[1].lower() == "depends_on":  # the last one wins
            section.dependency_list = create_trimmed_token(match[2], match.start(2))
    if section.dependency_list and section.dependency_list.text.lower() != "none":
        items = split_at_commas(section.dependency_list)
        section.references = [index.resolve_reference(item) for item in items if item.text]


def _read_body(markdown: Markdown, section: Section, index: StepIndex) -> None:
    start, end = section.body_range
    if chapter := next(markdown.find_outside_code(_CHAPTER_HEADING, start, end), None):
        end = chapter.start()
        section.body_range = start, end
    if gate := next(markdown.find_outside_code(_GATE, start, end), None):
        section.gate = Token(gate[1], gate.start(1))
    if on_reject := next(markdown.find_outside_code(_ON_REJECT, start, end), None):
        section.on_reject = index.resolve_reference(create_trimmed_token(on_reject[2], on_reject.start(2)))
