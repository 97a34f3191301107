"""Escapes, measures and colours text for a terminal."""

import re
from collections.abc import Iterable
lazy import unicodedata

# Control characters, line and paragraph separators, direction overrides and lone surrogates.
_UNSAFE_CHARACTER = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_ANSI_CODES = frozendict(error="1;31", warning="1;33", note="1;36", frame="1;34", bold="1", good="32", dim="2")


def escape_text(text: str) -> str:
    """Return `text` as one line that neither a terminal nor a CI log interprets."""
    if not text.isprintable():
        text = re.sub(_UNSAFE_CHARACTER, lambda match: ascii(match[0])[1:-1], text)
    return text.replace("##[", "#\\#[")


def escape_line_start(text: str) -> str:
    """Escape `text` for the start of a line, where GitHub Actions reads `::` as a command."""
    escaped = escape_text(text)
    return f"./{escaped}" if escaped.lstrip().startswith("::") else escaped


def measure_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    spacing_characters = [character for character in text if not unicodedata.combining(character)]
    wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in spacing_characters)
    return len(spacing_characters) + wide_count


def join_lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


class Palette:
    """Applies a named style to text, if `colour` is true."""

    def __init__(self, colour: bool) -> None:
        self.colour = colour

    def __call__(self, style: str, text: str) -> str:
        return f"\x1b[{_ANSI_CODES[style]}m{text}\x1b[0m" if self.colour else text
