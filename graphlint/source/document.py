"""Plain data with positions, and places in it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from .text import Source, Span
lazy from .string_alignment import locate_part


class PositionNode:
    """Where one value is written. `children` mirrors the value: a dict, a list or None."""

    __slots__ = ("children", "end", "key_end", "key_start", "source", "start")

    def __init__(
        self,
        source: Source,
        start: int,
        end: int,
        children: Any = None,
        key_start: int = -1,
        key_end: int = -1,
    ) -> None:
        self.source = source
        self.start = start
        self.end = end
        self.children = children
        self.key_start = key_start
        self.key_end = key_end

    def get_head_span(self) -> Span:
        """The key if there is one, else the value's first line."""
        if self.key_start >= 0:
            return Span(self.source, self.key_start, self.key_end)
        return Span(self.source, self.start, self.end).get_first_line()


class Document:
    """Plain data read from a source. `find_marks` runs when a position is first needed."""

    def __init__(self, source: Source, data: Any, find_marks: Callable[[], PositionNode]) -> None:
        self.source = source
        self.data = data
        self._find_marks = find_marks

    @cached_property
    def marks(self) -> PositionNode:
        return self._find_marks()

    @property
    def root(self) -> Place:
        return Place(self, None, "", self.data)


class Place:
    """A key path into a document, with the value there.

    Stepping into a missing key or a value of the wrong type never fails: it gives a place that does not
    exist. So a reader can take what is usable from a broken file and leave the complaint to the schema.
    """

    __slots__ = ("document", "exists", "key", "parent", "value")

    def __init__(
        self, document: Document, parent: Place | None, key: str | int, value: Any, exists: bool = True
    ) -> None:
        self.document = document
        self.parent = parent
        self.key = key
        self.value = value
        self.exists = exists

    def __getitem__(self, key: str | int) -> Place:
        value = self.value
        if isinstance(value, dict):
            if key in value:
                return Place(self.document, self, key, value[key])
        elif isinstance(value, list) and isinstance(key, int) and 0 <= key < len(value):
            return Place(self.document, self, key, value[key])
        return Place(self.document, self, key, None, False)

    def __iter__(self) -> Iterator[Place]:
        """The items of a list; nothing for any other value."""
        if isinstance(self.value, list):
            for index, item in enumerate(self.value):
                yield Place(self.document, self, index, item)

    def entries(self) -> Iterator[tuple[str, Place]]:
        """The keys and values of a mapping; nothing for any other value."""
        if isinstance(self.value, dict):
            for key, item in self.value.items():
                yield key, Place(self.document, self, key, item)

    def list_strings(self) -> list[Place]:
        """The items of a list that are strings."""
        if not isinstance(self.value, list):
            return []
        return [
            Place(self.document, self, index, item) for index, item in enumerate(self.value) if isinstance(item, str)
        ]

    @property
    def text(self) -> str | None:
        return self.value if isinstance(self.value, str) else None

    @property
    def path(self) -> tuple[str | int, ...]:
        keys, place = [], self
        while place.parent is not None:
            keys.append(place.key)
            place = place.parent
        return tuple(reversed(keys))

    def at_key(self) -> Place:
        """The same place, pointing at the key rather than the value."""
        return _KeyPlace(self.document, self.parent, self.key, self.value, self.exists)

    def part(self, start: int, end: int) -> Place:
        """The same place, pointing at `value[start:end]` of a string."""
        place = _PartPlace(self.document, self.parent, self.key, self.value, self.exists)
        place.offsets = start, end
        return place

    def _find_nearest_mark(self) -> tuple[PositionNode, bool]:
        mark = self.document.marks
        for key in self.path:
            try:
                mark = mark.children[key]
            except LookupError, TypeError:
                return mark, False
        return mark, True

    @property
    def mark(self) -> PositionNode:
        """Where this value is written or, if it is not, its nearest ancestor."""
        return self._find_nearest_mark()[0]

    def span(self) -> Span:
        mark, is_written = self._find_nearest_mark()
        if not is_written or mark.start == mark.end:
            return mark.get_head_span()
        return self._narrow_span(Span(mark.source, mark.start, mark.end))

    def _narrow_span(self, value_span: Span) -> Span:
        return value_span

    @property
    def line(self) -> int:
        return self.span().line


class _KeyPlace(Place):
    __slots__ = ()

    def span(self) -> Span:
        return self.mark.get_head_span()


class _PartPlace(Place):
    __slots__ = ("offsets",)

    offsets: tuple[int, int]

    def _narrow_span(self, value_span: Span) -> Span:
        return locate_part(value_span, self.value, *self.offsets) if isinstance(self.value, str) else value_span


type Where = Place | Span
