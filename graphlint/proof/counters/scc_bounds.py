"""An upper bound on the longest path through one strongly connected component (SCC), without enumerating states.

Suppose that removing the self-limiting transitions leaves the SCC acyclic, and let `longest[v]` be the longest path
from v without them. With `longest` as a potential function, a self-limiting transition from s to t lengthens a path
by at most its *gain*, `cost(s) + longest[t] - longest[s]`, and any other transition by at most 0. Each use consumes
one value of the transition's counter, so `longest[entry]` plus the best gain for each counter value bounds every
path. The bound is attained if, for each counted transition, the longest path from t passes through s again.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from .automaton import NOT_VISITED, Transition
from .condensation import Scc

# A transition, its use count, and whether this is the use that increments nothing because the target has not run.
type Repetition = tuple[Transition, int, bool]
type Schedule = list[Repetition]  # the uses of the transitions that share one counter, in order


def compute_coarse_bound(
    scc: Scc, traversal_costs: Sequence[int], terminal_costs: Sequence[int], exit_lengths: Mapping[Transition, int]
) -> int:
    """Return a bound for any SCC without an infinite run: a vertex repeats only after a counter has changed."""
    max_limits = scc.automaton.max_limits
    counters = {node for vertex in scc.vertices for node in scc.automaton.pending_nodes[vertex] if node in max_limits}
    max_changes = sum(max_limits[counter] + 1 for counter in counters)
    simple_path_length = sum(traversal_costs[vertex] for vertex in scc.vertices)
    suffix_length = max([*exit_lengths.values(), *(terminal_costs[vertex] for vertex in scc.vertices)])
    return (max_changes + 1) * simple_path_length + suffix_length


class SccBound:
    """The bound for an `scc` whose residual graph is acyclic, entered with the counters at `values`.

    `exit_lengths` gives the longest path after each enabled exit.
    """

    def __init__(
        self,
        scc: Scc,
        traversal_costs: Sequence[int],
        terminal_costs: Sequence[int],
        exit_lengths: Mapping[Transition, int],
        values: Mapping[int, int],
    ) -> None:
        self._automaton = scc.automaton
        self._longest: dict[int, int] = {}  # keys are in reverse topological order
        self._best_transitions: dict[int, Transition | None] = {}
        # The next vertex within the SCC on the longest path from a vertex. These links form a forest.
        self._parents: dict[int, int] = {}
        for (vertex,) in scc.residual_sccs:
            self._choose_transition(vertex, traversal_costs[vertex], terminal_costs[vertex], scc, exit_lengths)
        self._total_gain = 0
        self._schedules: list[Schedule] = []
        longest = self._longest
        for counter, transitions in scc.self_limiting.items():
            gains = {
                transition: traversal_costs[transition.source] + longest[transition.target] - longest[transition.source]
                for transition in transitions
            }
            if schedule := _build_schedule(gains, values.get(counter, scc.automaton.get_initial_value(counter))):
                self._schedules.append(schedule)
                self._total_gain += sum([gains[transition] * use_count for transition, use_count, _ in schedule])

    def _choose_transition(
        self, vertex: int, traversal_cost: int, terminal_cost: int, scc: Scc, exit_lengths: Mapping[Transition, int]
    ) -> None:
        """Store the longest path from `vertex` without self-limiting transitions. Its successors have theirs."""
        # After the length, two flags break ties in favour of a path that is likely to be feasible: whether the
        # transition ignores the counters, and whether it stays within the SCC.
        best_rank, best_transition = (terminal_cost, False, False), None
        for transition in self._automaton.transitions[vertex]:
            if transition in exit_lengths:
                rank = traversal_cost + exit_lengths[transition], not transition.guards, False
            elif transition.own_limit is None and transition.target in scc.residual:
                rank = traversal_cost + self._longest[transition.target], transition.is_counter_free, True
            else:
                continue
            if rank > best_rank:
                best_rank, best_transition = rank, transition
        self._longest[vertex], _, is_internal = best_rank
        self._best_transitions[vertex] = best_transition
        if best_transition and is_internal:
            self._parents[vertex] = best_transition.target

    def get_length(self, entry_vertex: int) -> int:
        return self._longest[entry_vertex] + self._total_gain

    def count_iterations(self) -> int:
        return sum(use_count for schedule in self._schedules for _, use_count, _ in schedule)

    def find_exit(self, entry_vertex: int) -> Transition | None:
        """Return the exit of the longest path from `entry_vertex`, or None if the path ends within the SCC."""
        vertex = entry_vertex
        while vertex in self._parents:
            vertex = self._parents[vertex]
        return self._best_transitions[vertex]

    def find_witness_counters(self, entry_vertex: int) -> set[int] | None:
        """Return the counters modified by a path from `entry_vertex` that attains the bound, or None if none is found.

        Iterations only repeat vertices, so it suffices to check each vertex once, in the order of first visits.
        """
        if not self._are_schedules_cyclic():
            return None
        unstarted: dict[int, list[Schedule]] = {}  # by the source of the first transition
        for schedule in self._schedules:
            unstarted.setdefault(schedule[0][0].source, []).append(schedule)
        visited_vertices: set[int] = set()
        visited_counters: set[int] = set()
        stack: list[int | Schedule] = [entry_vertex]
        while stack:
            item = stack.pop()
            if isinstance(item, list):
                transition, _, is_first_visit = item[0]
                if is_first_visit and transition.counter in visited_counters:
                    return None
                stack.append(transition.target)
            elif item not in visited_vertices:
                visited_vertices.add(item)
                visited_counters.update(self._automaton.pending_counters[item])
                if self._depends_on_counters(item):
                    return None
                if item in self._parents:
                    stack.append(self._parents[item])
                stack += reversed(unstarted.pop(item, ()))
        if unstarted:
            return None
        incremented = {schedule[0][0].counter for schedule in self._schedules}
        return incremented | (visited_counters & self._automaton.tracked_counters)

    def _depends_on_counters(self, vertex: int) -> bool:
        """Return whether the best transition from `vertex` has a guard, or increments a counter within the SCC."""
        transition = self._best_transitions[vertex]
        if transition is None or transition.is_counter_free:
            return False
        return bool(transition.guards) or vertex in self._parents

    def _are_schedules_cyclic(self) -> bool:
        """Return whether each scheduled use consumes one counter value and leads back to the transition's source."""
        subtrees = self._compute_subtree_intervals()

        def is_on_path(vertex: int, start_vertex: int) -> bool:
            return subtrees[start_vertex].start in subtrees[vertex]

        for schedule in self._schedules:
            transitions = [transition for transition, _, _ in schedule]
            for transition in transitions:
                consumes_one_value = len(transition.guards) == 1 and transition.revisit_increment == 1
                if not (consumes_one_value and is_on_path(transition.source, transition.target)):
                    return False
            # The path must meet each transition's source before that of its predecessor, or it would never use it.
            if not all(is_on_path(earlier.source, later.source) for earlier, later in pairwise(transitions)):
                return False
        return True

    def _compute_subtree_intervals(self) -> dict[int, range]:
        """Return the preorder numbers of each vertex's subtree, for constant-time ancestor queries on the forest."""
        subtree_sizes = dict.fromkeys(self._longest, 1)
        for vertex in reversed(self._longest):
            if vertex in self._parents:
                subtree_sizes[self._parents[vertex]] += subtree_sizes[vertex]
        intervals = {}
        next_numbers: dict[int | None, int] = {None: 0}  # by parent: the number of its next child
        for vertex in self._longest:
            parent = self._parents.get(vertex)
            number = next_numbers[parent]
            intervals[vertex] = range(number, number + subtree_sizes[vertex])
            next_numbers[parent] += subtree_sizes[vertex]
            next_numbers[vertex] = number + 1
        return intervals

    def iterate_witness(self, entry_vertex: int) -> Iterator[Transition]:
        """Yield the path that `find_witness_counters` validated, including its exit."""
        queues = [
            deque(transition for transition, use_count, _ in schedule for _ in range(use_count))
            for schedule in self._schedules
        ]
        vertex = entry_vertex
        while vertex in self._longest:
            ready_queue = next((queue for queue in queues if queue and queue[0].source == vertex), None)
            transition = ready_queue.popleft() if ready_queue else self._best_transitions[vertex]
            if transition is None:
                return
            yield transition
            vertex = transition.target


def _build_schedule(gains: Mapping[Transition, int], counter_value: int) -> Schedule:
    """Assign each counter value from `counter_value` up to the enabled transition with the highest gain."""
    transitions = [transition for transition, gain in gains.items() if gain > 0]
    transitions.sort(key=lambda transition: (-gains[transition], -(transition.own_limit or 0)))
    schedule: Schedule = []
    if counter_value == NOT_VISITED:
        counter_value = 0
        if first := next((transition for transition in transitions if not transition.first_visit_increment), None):
            schedule.append((first, 1, True))
    for transition in transitions:
        if (limit := transition.own_limit or 0) > counter_value:
            schedule.append((transition, limit - counter_value, False))
            counter_value = limit
    return schedule
