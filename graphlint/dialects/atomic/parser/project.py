"""A graph's project: the graphs among which its name must be unique, and its routers' paths resolve."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from graphlint.model import File, FileAccessError

from ..detection import SCHEDULER_DIRECTORY, get_file_kind
from .built_in import BUILT_IN_GRAPHS

_REGISTRY_PATHS = ("registry.json", os.path.join(SCHEDULER_DIRECTORY, "graphs", "registry.json"))
_PLAIN_NAME = re.compile(r"""^name: +(["']?)([A-Za-z][\w.-]*)\1 *(?: #.*)?\r?$(?!\s*\n[ \t]+[^\s#])""", re.MULTILINE)


def read_declared_name(file: File) -> str | None:
    """Return the `name` of the graph in `file`. A plain name is read without parsing the file."""
    if match := _PLAIN_NAME.search(file.text):
        return match[2]
    return None if file.has_syntax_error else file.document.root["name"].text


def load_registered_files(registry: File) -> dict[str, File]:
    """Return the readable files that `registry` lists, by name."""
    files: dict[str, File] = {}
    for entry in () if registry.has_syntax_error else registry.document.root["graphs"]:
        if entry["name"].text and entry["path"].text:
            with suppress(FileAccessError):
                files.setdefault(entry["name"].value, registry.follow(entry["path"].value))
    return files


class Project:
    def __init__(self, files: Iterable[File], registries: Iterable[File] = (), siblings: Iterable[File] = ()) -> None:
        """A router may also launch one of `siblings`, but their names are not checked for duplicates."""
        self._registered = {
            name: file for registry in registries for name, file in load_registered_files(registry).items()
        }
        self.members = dict.fromkeys([*self._registered.values(), *files])
        self._files_by_name: dict[str, list[File]] = {}
        for file in dict.fromkeys([*self.members, *siblings]):
            if file.suffix != ".json" and (name := read_declared_name(file)):
                self._files_by_name.setdefault(name, []).append(file)
        self.names = dict.fromkeys([*self._registered, *self._files_by_name, *BUILT_IN_GRAPHS])

    def resolve_name(self, name: str) -> File | None:
        return self._registered.get(name) or next(self._find_graphs_named(name), None)

    def find_duplicate(self, file: File, name: str) -> File | None:
        """Return another member named `name`, for only one file of a pair unless the other is not being checked."""
        for other in self._find_graphs_named(name):
            if other is file and not file.named:
                return None
            if other is not file and other in self.members and (other.path < file.path or not other.named):
                return other
        return None

    def _find_graphs_named(self, name: str) -> Iterator[File]:
        return (file for file in self._files_by_name.get(name, ()) if get_file_kind(file) == "graph")


def find_project(file: File) -> Project:
    """Return the enclosing `.graph-scheduler` tree, else a registry that lists `file`, else its directory.

    Every registry that could change the result is recorded as a dependency of `file`.
    """
    registries, tree = file.get_or_build(("atomic context", file.directory), partial(_load_context, file))
    file.followed.update(registry.path for registry in registries)
    if tree:
        return tree
    for registry in registries:
        project = file.get_or_build(("atomic registry", registry), partial(_load_registry, registry))
        if file in project.members:
            return project
    return file.get_or_build(("atomic directory", file.directory), partial(_load_directory, file))


def _load_context(file: File) -> tuple[list[File], Project | None]:
    """Return the registries that could list `file`, and the project of its `.graph-scheduler` tree, if it is in one."""
    for ancestor in file.path.parents:
        if ancestor.name == SCHEDULER_DIRECTORY:
            return file.get_or_build(("atomic tree", ancestor), partial(_load_tree, file, ancestor))
    return list(_find_enclosing_registries(file)), None


def _load_directory(file: File) -> Project:
    return Project(file.list_neighbors(file.path.parent))


def _load_tree(file: File, tree_root: Path) -> tuple[list[File], Project]:
    files = file.list_neighbors(tree_root, recursive=True)
    registries = [member for member in files if member.suffix == ".json" and get_file_kind(member) == "registry"]
    return registries, Project(files, registries)


def _load_registry(registry: File) -> Project:
    return Project((), [registry], registry.list_neighbors(registry.path.parent))


def _find_enclosing_registries(file: File) -> Iterator[File]:
    for directory in file.path.parents:
        for relative_path in _REGISTRY_PATHS:
            with suppress(FileAccessError):
                registry = file.workspace.open_file(os.path.join(directory, relative_path), file.root)
                if get_file_kind(registry) == "registry":
                    yield registry
        if directory == file.root:
            return
