"""Running the functions of a module that build or invoke a graph, when its top level does not call them."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..detection import find_constructor_names
from ..syntax.interpreter import Interpreter
from ..syntax.modules import Module
from ..syntax.values import Arguments, Builder, Class, Function, Instance, Origin, Scope, Value

_MAX_CALLER_DEPTH = 3
_CONFIGURED_CALL = re.compile(r"\brecursion_limit\b|\bresume\s*=|\.compile\(|\.a?(?:invoke|stream)\(")
type FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


class _Definition(NamedTuple):
    """A top-level function, or a method of a top-level class."""

    node: FunctionNode
    class_name: str | None
    text: str


def find_constructor_calls(module: Module) -> list[ast.Call]:
    """Return the calls of `StateGraph` in `module`, in source order."""
    names = find_constructor_names(module.source.text)
    pattern = re.compile("|".join(map(re.escape, {"StateGraph", *names})))
    source = module.source
    lines = {source.get_position(match.start())[0] for match in pattern.finditer(source.text)}
    calls = {}
    for statement in module.statements:
        if hasattr(statement, "body") or lines.isdisjoint(range(statement.lineno, (statement.end_lineno or 0) + 1)):
            continue
        for node in ast.walk(statement):
            callee = node.func if isinstance(node, ast.Call) else None
            callee = callee.value if isinstance(callee, ast.Subscript) else callee
            is_constructor = getattr(callee, "id", None) in names or getattr(callee, "attr", None) == "StateGraph"
            if isinstance(node, ast.Call) and is_constructor:
                calls[node.lineno, node.col_offset] = node
    return [calls[position] for position in sorted(calls)]


class EntryPointRunner:
    def __init__(self, interpreter: Interpreter, module: Module, scope: Scope) -> None:
        self._interpreter, self._module, self._scope = interpreter, module, scope
        self._definitions = list(self._list_definitions())
        self._executed: set[FunctionNode] = set()
        self._instances: dict[Class, Value] = {}

    def _list_definitions(self) -> Iterator[_Definition]:
        source = self._module.source
        for statement in self._module.tree.body:
            is_class = isinstance(statement, ast.ClassDef)
            for node in statement.body if isinstance(statement, ast.ClassDef) else [statement]:
                if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                    text = source.text[
                        source.line_starts[node.lineno - 1] : source.get_line_span(node.end_lineno or 1).end
                    ]
                    yield _Definition(node, getattr(statement, "name", None) if is_class else None, text)

    def run_entry_points(self, constructor_calls: list[ast.Call]) -> None:
        """Reach each of `constructor_calls` from its outermost caller, which passes the real arguments."""
        for call in constructor_calls:
            if self._has_builder(call):
                continue
            for definition in reversed(self._list_callers(self._list_enclosing(call))):
                if not self._has_builder(call):
                    self._run_definition(definition)
            if not self._has_builder(call):
                self._run_nested_function(call)
        for definition in self._list_factory_callers(constructor_calls):
            if definition.node not in self._interpreter.executed_functions and not _receives_state(definition):
                self._run_definition(definition)
        for definition in self._definitions:
            if self._can_use_graph(definition):
                self._run_definition(definition)

    def _list_enclosing(self, call: ast.Call) -> list[_Definition]:
        return [item for item in self._definitions if item.node.lineno <= call.lineno <= (item.node.end_lineno or 0)]

    def _list_factory_callers(self, constructor_calls: list[ast.Call]) -> list[_Definition]:
        """Return the functions that pass arguments to a function that builds a graph. Each can get another graph."""
        names = {item.node.name for call in constructor_calls for item in self._list_enclosing(call)}
        pattern = re.compile("|".join(rf"(?<!def )\b{name}\([^)]" for name in sorted(names)) or "(?!)")
        return [item for item in self._definitions if pattern.search(item.text)]

    def _has_builder(self, call: ast.Call) -> bool:
        return any(builder.arguments.origin.node is call for builder in self._interpreter.builders)

    def _list_callers(self, definitions: list[_Definition]) -> list[_Definition]:
        """Return `definitions` and then the functions that name them, nearest first."""
        callers = {definition.node: definition for definition in definitions}
        for _ in range(_MAX_CALLER_DEPTH):
            names = {item.class_name if item.node.name == "__init__" else item.node.name for item in callers.values()}
            pattern = re.compile("|".join(rf"(?<!def )\b{name}\(" for name in names) or "(?!)")
            callers |= {item.node: item for item in self._definitions if pattern.search(item.text)}
        return list(callers.values())

    def _can_use_graph(self, definition: _Definition) -> bool:
        """Return whether `definition` could compile or invoke a graph, and is not itself a node or router."""
        if definition.node in self._interpreter.executed_functions or not _CONFIGURED_CALL.search(definition.text):
            return False
        return not _receives_state(definition) or "recursion_limit" in definition.text

    def _run_definition(self, definition: _Definition) -> None:
        if definition.node in self._executed:
            return
        self._executed.add(definition.node)
        interpreter, origin = self._interpreter, Origin(self._module.source, definition.node)

        def call_definition() -> None:
            arguments = Arguments([], {}, origin, is_open=True)
            owner = self._scope.slots.get(definition.class_name)
            if not isinstance(owner, Class):
                interpreter.call_value(interpreter.define_function(definition.node, self._scope), arguments)
                return
            builder_count = len(interpreter.builders)
            instance = self._get_instance(owner, origin)
            member = owner.slots.get(definition.node.name)
            is_done = definition.node in interpreter.executed_functions and len(interpreter.builders) > builder_count
            if definition.node.name != "__init__" and isinstance(member, Function) and not is_done:
                bound = interpreter.bind_member(member, instance, origin)
                if member.binding != "property":
                    interpreter.call_value(bound, arguments)

        interpreter.run_builder_code(call_definition, origin)

    def _get_instance(self, owner: Class, origin: Origin) -> Value:
        if owner not in self._instances:
            instance = self._interpreter.instantiate_class(owner, Arguments([], {}, origin, is_open=True))
            if isinstance(instance, Instance):
                instance.is_synthetic = True
            self._instances[owner] = instance
        return self._instances[owner]

    def _run_nested_function(self, call: ast.Call) -> None:
        """Run the innermost function around `call`, if it was defined but never called."""
        functions = [
            function
            for function in self._interpreter.defined_functions
            if function.scope.source is self._module.source
            and function.node.lineno <= call.lineno <= (function.node.end_lineno or 0)
        ]
        if functions:
            function = max(reversed(functions), key=lambda function: function.node.lineno)
            arguments = Arguments([], {}, function.origin, is_open=True)
            self._interpreter.run_builder_code(
                lambda: self._interpreter.call_value(function, arguments), function.origin
            )


def _receives_state(definition: _Definition) -> bool:
    return any("state" in argument.arg for argument in definition.node.args.args[:2])


def list_builders(interpreter: Interpreter, module: Module) -> list[Builder]:
    return [builder for builder in interpreter.builders if builder.arguments.origin.source is module.source]
