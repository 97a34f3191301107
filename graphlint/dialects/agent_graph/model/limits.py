"""The budget and the run options, as numbers."""

import math
from typing import NamedTuple
lazy from fractions import Fraction

from graphlint.source import Place

from ..syntax.values import get_unknown, is_number, to_number

BUDGET_KEYS = ("maxIterations", "maxTokens", "maxUsd", "deadlineMs", "resources")
DEFAULT_MAX_TURNS = 16
MIN_TIMESTAMP = 10**12  # in milliseconds: 31 years as a duration, and the year 2001 as a timestamp
_DEFAULT_SLICE_COUNT = 4
_UNITS_PER_DOLLAR = 10**9  # integer units keep sums exact
_UNLIMITED = 2**53  # replaces an unknown amount, so that it limits nothing
_AMOUNT_KEYS = ("maxTokens", "maxIterations", "maxUsd")


class Amount(NamedTuple):
    tokens: int = 0
    iterations: int = 0
    dollars: int = 0

    def add(self, other: Amount) -> Amount:
        return Amount(self[0] + other[0], self[1] + other[1], self[2] + other[2])

    def subtract(self, other: Amount) -> Amount:
        return Amount(self[0] - other[0], self[1] - other[1], self[2] - other[2])

    def can_pay(self, cost: Amount) -> bool:
        return cost[0] <= self[0] and cost[1] <= self[1] and cost[2] <= self[2]


def get_amount(place: Place) -> float | None:
    """Return the number at `place` if it is finite and not negative, as the runtime requires."""
    value: float = place.value
    return value if is_number(value) and 0 <= to_number(value) < math.inf else None


def _parse_amount(budget: Place, default: Amount) -> Amount:
    tokens, iterations, dollars = (get_amount(budget[key]) for key in _AMOUNT_KEYS)
    return Amount(
        default.tokens if tokens is None else int(tokens),
        default.iterations if iterations is None else int(iterations),
        math.ceil(Fraction(str(dollars)) * _UNITS_PER_DOLLAR) if dollars else 0,
    )


def _parse_limit(place: Place) -> int | None:
    """Return the limit at `place`, or None if it is absent or 0, which means no limit."""
    return math.ceil(get_amount(place) or 0) or None


class Limits:
    def __init__(self, budget: Place, options: Place, per_worker: Place) -> None:
        slot_count = _parse_limit(options["workerSlots"])
        self.has_dollar_limit = get_amount(budget["maxUsd"]) is not None
        self.pool = pool = _parse_amount(budget, Amount(_UNLIMITED, _UNLIMITED))
        self.queues_spawns = options["workerSlots"].exists  # a spawn waits for a slot, and is not refused
        self.max_live = slot_count or _parse_limit(options["maxLiveWorkers"]) or math.inf
        shares = slot_count or _DEFAULT_SLICE_COUNT
        self.slice = Amount(max(1, pool.tokens // shares), max(1, pool.iterations // shares), pool.dollars // shares)
        if per_worker.value is not None or get_unknown(per_worker):
            self.slice = _parse_amount(per_worker, Amount())
        self.deadline = get_amount(budget["deadlineMs"])
        self.has_deadline = self.deadline is not None and self.deadline < MIN_TIMESTAMP
        self.max_turns: int | None = DEFAULT_MAX_TURNS
        if is_number(max_turns := options["maxTurns"].value) and not max_turns < 0:
            self.max_turns = _parse_limit(options["maxTurns"])
        capacities = [owner[key] for owner in (budget, per_worker) for key in _AMOUNT_KEYS]
        capacities += [options["workerSlots"], options["maxLiveWorkers"]]
        has_pool = all(get_amount(budget[key]) is not None for key in ("maxTokens", "maxIterations"))
        self.is_capacity_known = has_pool and not any(map(get_unknown, capacities))

    def is_starved(self, free: Amount) -> bool:
        """Return whether the runtime ends a run that has `free` left and no live instance."""
        lacks_dollars = self.has_dollar_limit and (free.dollars <= 0 or free.dollars < self.slice.dollars)
        return free.tokens < self.slice.tokens or free.iterations <= 0 or lacks_dollars

    def count_slices(self, root_tokens: int = 0) -> float:
        """Return how many slices the pool holds at once, after the root has spent `root_tokens`."""
        free = self.pool.subtract(Amount(root_tokens, 0, min(root_tokens, 1)))
        counts = (max(available, 0) // size for available, size in zip(free, self.slice, strict=True) if size)
        return min(counts, default=math.inf)
