"""The BPMN importer: task B depends on task A if sequence flows lead from A to B through no other task."""

from graphlint.model import File, find_sccs
from graphlint.source import MAX_VALUES, SourceError

from ..model import BpmnPlan, Link, PlanStep
from ..syntax.xml import Element, read_xml


def parse_bpmn(file: File) -> BpmnPlan:
    plan = BpmnPlan(read_xml(file.source), file.path.stem)
    if not plan.tasks:
        plan.missing_steps_place = plan.place
    dependencies = _compute_dependencies(plan)
    plan.steps = [
        PlanStep(id, task.get_span("id"), dependencies[id], summary=task.tag) for id, task in plan.tasks.items()
    ]
    return plan


def _compute_dependencies(plan: BpmnPlan) -> dict[str, list[Link]]:
    """Fill in `plan.next_tasks`, and return the dependencies of each task."""
    dependency_count = 0

    def collect_next_tasks(node_ids: list[str]) -> dict[str, Element]:
        nonlocal dependency_count
        branches = [plan.get_next_tasks(flow) for id in node_ids for flow in plan.outgoing_flows.get(id, ())]
        # A gateway between two layers of tasks gives the product of their sizes.
        dependency_count += sum(map(len, branches))
        if dependency_count > MAX_VALUES:
            message = f"the sequence flows exceed the limit of {MAX_VALUES:,} dependencies"
            raise SourceError(plan.place.span(), message, "split the model")
        return {id: flow for branch in branches for id, flow in branch.items()}

    def list_non_task_successors(node_id: str) -> list[str]:
        return [successor for successor in plan.list_successors(node_id) if successor not in plan.tasks]

    # Components come in reverse topological order, so `next_tasks` is complete for each successor that is read.
    non_tasks = [id for id in plan.outgoing_flows if id not in plan.tasks]
    for component in find_sccs(non_tasks, list_non_task_successors):
        plan.next_tasks.update(dict.fromkeys(component, collect_next_tasks(component)))
    successors = {id: collect_next_tasks([id]) for id in plan.tasks}
    places = {flow: flow.get_span("targetRef") for flow in plan.flows}
    dependencies: dict[str, list[Link]] = {id: [] for id in plan.tasks}
    for source_id, next_tasks in successors.items():
        for target_id, flow in next_tasks.items():
            dependencies[target_id].append(Link(source_id, places[flow]))
    return dependencies
