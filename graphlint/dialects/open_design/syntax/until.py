"""The parser of `until` conditions.

    condition = clause {"||" clause}
    clause    = term {"&&" term}
    term      = "(" condition ")" | signal operator literal | boolean-signal

The daemon accepts less: parentheses may enclose only one comparison, and a boolean signal needs an operator. This
parser also reads those forms, and continues after an invalid term, so that such a loop can still be analyzed.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from graphlint.source import MAX_DEPTH, quote_value

from .signals import BOOLEAN_SIGNALS, PROTOTYPE_NAMES, SIGNALS

# Far above real use. The cost of a truth table is quadratic in the number of terms.
MAX_TERMS = 256
MAX_LENGTH = 250_000

OPERATOR = re.compile(r"==|!=|>=|<=|>|<")
_OPERATOR_CHARACTERS = re.compile(r"[=!<>]+")
_PUNCTUATION = re.compile(r"\|\||&&|[()]")
# The characters that JavaScript's `trim` removes, which differ from those of Python's `strip`.
_WHITESPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_DECIMAL = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
_PREFIXED_INTEGER = re.compile(r"0(?:[xX][0-9a-fA-F]++|[oO][0-7]++|[bB][01]++)")
_MISSING_COMPARISON = "expected a comparison"


class Comparison(NamedTuple):
    start: int
    end: int
    signal: str
    operator: str
    value: float | bool
    literal: str | None  # as written: "" if the number is missing, and None for a bare boolean


class InvalidTerm(NamedTuple):
    start: int
    end: int
    error_range: tuple[int, int]
    reason: str


class Group(NamedTuple):
    """A disjunction of `clauses`, each a conjunction of terms."""

    start: int
    end: int
    clauses: tuple[Clause, ...]


type Term = Comparison | InvalidTerm | Group
type Clause = tuple[Term, ...]


class LimitError(Exception):
    def __init__(self, start: int, end: int, message: str) -> None:
        super().__init__(message)
        self.start, self.end = start, end


class Until:
    """A parsed condition. Positions are offsets into `text`, and `is_accepted` is the daemon's result."""

    def __init__(self, text: str, root: Group) -> None:
        self.text = text
        self.root = root
        terms = list(_walk_terms(root))[1:]
        self.comparisons = [term for term in terms if isinstance(term, Comparison)]
        self.invalid_terms = [term for term in terms if isinstance(term, InvalidTerm)]
        self.groups = [term for term in terms if isinstance(term, Group)]
        self.bare_booleans = [term for term in self.comparisons if term.literal is None]
        self.is_accepted = not (self.invalid_terms or self.groups or self.bare_booleans)


def _walk_terms(root: Term) -> Iterator[Term]:
    """Yield `root` and its descendants in source order."""
    stack = [root]
    while stack:
        term = stack.pop()
        yield term
        if isinstance(term, Group):
            stack += [child for clause in term.clauses for child in clause][::-1]


def parse_until(text: str) -> Until:
    """Parse `text`. Raises `LimitError`; a syntax error becomes an `InvalidTerm`."""
    stack, separator_count = [_GroupBuilder(text, 0)], 0
    for token in _PUNCTUATION.finditer(text):
        builder, (start, end) = stack[-1], token.span()
        if token[0] == "(":
            if len(stack) > MAX_DEPTH:
                raise LimitError(start, end, f"this 'until' is nested more than {MAX_DEPTH} levels deep")
            stack.append(_GroupBuilder(text, end))
        elif token[0] != ")":
            separator_count += 1
            if separator_count == MAX_TERMS:
                raise LimitError(start, end, f"this 'until' has more than {MAX_TERMS} terms")
            builder.add_separator(start, end, ends_clause=token[0] == "||")
        elif len(stack) == 1:
            return _create_unbalanced(text, start, "this ')' has no matching '('")
        else:
            stack.pop()
            stack[-1].last_parenthesized = (builder.start - 1, end), builder.build_term(start, delimiter_width=1)
    if len(stack) > 1:
        return _create_unbalanced(text, stack[-1].start - 1, "this '(' is never closed")
    term = stack[0].build_term(len(text), delimiter_width=0)
    if isinstance(term, Group) and stack[0].has_separator:
        return Until(text, term)
    return _wrap_term(text, term)


def _wrap_term(text: str, term: Term) -> Until:
    return Until(text, Group(0, len(text), ((term,),)))


def _create_unbalanced(text: str, offset: int, reason: str) -> Until:
    return _wrap_term(text, InvalidTerm(0, len(text), (offset, offset + 1), reason))


class _GroupBuilder:
    """Splits the whole condition, or the text inside one pair of parentheses, into clauses and terms."""

    def __init__(self, text: str, start: int) -> None:
        self.text = text
        self.start = self.clause_start = self.term_start = start
        self.clauses: list[Clause] = []
        self.terms: list[Term] = []
        self.has_separator = False
        self.last_parenthesized: tuple[tuple[int, int], Term] | None = None  # its range, and its term

    def add_separator(self, start: int, end: int, ends_clause: bool) -> None:
        self.has_separator = True
        self._finish_term(start)
        if ends_clause:
            self._finish_clause(start)
            self.clause_start = end
        self.term_start = end

    def build_term(self, end: int, delimiter_width: int) -> Term:
        self._finish_term(end)
        self._finish_clause(end)
        term_range = self.start - delimiter_width, end + delimiter_width
        if not self.clauses:
            return InvalidTerm(*term_range, term_range, _MISSING_COMPARISON)
        return Group(*term_range, tuple(self.clauses)) if self.has_separator else self.clauses[0][0]

    def _finish_term(self, end: int) -> None:
        start, end = _trim_range(self.text, self.term_start, end)
        if self.last_parenthesized and self.last_parenthesized[0] == (start, end):
            self.terms.append(self.last_parenthesized[1])
        elif start < end:
            self.terms.append(_parse_comparison(self.text, start, end))

    def _finish_clause(self, end: int) -> None:
        # The daemon drops an empty clause, and refuses one that contains only `&&`.
        start, end = _trim_range(self.text, self.clause_start, end)
        if self.terms:
            self.clauses.append(tuple(self.terms))
        elif start < end:
            self.clauses.append((InvalidTerm(start, end, (start, end), _MISSING_COMPARISON),))
        self.terms = []


def _trim_range(text: str, start: int, end: int) -> tuple[int, int]:
    remainder = text[start:end].lstrip(_WHITESPACE)
    start = end - len(remainder)
    return start, start + len(remainder.rstrip(_WHITESPACE))


def _parse_comparison(text: str, start: int, end: int) -> Comparison | InvalidTerm:
    def create_error(error_range: tuple[int, int], reason: str) -> InvalidTerm:
        return InvalidTerm(start, end, error_range if error_range[0] < error_range[1] else (start, end), reason)

    match = _OPERATOR_CHARACTERS.search(text, start, end)
    if match is None:
        if text[start:end] in BOOLEAN_SIGNALS:
            return Comparison(start, end, text[start:end], "==", True, None)
        return create_error((start, end), f"{quote_value(text[start:end])} is not a comparison")
    if not OPERATOR.fullmatch(match[0]):
        return create_error(match.span(), f"{quote_value(match[0])} is not an operator")
    left, right = _trim_range(text, start, match.start()), _trim_range(text, match.end(), end)
    signal, operator, literal = text[slice(*left)], match[0], text[slice(*right)]
    if signal not in SIGNALS and signal not in PROTOTYPE_NAMES:
        return create_error(left, f"unknown signal {quote_value(signal)}" if signal else "the comparison has no signal")
    if signal in BOOLEAN_SIGNALS:
        if literal not in ("true", "false"):
            return create_error(
                right, f"{quote_value(signal)} must be compared with true or false, not {quote_value(literal)}"
            )
        if operator not in ("==", "!="):
            return create_error(match.span(), f"{quote_value(signal)} supports only '==' and '!='")
        return Comparison(start, end, signal, operator, literal == "true", literal)
    number = _parse_number(literal)
    if number is None:
        return create_error(right, f"{quote_value(signal)} must be compared with a number, not {quote_value(literal)}")
    return Comparison(start, end, signal, operator, number, literal)


def _parse_number(literal: str) -> float | None:
    """Return JavaScript's `Number(literal)`, or None if that is not finite."""
    if _PREFIXED_INTEGER.fullmatch(literal):
        literal = str(min(int(literal, 0), 10**309))
    if literal and not _DECIMAL.fullmatch(literal):
        return None
    number = float(literal or 0)
    return number if math.isfinite(number) else None
