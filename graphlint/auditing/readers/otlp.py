"""OTLP JSON of LangGraph runs, from OpenInference, OpenLLMetry or LangSmith.

A task is one node in one superstep, with all its attempts. An invocation is one call of the top-level graph. A run
is an invocation together with those that resume it. Spans are unordered, so all files are read before the first run.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from ..model import RecordedRun, RecordedStep, StepStatus
from ..recording import Recording, RecordingError
from .spans import Span, iter_spans

_START_NODE = "__start__"
_MAX_CALL_DEPTH = 50
# A resume continues at the next superstep, or one later after `update_state`. New input skips two numbers.
_MAX_RESUME_DISTANCE = 2


@dataclass(slots=True)
class _Task:
    first_span: Span
    attempts: list[Span] = field(default_factory=list)  # empty if only the spans inside the node were exported
    token_count: int = 0

    @property
    def status(self) -> StepStatus:
        error = self.attempts[-1].error if self.attempts else "interrupt"
        if error is None:
            return "completed"
        return "running" if error == "interrupt" else "failed"


@dataclass(slots=True)
class _Invocation:
    span: Span | None  # None if it had not ended when the recording did
    tasks: dict[str, _Task] = field(default_factory=dict)  # by namespace, in order of start; with those of subgraphs
    last_superstep: int = 0  # of the top-level graph

    def add_task(self, namespace: str, task: _Task) -> None:
        """Add `task`, or merge it into the task of `namespace` that it resumes."""
        if (earlier := self.tasks.setdefault(namespace, task)) is not task:
            earlier.attempts += task.attempts
            earlier.token_count += task.token_count
        elif "|" not in namespace:
            self.last_superstep = max(self.last_superstep, task.first_span.superstep)

    @property
    def first_span(self) -> Span:
        return next(iter(self.tasks.values())).first_span


def detect_format(recording: Recording) -> bool:
    return "resourceSpans" in recording.first_record


def read_runs(recordings: Sequence[Recording]) -> Iterator[RecordedRun]:
    traces: dict[str, dict[str, Span]] = {}
    paths: dict[str, set[str]] = {}  # by trace
    for recording in recordings:
        for span in iter_spans(recording):
            paths.setdefault(span.trace_id, set()).add(span.path)
            traces.setdefault(span.trace_id, {})[span.id] = span
    _require_node_names(recordings, traces.values())
    invocations = [invocation for spans in traces.values() for invocation in _list_invocations(spans)]
    invocations.sort(key=lambda invocation: invocation.first_span.start_time)
    for run in _join_resumes(invocations):
        trace_ids = {span.trace_id for task in run.tasks.values() for span in (task.first_span, *task.attempts)}
        yield _build_run(run)._replace(other_paths={path for trace_id in trace_ids for path in paths[trace_id]})


def _require_node_names(recordings: Sequence[Recording], traces: Iterable[Mapping[str, Span]]) -> None:
    """Raise `RecordingError` for a file none of whose spans is in a trace that names a node."""
    named_traces = (spans.values() for spans in traces if any(span.node for span in spans.values()))
    usable_paths = {span.path for spans in named_traces for span in spans}
    for recording in recordings:
        if recording.path not in usable_paths:
            message = "no span has a node name ('langgraph_node'); record with OpenInference, OpenLLMetry or LangSmith"
            raise RecordingError(f"{recording.path}:1: {message}")


def _list_invocations(spans: Mapping[str, Span]) -> list[_Invocation]:
    tasks: dict[str, _Task] = {}
    owners: dict[str, str] = {}  # the namespace of each span: its own, or else that of its nearest ancestor
    for span in _iter_parents_first(spans):
        parent_namespace = owners.get(span.parent_id, "")
        namespace = owners[span.id] = span.namespace or parent_namespace
        if not namespace:
            continue
        task = tasks.setdefault(namespace, _Task(span))
        task.token_count += span.token_count
        # Every span inside a node inherits its metadata. Without a parent, only the name identifies the node's own.
        if namespace != parent_namespace and (span.parent_id in spans or span.has_node_name):
            task.attempts.append(span)
    invocations: dict[Span | None, _Invocation] = {}
    for namespace, task in sorted(tasks.items(), key=lambda item: item[1].first_span.start_time):
        task.attempts.sort(key=attrgetter("start_time"))
        root_task = tasks.get(namespace.partition("|")[0])
        parent = spans.get(root_task.attempts[0].parent_id) if root_task and root_task.attempts else None
        invocations.setdefault(parent, _Invocation(parent)).add_task(namespace, task)
    return list(invocations.values())


def _iter_parents_first(spans: Mapping[str, Span]) -> Iterator[Span]:
    children: dict[str | None, list[Span]] = {}
    for span in spans.values():
        children.setdefault(span.parent_id if span.parent_id in spans else None, []).append(span)
    worklist = children.pop(None, [])
    for span in worklist:
        yield span
        worklist += children.pop(span.id, ())
    for span, *_ in children.values():
        raise RecordingError(f"{span.path}:{span.line}: 'parentSpanId' forms a cycle")


def _join_resumes(invocations: Iterable[_Invocation]) -> list[_Invocation]:
    """Merge each invocation into the one that it resumes. `invocations` is in order of start."""
    runs: list[_Invocation] = []
    latest_runs: dict[str, _Invocation] = {}  # by thread
    for invocation in invocations:
        thread_id = invocation.first_span.thread_id
        run = latest_runs.get(thread_id) if thread_id else None
        if run is None or not _is_resume(run, invocation):
            runs.append(invocation)
            latest_runs[thread_id] = invocation
            continue
        run.span = invocation.span
        for namespace, task in invocation.tasks.items():
            run.add_task(namespace, task)
    return runs


def _is_resume(run: _Invocation, invocation: _Invocation) -> bool:
    first = invocation.first_span
    if first.namespace in run.tasks:
        return True
    return first.node != _START_NODE and 0 < first.superstep - run.last_superstep <= _MAX_RESUME_DISTANCE


def _build_run(run: _Invocation) -> RecordedRun:
    # A subgraph's tasks are under the namespace of the calling task; a second call adds a number to that namespace.
    scopes: dict[str, dict[str, list[_Task]]] = {}
    for namespace, task in run.tasks.items():
        if namespace.count("|") > _MAX_CALL_DEPTH:
            span = task.first_span
            raise RecordingError(f"{span.path}:{span.line}: subgraphs are nested deeper than {_MAX_CALL_DEPTH}")
        scope = namespace.rpartition("|")[0]
        caller, _, call_number = scope.rpartition("|")
        scopes.setdefault(caller if call_number.isdecimal() else scope, {}).setdefault(scope, []).append(task)
    steps = _build_steps(scopes.get("", {}).get("", []), scopes)
    first = run.first_span
    run_id = f"{first.thread_id}/{first.trace_id}" if first.thread_id else first.trace_id
    if run.span and run.span.error in ("limit", "failure"):
        outcome = "limit" if run.span.error == "limit" else "step-error"
        return RecordedRun(run_id, steps, "aborted", outcome, may_be_foreign=True)
    if run.span is None or not steps or steps[-1].status == "running":
        # A span is exported when it ends, so other tasks of the last superstep can be missing.
        steps[-1:] = [step._replace(status="running") for step in steps[-1:]]
        return RecordedRun(run_id, steps, "unfinished", may_be_foreign=True)
    # A failure that did not reach the caller was handled.
    steps[-1] = steps[-1]._replace(status="completed")
    return RecordedRun(run_id, steps, "returned", "done", may_be_foreign=True)


def _build_steps(tasks: Sequence[_Task], scopes: Mapping[str, Mapping[str, list[_Task]]]) -> list[RecordedStep]:
    """Return one step for each superstep of `tasks`."""
    get_superstep = attrgetter("first_span.superstep")
    node_tasks = sorted((task for task in tasks if task.first_span.node != _START_NODE), key=get_superstep)
    if node_tasks:
        # The router of a conditional entry is no step, so its tokens go to the first node.
        node_tasks[0].token_count += sum(task.token_count for task in tasks if task.first_span.node == _START_NODE)
    steps = []
    for _, parallel_tasks in groupby(node_tasks, get_superstep):
        members = sorted((_build_step(task, scopes) for task in parallel_tasks), key=attrgetter("node"))
        steps.append(_build_superstep(members))
    # A later superstep shows that the graph handled the failure.
    return [*(step._replace(status="completed") for step in steps[:-1]), *steps[-1:]]


def _build_superstep(members: Sequence[RecordedStep]) -> RecordedStep:
    statuses = {member.status for member in members}
    status: StepStatus = "completed"
    if statuses != {"completed"}:
        status = "failed" if "failed" in statuses else "running"
    return RecordedStep(members[0].node, members[0].path, members[0].line, status=status, members=members)


def _build_step(task: _Task, scopes: Mapping[str, Mapping[str, list[_Task]]]) -> RecordedStep:
    span = task.first_span
    calls = []
    for callee_tasks in scopes.get(span.namespace, {}).values():
        steps = _build_steps(callee_tasks, scopes)
        # Only the subgraph of a task that completed is known to have ended, unless that task handled its failure.
        has_ended = task.status == "completed" and bool(steps) and steps[-1].status == "completed"
        calls.append(RecordedRun("", steps, "finished" if has_ended else "unfinished"))
    costs = {"tokens": task.token_count, "seconds": sum(attempt.seconds for attempt in task.attempts)}
    attempt_count = max(1, len(task.attempts))
    return RecordedStep(span.node, span.path, span.line, None, costs, task.status, attempt_count, calls=calls)
