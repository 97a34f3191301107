"""Each prefilter of the English analysis keeps all the text that the full analysis acts on."""

import json
import re
import sys
from re import _constants as opcodes
from re import _parser

import pytest
from hypothesis import given, strategies

from graphlint.dialects.atomic.syntax.cue_patterns import PATTERNS
from graphlint.dialects.atomic.syntax.cues import CUE_INDEX, KEYWORD, Prose, translate_pattern
from graphlint.dialects.atomic.syntax.markers import find_marker, has_marker_keyword
from graphlint.dialects.atomic.syntax.overrides import may_concern_bound, may_weaken_bound
from graphlint.dialects.atomic.syntax.tokens import find_edges, tokenize
from tests.atomic.specs import GraphSpec, build_chain, load_text
from tests.atomic.test_grammar import read_sentences

DIGIT_ITEMS = list(_parser.parse(r"\d"))
REPEAT_OPCODES = (opcodes.MAX_REPEAT, opcodes.MIN_REPEAT, opcodes.POSSESSIVE_REPEAT)


def find_keywordless_suffixes(items, keywords, suffixes):
    """Return the literal text that can end a match of `items` that contains none of `keywords`.

    `suffixes` is the same set for the text before `items`. The result over-approximates, so an empty one is a proof.
    """
    for opcode, argument in items:
        if opcode is opcodes.LITERAL:
            suffixes = {text for suffix in suffixes if not (text := suffix + chr(argument)).endswith(keywords)}
        elif (opcode, argument) in DIGIT_ITEMS and r"\d" in keywords:
            suffixes = set()
        elif opcode is opcodes.BRANCH:
            suffixes = {text for item in argument[1] for text in find_keywordless_suffixes(item, keywords, suffixes)}
        elif opcode in REPEAT_OPCODES:
            if argument[0] > 0:
                suffixes = find_keywordless_suffixes(argument[2], keywords, suffixes)
            suffixes = {"" for _ in suffixes}
        elif opcode is opcodes.ASSERT:
            if not find_keywordless_suffixes(argument[1], keywords, {""}):
                suffixes = set()
        elif opcode not in (opcodes.AT, opcodes.ASSERT_NOT):
            suffixes = {"" for _ in suffixes}
    return suffixes


def requires_keywords(alternative):
    items = _parser.parse(translate_pattern(alternative))
    keyword_sets = (tuple(map(translate_pattern, KEYWORD.findall(part))) for part in alternative.split("&&"))
    return not any(find_keywordless_suffixes(items, keywords, {""}) for keywords in keyword_sets if keywords)


def test_every_match_of_alternative_contains_its_keywords():
    assert [alternative for alternative in CUE_INDEX.alternatives if not requires_keywords(alternative)] == []


@pytest.mark.parametrize("alternative", ["ASK|wait", "(?:ASK~)?me", "ASKS?", "(?!ASK)me", "NO~ && (?:ASK|wait)"])
def test_optional_keyword_is_detected(alternative):
    assert not requires_keywords(alternative)


def test_every_decimal_digit_is_keyword():
    digits = filter(str.isdecimal, map(chr, range(sys.maxunicode + 1)))
    assert [digit for digit in digits if not Prose(digit).has_cue("count")] == []


@pytest.mark.parametrize("name", PATTERNS)
def test_cue_equals_its_whole_pattern(name):
    pattern = re.compile(translate_pattern(PATTERNS[name]))
    for text in {Prose(text).lowercase for _, text, _ in read_sentences()}:
        prose = Prose(text)
        assert prose.has_cue(name) == bool(pattern.search(text)), text
        assert prose.remove_cue(name).lowercase == pattern.sub(" ", text), text


def test_sentence_that_weakens_bound_is_candidate():
    texts = {text for _, line, _ in read_sentences() for text in line.split(" || ")}
    data = GraphSpec(build_chain("build"), []).to_data() | {"constraints": sorted(texts)}
    constraints = load_text(json.dumps(data)).graph.topology.constraints
    overrides = [item for passage in constraints for item in passage.sentences if may_weaken_bound(item, "fail")]
    assert len(overrides) > 500
    assert [sentence.text for sentence in overrides if not may_concern_bound(sentence)] == []


def join_fragments(*fragments):
    return strategies.lists(strategies.sampled_from(fragments), max_size=12).map("".join)


@given(join_fragments("a", "b.", " ", "\n", "-->", "|", "|x y|", "'s", "1,000", "-", "(", "don't"))
def test_edge_search_equals_tokenization(text):
    expected = [(token.edge, token.span) for token in tokenize(text, 0, len(text)) if token.edge]
    assert [(token.edge, token.span) for token in find_edges(text, 0, len(text), ())] == expected


@given(join_fragments("interview", "confirm", "inline", "direct end", " ", "*", ":", "a"))
def test_every_marker_has_keyword(text):
    assert has_marker_keyword(text) or not find_marker(text, 0, len(text))


@given(join_fragments("re", "pre", "A", "2", "-", "_", " ", "\0", "\u2014", "\u00e9", "\u0130", "\u0663", "\ud800"))
def test_words_are_alphanumeric_runs(text):
    assert Prose(text).words == set(re.findall(r"[^\W_]+", re.sub(r"\b(p?re)-", r"\1", text.lower())))
