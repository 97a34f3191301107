"""The states of a program's graphs, computed on demand.

A run of a callee does not depend on its caller's state. So each graph has one `StateGraph`, however many calls reach
it, and a call is one state of the caller, with a transition for each outcome of the callee.
"""

import math
from collections.abc import Collection, Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from graphlint.model import Graph, Move, qualify_node
from graphlint.proof.program import Program

from .cost_machine import CostMachine, CostState
from .costs import CostTable
from .model import NEVER_ENDS
from .probabilities import MoveProbabilities, MoveWeights

_MAX_CACHED_MOVE_LISTS = 1024
_NO_WEIGHTS = MoveWeights((), (), ())


class Transition:
    """`costs` is as `CostMachine.compute_costs`. The `probability` of a return is set when its callee is solved."""

    __slots__ = ("costs", "machine", "move", "probability", "target")

    def __init__(
        self, machine: CostMachine, move: Move, probability: float, target: int, costs: tuple[int, ...]
    ) -> None:
        self.machine = machine
        self.move = move
        self.probability = probability
        self.target = target
        self.costs = costs


class Vertex(NamedTuple):
    """`transitions` has those computed so far: by position in `weights`, or by the outcome of `callee`."""

    weights: MoveWeights
    transitions: dict[int | str, Transition]
    callee: StateGraph | None = None
    outcome: str | None = None  # if a run can stop here


class StateGraph:
    """The states of `machine` that were reached so far. State 0 is the initial one."""

    def __init__(self, owner: ProgramStates, machine: CostMachine) -> None:
        self.machine = machine
        self.states: list[CostState] = []
        self.vertices: list[Vertex | None] = []  # by state; None until `create_vertex`
        self.transitions: list[list[Transition]] = []  # all those of each state that `expand_state` has passed
        self.outcomes = {NEVER_ENDS: None}  # of the vertices so far, and that of a run that does not stop
        self._owner = owner
        self._indices: dict[Hashable, int] = {}
        self._compute_key = machine.compute_sequential_key if owner.probabilities else machine.compute_key
        # A sampled run takes one move of most states, and keeping all the others would take most of the memory.
        self._get_moves = lru_cache(_MAX_CACHED_MOVE_LISTS)(self._list_moves)
        self._add_state(machine.start)

    def _add_state(self, state: CostState) -> int:
        index = self._indices.setdefault(self._compute_key(state), len(self.states))
        if index == len(self.states):
            self.states.append(state)
            self.vertices.append(None)
            self._owner.state_count += 1
        return index

    def _list_moves(self, index: int) -> Sequence[Move]:
        if self._owner.probabilities:
            return self.machine.list_active_moves(self.states[index])
        return self.machine.list_moves(self.states[index])

    def create_vertex(self, index: int) -> Vertex:
        machine, state, probabilities = self.machine, self.states[index], self._owner.probabilities
        if callee := machine.get_callee(state):
            vertex = Vertex(_NO_WEIGHTS, {}, self._owner.get_callee_graph(callee, machine.depth + 1))
        elif not (moves := self._get_moves(index)):
            vertex = Vertex(_NO_WEIGHTS, {}, outcome=machine.get_outcome(state))
        elif probabilities:
            vertex = Vertex(probabilities.get_weights(machine.graph, machine.prefix, moves), {})
            self._owner.parallel_work += len(moves) * (moves[0].work - 1)
        else:
            is_finished = not state.call_step and machine.inner.is_finished(state.state)
            weights = MoveWeights(range(len(moves)), [1.0] * len(moves), ())
            vertex = Vertex(weights, {}, outcome=machine.get_outcome(state) if is_finished else None)
        if vertex.outcome:
            self.outcomes[vertex.outcome] = None
        self.vertices[index] = vertex
        return vertex

    def create_transition(self, index: int, vertex: Vertex, choice: int | str) -> Transition:
        """`vertex` is that of the state `index`, and `choice` is a key for its `transitions`."""
        machine, state = self.machine, self.states[index]
        if isinstance(choice, str):
            move, probability = Move("", choice, 0), 0.0
        else:
            move = self._get_moves(index)[vertex.weights.indices[choice]]
            probability = vertex.weights.probabilities[choice]
        target = self._add_state(machine.apply_move(state, move))
        transition = Transition(machine, move, probability, target, machine.compute_costs(state, move))
        vertex.transitions[choice] = transition
        return transition

    @property
    def is_complete(self) -> bool:
        return len(self.transitions) == len(self.states)

    def expand_state(self) -> StateGraph | None:
        """Extend `transitions` by one state, or else return the incomplete callee whose outcomes that needs."""
        index = len(self.transitions)
        vertex = self.vertices[index] or self.create_vertex(index)
        if vertex.callee and not vertex.callee.is_complete:
            return vertex.callee
        choices: Collection[int | str] = vertex.callee.outcomes if vertex.callee else range(len(vertex.weights.indices))
        known = vertex.transitions
        self.transitions.append([known.get(key) or self.create_transition(index, vertex, key) for key in choices])
        self._owner.transition_count += len(choices)
        return None

    def get_callee(self, index: int) -> StateGraph | None:
        vertex = self.vertices[index]
        return vertex.callee if vertex else None

    def get_outcome(self, index: int) -> str | None:
        vertex = self.vertices[index]
        return vertex.outcome if vertex else None


class ProgramStates:
    """With `probabilities`, only the moves of the first ready node that have a positive probability are taken."""

    def __init__(self, program: Program, table: CostTable, probabilities: MoveProbabilities | None) -> None:
        self.probabilities = probabilities
        self.column_count = 1 + len(table.units)
        self.state_count = self.transition_count = 0
        self.parallel_work = 0  # what the answers of parallel nodes have added to the work of listing moves
        self.complete_graphs: list[StateGraph] = []  # each after those that it calls
        self._program, self._table = program, table
        self._graphs: dict[tuple[Graph, int], StateGraph] = {}
        calls = (call for graph in (program.root, *program.called_graphs) for call in graph.calls)
        # No call distinguishes the depths from this one on.
        self._max_depth = max((call.max_depth or 0 for call in calls), default=0)
        self.root = StateGraph(self, CostMachine(program, table, program.root, "", 0))
        self._stack = {self.root: None}  # the graphs that are being expanded, each called by the one before

    def get_callee_graph(self, graph: Graph, depth: int) -> StateGraph:
        depth = min(depth, self._max_depth)
        if (graph, depth) not in self._graphs:
            machine = CostMachine(self._program, self._table, graph, qualify_node(graph.name, ""), depth)
            self._graphs[graph, depth] = StateGraph(self, machine)
        return self._graphs[graph, depth]

    def expand_states(self, max_states: int, max_transitions: float = math.inf) -> bool:
        """Compute all transitions, and return whether that fits the limits. It never does for unlimited recursion.

        A later call with higher limits continues the work.
        """
        while self._stack:
            graph, callee = next(reversed(self._stack)), None
            while not (callee or graph.is_complete):
                if self.state_count > max_states or self.transition_count > max_transitions:
                    return False
                callee = graph.expand_state()
            if callee is None:
                self.complete_graphs.append(self._stack.popitem()[0])
            elif callee in self._stack:
                return False
            else:
                self._stack[callee] = None
        return True
