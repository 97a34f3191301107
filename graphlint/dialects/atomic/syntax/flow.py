"""Flow edges: `a --> b` and `a -->|label| b`."""

import re
from typing import NamedTuple

from graphlint.model import Edge
from graphlint.source import Place

_EDGE = re.compile(r"\s*+([\w./-]+?)\s*+-->\s*+(?:\|([^|]*+)\|)?\s*+([\w./-]++)\s*", re.ASCII)
_ARROW = re.compile(r"(-->\s*+(?:\|[^|]*+\|)?)")


class FlowEdge(NamedTuple):
    source: str
    label: str | None  # None for a default edge, including one with an empty label
    target: str
    item: Place
    match: re.Match[str]

    @property
    def key(self) -> tuple[str, str | None, str]:
        return self.source, self.label, self.target

    @property
    def place(self) -> Place:
        return self.item.part(self.match.start(1), self.match.end(3))

    @property
    def source_place(self) -> Place:
        return self.item.part(*self.match.span(1))

    @property
    def label_place(self) -> Place:
        """The label, including its bars if it is empty or has leading or trailing spaces."""
        start, end = self.match.span(2)
        if self.label is not None and self.label == self.label.strip():
            return self.item.part(start, end)
        return self.item.part(start - 1, end + 1)

    @property
    def target_place(self) -> Place:
        return self.item.part(*self.match.span(3))

    def __str__(self) -> str:
        return str(Edge(self.source, self.target, self.item, self.label))


def parse_edge(item: Place) -> FlowEdge | None:
    match = _EDGE.fullmatch(item.value)
    return FlowEdge(match[1], match[2] or None, match[3], item, match) if match else None


def split_chain(text: str) -> list[str]:
    """Return the edges of a chain such as `a --> b --> c`, or none if `text` is not a chain."""
    parts = [part.strip() for part in _ARROW.split(text)]
    edges = [" ".join(parts[index : index + 3]) for index in range(0, len(parts) - 2, 2)]
    return edges if len(edges) > 1 and all(map(_EDGE.fullmatch, edges)) else []
