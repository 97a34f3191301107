"""The result of a comparison, and constructors for the common kinds of change."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple


class Change(NamedTuple):
    """One difference. `loosens` is true if it needs review, which is the default."""

    kind: str
    message: str
    loosens: bool = True
    old: Any = None
    new: Any = None


class GraphChanges(NamedTuple):
    """The changes of one graph or, if they belong to no single graph, of one file."""

    path: str
    name: str
    status: Literal["added", "removed", "changed"]
    changes: Sequence[Change]


class Comparison(NamedTuple):
    graphs: Sequence[GraphChanges]
    unchanged_count: int

    @property
    def loosens(self) -> bool:
        return any(change.loosens for graph in self.graphs for change in graph.changes)


def compare_limit(kind: str, subject: str, old: float | None, new: float | None) -> Iterator[Change]:
    """Yield the change of an upper limit, where None is no limit. Only a decrease is harmless."""
    if old != new:
        old_text, new_text = ("no limit" if value is None else f"{value:,}" for value in (old, new))
        is_decrease = new is not None and (old is None or new < old)
        yield Change(kind, f"{subject}: {old_text} -> {new_text}", not is_decrease, old, new)


def compare_members(
    kind: str, old: Iterable[str], new: Iterable[str], harmless: Literal["added", "removed"] | None = None
) -> Iterator[Change]:
    """Yield the difference of the multisets `old` and `new`. `harmless` is the direction that needs no review."""
    old_counts, new_counts = Counter(old), Counter(new)
    for member in new_counts - old_counts:
        yield Change(kind, f"{kind} added: {member}", harmless != "added", None, member)
    for member in old_counts - new_counts:
        yield Change(kind, f"{kind} removed: {member}", harmless != "removed", member, None)
