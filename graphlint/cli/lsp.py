"""`graphlint lsp`."""

from typing import Any

import click

from graphlint.config.options import RunOptions
lazy from graphlint.lsp import server

from .common import ReadingCommand


@click.command("lsp", cls=ReadingCommand)
@click.option("--stdio", is_flag=True, expose_value=False, hidden=True)  # editors pass it; it is the only transport
def run_server(**keywords: Any) -> None:
    """Run the language server on standard input and output."""
    server.Server(RunOptions.from_keywords(**keywords)).start_io()
