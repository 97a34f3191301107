"""What a dialect declares to be harmless, in its optional module `comparison`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from graphlint.model import Dialect, Graph

from .data_diff import ABSENT, Difference


class Exemptions(NamedTuple):
    """Each field is the attribute of that name in the dialect's module. The defaults exempt nothing.

    A key pattern is a dotted path in which `*` matches one key or list item.
    """

    # Patterns of the strings that only a model or a person reads.
    PROSE_KEYS: Collection[str] = ()
    # Patterns of the upper limits, each with the value in force if the key is absent (None if that is unknown).
    LIMIT_KEYS: Mapping[str, float | None] = frozendict()
    # The move labels and outcomes with which the runtime enforces a limit. A lower limit makes them occur earlier.
    LIMIT_MOVES: Collection[str] = ()
    LIMIT_OUTCOMES: Collection[str] = ()
    # Returns the part of a prose string that the runtime evaluates.
    extract_code: Callable[[str], object] = lambda text: None
    # Takes the path, the old value and the new value.
    is_tightening: Callable[[tuple[str, ...], Any, Any], bool] = lambda path, old, new: False
    # Takes the graphs of one file. Returns its data without comments and layout, and the includes which that covers.
    load_document: Callable[[Sequence[Graph]], tuple[Any, Collection[Path]]] | None = None

    def is_rewording(self, difference: Difference) -> bool:
        old, new = ("" if value is ABSENT else value for value in (difference.old, difference.new))
        if not (isinstance(old, str) and isinstance(new, str) and match_pattern(self.PROSE_KEYS, difference.path)):
            return False
        is_deleted_prompt = old.strip() and not new.strip() and difference.path[-1] != "description"
        return not is_deleted_prompt and self.extract_code(old) == self.extract_code(new)

    def is_restriction(self, difference: Difference) -> bool:
        """Return whether `difference` lowers or keeps a limit, or is another tightening that the dialect knows."""
        pattern = match_pattern(self.LIMIT_KEYS, difference.path)
        if pattern is None:
            return self.is_tightening(*difference)
        old, new = (self.LIMIT_KEYS[pattern] if value is ABSENT else value for value in difference[1:])
        if not (isinstance(old, (int, float)) and isinstance(new, (int, float))) or isinstance(new, bool):
            return False
        return 0 < new <= old  # several runtimes read 0 as "no limit"


def match_pattern(patterns: Iterable[str], path: tuple[str, ...]) -> str | None:
    """Return the first of `patterns` that matches `path`."""
    for pattern in patterns:
        segments = pattern.split(".")
        if len(segments) == len(path) and all(s in ("*", key) for s, key in zip(segments, path, strict=True)):
            return pattern
    return None


def load_exemptions(dialect: Dialect) -> Exemptions:
    module_name = f"{dialect.module}.comparison"
    is_package = hasattr(import_module(dialect.module), "__path__")
    if not is_package or find_spec(module_name) is None:
        return Exemptions()
    attributes = vars(import_module(module_name))
    return Exemptions(**{name: attributes[name] for name in Exemptions._fields if name in attributes})
