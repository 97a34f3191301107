"""Calls the YAML parser."""

import re
from typing import Any

lazy import yamlrocks

from .limits import MAX_FILE_BYTES, MAX_YAML_LINE_WORK
from .text import SourceError, Span
lazy from .yaml_errors import convert_parser_error, find_offset

# Mistakes against YAML 1.2 that the runtimes' parsers accept, such as a closing `]` under its key. White space
# at the reported position corrects each of them, and changes no value.
_MISSING_SPACE = r"flow content must be indented|quoted scalar must be indented|comment must be preceded"
_PADDING = " " * 64
_MAX_REPARSED_CHARACTERS = MAX_FILE_BYTES
# Shorter lines cannot add up to much more than `MAX_YAML_LINE_WORK` in a file of `MAX_FILE_BYTES`.
_LONG_LINE = r"(?<![^\r\n])[^\r\n]{2000,}+"


def parse_tree(region: Span, text: str) -> Any:
    """Return the parser's tree for the first document of `text`, which stands for `region`, or None if it has none."""
    _check_long_lines(region, text)
    reparsed_count = 0
    while True:
        try:
            documents = yamlrocks.loads_all(text, option=yamlrocks.OPT_ROUND_TRIP)
            return documents[0].to_tree() if documents else None
        except yamlrocks.YAMLRocksError as error:
            line, column = error.line or 1, error.column or 1
            reparsed_count += len(text) + 4096
            if not re.search(_MISSING_SPACE, error.message) or reparsed_count > _MAX_REPARSED_CHARACTERS:
                raise convert_parser_error(region, error.message, line, column) from None
        offset = find_offset(region, text, line, column)
        text = text[:offset] + _PADDING + text[offset:]


def _check_long_lines(region: Span, text: str) -> None:
    """Raise `SourceError` past `MAX_YAML_LINE_WORK`.

    For the end column of each value, the round-trip mode of yamlrocks 0.7.1 counts characters from the start of the
    line. Its work on a line is therefore the length times the number of values, and each of two upper bounds on
    that number can accept the text: the punctuation of the line, and the values of the whole document.
    """
    if len(text) ** 2 <= MAX_YAML_LINE_WORK:
        return
    work_by_line = {line: len(line[0]) * sum(map(line[0].count, ",[{")) for line in re.finditer(_LONG_LINE, text)}
    if sum(work_by_line.values()) <= MAX_YAML_LINE_WORK:
        return
    if _has_at_most_values(text, MAX_YAML_LINE_WORK // max(len(line[0]) for line in work_by_line)):
        return
    line = max(work_by_line, key=work_by_line.__getitem__)
    span = Span(region.source, region.start + line.start(), region.start + line.start() + 1)
    message = f"this line has {len(line[0]):,} characters, which is past the limit for its number of values"
    raise SourceError(span, message, "break it into shorter lines")


def _has_at_most_values(text: str, max_count: int) -> bool:
    """Count with the parser's default mode, which is linear. It would drop the values of a repeated key."""
    try:
        values = yamlrocks.loads_all(text, option=yamlrocks.OPT_DUPLICATE_KEYS_ERROR)
    except yamlrocks.YAMLRocksError:
        return False
    for value in values:
        if isinstance(value, (dict, list, tuple)):
            values += [*value, *value.values()] if isinstance(value, dict) else value
        if len(values) > max_count:
            return False
    return True
