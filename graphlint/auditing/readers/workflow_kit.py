"""The `history` of a run that AI Workflow Kit saved."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from graphlint.source import SourceError, decode_source, read_json

from ..model import RecordedRun, RecordedStep
from ..recording import Record, Recording


def detect_format(recording: Recording) -> bool:
    return "runId" in recording.first_record


def read_runs(recordings: Sequence[Recording]) -> Iterator[RecordedRun]:
    for recording in recordings:
        for index, run in enumerate(recording.iter_records()):
            # A light run has no graph, and so no steps.
            steps = [] if run.get("kind") == "light" else list(_iter_steps(recording, run, is_first=index == 0))
            yield RecordedRun(recording.require_field(run, "runId", str), steps, may_be_foreign=True)


def _iter_steps(recording: Recording, run: Record, *, is_first: bool) -> Iterator[RecordedStep]:
    recording.require_field(run, "history", list)
    events = recording.list_objects(run, "history")
    start_times: dict[str, float | None] = {}
    # Only the first record of a file can span several lines.
    lines = _list_event_lines(recording) if is_first else None
    for event, line in zip(events, lines or [recording.line] * len(events), strict=True):
        recording.line = line
        kind, node = recording.require_field(event, "event", str), recording.require_field(event, "nodeId", str)
        move, time, costs = kind, _parse_time(recording, event), {}
        if kind == "start":
            start_times[node] = time
        elif kind == "record":
            move = _read_result(recording, recording.require_field(event, "result", dict))
            if time is not None and (start_time := start_times.get(node)) is not None:
                costs["seconds"] = max(0.0, time - start_time)
        yield RecordedStep(node, recording.path, recording.line, move, costs, attempt_count=int(kind == "start"))


def _list_event_lines(recording: Recording) -> list[int] | None:
    """Return the line of each event, or None unless the file is one JSON document within the limits on input."""
    try:
        root = read_json(decode_source(recording.file, recording.file.read_bytes())).root
    except SourceError:
        return None
    return [event.span().line for event in root["history"]]


def _read_result(recording: Recording, result: Record) -> str:
    if recording.require_field(result, "status", str) == "completed":
        return "pass"
    evaluation = recording.get_field(result, "evaluation", dict) or {}
    return recording.get_field(evaluation, "action", str) or "fix"


def _parse_time(recording: Recording, event: Record) -> float | None:
    """Return the time of `event` in epoch seconds. The runner does not validate it, so an invalid one is unknown."""
    try:
        return datetime.fromisoformat(recording.get_field(event, "at", str) or "").timestamp()
    except ValueError:
        return None
