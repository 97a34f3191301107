"""Rewords the errors of `jsonschema` for the file's author.

A subschema may give its own `errorMessage` and `x-help`; `{value}` and `{key}` are filled in. Finer
advice goes in `x-values` (by wrong value), `x-missing` (by missing key) and `x-unknown-key`.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .document import Place
from .formatting import find_closest_match, format_count, format_list, quote_value

_TYPE_NAMES = {
    "array": "a list",
    "boolean": "a boolean",
    "integer": "an integer",
    "null": "null",
    "number": "a number",
    "object": "a mapping",
    "string": "a string",
}
_RANGES = {
    "minimum": "at least",
    "maximum": "at most",
    "exclusiveMinimum": "above",
    "exclusiveMaximum": "below",
}


class SchemaViolation(NamedTuple):
    place: Place
    message: str
    help: str
    keyword: str
    intended_key: str | None = None  # the key that an unknown one is probably a typo for


def explain_errors(place: Place, errors: Iterable[Any]) -> list[SchemaViolation]:
    """Return the violations for the `errors` of the value at `place`, at most one for each key path."""
    violations: dict[tuple[str | int, ...], SchemaViolation] = {}
    for error in errors:
        for violation in _convert_error(place, error):
            violations.setdefault(violation.place.path, violation)
    # A misspelt key is one mistake, not an unknown key and a missing one.
    intended_paths = {
        (*path[:-1], violation.intended_key) for path, violation in violations.items() if violation.intended_key
    }
    return [violation for path, violation in violations.items() if path not in intended_paths]


def _convert_error(root: Place, error: Any) -> Iterator[SchemaViolation]:
    place = root
    for key in error.absolute_path:
        place = place[key]
    schema = error.schema if isinstance(error.schema, dict) else {}
    keyword = error.validator or "not"
    if keyword == "additionalProperties":
        yield from _report_unknown_keys(place, schema)
    elif keyword == "required":
        yield from _report_missing_keys(place, schema)
    elif error.context and "errorMessage" not in schema and (inner := _find_closest_branch(error)):
        for nested in inner:
            yield from _convert_error(root, nested)
    else:
        message, help = _describe_violation(place, keyword, error.validator_value)
        message, help = (
            _get_custom_text(schema, "errorMessage", place, message),
            _get_custom_text(schema, "x-help", place, help),
        )
        help = schema.get("x-values", {}).get(place.text, help)
        forbidden_key = keyword == "not" and not error.validator_value
        yield SchemaViolation(place.at_key() if forbidden_key else place, message, help, keyword)


def _get_custom_text(schema: dict[str, Any], field: str, place: Place, default: str) -> str:
    if field not in schema:
        return default
    return str(schema[field]).replace("{key}", quote_value(place.key)).replace("{value}", _format_value(place.value))


def _find_closest_branch(error: Any) -> list[Any]:
    """Return the errors of the first alternative of `error` that has the value's type."""
    wrong_type = {e.relative_schema_path[0] for e in error.context if e.validator == "type" and not e.path}
    candidates = [e for e in error.context if e.relative_schema_path[0] not in wrong_type]
    return [e for e in candidates if e.relative_schema_path[0] == candidates[0].relative_schema_path[0]]


def _find_extra_keys(place: Place, schema: dict[str, Any]) -> list[str]:
    patterns = schema.get("patternProperties", ())
    return [
        key
        for key in place.value
        if key not in schema.get("properties", ()) and not any(re.search(p, key) for p in patterns)
    ]


def _report_unknown_keys(place: Place, schema: dict[str, Any]) -> Iterator[SchemaViolation]:
    allowed = [key for key, inner in schema.get("properties", {}).items() if not _is_forbidden(inner)]
    unused = [key for key in allowed if key not in place.value]
    for key in _find_extra_keys(place, schema):
        suggestion = find_closest_match(key, unused)
        help = (
            f"did you mean {quote_value(suggestion)}?"
            if suggestion
            else f"remove it; the keys are {format_list(allowed, most=20)}"
        )
        if "x-unknown-key" in schema and not suggestion:
            help = schema["x-unknown-key"]
        yield SchemaViolation(
            place[key].at_key(), f"unknown key {quote_value(key)}", help, "additionalProperties", suggestion
        )


def _is_forbidden(schema: Any) -> bool:
    return schema is False or (isinstance(schema, dict) and schema.get("not") == {})


def _report_missing_keys(place: Place, schema: dict[str, Any]) -> Iterator[SchemaViolation]:
    # A conditional branch, which has no `type`, lists only some of the keys.
    extra_keys = _find_extra_keys(place, schema) if "properties" in schema and "type" in schema else []
    for key in schema["required"]:
        if key in place.value:
            continue
        if typo := find_closest_match(key, extra_keys, 0.75):
            message, help = f"unknown key {quote_value(typo)}", f"did you mean {quote_value(key)}?"
            yield SchemaViolation(place[typo].at_key(), message, help, "required")
        else:
            message = f"{_describe_subject(place)} has no {quote_value(key)}"
            help = schema.get("x-missing", {}).get(key, f"add the key {quote_value(key)}")
            yield SchemaViolation(place[key], message, help, "required")


def _describe_subject(place: Place) -> str:
    if place.parent is None:
        return "the file"
    if isinstance(place.key, int):
        return "this item" if place.parent.parent is None else f"this item of {_describe_subject(place.parent)}"
    return quote_value(place.key)


def _format_value(value: Any) -> str:
    if isinstance(value, (dict, list)):
        return "a mapping" if isinstance(value, dict) else "a list"
    return quote_value(value) if isinstance(value, str) else json.dumps(value, default=str)[:80]


def _describe_violation(place: Place, keyword: str, constraint: Any) -> tuple[str, str]:
    subject, value = _describe_subject(place), place.value
    if keyword == "type":
        types = [constraint] if isinstance(constraint, str) else constraint
        expected = " or ".join(_TYPE_NAMES[name] for name in types)
        actual = "empty" if value is None else _format_value(value)
        return f"{subject} must be {expected}, but is {actual}", _suggest_type_fix(value, types, expected)
    if keyword in ("enum", "const"):
        choices = constraint if keyword == "enum" else [constraint]
        suggestion = find_closest_match(str(value), [choice for choice in choices if isinstance(choice, str)])
        options = " or ".join(map(_format_value, choices))
        return f"{subject} cannot be {_format_value(value)}", (
            f"did you mean {quote_value(suggestion)}?" if suggestion else f"write {options}"
        )
    if keyword in ("minLength", "minItems", "minProperties"):
        if constraint == 1:
            return f"{subject} is empty", "fill it in"
        return f"{subject} is too short", f"give at least {_format_size(keyword, constraint)}"
    if keyword in ("maxLength", "maxItems", "maxProperties"):
        return f"{subject} is too long", f"give at most {_format_size(keyword, constraint)}"
    if keyword in _RANGES:
        return f"{subject} cannot be {_format_value(value)}", f"write a number that is {_RANGES[keyword]} {constraint}"
    if keyword == "pattern":
        return f"{subject} cannot be {_format_value(value)}", f"write a string that matches {constraint}"
    if keyword == "uniqueItems":
        return f"{subject} holds an item twice", "remove the repeat"
    if keyword == "not" and not constraint:
        return f"{subject} is not allowed here", "remove it"
    return f"{subject} cannot be {_format_value(value)}", "correct it, or remove it"


def _format_size(keyword: str, count: int) -> str:
    return format_count(count, "character" if keyword.endswith("Length") else "item")


def _suggest_type_fix(value: Any, types: list[str], expected: str) -> str:
    if "string" in types and isinstance(value, (int, float)):
        return "put it in quotes"
    if "string" in types and isinstance(value, dict) and len(value) == 1:
        return "if this is text that holds ': ', put it in quotes"
    if "array" in types and isinstance(value, str):
        return "put it in a list, between [ and ]"
    return f"write {expected}"
