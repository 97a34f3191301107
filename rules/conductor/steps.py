"""The keys that each step type requires and allows."""

import re
from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.conductor.graph import ConductorGraph
from graphlint.dialects.conductor.model import Stage, UnknownString, get_known_string, parse_boolean
from graphlint.source import Place, format_list, quote_value, suggest_name

# Keys, the step types that use them, and the step types on which Conductor ignores them.
_KEY_TABLE = (
    ("status output_template", "terminate", ""),
    ("stdin", "script", ""),
    ("questions source allow_back allow_skip allow_skip_all allow_abort abort_route", "questions", ""),
    ("value values output_type", "set", ""),
    ("input_mapping max_depth", "workflow", ""),
    ("server tool arguments", "mcp", ""),
    ("duration", "wait", ""),
    ("reason", "wait terminate", ""),
    ("dialog validator sandbox reasoning context_tier fusion_tier auto_tier skills plugins", "agent", ""),
    ("timeout_seconds output_mode session_key settings_dir", "agent", ""),
    ("working_dir", "agent script", ""),
    ("execution restart", "agent script mcp workflow", ""),
    ("prompt", "agent human_gate questions", ""),
    ("provider model tools", "agent", "human_gate"),
    ("system_prompt max_session_seconds max_agent_iterations retry", "agent", "human_gate questions"),
    ("options", "human_gate", "agent"),
    ("command", "script", "agent human_gate questions"),
    ("args env", "script", "agent human_gate questions workflow"),
    ("timeout", "script mcp", "agent human_gate questions workflow"),
    ("workflow", "workflow", "agent human_gate questions script"),
    ("output", "agent script set workflow mcp", "human_gate"),
    ("routes", "agent script set wait questions workflow mcp", "human_gate"),
)
_USING_TYPES = {key: types.split() for keys, types, _ in _KEY_TABLE for key in keys.split()}
_IGNORING_TYPES = {key: types.split() for keys, _, types in _KEY_TABLE for key in keys.split()}
_REQUIRED_KEYS = {
    "human_gate": ("prompt", "options"),
    "script": ("command",),
    "mcp": ("server", "tool"),
    "workflow": ("workflow",),
    "wait": ("duration",),
    "terminate": ("status", "reason"),
}
_EXCLUSIVE_KEYS = {"set": ("value", "values"), "questions": ("questions", "source")}
_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, None: 1}
_MAX_WAIT_SECONDS = 86_400
_DURATION = re.compile(r"(\d{1,30}(?:\.\d{1,30})?)\s{0,9}(ms|s|m|h)?")


def _is_nonempty(value: Place) -> bool:
    return value.value not in (None, "", [], {})


@rule("misplaced-key", "error", dialect="conductor", refuses=True)
def check_key_placement(graph: ConductorGraph) -> Iterator[Problem]:
    """A step has a key that belongs to another step type.

    Conductor refuses most of these. A step with no `type` is an agent, on which `command`, `options` and
    `workflow` are ignored instead. That is a warning, because the `type` is probably missing.
    """
    invalid_paths = {violation.place.path for violation in graph.schema_violations}
    for step in graph.definition.iter_steps():
        definition = step.definition
        keys = [key for key, value in definition.entries() if _is_nonempty(value) and value.path not in invalid_paths]
        foreign_keys = [key for key in keys if key in _USING_TYPES and step.kind not in _USING_TYPES[key]]
        refused_keys = [key for key in foreign_keys if step.kind not in _IGNORING_TYPES[key]]
        if step.kind == "unknown" or not foreign_keys:
            continue
        if not definition["type"].exists:
            key = (refused_keys or foreign_keys)[0]
            message = f"{quote_value(key)} is not a key of an agent, and a step with no 'type' is an agent"
            help = f"add 'type: {_USING_TYPES[key][0]}', or remove it"
            yield Problem(
                definition[key].at_key(), message, help, None if refused_keys else "warning", bool(refused_keys)
            )
            continue
        for key in refused_keys:
            help = f"remove it; it is for {format_list(_USING_TYPES[key], 'and')} steps"
            if key == "timeout_seconds" and step.kind in _USING_TYPES["timeout"]:
                help = "write 'timeout'"
            yield Problem(
                definition[key].at_key(),
                f"a step of type {quote_value(step.kind)} cannot have {quote_value(key)}",
                help,
            )


@rule("invalid-step", "error", dialect="conductor", refuses=True)
def check_required_keys(graph: ConductorGraph) -> Iterator[Problem]:
    """A step lacks a key that its type requires, or has two keys that exclude each other.

    A gate requires `prompt` and `options`, a `set` one of `value` and `values`, a `terminate` `status` and
    `reason`, an `mcp` step `server` and `tool`, and a `wait` a `duration` above 0 and of at most 24 hours.
    """
    misspelled_paths = {
        (*violation.place.path[:-1], violation.intended_key)
        for violation in graph.schema_violations
        if violation.intended_key
    }
    for step in graph.definition.iter_steps():
        definition, subject = step.definition, f"a step of type {quote_value(step.kind)}"
        for key in _REQUIRED_KEYS.get(step.kind, ()):
            if not _is_nonempty(definition[key]) and (*definition.path, key) not in misspelled_paths:
                yield Problem(definition["type"], f"{subject} needs {quote_value(key)}", "add it")
        if keys := _EXCLUSIVE_KEYS.get(step.kind):
            values = [definition[key] for key in keys]
            # An empty string is a valid `value`.
            count = sum(value.value is not None if step.kind == "set" else _is_nonempty(value) for value in values)
            if count == 2:
                yield Problem(values[1].at_key(), f"{subject} cannot have both {format_list(keys)}", "remove one")
            elif count == 0 and misspelled_paths.isdisjoint(value.path for value in values):
                yield Problem(definition["type"], f"{subject} needs {format_list(keys, 'or')}", "add one of them")
        yield from _check_key_combinations(step)


def _check_key_combinations(step: Stage) -> Iterator[Problem]:
    definition = step.definition
    if step.kind == "set" and _is_nonempty(definition["values"]) and _is_nonempty(definition["output_type"]):
        yield Problem(definition["output_type"].at_key(), "'output_type' requires 'value'", "remove it")
    if step.kind == "agent" and definition["output_mode"].value == "raw" and _is_nonempty(definition["output"]):
        yield Problem(definition["output_mode"], "a raw output cannot have a schema", "remove this, or remove 'output'")
    if (
        step.kind == "questions"
        and _is_nonempty(definition["abort_route"])
        and not parse_boolean(definition["allow_abort"])
        and not isinstance(definition["allow_abort"].value, UnknownString)
    ):
        yield Problem(
            definition["abort_route"].at_key(), "'abort_route' needs 'allow_abort'", "add 'allow_abort: true'"
        )
    for question in definition["questions"]:
        if not _is_nonempty(question["choices"]) and not parse_boolean(question["allow_free_text"], True):
            yield Problem(question["allow_free_text"], "this question cannot be answered", "give it 'choices'")
    if step.kind == "wait" and not _is_valid_duration(duration := definition["duration"]):
        help = "write a duration above 0 and up to 24 hours, such as 30, '500ms', '5m' or '1h'"
        yield Problem(duration, f"invalid duration {quote_value(duration.value)}", help)


def _is_valid_duration(duration: Place) -> bool:
    if type(duration.value) in (int, float):
        return bool(0 < duration.value <= _MAX_WAIT_SECONDS)
    if not (text := get_known_string(duration)) or "{{" in text:
        return True
    match = _DURATION.fullmatch(text.strip())
    return match is not None and 0 < float(match[1]) * _SECONDS_PER_UNIT[match[2]] <= _MAX_WAIT_SECONDS


@rule("invalid-member", "error", dialect="conductor", refuses=True)
def check_group_members(graph: ConductorGraph) -> Iterator[Problem]:
    """A step is not allowed in the group that contains it.

    A member of a parallel group is an agent, a `set` or an `mcp` step, and has no routes. The body of a for-each
    is not a `script`, `wait`, `terminate` or `questions` step, and does not have the name of a for-each group.
    `conductor validate` refuses all of these; `conductor run` refuses only the last.
    """
    stages = graph.definition.stages
    for group in stages.values():
        if group.kind == "for_each":
            body = group.members[0]
            if body.kind in ("script", "wait", "terminate", "questions"):
                message = f"the body of a for-each cannot be of type {quote_value(body.kind)}"
                help = "move it to a workflow of its own, and make the body a 'workflow' step"
                yield Problem(body.definition["type"], message, help, refused=False)
            if body.name in stages and stages[body.name].kind == "for_each":
                yield Problem(
                    body.definition["name"], "the body of a for-each has the name of a for-each group", "rename it"
                )
    for member_id, group in graph.definition.parallel_groups.items():
        member = stages[member_id]
        subject = f"{quote_value(member.name)} is in the parallel group {quote_value(group.name)}"
        if member.kind not in ("agent", "set", "mcp", "unknown"):
            message = f"{subject}, which cannot contain a step of type {quote_value(member.kind)}"
            yield Problem(member.definition["type"], message, "run it before or after the group", refused=False)
        elif _is_nonempty(routes := member.definition["routes"]):
            yield Problem(
                routes.at_key(), f"{subject}, so it cannot have routes", "move them to the group", refused=False
            )


@rule("undeclared-tool", "error", dialect="conductor")
def check_tool_declarations(graph: ConductorGraph) -> Iterator[Problem]:
    """A step lists a tool that the top-level `tools` does not, which `conductor validate` refuses."""
    tools = graph.definition.root["tools"]
    if tools.text or any(get_known_string(tool) is None for tool in tools.list_strings()):
        return
    declared_names = dict.fromkeys(tool.value for tool in tools.list_strings())
    undeclared: dict[str, Place] = {}
    for step in graph.definition.iter_steps():
        for tool in step.definition["tools"].list_strings() if step.kind == "agent" else ():
            if get_known_string(tool) and tool.value not in declared_names:
                undeclared.setdefault(tool.value, tool)
    if undeclared and not declared_names:
        help = f"add a top-level 'tools' that lists {format_list(undeclared, 'and', 20)}"
        yield Problem(next(iter(undeclared.values())), "steps use tools, and the workflow declares none", help)
        return
    for name, tool in undeclared.items():
        help = suggest_name(name, declared_names, "add it there")
        yield Problem(tool, f"the tool {quote_value(name)} is not in the top-level 'tools'", help)


@rule("reserved-name", "error", dialect="conductor")
def check_reserved_names(graph: ConductorGraph) -> Iterator[Problem]:
    """A step or group is named `context` or `workflow`. After it has run, its output shadows the built-in name."""
    for stage in graph.definition.stages.values():
        if stage.name in ("context", "workflow"):
            yield Problem(
                stage.definition["name"], f"this name shadows the built-in {quote_value(stage.name)}", "rename it"
            )


@rule("empty-questions", "note", dialect="conductor")
def check_question_sources(graph: ConductorGraph) -> Iterator[Problem]:
    """The `source` of a `questions` step can be empty, so the step is not a human gate.

    With an empty list Conductor asks nothing and continues, so the step does not end an unattended segment. It is
    a gate if the field has `minItems: 1`, or if every route to the step tests `questions | length > 0`.
    """
    for stage in graph.definition.stages.values():
        source = stage.definition["source"]
        if stage.kind == "questions" and source.text and not graph.lowered.blocks[stage.id].is_gate:
            message = f"{quote_value(source.text)} may be empty, so {quote_value(stage.name)} is not a human gate"
            yield Problem(source, message, "declare it as an 'array', and route here only if its '| length > 0'")


@rule("missing-prompt", "warning", dialect="conductor")
def check_agent_prompts(graph: ConductorGraph) -> Iterator[Problem]:
    """An agent has no `prompt`, so the model receives an empty user message.

    A `system_prompt` does not replace it: put the task and its inputs in `prompt`.
    """
    invalid_paths = {violation.place.path[:-1] for violation in graph.schema_violations}
    for step in graph.definition.iter_steps():
        definition, prompt = step.definition, step.definition["prompt"].value
        if step.kind != "agent" or not isinstance(prompt, str | None) or (prompt or "").strip():
            continue
        # Another rule reports a misspelled key, or a key that shows a missing `type`.
        has_foreign_key = any("agent" not in _USING_TYPES.get(key, ["agent"]) for key, _ in definition.entries())
        if definition["name"].text and not has_foreign_key and definition.path not in invalid_paths:
            message = f"the agent {quote_value(step.name)} has no 'prompt', so its user message is empty"
            has_system_prompt = _is_nonempty(definition["system_prompt"])
            help = "move the task from 'system_prompt' to 'prompt'" if has_system_prompt else "add a 'prompt'"
            yield Problem(definition["name"], message, help)
