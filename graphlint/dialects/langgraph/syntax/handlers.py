"""What the `except` clauses of a `try` statement or of a context manager catch."""

import ast

from graphlint.source import Source

from .core import Handler
from .modules import walk_statements
from .values import Origin

_CATCH_ALL_NAMES = frozenset({"Exception", "BaseException"})
_INTERRUPT_EXCEPTION_NAMES = frozenset({"GraphInterrupt", "GraphBubbleUp", "NodeInterrupt"})
_STATE_ERROR_NAMES = frozenset({"KeyError", "LookupError", "TypeError", "AttributeError"})
_CONVERSION_NAMES = frozenset({"get", "int", "float", "len"})
_BUILDER_METHOD_PREFIXES = ("add_node", "add_edge", "add_conditional", "add_sequence", "set_entry", "set_conditional")


def _get_last_name(node: ast.AST | None) -> str:
    return getattr(node, "id", None) or getattr(node, "attr", "")


def _list_exception_names(clause: ast.ExceptHandler) -> set[str]:
    if clause.type is None:
        return {"BaseException"}
    return set(map(_get_last_name, getattr(clause.type, "elts", [clause.type])))


def _list_callee_names(statements: list[ast.stmt]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {_get_last_name(node.func) for node in nodes if isinstance(node, ast.Call)}


def describe_handler(node: ast.Try | ast.TryStar, source: Source) -> Handler:
    names = {name for clause in node.handlers for name in _list_exception_names(clause)}
    # If the body only reads and converts values, then the handler exists for those reads.
    expects_state_error = bool(names & _STATE_ERROR_NAMES) or _list_callee_names(node.body) <= _CONVERSION_NAMES
    handler = Handler(bool(names & _CATCH_ALL_NAMES), expects_state_error, "ValueError" in names)
    for clause in node.handlers:
        if _list_exception_names(clause) & (_CATCH_ALL_NAMES | _INTERRUPT_EXCEPTION_NAMES):
            if not any(isinstance(statement, ast.Raise) for statement in walk_statements(clause)):
                handler.swallowing_origin = Origin(source, clause)
            elif not isinstance(clause.body[-1], ast.Raise):
                used_names = set(map(_get_last_name, ast.walk(clause)))
                handler.can_swallow_interrupt = used_names.isdisjoint(_INTERRUPT_EXCEPTION_NAMES)
            break
    return handler


def make_suppressing_clause(exception_types: list[ast.expr], position: ast.AST) -> ast.ExceptHandler:
    """Return `except exception_types: pass`, located at `position`."""
    return ast.copy_location(ast.ExceptHandler(ast.Tuple(exception_types), None, []), position)


def list_suppressed_types(generator: ast.AST) -> list[ast.expr]:
    """Return the exception types that the `@contextmanager` function `generator` can catch and not re-raise."""
    types: list[ast.expr] = []
    for node in walk_statements(generator, enters_functions=False):
        if isinstance(node, ast.Try) and any(isinstance(part, ast.Yield) for part in ast.walk(node)):
            clauses = [clause for clause in node.handlers if not isinstance(clause.body[-1], ast.Raise)]
            types += [ast.Name(name) for clause in clauses for name in sorted(_list_exception_names(clause))]
    return types


def can_suppress_exception(exit_method: ast.AST) -> bool:
    """Return whether the `__exit__` method `exit_method` can return a true value."""
    results = (node.value for node in walk_statements(exit_method) if isinstance(node, ast.Return))
    return any(result is not None and getattr(result, "value", True) for result in results)


def list_fallback_statements(node: ast.Try | ast.TryStar) -> list[ast.stmt]:
    """Return the statements in the handlers of `node` that call a builder or assign a number, such as a limit."""
    statements = [statement for clause in node.handlers for statement in clause.body]
    return [
        statement
        for statement in statements
        if _assigns_number(statement)
        or any(name.startswith(_BUILDER_METHOD_PREFIXES) for name in _list_callee_names([statement]))
    ]


def _assigns_number(statement: ast.stmt) -> bool:
    value = statement.value if isinstance(statement, (ast.Assign, ast.AnnAssign)) else None
    return isinstance(value, ast.Constant) and type(value.value) is int
