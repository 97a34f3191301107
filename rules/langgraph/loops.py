"""Loops and their counters."""

from collections.abc import Iterator

from graphlint import Problem, Reading, rule
from graphlint.dialects.langgraph import diagnostics
from graphlint.dialects.langgraph.graph import LangGraph


@rule("stuck-counter", "error", dialect="langgraph")
def check_counter_progress(graph: LangGraph) -> Iterator[Problem]:
    """A loop tests a counter that cannot advance, so it can run until `recursion_limit`, by default 10,007 supersteps.

    Nothing writes the counter; it is assigned in a router, or in a node that does not return it; it is not a key of
    the state schema; a parameter annotation or a `Send` payload hides it; or every round resets it. Return it from
    a node of the loop:

        return {"attempts": state.get("attempts", 0) + 1}
    """
    yield from graph.loops.stuck_counters


@rule("skipped-counter", "warning", dialect="langgraph")
def check_counter_coverage(graph: LangGraph) -> Iterator[Problem]:
    """A counter bounds a loop on some paths only.

    One path round the loop returns without advancing the counter, typically from an `except` block, or advances it
    and never passes the guard. On that path only `recursion_limit` ends the run.
    """
    yield from graph.loops.skipped_counters


@rule("ends-by-limit", "note", dialect="langgraph")
def check_loop_bounds(graph: LangGraph) -> Iterator[Problem]:
    """A loop has no bound of its own and no human gate, so only `recursion_limit` is known to end it.

    The ordinary tool loop is such a loop, and the default limit allows it about 5,000 model calls. Set a lower
    limit, or test a counter in the state. If you trust a bound that graphlint cannot prove, state it on the edge,
    and the verdict lists it:

        builder.add_edge("tools", "agent")  # graphlint: assume at most 8 rounds
    """
    if problem := graph.loops.find_unbounded_loop():
        yield problem


@rule("stray-assumption", "warning", dialect="langgraph")
def check_assumption_comments(reading: Reading) -> Iterator[Problem]:
    """A `graphlint: assume` comment is malformed or is not on an edge of a loop, so it bounds nothing.

    Write `# graphlint: assume at most N rounds` on, or on the line above, an `add_edge` or `add_conditional_edges`
    call, an entry of a path map, or the label that a router returns.
    """
    graphs = [graph for graph in reading.graphs if isinstance(graph, LangGraph)]
    if graphs and all(graph.lowered for graph in graphs):
        yield from diagnostics.find_stray_assumptions([graph.evidence for graph in graphs])
