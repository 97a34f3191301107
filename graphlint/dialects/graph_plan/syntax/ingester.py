"""The ingester. A step with no `depends_on` has no dependencies, and a heading allows no other annotation."""

import re
from typing import NamedTuple

from ..detection.keys import GATE_KINDS
from .markdown import Markdown, Token, create_trimmed_token, split_at_commas
from .scanner import BracketIndex, scan_sections
from .sections import Section, StepIndex, assign_ids, slugify_name

_PREFIX = re.compile(r"^###\s++Step\s++(\d++):", re.MULTILINE)
_LIST_OPENING = "[depends_on:"
_NUMBER = re.compile(r"(?:step\s*+)?(\d+)", re.IGNORECASE)
_ON_REJECT = re.compile(r"\*\*OnReject\*\*:\s*`?([^`\n]+)")
_KIND = re.compile(r"\*\*Kind\*\*:\s*+`?(gate|approval|task)", re.IGNORECASE)


class IngesterResult(NamedTuple):
    sections: list[Section]  # ordered by number; a duplicate number keeps only its last section
    all_sections: list[Section]  # in file order


def ingest_markdown(markdown: Markdown) -> IngesterResult:
    text, brackets = markdown.text, BracketIndex(markdown.text)
    line_final_brackets = {offset for offset in brackets.offsets if markdown.is_line_end(offset + 1)}

    def match_dependency_list(start: int) -> int | None:
        closing = brackets.find_closing(start + len(_LIST_OPENING))
        return closing + 1 if text.startswith(_LIST_OPENING, start) and closing in line_final_brackets else None

    all_sections = scan_sections(markdown, _PREFIX, match_dependency_list)
    by_number = {section.number: section for section in all_sections}
    by_slug = {slugify_name(section.title.text): by_number[section.number] for section in all_sections}
    index = StepIndex(_NUMBER, by_number, by_slug)
    for section in all_sections:
        _read_fields(text, section, index)
    sections = [by_number[number] for number in sorted(by_number)]
    assign_ids(sections)
    return IngesterResult(sections, all_sections)


def _read_fields(text: str, section: Section, index: StepIndex) -> None:
    heading_end = section.heading_range[1]
    if (opening := text.find(_LIST_OPENING, section.title.end, heading_end)) >= 0:
        start = opening + len(_LIST_OPENING)
        section.dependency_list = create_trimmed_token(text[start : heading_end - 1], start)
        items = split_at_commas(section.dependency_list)
        section.references = [index.resolve_reference(item) for item in items if item.text]
    if (kind := _KIND.search(text, *section.body_range)) and kind[1].lower() in GATE_KINDS:
        section.gate = Token(kind[0], kind.start())
    if (on_reject := _ON_REJECT.search(text, *section.body_range)) and on_reject[1].strip():
        section.on_reject = index.resolve_reference(create_trimmed_token(on_reject[1], on_reject.start(1)))
