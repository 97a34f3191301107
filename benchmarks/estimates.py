"""`estimate` beside the probabilistic model checker Storm, and its cost on small and large graphs.

`GRAPHLINT_STORM_PYTHON` is the path of an interpreter that has `stormpy`, which is no dependency of this project.
"""

import json
import math
import os
from functools import partial

from .generators.atomic import generate_graph_text, generate_overlapping_loops, generate_sequential_loops
from .generators.estimate_cases import ESTIMATE_CASES
from .measurement import (
    ROOT,
    Command,
    build_graphlint_command,
    get_generators,
    measure_commands,
    print_heading,
    print_row,
    write_files,
)

_REPEAT_PROBABILITY = 0.3
_AGREEMENT_GRAPH_COUNT = 80
_SMALL_NODE_COUNT = 55
_STORM_SCRIPT = """
import sys, stormpy
for path in sys.argv[1:]:
    program = stormpy.parse_prism_program(path)
    (query,) = stormpy.parse_properties('R=? [F "done"]', program)
    model = stormpy.build_model(program, [query])
    print("mean", stormpy.model_checking(model, query)[model.initial_states[0]])
"""


def _format_prism_model(loops, declarations, commands):
    """The last phase is Atomic's handoff, which is a step too."""
    end = 2 * len(loops) + 1
    lines = ["dtmc", "module graph", f"phase: [0..{end}] init 0;", *declarations, *commands]
    lines += [f"[] phase={end} -> true;", "endmodule", f'label "done" = phase={end};']
    return "\n".join([*lines, f"rewards phase<{end}: 1; endrewards", ""])


def _format_loop_commands(guard, counter, target, leave):
    repeat = f"{_REPEAT_PROBABILITY}:(phase'={target})&({counter}'={counter}+1)"
    return [
        f"[] {guard} & {counter}<2 -> {repeat} + {1 - _REPEAT_PROBABILITY}:{leave};",
        f"[] {guard} & {counter}=2 -> {leave};",
    ]


def _generate_model(loops, resets_counters=False):
    """No two of `loops` may have one source. With `resets_counters`, they must be in a row."""
    targets, commands = dict(loops), []
    for phase in range(2 * len(loops) + 1):
        leave = f"(phase'={phase + 1})"
        if phase not in targets:
            commands.append(f"[] phase={phase} -> {leave};")
            continue
        if resets_counters:
            leave += f"&(rounds{phase}'=0)"
        commands += _format_loop_commands(f"phase={phase}", f"rounds{phase}", targets[phase], leave)
    return _format_prism_model(loops, [f"rounds{source}: [0..2] init 0;" for source in targets], commands)


def _generate_folded_model(loops):
    """Identical loops in a row as three commands. This needs a person to see that they are identical."""
    last = 2 * len(loops)
    commands = [
        f"[] phase<={last} & mod(phase,2)=0 -> (phase'=phase+1);",
        *_format_loop_commands(f"phase<{last} & mod(phase,2)=1", "rounds", "phase-1", "(phase'=phase+1)&(rounds'=0)"),
    ]
    return _format_prism_model(loops, ["rounds: [0..2] init 0;"], commands)


def _build_estimate_command(directory, loops):
    probabilities = "".join(f'"p{source}:redo0" = {_REPEAT_PROBABILITY}\n' for source, _ in loops)
    graph = generate_graph_text("graph", 2 * len(loops), loops)
    write_files(directory, {"graph.yaml": graph, "graphlint.toml": f"[probabilities]\n{probabilities}"})
    return build_graphlint_command(directory, "estimate", "--format", "json", "graph.yaml")


def _build_storm_command(directory, python, models):
    files = {f"model{index}.prism": model for index, model in enumerate(models)}
    return Command([python, "-c", _STORM_SCRIPT, *files], write_files(directory, files))


def _parse_exact_mean(measurement):
    (graph,) = json.loads(measurement.output)["graphs"]
    assert graph["exact"]
    return graph["steps"]["mean"]


def _parse_storm_means(measurement):
    return [float(line.split()[1]) for line in measurement.output.splitlines() if line.startswith("mean ")]


def _compare_results(directory, python, seed):
    graph_seeds = range(seed, seed + _AGREEMENT_GRAPH_COUNT)
    graphs = [generate_overlapping_loops(2 + graph_seed % 4, graph_seed) for graph_seed in graph_seeds]
    graphs = [loops for loops in graphs if len(dict(loops)) == len(loops)]
    expected_means = _parse_storm_means(_build_storm_command(directory, python, map(_generate_model, graphs)).run())
    means = [_parse_exact_mean(_build_estimate_command(directory, loops).run()) for loops in graphs]
    errors = [abs(mean / expected - 1) for mean, expected in zip(means, expected_means, strict=True)]
    print_heading("Random graphs of overlapping loops", "Means that equal Storm's", "Largest relative difference")
    print_row(len(graphs), sum(error < 1e-6 for error in errors), f"{max(errors):.0e}")


def _compare_speed(directory, python):
    print_heading("Loops in a row", "graphlint, whole command", "Storm, whole process", "Times faster", "Goal")
    for title, loop_count, generate_model, goal in (
        ("12, one counter each", 12, _generate_model, 20),
        ("1,000, each counter zeroed on exit", 1000, partial(_generate_model, resets_counters=True), 2),
        ("1,000, folded by hand into three commands", 1000, _generate_folded_model, "none"),
    ):
        loops = generate_sequential_loops(loop_count)
        measured, storm = measure_commands(
            _build_estimate_command(directory, loops),
            _build_storm_command(directory, python, [generate_model(loops)]),
            repeats=3,
        )
        assert math.isclose(_parse_exact_mean(measured), *_parse_storm_means(storm), rel_tol=1e-6)
        costs = (f"{cost}, {cost.megabytes:.0f} MB" for cost in (measured, storm))
        print_row(title, *costs, f"{storm.seconds / measured.seconds:.1f}", goal)


def _measure_growth(directory, dialects, seed):
    print_heading(
        "`estimate`, slowest shape",
        f"{_SMALL_NODE_COUNT} nodes",
        "Times a small `check`",
        "Ten times the nodes",
        "Ratio",
    )
    check = build_graphlint_command(ROOT / "corpus/examples/atomic", "check", "ship-change.yaml")

    def build_command(dialect, shape, node_count):
        files = get_generators(dialect)[shape](node_count, seed)
        return build_graphlint_command(
            write_files(directory / f"{dialect}-{shape}-{node_count}", files), "estimate", "."
        )

    for dialect in dialects:
        commands = {shape: build_command(dialect, shape, _SMALL_NODE_COUNT) for shape in get_generators(dialect)}
        shape = max(commands, key=lambda name: commands[name].run().seconds)
        large_command = build_command(dialect, shape, 10 * _SMALL_NODE_COUNT)
        baseline, small, large = measure_commands(check, commands[shape], large_command, repeats=1)
        print_row(
            f"{dialect}, {shape}",
            f"{small}, {small.megabytes:.0f} MB",
            f"{small.seconds / baseline.seconds:.1f}",
            large,
            f"{large.seconds / small.seconds:.1f}",
        )


def _measure_extreme_parameters(directory, seed):
    print_heading("`estimate`, three cost units", "Method", "Time", "Times a small `check`")
    check = build_graphlint_command(ROOT / "corpus/examples/atomic", "check", "ship-change.yaml")
    for index, (title, generate) in enumerate(ESTIMATE_CASES.items()):
        files = generate(seed)
        arguments = "estimate", "--format", "json", next(iter(files))
        command = build_graphlint_command(write_files(directory / str(index), files), *arguments)
        baseline, cost = measure_commands(check, command, repeats=3)
        (graph,) = json.loads(cost.output)["graphs"]
        print_row(title, graph["method"], f"{cost}, {cost.megabytes:.0f} MB", f"{cost.seconds / baseline.seconds:.1f}")


def print_report(directory, dialects, seed):
    if python := os.environ.get("GRAPHLINT_STORM_PYTHON"):
        _compare_results(directory / "storm", python, seed)
        _compare_speed(directory / "storm", python)
    else:
        print("\nThe comparison with Storm needs GRAPHLINT_STORM_PYTHON, an interpreter that has `stormpy`.")
    _measure_growth(directory, dialects, seed)
    _measure_extreme_parameters(directory / "parameters", seed)
