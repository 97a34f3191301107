"""The ids and references of a BPMN model."""

from graphlint.model import Scope

from ..model import BpmnPlan


def register_bpmn(scope: Scope, plan: BpmnPlan) -> None:
    if len(plan.nodes_by_id) < len(plan.nodes):
        ids = ((node["id"], node.get_span("id")) for node in plan.nodes)
        scope.declare("element id", ids, refused=False, effect="so the importer keeps only the last")
    if plan.unnamed_steps:
        return  # a reference to a missing id is a consequence of `missing-id`
    effect = "so this flow adds no dependency"
    for flow in plan.flows:
        for attribute in ("sourceRef", "targetRef"):
            if flow[attribute] not in plan.nodes_by_id:
                place = flow.get_span(attribute)
                scope.refer(flow[attribute], place, plan.nodes_by_id, "element", refused=False, effect=effect)
