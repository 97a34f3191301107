"""A BPMN model. Its tasks are steps, and sequence flows pass through every other element."""

from collections import defaultdict
from collections.abc import Sequence

from .plan import Plan
lazy from ..syntax.xml import Element

_TASK_TAGS = {
    *("task", "userTask", "serviceTask", "scriptTask", "sendTask", "receiveTask"),
    *("businessRuleTask", "manualTask", "callActivity"),
}


class BpmnPlan(Plan):
    def __init__(self, elements: Sequence[Element], default_name: str) -> None:
        process = next((element for element in elements if element.tag == "process"), elements[0])
        super().__init__(process["id"] or default_name, process.get_span("id"))
        self.nodes = [element for element in elements if element["id"] and element.tag != "sequenceFlow"]
        self.nodes_by_id = {node["id"]: node for node in self.nodes}
        self.tasks = {id: node for id, node in self.nodes_by_id.items() if node.tag in _TASK_TAGS}
        self.flows = [element for element in elements if element["id"] and element.tag == "sequenceFlow"]
        self.conditional_flows = {element.parent for element in elements if element.tag == "conditionExpression"}
        self.outgoing_flows: defaultdict[str, list[Element]] = defaultdict(list)
        for flow in self.flows:
            if flow["sourceRef"] and flow["targetRef"]:
                self.outgoing_flows[flow["sourceRef"]].append(flow)
        self.unnamed_steps = [
            element.get_span()
            for element in elements
            if not element["id"] and (element.tag in _TASK_TAGS or element.tag == "sequenceFlow")
        ]
        # For each node that is not a task: the first tasks on the paths from it, each with the flow that enters it.
        self.next_tasks: dict[str, dict[str, Element]] = {}

    def list_successors(self, node_id: str) -> list[str]:
        return [flow["targetRef"] for flow in self.outgoing_flows.get(node_id, ())]

    def get_next_tasks(self, flow: Element) -> dict[str, Element]:
        """Return the first tasks on the paths through `flow`, each with the flow that enters it."""
        target_id = flow["targetRef"]
        return {target_id: flow} if target_id in self.tasks else self.next_tasks.get(target_id, {})
