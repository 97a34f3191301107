"""The plugins that installed distributions declare."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
lazy from importlib.metadata import entry_points

_GROUP = "graphlint"


def load_installed_plugins() -> Iterator[object]:
    """Yield the object of each entry point in the group `graphlint`, in order of name."""
    if any(map(_may_declare_plugin, sys.path)):
        for entry_point in sorted(entry_points(group=_GROUP), key=lambda entry_point: entry_point.name):
            yield entry_point.load()


def _may_declare_plugin(search_path: str) -> bool:
    """A prefilter, since `importlib.metadata` costs a tenth of a check of one file and most users have no plugin."""
    if not os.path.isdir(search_path or os.curdir) or not os.access(search_path or os.curdir, os.R_OK):
        return os.path.isfile(search_path)  # an archive
    prefix = os.path.join(search_path, "")
    for name in os.listdir(search_path or os.curdir):
        if name.lower().endswith("-info") and os.access(path := f"{prefix}{name}/entry_points.txt", os.R_OK):
            with suppress(OSError), open(path, "rb", buffering=0) as declarations:
                if f"[{_GROUP}]".encode() in declarations.read():
                    return True
    return False
