"""An input file, and the only way for a dialect to read other files."""

import os
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from graphlint.source import MAX_FILE_BYTES, Document, Source, SourceError, Span, decode_source, read_json, read_yaml


class Claim(NamedTuple):
    """Why a dialect takes a file. `kind` is its own word for the sort of file."""

    kind: str
    reason: str
    holds_graph: bool = True
    general: bool = False  # too general a form for a search: taken only if named, and if no other dialect has it


class Detection(NamedTuple):
    dialect_name: str
    claim: Claim


class FileAccessError(Exception):
    """A path that may not be read. The text finishes a sentence about it: "does not exist"."""

    def __init__(self, reason: str, missing: bool = False, excluded: bool = False) -> None:
        super().__init__(reason)
        self.missing = missing
        self.excluded = excluded


class Workspace(Protocol):
    """The files of one command."""

    memo: dict[Hashable, Any]

    def open_file(self, path: str | Path, root: Path) -> File: ...
    def list_candidates(self, directory: Path, recursive: bool) -> list[File]: ...
    def get_project_root(self, path: Path) -> Path: ...
    def get_dialect_options(self, path: Path) -> Mapping[str, Any]: ...
    def detect_dialect(self, file: File) -> Detection | None: ...


class File:
    def __init__(self, workspace: Workspace, path: Path, raw: bytes, oversized: bool = False) -> None:
        self.workspace = workspace
        self.path = path  # absolute
        self.directory = os.path.dirname(path)
        self.suffix = path.suffix.lower()
        self.raw = raw
        self.oversized = oversized  # past the size limit, when `raw` may be only its head
        self.named = False  # given on the command line
        self.forced = False  # the user named the dialect too, so it should claim anything it could read
        self.followed: set[Path] = set()
        self.opened_paths: set[Path] = set()  # those of `followed` that `follow` returned

    @cached_property
    def text(self) -> str:
        """The text for format detection, which must work on a file with the wrong encoding too."""
        return self.raw.replace(b"\0", b"").decode("utf-8-sig", errors="ignore")

    @cached_property
    def source(self) -> Source:
        """Raises `SourceError` for a file that is too large or not UTF-8."""
        if self.oversized:
            raise SourceError(
                Span(Source(self.path, ""), 0, 0),
                f"this file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB",
                "split the graph, or exclude the file",
            )
        return decode_source(self.path, self.raw)

    @cached_property
    def _parsed(self) -> Document | SourceError:
        try:
            return read_json(self.source) if self.suffix == ".json" else read_yaml(self.source)
        except SourceError as error:
            return error

    @property
    def document(self) -> Document:
        """The file as JSON or, with any other suffix, as YAML 1.2. Raises `SourceError`."""
        if isinstance(self._parsed, SourceError):
            raise self._parsed
        return self._parsed

    @property
    def has_syntax_error(self) -> bool:
        return isinstance(self._parsed, SourceError)

    @property
    def data(self) -> Any:
        """The document's data, or None if it does not parse."""
        return None if self.has_syntax_error else self.document.data

    @cached_property
    def root(self) -> Path:
        """The project's root directory. No path that is followed may leave it."""
        return self.workspace.get_project_root(self.path)

    @property
    def options(self) -> Mapping[str, Any]:
        """The dialect options in force for this file, by name."""
        return self.workspace.get_dialect_options(self.path)

    @property
    def detection(self) -> Detection | None:
        return self.workspace.detect_dialect(self)

    def follow(self, path: str | Path, base: Path | None = None) -> File:
        """A regular file inside the project, relative to `base` or this file's directory.

        Raises `FileAccessError` for anything else.
        """
        target = os.path.normpath(os.path.join(base or self.directory, path))
        try:
            file = self.workspace.open_file(target, self.root)
        except FileAccessError:
            self.followed.add(Path(target))
            raise
        self.followed.add(file.path)
        self.opened_paths.add(file.path)
        return file

    def list_neighbors(self, directory: Path, recursive: bool = False) -> list[File]:
        """The files in a directory that show some dialect's words. Keep the result with `get_or_build`."""
        return self.workspace.list_candidates(directory, recursive)

    def get_or_build[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """A value that is built once for all the files of a command."""
        memo = self.workspace.memo
        if key not in memo:
            memo[key] = build()
        value: T = memo[key]
        return value
