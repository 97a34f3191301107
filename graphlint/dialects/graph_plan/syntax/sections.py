"""The steps that a reader finds in a SKILL.md, and the normal forms of their names."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .markdown import Token

_NON_ALPHANUMERIC = re.compile(r"[^a-z0-9]+")
_MAX_DIGIT_COUNT = 40


class Section:
    """A step as one reader parses it. `offset` locates its number, and so identifies it across readers."""

    def __init__(
        self, offset: int, number: int, heading_range: tuple[int, int], title: Token, body_range: tuple[int, int]
    ) -> None:
        self.offset = offset
        self.number = number
        self.heading_range = heading_range
        self.title = title
        self.body_range = body_range
        self.name = ""  # `id` without the suffix that makes it unique
        self.id = ""
        self.annotations: list[Token] = []  # the brackets of the heading; set only by the auditor
        self.dependency_list: Token | None = None  # the value of `depends_on`
        self.references: list[StepReference] = []
        self.predecessor: Section | None = None  # the compiler's implicit dependency, if there is no list
        self.gate: Token | None = None
        self.on_reject: StepReference | None = None

    @property
    def dependencies(self) -> list[Section]:
        if self.predecessor:
            return [self.predecessor]
        return [reference.target for reference in self.references if reference.target]


class StepReference(NamedTuple):
    token: Token
    target: Section | None
    is_by_name: bool = False


class StepIndex(NamedTuple):
    """Resolves a reference by step number if it matches `number_pattern`, and otherwise by title."""

    number_pattern: re.Pattern[str]
    by_number: Mapping[int, Section]
    by_slug: Mapping[str, Section]

    def resolve_reference(self, token: Token) -> StepReference:
        if match := self.number_pattern.fullmatch(token.text):
            return StepReference(token, self.by_number.get(parse_step_number(match[1])))
        return StepReference(token, self.by_slug.get(slugify_name(token.text)), is_by_name=True)


def parse_step_number(digits: str) -> int:
    # `int` raises ValueError for thousands of digits.
    return int(digits.lstrip("0")[:_MAX_DIGIT_COUNT] or "0")


def hyphenate_name(name: str) -> str:
    """Return the form of `name` that the compiler compares, which is also the form of a step id."""
    return name.strip().lower().replace(" ", "-").replace("_", "-")


def slugify_name(name: str) -> str:
    """Return the form of `name` that the ingester and the auditor compare."""
    return _NON_ALPHANUMERIC.sub("_", name.lower()).strip("_") or "step"


def assign_ids(sections: Sequence[Section]) -> None:
    """Set each `id` to the section's `name`, with the first free suffix of `-1`, `-2` and so on for a duplicate."""
    used_ids: set[str] = set()
    last_suffixes: dict[str, int] = {}
    for section in sections:
        section.id = name = section.name
        while section.id in used_ids:
            last_suffixes[name] = last_suffixes.get(name, 0) + 1
            section.id = f"{name}-{last_suffixes[name]}"
        used_ids.add(section.id)
