"""A SKILL.md."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from graphlint.model import Assumption, File
from graphlint.source import Span, quote_value

from ..detection.front_matter import get_front_matter
from ..detection.keys import is_gate_request, match_gate_kind
from ..model import AUDITOR, COMPILER, INGESTER, GateRequest, Link, PlanStep, Section, SkillPlan, Typo
from ..syntax.compiler import compile_markdown
from ..syntax.markdown import Markdown
from .skill_references import ReferenceClassifier
lazy from ..syntax.auditor import audit_markdown
lazy from ..syntax.ingester import ingest_markdown

# `Kind` or `OnReject` at the start of a line, with any punctuation.
_GATE_FIELD = re.compile(
    r"^[ \t]*+(?:[-*] )?(\**+(kind|on[ _-]?reject)\**+[ \t]*+:[ \t*]*+`?([^`\n]*+)`?)", re.IGNORECASE | re.MULTILINE
)
_INLINE_GATE = re.compile(r"\*\*Kind\*\*:[ \t]*+`?(gate|approval)`?", re.IGNORECASE)
_ONE_WORD_FIELD = re.compile(
    r"^(?:[-*] )?(\*\*([\w -]{1,40}+)(?:\*\*:|:\*\*)[ \t]*+`?([\w-]++)`?)[ \t.]*+$", re.MULTILINE
)


def parse_skill(file: File) -> SkillPlan:
    markdown, front_matter = Markdown(file.source), get_front_matter(file)
    name_entry, option = front_matter.root["name"], file.options["reader"]
    name = name_entry.text or file.path.parent.name
    place = name_entry if name_entry.text else file.source.get_line_span(1)
    readers = (INGESTER, COMPILER) if option == "both" else (option,)
    plan = SkillPlan(name, place, markdown, front_matter, readers, compile_markdown(markdown))
    _run_readers(plan)
    ReferenceClassifier(plan).classify_references()
    plan.steps = [_create_step(plan, section) for section in plan.sections[plan.reader]]
    if plan.reader != COMPILER:
        plan.implicit_tasks = list(_find_implicit_tasks(plan))
        plan.gate_requests = list(_find_gate_requests(plan))
    plan.details["reader"] = plan.reader
    plan.assumptions.append(Assumption(f"the file is read as the {plan.reader} reads it", place))
    if plan.reader == AUDITOR and (gate := plan.first_gate):
        message = "the agent that runs the workflow obeys '**Kind**' and '**OnReject**'; the auditor reads neither"
        plan.assumptions.append(Assumption(message, gate.place))
    return plan


def _run_readers(plan: SkillPlan) -> None:
    # The auditor is never combined with the ingester. The compiler's result is used with every reader.
    audited: list[Section] = []
    ingested: list[Section] = []
    all_ingested: list[Section] = []
    if plan.reader == AUDITOR:
        audited = audit_markdown(plan.markdown)
    else:
        ingested, all_ingested = ingest_markdown(plan.markdown)
    compiled = plan.compiled.sections
    plan.sections = {AUDITOR: audited, INGESTER: ingested, COMPILER: compiled}
    plan.parsed_headings = {
        AUDITOR: {section.offset: section for section in audited},
        INGESTER: {section.offset: section for section in all_ingested},
        COMPILER: {section.offset: section for section in compiled if plan.compiled.origin == "headings"},
    }
    plan.lost_headings = [heading for heading in plan.headings if plan.list_losing_readers(heading)]


def _create_step(plan: SkillPlan, section: Section) -> PlanStep:
    place = plan.locate_heading(section)
    dependencies = [Link(target.id, plan.locate_token(token)) for token, target, _ in section.references if target]
    if section.predecessor:
        dependencies.append(Link(section.predecessor.id, place))
    gate = on_reject = None
    if section.gate:
        field = " ".join(section.gate.text.replace("`", "").split())
        gate = Assumption(
            f"{quote_value(section.id)} is a human gate: {quote_value(field)}", plan.locate_token(section.gate)
        )
    if section.on_reject and section.on_reject.target:
        on_reject = Link(section.on_reject.target.id, plan.locate_token(section.on_reject.token))
    typos = (None, None) if plan.reader == COMPILER else _find_gate_typos(plan.markdown, section)
    return PlanStep(section.id, place, dependencies, gate, on_reject, f"step {section.number}", *typos)


def _find_gate_typos(markdown: Markdown, section: Section) -> tuple[Typo | None, Typo | None]:
    """Return the `Kind` field and the `OnReject` field of `section` that the reader ignores."""
    kind_typo = on_reject_typo = None
    for field in markdown.find_outside_code(_GATE_FIELD, *section.body_range):
        place, value = markdown.get_span(field.start(1), field.end()), field[3].strip()
        if field[2].lower() != "kind":
            if value and not section.on_reject:
                on_reject_typo = Typo(place, f"**OnReject**: {value}")
        elif not section.gate and (kind := match_gate_kind(value)):
            kind_typo = Typo(place, f"**Kind**: {kind}")
    inline_field = next(markdown.find_outside_code(_INLINE_GATE, *section.body_range), None)
    if inline_field and not (section.gate or kind_typo):
        kind_typo = Typo(markdown.get_span(*inline_field.span()), f"**Kind**: {inline_field[1].lower()}")
    return kind_typo, on_reject_typo


def _find_gate_requests(plan: SkillPlan) -> Iterator[GateRequest]:
    for section, step in zip(plan.sections[plan.reader], plan.steps, strict=True):
        if step.gate or step.kind_typo:
            continue
        for field in plan.markdown.find_outside_code(_ONE_WORD_FIELD, *section.body_range):
            if is_gate_request(field[2], field[3]):
                yield GateRequest(step.id, field[1], plan.markdown.get_span(*field.span(1)))
                break


def _find_implicit_tasks(plan: SkillPlan) -> Iterator[tuple[str, Span]]:
    text = plan.markdown.text
    for heading, next_heading in zip_longest(plan.headings, plan.headings[1:]):
        fields = _GATE_FIELD.finditer(text, heading.offset, next_heading.offset if next_heading else len(text))
        if not any(field[2].lower() == "kind" for field in fields):
            yield heading.title, plan.locate_token(heading.line)
