"""What a reader yields, and what an audit finds. No record holds a prompt or a reply."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from graphlint.simulate.results import Coverage

from .recording import Recording

UNFINISHED = "unfinished"  # the outcomes that an audit adds to the dialect's
DEVIATED = "deviated"
UNDETERMINED = "undetermined"

type StepStatus = Literal["completed", "failed", "running"]
type RunEnd = Literal["unknown", "finished", "returned", "aborted", "unfinished"]
type DeviationKind = Literal["node", "edge", "bound", "end", "policy", "policy-undecided"]


class RecordedStep(NamedTuple):
    """One move of a run, at `line` of the recording `path`.

    A superstep is a parallel step with no group node: `members` has every node that ran, and `node` is one of them.
    """

    node: str  # empty for an item of a for-each, which takes its name from the graph
    path: str
    line: int
    move: str | None = None  # None if it was not recorded; `NO_CONDITION` if the node reported nothing
    costs: Mapping[str, float] = frozendict()  # by unit; `seconds` includes members and calls, and the others do not
    status: StepStatus = "completed"
    attempt_count: int = 1  # with retries and resumes; 0 for an event that does not execute the node
    target: str | None = None  # the node that the runtime chose next
    members: Sequence[RecordedStep] = ()
    item_count: int | None = None  # of a for-each
    unlisted_moves: tuple[str, ...] = ()  # labels to try if no move that the machine lists matches
    calls: Sequence[RecordedRun] = ()  # the runs of the graphs that the node launched

    @property
    def is_superstep(self) -> bool:
        return bool(self.members) and any(member.node == self.node for member in self.members)


class RecordedRun(NamedTuple):
    """`steps` is iterated once, before the reader's next run is requested.

    `end` is `finished` if the runtime reported a regular end, and `returned` if that may also be a pause at a human
    gate. It is `aborted` after a failed step or at the runtime's limit, and `unknown` if the format has no end marker.
    """

    id: str
    steps: Iterable[RecordedStep]
    end: RunEnd = "unknown"
    outcome: str | None = None  # in the dialect's terms, if the recording has it
    graph_name: str | None = None  # a run that names another graph is skipped
    may_be_foreign: bool = False  # the run is skipped if it has no node of the graph
    other_paths: Collection[str] = ()  # recordings that hold a part of the run, though perhaps no step


class Reader(NamedTuple):
    """A format of recordings. `read` receives all the files that `detect` accepts, since a run can span several."""

    name: str
    detect: Callable[[Recording], bool]
    read: Callable[[Sequence[Recording]], Iterable[RecordedRun]]


class Deviation(NamedTuple):
    """`step` counts the recorded steps of `run` from 1. `path` and `line` are in the graph."""

    run: str
    step: int
    kind: DeviationKind
    message: str
    path: str
    line: int
    column: int
    recording: str
    recording_line: int


class NodeTotals(NamedTuple):
    runs: int
    attempts: int  # with retries and resumes
    costs: Mapping[str, float]  # the sum of the recorded amounts, by unit


class Audit(NamedTuple):
    """True only if no run deviates."""

    path: str
    name: str
    run_count: int
    deviating_run_count: int
    deviations: Sequence[Deviation]
    outcomes: Mapping[str, int]
    nodes: Mapping[str, NodeTotals]
    costs: Mapping[str, float]
    coverage: Coverage
    notes: Sequence[str]

    def __bool__(self) -> bool:
        return not self.deviating_run_count
