"""Finds where the nodes of a parsed YAML document are written.

The parser's tree has no offsets. The text is known to be valid and the tree gives each node's kind, style and
value, so a cursor that visits the nodes in document order has nothing to decide: it only measures tokens.
"""

import re
from functools import cache
from typing import Any

type LocatedKey = tuple[str, int, int, int]  # the key, its start and end, and the offset of the token after its colon

_SPACE = r"[ \t\n]*+(?:#.*+[ \t\n]*+)*+"
_NEXT_TOKEN = re.compile(_SPACE)
_WORD_KEY = re.compile(rf"{_SPACE}(\w[\w-]*+):(?=[ \t\n]){_SPACE}")
# The others are compiled on first use, since few files need them all and compiling costs more than reading a file.
_PROPERTY = r"!<[^>]*+>|[&!][^ \t\n,\[\]{}]*+"
_TYPED_SCALAR = r"(?:[^ \t\n,\[\]{}:]|:(?=[^ \t\n,\[\]{}]))++"
_QUOTED = {"single": r"'(?:[^']++|'')*+'", "double": r'(?s)"(?:[^"\\]++|\\.)*+"'}
_REST_OF_LINE = r".*+"
_FIRST_CONTENT_LINE = r"(?: *+\n)*+( *+)"
_BLOCK_LINES = r"(?:\n++(?: {%d}.*+| *+(?!.)))*+"

_compile_pattern = cache(re.compile)


def _find_match_end(pattern: str, text: str, offset: int) -> int:
    match = _compile_pattern(pattern).match(text, offset)
    return match.end() if match else offset


def _measure_indent(text: str, offset: int) -> int:
    """Return the indentation of the first line from `offset` on that holds more than spaces."""
    match = _compile_pattern(_FIRST_CONTENT_LINE).match(text, offset)
    return len(match[1]) if match else 0


class YamlCursor:
    """`offset` is always the end of the last token that was consumed."""

    def __init__(self, text: str, start: int) -> None:
        # With one kind of line end, `.` matches the rest of a line, which is several times faster than a class.
        self.text = text.replace("\r", "\n")
        self.offset = start + text.startswith("\ufeff", start)
        if text.startswith(("...", "%", "---"), self.find_next_token()):
            while self.consume_marker("...") or self._consume_directive():
                pass
            self.consume_marker("---")

    def _consume_directive(self) -> bool:
        is_directive = self.consume_indicator("%")
        if is_directive:
            self.offset = _find_match_end(_REST_OF_LINE, self.text, self.offset)
        return is_directive

    def consume_indicator(self, indicator: str) -> bool:
        """Move past `indicator` if it is the next token."""
        start = self.find_next_token()
        is_next = self.text.startswith(indicator, start)
        if is_next:
            self.offset = start + len(indicator)
        return is_next

    def consume_entry_indicator(self, indicator: str) -> int:
        """Move past `indicator` if it is the next token, and return the offset of the token that is next then."""
        text = self.text
        start = _NEXT_TOKEN.match(text, self.offset).end()  # type: ignore[union-attr]
        if not text.startswith(indicator, start):
            return start
        self.offset = start + 1
        return _NEXT_TOKEN.match(text, start + 1).end()  # type: ignore[union-attr]

    def consume_explicit_key(self) -> None:
        """Move past `?`, unless it starts a plain scalar."""
        start = self.find_next_token()
        if self.text[start + 1 : start + 2] in " \t\n,]}":
            self.consume_indicator("?")

    def consume_marker(self, marker: str) -> bool:
        """Move past a document marker, which is one only at the start of a line and before white space."""
        start = self.find_next_token()
        preceding, following = self.text[max(start - 1, 0) : start], self.text[start + 3 : start + 4]
        return preceding in "\n\ufeff" and following in " \t\n" and self.consume_indicator(marker)

    def find_next_token(self) -> int:
        return _NEXT_TOKEN.match(self.text, self.offset).end()  # type: ignore[union-attr]

    def consume_word_key(self) -> LocatedKey | None:
        """Move past the next key and its colon, if the key is one plain word."""
        match = _WORD_KEY.match(self.text, self.offset)
        if match is None:
            return None
        start, end = match.span(1)
        self.offset = end + 1
        return match[1], start, end, match.end()

    def consume_properties(self, count: int) -> None:
        """Move past `count` anchors and tags."""
        for _ in range(count):
            self.offset = _find_match_end(_PROPERTY, self.text, self.find_next_token())

    def consume_scalar(self, start: int, style: str, value: Any) -> str:
        """Move past the scalar that starts at `start`, and return its content before typing."""
        text = self.text
        if style == "plain":
            if isinstance(value, str):
                is_verbatim = text.startswith(value, start)
                self.offset = start + len(value) if is_verbatim else self._find_folded_end(start, value)
                return value
            self.offset = _find_match_end(_TYPED_SCALAR, text, start)
            return text[start : self.offset]
        if style == "null":  # nothing is written
            return ""
        if style in _QUOTED:
            self.offset = _find_match_end(_QUOTED[style], text, start)
        else:
            self.offset = self._find_block_end(start, str(value))
        return value if isinstance(value, str) else text[start + 1 : self.offset - 1]

    def _find_folded_end(self, start: int, value: str) -> int:
        # Line folding changes only white space, so the words follow each other in the text.
        end = start
        for word in value.split():
            end = max(end, self.text.find(word, end) + len(word))
        return end

    def _find_block_end(self, start: int, value: str) -> int:
        text = self.text
        end = _find_match_end(_REST_OF_LINE, text, start)
        if value.strip(" \n"):
            # What the value lacks of its first line's indentation is the block's indentation.
            indent = _measure_indent(text, end) - _measure_indent(value, 0)
            end = _find_match_end(_BLOCK_LINES % max(indent, 0), text, end)
        return start + len(text[start:end].rstrip())
