"""Options and output that several subcommands share."""

import math
import os
import sys
import time
from typing import Any, Self

import click

from graphlint.config.plugins import load_plugins
from graphlint.model import Option

PLUGIN_OPTION = click.Option(
    ["-p", "--plugin", "plugins"], multiple=True, metavar="MODULE", help="Load rules and dialects from MODULE."
)
_SHARED_OPTIONS = (
    click.Option(["--config"], metavar="FILE", help="Use the settings in FILE, and no other settings file."),
    click.Option(["--exclude"], multiple=True, metavar="GLOB", help="Exclude paths that match GLOB."),
    click.Option(["--dialect"], metavar="NAME", help="Read files as this dialect only."),
    PLUGIN_OPTION,
)


class ReadingCommand(click.Command):
    """A command that reads graphs. It adds the shared options and those of every dialect."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._static_params = (*self.params, *_SHARED_OPTIONS)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        self.params = list(self._static_params)
        dialects = load_plugins(self._parse_plugin_names(ctx, args)).dialects.values()
        flags = {option.name: _build_flag(option, dialect.name) for dialect in dialects for option in dialect.options}
        self.params += flags.values()
        return super().parse_args(ctx, args)

    def _parse_plugin_names(self, context: click.Context, args: list[str]) -> tuple[str, ...]:
        """Plugins add options, so a first pass that skips unknown options finds the plugins."""
        lenient_context = click.Context(self, context.parent, ignore_unknown_options=True, resilient_parsing=True)
        values, _, _ = self.make_parser(lenient_context).parse_args(list(args))
        names = values.get("plugins")
        return tuple(names) if isinstance(names, list) else ()


def _build_flag(option: Option, dialect_name: str) -> click.Option:
    return click.Option(
        [f"--{option.name}"],
        type=int if option.type == "integer" else str,
        metavar="|".join(option.choices) or {"integer": "N", "path": "FILE"}.get(option.type),
        help=f"{option.help} ({dialect_name})",
    )


def split_commas(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


def is_colour_enabled() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def write_stdout(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()


class ProgressLine:
    """A status line on standard error, displayed only on a terminal and only after an initial delay."""

    _INITIAL_DELAY, _REFRESH_INTERVAL, _MAX_WIDTH = 0.5, 0.1, 78

    def __init__(self) -> None:
        self._next_refresh = time.monotonic() + self._INITIAL_DELAY if sys.stderr.isatty() else math.inf
        self._is_visible = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.clear_text()

    def update_text(self, text: str) -> None:
        if time.monotonic() >= self._next_refresh:
            self._next_refresh, self._is_visible = time.monotonic() + self._REFRESH_INTERVAL, True
            print(f"\r{text[-self._MAX_WIDTH :]}\x1b[K", end="", file=sys.stderr, flush=True)

    def clear_text(self) -> None:
        if self._is_visible:
            self._is_visible = False
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
