"""`graphlint compare`."""

from typing import Any

import click

from graphlint.compare import compare_versions
from graphlint.report.comparison import render_comparison_json, render_comparison_markdown, render_comparison_text

from .common import ReadingCommand, is_colour_enabled, write_stdout


@click.command("compare", cls=ReadingCommand)
@click.argument("old")
@click.argument("new", default=".")
@click.option("--format", "output_format", type=click.Choice(["text", "json", "markdown"]), default="text")
@click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="Number of worker processes.")
def compare_paths(old: str, new: str, output_format: str, **options: Any) -> int:
    """List the changes between two versions, and mark those that need review.

    OLD and NEW are files, directories, git revisions or REVISION:PATH. NEW defaults to the working directory.
    OLD may also be a range such as main...HEAD, and NEW is then the path to compare.

    Exits with 1 unless every change is a comment, layout, prompt wording, or a stricter limit or policy.
    """
    comparison = compare_versions(old, new, **options)
    if output_format == "json":
        write_stdout(render_comparison_json(comparison))
    elif output_format == "markdown":
        write_stdout(render_comparison_markdown(comparison))
    else:
        write_stdout(render_comparison_text(comparison, is_colour_enabled()))
    return int(comparison.loosens)
