"""Steps that are missing, have no id, or have fields that no runner uses."""

from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.graph_plan.graph import PlanGraph
from graphlint.dialects.graph_plan.model import (
    AUDITOR,
    COMPILER,
    INGESTER,
    BpmnPlan,
    JsonPlan,
    Plan,
    SkillPlan,
    find_id_typo,
    get_id,
)
from graphlint.source import Place, format_count, quote_value


@rule("no-steps", "error", dialect="graph-plan", refuses=True)
def check_has_steps(graph: PlanGraph[Plan]) -> Iterator[Problem]:
    """A workflow has no steps, so the runner refuses it.

    For a SKILL.md with no step headings, the compiler makes a step of each numbered list item that starts
    in bold, or else one step of the whole file.
    """
    plan = graph.plan
    if isinstance(plan, SkillPlan):
        if not plan.parsed_headings[plan.reader] and not plan.lost_headings:
            yield _explain_missing_headings(plan)
    elif plan.missing_steps_place is not None:
        help = "list at least one step under 'steps'"
        if isinstance(plan, BpmnPlan):
            help = "add a task, such as a 'serviceTask' with an id"
        elif isinstance(plan, JsonPlan) and plan.steps_key_typo:
            help = "did you mean 'steps'?"
        yield Problem(plan.missing_steps_place, "this workflow has no steps, so the runner refuses it", help)


def _explain_missing_headings(plan: SkillPlan) -> Problem:
    step_count = format_count(len(plan.compiled.sections), "step")
    compiler_effects = {
        "headings": f"the compiler makes {step_count} of other text",
        "lists": f"the compiler makes {step_count} of its numbered lists",
        "file": "the compiler makes one step of the whole file",
    }
    effects = {
        AUDITOR: "the auditor rejects it",
        INGESTER: "the ingester finds no steps, so the runner refuses it",
        COMPILER: compiler_effects[plan.compiled.origin],
    }
    message = f"this workflow has no step headings: {'; '.join(effects[reader] for reader in plan.readers)}"
    help = "start each step with '### Step N: title' or, if this is not a workflow, set 'skill_type: skill'"
    return Problem(plan.place, message, help, refused=not plan.steps, node="")


@rule("missing-id", "error", dialect="graph-plan", kinds=["plan", "bpmn"], refuses=True)
def check_step_ids(graph: PlanGraph[Plan]) -> Iterator[Problem]:
    """A step has no id, or a blank one.

    In a plan the id is also the name of the agent, and the runner refuses a blank one. The BPMN importer
    drops a task or a flow that has no id.
    """
    for place in graph.plan.unnamed_steps:
        if not isinstance(place, Place):
            yield Problem(place, "this element has no id, so the importer drops it", "add an 'id'", refused=False)
        elif typo := find_id_typo(place):
            message = f"this step has no id: {quote_value(typo)} is an unknown key"
            yield Problem(place[typo].at_key(), message, "did you mean 'id'?")
        else:
            yield Problem(get_id(place), "this step has no id", "set 'id' to the name of the agent that runs it")


@rule("inert-field", "note", dialect="graph-plan", kinds=["plan"])
def check_unused_fields(graph: PlanGraph[JsonPlan]) -> Iterator[Problem]:
    """A step has a `condition` or `subtasks`, which have no effect on a run.

    Neither runner evaluates a condition or runs a subtask.
    """
    for item in graph.plan.items:
        if item["condition"].text not in (None, "on_success"):
            message = "'condition' is never evaluated, so the dependents of this step always run"
            yield Problem(item["condition"], message, "use a gate to block later steps, or remove this")
        if list(item["subtasks"]):
            yield Problem(item["subtasks"].at_key(), "'subtasks' are never run", "make them steps of the plan")
