"""Auditing recorded runs, and fitting an estimate to them, for the graph at a path."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from graphlint.auditing.auditor import Auditor
from graphlint.auditing.fitting import fit_runs
from graphlint.auditing.model import Audit
from graphlint.auditing.recording import RecordingError
from graphlint.auditing.sources import Progress
from graphlint.config.errors import UsageError
from graphlint.config.options import RunOptions
from graphlint.config.plugins import load_plugins
from graphlint.estimate import Parameters
from graphlint.model import parse_event
from graphlint.workspace.workspace import Workspace

from .api import LoadError, Paths, find_workflows, select_workflow
from .estimates import GraphEstimate
from .workflow import Workflow


def audit(
    path: str | Path, recordings: Paths, name: str | None = None, *, progress: Progress | None = None, **keywords: Any
) -> Audit:
    """Check the runs in `recordings` against the graph at `path` and its policies. The result is true if none deviates.

    Raises `UsageError` for a recording that is unreadable or has no run of the graph, and `LoadError` as `load` does.
    """
    workflow, options = _load_root_workflow([path], name, keywords), RunOptions.from_keywords(**keywords)
    auditor = Auditor(workflow.program, workflow.policies)
    paths: Iterable[str | Path] = [recordings] if isinstance(recordings, (str, Path)) else recordings
    try:
        auditor.replay_recordings(list(paths), load_plugins(tuple(options.plugins)).readers, progress)
    except RecordingError as error:
        raise UsageError(str(error)) from None
    return auditor.build_audit(Workspace([path], options).format_path)


def estimate_from_runs(
    paths: Sequence[str],
    recordings: Sequence[str],
    stated: Parameters,
    name: str | None,
    progress: Progress,
    keywords: dict[str, Any],
) -> GraphEstimate:
    """Return the estimate of the one graph in `paths`. The fit overrides the settings, and `stated` overrides both."""
    workflow, options = _load_root_workflow(paths, name, keywords), RunOptions.from_keywords(**keywords)
    try:
        fit = fit_runs(workflow.program, recordings, load_plugins(tuple(options.plugins)).readers, progress)
    except RecordingError as error:
        raise UsageError(str(error)) from None

    def get_node(text: str) -> str | None:
        event = parse_event(text, workflow.program.nodes)
        return event.node if event else None

    # Beside fitted probabilities of the same node, a stated one would be renormalised.
    stated_nodes = set(map(get_node, stated.probabilities))
    moves = {event: move for event, move in fit.moves.items() if get_node(event) not in stated_nodes}
    probabilities = {event: value for event, value in fit.parameters.probabilities.items() if event in moves}
    fitted = Parameters(probabilities, fit.parameters.costs, frozenset(probabilities))
    estimate = workflow.estimate_with_parameters(fitted.merge(stated))
    estimate = estimate._replace(assumptions=[*fit.describe_sources(), *estimate.assumptions])
    return GraphEstimate(workflow.path, workflow.name, estimate, fit._replace(moves=moves))


def _load_root_workflow(paths: Sequence[str | Path], name: str | None, keywords: dict[str, Any]) -> Workflow:
    """Return the graph called `name`, or else the only one in `paths` that none of the others calls."""
    workflows = find_workflows(paths, **keywords)
    if name is None and len(workflows) > 1:
        called_graphs = {graph for workflow in workflows for graph in workflow.program.called_graphs}
        workflows = [workflow for workflow in workflows if workflow.graph not in called_graphs] or workflows
    workflow = select_workflow(workflows, ", ".join(map(str, paths)), name)
    if refusals := workflow.get_refusals():
        raise LoadError(refusals)
    return workflow
