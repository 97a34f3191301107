"""The longest unattended segments: consecutive steps with no human gate.

A segment begins at the start of the run or after a gate. By monotonicity the longest begins in a minimal state.
"""

from collections.abc import Mapping

from graphlint.model import UnattendedSegments, Undecided

from .automaton import START
from .condensation import Condensation
from .longest_path import START_STATE, LongestPathSolver, PathLength, PathStart
from .reachability import ReachedStates, find_minimal_states


class SegmentAnalysis:
    """`callee_segments` describes, by node, the graphs that the node calls. The methods need a proved or gated graph.

    `unattended` is `condensation`, cut at each vertex past which no segment continues.
    """

    def __init__(
        self, condensation: Condensation, reached: ReachedStates, callee_segments: Mapping[str, UnattendedSegments]
    ) -> None:
        self._condensation, self._reached, self._callee_segments = condensation, reached, callee_segments
        active_nodes = condensation.automaton.active_nodes
        own_costs = [int(node_id is not None and vertex in reached) for vertex, node_id in enumerate(active_nodes)]
        # By vertex after which a segment can begin: the steps that the segment already has.
        self._prefix_lengths = dict.fromkeys(condensation.automaton.gate_vertices, 0)
        for vertex in self._prefix_lengths:
            own_costs[vertex] = 0
        self._traversal_costs, self._terminal_costs = own_costs, own_costs.copy()
        if callee_segments:
            self._add_callee_costs()
        self.unattended = condensation.cut_at(
            [vertex for vertex in range(START, len(active_nodes)) if not self._traversal_costs[vertex]]
        )

    def _add_callee_costs(self) -> None:
        """A segment continues past a node only if it is no gate and its callee can finish without one."""
        for vertex, node_id in enumerate(self._condensation.automaton.active_nodes):
            if node_id is None or (callee := self._callee_segments.get(node_id)) is None:
                continue
            self._terminal_costs[vertex] += callee.first
            if self._traversal_costs[vertex]:
                self._traversal_costs[vertex] = 0 if callee.whole is None else 1 + callee.whole
            # A node's own gate comes after its call, so it discards the callee's last segment.
            if callee.last is not None:
                self._prefix_lengths.setdefault(vertex, callee.last)

    def _list_starts(self) -> tuple[dict[PathStart, None], bool]:
        """Return where a segment can begin, and whether the valuations are exact; otherwise they are too low."""
        automaton, reached, is_exact = self._condensation.automaton, self._reached, True
        # In any other case, `reached` has the valuations already, or they are all empty.
        if automaton.tracked_counters and not automaton.increments_on_simple_path:
            try:
                reached = find_minimal_states(self._condensation, track_counters=True)
            except Undecided:
                is_exact = False
        starts: dict[PathStart, None] = {(START_STATE, 0): None}
        for vertex, prefix_length in self._prefix_lengths.items():
            for transition in automaton.transitions[vertex]:
                for state in reached.get(vertex, ()):
                    if (valuation := self.unattended.apply_transition(state.valuation, transition)) is not None:
                        starts[(transition.target, valuation), prefix_length] = None
        return starts, is_exact

    def compute_longest(self) -> PathLength:
        """Return the length of the longest segment that includes a step of this graph."""
        starts, is_exact = self._list_starts()
        length = LongestPathSolver(self.unattended, self._traversal_costs, self._terminal_costs).compute_length(starts)
        return length if is_exact else PathLength(length.steps, False)

    def compute_summary(self) -> UnattendedSegments:
        """Return the segment lengths that a caller needs in order to join them with its own."""
        starts, is_exact = self._list_starts()
        solver = LongestPathSolver(self.unattended, self._traversal_costs, self._terminal_costs)
        longest, first = solver.compute_length(starts), solver.compute_length()
        # A penalty above every gain makes each path negative unless it ends at a final vertex.
        penalty = -2 * longest.steps - 1
        terminal_costs = [0 if node_id is None else penalty for node_id in self.unattended.automaton.active_nodes]
        suffix_solver = LongestPathSolver(self.unattended, self._traversal_costs, terminal_costs)
        last, whole = suffix_solver.compute_length(starts), suffix_solver.compute_length()
        callees = self._callee_segments.values()
        is_exact = is_exact and longest.exact and first.exact and last.exact and whole.exact
        return UnattendedSegments(
            longest=max([longest.steps, *(callee.longest for callee in callees)]),
            first=first.steps,
            last=min(last.steps, longest.steps) if last.steps >= 0 else None,
            whole=min(whole.steps, first.steps) if whole.steps >= 0 else None,
            exact=is_exact and all(callee.exact for callee in callees),
        )
