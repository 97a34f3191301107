"""Why no state of a frontier explains a recorded step, and where in the graph the difference is."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from graphlint.analysis.system import LIMIT
from graphlint.model import NO_CONDITION, Bound, Edge, Move, Refused
from graphlint.source import Where, format_count, format_list, quote_value

from .matching import Frontier, StepMatcher
from .model import DeviationKind, RecordedStep

# ASCII only: in a script that has no spaces, a whole sentence consists of word characters.
_NAME = re.compile(r"[\w$.:+/#-]{1,64}", re.ASCII)
_MAX_IDENTIFIER_LENGTH = 128
_MAX_IDENTIFIER_WORDS = 3


class Mismatch(NamedTuple):
    kind: DeviationKind
    message: str
    place: Where


def list_step_nodes(step: RecordedStep) -> list[str]:
    """Return the distinct nodes that `step` names."""
    return list(dict.fromkeys([step.node, *(member.node for member in step.members if member.node)]))


def redact_identifier(identifier: str) -> str:
    """Return `identifier`, or its length if it is shaped like a sentence. A recorder may name a run by its prompt."""
    is_text = len(identifier) > _MAX_IDENTIFIER_LENGTH or len(identifier.split()) > _MAX_IDENTIFIER_WORDS
    return _describe_text(identifier) if is_text else identifier


def _describe_text(text: str) -> str:
    return f"<text of {format_count(len(text), 'character')}>"


class MismatchExplainer:
    """`frontier` follows the step `previous`, which is None at the start of a run."""

    def __init__(self, matcher: StepMatcher, frontier: Frontier, previous: RecordedStep | None) -> None:
        self._matcher, self._graph, self._machine = matcher, matcher.graph, matcher.machine
        self._candidates, self._previous = frontier.candidates, previous
        self._states = [candidate.state for candidate in frontier.candidates if not candidate.unlisted_members]

    def explain_step(self, step: RecordedStep) -> Mismatch:
        graph = self._graph
        if step.node in graph.node and (refusal := self._find_refusal(step)):
            message = f"{quote_value(step.node)} reports {quote_value(step.move)}, which the runtime refuses: {refusal}"
            return Mismatch("edge", message, self._locate_node(step.node))
        is_executed = (self._matcher.is_executed_by(step, move) for move in self._iter_open_moves())
        is_member = any(step.node in item.unlisted_members + item.repeatable_members for item in self._candidates)
        if (is_member or any(is_executed)) and (step.move is not None or step.target is not None):
            return self._explain_move(step)
        for node in list_step_nodes(step):
            if node not in graph.node:
                message = f"{quote_value(graph.name)} has no {graph.noun} {self._quote_name(node)}"
                return Mismatch("node", message, self._locate_previous())
        group_move = next((move for move in self._iter_open_moves() if move.node == step.node and move.members), None)
        if group_move and step.members and not step.is_superstep:
            members = format_list(member.node for member in step.members)
            message = f"{quote_value(step.node)} runs {members}; expected {format_list(group_move.members)}"
            return Mismatch("edge", message, self._locate_node(step.node))
        return self._explain_node(step)

    def explain_end(self, outcome: str | None) -> Mismatch:
        if self._is_at_limit():
            return self._explain_limit("the run continues to its end")
        recorded = f"the run ends in {self._quote_name(outcome)}" if outcome else "the run ends"
        return Mismatch(
            "end", f"{recorded}{self._describe_previous()}; {self._describe_expected()}", self._locate_previous()
        )

    def _iter_open_moves(self) -> Iterable[Move]:
        return (move for state in self._states for move in self._machine.moves(state))

    def _explain_move(self, step: RecordedStep) -> Mismatch:
        """Explain a step whose node could run, but not with the recorded move or target."""
        node, label = step.node, None if step.move == NO_CONDITION else step.move
        subject = f"{quote_value(node)} reports {'no condition' if label is None else self._quote_name(label)}"
        edges = [edge for edge in self._list_routes([node]) if step.move is None or edge.label == label]
        if step.target is not None:
            route = f"goes to {self._quote_name(step.target)}"
            subject = f"{quote_value(node)} {route}" if step.move is None else f"{subject} and {route}"
            edges = [edge for edge in edges if edge.target == step.target]
        exceeded = (self._matcher.list_exceeded_bounds(state, node, label) for state in self._states)
        if step.move is not None and (bounds := next(filter(None, exceeded), None)):
            return _explain_bound(subject, bounds[0])
        if edges:
            return self._explain_closed_edge(subject, edges)
        if step.target is not None:
            targets = dict.fromkeys(edge.target for edge in self._list_routes([node]))
            expected = f"its edges lead to {format_list(targets)}" if targets else "it has no edge"
            return Mismatch("edge", f"{subject}, but the graph has no such edge; {expected}", self._locate_node(node))
        answers = [answer for candidate in self._candidates for answer in candidate.member_answers]
        for move in self._iter_open_moves():
            answers += [move.step] if move.node == node else move.answers
        labels = dict.fromkeys(label or NO_CONDITION for owner, label in answers if owner == node) or [NO_CONDITION]
        message = f"{subject}, which is not one of its moves here; expected {format_list(labels, 'or')}"
        return Mismatch("edge", message, self._locate_node(node))

    def _find_refusal(self, step: RecordedStep) -> str | None:
        """Return why the runtime refuses the move of `step`, in a format whose runs follow no routes."""
        if self._matcher.routes or step.move in (None, NO_CONDITION) or not _NAME.fullmatch(step.move or ""):
            return None
        try:
            for state in self._states[:1]:
                self._machine.apply(state, self._machine.move(state, step.node, step.move))
        except Refused as error:
            return str(error)
        return None

    def _explain_node(self, step: RecordedStep) -> Mismatch:
        """Explain a step whose nodes are in the graph, and could not run."""
        nodes, previous = list_step_nodes(step) if step.is_superstep else [step.node], self._previous
        subject = f"{format_list(nodes)} {'runs' if len(nodes) == 1 else 'run'}{self._describe_previous()}"
        routes = self._list_routes(list_step_nodes(previous)) if previous else []
        edges = [edge for edge in routes if edge.target in nodes]
        is_route_unknown = previous is not None and previous.move is None and previous.target is None
        if self._is_at_limit() and (edges or not is_route_unknown):
            return self._explain_limit(subject)
        expected_nodes = {node for move in self._iter_open_moves() for node in (move.node, *move.members)}
        unexpected_edges = [edge for edge in edges if edge.target not in expected_nodes]
        if is_route_unknown and unexpected_edges:
            return self._explain_closed_edge(subject, unexpected_edges)
        lacks_edge = is_route_unknown and routes and not edges
        reason = ", but the graph has no such edge" if lacks_edge else ""
        return Mismatch("edge", f"{subject}{reason}; {self._describe_expected()}", self._locate_previous())

    def _explain_closed_edge(self, subject: str, edges: Sequence[Edge]) -> Mismatch:
        for edge in edges:
            bounds = self._matcher.bounds.get((edge.source, edge.label), [])
            # A bound with neither a counter nor a label is a test in the node's own routing code.
            node_bounds = [bound for bound in self._matcher.bounds.get((edge.source, None), ()) if not bound.counter]
            if bounds := bounds or node_bounds:
                return _explain_bound(subject, min(bounds, key=lambda bound: bound.limit))
        return Mismatch("edge", f"{subject}, but the edge {quote_value(edges[0])} is not open here", edges[0].place)

    def _explain_limit(self, subject: str) -> Mismatch:
        bound = self._matcher.bounds["", None][0]
        return Mismatch("bound", f"{subject}, past the limit of {format_count(bound.limit, 'step')}", bound.place)

    def _is_at_limit(self) -> bool:
        has_limit = ("", None) in self._matcher.bounds
        return has_limit and any(self._machine.outcome(state) == LIMIT for state in self._states)

    def _list_routes(self, sources: Sequence[str]) -> list[Edge]:
        return [edge for source in sources for edge in self._matcher.routes.get(source, ())]

    def _list_expected_nodes(self) -> list[str]:
        nodes = [node for candidate in self._candidates for node in candidate.unlisted_members]
        return list(dict.fromkeys([*nodes, *(node for state in self._states for node in self._machine.ready(state))]))

    def _describe_expected(self) -> str:
        if nodes := self._list_expected_nodes():
            return f"expected {format_list(nodes, 'or')}"
        outcomes = dict.fromkeys(filter(None, map(self._machine.outcome, self._states)))
        return f"expected the run to end in {format_list(outcomes, 'or')}"

    def _describe_previous(self) -> str:
        previous = self._previous
        if previous is None:
            return " first"
        return f" after {format_list(list_step_nodes(previous) if previous.is_superstep else [previous.node])}"

    def _locate_node(self, node: str) -> Where:
        return self._graph.node[node].place if node in self._graph.node else self._graph.place

    def _locate_previous(self) -> Where:
        return self._locate_node(self._previous.node) if self._previous else self._graph.place

    def _quote_name(self, name: str) -> str:
        """Quote a recorded name. One that is neither in the graph nor shaped like a name could be a reply."""
        if _NAME.fullmatch(name) or name in self._graph.node or any(edge.label == name for edge in self._graph.edges):
            return quote_value(name)
        return _describe_text(name)


def _explain_bound(subject: str, bound: Bound) -> Mismatch:
    return Mismatch("bound", f"{subject}, past the bound of {bound.limit:,} ({bound.words})", bound.place)
