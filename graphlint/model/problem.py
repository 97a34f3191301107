"""What a rule yields."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from graphlint.source import Edit, Where

from .machine import Step

Level = Literal["error", "warning", "note"]
LEVELS: tuple[Level, ...] = ("error", "warning", "note")


class Related(NamedTuple):
    place: Where
    message: str


class Fix(NamedTuple):
    """`edits` is called only when they are needed. A safe fix never changes what a run does."""

    title: str
    edits: Callable[[], Sequence[Edit]]
    safe: bool = True


class Problem(NamedTuple):
    """One mistake, at the token to edit, with what to do about it."""

    place: Where
    message: str
    help: str
    level: Level | None = None  # where it differs from the rule's
    refused: bool | None = None  # whether the runtime refuses the file, where that differs from the rule's
    related: Sequence[Related] = ()
    fix: Fix | None = None
    node: str | None = None  # for baselines; by default the nearest `id` or `name` around the place
    run: Sequence[Step] = ()  # a run that shows it
    loop: Sequence[Step] = ()  # steps that can follow `run` for ever
    figure: int | float | None = None  # the value that exceeds a budget; a baseline covers it only up to that value
