"""Compiles a JSON Schema (draft 7) to a predicate, so that valid data needs no import of `jsonschema`.

The predicate gives the same answer as `jsonschema`, to which it passes each subschema that has a keyword outside
the common ones.
"""

import operator
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

type Predicate = Callable[[Any], object]
type Delegate = Callable[[Any, Any], bool]  # whether `jsonschema` accepts, for a subschema, a value

# `bool` is a subclass of `int`, so it comes first.
_TYPE_NAMES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    type(None): "null",
}
_SIZE_LIMITS = {
    "minLength": ("string", operator.ge),
    "maxLength": ("string", operator.le),
    "minItems": ("array", operator.ge),
    "maxItems": ("array", operator.le),
    "minProperties": ("object", operator.ge),
    "maxProperties": ("object", operator.le),
}
# Each is the comparison that violates the limit, which NaN never does.
_RANGE_VIOLATIONS = {
    "minimum": operator.lt,
    "maximum": operator.gt,
    "exclusiveMinimum": operator.le,
    "exclusiveMaximum": operator.ge,
}
_DELEGATED_KEYWORDS = frozenset({"$ref", "multipleOf", "patternProperties", "propertyNames", "oneOf"})


class CompiledSchema(dict[type, list[Predicate]]):
    """For each class, the predicates that a value of it must satisfy. They are compiled for the first such value.

    The class decides `type`, and which other keywords apply, so most scalars have no predicate at all.
    """

    def __init__(self, schema: Any, delegate: Delegate) -> None:
        self._schema, self._delegate = schema, delegate

    def is_valid(self, value: Any) -> bool:
        for predicate in self[type(value)]:  # noqa: SIM110 (a generator costs more than most predicates)
            if not predicate(value):
                return False
        return True

    def __missing__(self, cls: type) -> list[Predicate]:
        type_name = next((name for base, name in _TYPE_NAMES.items() if issubclass(cls, base)), "")
        predicates = self[cls] = list(self._compile_keywords(type_name))
        return predicates

    def _compile_subschema(self, subschema: Any) -> CompiledSchema:
        return CompiledSchema(subschema, self._delegate)

    def _compile_keywords(self, type_name: str) -> Iterator[Predicate]:
        schema = self._schema
        if isinstance(schema, bool):
            yield from () if schema else [_reject_value]
        elif not _DELEGATED_KEYWORDS.isdisjoint(schema):
            yield partial(self._delegate, schema)
        else:
            if type_name == "object" and ("properties" in schema or "additionalProperties" in schema):
                yield self._compile_properties(schema.get("properties", {}), schema.get("additionalProperties", True))
            for keyword, constraint in schema.items():
                if predicate := self._compile_keyword(keyword, constraint, type_name):
                    yield predicate

    def _compile_keyword(self, keyword: str, constraint: Any, type_name: str) -> Predicate | None:
        """Return None if every value of the type satisfies `keyword`, or if it is compiled together with another."""
        delegate_keyword = partial(self._delegate, {keyword: constraint})
        match keyword, type_name:
            case "type", _:
                return _compile_types([constraint] if isinstance(constraint, str) else constraint, type_name)
            case "enum" | "const", "array" | "object" | "":
                return delegate_keyword
            case "enum" | "const", _:
                return _compile_choices(constraint if keyword == "enum" else [constraint], type_name)
            case "required", "object":
                return frozenset(constraint).issubset
            case "dependencies", "object":
                return lambda value: value.keys().isdisjoint(constraint) or delegate_keyword(value)
            case "pattern", "string":
                return re.compile(constraint).search
            case "items", "array":
                return self._compile_items(constraint, self._schema.get("additionalItems", True))
            case "contains", "array":
                is_match = self._compile_subschema(constraint).is_valid
                return lambda value: any(map(is_match, value))
            case "uniqueItems", "array":
                return lambda value: _are_distinct_strings(value) or delegate_keyword(value)
            case "not", _:
                is_excluded = self._compile_subschema(constraint).is_valid
                return lambda value: not is_excluded(value)
            case "allOf" | "anyOf", _:
                branches, combine = [*map(self._compile_subschema, constraint)], all if keyword == "allOf" else any
                return lambda value: combine(branch.is_valid(value) for branch in branches)
            case "if", _:
                condition, consequent, alternative = (
                    self._compile_subschema(self._schema.get(name, True)) for name in ("if", "then", "else")
                )
                return lambda value: (consequent if condition.is_valid(value) else alternative).is_valid(value)
        return _compile_limit(keyword, constraint, type_name)

    def _compile_properties(self, properties: dict[str, Any], additional: Any) -> Predicate:
        subschemas = {key: self._compile_subschema(subschema) for key, subschema in properties.items()}
        additional_schema = self._compile_subschema(additional)

        def are_properties_valid(value: dict[str, Any]) -> bool:
            for key, item in value.items():
                for predicate in subschemas.get(key, additional_schema)[type(item)]:
                    if not predicate(item):
                        return False
            return True

        return are_properties_valid

    def _compile_items(self, items: Any, additional: Any) -> Predicate:
        leading = [*map(self._compile_subschema, items)] if isinstance(items, list) else []
        is_other_valid = self._compile_subschema(additional if isinstance(items, list) else items).is_valid
        if not leading:
            return lambda value: all(map(is_other_valid, value))
        return lambda value: (
            all(map(CompiledSchema.is_valid, leading, value, strict=False))
            and all(map(is_other_valid, value[len(leading) :]))
        )


def _reject_value(value: Any) -> bool:
    return False


def _compile_types(allowed_names: list[str], type_name: str) -> Predicate | None:
    if type_name in allowed_names or (type_name == "integer" and "number" in allowed_names):
        return None
    return float.is_integer if type_name == "number" and "integer" in allowed_names else _reject_value


def _compile_choices(choices: list[Any], type_name: str) -> Predicate:
    # In Python, and not in JSON, true equals 1.
    return [choice for choice in choices if isinstance(choice, bool) == (type_name == "boolean")].__contains__


def _compile_limit(keyword: str, limit: Any, type_name: str) -> Predicate | None:
    limited_type, is_within = _SIZE_LIMITS.get(keyword, (None, None))
    if is_within and type_name == limited_type:
        return lambda value: is_within(len(value), limit)
    if type_name in ("integer", "number") and (is_violation := _RANGE_VIOLATIONS.get(keyword)):
        return lambda value: not is_violation(value, limit)
    return None


def _are_distinct_strings(items: list[Any]) -> bool:
    return len({item for item in items if isinstance(item, str)}) == len(items)
