"""Replaying the calls on a `StateGraph`, with the checks that the library makes."""

from collections.abc import Callable
from typing import Any

from graphlint.model import Assumption, Problem, Related
from graphlint.source import quote_value

from ..model import END, START, Body, GraphDefinition, Name, NodeDefinition, Router, Schema, StaticEdge
from ..syntax.core import UNREAD_CALL
from ..syntax.interpreter import Interpreter
from ..syntax.terms import decide_term, get_text, is_none, list_alternatives, simplify_value
from ..syntax.values import (
    ABSENT,
    Arguments,
    Builder,
    Collection,
    Compilation,
    CompiledGraph,
    Conditional,
    Constant,
    External,
    Function,
    GenericAlias,
    Guard,
    LibraryObject,
    Origin,
    Partial,
    Provenance,
    Record,
    Setting,
    Unknown,
    Value,
)
from .bodies import BodyParser, Signature, is_placeholder
from .schemas import SchemaParser

_UNREAD_HELP = "use literal names and containers, or test the compiled graph with 'graphlint.from_langgraph'"
_SCALAR_TYPES = ("builtins.str", "builtins.bool", "builtins.int")


class _UnreadArgument(Exception):
    def __init__(self, description: str, origin: Origin, value: Value | None = None) -> None:
        super().__init__(description)
        self.origin, self.value = origin, value


class BuilderReplay:
    """Builds `definition` from `builder`, as it was at `compilation` if there is one.

    `undecided_terms` collects the terms on which the topology depends, so that the caller can try each outcome.
    """

    def __init__(
        self,
        interpreter: Interpreter,
        parsers: tuple[SchemaParser, BodyParser],
        builder: Builder,
        compilation: Compilation | None,
        parse_subgraph: Callable[[Compilation], GraphDefinition],
    ) -> None:
        self._interpreter = interpreter
        self._schemas, self._bodies = parsers
        self._builder, self._compilation = builder, compilation
        self._parse_subgraph = parse_subgraph
        self._guard: Guard = compilation.guard if compilation else builder.allocation.guard
        self._default_error_handler: tuple[Value, Origin] | None = None
        self._router_origins: dict[tuple[str, str], Origin] = {}
        self._pending_routers: list[Callable[[], None]] = []
        self.undecided_terms: list[Value] = []
        self.definition = self._create_definition()

    def _create_definition(self) -> GraphDefinition:
        arguments = self._builder.arguments

        def parse_argument(index: int | None, *names: str) -> Schema | None:
            value = arguments.get(index, *names)
            if value is None or is_none(value):
                return None
            return self._schemas.parse_schema(simplify_value(value, self._guard), arguments.get_origin(index, *names))

        schema = parse_argument(0, "state_schema") or self._schemas.parse_schema(None, arguments.origin)
        input_schema = parse_argument(None, "input_schema", "input") or schema
        output_schema = parse_argument(None, "output_schema", "output") or schema
        name = (self._compilation and self._compilation.name) or self._builder.name or "graph"
        definition = GraphDefinition(name, arguments.origin, schema, input_schema, output_schema)
        for declared in (schema, input_schema, output_schema):
            _add_channels(definition, declared)
        return definition

    def replay_calls(self) -> None:
        handlers: dict[str, Callable[[Arguments], None]] = {
            "add_node": self._add_node,
            "add_edge": self._add_edge,
            "add_sequence": self._add_sequence,
            "add_conditional_edges": self._add_conditional_edges,
            "set_conditional_entry_point": self._set_conditional_entry_point,
            "set_entry_point": self._set_entry_point,
            "set_finish_point": self._set_finish_point,
            "set_node_defaults": self._set_node_defaults,
        }
        builder, compilation = self._builder, self._compilation
        for method, arguments, guard in builder.calls[: compilation.call_count if compilation else None]:
            decisions = {test: decide_term(test, self._guard) for test in guard}
            if any(decisions[test] is (not is_true) for test, is_true in guard.items()):
                continue
            try:
                if undecided_tests := [test for test in guard if decisions[test] is None]:
                    self.undecided_terms += undecided_tests
                    raise _UnreadArgument("this builder call depends on a run-time value", arguments.origin)
                if method == UNREAD_CALL:
                    description = "the builder is used in a loop of unknown length, or by code that cannot be read"
                    raise _UnreadArgument(description, arguments.origin)
                if method not in handlers:
                    raise _UnreadArgument(f"the builder method {quote_value(method)} is not known", arguments.origin)
                if arguments.is_open:
                    raise _UnreadArgument("these arguments are unpacked from an unknown value", arguments.origin)
                self.definition.has_retry_policy |= not is_none(arguments.get(None, "retry_policy", "retry"))
                handlers[method](arguments)
            except _UnreadArgument as unread:
                self._record_unread(unread)
        self._finish_definition()

    def _record_unread(self, unread: _UnreadArgument) -> None:
        if isinstance(unread.value, Conditional):
            self.undecided_terms.append(unread.value.test)
        self.definition.unread.append(Problem(unread.origin.get_span().get_first_line(), str(unread), _UNREAD_HELP))

    def _finish_definition(self) -> None:
        definition = self.definition
        for add_router in self._pending_routers:
            add_router()
        if self._default_error_handler:
            for node in definition.nodes.values():
                node.error_handler = node.error_handler or self._parse_handler(*self._default_error_handler, node.body)
        for setting in dict.fromkeys(self._builder.assumed_settings):
            self._assume_default(setting)
        has_entry = START in definition.edges_by_source or START in definition.routers_by_source
        if self._compilation:
            try:
                self._apply_compile_arguments(self._compilation.arguments)
            except _UnreadArgument as unread:
                self._record_unread(unread)
            if not has_entry and not definition.unread and not definition.refusals:
                message = "the graph has no edge from START, so compile() raises ValueError"
                self._record_refusal(self._compilation.arguments.origin, message, "add 'add_edge(START, first_node)'")
        elif (not has_entry or definition.missing_references) and not definition.unread:
            description = "this builder is incomplete, and no call of compile() was found"
            self._record_unread(_UnreadArgument(description, definition.origin))

    def _record_refusal(self, origin: Origin, message: str, help: str, *related: Related) -> None:
        self.definition.refusals.append(Problem(origin.get_span().get_first_line(), message, help, related=related))

    def _assume_default(self, setting: Setting) -> None:
        self.definition.is_variant = True
        message = f"{quote_value(setting.name)} keeps its default, which decides the nodes and edges"
        self.definition.assumptions.append(Assumption(message, setting.origin.get_span()))

    # Arguments

    def _resolve_value(self, value: Value | None) -> Value:
        value = simplify_value(value or ABSENT, self._guard)
        if isinstance(value, Setting) and not is_none(value.default):
            self._assume_default(value)
            return value.default
        return value

    def _parse_name(self, value: Value | None, use: Origin) -> Name:
        value = self._resolve_value(value)
        text = get_text(value)
        if text is None or not isinstance(value, Constant):
            raise _UnreadArgument("this node name is not a constant", use, value)
        return Name(text, value.origin if value.origin and not value.is_computed else use, use)

    def _parse_name_argument(self, arguments: Arguments, index: int, keyword: str) -> Name:
        return self._parse_name(arguments.get(index, keyword), arguments.get_origin(index, keyword))

    def _list_values(self, value: Value, origin: Origin) -> list[Value]:
        if not isinstance(value, Collection):
            raise _UnreadArgument("this list is not a constant", origin, value)
        values = []
        for item in value.items:
            is_present = decide_term(item.is_present, self._guard)
            if is_present is None or item.is_repeated:
                self.undecided_terms.append(item.is_present)
                raise _UnreadArgument("the items of this list depend on a run-time value", origin)
            if is_present:
                values.append(item.value)
        return values

    def _require_node(self, name: Name, *allowed: str) -> None:
        if name.text not in allowed:
            self.definition.references.append(name)

    # Nodes

    def _add_node(self, arguments: Arguments) -> None:
        action, action_origin = arguments.get(1, "action"), arguments.get_origin(1, "action")
        name = None
        # The library ignores the second argument if the first is not a name.
        if action is None or is_none(action) or isinstance(arguments.get(0, "node"), (Function, Partial)):
            action, action_origin = arguments.get(0, "node") or ABSENT, arguments.get_origin(0, "node")
        else:
            name = self._parse_name_argument(arguments, 0, "node")
        self._define_node(name, action, action_origin, arguments)

    def _define_node(self, name: Name | None, action: Value, origin: Origin, arguments: Arguments) -> Name:
        definition = self.definition
        action = simplify_value(action, self._guard)
        signature = self._parse_signature(action, origin)
        if name is None and signature.name is None:
            raise _UnreadArgument("the name of this node is not known", origin, action)
        name = name or Name(signature.name or "", origin, origin)
        if name.text in (START, END) or ":" in name.text or "|" in name.text:
            message = f"{quote_value(name.text)} is not a valid node name, so add_node raises ValueError"
            self._record_refusal(name.origin, message, "use a name other than START and END, without ':' or '|'")
        if name.text in definition.nodes:
            definition.duplicates.append(name)
            return name
        schema = signature.schema or definition.schema
        if not is_none(explicit_schema := arguments.get(None, "input_schema", "input")):
            schema = self._schemas.parse_schema(explicit_schema, origin)
        _add_channels(definition, schema)
        if isinstance(action, CompiledGraph):
            child = self._parse_subgraph(action.compilation)
            body = self._bodies.summarize_subgraph(child, origin, schema)
            node = NodeDefinition(name, arguments.origin, body, "subgraph", subgraph=child)
        else:
            body = self._bodies.parse_body(action, origin, schema, signature)
            if not body.is_synthetic:
                calls = body.trace.invocations
                children = [(self._parse_subgraph(call.graph.compilation), call.arguments.origin) for call in calls]
                body = self._bodies.add_handoffs(body, children)
            node = NodeDefinition(name, arguments.origin, body)
            node.summary = action.kind if isinstance(action, LibraryObject) else ""
        node.action = action
        definition.nodes[name.text] = node
        self._apply_node_options(node, signature, arguments)
        return name

    def _parse_signature(self, action: Value, origin: Origin) -> Signature:
        if isinstance(action, Unknown) and action.missing_attribute:
            message = f"{action.missing_attribute}, so building the graph raises AttributeError"
            self._record_refusal(origin, message, "define the method, or correct its name")
        if isinstance(action, Conditional) and any(
            isinstance(item, CompiledGraph) for item in list_alternatives(action)
        ):
            raise _UnreadArgument("the choice of this subgraph depends on a run-time value", origin, action)
        return self._bodies.parse_signature(action)

    def _apply_node_options(self, node: NodeDefinition, signature: Signature, arguments: Arguments) -> None:
        defer = self._resolve_value(arguments.keywords.get("defer", Constant(False)))
        if not isinstance(defer, Constant):
            raise _UnreadArgument("'defer' is not a constant", arguments.get_origin(None, "defer"), defer)
        node.is_deferred = bool(defer.value)
        cache_origin = getattr(arguments.keywords.get("cache_policy"), "origin", None)
        if cache_origin and "key_func" in cache_origin.get_span().text:
            raise _UnreadArgument("a cache with a 'key_func' can repeat an old update", cache_origin)
        if not is_none(handler := arguments.keywords.get("error_handler")) and handler:
            node.error_handler = self._parse_handler(handler, arguments.get_origin(None, "error_handler"), node.body)
        destinations = arguments.keywords.get("destinations")
        targets: list[Value] = _list_command_targets(signature.return_annotation)
        if isinstance(destinations, (Record, Collection)):
            targets = [item.value for item in self._interpreter.iterate_value(destinations)]
        for target in targets:
            if get_text(target) is not None:
                node.declared_targets.append(self._parse_name(target, node.name.use))
                self._require_node(node.declared_targets[-1], END)

    def _parse_handler(self, handler: Value, origin: Origin, node_body: Body) -> Body:
        return self._bodies.parse_body(handler, origin, node_body.schema, self._bodies.parse_signature(handler))

    def _set_node_defaults(self, arguments: Arguments) -> None:
        if not is_none(handler := arguments.keywords.get("error_handler")) and handler:
            self._default_error_handler = handler, arguments.get_origin(None, "error_handler")

    def _add_sequence(self, arguments: Arguments) -> None:
        origin = arguments.get_origin(0, "nodes")
        no_options = Arguments([], {}, arguments.origin)
        previous = None
        for value in self._list_values(self._resolve_value(arguments.get(0, "nodes")), origin):
            name = None
            if isinstance(value, Collection) and len(pair := self._list_values(value, origin)) == 2:
                name, value = self._parse_name(pair[0], origin), pair[1]
            name = self._define_node(name, value, origin, no_options)
            if previous:
                self.definition.edges.append(StaticEdge((previous,), name, arguments.origin))
            previous = name

    # Edges

    def _add_edge(self, arguments: Arguments) -> None:
        source, source_origin = self._resolve_value(arguments.get(0, "start_key")), arguments.get_origin(0, "start_key")
        if isinstance(self._resolve_value(arguments.get(1, "end_key")), Collection):
            message = "the target of add_edge is a list, so it raises TypeError"
            self._record_refusal(arguments.get_origin(1, "end_key"), message, "call add_edge once for each target")
            return
        target = self._parse_name_argument(arguments, 1, "end_key")
        if not isinstance(source, Collection):
            self._connect_nodes(self._parse_name(source, source_origin), target, arguments.origin)
            return
        sources = tuple(self._parse_name(value, source_origin) for value in self._list_values(source, source_origin))
        is_known = self.definition.nodes.__contains__
        missing = [name for name in sources if not is_known(name.text)]
        missing += [target] if target.text != END and not is_known(target.text) else []
        if missing and not self.definition.unread:
            message = (
                f"the node {quote_value(missing[0].text)} is not added yet, so add_edge with a list raises ValueError"
            )
            self._record_refusal(missing[0].origin, message, "add every source and the target before this edge")
        self.definition.edges.append(StaticEdge(sources, target, arguments.origin, source_origin))

    def _connect_nodes(self, source: Name, target: Name, call: Origin) -> None:
        if source.text == END:
            self._record_refusal(source.use, "an edge starts at END, so add_edge raises ValueError", "remove the edge")
        elif target.text == START:
            self._record_refusal(
                target.use, "an edge ends at START, so add_edge raises ValueError", "name the first node"
            )
        else:
            self._require_node(source, START)
            self._require_node(target, END)
            self.definition.edges.append(StaticEdge((source,), target, call))

    def _set_entry_point(self, arguments: Arguments) -> None:
        start = Name(START, arguments.origin, arguments.origin)
        self._connect_nodes(start, self._parse_name_argument(arguments, 0, "key"), arguments.origin)

    def _set_finish_point(self, arguments: Arguments) -> None:
        end = Name(END, arguments.origin, arguments.origin)
        self._connect_nodes(self._parse_name_argument(arguments, 0, "key"), end, arguments.origin)

    # Routers

    def _add_conditional_edges(self, arguments: Arguments) -> None:
        self._add_router(self._parse_name_argument(arguments, 0, "source"), arguments, 1)

    def _set_conditional_entry_point(self, arguments: Arguments) -> None:
        self._add_router(Name(START, arguments.origin, arguments.origin), arguments, 0)

    def _add_router(self, source: Name, arguments: Arguments, index: int) -> None:
        definition = self.definition
        action = simplify_value(arguments.get(index, "path") or ABSENT, self._guard)
        origin = arguments.get_origin(index, "path")
        if "then" in arguments.keywords:
            raise _UnreadArgument("the 'then' argument of old releases is not modelled", origin)
        if isinstance(action, Conditional):
            raise _UnreadArgument("the choice of this router depends on a run-time value", origin, action)
        signature = self._parse_signature(action, origin)
        self._require_node(source, START)
        self._check_router_name(source, signature.name, origin)
        map_origin = arguments.get_origin(index + 1, "path_map")
        path_map, label_origins = self._parse_path_map(arguments.get(index + 1, "path_map"), map_origin)
        annotation = signature.return_annotation
        is_literal = isinstance(annotation, GenericAlias) and annotation.name == "Literal"
        if path_map is None and isinstance(annotation, GenericAlias) and is_literal:
            names = [self._parse_name(member, origin) for member in annotation.arguments]
            path_map, map_origin = {name.text: name for name in names}, names[0].origin
        for target in (path_map or {}).values():
            self._require_node(target, END)
        returns_one_label = is_literal or (isinstance(annotation, External) and annotation.name in _SCALAR_TYPES)
        if signature.schema:
            _add_channels(definition, signature.schema)

        def add_router() -> None:
            """The router receives the schema of its source, which may be added later."""
            source_node = definition.nodes.get(source.text)
            schema = signature.schema or (source_node.body.schema if source_node else definition.schema)
            # A placeholder, in a graph that is only drawn, says nothing about the routes.
            callee = Unknown(Provenance.EXTERNAL, origin) if is_placeholder(action) else action
            body = self._bodies.parse_body(callee, origin, schema, signature)
            router = Router(
                source, arguments.origin, body, path_map or None, map_origin, label_origins, returns_one_label
            )
            definition.routers.append(router)

        self._pending_routers.append(add_router)

    def _check_router_name(self, source: Name, name: str | None, origin: Origin) -> None:
        if name is None:
            return
        if first_origin := self._router_origins.get((source.text, name)):
            kind = "two lambda routers" if name == "<lambda>" else f"two routers named {quote_value(name)}"
            message = f"{quote_value(source.text)} has {kind}, so add_conditional_edges raises ValueError"
            related = Related(first_origin.get_span(), "the first router")
            self._record_refusal(origin, message, "use functions with different names, or merge the routers", related)
        self._router_origins[source.text, name] = origin

    def _parse_path_map(self, value: Value | None, origin: Origin) -> tuple[dict[Any, Name] | None, dict[Any, Origin]]:
        """Return the map and the position of each label. An empty dict and a tuple give an empty map."""
        if is_none(value):
            return None, {}
        value = self._resolve_value(value)
        if isinstance(value, Record) and value.rest is ABSENT:
            entries = {label: simplify_value(entry, self._guard) for label, entry in value.slots.items()}
            path_map = {
                label: self._parse_name(entry, origin) for label, entry in entries.items() if entry is not ABSENT
            }
            return path_map, {label: value.key_origins.get(label, origin) for label in path_map}
        if isinstance(value, Collection) and value.kind != "list":
            return None, {}
        if not isinstance(value, Collection):
            raise _UnreadArgument("this path map is not a constant", origin, value)
        names = [self._parse_name(item, origin) for item in self._list_values(value, origin)]
        return {name.text: name for name in names}, {name.text: name.origin for name in names}

    # Compiling

    def _apply_compile_arguments(self, arguments: Arguments) -> None:
        definition = self.definition
        definition.compile_origin = arguments.origin
        definition.has_checkpointer = arguments.is_open or not is_none(arguments.get(0, "checkpointer"))
        for keyword, interrupts in (
            ("interrupt_before", definition.interrupts_before),
            ("interrupt_after", definition.interrupts_after),
        ):
            origin = arguments.get_origin(None, keyword)
            value = arguments.keywords.get(keyword)
            if isinstance(value, Setting):
                self._assume_default(value)
                value = value.default
            if is_none(value := value and simplify_value(value, self._guard)) or value is None:
                continue
            if get_text(value) == "*":
                interrupts |= dict.fromkeys(definition.nodes, origin)
                continue
            for item in self._list_values(value, origin):
                name = self._parse_name(item, origin)
                self._require_node(name)
                interrupts[name.text] = name.origin


def _add_channels(definition: GraphDefinition, schema: Schema) -> None:
    if not schema.is_complete:
        definition.has_all_channels = False
    # Most nodes share one schema, whose channels are all there after the first.
    if not schema.channels.keys() <= definition.channels.keys():
        for key, channel in schema.channels.items():
            definition.channels.setdefault(key, channel)


def _list_command_targets(annotation: Value | None) -> list[Value]:
    """Return the members of `Command[Literal[...]]`, also within a union."""
    match annotation:
        case GenericAlias("Command", (GenericAlias("Literal", members),)):
            return list(members)
        case GenericAlias("Union" | "Optional", options):
            return next(filter(None, map(_list_command_targets, options)), [])
    return []
