"""The `graphlint` command."""

import gc
import io
import os
import sys
from typing import NoReturn

lazy from .group import run_command_line


def main() -> NoReturn:
    # A command creates few reference cycles, and most of its time on one file is spent in imports.
    gc.set_threshold(500_000, 20, 100)
    # A standard stream is None if its descriptor was closed when the process started.
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout is None:
        print("graphlint: standard output is closed", file=sys.stderr)
        sys.exit(2)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        exit_code = run_command_line(sys.argv[1:])
        if not sys.stdout.closed:  # the language server closes it
            sys.stdout.flush()
    except KeyboardInterrupt:
        print("graphlint: interrupted", file=sys.stderr)
        exit_code = 130
    except BrokenPipeError:
        _discard_output()
        exit_code = 141
    except OSError as error:
        _discard_output()
        print(f"graphlint: cannot write to standard output: {error.strerror}", file=sys.stderr)
        exit_code = 2
    gc.freeze()
    sys.exit(exit_code)


def _discard_output() -> None:
    """Python flushes standard output at exit, which would raise the same error again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
