"""Parsing of `entry` and `routes` edges."""

from collections import Counter

from graphlint.source import Place

from ..model import DEFAULT_CAP, Flow, Route, Star, get_unknown
from .star import StarParser

_RESERVED_LABELS = ("spawn", "refused", "done", "invalid", "down", "unrouted")


def parse_flow(definition: Place, star: Star, parser: StarParser) -> Flow:
    entries = [parser.resolve_node(item["node"]) for item in definition["entry"]]
    routes: list[Route] = []
    routes_by_source: dict[str, list[int]] = {node_id: [] for node_id in star.nodes}
    ordinals, labels = Counter[tuple[str, ...]](), set[tuple[str, str]]()
    # A route may name a gate, which is not modelled, so the routes of a graph with `gates` are not parsed.
    for edge in () if definition["gates"].exists else star.edges_by_kind["routes"]:
        sources, targets = _resolve_ends(edge["from"], parser), _resolve_ends(edge["to"], parser)
        for item in edge["evidence"]:
            parser.resolve_node(item)
        endings = [f"{key}:{reason}" for key in ("stop", "finish") if (reason := _get_reason(edge["to"][key]))]
        if not sources or not (targets or endings):
            continue
        ordinals[sources] += 1
        label = name = "+".join(targets) or endings[0]
        if (sources[0], label) in labels or label in _RESERVED_LABELS:
            label += f"#{ordinals[sources]}"
        labels.add((sources[0], label))
        for source in sources:
            routes_by_source[source].append(len(routes))
        cap = edge["maxTraversals"].value
        cap = int(cap) if isinstance(cap, (int, float)) and 1 <= cap < 2**53 else DEFAULT_CAP
        routes.append(
            Route(edge, f"routes:{'+'.join(sources)}#{ordinals[sources]}->{name}", label, sources, targets, cap)
        )
    edges = definition["edges"].value
    is_complete = bool(entries) and None not in entries and isinstance(edges, list) and len(edges) == len(routes)
    return Flow(list(filter(None, entries)), routes, routes_by_source, is_complete)


def _get_reason(place: Place) -> str | None:
    """Return the reason of a `stop` or `finish`, or "?" if it is computed at run time."""
    return "?" if place.exists and get_unknown(place) else place.text


def _resolve_ends(place: Place, parser: StarParser) -> tuple[str, ...]:
    """Return the nodes that `place` names, or none if any of them is not resolved."""
    names = [parser.resolve_node(item) for item in list_ends(place)]
    return () if None in names else tuple(dict.fromkeys(filter(None, names)))


def list_ends(place: Place) -> list[Place]:
    """Return the items of a route's `from` or `to`, which is one node id or a list of them."""
    return list(place) if isinstance(place.value, list) else [place]
