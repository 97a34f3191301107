"""From the paths that the user names to recorded runs."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO
lazy import shutil
lazy import tempfile

from graphlint.source import format_list

from .model import Reader, RecordedRun
from .recording import Recording, RecordingError, UnknownFormatError

_SUFFIXES = (".json", ".jsonl", ".ndjson")

type Progress = Callable[[str], None]


class RecordingSet:
    """The files at `paths`. A directory stands for the JSON files under it that some reader detects.

    A recording is read twice, so a pipe or `-` for standard input is copied to a file, which `cleanup` deletes.
    """

    def __init__(
        self, paths: Sequence[str | Path], readers: Sequence[Reader], progress: Progress, cleanup: ExitStack
    ) -> None:
        self._readers, self._progress, self._cleanup = readers, progress, cleanup
        self._recordings: dict[Reader, list[Recording]] = {}
        self._known_paths: dict[Path, str] = {}  # by resolved path, so that a file that is named twice is read once
        self._skip_notes: list[str] = []
        if not paths:
            raise RecordingError("expected at least one recording")
        self.files_by_argument = {str(path): self._add_argument(Path(path)) for path in paths}

    def _add_argument(self, path: Path) -> list[str]:
        if str(path) == "-" or path.is_fifo():
            return [self._add_pipe(path)]
        if path.is_file():
            return [self._add_file(path)]
        if not path.is_dir():
            problem = "expected a regular file, a pipe or a directory" if path.exists() else "no such file or directory"
            raise RecordingError(f"{path}: {problem}")
        added_paths = []
        for file in sorted(file for file in path.rglob("*") if file.suffix in _SUFFIXES and file.is_file()):
            try:
                added_paths.append(self._add_file(file))
            except RecordingError as error:
                # A damaged log can hold a deviation. A `.json` file is as likely to be a settings file.
                if file.suffix != ".json" and not isinstance(error, UnknownFormatError):
                    raise
                self._skip_notes.append(f"skipped {error}")
        return added_paths

    def _add_pipe(self, path: Path) -> str:
        try:
            copy = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory())) / path.name
            source: BinaryIO = sys.stdin.buffer if str(path) == "-" else self._cleanup.enter_context(path.open("rb"))
            with copy.open("wb") as destination:
                shutil.copyfileobj(source, destination)
        except OSError as error:
            raise RecordingError(f"{path}: cannot copy it to a temporary file: {error.strerror}") from None
        return self._add_file(copy, str(path))

    def _add_file(self, file: Path, displayed_path: str | None = None) -> str:
        resolved_path = file.resolve()
        if resolved_path not in self._known_paths:
            recording = Recording(file, partial(self._report_progress, file), displayed_path)
            self._recordings.setdefault(self._select_reader(recording), []).append(recording)
            self._known_paths[resolved_path] = recording.path
        return self._known_paths[resolved_path]

    def _select_reader(self, recording: Recording) -> Reader:
        """Return the reader of `recording`. Those of plugins are registered last, and are tried first."""
        for reader in reversed(self._readers):
            if reader.detect(recording):
                return reader
        formats = format_list((reader.name for reader in self._readers), "or", len(self._readers))
        problem = f"unknown recording format; expected {formats} (lines with 'run' and 'node')"
        raise UnknownFormatError(f"{recording.path}:{recording.line}: {problem}")

    def _report_progress(self, file: Path, byte_count: int) -> None:
        self._progress(f"{file.name}: read {byte_count / 1e6:,.0f} of {file.stat().st_size / 1e6:,.0f} MB")

    def iter_runs(self) -> Iterator[RecordedRun]:
        for reader, recordings in self._recordings.items():
            yield from reader.read(recordings)

    def list_notes(self) -> list[str]:
        recordings = (recording for recordings in self._recordings.values() for recording in recordings)
        return [*self._skip_notes, *(note for recording in recordings for note in recording.notes)]
