"""JSON Lines of `{"run", "node", "move", "usd", "tokens", "seconds"}`, for any dialect."""

import marshal
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby, islice
from operator import itemgetter
lazy import sqlite3

from graphlint.model import NO_CONDITION
from graphlint.model.graph import COST_UNITS

from ..model import RecordedRun, RecordedStep
from ..recording import Record, Recording, RecordingError

_BATCH_LINES = 30_000  # held in memory

type Line = tuple[int, str, str | None, dict[str, float]]  # the line number, node, move and costs
type Row = tuple[str, int, bytes]  # the run, the file index, and the marshalled lines of that run in one batch


def detect_format(recording: Recording) -> bool:
    return "run" in recording.first_record or "node" in recording.first_record


def read_runs(recordings: Sequence[Recording]) -> Iterator[RecordedRun]:
    """Yield the runs in order of their ids.

    The format has no end marker and any two runs can interleave, so the lines are grouped by an external sort: an
    SQLite database with no name is a temporary file with a cache of fixed size. A row for each line would
    take most of the time of an audit, so the lines are first grouped within batches.
    """
    paths = [recording.path for recording in recordings]
    with closing(sqlite3.connect("")) as database:
        try:
            database.execute("CREATE TABLE batches (run, file, lines)")
            for file_index, recording in enumerate(recordings):
                database.executemany("INSERT INTO batches VALUES (?,?,?)", _iter_rows(recording, file_index))
            sorted_rows = database.execute("SELECT * FROM batches ORDER BY run, rowid")
        except sqlite3.OperationalError as error:
            raise RecordingError(f"cannot sort the runs in a temporary file: {error}; set TMPDIR") from None
        for run_id, rows in groupby(sorted_rows, itemgetter(0)):
            yield RecordedRun(run_id, _iter_steps(rows, paths))


def _iter_rows(recording: Recording, file_index: int) -> Iterator[Row]:
    records = recording.iter_records()
    while lines_by_run := _group_lines(recording, islice(records, _BATCH_LINES)):
        for run_id, lines in lines_by_run.items():
            yield run_id, file_index, marshal.dumps(lines)
        lines_by_run.clear()


def _group_lines(recording: Recording, records: Iterable[Record]) -> dict[str, list[Line]]:
    lines_by_run: defaultdict[str, list[Line]] = defaultdict(list)
    for record in records:
        run_id, node, move = record.get("run"), record.get("node"), record.get("move")
        if type(run_id) is int:
            run_id = str(run_id)
        if not (type(run_id) is str and type(node) is str and run_id and node and run_id.isascii() and node.isascii()):
            run_id, node = _require_name(recording, "run", run_id), _require_name(recording, "node", node)
        if move is not None:
            move = recording.require_field(record, "move", str) or NO_CONDITION
        costs = {}
        for unit in COST_UNITS:
            if unit in record and (amount := recording.get_amount(record, unit)) is not None:
                costs[unit] = amount
        lines_by_run[run_id].append((recording.line, node, move, costs))
    return lines_by_run


def _require_name(recording: Recording, key: str, value: object) -> str:
    name = recording.require_field({key: value}, key, str)
    if not name:
        raise recording.build_error("expected a name for both 'run' and 'node'; got an empty string")
    try:
        name.encode()
    except UnicodeEncodeError:
        raise recording.build_error(f"{key!r} has an unpaired surrogate") from None
    return name


def _iter_steps(rows: Iterable[Row], paths: Sequence[str]) -> Iterator[RecordedStep]:
    for _, file_index, lines in rows:
        for line, node, move, costs in marshal.loads(lines):
            yield RecordedStep(node, paths[file_index], line, move, costs)
