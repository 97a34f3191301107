"""The successors of an abstract state, ignoring the step limit. The machine and the prover both use them.

A step depends only on its *footprint*: the variables and counters that its block reads. Its branches are therefore
computed once for all states that agree on the footprint, and each branch carries the rest of a state over.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple, Self

from .constraints import (
    ALL_VARIABLES,
    UNCONSTRAINED,
    Condition,
    CounterTest,
    PathCondition,
    Split,
    VariableSet,
    compile_counter_tests,
)
from .counters import CounterChange, PackedCounters
from .evaluation import PREVIOUS_LOCATION, Environment
from .liveness import KeySet, Liveness
from .system import (
    CONDITION_ERROR,
    NO_MATCH,
    NORMAL_OUTCOMES,
    STEP_ERROR,
    Assertion,
    Assign,
    Block,
    Effect,
    Havoc,
    Increment,
    Location,
    Reset,
    Transition,
    TransitionSystem,
    Update,
)

MAX_CACHED_STEPS = 8192

type StepKey = tuple[Location, PathCondition, PackedCounters, Location | None]
type _CounterTests = dict[tuple[Update, ...], list[CounterTest]]  # by the updates before them


class AbstractState(NamedTuple):
    """The entry of the block at `location`, with everything about the past that a later condition can observe."""

    location: Location
    path: PathCondition = UNCONSTRAINED
    counters: PackedCounters = 0  # saturated; a dead counter is 0
    previous_location: Location | None = None


class StateChange(NamedTuple):
    """How the target of a branch follows from its source state."""

    location: Location
    previous_location: Location | None
    path: PathCondition  # replaces the constraints on `footprint`
    footprint: VariableSet
    removed_variables: VariableSet  # written by the step, or dead after it
    counters: CounterChange


@dataclass(eq=False, repr=False, slots=True)
class Branch:
    """One way in which a step can go. It ends the run in `outcome`, or else continues along `transition`."""

    source: Location
    label: str | None
    cost: int
    outcome: str | None
    path: PathCondition = UNCONSTRAINED  # on the footprint, before dead variables are removed
    is_exact: bool = True  # every condition within this step was decided
    is_cost_exact: bool = True  # the same, up to the point at which `cost` is paid
    effect: Effect | None = None  # None if the step failed before its cost was paid
    updates: Sequence[Update] = ()  # those of `effect`, if they were applied
    transition: Transition | None = None  # the one that was taken, or that failed
    assertion: Assertion | None = None  # the one that was violated
    is_allowed: bool = True  # within the transition's `use_limit`
    change: StateChange | None = None  # computed on first use, since a random run follows only one branch

    @property
    def item_count(self) -> int:
        return self.effect.item_count if self.effect else 1

    @property
    def has_matched(self) -> bool:
        """Whether the guard of `transition` was true."""
        return self.transition is not None and self.outcome != CONDITION_ERROR

    def list_transition_updates(self) -> Sequence[Update]:
        if self.transition is None or self.outcome == CONDITION_ERROR:
            return ()
        limit = self.transition.use_limit
        return [*self.transition.updates, Increment(limit.counter)] if limit else self.transition.updates


class _Prefix(NamedTuple):
    """The part of a step that has run."""

    source: Location
    effect: Effect | None = None  # once its cost is paid
    is_cost_exact: bool = True


class _Progress(NamedTuple):
    """The result of one part of a step."""

    branches: list[Branch]  # those that leave the step here
    path: PathCondition | None  # with which the others continue; None if there are none
    is_exact: bool


class SuccessorGenerator:
    """Generates the branches of `system`.

    With `recover_errors`, a run also continues past each error, so that one error does not hide the next.
    `coarse_caps` over-approximates: each counter saturates at its value there, or is not tracked if it is absent.
    Without `track_variables`, path conditions are dropped between steps.
    """

    def __init__(
        self,
        system: TransitionSystem,
        liveness: Liveness,
        *,
        recover_errors: bool = False,
        coarse_caps: Mapping[str, int] | None = None,
        track_variables: bool = True,
    ) -> None:
        self.system = system
        self.solver = system.abstraction.solver
        self.layout = liveness.layout
        self._liveness = liveness
        self._footprints: Mapping[Location, KeySet] = liveness.uses
        self._live_keys: Mapping[Location, KeySet] = liveness.live_keys
        self._recover_errors = recover_errors
        self._caps = self.layout.caps if coarse_caps is None else coarse_caps
        self._track_variables = track_variables
        self._is_coarse = coarse_caps is not None
        self._get_step_branches = lru_cache(MAX_CACHED_STEPS)(self._compute_step_branches)
        self._evaluate_transition = lru_cache(MAX_CACHED_STEPS)(self._compute_transition_progress)
        # A range is not tested, and the two values of a one-bit field need no representative.
        wide_counters = (counter for counter, cap in self._caps.items() if cap > 1 and not self._is_coarse)
        self._wide_counters = sum(map(self.layout.get_mask, wide_counters))
        self._counter_tests: dict[Location, _CounterTests] = {}
        self._representatives: dict[Hashable, PackedCounters] = {}
        self._get_representative = lru_cache(MAX_CACHED_STEPS)(self._find_representative)
        updates = system.initial_updates
        change = self._build_change(None, system.entry, self._update_path(UNCONSTRAINED, updates), updates)
        self.initial_state = self._apply_change(AbstractState(system.entry), change)

    def build_relaxation(self, tracked_counters: Collection[str], track_variables: bool) -> Self:
        """Return a generator that has each branch of this one, and forgets all counters but `tracked_counters`.

        It ignores assumed bounds: a run passes one where no other branch is left, which relaxed guards cannot tell.
        """
        caps = self.system.abstraction.counter_caps
        coarse_caps = {counter: caps[counter] for counter in tracked_counters if counter in caps}
        return type(self)(self.system, self._liveness, coarse_caps=coarse_caps, track_variables=track_variables)

    # States

    def get_branches(self, state: AbstractState, effect: Effect | None = None) -> tuple[Branch, ...]:
        """Return the branches at `state`, errors last. `effect` replaces the effects of its block.

        It must update the counters as one of them does.
        """
        return self._get_step_branches(self.project_state(state), effect)

    def project_state(self, state: AbstractState) -> StepKey:
        """Return the fields of a state that has the same branches as `state`, and nothing outside the footprint."""
        location, path, counters, previous_location = state
        footprint = self._footprints[location]
        counters &= footprint.counters
        if footprint.counters & self._wide_counters:
            counters = self._get_representative(location, counters)
        return location, path and self.solver.select_relations(path, footprint.variables), counters, previous_location

    def _find_representative(self, location: Location, counters: PackedCounters) -> PackedCounters:
        """Return the first counters that were seen at `location` and that no test there tells from `counters`."""
        return self._representatives.setdefault((location, *self._test_counters(location, counters)), counters)

    def _test_counters(self, location: Location, counters: PackedCounters) -> list[Hashable]:
        """Return the results of all tests that the block at `location` can apply to `counters`."""
        if location not in self._counter_tests:
            self._counter_tests[location] = _group_counter_tests(self.system.blocks[location])
        mask, results = self._liveness.reads[location].counters, list[Hashable]()
        for updates, tests in self._counter_tests[location].items():
            environment = self._read_counters(counters, mask, updates)
            results += [test(environment) for test in tests]
        return results

    def mask_counters(self, state: AbstractState) -> PackedCounters:
        """Return those counters of `state` that its step reads."""
        return state.counters & self._footprints[state.location].counters

    def read_footprint(self, state: AbstractState) -> dict[str, int]:
        """Return the same counters as `mask_counters`, by name."""
        return self.layout.unpack_values(state.counters, self._footprints[state.location].counters)

    def get_target(self, state: AbstractState, branch: Branch) -> AbstractState | None:
        """Return the state after `branch`, which is one of the branches at `state`, or None if it ends the run."""
        if branch.outcome:
            return None
        return self._apply_change(state, branch.change or self._get_change(branch))

    def _get_change(self, branch: Branch) -> StateChange:
        if branch.change is None:
            branch.change = self._compute_change(branch)
        return branch.change

    def _compute_change(self, branch: Branch) -> StateChange:
        assert branch.transition is not None
        updates = branch.list_transition_updates()
        path = self._update_path(branch.path, updates) if updates else branch.path
        return self._build_change(branch.source, branch.transition.target, path, [*branch.updates, *updates])

    def _build_change(
        self, source: Location | None, target: Location, path: PathCondition, updates: Sequence[Update]
    ) -> StateChange:
        """`path` holds after `updates`."""
        liveness, live_keys = self._liveness, self._live_keys[target]
        dead_variables = ~live_keys.variables if self._track_variables else ALL_VARIABLES
        return StateChange(
            target,
            source if target in liveness.previous_location_readers else None,
            self.solver.remove_variables(path, dead_variables),
            0 if source is None else self._footprints[source].variables,
            dead_variables | liveness.find_written_variables(updates),
            self.layout.compile_updates(updates, live_keys.counters, self._caps),
        )

    def _apply_change(self, state: AbstractState, change: StateChange) -> AbstractState:
        location, previous_location, path, footprint, removed_variables, counter_change = change
        if state.path and (carried_path := state.path ^ self.solver.select_relations(state.path, footprint)):
            path |= self.solver.remove_variables(carried_path, removed_variables)
        return AbstractState(location, path, counter_change.update_counters(state.counters), previous_location)

    def get_guard_environment(self, state: AbstractState, branch: Branch) -> Environment:
        """Return the counters on which the guards at `state` are evaluated, on the way to `branch`."""
        return self._read_counters(state.counters, self._liveness.reads[state.location].counters, branch.updates)

    def _read_counters(self, counters: PackedCounters, mask: int, updates: Sequence[Update] = ()) -> dict[str, Any]:
        """Return the counters in `mask` after `updates`. One that has saturated below its exact cap is a range."""
        values: dict[str, Any] = self.layout.unpack_values(counters, mask)
        for counter, value in values.items() if self._is_coarse else ():
            if self._caps.get(counter, 0) <= value < self.layout.caps[counter]:
                values[counter] = range(value, self.layout.caps[counter] + 1)
        for update in updates if values else ():
            if type(update) is Reset and update.counter in values:
                values[update.counter] = update.value
            elif type(update) is Increment and update.counter in values:
                values[update.counter] = _add_amount(values[update.counter], update.amount)
        return values

    def _update_path(self, path: PathCondition, updates: Sequence[Update]) -> PathCondition:
        if path:
            changed_variables = self._liveness.find_written_variables(updates) | self._liveness.volatile_variables
            path = self.solver.remove_variables(path, changed_variables)
        if Assign not in map(type, updates):
            return path
        last_writes = {update.variable: update for update in updates if isinstance(update, (Havoc, Assign))}
        for update in last_writes.values():
            if type(update) is Assign:
                path = self.solver.bind_value(path, update.variable, update.value)
        return path

    # One step

    def _compute_step_branches(self, key: StepKey, own_effect: Effect | None) -> tuple[Branch, ...]:
        location, entry_path, counters, previous_location = key
        block, prefix = self.system.blocks[location], _Prefix(location)
        environment = self._read_counters(counters, self._liveness.entry_reads[location].counters)
        environment[PREVIOUS_LOCATION] = previous_location
        branches, path, is_exact = self._check_assertions(block.assertions, entry_path, environment, prefix, True)
        if path is not None:
            for effect in [own_effect] if own_effect else block.effects:
                branches += self._execute_effect(prefix, effect, path, is_exact, counters, environment)
        branches.sort(key=_get_sort_key)
        if not any(branch.is_allowed for branch in branches):
            # An assumed bound cannot close the only way forward.
            return tuple(replace(branch, is_allowed=True) for branch in branches)
        return tuple(branches)

    def _execute_effect(
        self,
        start: _Prefix,
        effect: Effect,
        entry_path: PathCondition,
        is_exact: bool,
        counters: PackedCounters,
        environment: Environment,
    ) -> list[Branch]:
        path, is_decided = self._assume_conditions(effect.preconditions, entry_path, environment)
        if path is None:
            return []
        is_exact = is_exact and effect.is_exact and is_decided
        branches, path, is_exact = self._check_assertions(effect.assertions, path, environment, start, is_exact)
        if path is None:
            return branches
        prefix = _Prefix(start.source, effect, is_exact)
        if (failure := effect.call_failure) and not self._recover_errors:
            branches.append(self._make_branch(prefix, failure.label, STEP_ERROR, UNCONSTRAINED, is_exact))
            branches[-1].updates = ()
            if not failure.can_succeed:
                return branches
            is_exact = is_exact and failure.is_success_exact
        path = self._apply_effect(effect, path, counters)
        return branches if path is None else branches + self._evaluate_guards(prefix, effect, path, is_exact, counters)

    def _apply_effect(self, effect: Effect, path: PathCondition, counters: PackedCounters) -> PathCondition | None:
        """Return `path` after the updates and postconditions of `effect`, or None if a postcondition is false."""
        path = self._update_path(path, effect.updates)
        if not effect.postconditions:
            return path
        mask = self._liveness.find_read_keys(effect.postconditions).counters
        environment = self._read_counters(counters, mask, effect.updates)
        return self._assume_conditions(effect.postconditions, path, environment)[0]

    def _assume_conditions(
        self, conditions: Iterable[Condition], path: PathCondition, environment: Environment
    ) -> tuple[PathCondition | None, bool]:
        """Return `path` refined by `conditions`, or None if one is false, and whether all were decided exactly."""
        is_exact = True
        for condition in conditions:
            split, is_decided = self.solver.decide_condition(path, condition, environment)
            is_exact = is_exact and is_decided
            refined_path = split.get(True, split.get(None))
            if refined_path is None:
                return None, is_exact
            path = refined_path
        return path, is_exact

    def _check_assertions(
        self,
        assertions: Iterable[Assertion],
        path: PathCondition,
        environment: Environment,
        prefix: _Prefix,
        is_exact: bool,
        transition: Transition | None = None,
    ) -> _Progress:
        failures = []
        for assertion in assertions:
            is_skipped = assertion.is_reported if self._recover_errors else not assertion.is_fatal
            if is_skipped:
                continue
            split, is_decided = self.solver.decide_condition(path, assertion.violation, environment)
            if True not in split:
                continue
            if not assertion.is_certain:
                is_exact = False
                continue
            outcome = assertion.outcome
            failures.append(self._make_branch(prefix, outcome, outcome, split[True], is_exact, transition))
            failures[-1].assertion = assertion
            if self._recover_errors:
                continue
            if len(split) == 1:
                return _Progress(failures, None, is_exact)
            is_exact = is_exact and is_decided
            if None not in split:
                path = split[False]
        return _Progress(failures, path, is_exact)

    def _evaluate_guards(
        self, prefix: _Prefix, effect: Effect, entry_path: PathCondition, is_exact: bool, counters: PackedCounters
    ) -> list[Branch]:
        """Return the branches after `effect`. Invariant: `path` implies that every earlier guard is false."""
        block, reads, branches = self.system.blocks[prefix.source], self._liveness.transition_reads, list[Branch]()
        path: PathCondition | None = entry_path
        for transition in block.transitions if effect.transitions is None else effect.transitions:
            read_counters = counters & reads[transition].counters
            taken, path, is_exact = self._evaluate_transition(prefix, transition, path, is_exact, read_counters)
            branches += taken
            if path is None:
                return branches
        if path is not None and block.is_first_match and not block.is_exhaustive:
            branches.append(self._make_branch(prefix, NO_MATCH, NO_MATCH, path, is_exact))
        return branches

    def _compute_transition_progress(
        self,
        prefix: _Prefix,
        transition: Transition,
        entry_path: PathCondition,
        is_exact: bool,
        counters: PackedCounters,
    ) -> _Progress:
        assert prefix.effect is not None
        mask = self._liveness.transition_reads[transition].counters
        environment = self._read_counters(counters, mask, prefix.effect.updates)
        progress = self._check_assertions(
            transition.guard_assertions, entry_path, environment, prefix, is_exact, transition
        )
        branches, path, is_exact = progress
        if path is None:
            return progress
        split, is_decided = self._split_on_guard(transition, path, environment)
        is_branch_exact = is_exact and is_decided
        if None in split:
            error = CONDITION_ERROR
            branches.append(self._make_branch(prefix, error, error, split[None], is_branch_exact, transition))
            if self._recover_errors and len(split) == 1:
                split = {True: path, False: path}
        if True in split:
            branches += self._take_transition(prefix, transition, split[True], is_branch_exact, environment)
        block = self.system.blocks[prefix.source]
        if not block.is_first_match:
            return progress
        path = split.get(False)
        if path and (dead_variables := self._liveness.get_dead_variables(block).get(transition)):
            path = self.solver.remove_variables(path, dead_variables)
        return _Progress(branches, path, is_branch_exact)

    def _split_on_guard(
        self, transition: Transition, path: PathCondition, environment: Environment
    ) -> tuple[Split, bool]:
        if transition.guard is None:
            return {True: path}, True
        if self._recover_errors and transition.has_invalid_guard:
            return {True: path, False: path}, True
        return self.solver.decide_condition(path, transition.guard, environment)

    def _take_transition(
        self,
        prefix: _Prefix,
        transition: Transition,
        entry_path: PathCondition,
        is_exact: bool,
        environment: Environment,
    ) -> list[Branch]:
        branches, path, is_exact = self._check_assertions(
            transition.assertions, entry_path, environment, prefix, is_exact and transition.is_exact, transition
        )
        if path is not None:
            outcome = transition.outcome if transition.target is None else None
            branches.append(self._make_branch(prefix, transition.label, outcome, path, is_exact, transition))
        if (limit := transition.use_limit) and get_minimum(environment[limit.counter]) >= limit.maximum:
            for branch in branches:
                branch.is_allowed = False
        return branches

    def _make_branch(
        self,
        prefix: _Prefix,
        label: str | None,
        outcome: str | None,
        path: PathCondition,
        is_exact: bool,
        transition: Transition | None = None,
    ) -> Branch:
        source, effect, is_cost_exact = prefix
        if effect is None:
            return Branch(source, label, 0, outcome, path, is_exact)
        if effect.label:
            label = ":".join(filter(None, (label or self.system.blocks[source].default_label, effect.label)))
        return Branch(
            source, label, effect.cost, outcome, path, is_exact, is_cost_exact, effect, effect.updates, transition
        )


def _group_counter_tests(block: Block) -> _CounterTests:
    entry_tests = compile_counter_tests(block.iter_conditions_before_updates())
    entry_tests += [itemgetter(item.use_limit.counter) for item in block.all_transitions if item.use_limit]
    tests: _CounterTests = {(): entry_tests} if entry_tests else {}
    if later_tests := compile_counter_tests(block.iter_conditions_after_updates()):
        for updates in {tuple(filter(_is_counter_update, effect.updates)) for effect in block.effects}:
            tests[updates] = tests.get(updates, []) + later_tests
    return tests


def _is_counter_update(update: Update) -> bool:
    return isinstance(update, (Increment, Reset))


def _add_amount(value: int | range, amount: int) -> int | range:
    return range(value.start + amount, value.stop + amount) if isinstance(value, range) else value + amount


def get_minimum(value: int | range) -> int:
    return value.start if isinstance(value, range) else value


def _get_sort_key(branch: Branch) -> tuple[bool, int]:
    if branch.transition is None or (branch.outcome and branch.outcome not in NORMAL_OUTCOMES):
        return True, 0
    return False, branch.transition.order
