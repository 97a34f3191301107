"""Whether a stage has an `until` that the daemon reads as its author intended."""

from collections.abc import Iterator
from functools import partial

from graphlint import Fix, Problem, rule
from graphlint.dialects.open_design.diagnostics import (
    ConditionDefects,
    correct_term,
    create_repeat_fix,
    create_value_fix,
    find_key_typo,
    flatten_condition,
    get_general_help,
)
from graphlint.dialects.open_design.graph import Pipeline
from graphlint.dialects.open_design.model import PROTOTYPE_NAMES, SIGNALS, Stage, Until
from graphlint.source import Place, format_list, quote_value

open_design_rule = partial(rule, dialect="open-design")

_MAX_HELP_LENGTH = 400


@open_design_rule("missing-until", "error", refuses=True)
def check_missing_until(graph: Pipeline) -> Iterator[Problem]:
    """A stage has `"repeat": true` and no `until`, or an empty one, so the daemon refuses the plugin."""
    for stage in graph.declared_stages:
        until = stage.get_place("until")
        if not stage.spec.repeats or (until.exists and until.text != ""):
            continue
        message = "this stage repeats and has no 'until', so the daemon refuses the plugin"
        if typo := find_key_typo(stage.place, "until"):
            yield Problem(typo.at_key(), message, "did you mean 'until'?")
        else:
            help = "give it an 'until' such as 'iterations>=3', or remove 'repeat'"
            yield Problem(until if until.exists else stage.get_place("repeat").at_key(), message, help)


@open_design_rule("invalid-until", "error")
def check_until_syntax(graph: Pipeline) -> Iterator[Problem]:
    """The daemon cannot parse an `until`. The plugin installs, and its pipeline fails on reaching the stage.

    An `until` is comparisons joined by `&&` and `||`, where `&&` binds tighter. Parentheses may enclose one
    comparison and no more, and a boolean signal needs `==true` or `==false`:

        (build.passing && tests.passing) || iterations>=8               refused
        build.passing==true && tests.passing==true || iterations>=8     accepted

    Some daemons accept the first form too. graphlint reads it, so the other rules still check the loop.
    """
    for stage, until in graph.conditions:
        place, effect = stage.get_place("until"), f"so the pipeline fails on reaching {quote_value(stage.node)}"
        for term in until.invalid_terms:
            help, fix = get_general_help(until, term), None
            if correction := correct_term(until, term):
                help = f"write '{correction}'"
                fix = _create_rewrite_fix(place, until.text[: term.start] + correction + until.text[term.end :])
            yield Problem(place.part(*term.error_range), f"{term.reason}, {effect}", help, fix=fix)
        if until.groups or until.bare_booleans:
            yield _explain_unsupported_syntax(stage, until, effect)
        for comparison in until.comparisons:
            if comparison.signal in PROTOTYPE_NAMES:
                message = f"unknown signal {quote_value(comparison.signal)}, so this comparison is never true"
                yield Problem(
                    place.part(comparison.start, comparison.end), message, f"name {format_list(SIGNALS, 'or')}"
                )


def _explain_unsupported_syntax(stage: Stage, until: Until, effect: str) -> Problem:
    """Return one problem for all groups and bare booleans of `until`, because one rewrite removes them all."""
    place, term = stage.get_place("until"), (until.groups or until.bare_booleans)[0]
    forms = []
    if until.groups:
        forms.append("a group in parentheses")
    if until.bare_booleans:
        forms.append("a boolean without '==true'")
    message = f"the daemon cannot parse {' or '.join(forms)}, {effect}"
    flat_text = None if until.invalid_terms else flatten_condition(until)
    help = "join plain comparisons, such as 'preview.ok==true', with no parentheses: '&&' binds tighter than '||'"
    if flat_text and len(flat_text) <= _MAX_HELP_LENGTH:
        help = f"write '{flat_text}'"
    fix = _create_rewrite_fix(place, flat_text) if flat_text else None
    return Problem(place.part(term.start, term.end), message, help, fix=fix)


def _create_rewrite_fix(until: Place, text: str) -> Fix:
    return create_value_fix("rewrite the condition", until, text)


@open_design_rule("missing-number", "error")
def check_missing_numbers(graph: Pipeline) -> Iterator[Problem]:
    """A comparison has nothing on its right, which the daemon reads as 0.

    So `critique.score >=` is true for every score, and the stage never repeats. Some daemons refuse it.
    """
    for stage, until in graph.conditions:
        for term in until.comparisons:
            if term.literal == "" and term.signal in SIGNALS:
                message = f"this comparison has no number, so the daemon reads it as '{term.signal}{term.operator}0'"
                yield Problem(stage.get_place("until").part(term.start, term.end), message, "add the number")


@open_design_rule("until-without-repeat", "warning")
def check_until_without_repeat(graph: Pipeline) -> Iterator[Problem]:
    """A stage has an `until` and does not repeat, so it makes one pass regardless of the condition.

    A false result is recorded, and the next stage starts; an `until` is never a gate.
    """
    for stage, _ in graph.conditions:
        repeat = stage.get_place("repeat")
        if repeat.value is False or not (repeat.exists or find_key_typo(stage.place, "repeat")):
            message = "this 'until' has no effect: the stage does not repeat, and the run continues if it is false"
            defects = graph.condition_defects[stage.node]
            help = """write "repeat": true, or remove 'until'"""
            if defects.lacks_bound:
                help = f"""write "repeat": true and end 'until' with '|| iterations>={graph.ceiling}', or remove it"""
            elif defects.immediate_part:
                help = "remove 'until', which is always true after one pass"
            fix = create_repeat_fix(stage.place) if defects == ConditionDefects() else None
            yield Problem(stage.get_place("until").at_key(), message, help, fix=fix)
