"""Defects in how a graph is invoked."""

from collections.abc import Iterator, Sequence

from graphlint.model import Problem
from graphlint.source import find_directives

from ..model import LEGACY_RECURSION_LIMIT, Limit
from .evidence import Evidence, get_span, make_replacement_fix, relate_origin


def find_low_limits(evidence: Evidence, configured_limit: int | None) -> Iterator[Problem]:
    """`configured_limit` is the value of the `recursion-limit` option."""
    graph, analysis = evidence.graph, evidence.analysis
    if analysis is None or analysis.state_graph is None:
        return
    limits = [limit for limit in graph.limits if limit.origin and not limit.is_guess]
    if configured_limit:
        limits.append(Limit(configured_limit))
    required, minimum = analysis.required_limit, analysis.min_successful_limit
    for limit in limits:
        span = get_span(limit.origin or graph.origin)
        advice = required or minimum or 0
        help = f"set recursion_limit to at least {advice:,}: a run of n supersteps needs n + 1"
        fix = make_replacement_fix(f"set it to {advice}", span, str(advice)) if span.text == str(limit.value) else None
        problem = Problem(span, "", help, fix=fix, run=analysis.find_long_run(limit.value) or ())
        if minimum and limit.value < minimum:
            message = (
                f"no run of {graph.name!r} can finish: recursion_limit is {limit.value:,}, "
                f"and the shortest run needs {minimum:,}"
            )
            yield problem._replace(message=message)
        elif required and limit.value < required:
            message = (
                f"recursion_limit is {limit.value:,}, and a run of {graph.name!r} within its own bounds can need "
                f"{required:,}"
            )
            yield problem._replace(message=message, level="warning")
    if not limits and required and required > LEGACY_RECURSION_LIMIT:
        default = analysis.system.step_limit
        cause = (
            f"langgraph up to 1.0.5 defaults to {LEGACY_RECURSION_LIMIT}"
            if required <= default
            else f"the default is {default:,}"
        )
        message = f"a run of {graph.name!r} can need a recursion_limit of {required:,}, and {cause}"
        help = f"set it with '.with_config(recursion_limit={required})'"
        yield Problem(
            get_span(graph.compile_origin or graph.origin), message, help, "note" if required <= default else "warning"
        )


def find_misplaced_limits(evidence: Evidence) -> Iterator[Problem]:
    for origin, position in evidence.graph.misplaced_limits:
        help = "make it a top-level key of the config: config={'recursion_limit': ...}"
        yield Problem(get_span(origin), f"'recursion_limit' {position} is ignored", help)


def find_missing_checkpointers(evidence: Evidence) -> Iterator[Problem]:
    graph = evidence.graph
    if graph.resume_origins and graph.compile_origin and not graph.has_checkpointer:
        message = f"{graph.name!r} is compiled without a checkpointer, so resuming it raises an error"
        help = "pass 'checkpointer=' to compile(), and a 'thread_id' to each call"
        related = [relate_origin(graph.resume_origins[0], "it is resumed here")]
        yield Problem(get_span(graph.compile_origin), message, help, related=related)


def find_stray_assumptions(evidences: Sequence[Evidence]) -> Iterator[Problem]:
    """Report the `assume` comments that no graph uses, in the source that builds the graphs of `evidences`."""
    used_spans = {
        item.words for evidence in evidences if evidence.lowered for item in evidence.lowered.used_round_assumptions
    }
    for directive in find_directives(evidences[0].graph.origin.source):
        if directive.words.text.startswith("assume") and directive.words not in used_spans:
            help = "write '# graphlint: assume at most N rounds' on an edge or a router of a loop that has an exit"
            yield Problem(directive.words, "this comment bounds no loop", help)
