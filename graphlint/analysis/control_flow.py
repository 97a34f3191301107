"""Control-flow analyses that ignore guards: ordering, dominators and liveness."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property

from graphlint.model import find_sccs, is_cycle

# A backward search over-approximates past this many locations, which keeps the total cost linear.
_MAX_SEARCH_SIZE = 200


class ControlFlowGraph[L: Hashable]:
    def __init__(self, entry: L | None, successors: Mapping[L, Sequence[L]]) -> None:
        self.entry = entry
        self.successors = successors
        self.predecessors: dict[L, list[L]] = {location: [] for location in successors}
        for location, targets in successors.items():
            for target in targets:
                self.predecessors[target].append(location)
        sccs = find_sccs(successors, successors.__getitem__)[::-1]
        # The topological index of a location's strongly connected component never decreases along an edge.
        self.scc_index = {location: index for index, scc in enumerate(sccs) for location in scc}
        self.cyclic_locations = {location for scc in sccs if is_cycle(scc, successors.__getitem__) for location in scc}
        _, postorder = _number_depth_first(entry, successors)
        # Increases along every edge except back edges. Unreachable locations are absent.
        self.reverse_postorder = {location: index for index, location in enumerate(reversed(postorder))}

    def is_back_edge(self, source: L, target: L | None) -> bool:
        order = self.reverse_postorder
        return target is not None and target in order and source in order and order[target] <= order[source]

    def strictly_dominates(self, dominator: L, location: L) -> bool:
        """Return whether every path from the entry to `location` passes `dominator` first."""
        preorder, postorder = self._dominator_tree_order
        if dominator not in preorder or location not in preorder:
            return False
        return preorder[dominator] < preorder[location] and postorder[location] < postorder[dominator]

    @cached_property
    def _dominator_tree_order(self) -> tuple[dict[L, int], dict[L, int]]:
        locations = list(self.reverse_postorder)
        children: dict[L, list[L]] = {location: [] for location in locations}
        for index, parent in self._compute_immediate_dominators().items():
            if index:
                children[locations[parent]].append(locations[index])
        return _number_depth_first(self.entry, children)

    def _compute_immediate_dominators(self) -> dict[int, int]:
        """Run Cooper, Harvey and Kennedy's iteration on reverse postorder indices.

        A dominator has a lower index than the locations it dominates, so moving the higher of two indices up the
        tree converges on their nearest common dominator.
        """
        order = self.reverse_postorder
        predecessors = [
            sorted((order[source] for source in self.predecessors[location] if source in order), reverse=True)
            for location in order
        ]
        parents = {0: 0}
        changed = True
        while changed:
            changed = False
            for index in range(1, len(order)):
                common, *others = (source for source in predecessors[index] if source in parents)
                for other in others:
                    while common != other:
                        common, other = min(common, other), parents[max(common, other)]
                changed |= parents.get(index) != common
                parents[index] = common
        return parents

    def may_run_between(self, start: L, candidates: Collection[L], end: L) -> bool:
        """Over-approximate whether one of `candidates` can run after the latest run of `start` and before `end`."""
        visited, worklist = {start}, [end]
        while worklist and candidates:
            predecessors = self.predecessors[worklist.pop()]
            if len(visited) + len(predecessors) > _MAX_SEARCH_SIZE:
                return any(self.scc_index[candidate] >= self.scc_index[start] for candidate in candidates)
            for predecessor in predecessors:
                if predecessor not in visited and self.scc_index[predecessor] >= self.scc_index[start]:
                    if predecessor in candidates:
                        return True
                    visited.add(predecessor)
                    worklist.append(predecessor)
        return False

    def compute_liveness(self, uses: Mapping[L, int], kills: Mapping[L, int]) -> dict[L, int]:
        """Return the bit set of the keys that are live at the entry of each location. The arguments are bit sets too.

        Sweeps alternate in direction, so that a chain of back edges takes as few as a chain of forward edges.
        """
        live_keys = {location: uses.get(location, 0) for location in self.successors}
        order = sorted(live_keys, key=lambda location: self.reverse_postorder.get(location, -1))
        has_changed = any(uses.values())
        while has_changed:
            has_changed = False
            order.reverse()
            for location in order:
                successor_keys = 0
                for target in self.successors[location]:
                    successor_keys |= live_keys[target]
                keys = live_keys[location] | successor_keys & ~kills.get(location, 0)
                has_changed |= keys != live_keys[location]
                live_keys[location] = keys
        return live_keys


def _number_depth_first[L](root: L | None, successors: Mapping[L, Sequence[L]]) -> tuple[dict[L, int], dict[L, int]]:
    """Return the preorder and the postorder index of each vertex that is reachable from `root`."""
    if root is None:
        return {}, {}
    preorder, postorder = {root: 0}, dict[L, int]()
    stack = [(root, iter(successors[root]))]
    while stack:
        for successor in stack[-1][1]:
            if successor not in preorder:
                preorder[successor] = len(preorder)
                stack.append((successor, iter(successors[successor])))
                break
        else:
            postorder[stack.pop()[0]] = len(postorder)
    return preorder, postorder
