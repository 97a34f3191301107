"""Logical defects of an `until`, found with its truth table."""

from collections.abc import Iterator
from functools import partial

from graphlint import Fix, Problem, Related, rule
from graphlint.dialects.open_design.diagnostics import create_append_fix, create_value_fix, is_defect_free
from graphlint.dialects.open_design.graph import Pipeline
from graphlint.dialects.open_design.model import (
    ATOMS,
    CONFIRMED,
    DEFAULT_VALUES,
    EMITTED_SIGNALS,
    ITERATIONS,
    MAX_SCORE,
    MIN_SCORE,
    SCORE,
    Clause,
    Comparison,
    Stage,
    Until,
)
from graphlint.source import Place, find_closest_match, format_count, format_list, quote_value

open_design_rule = partial(rule, dialect="open-design")

_SINGLE_PASS_HELP = "remove 'repeat' and 'until'"
_RANGE_DESCRIPTIONS = {
    SCORE: f"a score is from {MIN_SCORE} to {MAX_SCORE}",
    ITERATIONS: "'iterations' is an integer from 1",
}


def _locate_part(stage: Stage, part: Clause) -> Place:
    return stage.get_place("until").part(part[0].start, part[-1].end)


def _quote_part(until: Until, part: Clause) -> str:
    return quote_value(until.text[part[0].start : part[-1].end].strip())


def _create_count_fix(graph: Pipeline, stage: Stage, until: Until, part: Clause, count: int) -> Fix | None:
    """Return the fix that writes `iterations>=count` in place of `part`, if that leaves `until` with no defect."""
    term = part[0]
    if len(part) > 1 or not isinstance(term, Comparison) or term.signal != ITERATIONS:
        return None
    text = f"{until.text[: term.start]}iterations>={count}{until.text[term.end :]}"
    if not is_defect_free(text, graph.ceiling):
        return None
    return create_value_fix(f"write 'iterations>={count}'", stage.get_place("until"), text)


@open_design_rule("unmeasured-signal", "error")
def check_signal_sources(graph: Pipeline) -> Iterator[Problem]:
    """An `until` reads a signal that nothing in its own stage emits.

    Signals never carry over from another stage. With no source `critique.score` is 4, and `preview.ok` and
    `user.confirmed` are true, so the usual check passes immediately with nothing measured. `build.passing` and
    `tests.passing` are absent, so every comparison with them is false.
    """
    for stage, until in graph.conditions:
        unmeasured: dict[str | None, dict[str, Comparison]] = {}  # by the atom that would emit them
        for term in until.comparisons:
            if term.signal in DEFAULT_VALUES and term.signal not in stage.emitted_signals:
                source = next((atom for atom, signals in EMITTED_SIGNALS.items() if term.signal in signals), None)
                unmeasured.setdefault(source, {}).setdefault(term.signal, term)
        for source, terms in unmeasured.items():
            first_term = next(iter(terms.values()))
            if not _has_invalid_source(graph, stage, first_term.signal):
                yield _explain_missing_source(stage, first_term, list(terms), source)


def _has_invalid_source(graph: Pipeline, stage: Stage, signal: str) -> bool:
    if signal == CONFIRMED:
        return graph.fields.has_invalid_surface
    intended_atoms = (find_closest_match(atom, ATOMS) for atom in stage.spec.atoms if atom not in ATOMS)
    has_source_typo = any(signal in EMITTED_SIGNALS.get(atom or "", ()) for atom in intended_atoms)
    return has_source_typo or graph.fields.has_invalid_atoms(stage)


def _explain_missing_source(stage: Stage, first_term: Comparison, signals: list[str], source: str | None) -> Problem:
    default = DEFAULT_VALUES[first_term.signal]
    effect = "this comparison is never true" if default is None else f"it is always {str(default).lower()}"
    exits_immediately = stage.spec.is_analyzable and stage.bounds.get_witnesses(1).unmet is None
    if stage.spec.repeats and exits_immediately and default is not None:
        effect += ", and the stage never repeats"
    addition = f"{quote_value(source)} to its atoms" if source else "a 'confirmation' surface that it triggers"
    return Problem(
        stage.get_place("until").part(first_term.start, first_term.start + len(first_term.signal)),
        f"nothing in {quote_value(stage.node)} emits {format_list(signals, 'or')}, so {effect}",
        f"add {addition}, or test a signal that it emits",
        related=[Related(stage.get_place("atoms").at_key(), "the atoms of this stage")] if source else (),
        fix=create_append_fix(stage.get_place("atoms"), source) if source and stage.origin == "declared" else None,
    )


@open_design_rule("dead-condition", "error")
def check_satisfiability(graph: Pipeline) -> Iterator[Problem]:
    """Part of an `until` can never be true, so that exit from the loop is never taken.

    Examples are `critique.score >= 8`, since a score is from 0 to 5, `iterations == 2.5`, and
    `preview.ok == true && preview.ok == false`.
    """
    for stage, until in graph.conditions:
        for part in graph.condition_defects[stage.node].unsatisfiable_parts:
            reason, help = "its terms contradict each other", "correct or remove one of them"
            if len(part) == 1 and isinstance(term := part[0], Comparison):
                reason, help = _RANGE_DESCRIPTIONS[term.signal], "compare it with a number in that range"
            yield Problem(_locate_part(stage, part), f"{_quote_part(until, part)} is never true: {reason}", help)


@open_design_rule("never-repeats", "error")
def check_immediate_exit(graph: Pipeline) -> Iterator[Problem]:
    """An `until` is true after the first pass for all signal values, so its stage never repeats.

    `until` says when to stop, and is first tested with `iterations` at 1. So `iterations <= 3`,
    `iterations >= 1` and `critique.score >= 0` all end the loop immediately.
    """
    for stage, until in graph.conditions:
        if stage.spec.repeats and (part := graph.condition_defects[stage.node].immediate_part):
            message = (
                f"{_quote_part(until, part)} is always true after one pass, so {quote_value(stage.node)} never repeats"
            )
            count = _get_intended_count(part, graph.ceiling)
            help = f"say when to stop, as in 'iterations>={count or 3}'; for a single pass, {_SINGLE_PASS_HELP}"
            fix = _create_count_fix(graph, stage, until, part, count) if count else None
            yield Problem(_locate_part(stage, part), message, help, fix=fix)


def _get_intended_count(part: Clause, ceiling: int) -> int | None:
    """Return N if `part` is `iterations < N` or `iterations <= N`, written as the condition for continuing."""
    term = part[0]
    if len(part) > 1 or not isinstance(term, Comparison) or term.signal != ITERATIONS:
        return None
    return int(term.value) if term.operator in ("<", "<=") and 2 <= term.value <= ceiling else None


@open_design_rule("bound-above-ceiling", "warning")
def check_bound_against_ceiling(graph: Pipeline) -> Iterator[Problem]:
    """An `until` waits for a pass that the daemon never makes, so the written bound is not the real one.

    The daemon ends every stage at its ceiling, `OD_MAX_DEVLOOP_ITERATIONS`, which is 10 by default and which
    a manifest cannot raise. If yours is set otherwise, give the same number to `--ceiling`.
    """
    ceiling = format_count(graph.ceiling, "pass", "passes")
    for stage, until in graph.conditions:
        if not stage.spec.repeats:
            continue
        for part, number in graph.condition_defects[stage.node].late_parts:
            message = f"{_quote_part(until, part)} needs pass {number:,}, and the daemon ends a stage after {ceiling}"
            edit = f"write 'iterations>={graph.ceiling}' or less" if graph.ceiling > 1 else _SINGLE_PASS_HELP
            help = f"{edit}; if your daemon's ceiling is higher, set --ceiling"
            fix = _create_count_fix(graph, stage, until, part, graph.ceiling)
            yield Problem(_locate_part(stage, part), message, help, fix=fix)


@open_design_rule("no-own-bound", "warning")
def check_iteration_bound(graph: Pipeline) -> Iterator[Problem]:
    """No number of passes is certain to make an `until` true, so only the daemon's ceiling ends the loop.

    The run then continues as if the stage had passed. `critique.score>=4 && iterations>=3` is such a
    condition: the count sets a minimum number of passes there, and `||` would make it the maximum.
    """
    for stage, until in graph.conditions:
        if stage.spec.repeats and graph.condition_defects[stage.node].lacks_bound:
            ceiling = format_count(graph.ceiling, "pass", "passes")
            message = (
                f"{quote_value(stage.node)} has no bound of its own: only the ceiling of {ceiling} is certain to end it"
            )
            place = stage.get_place("until")
            if graph.ceiling == 1:
                yield Problem(place, message, _SINGLE_PASS_HELP)
                continue
            # A lower count would cut passes that the stage makes today, or override a minimum in the condition.
            bound = f"|| iterations>={graph.ceiling}"
            fix = create_value_fix(f"add '{bound}'", place, f"{until.text.rstrip()} {bound}")
            help = f"end it with '{bound}', which keeps the number of passes, or with a lower count to stop earlier"
            yield Problem(place, message, help, fix=fix)


@open_design_rule("unawaited-confirmation", "note")
def check_confirmation_loops(graph: Pipeline) -> Iterator[Problem]:
    """A loop tests `user.confirmed`, but its question is shown only once, and the scheduler does not wait.

    After a "no" the stage repeats without asking again.
    """
    for stage, until in graph.conditions:
        term = next((term for term in until.comparisons if term.signal == CONFIRMED), None)
        if term and stage.spec.repeats and CONFIRMED in stage.emitted_signals:
            message = (
                f"the user is asked once, not on each pass of {quote_value(stage.node)}, "
                "and no pass waits for the answer"
            )
            yield Problem(_locate_part(stage, (term,)), message, "do not rely on this loop for an approval")
