"""The text of a file, and spans of it."""

import codecs
import re
from bisect import bisect_right
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

_LINE_END = re.compile(r"\r\n?|\n")


class Source:
    """A file's text, with its line ends as saved and without its byte-order mark."""

    def __init__(self, path: Path, text: str, bom: bool = False) -> None:
        self.path = path
        self.text = text
        self.bom = bom

    @cached_property
    def line_starts(self) -> list[int]:
        # A pattern of one literal is searched several times faster.
        line_ends = _LINE_END.finditer(self.text) if "\r" in self.text else re.finditer("\n", self.text)
        return [0, *map(re.Match.end, line_ends)]

    @cached_property
    def newline(self) -> str:
        """The line end that inserted text should use."""
        first = _LINE_END.search(self.text)
        return first[0] if first else "\n"

    def get_position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset. Both count from 1, columns in characters."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def locate_cell(self, line: int) -> tuple[int, int] | None:
        """Return the notebook cell that holds `line` and the line within that cell, or None outside a notebook."""
        return None

    def get_line_span(self, line: int) -> Span:
        """A line, without its line end."""
        starts = self.line_starts
        start = starts[line - 1]
        if line == len(starts):
            return Span(self, start, len(self.text))
        following = starts[line]
        return Span(self, start, following - (2 if self.text.endswith("\r\n", start, following) else 1))


class Span(NamedTuple):
    """A range of a source, in characters."""

    source: Source
    start: int
    end: int

    def span(self) -> Span:
        return self

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.get_position(self.start)[0]

    def get_first_line(self) -> Span:
        return Span(self.source, self.start, min(self.end, self.source.get_line_span(self.line).end))


class Edit(NamedTuple):
    """Replace a span with text. An empty span inserts."""

    span: Span
    text: str


class SourceError(Exception):
    """A file that cannot be read as its format, and where."""

    def __init__(self, span: Span, message: str, help: str) -> None:
        super().__init__(message)
        self.span = span
        self.message = message
        self.help = help


def decode_source(path: Path, raw: bytes) -> Source:
    try:
        return Source(path, raw.decode("utf-8-sig"), raw.startswith(codecs.BOM_UTF8))
    except UnicodeDecodeError as error:
        offset = len(error.object[: error.start].decode())
        raise SourceError(
            Span(Source(path, error.object.decode(errors="replace")), offset, offset + 1),
            f"this file is not UTF-8: invalid byte 0x{error.object[error.start]:02X}",
            "save it with the encoding UTF-8, not UTF-16 or a Windows code page",
        ) from None
