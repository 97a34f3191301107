"""Keyword tests for text that no grammar accounts for. A cue is one of the patterns in `cue_patterns.py`.

A match never establishes a bound or a gate. These tests only weaken a verdict to `unknown`, so they over-approximate.

Compiling every pattern would take longer than checking a graph. So one Aho-Corasick search finds the keywords of all
cues in a text, and only the alternatives that have one of those keywords are compiled and searched.
"""

import re
from collections.abc import Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from graphlint.model.bit_masks import iterate_ascending

from .cue_patterns import PATTERNS
from .markers import has_marker

# The leading character class lets the search skip all other characters.
KEYWORD = re.compile(r"[A-Z%#-](?:(?<=[A-Z])(?<!\\.)[A-Z~'-]*|(?<=-)->|(?<=[%#]))")
# In UTF-8, each decimal digit starts with one of these bytes, and no Latin letter, dash or arrow does.
_DIGIT_LEAD_BYTES = bytes([*b"0123456789", *range(0xD9, 0xE2), *range(0xE3, 0xF1)])
_PREFIX_HYPHEN = re.compile(r"-(?:(?<=\bre-)|(?<=\bpre-))")
_NON_ASCII_SEPARATOR = re.compile(r"[^\x00-\x7f\w]")
_ASCII_SEPARATORS = bytes(code for code in range(128) if not chr(code).isalnum())
_SEPARATORS_TO_SPACES = bytes.maketrans(_ASCII_SEPARATORS, b" " * len(_ASCII_SEPARATORS))
_LABEL_PREFIX = r"""(?:(?:report|emit|return|output|answer|signal)\w*|always|condition|['"`])\W*"""


class CueIndex:
    """The alternatives of all cues. A set of them is a bit mask."""

    def __init__(self) -> None:
        self.alternatives: list[str] = []
        self.cue_masks: dict[str, int] = {}
        for name, pattern in PATTERNS.items():
            first_bit = 1 << len(self.alternatives)
            self.alternatives += pattern.split("||")
            self.cue_masks[name] = (1 << len(self.alternatives)) - first_bit
        # The mask of a keyword has the left parts of the alternatives in its low half, and the right parts above.
        parts = [alternative.partition("&&") for alternative in self.alternatives]
        keyword_masks: dict[str, int] = {}
        self._keywordless_mask = 0
        for index, part in enumerate([*(left for left, _, _ in parts), *(right for _, _, right in parts)]):
            keywords, bit = KEYWORD.findall(part), 1 << index
            for keyword in keywords:
                keyword_masks[keyword] = keyword_masks.get(keyword, 0) | bit
            if not keywords:
                self._keywordless_mask |= bit
        digit_masks = {bytes([byte]): keyword_masks["#"] for byte in _DIGIT_LEAD_BYTES}
        literals = [*"\n".join(keyword_masks).lower().replace("~", " ").encode().splitlines(), *digit_masks]
        self._keyword_masks = [*keyword_masks.values(), *digit_masks.values()]
        self._automaton = BytesAhoCorasick(literals, implementation=Implementation.ContiguousNFA)

    def find_candidates(self, lowercase: str) -> int:
        """Return the alternatives that may match `lowercase`."""
        mask, keyword_masks = self._keywordless_mask, self._keyword_masks
        for index, _, _ in self._automaton.find_matches_as_indexes(lowercase.encode(errors="replace"), True):
            mask |= keyword_masks[index]
        return mask & (mask >> len(self.alternatives))


CUE_INDEX = CueIndex()


@cache
def _list_indices(mask: int) -> tuple[int, ...]:
    """Return the indices of the bits of `mask`, in ascending order."""
    return tuple(iterate_ascending(mask))


@cache
def _compile_alternative(index: int) -> re.Pattern[str]:
    return re.compile(translate_pattern(CUE_INDEX.alternatives[index]))


def translate_pattern(source: str) -> str:
    """Return the regular expression for `source`, which is in the notation of `cue_patterns.py`."""
    lowercase = KEYWORD.sub(lambda keyword: keyword[0].lower(), source)
    return "".join(lowercase.split()).replace("~", " ").replace("#", r"\d").replace("&&", "").replace("||", "|")


class Prose:
    """Text in lower case, with its words and the cues that it may have. Both are computed on first use."""

    # `functools.cached_property` would cost more than most of the computations that it saves.
    _words: frozenset[str] | None = None
    _candidates = 0

    def __init__(self, text: str) -> None:
        self.lowercase = text.lower()

    @property
    def words(self) -> frozenset[str]:
        if self._words is None:
            self._words = split_words(self.lowercase)
        return self._words

    def may_have_cues(self, *names: str) -> bool:
        """Return False if, by its keywords alone, the text has none of the cues `names`."""
        return any(self._find_candidates() & CUE_INDEX.cue_masks[name] for name in names)

    def has_cue(self, name: str) -> bool:
        mask = self._find_candidates() & CUE_INDEX.cue_masks[name]
        return mask != 0 and any(_compile_alternative(index).search(self.lowercase) for index in _list_indices(mask))

    def remove_cue(self, name: str) -> Prose:
        """Return the text with a space in place of each match of the cue `name`."""
        mask = self._find_candidates() & CUE_INDEX.cue_masks[name]
        if not mask:
            return self
        text = self.lowercase
        matches = [match for index in _list_indices(mask) if (match := _compile_alternative(index).search(text))]
        return Prose(" ".join(_split_at_matches(text, matches))) if matches else self

    def mentions_label(self, label: str) -> bool:
        """Return whether the text has `label`, quoted or after a word of reporting. Punctuation in it is ignored."""
        words = " ".join(_replace_separators(label.lower()).split())
        text = self.lowercase
        if words.partition(" ")[0] not in text:
            return False
        suffixes = (text[match.end() : match.end() + len(label) + 20] for match in re.finditer(_LABEL_PREFIX, text))
        return any(f"{re.sub(r'[\W_]+', ' ', suffix)} ".startswith(f"{words} ") for suffix in suffixes)

    def _find_candidates(self) -> int:
        if not self._candidates:
            self._candidates = CUE_INDEX.find_candidates(self.lowercase)
        return self._candidates


def _split_at_matches(text: str, matches: list[re.Match[str]]) -> Iterator[str]:
    """Split `text` as the alternation of some patterns would. `matches` has the first match of each, in order."""
    position = 0
    while matches:
        leftmost = min(matches, key=re.Match.start)
        yield text[position : leftmost.start()]
        position = leftmost.end()
        next_matches = [match if match.start() >= position else match.re.search(text, position) for match in matches]
        matches = list(filter(None, next_matches))
    yield text[position:]


def split_words(lowercase: str) -> frozenset[str]:
    """Return the words of `lowercase`. "re-entry" is "reentry", and "don't" is "don" and "t"."""
    if "re-" in lowercase:
        lowercase = _PREFIX_HYPHEN.sub("", lowercase)
    return frozenset(_replace_separators(lowercase).split())


def _replace_separators(text: str) -> str:
    """Return `text` with a space in place of each character that is not alphanumeric."""
    if not text.isascii():
        text = _NON_ASCII_SEPARATOR.sub(" ", text)
    # `bytes.translate` is several times faster than `str.translate` or a pattern.
    return text.encode().translate(_SEPARATORS_TO_SPACES).decode()


def may_state_bound(text: Prose) -> bool:
    """Return whether `text` has a count that could be one of iterations, or is not in English."""
    text = text.remove_cue("measurement")
    if text.has_cue("count") or text.has_cue("other_language"):
        return True
    return text.has_cue("weak_count") and text.has_cue("repetition")


def may_ask_person(text: Prose) -> bool:
    """Return whether `text` has a gate marker, or mentions an interaction with a person and does not forbid it."""
    return has_marker(text.lowercase) or text.remove_cue("prohibition").has_cue("interaction")
