"""The defects of a graph, each as a `Problem` with its explanation and fix."""

from .bodies import (
    find_duplicated_state,
    find_invalid_updates,
    find_lost_assignments,
    find_missing_keys,
    find_swallowed_interrupts,
    find_undeclared_keys,
)
from .evidence import Evidence, remove_duplicates
from .limits import find_low_limits, find_misplaced_limits, find_missing_checkpointers, find_stray_assumptions
from .loops import LoopDiagnostics
from .parallelism import find_incomplete_barriers, find_repeated_joins, find_write_conflicts
from .routing import (
    find_dead_labels,
    find_overridden_routes,
    find_unknown_targets,
    find_unmapped_labels,
    find_unreachable_nodes,
)

__all__ = [
    "Evidence",
    "LoopDiagnostics",
    "find_dead_labels",
    "find_duplicated_state",
    "find_incomplete_barriers",
    "find_invalid_updates",
    "find_lost_assignments",
    "find_low_limits",
    "find_misplaced_limits",
    "find_missing_checkpointers",
    "find_missing_keys",
    "find_overridden_routes",
    "find_repeated_joins",
    "find_stray_assumptions",
    "find_swallowed_interrupts",
    "find_undeclared_keys",
    "find_unknown_targets",
    "find_unmapped_labels",
    "find_unreachable_nodes",
    "find_write_conflicts",
    "remove_duplicates",
]
