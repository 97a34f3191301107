"""Step headings of a SKILL.md that a reader loses, misreads, or finds where none was intended."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from graphlint import Edit, Fix, Problem, rule
from graphlint.dialects.graph_plan.graph import PlanGraph
from graphlint.dialects.graph_plan.model import AUDITOR, COMPILER, INGESTER, Heading, Section, SkillPlan, Token
from graphlint.source import Span, find_closest_match, quote_value

_BRACKET = re.compile(r"\[([^\]:]*+):?([^\]]*+)(\]*+)")
_TRAILING_TEXT = re.compile(r"\s*+[^\[]")
_MOVE_TO_BODY = "move this into the step's body"
_DEPENDS_ON_SYNONYMS = ("after", "depends", "dependencies", "deps", "needs", "requires")
_GATE_ANNOTATION = re.compile(r"\[\s*+(?:(?:kind|type)\s*+:\s*+)?(?:gate|approval|human)\b", re.IGNORECASE)


class _Defect(NamedTuple):
    token: Token
    cause: str
    help: str
    fix: Fix | None = None


def _format_subject(readers: Sequence[str], verb: str) -> str:
    return f"both readers {verb}" if len(readers) > 1 else f"the {readers[0]} {verb}s"


def _create_fix(title: str, span: Span, text: str) -> Fix:
    return Fix(title, lambda: [Edit(span, text)], safe=False)


def _is_depends_on_typo(key: str) -> bool:
    return key.strip().lower() in _DEPENDS_ON_SYNONYMS or bool(find_closest_match(key, ["depends_on"], 0.8))


def _get_annotation_help(token: Token, default: str) -> str:
    """Return the advice for the unknown annotation `token`. Moved to the body as it is, a gate would stay a task."""
    if _GATE_ANNOTATION.match(token.text):
        return "remove it, and add the line '**Kind**: gate' to the step's body"
    return default


def _create_key_fix(plan: SkillPlan, section: Section, token: Token) -> Fix | None:
    """Return the fix for a typo of `depends_on` in the annotation `token`, unless the step has a list already."""
    key, colon, _ = token.text[1:].partition(":")
    if not colon or section.dependency_list or not _is_depends_on_typo(key):
        return None
    return _create_fix("write 'depends_on'", plan.locate_token(Token(key, token.start + 1)), "depends_on")


@rule("malformed-heading", "error", dialect="graph-plan", kinds=["skill"], refuses=True)
def check_heading_prefixes(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """A heading resembles a step heading but is not one, so the step never runs.

    A step starts with `### Step N: title` at the start of a line: three hashes, an integer and a colon.
    `### Step 2b:`, `### Step 2 - x` and `## Step 2:` are ordinary text. Headings of another level that
    reuse the step numbers are taken to be parts of steps, and are not reported.
    """
    plan = graph.plan
    numbers = (section.number for sections in plan.parsed_headings.values() for section in sections.values())
    unused_number = 1 + max(numbers, default=0)
    label_counts = Counter(heading.label.text for heading in plan.headings)
    for heading in plan.lost_headings:
        if heading.has_valid_prefix:
            continue
        help = f"give it a unique integer, as in '### Step {unused_number}:', here and in each 'depends_on'"
        fix = None
        if heading.label.text.isdecimal() and label_counts[heading.label.text] == 1:
            prefix = f"### Step {heading.label.text}:"
            help = f"start the line with {quote_value(prefix)}"
            # The compiler would read the annotations of another lost heading as those of this step.
            fix = _create_prefix_fix(plan, heading, prefix) if len(plan.lost_headings) == 1 else None
        subject = _format_subject(plan.list_losing_readers(heading), "lose")
        message = f"this is not a step heading, so {subject} the step"
        is_refused = plan.is_refused_for(heading.offset)
        yield Problem(plan.locate_token(heading.line), message, help, refused=is_refused, fix=fix)


def _create_prefix_fix(plan: SkillPlan, heading: Heading, prefix: str) -> Fix | None:
    """Return the fix that replaces the text before the title of `heading`, if that alone makes it a valid step."""
    # A heading that starts in bold ends in asterisks, which would stay behind.
    if not heading.title or "*" in heading.line.text or _diagnose_brackets(plan, heading):
        return None
    title_start = heading.suffix.start + heading.suffix.text.index(heading.title)
    return _create_fix(
        f"write {quote_value(prefix)}", plan.markdown.get_span(heading.line.start, title_start), f"{prefix} "
    )


def _diagnose_foreign_bracket(plan: SkillPlan, token: Token, key: str, value: str) -> _Defect:
    """Explain the bracket `token`, which the ingester rejects because it is not a `depends_on`."""
    if _is_depends_on_typo(key) and ":" in token.text:
        fix = _create_fix("write 'depends_on'", plan.locate_token(Token(key, token.start + 1)), "depends_on")
        return _Defect(token, f"{quote_value(key)} is not 'depends_on'", "write 'depends_on'", fix)
    if key.lower() == "skill":
        help = f"remove it, and name the skill in the title or in the body: '**Agent**: {value.strip()}'"
        return _Defect(token, "it has a '[skill: ...]'", help)
    return _Defect(token, f"it has {quote_value(token.text)}", _get_annotation_help(token, _MOVE_TO_BODY))


def _diagnose_brackets(plan: SkillPlan, heading: Heading) -> _Defect | None:
    """Return the first defect after the title of `heading`, for the ingester or the auditor."""
    for index, bracket in enumerate(_BRACKET.finditer(heading.suffix.text)):
        token = Token(bracket[0], heading.suffix.start + bracket.start())
        key, value, closing = bracket.groups()
        if plan.reader == INGESTER and not token.text.startswith("[depends_on:"):
            return _diagnose_foreign_bracket(plan, token, key, value)
        if plan.reader == INGESTER and index > 0:
            return _Defect(token, "it has a second 'depends_on'", "name all the steps in one 'depends_on'")
        if token.text == "[]":
            return _Defect(token, "it has an empty bracket", "remove it")
        if not closing:
            return _Defect(token, "this bracket is never closed", "add ']'")
        is_nested = len(closing) > 1
        is_empty = (is_nested and value.strip() in ("", "[")) or (not value and plan.reader == INGESTER)
        if is_empty and key.lower() == "depends_on":
            fix = _create_fix("write 'none'", plan.locate_token(token), "[depends_on: none]")
            return _Defect(token, "its list is empty", "write '[depends_on: none]'", fix)
        if is_nested:
            return _Defect(token, "its list is in brackets", "remove the inner brackets, as in '[depends_on: a, b]'")
        if _TRAILING_TEXT.match(heading.suffix.text, bracket.end()):
            return _Defect(token, "text follows this annotation", "move the annotation to the end of the line")
    return None


def _diagnose_keyword(plan: SkillPlan, keyword: Token, next_defect: _Defect | None) -> _Defect:
    """Explain `keyword`. The advice and the fix cover `next_defect` too, or the heading would still be rejected."""
    cause, fix = (
        f"{quote_value(keyword.text)} is not 'Step'",
        _create_fix("write 'Step'", plan.locate_token(keyword), "Step"),
    )
    if next_defect is None:
        return _Defect(keyword, cause, "write 'Step'", fix)
    cause, help = f"{cause}, and {next_defect.cause}", f"write 'Step', and {next_defect.help}"
    if next_fix := next_defect.fix:
        whole_fix = Fix(f"{fix.title}, and {next_fix.title}", lambda: [*fix.edits(), *next_fix.edits()], safe=False)
        return _Defect(keyword, cause, help, whole_fix)
    return _Defect(keyword, cause, help)


def _diagnose_heading(plan: SkillPlan, heading: Heading) -> _Defect | None:
    keyword = re.search("step", heading.line.text, re.IGNORECASE)
    if keyword and keyword[0] != "Step" and plan.reader == INGESTER:
        token = Token(keyword[0], heading.line.start + keyword.start())
        return _diagnose_keyword(plan, token, _diagnose_brackets(plan, heading))
    if defect := _diagnose_brackets(plan, heading):
        return defect
    return None if heading.title else _Defect(heading.line, "it has no title", "write one after the colon")


def _has_unclosed_bracket(section: Section) -> bool:
    """Return whether a bracket of `section` extends over a later heading."""
    return any("\n#" in token.text for token in (section.dependency_list, *section.annotations) if token)


def _find_rejected_headings(plan: SkillPlan) -> Iterator[tuple[Heading, Problem]]:
    if plan.reader == COMPILER:
        return
    for heading in plan.headings:
        section = plan.parsed_headings[plan.reader].get(heading.offset)
        if not heading.has_valid_prefix or (section and not _has_unclosed_bracket(section)):
            continue
        if not (defect := _diagnose_heading(plan, heading)):
            continue
        effect = "loses the steps up to the next ']'" if section else "loses this step"
        message = f"the {plan.reader} {effect}, because {defect.cause}"
        if COMPILER in plan.readers and (compiled := plan.parsed_headings[COMPILER].get(heading.offset)):
            message += "; the compiler runs this step"
            if compiled in plan.compiled.corrupting_annotations:
                message += f" under the name {quote_value(compiled.name)}"
        is_refused = plan.is_refused_for(heading.offset)
        yield heading, Problem(plan.locate_token(defect.token), message, defect.help, None, is_refused, fix=defect.fix)


@rule("rejected-heading", "error", dialect="graph-plan", kinds=["skill"], refuses=True)
def check_heading_annotations(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """The auditor or the ingester does not accept this heading, so the step never runs.

    For the auditor, only closed, non-empty brackets may follow the title, and they must end the line. The
    ingester allows only one `[depends_on: ...]`, so it also rejects `[skill: ...]`, `[mcp_tool: ...]` and a
    lower-case `step`. A rejected heading becomes part of the previous step. If no step is left, the workflow
    is refused.
    """
    return (problem for _, problem in _find_rejected_headings(graph.plan))


@rule("swallowed-heading", "error", dialect="graph-plan", kinds=["skill"], refuses=True)
def check_adjacent_headings(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """A valid heading is lost because of the text next to it.

    The compiler reads a heading directly below another as the body of that step, and misses a heading on a
    last line with no line ending. Every reader uses the next line as the title of a heading that has none.
    """
    plan, markdown, newline = graph.plan, graph.plan.markdown, graph.file.source.newline
    untitled_ends = {
        markdown.skip_whitespace(heading.line.end)
        for heading, _ in pairwise(plan.headings)
        if heading.has_valid_prefix and not heading.title
    }
    for heading in plan.lost_headings:
        if not heading.has_valid_prefix:
            continue
        place, is_refused = plan.locate_token(heading.line), plan.is_refused_for(heading.offset)
        readers = plan.list_losing_readers(heading)
        if heading.line.start in untitled_ends:
            message = f"the heading above has no title, so {_format_subject(readers, 'use')} this line as its title"
            yield Problem(place, message, "give the step above a title", refused=is_refused)
        elif COMPILER not in readers:
            continue
        elif (end := markdown.find_line_end(heading.offset)) == len(markdown.text):
            message = "the compiler loses this step, because the file has no final line ending"
            fix = _create_fix("end the line", markdown.get_span(end, end), newline)
            yield Problem(place, message, "add a line ending", refused=is_refused, fix=fix)
        else:
            message = "the compiler reads this heading as the body of the step on the line above"
            fix = _create_fix("add a blank line", Span(place.source, place.start, place.start), newline)
            yield Problem(place, message, "put a blank line between them", refused=is_refused, fix=fix)


@rule("untitled-step", "warning", dialect="graph-plan", kinds=["skill"])
def check_step_titles(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """A step heading has no title, so the step is named after the next line of text, or has no name."""
    plan = graph.plan
    for heading in plan.headings:
        if heading.title or "[skill:" in heading.suffix.text.lower():
            continue
        sections = (plan.parsed_headings[reader].get(heading.offset) for reader in plan.readers)
        if not (section := next(filter(None, sections), None)):
            continue
        next_line = section.title.text if section.title.start > heading.line.end else ""
        if next_line.startswith("### Step"):
            continue  # `swallowed-heading` reports it
        message = "this step has no title"
        if next_line:
            message += f", so it takes {quote_value(next_line)} from below"
        yield Problem(plan.locate_token(heading.line), message, "write one after the colon")


@rule("accidental-step", "warning", dialect="graph-plan", kinds=["skill"])
def check_unintended_steps(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """Text that only illustrates a step heading is run as a step.

    No reader parses Markdown, so a heading in a code block counts. Before the first step, the compiler also
    finds one in the middle of a line or in the front matter.
    """
    plan = graph.plan
    sections = plan.merge_parsed_headings()
    for offset in sorted(sections.keys() - {heading.offset for heading in plan.headings}):
        readers = [reader for reader in plan.readers if offset in plan.parsed_headings[reader]]
        text = "this heading in a code block" if plan.markdown.is_in_code(offset) else "this text"
        message = f"{_format_subject(readers, 'take')} {text} for a step"
        help = "write 'N' for its number, or move it to another file"
        yield Problem(plan.locate_heading(sections[offset]), message, help)


@rule("unknown-annotation", "warning", dialect="graph-plan", kinds=["skill"], refuses=True)
def check_annotation_keys(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """A heading has an annotation that the reader does not know.

    The auditor reads `skill`, `mcp_tool` and the last `depends_on`, and ignores any other bracket, so a typo
    in `depends_on` loses the dependency.

    The compiler cuts a step's id at the colon of an unknown annotation: `### Step 1: drain [mcp_tool: k8s]`
    gets the id `k8s]`. That is an error if another step depends on `drain`, since the runner then refuses
    the plan. If the ingester rejects the heading too, the only finding is `rejected-heading`.
    """
    if graph.plan.reader == AUDITOR:
        yield from _find_ignored_annotations(graph.plan)
    elif COMPILER in graph.plan.readers and graph.plan.compiled.corrupting_annotations:
        yield from _find_corrupting_annotations(graph.plan)


def _find_ignored_annotations(plan: SkillPlan) -> Iterator[Problem]:
    for section in plan.sections[AUDITOR]:
        line_end = plan.markdown.find_line_end(section.title.start)
        for token in section.annotations:
            key, colon, _ = token.text[1:].lower().partition(":")
            is_dependency_list = section.dependency_list and token.start < section.dependency_list.start < token.end
            is_read = is_dependency_list or (colon and key in ("skill", "mcp_tool"))
            if is_read or token.start >= line_end or "\n#" in token.text:
                continue
            message = f"the auditor ignores the annotation {quote_value(token.text)}"
            help = _get_annotation_help(token, f"expected 'depends_on', 'skill' or 'mcp_tool'; {_MOVE_TO_BODY}")
            if key == "depends_on":
                help = "only the last 'depends_on' counts; name all the steps in one"
            elif _is_depends_on_typo(key):
                help = "write '[depends_on: ...]'"
            fix = _create_key_fix(plan, section, token)
            yield Problem(plan.locate_token(token), message, help, refused=False, fix=fix)


def _find_corrupting_annotations(plan: SkillPlan) -> Iterator[Problem]:
    reported_offsets = {heading.offset for heading, _ in _find_rejected_headings(plan)}
    for section, token in plan.compiled.corrupting_annotations.items():
        if section.offset in reported_offsets or section.offset not in plan.parsed_headings[COMPILER]:
            continue
        message = f"the compiler does not know this annotation, and names the step {quote_value(section.name)}"
        help = _get_annotation_help(token, _MOVE_TO_BODY)
        if _is_depends_on_typo(token.text[1:].partition(":")[0]):
            help = "write '[depends_on: ...]', all on this line"
        problem = Problem(plan.locate_token(token), message, help, refused=plan.is_refused_for(section.offset))
        problem = problem._replace(fix=_create_key_fix(plan, section, token))
        if section.offset in plan.referenced_lost_offsets:
            message += ", so a dependency on it is unresolved and the runner refuses the plan"
            problem = problem._replace(message=message, level="error")
        yield problem


@rule("malformed-dependency", "error", dialect="graph-plan", kinds=["skill"], refuses=True)
def check_dependency_punctuation(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """The compiler reads the punctuation of a list as a step name, so the runner refuses its plan.

    This happens with an extra comma, with brackets as in `[depends_on: []]`, and with `none` beside a name.
    """
    plan = graph.plan
    if not plan.punctuation_items:
        return
    reported_lines = {problem.place.line for _, problem in _find_rejected_headings(plan)}
    for token in plan.punctuation_items:
        item, help, fix = quote_value(token.text), "remove it; 'none' must be the only item", None
        if not token.text:
            follows_comma = plan.markdown.text[token.start - 1] == ","
            token = Token(",", token.start - 1 if follows_comma else token.start)
            item, help = "the empty item beside this comma", "remove the comma"
            fix = _create_fix(help, plan.locate_token(token), "")
        elif token.text.startswith("["):
            if plan.locate_token(token).line in reported_lines:
                continue
            help = "remove the inner brackets, or write 'none'"
        message = f"the compiler reads {item} as a step name, so the runner refuses its plan"
        yield Problem(plan.locate_token(token), message, help, refused=plan.reader == COMPILER, fix=fix)
