"""Calls of the functions and classes of the project, and of code that is not read."""

import ast
from abc import ABC, abstractmethod
from dataclasses import replace

from .core import Frame, Return
from .modules import MUTATING_METHODS
from .objects import COPYING_METHODS, ObjectModel, is_state_copy
from .terms import (
    TEXT_METHODS,
    convert_guard,
    get_provenance,
    is_none,
    list_alternatives,
    make_conditional,
    make_operation,
    map_alternatives,
)
from .values import (
    ABSENT,
    NONE,
    UNSET,
    Arguments,
    Builder,
    Class,
    Collection,
    CompiledGraph,
    Conditional,
    Constant,
    External,
    Function,
    GenericAlias,
    Guard,
    Instance,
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

_MAX_CALL_DEPTH = 16
_MAX_EXHAUSTING_CALLS = 8  # of one function; it is not followed again
INVOKING_METHODS = frozenset(
    {"invoke", "ainvoke", "stream", "astream", "batch", "abatch", "astream_events", "stream_events", "astream_log"}
)
_LOGGING_METHODS = frozenset({"debug", "info", "warning", "error", "exception", "critical", "log"})
_READ_ONLY_METHODS = INVOKING_METHODS | _LOGGING_METHODS | {"format", "format_messages", "join", "dumps", "pprint"}
_MODEL_BASES = frozenset({"BaseModel", "BaseSettings", "NamedTuple"})
DICT_BASES = frozenset({"TypedDict", "MessagesState", "AgentState"})


class CallModel(ObjectModel, ABC):
    @abstractmethod
    def call_external(self, callee: External, arguments: Arguments) -> Value: ...

    @abstractmethod
    def call_library_method(self, receiver: Value, name: str, arguments: Arguments) -> Value: ...

    def call_value(self, callee: Value, arguments: Arguments) -> Value:
        match callee:
            case Conditional():
                return self.run_alternatives(callee, lambda alternative: self.call_value(alternative, arguments))
            case Function():
                return self._call_function(callee, arguments)
            case Partial():
                positional, keywords = callee.positional + arguments.positional, callee.keywords | arguments.keywords
                combined = Arguments(positional, keywords, arguments.origin, arguments.is_open)
                return self.call_value(callee.function, combined)
            case Class():
                return self.instantiate_class(callee, arguments)
            case Instance():
                return self.call_method(callee, "__call__", arguments)
            case Method():
                return self._call_modelled_method(callee.receiver, callee.name, arguments)
            case External():
                return self.call_external(callee, arguments)
            case GenericAlias("StateGraph" | "Command"):
                return self.call_external(External(f"langgraph.{callee.name}"), arguments)
            case LibraryObject():
                return self.call_library_method(callee, "invoke", arguments)
            case Operation("attribute", (receiver, Constant(name))):
                return self._call_symbolic_method(receiver, name, arguments)
        return self.call_opaque(get_provenance(callee), arguments)

    def call_method(self, receiver: Value, name: str, arguments: Arguments) -> Value:
        """Call `receiver.name(...)`. A symbolic receiver is not asked for the attribute, which could be a key."""

        def call_alternative(alternative: Value) -> Value:
            if isinstance(alternative, (StateRead, Unknown, Operation)):
                return self._call_symbolic_method(alternative, name, arguments)
            if isinstance(alternative, Setting) and not isinstance(alternative.default, Instance):
                return self._call_symbolic_method(alternative, name, arguments)
            return self.call_value(self.get_attribute(alternative, name, arguments.origin), arguments)

        return self.run_alternatives(receiver, call_alternative)

    def _call_modelled_method(self, receiver: Value, name: str, arguments: Arguments) -> Value:
        match receiver:
            case Record():
                return self.call_record_method(receiver, name, arguments)
            case Collection():
                return self.call_collection_method(receiver, name, arguments)
            case Constant():
                return self.call_text_method(receiver, name, arguments)
            case Function() if name in ("invoke", "ainvoke"):
                return self._invoke_wrapped_function(receiver, arguments)
            case Function() if name.startswith("with_"):
                return receiver
            case Class() if name in ("model_validate", "parse_obj", "model_validate_json"):
                return self.instantiate_class(receiver, Arguments([], {}, arguments.origin, is_open=True))
            case Instance() if name in COPYING_METHODS and not arguments.keywords:
                return Record(
                    self.create_allocation(), slots=dict(receiver.slots), has_attributes=name.endswith("copy")
                )
            case Builder() | CompiledGraph() | LibraryObject():
                return self.call_library_method(receiver, name, arguments)
        return self.call_opaque_method(Provenance.EXTERNAL, name, arguments)

    def _invoke_wrapped_function(self, function: Function, arguments: Arguments) -> Value:
        """Call a function that `@tool` or `RunnableLambda` wraps."""
        if function.binding == "tool":
            return self.call_value(function, Arguments([], {}, arguments.origin, is_open=True))
        return self.call_value(function, Arguments(arguments.positional[:1], {}, arguments.origin))

    def _call_symbolic_method(self, receiver: Value, name: str, arguments: Arguments) -> Value:
        origin, first = arguments.origin, arguments.get(0)
        if name in TEXT_METHODS:
            return self.call_text_method(receiver, name, arguments)
        if name == "get" and first is not None and len(arguments.list_values()) <= 2:
            entry = self.get_item(receiver, first, origin, is_subscript=False)
            return self.apply_default(entry, first, arguments.get(1, "default") or NONE, origin)
        if name in ("items", "keys", "values") and isinstance(receiver, Setting) and self.context.trace is None:
            if isinstance(receiver.default, Record):
                self.context.iterated_settings.append(receiver)
                return self.call_record_method(receiver.default, name, arguments)
        elif name == "copy" and isinstance(receiver, StateRead):
            return self.copy_record(receiver, origin)
        elif name in MUTATING_METHODS:
            self.escape_builders(arguments.list_values(), origin)
            if name in ("pop", "popleft", "popitem", "remove"):
                self.add_failure_point(origin)
            self.mutate_symbolic(receiver)
            return Unknown(max(get_provenance(receiver), Provenance.DERIVED), origin)
        provenance = get_provenance(receiver)
        if provenance is Provenance.DERIVED:
            self.escape_state_contents(receiver)
        if provenance is Provenance.PARAMETER and name in _READ_ONLY_METHODS | {"bind_tools", "with_structured_output"}:
            provenance = Provenance.EXTERNAL
        result = self.call_opaque_method(provenance, name, arguments)
        if isinstance(receiver, Unknown) and (name in INVOKING_METHODS or name.startswith("with_")):
            result.annotation = result.annotation or receiver.annotation
        return result

    def call_opaque_method(self, provenance: Provenance, name: str, arguments: Arguments) -> Unknown:
        result = self.call_opaque(provenance, arguments, is_read_only=name in _READ_ONLY_METHODS)
        if name == "with_structured_output":
            result.annotation = arguments.get(0, "schema")
        return result

    def call_opaque(self, provenance: Provenance, arguments: Arguments, *, is_read_only: bool = False) -> Unknown:
        """Call code that is not read. It may raise, call the functions that it gets, and mutate its arguments."""
        values = arguments.list_values()
        if any(map(self._holds_project_code, values)):
            provenance = Provenance.UNREAD
        for value in values:
            if isinstance(value, Function):
                self._escape_closure(value, arguments.origin)
            elif _is_mutating_method(value):
                self.escape_values([value], arguments.origin)
        if self.context.trace and provenance is Provenance.UNREAD:
            self.context.trace.has_unread_call = True
        callee = getattr(arguments.origin.node, "func", None)
        if getattr(callee, "attr", None) not in _LOGGING_METHODS:
            self.add_failure_point(arguments.origin)
        if provenance is Provenance.EXTERNAL:
            # Third-party code is assumed to mutate only the dicts and builders that it gets directly.
            direct_values = (alternative for value in values for alternative in list_alternatives(value))
            values = [value for value in direct_values if isinstance(value, (Record, Builder))]
        if not is_read_only:
            self.escape_values(values, arguments.origin)
        return Unknown(provenance, arguments.origin)

    def _holds_project_code(self, value: Value) -> bool:
        if isinstance(value, Function):
            return value.binding != "tool"
        return isinstance(value, (Partial, CompiledGraph)) or (
            isinstance(value, LibraryObject) and value.kind in ("Command", "Send")
        )

    # Functions

    def _call_function(self, function: Function, arguments: Arguments) -> Value:
        context = self.context
        if isinstance(function.node, ast.AsyncFunctionDef) and arguments.origin.node is self.discarded_expression:
            return NONE  # a coroutine that is not awaited never runs
        is_recursive = function.node in [frame.function.node for frame in context.frames[-8:] if frame.function]
        is_wrapper = isinstance(function.node, ast.Lambda) or function.node.args.vararg is not None
        is_too_deep = len(context.frames) > _MAX_CALL_DEPTH or (is_recursive and not is_wrapper)
        if is_too_deep or not self._has_fuel_for(function, arguments):
            self._escape_closure(function, arguments.origin)
            return self.call_opaque(Provenance.UNREAD, arguments)
        entry_guard, entry_fuel, pause_count = context.guard, context.fuel, self.count_pauses()
        frame = self.run_function(function, arguments)
        if context.trace is not None and context.fuel <= 0 and entry_fuel > context.reserved_fuel:
            self.exhausting_calls[function] += 1
        if frame.is_generator:
            self.weaken_pauses(pause_count)
            generator = Unknown(Provenance.UNREAD, arguments.origin)
            self.generators[generator] = function
            return generator
        if function.binding == "abstractmethod":
            return Unknown(Provenance.UNREAD, arguments.origin)
        return merge_returns(frame.returns, entry_guard)

    def _has_fuel_for(self, function: Function, arguments: Arguments) -> bool:
        """The last `reserved_fuel` is kept for calls that can change the graph, the update or the routing."""
        context = self.context
        if context.trace is not None and self.exhausting_calls.get(function, 0) >= _MAX_EXHAUSTING_CALLS:
            return False
        if context.fuel > context.reserved_fuel or context.fuel <= 0:
            return context.fuel > 0
        if self.loader.modules[function.scope.source].mentions_langgraph or len(context.frames) <= 2:
            return True
        values = (item for value in arguments.list_values() for item in list_alternatives(value))
        return any(isinstance(item, Builder) or (isinstance(item, Record) and is_state_copy(item)) for item in values)

    def _escape_closure(self, function: Function, origin: Origin) -> None:
        """A function that is not followed can mutate the builders and the local variables that it names."""
        module = self.loader.modules[function.scope.source]
        scope: Scope | None = function.scope
        while scope is not None and not self.is_shared(scope):
            is_local = self.context.trace is not None
            for name in [name for name in module.list_names(function.node) if name in scope.slots]:
                if is_local or isinstance(scope.slots[name], Builder):
                    self.escape_values([scope.slots[name]], origin)
                if is_local and name in module.reassigned_names:
                    self.store_slot(scope, name, Unknown(Provenance.UNREAD))
            scope = scope.parent

    def run_function(self, function: Function, arguments: Arguments) -> Frame:
        """Run the body of `function`, and continue where it returns."""
        context = self.context
        frame = Frame(function)
        if not context.is_live:
            return frame
        entry_guard, raise_count = context.guard, context.raise_count
        scope = Scope(self.create_allocation(), function.scope.source, function.scope)
        scope.slots = self._bind_parameters(function, arguments)
        context.frames.append(frame)
        self.executed_functions.add(function.node)
        if isinstance(function.node, ast.Lambda):
            result, origin = self.evaluate(function.node.body, scope), Origin(scope.source, function.node.body)
        else:
            self.execute_block(function.node.body, scope)
            result, origin = NONE, function.origin
        if context.is_live:
            frame.returns.append(Return(context.guard, result, origin))
        context.frames.pop()
        if context.raise_count == raise_count and frame.returns:
            self.resume_at([entry_guard], entry_guard)
        elif context.trace is None:
            # Builder code that always raises is usually a stub; the code after its call is still read.
            self.resume_at([entry_guard], entry_guard)
        else:
            self.resume_at([exit.guard for exit in frame.returns], entry_guard)
        return frame

    def _bind_parameters(self, function: Function, arguments: Arguments) -> dict[str, Value]:
        signature = function.node.args
        parameters = [*signature.posonlyargs, *signature.args]
        bound = {parameter.arg: value for parameter, value in zip(parameters, arguments.positional, strict=False)}
        keywords = dict(arguments.keywords)
        for parameter in (*parameters[len(bound) :], *signature.kwonlyargs):
            if parameter.arg in keywords:
                bound[parameter.arg] = keywords.pop(parameter.arg)
            else:
                bound[parameter.arg] = self._supply_parameter(function, parameter, arguments.is_open)
        if signature.vararg:
            bound[signature.vararg.arg] = extra = self.make_collection(arguments.positional[len(parameters) :], "tuple")
            if arguments.is_open:
                self.open_collection(extra)
        if signature.kwarg:
            rest = Unknown(Provenance.PARAMETER) if arguments.is_open else ABSENT
            bound[signature.kwarg.arg] = Record(self.create_allocation(), rest, slots=keywords)
        return bound

    def _supply_parameter(self, function: Function, parameter: ast.arg, is_caller_unknown: bool) -> Value:
        origin = Origin(function.scope.source, parameter)
        default = function.defaults.get(parameter.arg)
        if default is not None and not is_caller_unknown:
            return default
        if isinstance(default, (Constant, Collection, Record)) and parameter.arg != "config":
            return Setting(default, parameter.arg, origin)
        if isinstance(default, Setting):
            return default
        return self.make_injected_value(self.evaluate_annotation(parameter.annotation, function.scope), origin)

    def make_injected_value(self, annotation: Value | None, origin: Origin) -> Value:
        """Return the value of a parameter that an unknown caller supplies: an instance of its class, if annotated."""
        if isinstance(annotation, GenericAlias) and annotation.name == "Optional":
            inner = self.make_injected_value(annotation.arguments[0], origin)
            return make_conditional(Unknown(Provenance.PARAMETER, origin), inner, NONE)
        if isinstance(annotation, Class) and len(self.context.frames) < _MAX_CALL_DEPTH // 2:
            bases = set(annotation.list_external_bases())
            if bases <= _MODEL_BASES:
                self.context.frames.append(Frame(None))
                instance = self.instantiate_class(annotation, Arguments([], {}, origin, is_open=True))
                self.context.frames.pop()
                if isinstance(instance, Instance):
                    instance.is_synthetic = True
                    return instance
        is_third_party = isinstance(annotation, External) and annotation.last_name.startswith(("Chat", "BaseChat"))
        return Unknown(Provenance.EXTERNAL if is_third_party else Provenance.PARAMETER, origin, annotation)

    def evaluate_annotation(self, node: ast.expr | None, scope: Scope) -> Value | None:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            try:
                parsed = ast.parse(node.value.strip(), mode="eval").body
            except SyntaxError, RecursionError, MemoryError:
                return Unknown(Provenance.UNREAD)
            for part in ast.walk(parsed):
                ast.copy_location(part, node)
            node = parsed
        return None if node is None else self.evaluate(node, scope)

    # Classes

    def instantiate_class(self, owner: Class, arguments: Arguments) -> Value:
        bases = owner.list_external_bases()
        if any(base.endswith("Enum") for base in bases):
            return self._select_enum_member(owner, arguments)
        if not DICT_BASES.isdisjoint(bases):
            return self.call_external(External("builtins.dict"), arguments)
        if bases in (["Command"], ["Send"]):
            is_open = arguments.is_open or any(isinstance(member, Function) for member in owner.slots.values())
            return self.call_external(External(f"langgraph.{bases[0]}"), replace(arguments, is_open=is_open))
        if "BaseModel" in bases and not all(isinstance(value, Constant) for value in arguments.list_values()):
            self.add_failure_point(arguments.origin)
        instance = Instance(self.create_allocation(), owner)
        ancestors = owner.ancestors
        if (constructor := self.find_member(ancestors, "__init__")) is not None:
            self.call_value(self.bind_member(constructor, instance, arguments.origin), arguments)
        elif any(ancestor.is_dataclass for ancestor in ancestors) or not _MODEL_BASES.isdisjoint(bases):
            self._initialize_fields(instance, arguments, is_configurable="BaseSettings" in bases)
        else:
            self.escape_builders(arguments.list_values(), arguments.origin)
        return instance

    def _select_enum_member(self, owner: Class, arguments: Arguments) -> Value:
        result: Value = ABSENT
        for item in reversed(self.iterate_value(owner)):
            member_value = self.get_attribute(item.value, "value", arguments.origin)
            test = make_operation("==", [arguments.get(0) or NONE, member_value])
            result = item.value if result is ABSENT else make_conditional(test, item.value, result)
        self.add_failure_point(arguments.origin)
        return result

    def _initialize_fields(self, instance: Instance, arguments: Arguments, *, is_configurable: bool) -> None:
        ancestors = instance.type.ancestors
        owners = {name: ancestor for ancestor in reversed(ancestors) for name in ancestor.annotations}
        for index, (name, owner) in enumerate(owners.items()):
            value = arguments.get(index, name)
            if value is None:
                value = self.get_field_default(instance.type, name, arguments.origin)
                if value is None:
                    annotation = self.get_field_annotation(owner, name)
                    value = Unknown(Provenance.PARAMETER, arguments.origin, annotation)
                elif arguments.is_open or is_configurable:
                    value = self._make_field_setting(value, name, arguments.origin)
                elif is_none(value) and "BaseModel" in instance.type.list_external_bases():
                    value = UNSET
            instance.slots[name] = value
        if (initializer := self.find_member(ancestors, "__post_init__")) is not None:
            self.call_value(initializer, Arguments([instance], {}, arguments.origin))

    def _make_field_setting(self, default: Value, name: str, origin: Origin) -> Value:
        if isinstance(default, (Collection, Record)):
            return Setting(default, name, origin)
        return map_alternatives(default, lambda alternative: self.make_setting(alternative, name, origin))

    def get_field_annotation(self, owner: Class, name: str) -> Value | None:
        annotation = owner.annotations[name]
        if isinstance(annotation, ast.AnnAssign):
            return self.evaluate_annotation(annotation.annotation, owner.scope)
        return annotation

    def get_field_default(self, owner: Class, name: str, origin: Origin) -> Value | None:
        """Return the default of a dataclass or pydantic field, plain or in `field()` or `Field()`."""
        default = self.find_member(owner.ancestors, name)
        if not (isinstance(default, LibraryObject) and default.kind == "Field"):
            return default
        if factory := default.arguments.get(None, "default_factory"):
            return self.call_value(factory, Arguments([], {}, origin))
        value = default.arguments.get(0, "default")
        return None if isinstance(value, Constant) and value.value is ... else value


def _is_mutating_method(value: Value) -> bool:
    while isinstance(value, Partial):
        value = value.function
    return isinstance(value, Method) and (isinstance(value.receiver, Builder) or value.name in MUTATING_METHODS)


def merge_returns(returns: list[Return], entry_guard: Guard) -> Value:
    """Return the result of a call as one term. The first of `returns` whose guard holds gives the result."""
    if not returns:
        return Unknown(Provenance.UNREAD)
    result = returns[-1].value
    for exit in reversed(returns[:-1]):
        result = make_conditional(convert_guard(exit.guard, entry_guard), exit.value, result)
    return result
