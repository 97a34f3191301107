"""Loads the files of each version, and pairs those that correspond."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import chdir, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from graphlint.config.errors import UsageError
from graphlint.config.options import RunOptions
from graphlint.config.plugins import load_plugins
from graphlint.config.settings import Settings
from graphlint.config.settings_file import read_settings_table
from graphlint.lint.discovery import discover_files, explain_undetected_file
from graphlint.lint.file_loader import FileLoader
from graphlint.lint.workflow import Workflow
from graphlint.model import Dialect, File, FileAccessError, Graph, find_reachable
from graphlint.workspace.workspace import Workspace

from .arguments import Version
from .control_files import find_baselines, read_directory_table


class InputFile(NamedTuple):
    """A file that a dialect claims, with everything that was read for it."""

    file: File
    key: str  # the path within its version; empty for the file that an argument names
    display_path: str
    dialect: Dialect
    workflows: Sequence[Workflow]
    includes: Sequence[File]  # the files that its dialect or a rule reads for it, and that are not input files
    settings: Settings
    settings_tables: Sequence[Mapping[str, Any]]  # as written, nearest first
    baselines: Mapping[str, Path]  # all those of its version, by relative path


def list_suffixes(options: Mapping[str, Any]) -> tuple[str, ...]:
    return Workspace([], RunOptions.from_keywords(**options)).detector.suffixes


class VersionLoader:
    """With `shares_directory`, the two versions are alternatives and a caller can name only one, so none is loaded."""

    def __init__(self, version: Version, options: RunOptions, shares_directory: bool) -> None:
        self._arguments = version, options, shares_directory
        self._version, self._shares_directory = version, shares_directory
        self.workspace = _create_workspace(version, options)
        self._loader = FileLoader(self.workspace)
        self._baselines = find_baselines(version.root)
        self._read_table = cache(read_directory_table)
        self._parser_paths: dict[File, frozenset[Path]] = {}
        self._directory, self._display_directory = version.path, version.display_path
        if not version.path.is_dir():
            self._directory, self._display_directory = version.path.parent, os.path.dirname(version.display_path)

    def __reduce__(self) -> tuple[Any, ...]:
        return VersionLoader, self._arguments

    @cached_property
    def files(self) -> dict[str, File]:
        """The claimed files at the path of the version, by key. Listing them parses none."""
        if not self._version.path.exists():
            return {}
        faults: list[str] = []
        files = discover_files(self.workspace, faults)
        faults += [explain_undetected_file(self.workspace, file) for file in files if file.named and not file.detection]
        if faults:
            raise UsageError("\n".join(faults))
        return {self.get_key(file): file for file in files if file.detection}

    @cached_property
    def _file_set(self) -> set[File]:
        return set(self.files.values())

    def get_key(self, file: File) -> str:
        return "" if file.path == self._version.path else os.path.relpath(file.path, self._directory)

    def load_independent_input(self, key: str) -> InputFile | None:
        """Return the input of `files[key]`, or None if it refers to a claimed or deferred file outside `files`."""
        file = self.files[key]
        if not self._file_set.issuperset(self._list_dependencies(file)):
            return None
        item, export = self._build_input(file, self._file_set), self._version.export
        is_deferred = export and export.select_deferred(_list_required_paths([item]))
        return None if is_deferred or any(include.detection for include in item.includes) else item

    def load_inputs(self, excluded_keys: Collection[str]) -> tuple[list[InputFile], dict[str, File]]:
        """Return the inputs of `files`, of those that they refer to and, for a single file, of its callers.

        The files of `excluded_keys` are returned apart, and are loaded only if another file refers to them.
        """
        files = [file for key, file in self.files.items() if key not in excluded_keys]
        if not (self._shares_directory or self._version.path.is_dir()):
            files = _add_dependent_files(files, self._list_dependencies)
        reachable_files = find_reachable(files, self._list_dependencies)
        input_files = self._file_set.union(reachable_files)
        items = [
            self._build_input(file, input_files) for file in reachable_files if self.get_key(file) not in excluded_keys
        ]
        if self._version.export and self._version.export.write_deferred(_list_required_paths(items)):
            return VersionLoader(*self._arguments).load_inputs(excluded_keys)
        return items, {key: self.files[key] for key in excluded_keys}

    def _list_graphs(self, file: File) -> Sequence[Graph]:
        return [workflow.graph for workflow in self._loader.load_workflows(file)]

    def _get_parser_paths(self, file: File) -> frozenset[Path]:
        """Return the paths that loading `file` follows. Its rules add more to `file.followed` afterwards."""
        if file not in self._parser_paths:
            self._loader.load_file(file)
            self._parser_paths[file] = frozenset(file.followed)
        return self._parser_paths[file]

    def _list_dependencies(self, file: File) -> list[File]:
        """If the versions share a directory, a graph of the same name that `file` does not call is the other one."""
        targets = [target for target in _open_files(file, self._get_parser_paths(file)) if target.detection]
        if not self._shares_directory:
            return targets
        names = {graph.name for graph in self._list_graphs(file)}
        callees = {call.target for graph in self._list_graphs(file) for call in graph.calls}
        return [
            target
            for target in targets
            if target in callees or names.isdisjoint(graph.name for graph in self._list_graphs(target))
        ]

    def _build_input(self, file: File, input_files: Collection[File]) -> InputFile:
        loaded = self._loader.load_file(file)
        assert loaded is not None
        relative_path = os.path.relpath(file.path, self._directory)
        return InputFile(
            file,
            self.get_key(file),
            Path(os.path.normpath(os.path.join(self._display_directory, relative_path))).as_posix(),
            loaded.dialect,
            list(loaded.workflows.values()),
            self._list_includes(file, input_files),
            self.workspace.settings.resolve(file.path),
            self._list_settings_tables(file.path),
            self._baselines,
        )

    def _list_includes(self, file: File, input_files: Collection[File]) -> list[File]:
        parser_paths = self._get_parser_paths(file)
        includes = [target for target in _open_files(file, parser_paths) if not target.detection]
        self._loader.get_findings(file)
        rule_paths = file.opened_paths - parser_paths  # without those of which a rule only tests the existence
        return includes + [target for target in _open_files(file, rule_paths) if target not in input_files]

    def _list_settings_tables(self, path: Path) -> list[Mapping[str, Any]]:
        if config := self.workspace.options.config:
            return [read_settings_table(Path(config), str(config))]
        tables: list[Mapping[str, Any]] = []
        for directory in path.parents:
            tables.append(self._read_table(directory))
            if os.path.lexists(directory / ".git"):
                break
        return tables


def _list_required_paths(items: Iterable[InputFile]) -> list[Path]:
    return [path for item in items for path in (*item.file.followed, item.settings.baseline) if path]


def _create_workspace(version: Version, options: RunOptions) -> Workspace:
    """For a revision, the paths and patterns in `options` refer to the files of that revision."""
    if version.export is None:
        return Workspace([version.path], options)
    if options.config:
        options = options._replace(config=version.export.map_path(options.config))
    dialects = load_plugins(tuple(options.plugins)).dialects.values()
    path_names = {option.name for dialect in dialects for option in dialect.options if option.type == "path"}
    paths = {name: version.export.map_path(value) for name, value in options.options.items() if name in path_names}
    options = options._replace(options={**options.options, **paths})
    with chdir(version.export.map_path(os.curdir)):
        return Workspace([version.path], options)


def _open_files(file: File, paths: Iterable[Path]) -> list[File]:
    targets = []
    for path in sorted(paths):
        with suppress(FileAccessError):
            targets.append(file.follow(path))
    return targets


def _add_dependent_files(files: list[File], list_dependencies: Callable[[File], list[File]]) -> list[File]:
    """Return `files` and the files of the same directory that refer to them, directly or transitively."""
    dependents = defaultdict(list)
    for sibling in (sibling for file in files for sibling in file.list_neighbors(file.path.parent)):
        if sibling.detection:
            for target in list_dependencies(sibling):
                dependents[target].append(sibling)
    return list(find_reachable(files, dependents.__getitem__))


def pair_files(
    old: Sequence[InputFile], new: Sequence[InputFile]
) -> Iterator[tuple[InputFile | None, InputFile | None]]:
    """Pair by path and graph names; then by path, for a renamed graph; then by graph names, for a moved file."""

    def list_names(item: InputFile) -> tuple[str, ...]:
        return tuple(workflow.name for workflow in item.workflows) or (item.file.path.name,)

    return pair_items(
        old,
        new,
        lambda item: (item.key, list_names(item)),
        lambda item: item.key,
        lambda item: (item.dialect.name, list_names(item)),
    )


def pair_items[T](
    old: Sequence[T], new: Sequence[T], *key_functions: Callable[[T], Hashable]
) -> Iterator[tuple[T | None, T | None]]:
    """Pair items with equal keys, trying each key function in turn. An unmatched item is paired with None."""
    for get_key in key_functions:
        candidates: defaultdict[Hashable, deque[T]] = defaultdict(deque)
        for item in old:
            candidates[get_key(item)].append(item)
        unmatched = []
        for item in new:
            if matches := candidates[get_key(item)]:
                yield matches.popleft(), item
            else:
                unmatched.append(item)
        old, new = [item for items in candidates.values() for item in items], unmatched
    yield from ((item, None) for item in old)
    yield from ((None, item) for item in new)
