"""Static types of the values that guards read."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

type ExtraFields = Literal["open", "undeclared", "closed"]

PYTHON_TYPES: Mapping[str, Any] = {
    "string": str,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}


class ValueType(NamedTuple):
    kind: str | None = None  # a key of PYTHON_TYPES; None is any type
    enum: tuple[Any, ...] | None = None
    minimum: float | None = None  # of a number, or of a length
    maximum: float | None = None
    is_integer: bool = False
    is_nullable: bool = False
    is_optional: bool = False
    fields: Mapping[str, ValueType] = frozendict()
    item_type: ValueType | None = None
    extra_fields: ExtraFields = "open"  # other fields are expected, possible but undeclared, or impossible
    is_enforced: bool = True  # the runtime checks the type
    is_independent: bool = True  # every value of the type can occur, whatever the other variables are

    def accepts_value(self, value: Any) -> bool:
        if value is None or self.kind is None:
            return self.is_nullable or self.kind is None
        if not isinstance(value, PYTHON_TYPES[self.kind]) or (isinstance(value, bool) and self.kind != "boolean"):
            return False
        if isinstance(value, dict):
            return all(self._accepts_field(value, name) for name in self.fields)
        if isinstance(value, list) and self.item_type and not all(map(self.item_type.accepts_value, value)):
            return False
        size = len(value) if isinstance(value, (str, list)) else value
        in_range = (self.minimum is None or size >= self.minimum) and (self.maximum is None or size <= self.maximum)
        return in_range and (self.enum is None or value in self.enum)

    def _accepts_field(self, value: dict[str, Any], name: str) -> bool:
        field_type = self.fields[name]
        return field_type.accepts_value(value[name]) if name in value else field_type.is_optional


ANY = ValueType()
COMPUTED = ValueType(is_independent=False)
STRING = ValueType("string")
NATURAL_NUMBER = ValueType("number", minimum=0, is_integer=True)
COMPUTED_BOOLEAN = ValueType("boolean", is_independent=False)
COMPUTED_NUMBER = ValueType("number", is_independent=False)


def make_record_type(fields: Mapping[str, ValueType], extra_fields: ExtraFields = "closed") -> ValueType:
    required_count = sum(not field.is_optional for field in fields.values())
    return ValueType("object", fields=fields, extra_fields=extra_fields, minimum=required_count)
