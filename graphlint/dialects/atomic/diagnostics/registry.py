"""Comparing a registry entry with the file that it names."""

from graphlint.model import File, FileAccessError, Problem
from graphlint.source import Place, quote_value

from ..detection import get_file_kind
from ..parser.project import read_declared_name

_PATH_HELP = "correct the path, or remove the entry"


def explain_registry_mismatch(registry: File, name: Place, path: Place) -> Problem | None:
    """Return a problem unless `path`, relative to `registry`, is a graph called `name` or is excluded."""
    try:
        target = registry.follow(path.value)
    except FileAccessError as reason:
        return None if reason.excluded else Problem(path, f"{quote_value(path.value)} {reason}", _PATH_HELP)
    if get_file_kind(target) != "graph" and not target.has_syntax_error:
        return Problem(path, f"{quote_value(path.value)} is not an Atomic graph", _PATH_HELP)
    declared_name = read_declared_name(target)
    if declared_name and declared_name != name.value:
        message = (
            f"the graph in {quote_value(path.value)} is named {quote_value(declared_name)}; "
            f"expected {quote_value(name.value)}"
        )
        return Problem(name, message, "use the same name in both files")
    return None
