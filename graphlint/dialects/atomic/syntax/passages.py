"""Passages: the constraint entries and task paragraphs that a grammar must account for as a whole."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from graphlint.source import Place

from .cues import Prose
from .tokens import NUMERAL_KINDS, EdgeKey, Token, find_edges, tokenize

_DIGIT = re.compile("[0-9]")
_NUMERAL_WORDS = frozenset({*NUMERAL_KINDS, "single"})
_PARAGRAPH = re.compile(r"(?:[^\n]++|\n(?![ \t\r]*\n))++")
_LIST_MARKER = r"(?:[-*+]|\#+|\d{1,3}[.)])[ \t]"
_SENTENCE_START = re.compile(rf"\s*(?:{_LIST_MARKER}\s*)?")
_LIST_CONTINUATION = rf"\n*(?:[ \t]|{_LIST_MARKER})"
# The leading character class lets the search skip all other characters.
_SENTENCE_END = re.compile(
    rf"""[.;!?\u3002\n](?:
      (?<=[.;!])(?<!\b(?ai:max|e\.g|i\.e).)[)"'*]*(?=\s|\Z) | (?<=\?)["'*]*(?=\s++(?!\()|\Z) | (?<=\u3002)
    | (?<=\n)(?=[ \t]*(?:{_LIST_MARKER}|\**(?ai:interview|confirm|direct[ ]end|output[ ]contract|loop[ ]bound):)) )
    """,
    re.VERBOSE,
)
_FINAL_COLON = re.compile(r":[^\w:]*+\Z")
_MARKDOWN_HEADING = r"(?m)^[ \t]*(#+)[ \t].*"
# A paragraph of one short line that is not a sentence: plain, emphasized, underlined or an XML tag.
_PLAIN_HEADING = re.compile(r"\s*([*_<\[]*\w(?:[^\n:.;?!]{0,39}[^\n:.;?! \t])?+)[ \t]*+(?:\n[ \t]*[-=]{3,}\s*)?")
_PLAIN_HEADING_LEVEL = 7  # below every Markdown heading


class Sentence(Prose):
    """The range from `start` to `end` of the string at `string_place`."""

    _tokens: list[Token] | None = None
    _quoted_edges: Mapping[EdgeKey, Place] | None = None

    def __init__(self, string_place: Place, start: int, end: int, phase_ids: Container[str]) -> None:
        self.string_place, self.start, self.end = string_place, start, end
        self.phase_ids = phase_ids
        self.text = " ".join(string_place.value[start:end].split())
        self.lowercase = self.text.lower()

    @property
    def place(self) -> Place:
        return self.string_place.part(self.start, self.end)

    @property
    def has_numeral(self) -> bool:
        return _DIGIT.search(self.text) is not None or not self.words.isdisjoint(_NUMERAL_WORDS)

    @property
    def tokens(self) -> list[Token]:
        if self._tokens is None:
            self._tokens = tokenize(self.string_place.value, self.start, self.end, self.phase_ids)
        return self._tokens

    @property
    def quoted_edges(self) -> Mapping[EdgeKey, Place]:
        if "-->" not in self.text:
            return {}
        if self._quoted_edges is None:
            tokens = find_edges(self.string_place.value, self.start, self.end, self.phase_ids)
            self._quoted_edges = {token.edge: self.locate_token(token) for token in tokens if token.edge}
        return self._quoted_edges

    def locate_token(self, token: Token) -> Place:
        return self.string_place.part(*token.span)


class Passage(Sentence):
    """A constraint entry or a paragraph. `headings` are the earlier sentences whose scope includes it."""

    headings: Sequence[Sentence] = ()
    is_code = False  # it contains a code fence or lies inside one
    previous: Passage | None = None
    next: Passage | None = None
    _sentences: list[Sentence] | None = None

    def find_qualifiers(self) -> Iterator[Sentence]:
        """Yield the adjacent sentences of other passages that do not stand alone, and so may restrict this one."""
        if self.previous and _is_fragment(self.previous):
            yield self.previous
        for sentence in self.next.sentences[:1] if self.next else ():
            if _depends_on_previous(sentence, is_paragraph=sentence.string_place is self.string_place):
                yield sentence

    def find_markdown_headings(self) -> Iterable[re.Match[str]]:
        if "#" not in self.text:
            return ()
        return re.compile(_MARKDOWN_HEADING).finditer(self.string_place.value, self.start, self.end)

    @property
    def sentences(self) -> list[Sentence]:
        if self._sentences is None:
            self._sentences = self._split_sentences()
        return self._sentences

    def _split_sentences(self) -> list[Sentence]:
        text = self.string_place.value
        boundaries = *_SENTENCE_END.finditer(text, self.start, self.end), *self.find_markdown_headings()
        sentences, start = [], self.start
        for end in sorted({self.end, *map(re.Match.end, boundaries)}):
            prefix = _SENTENCE_START.match(text, start, self.end)
            start = prefix.end() if prefix else start
            if body := text[start:end].rstrip():
                sentences.append(Sentence(self.string_place, start, start + len(body), self.phase_ids))
            if start < end:
                start = end
        return sentences


def split_constraints(entries: Sequence[Place], phase_ids: Container[str]) -> list[Passage]:
    """Return one passage for each of `entries`. An entry that refers forward is a heading of the later ones."""
    passages = [Passage(entry, 0, len(entry.value), phase_ids) for entry in entries]
    headings: Sequence[Sentence] = ()
    for passage in passages:
        passage.headings = headings
        headings = _find_lead_in(passage) or headings
    return _link_passages(passages)


def split_paragraphs(task: Place, phase_ids: Container[str]) -> list[Passage]:
    """Return the paragraphs of `task`, each with the headings and the lead-in above it."""
    passages: list[Passage] = []
    sections: dict[int, Sentence] = {}  # by heading level
    lead_in: Sequence[Sentence] = ()
    fence_count = 0
    for match in _PARAGRAPH.finditer(task.text or ""):
        passage = Passage(task, *match.span(), phase_ids)
        # A lead-in governs the next paragraph, and every list item or indented paragraph after it.
        if lead_in and lead_in[0].end <= passages[-1].start and not re.match(_LIST_CONTINUATION, match[0]):
            lead_in = ()
        if sections or lead_in:
            passage.headings = list(dict.fromkeys([*sections.values(), *lead_in]))
        own_fence_count = match[0].count("```") + match[0].count("~~~")
        passage.is_code = fence_count % 2 == 1 or own_fence_count > 0
        fence_count += own_fence_count
        for heading in passage.find_markdown_headings():
            level = len(heading[1])
            sections = {outer_level: title for outer_level, title in sections.items() if outer_level < level}
            sections[level] = Sentence(task, heading.end(1), heading.end(), phase_ids)
        plain_heading = _PLAIN_HEADING.fullmatch(task.value, *match.span())
        if plain_heading and not re.match(_LIST_CONTINUATION, match[0]):
            sections[_PLAIN_HEADING_LEVEL] = Sentence(task, *plain_heading.span(1), phase_ids)
        lead_in = _find_lead_in(passage) or lead_in
        # Nothing marks the end of the scope of a condition, so it lasts until the next heading.
        if lead_in and lead_in[0].start >= passage.start and lead_in[0].has_cue("conditional"):
            sections[_PLAIN_HEADING_LEVEL] = lead_in[0]
        passages.append(passage)
    return _link_passages(passages)


def _depends_on_previous(sentence: Sentence, is_paragraph: bool) -> bool:
    """Return whether `sentence`, the first of its passage, may continue the passage before it.

    Constraints are separate rules. Paragraphs are one text, in which only a new instruction changes the subject.
    """
    if sentence.has_cue("continuation") or (_is_fragment(sentence) and ":" not in sentence.text):
        return True
    is_new_instruction = sentence.has_cue("instruction") and not sentence.has_cue("shared_subject")
    return is_paragraph and not is_new_instruction and not sentence.lowercase.startswith("output contract:")


def _is_fragment(sentence: Sentence) -> bool:
    """Return whether `sentence` is a condition with no main clause, which can only qualify a neighbouring passage."""
    return sentence.has_cue("short_condition") and not sentence.has_cue("instruction_verb")


def _link_passages(passages: list[Passage]) -> list[Passage]:
    for first, second in pairwise(passages):
        first.next, second.previous = second, first
    return passages


def _find_lead_in(passage: Passage) -> Sequence[Sentence]:
    """Return the last sentence of `passage` if it introduces what follows."""
    return list(filter(_refers_forward, passage.sentences[-1:])) if _refers_forward(passage) else ()


def _refers_forward(sentence: Sentence) -> bool:
    text = sentence.lowercase
    has_keyword = "follow" in text or "below" in text or "next" in text
    return _FINAL_COLON.search(text) is not None or (has_keyword and sentence.has_cue("forward_reference"))
