"""The typed records of a LangGraph program."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from graphlint.model import Assumption, Problem
from graphlint.source import Span

from .syntax.core import Return, Trace
from .syntax.objects import is_state_copy
from .syntax.terms import ORDERINGS, get_provenance, list_alternatives, walk_terms
from .syntax.values import (
    ABSENT,
    END,
    START,
    Class,
    Collection,
    Constant,
    Instance,
    LibraryObject,
    Operation,
    Origin,
    Provenance,
    Record,
    Setting,
    StateRead,
    Value,
)

__all__ = ["END", "START"]

DEFAULT_RECURSION_LIMIT = 10_007
LEGACY_RECURSION_LIMIT = 25  # the default up to langgraph 1.0.5, and under `astream_events`

type Reducer = Literal["add", "replace", "other"]
type KeyPath = tuple[Hashable, ...]


class Name(NamedTuple):
    """A node name. `origin` is the token to edit, and `use` is the argument through which it reaches the builder."""

    text: str
    origin: Origin
    use: Origin


@dataclass(eq=False, repr=False)
class Channel:
    key: str
    origin: Origin
    reducer: Reducer | None = None
    default: Value | None = None
    type_name: str = ""  # of a builtin type, such as `int`
    domain: frozenset[Any] | None = None  # the values of a `Literal`, an enum or `bool`
    is_managed: bool = False  # `RemainingSteps` or `IsLastStep`
    is_transformed: bool = False  # a validator or `__post_init__` can change it on each read, or `update_state` can

    @property
    def is_scalar(self) -> bool:
        return self.domain is not None or self.type_name in ("int", "float", "str")


@dataclass(eq=False, repr=False)
class Schema:
    name: str
    origin: Origin
    channels: dict[str, Channel] = field(default_factory=dict)
    is_complete: bool = True  # every base class was read
    state_class: Class | None = None  # of a dataclass or a pydantic model
    is_plain_dict: bool = False  # `StateGraph(dict)`

    def can_have(self, key: Hashable) -> bool:
        return key in self.channels or not self.is_complete


class ReturnedUpdate(NamedTuple):
    """A mapping that a node can return as its update, directly or in a `Command`."""

    value: Value
    exit: Return


@dataclass(eq=False, repr=False)
class Body:
    """The summary of a node or router. One that is not a project function has a synthetic `trace`."""

    name: str
    origin: Origin
    trace: Trace
    schema: Schema  # the keys that it receives
    is_annotated: bool = False  # its first parameter names `schema`
    is_synthetic: bool = False
    handoffs: Sequence[LibraryObject] = ()  # the commands that a graph which it invokes sends up

    def iter_results(self) -> Iterator[tuple[Value, Return]]:
        """Yield each value that it can return, with the items of a list in place of the list."""
        for exit in self.trace.returns:
            for value in list_alternatives(exit.value, exit.guard):
                items = [item.value for item in value.items] if isinstance(value, Collection) else [value]
                yield from ((result, exit) for item in items for result in list_alternatives(item, exit.guard))

    @cached_property
    def commands(self) -> list[LibraryObject]:
        results = (value for value, _ in self.iter_results())
        return [value for value in results if isinstance(value, LibraryObject) and value.kind == "Command"]

    @cached_property
    def updates(self) -> list[ReturnedUpdate]:
        updates = []
        for value, exit in self.iter_results():
            values = [value]
            if isinstance(value, LibraryObject):
                update = value.arguments.keywords.get("update") if value.kind == "Command" else None
                values = list_alternatives(update, exit.guard) if update else []
            updates += [ReturnedUpdate(item, exit) for item in values if not isinstance(item, Constant)]
        return updates

    @cached_property
    def written_values(self) -> dict[Hashable, list[tuple[Value, Origin]]]:
        """The values that it can return for each key that is spelled out, except unchanged copies."""
        values: dict[Hashable, list[tuple[Value, Origin]]] = {}
        for update, exit in self.updates:
            for key, entry in update.slots.items() if isinstance(update, (Record, Instance)) else ():
                origin = update.key_origins.get(key, exit.origin) if isinstance(update, Record) else exit.origin
                for value in list_alternatives(entry, exit.guard):
                    if value is not ABSENT and not (isinstance(value, StateRead) and value.path == (key,)):
                        values.setdefault(key, []).append((value, origin))
        return values

    @cached_property
    def has_unknown_keys(self) -> bool:
        """Whether it can return an update whose keys are not all known."""
        for update, exit in self.updates:
            if not isinstance(update, Record) or update.is_volatile or update.volatile_keys:
                return True
            for rest in list_alternatives(update.rest, exit.guard):
                if rest is not ABSENT and not (isinstance(rest, StateRead) and not rest.path):
                    return True
        return False

    @cached_property
    def state_returns(self) -> list[ReturnedUpdate]:
        """The updates that hold the whole state."""
        return [update for update in self.updates if isinstance(update.value, Record) and is_state_copy(update.value)]

    @cached_property
    def read_keys(self) -> frozenset[Hashable]:
        return frozenset(read.key for read in self.trace.reads)

    @cached_property
    def has_unread_result(self) -> bool:
        return any(can_hide_routing(value) for value, _ in self.iter_results())

    def compute_signature(self) -> Hashable:
        """Return a value that is equal for two summaries of the same code with the same constants."""
        roots = [term for exit in self.trace.returns for term in (exit.value, *exit.guard)]
        roots += [value for values in self.written_values.values() for value, _ in values]
        roots += [value for command in self.commands for value in command.arguments.list_values()]
        terms = [term.default if isinstance(term, Setting) else term for term in walk_terms(roots)]
        # The parts of formatted text, such as a prompt, do not make another graph.
        texts = [term for term in terms if isinstance(term, Operation) and term.operator == "concat"]
        text_parts = {part for text in texts for part in text.operands}
        constants = (term.value for term in terms if isinstance(term, Constant) and term not in text_parts)
        return self.origin, tuple(constants)

    def can_write(self, key: Hashable) -> bool:
        return self.has_unknown_keys or key in self.written_values


def _is_computed_scalar(value: Value) -> bool:
    if isinstance(value, Record):
        return any(
            _is_computed_scalar(item)
            for entry in value.slots.values()
            for item in list_alternatives(entry)
            if not isinstance(item, Record)
        )
    if isinstance(value, Operation):
        return value.operator in ORDERINGS | {"+", "-", "==", "not", "bool", "int"}
    return isinstance(value, (Constant, Setting))


def can_hide_routing(value: Value) -> bool:
    """Return whether the symbolic `value` could be a `Command` or a `Send` made by code that was not read."""
    is_arithmetic = isinstance(value, Operation) and value.operator not in ("attribute", "item", "default")
    return not is_arithmetic and get_provenance(value) >= Provenance.PARAMETER


class SubgraphCall(NamedTuple):
    graph: GraphDefinition | None  # None for a prebuilt agent
    origin: Origin
    is_repeated: bool
    limits: Sequence[Limit] = ()  # of the call itself; they override the parent's
    configured_limits: Sequence[Limit] = ()  # of `with_config`; the parent's override them


@dataclass(eq=False, repr=False)
class NodeDefinition:
    name: Name
    call: Origin
    body: Body
    summary: str = ""
    error_handler: Body | None = None
    is_deferred: bool = False
    declared_targets: list[Name] = field(default_factory=list)  # by `destinations` or `Command[Literal[...]]`
    subgraph: GraphDefinition | None = None  # if the node is a compiled graph
    action: Value = ABSENT
    calls: list[SubgraphCall] = field(default_factory=list)


class StaticEdge(NamedTuple):
    sources: tuple[Name, ...]
    target: Name
    call: Origin
    barrier_origin: Origin | None = None  # the list of sources, if it is one


@dataclass(eq=False, repr=False)
class Router:
    source: Name
    call: Origin
    body: Body
    path_map: Mapping[Any, Name] | None  # the effective map
    map_origin: Origin
    label_origins: Mapping[Any, Origin]  # of a map that is written as a dict or a list
    returns_one_label: bool  # by its annotation


class Limit(NamedTuple):
    """A `recursion_limit` that applies to some invocation. `origin` is None for a default."""

    value: int
    origin: Origin | None = None
    is_guess: bool = False  # the limit is set to a value that is not constant


class RoundAssumption(NamedTuple):
    """A `graphlint: assume at most N rounds` comment."""

    rounds: int
    words: Span
    line: int


@dataclass(eq=False, repr=False)
class GraphDefinition:
    name: str
    origin: Origin  # the `StateGraph` call
    schema: Schema
    input_schema: Schema
    output_schema: Schema
    channels: dict[str, Channel] = field(default_factory=dict)
    has_all_channels: bool = True
    nodes: dict[str, NodeDefinition] = field(default_factory=dict)
    edges: list[StaticEdge] = field(default_factory=list)
    routers: list[Router] = field(default_factory=list)
    compile_origin: Origin | None = None
    has_checkpointer: bool = False
    has_retry_policy: bool = False
    interrupts_before: dict[str, Origin] = field(default_factory=dict)
    interrupts_after: dict[str, Origin] = field(default_factory=dict)
    limits: list[Limit] = field(default_factory=list)
    inputs: list[Value] = field(default_factory=list)  # of the invocations that were found
    overrides: Mapping[str, list[Value]] = field(default_factory=dict)  # of settings, by name
    misplaced_limits: list[tuple[Origin, str]] = field(default_factory=list)  # each with where it is
    resume_origins: list[Origin] = field(default_factory=list)
    references: list[Name] = field(default_factory=list)  # names that `compile()` requires to be nodes
    duplicates: list[Name] = field(default_factory=list)
    refusals: list[Problem] = field(default_factory=list)  # other errors that the builder raises
    unread: list[Problem] = field(default_factory=list)  # why the topology is unknown
    assumptions: list[Assumption] = field(default_factory=list)
    is_variant: bool = False  # its topology depends on an undecided test or on a default
    variant_label: str = ""  # the outcomes of those tests
    can_route_unread: bool = True  # code that was not read could return a `Command` or a `Send`

    @cached_property
    def bodies(self) -> list[Body]:
        node_bodies = [body for node in self.nodes.values() for body in (node.body, node.error_handler) if body]
        return [*node_bodies, *(router.body for router in self.routers)]

    @cached_property
    def routers_by_source(self) -> dict[str, list[Router]]:
        routers: dict[str, list[Router]] = {}
        for router in self.routers:
            routers.setdefault(router.source.text, []).append(router)
        return routers

    @cached_property
    def edges_by_source(self) -> dict[str, list[StaticEdge]]:
        edges: dict[str, list[StaticEdge]] = {}
        for edge in self.edges:
            for source in dict.fromkeys(name.text for name in edge.sources):
                edges.setdefault(source, []).append(edge)
        return edges

    @cached_property
    def written_values(self) -> dict[Hashable, list[Value]]:
        """The values that the nodes can return for each key."""
        values: dict[Hashable, list[Value]] = {}
        for node in self.nodes.values():
            for body in filter(None, (node.body, node.error_handler)):
                for key, writes in body.written_values.items():
                    values.setdefault(key, []).extend(value for value, _ in writes)
        return values

    @cached_property
    def changing_keys(self) -> set[Hashable]:
        """The keys to which some node writes a value that is not a constant."""
        return {
            key for key, values in self.written_values.items() if not all(isinstance(item, Constant) for item in values)
        }

    @cached_property
    def relevant_keys(self) -> set[Hashable]:
        """The keys that can hold a counter or a flag: some node computes a scalar for them, or mutates them."""
        keys = {key for key, values in self.written_values.items() if any(map(_is_computed_scalar, values))}
        for body in self.bodies:
            keys.update(path[0] for path in body.trace.mutations if len(path) > 1 and path[-1] is not ...)
            keys.update(write.key for write in body.trace.assignments if _is_computed_scalar(write.value))
        return keys

    @cached_property
    def summed_keys(self) -> set[Hashable]:
        """The keys to which some node writes a sum or a difference."""
        return {
            key
            for key, values in self.written_values.items()
            if any(isinstance(value, Operation) and value.operator in ("+", "-") for value in values)
        }

    @cached_property
    def bodies_return_state(self) -> bool:
        return any(body.state_returns for body in self.bodies)

    @property
    def missing_references(self) -> list[Name]:
        return [name for name in self.references if name.text not in self.nodes]

    @property
    def is_refused(self) -> bool:
        return bool(self.refusals or self.duplicates or (self.missing_references and not self.unread))

    def is_channel(self, key: Hashable) -> bool:
        return key in self.channels or not self.has_all_channels

    def get_reducer(self, key: Hashable) -> Reducer | None:
        channel = self.channels.get(key) if isinstance(key, str) else None
        return channel.reducer if channel else (None if self.schema.is_plain_dict else "other")
