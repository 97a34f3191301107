"""Reading and updating the state."""

from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.langgraph import diagnostics
from graphlint.dialects.langgraph.graph import LangGraph


@rule("undeclared-key", "warning", dialect="langgraph")
def check_update_keys(graph: LangGraph) -> Iterator[Problem]:
    """A node returns a key that no schema of the graph declares, so LangGraph drops it silently.

    It is a warning if another node or router reads the key, and otherwise a note.
    """
    yield from diagnostics.remove_duplicates(diagnostics.find_undeclared_keys(graph.evidence, graph.loops.stuck_keys))


@rule("lost-assignment", "warning", dialect="langgraph")
def check_state_assignments(graph: LangGraph) -> Iterator[Problem]:
    """A router, or a node that does not return the key, assigns to the state, so the value is lost.

    Each function receives its own copy of the state, and only what a node returns is kept. It is a warning if
    another node or router reads the key, and otherwise a note.
    """
    yield from diagnostics.remove_duplicates(diagnostics.find_lost_assignments(graph.evidence, graph.loops.stuck_keys))


@rule("duplicated-state", "warning", dialect="langgraph")
def check_additive_keys(graph: LangGraph) -> Iterator[Problem]:
    """A node returns the old value of a key whose reducer is `operator.add`, so the list or the number doubles.

    `return state` does this, and so does a subgraph that both receives and outputs the key. `add_messages` is not
    affected, because it merges by message id.
    """
    yield from diagnostics.remove_duplicates(diagnostics.find_duplicated_state(graph.evidence))


@rule("invalid-update", "error", dialect="langgraph")
def check_node_results(graph: LangGraph) -> Iterator[Problem]:
    """A node returns a string or a number, so the run raises `InvalidUpdateError`.

    A node returns a dict, a state instance, a `Command` or `None`. Usually a router was added as a node.
    """
    yield from diagnostics.remove_duplicates(diagnostics.find_invalid_updates(graph.evidence))


@rule("missing-key", "error", dialect="langgraph")
def check_required_keys(graph: LangGraph) -> Iterator[Problem]:
    """A node subscripts a key that its input cannot have, so the run raises `KeyError`.

    The target of a `Send` receives the payload in place of the state. A key outside `input_schema` is absent until
    a node writes it.
    """
    yield from diagnostics.remove_duplicates(diagnostics.find_missing_keys(graph.evidence))
