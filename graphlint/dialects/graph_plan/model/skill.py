"""A SKILL.md under the selected readers."""

from collections.abc import Mapping
from typing import NamedTuple

from graphlint.source import Span, Where

from ..detection.front_matter import FrontMatter
from ..syntax.compiler import CompilerResult
from ..syntax.headings import Heading, find_headings
from ..syntax.markdown import Markdown, Token
from ..syntax.sections import Section, StepReference
from .plan import Plan

AUDITOR, INGESTER, COMPILER = "auditor", "ingester", "compiler"


class DependencyItem(NamedTuple):
    """One item of a `depends_on`, and its resolution by each reader that parses it."""

    token: Token
    references: dict[str, StepReference]

    @property
    def targets(self) -> list[Section]:
        return [reference.target for reference in self.references.values() if reference.target]


class SkillPlan(Plan):
    """Findings concern all `readers`. The steps are those of the first, which is `reader`."""

    def __init__(
        self,
        name: str,
        place: Where,
        markdown: Markdown,
        front_matter: FrontMatter,
        readers: tuple[str, ...],
        compiled: CompilerResult,
    ) -> None:
        super().__init__(name, place)
        self.markdown = markdown
        self.front_matter = front_matter
        self.readers = readers
        self.reader = readers[0]
        self.compiled = compiled
        self.tasks_overlap_gates = self.reader == AUDITOR
        self.headings = find_headings(markdown)
        self.sections: Mapping[str, list[Section]] = {}  # by reader: the steps of its plan
        self.parsed_headings: Mapping[str, dict[int, Section]] = {}  # by reader, then by `Section.offset`
        self.lost_headings: list[Heading] = []  # those that some reader does not parse
        self.referenced_lost_offsets: set[int] = set()  # headings whose defect leaves a dependency unresolved
        self.punctuation_items: list[Token] = []  # list punctuation that the compiler takes for step names
        self.ambiguous_items: list[DependencyItem] = []
        self.unresolved_items: list[tuple[DependencyItem, list[str]]] = []  # each with the readers that fail
        self.unresolved_reject_targets: list[Token] = []

    def locate_token(self, token: Token) -> Span:
        return self.markdown.locate_token(token)

    def locate_heading(self, section: Section) -> Span:
        return self.markdown.get_span(*section.heading_range).get_first_line()

    def list_losing_readers(self, heading: Heading) -> list[str]:
        return [reader for reader in self.readers if heading.offset not in self.parsed_headings[reader]]

    def merge_parsed_headings(self) -> dict[int, Section]:
        """Return the sections that any of `readers` parses from a heading, by offset."""
        return {offset: section for reader in self.readers for offset, section in self.parsed_headings[reader].items()}

    def is_refused_for(self, offset: int) -> bool:
        """Return whether the defect of the heading at `offset` invalidates the plan."""
        # The ingester drops an unresolved dependency.
        return not self.steps or (self.reader != INGESTER and offset in self.referenced_lost_offsets)
