"""The heading grammar that the ingester and the auditor share.

    heading = prefix whitespace* title [whitespace* annotations] line-end

Whitespace includes line endings, and so does the text of an annotation. Upstream matches this with a backtracking
pattern that takes quadratic time on unclosed brackets. The scanner finds the same matches in linear time.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator

from .markdown import Markdown, Token
from .sections import Section, hyphenate_name, parse_step_number

_TITLE = re.compile(r"[^\[\n]*")

# Maps the offset after a title and its whitespace to the end of the annotations there, or to None.
type AnnotationMatcher = Callable[[int], int | None]


class BracketIndex:
    """The offsets of all closing brackets. An unclosed bracket extends to the next one, at any distance."""

    def __init__(self, text: str) -> None:
        self.offsets = [match.start() for match in re.finditer(r"\]", text)]

    def find_closing(self, content_start: int) -> int | None:
        """Return the offset of the first `]` from `content_start`, or None if there is none or no content."""
        index = bisect_left(self.offsets, content_start)
        if index == len(self.offsets) or self.offsets[index] == content_start:
            return None
        return self.offsets[index]


def scan_sections(markdown: Markdown, prefix: re.Pattern[str], match_annotations: AnnotationMatcher) -> list[Section]:
    """Return the sections in file order. `prefix` captures the step number. A body extends to the next section."""
    sections: list[Section] = []
    for section in _scan_headings(markdown, prefix, match_annotations):
        section.name = hyphenate_name(section.title.text) or f"step-{section.number}"
        if sections:
            sections[-1].body_range = sections[-1].body_range[0], section.heading_range[0]
        sections.append(section)
    return sections


def _scan_headings(
    markdown: Markdown, prefix: re.Pattern[str], match_annotations: AnnotationMatcher
) -> Iterator[Section]:
    base = markdown.body_start
    body = markdown.text[base:]  # a slice, so that `^` matches directly after the front matter
    position = 0
    while match := prefix.search(body, position):
        position = match.end()
        if parsed := _parse_title(markdown, base + position, match_annotations):
            title, end = parsed
            heading_range, body_range = (base + match.start(), end), (end, len(markdown.text))
            yield Section(base + match.start(1), parse_step_number(match[1]), heading_range, title, body_range)
            position = end - base


def _parse_title(markdown: Markdown, prefix_end: int, match_annotations: AnnotationMatcher) -> tuple[Token, int] | None:
    """Return the title after `prefix_end` and the end of the heading, or None if the heading is invalid."""
    text, title_start = markdown.text, markdown.skip_whitespace(prefix_end)
    match = _TITLE.match(text, title_start)
    assert match is not None
    title, whitespace = Token(match[0].rstrip(), title_start), text[prefix_end:title_start]
    # A title needs one character, and a whitespace character other than a line ending qualifies.
    if not title.text and not whitespace.strip("\n"):
        return None
    if annotations_end := match_annotations(markdown.skip_whitespace(title.end)):
        return title, annotations_end
    if title.text and not text.startswith("[", match.end()):
        return title, title.end
    # Upstream backtracks to a blank title on an earlier line.
    if title_start == len(text) or whitespace.rpartition("\n")[0].strip("\n"):
        return Token("", prefix_end), prefix_end
    return None
