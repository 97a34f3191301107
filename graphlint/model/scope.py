"""What a dialect tells the shared rules about a file or a graph."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from graphlint.source import Place, Schema, Where, find_schema_violations
lazy from graphlint.source import SchemaViolation

from .problem import Fix, Level, Related


class Consequence(NamedTuple):
    """What the runtime does about a mistake. `effect` finishes the message, as in "so it is dropped"."""

    refused: bool
    level: Level
    effect: str
    help: str = ""  # in place of the general advice, where there is no near miss to suggest


class Reference(NamedTuple):
    name: str
    place: Where
    known: Collection[str]
    what: str
    consequence: Consequence
    related: Sequence[Related] = ()


class Declarations(NamedTuple):
    what: str
    names: list[tuple[str, Where]]
    consequence: Consequence


class KeySet(NamedTuple):
    place: Place
    known: Collection[str]
    near_only: bool
    consequence: Consequence


class Scope:
    """A file or one graph in it. A refusal costs a file all its verdicts, and a graph only its own."""

    def __init__(self) -> None:
        self.references: list[Reference] = []
        self.declarations: list[Declarations] = []
        self.key_sets: list[KeySet] = []
        self.schema_violations: list[SchemaViolation] = []
        self.field_fixes: dict[tuple[str | int, ...], Fix] = {}  # by the key path of a schema violation

    def expect_shape(self, place: Place, schema: Schema) -> list[SchemaViolation]:
        """Check against a schema from `load_schema`, for `invalid-field`. The runtime refuses a violation."""
        violations = find_schema_violations(place, schema)
        self.schema_violations += violations
        return violations

    def refer(
        self,
        name: str,
        place: Where,
        known: Collection[str],
        what: str,
        *,
        refused: bool = True,
        level: Level = "error",
        effect: str = "",
        help: str = "",
        related: Sequence[Related] = (),
    ) -> bool:
        """Whether `name` is one of `known`. If not, `unknown-reference` says that it names no `what`."""
        if name in known:
            return True
        self.references.append(Reference(name, place, known, what, Consequence(refused, level, effect, help), related))
        return False

    def declare(
        self,
        what: str,
        names: Iterable[tuple[str, Where]],
        *,
        refused: bool = True,
        level: Level = "error",
        effect: str = "",
    ) -> None:
        """Names that must differ from each other, for `duplicate-id`. `what` is as in "phase id"."""
        self.declarations.append(Declarations(what, list(names), Consequence(refused, level, effect)))

    def expect_keys(
        self,
        place: Place,
        known: Collection[str],
        *,
        near_only: bool = True,
        level: Level = "warning",
        effect: str = "so it is ignored",
        help: str = "",
    ) -> None:
        """A mapping whose other keys the runtime ignores, for `unknown-key`: all, or only likely typos."""
        if isinstance(place.value, dict) and any(key not in known for key in place.value):
            self.key_sets.append(KeySet(place, known, near_only, Consequence(False, level, effect, help)))
