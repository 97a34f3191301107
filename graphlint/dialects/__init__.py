"""The built-in dialects: one package each, described by its `dialect.json`."""

import json
from functools import cache
from importlib import import_module
from pathlib import Path

from graphlint.model import Dialect, Option, Starter
from graphlint.source import Schema, load_schema


def load_builtin_dialects() -> list[Dialect]:
    """Read only the descriptors, so that no dialect is imported before one of its files is met."""
    dialects = []
    for directory in sorted(Path(__file__).parent.iterdir()):
        if (descriptor := directory / "dialect.json").is_file():
            fields = json.loads(descriptor.read_bytes())
            options = [Option(**option) for option in fields.pop("options", ())]
            if "starter" in fields:
                fields["starter"] = Starter(directory / fields["starter"]["template"], fields["starter"]["directory"])
            dialects.append(Dialect(module=f"{__name__}.{directory.name}", options=options, **fields))
    return dialects


@cache
def load_builtin_schema(name: str, definition: str = "") -> Schema:
    """Return `schemas/NAME.schema.json`, or one of its definitions."""
    return load_schema(import_module("graphlint_schemas").DIRECTORY / f"{name}.schema.json", definition)
