"""Gates, and the effect of a rejection."""

import re
from collections.abc import Iterator

from graphlint import Edit, Fix, Problem, Related, rule
from graphlint.dialects.graph_plan.diagnostics import build_undoing_run, find_undone_rejections
from graphlint.dialects.graph_plan.graph import PlanGraph
from graphlint.dialects.graph_plan.model import (
    COMPILER,
    INGESTER,
    CatalogPlan,
    JsonPlan,
    Plan,
    Schedule,
    SkillPlan,
    Typo,
    slugify_name,
)
from graphlint.model import MAX_LISTED_RUN_LENGTH, Level, Reachability
from graphlint.source import Place, Span, quote_value
lazy from graphlint.source.editing import replace_value

_APPROVAL_NAME = re.compile(r"(?<![a-z])(approval|approve|confirm|sign_?off|(?<!quality_)gate)(?![a-z])")
_REJECTION_HANDLER_NAME = re.compile(
    r"(?<![a-z])(reject|roll_?back|revert|undo|abort|cancel|den[iy]|declin|escalat|rework|revise|fix|fail|fallback)"
)
_FINALIZER_NAME = re.compile(r"(?<![a-z])(always|audit|clean|final|log|notif|record|report|summar)")
_MAX_EXAMPLE_RUNS = 10


@rule("resume-undoes-rejection", "warning", dialect="graph-plan", kinds=["skill", "plan"])
def check_resume_after_rejection(graph: PlanGraph[Plan]) -> Iterator[Problem]:
    """A gate can be pending after another has rejected, and the resume then runs the skipped steps.

    The runner saves which steps are done, but not which were skipped. Make each gate depend on the
    previous one, so that a rejection skips every later gate. `graphlint simulate` reports such a run as
    `rejection-holds`.
    """
    if (machine := graph.machine) is None:
        return
    schedule = machine.schedule
    for index, (rejecting, pending) in enumerate(find_undone_rejections(schedule)):
        first, second = graph.steps[rejecting], graph.steps[pending]
        help = f"make {quote_value(second.id)} depend on {quote_value(first.id)}, so that a rejection skips it too"
        if schedule.reject_targets.get(rejecting) == pending:
            help = f"make the 'on_reject' of {quote_value(first.id)} name a task, not a gate"
        has_example = index < _MAX_EXAMPLE_RUNS and len(schedule.ids) <= MAX_LISTED_RUN_LENGTH
        yield Problem(
            second.place,
            f"if {quote_value(second.id)} is pending after {quote_value(first.id)} has rejected, "
            "the resume runs the steps that the rejection skipped",
            help,
            related=[Related(first.place, "the gate that rejects")],
            node=first.id,
            run=build_undoing_run(machine, rejecting, pending) if has_example else (),
        )


def _list_reject_targets(graph: PlanGraph[Plan]) -> Iterator[tuple[Schedule, int, int, bool]]:
    """Yield the schedule, a gate, its `on_reject` step, and whether that step is a descendant of the gate."""
    # The fields of a lost step are read as those of the step above, and the heading has its own finding.
    has_lost_step = isinstance(graph.plan, SkillPlan) and graph.plan.lost_headings
    if not has_lost_step and (schedule := graph.schedule) and schedule.reject_targets:
        reachability = Reachability(schedule.reject_targets, schedule.dependents.__getitem__)
        for gate, target in schedule.reject_targets.items():
            yield schedule, gate, target, reachability.has_path(gate, target)


@rule("idle-on-reject", "warning", dialect="graph-plan", kinds=["skill", "plan"])
def check_on_reject_effect(graph: PlanGraph[Plan]) -> Iterator[Problem]:
    """An `on_reject` has no effect: it is on a task, or names a step that does not depend on its gate.

    `on_reject` is not a jump. A rejection skips every step that depends on the gate, and `on_reject` only
    exempts one of those steps. No step runs twice, so it cannot request rework.
    """
    for step in graph.steps:
        if step.on_reject and not step.gate and not step.kind_typo:
            message = f"{quote_value(step.id)} is not a gate, so it never rejects"
            yield Problem(step.on_reject.place, message, "give it the kind 'gate', or remove this", node=step.id)
    for schedule, gate, target, is_descendant in _list_reject_targets(graph):
        step = graph.steps[gate]
        if is_descendant or step.on_reject is None:
            continue
        target_id, help = quote_value(step.on_reject.id), "remove this, or name a step that depends on the gate"
        if target == gate or schedule.levels[target] < schedule.levels[gate]:
            message = f"{target_id} has already run when {quote_value(step.id)} rejects, and is not run again"
            help += "; a plan cannot loop"
        else:
            message = f"{target_id} does not depend on {quote_value(step.id)}, so it runs for either answer"
        yield Problem(step.on_reject.place, message, help, node=step.id)


@rule("reject-branch-always-runs", "warning", dialect="graph-plan", kinds=["skill", "plan"])
def check_reject_branches(graph: PlanGraph[Plan]) -> Iterator[Problem]:
    """The step that `on_reject` names also runs when the gate approves.

    A plan has no step that runs only after a rejection. This is a warning if the step appears to handle
    only rejections: its name has a word such as `rollback` or `escalate`, or it is one of several
    dependents of the gate and depends on nothing else. Any other step, such as a final report, is a note.
    """
    for schedule, gate, target, is_descendant in _list_reject_targets(graph):
        step, name = graph.steps[gate], slugify_name(schedule.ids[target])
        if not is_descendant or step.on_reject is None:
            continue
        is_branch = schedule.dependencies[target] == [gate] and len(schedule.dependents[gate]) > 1
        is_handler = _REJECTION_HANDLER_NAME.search(name) or (is_branch and not _FINALIZER_NAME.search(name))
        yield Problem(
            step.on_reject.place,
            f"{quote_value(step.on_reject.id)} also runs when {quote_value(step.id)} approves",
            "move work that only a rejection needs to another workflow, and name a step that suits either answer",
            "warning" if is_handler else "note",
            node=step.id,
        )


@rule("misspelt-gate", "warning", dialect="graph-plan", kinds=["skill", "plan"])
def check_gate_spelling(graph: PlanGraph[Plan]) -> Iterator[Problem]:
    """A field of a gate is not in its exact form, so it is ignored.

    Any `kind` other than `gate` and `approval` is a task. In a SKILL.md, write `**Kind**: gate` and
    `**OnReject**: step` on lines of their own, with the colon outside the asterisks.
    """
    for step in graph.steps:
        if typo := step.kind_typo:
            message = f"this field is ignored, so {quote_value(step.id)} is an agent task, not a human gate"
            yield _explain_typo(typo, message, step.id)
        if step.gate and (typo := step.on_reject_typo):
            message = f"this field is ignored, so a rejection at {quote_value(step.id)} exempts no step"
            yield _explain_typo(typo, message, step.id)


def _explain_typo(typo: Typo, message: str, step_id: str) -> Problem:
    title, place = f"write {quote_value(typo.correction)}", typo.place
    if isinstance(place, Place):
        fix = Fix(title, lambda: [replace_value(place, typo.correction)], safe=False)
        return Problem(place, message, title, fix=fix, node=step_id)
    help = f"{title} on a line of its own"
    return Problem(place, message, help, fix=_create_field_fix(place, typo.correction), node=step_id)


def _create_field_fix(field: Span, text: str) -> Fix | None:
    """Return the fix that replaces the line of `field` with `text`, if that line holds nothing else."""
    line = field.source.get_line_span(field.line)
    if line.text.strip().removeprefix("- ").removeprefix("* ") != field.text.strip():
        return None
    return Fix(f"write {quote_value(text)}", lambda: [Edit(line, text)], safe=False)


def _format_gate_field(plan: Plan) -> str:
    return "the line '**Kind**: gate'" if isinstance(plan, SkillPlan) else '\'"kind": "gate"\''


@rule("ignored-gate-key", "warning", dialect="graph-plan", kinds=["skill", "plan", "catalog"])
def check_gate_requests(graph: PlanGraph[Plan]) -> Iterator[Problem]:
    """A step asks for a human gate with a key that the runner ignores, so an agent runs it.

    Examples are `"interactive": true`, `"requires_approval": true`, `"type": "human"` and, in a SKILL.md,
    `**Approval**: required`. Only the kinds `gate` and `approval` make a gate. A catalog has no gates.
    """
    help = f"replace it with {_format_gate_field(graph.plan)}"
    if isinstance(graph.plan, CatalogPlan):
        help = "a catalog has no gates; write this workflow as a plan whose step has the kind 'gate'"
    for step_id, key, place in graph.plan.gate_requests:
        cause = "this 'kind' is ignored" if key == "kind" else f"{quote_value(key)} is ignored"
        message = f"{cause}, so {quote_value(step_id)} is an agent task, not a human gate"
        fix = _create_field_fix(place, "**Kind**: gate") if isinstance(place, Span) else None
        yield Problem(place, message, help, fix=fix, node=step_id)


@rule("approval-not-gate", "note", dialect="graph-plan", kinds=["skill", "plan"])
def check_approval_names(graph: PlanGraph[Plan]) -> Iterator[Problem]:
    """A step is named like an approval but is not a gate, so an agent answers it.

    The words are `approval`, `approve`, `confirm`, `sign-off` and `gate`. Declare the kind `task` if an
    agent is intended.
    """
    reported_slugs = {slugify_name(request.step_id) for request in graph.plan.gate_requests}
    for name, place in graph.plan.implicit_tasks:
        slug = slugify_name(name)
        if _APPROVAL_NAME.search(slug) and slug not in reported_slugs:
            help = f"add {_format_gate_field(graph.plan)} if a person should decide"
            yield Problem(place, f"{quote_value(name)} is an agent task, not a human gate", help, node=name)


@rule("compiler-ignores-gate", "warning", dialect="graph-plan", kinds=["skill"])
def check_compiler_gates(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """The compiler never reads `**Kind**`, so its plan runs the gate as an agent task.

    No edit of the file changes that. It is a warning with `--reader compiler`, and a note with
    `--reader both`.
    """
    plan = graph.plan
    if COMPILER not in plan.readers:
        return
    level: Level = "note" if INGESTER in plan.readers else "warning"
    for section in plan.sections[INGESTER]:
        if section.gate:
            message = f"the compiler runs {quote_value(section.id)} as an agent task; the ingester reads it as a gate"
            help = "load this workflow with the ingester, and check it with '--reader ingester'"
            yield Problem(plan.locate_token(section.gate), message, help, level)


@rule("retries-with-gate", "warning", dialect="graph-plan", kinds=["plan"])
def check_retries_with_gate(graph: PlanGraph[JsonPlan]) -> Iterator[Problem]:
    """A plan has both a gate and `metadata.max_retries`, and no runner supports both.

    Only the parallel engine retries, and it runs a gate as an agent task. The workflow runner waits at a
    gate, and ignores `max_retries`.
    """
    plan = graph.plan
    if plan.max_retries and (gate := plan.first_gate):
        message = f"only the parallel engine reads 'max_retries', and it runs the gate {quote_value(gate.id)} as a task"
        help = "remove 'max_retries', and run the plan with the workflow runner"
        yield Problem(plan.max_retries_place.at_key(), message, help, node="")
