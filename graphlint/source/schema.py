"""Loads a JSON Schema, and validates data against it."""

import json
from functools import cache, cached_property
from pathlib import Path
from typing import Any

lazy import jsonschema

from .document import Place
from .schema_predicate import CompiledSchema
lazy from .schema_violations import SchemaViolation, explain_errors


class Schema:
    """A compiled predicate decides validity. jsonschema, which is slow to import, explains a failure."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self.schema = schema
        self._compiled = CompiledSchema(schema, self._validate_subschema)

    def is_valid(self, value: Any) -> bool:
        return self._compiled.is_valid(value)

    def _validate_subschema(self, subschema: Any, value: Any) -> bool:
        return bool(self.detailed_validator.evolve(schema=subschema).is_valid(value))

    @cached_property
    def detailed_validator(self) -> Any:
        return jsonschema.Draft7Validator(self.schema)


@cache
def load_schema(path: Path, definition: str = "") -> Schema:
    """Return the schema in `path`, or its entry `definition` under `definitions`."""
    document = json.loads(path.read_bytes())
    definitions = document.pop("definitions", {})
    start = _inline_references(definitions[definition] if definition else document, definitions, ())
    return Schema({**start, "definitions": definitions})


def _inline_references(schema: Any, definitions: dict[str, Any], open_references: tuple[str, ...]) -> Any:
    """Following a `$ref` costs more than most checks, so only recursive ones are kept."""
    if isinstance(schema, list):
        return [_inline_references(item, definitions, open_references) for item in schema]
    if not isinstance(schema, dict):
        return schema
    reference = schema.get("$ref")
    if isinstance(reference, str) and reference not in open_references:
        return _inline_references(definitions[reference.rpartition("/")[2]], definitions, (*open_references, reference))
    return {
        key: _inline_references(item, definitions, open_references)
        for key, item in schema.items()
        if not (key in ("$schema", "$id", "description", "title") and isinstance(item, str))
    }


def find_schema_violations(place: Place, schema: Schema) -> list[SchemaViolation]:
    """Return the violations of `schema` under `place`, at most one for each key path."""
    if schema.is_valid(place.value):
        return []
    return explain_errors(place, schema.detailed_validator.iter_errors(place.value))
