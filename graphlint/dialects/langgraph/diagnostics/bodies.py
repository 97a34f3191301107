"""Defects within one node or router."""

import ast
from collections.abc import Collection, Hashable, Iterator

from graphlint.model import Problem
from graphlint.source import find_closest_match, quote_value, suggest_name

from ..lowering.routes import Target
from ..model import Body, Channel, GraphDefinition
from ..syntax.core import KeyRead
from ..syntax.terms import list_alternatives
from ..syntax.values import ABSENT, Constant, Operation, Origin, Record, StateRead, Value
from ..syntax.values import Collection as CollectionValue
from .evidence import Evidence, get_span, list_edge_routes, make_replacement_fix, relate_origin
from .routing import list_unreached_nodes


def get_read_origin(body: Body, key: Hashable) -> Origin:
    return next(read.origin for read in body.trace.reads if read.key == key)


def find_undeclared_keys(evidence: Evidence, covered_keys: Collection[Hashable]) -> Iterator[Problem]:
    graph = evidence.graph
    if not graph.has_all_channels or graph.unread:
        return
    for name, body, is_router in evidence.iter_bodies():
        for key, values in body.written_values.items() if not (is_router or body.is_synthetic) else ():
            if key in graph.channels or key in covered_keys or _is_parent_update(body, key):
                continue
            readers = [entry for entry in evidence.readers.get(key, ()) if entry[1].trace is not body.trace]
            blind_readers = [
                reader
                for source, reader, is_reader_router in readers
                if not _sees_returned_dict(graph, source, reader, is_reader_router, key)
                and (is_reader_router or source not in evidence.sent_nodes)
            ]
            if blind_readers or not readers:
                yield _describe_undeclared_key(evidence, name, key, values[0][1], blind_readers)


def _is_parent_update(body: Body, key: Hashable) -> bool:
    parent_updates = [
        command.arguments.keywords.get("update") for command in body.commands if "graph" in command.arguments.keywords
    ]
    return any(
        key in getattr(item, "slots", ()) for update in parent_updates for item in list_alternatives(update or ABSENT)
    )


def _sees_returned_dict(graph: GraphDefinition, source: str, reader: Body, is_router: bool, key: Hashable) -> bool:
    """Return whether `reader` is an unannotated router of a node that returns `key`."""
    is_written = source in graph.nodes and key in graph.nodes[source].body.written_values
    return is_router and is_written and not reader.is_annotated and graph.schema.state_class is None


def _describe_undeclared_key(
    evidence: Evidence, node: str, key: Hashable, origin: Origin, readers: list[Body]
) -> Problem:
    graph, span = evidence.graph, get_span(origin)
    message = f"{quote_value(key)} is not a key of {quote_value(graph.schema.name)}, so this update is dropped"
    related = [relate_origin(get_read_origin(reader, key), "it is read here") for reader in readers[:1]]
    help = f"declare {quote_value(key)} in {quote_value(graph.schema.name)}"
    close_key = None if readers else find_closest_match(str(key), graph.channels, 0.85)
    problem = Problem(
        span, message, help, "warning" if readers else "note", related=related, run=evidence.get_run_to_node(node)
    )
    if close_key and span.text[1:-1] == key:
        fix = make_replacement_fix(
            f"rename it to {quote_value(close_key)}", span, span.text.replace(str(key), close_key)
        )
        return problem._replace(help=suggest_name(str(key), [close_key], help), fix=fix)
    return problem


def find_lost_assignments(evidence: Evidence, covered_keys: Collection[Hashable]) -> Iterator[Problem]:
    for name, body, is_router in evidence.iter_bodies():
        for key, value, origin in list_lost_assignments(evidence.graph, body, is_router):
            if key in covered_keys or _is_same_object(value, key):
                continue
            readers = [reader for _, reader, _ in evidence.readers.get(key, ()) if reader.trace is not body.trace]
            message, help = describe_lost_assignment(body, key, is_router)
            related = [relate_origin(get_read_origin(reader, key), "it is read here") for reader in readers[:1]]
            level = "warning" if readers else "note"
            yield Problem(get_span(origin), message, help, level, related=related, run=evidence.get_run_to_node(name))  # type: ignore[arg-type]


def _is_same_object(value: Value, key: Hashable) -> bool:
    """Return whether `value` is the object that the state already holds at `key`, perhaps mutated in place."""
    while isinstance(value, Operation) and value.operator in ("mutated", "default"):
        value = value.operands[0]
    return isinstance(value, StateRead) and value.path == (key,)


def list_lost_assignments(graph: GraphDefinition, body: Body, is_router: bool) -> list[tuple[Hashable, Value, Origin]]:
    if graph.schema.is_plain_dict or not (graph.schema.is_complete or graph.schema.channels):
        return []
    if is_router:
        # The assignment reaches the task of a `Send` that carries the state.
        is_passed_on = any(getattr(value, "kind", "") == "Send" for value, _ in body.iter_results())
        return [] if is_passed_on else list(body.trace.assignments)
    if body.state_returns or body.trace.invocations:
        return []
    return [write for write in body.trace.assignments if not body.can_write(write.key)]


def describe_lost_assignment(body: Body, key: Hashable, is_router: bool) -> tuple[str, str]:
    if is_router:
        message = f"this assignment to {quote_value(key)} is lost: a router cannot update the state"
        return message, f"move it into a node, and return {quote_value(key)} from that node"
    message = f"this assignment to {quote_value(key)} is lost: {quote_value(body.name)} does not return the key"
    return message, f"return {quote_value(key)} in the update"


def find_duplicated_state(evidence: Evidence) -> Iterator[Problem]:
    graph = evidence.graph
    additive_channels = [channel for channel in graph.channels.values() if channel.reducer == "add"]
    filled_channels = {channel for channel in additive_channels if _can_have_items(evidence, channel)}
    for name, node in graph.nodes.items() if additive_channels else ():
        for channel in additive_channels:
            if name in evidence.sent_nodes or not node.body.schema.can_have(channel.key):
                continue
            if node.subgraph:
                origin = node.body.origin if _subgraph_repeats_key(evidence, name, channel) else None
                message = (
                    f"the subgraph {quote_value(name)} returns {quote_value(channel.key)} with the items that it "
                    "received"
                )
                help = f"give the subgraph an 'output_schema' without {quote_value(channel.key)}, or use a separate key"
            else:
                origin = _find_repeating_return(node.body, channel.key) if channel in filled_channels else None
                message = f"{quote_value(name)} returns the old value of {quote_value(channel.key)}"
                help = "return only the keys that change, and only the new items of this one"
            if origin:
                related = [relate_origin(channel.origin, "the key is declared here")]
                message += ", and its reducer adds that to itself"
                yield Problem(get_span(origin), message, help, related=related, run=evidence.get_run_to_node(name))


def _can_have_items(evidence: Evidence, channel: Channel) -> bool:
    graph = evidence.graph
    return (
        bool(graph.unread)
        or channel.key in evidence.readers
        or any(body.can_write(channel.key) for body in graph.bodies)
    )


def _find_repeating_return(body: Body, key: str) -> Origin | None:
    state_returns = {update for update, _ in body.state_returns}
    for update, exit in body.updates:
        if not isinstance(update, Record):
            continue
        if key not in update.slots and update in state_returns:
            return _get_exit_origin(body, exit.origin)
        if any(
            _contains_old_value(value, key) for value in list_alternatives(update.slots.get(key, ABSENT), exit.guard)
        ):
            return _get_exit_origin(body, exit.origin) if update in state_returns else update.key_origins[key]
    return None


def _get_exit_origin(body: Body, origin: Origin) -> Origin:
    """Return `origin`, or the function of `body` if `origin` is in the wrapper of a decorator."""
    function = body.origin.node
    is_inside = origin.source is body.origin.source and function.lineno <= origin.node.lineno <= function.end_lineno
    return origin if is_inside else body.origin


def _contains_old_value(value: Value, key: str) -> bool:
    if isinstance(value, Operation) and value.operator == "+":
        return any(_contains_old_value(operand, key) for operand in value.operands)
    if isinstance(value, CollectionValue):
        # `old + [new]` is a list with a repeated item that is an element of `old`.
        node = value.origin.node if value.origin else None
        is_display = isinstance(node, ast.BinOp) or any(
            isinstance(item, ast.Starred) for item in getattr(node, "elts", ())
        )
        elements = [item.value for item in value.items if item.is_repeated and is_display]
        return any(
            isinstance(element, Operation) and element.operator == "item" and _is_same_object(element.operands[0], key)
            for element in elements
        )
    return _is_same_object(value, key)


def _subgraph_repeats_key(evidence: Evidence, name: str, channel: Channel) -> bool:
    graph, child = evidence.graph, evidence.graph.nodes[name].subgraph
    assert child is not None
    if channel.key not in child.input_schema.channels or channel.key not in child.output_schema.channels:
        return False
    if child.get_reducer(channel.key) != "add" and any(body.can_write(channel.key) for body in child.bodies):
        return False
    for route, edge in evidence.edges_by_route.items():
        if route.task.node == name:
            earlier_routes = (item for step in evidence.list_edges_to(edge.source) for item in list_edge_routes(step))
            earlier_nodes = (graph.nodes[item.task.node] for item in earlier_routes if item.task.node in graph.nodes)
            if any(channel.key in node.body.written_values for node in earlier_nodes):
                return True
    return False


def find_invalid_updates(evidence: Evidence) -> Iterator[Problem]:
    unreached = set(list_unreached_nodes(evidence))
    for name, node in evidence.graph.nodes.items():
        for exit in node.body.trace.returns if name not in unreached else ():
            values = list_alternatives(exit.value, exit.guard)
            if any(map(_is_scalar_result, values)):
                message = (
                    f"the node {quote_value(name)} returns a string or a number, so the run raises InvalidUpdateError"
                )
                help = "return a dict of updates; to choose the next node, return Command(goto=...)"
                yield Problem(get_span(exit.origin), message, help, run=evidence.get_run_to_node(name))


def _is_scalar_result(value: Value) -> bool:
    if isinstance(value, Constant):
        return isinstance(value.value, (str, int, float))
    return isinstance(value, Operation) and value.operator == "concat"


def find_missing_keys(evidence: Evidence) -> Iterator[Problem]:
    graph = evidence.graph
    for route, edge in evidence.edges_by_route.items():
        for target in route.targets:
            for read in _list_reads_outside_payload(graph, target):
                message = (
                    f"the payload of a Send to {quote_value(target.node)} has no {quote_value(read.key)}, "
                    "so this raises KeyError"
                )
                help = f"add {quote_value(read.key)} to the payload: the task receives it in place of the state"
                related = [relate_origin(target.origin, "the task is sent here")]
                yield Problem(get_span(read.origin), message, help, related=related, run=evidence.get_run_through(edge))
        node = graph.nodes.get(route.task.node)
        for read in node.body.trace.reads if node and not route.task.is_sent else ():
            if read.is_required and _is_absent_from_input(graph, read.key):
                earlier_edges = evidence.list_edges_to(edge.source)
                earlier_routes = [item for step in earlier_edges for item in list_edge_routes(step)]
                earlier_nodes = (
                    graph.nodes[item.task.node] for item in earlier_routes if item.task.node in graph.nodes
                )
                is_certain = edge.source in evidence.exact_states
                if is_certain and not any(earlier.body.can_write(read.key) for earlier in earlier_nodes):
                    message = (
                        f"{quote_value(read.key)} is not in the input schema and is not written yet, "
                        "so this raises KeyError"
                    )
                    help = f"add it to {quote_value(graph.input_schema.name)}, or read it with get()"
                    yield Problem(get_span(read.origin), message, help, run=evidence.get_run_through(edge))


def _is_absent_from_input(graph: GraphDefinition, key: Hashable) -> bool:
    channel = graph.channels.get(str(key))
    is_filled = channel is None or channel.reducer is not None or channel.is_managed
    return not is_filled and not graph.input_schema.can_have(key) and not graph.has_checkpointer


def _list_reads_outside_payload(graph: GraphDefinition, target: Target) -> list[KeyRead]:
    payload, node = target.payload, graph.nodes.get(target.node)
    if not isinstance(payload, Record) or payload.rest is not ABSENT or node is None or not target.is_certain:
        return []
    return [read for read in node.body.trace.reads if read.is_required and read.key not in payload.slots]


def find_swallowed_interrupts(evidence: Evidence) -> Iterator[Problem]:
    for name, body, _ in evidence.iter_bodies():
        for pause in body.trace.pauses:
            if pause.swallowing_handler:
                message = "this handler catches the exception by which interrupt() pauses, so the run never pauses"
                help = "move interrupt() out of the 'try', or add 'except GraphInterrupt: raise' before this handler"
                related = [relate_origin(pause.origin, "interrupt() is called here")]
                span = get_span(pause.swallowing_handler)
                yield Problem(span, message, help, related=related, run=evidence.get_run_to_node(name))
