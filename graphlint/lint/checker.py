"""Checking files. The command line, the API, the pytest plugin and the language server all use `Checker`."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from graphlint.config.errors import UsageError
from graphlint.config.options import RunOptions
from graphlint.model import LEVELS, File, PluginError
from graphlint.workspace.workspace import Workspace

from .discovery import discover_files, explain_undetected_file
from .file_loader import FileLoader
from .findings import get_sort_key
from .results import DetectedFile, FileResult, Finding, Result
from .workers import map_files
lazy from .dependencies import DependencyRecorder
lazy from .hook import check_affected_files, select_hook_results
lazy from .policy_paths import find_unmatched_policies


class Checker:
    """With `details`, findings include the edits of their fixes, and results include their dependencies."""

    def __init__(self, workspace: Workspace, details: bool = False) -> None:
        self.workspace, self._details = workspace, details
        self.loader = FileLoader(workspace, details)
        self._recorder = DependencyRecorder(workspace) if details or workspace.options.hook else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Checker, (self.workspace, self._details)

    def check_file(self, file: File) -> FileResult:
        """Return the result for `file`. An exception becomes a fault, so that the other files are still checked."""
        display_path = self.workspace.format_path(file.path)
        try:
            return self._run_rules(file, display_path)
        except UsageError:
            raise
        except PluginError as error:
            return FileResult(str(file.path), faults=[f"{display_path}: {error}"], has_plugin_fault=True)
        except Exception as error:
            if os.environ.get("GRAPHLINT_DEBUG"):
                raise
            return FileResult(str(file.path), faults=[f"{display_path}: {format_internal_error(error)}"])

    def _run_rules(self, file: File, display_path: str) -> FileResult:
        loaded = self.loader.load_file(file)
        if loaded is None:
            faults = [explain_undetected_file(self.workspace, file)] if file.named else []
            return FileResult(str(file.path), faults=faults)
        settings = self.workspace.settings.resolve(file.path)
        plugin_errors: list[PluginError] = []
        findings = self.loader.rule_runner.collect_findings(loaded, plugin_errors)
        graphs = [workflow.build_result() for workflow in loaded.workflows.values()]
        callee_names = [call.name for graph in loaded.reading.graphs for call in graph.calls]
        dependencies = self._recorder.collect_edges(file, findings) if self._recorder else {}
        findings, baselined = self.loader.rule_runner.apply_baseline(findings, file)
        return FileResult(
            str(file.path),
            DetectedFile(display_path, loaded.dialect.name, loaded.claim.kind, loaded.claim.reason),
            findings,
            baselined,
            graphs,
            [f"{display_path}: {error}" for error in plugin_errors],
            bool(plugin_errors),
            settings.fail_on,
            dependencies,
            [*(graph.name for graph in graphs), *callee_names],
        )


def run_check(
    paths: Sequence[str | Path],
    options: RunOptions,
    details: bool = False,
    progress: Callable[[int, int], None] | None = None,
    known_results: Mapping[str, FileResult] = frozendict(),
) -> Result:
    """Check `paths`, except the files whose result is in `known_results`. `progress` takes a count and a total."""
    workspace = Workspace(paths, options)
    faults: list[str] = []
    files = discover_files(workspace, faults)
    checker = Checker(workspace, details)

    def check_files(files: Sequence[File]) -> list[FileResult]:
        pending_files = [file for file in files if str(file.path) not in known_results]
        results_by_path = dict(known_results)
        for count, file_result in enumerate(map_files(workspace, checker.check_file, pending_files), 1):
            results_by_path[file_result.path] = file_result
            if progress:
                progress(count, len(pending_files))
        return [results_by_path[str(file.path)] for file in files]

    if options.hook:
        reported_results: Sequence[FileResult] = check_affected_files(workspace, files, check_files)
    else:
        reported_results = select_reported(workspace, check_files(files), faults)
    if any(settings_file.policies for settings_file in workspace.settings.list_files()):
        graph_paths = [file_result.path for file_result in reported_results if file_result.graphs]
        reported_results = [*reported_results, FileResult("", findings=find_unmatched_policies(workspace, graph_paths))]
    return merge_results(reported_results, faults)


def select_reported(workspace: Workspace, results: Sequence[FileResult], faults: Sequence[str]) -> Sequence[FileResult]:
    """Return the `results` that the command reports. Outside hook mode, finding nothing is a `UsageError`."""
    if workspace.options.hook:
        return select_hook_results(workspace, results)
    if not faults and not any(result.detected or result.faults for result in results):
        raise build_no_graph_error(workspace.arguments)
    return results


def merge_results(results: Sequence[FileResult], faults: Sequence[str] = ()) -> Result:
    findings = _deduplicate_findings(finding for result in results for finding in result.findings)
    baselined = _deduplicate_findings(finding for result in results for finding in result.baselined)
    return Result(
        [findings[key] for key in sorted(findings)],
        [graph for result in results for graph in result.graphs],
        [result.detected for result in results if result.detected],
        [*faults, *(fault for result in results for fault in result.faults)],
        len(baselined.keys() - findings.keys()),
        max((result.fail_on for result in results if result.detected), key=LEVELS.index, default="warning"),
        any(result.has_plugin_fault for result in results),
    )


def _deduplicate_findings(findings: Iterable[Finding]) -> dict[Any, Finding]:
    """A finding in a file that several graphs include is reported once, and fails if it fails for any of them."""
    return {get_sort_key(finding): finding for finding in sorted(findings, key=lambda finding: finding.fails)}


def build_no_graph_error(paths: Sequence[str | Path]) -> UsageError:
    return UsageError(f"no workflow graph found in {', '.join(map(str, paths))}")


def format_internal_error(error: Exception) -> str:
    return f"internal error: {type(error).__name__}: {error}; set GRAPHLINT_DEBUG=1 for a traceback"
