"""Evaluation of the JavaScript built-ins and runtime functions that graphs are built with."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from tree_sitter import Node

from graphlint.source import quote_value

from ..values import DEFAULT_CAP, DEFAULT_DIRECTIVES, PromptHandle, is_number, may_be_absent
from .module import Module
from .project import REGISTRY_FUNCTIONS, ExternalName
from .terms import (
    UNDEFINED,
    Interpreter,
    OpenArray,
    Record,
    Term,
    UnorderedArray,
    concatenate_arrays,
    create_unknown,
    derive_unknown,
    inherit_order,
    is_closed_array,
    is_nullish,
    is_truthy,
)

_GLOBAL_CONSTANTS = {
    "Infinity": math.inf,
    "NaN": math.nan,
    "Number.POSITIVE_INFINITY": math.inf,
    "Number.NaN": math.nan,
    "Number.MAX_SAFE_INTEGER": 2**53 - 1,
}
_MATH_FUNCTIONS: dict[str, Callable[[list[float]], float]] = {
    "Math.min": min,
    "Math.max": max,
    "Math.floor": lambda numbers: math.floor(numbers[0]),
    "Math.ceil": lambda numbers: math.ceil(numbers[0]),
    "Math.round": lambda numbers: math.floor(numbers[0] + 0.5),
}
_INHERITED_KEYS = ("constructor", "hasOwnProperty", "isPrototypeOf", "toLocaleString", "toString", "valueOf")
_GLOBAL_FUNCTIONS = ("Object.freeze", "Object.keys", "Object.values", "Object.entries", "Array.from", *_MATH_FUNCTIONS)


def evaluate_constant(external: ExternalName, module: Module, node: Node) -> Term:
    if external.is_global and external.name in _GLOBAL_CONSTANTS:
        return Term(_GLOBAL_CONSTANTS[external.name], module, node)
    if external.name == "defaultEdgeTraversalCap":
        return Term(DEFAULT_CAP, module, node)
    return create_unknown(external.reason, module, node)


def get_member(owner: Term, key: str, site: Term | None = None) -> Term:
    """Return `owner[key]`. A result that has no location of its own takes that of `site`, or of `owner`."""
    value, site = owner.value, site or owner
    if owner.is_unknown:
        return derive_unknown(owner)
    if isinstance(value, Record):
        if key in value.fields:
            return value.fields[key]
        if key in _INHERITED_KEYS:
            return site.with_unknown(f"{quote_value(key)} is inherited from 'Object.prototype'")
        return derive_unknown(value.unknown) if value.unknown else site.with_value(UNDEFINED)
    if is_closed_array(value) and key == "length":
        return site.with_value(len(value))
    if isinstance(value, (OpenArray, UnorderedArray)):
        return derive_unknown(value.unknown)
    if isinstance(value, list) and key.isdecimal() and len(key) < 16:
        item: Term = value[int(key)] if int(key) < len(value) else site.with_value(UNDEFINED)
        return item
    return (
        site.with_value(UNDEFINED) if is_nullish(value) else site.with_unknown(f"{quote_value(key)} is not evaluated")
    )


def get_registry_handle(entry: Term) -> Term:
    """Return the handle of a registry's `{ surface, version, text }`."""
    surface, version = get_member(entry, "surface").value, get_member(entry, "version").value
    if isinstance(surface, str) and isinstance(version, int):
        return entry.with_value(PromptHandle(f"{surface}/v{version}"))
    return entry.with_unknown("its 'surface' and 'version' are not constants")


def call_function(
    interpreter: Interpreter, function: ExternalName, evaluate_arguments: Callable[[], list[Term]], site: Term
) -> Term:
    name = function.name
    if name not in REGISTRY_FUNCTIONS and not (function.is_global and name in _GLOBAL_FUNCTIONS):
        reason = f"it comes from a call of {quote_value(name)}" if function.is_global else function.reason
        return create_unknown(reason, site.module, site.node, is_timestamp=function.is_global and name == "Date.now")
    arguments = evaluate_arguments()
    if unknown := next((argument for argument in arguments if argument.is_unknown), None):
        return derive_unknown(unknown)
    if isinstance(arguments, UnorderedArray) and name not in ("Math.min", "Math.max"):
        return derive_unknown(arguments.unknown)
    first = arguments[0] if arguments else site.with_value(UNDEFINED)
    if name == "Object.freeze":
        return first
    if name == "promptHandle" and isinstance(first.value, str):
        return first.with_value(PromptHandle(first.value))
    if name == "Array.from":
        result = list_array_like(interpreter, first)
        if result and len(arguments) > 1:
            result = _map_items(interpreter, site.with_value(result), arguments[1], site)
    else:
        result = _compute_result(name, arguments, first)
    if result is None:
        return site.with_unknown(f"this call of {quote_value(name)} is not evaluated")
    if isinstance(result, list):
        interpreter.remaining_steps -= len(result)
    return site.with_value(result)


def _compute_result(name: str, arguments: list[Term], first: Term) -> Any:
    value, values = first.value, [argument.value for argument in arguments]
    if name == "kernelPromptRegistry":
        return [first.with_value(PromptHandle(text)) for text in DEFAULT_DIRECTIVES]
    if name == "createPromptRegistry" and value is UNDEFINED:
        return []
    if name == "createPromptRegistry" and isinstance(value, list):
        return list(map(get_registry_handle, value))
    if name in _MATH_FUNCTIONS and values and all(is_number(number) and math.isfinite(number) for number in values):
        return _MATH_FUNCTIONS[name](values)
    if name.startswith("Object.") and isinstance(value, Record) and _has_known_keys(value):
        keys = [Term(key, *value.key_sites.get(key, (first.module, first.node))) for key in value.fields]
        if name == "Object.entries":
            return [first.with_value([key, value.fields[key.value]]) for key in keys]
        return keys if name == "Object.keys" else list(value.fields.values())
    return None


def _has_known_keys(record: Record) -> bool:
    # JavaScript lists integer keys first, whatever their order in the source.
    has_integer_key = any(map(str.isdigit, record.fields))
    return not (record.unknown or has_integer_key or any(may_be_absent(term.value) for term in record.fields.values()))


def list_array_like(interpreter: Interpreter, source: Term) -> list[Term] | None:
    """Return the items of `Array.from(source)`, or None if they are not known."""
    if isinstance(source.value, Record) and len(source.value.fields) == 1 and not source.value.unknown:
        length = get_member(source, "length").value
        if type(length) is int and length <= interpreter.remaining_steps:
            return [source.with_value(UNDEFINED)] * length
    return source.value if is_closed_array(source.value) else None


def iter_callback_arguments(array: Term, site: Term) -> Iterator[list[Term]]:
    """Yield the arguments of each call that `array.map` makes to its callback."""
    for index, item in enumerate(array.value):
        if isinstance(array.value, UnorderedArray):
            yield [item, derive_unknown(array.value.unknown), array]
        else:
            yield [item, site.with_value(index), array]


def _map_items(interpreter: Interpreter, array: Term, callback: Term, site: Term) -> list[Term]:
    results = [interpreter.apply_function(callback, call, site) for call in iter_callback_arguments(array, site)]
    return inherit_order(results, array.value)


def call_array_method(interpreter: Interpreter, array: Term, method: str, arguments: list[Term], site: Term) -> Term:
    items, values = array.value, [argument.value for argument in arguments]
    interpreter.remaining_steps -= len(items) + sum(len(value) for value in values if isinstance(value, list))
    if method == "concat":
        return site.with_value(_flatten_terms([array, *arguments], site))
    if isinstance(items, OpenArray):
        return derive_unknown(items.unknown)
    if method in ("map", "flatMap", "filter") and arguments:
        results = _map_items(interpreter, array, arguments[0], site)
        if method != "filter":
            return site.with_value(results if method == "map" else _flatten_terms(results, site))
        if unknown := next((result for result in results if result.is_unknown), None):
            return derive_unknown(unknown)
        selected = [item for item, result in zip(items, results, strict=True) if is_truthy(result.value)]
        return site.with_value(inherit_order(selected, items))
    if isinstance(items, UnorderedArray):
        return derive_unknown(items.unknown)
    if method == "slice" and len(values) <= 2 and all(type(value) is int for value in values):
        start, stop, *_ = *values, None, None
        return site.with_value(items[start:stop])
    if method == "join" and all(isinstance(term.value, str) for term in (*arguments, *items)):
        separator = values[0] if values else ","
        interpreter.remaining_steps -= sum(len(item.value) + len(separator) for item in items) // 8
        if interpreter.remaining_steps >= 0:
            return site.with_value(separator.join(item.value for item in items))
    return site.with_unknown(f"this call of {quote_value(method)} is not evaluated")


def _flatten_terms(terms: list[Term], site: Term) -> list[Term]:
    arrays = [term if term.is_unknown or isinstance(term.value, list) else site.with_value([term]) for term in terms]
    items = concatenate_arrays(arrays, site)
    return items if isinstance(items, OpenArray) else inherit_order(items, terms)
