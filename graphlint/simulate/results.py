"""The results of a simulation."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graphlint.model import Step


class Violation(NamedTuple):
    property: str
    message: str
    trace: Sequence[Step] = ()
    policy: str | None = None  # the name of the policy, if it concerns one

    def get_key(self) -> tuple[str, str]:
        """A simulation reports one violation for each key: for each property, and for each clause of a policy."""
        return self.property, "" if self.policy is None else self.message


class Coverage(NamedTuple):
    edges: int = 0
    covered: int = 0
    missed: Sequence[str] = ()


class PolicyCoverage(NamedTuple):
    checked: Sequence[str] = ()  # the names of the policies of which a clause was checked
    skipped: Sequence[str] = ()  # one message for each clause that was not


class Simulation(NamedTuple):
    seed: int
    runs: int = 0
    steps: int = 0
    longest: int = 0
    coverage: Coverage = Coverage()
    violations: Sequence[Violation] = ()
    cut_short: int = 0  # runs that were stopped at the move limit without a violation
    outcomes: Mapping[str, int] = frozendict()  # run counts; a run that was stopped early has no outcome
    policies: PolicyCoverage = PolicyCoverage()
