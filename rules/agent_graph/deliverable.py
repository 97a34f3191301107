"""The root's task, and the check of its output."""

import re
from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.agent_graph.graph import AgentGraph
from graphlint.dialects.agent_graph.model import FunctionSource, get_unknown

_COMPARISON_KEYS = {"equals", "in", "exists", "gt", "gte", "lt", "lte"}
# Matched against a function's text without its whitespace.
_TRIVIAL_TEST = r"(?:true|!!\w+|Boolean\(\w+\)|\w+!==?(?:undefined|null))"
_TRIVIAL_PREDICATE = re.compile(
    rf"(?:async)?(?:\w*\([\w:]*\)(?::[\w<>]+)?|\w+)(?:=>{_TRIVIAL_TEST}|(?:=>)?\{{return{_TRIVIAL_TEST};?\}})"
)


@rule("invalid-check", "error", dialect="agent-graph", refuses=True)
def check_deliverable(graph: AgentGraph) -> Iterator[Problem]:
    """The graph has no valid check of the output, so the runtime refuses the graph.

    In TypeScript, `deliverable.check` is a function. A graph file has either `check`, which is a condition or a
    command, or `deliverable`.
    """
    definition = graph.definition
    if graph.form == "typescript":
        check = definition["deliverable"]["check"]
        if check.exists and not isinstance(check.value, FunctionSource) and not get_unknown(check):
            yield Problem(check, "'check' is not a function", "write one, as in '(out) => out.tests === \"pass\"'")
    elif graph.form == "file":
        check = definition["check"]
        keys = set(check.value) if isinstance(check.value, dict) else set()
        is_usable = keys & {"all", "command"} or ("pointer" in keys and keys & _COMPARISON_KEYS)
        is_reported = any(
            violation.intended_key in ("check", "deliverable") or violation.place.path[:1] == ("check",)
            for violation in graph.schema_violations
        )
        if check.exists and definition["deliverable"].exists:
            yield Problem(check.at_key(), "the file has both 'check' and 'deliverable'", "remove one of them")
        elif not (is_usable or is_reported or definition["deliverable"].exists or get_unknown(check)):
            message = (
                "'check' is neither a condition nor a command"
                if check.exists
                else "the file has neither 'check' nor 'deliverable'"
            )
            yield Problem(check.at_key(), message, "write one, as in 'check: { pointer: /tests, equals: pass }'")


@rule("no-mission", "note", dialect="agent-graph")
def check_description(graph: AgentGraph) -> Iterator[Problem]:
    """The deliverable has no `describe`, which is the root's task. The root gets a generic sentence instead."""
    definition = graph.definition
    owner = definition["check"] if definition["check"].exists else definition["deliverable"]
    places = [owner["describe"], definition["describe"]] if owner.key == "check" else [owner["describe"]]
    if (
        not graph.flow
        and isinstance(owner.value, dict)
        and not any(place.value or get_unknown(place) for place in places)
    ):
        yield Problem(
            owner.at_key(),
            "the deliverable has no 'describe', so the root has no task",
            "add 'describe'",
            node=graph.name,
        )


@rule("lenient-check", "note", dialect="agent-graph", kinds=["typescript"])
def check_trivial_predicate(graph: AgentGraph) -> Iterator[Problem]:
    """The deliverable's `check` passes any output, such as `() => true` or `(out) => out !== undefined`.

    The check is all that distinguishes a valid result, so any first result can win.
    """
    check = graph.definition["deliverable"]["check"]
    if (
        isinstance(check.value, FunctionSource)
        and len(check.value.text) < 300
        and _TRIVIAL_PREDICATE.fullmatch("".join(check.value.text.split()))
    ):
        yield Problem(
            check, "this check passes any output", "test a property that only a valid result has", node=graph.name
        )


@rule("not-read", "note", dialect="agent-graph")
def check_unknown_values(graph: AgentGraph) -> Iterator[Problem]:
    """A profile, directive, budget or option is known only at run time, so it is not checked.

    The verdict does not rest on such a value. Where it does, the finding is `undecided`.
    """
    definition, options = graph.definition, graph.options
    places = [node["profile"] for node in graph.star.nodes.values()]
    places += [edge[key] for edge in graph.star.edges_by_kind["analyzes"] for key in ("to", "directive")]
    places += [edge["directive"] for kind in ("delegates", "routes") for edge in graph.star.edges_by_kind[kind]]
    places += [definition["deliverable"], graph.budget, *(place for _, place in graph.budget.entries())]
    places += [options[key] for key in ("perWorker", "analysts", "registry")]
    reported_spans = {cause.place.span() for cause in graph.unknown_causes}
    for place in places:
        if (
            place.exists
            and (unknown := get_unknown(place))
            and not unknown.is_timestamp
            and unknown.span not in reported_spans
        ):
            reported_spans.add(unknown.span)
            yield Problem(unknown.span, f"{place.key!r} is not checked, since {unknown.reason}", unknown.help)
