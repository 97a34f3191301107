"""The functions of the Python API. Their keywords are the fields of `RunOptions`, and dialect options."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from graphlint.config.errors import UsageError
from graphlint.config.options import RunOptions
from graphlint.model import PluginError
from graphlint.source import format_list, quote_value, suggest_name
from graphlint.workspace.workspace import Workspace

from .checker import build_no_graph_error, run_check
from .discovery import discover_files, explain_undetected_file
from .file_loader import FileLoader
from .results import Finding, Result
from .workflow import Workflow
lazy from .fixes import Fixes, plan_fixes

type Paths = str | Path | Iterable[str | Path]


class LoadError(Exception):
    """The graph's runtime would refuse the file, for the reasons in `findings`."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__("\n".join(map(str, findings)))
        self.findings = findings


def check(paths: Paths = ".", *, details: bool = False, **keywords: Any) -> Result:
    """Run the rules and the prover on files and directories. With `details`, compute the edits of each fix."""
    result = run_check(_list_paths(paths), _build_options(keywords), details)
    if result.faults:
        error_type = PluginError if result.has_plugin_fault else UsageError
        raise error_type("\n".join(result.faults))
    return result


def fix(paths: Paths = ".", *, unsafe: bool = False, write: bool = True, **keywords: Any) -> Fixes:
    """Apply the safe fixes; with `unsafe`, also those that can change what a run does."""
    fixes = plan_fixes(_list_paths(paths), _build_options(keywords), unsafe)
    if write:
        fixes.write()
    return fixes


def find_workflows(paths: Paths, **keywords: Any) -> list[Workflow]:
    """Return every graph in `paths`, including those that their runtime would refuse."""
    workspace = Workspace(_list_paths(paths), _build_options(keywords))
    loader = FileLoader(workspace)
    faults: list[str] = []
    workflows: list[Workflow] = []
    for file in discover_files(workspace, faults):
        workflows += loader.load_workflows(file)
        if file.named and not file.detection:
            faults.append(explain_undetected_file(workspace, file))
    if faults:
        raise UsageError("\n".join(faults))
    return workflows


def load_all(path: str | Path, **keywords: Any) -> list[Workflow]:
    """Return the graphs in a file or directory. Raises `LoadError` if the runtime would refuse one."""
    workflows = find_workflows(path, **keywords)
    _raise_refusals(workflows)
    return workflows


def load(path: str | Path, name: str | None = None, **keywords: Any) -> Workflow:
    """Return the graph in a file; `name` selects one of several. Raises `LoadError` if the runtime would refuse it."""
    workflow = select_workflow(find_workflows(path, **keywords), path, name)
    _raise_refusals([workflow])
    return workflow


def select_workflow(workflows: list[Workflow], path: str | Path, name: str | None) -> Workflow:
    """Return the workflow called `name`, or the only one if `name` is None. `path` is for error messages."""
    if not workflows:
        raise build_no_graph_error([path])
    names = [workflow.name for workflow in workflows]
    if name is None:
        if len(names) > 1:
            raise UsageError(f"{path} contains {len(names)} graphs; select one by name: {format_list(names, 'or', 20)}")
        return workflows[0]
    if name not in names:
        # The name may belong to a graph that does not parse, and then the parse error is the better message.
        _raise_refusals([workflow for workflow in workflows if workflow.graph.machine is None])
        hint = suggest_name(name, names, f"expected {format_list(names, 'or')}")
        raise UsageError(f"{path} contains no graph named {quote_value(name)}; {hint}")
    return workflows[names.index(name)]


def _list_paths(paths: Paths) -> list[str | Path]:
    return [paths] if isinstance(paths, (str, Path)) else list(paths)


def _build_options(keywords: dict[str, Any]) -> RunOptions:
    """A library call starts no worker process unless `jobs` is passed."""
    return RunOptions.from_keywords(**{"jobs": 1, **keywords})


def _raise_refusals(workflows: list[Workflow]) -> None:
    findings = {str(finding): finding for workflow in workflows for finding in workflow.get_refusals()}
    if findings:
        raise LoadError(list(findings.values()))
