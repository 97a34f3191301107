"""The statistics of a program's runs: exact from its chains, or sampled where those are too large."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from graphlint.model import Move
from graphlint.proof.call_sites import qualify_move

from .chain import ChainTooLargeError, WorkLimit
from .distribution import Distribution, DistributionSolver, find_cost_ratios
from .model import CUT_OFF
from .sampling import Sample
from .solution import SolvedGraph, compute_frequencies, solve_graphs
from .state_graphs import ProgramStates, Transition

_BASE_STATE_LIMIT = 10_000
_STATES_PER_NODE = 10
_OPERATIONS_PER_STATE = 100
_STATES_BEFORE_SAMPLING = 1_000
_MAX_SAMPLED_RUNS = 1_000
_MAX_SAMPLED_MOVES = 100_000
_BASE_RUN_LENGTH = 10_000
_RUN_LENGTH_PER_NODE = 100
_RUNS_FOR_PERCENTILES = 10_000
_MOVES_FOR_PERCENTILES = 200_000
_MOVES_PER_STATE = 50


class ParallelStep(NamedTuple):
    move: Move  # with the names that its nodes have in the program
    has_calls: bool


class Means(NamedTuple):
    """None stands for a mean that is infinite or not known."""

    totals: Sequence[float | None]  # by column of `CostMachine.compute_costs`
    node_runs: Mapping[str, float | None]
    parallel_steps: Collection[ParallelStep]  # one for each node whose step had members


class RunStatistics(NamedTuple):
    means: Means
    outcomes: Mapping[str, float]
    solution: SolvedGraph | None  # of the root graph; None if all the figures are sampled
    state_count: int
    distributions: Sequence[Distribution]  # by column
    sample: Sample | None = None
    sampled_columns: Collection[int] = ()  # those whose distribution comes from `sample`
    rounded_columns: Collection[int] = ()


def compute_statistics(states: ProgramStates, node_count: int) -> RunStatistics:
    """Return exact statistics if the work limit allows, and else sampled ones.

    A large program is sampled first. The states that the sample reaches count towards the state limit, so little
    work is spent on a chain that then proves too large.
    """
    max_states = _compute_state_limit(node_count)
    sample = Sample(states, _BASE_RUN_LENGTH + _RUN_LENGTH_PER_NODE * node_count)
    if not states.expand_states(_STATES_BEFORE_SAMPLING + _STATES_PER_NODE * node_count):
        sample.draw_runs(_MAX_SAMPLED_RUNS, _MAX_SAMPLED_MOVES, max_states)
    with suppress(ChainTooLargeError):
        solutions = _solve_states(states, max_states)
        return _summarize_with_distributions(states, solutions, max_states)
    sample.draw_runs(_MAX_SAMPLED_RUNS, _MAX_SAMPLED_MOVES, max_states)
    return _summarize_sample(states, sample)


def compute_mean_statistics(states: ProgramStates, node_count: int) -> RunStatistics:
    """Return exact statistics without distributions. Raises `ChainTooLargeError`."""
    return _summarize_solutions(states, _solve_states(states, _compute_state_limit(node_count)))


def _compute_state_limit(node_count: int) -> int:
    return _BASE_STATE_LIMIT + _STATES_PER_NODE * node_count


def _solve_states(states: ProgramStates, max_states: int) -> list[SolvedGraph]:
    if not states.expand_states(max_states):
        raise ChainTooLargeError
    return solve_graphs(states.complete_graphs, WorkLimit(_OPERATIONS_PER_STATE * max_states))


def _summarize_solutions(states: ProgramStates, solutions: Sequence[SolvedGraph]) -> RunStatistics:
    means, root = _compute_means(compute_frequencies(solutions), states.column_count), solutions[-1]
    return RunStatistics(means, root.outcomes, root, states.state_count, [{} for _ in range(states.column_count)])


def _summarize_with_distributions(
    states: ProgramStates, solutions: Sequence[SolvedGraph], max_states: int
) -> RunStatistics:
    max_moves = _MOVES_FOR_PERCENTILES + _MOVES_PER_STATE * states.state_count
    sample = Sample(states, max_moves)
    distributions: list[Distribution] = []
    sampled_columns: list[int] = []
    rounded_columns: list[int] = []
    cost_ratios = find_cost_ratios(solutions, states.column_count)
    for column in range(states.column_count):
        if ratio := cost_ratios.get(column):
            distributions.append({steps * ratio: probability for steps, probability in distributions[0].items()})
            for columns in (sampled_columns, rounded_columns):
                if 0 in columns:
                    columns.append(column)
            continue
        solver = DistributionSolver(column, _OPERATIONS_PER_STATE * max_states)
        try:
            distributions.append(solver.compute_distribution(solutions))
        except ChainTooLargeError:
            sample.draw_runs(_RUNS_FOR_PERCENTILES, max_moves)
            distributions.append(sample.compute_distribution(column))
            sampled_columns.append(column)
        else:
            if solver.is_rounded:
                rounded_columns.append(column)
    return _summarize_solutions(states, solutions)._replace(
        distributions=distributions, sample=sample, sampled_columns=sampled_columns, rounded_columns=rounded_columns
    )


def _summarize_sample(states: ProgramStates, sample: Sample) -> RunStatistics:
    columns, run_count = range(states.column_count), sample.run_count
    frequencies = ((transition, count / run_count) for transition, count in sample.transition_counts.items())
    means = _compute_means(frequencies, states.column_count)
    if sample.outcomes[CUT_OFF]:
        means = means._replace(totals=[None for _ in columns], node_runs=dict.fromkeys(means.node_runs))
    outcomes = {outcome: count / run_count for outcome, count in sample.outcomes.items()}
    distributions = list(map(sample.compute_distribution, columns))
    return RunStatistics(means, outcomes, None, states.state_count, distributions, sample, columns)


def _compute_means(frequencies: Iterable[tuple[Transition, float]], column_count: int) -> Means:
    totals = [0.0] * column_count
    node_runs: dict[str, float] = defaultdict(float)
    parallel_steps: dict[Hashable, ParallelStep] = {}
    for transition, frequency in frequencies:
        machine, move = transition.machine, transition.move
        for column, cost in enumerate(transition.costs):
            if cost:
                totals[column] += frequency * cost
        for node in machine.list_executed_nodes(move):
            node_runs[node] += frequency
        if move.members:
            key = machine.prefix + move.node, len(move.members), *move.repeatable_members
            has_calls = bool(machine.sites.list_calling_nodes(move))
            parallel_steps[key] = ParallelStep(qualify_move(move, machine.prefix), has_calls)
    finite_runs = {node: _get_finite(run_count) for node, run_count in node_runs.items()}
    return Means(list(map(_get_finite, totals)), finite_runs, parallel_steps.values())


def _get_finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
