"""Exports a git revision to a directory. No filter or hook of the repository runs."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from graphlint.config.errors import UsageError
from graphlint.workspace.git import SUBMODULE_MODE, list_sparse_blobs, read_blobs, run_git

# A file without a dialect's suffix matters only if a graph refers to it, so a larger one is exported on demand.
_MAX_EAGER_BYTES = 256 * 1024
_SYMLINK_MODE = "120000"
_RESERVED_NAMES = frozenset({"..", ".git"})


class _TreeEntry(NamedTuple):
    repository: Path
    destination: Path
    mode: str
    object_id: str
    size: int


def find_merge_base(root: Path, first_revision: str, second_revision: str) -> str | None:
    output = run_git(root, "merge-base", "--end-of-options", first_revision, second_revision)
    return None if output is None else output.decode().strip()


class RevisionExport:
    """A copy, in `directory`, of one revision of the repository at `repository`."""

    def __init__(self, repository: Path, directory: Path, suffixes: tuple[str, ...]) -> None:
        self.repository, self.directory, self._suffixes = repository, directory, suffixes
        self._deferred: dict[str, _TreeEntry] = {}
        self._omitted: set[tuple[Path, str]] = set()

    def write_revision(self, revision: str) -> bool:
        """Return False if there is no such `revision`."""
        return self._write_tree(self.repository, revision, self.directory)

    def omit_sparse_files(self) -> None:
        """Do not export the files that a sparse checkout omits and does not change. Call it before writing."""
        blob_ids = list_sparse_blobs(str(self.repository))
        self._omitted = {(self.directory / name, object_id) for name, object_id in blob_ids.items()}

    def select_deferred(self, paths: Iterable[Path]) -> set[str]:
        """Return those of `paths` that were not written because of their size."""
        return self._deferred.keys() & map(os.path.realpath, paths) if self._deferred else set()

    def write_deferred(self, paths: Iterable[Path]) -> bool:
        """Write those of `paths` that were deferred, and return whether there was one."""
        requested = self.select_deferred(paths)
        for entry in map(self._deferred.pop, requested):
            _write_blobs(entry.repository, [entry])
        return bool(requested)

    def map_path(self, path: str | Path) -> Path:
        """Return the exported copy of `path`, or the absolute `path` if the revision has none."""
        original = Path(path).resolve()
        if original.is_relative_to(self.repository):
            copy = self.directory / original.relative_to(self.repository)
            if copy.exists():
                return copy
        return Path(os.path.abspath(path))

    def _write_tree(self, repository: Path, revision: str, destination: Path) -> bool:
        entries = _list_tree(repository, revision, destination)
        if entries is None:
            return False
        (destination / ".git").mkdir(parents=True)  # marks the project root; git rejects it, so no file is ignored
        blobs = []
        for entry in entries:
            if (entry.destination, entry.object_id) in self._omitted:
                continue
            if entry.mode == SUBMODULE_MODE:
                checkout = repository / entry.destination.relative_to(destination)
                if os.path.lexists(checkout / ".git"):
                    self._write_tree(checkout, entry.object_id, entry.destination)
            elif entry.size <= _MAX_EAGER_BYTES or entry.destination.name.lower().endswith(self._suffixes):
                blobs.append(entry)
            else:
                entry.destination.parent.mkdir(parents=True, exist_ok=True)
                self._deferred[str(entry.destination)] = entry
        _write_blobs(repository, blobs)
        return True


def _list_tree(repository: Path, revision: str, destination: Path) -> list[_TreeEntry] | None:
    flags = ("-r", "-l", "-z", "--full-tree", "--end-of-options")
    listing = run_git(repository, "ls-tree", *flags, f"{revision}^{{tree}}")
    if listing is None:
        return None
    entries = []
    for record in filter(None, os.fsdecode(listing).split("\0")):
        fields, name = record.split("\t", 1)
        mode, object_type, object_id, size = fields.split()
        path = Path(name)
        if object_type == "blob" and not size.isdigit():
            raise UsageError(f"{path}: content missing from the repository; clone it without --filter")
        if not path.is_absolute() and _RESERVED_NAMES.isdisjoint(path.parts):
            byte_count = int(size) if size.isdigit() else 0
            entries.append(_TreeEntry(repository, destination / path, mode, object_id, byte_count))
    return entries


def _write_blobs(repository: Path, entries: list[_TreeEntry]) -> None:
    contents = read_blobs(repository, [entry.object_id for entry in entries])
    if contents is None:
        raise UsageError(f"{repository}: git cannot read the files of a revision")
    # Directories are created first and no entry replaces another, so nothing is written through a symbolic link.
    for entry in entries:
        entry.destination.parent.mkdir(parents=True, exist_ok=True)
    for entry, content in zip(entries, contents, strict=True):
        if entry.mode == _SYMLINK_MODE:
            entry.destination.symlink_to(os.fsdecode(content))
        else:
            with entry.destination.open("xb") as stream:
                stream.write(content)
