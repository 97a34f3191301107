"""Recognizing the passages that bound a loop, and the sentences that may override a bound."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from graphlint.model import Routing
from graphlint.source import Place

from .overrides import may_weaken_bound
from .passages import Passage, Sentence
from .tokens import EdgeKey, split_name
lazy from .grammar import NameIndex, Tags, load_grammar

# Larger input is rejected without parsing, so the cost of a passage is bounded.
_MAX_SENTENCES = 24
_MAX_CANDIDATE_EDGES = 12

_CANONICAL_BOUND = re.compile(r"loop bound: (\S+) -->\|([^|]+)\| (\S+) at most (([0-9]{1,18}) rounds?)")
_FAILURE_VERBS = ("fail", "reject")
_FAILURE_STEMS = ("fail", "reject", "revis", "rework", "redo", "retry", "changes", "needs", "fix")


class BoundStatement:
    """A sentence that closes `edge` once the counter of phase `counter` has reached `limit`."""

    def __init__(
        self, edge: EdgeKey, counter: str, limit: int, sentence: Sentence, count_place: Place, has_precedence: bool
    ) -> None:
        self.edge, self.counter, self.limit = edge, counter, limit
        self.sentence, self.count_place, self.has_precedence = sentence, count_place, has_precedence


class _Derivation:
    def __init__(self, sentence: Sentence, tags: Tags) -> None:
        self.sentence, self.tags = sentence, tags
        self.tag_names = {name for name, _ in tags}

    def list_indices(self, tag_name: str) -> list[int]:
        return sorted(index for name, index in self.tags if name == tag_name)

    @property
    def limit(self) -> int:
        """The limit that the sentence states. "2 or 3" states the larger number, and "single" states 1."""
        tokens = self.sentence.tokens
        values = [0]
        for index in self.list_indices("count"):
            values.append(1 if tokens[index].text == "single" else tokens[index].value)
        return max(0, max(values) + ("plus" in self.tag_names) - ("minus" in self.tag_names))


class BoundRecognizer:
    """Applies bounds.grammar to the passages of one graph."""

    def __init__(self, routing: Routing) -> None:
        self._routing = routing
        self._edge_names: dict[EdgeKey, NameIndex] = {}

    @cached_property
    def _phases_by_spelling(self) -> Mapping[tuple[str, ...], str]:
        return {split_name(phase_id): phase_id for phase_id in self._routing.defaults}

    @cached_property
    def _phase_names(self) -> NameIndex:
        return NameIndex({"PHASE": self._phases_by_spelling})

    def parse_passage(self, passage: Passage, edges: Collection[EdgeKey], is_constraint: bool) -> list[BoundStatement]:
        """Return the bounds of `passage`, or none unless the grammar accounts for all its sentences and headings.

        `edges` are the candidates if the passage quotes no edge. It must then fit exactly one of them.
        """
        if not passage.headings and (statement := _parse_canonical_bound(passage)):
            return [statement]
        candidates = passage.quoted_edges or edges
        if not candidates or not is_parsable(passage):
            return []
        sentences = [
            *passage.headings,
            *(clause for sentence in passage.sentences for clause in _split_clauses(sentence)),
        ]
        if len(candidates) > _MAX_CANDIDATE_EDGES or len(sentences) > _MAX_SENTENCES:
            return []
        table = {edge: row for edge in candidates if (row := self._derive_sentences(sentences, edge))}
        # A sentence that quotes an edge and bounds it is accounted for, whichever edge is under consideration.
        quoted_bounds = {
            derivation.sentence
            for edge, derivations in table.items()
            for derivation in derivations
            if derivation and "bound" in derivation.tag_names and edge in derivation.sentence.quoted_edges
        }
        statements: list[BoundStatement] = []
        for edge, derivations in table.items():
            pairs = zip(sentences, derivations, strict=True)
            if all(derivation or sentence in quoted_bounds for sentence, derivation in pairs):
                statements += self._build_statements(edge, list(filter(None, derivations)), is_constraint)
        is_ambiguous = len({statement.edge for statement in statements}) > 1
        if is_ambiguous and any(statement.sentence not in quoted_bounds for statement in statements):
            return []
        return statements

    def may_override(self, sentence: Sentence, edge: EdgeKey, limit: int) -> bool:
        """Return whether `sentence`, which is part of no accepted bound, may weaken a bound of `limit` on `edge`."""
        if sentence.quoted_edges and edge not in sentence.quoted_edges:
            return False
        label = edge[1] or ""
        if find_round_count(sentence, minimum=limit + 1):
            text = sentence.remove_cue("deference")
            if sentence.quoted_edges or text.mentions_label(label) or text.has_cue("loop_reference"):
                return True
        if not may_weaken_bound(sentence, label):
            return False
        # A description of work has open slots, in which a word such as "budget" could denote the bound.
        derivation = self._derive_tokens(sentence, edge)
        return derivation is None or "work" in derivation.tag_names or derivation.limit > limit

    def accounts_for(self, sentence: Sentence, edge: EdgeKey) -> bool:
        return self._derive_tokens(sentence, edge) is not None

    def _derive_sentences(self, sentences: Sequence[Sentence], edge: EdgeKey) -> list[_Derivation | None]:
        """Return the derivation of each of `sentences`, or nothing once one of them rules out a bound on `edge`."""
        derivations = []
        needs_every_row = any(sentence.quoted_edges for sentence in sentences)
        for sentence in sentences:
            derivations.append(self._derive_tokens(sentence, edge))
            if derivations[-1] is None and not needs_every_row:
                return []
        return derivations

    def _derive_tokens(self, sentence: Sentence, edge: EdgeKey) -> _Derivation | None:
        """Return the derivation of `sentence` for `edge` with the largest limit, and then with the most tags."""
        if edge not in self._edge_names:
            self._edge_names[edge] = self._build_edge_names(edge)
        names = self._edge_names[edge], self._phase_names
        terminals = {other: _list_edge_terminals(other, edge) for other in sentence.quoted_edges}
        tag_sets = load_grammar("bounds").derive_sentence("sentence", sentence.tokens, names, terminals)
        return max((_Derivation(sentence, tags) for tags in tag_sets), key=_rank_derivation, default=None)

    def _build_edge_names(self, edge: EdgeKey) -> NameIndex:
        source, label, target = edge
        exits = {name: phase for name, phase in self._routing.labelled.get(source, {}).items() if name != label}
        next_phases = {*exits.values(), *self._routing.defaults.get(source, ())} - {source, target}
        source_words, label_words = split_name(source), split_name(label or "")
        source_noun = "".join(source_words[-1:])
        names: dict[str, Collection[tuple[str, ...]]] = {
            "SOURCE": {source_words, (source_noun,), (f"{source_noun}er",)},
            "TARGET": {split_name(target)},
            "LABEL": {label_words},
            "FAILURE": _inflect_label(label or "", exits),
            "EXIT": {split_name(name) for name in (*exits, "pass")} - {label_words},
            "NEXT": {split_name(phase) for phase in next_phases},
            "REVIEWS": {("reviews",)} if source_noun == "review" else set(),
        }
        return NameIndex(names)

    def _build_statements(
        self, edge: EdgeKey, derivations: Sequence[_Derivation], is_constraint: bool
    ) -> Iterator[BoundStatement]:
        limits = [derivation for derivation in derivations if "bound" in derivation.tag_names]
        counters = {counter for derivation in derivations for counter in self._find_counters(derivation, edge)}
        if not limits or len(counters) > 1 or not _identifies_edge(derivations, edge, is_constraint):
            return
        # After the limit, an instruction to report the label may say what to do once the count is used up.
        if any("instruction" in later.tag_names for later in derivations[derivations.index(limits[0]) :]):
            return
        # "Do not report fail in the first round" says nothing of the later ones.
        if any("point" in derivation.tag_names and derivation.limit < 2 for derivation in limits):
            return
        counter = next(iter(counters), edge[2])
        has_precedence = any("precedence" in derivation.tag_names for derivation in derivations)
        # "At most twice; the third review must pass" states one limit in two ways, and the larger reading is sound.
        max_limit = max(derivation.limit for derivation in limits)
        for derivation in limits:
            if derivation.limit == max_limit - 1:
                continue
            sentence = derivation.sentence
            count_place = sentence.locate_token(sentence.tokens[derivation.list_indices("count")[0]])
            yield BoundStatement(edge, counter, derivation.limit, sentence, count_place, has_precedence)

    def _find_counters(self, derivation: _Derivation, edge: EdgeKey) -> Iterator[str]:
        if "own" in derivation.tag_names:
            yield edge[0]
        texts = tuple(token.text for token in derivation.sentence.tokens)
        for index in derivation.list_indices("counter"):
            end = max(end for _, start, end in self._phase_names.find_names(texts) if start == index)
            yield self._phases_by_spelling[texts[index:end]]


def is_parsable(passage: Passage) -> bool:
    """Return False if no edge makes `passage` a bound."""
    return not passage.is_code and passage.has_numeral and len(passage.sentences) <= _MAX_SENTENCES


def find_round_count(sentence: Sentence, minimum: int = 1) -> int | None:
    """Return the largest number of `sentence` that may count iterations, unless it is less than `minimum`."""
    numerals = [token for token in sentence.tokens if token.value >= minimum] if sentence.has_numeral else []
    if not numerals:
        return None
    text = sentence.remove_cue("measurement")
    if not text.has_cue("limit") and not text.has_cue("other_language"):
        return None
    words = set(split_name(text.lowercase))
    return max((token.value for token in numerals if token.text in words), default=None)


def _parse_canonical_bound(passage: Passage) -> BoundStatement | None:
    """Recognize the recommended form without loading the grammar, which also derives it."""
    match = _CANONICAL_BOUND.fullmatch(passage.string_place.value, passage.start, passage.end)
    if match is None or passage.is_code:
        return None
    count_place = passage.string_place.part(*match.span(4))
    return BoundStatement((match[1], match[2], match[3]), match[3], int(match[5]), passage, count_place, False)


def _list_edge_terminals(quoted_edge: EdgeKey, edge: EdgeKey) -> frozenset[str]:
    """Return the terminals that match `quoted_edge` in a sentence that is derived for `edge`."""
    if quoted_edge == edge:
        return frozenset({"EDGE"})
    return frozenset({"OTHER_EDGE", "EXIT_EDGE"} if quoted_edge[0] == edge[0] else {"OTHER_EDGE"})


def _rank_derivation(derivation: _Derivation) -> tuple[int, int, list[tuple[str, int]]]:
    return derivation.limit, len(derivation.tag_names), sorted(derivation.tags)


def _split_clauses(sentence: Sentence) -> list[Sentence]:
    """Split `sentence` before each quoted edge that has a count of its own, as has the text before it."""
    if len(sentence.quoted_edges) < 2:
        return [sentence]
    tokens = sentence.tokens
    count_indices = [index for index, token in enumerate(tokens) if token.kind in ("number", "repetition")]
    clauses, start = [], sentence.start
    for previous_count, next_count in pairwise(count_indices):
        for index in range(previous_count, next_count):
            if tokens[index].edge:
                end, _ = tokens[index - 1].span if tokens[index - 1].text == "and" else tokens[index].span
                clauses.append(Sentence(sentence.string_place, start, end, sentence.phase_ids))
                start, _ = tokens[index].span
                break
    return [*clauses, Sentence(sentence.string_place, start, sentence.end, sentence.phase_ids)]


def _identifies_edge(derivations: Sequence[_Derivation], edge: EdgeKey, is_constraint: bool) -> bool:
    """Return whether the count is one of traversals of `edge`, and not of retries inside a phase."""
    is_standalone = is_constraint and not any("work" in derivation.tag_names for derivation in derivations)
    tags = {
        name for derivation in derivations if "instruction" not in derivation.tag_names for name in derivation.tag_names
    }
    if "explicit" in tags:
        return True
    if "execution" in tags:
        return False
    if "exit" in tags:
        return is_standalone or not tags.isdisjoint(("qualified", "implicit", "failure"))
    if is_standalone:
        return not tags.isdisjoint(("qualified", "implicit"))
    # In "run the review loop 3 times ... report fail", the loop is inside the phase.
    last_sentence = derivations[-1].sentence
    remaining_text = last_sentence.string_place.value[last_sentence.end :]
    return "qualified" in tags and (edge[1] or "").lower() not in remaining_text.lower()


def _is_failure_label(label: str) -> bool:
    return any(stem in label.lower() for stem in _FAILURE_STEMS)


def _inflect_label(label: str, other_labels: Collection[str]) -> set[tuple[str, ...]]:
    """Return the forms of `label`, with those of "fail" and "reject" if no other label could be meant by them."""
    stems = [split_name(label)]
    if _is_failure_label(label) and not any(map(_is_failure_label, other_labels)):
        stems += [(verb,) for verb in _FAILURE_VERBS]
    suffixes = ("", "s", "d", "ed", "ure", "ures", "ion", "ions")
    return {(*stem[:-1], stem[-1] + suffix) for stem in stems if stem for suffix in suffixes}
