"""A safety rule about the order of a graph's steps, as a team states it."""

from collections.abc import Sequence
from typing import NamedTuple


class Policy(NamedTuple):
    """Each event is `NODE`, `NODE:MOVE` or `GRAPH::NODE`. The policy holds if each clause that is set holds."""

    name: str
    event: str
    only_after: Sequence[str] = ()
    reset_by: Sequence[str] = ()
    never_after: Sequence[str] = ()
    at_most: int | None = None
    followed_by: Sequence[str] = ()

    @property
    def events(self) -> list[str]:
        return [self.event, *self.only_after, *self.reset_by, *self.never_after, *self.followed_by]

    def find_definition_error(self) -> str | None:
        """Return why the clauses do not form a policy, if they do not."""
        if self.reset_by and not self.only_after:
            return "'reset-by' needs 'only-after'"
        if self.at_most is not None and (type(self.at_most) is not int or self.at_most < 0):
            return f"expected an integer >= 0 for 'at-most', got {self.at_most!r}"
        if not (self.only_after or self.never_after or self.followed_by) and self.at_most is None:
            return "expected at least one of 'only-after', 'never-after', 'at-most' and 'followed-by'"
        return None
