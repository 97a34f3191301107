"""The abstract values of the interpreter. All compare by identity."""

import ast
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from graphlint.source import Source, Span

START, END = "__start__", "__end__"


class Origin(NamedTuple):
    """A syntax node and its source. Most origins are never reported, so the span is computed on demand."""

    source: Source
    node: Any

    def get_span(self) -> Span:
        """Return the span of the node, or of the header line of a compound statement."""
        node = self.node
        start = self._get_offset(node.lineno, node.col_offset)
        span = Span(self.source, start, self._get_offset(node.end_lineno, node.end_col_offset))
        return span.get_first_line() if isinstance(getattr(node, "body", None), list) else span

    def _get_offset(self, line: int, byte_column: int) -> int:
        start = self.source.line_starts[line - 1]
        prefix = self.source.text[start : start + byte_column].encode(errors="replace")[:byte_column]
        return start + len(prefix.decode(errors="ignore"))


class Value:
    __slots__ = ()


# A conjunction: each term has the given truth value. A guard is never mutated.
type Guard = dict[Value, bool] | frozendict[Value, bool]


@dataclass(eq=False, repr=False, slots=True)
class Constant(Value):
    value: Any
    origin: Origin | None = None
    is_computed: bool = False  # the result of an operator, so it can differ in each iteration of a loop


class _Absent:
    def __repr__(self) -> str:
        return "<absent>"


ABSENT = Constant(_Absent())  # an unbound name, or a key that a dict lacks
NONE, TRUE, FALSE = Constant(None), Constant(True), Constant(False)
UNSET = Constant(None)  # the default None of a pydantic field, which LangGraph leaves out of an update


class EnumText(str):
    """A member of a `(str, Enum)` or `StrEnum` class."""

    name: str
    formats_as_value: bool  # true for `StrEnum`


@dataclass(frozen=True)
class EnumMember:
    class_name: str
    name: str
    value: Any

    def __str__(self) -> str:
        return f"{self.class_name}.{self.name}"


class Provenance(IntEnum):
    """Where an unknown value comes from, in increasing order of what it could hide."""

    EXTERNAL = 0  # the result of third-party code, such as a model reply
    DERIVED = 1  # computed by code that was read, in a way that is not tracked
    PARAMETER = 2  # supplied by a caller that was not found
    UNREAD = 3  # the result of project code that was not read


@dataclass(eq=False, repr=False, slots=True)
class Unknown(Value):
    provenance: Provenance
    origin: Origin | None = None
    annotation: Value | None = None  # its declared type, or the type of the structured output that it produces
    missing_attribute: str = ""  # the message, if reading this value raises `AttributeError`


@dataclass(eq=False, repr=False, slots=True)
class Setting(Value):
    """A value with a default that a caller, a configuration or the environment can override."""

    default: Value
    name: str
    origin: Origin


@dataclass(eq=False, repr=False, slots=True)
class StateRead(Value):
    """The value at the key path `path` of the state that a function receives. It may be absent."""

    path: tuple[Hashable, ...]


@dataclass(eq=False, repr=False, slots=True)
class Operation(Value):
    operator: str
    operands: tuple[Value, ...]
    origin: Origin | None = None


@dataclass(eq=False, repr=False, slots=True)
class Conditional(Value):
    test: Value
    then: Value
    otherwise: Value


@dataclass(eq=False, repr=False, slots=True)
class External(Value):
    """A dotted name that is not a module of the project. `importer` is set if it could be a namespace package."""

    name: str
    importer: Source | None = None

    @property
    def last_name(self) -> str:
        return self.name.rpartition(".")[2]


@dataclass(eq=False, repr=False, slots=True)
class GenericAlias(Value):
    """A subscripted third-party type, such as `Literal["a"]`. `name` is unqualified."""

    name: str
    arguments: tuple[Value, ...]


@dataclass(eq=False, repr=False, slots=True)
class Import(Value):
    """A name that an import statement binds. It is resolved when first read."""

    module: str
    level: int
    name: str | None
    origin: Origin
    resolved: Value | None = None
    is_resolving: bool = False


class Allocation(NamedTuple):
    """When a mutable object was created."""

    serial: int
    guard: Guard
    task: object  # the trace of the node or router that created it, if any


@dataclass(eq=False, repr=False)
class HeapObject(Value):
    allocation: Allocation
    slots: dict[Any, Value] = field(default_factory=dict, kw_only=True)
    volatile_keys: set[Any] = field(default_factory=set, kw_only=True)  # written by some node or router
    is_volatile: bool = field(default=False, kw_only=True)  # the same, for every key


@dataclass(eq=False, repr=False)
class Scope(HeapObject):
    source: Source
    parent: Scope | None = None
    outer_names: dict[str, Scope] = field(default_factory=dict)  # declared `global` or `nonlocal`
    star_imports: list[Import] = field(default_factory=list)
    is_class_body: bool = False
    is_comprehension: bool = False


@dataclass(eq=False, repr=False)
class Record(HeapObject):
    """A dict, or the state object. `rest` supplies the keys that `slots` lacks: absent, a state read, or unknown."""

    rest: Value = ABSENT
    key_origins: dict[Any, Origin] = field(default_factory=dict)
    has_attributes: bool = False  # a dataclass or pydantic state
    state_class: Class | None = None


class Item(NamedTuple):
    value: Value
    is_present: Value = TRUE
    is_repeated: bool = False  # added in a loop of unknown length


@dataclass(eq=False, repr=False)
class Collection(HeapObject):
    """A list, a tuple or a set."""

    items: list[Item]
    kind: str = "list"
    origin: Origin | None = None
    is_truncated: bool = False  # it grew too long, so its items are unknown


@dataclass(eq=False, repr=False)
class Class(HeapObject):
    name: str
    bases: list[Value]
    scope: Scope
    origin: Origin
    annotations: dict[str, ast.AnnAssign | Value] = field(default_factory=dict)
    is_dataclass: bool = False

    @cached_property
    def ancestors(self) -> list[Class]:
        """This class and its bases in the project, in lookup order."""
        inherited = [ancestor for base in self.bases if isinstance(base, Class) for ancestor in base.ancestors]
        return [self, *reversed(dict.fromkeys(reversed(inherited)))]

    def list_external_bases(self) -> list[str]:
        """Return the unqualified names of the other bases; the name of an unresolved base is empty."""
        names = []
        for base in (base for ancestor in self.ancestors for base in ancestor.bases):
            if isinstance(base, External):
                names.append(base.last_name)
            elif not isinstance(base, Class):
                names.append(base.name if isinstance(base, GenericAlias) else "")
        return [name for name in names if name not in ("object", "Generic")]


@dataclass(eq=False, repr=False)
class Instance(HeapObject):
    type: Class
    is_open: bool = False  # unread code may have set attributes
    is_synthetic: bool = False  # no constructor call was found, so the real object may be of a subclass


@dataclass(eq=False, repr=False)
class Function(Value):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    name: str
    defaults: dict[str, Value]
    binding: str = "instance"  # or the decorator: `staticmethod`, `classmethod`, `property`
    owner: Class | None = None
    wrapped: Function | None = None  # set by `functools.wraps`, which copies the annotations

    @property
    def origin(self) -> Origin:
        return Origin(self.scope.source, self.node)


@dataclass(eq=False, repr=False, slots=True)
class Method(Value):
    """A method of a value that the interpreter models itself, such as `dict.get` or `StateGraph.add_node`."""

    receiver: Value
    name: str


@dataclass(eq=False, repr=False, slots=True)
class Arguments:
    positional: list[Value]
    keywords: dict[str, Value]
    origin: Origin
    is_open: bool = False  # `*` or `**` unpacked an unknown value

    def get(self, index: int | None, *names: str) -> Value | None:
        """Return the argument at position `index`, or else under the first of `names` that was passed."""
        if index is not None and index < len(self.positional):
            return self.positional[index]
        return next((self.keywords[name] for name in names if name in self.keywords), None)

    def get_origin(self, index: int | None, *names: str) -> Origin:
        """Return where the argument that `get` selects is written, or else the call."""
        source, call = self.origin
        if not isinstance(call, ast.Call):
            return self.origin
        if index is not None and index < len(call.args):
            return Origin(source, call.args[index])
        return next((Origin(source, item.value) for item in call.keywords if item.arg in names), self.origin)

    def list_values(self) -> list[Value]:
        return [*self.positional, *self.keywords.values()]


@dataclass(eq=False, repr=False, slots=True)
class Partial(Value):
    """A function with leading arguments: a bound method, or the result of `functools.partial`."""

    function: Value
    positional: list[Value]
    keywords: dict[str, Value]
    is_bound_method: bool = False


@dataclass(eq=False, repr=False, slots=True)
class LibraryObject(Value):
    """An instance of a third-party class that matters to the analysis, such as `Command` or `ToolNode`."""

    kind: str
    arguments: Arguments


class BuilderCall(NamedTuple):
    method: str
    arguments: Arguments
    guard: Guard


@dataclass(eq=False, repr=False)
class Builder(HeapObject):
    """A `StateGraph`, as the list of the calls made on it."""

    arguments: Arguments
    name: str
    calls: list[BuilderCall] = field(default_factory=list)
    compilations: list[Compilation] = field(default_factory=list)
    assumed_settings: list[Setting] = field(default_factory=list)  # defaults that decided which calls were made


class Invocation(NamedTuple):
    graph: CompiledGraph
    method: str
    arguments: Arguments
    is_repeated: bool  # in a loop of unknown length


@dataclass(eq=False, repr=False)
class Compilation:
    """One call of `compile()`. `global_values` holds the module's variables at that time."""

    builder: Builder
    call_count: int
    arguments: Arguments
    guard: Guard
    global_values: dict[str, Value]
    name: str = ""
    configurations: list[Arguments] = field(default_factory=list)  # of `with_config`
    invocations: list[Invocation] = field(default_factory=list)
    invoked_global_values: list[dict[str, Value]] = field(default_factory=list)  # at each of `invocations`
    state_updates: list[Value] = field(default_factory=list)  # of `update_state`


@dataclass(eq=False, repr=False, slots=True)
class CompiledGraph(Value):
    compilation: Compilation
    configurations: tuple[Arguments, ...] = ()


SYMBOLIC_TYPES = (Unknown, Setting, StateRead, Operation, Conditional, External)
