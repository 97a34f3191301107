"""Summaries of nodes and routers."""

import ast
from dataclasses import replace
from typing import NamedTuple

from ..model import Body, GraphDefinition, Schema
from ..syntax.core import AgentCall, Pause, Return, Trace
from ..syntax.interpreter import Interpreter
from ..syntax.terms import get_provenance, get_text, list_alternatives, make_conditional
from ..syntax.values import (
    ABSENT,
    Arguments,
    Class,
    Collection,
    CompiledGraph,
    Constant,
    External,
    Function,
    GenericAlias,
    Instance,
    Item,
    LibraryObject,
    Operation,
    Origin,
    Partial,
    Provenance,
    Record,
    Setting,
    StateRead,
    Unknown,
    Value,
)
from .schemas import SchemaParser


class Signature(NamedTuple):
    """What LangGraph infers from a callable while it builds the graph."""

    name: str | None
    schema: Schema | None
    return_annotation: Value | None


def is_parent_command(command: LibraryObject) -> bool:
    graph = command.arguments.keywords.get("graph")
    return graph is not None and not (isinstance(graph, Constant) and graph.value is None)


def is_placeholder(action: Value) -> bool:
    """Return whether `action` is a function with only `pass`, `...` or a docstring."""
    function = action.function if isinstance(action, Partial) else action
    if not isinstance(function, Function) or isinstance(function.node, ast.Lambda):
        return False
    return all(
        isinstance(statement, ast.Pass)
        or (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        for statement in function.node.body
    )


class BodyParser:
    def __init__(self, interpreter: Interpreter, schemas: SchemaParser) -> None:
        self._interpreter = interpreter
        self._schemas = schemas
        self._traces: dict[tuple[Value, Class | None], Trace] = {}
        self._tool_traces: dict[Function, Trace] = {}

    def parse_signature(self, action: Value) -> Signature:
        function, skipped_count = action, 0
        if isinstance(action, Partial) and action.is_bound_method:
            function, skipped_count = action.function, 1
        if isinstance(function, Function):
            annotated = function.wrapped or function
            schema = self._schemas.parse_annotated_schema(annotated, skipped_count)
            annotation = self._interpreter.evaluate_annotation(
                getattr(annotated.node, "returns", None), annotated.scope
            )
            return Signature(function.name, schema, annotation)
        match action:
            case Instance():
                # Only the first parameter of `__call__` is inspected, and only for a node.
                call = self._interpreter.find_member(action.type.ancestors, "__call__")
                schema = self._schemas.parse_annotated_schema(call, 1) if isinstance(call, Function) else None
                return Signature(action.type.name, schema, None)
            case External() if action.last_name == "tools_condition":
                labels = Constant("tools"), Constant("__end__")
                return Signature(action.last_name, None, GenericAlias("Literal", labels))
            case LibraryObject("ToolNode" | "agent", arguments):
                default_name = "tools" if action.kind == "ToolNode" else "LangGraph"
                return Signature(get_text(arguments.keywords.get("name")) or default_name, None, None)
            case LibraryObject("runnable", arguments):
                return Signature(self.parse_signature(arguments.get(0, "func") or ABSENT).name, None, None)
            case CompiledGraph(compilation):
                return Signature(get_text(compilation.arguments.keywords.get("name")) or "LangGraph", None, None)
        return Signature(None, None, None)

    def parse_body(self, action: Value, origin: Origin, schema: Schema, signature: Signature) -> Body:
        """Summarise `action`, which receives the keys of `schema` and is passed to the builder at `origin`."""
        name = signature.name or origin.get_span().get_first_line().text
        if isinstance(action, Unknown) and getattr(action.annotation, "last_name", "") == "ToolNode":
            action = LibraryObject("ToolNode", Arguments([Unknown(Provenance.UNREAD)], {}, origin))
        if isinstance(action, LibraryObject) and action.kind in ("ToolNode", "agent"):
            return Body(name, origin, self._trace_tools(action, origin), schema, is_synthetic=True)
        function = action
        while isinstance(function, Partial):
            function = function.function
        if isinstance(function, Function):
            origin = (function.wrapped or function).origin
        key = action, schema.state_class
        if key not in self._traces:
            self._traces[key] = self._interpreter.trace_call(self._get_callee(action), origin, schema.state_class)
        return Body(name, origin, self._traces[key], schema, signature.schema is not None)

    def _get_callee(self, action: Value) -> Value:
        if isinstance(action, Setting):
            return Unknown(Provenance.PARAMETER, action.origin)
        if isinstance(action, Instance):
            for name in ("__call__", "invoke", "ainvoke"):
                if member := self._interpreter.find_member(action.type.ancestors, name):
                    return self._interpreter.bind_member(member, action, action.type.origin)
        # Third-party code is assumed not to mutate the state that it receives.
        if isinstance(action, Unknown) and action.provenance is Provenance.EXTERNAL:
            return Operation("attribute", (action, Constant("invoke")))
        return action

    def _trace_tools(self, action: LibraryObject, origin: Origin) -> Trace:
        """A `ToolNode` writes its messages key, and returns the `Command` of any of its tools."""
        interpreter, trace = self._interpreter, Trace()
        is_agent = action.kind == "agent"
        messages_key = get_text(action.arguments.keywords.get("messages_key")) or "messages"
        update = Record(interpreter.create_allocation(), slots={messages_key: Unknown(Provenance.EXTERNAL, origin)})
        if is_agent:
            trace.agent_calls.append(AgentCall(action, origin, False))
            if "state_schema" in action.arguments.keywords or "middleware" in action.arguments.keywords:
                update.rest = Unknown(Provenance.EXTERNAL, origin)
        results = [Item(update)]
        tools = action.arguments.get(int(is_agent), "tools") or Collection(interpreter.create_allocation(), [])
        for tool in (tool for item in interpreter.iterate_value(tools) for tool in list_alternatives(item.value)):
            tool_trace = self._trace_tool(tool, origin) if isinstance(tool, Function) else None
            for value in self._list_routing_results(tool, tool_trace, is_agent):
                results.append(Item(value, Unknown(Provenance.EXTERNAL)))
            if tool_trace:
                pauses = tool_trace.pauses
                trace.pauses += [pause._replace(condition=Unknown(Provenance.EXTERNAL)) for pause in pauses]
                trace.invocations += [call._replace(is_repeated=True) for call in tool_trace.invocations]
        result = update if len(results) == 1 else Collection(interpreter.create_allocation(), results)
        trace.returns = [Return({}, result, origin)]
        return trace

    def _trace_tool(self, tool: Function, origin: Origin) -> Trace:
        if tool not in self._tool_traces:
            self._tool_traces[tool] = self._interpreter.trace_call(tool, origin, None, is_tool=True)
        return self._tool_traces[tool]

    def _list_routing_results(self, tool: Value, trace: Trace | None, is_agent: bool) -> list[Value]:
        results = [value for exit in trace.returns for value in list_alternatives(exit.value)] if trace else [tool]
        commands = [value for value in results if isinstance(value, LibraryObject) and value.kind == "Command"]
        routing_results: list[Value] = [
            self.convert_command(command) for command in commands if is_parent_command(command) == is_agent
        ]
        is_unread = any(_is_unread_result(value) for value in results)
        if is_unread and self._interpreter.loader.can_route():
            routing_results.append(Unknown(Provenance.UNREAD))
        return routing_results

    def convert_command(self, command: LibraryObject) -> LibraryObject:
        """Return `command` as the enclosing node returns it: what it computes from its own state is unknown there."""
        interpreter, arguments = self._interpreter, command.arguments
        keywords: dict[str, Value] = {}
        if update := arguments.keywords.get("update"):
            record = keywords["update"] = Record(interpreter.create_allocation())
            for source in list_alternatives(update):
                if isinstance(source, Record):
                    record.slots |= {key: Unknown(Provenance.DERIVED) for key in source.slots}
                    record.key_origins |= source.key_origins
                if not isinstance(source, Constant) and not (isinstance(source, Record) and source.rest is ABSENT):
                    record.rest = Unknown(Provenance.DERIVED)
        if goto := arguments.keywords.get("goto"):
            targets = list_alternatives(goto)
            is_constant = all(isinstance(target, (Constant, LibraryObject)) for target in targets)
            keywords["goto"] = interpreter.choose_any(targets) if is_constant else Unknown(Provenance.DERIVED)
        return LibraryObject("Command", Arguments([], keywords, arguments.origin))

    def add_handoffs(self, body: Body, children: list[tuple[GraphDefinition, Origin]]) -> Body:
        """Return `body` with an exit for each `Command.PARENT` of the `children` and the agents that it invokes."""
        handoffs = [(command, origin) for child, origin in children for command in self._list_parent_commands(child)]
        for agent, origin, _ in body.trace.agent_calls:
            tools = Body(body.name, origin, self._trace_tools(agent, origin), body.schema)
            handoffs += [(command, origin) for command in tools.commands]
        exits = [Return({Unknown(Provenance.DERIVED): True}, command, origin) for command, origin in handoffs]
        trace = replace(body.trace, returns=[*exits, *body.trace.returns])
        return replace(body, trace=trace, handoffs=[command for command, _ in handoffs]) if exits else body

    def _list_parent_commands(self, child: GraphDefinition) -> list[LibraryObject]:
        # `child.bodies` is cached, and `child` is still incomplete if it invokes itself.
        bodies = (body for node in child.nodes.values() for body in (node.body, node.error_handler) if body)
        return [self.convert_command(item) for body in bodies for item in body.commands if is_parent_command(item)]

    def summarize_subgraph(self, child: GraphDefinition, origin: Origin, schema: Schema) -> Body:
        """A compiled graph returns each key of its output schema, or a `Command` that one of its nodes sends up."""
        interpreter, trace = self._interpreter, Trace()
        output = Record(interpreter.create_allocation())
        is_read = not child.unread and child.output_schema.is_complete
        if not is_read:
            output.rest = Unknown(Provenance.DERIVED, origin)
        for key, channel in child.output_schema.channels.items():
            is_received = key in child.input_schema.channels
            is_unchanged = is_read and not channel.default and not any(body.can_write(key) for body in child.bodies)
            if channel.is_managed or (is_unchanged and not is_received and not channel.reducer):
                continue
            written = make_conditional(Unknown(Provenance.DERIVED), Unknown(Provenance.DERIVED, origin), ABSENT)
            is_copy = is_unchanged and is_received and not (channel.reducer and child.bodies_return_state)
            output.slots[key] = StateRead((key,)) if is_copy else written
        results: list[Value] = [output, *self._list_parent_commands(child)]
        for body in child.bodies:
            trace.mutations |= {path: Unknown(Provenance.DERIVED) for path in body.trace.mutations}
        if (child.unread or any(body.has_unread_result for body in child.bodies)) and interpreter.loader.can_route():
            results.append(Unknown(Provenance.UNREAD, origin))
        trace.pauses = list_subgraph_pauses(child)
        trace.returns = [Return({}, interpreter.choose_any(results), origin)]
        return Body(child.name, origin, trace, schema, is_synthetic=True)


def list_subgraph_pauses(child: GraphDefinition) -> list[Pause]:
    """Return the pauses of `child` as its caller sees them: each may or may not happen."""
    pauses = [pause for body in child.bodies for pause in body.trace.pauses if not pause.swallowing_handler]
    static_origins = [*child.interrupts_before.values(), *child.interrupts_after.values()]
    pauses += [Pause(ABSENT, origin, True, None) for origin in static_origins]
    by_kind = {pause.is_interrupt: pause for pause in pauses}
    return [pause._replace(condition=Unknown(Provenance.DERIVED)) for pause in by_kind.values()]


def _is_unread_result(value: Value) -> bool:
    """Return whether `value` comes from unread project code. A tool that a caller supplies counts as third-party."""
    return isinstance(value, (Unknown, Operation)) and get_provenance(value) is Provenance.UNREAD
