"""Counts and costs over all runs. Memory grows with the graph, and not with the number of runs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from graphlint.model.graph import COST_UNITS

from .matching import Choice
from .model import RecordedStep

UNKNOWN_NODE = ""
_SECONDS = "seconds"
_ROUNDING_FORMAT = ".4g"  # of the values in a distribution


class Costs:
    """A total by unit. In an incomplete unit, some execution has no recorded amount."""

    __slots__ = ("amounts", "incomplete_units")

    def __init__(self) -> None:
        self.amounts = dict.fromkeys(COST_UNITS, 0.0)
        self.incomplete_units: set[str] = set()

    def add_amounts(self, amounts: Mapping[str, float], is_execution: bool) -> None:
        for unit in COST_UNITS:
            if unit in amounts:
                self.amounts[unit] += amounts[unit]
            elif is_execution:
                self.incomplete_units.add(unit)

    def add_costs(self, other: Costs) -> None:
        self.add_amounts(other.amounts, is_execution=False)
        self.incomplete_units |= other.incomplete_units


class NodeObservations:
    __slots__ = ("attempt_count", "cost_counts", "cost_sums", "run_count")

    def __init__(self) -> None:
        self.run_count = self.attempt_count = 0
        self.cost_sums: defaultdict[str, float] = defaultdict(int)
        self.cost_counts: defaultdict[str, int] = defaultdict(int)


class Distribution:
    """The exact mean and maximum of some values, and their counts after rounding."""

    def __init__(self) -> None:
        self.counts: Counter[float] = Counter()
        self.total = self.maximum = 0.0

    def add_value(self, value: float) -> None:
        self.counts[float(format(value, _ROUNDING_FORMAT))] += 1
        self.total += value
        self.maximum = max(self.maximum, value)


class Observations:
    def __init__(self) -> None:
        self.nodes: defaultdict[str, NodeObservations] = defaultdict(NodeObservations)  # by key of `Program.nodes`
        self.choices: Counter[Choice] = Counter()
        self.outcomes: Counter[str] = Counter()
        self.totals: defaultdict[str, Distribution] = defaultdict(Distribution)  # of whole runs: steps, and each unit

    def add_execution(self, node: str, amounts: Mapping[str, float], attempt_count: int) -> None:
        """`attempt_count` is 0 for an event that reports on an earlier execution."""
        observations = self.nodes[node]
        observations.run_count += attempt_count > 0
        observations.attempt_count += attempt_count
        for unit, amount in amounts.items():
            observations.cost_sums[unit] += amount
            observations.cost_counts[unit] += 1


def combine_parallel_costs(members: Sequence[Costs], is_sequential: bool) -> Costs:
    """Return the sum of `members`, with the longest duration in place of the sum unless `is_sequential`."""
    total = Costs()
    for member in members:
        total.add_costs(member)
    if members and not is_sequential:
        total.amounts[_SECONDS] = max(member.amounts[_SECONDS] for member in members)
    return total


def split_step_costs(step: RecordedStep, nested: Costs) -> tuple[dict[str, float], Costs]:
    """Return the amounts of the node of `step` alone, and its total with `nested`, which is its members and calls."""
    own_amounts, total = dict(step.costs), Costs()
    total.add_amounts(own_amounts, is_execution=True)
    total.add_costs(nested)
    if _SECONDS in own_amounts:
        total.amounts[_SECONDS] = own_amounts[_SECONDS]
        total.incomplete_units.discard(_SECONDS)
        own_amounts[_SECONDS] = max(0, own_amounts[_SECONDS] - nested.amounts[_SECONDS])
    return own_amounts, total
