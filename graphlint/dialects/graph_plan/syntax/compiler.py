"""The compiler. A step with no `depends_on` depends on the previous step, and no step is a gate."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from .markdown import Markdown, Token, create_trimmed_token, split_at_commas
from .sections import Section, StepReference, assign_ids, hyphenate_name, parse_step_number

_PREFIX = re.compile(r"###\s++step\s++(\d++):", re.IGNORECASE)
_BODY_END = re.compile(r"\n###\s++step", re.IGNORECASE)
_LIST_ITEM = re.compile(r"^(\d++)\.\s++\*\*", re.MULTILINE)
# An unclosed annotation also matches, with an empty second group, so that its line is scanned only once.
_SKILL = re.compile(r"\[skill:\s*+([^\]\n]*+)(\]?)", re.IGNORECASE)
_DEPENDS_ON = re.compile(r"\[depends_on:\s*+([^\]\n]*+)(\]?)", re.IGNORECASE)
_NUMBER = re.compile(r"(?:step-?)?(\d+)")
_MASK = "\ud800"  # replaces removed text so that offsets stay valid; no UTF-8 file contains it

type StepOrigin = Literal["headings", "lists", "file"]


class CompilerResult(NamedTuple):
    sections: list[Section]
    origin: StepOrigin
    corrupting_annotations: dict[Section, Token]  # unknown annotations at whose colon the step id is cut
    by_number: dict[int, Section]  # a duplicate number keeps only its last section


def compile_markdown(markdown: Markdown) -> CompilerResult:
    sections, origin = _find_sections(markdown)
    corrupting_annotations = {}
    for section in sections:
        if annotation := _read_annotations(markdown.text, section):
            corrupting_annotations[section] = annotation
    by_number = {section.number: section for section in sections}
    assign_ids(sections)
    _resolve_dependencies(sections, by_number)
    return CompilerResult(sections, origin, corrupting_annotations, by_number)


def _find_sections(markdown: Markdown) -> tuple[list[Section], StepOrigin]:
    if sections := list(_scan_headings(markdown)):
        return sections, "headings"
    if sections := list(_scan_list_items(markdown.text)):
        return sections, "lists"
    return [Section(0, 0, (0, markdown.find_line_end(0)), Token("executor", 0), (0, 0))], "file"


def _scan_headings(markdown: Markdown) -> Iterator[Section]:
    text, position = markdown.text, 0
    while match := _PREFIX.search(text, position):
        start = markdown.skip_whitespace(match.end())
        end = text.find("\n", start)
        if end < 0:
            # A heading needs a line ending. One directly after the colon gives it an empty title.
            start = end = text.rfind("\n", match.end(), start)
        if end < 0:
            return
        body_end = _BODY_END.search(text, end + 1)
        position = body_end.start() if body_end else len(text)
        title, body_range = create_trimmed_token(text[start:end], start), (end + 1, position)
        yield Section(match.start(1), parse_step_number(match[1]), (match.start(), title.end), title, body_range)


def _scan_list_items(text: str) -> Iterator[Section]:
    item = _LIST_ITEM.search(text)
    while item and (title_end := text.find("**", item.end())) >= 0:
        heading_end = title_end + len("**")
        next_item = _LIST_ITEM.search(text, heading_end)
        title = create_trimmed_token(text[item.end() : title_end], item.end())
        body_range = heading_end, next_item.start() if next_item else len(text)
        yield Section(item.start(), parse_step_number(item[1]), (item.start(), heading_end), title, body_range)
        item = next_item


def _find_annotation(pattern: re.Pattern[str], text: str, offset: int) -> Token | None:
    """Return the value of the first closed annotation that matches `pattern` in `text`, which starts at `offset`."""
    for match in pattern.finditer(text):
        if match[2]:
            return create_trimmed_token(match[1], offset + match.start(1))
    return None


def _mask_annotations(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: _MASK * len(match[0]) if match[2] else match[0], text)


def _read_annotations(text: str, section: Section) -> Token | None:
    """Set the `name` and `dependency_list` of `section`, and return the annotation that corrupts its name, if any."""
    title, start = section.title
    skill = _find_annotation(_SKILL, title, start)
    title = _mask_annotations(_SKILL, title)
    body_start, body_end = section.body_range
    heading_list = _find_annotation(_DEPENDS_ON, title, start)
    section.dependency_list = heading_list or _find_annotation(_DEPENDS_ON, text[body_start:body_end], body_start)
    title = _mask_annotations(_DEPENDS_ON, title)
    if skill and skill.text:
        section.name = hyphenate_name(skill.text)
        return None
    before, colon, after = title.partition(":")
    section.name = hyphenate_name((after if colon else before).replace(_MASK, ""))
    opening = before.rfind("[")
    if not colon or opening <= before.rfind("]"):
        return None
    end = title.find("]", opening) + 1 or len(title)
    return Token(section.title.text[opening:end], start + opening)


def _resolve_dependencies(sections: list[Section], by_number: dict[int, Section]) -> None:
    by_id = {section.id: section for section in sections}

    def find_by_number(name: str) -> Section | None:
        match = _NUMBER.fullmatch(name)
        return by_number.get(parse_step_number(match[1])) if match else None

    for previous, section in pairwise(sections):
        if section.dependency_list is None:
            # The previous step is referenced by its id, which resolves as a step number if it looks like one.
            section.predecessor = find_by_number(previous.id) or previous
    for section in sections:
        dependency_list = section.dependency_list
        if dependency_list is None or dependency_list.text.replace(_MASK, "").strip().lower() in ("", "none"):
            continue
        for item in split_at_commas(dependency_list):
            name = hyphenate_name(item.text.replace(_MASK, ""))
            token, numbered = Token(item.text.replace(_MASK, " "), item.start), find_by_number(name)
            section.references.append(StepReference(token, numbered or by_id.get(name), is_by_name=not numbered))
