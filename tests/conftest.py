import gc
import os
from pathlib import Path
from typing import NamedTuple

import hypothesis
import pytest

from graphlint.cli.group import run_command_line

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")
os.environ["GRAPHLINT_DEBUG"] = "1"
# Nested pytest processes use none of these plugins, which take longer to import than pytest itself.
NESTED_PYTEST_OPTIONS = "-p no:langsmith_plugin -p no:anyio -p no:hypothesispytest"
# As in the `graphlint` command. With the default thresholds, garbage collection takes about a fifth of the tests' time.
gc.set_threshold(200_000, 20, 100)


@pytest.fixture(scope="session", autouse=True)
def set_nested_pytest_options():
    """Not at import time, because xdist workers would then inherit the options."""
    os.environ["PYTEST_ADDOPTS"] = NESTED_PYTEST_OPTIONS


@pytest.fixture
def pytester(pytester, monkeypatch):
    """The built-in fixture, which clears `PYTEST_ADDOPTS`."""
    monkeypatch.setenv("PYTEST_ADDOPTS", NESTED_PYTEST_OPTIONS)
    return pytester


@pytest.fixture(scope="session")
def samples():
    """The directory of real graphs by other people, which is not part of this repository."""
    directory = os.environ.get("GRAPHLINT_SAMPLES")
    if not directory:
        pytest.skip("GRAPHLINT_SAMPLES is not set")
    return Path(directory).resolve()


def overwrite_file(path, content):
    """Like `path.write_bytes`, but without truncating to size 0, which makes ext4 write the file to disk on close."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
        file.write(content)
        file.truncate()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes `{path: text}` into an empty working directory."""
    monkeypatch.chdir(tmp_path)

    def write_files(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            overwrite_file(path, content if isinstance(content, bytes) else content.encode())
        return tmp_path

    return write_files


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process."""

    def run_command(*arguments):
        code = run_command_line([str(argument) for argument in arguments])
        return CommandResult(code, *capsys.readouterr())

    return run_command
