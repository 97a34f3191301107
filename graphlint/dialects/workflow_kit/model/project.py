"""Resolves the paths in the kit's files, which are relative to the runner's working directory."""

import os
from functools import cached_property
from pathlib import Path

from graphlint.model import File, FileAccessError

from ..detection import KIT_DIRECTORY, PROFILE_PATH
from ..syntax.javascript import trim_whitespace


class Project:
    def __init__(self, file: File) -> None:
        self._file = file

    @cached_property
    def _base_directories(self) -> list[Path]:
        """The nearest ancestor in which the kit is installed or, if there is none, every ancestor in the project."""
        path, root = self._file.path, self._file.root
        ancestors = list(path.parents[: len(path.parts) - len(root.parts)]) if path.is_relative_to(root) else []
        installations = [directory for directory in ancestors if os.path.isdir(directory / KIT_DIRECTORY)]
        return installations[:1] or ancestors

    def open_file(self, path: str, *, allow_symlinks: bool = False) -> File:
        """Return the file that the runner would read for `path`. Raise `FileAccessError` if it would refuse."""
        if os.path.isabs(path):
            raise FileAccessError("is an absolute path; the kit requires one relative to the project")
        candidates = self._base_directories
        base = next((directory for directory in candidates if os.path.lexists(directory / path)), candidates[-1])
        if not Path(os.path.normpath(base / path)).is_relative_to(base):
            raise FileAccessError("is outside the project")
        file = self._file.follow(path, base)
        if not allow_symlinks and file.path.resolve() != base.resolve() / file.path.relative_to(base):
            raise FileAccessError("passes through a symbolic link")
        return file

    def open_evidence(self, path: str, *, allow_symlinks: bool = False) -> File:
        """As `open_file`, and also raise `FileAccessError` for a blank file."""
        file = self.open_file(path, allow_symlinks=allow_symlinks)
        if not trim_whitespace(file.raw.decode(errors="replace")):
            raise FileAccessError("is empty")
        return file

    def find_evidence_error(self, path: str, *, allow_symlinks: bool = False) -> FileAccessError | None:
        """Return why `open_evidence` fails for `path`. A file that the user has excluded is not an error."""
        try:
            self.open_evidence(path, allow_symlinks=allow_symlinks)
        except FileAccessError as error:
            return None if error.excluded else error
        return None

    @cached_property
    def has_profile(self) -> bool:
        """Whether the project has a verification profile, which implies version 5 of the kit."""
        return self.find_evidence_error(PROFILE_PATH) is None
