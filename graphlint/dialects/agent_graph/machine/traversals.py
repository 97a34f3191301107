"""The traversal counts of a star, split into the part that later moves depend on and the rest."""

from functools import lru_cache
from operator import add
from typing import NamedTuple

from graphlint.model import Vector

from ..model import Star

_COUNTS_CACHE_SIZE = 16  # an entry is as large as the graph


class Usage(NamedTuple):
    """The traversals that later moves depend on. A mask is a set of workers, with the bit of each one's index."""

    counts: Vector[int]  # of each delegation, saturated at its cap, or at 1 if it has none
    spawned: int  # the mask of the workers whose count is not 0
    at_cap: int  # the mask of the workers that have reached their cap


class TraversalCounter:
    """The count of an edge is its item in `Usage.counts`, which is 0 for an analysis, plus its item in `surplus`."""

    def __init__(self, star: Star) -> None:
        edge_ids = [edge.id for edge in star.workers.values()] + [edge.id for edge in star.analyses.values()]
        self._indices = {edge_id: index for index, edge_id in enumerate(edge_ids)}
        self._caps = [delegation.cap for delegation in star.workers.values()]
        at_cap = sum(1 << index for index, cap in enumerate(self._caps) if cap == 0)
        zeros = Vector([0] * len(edge_ids))
        self.start = Usage(zeros, 0, at_cap), zeros
        self.get_counts = lru_cache(_COUNTS_CACHE_SIZE)(self._compute_counts)

    def count_delegation(self, usage: Usage, surplus: Vector[int], index: int) -> tuple[Usage, Vector[int]]:
        """Add 1 to the count of the worker at `index`."""
        counts, spawned, at_cap = usage
        cap, count = self._caps[index], counts[index] + 1
        if count > (1 if cap is None else cap):
            return usage, surplus.set(index, surplus[index] + 1)
        if count == cap:
            at_cap |= 1 << index
        if count == 1:
            spawned |= 1 << index
        return Usage(counts.set(index, count), spawned, at_cap), surplus

    def get_count(self, usage: Usage, surplus: Vector[int], edge_id: str) -> int:
        index = self._indices[edge_id]
        return usage.counts[index] + surplus[index]

    def _compute_counts(self, usage: Usage, surplus: Vector[int]) -> frozendict[str, int]:
        counts = list(map(add, usage.counts, surplus, strict=True))
        return frozendict({edge_id: counts[index] for edge_id, index in self._indices.items()})
