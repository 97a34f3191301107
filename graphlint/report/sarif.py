"""Renders the result of a check as SARIF 2.1.0, for code scanning."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import graphlint
from graphlint.config.plugins import load_plugins
from graphlint.lint.results import Finding, Location, ResolvedFix, Result
from graphlint.model import Rule

from .json_output import encode_json, serialize_graph
from .repository_paths import find_checkout_root, make_relative

_GRAPH_KEYS = ("path", "name", "dialect", "verdict", "max_steps", "exact", "max_unattended", "guess", "with_calls")


def render_sarif(result: Result, plugins: Sequence[str], notes: bool) -> str:
    findings = result.select_findings(notes)
    rules = _collect_rules(result, {finding.rule for finding in findings}, plugins)
    builder = _ResultBuilder(rules, find_checkout_root())
    driver = {"name": "graphlint", "version": graphlint.__version__, "rules": [_build_rule(rule) for rule in rules]}
    notifications = [{"level": "error", "message": _build_message(fault)} for fault in result.faults]
    graphs = [{key: graph[key] for key in _GRAPH_KEYS} for graph in map(serialize_graph, result.graphs)]
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": not notifications, "toolExecutionNotifications": notifications}],
        "results": [builder.build_result(finding) for finding in findings],
        "properties": {"graphs": [graph | {"path": make_relative(graph["path"], builder.root)} for graph in graphs]},
    }
    return encode_json({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def _collect_rules(result: Result, names: set[str], plugins: Sequence[str]) -> list[Rule]:
    registry = load_plugins(tuple(plugins))
    dialects = sorted({file.dialect for file in result.files})
    rules = {rule.name: rule for dialect in dialects for rule in registry.get_rules(dialect) if rule.name in names}
    return [rules[name] for name in sorted(rules)]


def _build_rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.manual},
        "help": {"text": rule.manual, "markdown": rule.manual},
        "defaultConfiguration": {"level": rule.level},
    }


def _build_message(text: str) -> dict[str, str]:
    """Escape `text`, in which a viewer reads `{0}` as a placeholder and `[text](target)` as a link."""
    return {"text": text.replace("](", "\\](").replace("{", "{{").replace("}", "}}")}


def _build_region(location: Location) -> dict[str, Any]:
    if location.cell is not None:  # a region cannot address a line of a notebook cell
        return {"startLine": 1, "message": {"text": f"cell {location.cell}, line {location.line}"}}
    return {
        "startLine": location.line,
        "startColumn": location.column,
        "endLine": location.end_line,
        "endColumn": location.end_column,
    }


class _ResultBuilder:
    """Builds `result` objects whose paths are relative to `root` and whose fingerprints are distinct."""

    def __init__(self, rules: Sequence[Rule], root: Path) -> None:
        self.root = root
        self._rule_indices = {rule.name: index for index, rule in enumerate(rules)}
        self._occurrence_counts = Counter[tuple[str, ...]]()

    def build_result(self, finding: Finding) -> dict[str, Any]:
        result: dict[str, Any] = {
            "ruleId": finding.rule,
            "ruleIndex": self._rule_indices[finding.rule],
            "level": finding.severity,
            "message": _build_message(f"{finding.message}\nhelp: {finding.help}"),
            "locations": [self._build_location(finding.location)],
            "partialFingerprints": {"graphlint/v1": self._compute_fingerprint(finding)},
        }
        if finding.related:
            result["relatedLocations"] = [
                {"id": number, **self._build_location(related.location, related.message)}
                for number, related in enumerate(finding.related, 1)
            ]
        if finding.flow:
            result["codeFlows"] = [self._build_code_flow(finding)]
        if finding.fix and finding.fix.safe and finding.fix.replacements:
            result["fixes"] = [self._build_fix(finding.fix)]
        return result

    def _compute_fingerprint(self, finding: Finding) -> str:
        identity = finding.rule, make_relative(finding.path, self.root), finding.node
        self._occurrence_counts[identity] += 1
        return hashlib.sha256(ascii((identity, self._occurrence_counts[identity])).encode()).hexdigest()

    def _build_artifact(self, path: str) -> dict[str, str]:
        path = make_relative(path, self.root)
        return {"uri": Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))}

    def _build_location(self, location: Location, message: str = "") -> dict[str, Any]:
        physical = {"artifactLocation": self._build_artifact(location.path), "region": _build_region(location)}
        result: dict[str, Any] = {"physicalLocation": physical}
        if message:
            result["message"] = _build_message(message)
        return result

    def _build_code_flow(self, finding: Finding) -> dict[str, Any]:
        locations = []
        for location, (node, move) in zip(finding.flow, (*finding.run, *finding.loop), strict=False):
            message = f"{node} reports {'no condition' if move is None else move}"
            locations.append({"location": self._build_location(location, message)})
        title = f"The last {len(finding.loop)} steps can repeat forever" if finding.loop else "An example run"
        return {"message": {"text": title}, "threadFlows": [{"locations": locations}]}

    def _build_fix(self, fix: ResolvedFix) -> dict[str, Any]:
        replacements = [
            {"deletedRegion": _build_region(replacement.location), "insertedContent": {"text": replacement.text}}
            for replacement in fix.replacements
        ]
        artifact = self._build_artifact(fix.replacements[0].location.path)
        changes = [{"artifactLocation": artifact, "replacements": replacements}]
        return {"description": _build_message(fix.title), "artifactChanges": changes}
