"""Searching directories for candidates: files that pass the keyword prefilter and are not excluded."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from graphlint.config.errors import UsageError
from graphlint.config.resolver import SettingsResolver
from graphlint.config.settings import SETTINGS_FILE_NAMES
lazy from graphlint.config.path_patterns import PathPatterns

from .file_store import FileStore
from .git import find_repository_root, list_files
from .prefilter import KeywordPrefilter

SKIPPED_DIRECTORY_NAMES = frozenset({".git", ".hg", ".svn", ".jj", "node_modules", "__pycache__"})

type IgnoreStack = tuple[PathPatterns, ...]  # the `.gitignore` files in effect, nearest first


class FileFinder:
    """Each method appends to `faults` what it cannot read. Symbolic links to directories are not followed."""

    def __init__(
        self,
        store: FileStore,
        settings: SettingsResolver,
        prefilter: KeywordPrefilter,
        format_path: Callable[[str], str],
    ) -> None:
        self._store, self._settings, self._prefilter, self._format_path = store, settings, prefilter, format_path

    def search_directory(self, directory: str, faults: list[str], *, tracked_only: bool = False) -> Iterator[str]:
        """Yield the candidates below `directory` that are not ignored. In a repository, git decides that."""
        repository = find_repository_root(directory)
        listing = list_files(repository, directory) if repository else None
        if listing is None:
            # Without git's index, matching `.gitignore` in a repository could hide a tracked file.
            yield from self.walk_directory(directory, faults, use_gitignore=repository is None)
            return
        if tracked_only:
            listing = listing._replace(untracked=[], untracked_repositories=[])
        yield from self.filter_paths([*listing.tracked, *listing.untracked], directory, faults)
        is_searched = self._build_directory_filter(directory)
        for nested_root in filter(is_searched, [*listing.submodules, *listing.untracked_repositories]):
            if os.path.lexists(os.path.join(nested_root, ".git")) and not os.path.islink(nested_root):
                yield from self.search_directory(nested_root, faults, tracked_only=tracked_only)

    def filter_paths(self, paths: Iterable[str], search_root: str, faults: list[str]) -> Iterator[str]:
        """Yield those of `paths` that a walk from `search_root` would yield if no file were ignored."""
        is_searched = self._build_directory_filter(search_root)
        for path in paths:
            if path.lower().endswith(self._prefilter.suffixes) and is_searched(os.path.dirname(path)):
                is_readable = not os.path.islink(path) or self._is_link_inside_project(path)
                if is_readable and self._is_candidate(path, faults):
                    yield path
            elif path.endswith(SETTINGS_FILE_NAMES) and is_searched(os.path.dirname(path)):
                self._read_settings(os.path.dirname(path))

    def walk_directory(
        self, search_root: str, faults: list[str], *, recursive: bool = True, use_gitignore: bool = False
    ) -> Iterator[str]:
        """Yield the candidates below `search_root`, from the file system alone."""
        worklist: list[tuple[str, IgnoreStack]] = [(search_root, ())]
        while worklist:
            directory, ignores = worklist.pop()
            try:
                with os.scandir(directory) as iterator:
                    entries = {entry.name: entry for entry in iterator}
            except OSError as error:
                faults.append(f"{self._format_path(directory)}: cannot list directory: {error.strerror}")
                continue
            if "pyvenv.cfg" in entries and directory != search_root:
                continue
            if use_gitignore and ".git" in entries:
                yield from self.search_directory(directory, faults)
                continue
            if use_gitignore and ".gitignore" in entries:
                ignores = (*_read_gitignore(directory), *ignores)
            for name, entry in sorted(entries.items()):
                if entry.is_dir(follow_symlinks=False):
                    if recursive and not self._is_pruned(entry.path, ignores):
                        worklist.append((entry.path, ignores))
                elif name.lower().endswith(self._prefilter.suffixes):
                    is_readable = entry.is_file(follow_symlinks=False) or self._is_link_inside_project(entry.path)
                    if is_readable and self._is_candidate(entry.path, faults, ignores):
                        yield entry.path
                elif name in SETTINGS_FILE_NAMES:
                    self._read_settings(directory)

    def _read_settings(self, directory: str) -> None:
        """A policy that matches no graph is reported only if its settings file has been read."""
        with suppress(UsageError):  # an invalid file is an error only if it governs a candidate
            self._settings.find_settings_files(directory)

    def _build_directory_filter(self, search_root: str) -> Callable[[str], bool]:
        """Return a memoized predicate: whether a walk from `search_root` enters a directory."""
        prefix = os.path.join(search_root, "")
        verdicts = {search_root: True}

        def is_searched(directory: str) -> bool:
            if directory not in verdicts:
                # The parent is tested first, so the settings file of an excluded directory is never read.
                verdicts[directory] = not directory.startswith(prefix) or (
                    is_searched(os.path.dirname(directory))
                    and not self._is_pruned(directory, ())
                    and not os.path.lexists(os.path.join(directory, "pyvenv.cfg"))
                )
            return verdicts[directory]

        return is_searched

    def _is_link_inside_project(self, path: str) -> bool:
        return os.path.isfile(path) and self._store.is_inside(path, self._store.get_project_root(os.path.dirname(path)))

    def _is_pruned(self, directory: str, ignores: IgnoreStack) -> bool:
        return os.path.basename(directory) in SKIPPED_DIRECTORY_NAMES or self._is_excluded(directory, ignores, True)

    def _is_excluded(self, path: str, ignores: IgnoreStack, is_directory: bool = False) -> bool:
        return _is_ignored(path, ignores, is_directory) or self._settings.is_excluded(path, is_directory)

    def _is_candidate(self, path: str, faults: list[str], ignores: IgnoreStack = ()) -> bool:
        # The prefilter runs first: it is cheaper than pattern matching, and rejects nearly every file.
        known_file = self._store.files.get(path)
        try:
            content = known_file.raw if known_file else self._store.read_bytes(path)
        except OSError as error:
            # git lists a tracked path even if it has been deleted, or replaced by a directory.
            is_unreadable = isinstance(error, PermissionError) or os.path.isfile(path)
            if is_unreadable and not self._is_excluded(path, ignores):
                advice = "exclude it if it is not a graph"
                faults.append(f"{self._format_path(path)}: cannot read file: {error.strerror}; {advice}")
            return False
        is_named = known_file is not None and known_file.named
        if not (is_named or self._prefilter.find_candidates(path, content)) or self._is_excluded(path, ignores):
            return False
        self._store.get_file(path, content)
        return True


def _is_ignored(path: str, ignores: IgnoreStack, is_directory: bool) -> bool:
    for patterns in ignores:
        if (verdict := patterns.match_subtree(path, is_directory)) is not None:
            return verdict
    return False


def _read_gitignore(directory: str) -> IgnoreStack:
    path = Path(directory, ".gitignore")
    if not path.is_file() or not os.access(path, os.R_OK):
        return ()
    return (PathPatterns([directory], path.read_text("utf-8-sig", errors="replace").splitlines()),)
