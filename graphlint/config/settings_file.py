"""Parsing of `graphlint.toml`, and of `[tool.graphlint]` in `pyproject.toml`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
lazy import tomllib

from graphlint.source import Source, quote_value
from graphlint.source.limits import MAX_DEPTH

from .errors import UsageError
from .path_patterns import PathPatterns, compile_patterns
from .plugins import PluginRegistry
from .policies import ScopedPolicy, parse_policies
from .settings import BUDGET_RULES
from .validation import SettingsValidator

_OVERRIDABLE_KEYS = ("select", "ignore", "levels", "probabilities", "costs", *BUDGET_RULES)
_TOP_LEVEL_KEYS = (*_OVERRIDABLE_KEYS, "exclude", "dialects", "baseline", "fail-on", "overrides", "policies")
_MAX_INTEGER_BITS = 4096
_GRAPHLINT_KEY = re.compile(rb"""graphlint["']?[ \t]*[].=]""")


class Override(NamedTuple):
    paths: PathPatterns
    changes: Mapping[str, Any]


class SettingsFile(NamedTuple):
    changes: Mapping[str, Any]
    exclude: PathPatterns | None
    overrides: Sequence[Override]
    policies: Sequence[ScopedPolicy]
    source: Source
    base_directories: Sequence[str]


def read_settings_file(
    path: Path, display_path: str, plugins: PluginRegistry, base_directories: Sequence[str]
) -> SettingsFile | None:
    """Return None for a `pyproject.toml` with no graphlint table. Patterns are relative to `base_directories`."""
    table, source = _read_table_and_source(path, display_path)
    if table is None:
        return None
    validator = SettingsValidator(plugins, display_path, path.parent, source)
    table = validator.parse_table("tool.graphlint", table, (*_TOP_LEVEL_KEYS, *plugins.dialects))
    exclude_patterns = validator.parse_strings("exclude", table.pop("exclude", []))
    policies = parse_policies(table.pop("policies", []), validator, base_directories)
    override_tables = table.pop("overrides", [])
    if not isinstance(override_tables, list):
        raise validator.build_error("overrides", "expected an array of tables; write [[overrides]]")
    overrides = []
    for override_table in override_tables:
        entries = validator.parse_table("overrides", override_table, ("paths", *_OVERRIDABLE_KEYS, *plugins.dialects))
        patterns = validator.parse_strings("overrides.paths", entries.pop("paths", None))
        overrides.append(Override(compile_patterns(base_directories, patterns), validator.parse_changes(entries)))
    exclude = compile_patterns(base_directories, exclude_patterns) if exclude_patterns else None
    return SettingsFile(validator.parse_changes(table), exclude, overrides, policies, source, base_directories)


def read_settings_table(path: Path, display_path: str) -> Any:
    """Return the unvalidated graphlint table of the file at `path`, or None if it has none."""
    return _read_table_and_source(path, display_path)[0]


def _read_table_and_source(path: Path, display_path: str) -> tuple[Any, Source]:
    is_pyproject = path.name == "pyproject.toml"
    try:
        content = path.read_bytes()
        # A pyproject.toml that configures only other tools is not parsed, so its errors are not ours.
        if is_pyproject and not _GRAPHLINT_KEY.search(content):
            return None, Source(path, "")
        source = Source(path, content.decode("utf-8-sig"))
        document = tomllib.loads(source.text)
    except OSError as error:
        raise UsageError(f"{display_path}: cannot read file: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{display_path}: invalid TOML: {error}") from None
    table: Any = document
    if is_pyproject:
        table = document["tool"].get("graphlint") if isinstance(document.get("tool"), dict) else None
    _check_value(table, "tool.graphlint", 0, display_path)
    return table, source


def _check_value(value: Any, key: str, depth: int, display_path: str) -> None:
    """Raise `UsageError` for what `tomllib` accepts but Python cannot print: a huge integer, or deep nesting."""
    if depth > MAX_DEPTH:
        raise UsageError(f"{display_path}: {quote_value(key)}: the value is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, int) and value.bit_length() > _MAX_INTEGER_BITS:
        raise UsageError(f"{display_path}: {quote_value(key)}: the integer has more than {_MAX_INTEGER_BITS} bits")
    if isinstance(value, dict):
        for item_key, item in value.items():
            _check_value(item, item_key, depth + 1, display_path)
    elif isinstance(value, list):
        for item in value:
            _check_value(item, key, depth + 1, display_path)
