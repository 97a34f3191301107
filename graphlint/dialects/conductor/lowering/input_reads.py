"""How the templates of a workflow use `workflow.input`."""

from collections.abc import Iterator
from typing import NamedTuple

from graphlint.analysis.expressions import (
    FALSE,
    And,
    Compare,
    Conditional,
    Constant,
    Expression,
    Not,
    Opaque,
    Or,
    walk_tree,
)
from graphlint.source import Place

from ..model import Stage, TemplateSite
from ..syntax.nodes import (
    CONCATENATION,
    DEFAULT_FILTERS,
    Assignment,
    Body,
    Filter,
    IsTest,
    PathRead,
    RawText,
    format_path,
)
from ..syntax.reads import UndefinedEffect, find_reads

INPUT_PATH = ("workflow", "input")
_STRING_FILTERS = ("string", "lower", "upper", "trim", "capitalize", "title", "indent", "truncate", "replace")


class InputRead(NamedTuple):
    name: str | None  # None if all inputs are read, as by a loop or a computed key
    site: TemplateSite
    is_required: bool  # the read fails if the input is undefined
    is_typed: bool  # the value and its string give different results
    stage: Stage | None
    guards: tuple[Expression, ...]  # within the template


class InputTemplate(NamedTuple):
    """A template, a condition or a path that reads an input. It is analyzed only on demand."""

    root: Expression
    value: Place
    stage: Stage | None  # None for the top-level `output`, which every end renders

    def get_site(self, node: PathRead) -> TemplateSite:
        return TemplateSite(self.value, (format_path(node.path[:3]), str(node.path[:3][-1])), node.line)

    def iter_reads(self) -> Iterator[InputRead]:
        typed_nodes = set(_find_typed_reads(self.root))
        # A comparison with a string, as in `x == true or x == 'True'`, shows that the template expects both forms.
        string_paths = {node.path for node in _find_string_comparisons(self.root)}
        for read in find_reads(self.root):
            node = read.node
            if isinstance(node, PathRead) and node.path[:2] == INPUT_PATH[: len(node.path)]:
                is_required = read.get_effect(node.path, 3) is UndefinedEffect.RAISES
                is_typed = len(node.path) > 3 or (node in typed_nodes and node.path not in string_paths)
                name = node.path[2] if len(node.path) > 2 else None
                yield InputRead(name, self.get_site(node), is_required, is_typed, self.stage, read.guards)

    def iter_fallbacks(self) -> Iterator[tuple[PathRead, Expression]]:
        """Yield each input with the value that replaces it only if it is undefined or null."""
        for node in walk_tree(self.root):
            match node:
                case Filter((PathRead(("workflow", "input", _)) as read, fallback, *flags), name):
                    if name in DEFAULT_FILTERS and flags in ([], [FALSE]):
                        yield read, fallback
                case Conditional():
                    yield from _iter_conditional_fallback(node.test, node.if_true, node.if_false)


def _iter_conditional_fallback(
    test: Expression, if_true: Expression, if_false: Expression
) -> Iterator[tuple[PathRead, Expression]]:
    match test:
        case Not(operand):
            yield from _iter_conditional_fallback(operand, if_false, if_true)
        case IsTest(arguments, "undefined"):
            yield from _iter_conditional_fallback(IsTest(arguments, "defined"), if_false, if_true)
        case IsTest((PathRead(("workflow", "input", _)) as read,), "defined"):
            value = _unwrap_body(if_true)
            if isinstance(value, PathRead) and value.path == read.path:
                yield read, _unwrap_body(if_false)


def _unwrap_body(node: Expression) -> Expression:
    """Return the expression that `node` renders, if it is a block with at most one part."""
    if not isinstance(node, Body) or len(parts := node.list_visible_parts()) > 1:
        return node
    part = parts[0] if parts else RawText("")
    return Constant(part.text.strip()) if isinstance(part, RawText) else part


def _find_string_comparisons(root: Expression) -> Iterator[PathRead]:
    for node in walk_tree(root):
        match node:
            case Compare(PathRead() as read, other, "==" | "!=" | "in" | "not in"):
                if any(
                    isinstance(part, Constant) and isinstance(part.value, str) and part.value
                    for part in walk_tree(other)
                ):
                    yield read
            case IsTest((PathRead() as read,), "string"):
                yield read


def _find_typed_reads(root: Expression) -> Iterator[PathRead]:
    """Yield the reads under `root` whose value is used in any other way than as a string."""
    stack = [(root, True)]
    while stack:
        node, is_typed = stack.pop()
        if isinstance(node, PathRead) and is_typed:
            yield node
        stack += [(operand, _is_typed_operand(node, index, is_typed)) for index, operand in enumerate(node.operands)]


def _is_typed_operand(node: Expression, index: int, is_node_typed: bool) -> bool:
    match node:
        case And() | Or() | Conditional():
            return index == 0 or is_node_typed
        case Filter() if node.name in DEFAULT_FILTERS:
            return is_node_typed
        case Filter():
            return node.name not in _STRING_FILTERS
        case IsTest():
            return node.name not in ("defined", "undefined", "none")
        case Opaque():
            return node.name != CONCATENATION
    return not isinstance(node, (Body, Assignment))
