"""A `SystemMachine` that forgets values, on which most policies are decided with one state for each location."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from graphlint.model import Abstraction, Machine, Move, Undecided

from .liveness import Liveness
from .machine import RunState, SystemMachine
from .system import LIMIT
lazy from .slicing import slice_system
lazy from .superstep_runs import SuperstepMachine
lazy from .supersteps import SuperstepGenerator

_UNLIMITED_STEP_COUNT = -(1 << 60)
_MAX_MATCHING_RUNS = 64


class Precision(NamedTuple):
    """What an abstraction keeps of the real state."""

    counters: frozenset[str] = frozenset()
    has_variables: bool = False
    has_step_count: bool = False


class _MatchingRun(NamedTuple):
    state: RunState
    move: Move | None = None
    parent: _MatchingRun | None = None

    def list_moves(self) -> list[Move]:
        moves, run = [], self
        while run.parent is not None and run.move is not None:
            moves.append(run.move)
            run = run.parent
        return moves[::-1]


class SystemAbstraction(Abstraction[RunState]):
    """A condition on a forgotten value can go either way. No move is omitted, so a confirmed run is a shortest one."""

    work_factor = 4  # a move evaluates guards, and updates a path condition and counters

    def __init__(self, machine: SystemMachine, can_reach_limit: bool, precision: Precision) -> None:
        self._real = machine
        self.exact_machine = machine.replace_generator(machine.generator)  # a search reads no reported counter
        self._can_reach_limit, self._precision = can_reach_limit, precision
        self._relaxed = machine.replace_generator(
            machine.generator.build_relaxation(precision.counters, precision.has_variables)
        )
        self._get_move = cache(machine.make_move)
        self.start = self._forget_step_count(self._relaxed.start)

    def _forget_step_count(self, state: RunState) -> RunState:
        return state if self._precision.has_step_count else state._replace(step_count=_UNLIMITED_STEP_COUNT)

    def moves(self, state: RunState) -> Sequence[Move]:
        # `SystemMachine.moves` keeps one branch for each label, which here could be one that no real run takes.
        branches = self._relaxed.generator.get_branches(state.abstract_state) if state.abstract_state else ()
        return [self._get_move(branch) for branch in branches]

    def apply(self, state: RunState, move: Move) -> RunState:
        return self._forget_step_count(self._relaxed.apply(state, move))

    def key(self, state: RunState) -> Hashable:
        return self._relaxed.key(state)

    def outcome(self, state: RunState) -> str | None:
        """Without the step count, the limit can end a run in any state."""
        if state.outcome or self._precision.has_step_count:
            return state.outcome
        return LIMIT if self._can_reach_limit else None

    def concretize_run(self, moves: Sequence[Move], must_finish: bool) -> list[Move] | Machine[Any]:
        runs = [_MatchingRun(self._real.start)]
        for move in moves:
            extended_runs = self._extend_runs(runs, move)
            if not extended_runs:
                return self._refine_precision(runs[0].state, is_limit_relevant=runs[0].state.outcome == LIMIT)
            runs = extended_runs
        for run in runs:
            if run.state.outcome or not must_finish:
                return run.list_moves()
        assert runs[0].parent is not None
        return self._refine_precision(runs[0].parent.state, is_limit_relevant=self._can_reach_limit)

    def _extend_runs(self, runs: Sequence[_MatchingRun], move: Move) -> list[_MatchingRun]:
        """Return `runs`, continued by each real move that has the same events as `move`."""
        extended_runs: dict[Hashable, _MatchingRun] = {}
        for run in runs:
            for real_move in self._real.moves(run.state):
                if _get_events(real_move) == _get_events(move):
                    state = self._real.apply(run.state, real_move)
                    extended_runs.setdefault(self._real.key(state), _MatchingRun(state, real_move, run))
        return list(extended_runs.values())[:_MAX_MATCHING_RUNS]

    def _refine_precision(self, state: RunState, is_limit_relevant: bool) -> Machine[Any]:
        """Keep the likeliest value that explains why no real run follows the abstract one from `state`."""
        current = self._precision
        values = self._real.generator.read_footprint(state.abstract_state) if state.abstract_state else {}
        for precision in (
            current._replace(has_step_count=current.has_step_count or is_limit_relevant),
            current._replace(counters=current.counters.union(filter(values.get, values))),
            current._replace(counters=current.counters.union(values)),
            current._replace(has_variables=True),
        ):
            if precision != current:
                with suppress(Undecided):
                    return SystemAbstraction(self._real, self._can_reach_limit, precision)
                break
        return self._real


class SuperstepAbstraction(SystemAbstraction):
    def __init__(self, machine: SystemMachine, can_reach_limit: bool, observed_nodes: Collection[str]) -> None:
        super().__init__(machine, can_reach_limit, Precision())
        self._observed_nodes = observed_nodes

    def iter_slices(self) -> Iterator[Machine[Any]]:
        """A slice does not model how a run ends, so one can end in any of its states."""
        if sliced := slice_system(self._real.system, self._observed_nodes):
            machine = SuperstepMachine(SuperstepGenerator(sliced.system, Liveness(sliced.system)), {})
            for precision in dict.fromkeys([Precision(), Precision(sliced.counters)]):
                yield SystemAbstraction(machine, can_reach_limit=True, precision=precision)


def relax_machine(
    machine: SystemMachine, can_reach_limit: bool, has_few_states: bool, observed_nodes: Collection[str] | None = None
) -> Machine[Any]:
    """Return the abstraction of `machine`, or `machine` itself if the first abstract step has too many branches.

    `observed_nodes` is given if `machine` executes supersteps.
    """
    with suppress(Undecided):
        if observed_nodes is None:
            abstraction = SystemAbstraction(machine, can_reach_limit, Precision())
        else:
            abstraction = SuperstepAbstraction(machine, can_reach_limit, observed_nodes)
        abstraction.has_few_states = has_few_states
        return abstraction
    return machine


def _get_events(move: Move) -> object:
    """Return all that a policy can observe of `move`. Labels also number the variants of one answer."""
    return move.node, move.cost, move.list_answers(), move.members, move.repeatable_members
