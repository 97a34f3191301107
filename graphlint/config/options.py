"""The options of one command or API call."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from graphlint.source import quote_value, suggest_name

from .errors import UsageError
from .plugins import PluginRegistry
from .settings import BUDGET_RULES, to_field_name
from .validation import SettingsValidator

_SETTINGS_KEYS = ("select", "ignore", "fail-on", "baseline", *BUDGET_RULES)
_LIST_FIELDS = ("select", "ignore", "exclude", "plugins")


class RunOptions(NamedTuple):
    """The keywords of the API, which correspond to the flags of the command line."""

    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    exclude: Sequence[str] = ()
    dialect: str | None = None
    plugins: Sequence[str | ModuleType] = ()
    config: str | Path | None = None  # a settings file that replaces all discovered ones
    max_steps: int | None = None
    max_unattended: int | None = None
    max_cost: float | None = None
    fail_on: str | None = None
    baseline: str | Path | None = None
    use_baseline: bool = True
    hook: bool = False  # the paths are the changed files of a commit
    jobs: int | None = None
    options: Mapping[str, Any] = frozendict()  # dialect options, by name
    contents: Mapping[Path, bytes] = frozendict()  # by absolute path; takes precedence over the file system

    @classmethod
    def from_keywords(cls, **keywords: Any) -> RunOptions:
        """Treat each keyword that is not a field as a dialect option."""
        fields = {name: keywords.pop(name) for name in cls._fields if name in keywords}
        for name in _LIST_FIELDS:
            if isinstance(fields.get(name), str):
                fields[name] = [fields[name]]
        dialect_options = {name.replace("_", "-"): value for name, value in keywords.items() if value is not None}
        fields["options"] = {**fields.get("options", {}), **dialect_options}
        return cls(**fields)

    def parse_settings_changes(self, plugins: PluginRegistry) -> dict[str, Any]:
        """Validate the options that override settings, and return them for `Settings.apply_changes`."""
        validator = SettingsValidator(plugins, "", Path.cwd())
        if self.dialect is not None:
            validator.parse_choice("dialect", self.dialect, list(plugins.dialects))
        values = {key: getattr(self, to_field_name(key)) for key in _SETTINGS_KEYS}
        table = {key: value for key, value in values.items() if value not in (None, (), [])}
        changes = validator.parse_changes(table)
        changes["enforced"] = [rule for rule in BUDGET_RULES if rule in table]
        known_options = {option.name: option for dialect in plugins.dialects.values() for option in dialect.options}
        for name, value in self.options.items():
            if name not in known_options:
                hint = suggest_name(name, [*known_options, *self._fields], "remove it")
                raise UsageError(f"unknown option {quote_value(name)}; {hint}")
            parsed_value = changes["options"][name] = validator.parse_option(known_options[name], value)
            if isinstance(parsed_value, Path) and not parsed_value.is_file():
                raise UsageError(f"--{name}: {value}: no such file")
        return changes
