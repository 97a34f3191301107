"""The checks of a graph's types and keys."""

import math
import re
from collections.abc import Sequence
from typing import Any

from graphlint.dialects import load_builtin_schema
from graphlint.model import Scope
from graphlint.source import Place, find_closest_match, find_schema_violations, quote_value
lazy from graphlint.source import SchemaViolation

from ..model import BUDGET_KEYS, Star
from ..syntax.values import OPTION_KEYS, get_unknown, may_be_absent

_ROOT_KEYS = ("nodes", "edges", "deliverable", "budget", "options", "entry", "gates", "digest", "perWorker", "$schema")
_EDGE_KEYS = {
    "delegates": ("kind", "from", "to", "directive", "maxTraversals", "continuity"),
    "analyzes": ("kind", "analyst", "over", "to", "directive", "maxTraversals", "continuity"),
    "routes": ("kind", "from", "to", "directive", "maxTraversals", "continuity", "when", "evidence"),
}
_PROFILE_KEYS = (
    *("name", "description", "version", "tags", "prompt", "model", "harness", "permissions", "tools", "mcp"),
    *("connections", "subagents", "resources", "hooks", "modes", "confidential", "metadata", "extensions"),
    *("seats", "proxySecrets"),
)


def check_schema(definition: Place, form: str, has_complete_options: bool, scope: Scope) -> None:
    """Report the schema violations of the known parts of `definition` to `scope`."""
    is_stored = form == "typescript" and definition["deliverable"]["checkRef"].exists and not has_complete_options
    for violation in find_schema_violations(
        definition, load_builtin_schema("agent-graph", "data" if is_stored else form)
    ):
        is_certain_key = violation.keyword == "additionalProperties" and not may_be_absent(violation.place.value)
        if is_certain_key or not get_unknown(violation.place):
            if form == "typescript":
                violation = violation._replace(message=re.sub("^the file", "the graph", violation.message))
            scope.schema_violations.append(violation)
    # JSON Schema cannot reject NaN, because every comparison with it is false.
    for budget in (definition["budget"], definition["options"]["perWorker"]):
        for place in (budget["maxUsd"], budget["deadlineMs"]):
            if isinstance(place.value, float) and math.isnan(place.value):
                scope.schema_violations.append(
                    SchemaViolation(place, f"{quote_value(place.key)} is NaN", "write a number", "type")
                )


def check_keys(definition: Place, form: str, star: Star, scope: Scope) -> None:
    """Report the keys that the runtime ignores to `scope`, less those that `check_schema` has reported."""
    reported_paths = {violation.place.path for violation in scope.schema_violations}

    def expect_keys(place: Place, expected: Sequence[str], **consequence: Any) -> None:
        # A key such as `notes` is not a typo for a `nodes` in the same mapping.
        tolerated = [
            key
            for key, value in place.entries()
            if key not in expected
            if value.path in reported_paths
            or may_be_absent(value.value)
            or find_closest_match(key, expected, 0.8) in place.value
        ]
        scope.expect_keys(place, (*expected, *tolerated), **{"level": "error", **consequence})

    if form != "file":
        expect_keys(definition, _ROOT_KEYS)
    expect_keys(definition["deliverable"], ("describe", "check", "checkRef"), level="warning")
    expect_keys(definition["options"], OPTION_KEYS)
    for budget in (definition["budget"], definition["options"]["perWorker"]):
        expect_keys(budget, BUDGET_KEYS, effect="so it limits nothing")
    for kind, keys in _EDGE_KEYS.items():
        for edge in star.edges_by_kind[kind]:
            expect_keys(edge, keys)
    for node in star.nodes.values():
        effect = "and the runtime refuses a profile with an unknown key"
        expect_keys(node["profile"], _PROFILE_KEYS, level="warning", near_only=False, effect=effect)
