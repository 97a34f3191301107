"""Building and invoking a graph."""

from collections.abc import Iterator

from graphlint import Problem, Reading, rule
from graphlint.dialects.langgraph import diagnostics
from graphlint.dialects.langgraph.graph import LangGraph


@rule("invalid-builder-call", "error", dialect="langgraph", refuses=True)
def check_builder_calls(graph: LangGraph) -> Iterator[Problem]:
    """LangGraph raises an error while it builds the graph.

    The graph has no edge from `START`, an edge starts at `END` or ends in a list, a node name is reserved or holds
    `:` or `|`, a list of sources is used before its nodes are added, one source has two routers with the same name,
    or a node or router is a method that its class lacks. Unknown and repeated names are reported as
    `unknown-reference` and `duplicate-id`.
    """
    yield from graph.definition.refusals


@rule("incomplete-analysis", "warning", dialect="langgraph")
def check_analysis_completeness(reading: Reading) -> Iterator[Problem]:
    """Part of the program could not be analysed, so some checks are incomplete.

    An imported module is not valid Python or exceeds a limit, an import is circular, code is nested too deeply, or
    a graph has too many states. The figure is still an upper bound, but it may rest on `recursion_limit` alone.
    """
    for error in reading.facts.errors:
        yield Problem(error.span, f"{error.message}; the graphs that use this code are not fully checked", error.help)
    for graph in reading.graphs:
        if isinstance(graph, LangGraph) and graph.analysis and graph.analysis.state_graph is None:
            message = f"{graph.name!r} has too many states, so its loops, routers and parallel writes are not checked"
            yield Problem(graph.place, message, "move independent branches or loops into subgraphs")


@rule("limit-too-low", "error", dialect="langgraph")
def check_limit_sufficiency(graph: LangGraph) -> Iterator[Problem]:
    """`recursion_limit` cuts off runs that the graph's own bounds allow.

    A run of n supersteps needs a limit of n + 1: with a limit of n, every node runs and the call still raises
    `GraphRecursionError`. It is an error if no run fits, and a warning if the longest run does not. It is a note if
    no limit is set and only the default of 25, which langgraph had up to 1.0.5, would cut a run off.
    """
    yield from diagnostics.find_low_limits(graph.evidence, graph.configured_limit)


@rule("misplaced-limit", "warning", dialect="langgraph")
def check_limit_position(graph: LangGraph) -> Iterator[Problem]:
    """`recursion_limit` is under `configurable`, or is a keyword of `invoke`, where LangGraph ignores it.

    It must be a top-level key of the config:

        graph.invoke(state, {"recursion_limit": 50, "configurable": {"thread_id": "1"}})
    """
    yield from diagnostics.remove_duplicates(diagnostics.find_misplaced_limits(graph.evidence))


@rule("broken-interrupt", "error", dialect="langgraph")
def check_interrupts(graph: LangGraph) -> Iterator[Problem]:
    """A human gate cannot pause the run, or the run cannot be resumed.

    `interrupt()` pauses by raising an exception, so an `except Exception` that does not re-raise removes the gate.
    Resuming needs a checkpointer. A missing one is reported only where the same graph is seen to be resumed, since
    a parent graph or a server can supply it.
    """
    yield from diagnostics.remove_duplicates(diagnostics.find_swallowed_interrupts(graph.evidence))
    yield from diagnostics.find_missing_checkpointers(graph.evidence)
