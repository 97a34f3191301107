"""Random runs in each dialect beside a Hypothesis state machine, the cost of the default command, and its findings."""

import contextlib
import json
import os
import statistics
import time
from collections import Counter
from pathlib import Path
from random import Random
from typing import NamedTuple

import hypothesis
from hypothesis import stateful, strategies

import graphlint
from tests.atomic.specs import generate_random_spec

from .measurement import (
    ROOT,
    build_graphlint_command,
    get_generators,
    measure_commands,
    print_heading,
    print_row,
    write_files,
)

_NODE_COUNT = 55
_RUN_COUNT = 2000
_EXAMPLE_COUNT = 100  # of 50 moves each


class _Throughput(NamedTuple):
    """Steps a second on one graph."""

    simulator: float
    state_machine: float
    node_count: int


def _measure_state_machine(machine, seed):
    """Return the steps a second of a bare loop that checks nothing, and starts again where a run ends.

    The clock starts with the second example, so Hypothesis's imports and set-up are excluded.
    """
    step_count = 0
    marks = []  # the time and the step count at the start of each example

    class Runs(stateful.RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.state = machine.start
            marks.append((time.process_time(), step_count))

        @stateful.rule(choice=strategies.integers(0, 59))
        def apply_move(self, choice):
            nonlocal step_count
            if not (moves := machine.moves(self.state)):
                self.state, moves = machine.start, machine.moves(machine.start)
            move = moves[choice % len(moves)]
            self.state = machine.apply(self.state, move)
            step_count += move.cost

    settings = hypothesis.settings(max_examples=_EXAMPLE_COUNT, database=None, deadline=None)
    stateful.run_state_machine_as_test(hypothesis.seed(seed)(Runs), settings=settings)
    (start_time, start_count), (end_time, end_count) = marks[1], marks[-1]
    return (end_count - start_count) / (end_time - start_time)


def _measure_throughput(workflow, seed):
    """Return None if the runs have no step, or a violation, whose shrinking would be timed with them."""
    workflow.simulate(1)  # loads the modules and computes the proof
    start_time = time.process_time()
    simulation = workflow.simulate(_RUN_COUNT, seed)
    rate = simulation.steps / (time.process_time() - start_time)
    if simulation.violations or not simulation.steps:
        return None
    return _Throughput(rate, _measure_state_machine(workflow.machine, seed), len(workflow.nodes))


def _list_runnable(directory):
    """Return the graphs in `directory` from the smallest to the largest."""
    workflows = (workflow for workflow in graphlint.find_workflows(directory) if workflow.runnable)
    return sorted(workflows, key=lambda workflow: len(workflow.nodes))


def _list_real_graphs(dialect):
    """Return the samples if there are any, else the examples."""
    samples = os.environ.get("GRAPHLINT_SAMPLES")
    workflows = _list_runnable(Path(samples, dialect)) if samples else []
    return workflows or _list_runnable(ROOT / "corpus/examples" / dialect)


def _write_generated_graphs(directory, dialect, seed):
    return {
        shape: write_files(directory / dialect / shape, generate(_NODE_COUNT, seed))
        for shape, generate in get_generators(dialect).items()
    }


def _print_throughput(dialect, title, throughput, atomic_throughput):
    rate, baseline, node_count = throughput
    ratios = f"{rate / baseline:.0f}", f"{atomic_throughput.simulator / rate:.1f}"
    print_row(dialect, f"{title}, {node_count} nodes", f"{rate:,.0f}", f"{baseline:,.0f}", *ratios)


def _report_throughput(directory, dialects, seed):
    print_heading("Random runs", "Graph", "Steps a second", "A state machine's", "Ratio", "Atomic's / this")
    for dialect in dict.fromkeys(["atomic", *dialects]):
        paths = _write_generated_graphs(directory, dialect, seed)
        real_graphs = _list_real_graphs(dialect)
        with contextlib.chdir(directory):  # Hypothesis writes to the working directory
            real = sorted(filter(None, (_measure_throughput(workflow, seed) for workflow in real_graphs)))
            generated = {shape: _measure_throughput(_list_runnable(path)[-1], seed) for shape, path in paths.items()}
        median, slowest = statistics.median_low(real), real[0]
        if dialect == "atomic":
            atomic_median, atomic_slowest = median, slowest
            atomic_generated = statistics.median_low(generated.values())
        _print_throughput(dialect, f"median of {len(real)} real", median, atomic_median)
        _print_throughput(dialect, f"slowest of {len(real)} real", slowest, atomic_slowest)
        for shape, throughput in generated.items():
            _print_throughput(dialect, f"`{shape}`", throughput, atomic_generated)


def _report_default_cost(directory, dialects, seed):
    print_heading("`simulate`, default settings", "Graph", "Runs", "Time", "Times a small `check`", "MB")
    small_check = build_graphlint_command(ROOT, "check", "corpus/examples/atomic/ship-change.yaml")
    for dialect in dialects:
        paths = _write_generated_graphs(directory, dialect, seed)
        (baseline,) = measure_commands(small_check, repeats=3)
        for shape, path in paths.items():
            cost = build_graphlint_command(path, "simulate", "--format=json", ".", exit_codes=(0, 1)).run()
            run_count = min(graph["runs"] for graph in json.loads(cost.output)["graphs"])
            ratio = cost.seconds / baseline.seconds
            print_row(dialect, f"`{shape}`", f"{run_count:,}", cost, f"{ratio:.1f}", f"{cost.megabytes:.0f}")


def _report_detection(seed):
    graph_counts, flagged_counts = Counter(), Counter()
    for number in range(1000):
        workflow = generate_random_spec(Random(f"{seed} {number}"), 7).load()
        verdict = workflow.prove().verdict
        graph_counts[verdict] += 1
        violations = workflow.simulate().violations
        flagged_counts[verdict] += any(violation.property != "never-stuck" for violation in violations)
    print_heading("Verdict", "Random graphs", "Flagged by `simulate`")
    for verdict in sorted(graph_counts):
        print_row(f"`{verdict}`", graph_counts[verdict], flagged_counts[verdict])


def print_report(directory, dialects, seed):
    _report_throughput(directory, dialects, seed)
    _report_default_cost(directory, dialects, seed)
    if "atomic" in dialects:
        _report_detection(seed)
