"""What is known of all runs of a graph."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from graphlint.source import Where

from .calls import Verdict, WithCalls
from .machine import Step

MAX_LISTED_RUN_LENGTH = 1000


class Undecided(Exception):
    """A question about runs that could not be answered within the work limit."""


class Assumption(NamedTuple):
    """Something that a verdict rests on."""

    message: str
    place: Where

    @property
    def line(self) -> int:
        return self.place.line


class Lasso(NamedTuple):
    """`prefix` starts at the first step, and `loop` can follow it any number of times."""

    prefix: Sequence[Step]
    loop: Sequence[Step]


class EndlessLoop(NamedTuple):
    """An infinite run with no human gate, and the step of its loop that is best changed."""

    lasso: Lasso
    culprit: Step


class Trap(NamedTuple):
    """A run that arrives at `nodes`, from where no run can finish."""

    run: Sequence[Step]
    nodes: Sequence[str]


class Outcome(NamedTuple):
    name: str
    run: Sequence[Step]


class Proof(NamedTuple):
    verdict: Verdict
    max_steps: int | None = None
    # Some run takes `max_steps` steps or, if the graph is gated, `max_unattended` in a row.
    exact: bool = False
    max_unattended: int | None = None
    worst_run: Sequence[Step] | None = None  # may be left out past LONGEST_LISTED_RUN
    loops: Sequence[EndlessLoop] = ()
    outcomes: Sequence[Outcome] = ()
    assumptions: Sequence[Assumption] = ()
    reason: str = ""  # why the verdict is unknown
    unreached: Sequence[str] = ()  # nodes that certainly never run
    traps: Sequence[Trap] = ()
    max_runs: Mapping[str, int | None] = frozendict()  # by node; None where no limit is known
    max_runs_exact: bool = False
    remark: str = ""  # shown beside the verdict
    details: Mapping[str, Any] = frozendict()  # further keys of the graph's JSON entry
    with_calls: WithCalls | None = None
    # The unverified value that the figures rest on, if any. They are then no upper bounds and satisfy no budget.
    guess: str = ""

    @property
    def counterexample(self) -> Lasso | None:
        return self.loops[0].lasso if self.loops else None
