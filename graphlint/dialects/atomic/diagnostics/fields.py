"""Fixes for malformed fields."""

from collections.abc import Iterator
from functools import partial

from graphlint.dialects.atomic.syntax.flow import split_chain
from graphlint.model import Fix
from graphlint.source import Edit, Place
from graphlint.source.editing import is_shared, replace_value

from ..model import Topology
from .edits import insert_items_after, insert_key_after


def build_chain_fix(item: Place) -> Fix | None:
    """Return the fix that splits the `flow` item `a --> b --> c` into its edges, if `item` is such a chain."""
    edges = split_chain(item.value)
    if not edges or is_shared(item):
        return None
    return Fix(
        "split the chain into edges",
        lambda: [replace_value(item, edges[0]), insert_items_after(item, edges[1:])],
        safe=False,
    )


def build_operations_fixes(topology: Topology) -> Iterator[tuple[tuple[str | int, ...], Fix]]:
    """Yield the key path of each missing `operations`, with the fix that adds an empty list."""
    for phase in topology.phases.values():
        operations = phase.place["operations"]
        if not operations.exists and phase.template is None and not is_shared(phase.id_place):
            yield operations.path, Fix("add 'operations: []'", partial(_insert_operations, phase.place))


def _insert_operations(phase_place: Place) -> list[Edit]:
    return [insert_key_after(phase_place["type"], "operations", [])]
