"""Compares the settings that decide how a file is checked."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from graphlint.config.errors import UsageError
from graphlint.config.settings import BUDGET_RULES
from graphlint.model import LEVELS, File

from .arguments import Version
from .changes import Change, GraphChanges, compare_members
from .control_files import find_settings_directories, read_directory_table
from .data_diff import ABSENT, Difference, describe_difference, diff_data
from .inputs import InputFile

_HIDING_KEYS = ("exclude", "dialects")


def compare_settings(old: InputFile, new: InputFile) -> Iterator[Change]:
    """Yield the differences in the settings in force. A setting that this module does not know needs review."""
    old_ignores, new_ignores = (
        sorted({f"{rule} in the settings" for rule in item.settings.ignore}) for item in (old, new)
    )
    yield from compare_members("ignore", old_ignores, new_ignores, harmless="removed")
    for difference in diff_data(_collect_settings(old), _collect_settings(new)):
        yield _describe_setting(difference)


def _collect_settings(item: InputFile) -> dict[str, Any]:
    fields = item.settings._asdict()
    del fields["ignore"], fields["policies"]
    fields["baseline"] = item.settings.baseline and item.settings.baseline.name  # see `compare_baselines`
    fields |= {name: sorted(fields[name]) for name in ("select", "dialects")}
    settings = {name.replace("_", "-"): _to_plain_data(value) for name, value in fields.items() if value is not None}
    return settings | {"exclude": [pattern for table in item.settings_tables for pattern in table.get("exclude", ())]}


def compare_overrides(old: InputFile, new: InputFile) -> Iterator[Change]:
    """Yield the overrides that are weaker as written, since they also govern files that do not exist yet."""
    old_overrides, new_overrides = _collect_overrides(old), _collect_overrides(new)
    old_tables = [*old.settings_tables, *old_overrides.values()]
    for patterns in old_overrides | new_overrides:
        old_values, new_values = (
            {"levels": {}, **overrides.get(patterns, {})} for overrides in (old_overrides, new_overrides)
        )
        for difference in diff_data(old_values, new_values):
            if not _is_stricter_override(difference, old_tables):
                yield describe_difference("setting", difference, prefix=f"override for {patterns}: ")


def _collect_overrides(item: InputFile) -> dict[str, dict[str, Any]]:
    """Return the values of each override by its patterns, with a number for patterns that occur again."""
    overrides: dict[str, dict[str, Any]] = {}
    counts = Counter[str]()
    for override in (override for table in item.settings_tables for override in table.get("overrides", ())):
        patterns = ", ".join(f"'{pattern}'" for pattern in override["paths"])
        counts[patterns] += 1
        rank = f" ({counts[patterns]})" if counts[patterns] > 1 else ""
        overrides[patterns + rank] = {key: value for key, value in override.items() if key != "paths"}
    return overrides


def _is_stricter_override(difference: Difference, old_tables: Sequence[Mapping[str, Any]]) -> bool:
    """A new value replaces that of one of `old_tables`, so a new budget must be at most each of theirs."""
    (key, *_), old, new = difference
    if key in BUDGET_RULES and old is ABSENT:
        return all(new <= table[key] for table in old_tables if key in table)
    if key == "ignore":
        return new is ABSENT or (old is not ABSENT and set(new) <= set(old))
    return key != "select" and _is_stricter_setting(difference)


def compare_hiding_settings(old: Version, new: Version, new_files: Iterable[File]) -> Iterator[GraphChanges]:
    """Yield the changes that can hide a graph, for each settings file that governs none of `new_files`."""
    governed_directories = {directory for file in new_files for directory in file.path.parents}
    for directory in find_settings_directories(new.path):
        if new.path / directory not in governed_directories:
            old_values, new_values = (_read_hiding_settings(version.path / directory) for version in (old, new))
            changes = [_describe_setting(difference) for difference in diff_data(old_values, new_values)]
            if changes:
                yield GraphChanges(Path(new.display_path, directory).as_posix(), "settings", "changed", changes)


def _read_hiding_settings(directory: Path) -> dict[str, list[str]]:
    try:
        table = read_directory_table(directory)
    except UsageError:  # `check` fails on an invalid settings file if it governs a graph
        table = {}
    return {key: list(map(str, table[key])) if isinstance(table.get(key), list) else [] for key in _HIDING_KEYS}


def _describe_setting(difference: Difference) -> Change:
    return describe_difference("setting", difference, not _is_stricter_setting(difference), "setting ")


def _to_plain_data(value: Any) -> Any:
    """A path stands for the content of its file, since the two versions lie in different directories."""
    if isinstance(value, Path):
        digest = hashlib.sha256(value.read_bytes()).hexdigest()[:12] if value.is_file() else "missing"
        return f"{value.name} ({digest})"
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: _to_plain_data(item) for key, item in value.items() if item is not None}
    if isinstance(value, (list, tuple)):
        return [_to_plain_data(item) for item in value]
    return value


def _is_stricter_setting(difference: Difference) -> bool:
    path, old, new = difference
    match path:
        case (key,) if key in BUDGET_RULES:
            return new is not ABSENT and (old is ABSENT or new < old)
        case ("probabilities", *_):  # no check depends on them
            return True
        case ("fail-on",):
            return LEVELS.index(new) > LEVELS.index(old)
        case ("levels", _):
            return bool(new == "error" or (old, new) == ("note", "warning"))
        case ("select",) | ("dialects",):  # an empty list selects everything
            return not new or (bool(old) and set(old) <= set(new))
        case ("exclude",):
            has_negation = any(pattern.startswith("!") for pattern in old)
            return set(new) <= set(old) and not has_negation
        case ("baseline",):
            return new is ABSENT
    return False
