"""The components of one command, and the interface through which a `File` reaches other files."""

import os
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from graphlint.config.options import RunOptions
from graphlint.config.plugins import load_plugins
from graphlint.config.resolver import SettingsResolver
from graphlint.model import Detection, File, FileAccessError

from .detection import DialectDetector
from .file_store import FileStore
from .git import find_repository_root, list_files
from .traversal import FileFinder

_MAX_PATH_DEPTH = 256  # the settings of a path are looked up recursively, in each ancestor


class Workspace:
    def __init__(self, paths: Sequence[str | Path], options: RunOptions) -> None:
        self.arguments, self.options = paths, options
        self.paths = [os.path.abspath(path) for path in paths]
        self.working_directory = os.getcwd()
        self._working_prefix = os.path.join(self.working_directory, "")
        self.memo: dict[Hashable, Any] = {}
        self._has_absolute_argument = any(map(os.path.isabs, paths))
        # The paths that a commit hook receives are not the user's choice, so they get no special treatment.
        self._named_paths = frozenset(() if options.hook else self.paths)

        self.plugins = load_plugins(tuple(options.plugins))
        dialects = self.plugins.dialects.values()
        root_markers = ["graphlint.toml", *(marker for dialect in dialects for marker in dialect.roots)]
        enabled_dialects = [dialect for dialect in dialects if options.dialect in (None, dialect.name)]
        self.settings = SettingsResolver(options, self.plugins, self._named_paths, self.format_path)
        self.store = FileStore(self._create_file, options.contents, root_markers, self._named_paths)
        self.detector = DialectDetector(enabled_dialects, self.settings)
        self.finder = FileFinder(self.store, self.settings, self.detector.prefilter, self.format_path)

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned worker process receives the arguments, and starts with empty caches."""
        return Workspace, (self.arguments, self.options)

    def _create_file(self, path: str, content: bytes, oversized: bool) -> File:
        file = File(self, Path(path), content, oversized)
        file.named = path in self._named_paths
        file.forced = file.named and self.options.dialect is not None
        return file

    def format_path(self, path: str | Path) -> str:
        """Return the absolute `path` as findings display it."""
        text = os.fspath(path)
        if text.startswith(self._working_prefix):
            text = text.removeprefix(self._working_prefix)
        elif not self._has_absolute_argument:
            text = os.path.relpath(text)
        return text.replace(os.sep, "/")

    @cached_property
    def _drafts(self) -> frozenset[str]:
        """In hook mode, the untracked files and repositories that git does not ignore."""
        repository = find_repository_root(self.working_directory) if self.options.hook else None
        listing = list_files(repository, repository) if repository else None
        return frozenset([*listing.untracked, *listing.untracked_repositories] if listing else ())

    def is_draft(self, path: str) -> bool:
        """Return whether `path` is outside the commit that the hook checks, and so must not affect the result."""
        if not self._drafts:
            return False
        ancestors = {path, *map(str, Path(path).parents)}
        return not ancestors.isdisjoint(self._drafts) and ancestors.isdisjoint(self._path_set)

    @cached_property
    def _path_set(self) -> frozenset[str]:
        return frozenset(self.paths)

    # The remaining methods implement the protocol `graphlint.model.file.Workspace`.

    def open_file(self, path: str | Path, root: Path) -> File:
        name = str(path)
        if name.count(os.sep) > _MAX_PATH_DEPTH:
            raise FileAccessError(f"is nested more than {_MAX_PATH_DEPTH} directories deep")
        try:
            # A file that a command-line option names may be read wherever it is.
            if name not in self.settings.option_paths:
                if name not in self._named_paths and not self.store.is_inside(name, root):
                    raise FileAccessError("is outside the project")
                if self.settings.is_excluded(name):
                    raise FileAccessError("is excluded", excluded=True)
                if self.is_draft(name):
                    raise FileAccessError("is not tracked by git", missing=True)
            return self.store.get_file(name)
        except FileNotFoundError, NotADirectoryError:
            raise FileAccessError("does not exist", missing=True) from None
        except OSError as error:
            raise FileAccessError(f"cannot be read: {(error.strerror or '').lower()}") from None
        except ValueError:
            raise FileAccessError("is not a valid path") from None

    def list_candidates(self, directory: Path, recursive: bool) -> list[File]:
        # A runtime sees ignored files too, so git is not consulted.
        paths = set(self.finder.walk_directory(str(directory), [], recursive=recursive))
        paths.update(path for path in self.store.contents if os.path.dirname(path) == str(directory))
        return [self.store.get_file(path) for path in sorted(paths) if not self.is_draft(path)]

    def get_project_root(self, path: Path) -> Path:
        return self.store.get_project_root(os.path.dirname(path))

    def get_dialect_options(self, path: Path) -> Mapping[str, Any]:
        return self.settings.resolve(path).options

    def detect_dialect(self, file: File) -> Detection | None:
        return self.detector.detect_dialect(file)
