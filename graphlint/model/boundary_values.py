"""Deciding comparisons with a number by trying a few values."""

import math
from collections.abc import Iterable
from itertools import pairwise


def list_boundary_values(
    literals: Iterable[float], low: float | None = None, high: float | None = None, whole: bool = False
) -> list[float]:
    """Return values from `low` to `high`, at least one for each way that a number compares with `literals`."""
    finite_bounds = {bound for bound in (*literals, low, high) if bound is not None and abs(bound) < 1e300}
    thresholds = sorted(finite_bounds or {0})
    points = {point for bound in thresholds for point in (math.floor(bound), math.ceil(bound))}
    points |= {point + offset for point in points for offset in (-1, 1)}
    values: set[float] = set(points)
    if not whole:
        midpoints = (lower / 2 + upper / 2 for lower, upper in pairwise(thresholds))
        values = {math.floor(thresholds[0]) - 1, *thresholds, *midpoints, math.ceil(thresholds[-1]) + 1}
    return sorted(v for v in values if (low is None or v >= low) and (high is None or v <= high))
