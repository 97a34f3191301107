"""Schema validation. A key or step type that is no near miss of a known one is unsupported, not invalid."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from graphlint.dialects import load_builtin_schema
from graphlint.model import Problem, Scope
from graphlint.source import Place, SchemaViolation, find_closest_match, find_schema_violations, quote_value

from ..model import LIMIT_KEYS, STEP_TYPES, UnknownString, WorkflowDefinition

LIST_ITEM = "[]"  # in the path of a schema
# Keys of newer releases that change the control flow. They are never taken for typos.
_UNMODELED_KEYS = ("on_failure", "with")
_CONTROL_KEYS = ("failure_mode", "allow_abort", "status", "output_type")


def report_unsupported(workflow: WorkflowDefinition, position: Place, construct: str) -> None:
    message = f"this version of graphlint does not know {construct}, so the verdict is unknown"
    help = "upgrade graphlint if your Conductor release supports it; otherwise remove it"
    workflow.unsupported.append(Problem(position, message, help))
    workflow.is_partial = True


def validate_workflow(workflow: WorkflowDefinition, scope: Scope) -> None:
    """Report violations of the schema to `scope`, and unsupported constructs to `workflow`."""
    skipped_paths = {value.path for value in _report_unsupported_steps(workflow)}
    for violation in find_schema_violations(workflow.root, load_builtin_schema("conductor")):
        value = violation.place
        if any(value.path[:length] in skipped_paths for length in range(len(value.path) + 1)):
            continue
        if violation.keyword != "additionalProperties":
            if not isinstance(value.value, UnknownString):
                scope.schema_violations.append(violation)
        elif _is_unsupported_key(violation):
            report_unsupported(workflow, value, f"the key {quote_value(value.key)}")
        else:
            scope.schema_violations.append(violation)
    _check_ignored_keys(workflow, scope)
    _report_unknown_settings(workflow)
    servers = workflow.header["runtime"]["mcp_servers"]
    for step in workflow.iter_steps():
        server = step.definition["server"]
        if step.kind == "mcp" and type(server.value) is str and not servers.text:
            help = "declare it under 'workflow.runtime.mcp_servers'"
            names = [name for name, _ in servers.entries()]
            scope.refer(server.value, server, names, "MCP server", refused=False, effect="so the step fails", help=help)


def _report_unsupported_steps(workflow: WorkflowDefinition) -> Iterator[Place]:
    """Report each unsupported step type and gate timeout, and yield the values that the schema cannot describe."""
    for step in workflow.iter_steps():
        step_type, timeout = step.definition["type"], step.definition["timeout"]
        if step.kind == "unknown" and type(step_type.value) is str:
            # `parallel` and `for_each` are known, and belong in lists of their own.
            if not find_closest_match(step_type.value, (*STEP_TYPES, "parallel", "for_each")):
                report_unsupported(workflow, step_type, f"the step type {quote_value(step_type.value)}")
                yield step.definition
        elif step.is_interactive and isinstance(timeout.value, dict):
            report_unsupported(workflow, timeout.at_key(), f"'timeout' on a {quote_value(step.kind)} step")
            yield timeout


def _report_unknown_settings(workflow: WorkflowDefinition) -> None:
    """Make the verdict unknown if a setting that selects the possible runs is in the environment or an unread file."""
    context = workflow.header["context"]
    values = [context, context["mode"]]
    for stage in workflow.stages.values():
        definition = stage.definition
        values += [definition[key] for key in _CONTROL_KEYS if key in definition.value]
        if stage.kind == "human_gate":
            values += [option["value"] for option in definition["options"]]
    for value in values:
        if isinstance(value.value, UnknownString):
            message = f"the value of {quote_value(value.key)} is not in the project, so the verdict is unknown"
            workflow.unknown_settings.append(Problem(value, message, "write the value, or give the variable a default"))
            workflow.is_partial = True


def _is_unsupported_key(violation: SchemaViolation) -> bool:
    """A key that the schema has elsewhere is misplaced, and one that resembles a valid key is a typo."""
    key = violation.place.key
    return key in _UNMODELED_KEYS or not (violation.intended_key or key in collect_key_locations())


@cache
def collect_key_locations() -> Mapping[str, list[tuple[str, ...]]]:
    """Return, for each key of the schema, the paths of the mappings that allow it, outermost first."""
    locations: dict[str, list[tuple[str, ...]]] = {}
    queue: list[tuple[tuple[str, ...], Any]] = [((), load_builtin_schema("conductor").schema)]
    for path, schema in queue:
        # Hooks have the names that new step keys tend to get, such as `on_error`.
        if isinstance(schema, dict) and path[-1:] != ("hooks",):
            for key, child in schema.get("properties", {}).items():
                locations.setdefault(key, []).append(path)
                queue.append(((*path, key), child))
            queue += [((*path, LIST_ITEM), schema.get("items")), ((*path, "NAME"), schema.get("additionalProperties"))]
    return locations


def _check_ignored_keys(workflow: WorkflowDefinition, scope: Scope) -> None:
    """Register the mappings in which the runtime silently ignores unknown keys."""
    header, root_schemas = workflow.header, load_builtin_schema("conductor").schema["properties"]
    header_schemas, step_schemas = root_schemas["workflow"]["properties"], root_schemas["agents"]["items"]["properties"]
    effect = "so it is ignored"
    if not workflow.limit_value.exists:
        effect += f" and the limit stays at {workflow.limit}"
    scope.expect_keys(header["limits"], LIMIT_KEYS, near_only=False, effect=effect)
    # `misplaced-limit` reports a limit under `runtime`.
    scope.expect_keys(header["runtime"], [*header_schemas["runtime"]["properties"], *LIMIT_KEYS])
    for key in ("context", "hooks", "cost"):
        scope.expect_keys(header[key], header_schemas[key]["properties"])
    for _, declaration in header["input"].entries():
        scope.expect_keys(declaration, header_schemas["input"]["additionalProperties"]["properties"])
    for step in workflow.iter_steps():
        for key in ("retry", "dialog"):
            scope.expect_keys(step.definition[key], step_schemas[key]["properties"])
        for option in step.definition["options"]:
            if all(option[key].exists for key in ("label", "value", "route")):
                scope.expect_keys(option, step_schemas["options"]["items"]["properties"])
