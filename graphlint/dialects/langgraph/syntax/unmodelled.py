"""Python constructs whose effect the interpreter does not model, and which therefore cost a graph its verdict."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from graphlint.source import Source

from .modules import Module, walk_statements
from .values import Origin

_UNMODELLED_WRITE = re.compile("globals|values|yield|async")
_GOTO = re.compile("goto")
_ASSIGNMENT = re.compile(r":=|update\s*\(")

type _Function = ast.FunctionDef | ast.AsyncFunctionDef


class UnmodelledConstruct(NamedTuple):
    origin: Origin
    description: str
    help: str
    affects_counters_only: bool = False
    replaced_name: str | None = None  # if set, it affects only a graph that calls a function of this name
    coroutine_name: str | None = None  # if set, it has an effect only where that coroutine is awaited later


def find_unmodelled_constructs(module: Module) -> list[UnmodelledConstruct]:
    constructs: list[UnmodelledConstruct] = []
    has_unmodelled_writes = _UNMODELLED_WRITE.search(module.source.text)
    for statement in module.statements:
        if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef)):
            constructs += _find_unmodelled_writes(module, statement) if has_unmodelled_writes else ()
            constructs += _find_cached_builder(module, statement) if statement.decorator_list else ()
        elif isinstance(statement, ast.Try):
            constructs += _find_import_fallbacks(module, statement)
    return [*constructs, *_find_stored_commands(module), *_find_lazy_assignments(module)]


def is_in_effect(
    construct: UnmodelledConstruct, modules: Mapping[Source, Module], executed_functions: Collection[ast.AST] | None
) -> bool:
    """Return whether `construct` can act. If `executed_functions` is given, no other function is taken to run."""
    if construct.coroutine_name and not _is_awaited_later(construct.coroutine_name, modules.values()):
        return False
    if executed_functions is None:
        return True
    module = modules[construct.origin.source]
    line = construct.origin.node.lineno
    functions = (node for node in module.statements if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)))
    enclosing = [function for function in functions if function.lineno <= line <= (function.end_lineno or line)]
    return not enclosing or any(function in executed_functions for function in enclosing)


def _get_written_container(statement: ast.stmt) -> ast.expr | None:
    """Return `x` for a statement that assigns an item of `x`, at any depth, or calls `x.update`."""
    match statement:
        case ast.Assign([ast.Subscript(container)]) | ast.AugAssign(ast.Subscript(container)):
            while isinstance(container, ast.Subscript):
                container = container.value
            return container
        case ast.Expr(ast.Call(ast.Attribute(container, "update"))):
            return container
    return None


def _find_unmodelled_writes(module: Module, function: _Function) -> Iterator[UnmodelledConstruct]:
    statements = list(walk_statements(function, enters_functions=False))
    parameters = {argument.arg for argument in (*function.args.posonlyargs, *function.args.args)}
    value_aliases = set()
    for statement in statements:
        match statement:
            case ast.For(ast.Name(alias), ast.Call(ast.Attribute(ast.Name(mapping), "values"))) if (
                mapping in parameters
            ):
                value_aliases.add(alias)
    is_coroutine = isinstance(function, ast.AsyncFunctionDef)
    for statement in statements:
        coroutine_name = None
        match _get_written_container(statement):
            case ast.Call(ast.Name("globals")):
                description, help = "a write through globals()", "keep the value in the state"
            case ast.Name(name) if name in value_aliases:
                description, help = "a write through values()", "write to each key by name"
            case ast.Name(name) if name in parameters and (_is_generator(function) or is_coroutine):
                description = "a write in a generator or in a coroutine that is awaited later"
                help, coroutine_name = "return the update instead", None if _is_generator(function) else function.name
            case _:
                continue
        yield UnmodelledConstruct(Origin(module.source, statement), description, help, True, None, coroutine_name)


def _is_generator(function: _Function) -> bool:
    return any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in ast.walk(function))


def _is_awaited_later(name: str, modules: Iterable[Module]) -> bool:
    """Return whether one of `modules` stores a call of the coroutine function `name`, or makes a task of it."""
    for statement in (statement for module in modules for statement in module.statements):
        value = statement.value if isinstance(statement, (ast.Assign, ast.AnnAssign, ast.Expr)) else None
        if isinstance(value, ast.Call) and (_is_call_of(value, "create_task") or _is_call_of(value, "ensure_future")):
            if any(_is_call_of(argument, name) for argument in value.args):
                return True
        elif _is_call_of(value, name) and not isinstance(statement, ast.Expr):
            return True
    return False


def _is_call_of(node: ast.AST | None, name: str) -> bool:
    match node:
        case ast.Call(ast.Name(called_name) | ast.Attribute(_, called_name)):
            return called_name == name
    return False


def _find_cached_builder(module: Module, function: _Function) -> Iterator[UnmodelledConstruct]:
    """A cached function that returns a builder gives every caller the same one. A compiled graph is immutable."""
    decorators = (getattr(decorator, "func", decorator) for decorator in function.decorator_list)
    if any(ast.unparse(decorator).rpartition(".")[2] in ("cache", "lru_cache") for decorator in decorators):
        nodes = list(ast.walk(function))
        creates_builder = any(_is_call_of(node, "StateGraph") for node in nodes)
        is_shared = sum(_is_call_of(node, function.name) for node in ast.walk(module.tree)) > 1
        if creates_builder and is_shared and not any(_is_call_of(node, "compile") for node in nodes):
            help = "create the builder once, and pass it on"
            yield UnmodelledConstruct(Origin(module.source, function), "a builder that a cache shares", help)


def _find_import_fallbacks(module: Module, statement: ast.Try) -> Iterator[UnmodelledConstruct]:
    imports = (child for child in statement.body if isinstance(child, ast.ImportFrom))
    imported_names = {alias.asname or alias.name for child in imports for alias in child.names}
    for child in (child for handler in statement.handlers for child in handler.body):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)) and child.name in imported_names:
            description, help = "a function that replaces a failed import", "define the function in one way only"
            yield UnmodelledConstruct(Origin(module.source, child), description, help, replaced_name=child.name)


def _find_stored_commands(module: Module) -> Iterator[UnmodelledConstruct]:
    for node in module.walk_matching_nodes(_GOTO) if "Command" in module.source.text else ():
        for value in node.values if isinstance(node, ast.Dict) else ():
            if isinstance(value, ast.Call) and any(keyword.arg == "goto" for keyword in value.keywords):
                help = "store the name of the target, and build the Command where it is returned"
                yield UnmodelledConstruct(Origin(module.source, value), "a Command that is stored in a dict", help)


def _is_assignment(node: ast.AST) -> bool:
    return isinstance(node, ast.NamedExpr) or _is_call_of(node, "update")


def _find_lazy_assignments(module: Module) -> Iterator[UnmodelledConstruct]:
    """The consumer of a generator expression decides how many of its assignments run."""
    for node in module.walk_matching_nodes(_ASSIGNMENT):
        if isinstance(node, ast.GeneratorExp) and any(map(_is_assignment, ast.walk(node))):
            description, help = "an assignment in a generator expression", "write it as a for loop"
            yield UnmodelledConstruct(Origin(module.source, node), description, help, affects_counters_only=True)
