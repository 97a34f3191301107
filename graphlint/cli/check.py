"""`graphlint check`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from graphlint.config.options import RunOptions
from graphlint.lint.checker import run_check
from graphlint.lint.results import Result
from graphlint.model import LEVELS
from graphlint.report.terminal import escape_line_start, escape_text
from graphlint.report.text import render_statistics, render_text
from graphlint.source import format_count
lazy from graphlint.lint.baseline import write_baseline
lazy from graphlint.lint.fixes import plan_fixes
lazy from graphlint.report.concise import render_concise
lazy from graphlint.report.github import render_github
lazy from graphlint.report.json_output import render_json
lazy from graphlint.report.sarif import render_sarif

from .common import ProgressLine, ReadingCommand, is_colour_enabled, split_commas, write_stdout
from .group import print_error
lazy from .fix import print_diff, print_fixed_input, write_fixes


class _CheckCommand(ReadingCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _escape_hook_paths(args))


def _escape_hook_paths(arguments: list[str]) -> list[str]:
    """Prefix `./` to the file names that pre-commit appends, without `--`, and that would parse as options.

    They are in the trailing sequence of distinct existing paths after `--hook`.
    """
    if "--hook" not in arguments or "--" in arguments:
        return arguments
    escaped, seen = list(arguments), set()
    for index in range(len(arguments) - 1, arguments.index("--hook"), -1):
        argument = arguments[index]
        if argument in seen or not os.path.lexists(argument):
            break
        seen.add(argument)
        if argument.startswith("-"):
            escaped[index] = os.path.join(os.curdir, argument)
    return escaped


@click.command("check", cls=_CheckCommand)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "concise", "json", "sarif", "github"]),
    default="text",
    help="Output format.  [default: text]",
)
@click.option("--fix", is_flag=True, help="Apply safe fixes.")
@click.option("--diff", is_flag=True, help="Print the fixes as a patch, and write no file.")
@click.option("--unsafe-fixes", is_flag=True, help="Include fixes that can change what a run does.")
@click.option("--fail-on", type=click.Choice(LEVELS), help="Lowest level that exits with 1.  [default: warning]")
@click.option("--notes", is_flag=True, help="Show notes, and the assumptions of each verdict.")
@click.option("--select", multiple=True, metavar="RULE", callback=split_commas, help="Report only these rules.")
@click.option("--ignore", multiple=True, metavar="RULE", callback=split_commas, help="Disable these rules.")
@click.option("--max-steps", type=int, metavar="N", help="Fail unless every run has at most N steps.")
@click.option("--max-unattended", type=int, metavar="N", help="The same, for consecutive steps with no human gate.")
@click.option("--max-cost", type=float, metavar="USD", help="The same, for the cost of a run; see 'costs'.")
@click.option("--baseline", metavar="FILE", help="Report only findings that FILE does not record.")
@click.option(
    "--write-baseline",
    "baseline_output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Record the current findings in FILE.",
)
@click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="Number of worker processes.")
@click.option("--quiet", "-q", is_flag=True, help="Print only the findings.")
@click.option("--statistics", is_flag=True, help="Print the number of findings for each rule.")
@click.option("--list-files", is_flag=True, help="List the detected files, with their dialect and the reason.")
@click.option("--stdin-filename", metavar="PATH", help="Check standard input as the content of PATH.")
@click.option("--hook", is_flag=True, help="Treat each PATH as changed by a commit, and check the graphs it affects.")
def check_paths(
    paths: tuple[str, ...],
    output_format: str,
    fix: bool,
    diff: bool,
    unsafe_fixes: bool,
    notes: bool,
    baseline_output: Path | None,
    quiet: bool,
    statistics: bool,
    list_files: bool,
    stdin_filename: str | None,
    **keywords: Any,
) -> int:
    """Run the rules, and prove a bound on the length of a run. PATH defaults to the working directory."""
    options = RunOptions.from_keywords(**keywords, use_baseline=baseline_output is None)
    if stdin_filename is not None or "-" in paths:
        paths, options = _read_standard_input(paths, stdin_filename, options)
    if not paths and not options.hook:
        paths = (".",)
    if statistics and output_format != "text":
        raise click.UsageError("--statistics requires --format text")
    if diff:
        return print_diff(plan_fixes(paths, options, unsafe_fixes), quiet)
    if fix and options.contents:
        return print_fixed_input(paths, options, unsafe_fixes)
    fixes = write_fixes(plan_fixes(paths, options, unsafe_fixes), quiet) if fix else None
    with ProgressLine() as progress_line:
        result = run_check(
            paths,
            options,
            details=output_format == "sarif",
            progress=lambda count, total: progress_line.update_text(f"{count:,} of {total:,} files"),
            known_results=fixes.unaffected_results if fixes else {},
        )
    if fixes:
        result = result._replace(faults=list(dict.fromkeys([*fixes.faults, *result.faults])))

    if list_files:
        write_stdout(_render_file_list(result))
    elif baseline_output and not result.faults:
        recorded_count = write_baseline(result.findings, baseline_output)
        if not quiet:
            write_stdout(f"{format_count(recorded_count, 'finding')} recorded in {escape_text(str(baseline_output))}\n")
    elif result.files or output_format != "text":
        write_stdout(
            render_statistics(result) if statistics else _render_result(result, output_format, notes, quiet, options)
        )
    for fault in result.faults:
        print_error(fault)
    if (list_files or baseline_output) and not result.faults:
        return 0
    return result.exit_code


def _read_standard_input(
    paths: tuple[str, ...], filename: str | None, options: RunOptions
) -> tuple[tuple[str, ...], RunOptions]:
    """Return the paths and options that check standard input as the file `filename`, which need not exist."""
    if filename is None:
        raise click.UsageError(
            "reading standard input requires --stdin-filename, which selects the format and settings"
        )
    if set(paths) - {"-"}:
        raise click.UsageError("--stdin-filename takes no PATH other than '-'")
    content = sys.stdin.buffer.read()
    return (filename,), options._replace(contents={Path(os.path.abspath(filename)): content})


def _render_file_list(result: Result) -> str:
    return "".join(
        f"{escape_line_start(path)}  {dialect} {kind}: {escape_text(reason)}\n"
        for path, dialect, kind, reason in result.files
    )


def _render_result(result: Result, output_format: str, notes: bool, quiet: bool, options: RunOptions) -> str:
    match output_format:
        case "concise":
            return render_concise(result, notes, quiet, is_colour_enabled())
        case "json":
            return render_json(result)
        case "sarif":
            return render_sarif(result, list(map(str, options.plugins)), notes)
        case "github":
            return render_github(result, notes, quiet)
    return render_text(result, notes, quiet, is_colour_enabled())
