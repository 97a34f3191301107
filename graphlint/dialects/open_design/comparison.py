"""The changes to an Open Design manifest that `graphlint compare` accepts without review."""

import re
from typing import Any

PROSE_KEYS = ("title", "description", "od.inputs.*.label", "od.genui.surfaces.*.prompt")

# Only a whole disjunct is an upper limit. Within a conjunction the same test sets a minimum number of passes.
_ITERATION_LIMIT = re.compile(r"(?<![^|])(iterations>=?)([0-9]{1,9})(?![^|])")
_OPERATOR = re.compile(r"\s*(\|\||&&|[<>=!]=|[<>])\s*")


def is_tightening(path: tuple[str, ...], old: Any, new: Any) -> bool:
    """Return whether an `until` changes only in whitespace or by a lower `iterations>=N`."""
    is_until = path[:3] == ("od", "pipeline", "stages") and path[4:] == ("until",)
    if not (is_until and isinstance(old, str) and isinstance(new, str)):
        return False
    if "(" in old:
        return False
    # The parts repeat as text, operator, limit.
    old_parts, new_parts = (_ITERATION_LIMIT.split(_OPERATOR.sub(r"\1", text.strip())) for text in (old, new))
    if old_parts[0::3] != new_parts[0::3] or old_parts[1::3] != new_parts[1::3]:
        return False
    limits = zip(old_parts[2::3], new_parts[2::3], strict=True)
    return all(int(new_limit) <= int(old_limit) for old_limit, new_limit in limits)
