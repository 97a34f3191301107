"""Parsing Python modules and notebooks, and locating the modules of the project that they import."""

import ast
import re
import sys
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from graphlint.model import File, FileAccessError
from graphlint.source import NotebookSource, Source, SourceError, Span, read_notebook

MAX_MODULE_CHARACTERS = 2_000_000
MUTATING_METHODS = frozenset(
    {"append", "extend", "insert", "pop", "popleft", "popitem", "remove", "clear", "sort", "reverse"}
    | {"add", "discard", "update", "setdefault"}
)
_LIBRARY_PACKAGES = sys.stdlib_module_names | {"langgraph", "langchain", "langchain_core", "typing_extensions"}
_MAGIC_LINE = re.compile(
    r"^([ \t]*+)(?:(?:[\w, ]++=[ \t]*+)?(?:%%?[a-z]|!(?!=))|pip install )((?:\\\r?\n|[^\r\n])*+)", re.MULTILINE
)
_FOREIGN_CELL = re.compile(r"\s*%%(?!time|capture|prun)")
_BUILDER_CODE = re.compile(r"StateGraph\s*\(|\.add_(?:node|edge|conditional_edges|sequence)\(")
_ROUTING_CALL = re.compile(r"\b(?:Command|Send)(?:[(\[]|\s+as\b)")
_IMPORT_STATEMENT = re.compile(
    r"^[ \t]*(?:from (\.*)([\w.]*) )?import (\([^()]*\)|(?:\\\r?\n|[^\r\n#])*)", re.MULTILINE
)
_DOTTED_NAME = re.compile(r"[^\W\d][\w.]*")
# For each kind of node, the fields that hold statements, or clauses with statements.
_BLOCK_FIELDS = {
    node_type: [
        name for name in ("body", "orelse", "finalbody", "handlers", "cases") if name in vars(node_type)["_fields"]
    ]
    for node_type in (ast.Module, ast.ExceptHandler, ast.match_case, *ast.stmt.__subclasses__())
}
_VISIBLE_CHARACTER = re.compile(r"[^\r\n]")


class Module:
    """A parsed module. Raises `SourceError` if `file` is not valid Python or exceeds a limit."""

    def __init__(self, file: File) -> None:
        self.source = read_notebook(file.source) if file.suffix == ".ipynb" else file.source
        if len(self.source.text) > MAX_MODULE_CHARACTERS:
            message = f"this module is longer than the limit of {MAX_MODULE_CHARACTERS:,} characters"
            raise SourceError(Span(self.source, 0, 0), message, "split the module, or exclude it")
        code = _remove_magics(self.source) if isinstance(self.source, NotebookSource) else self.source.text
        self.mentions_langgraph = "langgraph" in code
        self.tree = _parse_code(code, self.source)
        self.list_names = cache(_list_names)

    @cached_property
    def statements(self) -> list[ast.stmt]:
        return list(walk_statements(self.tree))

    def walk_matching_nodes(self, pattern: re.Pattern[str]) -> Iterator[ast.AST]:
        """Yield the nodes of the tree, except those that span no line with a match of `pattern`."""
        lines = [self.source.get_position(match.start())[0] for match in pattern.finditer(self.source.text)]
        worklist: list[Any] = [self.tree] if lines else []
        for node in worklist:
            if hasattr(node, "end_lineno"):
                first_line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
                if bisect_left(lines, first_line) == bisect_right(lines, node.end_lineno):
                    continue
            yield node
            worklist += ast.iter_child_nodes(node)

    @cached_property
    def reassigned_names(self) -> frozenset[str]:
        """The variables that a function declares `global` or `nonlocal`."""
        declarations = (node for node in self.statements if isinstance(node, (ast.Global, ast.Nonlocal)))
        return frozenset(name for declaration in declarations for name in declaration.names)

    @cached_property
    def mutating_functions(self) -> dict[str, set[ast.AST]]:
        """For each variable, the functions with a statement that assigns an item of it or calls a mutating method."""
        functions: dict[str, set[ast.AST]] = {}
        for function in self.statements:
            if isinstance(function, (ast.FunctionDef, ast.AsyncFunctionDef)):
                for statement in walk_statements(function, enters_functions=False):
                    if name := _get_mutated_name(statement):
                        functions.setdefault(name, set()).add(function)
        return functions

    @cached_property
    def reassigned_attributes(self) -> frozenset[str]:
        """The attributes that a function other than a constructor assigns."""
        functions = (node for node in self.statements if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)))
        names = set()
        for function in functions:
            if function.name not in ("__init__", "__post_init__"):
                for statement in walk_statements(function, enters_functions=False):
                    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
                    parts = (part for target in targets for part in getattr(target, "elts", [target]))
                    names |= {part.attr for part in parts if isinstance(part, ast.Attribute)}
        return frozenset(names)


def _list_names(root: ast.AST) -> list[str]:
    """Return the variables that occur under `root`, sorted."""
    return sorted({node.id for node in ast.walk(root) if isinstance(node, ast.Name)})


def _get_mutated_name(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign([ast.Subscript(ast.Name(name))]) | ast.AugAssign(ast.Subscript(ast.Name(name))):
            return name
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method))) if method in MUTATING_METHODS:
            return name
    return None


def walk_statements(root: ast.AST, *, enters_functions: bool = True) -> Iterator[ast.stmt]:
    """Yield the statements nested in `root`. Expressions are not visited."""
    worklist = [root]
    while worklist:
        node = worklist.pop()
        if node is not root and not enters_functions and isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            continue
        for name in _BLOCK_FIELDS.get(type(node), ()):
            children = getattr(node, name)
            worklist += children
            if name not in ("handlers", "cases"):
                yield from children


def _parse_code(code: str, source: Source) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except SyntaxError as error:
        line = source.get_line_span(min(error.lineno or 1, len(source.line_starts)))
        offset = min(line.start + max((error.offset or 1) - 1, 0), line.end)
        raise SourceError(Span(source, offset, offset), f"invalid Python: {error.msg}", "correct the syntax") from None
    except RecursionError, MemoryError:
        lines = map(source.get_line_span, range(1, len(source.line_starts) + 1))
        longest_line = max(lines, key=lambda line: line.end - line.start)
        span = Span(source, longest_line.start, longest_line.start)
        raise SourceError(span, "this code is nested too deeply to parse", "split the expression") from None


def _remove_magics(source: NotebookSource) -> str:
    """Return the code of a notebook without IPython syntax. Every remaining token keeps its line and column."""
    offsets = [*(source.line_starts[line - 1] for line in source.cell_first_lines), len(source.text)]
    return "".join(_convert_cell(source.text[start:end], source) for start, end in pairwise(offsets))


def _convert_cell(cell: str, source: Source) -> str:
    if _FOREIGN_CELL.match(cell):
        return _VISIBLE_CHARACTER.sub("", cell)
    without_magics = _MAGIC_LINE.sub(lambda magic: f"{magic[1]}pass{_VISIBLE_CHARACTER.sub('', magic[2])}", cell)
    for code in (cell, without_magics):
        try:
            _parse_code(code, source)
        except SourceError:
            continue
        return code
    # Jupyter runs no part of an invalid cell. One that builds a graph is kept, so that its error is reported.
    return without_magics if _BUILDER_CODE.search(cell) else _VISIBLE_CHARACTER.sub("", cell)


class ModuleLoader:
    """The modules that `file` can import. Every lookup goes through `file.follow`, which records the dependency."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.modules: dict[Source, Module] = {}
        self._files: dict[Path, File | FileAccessError | None] = {}
        self._roots: dict[tuple[Path, str], list[Path]] = {}
        self._can_route: bool | None = None

    def parse_file(self, file: File) -> Module:
        """Raises `SourceError`."""

        def parse_once() -> Module | SourceError:
            try:
                return Module(file)
            except SourceError as error:
                return error

        module = file.get_or_build(("python module", file), parse_once)
        if isinstance(module, SourceError):
            raise module
        self.modules[module.source] = module
        return module

    def find_module(self, importer: Path, name: str, level: int = 0) -> File | FileAccessError | None:
        """Return the file of the module `name`, why it cannot be read, or None if it is not in the project."""
        parts = [part for part in name.split(".") if part]
        roots = importer.parents[level - 1 : level] if level else self.list_roots(importer, parts[0])
        for root in roots:
            path = root.joinpath(*parts)
            candidates = [path / "__init__.py", path.parent / f"{path.name}.py"] if parts else [path / "__init__.py"]
            for candidate in candidates:
                if found := self._follow_path(candidate):
                    return found
        return None

    def list_roots(self, importer: Path, package: str) -> list[Path]:
        """Return the directories that could be on `sys.path` and hold the top-level module `package`."""
        if package in _LIBRARY_PACKAGES:
            return []
        key = importer.parent, package
        if key not in self._roots:
            project = self.file.root
            ancestors = [directory for directory in importer.parents if directory.is_relative_to(project)]
            directories = [directory for ancestor in ancestors for directory in (ancestor, ancestor / "src")]
            roots = [
                directory
                for directory in directories
                if (directory / package).is_dir() or self._follow_path(directory / f"{package}.py")
            ]
            # A package directory is on `sys.path` only when one of its modules is run as a script.
            roots.sort(key=lambda directory: (directory / "__init__.py").is_file())
            if package == project.name:
                roots.append(project.parent)
            self._roots[key] = roots
        return self._roots[key]

    def _follow_path(self, path: Path) -> File | FileAccessError | None:
        if path not in self._files:
            try:
                self._files[path] = self.file.follow(path)
            except FileAccessError as error:
                self._files[path] = None if error.missing else error
        return self._files[path]

    def can_route(self) -> bool:
        """Return whether a module in the import closure names `Command` or `Send`, or cannot be read."""
        if self._can_route is None:
            self._can_route = self._search_import_closure()
        return self._can_route

    def _search_import_closure(self) -> bool:
        """Imports are found by pattern, since parsing every module of a large project would dominate the cost."""
        visited = {self.file}
        worklist = [self.file]
        while worklist:
            file = worklist.pop()
            text = self.parse_file(file).source.text if file is self.file else file.text
            if file.oversized or ("langgraph" in text and _ROUTING_CALL.search(text)):
                return True
            for name, level in _list_imports(text):
                found = self.find_module(file.path, name, level)
                if isinstance(found, FileAccessError):
                    return True
                if found and found not in visited:
                    visited.add(found)
                    worklist.append(found)
        return False


def _list_imports(text: str) -> Iterator[tuple[str, int]]:
    """Yield the name and the relative level of everything that `text` imports and that could be a module."""
    for dots, module, names in _IMPORT_STATEMENT.findall(text):
        if module or dots:
            yield module, len(dots)
        yield from ((f"{module}.{name}", len(dots)) for name in _DOTTED_NAME.findall(names))
