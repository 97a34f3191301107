"""Ignore comments that do nothing."""

from collections.abc import Iterator

from graphlint import Ignores, Problem, Settings, rule
from graphlint.source import quote_value, suggest_name


@rule("unknown-ignore", "warning")
def check_ignore_syntax(ignores: Ignores) -> Iterator[Problem]:
    """An ignore comment is malformed, or names no rule.

    Write `graphlint: ignore[rule, rule]` on the finding's line or the line above, or
    `graphlint: ignore-file[rule]` anywhere in the file.
    """
    for span in ignores.malformed:
        help = "write 'graphlint: ignore[rule, rule]' or 'graphlint: ignore-file[rule]'"
        yield Problem(span, "this comment names no rule, so it ignores nothing", help)
    for comment in ignores.comments:
        if not comment.used and not ignores.is_rule(comment.rule):
            help = suggest_name(comment.rule, ignores.all_rules(), "'graphlint rules' lists the names")
            yield Problem(comment.place, f"unknown rule {quote_value(comment.rule)}, so nothing is ignored", help)


@rule("unused-ignore", "warning")
def check_unused_ignores(ignores: Ignores, settings: Settings) -> Iterator[Problem]:
    """An ignore comment hides no finding.

    Left in place, it would hide a later mistake. A comment for a rule that is switched off is not reported.
    """
    for comment in ignores.comments:
        if not comment.used and settings.enables(comment.rule) and ignores.is_rule(comment.rule):
            where = "in this file" if comment.line is None else f"on line {comment.line}"
            message = f"there is no {quote_value(comment.rule)} finding {where} to ignore"
            yield Problem(comment.place, message, "remove it, or move it to the line of the finding")
