"""`check` beside `yamllint` plus `check-jsonschema`."""

from .measurement import (
    PROGRAMS,
    ROOT,
    Command,
    build_graphlint_command,
    format_duration,
    measure_commands,
    print_heading,
    print_row,
    read_atomic_samples,
    write_files,
)


def print_report(directory, dialects, seed):
    files = read_atomic_samples()
    graphs = [name for name in files if name.endswith(".yaml")]
    copies = [f"project{number}" for number in range(480 // len(graphs))]
    for copy in copies:
        write_files(directory / copy, files)
    all_paths = [f"{copy}/{name}" for copy in copies for name in graphs]
    print_heading("`check`", "graphlint", "yamllint + check-jsonschema", "Times faster", "Goal")
    single_paths = [[f"{copies[0]}/{name}"] for name in graphs]
    single_costs = sorted((_measure_costs(directory, paths, paths, 7) for paths in single_paths), key=_compute_speedup)
    _print_costs(f"One real graph, median of {len(graphs)}", single_costs[(len(graphs) - 1) // 2], 4)
    _print_costs(f"One real graph, worst of {len(graphs)}", single_costs[0], 4)
    _print_costs(f"{len(all_paths)} real graphs", _measure_costs(directory, ["."], all_paths, 5), 20)
    _print_costs("The same with `--jobs 1`", _measure_costs(directory, [".", "--jobs", "1"], all_paths, 3), 10)


def _measure_costs(directory, arguments, paths, repeats):
    """Return the seconds of `graphlint check` with `arguments`, and of the two other linters on `paths`."""
    schema = ROOT / "schemas/atomic.schema.json"
    measured, *pair = measure_commands(
        build_graphlint_command(directory, "check", *arguments, exit_codes=(0, 1)),
        Command([PROGRAMS / "yamllint", *paths], directory, (0, 1)),
        Command([PROGRAMS / "check-jsonschema", "--schemafile", schema, *paths], directory),
        repeats=repeats,
    )
    return measured.seconds, sum(cost.seconds for cost in pair)


def _compute_speedup(costs):
    seconds, baseline_seconds = costs
    return baseline_seconds / seconds


def _print_costs(title, costs, goal):
    print_row(title, *map(format_duration, costs), f"{_compute_speedup(costs):.1f}", goal)
