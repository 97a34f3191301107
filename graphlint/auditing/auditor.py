"""Replays every run of a set of recordings, and sums up the result."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from graphlint.estimate.model import STEPS
from graphlint.model import Policy, Undecided
from graphlint.model.graph import COST_UNITS
from graphlint.proof.program import Program
from graphlint.simulate.results import Coverage
from graphlint.source import format_count, format_list, quote_value

from .diagnostics import list_step_nodes, redact_identifier
from .model import UNFINISHED, Audit, Deviation, NodeTotals, Reader, RecordedRun, RecordedStep
from .nesting import nest_calls
from .policies import PolicyMonitors
from .recording import RecordingError
from .replay import GraphReplay, ReplayContext, RunProblem, RunState
from .sources import Progress, RecordingSet

MAX_LISTED_DEVIATIONS = 10_000
_PROGRESS_INTERVAL_RUNS = 1_000
_MAX_LISTED_GRAPHS = 6


class Auditor:
    """Raises `Undecided` if the runs of the root graph are not known, or if a policy names no node.

    The choices and the totals of each run are observed only with `is_fitting`.
    """

    def __init__(self, program: Program, policies: Sequence[Policy] = (), is_fitting: bool = False) -> None:
        root = program.root
        if not program.is_runnable(root):
            raise Undecided(f"the runs of {quote_value(root.name)} are not known: {program.get_proof(root).reason}")
        self._program = program
        self._context = ReplayContext(program, PolicyMonitors(program, policies), is_fitting)
        self._entry_states = frozenset([self._context.policies.start])
        self._problems: list[tuple[str, RunProblem]] = []
        self._audited_paths: set[str] = set()  # of the files that have a node of the graph
        self._foreign_graphs: dict[str, None] = {}
        self._counts = Counter[str]()
        self.observations = self._context.observations
        self.run_count = self.deviating_run_count = 0
        self.notes: list[str] = []

    def replay_recordings(
        self, paths: Sequence[str | Path], readers: Sequence[Reader], progress: Progress | None = None
    ) -> None:
        """Raises `RecordingError` if one of `paths` is unreadable, or has no run of the graph."""
        progress = progress or (lambda _: None)
        with ExitStack() as cleanup:
            recordings = RecordingSet(paths, readers, progress, cleanup)
            for run in recordings.iter_runs():
                if self._replay_run(run) and self.run_count % _PROGRESS_INTERVAL_RUNS == 0 and run.end == "unknown":
                    progress(f"replayed {format_count(self.run_count, 'run')}")
        self.notes = [*recordings.list_notes(), *self._context.notes]
        for argument, files in recordings.files_by_argument.items():
            if self._audited_paths.isdisjoint(files):
                raise RecordingError(self._explain_no_run(argument, bool(files)))
        if skipped_count := self._counts["foreign"]:
            self.notes.append(f"skipped {format_count(skipped_count, 'run')} of other graphs")
        if empty_count := self._counts["empty"]:
            self.notes.append(f"skipped {format_count(empty_count, 'run')} with no step")

    def _replay_run(self, run: RecordedRun) -> bool:
        """Replay `run`, and return true, unless it is of another graph or is empty."""
        program, steps = self._program, run.steps
        if run.may_be_foreign:
            steps = list(steps)
        is_foreign = run.graph_name not in (None, program.root.name)
        if is_foreign or (run.may_be_foreign and steps and not any(map(self._has_known_node, steps))):
            self._counts["foreign"] += 1
            if run.graph_name and len(self._foreign_graphs) < _MAX_LISTED_GRAPHS:
                self._foreign_graphs[redact_identifier(run.graph_name)] = None
            return False
        steps = self._track_paths(steps)
        if program.called_graphs:
            steps = nest_calls(program, program.root, "", steps)
        run_state = RunState()
        replay = GraphReplay(self._context, run_state, self._context.root_matcher, self._entry_states)
        outcome = replay.replay_run(run, steps)
        if not run_state.step_number:
            self._counts["empty"] += 1
            return False
        self._record_run(run, run_state, outcome, replay)
        return True

    def _has_known_node(self, step: RecordedStep) -> bool:
        return any(node in self._program.nodes for node in list_step_nodes(step))

    def _track_paths(self, steps: Iterable[RecordedStep]) -> Iterable[RecordedStep]:
        for step in steps:
            if step.path not in self._audited_paths and self._has_known_node(step):
                self._audited_paths.add(step.path)
            yield step

    def _record_run(self, run: RecordedRun, run_state: RunState, outcome: str, replay: GraphReplay) -> None:
        self.run_count += 1
        self._audited_paths.update(run.other_paths)
        self.observations.outcomes[outcome] += 1
        if problems := run_state.list_problems():
            self.deviating_run_count += 1
            room = MAX_LISTED_DEVIATIONS - len(self._problems)
            # The members and calls of a step are not needed again.
            self._problems += [
                (run.id, problem._replace(step=RecordedStep(*problem.step[:3]))) for problem in problems[:room]
            ]
        if self._context.is_fitting and run_state.deviation is None and outcome != UNFINISHED:
            totals = self.observations.totals
            totals[STEPS].add_value(run_state.step_cost)
            for unit, amount in replay.costs.amounts.items():
                if unit not in replay.costs.incomplete_units:
                    totals[unit].add_value(amount)

    def _explain_no_run(self, argument: str, has_files: bool) -> str:
        root = self._program.root
        location = argument if Path(argument).is_dir() else f"{argument}:1"
        if not has_files:
            return "\n".join([f"{location}: the directory has no recording", *self.notes[:5]])
        if self._foreign_graphs:
            return (
                f"{location}: no run is of {quote_value(root.name)}; found runs of {format_list(self._foreign_graphs)}"
            )
        expected = format_list((node.id for node in root.nodes if not node.implicit), "or")
        return f"{location}: no run has a {root.noun} of {quote_value(root.name)}; expected {expected}"

    def build_audit(self, format_path: Callable[[Path], str]) -> Audit:
        root = self._program.root
        deviations = [_build_deviation(run_id, problem, format_path) for run_id, problem in self._problems]
        deviations.sort(key=lambda deviation: (deviation.recording, deviation.recording_line))
        notes = list(self.notes)
        if len(deviations) == MAX_LISTED_DEVIATIONS:
            notes.append(f"only {MAX_LISTED_DEVIATIONS:,} deviations are listed")
        observed_nodes = self.observations.nodes
        costs = {
            unit: _round_amount(sum(amounts))
            for unit in COST_UNITS
            if (amounts := [node.cost_sums[unit] for node in observed_nodes.values() if unit in node.cost_sums])
        }
        return Audit(
            path=format_path(root.file.path),
            name=root.name,
            run_count=self.run_count,
            deviating_run_count=self.deviating_run_count,
            deviations=deviations,
            outcomes=dict(sorted(self.observations.outcomes.items())),
            nodes=self._build_node_totals(),
            costs=costs,
            coverage=self._compute_coverage(),
            notes=notes,
        )

    def _build_node_totals(self) -> dict[str, NodeTotals]:
        observed_nodes = self.observations.nodes
        explicit_names = (name for name, (_, node) in self._program.nodes.items() if not node.implicit)
        totals = {}
        for name in dict.fromkeys(chain(explicit_names, filter(None, observed_nodes))):
            node = observed_nodes[name]
            costs = {unit: _round_amount(node.cost_sums[unit]) for unit in COST_UNITS if unit in node.cost_sums}
            totals[name] = NodeTotals(node.run_count, node.attempt_count, costs)
        return totals

    def _compute_coverage(self) -> Coverage:
        edges = {index: edge for index, edge in enumerate(self._program.root.edges) if edge.taken}
        missed = [str(edge) for index, edge in edges.items() if index not in self._context.root_matcher.covered_edges]
        return Coverage(len(edges), len(edges) - len(missed), missed)


def _round_amount(amount: float) -> float:
    """Return `amount` without the rounding error of a floating-point sum."""
    return round(amount, 9)


def _build_deviation(run_id: str, problem: RunProblem, format_path: Callable[[Path], str]) -> Deviation:
    step_number, step, (kind, message, place) = problem
    span = place.span()
    line, column = span.source.get_position(span.start)
    path = format_path(span.source.path)
    return Deviation(redact_identifier(run_id), step_number, kind, message, path, line, column, step.path, step.line)
