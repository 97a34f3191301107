"""A recognizer for the context-free grammars in the `.grammar` files. `common.grammar` defines the notation.

Each production is a finite automaton whose arcs are terminals or other productions. The recognizer descends
recursively, and follows every arc whose FIRST set contains the next token. No production is left-recursive or derives
the empty string. An automaton is built only as far as it is visited, because a process reads few sentences.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from .tokens import EdgeKey, Token

# A longer sentence is rejected without parsing, which bounds the cost of one sentence.
MAX_SENTENCE_TOKENS = 90

_OPERATORS = frozenset("[](){}|")
_TOKEN_TERMINALS = frozenset({"WORD", "NUMBER", "REPETITION", "ORDINAL", "EDGE", "EXIT_EDGE", "OTHER_EDGE"})
_NO_TERMINALS: _Terminals = frozenset()
_CONTENT_WORD: _Terminals = frozenset({"WORD"})
_END = "END_OF_PRODUCTION"
_NO_TAGS: Tags = frozenset()

# The tags that a derivation passes, each with the index of the next token.
type Tags = frozenset[tuple[str, int]]
# Words, and terminals in upper case.
type _Terminals = frozenset[str]
# A production, the terminal of a name, the terminals of one token, or None for the end of the production.
type _Symbol = _Production | str | _Terminals | None
# The names of the tags before a symbol, the symbol, and the state after it.
type _Arc = tuple[tuple[str, ...], _Symbol, _State]
# The same, with the FIRST set of the symbol, and with the positions of a state that may not exist yet.
type _UnresolvedArc = tuple[tuple[str, ...], _Symbol, _Terminals, list[int]]


class NameIndex:
    """The terminals that stand for a graph's names. A name is a sequence of token texts."""

    def __init__(self, names: Mapping[str, Collection[tuple[str, ...]]]) -> None:
        self._names = names
        self._lengths: dict[str, set[int]] = {}  # by first word
        for spellings in names.values():
            for words in filter(None, spellings):
                self._lengths.setdefault(words[0], set()).add(len(words))

    def find_names(self, texts: tuple[str, ...]) -> Iterator[tuple[str, int, int]]:
        """Yield the terminal, the start and the end of each name in `texts`."""
        for start in [index for index, text in enumerate(texts) if text in self._lengths]:
            for length in self._lengths[texts[start]]:
                words = texts[start : start + length]
                for terminal, spellings in self._names.items():
                    if words in spellings:
                        yield terminal, start, start + len(words)


class Grammar:
    def __init__(self, text: str) -> None:
        for operator in _OPERATORS:
            text = text.replace(operator, f" {operator} ")
        definitions = (line.partition(" =") for line in text.replace("\n ", " ").split("\n") if line[:1].isalpha())
        self._bodies = {name: body for name, _, body in definitions}
        self._reserved_words = _collect_words(self._bodies["reserved"])
        self._vocabulary = _collect_words(" ".join(self._bodies.values()))
        self._symbols: dict[str, tuple[_Symbol, _Terminals]] = {_END: (None, _NO_TERMINALS)}
        self._word_terminals: dict[str, _Terminals] = {}  # for words of the vocabulary

    def derive_sentence(
        self,
        production: str,
        tokens: Sequence[Token],
        indexes: Iterable[NameIndex],
        edges: Mapping[EdgeKey, _Terminals] = frozendict(),
    ) -> set[Tags]:
        """Return the tags of each derivation of all `tokens`. `edges` has the terminals of each quoted edge."""
        if len(tokens) > MAX_SENTENCE_TOKENS:
            return set()
        words = self._word_terminals
        terminals = [
            (token.kind == "word" and words.get(token.text)) or self._classify_token(token, edges) for token in tokens
        ]
        parse = _Parse(tokens, terminals, indexes)
        start_symbol, _ = self.resolve_symbol(f"${production}")
        assert isinstance(start_symbol, _Production)
        derivations = parse.derive_production(start_symbol, 0)
        return {tags for end, tags in derivations if parse.content_indices[end] == len(tokens)}

    def resolve_symbol(self, spelling: str) -> tuple[_Symbol, _Terminals]:
        """Return the symbol that is written as `spelling`, and its FIRST set."""
        if spelling not in self._symbols:
            if spelling[0] == "$":
                production = _Production(self, self._bodies[spelling[1:]])
                self._symbols[spelling] = production, production.start.compute_first()
            else:
                first = frozenset(spelling.split("/"))
                is_name = spelling.isupper() and spelling not in _TOKEN_TERMINALS
                self._symbols[spelling] = spelling if is_name else first, first
        return self._symbols[spelling]

    def _classify_token(self, token: Token, edges: Mapping[EdgeKey, _Terminals]) -> _Terminals:
        """Return the terminals that match `token`, other than names."""
        text = token.text
        if token.edge:
            return edges.get(token.edge, _NO_TERMINALS)
        if token.kind != "word":
            return self._vocabulary & {text, token.kind.upper()}
        is_content_word = text not in self._reserved_words and text.isascii() and not text.endswith("ly")
        terminals = _CONTENT_WORD if is_content_word else _NO_TERMINALS
        if text in self._vocabulary:
            terminals = self._word_terminals[text] = terminals | {text}
        return terminals


def _collect_words(body: str) -> frozenset[str]:
    return frozenset(body.replace("/", " ").split()) - _OPERATORS


@cache
def load_grammar(name: str) -> Grammar:
    """Return the productions of `name`.grammar and of common.grammar."""
    return Grammar("".join(Path(__file__).with_name(f"{stem}.grammar").read_text("utf-8") for stem in ("common", name)))


class _Production:
    """The automaton of `body`. A position is an index into its symbols and operators."""

    def __init__(self, grammar: Grammar, body: str) -> None:
        self._grammar = grammar
        self._spellings = [*f"( {body} )".split(), _END]
        self._jumps = _link_operators(self._spellings)
        self._states: dict[frozenset[int], _State] = {}
        self.start = self.get_state([0])

    def get_state(self, positions: Iterable[int]) -> _State:
        key = frozenset(positions)
        if key not in self._states:
            self._states[key] = _State(self, key)
        return self._states[key]

    def list_arcs(self, positions: Iterable[int]) -> list[_UnresolvedArc]:
        """Return the arcs that leave `positions`. Those with the same tags and symbol are merged."""
        spellings, jumps = self._spellings, self._jumps
        targets: dict[tuple[tuple[str, ...], str], list[int]] = {}
        worklist: list[tuple[int, tuple[str, ...]]] = [(position, ()) for position in positions]
        for position, tag_names in worklist:
            if position in jumps:
                for target in jumps[position]:
                    worklist.append((target, tag_names))
            elif spellings[position][0] == "@":
                worklist.append((position + 1, (*tag_names, spellings[position][1:])))
            else:
                targets.setdefault((tag_names, spellings[position]), []).append(position + 1)
        resolve_symbol = self._grammar.resolve_symbol
        return [(names, *resolve_symbol(spelling), successors) for (names, spelling), successors in targets.items()]


class _State:
    """The positions of a production that one sequence of symbols leads to, with its row of the LL(1) table."""

    __slots__ = ("_arcs", "_positions", "_production", "predictions")

    def __init__(self, production: _Production, positions: Iterable[int]) -> None:
        self._production, self._positions = production, positions
        self._arcs: list[_UnresolvedArc] = []
        self.predictions: dict[_Terminals, list[_Arc]] = {}

    def compute_first(self) -> _Terminals:
        self._arcs = self._production.list_arcs(self._positions)
        return _NO_TERMINALS.union(*[first for _, _, first, _ in self._arcs])

    def predict_arcs(self, lookahead: _Terminals) -> list[_Arc]:
        """Return the arcs that can be followed at `lookahead`, and add them to `predictions`."""
        self._arcs = self._arcs or self._production.list_arcs(self._positions)
        self.predictions[lookahead] = arcs = [
            (tag_names, symbol, self._production.get_state(successors))
            for tag_names, symbol, first, successors in self._arcs
            if symbol is None or not first.isdisjoint(lookahead)
        ]
        return arcs


def _link_operators(spellings: Sequence[str]) -> dict[int, list[int]]:
    """Return, for the position of each bracket and bar, the positions that follow it without consuming a token."""
    jumps: dict[int, list[int]] = {}
    # For each open bracket: its position, and the one successor list that the bars inside it share.
    groups: list[tuple[int, list[int]]] = []
    for position, spelling in enumerate(spellings):
        if spelling not in _OPERATORS:
            continue
        if spelling in "([{":
            groups.append((position, []))
            jumps[position] = [position + 1]
        elif spelling == "|":
            opening, jumps[position] = groups[-1]
            jumps[opening].append(position + 1)
        else:
            opening, successors = groups.pop()
            successors.append(opening if spelling == "}" else position + 1)
            jumps[position] = successors
            if spelling != ")":
                jumps[opening].append(position + 1)
    return jumps


class _Parse:
    """The tables for one sentence. `terminals` has those that match each token."""

    __slots__ = ("_lookaheads", "_memo", "_name_ends", "_terminals", "content_indices")

    def __init__(self, tokens: Sequence[Token], terminals: list[_Terminals], indexes: Iterable[NameIndex]) -> None:
        self._terminals = terminals
        self._memo: list[dict[_Production, Collection[tuple[int, Tags]]]] = [{} for _ in tokens]
        self._name_ends: dict[tuple[str, int], list[int]] = {}
        texts = tuple([token.text for token in tokens])
        for name_index in indexes:
            for terminal, start, end in name_index.find_names(texts):
                terminals[start] |= {terminal}
                self._name_ends.setdefault((terminal, start), []).append(end)
        # For each index, the terminals that can match there or after separators, and the first index of no separator.
        self._lookaheads = lookaheads = [*terminals, _NO_TERMINALS]
        self.content_indices = content_indices = list(range(len(lookaheads)))
        for index in reversed([index for index, token in enumerate(tokens) if token.kind == "separator"]):
            # A separator before a content word could open a parenthetical that qualifies the sentence.
            lookaheads[index] |= lookaheads[index + 1] - _CONTENT_WORD
            content_indices[index] = content_indices[index + 1]

    def derive_production(self, production: _Production, start: int) -> Collection[tuple[int, Tags]]:
        """Return the end and the tags of each derivation of `production` that begins at the token `start`."""
        lookaheads = self._lookaheads
        results: set[tuple[int, Tags]] = set()
        worklist = [(production.start, start, _NO_TAGS)]
        visited = set()
        for state, index, earlier_tags in worklist:
            arcs = state.predictions.get(lookaheads[index])
            if arcs is None:
                arcs = state.predict_arcs(lookaheads[index])
            for tag_names, symbol, successor in arcs:
                tags = earlier_tags
                for name in tag_names:
                    tags |= {(name, self.content_indices[index])}
                if symbol is None:
                    results.add((index, tags))
                elif isinstance(symbol, frozenset):
                    end = index
                    while symbol.isdisjoint(self._terminals[end]):  # a separator
                        end += 1
                    worklist.append((successor, end + 1, tags))
                elif isinstance(symbol, _Production):
                    memo = self._memo[index]
                    if symbol not in memo:
                        memo[symbol] = self.derive_production(symbol, index)
                    for end, inner_tags in memo[symbol]:
                        item = successor, end, tags | inner_tags if inner_tags else tags
                        if item not in visited:
                            visited.add(item)
                            worklist.append(item)
                else:
                    for end in self._name_ends.get((symbol, self.content_indices[index]), ()):
                        worklist.append((successor, end, tags))
        return results
