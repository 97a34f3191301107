"""Where a name is written in a settings file. `tomllib` gives no positions, so the text is searched."""

import re

from graphlint.source import Source, Span


def locate_names(source: Source, *names: str) -> Span:
    """Return the span of the last of `names` that is found, each as a string or a key, and after the one before it."""
    span = Span(source, 0, 0)
    for name in names:
        escaped = re.escape(name)
        pattern = re.compile(rf"""^[^#\n]*?(?:["']({escaped})["']|(?<![\w"'-])({escaped})\s*=)""", re.MULTILINE)
        # The keys of a table can be in any order, so the search restarts at the table's header.
        table_start = source.text.rfind("\n[", 0, span.start) + 1
        if match := pattern.search(source.text, table_start):
            span = Span(source, *match.span(match.lastindex or 0))
    return span
