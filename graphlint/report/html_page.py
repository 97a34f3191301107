"""Renders one self-contained HTML page: the drawing, the verdict, the findings, and runs to step through."""

import base64
import hashlib
import json
from collections.abc import Sequence
from html import escape
from pathlib import Path

from graphlint.lint.results import Finding
from graphlint.lint.workflow import Workflow
from graphlint.model import Undecided
lazy from graphlint.estimate import Estimate

from .diagram import build_diagram
from .playback import record_runs
from .svg import render_svg
from .terminal import escape_text
from .text import MAX_FINDINGS_PER_FILE, describe_graph
lazy from .html_estimate import compute_node_shades, render_estimate_section

_ASSET_DIRECTORY = Path(__file__).parent / "assets"


def render_page(workflows: Sequence[Workflow]) -> str:
    style = _read_asset("page.css")
    script = _read_asset("viewport.js") + _read_asset("page.js")
    policy = f"default-src 'none'; style-src '{_hash_asset(style)}'; script-src '{_hash_asset(script)}'"
    options = "".join(f"<option>{_escape_html(workflow.name)}</option>" for workflow in workflows)
    navigation = f'<nav><select id="graph" aria-label="Graph">{options}</select></nav>' if len(workflows) > 1 else ""
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{_escape_html(workflows[0].name)} - graphlint</title>
<style>{style}</style>
<body>{navigation}
{"".join(map(_render_graph, workflows))}<script>{script}</script>
</html>
"""


def _read_asset(name: str) -> str:
    return (_ASSET_DIRECTORY / name).read_text("utf-8")


def _hash_asset(content: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}"


def _escape_html(value: object) -> str:
    return escape(escape_text(str(value)))


def _render_graph(workflow: Workflow) -> str:
    summary, diagram = workflow.build_result(), build_diagram(workflow)
    runs = list(record_runs(workflow, summary, diagram)) if workflow.runnable else []
    estimate = _estimate_workflow(workflow)
    run_data = json.dumps(runs).replace("<", "\\u003c")
    findings = [_render_finding(finding, element_id) for finding, element_id in diagram.findings]
    policies = [f"<li>{_escape_html(name)}: <b>{status}</b></li>" for name, status in summary.policies]
    assumptions = [
        f'<li><span class="position">line {assumption.line}</span> {_escape_html(assumption.message)}</li>'
        for assumption in summary.assumptions
    ]
    return f"""<main hidden>
<header><h1>{_escape_html(workflow.name)}</h1><span class="verdict {summary.verdict}">{summary.verdict}</span>
<span class="figures">{_escape_html(describe_graph(summary))}</span>
<span class="position">{_escape_html(summary.path)} &middot; {_escape_html(summary.dialect)}</span></header>
<div class="canvas" tabindex="0" role="group" aria-label="Drawing. Arrow keys pan, plus and minus zoom, 0 fits.">
{render_svg(diagram, compute_node_shades(estimate) if estimate else {})}
<div class="toolbar"><button class="zoom-out" aria-label="Zoom out" title="Zoom out (-)">&minus;</button>
<button class="zoom-in" aria-label="Zoom in" title="Zoom in (+)">+</button>
<button class="fit" title="Fit the whole graph (0)">Fit</button></div></div>
<aside>
{_render_list("Findings", findings)}
<section class="stepper" hidden><h2>Step through a run</h2>
<div class="controls"><select aria-label="Run"></select>
<button class="previous" aria-label="Previous step">&larr;</button>
<button class="next" aria-label="Next step">&rarr;</button>
</div>
<input type="range" min="0" value="0" aria-label="Step">
<p class="progress" aria-live="polite"></p><div class="counters"></div><ol class="steps"></ol></section>
{_render_list("Policies", policies) if policies else ""}
{render_estimate_section(estimate) if estimate else ""}
{_render_list("Assumptions", assumptions)}
</aside>
<script type="application/json">{run_data}</script>
</main>
"""


def _estimate_workflow(workflow: Workflow) -> Estimate | None:
    """Return the estimate if the settings state a probability or a cost, and the runs are known."""
    if not (workflow.settings.probabilities or workflow.settings.costs):
        return None
    try:
        return workflow.estimate(bounds=False)
    except Undecided:
        return None


def _render_list(title: str, items: list[str]) -> str:
    if len(items) > MAX_FINDINGS_PER_FILE:
        items = [*items[:MAX_FINDINGS_PER_FILE], f"<li>and {len(items) - MAX_FINDINGS_PER_FILE:,} more</li>"]
    return f"<section><h2>{title}</h2><ul>{''.join(items) or '<li>None.</li>'}</ul></section>"


def _render_finding(finding: Finding, element_id: str) -> str:
    return (
        f'<li><div class="finding {finding.severity}" role="button" tabindex="0" data-element="{element_id}">'
        f'<b>{finding.severity}[{_escape_html(finding.rule)}]</b> <span class="position">line {finding.line}</span>'
        f"<p>{_escape_html(finding.message)}</p>"
        f'<p class="help">{_escape_html(finding.help)}</p></div></li>'
    )
