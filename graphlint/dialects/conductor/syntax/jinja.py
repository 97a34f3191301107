"""Templates, converted from the syntax tree of Jinja2's parser. Nothing is compiled or rendered."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.parser import Parser

from graphlint.analysis.expressions import (
    NONDETERMINISTIC,
    And,
    Arithmetic,
    Compare,
    Conditional,
    Constant,
    Expression,
    Not,
    Opaque,
    Or,
    is_huge_integer,
    join_operands,
)
from graphlint.source import quote_value, suggest_name

from .nodes import (
    LAZY_FILTERS,
    MAX_DEPTH,
    PREFIX_SLICE,
    RANGE_FUNCTION,
    Assignment,
    Body,
    Filter,
    Invalid,
    IsTest,
    ListLiteral,
    ParseError,
    PathRead,
    RawText,
    is_small,
    make_comparison_chain,
    make_method_call,
    make_optional,
    make_subscript,
)

_ENVIRONMENT = Environment(keep_trailing_newline=True)
_FILTER_NAMES = {*_ENVIRONMENT.filters, "json"}
_BUILTINS: dict[str, Expression] = {
    **dict.fromkeys((*_ENVIRONMENT.globals, "loop", "self", "super", "caller", "varargs", "kwargs"), NONDETERMINISTIC),
    "range": RANGE_FUNCTION,
}
_OPERATORS = {"eq": "==", "ne": "!=", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">=", "in": "in", "notin": "not in"}
_COMPARISON_TESTS = {
    "eq": "==",
    "equalto": "==",
    "ne": "!=",
    "in": "in",
    "lt": "<",
    "lessthan": "<",
    "le": "<=",
    "gt": ">",
    "greaterthan": ">",
    "ge": ">=",
}
_MUTATING_METHODS = {
    *("append", "clear", "extend", "insert", "pop", "popitem", "remove", "reverse", "setdefault", "sort", "update")
}


def parse_template(text: str) -> Expression:
    """Parse `text`. Raises `ParseError`."""
    try:
        # `Environment.parse` would also visit each node, to give it the environment that only rendering needs.
        tree = nodes.Template(Parser(_ENVIRONMENT, text).subparse())
        converter = _TemplateConverter(tree, has_statements="{%" in text)
        body = converter.convert_body(tree.body, 0)
        return make_optional(body) if converter.has_extends else body
    except TemplateSyntaxError as error:
        help = "correct the syntax, or put literal text between {% raw %} and {% endraw %}"
        raise ParseError(error.message or "invalid syntax", error.lineno, help) from None
    except RecursionError, ValueError:
        return NONDETERMINISTIC


class _TemplateConverter:
    def __init__(self, tree: nodes.Template, has_statements: bool) -> None:
        self.has_extends = False
        self._has_mutation = False
        self._bindings = ChainMap({}, _BUILTINS)  # the expression for each name that is assigned so far
        self._assigned_names: set[str] = set()  # anywhere in the template
        self._is_nested = False  # an inner scope also sees names that are assigned later
        node: Any
        for node in tree.find_all(nodes.Node) if has_statements else ():
            self._assigned_names.update(_get_bound_names(node))
            self._has_mutation |= isinstance(node, nodes.Getattr) and node.attr in _MUTATING_METHODS
            self.has_extends |= isinstance(node, nodes.Extends)

    @contextmanager
    def _enter_scope(self, shadowed_names: Iterable[str] = ()) -> Iterator[None]:
        outer_state = self._bindings, self._is_nested
        self._bindings = self._bindings.new_child(dict.fromkeys(shadowed_names, NONDETERMINISTIC))
        self._is_nested = True
        yield
        self._bindings, self._is_nested = outer_state

    def convert_body(self, body: Iterable[nodes.Node], depth: int) -> Expression:
        parts = [part for node in body for part in (node.nodes if isinstance(node, nodes.Output) else [node])]
        return Body(self._convert_nodes(parts, depth))

    def _convert_nodes(self, children: Iterable[nodes.Node], depth: int) -> tuple[Expression, ...]:
        return tuple([self._convert_node(child, depth + 1) for child in children])

    def _convert_node(self, node: nodes.Node, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            self._invalidate_bindings(node)
            return NONDETERMINISTIC
        if isinstance(node, nodes.Stmt):
            return self._convert_statement(node, depth + 1)
        if isinstance(node, (nodes.And, nodes.Or)):
            operands = self._convert_nodes(_flatten_operands(node), depth + 4)
            return join_operands(And if isinstance(node, nodes.And) else Or, operands)
        if isinstance(node, (nodes.Filter, nodes.Test)):
            return self._convert_filter_or_test(node, depth)
        if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
            children = [node.node.node, *node.iter_child_nodes(exclude=("node",))]
            receiver, *arguments = self._convert_nodes(children, depth)
            return make_method_call(receiver, node.node.attr, arguments)
        is_leaf = isinstance(node, (nodes.Name, nodes.Const, nodes.TemplateData))
        return self._convert_expression(node, () if is_leaf else self._convert_nodes(node.iter_child_nodes(), depth))

    def _convert_expression(self, node: nodes.Node, operands: tuple[Expression, ...]) -> Expression:
        match node:
            case nodes.Const():
                return NONDETERMINISTIC if is_huge_integer(node.value) else Constant(node.value)
            case nodes.TemplateData():
                return RawText(node.data)
            case nodes.Name():
                if node.name in self._bindings or (self._is_nested and node.name in self._assigned_names):
                    return self._bindings.get(node.name, NONDETERMINISTIC)
                return PathRead((node.name,), node.lineno)
            case nodes.Getattr():
                return make_subscript(operands[0], Constant(node.attr))
            case nodes.Getitem():
                return make_subscript(*operands)
            case nodes.Not():
                return Not(operands[0])
            case nodes.Neg():
                return Arithmetic(Constant(0), operands[0], "-")
            case nodes.BinExpr():
                return Arithmetic(operands[0], operands[1], node.operator)
            case nodes.Compare():
                # Each right-hand side is wrapped in an `Operand` node.
                right_sides = (next(iter(wrapper.operands), wrapper) for wrapper in operands[1:])
                return make_comparison_chain([operands[0], *right_sides], [_OPERATORS[side.op] for side in node.ops])
            case nodes.CondExpr():
                return Conditional(operands[0], operands[1], operands[2] if node.expr2 else Constant(""))
            case nodes.List() | nodes.Tuple():
                return ListLiteral(operands)
            case nodes.Keyword():
                return Opaque(operands, f"{node.key}=")
            case nodes.Slice() if node.stop and not (node.start or node.step):
                return Opaque(operands, PREFIX_SLICE)
            case nodes.Slice():
                return Opaque(operands, f"slice {node.start is None} {node.stop is None}")
        return Opaque(operands, type(node).__name__)

    def _convert_filter_or_test(self, node: nodes.Filter | nodes.Test, depth: int) -> Expression:
        arguments = self._convert_nodes(node.iter_child_nodes(), depth)
        if node.node is None:  # in a `{% filter %}` block
            arguments = (NONDETERMINISTIC, *arguments)
        is_filter = isinstance(node, nodes.Filter)
        kind, known_names = ("filter", _FILTER_NAMES) if is_filter else ("test", _ENVIRONMENT.tests.keys())
        if node.name not in known_names:
            help = suggest_name(node.name, sorted(known_names), f"use a built-in Jinja2 {kind}")
            return Invalid(arguments, node.name, f"unknown {kind} {quote_value(node.name)}", help, node.lineno)
        if is_filter:
            return NONDETERMINISTIC if node.name == "random" else Filter(arguments, node.name)
        if node.name in _COMPARISON_TESTS and len(arguments) == 2:
            return Compare(*arguments, _COMPARISON_TESTS[node.name])
        return IsTest(arguments, node.name)

    def _convert_statement(self, node: nodes.Stmt, depth: int) -> Expression:
        match node:
            case nodes.Output():
                return self.convert_body([node], depth)
            case nodes.If():
                return self._convert_if(node, depth)
            case nodes.For():
                return self._convert_for(node, depth)
            case nodes.Assign():
                return self._convert_assignment(node.target, self._convert_node(node.node, depth))
            case nodes.With():
                values = self._convert_nodes(node.values, depth)
                with self._enter_scope():
                    assignments = list(map(self._convert_assignment, node.targets, values, strict=False))
                    return Body((*assignments, self.convert_body(node.body, depth)))
        outer_bindings = self._bindings
        if not isinstance(node, (nodes.AssignBlock, nodes.FilterBlock)):
            # A macro sees the bindings at its call, not those at its definition.
            self._bindings = ChainMap({}, _BUILTINS)
        with self._enter_scope():
            children = self._convert_nodes(node.iter_child_nodes(), depth + 1)
        self._bindings = outer_bindings
        self._invalidate_bindings(node.target if isinstance(node, nodes.AssignBlock) else node)
        statement = Opaque((NONDETERMINISTIC, *children), "statement")
        return make_optional(statement) if isinstance(node, (nodes.Macro, nodes.CallBlock)) else statement

    def _convert_if(self, node: nodes.If, depth: int) -> Expression:
        branches = [node, *node.elif_]
        depth += len(branches)
        if depth > MAX_DEPTH:
            self._invalidate_bindings(node)
            return NONDETERMINISTIC
        outer_bindings, branch_bindings, bodies = self._bindings, [], []
        tests = self._convert_nodes((branch.test for branch in branches), depth)
        for body in (*(branch.body for branch in branches), node.else_):
            self._bindings = outer_bindings.new_child()
            bodies.append(self.convert_body(body, depth))
            branch_bindings.append(self._bindings)
        self._bindings = outer_bindings
        for name in {name for bindings in branch_bindings for name in bindings.maps[0]}:
            value = _choose_branch(tests, [bindings.get(name, NONDETERMINISTIC) for bindings in branch_bindings])
            outer_bindings[name] = value if is_small(value) and not self._has_mutation else NONDETERMINISTIC
        return _choose_branch(tests, bodies)

    def _convert_for(self, node: nodes.For, depth: int) -> Expression:
        iterable = self._convert_node(node.iter, depth)
        if _is_lazy_filter(iterable):
            iterable = Filter((iterable,), "list")
        with self._enter_scope(_collect_bound_names(node.target)):
            test = self._convert_node(node.test, depth + 2) if node.test else None
            body = self.convert_body(node.body, depth + 2)
        if test:
            body = Conditional(test, body, Constant(""))
        with self._enter_scope():
            return Conditional(iterable, Opaque((NONDETERMINISTIC, body), "loop"), self.convert_body(node.else_, depth))

    def _convert_assignment(self, target: nodes.Node, value: Expression) -> Expression:
        is_stable = not self._has_mutation or _is_presence_test(value)
        if isinstance(target, nodes.Name) and is_small(value) and is_stable and not _is_lazy_filter(value):
            self._bindings[target.name] = value
            return Assignment(value, is_inlined=True)
        self._invalidate_bindings(target)
        return Assignment(value, is_inlined=False)

    def _invalidate_bindings(self, node: nodes.Node) -> None:
        self._bindings.update(dict.fromkeys(_collect_bound_names(node), NONDETERMINISTIC))


def _is_presence_test(node: Expression) -> bool:
    if isinstance(node, (And, Or, Not)):
        return all(map(_is_presence_test, node.operands))
    return isinstance(node, IsTest) and node.name in ("defined", "undefined")


def _choose_branch(tests: Sequence[Expression], branches: Sequence[Expression]) -> Expression:
    """Return the branch of the first true one of `tests`, or else the last of `branches`."""
    result = branches[-1]
    for test, branch in zip(reversed(tests), reversed(branches[:-1]), strict=True):
        result = Conditional(test, branch, result)
    return result


def _is_lazy_filter(node: Expression) -> bool:
    return isinstance(node, Filter) and node.name in LAZY_FILTERS


def _get_bound_names(node: nodes.Node) -> list[str]:
    if isinstance(node, nodes.Macro) or (isinstance(node, nodes.Name) and node.ctx != "load"):
        return [node.name]
    if isinstance(node, nodes.FromImport):
        return [name if isinstance(name, str) else name[1] for name in node.names]
    return [node.target] if isinstance(node, nodes.Import) else []


def _collect_bound_names(root: nodes.Node) -> list[str]:
    return [name for node in (root, *root.find_all(nodes.Node)) for name in _get_bound_names(node)]


def _flatten_operands(node: nodes.And | nodes.Or) -> list[nodes.Node]:
    right_operands: list[nodes.Node] = [node.right]
    while type(node.left) is type(node) and isinstance(node.left, (nodes.And, nodes.Or)):
        node = node.left
        right_operands.append(node.right)
    return [node.left, *reversed(right_operands)]
