"""Events: the names by which users refer to steps."""

from collections.abc import Container
from typing import NamedTuple

GRAPH_SEPARATOR = "::"
NO_CONDITION = "-"
_MAX_ID_LENGTH = 4096  # of an id that a move follows; each prefix up to a colon is hashed, which is quadratic


class Event(NamedTuple):
    """`NODE` is any step at `node`, and `NODE:MOVE` the step reporting that move. `GRAPH::NODE` is in a callee."""

    node: str  # qualified, if it is in a called graph
    move: str | None = None  # None for any step; `NO_CONDITION` for a step that reports nothing

    def __str__(self) -> str:
        return self.node if self.move is None else f"{self.node}:{self.move}"


def qualify_node(graph_name: str, node: str) -> str:
    return f"{graph_name}{GRAPH_SEPARATOR}{node}"


def parse_event(text: str, nodes: Container[str]) -> Event | None:
    """Return the event that `text` names, or None. Ids and moves may hold colons, so the longest id in `nodes` wins."""
    if text in nodes:
        return Event(text)
    index = _MAX_ID_LENGTH + 1
    while (index := text.rfind(":", 0, index)) > 0:
        if text[:index] in nodes:
            return Event(text[:index], text[index + 1 :])
    return None
