"""Bounded reads, one `File` for each path, and the project root that confines a followed path."""

import os
import stat
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from graphlint.model import File
from graphlint.source import MAX_FILE_BYTES

from .git import find_repository_root

# Of a file above the size limit, only this prefix is read, for dialect detection.
_PREFIX_BYTES = 256 * 1024
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class FileStore:
    """`contents` takes precedence over the file system. `create_file` takes a path, its bytes and `oversized`."""

    def __init__(
        self,
        create_file: Callable[[str, bytes, bool], File],
        contents: Mapping[Path, bytes],
        root_markers: Sequence[str],
        named_paths: Collection[str],
    ) -> None:
        self.files: dict[str, File] = {}
        self.contents = {str(path): content for path, content in contents.items()}
        self._create_file, self._root_markers = create_file, root_markers
        self._explicit_roots = {os.getcwd(), *named_paths}
        self._resolve_directory = cache(lambda path: os.path.join(os.path.realpath(path), ""))
        self._project_roots: dict[str, Path] = {}

    def read_bytes(self, path: str) -> bytes:
        """Read a regular file, up to the size limit, without blocking on a pipe. Raises OSError."""
        if path in self.contents:
            return self.contents[path]
        descriptor = os.open(path, _READ_FLAGS)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(0, "not a regular file")
            size = _PREFIX_BYTES if status.st_size > MAX_FILE_BYTES else status.st_size
            content = b""
            while len(content) < size and (chunk := os.read(descriptor, size - len(content))):
                content += chunk
            return content
        finally:
            os.close(descriptor)

    def get_file(self, path: str, content: bytes | None = None) -> File:
        """Return the file at `path`. Pass `content` if it has been read already. Raises OSError."""
        if path not in self.files:
            if content is None:
                content = self.read_bytes(path)
            may_be_prefix = len(content) == _PREFIX_BYTES and path not in self.contents
            size = os.path.getsize(path) if may_be_prefix else len(content)
            self.files[path] = self._create_file(path, content, size > MAX_FILE_BYTES)
        return self.files[path]

    def is_inside(self, path: str, root: Path) -> bool:
        """Return whether the normalized `path` is below `root` once symbolic links are resolved."""
        directory, name = (path, "") if os.path.islink(path) else os.path.split(path)
        resolved_path, resolved_root = self._resolve_directory(directory) + name, self._resolve_directory(str(root))
        return resolved_path.startswith(resolved_root) or resolved_path + os.sep == resolved_root

    def get_project_root(self, directory: str) -> Path:
        """Return the root of the project of the files in `directory`."""
        if directory not in self._project_roots:
            self._project_roots[directory] = self._find_project_root(directory)
        return self._project_roots[directory]

    def _find_project_root(self, directory: str) -> Path:
        """Return the repository; else the outermost of the nearest marked directory and the explicit roots."""
        if repository := find_repository_root(directory):
            return Path(repository)
        ancestors = [Path(directory), *Path(directory).parents]
        marked_root = next(filter(self._has_root_marker, ancestors), ancestors[0])
        explicit_roots = [ancestor for ancestor in ancestors[:-1] if str(ancestor) in self._explicit_roots]
        return min([marked_root, *explicit_roots], key=lambda ancestor: len(ancestor.parts))

    def _has_root_marker(self, directory: Path) -> bool:
        return any(os.path.lexists(os.path.join(directory, marker)) for marker in self._root_markers)
