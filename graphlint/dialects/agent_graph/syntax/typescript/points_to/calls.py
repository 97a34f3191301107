"""Constraints for property access, iteration, calls and escapes."""

from enum import IntEnum
from typing import NamedTuple

from ..module import Function, Site
from ..nodes import ANY_KEY
from ..project import RUNNER_NAMES, is_runtime_specifier
from .heap import ESCAPE, AbstractObject, Heap, Kind, PointsToSet, Signature

# Tags: the arguments of a caller that is not known, a function that modifies nothing, and a value of the runtime.
SUPPLIED, READ_ONLY, RUNTIME = "supplied", "read-only", "runtime"
_PROTOTYPE_KEYS = ("prototype", "constructor", "__proto__")


class InvocationKind(IntEnum):
    EXTERNAL = 0  # by code that is not read
    CALLBACK = 1  # by a built-in, with arguments other than those at the site
    DIRECT = 2


class Invocation(NamedTuple):
    site: Site
    caller: Function | None
    kind: InvocationKind

    def get_sort_key(self) -> tuple[tuple[str, int, int], int]:
        return self.site.get_sort_key(), self.kind


class Run(NamedTuple):
    """A call of `runGraph` under any name, with the objects that its two arguments may be."""

    invocation: Invocation
    is_runtime: bool  # the callee is known to be the runtime's function
    graphs: list[AbstractObject]
    options: list[AbstractObject]


class Call(NamedTuple):
    invocation: Invocation
    arguments: list[PointsToSet]
    spread_arguments: PointsToSet  # any further arguments, whose positions are not known
    this: PointsToSet
    result: PointsToSet

    @property
    def site(self) -> Site:
        return self.invocation.site

    def get_argument(self, index: int) -> PointsToSet:
        return self.arguments[index] if index < len(self.arguments) else self.spread_arguments

    def list_arguments(self, start: int = 0) -> list[PointsToSet]:
        return [*self.arguments[start:], self.spread_arguments]

    def create_callback(
        self, arguments: list[PointsToSet], result: PointsToSet | None = None, this: PointsToSet | None = None
    ) -> Call:
        invocation = self.invocation._replace(kind=min(self.invocation.kind, InvocationKind.CALLBACK))
        return Call(invocation, arguments, PointsToSet(), this or PointsToSet(), result or PointsToSet())


class CallModel:
    """Invariant: each object that unread code can reach is in `_escaped`, and is recorded as wholly mutated.

    Such an object need not be tracked when it comes back: no mutation of it can tell more. One EXTERNAL object
    therefore stands for all of them, and whatever is stored in it or passed to it escapes in turn.
    """

    def __init__(self, heap: Heap, root_site: Site) -> None:
        self.heap, self._root_site = heap, root_site
        self.external = heap.allocate_object(Kind.EXTERNAL, root_site)
        self.external_values = heap.create_set(self.external)
        self.invocations: dict[Function, set[Invocation]] = {}
        self.callees: dict[Site, set[AbstractObject]] = {}
        self._runs: list[tuple[Call, bool]] = []
        self._escaped: set[AbstractObject] = set()
        self._exposed = heap.compute_reachable()
        heap.add_listener(self._exposed, self._call_exposed_function)

    def get_singleton(self, kind: Kind, tag: str = "") -> AbstractObject:
        return self.heap.allocate_object(kind, self._root_site, tag)

    def get_import(self, name: str, specifier: str) -> AbstractObject:
        """Return the object for `name` of a module that is not read, or for a global if `specifier` is empty."""
        is_runtime = is_runtime_specifier(specifier)
        if name in RUNNER_NAMES:
            return self.get_singleton(Kind.RUNNER, RUNTIME if is_runtime else specifier)
        return self.get_singleton(Kind.EXTERNAL, RUNTIME if is_runtime else "")

    def list_runs(self) -> list[Run]:
        def list_objects(values: PointsToSet) -> list[AbstractObject]:
            return [value for value in values.objects if value.kind is not Kind.NATIVE and value.tag != SUPPLIED]

        return [
            Run(call.invocation, is_runtime, list_objects(call.get_argument(0)), list_objects(call.get_argument(1)))
            for call, is_runtime in self._runs
        ]

    def escape_values(self, values: PointsToSet, site: Site, cause: str = ESCAPE) -> None:
        self.heap.add_listener(values, lambda value: self.escape_object(value, site, cause))

    def escape_object(self, value: AbstractObject, site: Site, cause: str = ESCAPE) -> None:
        """Give `value` to unread code, which may read and write each field, and call it with anything."""
        if value.kind in (Kind.EXTERNAL, Kind.NATIVE) or value in self._escaped:
            return
        self._escaped.add(value)
        heap, contents = self.heap, PointsToSet()
        heap.record_mutation(value, cause, site)
        heap.add_object(self.external, heap.get_field(value))
        heap.read_field(value, ANY_KEY, contents)
        if value.hierarchy:
            heap.add_edge(value.hierarchy, contents)
        elif value.kind in (Kind.FUNCTION, Kind.RUNNER):
            invocation = Invocation(site, None, InvocationKind.EXTERNAL)
            self._call_object(value, Call(invocation, [], self.external_values, self.external_values, contents))
        self.escape_values(contents, site, cause)

    def expose_values(self, values: PointsToSet) -> None:
        """Give `values` to code that mutates nothing, but may call each reachable function with any data."""
        self.heap.add_edge(values, self._exposed)

    def _call_exposed_function(self, value: AbstractObject) -> None:
        if value.signature:
            self.supply_arguments(value.signature, self._exposed)

    def supply_arguments(self, signature: Signature, result: PointsToSet) -> None:
        """Model a call of `signature` by an unknown caller, which passes its own data."""
        site = Site(signature.function.module, signature.function.node)
        supplied = self.heap.create_set(self.heap.allocate_object(Kind.DATA, site, SUPPLIED))
        invocation = Invocation(site, None, InvocationKind.EXTERNAL)
        self._bind_arguments(signature, Call(invocation, [], supplied, PointsToSet(), result))

    def load_property(self, owners: PointsToSet, key: str, result: PointsToSet | None = None) -> PointsToSet:
        values = result or PointsToSet()
        self.heap.add_listener(owners, lambda owner: self.read_property(owner, key, values))
        return values

    def read_property(self, owner: AbstractObject, key: str, result: PointsToSet) -> None:
        heap = self.heap
        if owner.kind is Kind.EXTERNAL and key in RUNNER_NAMES:
            heap.add_object(self.get_singleton(Kind.RUNNER, owner.tag or "."), result)
            return
        if owner.kind in (Kind.ARRAY, Kind.MAP) and key in ("length", "size"):
            heap.add_edge(heap.get_field(owner, key), result)  # a number, unless one was stored under that name
            return
        heap.read_field(owner, key, result)
        if key in _PROTOTYPE_KEYS:
            is_constructor = owner.kind in (Kind.FUNCTION, Kind.CLASS)
            heap.add_object(owner if is_constructor else self.external, result)
        elif owner.kind in (Kind.ARRAY, Kind.MAP, Kind.NATIVE) and not key.isdecimal():
            heap.add_object(self.get_singleton(Kind.NATIVE), result)

    def store_property(self, owners: PointsToSet, key: str, values: PointsToSet, site: Site) -> None:
        def store_in_object(owner: AbstractObject) -> None:
            if owner.kind in (Kind.EXTERNAL, Kind.NATIVE) or key in ("prototype", "__proto__"):
                self.escape_object(owner, site)
                self.escape_values(values, site)
            else:
                self.heap.add_edge(values, self.heap.get_field(owner, key))

        self.heap.add_listener(owners, store_in_object)

    def iterate_values(self, iterables: PointsToSet, site: Site, result: PointsToSet | None = None) -> PointsToSet:
        """Return the items of `iterables`."""
        heap, items = self.heap, result or PointsToSet()

        def iterate_object(iterable: AbstractObject) -> None:
            def check_iterator(member: AbstractObject) -> None:
                # A function under a computed key may be `[Symbol.iterator]`, which has no model.
                if member.signature:
                    self.escape_object(iterable, site)

            heap.add_edge(heap.get_field(iterable), items)
            if iterable.kind in (Kind.OBJECT, Kind.CLASS, Kind.FUNCTION):
                heap.add_listener(heap.get_field(iterable), check_iterator)

        heap.add_listener(iterables, iterate_object)
        return items

    def call_values(self, callees: PointsToSet, call: Call) -> None:
        self.heap.add_listener(callees, lambda callee: self._call_object(callee, call))

    def call_external(self, call: Call) -> None:
        """Model a callee that is not read: the arguments escape."""
        self.callees.setdefault(call.site, set()).add(self.external)
        for argument in call.list_arguments():
            self.escape_values(argument, call.site)
        self.heap.add_object(self.external, call.result)

    def return_data(self, call: Call) -> None:
        """Model a callee whose result shares no object with its arguments."""
        self.heap.add_object(self.heap.allocate_object(Kind.DATA, call.site), call.result)

    def _call_object(self, callee: AbstractObject, call: Call) -> None:
        if callee.hierarchy:
            self.call_values(self.heap.get_field(callee, "constructor"), call)
            self.heap.add_edge(callee.hierarchy, call.result)
            return
        self.callees.setdefault(call.site, set()).add(callee)
        if callee.signature:
            self._bind_arguments(callee.signature, call)
        elif callee.kind is Kind.RUNNER:
            self._call_runner(callee, call)
        elif callee.tag == READ_ONLY:
            self.return_data(call)
        elif callee.kind in (Kind.EXTERNAL, Kind.NATIVE, Kind.DATA):
            self.escape_values(call.this, call.site)
            self.call_external(call)

    def _call_runner(self, runner: AbstractObject, call: Call) -> None:
        self._runs.append((call, runner.tag == RUNTIME))
        if runner.tag not in (RUNTIME, ""):
            # Another module's function of the same name may modify the graph before it runs it.
            self.call_external(call)
            return
        for argument in call.list_arguments():
            self.expose_values(argument)
        self.return_data(call)

    def _bind_arguments(self, signature: Signature, call: Call) -> None:
        heap = self.heap
        self.invocations.setdefault(signature.function, set()).add(call.invocation)
        for index, parameter in enumerate(signature.parameters):
            heap.add_edge(call.get_argument(index), parameter)
        for argument in call.list_arguments(len(signature.parameters)):
            heap.add_edge(argument, signature.rest)
        for argument in call.list_arguments():
            heap.add_edge(argument, signature.arguments)
        if signature.function.node.type != "arrow_function":
            heap.add_edge(call.this, signature.this)
        heap.add_edge(signature.result, call.result)
