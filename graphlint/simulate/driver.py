"""Executes random runs and aggregates their results."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice, product
from typing import Any

from graphlint.model import Graph, Machine, Proof

from .random_walk import Failure, RandomWalker, Walk
from .results import Simulation
from .strategies import StrategyMix, choose_first
lazy from .policies import PolicyMonitors
lazy from .shrinking import shrink_failure

DEFAULT_RUNS = 1000
# Unless a run count is given, runs stop once their moves plus the weight of the computed states reach this limit,
# or twice this limit while an edge has not been taken.
# It counts work instead of time, so that a seed gives the same output on every machine.
DEFAULT_WORK_LIMIT = 250_000
_ROUNDS_PER_DRAW = 8  # how often each strategy is used before the noise is drawn again
_REOPEN_PROBABILITY = 0.8
_GC_THRESHOLD = 1_000_000  # more objects than a full state cache holds


def simulate_graph(
    graph: Graph,
    machine: Machine[Any],
    proof: Proof,
    runs: int | None,
    seed: int,
    progress: Callable[[int], None] | None = None,
    policies: PolicyMonitors | None = None,
) -> Simulation:
    """Execute `runs` random runs, or the default number if None. `progress` receives the count so far."""
    walker, mix = RandomWalker(graph, machine, proof, policies), StrategyMix(graph, seed)
    run_count = step_count = move_count = max_step_count = truncated_count = 0
    outcome_counts: Counter[str] = Counter()
    failures: dict[tuple[str, str], Failure] = {}  # the shortest for each `Violation.get_key`
    with _defer_garbage_collection():
        for walk in islice(_generate_walks(walker, mix), DEFAULT_RUNS if runs is None else runs):
            moves, walk_steps, outcome, violation, is_truncated, _ = walk
            run_count += 1
            step_count += walk_steps
            move_count += len(moves)
            max_step_count = max(max_step_count, walk_steps)
            truncated_count += is_truncated
            if outcome is not None:
                outcome_counts[outcome] += 1
            if violation or policies:
                for failure in walker.list_failures(walk):
                    key = failure.violation.get_key()
                    if len(failure.moves) <= len(failures.get(key, failure).moves):
                        failures[key] = failure
            if progress and (run_count < 100 or run_count % 100 == 0):
                progress(run_count)
            # Each strategy gets one run, whatever the work limit.
            work = move_count + walker.checker.total_weight
            is_over_limit = runs is None and work >= DEFAULT_WORK_LIMIT and run_count > len(mix.base_strategies)
            if is_over_limit and (work >= 2 * DEFAULT_WORK_LIMIT or not walker.checker.missed_edges):
                break
        coverage = walker.compute_coverage()
        shrunk_failures = [shrink_failure(walker, failures[key]) for key in sorted(failures)]
        walker.checker.clear_cache()
    violations = [violation._replace(trace=[move.step for move in moves]) for violation, moves in shrunk_failures]
    outcomes = dict(sorted(outcome_counts.items()))
    result = Simulation(seed, run_count, step_count, max_step_count, coverage, violations, truncated_count, outcomes)
    return policies.extend_result(result) if policies else result


def _generate_walks(walker: RandomWalker, mix: StrategyMix) -> Iterator[Walk]:
    def should_reopen() -> bool:
        return mix.draw_fraction() < _REOPEN_PROBABILITY

    # The first run takes only default moves, because on a long graph any noise ends a run early.
    default_walk = walker.execute_run(choose_first, lambda: False)
    yield default_walk
    # For the same reason, every second round starts each run at a random point of that first run.
    max_prefix_lengths = (0, len(default_walk.moves)) * (_ROUNDS_PER_DRAW // 2)
    while True:
        for max_prefix_length, strategy in product(max_prefix_lengths, mix.draw_strategies()):
            mix.start_run()
            yield walker.execute_run(strategy, should_reopen, None, int(mix.draw_fraction() * max_prefix_length))


@contextmanager
def _defer_garbage_collection() -> Iterator[None]:
    """Raise the collector's threshold. At the default, most of the time goes to traversing the state cache."""
    thresholds = gc.get_threshold()
    if thresholds[0]:  # 0 means that the caller has disabled collection
        gc.set_threshold(max(thresholds[0], _GC_THRESHOLD))
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
