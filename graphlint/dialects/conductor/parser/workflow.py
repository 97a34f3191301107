"""The stages, routes and sub-workflow calls of a workflow, as far as they can be read."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from graphlint.model import File, FileAccessError, Scope
from graphlint.source import Place, Source, find_closest_match, find_directives, quote_value

from ..model import (
    CALL_FAILS,
    DEFAULT_LIMIT,
    END,
    ERROR_OUTCOMES,
    MAX_LIMIT,
    STEP_TYPES,
    ExpandedDocument,
    Route,
    Stage,
    SubworkflowCall,
    UnknownString,
    WorkflowDefinition,
    get_known_string,
    parse_boolean,
    parse_integer,
)
from .validation import report_unsupported, validate_workflow

_ASSUMPTION = re.compile(r"assume at most (\d{1,6}) rounds?\b.*")


def parse_workflow(file: File, document: ExpandedDocument, scope: Scope) -> WorkflowDefinition:
    """Parse the `document` of `file`, and report schema violations and unknown or duplicate names to `scope`."""
    workflow = WorkflowDefinition(document.root, *_parse_limit(document.root["workflow"]["limits"]))
    parser = _StageParser(workflow, scope)
    parser.parse_stages()
    parser.parse_routes()
    _attach_comments(workflow, document.sources)
    validate_workflow(workflow, scope)
    for stage in workflow.stages.values():
        step = stage.members[0] if stage.kind == "for_each" else stage
        if step.kind == "workflow" and step.definition["workflow"].text:
            workflow.calls.append(_resolve_call(file, stage, step))
    return workflow


def _parse_limit(limits: Place) -> tuple[int, bool]:
    """Return `max_iterations`, and whether it is known. An unknown limit is the highest that the runtime accepts."""
    if not limits["max_iterations"].exists and not isinstance(limits.value, str):
        return DEFAULT_LIMIT, True
    limit = parse_integer(limits["max_iterations"])
    return (limit, True) if limit is not None and 1 <= limit <= MAX_LIMIT else (MAX_LIMIT, False)


class _StageParser:
    def __init__(self, workflow: WorkflowDefinition, scope: Scope) -> None:
        self._workflow = workflow
        self._scope = scope
        self._target_names: dict[str, None] = {}

    def _list_mappings(self, sequence: Place) -> list[Place]:
        mappings = [item for item in sequence if isinstance(item.value, dict)]
        is_complete = isinstance(sequence.value, list) and len(mappings) == len(sequence.value)
        self._workflow.is_partial |= sequence.value is not None and not is_complete
        return mappings

    def parse_stages(self) -> None:
        workflow, stages = self._workflow, list[Stage]()
        for key in ("agents", "parallel", "for_each"):
            for definition in self._list_mappings(workflow.root[key]):
                name = get_known_string(definition["name"])
                if name is None:
                    workflow.is_partial = True
                else:
                    stages.append(Stage(name, name, _get_step_type(definition) if key == "agents" else key, definition))
        workflow.has_unread_stages = workflow.is_partial or not stages
        declarations = [(stage.name, stage.definition["name"]) for stage in stages]
        self._scope.declare("name", declarations, refused=False, effect="so a route to it is ambiguous")
        group_names = {stage.name for stage in stages if stage.is_group}
        steps = {stage.name: stage for stage in reversed(stages) if not stage.is_group}
        for stage in stages:
            if stage.name in group_names and not stage.is_group:
                stage.id = _get_shadowed_id(stage.name)
            workflow.stages.setdefault(stage.id, stage)
            if stage.kind == "for_each":
                body = stage.definition["agent"]
                stage.members = [Stage(stage.id, body["name"].text or "", _get_step_type(body), body)]
            elif stage.kind == "parallel":
                self._parse_members(stage, steps)
            workflow.is_partial |= stage.kind == "unknown"
        body_counts = Counter(stage.members[0].name for stage in stages if stage.kind == "for_each")
        for group in workflow.stages.values():
            if group.kind == "parallel":
                workflow.parallel_groups.update((member.id, group) for member in group.members)
            elif group.kind == "for_each":
                name = group.members[0].name
                is_unique = name and body_counts[name] == 1 and name not in workflow.stages
                group.body_id = name if is_unique else f"{name or 'body'} (in {group.id})"

    def _parse_members(self, group: Stage, steps: dict[str, Stage]) -> None:
        names = group.definition["agents"]
        for name in names.list_strings():
            if name.value in steps:
                group.members.append(steps[name.value])
            elif get_known_string(name) and not self._workflow.has_unread_stages:
                self._scope.refer(name.value, name, steps, "step")
        if not isinstance(names.value, list) or len(group.members) != len(names.value):
            self._workflow.is_partial = True

    def parse_routes(self) -> None:
        workflow = self._workflow
        self._target_names = dict.fromkeys((*(stage.name for stage in workflow.stages.values()), END))
        for stage in workflow.stages.values():
            stage.routes = list(self._parse_stage_routes(stage))
            _assign_labels(stage)
        workflow.entry = self._resolve_target(workflow.header["entry_point"], workflow.stages)

    def _resolve_target(self, reference: Place, names: Collection[str], is_refused: bool = True) -> str | None:
        name = get_known_string(reference)
        if name in names:
            return name
        if name and name.startswith("$") and not find_closest_match(name, names):
            report_unsupported(self._workflow, reference, f"the target {quote_value(name)}")
        elif name and not self._workflow.has_unread_stages:
            effect = "" if is_refused else "so the run fails when this is chosen"
            self._scope.refer(name, reference, names, "step or group", refused=is_refused, effect=effect)
        self._workflow.is_partial |= is_refused or not name
        return None

    def _parse_stage_routes(self, stage: Stage) -> Iterator[Route]:
        definition = stage.definition
        routes = [self._parse_route(item, stage) for item in self._list_mappings(definition["routes"])]
        if stage.kind == "human_gate" and (options := self._parse_options(definition["options"])):
            yield from options
            return
        if stage.kind == "questions" and parse_boolean(definition["allow_abort"]):
            to = definition["abort_route"]
            target = END if to.value is None else self._resolve_target(to, self._target_names, is_refused=False)
            yield Route(to if to.exists else definition["allow_abort"], to, target, answer=("outcome", "aborted"))
        if routes and stage.kind != "terminate":
            yield from routes
        else:
            yield Route(definition["name"], definition["name"], END, is_explicit=False)

    def _parse_options(self, sequence: Place) -> list[Route]:
        options = self._list_mappings(sequence)
        self._workflow.is_partial |= not options or any(option["value"].text is None for option in options)
        values = [(option["value"].value, option["value"]) for option in options if option["value"].text]
        self._scope.declare("option value", values, refused=False, effect="so the later option is never taken")
        routes = []
        for option in options:
            target = self._resolve_target(option["route"], self._target_names, is_refused=False)
            routes.append(Route(option, option["route"], target, answer=("selected", str(option["value"].value))))
        return routes

    def _parse_route(self, definition: Place, stage: Stage) -> Route:
        target = self._resolve_target(definition["to"], self._target_names)
        # The runtime executes a group and then the step of the same name, whatever the group's route says.
        if stage.is_group and target not in (END, None) and _get_shadowed_id(stage.name) in self._workflow.stages:
            target = _get_shadowed_id(stage.name)
        when = definition["when"]
        if when.value is None and definition.value.keys() - {"to", "when", "output"}:
            # The unknown key may be a misspelled condition.
            when = Place(definition.document, definition, "when", UnknownString("?"))
        return Route(definition, definition["to"], target, None if when.value is None else when)


def _get_step_type(definition: Place) -> str:
    step_type = definition["type"].value
    if step_type is None:
        return "agent"
    return step_type if step_type in STEP_TYPES else "unknown"


def _get_shadowed_id(name: str) -> str:
    """Return the id of a step that has the same `name` as a group."""
    return f"{name} (step)"


def _assign_labels(stage: Stage) -> None:
    """Label each route by its answer, or else by its target. A single unconditional route has no label."""
    use_counts = dict.fromkeys((*ERROR_OUTCOMES, CALL_FAILS), 1)
    for route in stage.routes:
        base_label = route.answer[1] if route.answer else route.target or route.to.text or "?"
        if len(stage.routes) > 1 or route.when or route.answer:
            label = base_label
            while label in use_counts:
                use_counts[base_label] += 1
                label = f"{base_label}#{use_counts[base_label]}"
            use_counts[label], route.label = 1, label
        route.counter = f"{stage.id} -> {route.label or base_label}"


def _attach_comments(workflow: WorkflowDefinition, sources: list[Source]) -> None:
    comments = [
        comment for source in sources for comment in find_directives(source) if comment[0].text.startswith("assum")
    ]
    if not comments:
        return
    routes_by_line: dict[tuple[Source, int], list[Route]] = {}
    for route in (route for stage in workflow.stages.values() for route in stage.routes if route.is_explicit):
        mark = route.definition.mark
        for line in range(mark.source.get_position(mark.start)[0], mark.source.get_position(mark.end)[0] + 1):
            routes_by_line.setdefault((mark.source, line), []).append(route)
    for span, line in comments:
        match, routes = _ASSUMPTION.fullmatch(span.text), routes_by_line.get((span.source, line), [])
        # Aliases give several routes with one position.
        if match and len({route.definition.mark.start for route in routes}) == 1:
            for route in routes:
                route.max_uses, route.comment = int(match[1]), span
        else:
            workflow.unattached_comments.append((span, bool(match)))


def _resolve_call(file: File, stage: Stage, step: Stage) -> SubworkflowCall:
    name = step.definition["workflow"].value
    if isinstance(name, UnknownString):
        return SubworkflowCall(stage, step, name, None, "depends on the environment")
    try:
        return SubworkflowCall(stage, step, name, file.follow(name))
    except FileAccessError as error:
        is_path = name.lower().endswith((".yaml", ".yml")) or name.startswith((".", "/"))
        if error.missing and ("@" in name or "#" in name or not is_path):
            return SubworkflowCall(stage, step, name, None, "is in a registry")
        return SubworkflowCall(stage, step, name, None, str(error), error.missing)
