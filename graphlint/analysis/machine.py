"""The `Machine` of a transition system."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import copy
from functools import cache, lru_cache
from typing import NamedTuple, Self

from graphlint.model import Machine, Move, Refused, Vector
from graphlint.source import quote_value

from .successors import MAX_CACHED_STEPS, AbstractState, Branch, SuccessorGenerator
from .system import CONDITION_ERROR, LIMIT, NO_MATCH, NORMAL_OUTCOMES, Block, Increment, Reset, Transition


class RunState(NamedTuple):
    abstract_state: AbstractState | None  # None once the run has ended
    step_count: int
    counter_values: Vector[int]  # not saturated
    node: str  # the active node, or the one at which the run ended
    outcome: str | None = None
    error: str | None = None
    is_exact: bool = True  # every condition so far was decided


class SystemMachine(Machine[RunState]):
    """`edge_indices` maps transitions and blocks to indices in `Graph.edges`. `Move.data` is a `Branch`.

    `can_reach_limit` says whether the step limit may cut off a run. It is called only for `get_live_key`.
    """

    def __init__(
        self,
        generator: SuccessorGenerator,
        edge_indices: Mapping[Transition | Block, Sequence[int]],
        can_reach_limit: Callable[[], bool] = lambda: True,
    ) -> None:
        self.system = system = generator.system
        self._can_reach_limit = cache(can_reach_limit)
        self.step_counter = f"{system.limit_name} used"
        self._edge_indices = edge_indices
        monotonic_counters = [
            counter
            for counter in (*system.reported_counters, *(limit.counter for limit in system.use_limits))
            if not any(isinstance(update, Reset) for _, update in system.counter_writes.get(counter, ()))
        ]
        self._counter_indices = {counter: index for index, counter in enumerate(dict.fromkeys(monotonic_counters))}
        self._get_moves = lru_cache(MAX_CACHED_STEPS)(self._compute_moves)
        self._get_move = lru_cache(MAX_CACHED_STEPS)(self.make_move)
        self._get_increments: Callable[[Branch], Sequence[tuple[int, int]]]
        self._get_increments = lru_cache(MAX_CACHED_STEPS)(self._list_increments)
        initial_values = dict.fromkeys(self._counter_indices, 0)
        for update in system.initial_updates:
            if isinstance(update, (Increment, Reset)) and (counter := update.counter) in initial_values:
                initial_values[counter] = (
                    update.value if isinstance(update, Reset) else initial_values[counter] + update.amount
                )
        self._initial_values = Vector(initial_values.values())
        self._set_generator(generator)

    def _set_generator(self, generator: SuccessorGenerator) -> None:
        self.generator = generator
        self.start = self._enter_state(generator.initial_state, 0, self._initial_values, True)

    def replace_generator(self, generator: SuccessorGenerator) -> Self:
        """Return a machine that counts only steps, with the branches of `generator`, which has the same system."""
        machine = copy(self)
        machine._get_increments = lambda branch: ()
        machine._set_generator(generator)
        return machine

    def _enter_state(self, state: AbstractState, step_count: int, values: Vector[int], is_exact: bool) -> RunState:
        block = self.system.blocks[state.location]
        if step_count + block.required_steps > self.system.step_limit:
            return RunState(None, step_count, values, block.node, LIMIT)
        return RunState(state, step_count, values, block.node, None, None, is_exact)

    def _list_increments(self, branch: Branch) -> list[tuple[int, int]]:
        """Return the index in `RunState.counter_values` and the amount of each increment on `branch`."""
        updates, indices = (*branch.updates, *branch.list_transition_updates()), self._counter_indices
        increments = (update for update in updates if isinstance(update, Increment))
        return [(indices[update.counter], update.amount) for update in increments if update.counter in indices]

    def make_move(self, branch: Branch) -> Move:
        block = self.system.blocks[branch.source]
        members = block.members if branch.effect else ()
        return Move(block.node, branch.label, branch.cost, block.is_gate and branch.cost > 0, branch, members)

    def _compute_moves(self, branches: tuple[Branch, ...]) -> list[Move]:
        moves: dict[str | None, Move] = {}
        for branch in branches:
            if branch.is_allowed and branch.label not in moves:
                moves[branch.label] = self._get_move(branch)
        return list(moves.values())

    def moves(self, state: RunState) -> Sequence[Move]:
        if state.abstract_state is None:
            return ()
        return self._get_moves(self.generator.get_branches(state.abstract_state))

    def apply(self, state: RunState, move: Move) -> RunState:
        if state.abstract_state is None or move.node != state.node:
            raise Refused(f"{quote_value(move.node)} is not active")
        branch: Branch = move.data or self.move(state, move.node, move.label).data
        step_count, values = state.step_count + branch.cost, state.counter_values
        for index, amount in self._get_increments(branch):
            values = values.set(index, values[index] + amount)
        target = self.generator.get_target(state.abstract_state, branch)
        if target is None:
            return RunState(None, step_count, values, state.node, branch.outcome, self._explain_error(state, branch))
        return self._enter_state(target, step_count, values, state.is_exact and branch.is_exact)

    def _explain_error(self, state: RunState, branch: Branch) -> str | None:
        """Return the cause if `branch` is an error of the graph. One that rests on an undecided condition is not."""
        if not branch.is_exact or branch.outcome in NORMAL_OUTCOMES:
            return None
        node = quote_value(state.node)
        if branch.assertion:
            violation, variables = branch.assertion.violation, self.system.abstraction.variables
            is_typed = all(variables[index].is_strictly_typed for index in violation.variables)
            is_confirmed = is_typed and (state.is_exact or not violation.history_keys)
            return f"{node} fails: {branch.assertion.message}" if is_confirmed else None
        if branch.outcome == NO_MATCH:
            return f"no route of {node} matches"
        if branch.outcome == CONDITION_ERROR:
            return f"a route condition of {node} raises an exception"
        if branch.transition:
            return f"the chosen route of {node} ends in {branch.outcome}"
        return branch.effect.call_failure.message if branch.effect and branch.effect.call_failure else None

    def outcome(self, state: RunState) -> str | None:
        return state.outcome

    def get_error(self, state: RunState) -> str | None:
        return state.error

    def key(self, state: RunState) -> Hashable:
        return state.outcome or (state.abstract_state, state.step_count)

    def get_live_key(self, state: RunState) -> Hashable:
        return self.key(state) if self._can_reach_limit() else state.outcome or state.abstract_state

    def counters(self, state: RunState) -> Mapping[str, int]:
        values = zip(self._counter_indices, state.counter_values, strict=True)
        return {self.step_counter: state.step_count, **dict(values)}

    def counter(self, state: RunState, name: str) -> int:
        if name in self._counter_indices:
            return state.counter_values[self._counter_indices[name]]
        return state.step_count if name == self.step_counter else 0

    def edges_taken(self, state: RunState, move: Move) -> Iterable[int]:
        branch: Branch = move.data
        if branch.transition is None or not branch.has_matched:
            return ()
        block = self.system.blocks[branch.source]
        return *self._edge_indices.get(branch.transition, ()), *self._edge_indices.get(block, ())
