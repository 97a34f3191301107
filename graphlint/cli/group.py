"""The subcommands, each imported only when it is invoked, and the exit code for each exception."""

import errno
import os
from importlib import import_module

import click

import graphlint
from graphlint.report.terminal import escape_text
lazy from graphlint.lint.checker import format_internal_error

_COMMAND_NAMES = ("check", "simulate", "estimate", "audit", "render", "compare", "new", "rules", "lsp")
_OUTPUT_ERRNOS = (errno.EPIPE, errno.ENOSPC, errno.EBADF)  # `main` reports these


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMAND_NAMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMAND_NAMES:
            return None
        module = import_module(f"graphlint.cli.{cmd_name}")
        return next(value for value in vars(module).values() if isinstance(value, click.Command))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(graphlint.__version__, prog_name="graphlint", message="%(prog)s %(version)s")
def dispatch_command() -> None:
    """Lint, prove and simulate AI-agent workflow graphs.

    Exit codes: 0 success; 1 findings or violations; 2 usage error, or internal error in graphlint or a plugin.
    """


def print_error(message: str) -> None:
    """Print each line of `message` to standard error."""
    for line in message.split("\n"):
        click.echo(f"graphlint: {escape_text(line)}", err=True)


def run_command_line(arguments: list[str]) -> int:
    """Run the command line `arguments`, and return the exit code."""
    try:
        with dispatch_command.make_context("graphlint", list(arguments)) as context:
            return int(dispatch_command.invoke(context) or 0)
    except click.exceptions.Exit as exit_request:
        return exit_request.exit_code
    except click.ClickException as error:
        error.show()
    except (graphlint.UsageError, graphlint.PluginError, graphlint.Undecided) as error:
        print_error(str(error))
    except graphlint.LoadError as error:
        print_error(str(error))
        return 1
    except Exception as error:
        is_output_error = isinstance(error, OSError) and error.errno in _OUTPUT_ERRNOS and error.filename is None
        if is_output_error or os.environ.get("GRAPHLINT_DEBUG"):
            raise
        print_error(format_internal_error(error))
    return 2
