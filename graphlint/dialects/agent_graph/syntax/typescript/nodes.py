"""Accessors for tree-sitter's TypeScript nodes."""

import re
from collections.abc import Iterator

from tree_sitter import Node

ANY_KEY = "\0any"  # a property name or index that is not known

FUNCTION_TYPES = frozenset(
    (
        *("arrow_function", "function_expression", "function_declaration", "method_definition"),
        *("generator_function", "generator_function_declaration"),
    )
)
_WRAPPER_TYPES = frozenset(
    ("parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression", "type_assertion")
)
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(\r\n|.))", re.DOTALL)
_SIMPLE_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}


def list_children(node: Node) -> list[Node]:
    """Return the named children of `node`, without comments."""
    return [child for child in node.named_children if not child.is_extra]


def get_field(node: Node, name: str) -> Node:
    """Return the field `name`, which the grammar requires of `node`."""
    child = node.child_by_field_name(name)
    assert child is not None, (node.type, name)
    return child


def get_field_or_self(node: Node, *names: str) -> Node:
    """Return the first of the fields `names` that `node` has, else `node`."""
    for name in names:
        if child := node.child_by_field_name(name):
            return child
    return node


def has_token(node: Node, *types: str) -> bool:
    return any(child.type in types for child in node.children)


def unwrap_expression(node: Node) -> Node:
    """Return `node` without its parentheses and casts."""
    while node.type in _WRAPPER_TYPES:
        node = list_children(node)[-1 if node.type == "type_assertion" else 0]
    return node


def get_return_value(node: Node) -> Node | None:
    """Return the expression of `node`, an item of `Function.returns`."""
    return next(iter(list_children(node)), None) if node.type == "return_statement" else node


def iter_pattern_targets(pattern: Node) -> Iterator[Node]:
    """Yield the identifiers and member expressions that `pattern` assigns to."""
    worklist = [pattern]
    while worklist:
        node = worklist.pop()
        match node.type:
            case "object_pattern" | "array_pattern" | "rest_pattern":
                worklist += list_children(node)
            case "pair_pattern":
                worklist.append(get_field(node, "value"))
            case "assignment_pattern" | "object_assignment_pattern":
                worklist.append(get_field(node, "left"))
            case _:
                yield unwrap_expression(node)


def unescape_string(text: str) -> str:
    """Return the value of a string literal whose text between the quotes is `text`."""
    if "\\" not in text:
        return text
    # The round trip joins surrogate pairs, and replaces a lone surrogate, which could not be printed.
    return _ESCAPE.sub(_decode_escape, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _decode_escape(escape: re.Match[str]) -> str:
    if escape[4] is not None:
        return _SIMPLE_ESCAPES.get(escape[4], escape[4])
    return chr(min(int(escape[1] or escape[2] or escape[3], 16), 0x10FFFF))
