"""BPMN constructs that the importer does not preserve."""

from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.graph_plan.graph import PlanGraph
from graphlint.dialects.graph_plan.model import BpmnPlan
from graphlint.model import find_reachable, find_sccs
from graphlint.source import format_list, quote_value

_CHOICE_TAGS = ("exclusiveGateway", "inclusiveGateway", "eventBasedGateway", "complexGateway")
_SUBPROCESS_TAGS = ("subProcess", "adHocSubProcess", "transaction")


@rule("every-branch-runs", "warning", dialect="graph-plan", kinds=["bpmn"])
def check_choices(graph: PlanGraph[BpmnPlan]) -> Iterator[Problem]:
    """A BPMN model chooses between branches, and the imported plan runs all of them.

    The importer treats every gateway as a parallel gateway, and never evaluates a condition.
    """
    plan = graph.plan
    cyclic_ids: set[str] = set()  # `dependency-cycle` reports a choice inside a loop
    if graph.schedule is None:
        cyclic_ids = {id for scc in find_sccs(plan.nodes_by_id, plan.list_successors) if len(scc) > 1 for id in scc}
    for id, node in plan.nodes_by_id.items():
        flows = plan.outgoing_flows.get(id, [])
        is_choice = len(flows) > 1 if node.tag in _CHOICE_TAGS else not plan.conditional_flows.isdisjoint(flows)
        if not is_choice or node.tag == "parallelGateway" or id in cyclic_ids:
            continue
        branches = [plan.get_next_tasks(flow).keys() for flow in flows]
        if any(branches) and (len(branches) == 1 or any(branch != branches[0] for branch in branches)):
            task_ids = dict.fromkeys(task_id for branch in branches for task_id in branch)
            message = (
                f"the importer ignores the choice at {quote_value(id)}, so every run executes {format_list(task_ids)}"
            )
            help = "make the choice inside one task, or use a parallel gateway if all branches may run"
            yield Problem(node.get_span(), message, help, node=id)


@rule("user-task-not-gate", "warning", dialect="graph-plan", kinds=["bpmn"])
def check_user_tasks(graph: PlanGraph[BpmnPlan]) -> Iterator[Problem]:
    """A `userTask` is imported as an agent task, not as a human gate.

    A gate is exported as a user task, but is not imported as a gate again.
    """
    for id, task in graph.plan.tasks.items():
        if task.tag == "userTask":
            message = f"the user task {quote_value(id)} is imported as an agent task, not as a human gate"
            help = (
                "keep the workflow as a plan whose step has the kind 'gate'; "
                "make it a 'serviceTask' only if no person needs to answer"
            )
            yield Problem(task.get_span(), message, help, node=id)


@rule("ignored-nesting", "warning", dialect="graph-plan", kinds=["bpmn"])
def check_nesting(graph: PlanGraph[BpmnPlan]) -> Iterator[Problem]:
    """The importer ignores sub-processes and boundary events, so their tasks start in the first wave.

    The handler of a boundary event always runs. The tasks of a sub-process do not depend on its
    predecessors, and its successors do not depend on them.
    """
    plan = graph.plan
    parents = {node.parent for node in plan.nodes_by_id.values() if node.tag in _SUBPROCESS_TAGS}
    parents |= {task.parent for task in plan.tasks.values()}
    task_descendants = find_reachable(plan.tasks, plan.list_successors)
    for id, node in plan.nodes_by_id.items():
        next_tasks = plan.next_tasks.get(id)
        if node.tag == "boundaryEvent" and next_tasks:
            message = f"the importer ignores this boundary event, so every run executes {format_list(next_tasks)}"
            yield Problem(
                node.get_span(),
                message,
                "handle the event inside the task, and then remove the event and its handler",
                node=id,
            )
        is_subprocess = node.tag in _SUBPROCESS_TAGS and node in parents
        if is_subprocess and (id in task_descendants or next_tasks or node["triggeredByEvent"] == "true"):
            message = (
                f"the importer starts the tasks of {quote_value(id)} in the first wave, and no step depends on them"
            )
            yield Problem(node.get_span(), message, "move its tasks into the main flow", node=id)
