"""Variables and their finite domains.

Invariant: every value of a variable gives the same result in every guard as one of its `representatives`.
`Abstraction` maintains it by keeping only the operations that the candidates cover.
"""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any

from graphlint.source import format_count

from .evaluation import UNDEFINED, SizedValue, TruthValue, compile_truth
from .expressions import Expression
from .representatives import OtherString, Usage, classify_projection, generate_candidates
from .value_types import ValueType

_MAX_SIGNATURE_EVALUATIONS = 20_000


class Uncertainty(IntEnum):
    """How uncertain it is that a value occurs in a real run."""

    DECLARED = 0  # the schema lists it
    POSSIBLE = 1  # nothing excludes it
    UNKNOWN = 2


class Domain:
    """One of `candidates` for each combination of results of `guards`, which read only the variable `index`.

    Variables whose types, usages and guards agree share one domain.
    """

    def __init__(self, candidates: Iterable[Any], index: int, guards: Mapping[Hashable, Expression]) -> None:
        self._index = index
        self._evaluators = [compile_truth(guard) for guard in guards.values()]
        self.representatives: list[Any] = []
        self._indices: dict[tuple[TruthValue, ...], int] = {}
        for value in candidates:
            if self._indices.setdefault(self._compute_signature(value), len(self._indices)) == len(
                self.representatives
            ):
                self.representatives.append(value)
        # For the shape of each guard, its result on each representative.
        self.results = dict(zip(guards, zip(*self._indices, strict=True), strict=True))

    def _compute_signature(self, value: Any) -> tuple[TruthValue, ...]:
        environment = {self._index: value}
        return tuple([evaluate(environment) for evaluate in self._evaluators])

    def find_equivalent(self, value: Any) -> int | None:
        return self._indices.get(self._compute_signature(value))


class Variable:
    """A value that guards read. An opaque expression is a variable with an empty `path`."""

    def __init__(
        self,
        index: int,
        path: tuple[Any, ...],
        value_type: ValueType,
        sources: frozenset[int],
        is_volatile: bool,
        shared_domains: dict[Hashable, Domain | None],
    ) -> None:
        self.index = index
        self.path = path
        self.value_type = value_type
        self.sources = sources  # a write to one of these variables changes this one
        self.is_volatile = is_volatile  # any step may change it
        self.usage = Usage()
        # The guards that read only this variable, by their shape. None if some atom mixes it with other state.
        self.unary_guards: dict[Hashable, Expression] | None = {}
        self._shared_domains = shared_domains

    @property
    def is_finite(self) -> bool:
        value_type = self.value_type
        return value_type.is_enforced and (value_type.enum is not None or value_type.kind == "boolean")

    @property
    def is_strictly_typed(self) -> bool:
        """Whether a representative that makes a guard raise is evidence of a real failure."""
        value_type = self.value_type
        return value_type.kind is not None and value_type.is_enforced and value_type.is_independent

    def request_projection(self, functions: Sequence[str]) -> bool:
        """Extend the representatives to cover every result of `functions`. Return False if they cannot."""
        if self.is_finite:
            return True
        projection = classify_projection(self.value_type, functions)
        self.usage.projection = self.usage.projection or projection
        return projection is not None and projection == self.usage.projection

    def get_uncertainty(self, value: Any) -> Uncertainty:
        value_type = self.value_type
        if not value_type.is_independent:
            return Uncertainty.UNKNOWN
        is_undeclared = value_type.kind is None or not (value_type.is_enforced or value_type.accepts_value(value))
        is_free_text = value_type.kind == "string" and not self.is_finite and value is not None
        return Uncertainty.POSSIBLE if is_undeclared or is_free_text else Uncertainty.DECLARED

    def _list_candidates(self) -> list[Any]:
        unique_candidates = {
            (type(value), repr(value), getattr(value, "length", 0)): value
            for value in generate_candidates(self.value_type, self.usage)
        }
        return sorted(unique_candidates.values(), key=self.get_uncertainty) or [OtherString("other")]

    @cached_property
    def domain(self) -> Domain | None:
        """None if the candidates cannot be grouped. It must not be read until every guard is abstracted."""
        guards = self.unary_guards
        if guards is None:
            return None
        # The types of fields and items do not affect the candidates.
        key = repr((*self.value_type._replace(fields={}, item_type=None), *vars(self.usage).values())), *guards
        if key not in self._shared_domains:
            candidates = self._list_candidates()
            is_too_large = len(candidates) * len(guards) > _MAX_SIGNATURE_EVALUATIONS
            self._shared_domains[key] = None if is_too_large else Domain(candidates, self.index, guards)
        return self._shared_domains[key]

    @cached_property
    def representatives(self) -> list[Any]:
        """At least one value for each equivalence class."""
        return self.domain.representatives if self.domain else self._list_candidates()

    @cached_property
    def type_examples(self) -> list[tuple[Any, ...]]:
        return select_distinct_types(zip(self.representatives))

    @cached_property
    def rows_by_value(self) -> dict[Any, set[tuple[int]]]:
        rows: dict[Any, set[tuple[int]]] = {}
        for index, value in enumerate(self.representatives):
            rows.setdefault(value, set()).add((index,))
        return rows

    @cached_property
    def enum_values(self) -> frozenset[Any]:
        return frozenset(self.value_type.enum or ())

    def find_equivalents(self, value: Any) -> list[int]:
        """Return the indices of the representatives that the concrete `value` may be equivalent to."""
        if isinstance(value, (list, dict)):
            value = SizedValue(type(value), len(value))
        if self.domain and (index := self.domain.find_equivalent(value)) is not None:
            return [index]
        candidates = () if self.domain else enumerate(self.representatives)
        indices = [index for index, other in candidates if type(other) is type(value) and other == value]
        return indices or list(range(len(self.representatives)))


def select_distinct_types(rows: Iterable[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Return one of `rows` for each combination of the types and the truth values of its items."""
    return list({tuple((type(value), bool(value)) for value in row): row for row in rows}.values())


def describe_value(name: str, value: Any) -> str:
    """Describe the representative `value` of the variable `name`, as in "score is 7.5"."""
    if isinstance(value, OtherString):
        return f"{name} is any other string"
    if isinstance(value, SizedValue):
        return f"{name} has {format_count(value.length, 'item')}" if value else f"{name} is empty"
    if value is UNDEFINED:
        return f"{name} is undefined"
    return f"{name} is {value!r}" if isinstance(value, str) else f"{name} is {json.dumps(value)}"
