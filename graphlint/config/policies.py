"""The `[[policies]]` of a settings file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphlint.model import Policy
from graphlint.source import format_list, quote_value

from .path_patterns import PathPatterns, compile_patterns
from .settings import to_field_name
from .validation import SettingsValidator

_EVENT_LIST_KEYS = ("only-after", "reset-by", "never-after", "followed-by")
_REQUIRED_KEYS = ("name", "paths", "event")


class ScopedPolicy(NamedTuple):
    policy: Policy
    paths: PathPatterns
    patterns: Sequence[str]  # `paths` as written


def parse_policies(tables: Any, validator: SettingsValidator, base_directories: Sequence[str]) -> list[ScopedPolicy]:
    """Validate the value `tables` of the key `policies`. Its patterns are relative to `base_directories`."""
    if not isinstance(tables, list):
        raise validator.build_error("policies", "expected an array of tables; write [[policies]]")
    policies: dict[str, ScopedPolicy] = {}
    for table in tables:
        entries = validator.parse_table("policies", table, (*_REQUIRED_KEYS, *_EVENT_LIST_KEYS, "at-most"))
        if missing_keys := [key for key in _REQUIRED_KEYS if key not in entries]:
            subject = f"the policy {quote_value(entries['name'])}" if "name" in entries else "a policy"
            raise validator.build_error("policies", f"{subject} has no {format_list(missing_keys, 'or')}")
        name, event = (validator.parse_string(f"policies.{key}", entries[key]) for key in ("name", "event"))
        clauses = {to_field_name(key): _parse_events(validator, key, entries) for key in _EVENT_LIST_KEYS}
        policy = Policy(name, event, at_most=entries.get("at-most"), **clauses)
        if error := "the name is used twice" if name in policies else policy.find_definition_error():
            raise validator.build_error(name, f"invalid policy: {error}", is_located=True)
        patterns = validator.parse_strings("policies.paths", entries["paths"])
        policies[name] = ScopedPolicy(policy, compile_patterns(base_directories, patterns), patterns)
    return list(policies.values())


def _parse_events(validator: SettingsValidator, key: str, entries: dict[str, Any]) -> tuple[str, ...]:
    if key not in entries:
        return ()
    events = validator.parse_strings(f"policies.{key}", entries[key])
    if not events:
        # It would drop the clause, where the author may mean that the event never happens.
        raise validator.build_error(f"policies.{key}", "expected at least one event; to forbid one, write at-most = 0")
    return tuple(events)
