"""Finding a part of a string's value in the string as written.

Quoting, folding and indentation change only white space and escapes. So the n-th visible character of
the value is the n-th visible unit of the written form.
"""

import re
from functools import lru_cache

from .text import Span

_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")
_VISIBLE = re.compile(r"\S")
_DOUBLED_QUOTE = re.compile(r"''|\S")
_ESCAPE = re.compile(
    r"""\\(?P<blank>[nrtfvNLP_\s]|(?:x|u00)(?:0[9aAdD]|20|[aA]0))
      | \\u[dD][89abAB]..\\u[dD][c-fC-F].. | \\u\{\w+\} | \\U.{8} | \\u.{4} | \\x.. | \\. | \S""",
    re.VERBOSE,
)


@lru_cache(maxsize=16)
def _align_characters(written: str, value: str) -> dict[int, tuple[int, int]]:
    """Map the index of each visible character of `value` to its range in `written`. Empty if they do not align."""
    visible = [match.start() for match in _VISIBLE.finditer(value)]
    properties = _PROPERTIES.match(written)
    start, end = properties.end() if properties else 0, len(written)
    opener = written[start : start + 1]
    if opener in ("|", ">"):
        start, patterns = written.find("\n", start) + 1, [_VISIBLE]
    elif opener in ("'", '"', "`"):
        # YAML's single quotes know no escapes; TypeScript's do.
        start, end, patterns = start + 1, end - 1, [_DOUBLED_QUOTE, _ESCAPE] if opener == "'" else [_ESCAPE]
    else:
        patterns = [_VISIBLE]
    for pattern in patterns:
        units = [unit.span() for unit in pattern.finditer(written, start, end) if not unit.lastgroup]
        if len(units) == len(visible):
            return dict(zip(visible, units, strict=True))
    return {}


def locate_part(scalar: Span, value: str, start: int, end: int) -> Span:
    """Return the span of `value[start:end]`, or `scalar` if the value is not written out there."""
    part = value[start:end]
    first, last = start + len(part) - len(part.lstrip()), start + len(part.rstrip()) - 1
    units = _align_characters(scalar.text, value)
    if first > last or first not in units or last not in units:
        return scalar
    return Span(scalar.source, scalar.start + units[first][0], scalar.start + units[last][1])
