"""Dependencies in a SKILL.md that are implicit, ignored, or different for each reader."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, zip_longest
from operator import attrgetter
from typing import NamedTuple

from graphlint import Edit, Fix, Problem, Related, rule
from graphlint.dialects.graph_plan.graph import PlanGraph
from graphlint.dialects.graph_plan.model import (
    AUDITOR,
    COMPILER,
    INGESTER,
    Heading,
    Section,
    SkillPlan,
    Token,
    normalize_reference,
    parse_step_number,
)
from graphlint.model import compute_topological_levels, find_sccs, is_cycle
from graphlint.source import quote_value

_PROSE_DEPENDENCY = re.compile(r"^[ \t>*_-]*+depends[ _-]?on[*_]*+:[*_]*+(.*)", re.IGNORECASE | re.MULTILINE)
_EXECUTION_HEADING = re.compile(r"^## Execution[ \t]*+$", re.MULTILINE)
_WAVE_LINE = re.compile(r"^[-*] \*\*(?:Run first|After level (\d++))[^*\n]*+\*\*(.*)", re.MULTILINE)
_WAVE_MEMBER = re.compile(r"(?:^|[;,]|\band)[ \t]?Step (\d++)")
_MAX_LISTED_STEPS = 6
_get_dependencies = attrgetter("dependencies")


class _ProseDependency(NamedTuple):
    heading: Heading
    line: Token
    numbers: list[int]


def _format_steps(numbers: Sequence[int]) -> str:
    items = [str(number) for number in numbers[:_MAX_LISTED_STEPS]]
    if len(numbers) > _MAX_LISTED_STEPS:
        items.append(f"{len(numbers) - _MAX_LISTED_STEPS:,} more")
    return f"steps {', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else f"step {items[0]}"


def _list_numbers(sections: Iterable[Section]) -> list[int]:
    return sorted({section.number for section in sections})


def _describe_order(reader: str, section: Section) -> str:
    if numbers := _list_numbers(section.dependencies):
        return f"the {reader} runs this after {_format_steps(numbers)}"
    return f"the {reader} puts this step in the first wave"


def _format_annotation(numbers: Sequence[int]) -> str:
    return f"[depends_on: {', '.join(f'Step {number}' for number in numbers) or 'none'}]"


def _create_annotation_fix(plan: SkillPlan, heading: Heading, numbers: Sequence[int]) -> Fix | None:
    if "depends" in heading.suffix.text.lower().partition("[")[2] or not heading.title:
        return None
    line_end, annotation = plan.markdown.get_span(heading.line.end, heading.line.end), _format_annotation(numbers)
    return Fix(f"write {annotation}", lambda: [Edit(line_end, f" {annotation}")], safe=False)


def _find_prose_dependencies(plan: SkillPlan) -> Iterator[_ProseDependency]:
    """Yield each `Depends On:` line that names steps and disagrees with the dependencies of some reader."""
    markdown, headings = plan.markdown, plan.headings
    if not _PROSE_DEPENDENCY.search(markdown.text):
        return
    numbers_by_key = {
        key: parse_step_number(heading.label.text)
        for heading in headings
        if heading.label.text.isdecimal()
        for key in heading.list_reference_keys()
    }
    for heading, next_heading in zip_longest(headings, headings[1:]):
        body_end = next_heading.line.start if next_heading else len(markdown.text)
        match = _PROSE_DEPENDENCY.search(markdown.text, heading.line.end, body_end)
        if not match or markdown.is_in_code(match.start()):
            continue
        keys = [normalize_reference(name) for name in re.split(r",|\band\b", match[1].replace("`", "")) if name.strip()]
        if not keys or not (keys == ["none"] or all(key in numbers_by_key for key in keys)):
            continue
        numbers = sorted({numbers_by_key[key] for key in keys if key in numbers_by_key})
        if not all(_has_dependencies(plan, reader, heading, numbers) for reader in plan.readers):
            yield _ProseDependency(heading, Token(match[0].strip(), markdown.skip_whitespace(match.start())), numbers)


def _has_dependencies(plan: SkillPlan, reader: str, heading: Heading, numbers: list[int]) -> bool:
    """Return whether `reader` makes the step of `heading` depend on exactly the steps with `numbers`."""
    if section := plan.parsed_headings[reader].get(heading.offset):
        return _list_numbers(section.dependencies) == numbers
    # A lost step needs an annotation once its heading is corrected.
    return "[depends_on:" in heading.suffix.text


@rule("prose-dependency", "warning", dialect="graph-plan", kinds=["skill"])
def check_prose_dependencies(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """A dependency is written as a `Depends On:` line, which every reader ignores.

    Only the heading orders steps: `### Step 2: review [depends_on: Step 1]`. `--unsafe-fixes` copies the
    dependencies there, and keeps the line. A line that agrees with the heading is not reported.
    """
    plan = graph.plan
    for heading, line, numbers in _find_prose_dependencies(plan):
        sections = ((reader, plan.parsed_headings[reader].get(heading.offset)) for reader in reversed(plan.readers))
        message = "this line is ignored"
        if orders := [_describe_order(reader, section) for reader, section in sections if section]:
            message += f": {'; '.join(orders)}"
        yield Problem(
            plan.locate_token(line),
            message,
            f"end the step's heading with '{_format_annotation(numbers)}'",
            related=[Related(plan.locate_token(heading.line), "the step's heading")],
            fix=_create_annotation_fix(plan, heading, numbers),
            node=heading.title,
        )


def _find_misordered_offsets(plan: SkillPlan) -> set[int]:
    """Return the steps that the compiler misorders because of another heading, which has its own finding."""
    intended_offsets = {heading.offset for heading in plan.headings}
    offsets = {
        section.offset
        for section in plan.compiled.sections
        if section.predecessor and section.predecessor.offset not in intended_offsets
    }
    # The `depends_on` of a heading that is read as body text applies to the step above.
    for previous, heading in pairwise(plan.headings):
        if heading.has_valid_prefix and COMPILER in plan.list_losing_readers(heading):
            offsets.add(previous.offset)
    return offsets


def _find_implicit_orders(plan: SkillPlan) -> Iterator[tuple[Heading, Section]]:
    """Yield each compiled step with a dependency that its heading does not state and no other finding explains."""
    explained_offsets = {prose.heading.offset for prose in _find_prose_dependencies(plan)}
    explained_offsets |= _find_misordered_offsets(plan)
    if plan.reader == AUDITOR:
        for section in plan.sections[AUDITOR]:
            if any("depend" in annotation.text.lower() for annotation in section.annotations):
                explained_offsets.add(section.offset)
    else:
        explained_offsets.update(section.offset for section in plan.compiled.corrupting_annotations)
    other_headings = plan.parsed_headings[_get_parallel_reader(plan)]
    for heading in plan.headings:
        compiled = plan.parsed_headings[COMPILER].get(heading.offset)
        if not compiled or not compiled.dependencies:
            continue
        if heading.offset in explained_offsets or plan.list_losing_readers(heading):
            continue
        is_in_heading = compiled.dependency_list and compiled.dependency_list.start < compiled.body_range[0]
        if not is_in_heading and not other_headings.get(heading.offset, compiled).dependency_list:
            yield heading, compiled


def _get_parallel_reader(plan: SkillPlan) -> str:
    """Return the reader that is compared with the compiler. It adds no implicit dependency."""
    return AUDITOR if plan.reader == AUDITOR else INGESTER


@rule("implicit-order", "warning", dialect="graph-plan", kinds=["skill"])
def check_implicit_order(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """The heading of a step has no `depends_on`, so its position in the order depends on the reader.

    The compiler runs such a step after the previous one, or as a `[depends_on: ...]` in its body says. The
    auditor and the ingester put it in the first wave. They agree if the heading has `[depends_on: Step 1]`,
    or `[depends_on: none]` for a step with no dependencies.

    With a single reader this is a note, and `--unsafe-fixes` writes that reader's order into the heading.
    With the auditor it stays a warning for a step below a gate, since the step does not wait for the gate.
    """
    plan = graph.plan
    other_reader = _get_parallel_reader(plan)
    first_gate = next((section for section in plan.sections[AUDITOR] if section.gate), None)
    for heading, compiled in _find_implicit_orders(plan):
        numbers = _list_numbers(compiled.dependencies)
        message = _describe_order(COMPILER, compiled)
        if plan.reader == AUDITOR:
            message = "this heading has no 'depends_on', so the step is in the first wave"
        elif heading.offset in plan.parsed_headings[other_reader]:
            message += f"; the {other_reader} puts it in the first wave"
        else:
            message += " only because it comes next in the file"
        help = f"end the heading with '{_format_annotation(numbers)}', or with '{_format_annotation([])}'"
        problem = Problem(plan.locate_token(heading.line), message, help, node=heading.title)
        if compiled.dependency_list:
            related = Related(plan.locate_token(compiled.dependency_list), "only the compiler reads this")
            problem = problem._replace(related=[related])
        if first_gate and first_gate.offset < heading.offset:
            # `none` would also clear the finding, but would leave the step outside the gate.
            numbers = sorted({*numbers, first_gate.number})
            yield problem._replace(
                message=f"{message} and does not wait for the gate {quote_value(first_gate.id)}",
                help=f"end the heading with '{_format_annotation(numbers)}'",
                fix=_create_annotation_fix(plan, heading, numbers),
            )
        elif len(plan.readers) > 1:
            yield problem
        elif plan.reader == COMPILER:
            fix = _create_annotation_fix(plan, heading, numbers) if _has_numbered_form(plan, compiled) else None
            yield problem._replace(level="note", help=f"end the heading with '{_format_annotation(numbers)}'", fix=fix)
        else:
            yield problem._replace(level="note", fix=_create_annotation_fix(plan, heading, []))


def _has_numbered_form(plan: SkillPlan, section: Section) -> bool:
    """Return whether step numbers can express exactly the dependencies that the compiler gives `section`."""
    are_resolved = all(reference.target for reference in section.references)
    return are_resolved and all(plan.compiled.by_number[other.number] is other for other in section.dependencies)


@rule("ambiguous-dependency", "warning", dialect="graph-plan", kinds=["skill"])
def check_ambiguous_dependencies(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """A dependency names a title that several steps have.

    The compiler resolves it to the first of them, and the ingester to the last. Use the step number.
    """
    for item in graph.plan.ambiguous_items:
        meanings = " and ".join(
            f"step {reference.target.number} to the {reader}"
            for reader, reference in reversed(item.references.items())
            if reference.target
        )
        alternatives = " or ".join(f"'Step {number}'" for number in _list_numbers(item.targets))
        message = f"{quote_value(item.token.text)} matches more than one step: it means {meanings}"
        yield Problem(graph.plan.locate_token(item.token), message, f"write the step number, as in {alternatives}")


@rule("compiler-cycle", "error", dialect="graph-plan", kinds=["skill"])
def check_compiler_cycles(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """The compiler's plan has a dependency cycle, and the ingester's does not.

    Usually a step depends on a later one that has no `depends_on`, which the compiler runs after the
    previous step. This rule applies with `--reader both`. With `--reader compiler` it is a `dependency-cycle`.
    """
    plan = graph.plan
    if len(plan.readers) == 1:
        return
    reported_offsets = {section.offset for cycle in _find_cycles(plan.sections[INGESTER]) for section in cycle}
    reported_offsets |= _find_misordered_offsets(plan)
    for cycle in _find_cycles(plan.sections[COMPILER]):
        if not reported_offsets.isdisjoint(section.offset for section in cycle):
            continue
        members = set(cycle)
        forward_references = (
            token
            for section in cycle
            for token, target, _ in section.references
            if target in members and target.offset >= section.offset
        )
        token = min(forward_references, key=attrgetter("start"), default=cycle[0].title)
        steps = _format_steps(_list_numbers(cycle))
        message = f"the compiler's plan has a cycle through {steps}, so the runner refuses it"
        help = "remove this dependency, or give each of those steps a 'depends_on'"
        yield Problem(plan.locate_token(token), message, help)


def _find_cycles(sections: Sequence[Section]) -> list[list[Section]]:
    return [scc for scc in find_sccs(sections, _get_dependencies) if is_cycle(scc, _get_dependencies)]


@rule("execution-mismatch", "note", dialect="graph-plan", kinds=["skill"])
def check_execution_waves(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """The waves listed under `## Execution` differ from those that the headings give.

    A model that follows the list runs the steps in another order than the runner. The compared lines are
    `- **Run first:**` and `- **After level N:**`. With `--reader both`, a list that fits either reader passes.
    """
    plan = graph.plan
    heading = _EXECUTION_HEADING.search(plan.markdown.text)
    if heading is None or plan.lost_headings:
        return
    mismatches = [_find_wave_mismatch(plan, reader, heading.end()) for reader in plan.readers]
    if all(mismatches):
        yield max(filter(None, mismatches), key=lambda problem: problem.place.line)


def _find_wave_mismatch(plan: SkillPlan, reader: str, start: int) -> Problem | None:
    """Return the first wave line after offset `start` that differs from the waves of `reader`."""
    section_waves = compute_topological_levels(plan.sections[reader], _get_dependencies)
    if not section_waves:
        return None
    for line in _WAVE_LINE.finditer(plan.markdown.text, start):
        level = parse_step_number(line[1]) + 1 if line[1] else 0
        expected = _list_numbers(section_waves[level]) if level < len(section_waves) else []
        actual = sorted(set(map(parse_step_number, _WAVE_MEMBER.findall(line[2]))))
        if actual and actual != expected:
            expected_steps = _format_steps(expected) if expected else "no step"
            message = f"this line lists {_format_steps(actual)}, but the {reader} has {expected_steps} in that wave"
            help = "correct the list, or the 'depends_on' of the headings"
            return Problem(plan.markdown.get_span(*line.span()), message, help)
    return None
