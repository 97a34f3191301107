"""Finds `graphlint:` comments in the comment syntax of each kind of file."""

import re
from bisect import bisect_right

from .text import Source, SourceError, Span
from .yaml_reader import read_yaml

_HASH = re.compile(r"(?<!\S)#[ \t]*graphlint:[ \t]*([^\r\n]*)")
_MARKUP = re.compile(r"<!--[ \t]*graphlint:[ \t]*([^\r\n]{0,1000}?)-->")
_SLASHES = re.compile(r"""(?<![^\s,;{(\[])/[/*][ \t]*graphlint:[ \t]*((?:(?!\*/)[^\r\n])*)""")
_PYTHON_STRING_OR_COMMENT = re.compile(
    r"""(?P<comment>\#[^\r\n]*) | (\"\"\"|''')(?:\\.|(?!\2).)*+\2? | (["'])(?:\\.|(?!\3)[^\r\n])*+\3?""",
    re.VERBOSE | re.DOTALL,
)
_FRONT_MATTER = re.compile(r"---.*?^---", re.DOTALL | re.MULTILINE)


def find_comments(source: Source) -> list[re.Match[str]]:
    """Return a match for each comment, whose first group is the text after `graphlint:`."""
    text, suffix = source.text, source.path.suffix.lower()
    if suffix == ".json":
        return []
    if suffix in (".md", ".xml", ".bpmn"):
        front_matter = _FRONT_MATTER.match(text)
        return [*_HASH.finditer(text, 0, front_matter.end() if front_matter else 0), *_MARKUP.finditer(text)]
    if suffix.endswith(("ts", "js", "tsx", "jsx")):
        return list(_SLASHES.finditer(text))
    if suffix in (".py", ".ipynb"):
        return _find_python_comments(source)
    return _find_yaml_comments(source)


def _find_python_comments(source: Source) -> list[re.Match[str]]:
    return [
        match
        for token in _PYTHON_STRING_OR_COMMENT.finditer(source.text)
        if token["comment"] and (match := _HASH.search(source.text, *token.span()))
    ]


def _find_yaml_comments(source: Source) -> list[re.Match[str]]:
    """Return the matches outside scalars, since a `#` inside a prompt is the prompt's text."""
    matches = list(_HASH.finditer(source.text))
    try:
        worklist = [read_yaml(source, repeated_keys=True).marks]
    except SourceError:
        return matches
    scalar_ranges = {(-1, -1)}
    while worklist:
        mark = worklist.pop()
        if mark.children is not None:
            worklist += mark.children.values() if isinstance(mark.children, dict) else mark.children
        elif source.text.startswith(("|", ">"), mark.start):
            # The header line of a block scalar can hold a comment.
            scalar_ranges.add((Span(source, mark.start, mark.end).get_first_line().end, mark.end))
        else:
            scalar_ranges.add((mark.start, mark.end))
    ranges = sorted(scalar_ranges)

    def is_outside_scalars(offset: int) -> bool:
        _, preceding_end = ranges[bisect_right(ranges, (offset, 0)) - 1]
        return preceding_end <= offset

    return [match for match in matches if is_outside_scalars(match.start())]
