"""Random programs, analysed and then run on the real library.

`python -m tests.langgraph.test_differential FIRST_SEED COUNT` runs a larger campaign.
"""

import sys
from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pytest

import graphlint

from .conformance import list_outcomes
from .programs import ProgramGenerator, RealGraph

RANDOM_RUN_COUNT = 2


def make_worst_case_strategy(machine, worst_run):
    """Return a strategy that makes the decisions of `worst_run`."""
    routes, state = {}, machine.start
    for step_number, (node, label) in enumerate(worst_run, start=1):
        move = machine.move(state, node, label)
        for choice in move.data.effect.choices:
            routes.setdefault((step_number, choice.effect.data.task.node), []).append(choice.effect.data)
        state = machine.apply(state, move)

    def choose_option(step_number, node, options):
        candidates = routes.get((step_number, node))
        if not candidates:
            return options[0]
        route = candidates.pop() if len(candidates) > 1 else candidates[0]
        if isinstance(options[0], list):
            return options[min(sum(target.spawn_count for target in route.targets), len(options) - 1)]
        return next((option for option in options if option in route.labels), options[0])

    return choose_option


def compare_with_library(seed, directory):
    """Check the program of `seed`, and return what kind of figure it has."""
    source, config = ProgramGenerator(seed).generate_program()
    path = directory / f"program_{seed}.py"
    path.write_text(source)
    workflow = graphlint.load(path, "graph")
    proof, real_graph, random = workflow.prove(), RealGraph(source), Random(seed)
    assert proof.verdict == "proved", source
    for _ in range(RANDOM_RUN_COUNT):
        run = real_graph.run(config, lambda step_number, node, options: random.choice(options))
        outcomes = list_outcomes(workflow.machine, run.supersteps)
        assert len(run.supersteps) <= proof.max_steps, source
        assert run.total_step_count <= (proof.with_calls.max_steps or run.total_step_count), source
        # A subgraph can fail, which the parent sees as an error of the task.
        assert run.outcome in outcomes or (outcomes and run.has_subgraph_run and run.outcome != "done"), (source, run)
    if not proof.exact:
        return "upper bound"
    run = real_graph.run(config, make_worst_case_strategy(workflow.machine, proof.worst_run))
    assert len(run.supersteps) == proof.max_steps, (source, run, proof.worst_run)
    return "exact"


@pytest.mark.parametrize("seed", range(60))
def test_figure_bounds_real_runs_and_is_reached_if_exact(seed, tmp_path):
    assert compare_with_library(seed, tmp_path) in ("exact", "upper bound")


if __name__ == "__main__":
    first_seed, count = map(int, sys.argv[1:])
    results = Counter()
    with TemporaryDirectory() as name:
        for campaign_seed in range(first_seed, first_seed + count):
            try:
                results[compare_with_library(campaign_seed, Path(name))] += 1
            except AssertionError:
                results["failed"] += 1
                print("failed:", campaign_seed, flush=True)
    print(dict(results))
    sys.exit(bool(results["failed"]))
