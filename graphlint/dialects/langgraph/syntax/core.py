"""Predicated execution: the control state of the interpreter, and its primitive operations on the heap.

Both branches of an undecided test run one after the other on one heap. `Context.guard` is the condition under which
the current statement runs, and a write under a guard stores a `Conditional` of the new and the old value. So cost is
linear in the code that is read, and every value is a term that is valid on all paths.
"""

import ast
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from graphlint.source import Source, SourceError

from .modules import ModuleLoader
from .terms import (
    convert_guard,
    decide_term,
    extend_guard,
    get_provenance,
    is_number,
    list_alternatives,
    make_conditional,
    make_disjunction,
    make_operation,
    map_alternatives,
    merge_guards,
    select_value,
    simplify_value,
    walk_terms,
)
from .values import (
    ABSENT,
    FALSE,
    NONE,
    SYMBOLIC_TYPES,
    TRUE,
    Allocation,
    Arguments,
    Builder,
    BuilderCall,
    Collection,
    Conditional,
    Constant,
    Function,
    Guard,
    HeapObject,
    Instance,
    Invocation,
    Item,
    LibraryObject,
    Method,
    Operation,
    Origin,
    Partial,
    Provenance,
    Record,
    Scope,
    Setting,
    StateRead,
    Unknown,
    Value,
)

_MAX_ALTERNATIVES = 32
_MAX_LOOP_PASSES = 4
_ITEMS_PER_FUEL = 20
MAX_COLLECTION_LENGTH = 20_000  # the items of a longer one are forgotten
UNREAD_CALL = "<unread>"  # the method name of a `BuilderCall` that stands for calls that could not be read


class Return(NamedTuple):
    guard: Guard
    value: Value
    origin: Origin  # the `return` statement, or the function if control reaches its end
    is_in_handler: bool = False


class KeyRead(NamedTuple):
    key: Hashable
    origin: Origin
    is_required: bool  # an unconditional subscript, which raises `KeyError` if the key is absent


class KeyWrite(NamedTuple):
    key: Hashable
    value: Value
    origin: Origin


class Pause(NamedTuple):
    """A call of `interrupt()`, or of `input()`, which asks a person without ending the invocation."""

    condition: Value
    origin: Origin
    is_interrupt: bool
    swallowing_handler: Origin | None


class AgentCall(NamedTuple):
    """A call of a prebuilt agent."""

    agent: LibraryObject
    origin: Origin
    is_repeated: bool


@dataclass(eq=False, repr=False)
class Trace:
    """The effects of one call of a node or router on a symbolic state."""

    state: Record | None = None
    returns: list[Return] = field(default_factory=list)
    reads: list[KeyRead] = field(default_factory=list)
    assignments: list[KeyWrite] = field(default_factory=list)  # to the state object itself
    mutations: dict[tuple[Hashable, ...], Value] = field(default_factory=dict)  # in place, by key path
    pauses: list[Pause] = field(default_factory=list)
    invocations: list[Invocation] = field(default_factory=list)
    agent_calls: list[AgentCall] = field(default_factory=list)
    routing_objects: list[LibraryObject] = field(default_factory=list)  # each `Send` and `Command(goto=...)` built
    can_raise: bool = False  # by a `raise` statement that nothing catches
    has_unread_call: bool = False
    has_deep_copy: bool = False  # of the state or of a value in it, so a nested write may or may not be in place


@dataclass(eq=False, repr=False)
class Handler:
    """An active `try` statement. `guards` collects the conditions under which its body raises."""

    catches_all: bool
    expects_state_error: bool  # reading a state key can raise, or give a value of the wrong type
    names_value_error: bool
    swallowing_origin: Origin | None = None  # an `except` clause that catches `GraphInterrupt` and never re-raises
    can_swallow_interrupt: bool = False  # that clause re-raises on some paths only
    guards: list[Guard] = field(default_factory=list)
    last_failure: tuple[Value, int] | None = None  # the latest failure point, and the write count at that time


@dataclass(eq=False, repr=False)
class Frame:
    function: Function | None
    returns: list[Return] = field(default_factory=list)
    break_guards: list[Guard] = field(default_factory=list)
    continue_guards: list[Guard] = field(default_factory=list)
    handler_depth: int = 0
    is_generator: bool = False


@dataclass(eq=False, repr=False)
class SummarizedLoop:
    """A loop of unknown length. `writes` holds the latest value written to each slot that is older than the loop."""

    serial: int
    writes: dict[tuple[HeapObject, Any], Value] = field(default_factory=dict)


@dataclass(eq=False, repr=False)
class Context:
    fuel: int  # statements left before calls are no longer followed
    trace: Trace | None = None  # None while builder code runs
    reserved_fuel: int = 0
    guard: Guard = field(default_factory=dict)
    is_live: bool = True  # false after `return`, `raise`, `break` or `continue`
    frames: list[Frame] = field(default_factory=lambda: [Frame(None)])
    handlers: list[Handler] = field(default_factory=list)
    loops: list[SummarizedLoop] = field(default_factory=list)
    iteration_indices: list[int] = field(default_factory=list)  # of the enclosing unrolled loops
    iterated_settings: list[Setting] = field(default_factory=list)
    raise_count: int = 0  # exits that the caller's guard must exclude
    mutated_terms: dict[Hashable, Value] = field(default_factory=dict)


class InterpreterCore(ABC):
    """`decisions` fixes the outcome of undecided tests in builder code, by the keys that `test_keys` gives."""

    main_scope: Scope

    def __init__(self, loader: ModuleLoader, decisions: Mapping[str, bool]) -> None:
        self.loader = loader
        self.decisions = decisions
        self.test_keys: dict[Value, tuple[ast.expr, tuple[int, ...]]] = {}
        self.context = Context(0)
        self.builders: list[Builder] = []
        self.defined_functions: list[Function] = []  # by builder code
        self.executed_functions: set[ast.AST] = set()
        self.exhausting_calls = Counter[Function]()  # those that alone used up most of the fuel of a node or router
        self.typed_fields: dict[tuple[Value, str], Value] = {}
        self.errors: dict[tuple[Source, int], SourceError] = {}  # code that could not be read
        self.volatile_count = 0  # increases when a node or router is found to write a shared object
        self.generators: dict[Value, Function] = {}  # the function that each generator object runs
        self.discarded_expression: ast.expr | None = None  # of the expression statement that is running
        self.overrides: dict[str, list[Value]] = {}  # what the module passes for a setting, by its name
        self.invocation_nodes: set[ast.AST] = set()  # the calls of compiled graphs that were executed
        self._serials = count()
        self._write_count = 0

    @abstractmethod
    def evaluate(self, node: ast.expr, scope: Scope) -> Value: ...

    @abstractmethod
    def execute_block(self, statements: list[ast.stmt], scope: Scope) -> None: ...

    @abstractmethod
    def call_value(self, callee: Value, arguments: Arguments) -> Value: ...

    @abstractmethod
    def get_module_attribute(self, module: Value, name: str, origin: Origin) -> Value: ...

    @contextmanager
    def enter_context(self, context: Context) -> Iterator[None]:
        outer, self.context = self.context, context
        try:
            yield
        finally:
            self.context = outer

    def create_allocation(self) -> Allocation:
        return Allocation(next(self._serials), self.context.guard, self.context.trace)

    def make_collection(self, values: Iterable[Value], kind: str = "list") -> Collection:
        return Collection(self.create_allocation(), [Item(value) for value in values], kind)

    def record_error(self, error: SourceError) -> None:
        self.errors.setdefault((error.span.source, error.span.start), error)

    # Control flow

    def resume_at(self, guards: list[Guard], baseline: Guard) -> None:
        """Continue where any of `guards` holds."""
        merged = merge_guards(guards, baseline)
        self.context.is_live = merged is not None
        self.context.guard = baseline if merged is None else merged

    def run_branches(self, test: Value, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Value:
        """Run `then` where the term `test` is true and `otherwise` elsewhere, and return their merged result."""
        context = self.context
        baseline = context.guard
        decision = decide_term(test, baseline)
        if decision is not None or not context.is_live:
            return (then() if decision else otherwise()) or NONE
        results, exits, is_narrowed = [], [], False
        for is_true, action in ((True, then), (False, otherwise)):
            entry = extend_guard(baseline, test, is_true)
            context.guard, context.is_live = entry, True
            results.append(action() or NONE)
            is_narrowed |= not context.is_live or len(context.guard) != len(entry)
            if context.is_live:
                exits.append(context.guard)
        self.resume_at(exits if is_narrowed else [baseline], baseline)
        return make_conditional(test, *results)

    def run_alternatives(self, value: Value, action: Callable[[Value], Any]) -> Value:
        """Run `action` on each alternative of `value`, under the condition that selects it."""
        if not isinstance(value, Conditional):
            return action(value) or NONE
        alternatives = [item for item in list_alternatives(value, self.context.guard) if item is not ABSENT]
        if not 0 < len(alternatives) <= _MAX_ALTERNATIVES:
            self.escape_values(alternatives, None)
            return action(Unknown(Provenance.UNREAD)) or NONE

        def run_from(index: int) -> Value:
            chosen = alternatives[index]
            if index == len(alternatives) - 1:
                return action(chosen) or NONE
            test = map_alternatives(value, lambda alternative: TRUE if alternative is chosen else FALSE)
            return self.run_branches(test, lambda: action(chosen), lambda: run_from(index + 1))

        return run_from(0)

    def raise_exception(self) -> None:
        context = self.context
        if context.is_live:
            self._notify_handlers(context.guard)
            if context.trace and not any(handler.catches_all for handler in context.handlers):
                context.trace.can_raise = True
            last_test = list(context.guard)[-1:]
            if context.handlers or any(isinstance(term, StateRead) for term in walk_terms(last_test)):
                context.raise_count += 1
        context.is_live = False

    def add_failure_point(self, origin: Origin) -> None:
        """Let unread code raise here, if a `try` statement of a node or router can observe that."""
        context = self.context
        if not context.handlers or context.trace is None or not context.is_live:
            return
        handler = context.handlers[-1]
        if handler.last_failure:
            # An earlier failure point on this path leaves the same heap, so it stands for this one.
            earlier_test, write_count = handler.last_failure
            if write_count == self._write_count and earlier_test in context.guard:
                return
        fails = Unknown(Provenance.EXTERNAL, origin)
        self._notify_handlers({**context.guard, fails: True})
        context.guard = {**context.guard, fails: False}
        context.raise_count += 1
        handler.last_failure = fails, self._write_count

    def count_pauses(self) -> int:
        return len(self.context.trace.pauses) if self.context.trace else 0

    def weaken_pauses(self, first_index: int) -> None:
        """Let each pause from `first_index` on either happen or not."""
        pauses = self.context.trace.pauses if self.context.trace else []
        for index, pause in enumerate(pauses[first_index:], first_index):
            condition = make_conditional(pause.condition, Unknown(Provenance.DERIVED), FALSE)
            pauses[index] = pause._replace(condition=condition)

    def _notify_handlers(self, guard: Guard) -> None:
        for handler in reversed(self.context.handlers):
            if handler.catches_all or handler is self.context.handlers[0]:
                handler.guards.append(guard)
                return
            matches = Unknown(Provenance.DERIVED)
            handler.guards.append({**guard, matches: True})
            guard = {**guard, matches: False}

    def run_summarized_loop(self, enters: Value, run_body: Callable[[], None]) -> None:
        """Over-approximate any number of calls of `run_body`, of which the first happens if `enters` is true.

        After each pass, each slot that the body gave a computed value becomes unknown. A pass that writes no further
        slot or constant has therefore run on a heap that covers every iteration.
        """
        context = self.context
        loop = SummarizedLoop(next(self._serials))

        def run_pass() -> None:
            context.loops.append(loop)
            run_body()
            context.loops.pop()
            for (target, key), value in list(loop.writes.items()):
                if any(map(_varies_by_iteration, list_alternatives(value))):
                    provenance = max(get_provenance(value), Provenance.DERIVED)
                    self._write_slot(target, key, Unknown(provenance), self.context.guard)

        for _ in range(_MAX_LOOP_PASSES):
            old_writes, old_constants = set(loop.writes), _collect_constants(loop)
            self.run_branches(enters, run_pass, lambda: None)
            for target, key in loop.writes.keys() - old_writes:
                self._widen_slot(target, key, loop.writes[target, key])
            if not context.is_live or (loop.writes.keys() == old_writes and _collect_constants(loop) == old_constants):
                return
            enters = Unknown(Provenance.DERIVED)
        for (target, key), value in loop.writes.items():
            target.slots[key] = Unknown(max(get_provenance(value), Provenance.DERIVED))

    def _widen_slot(self, target: HeapObject, key: Any, written: Value) -> None:
        """Cover the exits by `break` and `return`, which do not reach the end of a pass."""
        if any(map(_varies_by_iteration, list_alternatives(written))):
            target.slots[key] = Unknown(max(get_provenance(written), Provenance.DERIVED))

    # The heap

    def is_shared(self, target: HeapObject) -> bool:
        """Return whether `target` outlives the node or router that is running."""
        return self.context.trace is not None and target.allocation.task is not self.context.trace

    def is_in_loop(self, target: HeapObject) -> bool:
        """Return whether a write to `target` can be repeated an unknown number of times."""
        return bool(self.context.loops) and target.allocation.serial < self.context.loops[-1].serial

    def mark_volatile(self, target: HeapObject) -> None:
        self.volatile_count += not target.is_volatile
        target.is_volatile = True

    def store_slot(self, target: HeapObject, key: Any, value: Value, old: Value = ABSENT) -> None:
        """Write `value` under the current guard. `old` is the value of a slot that does not exist yet."""
        context = self.context
        if not context.is_live:
            return
        if self.is_shared(target):
            self.volatile_count += key not in target.volatile_keys
            target.volatile_keys.add(key)
            return
        is_between_runs = bool(self.invocation_nodes) and context.trace is None
        if is_between_runs and not isinstance(target, Scope) and is_number(target.slots.get(key)):
            target.volatile_keys.add(key)
        is_new_local = isinstance(target, Scope) and key not in target.slots
        self._write_count += not is_new_local
        if old is not ABSENT:
            target.slots.setdefault(key, old)
        self._write_slot(target, key, value, context.guard)
        for loop in context.loops:
            if target.allocation.serial < loop.serial:
                earlier = loop.writes.get((target, key), value)
                loop.writes[target, key] = make_conditional(Unknown(Provenance.DERIVED), value, earlier)

    def _write_slot(self, target: HeapObject, key: Any, value: Value, guard: Guard) -> None:
        if isinstance(target, Scope) and key not in target.slots and target.parent is not None:
            # Reading an unbound local raises, so the first assignment needs no condition.
            target.slots[key] = value
        else:
            target.slots[key] = select_value(guard, target.allocation.guard, value, target.slots.get(key, ABSENT))

    def load_slot(self, target: HeapObject, key: Any) -> Value | None:
        value = target.slots.get(key)
        if (target.is_volatile or key in target.volatile_keys) and self.is_shared(target):
            is_data = value is None or isinstance(value, (Constant, Setting))
            unknown = Unknown(Provenance.DERIVED)
            return unknown if is_data or value is None else make_conditional(unknown, value, unknown)
        if isinstance(value, Conditional):
            value = simplify_value(value, self.context.guard)
        return self.refresh_value(value) if value is not None and self.context.mutated_terms else value

    def refresh_value(self, value: Value) -> Value:
        """Return `value`, or the term that replaced it when it was mutated in place."""
        mutated_terms = self.context.mutated_terms
        if not mutated_terms:
            return value
        return mutated_terms.get(value.path if isinstance(value, StateRead) else value, value)

    def mutate_symbolic(self, value: Value) -> None:
        """Record that the contents of the symbolic `value` change, so that tests before and after are independent."""
        context = self.context
        if isinstance(value, Method):
            self.escape_values([value], None)
        while isinstance(value, Operation) and value.operator == "mutated":
            value = value.operands[0]
        replacement = Operation("mutated", (value, Unknown(Provenance.DERIVED)))
        context.mutated_terms[value] = replacement
        for term in walk_terms([value], include_tests=False) if context.trace else ():
            if isinstance(term, StateRead) and context.trace:
                context.mutated_terms[term.path] = context.trace.mutations[term.path] = replacement

    def append_item(self, target: Collection, item: Item) -> None:
        if self.is_shared(target):
            self.mark_volatile(target)
        elif target.is_truncated or len(target.items) >= MAX_COLLECTION_LENGTH:
            target.is_truncated = True
            target.items = [Item(Unknown(Provenance.UNREAD), Unknown(Provenance.DERIVED), is_repeated=True)]
        elif self.context.is_live:
            self._write_count += 1
            is_present = select_value(self.context.guard, target.allocation.guard, item.is_present, FALSE)
            target.items.append(Item(item.value, is_present, item.is_repeated or self.is_in_loop(target)))

    def list_items(self, target: Collection) -> list[Item]:
        """Return the items that can be present under the current guard."""
        # An empty container that outlives a node exists to be filled, perhaps by code that was not read.
        if self.is_shared(target) and (target.is_volatile or not target.items):
            return [Item(Unknown(Provenance.UNREAD), Unknown(Provenance.DERIVED), is_repeated=True)]
        items = []
        self.context.fuel -= len(target.items) // _ITEMS_PER_FUEL
        for item in target.items:
            decision = decide_term(item.is_present, self.context.guard)
            if decision is not False:
                items.append(item._replace(is_present=TRUE) if decision else item)
        return items

    def list_certain_values(self, value: Value | None) -> list[Value] | None:
        """Return the items of `value` if it is a collection whose length is known."""
        if not isinstance(value, Collection) or (self.is_in_loop(value) and value.kind != "tuple"):
            return None
        items = self.list_items(value)
        if any(item.is_present is not TRUE or item.is_repeated for item in items):
            return None
        return [item.value for item in items]

    def get_truth(self, value: Value) -> Value:
        """Return a term for `bool(value)` that later mutation of `value` does not affect."""
        match value:
            case Conditional():
                return map_alternatives(value, self.get_truth)
            case Constant():
                return TRUE if value.value and value is not ABSENT else FALSE
            case Operation("concat", parts) if any(isinstance(part, Constant) and part.value for part in parts):
                return TRUE
            case Collection() if not self.is_in_loop(value):
                return make_disjunction([item.is_present for item in self.list_items(value)])
            case Record() if value.rest is ABSENT and not self.is_shared(value) and not self.is_in_loop(value):
                return make_disjunction([make_operation("present", [entry]) for entry in value.slots.values()])
            case Collection() | Record():
                return Unknown(Provenance.DERIVED)
            case Instance() if any({"__len__", "__bool__"} & base.slots.keys() for base in value.type.ancestors):
                return Unknown(Provenance.DERIVED)
        return value if isinstance(value, SYMBOLIC_TYPES) else TRUE

    def get_condition(self) -> Value:
        """Return the current guard as a term."""
        return convert_guard(self.context.guard, {}) if self.context.is_live else FALSE

    # Unread code

    def open_record(self, target: Record, rest: Value) -> None:
        """Let the symbolic mapping `rest` overwrite any key of `target`."""
        if self.is_shared(target):
            self.mark_volatile(target)
            return
        provenance = max(get_provenance(rest), Provenance.DERIVED)
        for key in list(target.slots):
            self.store_slot(target, key, Unknown(provenance))
        self._write_count += 1
        target.rest = select_value(self.context.guard, target.allocation.guard, Unknown(provenance), target.rest)

    def open_collection(self, target: Collection) -> None:
        """Forget the length and the order of `target`."""
        if not self.is_shared(target):
            target.items = [item._replace(is_present=Unknown(Provenance.DERIVED)) for item in target.items]
        self.append_item(target, Item(Unknown(Provenance.DERIVED), Unknown(Provenance.DERIVED), is_repeated=True))

    def escape_values(self, values: Iterable[Value], origin: Origin | None) -> None:
        """Let code that is not read mutate whatever is reachable from `values`."""
        visited: set[Value] = set()
        worklist = list(values)
        while worklist:
            value = worklist.pop()
            if value in visited:
                continue
            visited.add(value)
            match value:
                case Conditional():
                    worklist += (value.then, value.otherwise)
                case Method():
                    worklist.append(value.receiver)
                case Partial(Method() as method):
                    worklist.append(method)
                case Builder():
                    arguments = Arguments([], {}, origin or value.arguments.origin)
                    value.calls.append(BuilderCall(UNREAD_CALL, arguments, self.context.guard))
                case Record():
                    worklist += value.slots.values()
                    self.open_record(value, Unknown(Provenance.DERIVED))
                case Collection():
                    worklist += (item.value for item in value.items)
                    if value.kind != "tuple":
                        self.open_collection(value)
                case Instance():
                    worklist += (slot for slot in value.slots.values() if isinstance(slot, Builder))
                    value.is_open = True
                case StateRead() | Operation("default"):
                    self.escape_state_contents(value)

    def escape_builders(self, values: Iterable[Value], origin: Origin) -> None:
        self.escape_values([value for value in values if isinstance(value, Builder)], origin)

    def escape_state_contents(self, value: Value) -> None:
        """Forget the keys nested in the state values that `value` reads. A scalar stays known: it cannot be mutated."""
        for term in walk_terms([value], include_tests=False):
            if isinstance(term, StateRead) and self.context.trace:
                self.context.trace.mutations[(*term.path, ...)] = Unknown(Provenance.DERIVED)


def _collect_constants(loop: SummarizedLoop) -> set[tuple[object, object]]:
    """Return each slot that `loop` has written, with each literal that it can have written there."""
    writes = ((slot, item) for slot, value in loop.writes.items() for item in list_alternatives(value))
    return {(slot, item.value) for slot, item in writes if isinstance(item, Constant) and not item.is_computed}


def _varies_by_iteration(value: Value) -> bool:
    if isinstance(value, Constant):
        return value.is_computed
    return isinstance(value, (Operation, StateRead, Unknown))
