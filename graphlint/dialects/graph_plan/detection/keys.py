"""The keys that the runtime reads, and the keys that authors write in their place."""

import re

from graphlint.source import Place, find_closest_match

PLAN_KEYS = ("steps", "metadata", "workflow_id", "name", "$schema")
PLAN_STEP_KEYS = (
    *("id", "node_id", "depends_on", "refined_subtask", "description", "kind", "on_reject", "condition", "timeout"),
    *("parallel", "is_parallel", "access_list", "model_id", "model_tier", "delegation_model_menu", "subtasks"),
    *("label", "title", "test_strategy", "expansion_prompt", "status", "priority", "assigned_to", "result"),
    *("git_commit", "input_data", "file_paths", "metadata", "complexity_score", "recommended_subtasks"),
)
CATALOG_WORKFLOW_KEYS = ("name", "description", "domain", "tags", "requires", "steps", "timeout_seconds", "version")
CATALOG_STEP_KEYS = ("agent", "task", "expected", "depends_on", "timeout", "is_parallel")
GATE_KINDS = ("gate", "approval")

_GATE_TERM = re.compile(
    r"(?<![a-z])(?:interactive|human|hitl|manual|approv(?:e|al|als|er|ers)|confirm(?:ation)?|sign_?off|pause"
    r"|interrupt|(?<!quality_)gated?|(?:ask|await|prompt|wait_for)_(?:user|input)"
    r"|(?:requires?|needs)_(?:review|user|input))(?![a-z])"
)
_NEGATING_PREFIXES = ("auto_", "no_", "non_", "skip_")
_NEGATIVE_VALUES = ("", "false", "no", "none", "never", "off", "0", "auto", "not required", "n/a")
_KIND_KEYS = ("type", "step_type", "node_type", "mode", "kind")


def get_closest_entry(mapping: Place, key: str) -> Place:
    """Return the entry `key` of `mapping` or, if it is missing, the entry whose key is a typo of `key`."""
    if mapping[key].exists or not isinstance(mapping.value, dict):
        return mapping[key]
    return mapping[find_closest_match(key, mapping.value) or key]


def match_gate_kind(kind: str) -> str | None:
    """Return the member of `GATE_KINDS` that `kind` equals or is a typo of."""
    return find_closest_match(kind, GATE_KINDS)


def is_gate_term(name: str) -> bool:
    """Return whether `name`, in any letter case convention, denotes a human gate."""
    snake_case = _convert_to_snake_case(name)
    return bool(_GATE_TERM.search(snake_case)) and not snake_case.startswith(_NEGATING_PREFIXES)


def is_gate_request(key: str, value: object) -> bool:
    """Return whether the entry `key: value` asks for a human gate, as `interactive: true` and `type: human` do."""
    if _convert_to_snake_case(key) in _KIND_KEYS:
        return isinstance(value, str) and is_gate_term(value)
    return is_gate_term(key) and bool(value) and str(value).strip().lower() not in _NEGATIVE_VALUES


def _convert_to_snake_case(name: str) -> str:
    separated = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[^a-z0-9]+", "_", separated.lower())
