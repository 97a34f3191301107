"""Checks a given sequence of moves against the invariants of a random run."""

from collections.abc import Sequence
from typing import Any

from graphlint.model import Graph, Machine, Proof

from .invariants import check_bounds, check_state
from .random_walk import RandomWalker
from .results import Simulation, Violation
from .run import Run
from .trace_format import MoveRequest
lazy from .policies import PolicyMonitors


def check_requests(
    graph: Graph,
    machine: Machine[Any],
    proof: Proof,
    requests: Sequence[MoveRequest],
    refusal: str | None,
    policies: PolicyMonitors | None,
) -> Simulation:
    """Return the result of one run of `requests`, which the machine accepts. `refusal` is why the next was refused."""
    walker, run = RandomWalker(graph, machine, proof), Run(machine)
    violation = None
    end_lengths = set()
    # These checks also cover the moves that are not offered, at which the walker stops.
    for request in requests:
        previous_state = run.state
        run.advance(*request)
        if machine.is_finished(run.state):
            end_lengths.add(len(run.trace))
        if violation is None:
            bounds = walker.checker.bounds.get(run.trace[-1], ())
            violation = check_bounds(machine, previous_state, bounds) or check_state(machine, run.state, run.outcome)
            violation = violation and violation._replace(trace=list(run.trace))
    # Called in any case, because it records the coverage.
    if (run_violation := walker.check_trace(run.trace)) and violation is None:
        violation = run_violation._replace(trace=run.trace)
    violations = [violation] if violation else []
    if policies:
        for policy_violation, length in policies.find_violations(run.applied_moves, end_lengths):
            violations.append(policy_violation._replace(trace=run.trace[:length]))
    if refusal:
        violations.append(Violation("accepted", refusal, run.trace))
    outcomes = {} if run.outcome is None else {run.outcome: 1}
    result = Simulation(0, 1, run.steps, run.steps, walker.compute_coverage(), violations, outcomes=outcomes)
    return policies.extend_result(result) if policies else result
