"""Substitution of `${params.name}` references in a graph file."""

import re
from typing import Any

from graphlint.model import Scope
from graphlint.source import Document, Place, quote_value

from .values import UnknownValue

_REFERENCE = re.compile(r"\$\{(params|trigger)\.([^{}]{1,200})\}")


def substitute_defaults(root: Place, scope: Scope) -> tuple[Place, list[Place]]:
    """Return `root` with each reference replaced by the parameter's default, and the strings that held one.

    A reference without a default becomes an `UnknownValue`. An undeclared parameter is reported to `scope`.
    """
    document, parameters = root.document, dict(root["params"].entries())
    templates: list[Place] = []
    if "${" not in document.source.text:
        return root, templates

    def resolve_reference(reference: re.Match[str], place: Place) -> Any:
        name, *keys = reference[2].split(".")
        if reference[1] == "params" and scope.refer(name, place.part(*reference.span(2)), parameters, "parameter"):
            default = parameters[name]["default"]
            for key in keys:
                default = default[key]
            if default.exists:
                return default.value
        return UnknownValue(f"{quote_value(reference[0])} has no default", place.span(), "give the parameter a default")

    def substitute_value(place: Place) -> Any:
        value = place.value
        if place.path == ("params",):
            return value
        if isinstance(value, dict):
            return {key: substitute_value(item) for key, item in place.entries()}
        if isinstance(value, list):
            return list(map(substitute_value, place))
        if not (isinstance(value, str) and _REFERENCE.search(value)):
            return value
        templates.append(place)
        if reference := _REFERENCE.fullmatch(value):
            return resolve_reference(reference, place)
        defaults = {match[0]: resolve_reference(match, place) for match in _REFERENCE.finditer(value)}
        unknown = next((default for default in defaults.values() if isinstance(default, UnknownValue)), None)
        return unknown or _REFERENCE.sub(lambda match: str(defaults[match[0]]), value)

    return Document(document.source, substitute_value(root), lambda: document.marks).root, templates
