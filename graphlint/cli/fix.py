"""The output of `graphlint check --fix` and `--diff`."""

import sys
from collections.abc import Iterator, Sequence
from difflib import unified_diff

import click

from graphlint.config.options import RunOptions
from graphlint.lint.checker import run_check
from graphlint.lint.fixes import FileChange, Fixes, plan_fixes
from graphlint.report.concise import render_concise
from graphlint.report.terminal import escape_text
from graphlint.source import format_count

from .group import print_error


def write_fixes(fixes: Fixes, quiet: bool) -> Fixes:
    fixes.write()
    _print_summary("fixed", fixes, quiet)
    return fixes


def print_fixed_input(paths: Sequence[str], options: RunOptions, allow_unsafe: bool) -> int:
    """Print the fixed form of the one file in `options.contents`, and its remaining findings to standard error."""
    ((path, content),) = options.contents.items()
    changes = plan_fixes(paths, options, allow_unsafe).changes
    content = next((change.after for change in changes if change.target == path), content)
    sys.stdout.buffer.write(content)
    result = run_check(paths, options._replace(contents={path: content}))
    click.echo(render_concise(result, notes=False, quiet=True, colour=False), err=True, nl=False)
    for fault in result.faults:
        print_error(fault)
    return result.exit_code


def print_diff(fixes: Fixes, quiet: bool) -> int:
    """Print `fixes` as a patch, and return the exit code."""
    for change in fixes.changes:
        for line in _generate_diff(change):
            # A terminal gets control characters escaped; any other destination gets an exact patch.
            text = escape_text(line.rstrip("\r\n")) + "\n" if sys.stdout.isatty() else line
            sys.stdout.buffer.write(text.encode())
    for fault in fixes.faults:
        print_error(fault)
    _print_summary("would fix", fixes, quiet)
    return 2 if fixes.faults else int(bool(fixes.changes))


def _print_summary(verb: str, fixes: Fixes, quiet: bool) -> None:
    if fixes.changes and not quiet:
        finding_count = sum(change.fixed for change in fixes.changes)
        click.echo(
            f"{verb} {format_count(finding_count, 'finding')} in {format_count(len(fixes.changes), 'file')}", err=True
        )


def _generate_diff(change: FileChange) -> Iterator[str]:
    path = escape_text(change.path)
    for line in unified_diff(_split_lines(change.before), _split_lines(change.after), f"a/{path}", f"b/{path}"):
        yield line
        if not line.endswith("\n"):
            yield "\n\\ No newline at end of file\n"


def _split_lines(content: bytes) -> list[str]:
    """Split before decoding, because `str.splitlines` also splits at Unicode separators."""
    return [line.decode() for line in content.splitlines(keepends=True)]
