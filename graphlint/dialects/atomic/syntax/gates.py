"""Recognizing the sentence of a task that asks a person every time."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from .grammar import NameIndex, load_grammar
from .markers import has_marker
from .overrides import may_waive_gate
from .passages import Passage, Sentence
from .tokens import split_name

# Past this many sentences that may waive a question, the next one is taken to.
_MAX_WAIVER_CANDIDATES = 200


class ConstraintCandidates:
    """The sentences of the constraints that may affect a gate. They are found once for all the phases of a graph."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages

    @cached_property
    def waivers(self) -> Sequence[Sentence]:
        return list(_find_waiver_candidates(self._passages, None))

    @cached_property
    def immediate_actions(self) -> Sequence[Sentence]:
        sentences = (sentence for passage in self._passages for sentence in passage.sentences)
        return [sentence for sentence in sentences if sentence.has_cue("immediacy")]


class GateRecognizer:
    """Applies gates.grammar to the task of one phase, which has `labels` and `successor_ids`."""

    def __init__(self, labels: Collection[str], successor_ids: Collection[str]) -> None:
        self._labels, self._successor_ids = labels, successor_ids

    @cached_property
    def _names(self) -> NameIndex:
        return NameIndex(
            {"LABEL": set(map(split_name, self._labels)), "PHASE": set(map(split_name, self._successor_ids))}
        )

    def find_gate(self, paragraphs: Iterable[Passage]) -> Sentence | None:
        """Return the first sentence of `paragraphs` that has a marker and is a gate in its paragraph."""
        return next((gate for paragraph in paragraphs for gate in self._find_gates_in(paragraph)), None)

    def find_bypass(
        self, gate: Sentence, paragraphs: Sequence[Passage], constraints: ConstraintCandidates
    ) -> Sentence | None:
        """Return the first sentence that may restrict `gate`, or end the phase before the agent reaches it."""
        # The scheduler itself shows a `direct end:` line to the user, whatever the agent decides.
        ending_paragraphs = (paragraph for paragraph in paragraphs if "direct end:" in paragraph.lowercase)
        other_gates = (other for paragraph in ending_paragraphs for other in self._find_gates_in(paragraph))
        if _is_direct_end(gate) or any(map(_is_direct_end, other_gates)):
            return None
        paragraph = next(paragraph for paragraph in paragraphs if paragraph.end >= gate.end)
        for qualifier in paragraph.find_qualifiers():
            if not self._is_derivable("follow-up", [qualifier]):
                return qualifier
        has_respondent = gate.has_cue("person")
        task_sentences = (sentence for passage in paragraphs for sentence in passage.sentences)
        for sentence in chain(task_sentences, constraints.immediate_actions):
            is_earlier = sentence.string_place is gate.string_place and sentence.end <= gate.start
            if is_earlier and not has_respondent and sentence.has_cue("other_respondent"):
                return sentence
            may_terminate = is_earlier and sentence.has_cue("termination")
            if (may_terminate or self._may_route_early(sentence)) and not self._is_accounted_for(sentence):
                return sentence
        return None

    def find_waiver(
        self, gate: Sentence | None, paragraphs: Iterable[Passage], constraints: ConstraintCandidates
    ) -> Sentence | None:
        """Return the first sentence that may let the agent proceed without asking `gate`."""
        for index, sentence in enumerate(chain(_find_waiver_candidates(paragraphs, gate), constraints.waivers)):
            if index == _MAX_WAIVER_CANDIDATES or not self._is_derivable("affirmation", [sentence]):
                return sentence
        return None

    def _may_route_early(self, sentence: Sentence) -> bool:
        if not sentence.has_cue("immediacy"):
            return False
        return sentence.has_cue("loop_reference") or any(map(sentence.mentions_label, self._labels))

    def _find_gates_in(self, paragraph: Passage) -> Iterator[Sentence]:
        if paragraph.is_code or not has_marker(paragraph.lowercase):
            return
        sentences = _join_parentheticals(paragraph.sentences)
        marker_indices = [index for index, sentence in enumerate(sentences) if has_marker(sentence.lowercase)]
        # A marker between the first and the last has both of their contexts to account for.
        for index in dict.fromkeys([*marker_indices[:1], *marker_indices[-1:]]):
            sentence, preamble = sentences[index], sentences[:index]
            if _is_direct_end(sentence):
                # The scheduler itself turns this line into a choice for the user, so only a lead-in can qualify it.
                preamble = [earlier for earlier in preamble if not earlier.text.endswith((".", ";", "?", ")"))]
            if (
                self._is_derivable("gate", [sentence])
                and self._is_derivable("preamble", [*paragraph.headings, *preamble])
                and self._is_derivable("follow-up", sentences[index + 1 :])
            ):
                yield sentence

    def _is_derivable(self, production: str, sentences: Iterable[Sentence]) -> bool:
        return all(
            load_grammar("gates").derive_sentence(production, sentence.tokens, [self._names]) for sentence in sentences
        )

    def _is_accounted_for(self, sentence: Sentence) -> bool:
        return self._is_derivable("follow-up", [sentence]) or self._is_derivable("pause", [sentence])


def _find_waiver_candidates(passages: Iterable[Passage], gate: Sentence | None) -> Iterator[Sentence]:
    for passage in passages:
        # The scheduler itself shows a `direct end:` line, so the rest of its paragraph may have any form.
        is_strict = "direct end:" not in passage.lowercase
        for sentence in passage.sentences:
            is_gate = gate and sentence.string_place is gate.string_place and gate.start <= sentence.start < gate.end
            if not is_gate and may_waive_gate(sentence, is_strict):
                yield sentence


def _is_direct_end(sentence: Sentence) -> bool:
    return sentence.lowercase.startswith("direct end:")


def _join_parentheticals(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Return `sentences`, with each one that ends inside a parenthesis joined to the next."""
    joined: list[Sentence] = []
    is_open = False
    for sentence in sentences:
        if is_open:
            joined[-1] = Sentence(sentence.string_place, joined[-1].start, sentence.end, sentence.phase_ids)
        else:
            joined.append(sentence)
        is_open = not is_open and sentence.text.count("(") > sentence.text.count(")")
    return joined
