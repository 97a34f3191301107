"""Renders the result of a check as JSON."""

import json
from collections.abc import Iterable
from typing import Any

from graphlint.lint.results import Finding, GraphResult, Location, Result
from graphlint.model import Step

_FINDING_KEYS = ("rule", "severity", "message", "help", "path", "line", "column", "end_line", "end_column", "fixable")
_RELATED_KEYS = ("path", "line", "column", "message")
_GRAPH_KEYS = ("path", "name", "dialect", "verdict", "max_steps", "exact", "max_unattended")


def encode_json(value: Any) -> str:
    """Encode `value` on one line, since `json` uses its C encoder only without indentation."""
    return json.dumps(value) + "\n"


def render_json(result: Result) -> str:
    return encode_json(
        {
            "findings": [serialize_finding(finding) for finding in result.findings],
            "graphs": [serialize_graph(graph) for graph in result.graphs],
            "baselined": result.baselined,
            "faults": result.faults,
        }
    )


def select_attributes(record: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def serialize_steps(steps: Iterable[Step]) -> list[dict[str, str | None]]:
    return [{"node": node, "move": move} for node, move in steps]


def serialize_finding(finding: Finding) -> dict[str, Any]:
    return {
        **select_attributes(finding, _FINDING_KEYS),
        **_serialize_cell(finding.location),
        "related": [
            select_attributes(related, _RELATED_KEYS) | _serialize_cell(related.location) for related in finding.related
        ],
        "run": serialize_steps(finding.run) or None,
    }


def _serialize_cell(location: Location) -> dict[str, int]:
    return {} if location.cell is None else {"cell": location.cell}


def serialize_graph(graph: GraphResult) -> dict[str, Any]:
    lasso, with_calls = graph.counterexample, graph.with_calls
    return {
        **select_attributes(graph, _GRAPH_KEYS),
        "reason": graph.reason or None,
        "guess": graph.guess or None,
        "worst_run": None if graph.worst_run is None else serialize_steps(graph.worst_run),
        "counterexample": lasso and {"prefix": serialize_steps(lasso.prefix), "loop": serialize_steps(lasso.loop)},
        "outcomes": [{"name": name, "run": serialize_steps(run)} for name, run in graph.outcomes],
        "with_calls": {
            **select_attributes(with_calls, ("verdict", "max_steps", "max_unattended")),
            "exact": with_calls.exact if with_calls.verdict in ("proved", "gated") else None,
            "guess": with_calls.guess or None,
        },
        "assumptions": [assumption._asdict() for assumption in graph.assumptions],
        "max_runs": graph.max_runs or None,
        "max_runs_exact": graph.max_runs_exact if graph.max_runs else None,
        "policies": [policy._asdict() for policy in graph.policies],
        **graph.details,
    }
