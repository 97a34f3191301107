"""Resolves the arguments OLD and NEW to paths on disk."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from graphlint.config.errors import UsageError
from graphlint.workspace.git import find_repository_root

from .revisions import RevisionExport, find_merge_base

_REVISION_RANGE = re.compile(r"(?P<base>[^:.][^:]*?)(?P<dots>\.{2,3})(?P<head>[^:]*)(?P<path>:.*)?")


class Version(NamedTuple):
    """The file or directory that holds one version, and its path as the output shows it."""

    path: Path
    display_path: str
    root: Path  # the directory that is searched for baselines
    export: RevisionExport | None = None


class _Argument(NamedTuple):
    text: str
    revision: str | None  # None for a path on disk
    path: str  # empty for a bare revision


def resolve_versions(old: str, new: str, suffixes: tuple[str, ...], export_directory: Path) -> list[Version]:
    """Return the old and the new version. Revisions are exported below `export_directory`."""
    arguments = _parse_arguments(old, new)
    versions = []
    for index, (argument, other) in enumerate(zip(arguments, reversed(arguments), strict=True)):
        if argument.revision is None:
            path = Path(os.path.abspath(argument.path))
            # The counterpart of a revision is a whole working tree.
            repository = find_repository_root(str(path)) if other.revision is not None else None
            versions.append(Version(path, argument.path, Path(repository or path)))
        else:
            versions.append(_export_version(argument, other, suffixes, export_directory / str(index)))
    if not any(version.path.exists() for version in versions):
        raise UsageError(f"{old} and {new}: no such file or directory in either version")
    return versions


def _parse_arguments(old: str, new: str) -> list[_Argument]:
    match = _REVISION_RANGE.fullmatch(old)
    if match is None or os.path.lexists(old):
        return [_parse_argument(old), _parse_argument(new)]
    base, head = match["base"], match["head"] or "HEAD"
    if match["dots"] == "...":
        base = find_merge_base(Path(find_repository_root(os.getcwd()) or "."), base, head)
        if base is None:
            raise UsageError(f"{old}: no merge base; check both revisions, and fetch the history of a shallow clone")
    # A range names both versions, so NEW is the path to compare.
    path = match["path"][1:] if match["path"] else f"./{os.path.relpath(new)}"
    return [_Argument(old, base, path), _Argument(old, head, path)]


def _parse_argument(text: str) -> _Argument:
    if os.path.lexists(text):
        return _Argument(text, None, text)
    revision, _, path = text.partition(":")
    return _Argument(text, revision, path)


def _export_version(argument: _Argument, other: _Argument, suffixes: tuple[str, ...], destination: Path) -> Version:
    """A bare revision takes the path of `other`."""
    target = Path(other.path if other.revision is None else ".").resolve()
    repository = find_repository_root(str(target))
    root = Path(repository or ".")
    export = RevisionExport(root, destination, suffixes)
    if repository and other.revision is None:
        export.omit_sparse_files()
    if repository is None or not export.write_revision(argument.revision or ""):
        raise UsageError(f"{argument.text}: no such file, directory or git revision")
    if path := argument.path or (other.revision and other.path):
        target = Path(path).resolve() if path.startswith(("./", "../")) else root / path
    if not target.is_relative_to(root) or ".." in target.parts:
        raise UsageError(f"{argument.text}: the path is outside the repository")
    return Version(destination / target.relative_to(root), os.path.relpath(target), destination, export)
