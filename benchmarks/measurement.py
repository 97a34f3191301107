"""Timing whole commands, and laying out their inputs."""

import os
import statistics
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = Path(sys.executable).parent
DIALECTS = ("atomic", "workflow-kit", "graph-plan", "open-design", "agent-graph", "conductor", "langgraph")

# A child's peak memory starts at its parent's, so a small process does the launching.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status), file=report)
"""


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    output: str

    def __str__(self):
        return format_duration(self.seconds)


class Command(NamedTuple):
    """`prepare` runs before each timing. An exit code outside `exit_codes` stops the benchmark."""

    arguments: list
    directory: Path
    exit_codes: tuple = (0,)
    prepare: object = None

    def run(self):
        if self.prepare:
            self.prepare()
        with tempfile.NamedTemporaryFile("r") as report:
            arguments = [sys.executable, "-ISc", _LAUNCHER, report.name, *map(str, self.arguments)]
            done = subprocess.run(arguments, cwd=self.directory, capture_output=True, text=True, check=True)
            seconds, megabytes, code = map(float, report.read().split())
        if code not in self.exit_codes:
            sys.exit(f"{self.arguments} gave exit {code:.0f}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return Measurement(seconds, megabytes, done.stdout)


def build_graphlint_command(directory, *arguments, exit_codes=(0,), prepare=None):
    return Command([PROGRAMS / "graphlint", *arguments], directory, exit_codes, prepare)


def measure_commands(*commands, repeats):
    """The median cost of each. They take turns, so that a busy moment falls on all alike."""
    rounds = [[command.run() for command in commands] for _ in range(repeats)]
    return [statistics.median_low(costs) for costs in zip(*rounds, strict=True)]


def format_duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.{0 if seconds >= 0.02 else 1}f} ms"


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, "utf-8")
    return directory


def get_generators(dialect):
    return import_module(f"benchmarks.generators.{dialect.replace('-', '_')}").SHAPES


def read_atomic_samples():
    """Other people's graphs where there are some, else the examples."""
    samples = os.environ.get("GRAPHLINT_SAMPLES")
    directory = Path(samples, "atomic/current") if samples else ROOT / "corpus/examples/atomic"
    return {path.name: path.read_text("utf-8") for path in sorted(directory.iterdir())}


def find_median_graph(files):
    graphs = sorted((name for name in files if name.endswith(".yaml")), key=lambda name: len(files[name]))
    return graphs[len(graphs) // 2]


def print_heading(*columns):
    print()
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
