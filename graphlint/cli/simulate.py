"""`graphlint simulate`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import click

import graphlint
from graphlint.config.errors import UsageError
from graphlint.config.options import RunOptions
from graphlint.lint.api import select_workflow
from graphlint.lint.checker import build_no_graph_error
from graphlint.lint.discovery import discover_files, explain_undetected_file
from graphlint.lint.file_loader import FileLoader
from graphlint.lint.results import Finding
from graphlint.lint.workers import map_files
from graphlint.model import File
from graphlint.report.json_output import encode_json, serialize_finding
from graphlint.report.simulation import format_simulation, format_summary, serialize_simulation
from graphlint.report.terminal import Palette, escape_text
from graphlint.report.text import format_findings
from graphlint.simulate.results import Simulation, Violation
from graphlint.workspace.workspace import Workspace

from .common import ProgressLine, ReadingCommand, is_colour_enabled, write_stdout
lazy from .interactive import run_manually
lazy from .watch import watch_files


class SimulateOptions(NamedTuple):
    runs: int | None
    seed: int
    output_format: str
    has_colour: bool
    prints_findings: bool  # false under `--watch`, where the check has printed them


class GraphReport(NamedTuple):
    """What a worker returns for one graph: `lines` for the text format, or `entry` for JSON."""

    simulation: Simulation
    refusals: Sequence[Finding]
    lines: Sequence[str] = ()
    entry: dict[str, Any] | None = None


@click.command("simulate", cls=ReadingCommand)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--runs", type=click.IntRange(1), metavar="N", help="Number of runs per graph.  [default: up to 1000]")
@click.option("--seed", type=int, default=0, metavar="S", help="Random seed; it determines the output.  [default: 0]")
@click.option("--name", metavar="GRAPH", help="Select one graph of a file that holds several.")
@click.option("--replay", metavar="MOVES", help="""Apply moves or JSON replies, such as '-,fail,{"score": 8}'.""")
@click.option("--interactive", "-i", is_flag=True, help="Choose each move at a prompt.")
@click.option("--watch", is_flag=True, help="Check and simulate again on each save.")
@click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="Number of worker processes.")
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text", help="Output format.")
def simulate_graphs(
    paths: tuple[str, ...],
    runs: int | None,
    seed: int,
    name: str | None,
    replay: str | None,
    interactive: bool,
    watch: bool,
    jobs: int | None,
    output_format: str,
    **load_options: Any,
) -> int:
    """Execute random runs that obey the bounds, and report each violated property."""
    run_options = RunOptions.from_keywords(**load_options, jobs=jobs)
    options = SimulateOptions(runs, seed, output_format, is_colour_enabled(), prints_findings=not watch)
    if replay is not None or interactive:
        if len(paths) > 1 or watch:
            raise click.UsageError("--replay and --interactive take one graph, and cannot be used with --watch")
        workflow = select_workflow(graphlint.find_workflows(paths, **load_options), paths[0], name)
        if not workflow.runnable:
            return _write_reports([_build_report(workflow, options, shows_name=name is not None)], options)
        return run_manually(workflow, replay or "", output_format, interactive=interactive)

    def simulate_paths() -> int:
        with ProgressLine() as progress:
            if name is None:
                return _write_reports(_simulate_files(Workspace(paths, run_options), options, progress), options)
            workflows = graphlint.find_workflows(paths, **load_options)
            workflow = select_workflow(workflows, ", ".join(paths), name)
            shows_name = sum(other.path == workflow.path for other in workflows) > 1
            report = _build_report(workflow, options, shows_name, progress)
        return _write_reports([report], options)

    return watch_files(paths, load_options, output_format, simulate_paths) if watch else simulate_paths()


class _FileSimulator:
    """Only the parent process shows `progress`."""

    def __init__(self, workspace: Workspace, options: SimulateOptions, progress: ProgressLine | None = None) -> None:
        self._loader, self._options, self._progress = FileLoader(workspace), options, progress
        self._process_id = os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return _FileSimulator, (self._loader.workspace, self._options)

    def simulate_file(self, file: File) -> list[GraphReport]:
        workflows = self._loader.load_workflows(file)
        progress = self._progress if os.getpid() == self._process_id else None
        return [_build_report(workflow, self._options, len(workflows) > 1, progress) for workflow in workflows]


def _simulate_files(workspace: Workspace, options: SimulateOptions, progress: ProgressLine) -> Iterator[GraphReport]:
    faults: list[str] = []
    files = discover_files(workspace, faults)
    faults += [explain_undetected_file(workspace, file) for file in files if file.named and not file.detection]
    if faults:
        raise UsageError("\n".join(faults))
    simulator, graph_count = _FileSimulator(workspace, options, progress), 0
    for reports in map_files(workspace, simulator.simulate_file, files):
        graph_count += len(reports)
        progress.clear_text()
        yield from reports
    if not graph_count:
        raise build_no_graph_error(workspace.arguments)


def _build_report(
    workflow: graphlint.Workflow, options: SimulateOptions, shows_name: bool, progress: ProgressLine | None = None
) -> GraphReport:
    refusals, path = workflow.get_refusals(), escape_text(workflow.path)
    if workflow.runnable:
        show_count = progress and (lambda count: progress.update_text(f"{path}: {count:,} runs"))
        simulation = workflow.simulate(options.runs, options.seed, show_count)
    else:
        causes = [workflow.own_proof.reason, *map(str, refusals[:1])]
        simulation = Simulation(options.seed, violations=[Violation("loads", f"it cannot be run: {': '.join(causes)}")])
    if options.output_format == "json":
        return GraphReport(simulation, refusals, entry=serialize_simulation(workflow, simulation))
    lines = list(format_simulation(workflow, simulation, shows_name, Palette(options.has_colour)))
    return GraphReport(simulation, refusals, lines)


def _write_reports(reports: Iterable[GraphReport], options: SimulateOptions) -> int:
    """Write `reports`, in text form as they arrive, and return the exit code."""
    is_text = options.output_format == "text"
    written_reports = []
    findings: dict[str, Finding] = {}  # the graphs of one file can share a finding
    for report in reports:
        written_reports.append(report)
        new_findings = {str(finding): finding for finding in report.refusals if str(finding) not in findings}
        findings |= new_findings
        if is_text and options.prints_findings:
            _write_lines(format_findings(list(new_findings.values()), Palette(options.has_colour)))
        _write_lines(report.lines)
    simulations = [report.simulation for report in written_reports]
    if is_text:
        _write_lines([format_summary(simulations, options.seed)])
    else:
        graphs = [report.entry for report in written_reports]
        write_stdout(encode_json({"graphs": graphs, "findings": list(map(serialize_finding, findings.values()))}))
    return int(any(simulation.violations for simulation in simulations))


def _write_lines(lines: Iterable[str]) -> None:
    write_stdout("".join(f"{line}\n" for line in lines))
