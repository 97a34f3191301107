"""Every command with its default settings, on graphs of under 60 nodes that are extreme in one respect."""

from .commands import write_inputs
from .generators.extremes import get_extreme_generators
from .measurement import PROGRAMS, ROOT, Command, build_graphlint_command, measure_commands, print_heading, print_row

_NODE_COUNT = 55
_TIMEOUT_SECONDS = 3
_TIMEOUT_EXIT_CODE = 124
_TITLES = ("`check`", "with a policy", "`simulate`", "`estimate`", "`audit`", "`render`", "`compare`")


def _measure_shape(directory, generate, seed):
    """Return the cost of each command that applies, by title."""
    command_lines = write_inputs(directory, [generate(_NODE_COUNT, seed)], [generate(_NODE_COUNT - 1, seed + 1)])
    costs = {}
    for title, (program, *arguments) in command_lines.items():
        exit_codes = (0, 1, _TIMEOUT_EXIT_CODE)
        if title == "`audit`":
            exit_codes += (2,)  # too many states are consistent with a recording of wide parallel steps
        if title in _TITLES:
            command = ["timeout", _TIMEOUT_SECONDS, PROGRAMS / program, *arguments]
            costs[title] = Command(command, directory, exit_codes).run()
    return costs


def _format_ratio(cost, baseline):
    ratio = f"{cost.seconds / baseline.seconds:.1f}"
    if cost.seconds >= _TIMEOUT_SECONDS:
        return f"over {ratio}"
    return ratio if cost.output else f"{ratio}, refused"


def print_report(directory, dialects, seed):
    small_check = build_graphlint_command(ROOT, "check", "corpus/examples/atomic/ship-change.yaml")
    print("\nThe time of the whole command, as a multiple of `check` on a small graph. A dash: the graph cannot run.")
    print(f"A command is stopped after {_TIMEOUT_SECONDS} s.")
    print_heading(f"{_NODE_COUNT} nodes", "Shape", *_TITLES, "Peak MB")
    for dialect in dialects:
        (baseline,) = measure_commands(small_check, repeats=3)
        for shape, generate in get_extreme_generators(dialect).items():
            costs = _measure_shape(directory / dialect / shape, generate, seed)
            ratios = {title: _format_ratio(cost, baseline) for title, cost in costs.items()}
            megabytes = max(cost.megabytes for cost in costs.values())
            print_row(dialect, f"`{shape}`", *(ratios.get(title, "-") for title in _TITLES), f"{megabytes:.0f}")
