"""Path patterns, in the syntax of `.gitignore`."""

import os
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

lazy from pathspec import GitIgnoreSpec

# In the regular expression of a pattern: a `*`, and in group 1 the single characters from there to the next `*`.
_INNER_STAR = r"\[\^/\]\*((?:\\.|\[\^?+\]?+(?:\\.|[^]\\])*+\](?!\*)|[^][()/\\])*+)(?=\[\^/\]\*)"


class PathPatterns:
    """Patterns that are relative to the first of `base_directories` that contains the matched path."""

    def __init__(self, base_directories: Sequence[str], lines: Iterable[str]) -> None:
        self._prefixes = [os.path.join(directory, "") for directory in base_directories]
        patterns: list[Any] = []
        for line in lines:
            # git skips a malformed pattern too. `re` warns about a class such as `[[]`, which is valid.
            with suppress(ValueError, re.PatternError), warnings.catch_warnings(action="ignore"):
                patterns += map(_limit_backtracking, GitIgnoreSpec.from_lines([line]).patterns)
        self._spec = GitIgnoreSpec(patterns)
        self._has_negation = any(pattern.include is False for pattern in patterns)

    def match_path(self, path: str, is_directory: bool = False) -> bool | None:
        """Return True if the absolute `path` matches, False if a `!` pattern negates the match, else None."""
        for prefix in self._prefixes:
            if path.startswith(prefix):
                relative_path = path.removeprefix(prefix)
                return self._spec.check_file(f"{relative_path}/" if is_directory else relative_path).include
        return None

    def match_subtree(self, path: str, is_directory: bool) -> bool | None:
        """As `match_path`, but a directory matches only if no `!` pattern could negate a file below it."""
        verdict = self.match_path(path, is_directory)
        return None if verdict and is_directory and self._has_negation else verdict


def _limit_backtracking(pattern: Any) -> Any:
    """pathspec's expression is exponential in the number of `*`. Between two of them, the first match is enough."""
    if pattern.regex:
        pattern.regex = re.compile(re.sub(_INNER_STAR, r"(?>[^/]*?\1)", pattern.regex.pattern), pattern.regex.flags)
    return pattern


def compile_patterns(base_directories: Sequence[str], patterns: Iterable[str]) -> PathPatterns:
    """Compile the patterns of a setting or an option, which unlike git's may start with `./`."""
    return PathPatterns(base_directories, (pattern.removeprefix("./") for pattern in patterns))
