"""The absorbing Markov chain of a graph, and the expected number of visits to each of its states."""

from collections.abc import Collection, Sequence

from graphlint.model import find_sccs, is_cycle

from .state_graphs import Transition

_EXIT = -1


class ChainTooLargeError(Exception):
    """An exact solution exceeds the work limit."""


class WorkLimit:
    """Counts operations and not time, so that a result is the same on every machine."""

    def __init__(self, operation_count: int) -> None:
        self.remaining = operation_count

    def consume_operations(self, operation_count: int) -> None:
        self.remaining -= operation_count
        if self.remaining < 0:
            raise ChainTooLargeError


class Chain:
    """`transitions` is by state. A state with none is absorbing, and state 0 is the initial one."""

    def __init__(self, transitions: Sequence[Sequence[Transition]]) -> None:
        self.transitions = transitions
        targets = [[transition.target for transition in outgoing] for outgoing in transitions]
        self.sccs = find_sccs([0], targets.__getitem__)[::-1]  # in topological order
        self.cyclic_sccs = {scc[0] for scc in self.sccs if is_cycle(scc, targets.__getitem__)}
        # The states of the cycles that no transition leaves: a run that enters one never ends.
        self.recurrent_states: set[int] = set()
        for scc in self.sccs:
            if scc[0] in self.cyclic_sccs and {target for state in scc for target in targets[state]} <= set(scc):
                self.recurrent_states.update(scc)

    def compute_visits(self, work: WorkLimit) -> list[float]:
        """Return the expected visits to each state; for a recurrent one, the probability of entering its cycle there.

        In topological order, all that flows into a component is known before the component is solved.
        """
        visits = [0.0] * len(self.transitions)
        visits[0] = 1.0
        for scc in self.sccs:
            if scc[0] in self.recurrent_states:
                continue
            members: Collection[int] = ()
            if scc[0] in self.cyclic_sccs:
                members = set(scc)
                self._solve_component(scc, visits, work)
            for state in scc:
                for transition in self.transitions[state]:
                    if transition.target not in members:
                        visits[transition.target] += visits[state] * transition.probability
        return visits

    def _solve_component(self, scc: Sequence[int], visits: list[float], work: WorkLimit) -> None:
        """Turn the inflow of each state of `scc` in `visits` into its expected visits, by state elimination.

        Eliminating a state reroutes each transition into it to its successors, which changes the visits of no other
        state. The probability of leaving a state is a sum and never a difference, so no precision is lost.
        """
        successors: dict[int, dict[int, float]] = {state: {} for state in scc}
        predecessors: dict[int, set[int]] = {state: set() for state in (*scc, _EXIT)}
        for state, row in successors.items():
            for transition in self.transitions[state]:
                target = transition.target if transition.target in successors else _EXIT
                row[target] = row.get(target, 0.0) + transition.probability
                predecessors[target].add(state)

        eliminated = []
        for state in reversed(scc):
            row = successors.pop(state)
            row.pop(state, None)
            leave_probability = sum(row.values())
            inflows = {source: successors[source].pop(state) for source in predecessors[state] if source in successors}
            work.consume_operations(len(row) * (len(inflows) + 1))
            for target, probability in row.items():
                share = probability / leave_probability
                if target != _EXIT:
                    visits[target] += visits[state] * share
                for source, inflow in inflows.items():
                    successors[source][target] = successors[source].get(target, 0.0) + inflow * share
                predecessors[target].update(inflows)
            eliminated.append((state, leave_probability, inflows))
        for state, leave_probability, inflows in reversed(eliminated):
            arrivals = visits[state] + sum(visits[source] * inflow for source, inflow in inflows.items())
            visits[state] = arrivals / leave_probability
