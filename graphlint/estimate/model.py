"""The inputs and the result of an estimate."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

STEPS = "steps"
DEFAULT_NODE = "*"
NEVER_ENDS = "never-ends"
STUCK = "stuck"
CUT_OFF = "cut-off"
PERCENTILES = (50, 95, 99)

type NodeCost = Mapping[str, float]  # by unit


class ParameterError(ValueError):
    """The `key` of a probability or a cost names nothing in the program."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class Parameters(NamedTuple):
    probabilities: Mapping[str, float] = frozendict()  # by `NODE:MOVE`
    costs: Mapping[str, NodeCost] = frozendict()  # of one run of a node, by node or `DEFAULT_NODE`
    fitted_keys: frozenset[str] = frozenset()  # of `probabilities`: no typos, even if no estimated run has their move

    def merge(self, overrides: Parameters) -> Parameters:
        """Return these parameters with each probability, and each unit of a cost, that `overrides` has replaced."""
        costs = {**self.costs}
        for node, cost in overrides.costs.items():
            costs[node] = {**costs.get(node, {}), **cost}
        fitted_keys = self.fitted_keys.difference(overrides.probabilities) | overrides.fitted_keys
        return Parameters({**self.probabilities, **overrides.probabilities}, costs, fitted_keys)


class Figures(NamedTuple):
    """One quantity over all runs.

    A figure is None if it is not finite, if some node's cost is unknown, or if too few runs were sampled for it.
    """

    mean: float | None = None
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None
    max: float | None = None
    is_max_exact: bool = True  # if false, `max` is an upper bound
    mean_interval: tuple[float, float] | None = None  # 95% confidence, where the mean was sampled
    distribution: Sequence[tuple[float, float]] = ()  # each value, ascending, with its probability
    sampled_run_count: int | None = None  # where the percentiles were sampled


class NodeFigures(NamedTuple):
    mean_runs: float | None
    mean_costs: Mapping[str, float]  # by unit


class BoundEffect(NamedTuple):
    """What changes if the bound on `line` is `limit - 1`. Savings are by unit, `STEPS` included."""

    description: str
    line: int
    limit: int
    mean_savings: Mapping[str, float]
    max_savings: Mapping[str, float]
    exhausted_probability: float | None  # that a run uses the bound up, now
    lowered_exhausted_probability: float | None


class Estimate(NamedTuple):
    # `approximate`: solved exactly for a model that rests on a guess or omits steps, as `assumptions` says.
    method: Literal["exact", "approximate", "sampled"]
    steps: Figures
    costs: Mapping[str, Figures]  # for each unit that some node has a cost in
    outcomes: Mapping[str, float]
    nodes: Mapping[str, NodeFigures]
    assumptions: Sequence[str]
    bounds: Sequence[BoundEffect] = ()

    @property
    def exact(self) -> bool:
        return self.method == "exact"

    def get_figures(self) -> dict[str, Figures]:
        return {STEPS: self.steps, **self.costs}

    @property
    def main_unit(self) -> str:
        """The first unit whose mean is known, for a report that has room for one."""
        return next((unit for unit, figures in self.costs.items() if figures.mean), STEPS)

    def compute_node_shares(self) -> dict[str, float]:
        """Return each node's share of the mean in `main_unit`, for the nodes that have one."""
        unit = self.main_unit
        amounts = {
            name: (figures.mean_runs or 0) if unit == STEPS else figures.mean_costs.get(unit, 0)
            for name, figures in self.nodes.items()
        }
        total = sum(amounts.values())
        return {name: amount / total for name, amount in amounts.items() if amount}
