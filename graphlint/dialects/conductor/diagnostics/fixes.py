"""Fixes that change the routes or the limit. All of them change what a run does, so none is safe."""

import json
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from graphlint.model import File, Fix, Scope
from graphlint.source import Document, Edit, quote_value
lazy from graphlint.source.editing import append_item, replace_value

from ..lowering.blocks import LoweredWorkflow
from ..model import MAX_LIMIT, ExpandedDocument, Route, Stage, WorkflowDefinition
from ..parser.workflow import parse_workflow
from ..proof.subworkflows import collect_external_facts
from ..proof.verdict import analyze_workflow, compute_sufficient_limit
lazy from . import edits

SUGGESTED_RUN_COUNT = 3
FAILING_EXIT = "a 'terminate' step with 'status: failed'"
_MAX_FIXES = 3  # for one rule in one pass, because the edits of each need an analysis of the fixed workflow

type _Routes = list[dict[str, Any]]


def build_limit_fix(workflow: WorkflowDefinition, limit: int) -> Fix | None:
    edit = _set_limit(workflow, limit)
    return edit and Fix(f"set 'max_iterations' to {limit}", lambda: [edit], safe=False)


def _set_limit(workflow: WorkflowDefinition, limit: int) -> Edit | None:
    value, limits = workflow.limit_value, workflow.header["limits"]
    if limit > MAX_LIMIT:
        return None
    if value.exists:
        return replace_value(value, limit) if type(value.value) is int and edits.is_editable(value) else None
    if not limits.exists and edits.is_editable(workflow.header):
        return edits.add_entry(workflow.header, "limits", {"max_iterations": limit})
    if isinstance(limits.value, dict) and limits.value and edits.is_editable(limits):
        return edits.add_entry(limits, "max_iterations", limit)
    return None


def format_run_count(stage_name: str, is_template: bool = True) -> str:
    return f"context{'.' if is_template else '_'}history.count({stage_name!r})"


class FailingExitFixes:
    """Builds fixes that route to a new failing `terminate` step, and raise the limit if the new runs need that."""

    def __init__(self, file: File, lowered: LoweredWorkflow) -> None:
        self._file, self._lowered, self._workflow = file, lowered, lowered.workflow
        self._fix_count = 0

    def bound_route(self, stage: Stage, route: Route) -> Fix | None:
        """Bound the loop that `route` closes. At the bound the run fails, and never falls through to a later route."""
        if not route.is_list_item or route.target is None or not edits.is_editable(route.definition):
            return None
        exit_route, index = {"to": self._choose_exit_name(stage)}, int(route.definition.key)
        reason = f"The bound of {SUGGESTED_RUN_COUNT} runs of {route.target} was reached."
        title = f"fail after {SUGGESTED_RUN_COUNT} runs of {quote_value(route.target)}"
        if route.when is None:
            if route is not stage.routes[-1] or route.definition["when"].exists:
                return None
            when = f"{{{{ {format_run_count(route.target)} < {SUGGESTED_RUN_COUNT} }}}}"
            routes = [*stage.definition["routes"].value[:index], {**route.definition.value, "when": when}, exit_route]
            return self._build_fix(title, stage, reason, routes, lambda: _close_routes(stage, route, when, exit_route))
        # A copy of a condition with a failing read would be a second finding.
        transition = self._lowered.blocks[stage.id].transitions[stage.routes.index(route)]
        if transition.guard_assertions or not (exit_condition := self._build_exit_condition(route)):
            return None
        exit_route["when"] = exit_condition
        routes = list(stage.definition["routes"].value)
        routes.insert(index, exit_route)
        return self._build_fix(title, stage, reason, routes, lambda: [edits.insert_item(route.definition, exit_route)])

    def _build_exit_condition(self, route: Route) -> str | None:
        """The count comes first, so that at the bound `and` yields exactly what the condition of `route` does."""
        when = route.definition["when"]
        if type(when.value) is not str or when.path in self._lowered.defective_paths:
            return None
        is_template = "{{" in when.value
        expression = edits.extract_expression(when.value) if is_template else when.value.strip()
        if expression is None:
            return None
        condition = f"{format_run_count(str(route.target), is_template)} >= {SUGGESTED_RUN_COUNT} and ({expression})"
        return f"{{{{ {condition} }}}}" if is_template else condition

    def append_exit(self, stage: Stage) -> Fix | None:
        """Add a catch-all route to `stage`."""
        routes, exit_route = stage.definition["routes"], {"to": self._choose_exit_name(stage)}
        reason, new_routes = _describe_exhaustion(stage), [*routes.value, exit_route]
        title = "add a last route that fails the run"
        return self._build_fix(title, stage, reason, new_routes, lambda: [append_item(routes, exit_route)])

    def redirect_route(self, stage: Stage, route: Route) -> Fix | None:
        name, routes = self._choose_exit_name(stage), list(stage.definition["routes"].value)
        if not edits.is_editable_string(route.to) or route.definition["output"].exists:
            return None
        routes[int(route.definition.key)] = {**route.definition.value, "to": name}
        title = "make this route fail the run"
        return self._build_fix(
            title, stage, _describe_exhaustion(stage), routes, lambda: [replace_value(route.to, name)]
        )

    def _choose_exit_name(self, stage: Stage) -> str:
        name = "give_up"
        while name in self._workflow.stages:
            name += f"_{stage.name}"
        return name

    def _build_fix(
        self, title: str, stage: Stage, reason: str, routes: _Routes, edit_routes: Callable[[], list[Edit]]
    ) -> Fix | None:
        """`edit_routes` returns the edits after which `stage` has `routes`."""
        workflow, steps = self._workflow, self._workflow.root["agents"]
        is_editable = edits.is_editable(steps) and edits.is_editable(stage.definition["routes"])
        if workflow.is_partial or not is_editable or self._fix_count == _MAX_FIXES:
            return None
        self._fix_count += 1
        step: dict[str, Any] = {"name": self._choose_exit_name(stage), "type": "terminate", "status": "failed"}
        step["reason"] = reason
        if workflow.root["output"].value:
            # The top-level `output` would be rendered too, and may read steps that have not run.
            step["output_template"] = {"error": reason}

        def build_edits() -> list[Edit]:
            limit = self._compute_limit(stage, routes, step)
            limit_edit = _set_limit(workflow, limit) if limit > workflow.limit else None
            return [*edit_routes(), append_item(steps, step), *filter(None, [limit_edit]), _claim_steps(workflow)]

        return Fix(title, build_edits, safe=False)

    def _compute_limit(self, stage: Stage, routes: _Routes, step: dict[str, Any]) -> int:
        root = self._workflow.root
        data, (list_key, index) = deepcopy(root.value), stage.definition.path
        data[list_key][index]["routes"] = routes
        data["agents"].append(step)
        document = Document(root.document.source, data, lambda: root.mark)
        workflow = parse_workflow(self._file, ExpandedDocument(document.root, [], [], {}), Scope())
        analysis = analyze_workflow(LoweredWorkflow(workflow, collect_external_facts(self._file, workflow)))
        return (analysis and compute_sufficient_limit(analysis)) or 0


def _describe_exhaustion(stage: Stage) -> str:
    return f"The step {stage.name} did not pass within its bound."


def _claim_steps(workflow: WorkflowDefinition) -> Edit:
    """Return an edit that changes nothing. Two fixes that share it overlap, so they are applied in separate passes."""
    key = workflow.root["agents"].at_key().span()
    return Edit(key, key.text)


def _close_routes(stage: Stage, route: Route, when: str, exit_route: dict[str, str]) -> list[Edit]:
    definition = route.definition
    if edits.is_block(definition):
        condition_edit = edits.append_lines(definition, f"when: {json.dumps(when, ensure_ascii=False)}")
    else:
        condition_edit = edits.add_entry(definition, "when", when)
    return [condition_edit, append_item(stage.definition["routes"], exit_route)]
