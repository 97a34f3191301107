"""Finds the settings files and baselines of a version, whether or not a graph refers to them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from graphlint.config.errors import UsageError
from graphlint.config.settings import SETTINGS_FILE_NAMES
from graphlint.config.settings_file import read_settings_table
from graphlint.lint.baseline import read_baseline
from graphlint.workspace.git import find_repository_root, list_files
from graphlint.workspace.traversal import SKIPPED_DIRECTORY_NAMES

_BASELINE_KEYS = (b'"findings"', b'"rule"', b'"node"', b'"count"')


def find_baselines(root: Path) -> dict[str, Path]:
    """Return the JSON files below `root` that are baselines, by relative path. `check --baseline` may name any."""
    baselines = {}
    for path in _list_paths(root, (".json",)):
        with suppress(OSError, UsageError):
            if all(map(path.read_bytes().__contains__, _BASELINE_KEYS)) and read_baseline(path):
                baselines[path.relative_to(root).as_posix()] = path
    return baselines


def find_settings_directories(root: Path) -> list[Path]:
    """Return the directories below `root` that have a settings file, relative to `root`."""
    return sorted({path.parent.relative_to(root) for path in _list_paths(root, SETTINGS_FILE_NAMES)})


def read_directory_table(directory: Path) -> dict[str, Any]:
    """Return the graphlint table of the settings file in `directory`, which is empty if there is none."""
    for name in SETTINGS_FILE_NAMES:
        if (directory / name).is_file():
            table = read_settings_table(directory / name, name)
            return table if isinstance(table, dict) else {}
    return {}


def _list_paths(root: Path, suffixes: tuple[str, ...]) -> list[Path]:
    if not root.is_dir():
        return []
    paths = (Path(name) for name in sorted(_list_file_names(str(root))) if name.endswith(suffixes))
    return [path for path in paths if path.is_file()]


def _list_file_names(root: str) -> Iterator[str]:
    repository = find_repository_root(root)
    if repository and (listing := list_files(repository, root)):
        yield from (*listing.tracked, *listing.untracked)
        for submodule in listing.submodules:
            if os.path.lexists(os.path.join(submodule, ".git")):
                yield from _list_file_names(submodule)
        return
    for directory, directory_names, file_names in os.walk(root):
        directory_names[:] = set(directory_names) - SKIPPED_DIRECTORY_NAMES
        yield from (os.path.join(directory, name) for name in file_names)
