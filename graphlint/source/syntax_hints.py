"""Causes of syntax errors that come from pasting text from a chat or a web page, which parsers do not name."""

import re

from .text import SourceError, Span

_UNICODE_SPACE = re.compile(r"(?:[ \t]*|[ \t]*-|[^:#]*:)([\u00a0\u2000-\u200b\u202f\u3000])")


def add_paste_hint(error: SourceError) -> SourceError:
    """Return an error for a code fence or a Unicode space on or just above the line of `error`, else `error`."""
    source, line = error.span.source, error.span.line
    if source.get_line_span(line).text.startswith("```"):
        return SourceError(source.get_line_span(line), "unexpected Markdown code fence", "remove both fences")
    for span in map(source.get_line_span, range(max(1, line - 1), line + 1)):
        if match := _UNICODE_SPACE.match(source.text, span.start, span.end):
            message = f"expected a space; got U+{ord(match[1]):04X}, which looks like a space"
            return SourceError(Span(source, *match.span(1)), message, "replace it with an ASCII space")
    return error
