"""Plan JSON."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from graphlint.model import Assumption, File, compute_topological_levels
from graphlint.source import Place, find_closest_match, quote_value

from ..detection.keys import GATE_KINDS, PLAN_STEP_KEYS, is_gate_request, match_gate_kind
from ..model import GateRequest, JsonPlan, Link, PlanStep, Typo, get_id


def parse_json_plan(file: File) -> JsonPlan:
    root = file.document.root
    step_list = root if isinstance(root.value, list) else root["steps"]
    name = root["name"] if root["name"].text else root["metadata"]["name"]
    plan = JsonPlan(name.text or file.path.stem, name if name.text else step_list.at_key(), root, step_list)
    if isinstance(root.value, dict) and not step_list.exists:
        plan.steps_key_typo = find_closest_match("steps", root.value)
        plan.missing_steps_place = root[plan.steps_key_typo or "steps"].at_key()
    elif step_list.value == []:
        plan.missing_steps_place = step_list.at_key()
    for item in plan.items:
        _classify_item(plan, item)
    _read_steps(plan)
    # The runtime coerces a numeric string, and truncates a fraction.
    if match := re.fullmatch(r"\s*(\d{1,15})(?:\.\d*)?\s*", str(plan.max_retries_place.value)):
        plan.max_retries = int(match[1])
    if plan.max_retries:
        plan.details["parallel_engine"] = {"max_retries": plan.max_retries, "max_attempts": plan.max_attempts}
    return plan


def find_gate_requests(step_id: str, item: Place, known_keys: Collection[str]) -> list[GateRequest]:
    """Return the first entry of `item` or its `metadata` that asks for a gate. Typos of `known_keys` do not count."""
    own_entries = [(key, entry) for key, entry in item.entries() if key == "kind" or key not in known_keys]
    for key, entry in (*own_entries, *item["metadata"].entries()):
        if is_gate_request(key, entry.value) and (key == "kind" or not find_closest_match(key, known_keys)):
            return [GateRequest(step_id, key, entry.at_key())]
    return []


def _classify_item(plan: JsonPlan, item: Place) -> None:
    step_id = get_id(item)
    if step_id.exists and step_id.text is None:
        return  # a schema violation
    if not (step_id.text or "").strip():
        plan.unnamed_steps.append(item)
        return
    plan.named_items.append(item)
    if not item["kind"].exists:
        plan.implicit_tasks.append((step_id.value, step_id))
    if not _is_gate(item) and not _find_kind_typo(item):
        plan.gate_requests += find_gate_requests(step_id.value, item, PLAN_STEP_KEYS)


def _is_gate(item: Place) -> bool:
    return (item["kind"].text or "").lower() in GATE_KINDS


def _find_kind_typo(item: Place) -> Typo | None:
    kind = item["kind"]
    if kind.text in (None, "task") or not (correction := match_gate_kind(kind.value)):
        return None
    return Typo(kind, correction)


def _list_dependency_ids(item: Place) -> list[str]:
    return [dependency.value for dependency in item["depends_on"].list_strings()]


def _read_steps(plan: JsonPlan) -> None:
    """Set `plan.steps`. Further copies of an id are named `id#2`, `id#3` and so on."""
    items = plan.named_items
    declared_ids = {get_id(item).value for item in items}
    if len(declared_ids) < len(items):
        plan.has_uncertain_copies = any(map(_is_gate, items))
        items = _select_running_copies(items)
    copies: dict[str, list[str]] = {}
    unique_ids = []
    for item in items:
        unique_id = get_id(item).value
        earlier_copies = copies.setdefault(unique_id, [])
        while earlier_copies and unique_id in declared_ids:
            unique_id += f"#{len(earlier_copies) + 1}"
        earlier_copies.append(unique_id)
        unique_ids.append(unique_id)
    plan.steps = [_create_step(id, item, copies) for id, item in zip(unique_ids, items, strict=True)]


def _create_step(step_id: str, item: Place, copies: Mapping[str, Sequence[str]]) -> PlanStep:
    # All copies of an id run in one wave, so a dependency on the first is a dependency on all.
    dependencies = [
        Link(copies[name.value][0], name) for name in item["depends_on"].list_strings() if name.value in copies
    ]
    kind, target = item["kind"], item["on_reject"]
    on_reject = Link(copies[target.value][0], target) if target.text in copies else None
    if _is_gate(item):
        gate = Assumption(f"{quote_value(step_id)} is a human gate: its kind is {quote_value(kind.value)}", kind)
        return PlanStep(step_id, get_id(item), dependencies, gate, on_reject, "gate")
    typo, model = _find_kind_typo(item), item["model_id"].text
    return PlanStep(step_id, get_id(item), dependencies, None, on_reject, kind_typo=typo, model=model)


def _select_running_copies(items: Sequence[Place]) -> list[Place]:
    """Return the `items` that run when ids repeat. An id is done as soon as any copy has run.

    The runner looks for cycles among the last copies, and for a self-dependency in any copy. If it finds one, those
    copies are returned, so that the cycle is reported.
    """
    checked = {get_id(item).value: item for item in items}
    checked |= {get_id(item).value: item for item in items if get_id(item).value in _list_dependency_ids(item)}
    if compute_topological_levels(list(checked), lambda id: checked.keys() & _list_dependency_ids(checked[id])) is None:
        return list(checked.values())
    unmet_ids = [checked.keys() & _list_dependency_ids(item) for item in items]
    dependents = defaultdict(list)
    for index, dependency_ids in enumerate(unmet_ids):
        for dependency_id in dependency_ids:
            dependents[dependency_id].append(index)
    wave = [index for index, dependency_ids in enumerate(unmet_ids) if not dependency_ids]
    running_indices: list[int] = []
    done_ids: set[str] = set()
    while wave:
        running_indices += wave
        wave_ids = {get_id(items[index]).value for index in wave}
        done_ids |= wave_ids
        wave = []
        for id in wave_ids:
            for index in dependents[id]:
                unmet_ids[index].remove(id)
                if not unmet_ids[index] and get_id(items[index]).value not in done_ids:
                    wave.append(index)
    return [items[index] for index in sorted(running_indices)]
