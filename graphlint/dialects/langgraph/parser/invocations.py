"""What the calls of a compiled graph say about its limit and its input."""

import ast
from collections.abc import Container, Iterable
from dataclasses import replace

from graphlint.model import Problem

from ..model import DEFAULT_RECURSION_LIMIT, LEGACY_RECURSION_LIMIT, GraphDefinition, Limit
from ..syntax.calls import INVOKING_METHODS
from ..syntax.modules import Module
from ..syntax.terms import get_text, is_none, list_alternatives
from ..syntax.values import (
    ABSENT,
    Arguments,
    Collection,
    Compilation,
    Constant,
    Invocation,
    LibraryObject,
    Origin,
    Record,
    Setting,
    Value,
)

_KEY = "recursion_limit"
DEFAULT_LIMIT = Limit(DEFAULT_RECURSION_LIMIT)


def apply_invocations(definition: GraphDefinition, compilation: Compilation) -> None:
    """Record the limit and the input of each call of `compilation` that is not made from a node."""
    for arguments in compilation.configurations:
        _record_misplaced_limits(definition, arguments.get(0, "config"))
    for update in compilation.state_updates:
        _record_state_update(definition, update)
    for invocation in compilation.invocations:
        arguments = invocation.arguments
        record_misplaced_limits(definition, invocation)
        limits = list_call_limits(invocation)
        if not limits and invocation.method == "astream_events" and get_text(arguments.get(None, "version")) == "v2":
            limits = [Limit(LEGACY_RECURSION_LIMIT)]
        definition.limits += limits or list_configured_limits(invocation.graph.configurations) or [DEFAULT_LIMIT]
        graph_input = arguments.get(0, "input") or ABSENT
        if isinstance(graph_input, LibraryObject):
            _apply_input_command(definition, graph_input)
        is_resume = isinstance(graph_input, LibraryObject) and "resume" in graph_input.arguments.keywords
        if is_resume or (is_none(graph_input) and (definition.interrupts_before or definition.interrupts_after)):
            definition.resume_origins.append(arguments.origin)
        elif isinstance(graph_input, Collection) and invocation.method.endswith("batch"):
            definition.inputs += [item.value for item in graph_input.items]
        elif not is_none(graph_input):
            definition.inputs.append(graph_input)


def _apply_input_command(definition: GraphDefinition, command: LibraryObject) -> None:
    _record_state_update(definition, command.arguments.keywords.get("update", ABSENT))
    if "goto" in command.arguments.keywords:
        span = command.arguments.get_origin(None, "goto").get_span().get_first_line()
        definition.unread.append(Problem(span, "this input starts the run at another node", "route from START instead"))


def _record_state_update(definition: GraphDefinition, update: Value) -> None:
    """A caller writes the keys of `update` before or between invocations, so they hold no counter or flag."""
    for record in list_alternatives(update):
        for key in definition.channels.keys() & record.slots.keys() if isinstance(record, Record) else ():
            definition.channels[key] = replace(definition.channels[key], is_transformed=True)


def has_unexecuted_call(compilation: Compilation, module: Module, executed_nodes: Container[ast.AST]) -> bool:
    """Return whether `module` calls the variable of `compilation` without a limit, in code that was not executed."""
    callees = (getattr(call.arguments.origin.node, "func", None) for call in compilation.invocations)
    receivers = {ast.unparse(callee.value) for callee in callees if isinstance(callee, ast.Attribute)}
    for node in ast.walk(module.tree):
        match node:
            case ast.Call(ast.Attribute(receiver, method)) if method in INVOKING_METHODS and node not in executed_nodes:
                if ast.unparse(receiver) in receivers and _KEY not in ast.unparse(node):
                    return True
    return False


def list_call_limits(invocation: Invocation) -> list[Limit]:
    return _list_config_limits(invocation.arguments.get(1, "config"))


def list_configured_limits(configurations: Iterable[Arguments]) -> list[Limit]:
    """Return the limits of the last `with_config` call in `configurations` that sets one."""
    limits: list[Limit] = []
    for arguments in configurations:
        if _KEY in arguments.keywords:
            limits = _convert_limits(arguments.keywords[_KEY], arguments.get_origin(None, _KEY))
        else:
            limits = _list_config_limits(arguments.get(0, "config")) or limits
    return limits


def _list_config_limits(config: Value | None) -> list[Limit]:
    alternatives = list_alternatives(config or ABSENT)
    limits = []
    for record in alternatives:
        if isinstance(record, Record) and _KEY in record.slots:
            limits += _convert_limits(record.slots[_KEY], record.key_origins[_KEY])
        elif len(alternatives) > 1:
            limits.append(DEFAULT_LIMIT)
    return limits if any(limit.origin for limit in limits) else []


def _convert_limits(value: Value, origin: Origin) -> list[Limit]:
    limits = []
    for alternative in list_alternatives(value):
        number = alternative.default if isinstance(alternative, Setting) else alternative
        if isinstance(number, Constant) and type(number.value) is int and number.value > 0:
            limits.append(Limit(number.value, number.origin or origin))
        elif number is ABSENT:
            limits.append(DEFAULT_LIMIT)
        else:
            limits.append(Limit(DEFAULT_RECURSION_LIMIT, origin, is_guess=True))
    return limits


def record_misplaced_limits(definition: GraphDefinition, invocation: Invocation) -> None:
    arguments = invocation.arguments
    _record_misplaced_limits(definition, arguments.get(1, "config"))
    keywords = getattr(arguments.origin.node, "keywords", ())
    if keyword := next((keyword for keyword in keywords if keyword.arg == _KEY), None):
        definition.misplaced_limits.append(
            (Origin(arguments.origin.source, keyword), f"as a keyword of {invocation.method}()")
        )


def _record_misplaced_limits(definition: GraphDefinition, config: Value | None) -> None:
    for record in list_alternatives(config or ABSENT):
        if isinstance(record, Record) and _KEY not in record.slots:
            nested = record.slots.get("configurable")
            if isinstance(nested, Record) and _KEY in nested.key_origins:
                definition.misplaced_limits.append((nested.key_origins[_KEY], "under 'configurable'"))
