"""`graphlint estimate`."""

from pathlib import Path
from typing import Any

import click

from graphlint.config.options import RunOptions
from graphlint.config.plugins import load_plugins
from graphlint.config.validation import SettingsValidator
from graphlint.estimate import Parameters
from graphlint.lint.estimates import EstimateResult, estimate_paths
from graphlint.report.estimate import render_estimates_json, render_estimates_text
from graphlint.report.terminal import escape_text
from graphlint.source import quote_value
lazy from graphlint.lint.audits import estimate_from_runs

from .common import ProgressLine, ReadingCommand, is_colour_enabled, write_stdout
from .group import print_error


def _parse_assignments(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, float]:
    assignments = {}
    for value in values:
        key, _, number = value.rpartition("=")
        try:
            assignments[key] = float(number)
        except ValueError:
            key = ""
        if not key:
            raise click.BadParameter(f"expected {parameter.metavar}, got {quote_value(value)}")
    return assignments


@click.command("estimate", cls=ReadingCommand)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "--probability",
    "probabilities",
    multiple=True,
    metavar="NODE:MOVE=P",
    callback=_parse_assignments,
    help="Probability that NODE reports MOVE while that move is open.",
)
@click.option(
    "--cost",
    "costs",
    multiple=True,
    metavar="NODE=USD",
    callback=_parse_assignments,
    help="Cost of one run of NODE; '*' is any other node.",
)
@click.option(
    "--from-runs",
    "recordings",
    multiple=True,
    metavar="PATH",
    help="Fit the probabilities and costs of one graph to the recorded runs in this file or directory.",
)
@click.option("--name", metavar="GRAPH", help="Estimate only the graph with this name.")
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text", help="[default: text]")
@click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="Number of worker processes.")
def estimate_graphs(
    paths: tuple[str, ...],
    probabilities: dict[str, float],
    costs: dict[str, float],
    recordings: tuple[str, ...],
    name: str | None,
    output_format: str,
    **keywords: Any,
) -> int:
    """Compute the mean, percentiles and worst case of a run's steps and cost, and the odds of each outcome."""
    options = RunOptions.from_keywords(**keywords)
    validator = SettingsValidator(load_plugins(tuple(options.plugins)), "", Path.cwd())
    parameters = Parameters(
        validator.parse_probabilities("probability", probabilities), validator.parse_costs("cost", costs)
    )
    with ProgressLine() as line:
        if recordings:
            estimate = estimate_from_runs(
                paths, recordings, parameters, name, lambda text: line.update_text(escape_text(text)), keywords
            )
            result = EstimateResult([estimate])
        else:
            result = estimate_paths(
                paths, options, parameters, name, lambda count, total: line.update_text(f"{count:,} of {total:,} files")
            )
    if output_format == "json":
        write_stdout(render_estimates_json(result.estimates))
    else:
        write_stdout(render_estimates_text(result.estimates, is_colour_enabled()))
    for failure in result.failures:
        print_error(failure)
    return int(bool(result.failures))
