"""Reports each policy whose `paths` match no graph, and which would therefore check nothing."""

from collections.abc import Sequence

from graphlint.config.locations import locate_names
from graphlint.config.policies import ScopedPolicy
from graphlint.config.settings_file import SettingsFile
from graphlint.model import Problem
from graphlint.source import format_list, quote_value
from graphlint.workspace.workspace import Workspace

from .findings import RuleProblem, build_finding
from .results import Finding


def find_unmatched_policies(workspace: Workspace, graph_paths: Sequence[str]) -> list[Finding]:
    """Check the settings files that this command has read. `graph_paths` are the files known to hold a graph."""
    findings = []
    for settings_file in workspace.settings.list_files():
        for scoped in settings_file.policies:
            if not any(map(scoped.paths.match_path, graph_paths)) and not _has_graph(workspace, settings_file, scoped):
                findings.append(_build_finding(workspace, settings_file, scoped))
    return findings


def _has_graph(workspace: Workspace, settings_file: SettingsFile, scoped: ScopedPolicy) -> bool:
    """The command may check only part of the project, so the rest is searched."""
    for directory in settings_file.base_directories:
        for path in filter(scoped.paths.match_path, workspace.finder.search_directory(directory, [])):
            detection = workspace.store.get_file(path).detection
            if detection and detection.claim.holds_graph:
                return True
    return False


def _build_finding(workspace: Workspace, settings_file: SettingsFile, scoped: ScopedPolicy) -> Finding:
    name = scoped.policy.name
    span = locate_names(settings_file.source, name, "paths", *scoped.patterns[:1])
    message = (
        f"policy {quote_value(name)} checks nothing: no graph matches {format_list(scoped.patterns, 'or') or '[]'}"
    )
    help = "correct 'paths', which are relative to this file and cannot name an excluded or ignored graph"
    rule = next(rule for rule in workspace.plugins.get_rules(None) if rule.name == "invalid-policy")
    return build_finding(
        RuleProblem(rule, Problem(span, message, help, node=name), None), span, workspace.format_path, False
    )
