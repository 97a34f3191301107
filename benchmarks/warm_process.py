"""Runs commands in one process, so that only the first pays for start-up.

The argument is a JSON list of `[directory, command line]`. For each, a line gives its CPU seconds, the peak megabytes
so far and its exit code. Worker processes count towards both figures.
"""

import contextlib
import json
import os
import resource
import sys
from pkgutil import resolve_name

_ENTRY_POINTS = {"graphlint": "graphlint.cli:main", "pytest": "pytest:main"}


def _run_command(directory, command_line):
    os.chdir(directory)
    sys.argv = command_line
    with open(os.devnull, "w") as output, contextlib.redirect_stdout(output):
        try:
            return int(resolve_name(_ENTRY_POINTS[command_line[0]])())
        except SystemExit as error:
            return error.code


def _read_usage():
    """Return the CPU seconds and the peak megabytes so far."""
    usages = [resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)]
    return sum(usage.ru_utime + usage.ru_stime for usage in usages), max(usage.ru_maxrss for usage in usages) / 1024


def main():
    for command in json.loads(sys.argv[1]):
        start_seconds, _ = _read_usage()
        exit_code = _run_command(*command)
        seconds, megabytes = _read_usage()
        print(seconds - start_seconds, megabytes, exit_code, flush=True)


if __name__ == "__main__":
    main()
