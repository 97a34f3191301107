"""Limits on input, far above real use. A file past one is refused, with its position."""

from .text import SourceError, Span

MAX_FILE_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100
# Counted with aliases expanded, since that is what every later stage traverses.
MAX_VALUES = 1_000_000
# The length of a line times the number of values on it, summed over the lines.
MAX_YAML_LINE_WORK = 20_000_000_000
MAX_INCLUDE_DEPTH = 32


def make_depth_error(span: Span) -> SourceError:
    return SourceError(span, f"the data is nested more than {MAX_DEPTH} levels deep", "flatten the data")
