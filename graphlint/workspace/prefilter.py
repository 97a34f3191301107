"""A keyword test that selects the candidate dialects of a file. It runs on every file of a searched tree."""

import os
from collections.abc import Sequence

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from graphlint.model import Dialect


class _KeywordMatcher:
    """Searches for the longest keyword of every group in one pass, and for a group's other keywords on a hit."""

    def __init__(self, dialects: Sequence[Dialect]) -> None:
        self._dialects = dialects
        self._path_fragments = [(dialect.name, fragment) for dialect in dialects for fragment in dialect.paths]
        self._groups = [
            (dialect.name, sorted((word.encode() for word in group), key=len, reverse=True))
            for dialect in dialects
            for group in dialect.words
        ]
        longest_keywords = [keywords[0] for _, keywords in self._groups]
        self._find_all = BytesAhoCorasick(longest_keywords).find_matches_as_indexes
        # This automaton misses overlapping matches, but is several times faster on a file with no match.
        self._find_any = BytesAhoCorasick(longest_keywords, MatchKind.LeftmostFirst).find_matches_as_indexes

    def match_dialects(self, path: str, content: bytes) -> list[Dialect]:
        names = [name for name, fragment in self._path_fragments if fragment in path]
        if self._find_any(content):
            groups = (self._groups[index] for index in {match[0] for match in self._find_all(content, True)})
            names += [name for name, keywords in groups if all(map(content.__contains__, keywords[1:]))]
        return [dialect for dialect in self._dialects if dialect.name in names] if names else []


class KeywordPrefilter:
    def __init__(self, dialects: Sequence[Dialect]) -> None:
        self._dialects = dialects
        # Longest first: the longest suffix that a path has determines all the others that it has.
        suffixes = {suffix for dialect in dialects for suffix in dialect.suffixes}
        self.suffixes = tuple(sorted(suffixes, key=len, reverse=True))
        self._matchers: dict[str, _KeywordMatcher] = {}
        self._candidates_by_path: dict[str, list[Dialect]] = {}  # without the many paths that have none

    def find_candidates(self, path: str, content: bytes) -> list[Dialect]:
        """Return the dialects whose suffixes match `path`, and whose keywords or path fragments match too."""
        if path in self._candidates_by_path:
            return self._candidates_by_path[path]
        normalized_path = path.lower().replace(os.sep, "/")
        suffix = next(filter(normalized_path.endswith, self.suffixes), "")
        if suffix not in self._matchers:
            dialects = [dialect for dialect in self._dialects if suffix.endswith(tuple(dialect.suffixes))]
            self._matchers[suffix] = _KeywordMatcher(dialects)
        if 0 in content[:4]:  # UTF-16 must be detected, so that its encoding can be reported
            content = content.replace(b"\0", b"")
        if candidates := self._matchers[suffix].match_dialects(normalized_path, content):
            self._candidates_by_path[path] = candidates
        return candidates
