"""Replacements for an `until` that the daemon refuses."""

import re

from graphlint.source import find_closest_match, format_list

from ..syntax.signals import BOOLEAN_SIGNALS, SIGNALS, VERSION_DEPENDENT_SIGNALS
from ..syntax.until import MAX_TERMS, OPERATOR, Comparison, Group, InvalidTerm, LimitError, Term, Until, parse_until

_MAX_CLAUSES = 64
_MAX_TERM_LENGTH = 300
_MIRRORED_OPERATORS = {">=": "<=", "<=": ">=", ">": "<", "<": ">", "==": "==", "!=": "!="}
_BOOLEAN = "|".join(map(re.escape, sorted(BOOLEAN_SIGNALS)))
# Syntax of other languages, each pattern with its replacement.
_SUBSTITUTIONS = (
    (r"(?i)\s+or\s+|\s*(?<!\|)\|(?!\|)\s*", " || "),
    (r"(?i)\s+and\s+|\s*(?<!&)&(?!&)\s*", " && "),
    (r"=>|≥", ">="),
    (r"=<|≤", "<="),
    (r"!==|<>|≠", "!="),
    (r"===|(?<![=!<>])=(?!=)", "=="),
    (rf"(?:!|\bnot\s)\s*({_BOOLEAN})(?!\s*[=!<>])", r"\1==false"),
    (r"""(?<=[=<>])(\s*)[("']([\w.]+)[)"']""", r"\1\2"),
    (rf"(?i)({_BOOLEAN})(\s*[=!]=\s*)(?:true|1)(?![\w.])", r"\1\2true"),
    (rf"(?i)({_BOOLEAN})(\s*[=!]=\s*)(?:false|0)(?![\w.])", r"\1\2false"),
)


def flatten_condition(until: Until) -> str | None:
    """Return `until` with no groups and no bare booleans, or None if that exceeds the size limits."""
    clauses = _convert_to_dnf(until.text, until.root)
    if clauses is None or sum(map(len, clauses)) > MAX_TERMS:
        return None
    return " || ".join(" && ".join(clause) for clause in clauses)


def _convert_to_dnf(text: str, term: Term) -> list[list[str]] | None:
    """Return the disjunctive normal form of `term`, or None if it has more than `_MAX_CLAUSES` clauses."""
    if isinstance(term, Comparison) and term.literal is None:
        return [[f"{term.signal}==true"]]
    if not isinstance(term, Group):
        return [[text[term.start : term.end]]]
    clauses: list[list[str]] = []
    for clause in term.clauses:
        products: list[list[str]] = [[]]
        for child in clause:
            factors = _convert_to_dnf(text, child)
            if factors is None or len(clauses) + len(products) * len(factors) > _MAX_CLAUSES:
                return None
            products = [product + factor for product in products for factor in factors]
        clauses += products
    return clauses


def correct_term(until: Until, term: InvalidTerm) -> str | None:
    """Return the intended form of `term` in the daemon's syntax, or None if it is not evident."""
    text = until.text[term.start : term.end]
    if len(text) > _MAX_TERM_LENGTH:
        return None
    for pattern, replacement in _SUBSTITUTIONS:
        text = re.sub(pattern, replacement, text)
    try:
        corrected = parse_until(_correct_signal(text))
    except LimitError:
        return None
    if corrected.invalid_terms or any(comparison.literal == "" for comparison in corrected.comparisons):
        return None
    return corrected.text if corrected.is_accepted else flatten_condition(corrected)


def _correct_signal(text: str) -> str:
    """Move the signal of the comparison `text` to the left, as in `3 <= iterations`, or correct its spelling."""
    operator = OPERATOR.search(text)
    left = text[: operator.start() if operator else None].strip()
    if operator and (right := text[operator.end() :].strip()) in SIGNALS:
        return f"{right} {_MIRRORED_OPERATORS[operator[0]]} {left}"
    if not re.fullmatch(r"[\w.-]+", left) or left in VERSION_DEPENDENT_SIGNALS:
        return text
    signal = next((signal for signal in SIGNALS if signal.endswith(f".{left}")), None) or find_closest_match(
        left, SIGNALS, 0.8
    )
    return text.replace(left, signal, 1) if signal else text


def get_general_help(until: Until, term: InvalidTerm) -> str:
    """Return the help for a `term` that `correct_term` cannot correct."""
    error_text = until.text[slice(*term.error_range)]
    if error_text in ("(", ")"):
        return "remove it: '&&' binds tighter than '||', so no parentheses are needed"
    if error_text in VERSION_DEPENDENT_SIGNALS:
        return "only daemons with the atom 'a11y-audit' have this signal; use another, or ignore this finding"
    if "," in error_text:
        return "join comparisons with '||' or '&&', and write a fraction with a decimal point"
    if term.error_range[0] > term.start:
        return "write a comparison such as 'critique.score>=4' or 'preview.ok==true'"
    return f"compare a signal with a value, as in 'critique.score>=4'; the signals are {format_list(SIGNALS)}"
