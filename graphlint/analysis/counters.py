"""The values of all counters in one integer, so that a state is copied, hashed and masked in one operation."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .system import Increment, Reset, Update

type PackedCounters = int


class CounterChange(NamedTuple):
    """The net effect of some updates. Every number in it is shifted to the field of its counter."""

    kept_mask: int
    reset_values: PackedCounters
    increments: tuple[tuple[int, int, int], ...]  # the mask, the amount and the cap

    def update_counters(self, counters: PackedCounters) -> PackedCounters:
        counters = counters & self.kept_mask | self.reset_values
        for mask, amount, cap in self.increments:
            value = counters & mask
            counters += min(value + amount, cap) - value
        return counters


class CounterLayout:
    """Gives each counter a bit field that holds its values from 0 to its cap."""

    def __init__(self, caps: Mapping[str, int]) -> None:
        self.caps = caps
        self._shifts: dict[str, int] = {}
        self._masks: dict[str, int] = {}
        self._counters_by_bit_length: dict[int, str] = {}
        bit_count = 0
        for counter, cap in caps.items():
            width = max(cap.bit_length(), 1)
            self._shifts[counter], self._masks[counter] = bit_count, (1 << width) - 1 << bit_count
            bit_count += width
            self._counters_by_bit_length[bit_count] = counter

    def get_mask(self, counter: str) -> int:
        """Return the bits of the field of `counter`. A counter that nothing reads has none."""
        return self._masks.get(counter, 0)

    def set_value(self, counters: PackedCounters, counter: str, value: int) -> PackedCounters:
        return counters & ~self._masks[counter] | value << self._shifts[counter]

    def unpack_values(self, counters: PackedCounters, mask: int) -> dict[str, int]:
        """Return the value of each counter whose field is in `mask`."""
        values = {}
        while mask:
            counter = self._counters_by_bit_length[mask.bit_length()]
            values[counter] = (counters & self._masks[counter]) >> self._shifts[counter]
            mask ^= self._masks[counter]
        return values

    def compile_updates(self, updates: Iterable[Update], live_mask: int, caps: Mapping[str, int]) -> CounterChange:
        """Return the change that applies `updates`, saturates at `caps` and clears the fields outside `live_mask`."""
        kept_mask, reset_values, increments = live_mask, 0, list[tuple[int, int, int]]()
        for update in updates:
            if not isinstance(update, (Increment, Reset)) or (counter := update.counter) not in caps:
                continue
            mask, shift = self._masks[counter] & live_mask, self._shifts[counter]
            if mask and isinstance(update, Reset):
                increments = [increment for increment in increments if increment[0] != mask]
                kept_mask &= ~mask
                reset_values = reset_values & ~mask | min(update.value, caps[counter]) << shift
            elif mask and isinstance(update, Increment):
                increments.append((mask, update.amount << shift, caps[counter] << shift))
        return CounterChange(kept_mask, reset_values, tuple(increments))
