"""Applying a function to many files, in worker processes if there is enough work."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import batched, groupby
from operator import attrgetter
from typing import Any
lazy import glob
lazy import multiprocessing
lazy import signal
lazy import threading
lazy from concurrent.futures import ProcessPoolExecutor

from graphlint.model import File
from graphlint.workspace.workspace import Workspace

# A worker is worth starting for this many of the cheapest files, or for this much measured work.
_FILES_PER_WORKER = 100
_SECONDS_PER_WORKER = 0.1
_IMPORT_SECONDS = 0.1  # what the first files spend on lazy imports, and later ones do not
_CHUNKS_PER_WORKER = 16

_worker_state: tuple[Workspace, Callable[[File], object]]


def map_files[T](workspace: Workspace, function: Callable[[File], T], files: Sequence[File]) -> Iterator[T]:
    """Yield `function(file)` for each of `files`, in order. `function` and its results must be picklable.

    Unless `jobs` is set, workers start only when the time so far, or the number of files, predicts that they pay.
    """
    jobs, start_time = workspace.options.jobs, time.monotonic()
    max_worker_count = jobs or os.process_cpu_count() or 1
    for done_count, file in enumerate(files, 1):
        # The first file loads the imports and shared indexes that each forked worker would otherwise load again.
        yield function(file)
        remaining_count = len(files) - done_count
        remaining_seconds = (time.monotonic() - start_time - _IMPORT_SECONDS) / done_count * remaining_count
        useful_count = jobs or max(remaining_count // _FILES_PER_WORKER, int(remaining_seconds / _SECONDS_PER_WORKER))
        if (worker_count := min(useful_count, max_worker_count, remaining_count)) > 1:
            yield from _map_in_workers(workspace, function, files[done_count:], worker_count)
            return


def _map_in_workers[T](
    workspace: Workspace, function: Callable[[File], T], files: Sequence[File], worker_count: int
) -> Iterator[T]:
    context = multiprocessing.get_context(select_start_method())
    pool = ProcessPoolExecutor(worker_count, context, _initialize_worker, (workspace, function))
    try:
        for results in pool.map(_process_paths, _split_into_chunks(files, worker_count)):
            yield from results
    finally:
        pool.shutdown(cancel_futures=True)


def _split_into_chunks(files: Sequence[File], worker_count: int) -> Iterator[list[str]]:
    """Yield the paths of `files`, in order. A small directory is not split, since its files tend to load each other."""
    min_size = 1 + len(files) // (_CHUNKS_PER_WORKER * worker_count)
    chunk: list[str] = []
    for _, siblings in groupby(files, attrgetter("directory")):
        for batch in batched(siblings, 2 * min_size - 1, strict=False):
            chunk += (str(file.path) for file in batch)
            if len(chunk) >= min_size:
                yield chunk
                chunk = []
    if chunk:
        yield chunk


def select_start_method() -> str:
    """A forked worker inherits the caches, but `fork` is safe only on Linux and in a single-threaded process."""
    # The kernel also counts the threads of native libraries, which `threading` does not know.
    is_single_threaded = sys.platform == "linux" and len(glob.glob("/proc/self/task/*")) == 1
    return "fork" if is_single_threaded else "spawn"


def _initialize_worker(workspace: Workspace, function: Callable[[File], object]) -> None:
    global _worker_state
    _worker_state = workspace, function
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A parent that is killed by a signal cannot shut the pool down."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _process_paths(paths: list[str]) -> list[Any]:
    workspace, function = _worker_state
    return [function(workspace.store.get_file(path)) for path in paths]
