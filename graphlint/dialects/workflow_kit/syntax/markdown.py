"""Markdown as the kit parses it: line by line, from column 1, case-insensitively, and ignoring code fences."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from graphlint.source import Source, Span

_HEADING = re.compile(r"##\s")
_FENCE = re.compile(r"\s*(?:```|~~~)")


@cache  # every `text` is a constant, and is compiled on first use because a plan needs none
def compile_pattern(text: str) -> re.Pattern[str]:
    """Compile `text` with JavaScript's ASCII word boundaries and digits, so that an id can adjoin another script."""
    return re.compile(text.replace(r"\b", r"(?a:\b)").replace(r"\d", "[0-9]"), re.IGNORECASE)


def get_group_span(line: Span, match: re.Match[str], group: int = 1) -> Span:
    """Return the span of `group` for a `match` in `line.text`."""
    return Span(line.source, line.start + match.start(group), line.start + match.end(group))


def match_lines(lines: Iterable[Span], pattern: str) -> Iterator[tuple[Span, re.Match[str]]]:
    match_text = compile_pattern(pattern).match
    return ((line, match) for line in lines if (match := match_text(line.text)))


class Header(NamedTuple):
    """A line such as `Owner: Ada`. If nothing follows the colon, the kit uses the next line as the value."""

    label: Span
    value: Span
    uses_next_line: bool


class Section(NamedTuple):
    heading: Span
    lines: list[Span]


class Page:
    def __init__(self, source: Source) -> None:
        self.source = source
        lines = map(source.get_line_span, range(1, len(source.line_starts) + 1))
        self.lines = [line for line in lines if line.text.strip()]
        self._texts = [line.text.rstrip() for line in self.lines]
        self.first_line = self.lines[0] if self.lines else Span(source, 0, 0)
        self._sections: dict[str, list[Section]] = {}
        body: list[Span] = []
        for line in self.lines:
            if _HEADING.match(line.text):
                body = []
                self._sections.setdefault(line.text[2:].strip().lower(), []).append(Section(line, body))
            else:
                body.append(line)

    def list_sections(self, name: str) -> list[Section]:
        """Return the sections whose heading is `name`. The kit reads only the first."""
        return self._sections.get(name.lower(), [])

    def get_section(self, name: str) -> Section | None:
        return next(iter(self.list_sections(name)), None)

    def get_body(self, name: str) -> list[Span]:
        section = self.get_section(name)
        return section.lines if section else []

    @property
    def headings(self) -> dict[str, Span]:
        """The first heading of each name, in lower case."""
        return {name: sections[0].heading for name, sections in self._sections.items()}

    def find_headers(self, label: str) -> list[Header]:
        pattern = compile_pattern(rf"({re.escape(label)}:)\s*+(.*)".replace(r"\#\ ", r"#\s+"))
        headers = []
        for index, match in enumerate(map(pattern.match, self._texts)):
            if match:
                line = self.lines[index]
                uses_next_line = not match[2] and index + 1 < len(self.lines)
                value = _strip_span(self.lines[index + 1]) if uses_next_line else get_group_span(line, match, 2)
                headers.append(Header(get_group_span(line, match), value, uses_next_line))
        return headers

    @cached_property
    def _fenced_offsets(self) -> set[int]:
        is_inside, offsets = False, set()
        for line in self.lines:
            is_inside ^= bool(_FENCE.match(line.text))
            if is_inside:
                offsets.add(line.start)
        return offsets

    def is_fenced(self, line: Span) -> bool:
        """Return whether the line that starts at `line` is inside a code fence."""
        return line.start in self._fenced_offsets


def _strip_span(line: Span) -> Span:
    start = line.end - len(line.text.lstrip())
    return Span(line.source, start, start + len(line.text.strip()))
