"""Output schemas and declared inputs."""

from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.conductor.diagnostics import CONSTRAINT_TYPES, FIELD_TYPES, RANGE_KEYS, matches_field_type
from graphlint.dialects.conductor.graph import ConductorGraph
from graphlint.dialects.conductor.model import UnknownString, parse_boolean
from graphlint.source import Place, quote_value


@rule("invalid-declaration", "error", dialect="conductor", refuses=True)
def check_declarations(graph: ConductorGraph) -> Iterator[Problem]:
    """An output field or an input is inconsistent, so Conductor refuses the file.

    A constraint must match the field's type, as must each value of an `enum` and an input's `default`. Only a
    nested field can have `required: false`; at the root, write `nullable: true`.
    """
    for _, declaration in graph.definition.header["input"].entries():
        if declaration["default"].value is not None:
            yield from _check_value_type(declaration["default"], declaration["type"].text, "the default")
    for step in graph.definition.iter_steps():
        fields = [field for _, field in step.definition["output"].entries()]
        for field in fields:
            if not parse_boolean(field["required"], True) and not isinstance(field["required"].value, UnknownString):
                message = "a field at the root of an output cannot be optional"
                yield Problem(field["required"], message, "remove this, and write 'nullable: true'")
        while fields:
            field = fields.pop()
            if field["type"].text in FIELD_TYPES:
                yield from _check_constraints(field, field["type"].value)
                fields += [field["items"], *(child for _, child in field["properties"].entries())]


def _check_value_type(value: Place, kind: str | None, subject: str) -> Iterator[Problem]:
    if kind is None or kind not in FIELD_TYPES or isinstance(value.value, UnknownString):
        return
    if not matches_field_type(value.value, kind):
        help = "put it in quotes" if kind == "string" else "change the value or the type"
        if value.value is None:
            help = "remove it, and write 'nullable: true'"
        yield Problem(value, f"{subject} is not of type {quote_value(kind)}", help)


def _check_constraints(field: Place, kind: str) -> Iterator[Problem]:
    for key, expected_kind in CONSTRAINT_TYPES.items():
        if field[key].value is not None and kind != expected_kind:
            message = f"{quote_value(key)} requires the type {quote_value(expected_kind)}; got {quote_value(kind)}"
            yield Problem(field[key].at_key(), message, "remove it")
    if field["enum"].value and kind in ("array", "object"):
        yield Problem(field["enum"].at_key(), f"a field of type {quote_value(kind)} cannot have 'enum'", "remove it")
    else:
        for item in field["enum"]:
            yield from _check_value_type(item, kind, "this value")
    for min_key, max_key in RANGE_KEYS:
        minimum, maximum = field[min_key].value, field[max_key].value
        if isinstance(minimum, (int, float)) and isinstance(maximum, (int, float)) and minimum > maximum:
            yield Problem(field[min_key], f"{quote_value(min_key)} is greater than {quote_value(max_key)}", "swap them")
