"""`graphlint:` comments, and the line that each applies to."""

from typing import NamedTuple

from .text import Source, Span
lazy from .comment_syntax import find_comments


class Directive(NamedTuple):
    words: Span  # what follows `graphlint:`
    line: int  # the line that it applies to: its own or, if it is alone on its line, the next one with content


def find_directives(source: Source) -> list[Directive]:
    """Return the `graphlint:` comments of `source`."""
    if "graphlint:" not in source.text:
        return []
    comments = find_comments(source)
    first_offsets = {source.get_position(match.start())[0]: match.start() for match in reversed(comments)}
    standalone_lines = [line for line, offset in first_offsets.items() if _is_line_prefix_blank(source, line, offset)]
    target_lines: dict[int, int] = {}
    for line in sorted(standalone_lines, reverse=True):
        target_lines[line] = target_lines.get(line + 1, line + 1)
    spans = (Span(source, match.start(1), match.start(1) + len(match[1].rstrip())) for match in comments)
    return [Directive(span, target_lines.get(span.line, span.line)) for span in spans]


def _is_line_prefix_blank(source: Source, line: int, offset: int) -> bool:
    return not source.text[source.line_starts[line - 1] : offset].strip()
