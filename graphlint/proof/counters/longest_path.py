"""The longest path of a counter automaton, composed along its SCCs.

A cyclic SCC is solved by `SccBound` if that bound is attained, and otherwise by enumerating its states. Dead counters
are removed from each state, so the costs of consecutive SCCs add instead of multiplying.
"""

from collections.abc import Collection, Generator, Iterator, Sequence
from typing import NamedTuple

from graphlint.model import Step, Undecided

from .automaton import START, Transition, Valuation
from .condensation import Condensation, Scc
from .work_limit import WorkLimit
lazy from .scc_bounds import SccBound, compute_coarse_bound

type State = tuple[int, Valuation]
type PathStart = tuple[State, int]  # with the length of the path that leads to the state
type Search = Iterator[Search]  # yields each search that has to finish before it continues

START_STATE: State = (START, ())


class PathLength(NamedTuple):
    steps: int
    exact: bool  # if false, `steps` is an upper bound


class LongestPathSolver:
    """Precondition: `condensation` has no infinite run.

    By vertex, `traversal_costs` is the cost of continuing past it, and `terminal_costs` of ending the path at it.
    """

    def __init__(
        self, condensation: Condensation, traversal_costs: Sequence[int], terminal_costs: Sequence[int]
    ) -> None:
        self.automaton, self._condensation = condensation.automaton, condensation
        self._traversal_costs, self._terminal_costs = traversal_costs, terminal_costs
        self._work_limit = WorkLimit(self.automaton.graph_size)
        self._upper_bounds: dict[int, int] = {}  # by vertex, for the first `_bounded_scc_count` SCCs
        self._bounded_scc_count = 0
        # The bounds are attained from where no path meets a cycle or a guard, so those vertices need no search.
        self._bound_sccs(min([len(condensation.sccs), *condensation.cyclic_sccs, *condensation.last_reads.values()]))
        self._lengths: dict[State, int] = {(vertex, ()): length for vertex, length in self._upper_bounds.items()}
        # For a state that was searched: the first part of its longest path, and the state after that part.
        self._choices: dict[State, tuple[Transition | SccBound | None, State | None]] = {}

    def compute_length(self, starts: Collection[PathStart] = ((START_STATE, 0),)) -> PathLength:
        """Return the length of the longest path from any of `starts`, by branch and bound.

        Starts are tried in decreasing order of upper bound, so at the work limit the current one bounds the rest.
        """
        if len(starts) > 1:
            starts = sorted(starts, key=self._get_upper_bound, reverse=True)
        max_length = None
        for start in starts:
            if max_length is not None and self._get_upper_bound(start) <= max_length:
                break
            state, prefix_length = start
            try:
                length = prefix_length + self._solve_state(state)
            except Undecided:
                return PathLength(self._get_upper_bound(start), False)
            if max_length is None or length > max_length:
                max_length = length
        return PathLength(max_length or 0, True)

    def list_steps(self) -> list[Step]:
        """Return a longest path from `START`.

        Requires that `compute_length()` returned an exact length, and that no cost is negative or terminal.
        """
        path: list[Transition] = []
        state: State | None = START_STATE
        while state in self._choices:
            first_part, successor = self._choices[state]
            if isinstance(first_part, Transition):
                path.append(first_part)
            elif first_part:
                path += first_part.iterate_witness(state[0])
            state = successor
        transitions, lengths = self._condensation.transitions, self._upper_bounds
        outgoing = transitions[state[0]] if state else ()
        while outgoing:
            path.append(max(outgoing, key=lambda transition: lengths[transition.target]))
            outgoing = transitions[path[-1].target]
        return [transition.step for transition in path]

    def _get_upper_bound(self, start: PathStart) -> int:
        (vertex, _), prefix_length = start
        if vertex not in self._upper_bounds:
            self._bound_sccs(self._condensation.scc_indices[vertex] + 1)
        return prefix_length + self._upper_bounds[vertex]

    def _bound_sccs(self, scc_count: int) -> None:
        """Extend `_upper_bounds` to the first `scc_count` SCCs.

        The bounds assume initial counter values on entry to each SCC, which is sound by monotonicity.
        """
        condensation, upper_bounds = self._condensation, self._upper_bounds
        for index in range(self._bounded_scc_count, scc_count):
            if index in condensation.cyclic_sccs:
                self._bound_cyclic_scc(condensation.cyclic_sccs[index])
                continue
            (vertex,) = condensation.sccs[index]
            cost, bound = self._traversal_costs[vertex], self._terminal_costs[vertex]
            for successor in condensation.successors[vertex]:
                if cost + upper_bounds[successor] > bound:
                    bound = cost + upper_bounds[successor]
            upper_bounds[vertex] = bound
        self._bounded_scc_count = scc_count

    def _bound_cyclic_scc(self, scc: Scc) -> None:
        exit_lengths = {transition: self._upper_bounds[transition.target] for transition in scc.exits}
        if scc.is_residual_acyclic:
            bound = SccBound(scc, self._traversal_costs, self._terminal_costs, exit_lengths, {})
            self._upper_bounds |= {vertex: bound.get_length(vertex) for vertex in scc.vertices}
        else:
            length = compute_coarse_bound(scc, self._traversal_costs, self._terminal_costs, exit_lengths)
            self._upper_bounds |= dict.fromkeys(scc.vertices, length)

    def _solve_state(self, root: State) -> int:
        """Run `_search_state` on an explicit stack. The precondition makes the state graph acyclic."""
        if root not in self._lengths:
            stack = [self._search_state(root, is_scc_entry=True)]
            while stack:
                if dependency := next(stack[-1], None):
                    stack.append(dependency)
                else:
                    stack.pop()
        return self._lengths[root]

    def _compute_successors(self, valuation: Valuation, transitions: Sequence[Transition]) -> dict[Transition, State]:
        self._work_limit.consume_units(len(transitions) * (2 + len(valuation) // 4))
        successors = {}
        for transition in transitions:
            if (next_valuation := self._condensation.apply_transition(valuation, transition)) is not None:
                successors[transition] = transition.target, next_valuation
        return successors

    def _search_state(self, state: State, *, is_scc_entry: bool) -> Search:
        """Store the length and the choice of `state`, after yielding the search of each unsolved successor."""
        vertex, valuation = state
        condensation, lengths = self._condensation, self._lengths
        scc_index = condensation.scc_indices[vertex]
        scc = condensation.cyclic_sccs.get(scc_index)
        if is_scc_entry and scc and scc.is_residual_acyclic and (yield from self._apply_scc_bound(scc, state)):
            return
        max_length, choice = self._terminal_costs[vertex], None
        for transition, successor in self._compute_successors(valuation, condensation.transitions[vertex]).items():
            if successor not in lengths:
                yield self._search_state(successor, is_scc_entry=condensation.scc_indices[successor[0]] != scc_index)
            length = self._traversal_costs[vertex] + lengths[successor]
            # On a tie, continuing is preferred, so that the path ends at a final vertex.
            if length > max_length or (length == max_length and choice is None):
                max_length, choice = length, (transition, successor)
        lengths[state], self._choices[state] = max_length, choice or (None, None)

    def _apply_scc_bound(self, scc: Scc, entry: State) -> Generator[Search, None, bool]:
        """Solve `entry` with `SccBound` if that bound is known to be attained, and return whether it is."""
        vertex, valuation = entry
        self._work_limit.consume_units(len(scc.vertices))
        exit_states = self._compute_successors(valuation, scc.exits)
        exit_lengths = {}
        for transition, state in exit_states.items():
            if state not in self._lengths:
                yield self._search_state(state, is_scc_entry=True)
            exit_lengths[transition] = self._lengths[state]
        bound = SccBound(scc, self._traversal_costs, self._terminal_costs, exit_lengths, dict(valuation))
        if (modified_counters := bound.find_witness_counters(vertex)) is not None:
            exit_transition = bound.find_exit(vertex)
            # `exit_lengths` used the valuation at entry, so it is valid only if the modified counters are dead.
            if exit_transition is None or not any(
                self._condensation.is_live(counter, exit_transition.target) for counter in modified_counters
            ):
                self._lengths[entry] = bound.get_length(vertex)
                self._choices[entry] = bound, exit_states[exit_transition] if exit_transition else None
                return True
        # Enumeration takes at least one unit for each iteration, so fail now if it cannot finish.
        if bound.count_iterations() > self._work_limit.remaining_units:
            self._work_limit.consume_units(bound.count_iterations())
        return False
