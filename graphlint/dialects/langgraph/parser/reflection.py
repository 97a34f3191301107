"""Reading a compiled graph that a test has imported. `check` never uses this module.

The object gives the topology and the values of variables. Nodes and routers are still read from their source.
"""

import ast
import builtins
import dataclasses
import enum
import functools
import inspect
import typing
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

from graphlint.model import File, FileAccessError
from graphlint.source import SourceError

from ..syntax.interpreter import Interpreter
from ..syntax.modules import Module, ModuleLoader
from ..syntax.values import (
    Arguments,
    Builder,
    Class,
    CompiledGraph,
    Constant,
    EnumMember,
    EnumText,
    External,
    Function,
    GenericAlias,
    Import,
    Instance,
    LibraryObject,
    Origin,
    Partial,
    Provenance,
    Record,
    Scope,
    Unknown,
    Value,
)
from .program import GraphParser, Program, parse_round_assumptions

_MAX_DEPTH = 12
_MAX_ITEMS = 1_000
_STANDARD_LIBRARY = str(Path(ast.__file__).parent)
_MANAGED_NAMES = {"RemainingStepsManager": "RemainingSteps", "IsLastStepManager": "IsLastStep"}


def reflect_program(file: File, compiled_graph: Any, line: int) -> Program:
    """Return the program of `compiled_graph`. What has no position of its own is placed on `line` of `file`."""
    loader = ModuleLoader(file)
    module = loader.parse_file(file)
    statements = [node for node in module.statements if node.lineno <= line <= (node.end_lineno or 0)]
    origin = Origin(module.source, max(statements, key=lambda node: node.lineno))
    interpreter = Interpreter(loader, {})
    interpreter.main_scope = Scope(interpreter.create_allocation(), module.source)
    graphs: list[CompiledGraph] = []
    reflector = _Reflector(interpreter, origin)
    interpreter.run_builder_code(lambda: graphs.append(reflector.convert_graph(compiled_graph)), origin)
    if not graphs:
        raise next(iter(interpreter.errors.values()))
    definitions = GraphParser(interpreter).parse_builders([graphs[0].compilation.builder])
    assumptions = {source: parse_round_assumptions(source) for source in loader.modules}
    return Program(definitions, list(interpreter.errors.values()), assumptions, loader.modules)


class _Reflector:
    """Converts live objects to abstract values."""

    def __init__(self, interpreter: Interpreter, origin: Origin) -> None:
        self._interpreter, self._origin = interpreter, origin
        self._values: dict[int, tuple[Any, Value]] = {}  # by id; the object is kept so that its id is not reused
        self._depth = 0

    def _cache_value[V: Value](self, live: Any, value: V) -> V:
        self._values[id(live)] = live, value
        return value

    def convert_graph(self, graph: Any) -> CompiledGraph:
        interpreter, source = self._interpreter, graph.builder
        schemas = {"input_schema": source.input_schema, "output_schema": source.output_schema}
        builder = Builder(
            interpreter.create_allocation(), self._convert_arguments([source.state_schema], schemas), "graph"
        )

        def call_builder(method: str, *positional: Any, **keywords: Any) -> Value:
            return interpreter.call_library_method(builder, method, self._convert_arguments(positional, keywords))

        # A node can invoke its own graph, so the graph is remembered before its nodes are converted.
        options = {"interrupt_before": graph.interrupt_before_nodes, "interrupt_after": graph.interrupt_after_nodes}
        name = "graph" if graph.name == "LangGraph" else graph.name
        result = call_builder("compile", checkpointer=graph.checkpointer and True, name=name, **options)
        if limit := (graph.config or {}).get("recursion_limit"):
            arguments = self._convert_arguments([], {"recursion_limit": limit})
            result = interpreter.call_library_method(result, "with_config", arguments)
        assert isinstance(result, CompiledGraph)
        self._cache_value(graph, result)
        nodes = {key: spec for key, spec in source.nodes.items() if key in graph.nodes}
        for key, spec in nodes.items():
            if not getattr(spec, "is_error_handler", False):
                handler = nodes.get(getattr(spec, "error_handler_node", None))
                options = {"defer": spec.defer, "input_schema": spec.input_schema, "destinations": spec.ends or None}
                call_builder("add_node", key, spec.runnable, error_handler=handler and handler.runnable, **options)
        for start, end in sorted(source.edges):
            call_builder("add_edge", start, end)
        for starts, end in sorted(source.waiting_edges):
            call_builder("add_edge", list(starts), end)
        for start, branches in source.branches.items():
            for branch in branches.values():
                call_builder("add_conditional_edges", start, branch.path, branch.ends)
        result.compilation.call_count = len(builder.calls)
        return result

    def _convert_arguments(self, positional: Any, keywords: dict[str, Any]) -> Arguments:
        converted = {name: self.convert_object(value) for name, value in keywords.items()}
        return Arguments(list(map(self.convert_object, positional)), converted, self._origin)

    def convert_object(self, live: Any) -> Value:
        if isinstance(live, enum.Enum):
            return Constant(_convert_enum_member(live), self._origin)
        if live is None or type(live) in (str, int, float, bool):
            return Constant(live, self._origin)
        if id(live) in self._values:
            return self._values[id(live)][1]
        if self._depth > _MAX_DEPTH:
            return Unknown(Provenance.UNREAD)
        self._depth += 1
        value = self._convert_callable(live) or self._convert_type(live) or self._convert_data(live)
        self._depth -= 1
        return self._cache_value(live, value)

    def _convert_callable(self, live: Any) -> Value | None:
        class_names = {base.__name__ for base in type(live).__mro__ if base.__module__.startswith("lang")}
        if "CompiledStateGraph" in class_names:
            depth, self._depth = self._depth, 0
            graph = self.convert_graph(live)
            self._depth = depth
            return graph
        if "ToolNode" in class_names:
            options = {"messages_key": getattr(live, "_messages_key", "messages")}
            return LibraryObject("ToolNode", self._convert_arguments([list(live.tools_by_name.values())], options))
        if "BaseTool" in class_names:
            tool = self.convert_object(getattr(live, "func", None) or getattr(live, "coroutine", None))
            is_function = isinstance(tool, Function)
            return dataclasses.replace(tool, binding="tool") if is_function else self._make_unknown(live)  # type: ignore[type-var]
        if class_names & {"RunnableCallable", "RunnableLambda"}:
            return self.convert_object(getattr(live, "func", None) or live.afunc)
        if class_names & {"RunnableSequence", "RunnableBindingBase", "RunnableWithFallbacks"}:
            return Unknown(Provenance.UNREAD)
        if isinstance(live, functools.partial):
            arguments = self._convert_arguments(live.args, live.keywords)
            return Partial(self.convert_object(live.func), arguments.positional, arguments.keywords)
        if isinstance(live, MethodType) and isinstance(function := self.convert_object(live.__func__), Function):
            return Partial(function, [self.convert_object(live.__self__)], {}, is_bound_method=True)
        if isinstance(live, (staticmethod, classmethod, property)):
            member = self.convert_object(live.fget if isinstance(live, property) else live.__func__)
            return dataclasses.replace(member, binding=type(live).__name__) if isinstance(member, Function) else member
        return self._convert_function(live) if isinstance(live, FunctionType) else None

    def _find_module(self, path: str | None) -> Module | None:
        """Return the parsed module at `path`, if it is part of the project and not an installed package."""
        if path is None or "site-packages" in Path(path).parts or not Path(path).is_absolute():
            return None
        loader = self._interpreter.loader
        try:
            return loader.parse_file(loader.file.follow(path))
        except FileAccessError, SourceError:
            return None

    def _convert_function(self, live: FunctionType) -> Value:
        code = live.__code__
        module = self._find_module(code.co_filename)
        if module is None and hasattr(live, "__wrapped__"):
            return self.convert_object(live.__wrapped__)
        nodes = [node for node in ast.walk(module.tree) if _defines_code(node, code)] if module else []
        if module is None or len(nodes) != 1:
            is_installed = "site-packages" in code.co_filename or code.co_filename.startswith(_STANDARD_LIBRARY)
            return External(f"{live.__module__}.{live.__name__}") if is_installed else Unknown(Provenance.UNREAD)
        node = nodes[0]
        assert isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda))
        scope = Scope(self._interpreter.create_allocation(), module.source)
        function = self._cache_value(live, Function(node, scope, live.__name__, {}))
        variables = inspect.getclosurevars(live).nonlocals
        for name in sorted({item.id for item in ast.walk(node) if isinstance(item, ast.Name)}):
            if name in variables or name in live.__globals__:
                scope.slots[name] = self.convert_object(variables.get(name, live.__globals__.get(name)))
        for parameter in inspect.signature(live, follow_wrapped=False).parameters.values():
            if parameter.default is not parameter.empty:
                function.defaults[parameter.name] = self.convert_object(parameter.default)
        return function

    def _convert_type(self, live: Any) -> Value | None:
        if (generic := typing.get_origin(live)) is not None:
            arguments = typing.get_args(live)
            if managed_name := _MANAGED_NAMES.get(getattr(arguments[-1], "__name__", "")) if arguments else None:
                return External(f"langgraph.managed.{managed_name}")
            return GenericAlias(getattr(generic, "__name__", ""), tuple(map(self.convert_object, arguments)))
        if isinstance(live, ModuleType):
            is_project = self._find_module(getattr(live, "__file__", None)) is not None
            return (
                self._interpreter.resolve_import(Import(live.__name__, 0, None, self._origin))
                if is_project
                else External(live.__name__)
            )
        if not isinstance(live, type):
            return None
        try:
            module = self._find_module(inspect.getsourcefile(live))
        except TypeError, OSError:
            module = None
        if module is None and not _has_required_keys(live):
            return External(f"{live.__module__}.{live.__name__}")
        return self._convert_class(live, module)

    def _convert_class(self, live: type, module: Module | None) -> Class:
        interpreter = self._interpreter
        scope = Scope(interpreter.create_allocation(), module.source if module else self._origin.source)
        owner = self._cache_value(live, Class(interpreter.create_allocation(), live.__name__, [], scope, self._origin))
        owner.is_dataclass = dataclasses.is_dataclass(live)
        if _has_required_keys(live):
            owner.bases = [External("typing.TypedDict")]
        else:
            owner.bases = list(map(self.convert_object, live.__bases__))
            members = {name: member for name, member in vars(live).items() if callable(member) or name[0] != "_"}
            owner.slots = {name: self.convert_object(member) for name, member in members.items()}
        try:
            hints = typing.get_type_hints(live, include_extras=True)
        except NameError:
            hints = {}
            owner.bases.append(Unknown(Provenance.UNREAD))
        owner.annotations = {name: self.convert_object(hint) for name, hint in hints.items()}
        for name, field in getattr(live, "model_fields", {}).items():
            if not field.is_required() and field.default_factory is None:
                owner.slots[name] = self.convert_object(field.default)
        return owner

    def _convert_data(self, live: Any) -> Value:
        interpreter = self._interpreter
        if type(live) in (list, tuple) and len(live) <= _MAX_ITEMS:
            return interpreter.make_collection(map(self.convert_object, live), type(live).__name__)
        if type(live) is dict and len(live) <= _MAX_ITEMS:
            keys = [key if not isinstance(key, enum.Enum) else _convert_enum_member(key) for key in live]
            record = Record(interpreter.create_allocation(), key_origins=dict.fromkeys(keys, self._origin))
            record.slots = dict(zip(keys, map(self.convert_object, live.values()), strict=True))
            return record
        if inspect.isbuiltin(live):
            return External(f"{live.__module__ or builtins.__name__}.{live.__name__}")
        if isinstance(live, typing._SpecialForm):
            return External(repr(live))
        owner = self.convert_object(type(live))
        if not isinstance(owner, Class) or not hasattr(live, "__dict__"):
            return self._make_unknown(live)
        instance = self._cache_value(live, Instance(interpreter.create_allocation(), owner))
        instance.slots = {name: self.convert_object(value) for name, value in vars(live).items()}
        return instance

    def _make_unknown(self, live: Any) -> Unknown:
        is_third_party = isinstance(self.convert_object(type(live)), External) and type(live).__module__ != "builtins"
        return Unknown(Provenance.EXTERNAL if is_third_party else Provenance.UNREAD)


def _has_required_keys(live: type) -> bool:
    """Return whether `live` is a `TypedDict`, of `typing` or of `typing_extensions`."""
    return hasattr(live, "__required_keys__")


def _defines_code(node: ast.AST, code: Any) -> bool:
    if isinstance(node, ast.Lambda):
        body_position = node.body.lineno, node.body.end_lineno, node.body.col_offset, node.body.end_col_offset
        is_on_line = code.co_name == "<lambda>" and node.lineno == code.co_firstlineno
        columns = [(line, column) for line, _, column, end in code.co_positions() if line and end]
        start, stop = (body_position[0], body_position[2]), (body_position[1] or 0, body_position[3] or 0)
        return is_on_line and any(start <= position <= stop for position in columns)
    if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) or node.name != code.co_name:
        return False
    return bool(min(item.lineno for item in (node, *node.decorator_list)) == code.co_firstlineno)


def _convert_enum_member(member: enum.Enum) -> Any:
    if not isinstance(member, str):
        return member.value if isinstance(member, int) else EnumMember(type(member).__name__, member.name, member.value)
    text = EnumText(member.value)
    text.name, text.formats_as_value = member.name, isinstance(member, enum.StrEnum)
    return text
