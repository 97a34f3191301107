"""`graphlint simulate --watch`."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import click
import watchfiles

from graphlint import PluginError, UsageError
from graphlint.config.options import RunOptions
from graphlint.lint.checker import run_check
from graphlint.report.text import render_text

from .common import is_colour_enabled, write_stdout
from .group import print_error


def watch_files(
    paths: Sequence[str], load_options: dict[str, Any], output_format: str, simulate: Callable[[], int]
) -> int:
    """Check `paths` and call `simulate` on each change, until the process is interrupted."""
    for path in paths:
        if not os.path.exists(path):
            raise UsageError(f"{path}: no such file or directory")
    # Editors save by replacing a file, so its directory is watched. Called graphs are there too.
    directories = {path if os.path.isdir(path) else os.path.dirname(path) or "." for path in paths}
    recursive = any(map(os.path.isdir, paths))
    output_stat = os.fstat(sys.stdout.fileno())
    change_sets = watchfiles.watch(*directories, recursive=recursive, yield_on_timeout=True, rust_timeout=100, step=20)
    for index, changes in enumerate(change_sets):
        if index and all(_is_same_file(path, output_stat) for _, path in changes):
            continue
        if sys.stdout.isatty():
            click.clear()
        try:
            if output_format == "text":
                result = run_check(paths, RunOptions.from_keywords(**load_options, jobs=1))
                write_stdout(render_text(result, colour=is_colour_enabled()) + "\n")
            simulate()
        except (UsageError, PluginError) as error:
            print_error(str(error))
        click.echo("Watching for changes. Ctrl-C stops.", err=True)
    return 0


def _is_same_file(path: str, output_stat: os.stat_result) -> bool:
    """Return whether `path` is the redirected standard output, whose changes must not trigger a run."""
    return os.path.exists(path) and os.path.samestat(os.stat(path), output_stat)
