"""Validation of settings values, from a file or from the command line."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from graphlint.model import LEVELS, Option
from graphlint.model.graph import COST_UNITS
from graphlint.source import Source, format_list, quote_value, suggest_name

from .errors import UsageError
from .plugins import PluginRegistry
from .settings import to_field_name
lazy from .locations import locate_names

_MAX_LISTED_NAMES = 20


class SettingsValidator:
    """`origin` names the settings file in errors, and is empty for flags. Paths are relative to `directory`."""

    def __init__(self, plugins: PluginRegistry, origin: str, directory: Path, source: Source | None = None) -> None:
        self._plugins, self._origin, self._directory, self._source = plugins, origin, directory, source

    def build_error(self, key: str, problem: str, is_located: bool = False) -> UsageError:
        """With `is_located`, `key` is a name of the user's own, and the error has the line where it is written."""
        if not self._origin:
            return UsageError(f"{quote_value(key)}: {problem}" if is_located else f"--{key}: {problem}")
        line = f":{locate_names(self._source, key).line}" if is_located and self._source else ""
        return UsageError(f"{self._origin}{line}: {quote_value(key)}: {problem}")

    def _build_type_error(self, key: str, expected: str, value: Any) -> UsageError:
        return self.build_error(key, f"expected {expected}, got {'nothing' if value is None else repr(value)[:80]}")

    def parse_changes(self, table: Mapping[str, Any]) -> dict[str, Any]:
        """Convert `table`, whose keys are known to be valid, to an argument for `Settings.apply_changes`."""
        changes: dict[str, Any] = {"options": {}}
        for key, value in table.items():
            if dialect := self._plugins.dialects.get(key):
                options = {option.name: option for option in dialect.options}
                for name, option_value in self.parse_table(key, value, options).items():
                    changes["options"][name] = self.parse_option(options[name], option_value)
            else:
                changes[to_field_name(key)] = self._parse_value(key, value)
        return changes

    def _parse_value(self, key: str, value: Any) -> Any:
        match key:
            case "select" | "ignore":
                return [self._parse_rule_name(key, name) for name in self.parse_strings(key, value)]
            case "levels":
                return {
                    self._parse_rule_name(key, name): self.parse_choice(f"levels.{name}", level, LEVELS)
                    for name, level in self.parse_table(key, value).items()
                }
            case "dialects":
                names = self.parse_strings(key, value)
                return [self.parse_choice(key, name, list(self._plugins.dialects)) for name in names]
            case "fail-on":
                return self.parse_choice(key, value, LEVELS)
            case "max-cost":
                return self._parse_amount(key, value, "a number >= 0", is_located=False)
            case "probabilities":
                return self.parse_probabilities(key, value)
            case "costs":
                return self.parse_costs(key, value)
            case "baseline":
                return self.parse_option(Option(key, "", "path"), value)
        return self.parse_option(Option(key, "", "integer"), value)

    def parse_probabilities(self, key: str, table: Any) -> dict[str, float]:
        entries = self.parse_table(key, table).items()
        return {event: self._parse_amount(event, value, "a probability from 0 to 1", 1) for event, value in entries}

    def parse_costs(self, key: str, table: Any) -> dict[str, dict[str, float]]:
        """A cost is a table of units, or a number for USD alone."""
        costs = {}
        for node, cost in self.parse_table(key, table).items():
            amounts = self.parse_table(node, cost, COST_UNITS) if isinstance(cost, dict) else {"usd": cost}
            costs[node] = {unit: self._parse_amount(node, amount, "a cost >= 0") for unit, amount in amounts.items()}
        return costs

    def _parse_amount(
        self, key: str, value: Any, expected: str, maximum: float = 1e15, is_located: bool = True
    ) -> float:
        # NaN fails both comparisons.
        if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value <= maximum:
            raise self.build_error(key, f"expected {expected}, got {repr(value)[:80]}", is_located)
        return value

    def parse_string(self, key: str, value: Any) -> str:
        if not isinstance(value, str) or not value:
            raise self._build_type_error(key, "a string", value)
        return value

    def parse_option(self, option: Option, value: Any) -> Any:
        if option.type == "integer":
            if type(value) is not int or value < option.minimum:
                raise self._build_type_error(option.name, f"an integer >= {option.minimum}", value)
            return value
        if not isinstance(value, (str, os.PathLike)):
            raise self._build_type_error(option.name, "a string", value)
        if option.type == "path":
            return Path(os.path.normpath(self._directory / value))
        return self.parse_choice(option.name, value, option.choices) if option.choices else value

    def parse_table(self, key: str, value: Any, known_keys: Collection[str] | None = None) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise self._build_type_error(key, "a table", value)
        for name in value:
            if known_keys is not None and name not in known_keys:
                expected = format_list(known_keys, "or", _MAX_LISTED_NAMES) or "no keys"
                hint = suggest_name(name, known_keys, f"expected {expected}")
                raise self.build_error(name, f"unknown setting; {hint}")
        return dict(value)

    def parse_strings(self, key: str, value: Any) -> Sequence[str]:
        if not isinstance(value, (list, tuple)) or not all(isinstance(item, str) for item in value):
            raise self._build_type_error(key, "a list of strings", value)
        return value

    def parse_choice(self, key: str, value: Any, choices: Sequence[str]) -> Any:
        if value not in choices:
            hint = suggest_name(str(value), choices, f"expected {format_list(choices, 'or', _MAX_LISTED_NAMES)}")
            raise self.build_error(key, f"invalid value {quote_value(value)}; {hint}")
        return value

    def _parse_rule_name(self, key: str, name: str) -> str:
        if not self._plugins.has_rule(name):
            hint = suggest_name(name, self._plugins.get_rule_names(), "'graphlint rules' lists the rules")
            raise self.build_error(key, f"unknown rule {quote_value(name)}; {hint}")
        return name
