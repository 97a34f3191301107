"""From the path arguments to the files to check."""

import os

from graphlint.config.errors import UsageError
from graphlint.model import File
from graphlint.source import SourceError
from graphlint.workspace.workspace import Workspace


def discover_files(workspace: Workspace, faults: list[str]) -> list[File]:
    """Return the named files and the candidates below the named directories, sorted by path.

    In hook mode, return every candidate that a change could affect; `check_affected_files` narrows them.
    """
    finder = workspace.finder
    paths: set[str] = set()
    file_arguments = []
    for path in workspace.paths:
        if os.path.isdir(path) and not (workspace.options.hook and os.path.islink(path)):
            paths.update(finder.search_directory(path, faults))
        else:
            file_arguments.append(path)
    if workspace.options.hook:
        paths.update(finder.filter_paths(file_arguments, workspace.working_directory, faults))
        paths.update(finder.search_directory(workspace.working_directory, [], tracked_only=True))
    else:
        paths.update(path for path in file_arguments if not workspace.settings.is_excluded(path))
    return [_open_file(workspace, path) for path in sorted(paths)]


def _open_file(workspace: Workspace, path: str) -> File:
    try:
        return workspace.store.get_file(path)
    except FileNotFoundError:
        raise UsageError(f"{workspace.format_path(path)}: no such file or directory") from None
    except OSError as error:
        raise UsageError(f"{workspace.format_path(path)}: cannot read file: {error.strerror}") from None


def explain_undetected_file(workspace: Workspace, file: File) -> str:
    """Return the error message for a named `file` that no dialect claims."""
    path = workspace.format_path(file.path)
    if not file.raw.strip():
        return f"{path}:1:1: the file is empty; expected a workflow graph"
    try:
        _ = file.document if file.suffix in (".json", ".yaml", ".yml") else file.source
    except SourceError as error:
        line, column = error.span.source.get_position(error.span.start)
        return f"{path}:{line}:{column}: not a workflow graph of a known format: {error.message}"
    if dialect := workspace.options.dialect:
        return f"{path}: not a file of the dialect '{dialect}'"
    return f"{path}: not a workflow graph of a known format; use --dialect to force a format"
