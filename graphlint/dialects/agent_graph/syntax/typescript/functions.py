"""Inlining of calls: binding the parameters, and finding the `return` that is reached."""

from bisect import bisect_left

from tree_sitter import Node

from .library import get_member
from .module import Function, Module
from .nodes import get_field, get_field_or_self, get_return_value, has_token, list_children
from .terms import (
    UNDEFINED,
    Closure,
    Frame,
    Interpreter,
    OpenArray,
    Record,
    Term,
    UnorderedArray,
    create_unknown,
    derive_unknown,
    is_truthy,
)


def create_frame(interpreter: Interpreter, closure: Closure, arguments: list[Term], site: Term) -> Frame:
    function, frame = closure.function, Frame(closure.function, closure.frame)
    parameters = [node for node in function.parameters if get_field_or_self(node, "pattern").type != "this"]
    for index, parameter in enumerate(parameters):
        pattern = get_field_or_self(parameter, "pattern")
        if isinstance(arguments, (OpenArray, UnorderedArray)):
            term = derive_unknown(arguments.unknown)
        elif pattern.type == "rest_pattern":
            term = site.with_value(arguments[index:])
        else:
            term = arguments[index] if index < len(arguments) else site.with_value(UNDEFINED)
        if term.value is UNDEFINED and (default := parameter.child_by_field_name("value")):
            term = interpreter.evaluate_node(function.module, default, frame)
        bind_pattern(interpreter, function.module, pattern, term, frame)
    return frame


def bind_pattern(interpreter: Interpreter, module: Module, pattern: Node, assigned: Term, frame: Frame) -> None:
    """Bind each name of `pattern` in `frame` to its part of `assigned`."""
    worklist = [(pattern, assigned)]
    while worklist:
        node, term = worklist.pop()
        interpreter.remaining_steps -= 1
        if node.id in module.declarations:
            frame.variables[module.declarations[node.id]] = term
        elif node.type == "rest_pattern":
            worklist.append((list_children(node)[0], interpreter.apply_mutations(term, node)))
        elif node.type in ("assignment_pattern", "object_assignment_pattern"):
            if term.value is UNDEFINED:
                term = interpreter.evaluate_node(module, get_field(node, "right"), frame)
            worklist.append((get_field(node, "left"), term))
        elif node.type == "object_pattern":
            worklist += reversed(_destructure_object(interpreter, module, node, term, frame))
        elif node.type == "array_pattern":
            worklist += reversed(_destructure_array(module, node, term))


def _destructure_object(
    interpreter: Interpreter, module: Module, pattern: Node, term: Term, frame: Frame
) -> list[tuple[Node, Term]]:
    targets, bound_keys = [], set()
    for child in list_children(pattern):
        if child.type == "rest_pattern":
            if isinstance(record := term.value, Record):
                remaining = {key: value for key, value in record.fields.items() if key not in bound_keys}
                term = term.with_value(Record(remaining, record.key_sites, record.unknown))
            targets.append((child, term))
            continue
        key = interpreter.evaluate_key(module, get_field_or_self(child, "key", "left"), frame)
        if isinstance(key, Term):
            term = member = key
        else:
            member = get_member(term, key, Term(None, module, child))
            bound_keys.add(key)
        targets.append((get_field_or_self(child, "value"), member))
    return targets


def _destructure_array(module: Module, pattern: Node, term: Term) -> list[tuple[Node, Term]]:
    targets, index = [], 0
    for child in pattern.children:
        if child.type == ",":
            index += 1
        elif child.type == "rest_pattern" and type(term.value) is list:
            targets.append((child, term.with_value(term.value[index:])))
        elif child.is_named and not child.is_extra:
            targets.append((child, get_member(term, str(index), Term(None, module, child))))
    return targets


def evaluate_body(interpreter: Interpreter, frame: Frame, site: Term) -> Term:
    """Return the result of the call that `frame` represents.

    A statement without a `return` is skipped: the points-to analysis has recorded whatever it mutates.
    """
    function = frame.function
    assert function is not None
    module = function.module
    if has_token(function.node, "async", "*"):
        return site.with_unknown("it comes from an async function or a generator")
    worklist = [get_field(function.node, "body")]
    while worklist:
        node = worklist.pop()
        interpreter.remaining_steps -= 1
        if node.type == "throw_statement":
            return create_unknown("the function throws", module, node)
        if not _contains_return(function, node):
            continue
        if node.type in ("statement_block", "else_clause"):
            worklist += reversed(list_children(node))
        elif node.type == "if_statement":
            condition = interpreter.evaluate_node(module, get_field(node, "condition"), frame)
            if condition.is_unknown:
                return derive_unknown(condition)
            if branch := node.child_by_field_name("consequence" if is_truthy(condition.value) else "alternative"):
                worklist.append(branch)
        elif node.type.endswith("_statement") and node.type != "return_statement":
            return create_unknown("it is returned from within a loop, 'switch' or 'try'", module, node)
        else:
            value = get_return_value(node)
            return interpreter.evaluate_node(module, value, frame) if value else site.with_value(UNDEFINED)
    return site.with_value(UNDEFINED)


def _contains_return(function: Function, node: Node) -> bool:
    index = bisect_left(function.returns, node.start_byte, key=lambda statement: statement.start_byte)
    return index < len(function.returns) and function.returns[index].start_byte < node.end_byte
