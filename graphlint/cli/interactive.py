"""`graphlint simulate --replay` and `--interactive`."""

import sys

from graphlint import Refused, Workflow
from graphlint.report.json_output import encode_json, serialize_steps
from graphlint.report.simulation import format_policy_coverage, serialize_simulation
from graphlint.report.terminal import escape_text
from graphlint.simulate.trace_check import check_requests
from graphlint.simulate.trace_format import (
    MoveRequest,
    convert_steps,
    format_token,
    format_trace,
    parse_token,
    split_trace,
)
from graphlint.source import format_count

from .common import write_stdout

_HELP = "Type a move, its number or a JSON reply; Enter takes the first move. ':back' undoes one, and ':quit' exits."
_MAX_MENU_ENTRIES = 20


class ManualSession:
    """A run with the requests that produced it. Unlike the run's trace, they keep JSON replies."""

    def __init__(self, workflow: Workflow, *, prints_moves: bool) -> None:
        self._workflow, self._prints_moves = workflow, prints_moves
        self.run = workflow.start()
        self.requests: list[MoveRequest] = []

    def apply_request(self, request: MoveRequest | str) -> None:
        """Apply a request or a token. On `Refused` the session is unchanged."""
        run = self.run
        if isinstance(request, str):
            request = parse_token(run, request)
        old_counters, offered_steps = run.counters, run.choices
        run.advance(*request)
        self.requests.append(request)
        if not self._prints_moves:
            return
        node, label = step = run.trace[-1]
        remarks = [f"{name} = {count}" for name, count in run.counters.items() if count != old_counters.get(name, 0)]
        if step not in offered_steps:
            remarks.append("not among the moves offered")
        line = f"{len(run.trace):>4}  {node}"
        if label is not None:
            line += f" -{label}->"
        if remarks:
            line += f"  ({', '.join(remarks)})"
        write_stdout(f"{escape_text(line)}\n")

    def undo_request(self) -> None:
        del self.requests[-1:]
        self.run = self._workflow.start()
        for request in self.requests:
            self.run.advance(*request)

    def format_status(self) -> str:
        run = self.run
        status = f"at {run.active}" if run.active else "stuck"
        if run.finished:
            status = f"finished ({run.outcome})"
        counters = ", ".join(f"{name} = {count}" for name, count in run.counters.items() if count)
        return f"{status} after {format_count(run.steps, 'step')}; counters: {counters or 'all 0'}"

    def read_commands(self) -> None:
        """Prompt on standard input until the run has no moves, the user quits or the input ends."""
        write_stdout(f"{_HELP}\n")
        while choices := convert_steps(self.run.choices[:_MAX_MENU_ENTRIES]):
            entries = {str(number): request for number, request in enumerate(choices, 1)}
            menu = "  ".join(f"[{number}] {format_token(self.run, request)}" for number, request in entries.items())
            write_stdout(f"{escape_text(self.format_status())}\n  {escape_text(menu)}\n> ")
            line = sys.stdin.readline()
            command = line.strip()
            if not (sys.stdin.isatty() and line):
                write_stdout(f"{escape_text(command)}\n")  # no terminal has echoed it
            if not line or command in (":quit", ":q"):
                return
            if command in (":back", ":b"):
                self.undo_request()
                continue
            try:
                self.apply_request(entries.get(command or "1", command))
            except Refused as error:
                write_stdout(f"refused: {escape_text(str(error))}\n")


def run_manually(workflow: Workflow, replay: str, output_format: str, *, interactive: bool) -> int:
    """Apply the moves in `replay`, then prompt for more if `interactive`. Return the exit code."""
    session, refusal = ManualSession(workflow, prints_moves=interactive or output_format == "text"), None
    try:
        for request in split_trace(replay):
            session.apply_request(request)
    except Refused as error:
        refusal = f"move {len(session.requests) + 1} is refused: {error}"
    if interactive and not refusal:
        session.read_commands()
    run = session.run
    simulation = check_requests(
        workflow.graph, run.machine, workflow.own_proof, session.requests, refusal, workflow.policy_monitors
    )
    if output_format == "json":
        state = {
            "trace": serialize_steps(run.trace),
            "active": run.active,
            "counters": run.counters,
            "outcome": run.outcome,
        }
        write_stdout(encode_json({"graphs": [serialize_simulation(workflow, simulation) | state], "findings": []}))
    else:
        lines = list(format_policy_coverage(simulation))
        lines += [f"violation[{violation.property}]: {violation.message}" for violation in simulation.violations]
        lines.append(session.format_status())
        if interactive:
            lines.append(f"moves: {format_trace(run.machine, session.requests)}")
        write_stdout("".join(f"{escape_text(line)}\n" for line in lines))
    return int(bool(simulation.violations))
