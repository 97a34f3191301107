"""`maxTraversals`. A cap of 0 is `unreachable`, and one that never holds is `unbounded-loop`."""

from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.agent_graph.graph import AgentGraph
from graphlint.dialects.agent_graph.model import DEFAULT_CAP, get_unknown, is_number, parse_cap
from graphlint.model import Fix
from graphlint.source import Place, find_closest_match, format_count, quote_value
lazy from graphlint.source.editing import is_shared, replace_value


def _build_cap_fix(cap: int, place: Place, graph: AgentGraph) -> Fix | None:
    """Return a fix that writes `cap`, if `place` is a literal in a data file."""
    if graph.form == "typescript" or "${" in place.span().text or isinstance(place.value, list) or is_shared(place):
        return None
    return Fix(f"write {cap}", lambda: [replace_value(place, cap)], safe=not is_number(place.value))


@rule("odd-cap", "warning", dialect="agent-graph")
def check_non_integer_cap(graph: AgentGraph) -> Iterator[Problem]:
    """A `delegates` cap is not an integer, and works only because JavaScript converts it.

    A cap of 2.5 allows three spawns, and `true` one.
    """
    for delegation in graph.star.workers.values():
        place = delegation.place["maxTraversals"]
        if (
            delegation.cap
            and place.value is not None
            and not get_unknown(place)
            and not (is_number(place.value) and place.value == delegation.cap)
        ):
            message = f"'maxTraversals' is not an integer; it allows {format_count(delegation.cap, 'spawn')}"
            yield Problem(
                place,
                message,
                f"write {delegation.cap}",
                fix=_build_cap_fix(delegation.cap, place, graph),
                node=delegation.target,
            )


@rule("analysis-cap", "warning", dialect="agent-graph")
def check_analysis_cap(graph: AgentGraph) -> Iterator[Problem]:
    """A cap on an `analyzes` edge is below the number of times that it can fire, and has no effect on the run.

    The runtime tests this cap after the analyst has run and its finding has been sent, and then only
    labels the ledger's row `unpropagated`. Only the caps of the watched workers limit an analysis.
    """
    star = graph.star
    for analysis in star.analyses.values():
        place = analysis.place["maxTraversals"]
        if place.value is None or get_unknown(place) or (cap := parse_cap(place.value)) is None:
            continue
        if any(get_unknown(star.workers[worker].place["maxTraversals"]) for worker in analysis.workers):
            continue
        if (firing_count := star.count_firings(analysis)) and cap < firing_count:
            times = format_count(firing_count, "time")
            message = (
                "this 'maxTraversals' only relabels the ledger: "
                f"{quote_value(analysis.analyst)} still runs up to {times}"
            )
            help = "remove it; to run fewer analyses, lower 'maxTraversals' on the 'delegates' edges of 'over'"
            yield Problem(place, message, help, node=analysis.analyst)


@rule("default-cap", "note", dialect="agent-graph")
def check_default_cap(graph: AgentGraph) -> Iterator[Problem]:
    """A `delegates` edge has no `maxTraversals`, so its worker can be spawned 32 times."""
    for delegation in graph.star.workers.values():
        place = delegation.place["maxTraversals"]
        if place.value is None and not get_unknown(place):
            other_keys = [
                key for key in delegation.place.value if key not in ("kind", "from", "to", "directive", place.key)
            ]
            if not (other_keys and find_closest_match("maxTraversals", other_keys, 0.8)):
                message = (
                    f"{quote_value(delegation.target)} can be spawned {DEFAULT_CAP} times, which is the default cap"
                )
                yield Problem(
                    delegation.place["kind"],
                    message,
                    "set 'maxTraversals' to the number of attempts that you want",
                    node=delegation.target,
                )
