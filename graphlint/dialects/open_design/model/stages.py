"""Stages and surfaces."""

from typing import Literal, NamedTuple

from graphlint.source import Place

from ..syntax.until import Until
from .catalog import CRITIC
from .passes import PassBounds

type Origin = Literal["declared", "inherited", "floor"]


class StageSpec(NamedTuple):
    id: str
    atoms: tuple[str, ...]
    repeats: bool = False
    until: Until | None = None  # None if it is missing or empty

    @property
    def fails(self) -> bool:
        """Whether the pipeline fails on reaching this stage, before its first pass."""
        return not self.until.is_accepted if self.until else self.repeats

    @property
    def is_analyzable(self) -> bool:
        """Whether the intended condition is known, even if the daemon refuses its syntax."""
        return not self.until.invalid_terms if self.until else not self.repeats

    @property
    def is_critique_loop(self) -> bool:
        return self.repeats and CRITIC in self.atoms


class Stage(NamedTuple):
    node: str  # `spec.id`, made unique
    spec: StageSpec
    place: Place  # the mapping of a declared stage, or the value that makes the daemon add the stage
    origin: Origin
    emitted_signals: frozenset[str]
    bounds: PassBounds  # for a stage that fails, the bounds once its `until` is rewritten

    def get_place(self, key: str) -> Place:
        """Return the field `key` of a declared stage, or `place` for a stage that the daemon adds."""
        return self.place[key] if self.origin == "declared" else self.place


class Surface(NamedTuple):
    """A question that a run shows to the user, and does not wait for."""

    id: str
    kind: str | None
