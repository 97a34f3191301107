"""A task graph over node indices, and sets of nodes as bit masks."""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from heapq import heappop, heappush
from operator import or_

from graphlint.model.bit_masks import iterate_ascending


class Dag:
    """Nodes are indexed in array order, which breaks scheduling ties. Check `is_acyclic` before using `order`."""

    def __init__(self, ids: Sequence[str], is_reader: Sequence[bool], edges: Iterable[tuple[str, str]]) -> None:
        self.ids = ids
        self.is_reader = is_reader
        self.indices = {node_id: index for index, node_id in enumerate(ids)}
        self.predecessors: list[list[int]] = [[] for _ in ids]
        self.successors: list[list[int]] = [[] for _ in ids]
        for source, target in dict.fromkeys(edges):
            self.predecessors[self.indices[target]].append(self.indices[source])
            self.successors[self.indices[source]].append(self.indices[target])
        self.order = self._sort_topologically()
        self.ranks = {node: rank for rank, node in enumerate(self.order)}

    @property
    def is_acyclic(self) -> bool:
        return len(self.order) == len(self.ids)

    def _sort_topologically(self) -> list[int]:
        """Return the order of a run in which each node passes before the next starts (Kahn's algorithm)."""
        in_degrees = [len(predecessors) for predecessors in self.predecessors]
        eligible = [node for node, in_degree in enumerate(in_degrees) if not in_degree]
        order = []
        while eligible:
            order.append(heappop(eligible))
            for successor in self.successors[order[-1]]:
                in_degrees[successor] -= 1
                if not in_degrees[successor]:
                    heappush(eligible, successor)
        return order

    @cached_property
    def ancestors(self) -> list[int]:
        """For each node, the mask of the nodes that it depends on, directly or not."""
        return _compute_closure(self.order, self.predecessors)

    @cached_property
    def descendants(self) -> list[int]:
        return _compute_closure(self.order[::-1], self.successors)

    def collect_ancestors(self, nodes: int) -> int:
        return reduce(or_, map(self.ancestors.__getitem__, iterate_ascending(nodes)), 0)

    def collect_descendants(self, nodes: int) -> int:
        return reduce(or_, map(self.descendants.__getitem__, iterate_ascending(nodes)), 0)

    def list_dependencies(self, node_id: str) -> list[str]:
        return [self.ids[node] for node in self.predecessors[self.indices[node_id]]]

    def find_longest_check_chain(self) -> tuple[int, int] | None:
        """Return the writer that has the most readers on one path after it, with their count. None if no writer."""
        reader_counts = [0] * len(self.ids)
        for node in reversed(self.order):
            lengths = (reader_counts[successor] + self.is_reader[successor] for successor in self.successors[node])
            reader_counts[node] = max(lengths, default=0)
        writers = [node for node in self.order if not self.is_reader[node]]
        writer = max(writers, key=reader_counts.__getitem__, default=None)
        return None if writer is None else (writer, reader_counts[writer])


def _compute_closure(order: Sequence[int], neighbors: Sequence[Sequence[int]]) -> list[int]:
    """Return the mask of the nodes reachable from each node. In `order`, a node follows its `neighbors`."""
    masks = [0] * len(neighbors)
    for node in order:
        for neighbor in neighbors[node]:
            masks[node] |= masks[neighbor] | 1 << neighbor
    return masks
