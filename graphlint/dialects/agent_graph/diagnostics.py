"""Explanations of verdicts: why one is unknown or unbounded, and why a node is unreachable."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from graphlint.model import Problem, Related
from graphlint.source import Place, Span, Where, format_count, quote_value

from .model import DEFAULT_CAP, Limits, Star, get_unknown
from .parser.flow import list_ends
from .syntax.values import UnorderedList, may_be_absent

_MAX_RELATED = 5
_TOPOLOGY_KEYS = ("id", "node", "kind", "from", "to", "analyst", "over", "maxTraversals")


class UnknownCause(NamedTuple):
    """A part of the graph that the verdict depends on, and that is not known or not supported."""

    place: Where
    reason: str
    help: str


def find_unsupported_features(definition: Place, star: Star) -> Iterator[UnknownCause]:
    help = "graphlint proves graphs of 'delegates', 'analyzes' and 'routes' edges; ignore 'undecided' for this one"
    places = [definition["gates"], definition["graphs"], *(edge["draw"] for edge in star.edges_by_kind["routes"])]
    places += [node[key] for node in star.nodes.values() for key in ("replicas", "derive")]
    for place in places:
        if place.exists:
            yield UnknownCause(place.at_key(), f"{quote_value(place.key)} is not supported", help)
    for edge in star.edges_by_kind.get("maps", ())[:1]:
        yield UnknownCause(edge["kind"], "'maps' edges are not supported", help)


def find_unknown_topology(definition: Place, star: Star) -> Iterator[UnknownCause]:
    nodes, edges, entry = definition["nodes"], definition["edges"], definition["entry"]
    required = [("the graph", definition), ("the list of nodes", nodes), ("the list of edges", edges)]
    # An unknown object that is spread into a node may set `replicas`.
    required += [("a node", node[key]) for node in nodes for key in ("id", "replicas")]
    required += [("an edge", edge["kind"]) for edge in star.edges_by_kind.get(None, ())]
    for edge in star.edges_by_kind["delegates"]:
        required += [(f"an edge's {quote_value(key)}", edge[key]) for key in ("from", "to", "maxTraversals")]
    for edge in star.edges_by_kind["analyzes"]:
        required += [("an edge's 'analyst'", edge["analyst"])]
        required += [("an edge's 'over'", place) for place in (edge["over"], *edge["over"])]
    for edge in star.edges_by_kind["routes"]:
        # The text of a reason does not affect the run, but whether there is one does.
        reasons = [edge["to"][key] for key in ("stop", "finish")]
        places = [*list_ends(edge["from"]), *list_ends(edge["to"]), edge["maxTraversals"], edge["when"]]
        places += [reason for reason in reasons if not reason.exists or may_be_absent(reason.value)]
        required += [("'entry'", entry), *(("a route", place) for place in places)]
    if entry.exists:
        required += [("'entry'", place) for place in (entry, *(item["node"] for item in entry))]
        if isinstance(edges.value, UnorderedList):  # the first route that matches is the one that fires
            unknown = edges.value.unknown
            yield UnknownCause(unknown.span, f"the order of the routes is not known: {unknown.reason}", unknown.help)
    for subject, place in required:
        if cause := get_unknown(place):
            yield UnknownCause(cause.span, f"{subject} is not analysable, since {cause.reason}", cause.help)


def find_unknown_termination(definition: Place, limits: Limits) -> Iterator[UnknownCause]:
    """Either a turn limit or a deadline ends the root's loop."""
    turns, deadline = get_unknown(definition["options"]["maxTurns"]), get_unknown(definition["budget"]["deadlineMs"])
    if turns and not limits.has_deadline:
        help = "write 'maxTurns' as a number, after any spread, or give the budget a 'deadlineMs'"
        yield UnknownCause(turns.span, f"'maxTurns' is not analysable, since {turns.reason}", help)
    elif deadline and limits.max_turns is None:
        help = "write 'deadlineMs' as a number, or set 'maxTurns' above 0"
        yield UnknownCause(deadline.span, f"'deadlineMs' is not analysable, since {deadline.reason}", help)


def describe_parameter_guess(templates: list[Place]) -> str:
    """Return `Proof.guess` if any of `templates`, the strings with a parameter, determines the worst case."""
    for place in templates:
        path = place.path
        if path[0] in ("nodes", "edges", "entry") and (len(path) < 3 or path[2] in _TOPOLOGY_KEYS):
            return f"the default of {quote_value(place.value)}, which a caller can override"
    return ""


def explain_unknown_causes(causes: list[UnknownCause], graph_name: str) -> Problem:
    by_span: dict[Span, UnknownCause] = {}
    for cause in causes:
        by_span.setdefault(cause.place.span(), cause)
    first, *others = by_span.values()
    related = [Related(cause.place, cause.reason) for cause in others[:_MAX_RELATED]]
    message = f"it is not known whether every run ends: {first.reason}"
    return Problem(first.place, message, first.help, related=related, node=graph_name)


def explain_endless_loop(node: str, star: Star, limits: Limits, options: Place) -> Problem | None:
    if node != star.root:
        message = f"no count reaches this 'maxTraversals', so {quote_value(node)} can be spawned without limit"
        help = f"write an integer, or remove it for the default of {DEFAULT_CAP}"
        return Problem(star.workers[node].place["maxTraversals"], message, help, node=node)
    if limits.deadline is not None:
        return None  # a timestamp, which the rule `deadline` reports
    message = "with no turn limit and no deadline, the root can take turns indefinitely, whatever the caps"
    return Problem(options["maxTurns"], message, "set 'maxTurns' above 0, or give the budget a 'deadlineMs'", node=node)


def explain_zero_caps(star: Star, unreached: Collection[str]) -> Iterator[Problem]:
    for worker, delegation in star.workers.items():
        if delegation.cap == 0:
            message = f"this 'maxTraversals' refuses the first spawn, so {quote_value(worker)} never runs"
            if analyst_count := sum(analyst in unreached for analyst in star.list_analyst_nodes(worker)):
                message += f", nor {format_count(analyst_count, 'analyst node')} over it"
            help = "the cap counts spawns, not retries: write 1 or more"
            yield Problem(delegation.place["maxTraversals"], message, help, node=worker)
