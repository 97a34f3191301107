"""The parameters of an estimate, fitted to recorded runs, and the totals to compare its predictions with."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from graphlint.estimate.distribution import find_percentile
from graphlint.estimate.model import PERCENTILES, STEPS, Figures, Parameters
from graphlint.model import NO_CONDITION
from graphlint.model.graph import COST_UNITS
from graphlint.proof.program import Program
from graphlint.source import format_count

from .auditor import Auditor
from .likelihood import ChoiceModel
from .matching import Choice
from .model import Reader
from .observations import Distribution, NodeObservations
from .sources import Progress

_DECIMAL_PLACES = 6


class MoveFit(NamedTuple):
    probability: float | None  # None if the move takes what the stated probabilities leave
    taken_count: float  # fractional where the recording allows several moves
    open_count: int  # the choices in which it was one of two or more open moves


class CostFit(NamedTuple):
    mean: float
    observation_count: int


class Observed(NamedTuple):
    figures: Figures
    run_count: int  # the runs that ended with no deviation, and have the quantity for every step


class Fit(NamedTuple):
    parameters: Parameters
    moves: Mapping[str, MoveFit]  # by `NODE:MOVE`
    costs: Mapping[str, Mapping[str, CostFit]]  # by node and unit
    observed: Mapping[str, Observed]  # by `STEPS` and unit
    outcomes: Mapping[str, int]
    run_count: int
    deviating_run_count: int
    notes: Sequence[str]

    def describe_sources(self) -> list[str]:
        return [f"probabilities and costs are fitted to {format_count(self.run_count, 'recorded run')}", *self.notes]


def fit_runs(
    program: Program, paths: Sequence[str | Path], readers: Sequence[Reader], progress: Progress | None = None
) -> Fit:
    """Return the fit to the recordings at `paths`. Raises `RecordingError` and `Undecided` as an audit does."""
    auditor = Auditor(program, is_fitting=True)
    auditor.replay_recordings(paths, readers, progress)
    observations, notes = auditor.observations, list(auditor.notes)
    moves = dict(_fit_moves(program, observations.choices))
    costs = {
        name: _fit_costs(observations.nodes[name])
        for name in program.nodes
        if name in observations.nodes and observations.nodes[name].cost_sums
    }
    if auditor.deviating_run_count:
        deviating_runs = format_count(auditor.deviating_run_count, "run")
        notes.append(f"the moves of {deviating_runs} are fitted only up to a deviation; 'graphlint audit' lists them")
    parameters = Parameters(
        {event: move.probability for event, move in moves.items() if move.probability is not None},
        {name: {unit: cost.mean for unit, cost in node_costs.items()} for name, node_costs in costs.items()},
    )
    totals = observations.totals
    observed = {name: _summarize_distribution(totals[name]) for name in (STEPS, *COST_UNITS) if name in totals}
    outcomes = dict(sorted(observations.outcomes.items()))
    return Fit(parameters, moves, costs, observed, outcomes, auditor.run_count, auditor.deviating_run_count, notes)


def _fit_moves(program: Program, choices: Mapping[Choice, int]) -> Iterator[tuple[str, MoveFit]]:
    choices_by_node: dict[str, dict[Choice, int]] = {}
    for choice, count in choices.items():
        # A choice that allows every open move says nothing about any of them.
        if len(choice.labels) < len(choice.open_labels):
            choices_by_node.setdefault(choice.node, {})[choice] = count
    for name in filter(choices_by_node.__contains__, program.nodes):
        model = ChoiceModel(choices_by_node[name], has_routing=program.nodes[name].graph.routing is not None)
        weights = model.fit_weights()
        counts = model.count_labels(weights).values()
        for label in model.labels:
            open_counts = [label_counts for label_counts in counts if label in label_counts]
            probability = round(weights[label], _DECIMAL_PLACES) if label in weights else None
            taken_count = round(sum(label_counts[label] for label_counts in open_counts), 1)
            open_count = round(sum(sum(label_counts.values()) for label_counts in open_counts))
            yield f"{name}:{label or NO_CONDITION}", MoveFit(probability, taken_count, open_count)


def _fit_costs(node: NodeObservations) -> dict[str, CostFit]:
    costs = {}
    for unit in filter(node.cost_sums.__contains__, COST_UNITS):
        # Where an execution is several events, each of them can carry a part of its cost.
        count = min(node.cost_counts[unit], node.run_count) or 1
        costs[unit] = CostFit(node.cost_sums[unit] / count, count)
    return costs


def _summarize_distribution(distribution: Distribution) -> Observed:
    run_count = distribution.counts.total()
    shares = [(value, distribution.counts[value] / run_count) for value in sorted(distribution.counts)]
    shares_by_rank = {rank: share for rank, (_, share) in enumerate(shares)}
    ranks = (find_percentile(shares_by_rank, percent) or 0 for percent in PERCENTILES)
    p50, p95, p99 = (min(shares[rank][0], distribution.maximum) for rank in ranks)
    figures = Figures(distribution.total / run_count, p50, p95, p99, distribution.maximum, distribution=shares)
    return Observed(figures, run_count)
