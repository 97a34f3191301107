"""Conductor's `*.events.jsonl`.

The runtime names the run only in `workflow_started`, so an event with no `run_id` belongs to the last run started.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..model import RecordedRun, RecordedStep, RunEnd, StepStatus
from ..recording import Record, Recording

MAX_RUN_STEPS = 100_000  # a run is held in memory until it ends; the runtime's own limit is far lower
_MAX_RESUMABLE_STEPS = 50_000
_MAX_CALL_DEPTH = 50
_MODEL_STEP_TYPES = (None, "agent")
_COST_KEYS = frozendict(usd="cost_usd", tokens="tokens", seconds="elapsed")


@dataclass(slots=True)
class _Step:
    node: str
    path: str
    line: int
    start_time: float | None
    iteration: int | None = None
    costs: dict[str, float] = field(default_factory=lambda: {"usd": 0, "tokens": 0})
    status: StepStatus = "running"
    attempt_count: int = 1
    move: str | None = None
    target: str | None = None
    item_count: int | None = None
    members: dict[str, _Step] = field(default_factory=dict)  # by name or item key
    calls: list[_Run] = field(default_factory=list)

    def mark_completed(self) -> None:
        """The run continues past this step, so its sub-workflow has ended. That of an item can have been cancelled."""
        self.status = "completed"
        if self.calls and self.item_count is None and self.calls[-1].end == "unfinished":
            self.calls[-1].end = "finished"

    def build_record(self) -> RecordedStep:
        unlisted_moves: tuple[str, ...] = ()
        if self.item_count is not None:
            self.item_count = max(self.item_count, len(self.members))
            # The machine lists item counts only up to the assumed list length.
            unlisted_moves = f"items:{self.item_count}", f"{self.target}:{self.item_count}"
            for item in self.members.values() if self.calls else ():
                item.costs = dict.fromkeys(_COST_KEYS, 0)  # they repeat the totals of the item's sub-workflow
        return RecordedStep(
            self.node,
            self.path,
            self.line,
            self.move,
            self.costs,
            self.status,
            self.attempt_count,
            self.target,
            [member.build_record() for member in self.members.values()] if self.members else (),
            self.item_count,
            unlisted_moves,
            [call.build_record() for call in self.calls] if self.calls else (),
        )


@dataclass(slots=True)
class _Run:
    id: str
    graph_name: str
    steps: list[_Step] = field(default_factory=list)
    end: RunEnd = "unfinished"
    outcome: str | None = None
    callees: dict[tuple[str, ...], _Run] = field(default_factory=dict)  # of a top-level run, by `subworkflow_path`
    step_count: int = 0  # of a top-level run, with members and callees

    def build_record(self) -> RecordedRun:
        steps = [step.build_record() for step in self.steps]
        return RecordedRun(self.id, steps, self.end, self.outcome, self.graph_name)


def detect_format(recording: Recording) -> bool:
    return "type" in recording.first_record and "data" in recording.first_record


def read_runs(recordings: Sequence[Recording]) -> Iterator[RecordedRun]:
    """Yield each run once. One that did not finish is held back for a while, because a resume may continue it."""
    resumable_runs: dict[str, _Run] = {}
    held_step_count = 0
    for recording in recordings:
        for segment in _LogParser(recording).iter_segments():
            run = segment
            if previous := resumable_runs.pop(segment.id, None):
                held_step_count -= len(previous.steps) + 1
                if _resume_run(previous, segment):
                    run = previous
                else:
                    yield previous.build_record()
            if run.end == "finished":
                yield run.build_record()
                continue
            resumable_runs[run.id] = run
            held_step_count += len(run.steps) + 1
            while held_step_count > _MAX_RESUMABLE_STEPS:
                oldest = resumable_runs.pop(next(iter(resumable_runs)))
                held_step_count -= len(oldest.steps) + 1
                yield oldest.build_record()
    yield from (run.build_record() for run in resumable_runs.values())


def _resume_run(run: _Run, segment: _Run) -> bool:
    """Append `segment` to `run`, and return true, unless it starts again from the first step."""
    if segment.steps and run.steps:
        first, last = segment.steps[0], run.steps[-1]
        if len(run.steps) > 1 and first.iteration == 1 and first.node == run.steps[0].node:
            return False
        # A checkpoint precedes the step that had no route yet, so that step is executed again.
        if last.target is None and last.node == first.node:
            run.steps.pop()
            first.calls[:0] = last.calls
            first.attempt_count += last.attempt_count
            for unit in first.costs:
                first.costs[unit] += last.costs.get(unit, 0)
    run.steps += segment.steps
    run.end, run.outcome = segment.end, segment.outcome
    return True


class _LogParser:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._open_runs: dict[str, _Run] = {}  # the top-level runs that can have further events, by id
        self._held_step_count = 0  # of the open runs other than the current one
        self._root: _Run | None = None  # of the current event
        self._event: Record = {}
        self._handlers = {
            "agent_started": self._start_step,
            "parallel_started": self._start_group,
            "for_each_started": self._start_group,
            "parallel_agent_started": self._start_member,
            "for_each_item_started": self._start_member,
            "parallel_agent_completed": self._complete_member,
            "for_each_item_completed": self._complete_member,
            "parallel_agent_failed": self._fail_member,
            "for_each_item_failed": self._fail_member,
            "agent_failed": self._fail_step,
            "gate_resolved": self._resolve_gate,
            "route_taken": self._take_route,
            "workflow_completed": self._complete_run,
            "workflow_failed": self._fail_run,
        }
        for kind in ("agent", "script", "set", "wait", "mcp", "questions", "subworkflow", "parallel", "for_each"):
            self._handlers[f"{kind}_completed"] = self._complete_step

    def iter_segments(self) -> Iterator[_Run]:
        """Yield the part of a run from each `workflow_started` of the top-level workflow to its end or its resume."""
        recording, handlers = self._recording, self._handlers
        for event in recording.iter_records():
            kind = recording.require_field(event, "type", str)
            if kind not in handlers and kind != "workflow_started":
                continue
            data = recording.require_field(event, "data", dict)
            call_path = self._get_call_path(data) if "subworkflow_path" in data else ()
            self._event = event
            run_id = recording.get_field(data, "run_id", str) or recording.get_field(event, "run_id", str)
            if kind == "workflow_started" and not call_path:
                yield from self._start_run(run_id or f"{recording.file.name}:{recording.line}", data)
                continue
            if run_id in self._open_runs and self._open_runs[run_id] is not self._root:
                yield from self._switch_run(self._open_runs[run_id])
            if kind == "workflow_started":
                self._start_call(call_path, data)
            else:
                handlers[kind](self._get_run(call_path), data)
        yield from self._open_runs.values()

    def _start_run(self, run_id: str, data: Record) -> Iterator[_Run]:
        run = _Run(run_id, self._recording.require_field(data, "name", str))
        yield from self._switch_run(run)
        if previous := self._open_runs.pop(run_id, None):
            self._held_step_count -= previous.step_count + 1
            yield previous
        self._open_runs[run_id] = run

    def _switch_run(self, run: _Run) -> Iterator[_Run]:
        """Make `run` the current one. Yield the previous one if it has ended, and the oldest ones past the limit."""
        previous, self._root = self._root, run
        if self._open_runs.get(run.id) is run:
            self._held_step_count -= run.step_count + 1
        if previous and previous.end != "unfinished":
            yield self._open_runs.pop(previous.id)
        elif previous:
            self._held_step_count += previous.step_count + 1
        while self._held_step_count > _MAX_RESUMABLE_STEPS:
            oldest = next(other for other in self._open_runs.values() if other is not run)
            self._held_step_count -= oldest.step_count + 1
            yield self._open_runs.pop(oldest.id)

    def _start_call(self, call_path: tuple[str, ...], data: Record) -> None:
        call = _Run("", self._recording.require_field(data, "name", str))
        self._get_last_step(self._get_run(call_path[:-1])).calls.append(call)
        self._get_run(()).callees[call_path] = call

    def _require_one_run(self, data: Record) -> None:
        """Raise `RecordingError` for an event that is out of sequence, if it can belong to another open run."""
        if len(self._open_runs) > 1 and not (data.get("run_id") or self._event.get("run_id")):
            problem = "this event is out of sequence, and several runs are in progress"
            raise self._recording.build_error(f"{problem}; use a file for each run, or add 'run_id' to each event")

    def _get_call_path(self, data: Record) -> tuple[str, ...]:
        call_path = self._recording.get_field(data, "subworkflow_path", list)
        if call_path and len(call_path) > _MAX_CALL_DEPTH:
            raise self._recording.build_error(f"'subworkflow_path' is deeper than the limit of {_MAX_CALL_DEPTH}")
        return tuple(map(str, call_path)) if call_path else ()

    def _get_run(self, call_path: tuple[str, ...]) -> _Run:
        run = self._root.callees.get(call_path) if call_path and self._root else self._root
        if run is None:
            raise self._recording.build_error("expected 'workflow_started' before this event")
        return run

    def _get_last_step(self, run: _Run) -> _Step:
        if not run.steps:
            raise self._recording.build_error("expected the start of a step before this event")
        return run.steps[-1]

    def _create_step(self, node: str) -> _Step:
        root = self._get_run(())
        root.step_count += 1
        if root.step_count > MAX_RUN_STEPS:
            raise self._recording.build_error(f"the run is longer than the limit of {MAX_RUN_STEPS:,} steps")
        return _Step(
            node, self._recording.path, self._recording.line, self._recording.get_amount(self._event, "timestamp")
        )

    def _append_step(self, run: _Run, data: Record, name_key: str) -> _Step:
        node = self._recording.require_field(data, name_key, str)
        if run.steps:
            last = run.steps[-1]
            if run.end != "unfinished" or last.status == "running" or last.target not in (None, node):
                self._require_one_run(data)
            last.mark_completed()
        run.steps.append(self._create_step(node))
        return run.steps[-1]

    def _start_step(self, run: _Run, data: Record) -> None:
        step = self._append_step(run, data, "agent_name")
        step.iteration = self._recording.get_field(data, "iteration", int)
        if data.get("agent_type") in _MODEL_STEP_TYPES:
            step.costs.clear()

    def _start_group(self, run: _Run, data: Record) -> None:
        self._append_step(run, data, "group_name").item_count = self._recording.get_field(data, "item_count", int)

    def _get_member(self, run: _Run, data: Record) -> _Step:
        group = self._get_last_step(run)
        is_item = group.item_count is not None
        key = str(data.get("item_key")) if is_item else self._recording.require_field(data, "agent_name", str)
        if key not in group.members:
            group.members[key] = self._create_step("" if is_item else key)
            group.members[key].costs.clear()
        return group.members[key]

    def _start_member(self, run: _Run, data: Record) -> None:
        self._get_member(run, data)

    def _complete_member(self, run: _Run, data: Record) -> None:
        self._record_completion(self._get_member(run, data), data)

    def _fail_member(self, run: _Run, data: Record) -> None:
        self._get_member(run, data).status = "failed"

    def _complete_step(self, run: _Run, data: Record) -> None:
        if not run.steps:
            self._require_one_run(data)
        step = self._get_last_step(run)
        # The members of a group can emit the completion event of their own type too.
        if data.get("agent_name", data.get("group_name")) == step.node and "item_key" not in data:
            self._record_completion(step, data)

    def _fail_step(self, run: _Run, data: Record) -> None:
        if data.get("agent_type") == "terminate":
            self._complete_step(run, data)

    def _record_completion(self, step: _Step, data: Record) -> None:
        step.status = "completed"
        for unit, key in _COST_KEYS.items():
            if (amount := self._recording.get_amount(data, key)) is not None:
                step.costs[unit] = amount

    def _resolve_gate(self, run: _Run, data: Record) -> None:
        step = self._get_last_step(run)
        step.status, time = "completed", self._recording.get_amount(self._event, "timestamp")
        if time is not None and step.start_time is not None:
            step.costs["seconds"] = max(0, time - step.start_time)
        step.move = self._recording.get_field(data, "selected_option", str)
        step.target = self._recording.get_field(data, "route", str)

    def _take_route(self, run: _Run, data: Record) -> None:
        source = self._recording.require_field(data, "from_agent", str)
        if not run.steps or run.steps[-1].node != source or (run.steps[-1].target and not run.steps[-1].move):
            # A for-each over an empty list emits nothing but its route.
            group = self._append_step(run, data, "from_agent")
            group.item_count = group.costs["seconds"] = 0
        run.steps[-1].mark_completed()
        run.steps[-1].target = self._recording.require_field(data, "to_agent", str)

    def _complete_run(self, run: _Run, data: Record) -> None:
        run.end, run.outcome = "finished", "done"
        if run.steps:
            run.steps[-1].mark_completed()

    def _fail_run(self, run: _Run, data: Record) -> None:
        if data.get("is_explicit") is True and run.steps and not run.steps[-1].calls:
            self._complete_run(run, data)
            run.outcome = "failed"
            return
        run.end, run.outcome = "aborted", "limit" if data.get("error_type") == "MaxIterationsError" else "step-error"
        if run.steps and run.steps[-1].status == "running":
            run.steps[-1].status = "failed"
