"""Estimating the graphs under the path arguments."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from graphlint.config.errors import UsageError
from graphlint.config.options import RunOptions
from graphlint.estimate import Estimate, Parameters
from graphlint.estimate.model import DEFAULT_NODE
from graphlint.model import File, Undecided, parse_event
from graphlint.source import quote_value
from graphlint.workspace.workspace import Workspace

from .checker import build_no_graph_error
from .discovery import discover_files, explain_undetected_file
from .file_loader import FileLoader
from .workers import map_files
from .workflow import Workflow

if TYPE_CHECKING:
    from graphlint.auditing.fitting import Fit


class GraphEstimate(NamedTuple):
    path: str
    name: str
    estimate: Estimate
    fit: Fit | None = None  # to recorded runs


class EstimateResult(NamedTuple):
    estimates: Sequence[GraphEstimate] = ()
    failures: Sequence[str] = ()  # why each of the other graphs has no estimate
    used_keys: frozenset[str] = frozenset()  # the keys of the flags' parameters that name a node


def estimate_paths(
    paths: Sequence[str | Path],
    options: RunOptions,
    parameters: Parameters,
    graph_name: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> EstimateResult:
    """Each key of `parameters` applies to the graphs that have its node. Raises `UsageError` if none has."""
    workspace = Workspace(paths, options)
    faults: list[str] = []
    files = discover_files(workspace, faults)
    faults += [explain_undetected_file(workspace, file) for file in files if file.named and not file.detection]
    if faults:
        raise UsageError("\n".join(faults))
    graph_files = [file for file in files if file.detection and file.detection.claim.holds_graph]
    estimator = _FileEstimator(workspace, parameters, graph_name, is_strict=len(graph_files) == 1)
    results = []
    for result in map_files(workspace, estimator.estimate_file, graph_files):
        results.append(result)
        if progress:
            progress(len(results), len(graph_files))
    merged = EstimateResult(
        [estimate for result in results for estimate in result.estimates],
        [failure for result in results for failure in result.failures],
        frozenset().union(*(result.used_keys for result in results)),
    )
    if not merged.estimates and not merged.failures:
        raise UsageError(f"no graph is named {quote_value(graph_name)}") if graph_name else build_no_graph_error(paths)
    unused_keys = sorted({*parameters.probabilities, *parameters.costs} - merged.used_keys)
    if unused_keys and not merged.failures:
        raise UsageError(f"{quote_value(unused_keys[0])} names no node of any of these graphs")
    return merged


class _FileEstimator:
    """With `is_strict`, a key that a file's only graph lacks is an error, which can suggest the closest node."""

    def __init__(self, workspace: Workspace, parameters: Parameters, graph_name: str | None, is_strict: bool) -> None:
        self._arguments = workspace, parameters, graph_name, is_strict
        self._loader = FileLoader(workspace)

    def __reduce__(self) -> tuple[Any, ...]:
        return _FileEstimator, self._arguments

    def estimate_file(self, file: File) -> EstimateResult:
        _, parameters, graph_name, is_strict = self._arguments
        workflows = [workflow for workflow in self._loader.load_workflows(file) if graph_name in (None, workflow.name)]
        estimates, failures, used_keys = [], [], set[str]()
        for workflow in workflows:
            own = parameters if is_strict and len(workflows) == 1 else _select_parameters(workflow, parameters)
            used_keys.update(own.probabilities, own.costs)
            try:
                estimates.append(GraphEstimate(workflow.path, workflow.name, workflow.estimate_with_parameters(own)))
            except Undecided as error:
                failures += [*map(str, workflow.get_refusals()), str(error)]
        return EstimateResult(estimates, failures, frozenset(used_keys))


def _select_parameters(workflow: Workflow, parameters: Parameters) -> Parameters:
    nodes = workflow.program.nodes
    return Parameters(
        {key: value for key, value in parameters.probabilities.items() if parse_event(key, nodes)},
        {key: cost for key, cost in parameters.costs.items() if key == DEFAULT_NODE or key in nodes},
    )
