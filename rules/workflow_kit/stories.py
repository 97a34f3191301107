"""The ids of a Story, and the lines that the kit does not parse."""

from collections.abc import Iterator

from graphlint import Problem, Related, rule
from graphlint.dialects.workflow_kit.model import ID_SECTIONS, Facts, Header, Story, compile_pattern, get_group_span
from graphlint.model import Level
from graphlint.source import quote_value

_BLOCKER = r"[-*]\s++(OPEN\s++BLOCKING)\b"
_LOOSE_BLOCKER = (
    r"\s*+(?:[-*+]|\d++[.)])\s++[*_]*+(?:D-?\d++[*_.:\s]*+)?(OPEN\s++BLOCKING)\b(?![*_:\s]*+(?:none|n/a|resolved)\b)"
)
_UNFILLED = r"[-*]\s++[MV]-?\d++(?:\s*+\[[^\]]*+\])?[.:]?\s*+(<[^<>]*+>)\s*+$"
_UNIQUE_HEADERS = ("Status", "Owner", *(f"Understanding gate (G{number})" for number in (1, 3, 4)))


@rule("story-ids", "error", dialect="workflow-kit")
def check_story_ids(facts: Facts) -> Iterator[Problem]:
    """A Story has no M id or no V id, or they do not match up.

    Each requirement is a bullet under MUST, such as `- M1. ...`. Each case is a bullet under Verify that names
    the requirements it verifies on the same line, such as `- V1 [M1]. ...`. Every requirement needs a case.
    """
    story = facts.story
    if story is None:
        return
    for (prefix, name), items in zip(ID_SECTIONS.items(), (story.requirements, story.cases), strict=True):
        if (
            not items
            and (section := story.get_section(name))
            and not any(story_id[0] == prefix for story_id in story.unparsed_items)
        ):
            example = "- M1. ..." if prefix == "M" else "- V1 [M1]. ..."
            yield Problem(
                section.heading, f"{quote_value(name)} has no {prefix} id", f"add a bullet such as '{example}'"
            )
    requirements_by_case = {case.place: case.list_requirements() for case in story.cases}
    for case in story.cases:
        if not requirements_by_case[case.place]:
            help = f"name the requirement on this line, as in '{case.id} [M1].'"
            yield Problem(case.place, f"{quote_value(case.id)} verifies no M id", help, node=case.id)
    verified = {requirement.id for case in story.cases for requirement in requirements_by_case[case.place]}
    # A case that names nothing, or a wrong id, is probably the one that is missing.
    explained_count = sum(not requirements for requirements in requirements_by_case.values()) + len(
        verified - story.items.keys() - story.unparsed_items.keys()
    )
    verified |= {
        requirement.id
        for case in story.unparsed_items.values()
        if case.id[0] == "V"
        for requirement in case.list_requirements()
    }
    unverified = [item for item in story.items.values() if item.id[0] == "M" and item.id not in verified]
    if not story.cases or len(unverified) <= explained_count:
        return
    for requirement in unverified:
        message = f"no case under Verify names {quote_value(requirement.id)}"
        yield Problem(
            requirement.place,
            message,
            f"add a bullet such as '- V{len(story.cases) + 1} [{requirement.id}]. ...'",
            node=requirement.id,
        )


@rule("overlooked-id", "warning", dialect="workflow-kit")
def check_overlooked_id(facts: Facts) -> Iterator[Problem]:
    """The kit does not parse an M or V id, so no plan has to cover it.

    It reads only plain `-` and `*` bullets in column 1, in the first MUST and the first Verify section. An id
    that is indented, numbered or bold is skipped. This is an error if the Story is refused without it.
    """
    story = facts.story
    if story is None:
        return
    mentioned = {requirement.id for case in story.cases for requirement in case.list_requirements()}
    for item in story.unparsed_items.values():
        story_id, place, line = item
        name = ID_SECTIONS[story_id[0]]
        second_sections = story.list_sections(name)[1:2]
        if second_sections and second_sections[0].heading.start < line.start:
            help = f"move it to the first {quote_value(name)} section, the only one that is read"
        else:
            help = f"start the line with '- {story_id}', in column 1, without markup"
        if story_id[0] == "M":
            is_refused = story_id in mentioned or not story.requirements
        else:
            requirements = {requirement.id for requirement in item.list_requirements()} & story.items.keys()
            is_refused = not requirements <= mentioned or not story.cases
        effect = "it refuses the Story" if is_refused else "no plan has to cover it"
        message = f"the kit does not parse {quote_value(story_id)} here, so {effect}"
        yield Problem(place, message, help, "error" if is_refused else None, node=story_id)


@rule("open-blocker", "error", dialect="workflow-kit")
def check_open_blocker(facts: Facts) -> Iterator[Problem]:
    """An approved Story still has an `OPEN BLOCKING` bullet.

    The kit refuses the Story if the bullet starts with those words. It misses `- D2. OPEN BLOCKING ...` and
    indented or bold forms, so the run starts with the question open: that is a warning.
    """
    story = facts.story
    help = "settle the question and record the decision, or set the Status back to Draft"
    if story is None or not story.is_approved:
        return
    for line in story.lines:
        if match := compile_pattern(_BLOCKER).match(line.text):
            yield Problem(
                get_group_span(line, match), "this Story is approved, and still has a blocking question", help
            )
        elif (match := compile_pattern(_LOOSE_BLOCKER).match(line.text)) and not story.is_fenced(line):
            message = "the kit misses a blocking question in this form, so the approved Story runs with it open"
            yield Problem(get_group_span(line, match), message, help, "warning")


@rule("unfilled-template", "warning", dialect="workflow-kit")
def check_unfilled_template(facts: Facts) -> Iterator[Problem]:
    """A requirement or a case of an approved Story is still the template's `<placeholder>`.

    The kit accepts it, so the run has no real requirement to meet.
    """
    story = facts.story
    if story is None or not story.is_approved:
        return
    for story_id, _, line in story.items.values():
        if match := compile_pattern(_UNFILLED).match(line.text):
            message = f"{quote_value(story_id)} is still a placeholder, and the Story is approved"
            yield Problem(get_group_span(line, match), message, "replace the placeholder, or remove it", node=story_id)


@rule("repeated-header", "note", dialect="workflow-kit")
def check_repeated_header(facts: Facts) -> Iterator[Problem]:
    """A Story has two `Status:`, `Owner:` or gate lines.

    Version 5.4 refuses that, so it is an error in a Story with the layout of 5.4. Earlier versions read the
    first gate line, and count a Story as approved if any `Status:` says so: a second one that says Draft is a
    warning.
    """
    story = facts.story
    if story is None:
        return
    for label in _UNIQUE_HEADERS:
        headers = [header for header in story.find_headers(label) if not story.is_fenced(header.label)]
        if label in ("Status", "Owner"):
            headers = _select_story_headers(story, headers)
        if len(headers) < 2:
            continue
        level: Level = "error" if story.has_new_layout else "note"
        effect = "which version 5.4 of the kit refuses"
        if level == "note" and story.is_approved and any(header.value.text.lower() == "draft" for header in headers):
            level, effect = "warning", "and the Story counts as approved though one says Draft"
        message = f"this is a second '{label}:' line, {effect}"
        yield Problem(headers[1].label, message, "keep one", level, related=[Related(headers[0].label, "the first")])


def _select_story_headers(story: Story, headers: list[Header]) -> list[Header]:
    """Return those of `headers` that describe the Story: before its sections, after its cases, or with a status."""
    first = min((heading.start for heading in story.headings.values()), default=0)
    last = story.cases[-1].line.start if story.cases else 0
    statuses = ("draft", "approved", "delivered")
    return [
        header for header in headers if not first < header.label.start < last or header.value.text.lower() in statuses
    ]
