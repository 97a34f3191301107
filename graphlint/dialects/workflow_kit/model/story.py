"""A Story: its requirements (M ids) and the cases that verify them (V ids)."""

import re
from functools import cached_property
from itertools import filterfalse
from typing import NamedTuple

from graphlint.model import File
from graphlint.source import Span

from ..syntax.javascript import compute_sha256, trim_whitespace
from ..syntax.markdown import Page, compile_pattern, get_group_span, match_lines

LAYOUT = ("Goal", "Domain", "MUST", "SHOULD", "OUT", "Decisions", "Verify")
NEW_LAYOUT = ("Goal", "Domain", "Decisions", "MUST", "SHOULD", "OUT", "Verify")  # allowed from version 5.4
ID_SECTIONS = frozendict(M="MUST", V="Verify")

_REQUIREMENT_ID = r"\b(M-?\d+)\b"
_PROGRESS_LINE = r"Status:|G4:|Understanding gate \(G[134]\):"
_LANE_LINE = "Lane:"


class StoryItem(NamedTuple):
    id: str
    place: Span
    line: Span

    def list_requirements(self) -> list[StoryItem]:
        """Return the M ids on this item's line."""
        return [_build_item(self.line, match) for match in compile_pattern(_REQUIREMENT_ID).finditer(self.line.text)]


def _build_item(line: Span, match: re.Match[str]) -> StoryItem:
    return StoryItem(match[1].upper(), get_group_span(line, match), line)


class Story(Page):
    def __init__(self, file: File) -> None:
        super().__init__(file.source)
        self.file = file
        self.requirements, self.cases = self._parse_items("M"), self._parse_items("V")
        self.items = {item.id: item for item in (*self.requirements, *self.cases)}
        self.status_headers = self.find_headers("Status")
        statuses = {header.value.text.lower() for header in self.status_headers}
        self.is_delivered = "delivered" in statuses
        self.is_approved = self.is_delivered or "approved" in statuses
        self.is_draft = "draft" in statuses and not self.is_approved

    def _parse_items(self, prefix: str) -> list[StoryItem]:
        bullet = rf"[-*]\s+({prefix}-?\d+)\b"
        return [_build_item(line, match) for line, match in match_lines(self.get_body(ID_SECTIONS[prefix]), bullet)]

    @cached_property
    def unparsed_items(self) -> dict[str, StoryItem]:
        """The ids that the kit skips because they are indented, numbered, bold, or in a second section."""
        items: dict[str, StoryItem] = {}
        for prefix, name in ID_SECTIONS.items():
            list_marker = r"(?:[-*+]|\d++[.)]|###++)\s++(?:\[.\]\s++)?"
            # Without a marker, only punctuation distinguishes an id from the first word of a wrapped line.
            punctuated_id = rf"(?=[*_`\[]*+{prefix}-?\d++[*_`\]]*+(?:[.:]\s|\s\[))"
            pattern = rf"\s*+(?:{list_marker}|{punctuated_id})[*_`\[]*+({prefix}-?\d+)\b"
            lines = (line for section in self.list_sections(name) for line in section.lines if not self.is_fenced(line))
            for line, match in match_lines(lines, pattern):
                if (item := _build_item(line, match)).id not in self.items:
                    items.setdefault(item.id, item)
        return items

    @cached_property
    def has_new_layout(self) -> bool:
        offsets = [section.heading.start for section in map(self.get_section, NEW_LAYOUT) if section]
        return len(offsets) == len(NEW_LAYOUT) and offsets == sorted(offsets)

    @cached_property
    def fingerprints(self) -> set[str]:
        """The hash of the text without progress lines, and that of version 5.4, which also omits `Lane:`."""
        lines = list(filterfalse(compile_pattern(_PROGRESS_LINE).match, re.split(r"\r?\n", self.source.text)))
        lines_without_lane = list(filterfalse(compile_pattern(_LANE_LINE).match, lines))
        return {compute_sha256(trim_whitespace("\n".join(variant))) for variant in (lines, lines_without_lane)}
