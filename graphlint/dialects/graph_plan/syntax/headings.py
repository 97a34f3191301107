"""The lines that the author intended as step headings, whether or not a reader accepts them."""

import re
from typing import NamedTuple

from .markdown import Markdown, Token
from .sections import hyphenate_name, slugify_name

_HEADING = re.compile(
    r"^[ \t]*+(#{1,6})[^\S\n]*+[*_]{0,2}step(?:[^\S\n]|[#-])*+(\d++[a-z]?(?:\.\d++)*+(?![a-z])|(?=:))(.*)",
    re.IGNORECASE | re.MULTILINE,
)
_VALID_PREFIX = re.compile(r"###\s++step\s++\d++:", re.IGNORECASE)
_SKILL_ANNOTATION = re.compile(r"\[skill:([^\[\]]*+)\]", re.IGNORECASE)
_STEP_LEVEL = 3


class Heading(NamedTuple):
    line: Token
    level: int
    label: Token  # the step number as written, such as `2` or `2b`
    suffix: Token  # the text after the label

    @property
    def offset(self) -> int:
        """Equal to `Section.offset` if a reader accepts the heading."""
        return self.label.start

    @property
    def has_valid_prefix(self) -> bool:
        """Whether the line starts with `### Step N:`, in any letter case."""
        return bool(_VALID_PREFIX.match(self.line.text))

    @property
    def title(self) -> str:
        return self.suffix.text.partition("[")[0].strip(" \t:.)*-\N{EN DASH}\N{EM DASH}")

    def list_reference_keys(self) -> set[str]:
        """Return the `normalize_reference` form of each name that can refer to this heading."""
        names = (self.label.text, self.title, *_SKILL_ANNOTATION.findall(self.suffix.text))
        return {normalize_reference(name) for name in names if name}


def normalize_reference(text: str) -> str:
    """Return one key for all spellings of a reference, such as `Step 2`, `step-2` and `2`."""
    return slugify_name(re.sub(r"^step-?(?=\d)", "", hyphenate_name(text)))


def find_headings(markdown: Markdown) -> list[Heading]:
    headings = []
    for match in markdown.find_outside_code(_HEADING, markdown.body_start, len(markdown.text)):
        line, suffix = Token(match[0].rstrip(), match.start()), Token(match[3].rstrip(), match.start(3))
        headings.append(Heading(line, len(match[1]), Token(match[2], match.start(2)), suffix))
    # Another heading level that reuses the step numbers holds parts of steps, or notes on them.
    step_labels = {heading.label.text for heading in headings if heading.level == _STEP_LEVEL}
    subsection_levels = {
        heading.level
        for heading in headings
        if not heading.label.text or re.split(r"\D", heading.label.text)[0] in step_labels
    }
    return [heading for heading in headings if heading.level == _STEP_LEVEL or heading.level not in subsection_levels]
