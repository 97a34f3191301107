"""The step limit, laid over a state graph.

A set of step counts is an integer used as a bit set: bit `n` means that some run has used exactly `n` steps.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from heapq import heappop, heappush

from graphlint.model import Step, find_sccs

from .state_graph import StateEdge, StateGraph
from .successors import Branch

_MAX_STATE_COUNT_PAIRS = 400_000


class StepCounts:
    """The step counts with which runs reach each state. With `only_exact`, undecided branches are ignored."""

    def __init__(self, graph: StateGraph, only_exact: bool = False) -> None:
        self.graph = graph
        self._limit = graph.system.step_limit
        self._only_exact = only_exact
        self._required_steps = [graph.get_block(index).required_steps for index in range(len(graph.states))]
        masks = {steps: (1 << max(self._limit - steps + 1, 0)) - 1 for steps in set(self._required_steps)}
        self._start_masks = [masks[steps] for steps in self._required_steps]  # the counts that let a block start
        location_order = graph.system.control_flow.reverse_postorder
        # Components in topological order, and the states of each in the order of their locations.
        self._order: list[int] = []
        for scc in reversed(graph.sccs):
            self._order += (
                sorted(scc, key=lambda index: (location_order[graph.get_location(index)], index)) if scc[1:] else scc
            )
        arcs = [
            [
                (target, branch.cost)
                for _, branch, target in edges
                if target is not None and (branch.is_exact or not only_exact)
            ]
            for edges in graph.edges
        ]
        self._arrivals = self._propagate_counts({0: 1}, arcs, self._start_masks, self._order)
        startable = ((index, counts & self._start_masks[index]) for index, counts in self._arrivals.items())
        self.starts = {index: counts for index, counts in startable if counts}

    @cached_property
    def exact_counts(self) -> StepCounts:
        if all(edge.branch.is_exact for edge in self.graph.iter_edges()):
            return self
        return StepCounts(self.graph, only_exact=True)

    def _can_follow(self, branch: Branch) -> bool:
        return branch.is_exact or not self._only_exact

    def _get_shift(self, branch: Branch) -> int:
        """No block starts after a cost above the limit, so clamping it keeps the bit sets small."""
        return min(branch.cost, self._limit + 1)

    def _list_paid_edges(self, index: int) -> list[StateEdge]:
        return [edge for edge in self.graph.edges[index] if edge.branch.is_cost_exact or not self._only_exact]

    def _propagate_counts(
        self, seeds: dict[int, int], arcs: Sequence[Sequence[tuple[int, int]]], masks: Sequence[int], order: list[int]
    ) -> dict[int, int]:
        """Return the least sets above `seeds` that are closed under the arcs. Only bits in `masks` follow an arc.

        An arc is a neighbor and a cost. Only new bits are propagated, in the topological `order`, so a cycle converges
        before its successors are visited.
        """
        ranks = dict(zip(order, range(len(order)), strict=True))
        counts, pending, limit = dict(seeds), dict(seeds), self._limit
        queue = sorted(map(ranks.__getitem__, seeds))
        while queue:
            index = order[heappop(queue)]
            bits = pending.pop(index) & masks[index]
            for neighbor, cost in arcs[index] if bits else ():
                old_bits = counts.get(neighbor, 0)
                if new_bits := bits << (cost if cost <= limit else limit + 1) & ~old_bits:
                    counts[neighbor] = old_bits | new_bits
                    if neighbor not in pending:
                        heappush(queue, ranks[neighbor])
                    pending[neighbor] = pending.get(neighbor, 0) | new_bits
        return counts

    def find_run_to(self, index: int, step_count: int) -> list[Step]:
        """Return a run that arrives at the state `index` after exactly `step_count` steps. One must exist."""
        links: dict[tuple[int, int], tuple[StateEdge, tuple[int, int]] | None] = {(index, step_count): None}
        stack = [(index, step_count)]
        while (0, 0) not in links:
            current = stack.pop()
            for edge in reversed(self.graph.incoming_edges[current[0]]):
                earlier_count = current[1] - self._get_shift(edge.branch)
                is_reached = earlier_count >= 0 and self.starts.get(edge.source, 0) >> earlier_count & 1
                if is_reached and (edge.source, earlier_count) not in links and self._can_follow(edge.branch):
                    links[edge.source, earlier_count] = edge, current
                    stack.append((edge.source, earlier_count))
        steps, link = [], links[0, 0]
        while link:
            steps.append(self.graph.get_step(link[0]))
            link = links[link[1]]
        return steps

    def find_cutoff(self) -> tuple[int, int] | None:
        """Return the index and step count of a state that some run reaches with too few steps left, if any."""
        cutoffs = []
        for index, counts in self._arrivals.items():
            if late_counts := counts & ~self._start_masks[index]:
                lowest_count = (late_counts & -late_counts).bit_length() - 1
                cutoffs.append((lowest_count, index))
        if not cutoffs:
            return None
        step_count, index = min(cutoffs)
        return index, step_count

    def _get_max_count_after(self, edge: StateEdge) -> int:
        return self.starts[edge.source].bit_length() - 1 + edge.branch.cost

    @cached_property
    def _worst_edge(self) -> StateEdge | None:
        edges = (edge for index in self.starts for edge in self._list_paid_edges(index))
        return max(edges, key=self._get_max_count_after, default=None)

    @property
    def max_steps(self) -> int:
        return self._get_max_count_after(self._worst_edge) if self._worst_edge else 0

    def find_worst_run(self) -> list[Step]:
        """Return a complete run of `max_steps` steps. The graph must have no reachable zero-cost cycle."""
        graph, edge = self.graph, self._worst_edge
        if edge is None:
            return []
        steps = [*self.find_run_to(edge.source, self.max_steps - edge.branch.cost), graph.get_step(edge)]
        # The count is maximal, so any further step costs nothing.
        while edge.target is not None and self._start_masks[edge.target] >> self.max_steps & 1:
            if not graph.edges[edge.target]:
                break
            edge = graph.edges[edge.target][0]
            steps.append(graph.get_step(edge))
        return steps

    def compute_max_unattended(self) -> int:
        """Return the length of the longest segment without a gate.

        A segment has the most room where it starts with the lowest step count, and only its last block can cost
        more than its `required_steps`. The backward pass therefore runs once for each distinct excess.
        """
        graph = self.graph
        unattended = {index for index in self.starts if not graph.get_block(index).is_gate}
        if len(unattended) == len(self.starts):
            return self.max_steps
        segment_starts = {0: 0}
        for index in self.starts.keys() - unattended:
            for _, branch, target in graph.edges[index]:
                if target is not None:
                    step_count = graph.min_costs[index] + branch.cost
                    segment_starts[target] = min(segment_starts.get(target, self._limit), step_count)
        seeds_by_excess: dict[int, dict[int, int]] = {}
        for index in unattended:
            if cost := max((edge.branch.cost for edge in graph.edges[index]), default=0):
                required_steps = self._required_steps[index]
                seeds_by_excess.setdefault(cost - required_steps, {})[index] = 1 << required_steps
        limit_mask = (2 << self._limit) - 1

        arcs = [
            [(source, branch.cost) for source, branch, _ in edges if source in unattended]
            for edges in graph.incoming_edges
        ]
        max_length = 0
        for excess, seeds in seeds_by_excess.items():
            lengths = self._propagate_counts(seeds, arcs, [limit_mask] * len(arcs), self._order[::-1])
            for index, step_count in segment_starts.items():
                if fitting_lengths := lengths.get(index, 0) & limit_mask >> step_count:
                    max_length = max(max_length, fitting_lengths.bit_length() - 1 + excess)
        return max_length

    def compute_max_total(self, get_extra_cost: Callable[[Branch], int]) -> int | None:
        """Return the worst case if each branch adds steps that the limit does not count, or None if it is too large."""
        if sum(counts.bit_count() for counts in self.starts.values()) > _MAX_STATE_COUNT_PAIRS:
            return None
        totals: dict[tuple[int | None, int], int] = {}
        for index, step_count in self._iter_pairs_backward():
            total = 0
            for _, branch, target in self._list_paid_edges(index):
                remainder = totals.get((target, step_count + branch.cost), 0) if self._can_follow(branch) else 0
                total = max(total, branch.cost + get_extra_cost(branch) + remainder)
            totals[index, step_count] = total
        return totals.get((0, 0), 0)

    def _iter_pairs_backward(self) -> Iterator[tuple[int, int]]:
        """Yield each reachable (state index, step count) pair after all of its successors."""
        list_free_successors = self.graph.filter_successors(lambda edge: not edge.branch.cost)
        indices_by_count: dict[int, list[int]] = {}
        for index, *_ in find_sccs(range(len(self.graph.states)), list_free_successors):
            counts = self.starts.get(index, 0)
            while counts:
                step_count = counts.bit_length() - 1
                indices_by_count.setdefault(step_count, []).append(index)
                counts ^= 1 << step_count
        for step_count in sorted(indices_by_count, reverse=True):
            yield from ((index, step_count) for index in indices_by_count[step_count])
