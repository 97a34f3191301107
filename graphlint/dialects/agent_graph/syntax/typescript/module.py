"""One TypeScript file, parsed and indexed in a single pass: its scopes, functions and exports."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

import tree_sitter
import tree_sitter_typescript
from tree_sitter import Node

from graphlint.source import MAX_DEPTH, Source, SourceError, Span, quote_value

from .nodes import (
    ANY_KEY,
    FUNCTION_TYPES,
    get_field,
    get_field_or_self,
    has_token,
    iter_pattern_targets,
    list_children,
    unwrap_expression,
)

_BLOCK_TYPES = frozenset(("statement_block", "for_statement", "for_in_statement", "catch_clause", "switch_body"))
_BRACKET_TYPES = frozenset(("object", "array", "statement_block", "object_pattern", "array_pattern"))
_LEAF_TYPES = frozenset(("string", "comment", "property_identifier", "number", "type_annotation", "type_arguments"))
_NAME_TYPES = frozenset(("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern"))
_COLLECTED_TYPES = frozenset(("object", "variable_declarator", "as_expression", "satisfies_expression"))
# Valid type syntax that the grammar lacks. It contains no values, so it is blanked before parsing.
_UNSUPPORTED_SYNTAX = re.compile(rb"(?<=export )type(?= \*)|(?<=<typeof )import\([^()\n]{1,300}\)")
_LONE_CARRIAGE_RETURN = re.compile(rb"\r(?!\n)")  # ends a line for TypeScript, but not for the grammar
_CONTINUATION_BYTE = re.compile(rb"[\x80-\xbf]")
_CHUNK_BYTES = 4096
_MAX_PASSES = 50

type BindingKind = Literal["value", "parameter", "loop", "import"]


@dataclass(eq=False)
class Function:
    """A function, or a `for...of` loop: like a call, each iteration has its own variables."""

    module: Module
    node: Node
    parent: Function | None
    parameters: list[Node]
    returns: list[Node] = field(default_factory=list)  # `return` statements, or an arrow function's expression

    @property
    def is_loop(self) -> bool:
        return self.node.type == "for_in_statement"


class Site(NamedTuple):
    module: Module
    node: Node

    def get_sort_key(self) -> tuple[str, int, int]:
        return str(self.module.source.path), self.node.start_byte, self.node.end_byte


@dataclass(eq=False)
class Binding:
    """A declared name. `node` is its initializer, or the module specifier of an import."""

    module: Module
    owner: Function | None
    kind: BindingKind
    node: Node | None
    pattern: Node | None = None
    imported_name: str = ""  # ANY_KEY for a namespace import
    is_hoisted: bool = False  # a `var`, which is `undefined` until its initializer runs
    assignments: list[Node] = field(default_factory=list)


@dataclass(eq=False)
class Scope:
    parent: Scope | None
    function: Function | None
    bindings: dict[str, Binding] = field(default_factory=dict)
    var_scope: Scope | None = None  # for a block, the scope of the enclosing function or module


@cache
def _get_parser(is_tsx: bool) -> tree_sitter.Parser:
    grammar = tree_sitter_typescript.language_tsx if is_tsx else tree_sitter_typescript.language_typescript
    return tree_sitter.Parser(tree_sitter.Language(grammar()))


def _blank_match(match: re.Match[bytes]) -> bytes:
    placeholder = b"" if match[0] == b"type" else b"x"
    return placeholder.ljust(len(match[0]))


class Module:
    """Raises `SourceError` if `source` does not parse."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._bytes = source.text.encode()
        self._continuation_offsets = [byte.start() for byte in _CONTINUATION_BYTE.finditer(self._bytes)]
        normalized = _LONE_CARRIAGE_RETURN.sub(b"\n", _UNSUPPORTED_SYNTAX.sub(_blank_match, self._bytes))
        self.root = self._parse_bytes(normalized)
        if self.root.has_error:
            raise self._build_syntax_error()
        self.scope = Scope(None, None)
        self.functions: dict[int, Function] = {}  # by node id, as are the next three
        self.loops: dict[int, Function] = {}
        self.declarations: dict[int, Binding] = {}
        self._scopes: dict[int, Scope] = {}
        self.exports: dict[str, Binding | str] = {}  # a binding, or the name of one in the module scope
        self.star_exports: list[Node] = []
        self.nodes_by_type: dict[str, list[tuple[Node, Function | None]]] = {name: [] for name in _COLLECTED_TYPES}
        self._assignments: list[tuple[Node, Node]] = []  # the target, and the expression that assigns to it
        self._build_index()

    def _parse_bytes(self, content: bytes) -> Node:
        """The lexer scans to the end of the file for each unclosed comment, so the number of its reads is limited."""
        remaining_reads = _MAX_PASSES * (len(content) // _CHUNK_BYTES + 10)

        def read_chunk(offset: int, _: tree_sitter.Point) -> bytes:
            nonlocal remaining_reads
            remaining_reads -= 1
            return content[offset : offset + _CHUNK_BYTES] if remaining_reads >= 0 else b""

        root = _get_parser(self.source.path.suffix.lower() in (".tsx", ".jsx")).parse(read_chunk).root_node
        if remaining_reads < 0 and not root.has_error:
            message = f"parsing this module reads it more than {_MAX_PASSES} times, which is the limit"
            raise SourceError(Span(self.source, 0, 0), message, "split the module, or exclude it")
        return root

    def get_text(self, node: Node) -> str:
        return self._bytes[node.start_byte : node.end_byte].decode()

    def get_span(self, node: Node) -> Span:
        start, end = (byte - bisect_left(self._continuation_offsets, byte) for byte in node.byte_range)
        return Span(self.source, start, end)

    def get_name(self, node: Node) -> str:
        """Return the text of a key or module specifier, without its quotes."""
        return self.get_text(node)[1:-1] if node.type in ("string", "template_string") else self.get_text(node)

    def find_binding(self, identifier: Node) -> Binding | None:
        """Return the binding that `identifier` refers to, or None for a global."""
        name, scope = self.get_text(identifier), self._scopes.get(identifier.id)
        while scope is not None and name not in scope.bindings:
            scope = scope.parent
        return scope.bindings[name] if scope else None

    def find_export(self, name: str) -> Binding | None:
        exported = self.exports.get(name)
        return self.scope.bindings.get(exported) if isinstance(exported, str) else exported

    def _build_syntax_error(self) -> SourceError:
        node = self.root
        while invalid := next((child for child in node.children if child.has_error or child.is_missing), None):
            node = invalid
        message = "unexpected token, or a missing token next to it"
        if node.is_missing:
            message = f"expected {quote_value(node.type)}"
        elif node.child_count > 8:
            # The parser skipped a long range, and the token that it rejected is the last of that range.
            node, message = node.children[-1], "a bracket, quote or comma is missing here or above"
        help = "correct the syntax; 'tsc --noEmit' gives details"
        return SourceError(self.get_span(node).get_first_line(), f"not valid TypeScript: {message}", help)

    def _build_index(self) -> None:
        worklist = [(self.root, self.scope, 0)]
        while worklist:
            node, outer_scope, depth = worklist.pop()
            node_type, scope = node.type, outer_scope
            if node_type in _LEAF_TYPES:
                continue
            if node_type in _NAME_TYPES:
                self._scopes[node.id] = scope
                continue
            depth += node_type in _BRACKET_TYPES
            if depth > MAX_DEPTH:
                message = f"brackets are nested more than {MAX_DEPTH} deep"
                raise SourceError(self.get_span(node).get_first_line(), message, "flatten the expression")
            if node_type in _COLLECTED_TYPES:
                self.nodes_by_type[node_type].append((node, scope.function))
            if node_type in FUNCTION_TYPES:
                scope = self._enter_function(node, scope)
            elif node_type in _BLOCK_TYPES:
                scope = self._enter_block(node, scope)
            if node_type in _INDEXERS:
                _INDEXERS[node_type](self, node, scope)
            # A loop's iterable is evaluated before the first iteration, in the enclosing scope.
            iterable = get_field(node, "right") if node.id in self.loops else None
            for child in reversed(node.named_children):
                worklist.append((child, outer_scope if child == iterable else scope, depth))
        for pattern, assignment in self._assignments:
            for target in iter_pattern_targets(unwrap_expression(pattern)):
                if target.type in _NAME_TYPES and (binding := self.find_binding(target)):
                    binding.assignments.append(assignment)

    def _declare_pattern(self, scope: Scope, pattern: Node, kind: BindingKind, value: Node | None) -> list[Binding]:
        bindings = []
        for target in iter_pattern_targets(pattern):
            binding = self.declarations[target.id] = Binding(self, scope.function, kind, value, pattern)
            if self.get_text(target) in scope.bindings:
                binding.assignments.append(target)
            scope.bindings[self.get_text(target)] = binding
            bindings.append(binding)
        return bindings

    def _enter_block(self, node: Node, parent: Scope) -> Scope:
        function = parent.function
        keyword = node.child_by_field_name("kind") if node.type == "for_in_statement" else None
        if keyword and keyword.type != "var" and get_field(node, "operator").type == "of":
            function = self.loops[node.id] = Function(self, node, function, [get_field(node, "left")])
        return Scope(parent, function, var_scope=parent.var_scope or parent)

    def _enter_function(self, node: Node, parent: Scope) -> Scope:
        parameter = node.child_by_field_name("parameter")
        parameters = [parameter] if parameter else list_children(get_field(node, "parameters"))
        function = self.functions[node.id] = Function(self, node, parent.function, parameters)
        if (name := node.child_by_field_name("name")) and name.type == "identifier":
            if not node.type.endswith("declaration"):
                parent = Scope(parent, parent.function)
            self._declare_pattern(parent, name, "value", node)
        scope = Scope(parent, function)
        for parameter in parameters:
            self._declare_pattern(scope, get_field_or_self(parameter, "pattern"), "parameter", None)
        if (body := get_field(node, "body")).type != "statement_block":
            function.returns.append(body)
        return scope

    def _index_variables(self, node: Node, scope: Scope) -> None:
        is_var = node.type == "variable_declaration"
        target_scope = (scope.var_scope or scope) if is_var else scope
        for declarator in list_children(node):
            value = declarator.child_by_field_name("value")
            for binding in self._declare_pattern(target_scope, get_field(declarator, "name"), "value", value):
                binding.is_hoisted = is_var
                # A `var` in a nested statement is visible outside it, whether or not that statement has run.
                if is_var and not _is_unconditional(node):
                    binding.assignments.append(declarator)

    def _index_named_value(self, node: Node, scope: Scope) -> None:
        name = get_field(node, "name")
        binding = self.declarations[name.id] = Binding(self, scope.function, "value", node)
        if self.get_text(name) in scope.bindings:
            binding.assignments.append(name)  # TypeScript merges declarations of one name
        scope.bindings[self.get_text(name)] = binding

    def _index_loop(self, node: Node, scope: Scope) -> None:
        keyword, pattern = node.child_by_field_name("kind"), get_field(node, "left")
        if keyword is None:
            self._assignments.append((pattern, node))
        else:
            self._declare_pattern((scope.var_scope or scope) if keyword.type == "var" else scope, pattern, "loop", None)

    def _index_catch(self, node: Node, scope: Scope) -> None:
        if parameter := node.child_by_field_name("parameter"):
            self._declare_pattern(scope, parameter, "value", None)

    def _index_return(self, node: Node, scope: Scope) -> None:
        if function := (scope.var_scope or scope).function:
            function.returns.append(node)

    def _index_assignment(self, node: Node, scope: Scope) -> None:
        if node.type != "unary_expression" or get_field(node, "operator").type == "delete":
            self._assignments.append((get_field_or_self(node, "left", "argument"), node))

    def _index_import(self, node: Node, scope: Scope) -> None:
        specifier = node.child_by_field_name("source")
        names: list[tuple[Node, str]] = []
        worklist = list_children(node)
        for clause in worklist:
            match clause.type:
                case "import_clause" | "named_imports":
                    worklist += list_children(clause)
                case "identifier":
                    names.append((clause, "default"))
                case "import_specifier":
                    names.append((get_field_or_self(clause, "alias", "name"), self.get_name(get_field(clause, "name"))))
                case "namespace_import" | "import_require_clause":
                    names.append((list_children(clause)[0], ANY_KEY))
                    specifier = specifier or list_children(clause)[-1]
        for local_name, imported_name in names:
            scope.bindings[self.get_text(local_name)] = self._create_import(specifier, imported_name)

    def _create_import(self, specifier: Node | None, imported_name: str) -> Binding:
        return Binding(self, None, "import", specifier, imported_name=imported_name)

    def _index_export(self, node: Node, scope: Scope) -> None:
        if scope is not self.scope:
            return
        specifier, first_child = node.child_by_field_name("source"), next(iter(list_children(node)), node)
        exported = node.child_by_field_name("declaration") or node.child_by_field_name("value")
        if exported and has_token(node, "default"):
            self.exports["default"] = Binding(self, None, "value", exported)
        elif exported:
            for target in list_declared_names(exported):
                self.exports[self.get_text(target)] = self.get_text(target)
        elif first_child.type == "export_clause":
            for item in list_children(first_child):
                name = self.get_name(get_field(item, "name"))
                alias = self.get_name(get_field_or_self(item, "alias", "name"))
                self.exports[alias] = self._create_import(specifier, name) if specifier else name
        elif first_child.type == "namespace_export":
            self.exports[self.get_text(first_child).split()[-1]] = self._create_import(specifier, ANY_KEY)
        elif specifier:
            self.star_exports.append(specifier)


def list_declared_names(declaration: Node) -> list[Node]:
    declarators = [declaration, *(child for child in list_children(declaration) if child.type == "variable_declarator")]
    patterns = filter(None, (declarator.child_by_field_name("name") for declarator in declarators))
    return [target for pattern in patterns for target in iter_pattern_targets(pattern)]


def _is_unconditional(statement: Node) -> bool:
    """Return whether `statement` is directly in the body of a module or function."""
    parent = statement.parent
    if parent is None or parent.parent is None or parent.type == "export_statement":
        return True
    return parent.type == "statement_block" and parent.parent.type in FUNCTION_TYPES


_INDEXERS = {
    "lexical_declaration": Module._index_variables,
    "variable_declaration": Module._index_variables,
    "enum_declaration": Module._index_named_value,
    "class_declaration": Module._index_named_value,
    "abstract_class_declaration": Module._index_named_value,
    "internal_module": Module._index_named_value,
    "for_in_statement": Module._index_loop,
    "catch_clause": Module._index_catch,
    "return_statement": Module._index_return,
    "assignment_expression": Module._index_assignment,
    "augmented_assignment_expression": Module._index_assignment,
    "update_expression": Module._index_assignment,
    "unary_expression": Module._index_assignment,
    "import_statement": Module._index_import,
    "export_statement": Module._index_export,
}
