"""Which variables and counters of a transition system each block reads, and which are live at its entry.

A dead variable leaves the abstract state, so the state counts of consecutive loops add up instead of multiplying.
"""

from collections.abc import Iterable
from typing import NamedTuple

from .constraints import Condition, VariableSet
from .counters import CounterLayout
from .system import Assign, Block, Havoc, Location, Reset, Transition, TransitionSystem, Update, iter_conditions


class KeySet(NamedTuple):
    """Some variables and counters."""

    variables: VariableSet = 0
    counters: int = 0  # a mask of fields of `Liveness.layout`


def unite_keys(key_sets: Iterable[KeySet]) -> KeySet:
    variables = counters = 0
    for keys in key_sets:
        variables |= keys.variables
        counters |= keys.counters
    return KeySet(variables, counters)


class Liveness:
    def __init__(self, system: TransitionSystem) -> None:
        use_caps = {limit.counter: limit.maximum for limit in system.use_limits}
        self.layout = CounterLayout(system.abstraction.counter_caps | use_caps)
        self.volatile_variables: VariableSet = 0
        self._dependents: dict[int, VariableSet] = {}  # the variables that a write to each one changes
        for variable in system.abstraction.variables:
            self.volatile_variables |= variable.is_volatile << variable.index
            for source in variable.sources:
                self._dependents[source] = self._dependents.get(source, 0) | 1 << variable.index
        self.previous_location_readers: set[Location] = set()
        self.transition_reads: dict[Transition, KeySet] = {}
        self.entry_reads: dict[Location, KeySet] = {}  # by the conditions before the updates of a block
        self.reads: dict[Location, KeySet] = {}  # by all conditions of a block
        self.uses: dict[Location, KeySet] = {}  # the keys whose values at the entry of a block it can read
        self._dead_variables: dict[Block, dict[Transition, VariableSet]] = {}
        kills = {location: self._scan_block(location, block) for location, block in system.blocks.items()}
        live_variables, live_counters = (
            system.control_flow.compute_liveness(
                {location: keys[index] for location, keys in self.uses.items()},
                {location: keys[index] for location, keys in kills.items()},
            )
            for index in range(2)
        )
        self.live_keys = {location: KeySet(live_variables[location], live_counters[location]) for location in kills}

    def _scan_block(self, location: Location, block: Block) -> KeySet:
        """Record the reads of `block`, and return the keys that all of its effects overwrite."""
        conditions = list(block.iter_conditions_before_updates())
        if any(condition.reads_previous_location for condition in conditions):
            self.previous_location_readers.add(location)
        entry_reads = self.entry_reads[location] = self.find_read_keys(conditions)
        later_reads = [self.find_read_keys(effect.postconditions) for effect in block.effects if effect.postconditions]
        for transition in block.all_transitions:
            reads = self.find_read_keys(iter_conditions(transition))
            if transition.use_limit:
                reads = KeySet(reads.variables, reads.counters | self.layout.get_mask(transition.use_limit.counter))
            self.transition_reads[transition] = reads
            later_reads.append(reads)
        kills = self._find_overwritten_keys(block)
        variables, counters = unite_keys(later_reads)
        self.reads[location] = KeySet(entry_reads.variables | variables, entry_reads.counters | counters)
        self.uses[location] = KeySet(
            (entry_reads.variables | variables & ~kills.variables) & ~self.volatile_variables,
            entry_reads.counters | counters & ~kills.counters,
        )
        return kills

    def _find_overwritten_keys(self, block: Block) -> KeySet:
        variables = counters = -1 if block.effects else 0
        for effect in block.effects:
            variables &= self.find_written_variables(effect.updates)
            reset_counters = {update.counter for update in effect.updates if type(update) is Reset}
            counters &= sum(map(self.layout.get_mask, reset_counters))
        return KeySet(variables, counters)

    def find_read_keys(self, conditions: Iterable[Condition]) -> KeySet:
        variables = counters = 0
        for condition in conditions:
            variables |= condition.variable_set
            for counter in condition.counters:
                counters |= self.layout.get_mask(counter)
        return KeySet(variables, counters)

    def find_written_variables(self, updates: Iterable[Update]) -> VariableSet:
        """Return the variables that `updates` write, and the opaque ones that are computed from those."""
        variables = 0
        for update in updates:
            if isinstance(update, (Havoc, Assign)):
                variables |= self._dependents[update.variable]
        return variables

    def get_dead_variables(self, block: Block) -> dict[Transition, VariableSet]:
        """Return, for each transition, the variables that are dead once its guard has evaluated to false.

        A block without a catch-all has none, because its `NO_MATCH` branch reports the values that it read.
        """
        if block not in self._dead_variables:
            self._dead_variables[block] = self._find_dead_variables(block)
        return self._dead_variables[block]

    def _find_dead_variables(self, block: Block) -> dict[Transition, VariableSet]:
        has_overrides = any(effect.transitions is not None for effect in block.effects)
        if has_overrides or all(transition.guard for transition in block.transitions):
            return {}
        dead_variables, live_variables = {}, 0
        for transition in reversed(block.transitions):
            read_variables = self.transition_reads[transition].variables
            dead_variables[transition] = read_variables & ~live_variables
            live_variables |= read_variables
            if transition.target is not None:
                live_variables |= self.live_keys[transition.target].variables
        return dead_variables
