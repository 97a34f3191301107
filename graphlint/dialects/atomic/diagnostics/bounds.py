"""Writing the canonical bound, and describing text that mentions a bound without stating one."""

import re
from collections.abc import Iterator
from functools import partial

from graphlint.model import Fix, Related
from graphlint.source import Edit, Place, quote_value
lazy from graphlint.source.editing import is_shared

from ..model import BoundAnalysis, FlowEdge, Topology
lazy from ..syntax.bounds import BoundRecognizer
lazy from ..syntax.passages import Passage, split_constraints, split_paragraphs
lazy from ..syntax.tokens import EdgeKey
lazy from .edits import extend_root_list

DEFAULT_LIMIT = 2
_NAMED_COUNTER = r"(?i)(?<![\w./-])([\w./-]{1,200}?)[`']?(?:'s)?[ .]`?retry_?count"


def format_bound(edge: FlowEdge, limit: int) -> str:
    return f"loop bound: {edge} at most {limit} {'round' if limit == 1 else 'rounds'}"


def quote_yaml(text: str) -> str:
    """Return `text` as a single-quoted YAML scalar that a user can paste."""
    return "'" + text.replace("'", "''") + "'"


def build_bound_fix(topology: Topology, constraint: str, new_edges: tuple[str, ...] = ()) -> Fix | None:
    """Return the unsafe fix that adds `constraint` and `new_edges`, unless a list to extend cannot be edited."""
    for place in (topology.root["constraints"], topology.root["flow"]):
        if place.exists and (not isinstance(place.value, list) or is_shared(place)):
            return None
    return Fix("add the loop bound", partial(_add_bound, topology.root, constraint, new_edges), safe=False)


def _add_bound(root: Place, constraint: str, new_edges: tuple[str, ...]) -> list[Edit]:
    return [*extend_root_list(root, "flow", new_edges), *extend_root_list(root, "constraints", [constraint])]


def find_bound_quotes(topology: Topology) -> Iterator[tuple[Passage, EdgeKey, Place]]:
    """Yield each edge that is quoted in a passage about a limit."""
    for passage in topology.find_quoting_passages():
        if passage.has_cue("limit"):
            yield from ((passage, edge, place) for edge, place in passage.quoted_edges.items())


def describe_ineffective_bounds(topology: Topology, analysis: BoundAnalysis, edge: FlowEdge) -> Iterator[Related]:
    """Yield the text that appears to bound `edge`, each with the reason why it does not."""
    for statement in analysis.statements:
        if statement.edge == edge.key:
            yield Related(
                statement.sentence.place, f"this loop never increments the counter of {quote_value(statement.counter)}"
            )
    for passage in (*analysis.list_unparsed(None), *analysis.list_unparsed(edge.source)):
        if edge.key in passage.quoted_edges and passage.has_cue("limit"):
            yield _describe_uncounted_bound(topology, passage, edge)
    recognizer = BoundRecognizer(topology.routing)
    for passage, reason in _list_hidden_passages(topology, edge):
        if any(statement.edge == edge.key for statement in recognizer.parse_passage(passage, [edge.key], True)):
            yield Related(passage.place, f"not a bound: {reason}")


def _describe_uncounted_bound(topology: Topology, passage: Passage, edge: FlowEdge) -> Related:
    if edge.label is None:
        return Related(passage.place, "not a bound: a default edge increments no counter")
    text = passage.string_place
    for match in re.compile(_NAMED_COUNTER).finditer(text.value, passage.start, passage.end):
        if match[1] in topology.phases and match[1] != edge.target:
            return Related(
                text.part(*match.span()), "this loop never increments this counter, and the text has no count"
            )
    return Related(passage.place, "not a bound: it has no count")


def _list_hidden_passages(topology: Topology, edge: FlowEdge) -> Iterator[tuple[Passage, str]]:
    """Yield the passages near `edge` that the agent of its source is not shown, each with a message."""
    for entry in topology.root["inventory"]:
        if entry["id"].text in (edge.source, edge.target):
            for passage in split_constraints(entry["constraints"].list_strings(), topology.phases):
                yield passage, "the agent is not shown the inventory"
    if edge.target in topology.phases and edge.target != edge.source:
        for passage in topology.phases[edge.target].paragraphs:
            yield passage, f"{quote_value(edge.source)} is not shown this task"
    for passage in split_paragraphs(topology.root["description"], topology.phases):
        yield passage, "the agent is not shown the description"
