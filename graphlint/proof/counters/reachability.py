"""The reachable vertices, each with its minimal counter valuations."""

from collections.abc import Collection

from graphlint.model import Step

from .automaton import START, Transition, Valuation
from .condensation import Condensation
from .work_limit import WorkLimit


class ReachedState:
    """`transition` leads to this state from `predecessor`. Both are None at the start."""

    __slots__ = ("predecessor", "transition", "valuation", "vertex")

    def __init__(
        self, vertex: int, valuation: Valuation, transition: Transition | None, predecessor: ReachedState | None
    ) -> None:
        self.vertex = vertex
        self.valuation = valuation
        self.transition = transition
        self.predecessor = predecessor

    def build_run(self) -> list[Step]:
        """Return the steps from `START` to this state."""
        steps, state = [], self
        while state.transition and state.predecessor:
            steps.append(state.transition.step)
            state = state.predecessor
        return steps[::-1]


type ReachedStates = dict[int, list[ReachedState]]


def find_minimal_states(
    condensation: Condensation, avoiding: Collection[str] = (), *, track_counters: bool = False
) -> ReachedStates:
    """Return, by vertex in breadth-first order, the reachable states that no earlier state dominates.

    Runs stop at the nodes in `avoiding`. A cycle only increments counters, so it leads to a dominated state and
    every run found is a simple path. If no simple path increments a counter, every guard holds on all of them, and
    valuations are computed only if `track_counters` is true.
    """
    automaton = condensation.automaton
    track_counters = track_counters or automaton.increments_on_simple_path
    work_limit = WorkLimit(automaton.graph_size)
    worklist = [ReachedState(START, (), None, None)]
    reached = {START: worklist.copy()}
    for state in worklist:
        if automaton.active_nodes[state.vertex] in avoiding:
            continue
        for transition in automaton.transitions[state.vertex]:
            target = transition.target
            valuation: Valuation | None = ()
            if track_counters:
                valuation = condensation.apply_transition(state.valuation, transition)
            if valuation is None:
                continue
            if target not in reached:
                reached[target] = []
            elif not track_counters or _is_dominated(valuation, reached[target], work_limit):
                continue
            successor = ReachedState(target, valuation, transition, state)
            reached[target].append(successor)
            worklist.append(successor)
    return reached


def _is_dominated(valuation: Valuation, known_states: list[ReachedState], work_limit: WorkLimit) -> bool:
    """Return whether the valuation of one of `known_states` is pointwise at most `valuation`."""
    work_limit.consume_units((1 + len(known_states)) * (1 + len(valuation) // 8))
    values = dict(valuation)
    return any(
        all(counter in values and value <= values[counter] for counter, value in known.valuation)
        for known in known_states
    )
