"""Models of the builtins, the standard library functions and the LangGraph API that the analysis depends on."""

import ast
from abc import ABC
from itertools import pairwise

from .calls import INVOKING_METHODS, CallModel
from .core import MAX_COLLECTION_LENGTH, AgentCall, Pause
from .terms import get_text, is_number, list_alternatives, make_conditional, make_operation, map_alternatives
from .values import (
    ABSENT,
    END,
    NONE,
    START,
    TRUE,
    Arguments,
    Builder,
    BuilderCall,
    Class,
    Collection,
    Compilation,
    CompiledGraph,
    Constant,
    External,
    Function,
    Instance,
    Invocation,
    Item,
    LibraryObject,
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

_LANGGRAPH_CONSTANTS = {"START": START, "END": END, "PARENT": "__parent__"}
_LIBRARY_KINDS = {
    **{name: name for name in ("Command", "Send", "Overwrite", "ToolNode")},
    **dict.fromkeys(("create_react_agent", "create_agent"), "agent"),
}
_READ_ONLY_FUNCTIONS = frozenset({"print", "pprint", "repr", "type", "id", "callable", "dumps", "fields", "display"})
_INSPECTING_BUILDER_METHODS = frozenset({"validate"})


def make_external(name: str, origin: Origin | None) -> Value:
    """Return the third-party object `name`, as a constant if it is one of LangGraph's."""
    last_name = name.rpartition(".")[2]
    if name.startswith("langgraph.") and last_name in _LANGGRAPH_CONSTANTS:
        return Constant(_LANGGRAPH_CONSTANTS[last_name])
    return Constant(False, origin) if name == "typing.TYPE_CHECKING" else External(name)


class LibraryModel(CallModel, ABC):
    assignment_name = ""  # the variable that the current statement assigns, which names a graph

    def call_external(self, callee: External, arguments: Arguments) -> Value:
        package, name = callee.name.partition(".")[0], callee.last_name
        result = None
        if package == "builtins":
            result = self._call_builtin(name, arguments) or self._call_iteration_builtin(name, arguments)
        elif package.startswith(("langgraph", "langchain")):
            result = self._call_langgraph(name, arguments)
        result = result or self._call_standard_function(callee.name, arguments)
        if result is not None:
            return result
        if name in _READ_ONLY_FUNCTIONS:
            return Unknown(Provenance.DERIVED, arguments.origin)
        if package == "builtins" and name not in ("open", "exec", "eval", "__import__", "globals", "locals", "vars"):
            return self.call_opaque(Provenance.DERIVED, arguments, is_read_only=True)
        is_dynamic = (package == "builtins" and name != "open") or package == "importlib"
        provenance = Provenance.UNREAD if is_dynamic else Provenance.EXTERNAL
        if name in ("exec", "eval", "globals", "locals") and self.context.trace is None:
            self.escape_values(self.builders, arguments.origin)
        return self.call_opaque_method(provenance, name, arguments)

    # Python

    def _call_builtin(self, name: str, arguments: Arguments) -> Value | None:
        origin = arguments.origin
        if name == "dict":
            record = Record(self.create_allocation())
            for source in arguments.positional:
                self.update_record(record, source, origin)
            self.update_from_keywords(record, arguments)
            return record
        if name == "input":
            return self._record_pause(origin, is_interrupt=False)
        if name in ("exit", "quit"):
            self.raise_exception()
            return NONE
        match name, arguments.positional:
            case "len", [value]:
                values = self.list_certain_values(value)
                if values is not None and getattr(value, "kind", "") != "set":
                    return Constant(len(values), origin, is_computed=True)
                is_mutable = any(isinstance(item, (Collection, Record)) for item in list_alternatives(value))
                return Unknown(Provenance.DERIVED, origin) if is_mutable else make_operation("len", [value], origin)
            case "bool", [value]:
                return make_operation("bool", [self.get_truth(value)], origin)
            case "str", [value]:
                return make_operation("concat", [value], origin)
            case ("int" | "float" | "abs", [_]) | ("min" | "max", [_, _, *_]) if not arguments.keywords:
                self._add_conversion_failure(arguments)
                return make_operation(name, arguments.positional, origin)
            case "getattr", [target, key, *defaults]:
                return self.run_alternatives(
                    key, lambda item: self._get_named_attribute(target, item, defaults, origin)
                )
            case "hasattr", [Record(has_attributes=True) as target, key]:
                return self.test_membership(key, target, origin)
            case "setattr", [target, Constant(str(attribute)), value]:
                self.set_attribute(target, attribute, value, origin)
                return NONE
            case "setattr", [target, _, value]:
                self.escape_values([target, value], origin)
                if isinstance(target, Instance):
                    for key, old in list(target.slots.items()):
                        self.store_slot(target, key, self.make_setting(old, key, origin))
                return NONE
            case "isinstance", [Record(has_attributes=False), External("builtins.dict")]:
                return TRUE
            case "isinstance" | "hasattr", [value, kind]:
                return Operation(name, (value, kind), origin)
        return None

    def _add_conversion_failure(self, arguments: Arguments) -> None:
        """A state value is taken to be a number, unless a handler shows that the author expects otherwise."""
        first = arguments.positional[0]
        is_number_assumed = any(isinstance(value, (StateRead, Constant, Setting)) for value in arguments.positional)
        is_number_assumed |= isinstance(first, Operation) and isinstance(first.operands[0], StateRead)
        is_expected = any(handler.names_value_error or handler.expects_state_error for handler in self.context.handlers)
        if is_expected or not is_number_assumed:
            self.add_failure_point(arguments.origin)

    def _get_named_attribute(self, target: Value, key: Value, defaults: list[Value], origin: Origin) -> Value:
        name = get_text(key)
        if name is None:
            self.escape_builders([target], origin)
            return Unknown(Provenance.UNREAD, origin)
        value = self.get_attribute(target, name, origin)
        if not defaults:
            return value
        if isinstance(value, Unknown) and value.missing_attribute:
            return defaults[0]
        return self.apply_default(value, key, defaults[0], origin)

    def _call_iteration_builtin(self, name: str, arguments: Arguments) -> Value | None:
        if name in ("list", "tuple", "set", "frozenset", "sorted"):
            items = [item for value in arguments.positional[:1] for item in self.iterate_value(value)]
            if name in ("list", "tuple"):
                return Collection(self.create_allocation(), items, name, arguments.origin)
            texts = [get_text(item.value) if item.is_present is TRUE else None for item in items]
            if None in texts or arguments.keywords:
                return self.make_collection([]) if not items else self._make_unordered(items)
            distinct_texts = texts if name == "sorted" else dict.fromkeys(texts)
            by_text = {get_text(item.value): item.value for item in items}
            return self.make_collection(by_text[text] for text in sorted(map(str, distinct_texts)))
        if name == "range":
            bounds = [self._assume_default(value) for value in arguments.positional]
            numbers = [bound.value for bound in bounds if isinstance(bound, Constant) and type(bound.value) is int]
            if (
                not 1 <= len(numbers) == len(bounds) <= 3
                or numbers[2:] == [0]
                or range(*numbers)[MAX_COLLECTION_LENGTH:]
            ):
                return Unknown(Provenance.DERIVED, arguments.origin)
            self.context.fuel -= len(range(*numbers)) // 4
            return self.make_collection(Constant(number, is_computed=True) for number in range(*numbers))
        if name not in ("zip", "enumerate", "reversed", "pairwise") or not arguments.positional:
            return None
        iterables = arguments.positional if name == "zip" else arguments.positional[:1]
        columns = [self.list_certain_values(self._call_builtin_list(value, arguments.origin)) for value in iterables]
        known_columns = [column for column in columns if column is not None]
        start = arguments.get(1, "start") if name == "enumerate" else None
        if len(known_columns) < len(columns) or not (start is None or is_number(start)):
            return Unknown(Provenance.UNREAD if known_columns else Provenance.DERIVED, arguments.origin)
        if name == "reversed":
            return self.make_collection(reversed(known_columns[0]))
        if name == "enumerate":
            offset = start.value if isinstance(start, Constant) else 0
            known_columns.insert(0, [Constant(offset + index, None, True) for index in range(len(known_columns[0]))])
        rows = pairwise(known_columns[0]) if name == "pairwise" else zip(*known_columns, strict=False)
        return self.make_collection(self.make_collection(row, "tuple") for row in rows)

    def _call_builtin_list(self, value: Value, origin: Origin) -> Collection:
        return Collection(self.create_allocation(), self.iterate_value(value), origin=origin)

    def _make_unordered(self, items: list[Item]) -> Collection:
        uncertain_items = [item._replace(is_present=Unknown(Provenance.DERIVED), is_repeated=True) for item in items]
        return Collection(self.create_allocation(), uncertain_items)

    def _assume_default(self, value: Value) -> Value:
        if isinstance(value, Setting) and self.context.trace is None:
            self.context.iterated_settings.append(value)
            return value.default
        return value

    def _call_standard_function(self, name: str, arguments: Arguments) -> Value | None:
        origin = arguments.origin
        match name, arguments.positional:
            case "typing.cast" | "typing_extensions.cast", [_, value]:
                return value
            case "functools.partial", [function, *leading]:
                return Partial(function, leading, arguments.keywords)
            case "functools.wraps", [_]:
                return LibraryObject("wraps", arguments)
            case "asyncio.run" | "asyncio.wait_for" | "asyncio.create_task", [value, *_]:
                return value
            case "asyncio.to_thread", [function, *others]:
                return self.call_value(function, Arguments(others, arguments.keywords, origin))
            case "copy.copy" | "copy.deepcopy" | "dataclasses.asdict" | "dataclasses.replace", [Record() as source]:
                copy = self.copy_record(source, origin)
                copy.has_attributes &= name != "dataclasses.asdict"
                if name == "copy.deepcopy":
                    self._detach_nested_values(source)
                self.update_from_keywords(copy, arguments)
                return copy
            case "itertools.pairwise", [_]:
                return self._call_iteration_builtin("pairwise", arguments)
            case "os.getenv" | "os.environ.get", [Constant(str(variable)), *_]:
                default = arguments.get(1, "default") or NONE
                return Setting(default, variable, origin) if isinstance(default, Constant) else None
            case "dataclasses.field" | "pydantic.Field" | "pydantic.v1.Field" | "langchain_core.pydantic_v1.Field", _:
                return LibraryObject("Field", arguments)
            case "typing.TypedDict" | "typing_extensions.TypedDict", [Constant(str(title)), Record() as fields]:
                scope = Scope(self.create_allocation(), origin.source)
                return Class(self.create_allocation(), title, [External(name)], scope, origin, dict(fields.slots))
            case "sys.exit", _:
                self.raise_exception()
                return NONE
        return None

    def _detach_nested_values(self, source: Record) -> None:
        """A write nested in a deep copy of the state looks like a write in place, so nested keys become unknown."""
        if self.context.trace and source.rest is not ABSENT:
            self.context.trace.has_deep_copy = True

    # LangGraph

    def _call_langgraph(self, name: str, arguments: Arguments) -> Value | None:
        first = arguments.get(0, "func")
        if name == "StateGraph":
            function = self.context.frames[-1].function
            title = function.name if function else self.assignment_name
            if function and function.owner and title.startswith("_"):
                title = function.owner.name
            builder = Builder(self.create_allocation(), arguments, title)
            if self.context.trace is None:
                self.builders.append(builder)
            return builder
        if name in _LIBRARY_KINDS:
            result = LibraryObject(_LIBRARY_KINDS[name], self._snapshot_arguments(arguments))
            if self.context.trace and self.context.is_live and (name == "Send" or "goto" in arguments.keywords):
                self.context.trace.routing_objects.append(result)
            return result
        if name == "interrupt":
            return self._record_pause(arguments.origin, is_interrupt=True)
        if name == "RunnableConfig":
            return self._call_builtin("dict", arguments)
        if name == "tools_condition":
            calls_tools = Unknown(Provenance.EXTERNAL, arguments.origin)
            return make_conditional(calls_tools, Constant("tools"), Constant(END))
        if name in ("RunnableLambda", "RunnableCallable") and isinstance(first, (Function, Partial)):
            return LibraryObject("runnable", arguments)
        if name in ("tool", "from_function", "Tool", "StructuredTool"):
            function_value = next((value for value in arguments.list_values() if isinstance(value, Function)), None)
            if function_value is None:
                return External("langchain_core.tools.tool") if name == "tool" else None
            tool_name = get_text(arguments.get(0, "name")) or function_value.name
            return Function(function_value.node, function_value.scope, tool_name, function_value.defaults, "tool")
        return None

    def _record_pause(self, origin: Origin, *, is_interrupt: bool) -> Value:
        context = self.context
        if context.trace and context.is_live:
            swallowing_origins = [handler.swallowing_origin for handler in context.handlers if is_interrupt]
            swallowing_origin = next(filter(None, reversed(swallowing_origins)), None)
            context.trace.pauses.append(Pause(self.get_condition(), origin, is_interrupt, swallowing_origin))
            if swallowing_origin:
                self.raise_exception()
            elif is_interrupt and any(handler.can_swallow_interrupt for handler in context.handlers):
                self.weaken_pauses(self.count_pauses() - 1)
                self.add_failure_point(origin)
        return Unknown(Provenance.EXTERNAL, origin)

    def _snapshot_arguments(self, arguments: Arguments) -> Arguments:
        """Copy the containers among `arguments`, so that later mutation does not change what was passed."""

        def copy_container(value: Value) -> Value:
            if isinstance(value, Collection):
                items = self.list_items(value)
                if self.is_in_loop(value) and value.kind != "tuple":
                    items.append(Item(Unknown(Provenance.DERIVED), Unknown(Provenance.DERIVED), is_repeated=True))
                return Collection(self.create_allocation(), items, value.kind, value.origin)
            if isinstance(value, Record) and self.context.trace is None:
                return self.copy_record(value, arguments.origin)
            return value

        positional = [map_alternatives(value, copy_container) for value in arguments.positional]
        keywords = {name: map_alternatives(value, copy_container) for name, value in arguments.keywords.items()}
        return Arguments(positional, keywords, arguments.origin, arguments.is_open)

    def call_library_method(self, receiver: Value, name: str, arguments: Arguments) -> Value:
        if isinstance(receiver, Builder):
            return self._call_builder_method(receiver, name, arguments)
        if isinstance(receiver, CompiledGraph):
            return self._call_graph_method(receiver, name, arguments)
        assert isinstance(receiver, LibraryObject)
        first = arguments.get(0)
        if receiver.kind == "wraps" and isinstance(first, Function):
            wrapped = receiver.arguments.positional[0]
            wrapped = wrapped.function if isinstance(wrapped, Partial) else wrapped
            if isinstance(wrapped, Function):
                first.name, first.wrapped = wrapped.name, wrapped.wrapped or wrapped
            return first
        if name.startswith("with_"):
            return receiver
        if receiver.kind == "runnable" and name in ("invoke", "ainvoke"):
            function = receiver.arguments.get(0, "func") or NONE
            return self.call_value(function, Arguments(arguments.positional[:1], {}, arguments.origin))
        if receiver.kind == "agent" and name in INVOKING_METHODS and self.context.trace:
            self.context.trace.agent_calls.append(AgentCall(receiver, arguments.origin, bool(self.context.loops)))
        return self.call_opaque(Provenance.EXTERNAL, arguments, is_read_only=True)

    def _call_builder_method(self, builder: Builder, name: str, arguments: Arguments) -> Value:
        context = self.context
        arguments = self._snapshot_arguments(arguments)
        if name == "compile":
            title = get_text(arguments.keywords.get("name")) or ""
            if not title and len(context.frames) == 1:
                title = self.assignment_name
            global_values = dict(self.main_scope.slots)
            compilation = Compilation(builder, len(builder.calls), arguments, context.guard, global_values, title)
            if context.is_live and not self.is_shared(builder):
                builder.compilations.append(compilation)
            return CompiledGraph(compilation)
        if name in _INSPECTING_BUILDER_METHODS or not context.is_live:
            return builder
        if self.is_in_loop(builder) or self.is_shared(builder):
            self.escape_values([builder], arguments.origin)
        else:
            builder.calls.append(BuilderCall(name, arguments, context.guard))
            if context.iteration_indices:
                builder.assumed_settings += context.iterated_settings
        return builder

    def _call_graph_method(self, graph: CompiledGraph, name: str, arguments: Arguments) -> Value:
        arguments = self._snapshot_arguments(arguments)
        if name == "with_config":
            self._record_overrides(arguments.get(0, "config"), arguments.keywords.get("configurable"))
            graph.compilation.configurations.append(arguments)
            return CompiledGraph(graph.compilation, (*graph.configurations, arguments))
        if name in ("with_retry", "with_fallbacks", "with_types", "with_listeners"):
            return graph
        if name in ("update_state", "aupdate_state"):
            graph.compilation.state_updates.append(arguments.get(1, "values") or NONE)
        if name not in INVOKING_METHODS:
            return Unknown(Provenance.EXTERNAL, arguments.origin)
        self._record_overrides(arguments.get(1, "config"), arguments.keywords.get("context"))
        self.invocation_nodes.add(arguments.origin.node)
        invocation = Invocation(graph, name, arguments, bool(self.context.loops) or name.endswith("batch"))
        trace = self.context.trace
        if self.context.is_live:
            (trace.invocations if trace else graph.compilation.invocations).append(invocation)
            if trace is None:
                graph.compilation.invoked_global_values.append(dict(self.main_scope.slots))
        self.add_failure_point(arguments.origin)
        return Unknown(Provenance.EXTERNAL, arguments.origin)

    def _record_overrides(self, config: Value | None, context: Value | None) -> None:
        """Record the fields of `context`, of `config` and of its 'configurable' entry."""
        containers = [*list_alternatives(config or NONE), *list_alternatives(context or NONE)]
        nested = [item.slots.get("configurable", NONE) for item in containers if isinstance(item, Record)]
        for container in (*containers, *(item for value in nested for item in list_alternatives(value))):
            for name, value in container.slots.items() if isinstance(container, (Record, Instance)) else ():
                self.overrides.setdefault(name, []).append(value)

    def apply_decorator(self, decorator: Value, target: Value, origin: Origin) -> Value:
        """Return the decorated `target`. A third-party decorator is assumed to keep the behaviour of a function."""
        name = decorator.last_name if isinstance(decorator, External) else ""
        if isinstance(target, Class):
            callee = origin.node.func if isinstance(origin.node, ast.Call) else origin.node
            target.is_dataclass |= ast.unparse(callee).endswith(("dataclass", "define"))
            return target
        if isinstance(target, Function) and name in ("staticmethod", "classmethod", "property", "abstractmethod"):
            target.binding = name
        elif isinstance(target, Function) and name == "cached_property":
            target.binding = "property"
        elif any(keyword.arg == "retry_error_callback" for keyword in getattr(origin.node, "keywords", ())):
            # With this argument, tenacity returns the result of the callback in place of that of the function.
            return make_conditional(Unknown(Provenance.DERIVED), target, Unknown(Provenance.UNREAD, origin))
        elif name == "tool" or not self._is_third_party(decorator):
            return self.call_value(decorator, Arguments([target], {}, origin))
        return target

    def _is_third_party(self, decorator: Value) -> bool:
        while isinstance(decorator, Operation):
            decorator = decorator.operands[0]
        if isinstance(decorator, Unknown):
            return decorator.provenance is not Provenance.UNREAD or decorator.origin is not None
        return isinstance(decorator, External)
