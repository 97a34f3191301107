"""Bulk-synchronous execution of a transition system whose blocks are tasks.

In one superstep, every pending task chooses one of its effects, and all of them read the same state. Their updates are
then merged, and all of their triggers fire together. The run ends when no task is pending.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any, NamedTuple

from graphlint.model import Undecided

from .constraints import ALL_VARIABLES, UNCONSTRAINED, PathCondition
from .counters import PackedCounters
from .evaluation import Environment
from .liveness import KeySet, Liveness, unite_keys
from .successors import MAX_CACHED_STEPS, AbstractState, Branch, StateChange, StepKey, SuccessorGenerator, get_minimum
from .system import (
    DONE,
    STEP_ERROR,
    Block,
    Effect,
    Havoc,
    Increment,
    Location,
    Reset,
    Transition,
    TransitionSystem,
    Update,
    UseLimit,
)

WRITE_CONFLICT = "write-conflict"
MANY = 33  # an instance count that stands for any number from two; lower counts are exact
_MAX_COMBINATIONS = 4096  # of effects, in one superstep


class Barrier(NamedTuple):
    sources: tuple[str, ...]
    target: str


@dataclass(eq=False, repr=False)
class Trigger(Transition):
    """Makes the task `target` pending. Triggers of one task merge into one instance, unless they spawn it."""

    spawn_count: int = 0
    barrier: Barrier | None = None  # the trigger takes effect once every source has arrived


@dataclass(eq=False, repr=False)
class TaskEffect(Effect):
    """`preconditions` read the state before the superstep, and `postconditions` the merged state."""

    triggers: Sequence[Trigger] = ()
    answers: Sequence[str | None] = ()  # the parts of `label`
    outcome: str | None = None  # ends the whole run
    error: str | None = None  # the cause, if `outcome` is an error of the graph
    scaled_counters: Sequence[tuple[str, int]] = ()  # each also grows by this multiple of its old value
    exclusive_keys: frozenset[Any] = frozenset()  # certainly written; a second write in the superstep is an error
    possible_keys: frozenset[Any] = frozenset()  # the same, but perhaps not written
    asks: bool = False
    pauses: bool = False  # ends the invocation; the resumed one has a fresh step limit
    is_speculative: bool = False  # only over-approximates unread code, so it is no evidence of a defect
    needs_exact_guards: bool = False  # offered only where every precondition is decided
    data: Any = None  # the dialect's own

    def __post_init__(self) -> None:
        self.transitions = self.triggers
        task_triggers = [trigger for trigger in self.triggers if trigger.target is not None]
        self.spawns = [(str(trigger.target), trigger.spawn_count) for trigger in task_triggers if trigger.spawn_count]
        self.barriers = [trigger.barrier for trigger in task_triggers if trigger.barrier]
        self.triggered_tasks = [str(item.target) for item in task_triggers if not (item.spawn_count or item.barrier)]
        self.use_limits = [trigger.use_limit for trigger in self.triggers if trigger.use_limit]
        self.written_keys = self.exclusive_keys | self.possible_keys
        self.order = max((trigger.order for trigger in self.triggers), default=0)


@dataclass(eq=False, repr=False)
class Task(Block):
    effects: Sequence[TaskEffect] = ()
    is_total: bool = False  # in every state, some effect is offered
    is_deferred: bool = False  # held until no other task is triggered
    pauses_before: bool = False
    pauses_after: bool = False

    @cached_property
    def written_keys(self) -> frozenset[Any]:
        return frozenset(key for effect in self.effects for key in effect.written_keys)


class Superstep(NamedTuple):
    """The location of an abstract state."""

    tasks: tuple[tuple[str, int], ...]  # each pending task with its instance count, sorted
    arrivals: frozenset[tuple[Barrier, str]] = frozenset()
    held_tasks: frozenset[str] = frozenset()
    is_resumed: bool = False  # the previous superstep ended its invocation


class Choice(NamedTuple):
    task: str
    effect: TaskEffect
    is_repeated: bool = False  # an unknown number of further instances make the same choice


class Conflict(NamedTuple):
    key: Any
    first: Choice
    second: Choice
    is_certain: bool


@dataclass(eq=False, repr=False)
class SuperstepEffect(Effect):
    """The merged effect of a branch. `Branch.updates` has only the increments of assumed bounds."""

    choices: Sequence[Choice] = ()
    conflict: Conflict | None = None
    asks: bool = False
    pauses: bool = False
    is_speculative: bool = False
    order: int = 0  # the highest `Trigger.order`
    step: _Step | None = None


def count_listed_instances(count: int) -> int:
    """Return how many instances stand for the instance count `count`."""
    return 2 if count == MANY else count


def get_superstep_effect(branch: Branch) -> SuperstepEffect:
    assert isinstance(branch.effect, SuperstepEffect)
    return branch.effect


class TaskBlocks(dict[Location, Block]):
    """The tasks by name. Looking up a `Superstep` gives a block that describes it, which is not an item."""

    def __init__(self, tasks: Mapping[Location, Block]) -> None:
        super().__init__(tasks)
        self._get_superstep_block = lru_cache(MAX_CACHED_STEPS)(self._build_superstep_block)

    def __missing__(self, location: Location) -> Block:
        return self._get_superstep_block(location)

    def _build_superstep_block(self, superstep: Superstep) -> Block:
        nodes = tuple(dict.fromkeys(self[task].node for task, _ in superstep.tasks))
        return Block("+".join(nodes), members=nodes if len(nodes) > 1 else ())


class _SuperstepKeys(dict[Location, KeySet]):
    """The keys of each superstep, which `compute_keys` gives on the first lookup."""

    def __init__(self, compute_keys: Callable[[Superstep], KeySet]) -> None:
        self._compute_keys = compute_keys

    def __missing__(self, superstep: Superstep) -> KeySet:
        keys = self[superstep] = self._compute_keys(superstep)
        return keys


# The effects chosen for some tasks of a superstep: the path condition, whether it is exact, and the choices.
type _Selection = tuple[PathCondition, bool, tuple[Choice, ...]]
type _Arrivals = frozenset[tuple[Barrier, str]]


class _Step(NamedTuple):
    """What the branches of one superstep have in common."""

    superstep: Superstep
    counters: PackedCounters
    environment: Environment  # `counters`, unpacked
    pauses_before: bool
    pauses_after: bool
    is_parallel: bool
    can_conflict: bool  # two instances may write one key


class SuperstepGenerator(SuccessorGenerator):
    """`system.blocks` is a `TaskBlocks`, and `system.entry` is the only task that costs no step.

    The footprint of a superstep includes the variables that its tasks write, so two branches have equal path
    conditions at their targets in all or none of the states that share them.
    """

    def __init__(self, system: TransitionSystem, liveness: Liveness, **options: Any) -> None:
        super().__init__(system, liveness, **options)
        self._tasks = {str(name): task for name, task in system.blocks.items() if isinstance(task, Task)}
        self._get_selections = lru_cache(MAX_CACHED_STEPS)(self._combine_selections)
        self._get_task_selections = lru_cache(MAX_CACHED_STEPS)(self._select_effects)
        self._get_task_results = lru_cache(MAX_CACHED_STEPS)(self._test_task_counters)
        self._get_next_superstep = lru_cache(MAX_CACHED_STEPS)(self._build_superstep)
        self._task_footprints = {name: self._find_task_footprint(name) for name in self._tasks}
        self._footprints = _SuperstepKeys(self._unite_footprints)
        self._live_keys = _SuperstepKeys(self._unite_live_keys)
        assert isinstance(system.entry, str)
        state = self.initial_state = self.initial_state._replace(location=Superstep(((system.entry, 1),)))
        self.skipped_entry: Branch | None = None
        match self.get_branches(state):
            case [Branch(label=None) as branch] if target := self.get_target(state, branch):
                self.initial_state, self.skipped_entry = target, branch

    def _find_task_footprint(self, name: str) -> KeySet:
        updates = [update for effect in self._tasks[name].effects for update in effect.updates]
        variables, counters = self._liveness.uses[name]
        counters |= sum(map(self.layout.get_mask, self._list_scaled_counters(name)))
        return KeySet(variables | self._liveness.find_written_variables(updates), counters)

    def _list_scaled_counters(self, name: str) -> list[str]:
        return sorted({counter for effect in self._tasks[name].effects for counter, _ in effect.scaled_counters})

    def _unite_footprints(self, superstep: Superstep) -> KeySet:
        keys = unite_keys(self._task_footprints[task] for task, _ in superstep.tasks)
        return keys._replace(variables=ALL_VARIABLES) if self._has_static_pause(superstep) else keys

    def _unite_live_keys(self, superstep: Superstep) -> KeySet:
        """A key is live if it is live at a pending or held task: every later read is triggered from one of those."""
        tasks = [*(task for task, _ in superstep.tasks), *superstep.held_tasks]
        return unite_keys(map(self._liveness.live_keys.__getitem__, tasks))

    def _has_static_pause(self, superstep: Superstep) -> bool:
        return superstep.is_resumed or any(self._tasks[name].pauses_before for name, _ in superstep.tasks)

    def get_task(self, name: str) -> Task:
        return self._tasks[name]

    def _test_counters(self, location: Location, counters: PackedCounters) -> list[Hashable]:
        assert isinstance(location, Superstep)
        footprints = self._task_footprints
        return [self._get_task_results(name, counters & footprints[name].counters) for name, _ in location.tasks]

    def _test_task_counters(self, name: str, counters: PackedCounters) -> Hashable:
        scaled_values = (counters & self.layout.get_mask(counter) for counter in self._list_scaled_counters(name))
        return *super()._test_counters(name, counters), *scaled_values

    # Choosing effects

    def count_selections(self, state: AbstractState) -> int:
        """Return a lower bound on the branches at `state`, without building them. Raises `Undecided`."""
        return len(self._get_selections(self.project_state(state)))

    def _combine_selections(self, key: StepKey) -> list[_Selection]:
        """Return the ways in which all tasks can choose their effects. Raises `Undecided` if they are too many."""
        superstep, entry_path, counters, _ = key
        assert isinstance(superstep, Superstep)
        # During a static pause the caller is expected to edit the state.
        selections: list[_Selection] = [(UNCONSTRAINED if self._has_static_pause(superstep) else entry_path, True, ())]
        for name, count in superstep.tasks:
            task_counters = counters & self._task_footprints[name].counters
            selections = [
                (path, is_old_exact and is_exact, old_choices + choices)
                for old_path, is_old_exact, old_choices in selections
                for path, is_exact, choices in self._get_task_selections(name, count, old_path, task_counters)
            ]
            if len(selections) > _MAX_COMBINATIONS:
                raise Undecided(f"one superstep has more than {_MAX_COMBINATIONS:,} combinations of branches")
        return selections

    def _select_effects(
        self, name: str, count: int, entry_path: PathCondition, counters: PackedCounters
    ) -> list[_Selection]:
        """Return the ways in which `count` instances of the task `name` can choose their effects."""
        environment = self._read_counters(counters, self._task_footprints[name].counters)
        selections: list[_Selection] = []
        for effect in self._tasks[name].effects:
            path, is_decided = self._assume_conditions(effect.preconditions, entry_path, environment)
            if path is not None and (is_decided or self._is_coarse or not effect.needs_exact_guards):
                path = self.solver.remove_variables(path, self._liveness.volatile_variables)
                choices = (Choice(name, effect, count == MANY),) * count_listed_instances(count)
                selections.append((path, is_decided and effect.is_exact, choices))
        # Several instances can choose any subset of the effects.
        effects = [choices[0].effect for _, _, choices in selections] if count > 1 else []
        if 2 ** len(effects) > _MAX_COMBINATIONS:
            raise Undecided(f"the instances of one task have more than {_MAX_COMBINATIONS:,} combinations of branches")
        for size in range(2, min(count, len(effects)) + 1):
            for subset in combinations(effects, size):
                selections.append((entry_path, False, tuple(Choice(name, effect, size < count) for effect in subset)))
        return selections

    # Merging effects

    def _compute_step_branches(self, key: StepKey, own_effect: Effect | None) -> tuple[Branch, ...]:
        """Raises `Undecided` if there are too many branches."""
        superstep, _, counters, _ = key
        assert isinstance(superstep, Superstep)
        step = _Step(
            superstep,
            counters,
            self._read_counters(counters, self._footprints[superstep].counters),
            self._has_static_pause(superstep),
            any(self._tasks[name].pauses_after for name, _ in superstep.tasks),
            bool(self.system.blocks[superstep].members),
            _has_duplicates([key for name, count in superstep.tasks for key in self._list_written_keys(name, count)]),
        )
        branches = [
            branch for selection in self._get_selections(key) for branch in self._merge_effects(step, *selection)
        ]
        # A value that a coarse generator forgets can disable each effect of a task.
        if not branches or (self._is_coarse and not all(self._tasks[name].is_total for name, _ in superstep.tasks)):
            branches.append(Branch(superstep, STEP_ERROR, 1, STEP_ERROR, is_exact=False, effect=SuperstepEffect()))
        if not any(branch.is_allowed for branch in branches):
            for branch in branches:
                branch.is_allowed = True
        branches.sort(key=_rank_branch)
        self._disambiguate_labels(branches)
        return tuple(branches)

    def _list_written_keys(self, name: str, count: int) -> list[Hashable]:
        """Return the keys that the task `name` may write, once for each of its `count` instances."""
        return [key for _ in range(count_listed_instances(count)) for key in self._tasks[name].written_keys]

    def _merge_effects(
        self, step: _Step, path: PathCondition, is_exact: bool, choices: Sequence[Choice]
    ) -> list[Branch]:
        merged = SuperstepEffect(
            cost=choices[0].effect.cost, choices=choices, asks=step.pauses_before, pauses=step.pauses_before, step=step
        )
        outcome, limits = None, set[UseLimit]()
        for _, effect, _ in choices:
            merged.pauses |= effect.pauses
            merged.asks |= effect.asks or effect.pauses
            merged.is_speculative |= effect.is_speculative
            if effect.order > merged.order:
                merged.order = effect.order
            outcome = outcome or effect.outcome
            limits.update(effect.use_limits)
        label = self._join_labels(choices, step.is_parallel)
        branch = Branch(step.superstep, label, merged.cost, outcome, path, is_exact, is_exact, merged)
        branch.is_allowed = not limits or all(
            get_minimum(step.environment[limit.counter]) < limit.maximum for limit in limits
        )
        if outcome:
            return [branch]
        failures = []
        if step.can_conflict and (conflict := _find_conflict(choices)):
            branch.is_exact = branch.is_cost_exact = is_exact and conflict.is_certain
            label = ":".join(filter(None, (label, WRITE_CONFLICT)))
            failures.append(
                replace(branch, label=label, outcome=WRITE_CONFLICT, effect=replace(merged, conflict=conflict))
            )
            if conflict.is_certain:
                return failures
        if limits:
            branch.updates = [Increment(limit.counter) for limit in sorted(limits)]
        if (
            not any(choice.effect.triggered_tasks for choice in choices)
            and not self._schedule_tasks(step, choices).tasks
        ):
            branch.outcome = DONE
        return [*failures, branch]

    def _compute_change(self, branch: Branch) -> StateChange:
        effect = get_superstep_effect(branch)
        step, choices = effect.step, effect.choices
        assert step is not None
        updates = [*_merge_updates(choices, step.environment), *branch.updates]
        # Postconditions hold only if no other task writes.
        path = self._apply_effect(choices[0].effect, branch.path, step.counters) if len(choices) == 1 else None
        if path is None:
            path = self._update_path(branch.path, updates)
        return self._build_change(step.superstep, self._schedule_tasks(step, choices), path, updates)

    def _disambiguate_labels(self, branches: Sequence[Branch]) -> None:
        """Append `:2`, `:3`, ... to a label that leads to different results."""
        groups: dict[str | None, list[Branch]] = {}
        for branch in branches:
            groups.setdefault(branch.label, []).append(branch)
        for label, group in groups.items():
            numbers: dict[object, int] = {}
            for branch in group if len(group) > 1 else ():
                change = None if branch.outcome else self._get_change(branch)
                target = change and (change.location, change.path, change.counters)
                result = target, branch.outcome, get_superstep_effect(branch).asks
                if (number := numbers.setdefault(result, len(numbers) + 1)) > 1:
                    branch.label = f"{label or 'next'}:{number}"

    def _join_labels(self, choices: Sequence[Choice], is_parallel: bool) -> str | None:
        """Return the labels of `choices`, each as `NODE:LABEL` if several nodes run."""
        labels = [
            f"{self._tasks[task].node}:{effect.label}" if is_parallel else effect.label
            for task, effect, _ in choices
            if effect.label
        ]
        return ",".join(dict.fromkeys(labels)) or None

    # Scheduling

    def compute_arrivals(self, superstep: Superstep, choices: Sequence[Choice]) -> dict[Barrier, set[str]]:
        """Return the sources that have arrived at each barrier once `choices` have run."""
        return _group_arrivals(self._add_arrivals(superstep, choices))

    def _add_arrivals(self, superstep: Superstep, choices: Sequence[Choice]) -> _Arrivals:
        arrivals = [(barrier, self._tasks[task].node) for task, effect, _ in choices for barrier in effect.barriers]
        return superstep.arrivals.union(arrivals) if arrivals else superstep.arrivals

    def _schedule_tasks(self, step: _Step, choices: Sequence[Choice]) -> Superstep:
        triggered = step.superstep.held_tasks.union(*[choice.effect.triggered_tasks for choice in choices])
        spawns = [
            (task, MANY if is_repeated else count)
            for _, effect, is_repeated in choices
            for task, count in effect.spawns
        ]
        arrivals = self._add_arrivals(step.superstep, choices)
        return self._get_next_superstep(triggered, tuple(spawns), arrivals, step.pauses_after)

    def _build_superstep(
        self, triggered: frozenset[str], spawns: Sequence[tuple[str, int]], arrivals: _Arrivals, is_resumed: bool
    ) -> Superstep:
        sources = _group_arrivals(arrivals)
        full_barriers = [barrier for barrier in sources if len(sources[barrier]) == len(barrier.sources)]
        triggered = triggered.union([barrier.target for barrier in full_barriers])
        held = frozenset([name for name in triggered if self._tasks[name].is_deferred])
        # Spawned instances do not delay a held task; only other triggered tasks do.
        if held == triggered:
            held = frozenset()
        counts = dict.fromkeys(triggered - held, 1)
        for name, count in spawns:
            counts[name] = min(counts.get(name, 0) + count, MANY)
        # A barrier empties when its target runs, so that of a held target stays full.
        if emptied_barriers := {barrier for barrier in full_barriers if barrier.target not in held}:
            arrivals = frozenset(arrival for arrival in arrivals if arrival[0] not in emptied_barriers)
        return Superstep(tuple(sorted(counts.items())), arrivals, held, is_resumed)


def _group_arrivals(arrivals: _Arrivals) -> dict[Barrier, set[str]]:
    sources: dict[Barrier, set[str]] = {}
    for barrier, source in arrivals:
        sources.setdefault(barrier, set()).add(source)
    return sources


def _has_duplicates(keys: Sequence[Hashable]) -> bool:
    return len(set(keys)) < len(keys)


def _find_conflict(choices: Sequence[Choice]) -> Conflict | None:
    """Return two writes of one exclusive key, certain ones if there are any."""
    if not _has_duplicates([key for _, effect, _ in choices for key in effect.written_keys]):
        return None
    for is_certain in (True, False):
        writers: dict[Any, Choice] = {}
        for choice in choices:
            effect = choice.effect
            for key in sorted(effect.exclusive_keys if is_certain else effect.written_keys):
                if key in writers:
                    return Conflict(key, writers[key], choice, is_certain)
                writers[key] = choice
    return None


def _merge_updates(choices: Sequence[Choice], counters: Environment) -> list[Update]:
    """Increments add up, a reset overrides them, and different values of one variable leave it arbitrary."""
    increments: list[Update] = []
    resets: list[Update] = []
    assignments: dict[int, Update] = {}
    for _, effect, _ in choices:
        for counter, factor in effect.scaled_counters:
            increments.append(Increment(counter, factor * get_minimum(counters.get(counter, 0))))
        for update in effect.updates:
            if isinstance(update, (Increment, Reset)):
                (resets if isinstance(update, Reset) else increments).append(update)
            elif assignments.setdefault(update.variable, update) != update:
                assignments[update.variable] = Havoc(update.variable)
    return [*increments, *resets, *assignments.values()]


def _rank_branch(branch: Branch) -> tuple[bool, bool, int, bool]:
    """Order the most ordinary branch first: no error, no speculation, the lowest `Trigger.order`."""
    effect = get_superstep_effect(branch)
    return branch.outcome not in (None, DONE), effect.is_speculative, effect.order, not branch.is_exact
