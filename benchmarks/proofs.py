"""The prover beside SPIN, and on many loops."""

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


def _generate_plain_model(loops):
    """The engine's state, a phase and its counters, and the claim that every run ends."""
    end = 2 * loops
    return f"""
        byte phase, rounds[{loops}];
        active proctype graph() {{
          do
          :: phase < {end} -> phase++
          :: phase % 2 == 1 && rounds[phase / 2] < 2 -> rounds[phase / 2]++; phase--
          :: phase == {end} -> break
          od
        }}
        ltl ends {{ <> (phase == {end}) }}
    """


def _generate_tuned_model(loops):
    """The same runs in the fewest states that we could give SPIN: one transition for each step."""
    lines = [f"byte rounds[{loops}];", "bool done;", "active proctype graph() {"]
    for n in range(loops):
        lines += [f"build{n}: skip;", f"if :: d_step {{ rounds[{n}] < 2; rounds[{n}]++ }}; goto build{n} :: skip fi;"]
    return "\n".join([*lines, "done = true", "}", "ltl ends { <> done }", ""])


def _build_check_command(directory, name, loops, rounds=2):
    write_files(directory, {f"{name}.yaml": generate_graph_text(name, 2 * len(loops), loops, rounds)})
    return build_graphlint_command(directory, "check", "--format", "json", f"{name}.yaml")


def _compare_with_spin(directory):
    print_heading(
        "12 two-round loops in a row", "graphlint, whole command", "SPIN, search alone", "Times faster", "Goal"
    )
    for title, model in (
        ("The engine's state in Promela", _generate_plain_model),
        ("A model tuned for SPIN", _generate_tuned_model),
    ):
        write_files(directory, {"loops.pml": model(12)})
        for arguments in (["spin", "-a", "loops.pml"], ["cc", "-O2", "-w", "-o", "pan", "pan.c"]):
            subprocess.run(arguments, cwd=directory, check=True, stdout=subprocess.DEVNULL)
        measured, spin = measure_commands(
            _build_check_command(directory, "twelve", generate_sequential_loops(12)),
            Command(["./pan", "-a"], directory),
            repeats=7,
        )
        assert "errors: 0" in spin.output and '"proved"' in measured.output
        costs = (f"{cost}, {cost.megabytes:.0f} MB" for cost in (measured, spin))
        print_row(title, *costs, f"{spin.seconds / measured.seconds:.0f}", 20)


def print_report(directory, dialects, seed):
    if shutil.which("spin") and shutil.which("cc"):
        _compare_with_spin(directory)
    else:
        print("\nThe comparison with SPIN needs `spin` and `cc` on PATH.")
    print_heading("1,000 loops", "Worst case at 2 rounds", "`check` at 2 rounds", "At 1,000,000 rounds")
    for name, loops in (
        ("in a row", generate_sequential_loops),
        ("nested", generate_nested_loops),
        ("overlapping", generate_overlapping_loops),
    ):
        commands = [
            _build_check_command(directory, f"rounds-{rounds}", loops(1000, seed), rounds) for rounds in (2, 1_000_000)
        ]
        costs = measure_commands(*commands, repeats=5)
        few, many = (json.loads(cost.output)["graphs"][0] for cost in costs)
        print_row(name, f"{few['max_steps']:,}, {'exact' if few['exact'] and many['exact'] else 'inexact'}", *costs)
