"""Groups a distribution into a few labelled bins, for the terminal and for the HTML page."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

_MAX_BINS = 12
# The tails beyond this probability join the outer bins, so that they do not stretch the axis.
_TAIL_PROBABILITY = 0.002


def format_amount(amount: float, unit: str) -> str:
    if unit == "usd":
        return f"${amount:,.2f}" if abs(amount) >= 0.1 or not amount else f"${amount:.2g}"
    return f"{amount:,.0f}" if abs(amount) >= 1000 or amount == int(amount) else f"{amount:,.2f}"


def build_histogram(distribution: Sequence[tuple[float, float]], unit: str) -> list[tuple[str, float]]:
    """Return the label and the probability of each bin that is not empty. `distribution` is ascending."""
    if len(distribution) <= _MAX_BINS:
        return [(format_amount(value, unit), probability) for value, probability in distribution]
    values = [value for value, _ in distribution]
    cumulative = list(accumulate(probability for _, probability in distribution))
    low, high = (
        next(value for value, total in zip(values, cumulative, strict=True) if total >= share * cumulative[-1])
        for share in (_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY)
    )
    # A width that is a multiple of the least gap puts the same number of evenly spaced values in each bin.
    gap = min(upper - lower for lower, upper in pairwise(values))
    width = gap * math.ceil(((high - low) / gap + 1) / _MAX_BINS)
    bins: dict[int, list[tuple[float, float]]] = {}
    for value, probability in distribution:
        bins.setdefault(int((min(max(value, low), high) - low) / width + 1e-9), []).append((value, probability))
    labels = [_format_range(entries[0][0], entries[-1][0], unit) for entries in bins.values()]
    if values[0] < low:
        labels[0] = f"<= {format_amount(bins[0][-1][0], unit)}"
    if values[-1] > high:
        labels[-1] = f">= {format_amount(bins[max(bins)][0][0], unit)}"
    return [(label, sum(share for _, share in entries)) for label, entries in zip(labels, bins.values(), strict=True)]


def _format_range(low: float, high: float, unit: str) -> str:
    return format_amount(low, unit) if low == high else f"{format_amount(low, unit)}-{format_amount(high, unit)}"
