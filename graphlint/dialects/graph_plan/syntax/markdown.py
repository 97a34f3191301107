"""The text of a SKILL.md, with offsets that map back to the source."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from graphlint.source import Source, Span

from ..detection.front_matter import find_body_start

_WHITESPACE = re.compile(r"\s*")
_LINE_END = re.compile(r"[^\S\n]*+(?:\n|\Z)")
_CODE_FENCE = re.compile(r"^[ \t]*+(`{3,}+(?![^`\n]*+`)|~{3,}+)(.*)", re.MULTILINE)


class Token(NamedTuple):
    """A substring of `Markdown.text` and its offset."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def create_trimmed_token(text: str, start: int) -> Token:
    """Return the token for `text` at offset `start`, without its surrounding whitespace."""
    trimmed = text.strip()
    return Token(trimmed, start + text.find(trimmed))


def split_at_commas(token: Token) -> Iterator[Token]:
    start = token.start
    for item in token.text.split(","):
        yield create_trimmed_token(item, start)
        start += len(item) + 1


class Markdown:
    """`text` has `\\n` for every line ending, because the readers open the file in text mode."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text.replace("\r\n", "\n").replace("\r", "\n")
        self.body_start = find_body_start(self.text)
        self._crlf_offsets = [match.start() - count for count, match in enumerate(re.finditer("\r\n", source.text))]
        self._code_boundaries = list(self._find_code_boundaries())

    def _find_code_boundaries(self) -> Iterator[int]:
        """Yield the start and the end of each fenced code block."""
        opening = None
        for fence in _CODE_FENCE.finditer(self.text, self.body_start):
            if opening is None:
                opening = fence
            elif fence[1].startswith(opening[1]) and not fence[2].strip():
                yield from (opening.start(), fence.end())
                opening = None

    def is_in_code(self, offset: int) -> bool:
        return bisect_right(self._code_boundaries, offset) % 2 == 1

    def find_outside_code(self, pattern: re.Pattern[str], start: int, end: int) -> Iterator[re.Match[str]]:
        """Yield the matches of `pattern` from `start` to `end` that do not begin in a code block."""
        return (match for match in pattern.finditer(self.text, start, end) if not self.is_in_code(match.start()))

    def get_span(self, start: int, end: int) -> Span:
        offsets = self._crlf_offsets
        return Span(self.source, start + bisect_left(offsets, start), end + bisect_left(offsets, end))

    def locate_token(self, token: Token) -> Span:
        return self.get_span(token.start, token.end)

    def skip_whitespace(self, offset: int) -> int:
        match = _WHITESPACE.match(self.text, offset)
        return match.end() if match else offset

    def find_line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def is_line_end(self, offset: int) -> bool:
        """Return whether only whitespace follows `offset` on its line."""
        return bool(_LINE_END.match(self.text, offset))
