"""The types of inputs and of stage outputs: a declared schema, or the fixed structure of a step type."""

from collections.abc import Collection, Mapping

from graphlint.analysis.representatives import MAX_STRING_LENGTH
from graphlint.analysis.value_types import (
    COMPUTED,
    NATURAL_NUMBER,
    PYTHON_TYPES,
    STRING,
    ExtraFields,
    ValueType,
    make_record_type,
)
from graphlint.source import Place

from ..model import GATE_INPUT, Stage, UnknownString, parse_boolean

BOUND_KEYS: Mapping[str, tuple[str, ...]] = {
    "string": ("minLength", "maxLength"),
    "number": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
}
_SET_OUTPUT_KINDS = {"string": "string", "number": "number", "integer": "number", "boolean": "boolean", "list": "array"}
_COMPUTED_OBJECT = ValueType("object", is_independent=False)


def parse_field_type(schema: Place, extra_fields: ExtraFields = "undeclared") -> ValueType:
    """Return the type that `schema`, one field of an `output`, declares."""
    kind = schema["type"].text or ""
    if kind not in PYTHON_TYPES:
        return COMPUTED
    # An unknown value is not true, which is the wider type for `required` only.
    is_nullable = parse_boolean(schema["nullable"]) or isinstance(schema["nullable"].value, UnknownString)
    is_optional = not parse_boolean(schema["required"], True)
    minimum, maximum = [_parse_bound(schema[key]) for key in BOUND_KEYS.get(kind, ())] or (None, None)
    if kind == "string" and minimum and minimum > MAX_STRING_LENGTH:
        return ValueType(kind, is_nullable=is_nullable, is_optional=is_optional, is_independent=False)
    value_type = ValueType(kind, minimum=minimum, maximum=maximum)
    fields = {name: parse_field_type(field, extra_fields) for name, field in schema["properties"].entries()}
    if fields and kind == "object":
        value_type = make_record_type(fields, extra_fields)
    enum = [item.value for item in schema["enum"]]
    is_enum_known = all(isinstance(item, (str, int, float)) and not isinstance(item, UnknownString) for item in enum)
    return value_type._replace(
        enum=tuple(enum) if enum and is_enum_known else None,
        is_nullable=is_nullable,
        is_optional=is_optional,
        item_type=parse_field_type(schema["items"], extra_fields) if schema["items"].exists else None,
        is_independent=is_enum_known and (bool(enum) or schema["pattern"].value is None),
    )


def _parse_bound(bound: Place) -> float | None:
    return bound.value if isinstance(bound.value, (int, float)) and abs(bound.value) < 1e300 else None


def parse_input_type(declaration: Place) -> ValueType:
    """The runtime does not check an input, and ignores every key that would narrow its type."""
    kind = declaration["type"].text
    return ValueType(kind, is_enforced=False) if kind in PYTHON_TYPES else COMPUTED


def build_step_type(step: Stage, result_keys: Collection[str] | None) -> ValueType:
    """Return the type of the output of `step`. `result_keys` are those of the workflow that it calls, if known."""
    definition = step.definition
    extra_fields: ExtraFields = "undeclared" if step.kind == "agent" else "open"
    fields = {
        name: parse_field_type(schema, extra_fields)._replace(is_optional=False)
        for name, schema in definition["output"].entries()
    }
    match step.kind:
        case "agent":
            return make_record_type(fields, "undeclared" if fields else "open")
        case "script":
            exit_code = ValueType("number", is_integer=True)
            return make_record_type({"stdout": STRING, "stderr": STRING, "exit_code": exit_code, **fields}, "open")
        case "mcp":
            envelope = {"content": ValueType("array"), "structured": ValueType(), "is_error": ValueType("boolean")}
            return make_record_type({**envelope, **fields}, "open")
        case "set" if isinstance(keys := definition["values"].value, dict):
            return make_record_type({key: fields.get(key, COMPUTED)._replace(is_independent=False) for key in keys})
        case "set":
            return ValueType(_SET_OUTPUT_KINDS.get(definition["output_type"].text or ""), is_independent=False)
        case "wait":
            return make_record_type({"waited_seconds": ValueType("number", minimum=0, is_independent=False)})
        case "human_gate":
            values = tuple(dict.fromkeys(route.answer[1] for route in step.routes if route.answer))
            is_known = not any(isinstance(option["value"].value, UnknownString) for option in definition["options"])
            selected = ValueType("string", values if values and is_known else None)
            return make_record_type({"selected": selected, GATE_INPUT: ValueType("object")})
        case "questions":
            return _build_questions_type(step)
        case "terminate":
            return make_record_type(dict.fromkeys(("status", "reason", "terminated_by"), STRING))
        case "workflow" if result_keys is not None:
            return make_record_type(dict.fromkeys(sorted(result_keys), COMPUTED))
    return _COMPUTED_OBJECT


def _build_questions_type(step: Stage) -> ValueType:
    outcomes = ["completed", "skipped_remaining"]
    if any(route.answer for route in step.routes):
        outcomes.append("aborted")
    fields = {
        "answers": _COMPUTED_OBJECT,
        "items": ValueType("array", is_independent=False),
        "transcript": STRING,
        **dict.fromkeys(("answered_count", "skipped_count"), NATURAL_NUMBER._replace(is_independent=False)),
        "answered_any": ValueType("boolean"),
        "outcome": ValueType("string", tuple(outcomes)),
    }
    return make_record_type(fields)


def build_group_type(group: Stage, member_types: Mapping[str, ValueType]) -> ValueType:
    can_fail = group.continues_on_error
    if group.kind == "for_each":
        outputs = ValueType("object" if group.definition["key_by"].text else "array", is_independent=False)
        errors = ValueType("object", maximum=None if can_fail else 0)
        return make_record_type({"type": STRING, "outputs": outputs, "errors": errors, "count": NATURAL_NUMBER})
    outputs = make_record_type({name: member._replace(is_optional=can_fail) for name, member in member_types.items()})
    error_types = dict.fromkeys(member_types if can_fail else (), ValueType("object", is_optional=True))
    errors = ValueType("object", fields=error_types, maximum=max(len(error_types) - 1, 0))
    return make_record_type({"type": STRING, "outputs": outputs._replace(is_independent=False), "errors": errors})
