"""The conditions of routes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphlint import Problem, Related, rule
from graphlint.analysis.queries import UNCONSTRAINED, AbstractState, Branch, Failure, SystemAnalysis, Uncertainty
from graphlint.dialects.conductor.graph import ConductorGraph
from graphlint.dialects.conductor.model import Stage
from graphlint.model import Level, Step
from graphlint.source import quote_value
lazy from graphlint.dialects.conductor.diagnostics.examples import describe_counts, describe_example, refine_gap_example
lazy from graphlint.dialects.conductor.diagnostics.fixes import FAILING_EXIT, FailingExitFixes

_MAX_GRADED_BRANCHES = 20


@rule("broken-condition", "error", dialect="conductor")
def check_broken_conditions(graph: ConductorGraph) -> Iterator[Problem]:
    """A `when` cannot be evaluated, which ends the run. A later catch-all does not help.

    Conductor has two languages. Between `{{` and `}}` a field is `output.score`; without braces it is `score`,
    and `output.score`, `true` and `len()` are errors. Ordering null or a string against a number fails too, as
    does reading a field of a null, or of a parallel member that failed. If only some replies fail, the finding
    is a warning.
    """
    yield from graph.get_problems("broken-condition")
    analysis, reported = graph.analysis, set()
    if analysis is None:
        return
    for failure in graph.failures:
        branch, transition = failure.branch, failure.branch.transition
        if branch.outcome != "condition-error" or branch.assertion or transition in reported:
            continue
        if (
            transition
            and transition.guard
            and transition.data.when
            and (run := _get_run(analysis, failure)) is not None
        ):
            reported.add(transition)
            counters = failure.graph.get_guard_environment(failure.edge)
            always_fails = list(graph.solver.split_path(UNCONSTRAINED, transition.guard, counters)) == [None]
            example = graph.solver.find_example(branch.path, transition.guard.variables)
            case = describe_example(example, graph.definition.stages[str(branch.source)])
            message = "this condition always fails" if always_fails or not case else f"this condition fails when {case}"
            help = "compare values of one type" if always_fails else "test for that case first, in the same condition"
            yield Problem(transition.data.when, message, help, None if always_fails else "warning", run=run)


def _get_run(analysis: SystemAnalysis, failure: Failure) -> Sequence[Step] | None:
    """Return the run to show for `failure`, or None if it is approximate and no real run confirms it."""
    if failure.is_approximate:
        return analysis.confirm_failure(failure) or None
    return analysis.get_witness_run(failure)


@rule("constant-condition", "error", dialect="conductor")
def check_constant_conditions(graph: ConductorGraph) -> Iterator[Problem]:
    """A condition, or a comparison in it, has the same result for every reply.

    A template is rendered to a string, and every string except `false`, `0`, `no` and the empty one is true, so
    `{{ output.n }} > 5` is always true. A boolean never equals `'false'`, and a field never has a value outside
    its `enum`.
    """
    return graph.get_problems("constant-condition")


@rule("empty-is-true", "warning", dialect="conductor")
def check_rendered_collections(graph: ConductorGraph) -> Iterator[Problem]:
    """A condition renders a list, an object or a nullable field, and the strings `[]`, `{}` and `None` are true.

    Write `{{ output.jobs | length > 0 }}` instead of `{{ output.jobs }}`.
    """
    return graph.get_problems("empty-is-true")


class _Gap(NamedTuple):
    uncertainty: Uncertainty
    level: Level
    message: str
    help: str
    is_at_bound: bool = False  # a count opens the gap


@rule("missed-condition", "error", dialect="conductor")
def check_unmatched_replies(graph: ConductorGraph) -> Iterator[Problem]:
    """A step has no catch-all route, and some reply matches none of its conditions.

    The run then fails after the step has run. The finding gives the reply. It is an error if the output schema
    explicitly allows that reply, and a warning if the reply needs a string that no condition names or a field
    with no declared type. If graphlint cannot decide several conditions, it is a note.
    """
    analysis = graph.analysis
    if analysis is None:
        return
    failures: dict[object, dict[Branch, Failure | None]] = {}
    for failure in graph.failures:
        if failure.branch.outcome == "no-match":
            failures.setdefault(failure.branch.source, {}).setdefault(failure.branch, failure)
    fixes = None
    visited = {state.location for state in (analysis.fallback_graph or analysis.recovered_graph).states}
    for stage in graph.definition.stages.values():
        block = graph.lowered.blocks[stage.id]
        candidates = failures.get(stage.id, {})
        if stage.id not in visited and _reads_only_own_output(graph, stage):
            branches = analysis.generator.get_branches(AbstractState(stage.id))
            candidates = {branch: None for branch in branches if branch.outcome == "no-match"}
        if not candidates or any(transition.has_invalid_guard for transition in block.transitions):
            continue
        graded_branches = list(candidates)[:_MAX_GRADED_BRANCHES]
        gaps = {branch: _grade_gap(graph, stage, branch, candidates[branch]) for branch in graded_branches}
        branch = min(gaps, key=lambda branch: (gaps[branch].uncertainty, gaps[branch].is_at_bound))
        witness, gap = candidates[branch], gaps[branch]
        run = _get_run(analysis, witness) if witness else ()
        if run is None and gap.level == "error":
            gap = gap._replace(level="warning")
        related = [Related(stage.routes[-1].to, "the last route")] if len(stage.routes) > 1 else []
        position, fix = stage.definition["routes"].at_key(), None
        if gap.is_at_bound:
            fixes = fixes or FailingExitFixes(graph.file, graph.lowered)
            fix = fixes.append_exit(stage)
        yield Problem(position, gap.message, gap.help, gap.level, related=related, fix=fix, run=run or ())


def _reads_only_own_output(graph: ConductorGraph, stage: Stage) -> bool:
    variables = graph.solver.variables
    for condition in graph.lowered.blocks[stage.id].iter_transition_conditions():
        for index in condition.variables:
            if not any(variables[source].path[0] == stage.name for source in variables[index].sources):
                return False
        if condition.counters:
            return False
    return True


def _grade_gap(graph: ConductorGraph, stage: Stage, branch: Branch, failure: Failure | None) -> _Gap:
    block = graph.lowered.blocks[stage.id]
    guards = [transition.guard for transition in block.transitions if transition.guard and not transition.data.answer]
    indices = list(dict.fromkeys(index for guard in guards for index in guard.variables))
    example = graph.solver.find_example(branch.path, indices)
    uncertainties = {variable: variable.get_uncertainty(value) for variable, value in example.items()}
    uncertainty = max(uncertainties.values(), default=Uncertainty.DECLARED)
    subject, help = (
        f"no route of {quote_value(stage.name)} matches",
        "extend a condition to this case, or add a last route with no 'when'",
    )
    if uncertainty is Uncertainty.UNKNOWN or not branch.is_exact:
        if len(guards) == 1:
            return _Gap(
                Uncertainty.UNKNOWN, "warning", f"{subject} when its only condition is false, so the run fails", help
            )
        return _Gap(
            Uncertainty.UNKNOWN, "note", f"could not prove that some route of {quote_value(stage.name)} matches", help
        )
    caps = graph.lowered.compiler.counter_caps
    counters = failure.graph.get_guard_environment(failure.edge) if failure else {}
    reply, is_at_bound = refine_gap_example(example, stage, guards, counters, caps)
    cases = [describe_example(reply, stage)]
    if is_at_bound:
        help = f"add a last route with no 'when' to {FAILING_EXIT}, or to a human gate"
        if failure and not failure.is_approximate:
            cases.append(describe_counts(guards, failure.graph.get_run_through(failure.edge)))
    if case := " and ".join(filter(None, cases)):
        subject += f" when {case}"
    has_free_string = any(variable.value_type.kind == "string" and uncertainties[variable] for variable in example)
    if has_free_string and stage.kind in ("agent", "script"):
        help += ", or give the field an 'enum'"
    level: Level = "error" if uncertainty is Uncertainty.DECLARED else "warning"
    return _Gap(uncertainty, level, f"{subject}, so the run fails", help, is_at_bound)
