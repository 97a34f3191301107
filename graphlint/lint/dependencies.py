"""Which check results a set of changed files can affect. The commit hook and `--fix` use it."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from graphlint.config.settings import SETTINGS_FILE_NAMES
from graphlint.model import File, find_reachable
from graphlint.workspace.workspace import Workspace

from .results import FileResult, Finding


class DependencyRecorder:
    """Exports the edges of the dependency graph, from each file to the paths that it followed.

    The edges of an indirect dependency are exported once in each process, so the total size stays linear. Only the
    union of the edges of all results is complete.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._exported: set[str] = set()

    def collect_edges(self, file: File, findings: Iterable[Finding]) -> dict[str, list[str]]:
        """Call this after the rules have run on `file`, because rules follow paths too."""
        checked_path = str(file.path)
        edges = {checked_path: list(map(str, file.followed))}
        for finding in findings:
            display_paths = [finding.path, *(related.path for related in finding.related)]
            edges[checked_path] += map(os.path.abspath, display_paths)
        worklist = list(edges[checked_path])
        while worklist:
            path = worklist.pop()
            dependency = self._workspace.store.files.get(path)
            if dependency and path not in self._exported and path != checked_path:
                self._exported.add(path)
                edges[path] = list(map(str, dependency.followed))
                worklist += edges[path]
        return edges


def select_affected(
    workspace: Workspace, results: Sequence[FileResult], changed_paths: Collection[str], has_all_deletions: bool = False
) -> list[FileResult]:
    """Return a superset of the `results` that differ from what they were before `changed_paths` changed.

    A check reads the file, the paths that it follows, its settings and baseline, its project's registries, and the
    plugins. The dependencies of a check that raised are unknown, so it counts as changed. So does a followed path
    that is missing, unless `changed_paths` has all deletions: module resolution follows many that never existed.
    """
    changes = _ChangeSet(workspace, changed_paths)
    if changes.affects_all_files:
        return list(results)
    dependents: dict[str, list[str]] = {result.path: [] for result in results}
    for result in results:
        for path, dependencies in result.dependencies.items():
            for dependency in dependencies:
                dependents.setdefault(dependency, []).append(path)
    sources = [path for path in dependents if changes.affects_path(path)]
    if has_all_deletions:
        sources += [result.path for result in results if _reports_missing_path(result)]
    else:
        sources += [path for path in dependents if not os.path.lexists(path)]
    sources += [result.path for result in results if result.faults or changes.affects_project(result)]
    affected = find_reachable(sources, lambda path: dependents.get(path, ()))
    return [result for result in results if result.path in affected or changes.affects_baseline(result)]


def _reports_missing_path(result: FileResult) -> bool:
    """Return whether `result` has an unresolved reference, or a finding that names a missing dependency."""
    if not result.findings:
        return False
    paths = result.dependencies.get(result.path, ())
    missing_names = {os.path.basename(path) for path in paths if not os.path.lexists(path)}
    return any(
        finding.rule == "unknown-reference" or name in finding.message
        for name in missing_names
        for finding in result.findings
    )


class _ChangeSet:
    """Changed paths, and the directories that they govern. Paths are compared with symbolic links resolved."""

    def __init__(self, workspace: Workspace, paths: Collection[str]) -> None:
        self._workspace = workspace
        self._real_paths: set[str] = set(map(os.path.realpath, paths))
        # A deleted path may have been a submodule, or a link to a directory.
        self._directories = {*paths, *self._find_settings_directories(paths)}
        self._vanished_directories = {
            str(directory) for path in paths for directory in Path(path).parents if not os.path.lexists(directory)
        }
        self._projects = set(self._find_projects(paths))
        global_inputs = [*workspace.plugins.source_paths, *filter(None, [workspace.options.config])]
        self.affects_all_files = any(map(self._is_changed, global_inputs))

    def affects_path(self, path: str) -> bool:
        ancestors = map(str, Path(path).parents)
        return (
            self._is_changed(path) or path in self._vanished_directories or not self._directories.isdisjoint(ancestors)
        )

    def affects_project(self, result: FileResult) -> bool:
        if not self._projects or result.detected is None:
            return False
        return any((result.detected.dialect, ancestor) in self._projects for ancestor in Path(result.path).parents)

    def affects_baseline(self, result: FileResult) -> bool:
        baseline = self._workspace.settings.resolve(Path(result.path)).baseline
        return baseline is not None and self._is_changed(baseline)

    def _is_changed(self, path: str | Path) -> bool:
        return "\0" not in str(path) and os.path.realpath(path) in self._real_paths

    def _find_settings_directories(self, paths: Iterable[str]) -> Iterator[str]:
        """Yield the directory of each changed settings file that no other file takes precedence over."""
        # A settings file may be a symbolic link to a changed file.
        linked_paths = (file.source.path for file in self._workspace.settings.list_files())
        for directory, name in map(os.path.split, [*paths, *map(str, filter(self._is_changed, linked_paths))]):
            if name in SETTINGS_FILE_NAMES and self._workspace.options.config is None:
                preferred_names = SETTINGS_FILE_NAMES[: SETTINGS_FILE_NAMES.index(name)]
                if not any(os.path.isfile(os.path.join(directory, preferred)) for preferred in preferred_names):
                    yield directory

    def _find_projects(self, paths: Iterable[str]) -> Iterator[tuple[str, Path]]:
        """Yield the dialect and project directory of each changed file that is at or below a root marker.

        Such a file, a registry for example, governs the project unless it is itself a graph.
        """
        dialects = self._workspace.plugins.dialects.values()
        markers = [(dialect.name, marker) for dialect in dialects for marker in dialect.roots]
        for path in paths:
            parts = Path(path).parts
            for dialect_name, marker in markers:
                if marker in parts and not self._holds_graph(path):
                    yield dialect_name, Path(*parts[: parts.index(marker)])

    def _holds_graph(self, path: str) -> bool:
        file = self._workspace.store.files.get(path)
        detection = file.detection if file else None
        return detection is not None and detection.claim.holds_graph
