"""The layout of a Story and of a Task: header lines and sections."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from graphlint import Problem, Related, rule
from graphlint.dialects.workflow_kit.model import LAYOUT, NEW_LAYOUT, Facts, Header, Page, compile_pattern, match_lines
from graphlint.source import find_closest_match, format_list, quote_value

_COVERS = "Covers — Story M/V IDs"
_TASK_LAYOUT = ("Outcome", _COVERS, "Scope", "Constraints", "Verify")
_MAX_TASK_LINES = 30
_PLACEHOLDER = r"<|pending\b"


class HeaderSpec(NamedTuple):
    label: str
    description: str
    choices: Sequence[str] = ()
    allows_placeholder: bool = False

    def describe_error(self, header: Header) -> str:
        """Return a predicate such as "is too short", or "" if the value of `header` is valid."""
        value = header.value.text
        if self.choices:
            is_valid = value.lower() in map(str.lower, self.choices)
            return "" if is_valid else f"is {quote_value(value)}; expected {format_list(self.choices, 'or')}"
        if compile_pattern(_PLACEHOLDER).match(value) and not self.allows_placeholder:
            return "is still a placeholder"
        return "is too short" if len(value.encode("utf-16-le")) < 4 else ""


_STORY_HEADERS = (
    HeaderSpec("# Story", "the outcome that a user will see"),
    HeaderSpec("Status", "Draft, Approved or Delivered", ("Draft", "Approved", "Delivered")),
    HeaderSpec("Owner", "the name of the person who approves it"),
)
_TASK_HEADERS = (
    HeaderSpec("# Task", "the outcome to review", allows_placeholder=True),
    HeaderSpec("Readiness", "Draft or Implementation-ready", ("Draft", "Implementation-ready")),
    HeaderSpec("Story", "the path or id of its Story"),
    HeaderSpec("Plan source", "the plan's path, or 'N/A — small and reversible'"),
)


@rule("header-line", "error", dialect="workflow-kit")
def check_header_line(facts: Facts) -> Iterator[Problem]:
    """A header line of a Story or a Task is missing, empty, or still a placeholder.

    A Story needs `# Story:`, `Status:` and `Owner:`. A Task needs `# Task:`, `Readiness:`, `Story:` and
    `Plan source:`. Each starts in column 1, with no markup. Where a line is empty the kit takes the next one
    for its value, and so passes a Story that has no owner: that is a warning.
    """
    page = facts.story or facts.task_page
    if page is None:
        return
    for spec in _STORY_HEADERS if facts.story else _TASK_HEADERS:
        headers, label = page.find_headers(spec.label), quote_value(f"{spec.label}:")
        valid_headers = [header for header in headers if not spec.describe_error(header)]
        help = f"write {spec.description}"
        if not headers:
            yield _report_missing_header(page, spec)
        elif valid_headers and (spec.choices or not all(header.uses_next_line for header in valid_headers)):
            continue
        elif valid_headers:
            message = f"{label} is empty, so the kit uses the next line as its value"
            yield Problem(valid_headers[0].label, message, help, "warning")
        elif headers[0].uses_next_line or not headers[0].value.text:
            yield Problem(headers[0].label, f"{label} is empty", help)
        else:
            yield Problem(headers[0].value, f"{label} {spec.describe_error(headers[0])}", help)


def _report_missing_header(page: Page, spec: HeaderSpec) -> Problem:
    label = quote_value(f"{spec.label}:")
    for line, _ in match_lines(page.lines, rf"[-*_#>\s]*+{spec.label.lstrip('# ')}[*_\s]*+:"):
        return Problem(line, f"the kit does not parse this as a {label} line", f"start the line with plain {label}")
    return Problem(page.first_line, f"there is no {label} line", f"add one, with {spec.description}", node=spec.label)


@rule("sections", "error", dialect="workflow-kit")
def check_sections(facts: Facts) -> Iterator[Problem]:
    """A section of a Story or a Task is missing or out of order.

    A Story has Goal, Domain, MUST, SHOULD, OUT, Decisions and Verify. From version 5.4 Decisions may follow
    Domain instead, and Goal then has the lines `1. As-is:`, `2. To-be:` and `3. Unchanged:`. A Task has
    Outcome, `Covers — Story M/V IDs`, Scope, Constraints and Verify. Other sections may come between them.
    """
    if facts.task_page:
        yield from _check_layouts(facts.task_page, [_TASK_LAYOUT])
    if story := facts.story:
        yield from _check_layouts(story, [LAYOUT, NEW_LAYOUT])
        if not story.has_new_layout:
            return
        missing = [
            f"'{number}. {label}: ...'"
            for number, label in enumerate(("As-is", "To-be", "Unchanged"), 1)
            if not any(match_lines(story.get_body("Goal"), rf"{number}\.[\t ]*+{label}:[\t ]*+[^<]"))
        ]
        if missing:
            message = f"with Decisions before MUST, Goal needs {' and '.join(missing)}"
            yield Problem(story.headings["goal"], message, "write the lines, or move Decisions to just before Verify")


def _check_layouts(page: Page, layouts: Sequence[Sequence[str]]) -> Iterator[Problem]:
    headings = page.headings
    unknown_headings = [name for name in headings if name not in map(str.lower, layouts[0])]
    for name in layouts[0]:
        if name.lower() in headings:
            continue
        extended_headings = (
            heading
            for heading in unknown_headings
            if heading.startswith(name.split()[0].lower()) and heading != "outcome"
        )
        if typo := find_closest_match(name, unknown_headings, 0.8) or next(extended_headings, None):
            yield Problem(
                headings[typo], f"the kit does not recognize this heading as {quote_value(name)}", f"write '## {name}'"
            )
        else:
            help = f"add '## {name}'; the order is {', '.join(layouts[0])}"
            yield Problem(page.first_line, f"there is no section {quote_value(name)}", help, node=name)
    closest = min(layouts, key=lambda layout: len(_list_misordered_pairs(page, layout)))
    for first, second in _list_misordered_pairs(page, closest)[:1]:
        yield Problem(
            headings[second.lower()],
            f"{quote_value(second)} belongs after {quote_value(first)}",
            f"put the sections in the order {', '.join(closest)}",
            related=[Related(headings[first.lower()], "this comes later")],
        )


def _list_misordered_pairs(page: Page, layout: Sequence[str]) -> list[tuple[str, str]]:
    offsets = {name: section.heading.start for name in layout if (section := page.get_section(name))}
    return [(first, second) for first, second in pairwise(offsets) if offsets[second] < offsets[first]]


@rule("task-too-long", "error", dialect="workflow-kit", kinds=["task"])
def check_task_too_long(facts: Facts) -> Iterator[Problem]:
    """A Task has more than 30 lines that are not blank, which the kit's checker refuses."""
    if facts.task_page and len(lines := facts.task_page.lines) > _MAX_TASK_LINES:
        message = f"this Task has {len(lines):,} lines that are not blank, and the limit is {_MAX_TASK_LINES}"
        yield Problem(lines[_MAX_TASK_LINES], message, "shorten it, or split it in two", node="")


@rule("task-covers", "error", dialect="workflow-kit", kinds=["task"])
def check_task_covers(facts: Facts) -> Iterator[Problem]:
    """The Covers section of a Task does not mention both an M id and a V id."""
    if section := facts.task_page and facts.task_page.get_section(_COVERS):
        text = "\n".join(line.text for line in section.lines)
        if missing := [prefix for prefix in "MV" if not compile_pattern(rf"\b{prefix}-?\d+\b").search(text)]:
            message = f"this section mentions no {' and no '.join(missing)} id"
            yield Problem(section.heading, message, "list the Story ids that the Task delivers, as in '- M1 / V1'")
