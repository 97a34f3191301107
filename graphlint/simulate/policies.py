"""Checks policies on single runs, as a second opinion to the search in `graphlint.policy`."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from graphlint.model import Move, Policy
from graphlint.policy.diagnostics import describe_violation
from graphlint.policy.monitors import VIOLATED, Monitor, build_monitors
from graphlint.proof.program import Program
from graphlint.source import quote_value

from .results import PolicyCoverage, Simulation, Violation


class _MonitoredClause(NamedTuple):
    monitor: Monitor
    violation: Violation  # without a trace


class PolicyMonitors:
    """One monitor for each clause of `policies` that names only nodes of `program.root`.

    A run does not enter called graphs, so a clause that names one of their nodes is listed as skipped.
    """

    def __init__(self, program: Program, policies: Sequence[Policy]) -> None:
        self._clauses: list[_MonitoredClause] = []
        self._skipped: list[str] = []
        self._invalid_policies: list[Violation] = []
        for policy in policies:
            try:
                monitors = build_monitors(policy, program.resolve_event)
            except ValueError as error:
                message = f"policy {quote_value(policy.name)} is invalid: {error}"
                self._invalid_policies.append(Violation("invalid-policy", message, policy=policy.name))
                continue
            for monitor in monitors:
                self._add_clause(program, policy, monitor)

    def _add_clause(self, program: Program, policy: Policy, monitor: Monitor) -> None:
        name = quote_value(policy.name)
        if called_nodes := [node for node in monitor.roles_by_node if node not in program.root.node]:
            reason = f"{quote_value(called_nodes[0])} is in a called graph, which only 'graphlint check' enters"
            self._skipped.append(f"{quote_value(monitor.clause)} of policy {name}: {reason}")
            return
        message = f"policy {name} is violated: {describe_violation(policy, monitor.clause)}"
        self._clauses.append(_MonitoredClause(monitor, Violation("policy-violation", message, policy=policy.name)))

    def extend_result(self, simulation: Simulation) -> Simulation:
        """Return `simulation` with the policies that were checked, skipped or invalid."""
        names = dict.fromkeys(clause.violation.policy or "" for clause in self._clauses)
        violations = [*simulation.violations, *self._invalid_policies]
        return simulation._replace(violations=violations, policies=PolicyCoverage(list(names), self._skipped))

    def find_violations(self, moves: Sequence[Move], end_lengths: Collection[int]) -> Iterator[tuple[Violation, int]]:
        """Yield each violation in the run `moves`, with the length of the shortest prefix that has it.

        `end_lengths` are the lengths at which the run is finished. A run that is reopened has several.
        """
        for monitor, violation in self._clauses:
            state, advance = monitor.start, monitor.advance
            for length, move in enumerate(moves, 1):
                state = advance(state, move)
                if state == VIOLATED or (length in end_lengths and monitor.is_violated_at_end(state)):
                    yield violation, length
                    break
