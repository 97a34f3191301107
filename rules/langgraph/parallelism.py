"""Tasks that run in the same superstep."""

from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.langgraph import diagnostics
from graphlint.dialects.langgraph.graph import LangGraph


@rule("concurrent-write", "error", dialect="langgraph")
def check_parallel_writes(graph: LangGraph) -> Iterator[Problem]:
    """Two tasks of one superstep write a key that has no reducer, so the run raises `InvalidUpdateError`.

    The tasks are parallel nodes, or several `Send`s to one node. `return state` writes every key, and so does a
    subgraph for its output schema. It is a warning if two undecided choices must coincide.
    """
    yield from diagnostics.remove_duplicates(diagnostics.find_write_conflicts(graph.evidence))


@rule("incomplete-barrier", "error", dialect="langgraph")
def check_barriers(graph: LangGraph) -> Iterator[Problem]:
    """`add_edge([a, b], c)` waits for a source that does not run, so `c` is skipped and the run reports success.

    It is an error if no run executes all the sources, and a warning if a router can skip one of them.
    """
    yield from diagnostics.find_incomplete_barriers(graph.evidence)


@rule("uneven-join", "warning", dialect="langgraph")
def check_joins(graph: LangGraph) -> Iterator[Problem]:
    """Parallel branches of different lengths meet through plain edges, so the node runs once for each branch.

    Plain edges do not wait for each other. The first run sees partial data, and every later node runs twice too.
    Pass the sources as a list, `add_edge([a, b], c)`, or add the node with `defer=True`.
    """
    yield from diagnostics.find_repeated_joins(graph.evidence)
