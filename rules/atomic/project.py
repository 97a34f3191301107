"""Rules for a project: graph names, the registry and the scheduler's configuration."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from graphlint import File, Problem, Related, rule
from graphlint.dialects.atomic.graph import AtomicGraph
from graphlint.source import Place, quote_value
lazy from graphlint.dialects.atomic.diagnostics.registry import explain_registry_mismatch


@rule("duplicate-graph-name", "error", dialect="atomic")
def check_graph_name(graph: AtomicGraph) -> Iterator[Problem]:
    """Two graphs of one project have the same name, so a router may launch the wrong one.

    A project is a `.graph-scheduler` tree, else the graphs of a registry, else a directory.
    """
    if duplicate := graph.duplicate_file:
        related = [] if duplicate.has_syntax_error else [Related(duplicate.document.root["name"], "the other graph")]
        message = f"{quote_value(duplicate.path.name)} is also named {quote_value(graph.name)}"
        yield Problem(graph.place, message, "rename one of the graphs", related=related)


@rule("registry-entry", "error", dialect="atomic", kinds=["registry"])
def check_registry_entries(file: File, facts: Place) -> Iterator[Problem]:
    """A registry entry's path is missing or contains a graph of another name, or a name is listed twice."""
    first_places: dict[str, Place] = {}
    for entry in facts["graphs"]:
        name, path = entry["name"], entry["path"]
        if not name.text or not path.text:
            continue
        if first_places.setdefault(name.value, name) is not name:
            related = [Related(first_places[name.value], "first listed here")]
            yield Problem(name, f"{quote_value(name.value)} is listed twice", "remove one entry", related=related)
        elif problem := explain_registry_mismatch(file, name, path):
            yield problem


@rule("missing-context-file", "error", dialect="atomic", kinds=["config"])
def check_context_files(file: File, facts: Place) -> Iterator[Problem]:
    """The `context` of `.graph-scheduler/config.json` names a file that does not exist.

    A glob that matches nothing is a warning.
    """
    project_root = file.path.parent.parent
    for item in facts["context"].list_strings():
        path = os.path.normpath(item.value)
        is_outside_project = os.path.isabs(path) or path.startswith("..")
        if is_outside_project or "\0" in path or item.value.startswith(("skill:", "node:")):
            continue
        if not any(character in path for character in "*?[{"):
            file.followed.add(project_root / path)
            if not os.path.lexists(project_root / path):
                yield Problem(
                    item, f"{quote_value(item.value)} does not exist", "correct the path, or remove the entry"
                )
        elif "{" not in path and not _has_glob_match(project_root, path):
            # A missing dependency makes a commit hook recheck this file.
            file.followed.add(project_root / path)
            yield Problem(
                item, f"{quote_value(item.value)} matches no file", "correct the glob, or remove it", "warning"
            )


def _has_glob_match(directory: Path, pattern: str) -> bool:
    # pathlib accepts `**` only as a whole path component.
    parts = [part if part == "**" else re.sub(r"\*+", "*", part) for part in Path(pattern).parts]
    return next(directory.glob("/".join(parts)), None) is not None
