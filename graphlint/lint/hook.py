"""`check --hook`: which files a commit or a push changes, and which results it can affect."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
lazy import tomllib

from graphlint.model import Claim, File
from graphlint.workspace.git import GitChange, find_repository_root, list_changes, read_blobs
from graphlint.workspace.workspace import Workspace

from .dependencies import select_affected
from .file_loader import FileLoader
from .results import DetectedFile, FileResult

type Scanner = Callable[[File, Claim], Sequence[str] | None]


def check_affected_files(
    workspace: Workspace, files: Sequence[File], check_files: Callable[[Sequence[File]], list[FileResult]]
) -> list[FileResult]:
    """Return what `select_hook_results` would select from the results of all `files`.

    A standalone graph, which calls and includes nothing, is represented by a stub with its names and dependencies.
    It is checked only if the stub is selected or shares a name with a selected graph, which it may duplicate.
    """
    changed_paths, get_scanner = set(workspace.paths), cache(lambda name: _find_scanner(workspace, name))
    unchanged_files = (file for file in files if str(file.path) not in changed_paths)
    stubs = {file: stub for file in unchanged_files if (stub := _build_stub(workspace, file, get_scanner))}
    results = check_files([file for file in files if file not in stubs])
    selector = _ResultSelector(workspace, [*results, *stubs.values()])
    while True:
        selected = selector.select_results([*results, *stubs.values()])
        selected_paths = {result.path for result in selected}
        selected_names = {graph.name for result in selected for graph in result.graphs}
        pending_files = [
            file
            for file, stub in stubs.items()
            if stub.path in selected_paths or not selected_names.isdisjoint(stub.graph_names)
        ]
        if not pending_files:
            return sorted(selected, key=lambda result: result.path)
        results += check_files(pending_files)
        for file in pending_files:
            del stubs[file]


def select_hook_results(workspace: Workspace, results: Sequence[FileResult]) -> list[FileResult]:
    """Return the `results` that the commit affects."""
    return _ResultSelector(workspace, results).select_results(results)


def _find_scanner(workspace: Workspace, dialect_name: str) -> Scanner | None:
    """Return the dialect's `scan_standalone`, unless a plugin's rule may read other files for its graphs."""
    plugins = workspace.plugins
    if all(rule.check.__module__.startswith("graphlint_rules.") for rule in plugins.get_rules(dialect_name)):
        return getattr(import_module(plugins.dialects[dialect_name].module), "scan_standalone", None)
    return None


def _build_stub(workspace: Workspace, file: File, get_scanner: Callable[[str], Scanner | None]) -> FileResult | None:
    try:
        detection = file.detection
        scan_file = get_scanner(detection.dialect_name) if detection else None
        names = scan_file(file, detection.claim) if detection and scan_file else None
    except Exception:  # the full check reports it as a fault of this file
        return None
    if detection is None or names is None:
        return None
    path, claim = str(file.path), detection.claim
    detected = DetectedFile(workspace.format_path(path), detection.dialect_name, claim.kind, claim.reason)
    return FileResult(path, detected, dependencies={path: list(map(str, file.followed))}, graph_names=names)


class _ResultSelector:
    """git supplies the deleted files and the submodules, which a hook is not passed."""

    def __init__(self, workspace: Workspace, results: Sequence[FileResult]) -> None:
        self._workspace = workspace
        self._changed_paths = set(workspace.paths)
        self._repository = find_repository_root(workspace.working_directory)
        if self._repository is None:
            return
        changes = list_changes(self._repository, _get_pushed_range())
        if changes is None:
            self._changed_paths.add(self._repository)  # any file may have been deleted
            return
        self._changed_paths.update(change.path for change in changes if change.is_deleted or change.is_submodule)
        self._changed_paths -= set(_list_unrelated_pyproject_changes(self._repository, changes))
        # If a graph is renamed or deleted, its name may resolve to another file, and no current edge shows the cause.
        known_names = {name for result in results for name in result.graph_names}
        replaced = [change for change in changes if change.path in self._changed_paths]
        old_names = set(_list_old_graph_names(workspace, self._repository, replaced, known_names))
        new_names = {(result.path, graph.name) for result in results for graph in result.graphs}
        removed_names = {name for _, name in old_names - new_names}
        self._changed_paths.update(
            result.path for result in results if not removed_names.isdisjoint(result.graph_names)
        )

    def select_results(self, results: Sequence[FileResult]) -> list[FileResult]:
        has_all_deletions = self._repository is not None
        return select_affected(self._workspace, results, self._changed_paths, has_all_deletions)


def _list_unrelated_pyproject_changes(repository: str, changes: Sequence[GitChange]) -> Iterator[str]:
    """Yield each modified `pyproject.toml` whose graphlint table is the same as before."""
    for path, old_blob_id, is_deleted, _ in changes:
        if old_blob_id and not is_deleted and os.path.basename(path) == "pyproject.toml":
            with suppress(OSError, ValueError, AttributeError, RecursionError):
                old_contents = read_blobs(repository, [old_blob_id]) or []
                old_table, new_table = (
                    tomllib.loads(content.decode("utf-8-sig")).get("tool", {}).get("graphlint")
                    for content in (*old_contents, Path(path).read_bytes())
                )
                if old_table == new_table:
                    yield path


def _get_pushed_range() -> tuple[str, str] | None:
    """pre-commit sets these variables for a push, and for `run --from-ref`."""
    base, head = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    return (base, head) if base and head else None


def _list_old_graph_names(
    workspace: Workspace, repository: str, changes: Sequence[GitChange], known_names: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Yield the path and name of each graph in the old versions of `changes`.

    A file that cannot be loaded is taken to declare each of `known_names` that occurs in its text.
    """
    blobs = {change.path: change.old_blob_id for change in changes if change.old_blob_id}
    paths = [path for path in blobs if path.lower().endswith(workspace.detector.suffixes)]
    if not paths or not (contents := read_blobs(repository, [blobs[path] for path in paths])):
        return
    old_options = workspace.options._replace(contents=dict(zip(map(Path, paths), contents, strict=True)))
    loader = FileLoader(Workspace([], old_options))
    for path in paths:
        file = loader.workspace.store.get_file(path)
        try:
            names = _load_graph_names(loader, file)
        except Exception:  # an internal error on the old version must not block the commit that replaces it
            names = [name for name in known_names if name in file.text]
        yield from ((path, name) for name in names)


def _load_graph_names(loader: FileLoader, file: File) -> list[str]:
    """Raises `SourceError` if `file` is a graph that does not parse."""
    loaded = loader.load_file(file)
    if loaded and loaded.reading.error:
        raise loaded.reading.error
    return [workflow.name for workflow in loader.load_workflows(file)]
