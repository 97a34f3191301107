"""The changes to an Atomic graph that `graphlint compare` accepts without review."""

from collections.abc import Sequence
from typing import Any

from graphlint.model import Graph
from graphlint.source import Place

# A task can state a bound, a gate or a direct end. Those are compared in the graph.
PROSE_KEYS = ("description", "inventory.*.goal", "phases.*.task")


def load_document(graphs: Sequence[Graph]) -> tuple[Any, tuple[()]]:
    """Return the data without the flow and the accepted bounds, which are compared in the graph."""
    (graph,) = graphs
    data = dict(graph.file.data)
    if not graph.partial:
        data.pop("flow", None)
    bound_paths = {bound.place.path for bound in graph.bounds if isinstance(bound.place, Place)}
    constraints = data.setdefault("constraints", [])
    if isinstance(constraints, list):
        data["constraints"] = [
            text for index, text in enumerate(constraints) if ("constraints", index) not in bound_paths
        ]
    return data, ()
