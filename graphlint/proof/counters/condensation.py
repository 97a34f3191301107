"""The strongly connected components (SCCs) of a counter automaton, and the counters that are live in each."""

from collections.abc import Collection

from graphlint.model import find_sccs, is_cycle

from .automaton import NO_COUNTER, CounterAutomaton, Transition, Valuation


class Scc:
    """A cyclic SCC with its transitions classified. The *residual* graph is the SCC without self-limiting ones."""

    def __init__(self, automaton: CounterAutomaton, vertices: list[int]) -> None:
        self.automaton = automaton
        self.vertices = vertices
        self.exits: list[Transition] = []
        self.self_limiting: dict[int, list[Transition]] = {}  # by counter
        self.residual: dict[int, list[Transition]] = {vertex: [] for vertex in vertices}  # by source
        self.is_residual_guarded = False
        for vertex, residual in self.residual.items():
            for transition in automaton.transitions[vertex]:
                if transition.target not in self.residual:
                    self.exits.append(transition)
                elif transition.own_limit is not None:
                    self.self_limiting.setdefault(transition.counter, []).append(transition)
                else:
                    residual.append(transition)
                    if transition.guards:
                        self.is_residual_guarded = True
        self.residual_sccs = [vertices]  # in reverse topological order
        self.residual_cycle_vertices: Collection[int] = self.residual
        if self.self_limiting:
            self._decompose_residual()
        self.is_residual_acyclic = not self.residual_cycle_vertices

    def _decompose_residual(self) -> None:
        successors = {vertex: [item.target for item in outgoing] for vertex, outgoing in self.residual.items()}
        get_successors = successors.__getitem__
        self.residual_sccs = find_sccs(self.vertices, get_successors)
        self.residual_cycle_vertices = {
            vertex for scc in self.residual_sccs if is_cycle(scc, get_successors) for vertex in scc
        }


class Condensation:
    """The SCCs of `automaton` in reverse topological order, with no transition out of `cut_vertices`."""

    def __init__(self, automaton: CounterAutomaton, cut_vertices: Collection[int] = ()) -> None:
        self.automaton = automaton
        self.transitions, self.successors, self.sccs = automaton.transitions, automaton.successors, automaton.sccs
        if cut_vertices:
            self.transitions, self.successors = self.transitions.copy(), self.successors.copy()
            for vertex in cut_vertices:
                self.transitions[vertex], self.successors[vertex] = [], []
            self.sccs = find_sccs(range(len(self.successors)), self.successors.__getitem__)
        self.scc_indices = [0] * len(self.successors)  # by vertex
        self.cyclic_sccs: dict[int, Scc] = {}  # by index
        # If false, every cycle has a self-limiting transition, so no run is infinite.
        self.has_residual_cycle = False
        for index, vertices in enumerate(self.sccs):
            for vertex in vertices:
                self.scc_indices[vertex] = index
            if is_cycle(vertices, self.successors.__getitem__):
                scc = self.cyclic_sccs[index] = Scc(automaton, vertices)
                self.has_residual_cycle |= not scc.is_residual_acyclic
        self.last_reads = self._find_last_reads() if automaton.max_limits else {}

    def _find_last_reads(self) -> dict[int, int]:
        """Return, by counter, the lowest index of an SCC with a guard on it."""
        last_reads: dict[int, int] = {}
        for index, vertices in enumerate(self.sccs):
            for vertex in vertices:
                for transition in self.transitions[vertex]:
                    for counter, _ in transition.guards:
                        last_reads.setdefault(counter, index)
        return last_reads

    def cut_at(self, vertices: Collection[int]) -> Condensation:
        """Return the condensation with no transition out of `vertices`. Requires that this one has no cut."""
        return Condensation(self.automaton, vertices) if vertices else self

    def is_live(self, counter: int, vertex: int) -> bool:
        """Over-approximate whether a guard can still read `counter`. No path leads to an SCC with a higher index."""
        return counter in self.last_reads and self.last_reads[counter] <= self.scc_indices[vertex]

    def apply_transition(self, valuation: Valuation, transition: Transition) -> Valuation | None:
        """Return the live part of the valuation after `transition`, or None if a guard fails."""
        automaton = self.automaton
        if transition.is_counter_free and not valuation and not automaton.tracked_counters:
            return ()
        values = dict(valuation)
        for counter, limit in transition.guards:
            if values.get(counter, 0) >= limit:
                return None
        if (counter := transition.counter) != NO_COUNTER:
            increment = transition.revisit_increment if counter in values else transition.first_visit_increment
            if increment:
                values[counter] = min(values.get(counter, 0) + increment, automaton.max_limits[counter])
        for counter in automaton.pending_counters[transition.source]:
            if counter in automaton.tracked_counters:
                values.setdefault(counter, 0)
        return tuple(sorted([item for item in values.items() if self.is_live(item[0], transition.target)]))
