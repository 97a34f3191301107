"""A catalog: a list of workflows whose steps depend on each other by index."""

from graphlint.source import Place

from ..detection.keys import CATALOG_STEP_KEYS
from ..model import CatalogPlan, Link, PlanStep
from .json_plan import find_gate_requests


def parse_catalog(root: Place) -> list[CatalogPlan]:
    return [_parse_workflow(entry) for entry in root["workflows"] if isinstance(entry.value, dict)]


def _parse_workflow(entry: Place) -> CatalogPlan:
    plan, step_list = CatalogPlan(entry), entry["steps"]
    if not step_list.exists or step_list.value == []:
        plan.missing_steps_place = step_list.at_key()
    ids, steps = plan.ids_by_index, []
    for item in step_list:
        step_id = ids[str(item.key)]
        indices = [index for index in item["depends_on"] if type(index.value) is int]
        dependencies = [Link(ids[str(index.value)], index) for index in indices if str(index.value) in ids]
        steps.append(PlanStep(step_id, item["agent"], dependencies))
        plan.gate_requests += find_gate_requests(step_id, item, CATALOG_STEP_KEYS)
    plan.steps = steps
    return plan
