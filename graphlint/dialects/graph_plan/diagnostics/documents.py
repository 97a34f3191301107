"""The schemas, keys, ids and references of plan JSON and catalogs."""

from collections.abc import Sequence

from graphlint.dialects import load_builtin_schema
from graphlint.model import Scope
from graphlint.source import Place, find_closest_match

from ..detection.keys import CATALOG_STEP_KEYS, CATALOG_WORKFLOW_KEYS, PLAN_KEYS, PLAN_STEP_KEYS
from ..model import CatalogPlan, JsonPlan, find_id_typo, get_id

# The names that other tools have for `depends_on`.
_DEPENDENCY_SYNONYMS = ("after", "dependencies", "deps", "needs", "prerequisites", "requires", "upstream", "wait_for")


def register_json_plan(scope: Scope, plan: JsonPlan) -> None:
    definition = "steps" if plan.step_list is plan.root else "plan"
    scope.expect_shape(plan.root, load_builtin_schema("graph-plan", definition))
    # `no-steps` reports a typo of `steps`, and `missing-id` reports a typo of `id`.
    scope.expect_keys(plan.root, (*PLAN_KEYS, plan.steps_key_typo or "steps"))
    scope.expect_keys(plan.root["metadata"], ["max_retries"])
    for item in plan.items:
        _register_step_keys(scope, item, (*PLAN_STEP_KEYS, find_id_typo(item) or "id"))
    ids = [(get_id(item).value, get_id(item)) for item in plan.named_items]
    effect = "so only the copies that are ready first run, and a dependency cannot distinguish them"
    scope.declare("step id", ids, refused=False, effect=effect)
    # A reference to an invalid id is a consequence of that id's finding.
    if len(ids) == len(list(plan.step_list)):
        _register_references(scope, plan.items, dict(ids))


def _register_step_keys(scope: Scope, item: Place, known_keys: Sequence[str]) -> None:
    scope.expect_keys(item, known_keys)
    synonyms = [key for key in _DEPENDENCY_SYNONYMS if item.value.get(key) and not find_closest_match(key, known_keys)]
    if synonyms:
        other_keys = [key for key in item.value if key not in synonyms]
        scope.expect_keys(item, other_keys, near_only=False, help="list the dependencies under 'depends_on'")


def _register_references(scope: Scope, items: Sequence[Place], ids: dict[str, Place]) -> None:
    for item in items:
        for dependency in item["depends_on"].list_strings():
            scope.refer(dependency.value, dependency, ids, "step")
        if (target := item["on_reject"]).text:
            scope.refer(target.value, target, ids, "step", refused=False, effect="so a rejection exempts no step")


def register_catalog(scope: Scope, root: Place, plans: Sequence[CatalogPlan]) -> None:
    """Register the checks whose findings concern the whole catalog at `root`."""
    violations = scope.expect_shape(root, load_builtin_schema("graph-plan-catalog"))
    names = ((plan.name, plan.entry["name"]) for plan in plans if plan.entry["name"].text)
    scope.declare("workflow name", names, refused=False, effect="so a lookup by name finds only one")
    # A typo of a required key is already a schema violation.
    reported_keys = {str(violation.place.key) for violation in violations}
    for plan in plans:
        scope.expect_keys(plan.entry, [*CATALOG_WORKFLOW_KEYS, *sorted(reported_keys & plan.entry.value.keys())])
        for item in plan.entry["steps"]:
            if isinstance(item.value, dict):
                _register_step_keys(scope, item, [*CATALOG_STEP_KEYS, *sorted(reported_keys & item.value.keys())])


def register_catalog_plan(scope: Scope, plan: CatalogPlan) -> None:
    effect = "so it is dropped; the first step has index 0"
    for item in plan.entry["steps"]:
        for index in item["depends_on"]:
            if type(index.value) is int:
                scope.refer(str(index.value), index, plan.ids_by_index, "step", refused=False, effect=effect)
