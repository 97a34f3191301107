"""`graphlint: ignore[rule]` and `graphlint: ignore-file[rule]` comments."""

import re
from collections.abc import Iterable

from graphlint.config.plugins import PluginRegistry
from graphlint.source import Source, Span, find_directives

_IGNORE_DIRECTIVE = r"ignore(?P<file>-file)?[ \t]*\[(?P<rules>[^\]]*[^\]\s,][^\]]*)\]"
_MAX_DIRECTIVE_LENGTH = 1000


class Ignore:
    """One rule name in a comment. `line` is the line that it applies to, or None for the whole file."""

    def __init__(self, place: Span, line: int | None) -> None:
        self.place = place
        self.rule = place.text
        self.line = line
        self.used = False


class Ignores:
    """The ignore comments of one source."""

    def __init__(self, source: Source, plugins: PluginRegistry) -> None:
        self.is_rule, self.all_rules = plugins.has_rule, plugins.get_rule_names
        self.comments: list[Ignore] = []
        self.malformed: list[Span] = []
        for directive, line in find_directives(source):
            if match := re.match(_IGNORE_DIRECTIVE, directive.text[:_MAX_DIRECTIVE_LENGTH]):
                offset = directive.start + match.start("rules")
                for name in re.finditer(r"[^\s,]+", match["rules"]):
                    span = Span(source, offset + name.start(), offset + name.end())
                    self.comments.append(Ignore(span, None if match["file"] else line))
            elif directive.text.lower().startswith(("ignor", "disable", "noqa")):
                self.malformed.append(directive)
        # Of two comments with one target only the first is used, so the second is reported as unused.
        self._by_target = {(comment.rule, comment.line): comment for comment in reversed(self.comments)}

    def suppress_finding(self, rule: str, lines: Iterable[int]) -> bool:
        """Return whether a comment suppresses `rule` on one of `lines`, and mark that comment as used."""
        for line in (*lines, None):
            if comment := self._by_target.get((rule, line)):
                comment.used = True
                return True
        return False
