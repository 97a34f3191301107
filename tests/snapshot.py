"""Prints the JSON results for the corpus and the samples without their prose, to compare across a refactoring.

python -m tests.snapshot [DIALECT...] > before.txt
"""

import io
import json
import os
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from graphlint.cli.group import run_command_line
from graphlint.testing import load_cases

CORPUS = Path(__file__).parent.parent / "corpus"
PROSE_KEYS = {"message", "help", "reason", "title", "remark"}


def remove_prose(value):
    if isinstance(value, dict):
        return {key: remove_prose(item) for key, item in value.items() if key not in PROSE_KEYS}
    return [remove_prose(item) for item in value] if isinstance(value, list) else value


def print_result(name, directory, paths=(".",), options=None):
    arguments = ["check", "--format", "json", "--jobs", "1"]
    for key, value in (options or {}).items():
        flag = f"--{key.replace('_', '-')}"
        arguments += [flag] if value is True else [flag, ",".join(value) if isinstance(value, list) else str(value)]
    with chdir(directory), redirect_stdout(io.StringIO()) as output:
        exit_code = run_command_line([*arguments, *paths])
    print(name, exit_code, json.dumps(remove_prose(json.loads(output.getvalue() or "null")), sort_keys=True))


def main(dialects):
    for case in load_cases(CORPUS):
        if not dialects or case.name.partition("/")[0] in dialects:
            with TemporaryDirectory() as directory:
                case.write(Path(directory))
                print_result(case.name, directory, case.expected.get("paths", ["."]), case.expected.get("options"))
    for root in filter(None, [CORPUS / "examples", os.environ.get("GRAPHLINT_SAMPLES")]):
        for directory in sorted(Path(root).iterdir()):
            if directory.is_dir() and (not dialects or directory.name in dialects):
                print_result(f"{Path(root).name}/{directory.name}", directory)


if __name__ == "__main__":
    main(sys.argv[1:])
