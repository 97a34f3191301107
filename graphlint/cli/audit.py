"""`graphlint audit`."""

from typing import Any

import click

from graphlint.lint.audits import audit
from graphlint.report.audit import format_audit, serialize_audit
from graphlint.report.json_output import encode_json
from graphlint.report.terminal import Palette, escape_text, join_lines

from .common import ProgressLine, ReadingCommand, is_colour_enabled, write_stdout


@click.command("audit", cls=ReadingCommand)
@click.argument("graph")
@click.argument("recordings", nargs=-1, required=True, metavar="RECORDING...")
@click.option("--name", metavar="GRAPH", help="Select one graph of a file that holds several.")
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text", help="Output format.")
def run_audit(
    graph: str, recordings: tuple[str, ...], name: str | None, output_format: str, **load_options: Any
) -> int:
    """Check recorded runs against a graph, its bounds and its policies.

    A RECORDING is a file or a directory of Conductor event logs, OTLP JSON of LangGraph runs, saved runs of AI
    Workflow Kit, or JSON Lines with the keys run, node and optionally move, usd, tokens and seconds. A RECORDING
    of - is standard input.
    """
    with ProgressLine() as line:
        result = audit(
            graph, recordings, name, progress=lambda text: line.update_text(escape_text(text)), **load_options
        )
    if output_format == "json":
        write_stdout(encode_json({"graphs": [serialize_audit(result)]}))
    else:
        write_stdout(join_lines(format_audit(result, Palette(is_colour_enabled()))))
    return 0 if result else 1
