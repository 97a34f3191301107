"""Guarded transition systems: what a dialect lowers its graph to.

One step at a block does this, in order:

1. It ends in `LIMIT` unless `required_steps` of the step limit remain.
2. It checks the block's assertions.
3. It chooses any effect whose preconditions can hold, pays its cost and applies its updates.
4. It evaluates the guards on the updated state, takes a transition and applies that transition's updates.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from .abstraction import Abstraction
from .constraints import Condition
from .control_flow import ControlFlowGraph

type Location = Hashable  # any value except None

DONE = "done"
FAILED = "failed"  # a failing end that the graph declares
LIMIT = "limit"
NO_MATCH = "no-match"
CONDITION_ERROR = "condition-error"
STEP_ERROR = "step-error"
NORMAL_OUTCOMES = (DONE, FAILED)


class Havoc(NamedTuple):
    """Give `variable` an arbitrary value of its type."""

    variable: int


class Assign(NamedTuple):
    """Give `variable` the concrete `value`."""

    variable: int
    value: Any


@dataclass(frozen=True, slots=True)
class Increment:
    """Add `amount`, which is not negative, to `counter`. A countdown from N is the expression `N - counter`."""

    counter: str
    amount: int = 1


@dataclass(frozen=True, slots=True)
class Reset:
    """Set `counter` to `value`, which is not negative."""

    counter: str
    value: int = 0


type Update = Havoc | Assign | Increment | Reset


class Assertion(NamedTuple):
    """The run ends in `outcome` if `violation` is true."""

    violation: Condition
    message: str  # the cause, for `Machine.get_error`
    outcome: str = STEP_ERROR
    is_reported: bool = False  # a finding that needs no path covers it, so error recovery skips it
    is_fatal: bool = True  # if False, it is checked only under error recovery
    is_certain: bool = True  # if False, a violation only makes the rest of the step inexact
    data: Any = None  # the dialect's own


class UseLimit(NamedTuple):
    """An assumed bound: a run takes the transition at most `maximum` times, which `counter` counts."""

    counter: str
    maximum: int


@dataclass(eq=False, repr=False)
class Transition:
    """An edge to `target`, or the end of the run in `outcome` if `target` is None."""

    target: Location | None
    label: str | None = None  # distinct among the transitions that can follow one effect
    guard: Condition | None = None
    outcome: str = DONE
    updates: Sequence[Update] = ()
    guard_assertions: Sequence[Assertion] = ()  # checked before `guard`
    assertions: Sequence[Assertion] = ()  # checked once the transition is chosen
    use_limit: UseLimit | None = None
    is_exact: bool = True  # False for an edge that over-approximates unread code
    has_invalid_guard: bool = False  # a finding covers `guard`, so error recovery takes both branches
    order: int = 0  # moves with a lower value are listed first
    data: Any = None  # the dialect's own


class CallFailure(NamedTuple):
    """A called graph can fail, which ends the run in `STEP_ERROR` after the cost is paid."""

    label: str
    can_succeed: bool = True
    is_success_exact: bool = True
    message: str | None = None  # the cause for `Machine.get_error`, if the failure is an error of the graph


@dataclass(eq=False, repr=False)
class Effect:
    """One way in which the body of a block can execute."""

    updates: Sequence[Update] = ()
    cost: int = 1
    label: str | None = None  # distinct within the block; the move is `TRANSITION:EFFECT`
    preconditions: Sequence[Condition] = ()
    assertions: Sequence[Assertion] = ()  # checked before `updates`
    postconditions: Sequence[Condition] = ()
    transitions: Sequence[Transition] | None = None  # replaces the block's transitions
    call_failure: CallFailure | None = None
    item_count: int = 1  # how many times the body runs within this step
    is_exact: bool = True


@dataclass(eq=False, repr=False)
class Block:
    node: str  # the name of this block in moves and runs
    transitions: Sequence[Transition] = ()
    effects: Sequence[Effect] = field(default_factory=lambda: [Effect()])
    assertions: Sequence[Assertion] = ()
    members: tuple[str, ...] = ()  # the nodes that run in parallel within this step
    required_steps: int = 1
    is_gate: bool = False
    is_first_match: bool = True  # if False, any transition whose guard can be true may be taken
    is_exhaustive: bool = False  # some guard is always true, so `NO_MATCH` is impossible
    default_label: str | None = None  # stands for a transition without a label before an effect's label

    @cached_property
    def all_transitions(self) -> list[Transition]:
        overrides = (transition for effect in self.effects for transition in effect.transitions or ())
        return list(dict.fromkeys((*self.transitions, *overrides)))

    @cached_property
    def transition_count(self) -> int:
        """The most guards that one execution evaluates."""
        return sum(len(effect.transitions or self.transitions) for effect in self.effects)

    def iter_assertions(self) -> Iterator[Assertion]:
        yield from self.assertions
        for effect in self.effects:
            yield from effect.assertions
        for transition in self.all_transitions:
            yield from (*transition.guard_assertions, *transition.assertions)

    def iter_conditions_before_updates(self) -> Iterator[Condition]:
        yield from (assertion.violation for assertion in self.assertions)
        for effect in self.effects:
            yield from effect.preconditions
            yield from (assertion.violation for assertion in effect.assertions)

    def iter_conditions_after_updates(self) -> Iterator[Condition]:
        for effect in self.effects:
            yield from effect.postconditions
        yield from self.iter_transition_conditions()

    def iter_transition_conditions(self) -> Iterator[Condition]:
        for transition in self.all_transitions:
            yield from iter_conditions(transition)


def iter_conditions(transition: Transition) -> Iterator[Condition]:
    yield from (assertion.violation for assertion in (*transition.guard_assertions, *transition.assertions))
    if transition.guard:
        yield transition.guard


@dataclass(eq=False, repr=False)
class TransitionSystem:
    """Every guard must be abstracted before an analysis reads the system."""

    entry: Location
    blocks: Mapping[Location, Block]
    abstraction: Abstraction
    step_limit: int
    limit_name: str  # the dialect's name for `step_limit`
    initial_updates: Sequence[Update] = ()  # otherwise counters are 0 and variables are arbitrary
    reported_counters: Sequence[str] = ()  # for `Machine.counters`, which omits any that is reset

    @cached_property
    def control_flow(self) -> ControlFlowGraph[Location]:
        successors = {}
        for location, block in self.blocks.items():
            targets = dict.fromkeys(transition.target for transition in block.all_transitions)
            successors[location] = [target for target in targets if target is not None]
        return ControlFlowGraph(self.entry, successors)

    @cached_property
    def counter_writes(self) -> Mapping[str, list[tuple[Location, Update]]]:
        """The updates in blocks, by counter."""
        writes: dict[str, list[tuple[Location, Update]]] = {}
        for location, block in self.blocks.items():
            owners: list[Effect | Transition] = [*block.effects, *block.all_transitions]
            for update in (update for owner in owners for update in owner.updates):
                if isinstance(update, (Increment, Reset)):
                    writes.setdefault(update.counter, []).append((location, update))
        return writes

    @cached_property
    def use_limits(self) -> Mapping[UseLimit, Location]:
        return {
            transition.use_limit: location
            for location, block in self.blocks.items()
            for transition in block.all_transitions
            if transition.use_limit
        }
