"""What ten times the nodes, or the files, costs in each dialect and each command.

`GRAPHLINT_BENCHMARK_SCALE=10` makes every measured input ten times as large.
"""

import json
import os
import sys
from pathlib import Path

from .commands import write_inputs
from .measurement import ROOT, Command, Measurement, get_generators, print_heading, print_row, write_files

_SCALE = int(os.environ.get("GRAPHLINT_BENCHMARK_SCALE", "1"))
_WARM_UP_NODE_COUNT = 10
_NODE_COUNTS = (_WARM_UP_NODE_COUNT, 100 * _SCALE, 1000 * _SCALE)
_PROJECT_COUNTS = (1, 3 * _SCALE, 30 * _SCALE)
_RUNS_PER_PROJECT = 100


def _measure_growth(commands):
    """`commands` is a warm-up, a small and a large `(directory, command line)`. Return the cost of the last two."""
    program = Path(__file__).with_name("warm_process.py")
    output = Command([sys.executable, "-P", program, json.dumps(commands, default=str)], ROOT).run().output
    _, *rows = (line.split() for line in output.splitlines())
    if any(exit_code not in ("0", "1") for _, _, exit_code in rows):
        sys.exit(f"{commands} gave an exit code other than 0 or 1:\n{output}")
    return [Measurement(float(seconds), float(megabytes), "") for seconds, megabytes, _ in rows]


def _format_time(small, large):
    return f"{large} ({large.seconds / small.seconds:.1f})"


def _format_memory(costs):
    peak = max(large.megabytes for _, large in costs)
    return f"{peak:.0f} ({max(large.megabytes / small.megabytes for small, large in costs):.1f})"


def _write_projects(directory, dialect, project_count, node_count, seed):
    """Return each command by title, on projects of the dialect's first shape."""
    generate = next(iter(get_generators(dialect).values()))
    projects = [generate(node_count, seed + index) for index in range(project_count + 1)]
    command_lines = write_inputs(directory, projects[:-1], projects[1:])
    return {title: (directory, command_line) for title, command_line in command_lines.items()}


def _print_table(heading, inputs_by_dialect):
    for index, (dialect, inputs) in enumerate(inputs_by_dialect):
        if not index:
            print_heading(heading, *inputs[0], "Peak MB")
        costs = [_measure_growth([commands[title] for commands in inputs]) for title in inputs[0]]
        print_row(dialect, *(_format_time(*cost) for cost in costs), _format_memory(costs))


def _generate_node_inputs(directory, dialects, seed):
    for dialect in dialects:
        yield dialect, [_write_projects(directory / dialect / str(n), dialect, 1, n, seed) for n in _NODE_COUNTS]


def _generate_file_inputs(directory, dialects, seed):
    for dialect in dialects:
        inputs = [
            _write_projects(directory / dialect / str(count), dialect, count, _WARM_UP_NODE_COUNT, seed)
            for count in _PROJECT_COUNTS
        ]
        for commands in inputs:
            del commands["`render`"]  # it takes one graph
            commands["`simulate`"][1].append(f"--runs={_RUNS_PER_PROJECT}")
        yield dialect, inputs


def _report_other_shapes(directory, dialects, seed):
    print_heading(f"`check`, {_NODE_COUNTS[-1]:,} nodes", "Other shapes", "Peak MB")
    for dialect in dialects:
        costs = {}
        for shape, generate in list(get_generators(dialect).items())[1:]:
            paths = [write_files(directory / dialect / f"{shape}-{n}", generate(n, seed)) for n in _NODE_COUNTS]
            costs[shape] = _measure_growth([(path, ["graphlint", "check"]) for path in paths])
        cells = (f"`{shape}` {_format_time(*cost)}" for shape, cost in costs.items())
        print_row(dialect, "; ".join(cells), _format_memory(costs.values()))


def print_report(directory, dialects, seed):
    print("\nCPU time without start-up. In brackets: the ratio to an input of a tenth of the size.")
    print(
        f"On many projects, `simulate` makes {_RUNS_PER_PROJECT} runs of each, and `audit` reads a recording for each."
    )
    _print_table(f"{_NODE_COUNTS[-1]:,} nodes", _generate_node_inputs(directory / "nodes", dialects, seed))
    _report_other_shapes(directory / "shapes", dialects, seed)
    heading = f"{_PROJECT_COUNTS[-1]:,} projects of {_WARM_UP_NODE_COUNT} nodes"
    _print_table(heading, _generate_file_inputs(directory / "files", dialects, seed))
