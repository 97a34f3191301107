"""Routers and `Command(goto=...)`."""

from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.langgraph import diagnostics
from graphlint.dialects.langgraph.graph import LangGraph


@rule("unmapped-label", "error", dialect="langgraph")
def check_router_labels(graph: LangGraph) -> Iterator[Problem]:
    """A router can return a label that is not in its path map, or `None`, so the run raises after the node has run.

    The map is the `path_map` argument or, without one, a `Literal[...]` return annotation. `END` must be in it like
    any other label. It is a warning if the router returns `None` only for text that its `if` chain does not list.
    """
    yield from diagnostics.remove_duplicates(diagnostics.find_unmapped_labels(graph.evidence))


@rule("unknown-target", "error", dialect="langgraph")
def check_dynamic_targets(graph: LangGraph) -> Iterator[Problem]:
    """A `goto`, a `Send`, or the label of a router with no path map names no node.

    LangGraph logs a warning, drops the branch, and reports success. The string `"END"` is not the constant `END`;
    that mistake is a warning, because the branch ends either way.
    """
    yield from diagnostics.remove_duplicates(diagnostics.find_unknown_targets(graph.evidence))


@rule("ignored-routing", "warning", dialect="langgraph")
def check_static_edges(graph: LangGraph) -> Iterator[Problem]:
    """A node has a static edge and also chooses its successor, so the static target runs whatever it chooses.

    Static edges, routers and `Command(goto=...)` all fire together. None overrides another, and `END` cancels
    nothing.
    """
    yield from diagnostics.remove_duplicates(
        diagnostics.find_overridden_routes(graph.evidence, graph.loops.endless_edges)
    )


@rule("dead-route", "note", dialect="langgraph")
def check_path_map_entries(graph: LangGraph) -> Iterator[Problem]:
    """A path map has a label that its router never returns.

    If the entry is the only way to a node, that node is reported as `unreachable` instead.
    """
    yield from diagnostics.remove_duplicates(diagnostics.find_dead_labels(graph.evidence, bool(graph.loops.stuck_keys)))
