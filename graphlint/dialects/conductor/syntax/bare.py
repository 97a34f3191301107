"""Conditions without braces: the subset of Python that the runtime's `simpleeval` accepts. Nothing is evaluated."""

import ast
import warnings

from graphlint.analysis.expressions import (
    NONDETERMINISTIC,
    And,
    Arithmetic,
    Conditional,
    Constant,
    Expression,
    Not,
    Opaque,
    Or,
    is_huge_integer,
    join_operands,
)
from graphlint.source import quote_value

from .nodes import (
    MAX_DEPTH,
    Filter,
    Invalid,
    ParseError,
    PathRead,
    make_comparison_chain,
    make_method_call,
    make_subscript,
)

_COMPARISON_OPERATORS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.Is: "is",
    ast.IsNot: "is not",
}
_ARITHMETIC_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
_CONVERSION_FILTERS = {"int": "int", "float": "float", "str": "string"}
_UNSUPPORTED_NODES = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.GeneratorExp, ast.Lambda)
_TEMPLATE_HELP = "write the condition as a template, between {{ and }}"


def parse_bare_condition(text: str) -> Expression:
    """Parse `text`. Raises `ParseError`."""
    if not text.strip():
        raise ParseError("it is empty", help="remove 'when' to make this route the catch-all")
    try:
        with warnings.catch_warnings(action="ignore"):
            return _convert_node(ast.parse(text.strip(), mode="eval").body, 0)
    except SyntaxError as error:
        raise ParseError(error.msg, error.lineno or 1, _get_syntax_help(text)) from None
    except RecursionError, MemoryError, ValueError:
        return NONDETERMINISTIC


def _get_syntax_help(text: str) -> str:
    if "&&" in text or "||" in text or text.lstrip().startswith("!"):
        return "write 'and', 'or' and 'not'"
    if "{%" in text or "{{" in text or "}}" in text:
        return "a condition is a template only if it contains both {{ and }}"
    return "write one Python expression, or a template between {{ and }}"


def _convert_node(node: ast.AST, depth: int) -> Expression:
    if depth > MAX_DEPTH:
        return NONDETERMINISTIC
    if isinstance(node, ast.Call):
        return _convert_call(node, depth + 1)
    if isinstance(node, _UNSUPPORTED_NODES):
        return Invalid((), "", "a condition without braces cannot contain a list", _TEMPLATE_HELP)
    # The operands of `and` and `or` become a balanced tree, which adds levels.
    child_depth = depth + (4 if isinstance(node, ast.BoolOp) else 1)
    children = (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))
    operands = [_convert_node(child, child_depth) for child in children]
    match node:
        case ast.Constant(value=value) if is_huge_integer(value):
            return NONDETERMINISTIC
        case ast.Constant(value=value):
            return Constant(value) if value is None or isinstance(value, (str, int, float)) else NONDETERMINISTIC
        case ast.Name(id=name):
            return PathRead((name,), node.lineno)
        case ast.Attribute(attr=name):
            return make_subscript(operands[0], Constant(name))
        case ast.Subscript():
            return make_subscript(*operands)
        case ast.BoolOp(op=operator):
            return join_operands(And if isinstance(operator, ast.And) else Or, operands)
        case ast.UnaryOp(op=ast.Not()):
            return Not(operands[0])
        case ast.UnaryOp(op=ast.USub()):
            return Arithmetic(Constant(0), operands[0], "-")
        case ast.BinOp(op=operator):
            symbol = _ARITHMETIC_OPERATORS.get(type(operator), type(operator).__name__)
            return Arithmetic(operands[0], operands[1], symbol)
        case ast.Compare(ops=operators):
            return make_comparison_chain(operands, [_COMPARISON_OPERATORS[type(operator)] for operator in operators])
        case ast.IfExp():
            return Conditional(*operands)
    return Opaque((NONDETERMINISTIC, *operands), type(node).__name__)


def _convert_call(node: ast.Call, depth: int) -> Expression:
    arguments = tuple(_convert_node(argument, depth) for argument in (*node.args, *node.keywords))
    if isinstance(node.func, ast.Attribute):
        return make_method_call(_convert_node(node.func.value, depth), node.func.attr, arguments)
    name = node.func.id if isinstance(node.func, ast.Name) else ""
    if name in _CONVERSION_FILTERS and len(arguments) == 1:
        return Filter(arguments, _CONVERSION_FILTERS[name])
    if name in ("rand", "randint", "", *_CONVERSION_FILTERS):
        return Opaque((NONDETERMINISTIC, *arguments), name)
    help = f"{_TEMPLATE_HELP}, with '| length'" if name == "len" else _TEMPLATE_HELP
    return Invalid(
        arguments, name, f"function {quote_value(name)} is not available in a condition without braces", help
    )
