"""Calls of other graphs, and the verdict and figures with those graphs included."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from graphlint.source import Where

from .file import File

Verdict = Literal["proved", "gated", "unbounded", "unknown"]


class Call(NamedTuple):
    """`node` calls another graph and waits for it, before any question of its own.

    Calls of one node are alternatives.
    """

    node: str
    name: str
    place: Where
    target: File | None  # None: not in the tree
    times: int = 1  # calls for one run of the node
    max_depth: int | None = None  # the runtime refuses this call once the caller is so many calls deep
    assumed: WithCalls | None = None  # what is known of a graph that is not in the tree
    target_name: str | None = None  # selects among the graphs of `target`


class UnattendedSegments(NamedTuple):
    """The longest segments of a run with no human gate, in steps. None where there is no such segment."""

    longest: int
    first: int  # that starts with the run
    last: int | None  # that ends with the run
    whole: int | None  # that is a whole run
    exact: bool = True


class WithCalls(NamedTuple):
    """The verdict and figures with called graphs included."""

    verdict: Verdict
    max_steps: int | None = None
    max_unattended: int | None = None
    exact: bool = False
    reason: str = ""
    call_cycle: Sequence[Call] = ()  # a cycle of calls with no human gate
    segments: UnattendedSegments | None = None  # for joining with those of a graph that calls this one
    guess: str = ""  # as `Proof.guess`, for this graph or one that it calls
