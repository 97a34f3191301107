"""Assembles an `Estimate` from the statistics of the runs and the worst cases."""

import math
from collections.abc import Sequence
from functools import cached_property

from graphlint.model import Undecided
from graphlint.proof.program import Program
from graphlint.source import format_count, quote_value

from .cost_machine import SECONDS
from .costs import SCALE, CostTable, ParameterLookup, list_omitted_calls
from .distribution import find_percentile
from .model import PERCENTILES, STEPS, Estimate, Figures, NodeFigures
from .probabilities import MoveProbabilities
from .run_statistics import RunStatistics, compute_mean_statistics, compute_statistics
from .sampling import compute_probability_margin, count_required_runs
from .state_graphs import ProgramStates
from .worst_case import WorstCase, WorstCaseSolver

_SIGNIFICANT_DIGITS = 12
_MAX_WORST_CASE_STATES = 3_000
_MIN_DISTRIBUTION_RUNS = 100


class Estimator:
    """Raises `Undecided` if the runs of `program` are not all known.

    An estimate that is compared with a `baseline` has no percentiles, raises `ChainTooLargeError` in place of
    sampling, and lists the states for its worst case only if the baseline did.
    """

    def __init__(self, program: Program, get_parameters: ParameterLookup, baseline: Estimator | None = None) -> None:
        for graph in (program.root, *program.called_graphs):
            if not program.is_runnable(graph):
                reason = program.get_proof(graph).reason
                raise Undecided(f"the runs of {quote_value(graph.name)} are not known: {reason}")
        total = program.get_proof(program.root).with_calls
        assert total is not None
        self._program, self._total = program, total
        self._table = CostTable(program, get_parameters)
        self._probabilities = MoveProbabilities(program, get_parameters)
        states = ProgramStates(program, self._table, self._probabilities)
        compute = compute_mean_statistics if baseline else compute_statistics
        self.statistics = compute(states, len(program.nodes))
        # All runs have at least as many states as the probable ones.
        can_list_states = self.statistics.solution and states.state_count <= _MAX_WORST_CASE_STATES
        if baseline and not baseline.worst_cases.state_count:
            can_list_states = False
        max_states = _MAX_WORST_CASE_STATES if can_list_states else 0
        self.worst_cases: WorstCaseSolver = WorstCaseSolver(program, self._table, max_states)

    def reject_unknown_names(self) -> None:
        """Raise `ParameterError` for a cost or a probability that names nothing in the program."""
        self._table.reject_unknown_nodes()
        self._probabilities.reject_unknown_moves()

    @cached_property
    def _unknown_reasons(self) -> dict[str, str]:
        """Why the total in a unit is not known, for the units in which it is not."""
        table = self._table
        # A step of several nodes can have a name of its own, which is not a node.
        executed_nodes = [name for name in self.statistics.means.node_runs if name in self._program.nodes]
        reasons = {unit: table.describe_unknown_cost(unit, executed_nodes) for unit in table.units}
        return {unit: reason for unit, reason in reasons.items() if reason}

    def build_estimate(self) -> Estimate:
        statistics, table, total = self.statistics, self._table, self._total
        costs, missing_maxima = dict.fromkeys(table.units, Figures()), []
        for column, unit in enumerate(table.units, start=1):
            if unit not in self._unknown_reasons:
                worst = self.worst_cases.find_worst_case(unit)
                costs[unit] = _build_figures(statistics, column, SCALE, worst, table.get_fixed_cost(unit))
                if worst.amount is None:
                    missing_maxima.append(f"there is no worst case in {unit}: {worst.reason}")
        approximations = self._describe_approximations()
        assumptions = [
            *approximations,
            *(f"the total in {unit} is unknown: {reason}" for unit, reason in self._unknown_reasons.items()),
            *missing_maxima,
            *table.describe_costs(),
            *self._probabilities.describe_choices(),
            "each move is independent of earlier ones, and the agent obeys the bounds",
        ]
        mean_runs = {**statistics.means.node_runs, **dict.fromkeys(self._program.supervisors, 1.0)}
        estimate = Estimate(
            method="approximate" if approximations else "exact",
            steps=_build_figures(statistics, 0, 1, WorstCase(None if total.guess else total.max_steps, total.exact)),
            costs=costs,
            outcomes={name: _round_figure(share) for name, share in sorted(statistics.outcomes.items()) if share},
            nodes={name: _build_node_figures(table, name, mean_runs.get(name, 0.0)) for name in self._program.nodes},
            assumptions=assumptions,
        )
        return estimate if statistics.solution else estimate._replace(method="sampled")

    def _describe_approximations(self) -> list[str]:
        """Return why the figures can differ from those of real runs, even if every probability and cost is right."""
        statistics, total = self.statistics, self._total
        sentences = _describe_sampling(statistics, [STEPS, *self._table.units])
        omitted_calls = list_omitted_calls(self._program)
        for _, call in omitted_calls:
            sentences.append(f"the steps of {quote_value(call.name)} are left out, since they are not known")
        if total.verdict == "unknown":
            sentences.append(f"the verdict is 'unknown', so the runs may be longer than real ones: {total.reason}")
        elif total.guess and not omitted_calls:
            sentences.append(f"the figures rest on a guess: {total.guess}")
        for move, has_calls in statistics.means.parallel_steps:
            for member in move.repeatable_members if not total.guess else ():
                count = move.members.count(member)
                sentences.append(f"{count:,} or more parallel runs of {quote_value(member)} count as {count:,}")
            if SECONDS in self._table.units and len(move.members) > 1:
                is_for_each = move.node in self._program.groups and len(set(move.members)) == 1
                if is_for_each or has_calls:
                    sentences.append(f"the seconds of the items or calls of {quote_value(move.node)} are added up")
        return list(dict.fromkeys(sentences))


def _describe_sampling(statistics: RunStatistics, units: Sequence[str]) -> list[str]:
    """Return which figures are rounded, sampled or withheld. `units` is by column."""
    sentences = [
        f"the percentiles of {units[column]} are rounded, because runs have too many different totals"
        for column in statistics.rounded_columns
    ]
    if statistics.sample is None or not statistics.sampled_columns:
        return sentences
    run_count = statistics.sample.run_count
    runs = format_count(run_count, "run")
    if statistics.solution is None:
        margin = compute_probability_margin(run_count)
        sentences.append(f"too many states to solve exactly, so the figures are from a sample of {runs}")
        sentences.append(f"the probability of each outcome is within {margin:.1%} of its figure, at 95% confidence")
    else:
        sentences += [
            f"the percentiles of {units[column]} are sampled from {runs}, because runs have too many different totals"
            for column in statistics.sampled_columns
        ]
    sentences += [
        f"a sampled p{percent} needs {count_required_runs(percent):,} runs, so it is left out"
        for percent in PERCENTILES
        if run_count < count_required_runs(percent)
    ]
    return sentences


def _round_figure(value: float) -> float:
    """Return `value` without the rounding error of floating-point sums."""
    return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")


def _build_figures(statistics: RunStatistics, column: int, scale: int, worst: WorstCase, offset: int = 0) -> Figures:
    """`offset` is added to the total of every run, and is scaled as those are."""

    def unscale_amount(amount: int) -> float:
        amount += offset
        return amount // scale if amount % scale == 0 else amount / scale

    distribution, mean = statistics.distributions[column], statistics.means.totals[column]
    sample = statistics.sample if column in statistics.sampled_columns else None
    run_count = sample.run_count if sample else math.inf
    percentiles = [
        find_percentile(distribution, percent) if run_count >= count_required_runs(percent) else None
        for percent in PERCENTILES
    ]
    p50, p95, p99 = (None if value is None else unscale_amount(value) for value in percentiles)
    if run_count < _MIN_DISTRIBUTION_RUNS:
        distribution = {}
    interval = None
    if mean is not None:
        mean = (mean + offset) / scale
        if sample and statistics.solution is None:
            margin = sample.compute_margin(column) / scale
            interval = max(0, mean - margin), mean + margin
    return Figures(
        mean=None if mean is None else _round_figure(mean),
        p50=p50,
        p95=p95,
        p99=p99,
        max=worst.amount,
        is_max_exact=worst.is_exact or worst.amount is None,
        mean_interval=interval,
        sampled_run_count=sample.run_count if sample else None,
        distribution=[(unscale_amount(value), distribution[value]) for value in sorted(distribution)],
    )


def _build_node_figures(table: CostTable, name: str, mean_runs: float | None) -> NodeFigures:
    if mean_runs is None:
        return NodeFigures(None, {})
    costs = {unit: costs[name] / SCALE for unit, costs in table.scaled_costs.items() if name in costs}
    return NodeFigures(
        _round_figure(mean_runs), {unit: _round_figure(mean_runs * cost) for unit, cost in costs.items()}
    )
