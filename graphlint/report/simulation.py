"""The text and JSON forms of a `Simulation`."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from graphlint.lint.workflow import Workflow
from graphlint.model import Refused, format_run
from graphlint.simulate.results import Simulation, Violation
from graphlint.simulate.trace_format import convert_steps, format_trace
from graphlint.source import format_count, format_list

from .json_output import serialize_steps
from .terminal import Palette, escape_line_start, escape_text

_MAX_LISTED_EDGES = 10


def _format_replay(workflow: Workflow, violation: Violation) -> str | None:
    """Return the `--replay` argument that reproduces `violation`, or None if there is none."""
    if not workflow.runnable:
        return None
    try:
        return format_trace(workflow.machine, convert_steps(violation.trace))
    except Refused:
        return None


def serialize_simulation(workflow: Workflow, simulation: Simulation) -> dict[str, Any]:
    return {
        "path": workflow.path,
        "name": workflow.name,
        "dialect": workflow.dialect,
        **simulation._asdict(),
        "coverage": simulation.coverage._asdict(),
        "policies": simulation.policies._asdict(),
        "outcomes": dict(simulation.outcomes),
        "violations": [
            violation._asdict()
            | {"trace": serialize_steps(violation.trace), "replay": _format_replay(workflow, violation)}
            for violation in simulation.violations
        ],
    }


def format_simulation(workflow: Workflow, simulation: Simulation, shows_name: bool, palette: Palette) -> Iterator[str]:
    """Yield the report of one graph. `shows_name` is true if its file holds several graphs."""
    title = escape_line_start(f"{workflow.path} ({workflow.name})" if shows_name else workflow.path)
    status = palette("error", "FAILED") if simulation.violations else palette("good", "ok")
    edge_count, covered_count, missed_edges = simulation.coverage
    yield (
        f"{title}  {status}  {format_count(simulation.runs, 'run')}, "
        f"longest {format_count(simulation.longest, 'step')}, "
        f"{covered_count:,} of {format_count(edge_count, 'edge')} taken"
    )
    if simulation.runs:
        yield f"    outcomes: {escape_text(_format_outcomes(simulation))}"
    for edge in missed_edges[:_MAX_LISTED_EDGES]:
        yield f"    never taken: {escape_text(edge)}"
    if len(missed_edges) > _MAX_LISTED_EDGES:
        yield f"    and {format_count(len(missed_edges) - _MAX_LISTED_EDGES, 'more edge')}"
    if simulation.cut_short:
        yield f"    {format_count(simulation.cut_short, 'run')} stopped at the move limit"
    for line in format_policy_coverage(simulation):
        yield f"    {escape_text(line)}"
    for violation in simulation.violations:
        yield f"    {palette('error', f'violation[{violation.property}]')}: {escape_text(violation.message)}"
        if violation.trace:
            yield f"    run: {escape_text(format_run(violation.trace))}"
            if (moves := _format_replay(workflow, violation)) is not None:
                name_option = ["--name", workflow.name] if shows_name else []
                command = ["graphlint", "simulate", workflow.path, *name_option, f"--replay={moves}"]
                yield f"    replay: {escape_text(shlex.join(command))}"


def format_policy_coverage(simulation: Simulation) -> Iterator[str]:
    checked, skipped = simulation.policies
    if checked:
        yield f"policies checked: {format_list(checked)}"
    for message in skipped:
        yield f"not checked: {message}"


def _format_outcomes(simulation: Simulation) -> str:
    by_frequency = sorted(simulation.outcomes.items(), key=lambda item: -item[1])
    parts = [f"{count:,} {name}" for name, count in by_frequency]
    if unfinished_count := simulation.runs - sum(simulation.outcomes.values()):
        parts.append(f"{unfinished_count:,} stopped before an outcome")
    return ", ".join(parts)


def format_summary(simulations: Sequence[Simulation], seed: int) -> str:
    violation_count = sum(len(simulation.violations) for simulation in simulations)
    parts = [
        format_count(len(simulations), "graph"),
        format_count(sum(simulation.runs for simulation in simulations), "run"),
        format_count(sum(simulation.steps for simulation in simulations), "step"),
        format_count(violation_count, "violation") if violation_count else "no violations",
        f"seed {seed}",
    ]
    return ", ".join(parts)
