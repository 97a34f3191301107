"""Rewords the YAML parser's errors, and locates each at the character to edit."""

import re

from .formatting import quote_value
from .limits import MAX_DEPTH, make_depth_error
from .syntax_hints import add_paste_hint
from .text import Source, SourceError, Span

_LOCATION_SUFFIX = re.compile(r" at line \d+, column \d+$")
_BRACKET = re.compile(r"[\[\]{}]")
_COLLECTION_OPENER = re.compile(r"[\[{]|[-?](?=\s)")
_UNCLOSED_HELP = "close it, or restore the rest of the file"


def find_offset(region: Span, text: str, line: int, column: int) -> int:
    source = Source(region.source.path, text)
    line_span = source.get_line_span(min(line, len(source.line_starts)))
    return min(line_span.start + column - 1, line_span.end)


def convert_parser_error(region: Span, message: str, line: int, column: int) -> SourceError:
    """Return the error for the parser's `message` at `line` and `column`, which count from the start of `region`."""
    text = region.text
    offset = find_offset(region, text, line, column)
    problem = _LOCATION_SUFFIX.sub("", message)

    def get_span(start: int, length: int = 1) -> Span:
        start = region.start + max(0, min(start, len(text) - 1))
        return Span(region.source, start, min(start + length, region.end))

    if "nesting depth" in problem:
        return make_depth_error(get_span(_find_excess_opener(text, offset)))
    if alias := problem.partition("unknown alias: *")[2]:
        return _make_alias_error(get_span(offset, len(alias) + 1), alias, f"&{alias}" in text[:offset])
    if "unclosed flow" in problem:
        offset = _find_unclosed_bracket(text, offset)
    if (indentation := text[offset - column + 1 : offset]).isspace() and "\t" in indentation:
        problem, offset = "a tab", offset - column + 1 + indentation.index("\t")
    problem, help = _reword_problem(problem)
    return add_paste_hint(SourceError(get_span(offset), f"invalid YAML: {problem}", help))


def _reword_problem(problem: str) -> tuple[str, str]:
    """Return the message and the help for the parser's description of a syntax error."""
    if "unclosed" in problem or "unterminated" in problem:
        return "this bracket or quote is never closed", _UNCLOSED_HELP
    if "tab" in problem.split():
        return "a tab cannot indent", "indent with spaces"
    if "expected ':'" in problem:
        return problem, "write 'key: value', or indent this line under the one above"
    if "unicode code point" in problem:
        return "an escape in this string is not a whole character", "write the character itself, or \\U and 8 digits"
    if "control character" in problem:
        return problem, "remove it, and check that the file is saved as UTF-8"
    if "cannot be a mapping key" in problem:
        return "a mapping cannot start here", "quote the text that holds ': ', or correct the line's indentation"
    return problem, "check this line's indentation, and the quotes before it"


def _make_alias_error(span: Span, name: str, is_recursive: bool) -> SourceError:
    if is_recursive:
        return SourceError(span, f"the alias {quote_value(name)} is inside its own anchor", "write the value out")
    return SourceError(span, f"no anchor named {quote_value(name)} precedes this alias", "add it, or quote this text")


def _find_unclosed_bracket(text: str, end: int) -> int:
    """Return the offset of the innermost bracket that is still open at `end`."""
    open_offsets: list[int] = []
    for bracket in _BRACKET.finditer(text, 0, end):
        if bracket[0] in "[{":
            open_offsets.append(bracket.start())
        elif open_offsets:
            open_offsets.pop()
    return open_offsets[-1] if open_offsets else end


def _find_excess_opener(text: str, end: int) -> int:
    """Return the offset of the first opener past `MAX_DEPTH` on the line of `end`. The parser's own limit is higher."""
    openers = list(_COLLECTION_OPENER.finditer(text, text.rfind("\n", 0, end) + 1, end))
    return openers[MAX_DEPTH - 1].start() if len(openers) >= MAX_DEPTH else end
