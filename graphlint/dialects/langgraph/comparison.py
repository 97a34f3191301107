"""The changes to a LangGraph program that `graphlint compare` accepts without review: comments, layout, docstrings.

Any other edit to a node's code can change what it returns, and so where a run goes.
"""

import ast
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from os.path import relpath
from pathlib import Path
from typing import Any

from graphlint.model import File, FileAccessError, Graph
from graphlint.source import SourceError, read_notebook

from .syntax.modules import walk_statements

_DOCSTRING_READER = re.compile(r"__doc__|\bgetdoc\b|\bgetsource|\bparse_docstring\b|\bdoctest\b")
_DOCSTRING_PLACEHOLDER = "docstring"


def load_document(graphs: Sequence[Graph]) -> tuple[Any, set[Path]]:
    """Return the normalised code of the file, and of each module that was read for it."""
    file = graphs[0].file
    cells_by_path = {file.path: _list_cells(file)}
    for path in sorted(file.followed - {file.path}):
        with suppress(FileAccessError, SourceError):
            if path.suffix == ".py":
                cells_by_path[path] = _list_cells(file.follow(path))
    reads_docstrings = any(_DOCSTRING_READER.search(cell) for cells in cells_by_path.values() for cell in cells)
    code = {
        path: "".join(_normalize_code(cell, reads_docstrings) for cell in cells)
        for path, cells in cells_by_path.items()
    }
    imports = {relpath(path, file.path.parent): text for path, text in code.items() if path != file.path}
    return {"code": code[file.path], "imports": imports}, set(code)


def _list_cells(file: File) -> list[str]:
    """Return the code cells of a notebook, without its outputs and Markdown. A module is one cell."""
    if file.suffix != ".ipynb":
        return [file.source.text]
    source = read_notebook(file.source)
    offsets = [*(source.line_starts[line - 1] for line in source.cell_first_lines), len(source.text)]
    return [source.text[start:end] for start, end in pairwise(offsets)]


def _normalize_code(code: str, keep_docstrings: bool) -> str:
    """Code that is not plain Python, such as a cell with IPython syntax, is returned as it is."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
        for node in () if keep_docstrings else [tree, *walk_statements(tree)]:
            if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)):
                _remove_docstring(node)
        return f"{ast.unparse(tree)}\n" if tree.body else ""
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return code


def _remove_docstring(node: ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    """A decorator such as `@tool` can require a docstring, so its presence there is still compared."""
    docstring = ast.get_docstring(node)
    if docstring is None:
        return
    if docstring and not isinstance(node, ast.Module) and node.decorator_list:
        node.body[0] = ast.Expr(ast.Constant(_DOCSTRING_PLACEHOLDER))
    else:
        del node.body[0]
