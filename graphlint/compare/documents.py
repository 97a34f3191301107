"""Compares the content of a file and of its includes."""

import ast
import hashlib
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from graphlint.model import File
from graphlint.source import SourceError

from .changes import Change
from .data_diff import ABSENT, describe_difference, diff_data
from .exemptions import Exemptions, match_pattern
from .inputs import InputFile


def compare_documents(old: InputFile, new: InputFile, exemptions: Exemptions) -> Iterator[Change]:
    """Yield every difference in the data, except rewordings. Only a tightening is harmless."""
    (old_data, old_includes), (new_data, new_includes) = (_load_documents(item, exemptions) for item in (old, new))
    # An exemption rests on the comparison of the graphs, which detects nothing in a graph that was not understood.
    if any(workflow.own_proof.verdict == "unknown" for workflow in (*old.workflows, *new.workflows)):
        exemptions = Exemptions()
    for difference in diff_data(old_data, new_data):
        if exemptions.is_rewording(difference):
            continue
        is_harmless = exemptions.is_restriction(difference)
        is_limit = is_harmless or match_pattern(exemptions.LIMIT_KEYS, difference.path)
        yield describe_difference("limit" if is_limit else "value", difference, not is_harmless)
    for path in old_includes | new_includes:
        for difference in diff_data(old_includes.get(path, ABSENT), new_includes.get(path, ABSENT)):
            yield describe_difference("include", difference, prefix=f"{path}: ")


def _load_documents(item: InputFile, exemptions: Exemptions) -> tuple[Any, dict[str, Any]]:
    """Return the data of `item`, and by relative path that of each include which the data does not cover."""
    graphs = [workflow.graph for workflow in item.workflows]
    covered_paths: Collection[Path] = ()
    if exemptions.load_document and any(graph.nodes for graph in graphs):
        data, covered_paths = exemptions.load_document(graphs)
    else:
        data = parse_file(item.file)
    includes = [file for file in item.includes if file.path not in covered_paths]
    return data, {os.path.relpath(file.path, item.file.path.parent): parse_file(file) for file in includes}


def parse_file(file: File) -> Any:
    """Return the content of `file`: without comments and layout if it is JSON, YAML or Python, else as text."""
    if file.oversized:
        with file.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    with suppress(SourceError, SyntaxError, ValueError, RecursionError, MemoryError):
        if file.suffix in (".json", ".yaml", ".yml") and isinstance(file.document.data, (dict, list)):
            return file.document.data
        if file.suffix == ".py":
            with warnings.catch_warnings(action="ignore"):
                return ast.unparse(ast.parse(file.raw)) + "\n"
    return file.raw.decode(errors="backslashreplace").replace("\r\n", "\n")
