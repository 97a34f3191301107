"""TypeScript modules as tokens, without comments, layout and the literals that are compared as values."""

from collections.abc import Collection, Sequence
from pathlib import Path

import tree_sitter
import tree_sitter_typescript

from graphlint.source import Source

from .literal_flow import LiteralFlow, get_text

_LINE_END_TYPES = ("pair", "lexical_declaration")


def tokenize_modules(
    sources: Sequence[Source], exempt_spans: set[tuple[Path, int, int]], exempt_keys: Collection[str]
) -> list[str]:
    """Return the tokens of each of `sources`. A literal at one of `exempt_spans` is masked if it has no other use."""
    roots = [_parse_source(source) for source in sources]
    flow = LiteralFlow(roots, exempt_keys)
    return [
        source.text if root.has_error else _tokenize_tree(root, _to_byte_ranges(source, exempt_spans), flow)
        for source, root in zip(sources, roots, strict=True)
    ]


def _parse_source(source: Source) -> tree_sitter.Node:
    is_jsx = source.path.suffix.endswith("x")
    grammar = tree_sitter_typescript.language_tsx() if is_jsx else tree_sitter_typescript.language_typescript()
    return tree_sitter.Parser(tree_sitter.Language(grammar)).parse(source.text.encode()).root_node


def _tokenize_tree(root: tree_sitter.Node, exempt_ranges: set[tuple[int, int]], flow: LiteralFlow) -> str:
    """Return the tokens below `root`, with a line break after each statement and property."""
    tokens: list[str] = []
    stack: list[tree_sitter.Node | None] = [root]
    while stack:
        node = stack.pop()
        if node is None:
            tokens.append("\n")
        elif node.byte_range in exempt_ranges and _is_literal(node) and flow.is_confined(node):
            tokens.append("_")
        elif node.child_count and node.type not in ("string", "regex") and not _is_constant_template(node):
            stack += [None] if node.type in _LINE_END_TYPES or node.type.endswith("_statement") else []
            stack += reversed(node.children)
        elif node.type == "string":
            tokens.append(f'"{_escape_line_breaks(get_text(node)[1:-1])}"')
        elif node.type in ("]", "}", ")") and tokens[-1] == "," and tokens[-2] not in (",", "["):
            tokens[-1] = node.type  # drops a trailing comma
        elif node.type != "comment" and not (node.type == ";" and _ends_statement(node)):
            tokens.append(_escape_line_breaks(get_text(node)))
    return "\n".join(line.strip() for line in " ".join(tokens).split(" \n"))


def _escape_line_breaks(token: str) -> str:
    """The whitespace around a line break in a template is part of its value."""
    return token.replace("\r\n", "\n").replace("\n", "\\n")


def _is_literal(node: tree_sitter.Node) -> bool:
    """Arithmetic on literals, such as `30 * 60_000`, counts as one."""
    worklist = [node]
    for operand in worklist:
        if operand.type in ("binary_expression", "parenthesized_expression"):
            worklist += operand.named_children
        elif operand.type not in ("number", "string") and not _is_constant_template(operand):
            return False
    return True


def _is_constant_template(node: tree_sitter.Node) -> bool:
    return node.type == "template_string" and all(child.type != "template_substitution" for child in node.children)


def _ends_statement(node: tree_sitter.Node) -> bool:
    return node.next_sibling is None and node.parent is not None and node.parent.type != "empty_statement"


def _to_byte_ranges(source: Source, spans: set[tuple[Path, int, int]]) -> set[tuple[int, int]]:
    ranges = [(start, end) for path, start, end in spans if path == source.path]
    byte_offsets, previous = {0: 0}, 0
    for offset in sorted({offset for span in ranges for offset in span}):
        byte_offsets[offset] = byte_offsets[previous] + len(source.text[previous:offset].encode())
        previous = offset
    return {(byte_offsets[start], byte_offsets[end]) for start, end in ranges}
