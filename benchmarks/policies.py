"""What a policy adds to `check`, and the same property in SPIN."""

import json
import shutil
import subprocess

from .generators.atomic import (
    generate_graph_text,
    generate_nested_loops,
    generate_overlapping_loops,
    generate_sequential_loops,
)
from .measurement import Command, build_graphlint_command, measure_commands, print_heading, print_row, write_files

_SPIN_LOOP_COUNT = 12


def _format_policy(phase_count):
    """The last phase runs only after the middle one, with no run of the first in between."""
    return (
        f'[[policies]]\nname = "order"\npaths = ["*.yaml"]\nevent = "p{phase_count - 1}"\n'
        f'only-after = ["p{phase_count // 2}"]\nreset-by = ["p0"]\n'
    )


def _generate_model(loop_count, resets_counters):
    """The runs of the graph with one transition for each step, and the policy as an assertion."""
    phase_count = 2 * loop_count
    effects = {0: "approved = false", phase_count // 2: "approved = true", phase_count - 1: "assert(approved)"}
    lines = [f"byte rounds[{loop_count}];", "bool approved;", "active proctype graph() {"]
    for loop in range(loop_count):
        build, review = (effects.get(2 * loop + offset, "skip") for offset in (0, 1))
        leave = f"rounds[{loop}] = 0" if resets_counters else "skip"
        lines += [
            f"build{loop}: {build};",
            f"if :: d_step {{ rounds[{loop}] < 2; {review}; rounds[{loop}]++ }}; goto build{loop}",
            f":: d_step {{ {review}; {leave} }} fi;",
        ]
    return "\n".join([*lines, "skip", "}", ""])


def _build_check_command(directory, loops, has_policy):
    phase_count = 2 * len(loops)
    settings = _format_policy(phase_count) if has_policy else ""
    write_files(directory, {"graph.yaml": generate_graph_text("graph", phase_count, loops), "graphlint.toml": settings})
    return build_graphlint_command(directory, "check", "--format", "json", "graph.yaml")


def _assert_policy_holds(measurement):
    assert json.loads(measurement.output)["graphs"][0]["policies"] == [{"name": "order", "status": "holds"}]


def _compare_with_spin(directory):
    print_heading("A policy on 12 loops", "graphlint, whole command", "SPIN, search alone", "Times faster", "Goal")
    command = _build_check_command(directory, generate_sequential_loops(_SPIN_LOOP_COUNT), has_policy=True)
    for title, resets_counters, goal in (
        ("One counter for each loop", False, 20),
        ("Each counter zeroed on exit, by hand", True, "none"),
    ):
        write_files(directory, {"loops.pml": _generate_model(_SPIN_LOOP_COUNT, resets_counters)})
        for arguments in (["spin", "-a", "loops.pml"], ["cc", "-O2", "-w", "-DSAFETY", "-o", "pan", "pan.c"]):
            subprocess.run(arguments, cwd=directory, check=True, stdout=subprocess.DEVNULL)
        measured, spin = measure_commands(command, Command(["./pan"], directory), repeats=7)
        assert "errors: 0" in spin.output
        _assert_policy_holds(measured)
        costs = (f"{cost}, {cost.megabytes:.0f} MB" for cost in (measured, spin))
        print_row(title, *costs, f"{spin.seconds / measured.seconds:.1f}", goal)


def print_report(directory, dialects, seed):
    print_heading("1,000 loops", "`check`", "With a policy", "Added", "Goal")
    for title, generate_loops in (
        ("in a row", generate_sequential_loops),
        ("nested", generate_nested_loops),
        ("overlapping", generate_overlapping_loops),
    ):
        loops = generate_loops(1000, seed)
        commands = [
            _build_check_command(directory / str(has_policy), loops, has_policy) for has_policy in (False, True)
        ]
        plain, with_policy = measure_commands(*commands, repeats=5)
        _assert_policy_holds(with_policy)
        print_row(title, plain, with_policy, f"{with_policy.seconds / plain.seconds - 1:.0%}", "at most 50%")
    if shutil.which("spin") and shutil.which("cc"):
        _compare_with_spin(directory)
    else:
        print("\nThe comparison with SPIN needs `spin` and `cc` on PATH.")
