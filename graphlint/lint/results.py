"""The results of a check, as plain values that worker processes can pickle."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from graphlint.model import Lasso, Level, Outcome, Proof, Step, Verdict, WithCalls


class Location(NamedTuple):
    """Lines and columns are 1-based and count characters; the end position is exclusive."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    excerpt: str  # the first line, or a window of it that starts at `excerpt_column`
    excerpt_column: int
    cell: int | None = None  # in a notebook; `line` is then relative to the cell


class RelatedLocation(NamedTuple):
    location: Location
    message: str

    @property
    def path(self) -> str:
        return self.location.path

    @property
    def line(self) -> int:
        return self.location.line

    @property
    def column(self) -> int:
        return self.location.column


class Replacement(NamedTuple):
    start: int
    end: int
    location: Location
    text: str


class ResolvedFix(NamedTuple):
    """A fix. `replacements` is empty unless the check was run with `details`."""

    title: str
    safe: bool
    replacements: Sequence[Replacement]


class Finding(NamedTuple):
    rule: str
    severity: Level
    message: str
    help: str
    location: Location
    related: Sequence[RelatedLocation]
    node: str
    fix: ResolvedFix | None
    run: Sequence[Step]
    loop: Sequence[Step]
    flow: Sequence[Location]  # the location of each step of `run` and `loop`; empty without `details`
    figure: int | float | None = None  # the value that exceeds a budget
    fails: bool = True  # `severity` reaches the `fail-on` level of the checked file

    @property
    def path(self) -> str:
        return self.location.path

    @property
    def line(self) -> int:
        return self.location.line

    @property
    def column(self) -> int:
        return self.location.column

    @property
    def end_line(self) -> int:
        return self.location.end_line

    @property
    def end_column(self) -> int:
        return self.location.end_column

    @property
    def cell(self) -> int | None:
        return self.location.cell

    @property
    def fixable(self) -> bool:
        return self.fix is not None and self.fix.safe

    def __str__(self) -> str:
        cell = "" if self.cell is None else f"cell {self.cell}:"
        return f"{self.path}:{cell}{self.line}:{self.column}: {self.severity}[{self.rule}]: {self.message}"


class StatedAssumption(NamedTuple):
    message: str
    line: int


class PolicyStatus(NamedTuple):
    name: str
    status: str  # as `PolicyResult.status`


class GraphResult(NamedTuple):
    path: str
    name: str
    dialect: str
    verdict: Verdict
    max_steps: int | None
    exact: bool | None
    max_unattended: int | None
    worst_run: Sequence[Step] | None
    counterexample: Lasso | None
    outcomes: Sequence[Outcome]
    with_calls: WithCalls
    assumptions: Sequence[StatedAssumption]
    max_runs: Mapping[str, int | None]
    max_runs_exact: bool
    reason: str
    remark: str
    details: Mapping[str, Any]
    launches: bool
    guess: str = ""  # the unverified value that the figures depend on
    policies: Sequence[PolicyStatus] = ()

    @classmethod
    def from_proof(
        cls, path: str, name: str, dialect: str, proof: Proof, launches: bool, policies: Sequence[PolicyStatus]
    ) -> GraphResult:
        assert proof.with_calls is not None
        return cls(
            path,
            name,
            dialect,
            proof.verdict,
            proof.max_steps,
            proof.exact if proof.verdict in ("proved", "gated") else None,
            proof.max_unattended,
            proof.worst_run,
            proof.counterexample,
            proof.outcomes,
            proof.with_calls._replace(call_cycle=()),
            [StatedAssumption(assumption.message, assumption.line) for assumption in proof.assumptions],
            dict(proof.max_runs),
            proof.max_runs_exact,
            proof.reason,
            proof.remark,
            dict(proof.details),
            launches,
            proof.guess,
            policies,
        )


class DetectedFile(NamedTuple):
    path: str
    dialect: str
    kind: str
    reason: str


class Result(NamedTuple):
    findings: Sequence[Finding] = ()
    graphs: Sequence[GraphResult] = ()
    files: Sequence[DetectedFile] = ()
    faults: Sequence[str] = ()  # what could not be checked, and why
    baselined: int = 0  # the number of findings that a baseline covers
    fail_on: Level = "warning"  # the lowest `fail-on` level of the checked files
    has_plugin_fault: bool = False

    @property
    def failing(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fails]

    def select_findings(self, notes: bool) -> list[Finding]:
        """Return the findings to display. A note is displayed if `notes` is set or if it fails the command."""
        return [finding for finding in self.findings if notes or finding.fails or finding.severity != "note"]

    @property
    def exit_code(self) -> int:
        return 2 if self.faults else int(bool(self.failing))


class FileResult(NamedTuple):
    """The result of checking one file. Its findings may be located in the files that it includes."""

    path: str  # absolute
    detected: DetectedFile | None = None
    findings: Sequence[Finding] = ()
    baselined: Sequence[Finding] = ()
    graphs: Sequence[GraphResult] = ()
    faults: Sequence[str] = ()
    has_plugin_fault: bool = False
    fail_on: Level = "warning"
    dependencies: Mapping[str, Sequence[str]] = frozendict()  # see `DependencyRecorder`
    graph_names: Sequence[str] = ()  # the names that the file declares or calls
