"""Whether a Python module or a notebook calls `StateGraph`. Nothing is parsed, so a directory search stays cheap."""

import re
from typing import Any

from graphlint.model import Claim, File
from graphlint.source import SourceError, read_notebook

_STRING_OR_COMMENT = re.compile(
    r"\#[^\r\n]*"
    + "".join(
        rf"|{quote * 3}(?:[^\\{quote}]++|\\.|{quote}(?!{quote * 2})|\\)*+(?:{quote * 3})?"
        rf"|{quote}(?:[^\\{quote}\r\n]++|\\.|\\)*+{quote}?"
        for quote in "\"'"
    ),
    re.DOTALL,
)
_FROM_IMPORT = re.compile(r"\bfrom\s+langgraph\b[\w.]*\s+import\s*(\([^()]*\)|(?:\\\r?\n|[^\r\n])*)")
_IMPORTED_NAME = re.compile(r"\bStateGraph\b(?:\s+as\s+(\w+))?|\*")
_ANY_IMPORT = re.compile(r"\b(?:from|import)\s+langgraph\b")
_CALL_SUFFIX = r"\s*(?:\[[^()]{0,200}\]\s*)?\("
_TEST_FILE = re.compile(r"test_.*|.*_test|conftest")
_TEST_DIRECTORIES = frozenset({"test", "tests"})


def get_compiled_graph(file: File) -> tuple[Any, int] | None:
    """Return the graph that `graphlint.from_langgraph` was given in `file`, and the line of that call."""
    return file.workspace.memo.get(("compiled graph", file))


def claim(file: File) -> Claim | None:
    if get_compiled_graph(file):
        return Claim("compiled", "it calls 'from_langgraph'")
    if file.suffix not in (".py", ".ipynb") or "StateGraph" not in file.text:
        return None
    kind = "notebook" if file.suffix == ".ipynb" else "module"
    if not _calls_state_graph(_get_code(file)):
        return None
    # Tests build invalid graphs on purpose, so they are read only when named.
    return Claim(kind, "it calls 'StateGraph'", general=_is_test_file(file))


def find_constructor_names(code: str) -> set[str]:
    """Return the names that the imports of `code` bind to `StateGraph`."""
    imports = _FROM_IMPORT.findall(code)
    return {alias or "StateGraph" for names in imports for alias in _IMPORTED_NAME.findall(names)}


def _get_code(file: File) -> str:
    if file.suffix == ".py":
        return file.text
    try:
        return read_notebook(file.source).text
    except SourceError:
        # The reader reports the error. Unescape enough of the JSON to see the import and the call.
        return file.text.replace("\\n", "\n").replace('"', "")


def _calls_state_graph(text: str) -> bool:
    code = _STRING_OR_COMMENT.sub("", text)
    if not _ANY_IMPORT.search(code):
        return False
    callees = [r"\.StateGraph", *(rf"\b{name}" for name in find_constructor_names(code))]
    return any(re.search(callee + _CALL_SUFFIX, code) for callee in callees)


def _is_test_file(file: File) -> bool:
    directories = file.path.parent.parts[len(file.root.parts) :]
    return bool(_TEST_FILE.fullmatch(file.path.stem)) or not _TEST_DIRECTORIES.isdisjoint(directories)
