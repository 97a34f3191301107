"""The built-in plugin: the dialects, the rules in `common`, and a package of rules for each dialect."""

from importlib import import_module
from pathlib import Path

import graphlint
from graphlint.dialects import load_builtin_dialects


@graphlint.hookimpl
def graphlint_dialects() -> list[graphlint.Dialect]:
    return load_builtin_dialects()


@graphlint.hookimpl
def graphlint_rules(dialect: str | None) -> list[graphlint.Rule]:
    package = (dialect or "common").replace("-", "_")
    directory = Path(__file__).parent / package
    paths = sorted(directory.iterdir()) if directory.is_dir() else []
    names = [path.stem for path in paths if path.suffix == ".py" and not path.name.startswith("_")]
    return graphlint.rules_in(*(import_module(f"{__name__}.{package}.{name}") for name in names))
