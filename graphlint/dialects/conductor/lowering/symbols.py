"""Name resolution: what a path in a template refers to, and whether it is visible where it is read."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from graphlint.analysis.control_flow import ControlFlowGraph
from graphlint.analysis.expressions import FALSE, TRUE, CounterIsPositive, Expression, PreviousLocationIn
from graphlint.analysis.value_types import (
    ANY,
    COMPUTED,
    NATURAL_NUMBER,
    STRING,
    ExtraFields,
    ValueType,
    make_record_type,
)
from graphlint.source import format_list, quote_value, suggest_name

from ..model import GATE_INPUT, Stage, WorkflowDefinition, get_known_string, get_run_counter
from ..syntax.nodes import Invalid, Path, PathRead, format_path
from .output_types import build_group_type, build_step_type, parse_input_type
lazy from ..syntax.jinja import parse_template

ADD_BRACES_HELP = "put the whole condition between {{ and }}"
_STEPS_SEEING_ALL_INPUTS = ("script", "set", "wait", "workflow", "mcp")
_CONTEXT_FIELDS = {"iteration": NATURAL_NUMBER, "history": ValueType("array")}
_PYTHON_CONSTANTS = {"true": "True", "false": "False", "null": "None", "none": "None"}
_DICT_METHODS = {name for name in dir(dict) if not name.startswith("_")}
_RAW_OUTPUT_KEYS = ("result", "text", "response")  # providers store an unparsed reply under one of these
_MAX_SUGGESTIONS = 50


class RenderContext(NamedTuple):
    """Where a template is rendered."""

    stage: Stage
    has_finished: bool = False  # `stage` has stored its output
    is_routing: bool = False  # `output` names that output
    step: Stage | None = None  # the step whose context mode restricts the visible names
    local_names: Collection[str] = ()


class ResolutionError(NamedTuple):
    """The first `prefix_length` keys of a path name nothing. Only `undefined` and `hidden` always fail."""

    prefix_length: int
    kind: Literal["undefined", "hidden", "undeclared-field", "undeclared-input", "schemaless"]
    message: str
    help: str


class SymbolTable:
    """`result_keys` gives the result keys of the sub-workflow that a step calls, where they are known."""

    def __init__(self, workflow: WorkflowDefinition, result_keys: Mapping[Stage, Collection[str] | None]) -> None:
        self.workflow = workflow
        stages = workflow.stages
        successors = {
            stage.id: list(dict.fromkeys(route.target for route in stage.routes if route.target in stages))
            for stage in stages.values()
        }
        self.control_flow = ControlFlowGraph(workflow.entry, successors)
        self.output_types: dict[str, ValueType] = {}  # by stage id
        self.root_types: dict[str, ValueType] = {}  # by top-level name
        self.writers: dict[str, frozenset[str]] = {}  # the ids of the stages that store each top-level name
        self._templates: dict[str, Expression] = {}
        self._suggestion_count = 0
        for stage in stages.values():
            self._declare_stage(stage, result_keys)
        inputs = {name: parse_input_type(declaration) for name, declaration in workflow.header["input"].entries()}
        workflow_fields = dict.fromkeys(("name", "dir", "file"), STRING)
        workflow_fields["generation"] = COMPUTED
        workflow_fields["input"] = make_record_type(inputs, "undeclared" if inputs else "open")
        for name, fields in (("workflow", workflow_fields), ("context", _CONTEXT_FIELDS)):
            # `reserved-name` reports a stage with this name, so both meanings resolve.
            self.root_types[name] = make_record_type({**self.root_types.get(name, ANY).fields, **fields})

    def _declare_stage(self, stage: Stage, result_keys: Mapping[Stage, Collection[str] | None]) -> None:
        if stage.is_group:
            member_types = {member.name: build_step_type(member, result_keys.get(member)) for member in stage.members}
            output_type = build_group_type(stage, member_types)
        else:
            output_type = build_step_type(stage, result_keys.get(stage))
        self.output_types[stage.id] = output_type
        if stage.name in self.root_types:
            self.root_types[stage.name] = ANY
        elif len(self.get_output_path(stage)) == 1:
            self.root_types[stage.name] = output_type
        else:
            # An unsupported construct may store further keys, as `on_failure` stores `error`.
            extra_fields: ExtraFields = "open" if self.workflow.unsupported else "closed"
            self.root_types[stage.name] = make_record_type({"output": output_type}, extra_fields)
        self.writers[stage.name] = self.writers.get(stage.name, frozenset()) | {stage.id}

    def parse_template(self, text: str) -> Expression:
        """Parse `text` once for this workflow. Raises `ParseError`."""
        if text not in self._templates:
            self._templates[text] = parse_template(text)
        return self._templates[text]

    def get_output_path(self, stage: Stage) -> Path:
        """The runtime exposes any output that has both `outputs` and `errors` without the key `output`."""
        is_group_like = {"outputs", "errors"} <= self.output_types[stage.id].fields.keys()
        return (stage.name,) if is_group_like else (stage.name, "output")

    def normalize_path(self, path: Path, context: RenderContext) -> Path:
        if path[0] == "output" and context.is_routing:
            return (*self.get_output_path(context.stage), *path[1:])
        return path

    def get_type(self, path: Path) -> ValueType:
        value_type = self.root_types.get(path[0], ANY)
        for key in path[1:]:
            value_type = value_type.fields.get(key, ANY if value_type.is_independent else COMPUTED)
        return value_type

    def build_presence_test(self, name: str, context: RenderContext) -> Expression:
        """Return an expression that is true if the top-level `name` is defined in `context`."""
        stage = context.stage
        if name in ("workflow", "context") or (context.has_finished and name == stage.name):
            return TRUE
        if context.step and self.workflow.context_mode == "last_only":
            predecessors = self.control_flow.predecessors[stage.id]
            if predecessors == [name] and stage.id != self.workflow.entry:
                return TRUE
            return FALSE if self.writers[name].isdisjoint(predecessors) else PreviousLocationIn(self.writers[name])
        if self.control_flow.strictly_dominates(name, stage.id):
            return TRUE
        return CounterIsPositive(get_run_counter(name))

    def find_error(self, path: Path, context: RenderContext) -> ResolutionError | None:
        if path[0] in context.local_names:
            return None
        full_path = self.normalize_path(path, context)
        error = (
            self._check_root(full_path, context)
            or self._check_fields(full_path)
            or self._check_visibility(full_path, context)
            or self._check_step_output(full_path)
        )
        return error and error._replace(prefix_length=error.prefix_length + len(path) - len(full_path))

    def _suggest_name(self, name: str, candidates: Collection[str], default_help: str) -> str:
        self._suggestion_count += 1
        if self._suggestion_count > _MAX_SUGGESTIONS:
            return default_help
        return suggest_name(name, candidates, default_help)

    def _check_root(self, path: Path, context: RenderContext) -> ResolutionError | None:
        name, workflow = path[0], self.workflow
        group = workflow.parallel_groups.get(name)
        if group and name != workflow.entry and not self.control_flow.predecessors[name]:
            message = (
                f"{quote_value(name)} is undefined: its output is stored "
                f"under the parallel group {quote_value(group.name)}"
            )
            help = f"write {quote_value(format_path((group.name, 'outputs', name, *path[2:])))}"
            if group is context.stage and not context.has_finished:
                help = "members start together; move this read to a step after the group"
            return ResolutionError(1, "undefined", message, help)
        if name in self.root_types or workflow.has_unread_stages:
            return None
        if context.is_routing and name in self.output_types[context.stage.id].fields:
            help = f"write {quote_value('output.' + name)}"
        elif name in self.get_type(("workflow", "input")).fields:
            help = f"write {quote_value('workflow.input.' + name)}"
        elif name == "null":
            help = "write 'none', as in 'is not none'"
        elif name == "output":
            help = "name the step, as in 'step.output'; 'output' alone is defined only in routes"
        else:
            help = self._suggest_name(name, self.root_types, "name a step, a group, 'workflow' or 'context'")
        return ResolutionError(1, "undefined", f"undefined name {quote_value(name)}", help)

    def _check_fields(self, path: Path) -> ResolutionError | None:
        value_type = self.root_types.get(path[0], ANY)
        for length, key in enumerate(path[1:], 2):
            if key not in value_type.fields:
                is_checked = value_type.kind == "object" and value_type.extra_fields != "open"
                return self._explain_missing_field(path, length, value_type) if is_checked else None
            value_type = value_type.fields[key]
        return None

    def _explain_missing_field(self, path: Path, length: int, parent_type: ValueType) -> ResolutionError:
        key, fields, parent = str(path[length - 1]), parent_type.fields, quote_value(format_path(path[: length - 1]))
        if path[:2] == ("workflow", "input"):
            help = self._suggest_name(key, fields, "declare it under 'workflow.input'")
            return ResolutionError(length, "undeclared-input", f"{quote_value(key)} is not a declared input", help)
        if parent_type.extra_fields == "undeclared":
            message = f"the schema of {parent} does not declare {quote_value(key)}, so the model may omit it"
            help = self._suggest_name(key, fields, "add it to the schema")
            return ResolutionError(length, "undeclared-field", message, help)
        help = self._suggest_name(key, fields, f"it has {format_list(fields) or 'no keys'}")
        if key in _DICT_METHODS:
            message = f"{parent} has no key {quote_value(key)}, so this reads the method of that name"
            return ResolutionError(length, "undeclared-field", message, help)
        if length == 2 and "output" in fields and key != "outputs":
            help = f"write {quote_value(format_path((path[0], 'output', *path[1:])))}"
        return ResolutionError(length, "undefined", f"{parent} has no key {quote_value(key)}", help)

    def _check_step_output(self, path: Path) -> ResolutionError | None:
        """Check the keys that the types leave open: those of an agent with no schema, and of a gate's text."""
        stages, length = self.workflow.stages, 3
        step = stages.get(path[0]) if len(path) > 2 else None
        if step and step.kind == "parallel" and path[1] == "outputs":
            step, length = stages.get(path[2]), 4
        if step is None or len(path) < length or self.workflow.unsupported:
            return None
        key = path[length - 1]
        if step.kind == "human_gate" and key == GATE_INPUT and len(path) > length:
            return self._check_gate_input(step, str(path[length]))
        if step.kind != "agent" or step.definition["output"].value or key in (*_RAW_OUTPUT_KEYS, *_DICT_METHODS):
            return None
        message = (
            f"{quote_value(step.name)} has no 'output' schema, so its reply is not parsed, "
            f"and it has no field {quote_value(key)}"
        )
        help = f"declare {quote_value(key)} in the 'output' of {quote_value(step.name)}, or read the text in 'result'"
        return ResolutionError(length, "schemaless", message, help)

    def _check_gate_input(self, gate: Stage, key: str) -> ResolutionError | None:
        values = [option["prompt_for"] for option in gate.definition["options"] if option["prompt_for"].text]
        names = [get_known_string(value) for value in values]
        if key in names or None in names or key in _DICT_METHODS or not gate.routes[0].answer:
            return None
        message = f"no option of {quote_value(gate.name)} has 'prompt_for: {key}', so this key is undefined"
        help = self._suggest_name(key, list(map(str, names)), "add that to each option that leads here")
        return ResolutionError(4, "undefined", message, help)

    def _check_visibility(self, path: Path, context: RenderContext) -> ResolutionError | None:
        step, mode = context.step, self.workflow.context_mode
        if step is None or path[0] == "context" or path[0] not in self.root_types:
            return None
        if mode == "last_only" and self.build_presence_test(path[0], context) is FALSE:
            message = f"the context mode 'last_only' hides {quote_value(path[0])}, which is never the previous step"
            help = "pass the value through the previous step, or use another mode"
            return ResolutionError(1, "hidden", message, help)
        return self._check_explicit_input(path, step, context) if mode == "explicit" else None

    def _check_explicit_input(self, path: Path, step: Stage, context: RenderContext) -> ResolutionError | None:
        is_input = path[0] == "workflow"
        if is_input and (step.kind in _STEPS_SEEING_ALL_INPUTS or path[1:2] != ("input",) or len(path) < 3):
            return None
        visible_length = 2 if is_input else 0
        for item in step.definition["input"].list_strings():
            key_pairs = enumerate(zip(self.parse_input_item(item.value), path, strict=False))
            common_length = next((index for index, (listed_key, key) in key_pairs if listed_key != key), None)
            if common_length is None:
                return None
            visible_length = max(visible_length, common_length)
        missing_item = f"{path[0]}.output" if len(path) == 1 else format_path(path[: max(visible_length + 1, 2)])
        if self.build_presence_test(path[0], context) is not TRUE:
            missing_item += "?"
        hidden_path = quote_value(format_path(path[: visible_length + 1]))
        message = f"the context mode 'explicit' hides {hidden_path}, which 'input' does not list"
        help = f"add {quote_value(missing_item)} to the 'input' of this step"
        return ResolutionError(visible_length + 1, "hidden", message, help)

    def parse_input_item(self, item: str) -> Path:
        """Return the path of an `item` of a step's `input` list, in which `.output` is optional."""
        name, *keys = item.rstrip("?").split(".")
        omits_output = "output" in self.root_types.get(name, ANY).fields and keys[:1] != ["output"]
        return (name, "output", *keys) if omits_output else (name, *keys)

    @cached_property
    def _flattened_names(self) -> dict[str, Path]:
        return {f"{name}_{key}": (name, key) for name, root in self.root_types.items() for key in root.fields}

    def resolve_bare_names(self, node: Expression, stage: Stage) -> Expression:
        """Rewrite the flattened names in a bare condition of `stage` to the paths that a template would use."""
        if not isinstance(node, PathRead):
            return node.replace_operands([self.resolve_bare_names(operand, stage) for operand in node.operands])
        name, *keys = node.path
        output_type = self.output_types[stage.id]
        if name in output_type.fields:
            return PathRead(("output", *node.path), node.line)
        if name == "output" and output_type.kind != "object":
            return node
        if name in self._flattened_names:
            return PathRead((*self._flattened_names[name], *keys), node.line)
        message = f"{quote_value(name)} is undefined in a condition without braces"
        if name in _PYTHON_CONSTANTS:
            return Invalid((), name, message, f"write {quote_value(_PYTHON_CONSTANTS[name])}", node.line)
        root_type = ANY if name == "output" else self.root_types.get(name)
        if root_type is not None and keys and (root_type is ANY or keys[0] in root_type.fields):
            return Invalid((), name, message, ADD_BRACES_HELP, node.line)
        return PathRead(("output", name.removeprefix("output_"), *keys), node.line)
