"""Tokenizer for the English of constraints and tasks."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Literal

type EdgeKey = tuple[str, str | None, str]  # source, label, target
type TokenKind = Literal["word", "number", "repetition", "ordinal", "edge", "separator", "symbol"]

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_NUMERALS: Mapping[TokenKind, Mapping[str, int]] = {
    "number": {word: value for value, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    "ordinal": {word: value for value, word in enumerate(_ORDINALS.split(), 1)},
    "repetition": {"once": 1, "twice": 2, "thrice": 3},
}
NUMERAL_KINDS = {word: kind for kind, values in _NUMERALS.items() for word in values}
_SYNONYMS = frozendict({"\u2264": "<=", "\u2265": ">=", "==": "=", "->": "to", "\u2192": "to", "&": "and"})
_CLITICS = frozendict(s="'s", ve="have", re="are", d="would")
_CONTRACTIONS = frozendict({"cannot": "can", "can't": "can", "won't": "will", "shan't": "shall"})
_SEPARATOR_SYMBOLS = ".\u2013\u2014"
_IGNORED_SYMBOLS = "*_'\"`\u2018\u2019\u201c\u201d"
_SPECIAL_WORDS = frozenset({*NUMERAL_KINDS, "cannot"})

# `plain` is the common case of `word`, placed first because no other alternative can match there. Unicode case
# folding, and large classes with characters past U+00FF, would make the pattern several times slower to compile.
_TOKEN = r"""(?x)\s*+(?:
      (?P<plain>[a-zA-Z]++)(?=\s[^-\s]|[,;:)]|\Z)
    | (?P<punctuation>[,:;!()\[\]|])
    | (?<![\w./-])(?=[\w./-]++(?:\s++--)?>)
      (?P<source>[\w./-]{1,200}?)\s*-->\s*(?:\|(?P<label>[^|\n]*)\|)?\s*(?P<target>[\w./-]+)
    | (?P<negation>(?ai:cannot|[a-z]{1,6}n['\u2019]t))\b
    | (?P<clitic>(?<=[\w`])['\u2019](?ai:s|ve|re|d)\b)
    | (?P<ordinal>[0-9]{1,9})(?ai:st|nd|rd|th)\b
    | (?P<number>[0-9]{1,18}(?:[,_][0-9]{3}){0,5})(?![0-9a-wyzA-WYZ]|[.,][0-9])
    | (?P<word>(?:[rR][eE]-(?=[a-zA-Z]))?[^\W_]+(?:\.(?!(?ai:retry))[^\W_]+)*)
    | (?P<ignored>(?<=\w)[-_/](?=[^\W\d])|(?<=[a-zA-Z])[-_](?=\d))
    | (?P<dash>-+(?![\d>])|(?<=\d)-)
    | (?P<symbol>[<>=]=?|->|\S)
    | \Z)"""


class Token:
    """`text` is normalized to lower case; `span` has its offsets into the original string."""

    __slots__ = ("edge", "kind", "span", "text", "value")

    def __init__(self, kind: TokenKind, text: str, span: tuple[int, int], value: int = 0) -> None:
        self.kind = kind
        self.text = text
        self.span = span
        self.value = value
        self.edge: EdgeKey | None = None


def tokenize(text: str, start: int, end: int, phase_ids: Container[str] = ()) -> list[Token]:
    """Return the tokens of `text[start:end]`. Quotes, emphasis and the hyphens of compounds yield none."""
    tokens: list[Token] = []
    for match in re.compile(_TOKEN).finditer(text, start, end):
        group = match.lastgroup
        if group is None or group == "ignored":
            continue
        spelling = match[group].lower()
        if group == "plain" and spelling not in _SPECIAL_WORDS:
            tokens.append(Token("word", spelling, match.span(group)))
        elif group == "word" and spelling not in NUMERAL_KINDS:
            tokens.append(Token("word", spelling.replace("-", ""), match.span(group)))
        elif group == "target":
            tokens.append(_convert_edge(match, phase_ids))
        elif group in ("punctuation", "dash") or spelling in _SEPARATOR_SYMBOLS:
            tokens.append(Token("separator", spelling.replace("\u2013", "-"), match.span(group)))
        elif group == "symbol":
            if spelling not in _IGNORED_SYMBOLS:
                tokens.append(Token("symbol", _SYNONYMS.get(spelling, spelling), match.span(group)))
        elif group == "negation" or spelling == "cannot":
            spelling = spelling.replace("\u2019", "'")
            verb = _CONTRACTIONS.get(spelling, spelling[:-3])
            tokens += Token("word", verb, match.span(group)), Token("word", "not", match.span(group))
        elif group == "clitic":
            tokens.append(Token("symbol", _CLITICS[spelling[1:]], match.span(group)))
        else:
            _append_numeral(tokens, _convert_numeral(match, group))
    return tokens


def find_edges(text: str, start: int, end: int, phase_ids: Container[str]) -> Iterator[Token]:
    """Yield the edges among the tokens of `text[start:end]`, without scanning the text around them."""
    first_arrow, last_arrow = text.find("-->", start, end), text.rfind("-->", start, end)
    if first_arrow < 0:
        return
    # Only an edge contains white space, so a token starts after the last space before the first edge.
    source_end = start + len(text[start:first_arrow].rstrip())
    for match in re.compile(_TOKEN).finditer(text, max(start, text.rfind(" ", start, source_end)), end):
        if match.lastgroup == "target":
            yield _convert_edge(match, phase_ids)
        if match.end() > last_arrow:
            break


def split_name(name: str) -> tuple[str, ...]:
    """Return the token texts that spell the phase id or label `name`."""
    return tuple([token.text for token in tokenize(name, 0, len(name))])


def _continues_numeral(previous: Token, token: Token) -> bool:
    return token.kind == "number" and token.text.isalpha() and token.value < 10 and previous.text in _TENS.split()


def _repeats_numeral(previous: Sequence[Token], token: Token) -> bool:
    """Return whether `token` is the digit in "two (2)"."""
    if token.kind != "number" or len(previous) < 2 or previous[1].text != "(":
        return False
    return previous[0].kind == "number" and previous[0].value == token.value


def _append_numeral(tokens: list[Token], numeral: Token) -> None:
    if tokens and _continues_numeral(tokens[-1], numeral):
        tokens[-1].span = tokens[-1].span[0], numeral.span[1]
        tokens[-1].value += numeral.value
    elif not _repeats_numeral(tokens[-2:], numeral):
        tokens.append(numeral)


def _convert_numeral(match: re.Match[str], group: str) -> Token:
    start, end = span = match.start(group), match.end()
    text = match.string[start:end].lower()
    if kind := NUMERAL_KINDS.get(text):
        return Token(kind, text, span, _NUMERALS[kind][text])
    return Token("ordinal" if group == "ordinal" else "number", text, span, int(match[group].replace(",", "")))


def _convert_edge(match: re.Match[str], phase_ids: Container[str]) -> Token:
    # The characters of an id include the full stop that ends a sentence.
    target = match["target"] if match["target"] in phase_ids else match["target"].rstrip(".-/")
    token = Token("edge", "-->", (match.start("source"), match.start("target") + len(target)))
    token.edge = match["source"], match["label"] or None, target
    return token
