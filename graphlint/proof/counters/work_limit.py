"""A deterministic limit on analysis work."""

from graphlint.model import Undecided

BASE_UNITS = 400_000
UNITS_PER_ELEMENT = 100


class WorkLimit:
    """Counts abstract work units instead of seconds, so that a result is the same on every machine."""

    def __init__(self, graph_size: int) -> None:
        self.max_units = self.remaining_units = BASE_UNITS + UNITS_PER_ELEMENT * graph_size

    def consume_units(self, unit_count: int) -> None:
        """Subtract `unit_count` from the remaining units. Raise `Undecided` if too few remain."""
        self.remaining_units -= unit_count
        if self.remaining_units < 0:
            raise Undecided(f"loop analysis exceeded the work limit of {self.max_units:,} units")
