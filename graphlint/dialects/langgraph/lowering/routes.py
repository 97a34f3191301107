"""A route is one path through a node and its routers, with its guards, writes and targets."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..model import START, GraphDefinition, KeyPath, Router, StaticEdge
from ..syntax.core import Return
from ..syntax.values import (
    Constant,
    Origin,
    Provenance,
    Unknown,
    Value,
)

HAVOC = Unknown(Provenance.DERIVED)  # a written value of which nothing is known
TRUTHY, FALSY = Unknown(Provenance.DERIVED), Unknown(Provenance.DERIVED)  # of which only the truth value is known
ROOT_KEY = "__root__"  # the only channel of `StateGraph(dict)`


class TaskKey(NamedTuple):
    node: str
    is_sent: bool = False  # it receives the payload of a `Send`, not the state

    def __str__(self) -> str:
        return f"{self.node}:send" if self.is_sent else self.node


class Target(NamedTuple):
    node: str
    kind: Literal["edge", "router", "goto", "send"]
    origin: Origin  # where the name is written
    owner: StaticEdge | Router | None = None
    label: Any = None  # the router's result
    spawn_count: int = 0
    payload: Value | None = None
    is_certain: bool = True  # False if the name stands for an unknown value


class Fault(NamedTuple):
    kind: Literal["unmapped-label", "no-label", "unknown-target", "send-to-end", "invalid-update"]
    value: Any
    origin: Origin
    router: Router | None = None


@dataclass(eq=False, repr=False)
class Route:
    task: TaskKey
    guards: list[tuple[Value, bool]] = field(default_factory=list)  # on the state before the superstep
    writes: dict[KeyPath, Value] = field(default_factory=dict)  # the merged value of each tracked key that changes
    targets: list[Target] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    ending: Literal["error", "raise", "parent"] | None = None
    exit: Return | None = None  # of the node
    exclusive_keys: frozenset[Hashable] = frozenset()
    possible_keys: frozenset[Hashable] = frozenset()
    unknown_router_keys: frozenset[Hashable] = frozenset()  # written with an unknown value that a router then read
    asks: bool = False
    pauses: bool = False
    is_exact: bool = True
    is_speculative: bool = False
    needs_exact_guards: bool = False

    def compute_signature(self) -> Hashable:
        writes = [(path, value.value if isinstance(value, Constant) else value) for path, value in self.writes.items()]
        targets = tuple((target.node, target.kind, target.spawn_count) for target in self.targets)
        flags = self.ending, self.asks, self.pauses, self.is_exact, self.is_speculative, self.needs_exact_guards
        return tuple(self.guards), tuple(writes), targets, tuple(self.labels), tuple(self.faults), flags


def format_label(label: Any) -> str:
    return str.__str__(label) if isinstance(label, str) else str(label)


def list_task_keys(graph: GraphDefinition) -> list[TaskKey]:
    return [TaskKey(START), *(TaskKey(str.__str__(name)) for name in graph.nodes)]
