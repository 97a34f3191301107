"""The result of checking a policy."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from graphlint.model import Policy, Problem, Step

type Clause = Literal["only-after", "never-after", "at-most", "followed-by"]


class Violation(NamedTuple):
    """`problem` is at the edge or the node that allows the violation, and has the violating `run`."""

    clause: Clause
    problem: Problem


class PolicyResult(NamedTuple):
    """True only if the policy holds. `vacuous` means that it holds because no run has its event."""

    policy: Policy
    status: Literal["holds", "vacuous", "violated", "undecided", "invalid"]
    violations: Sequence[Violation] = ()
    reason: str = ""  # why it is undecided or invalid
    invalid_event: str = ""

    @property
    def holds(self) -> bool:
        return self.status in ("holds", "vacuous")

    @property
    def run(self) -> list[Step] | None:
        """The shortest of the runs in `violations`."""
        return min((list(violation.problem.run) for violation in self.violations), key=len, default=None)

    def __bool__(self) -> bool:
        return self.holds
