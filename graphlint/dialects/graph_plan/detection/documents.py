"""Detection of plan JSON and catalogs, including files that do not parse or have a typo in an identifying key."""

import re
from collections.abc import Collection, Iterable

from graphlint.model import Claim, File
from graphlint.source import Place, find_closest_match

from .keys import PLAN_KEYS, PLAN_STEP_KEYS, get_closest_entry, is_gate_term

_METADATA_KEYS = ("max_retries", "timeout_seconds")
_MAX_TYPO_COUNT = 5
_SCHEMA_ENTRY = re.compile(r'"\$schema"\s*+:\s*+"[^"]{0,300}graph-plan\.schema\.json"')


def detect_catalog(file: File) -> Claim | None:
    if not (_has_key(file.text, "agent") and _has_key(file.text, "task")):
        return None
    is_catalog = _is_catalog_text(file.text) if file.has_syntax_error else _is_catalog(file.document.root)
    return Claim("catalog", "'workflows' lists workflows whose steps have 'agent' and 'task'") if is_catalog else None


def _has_key(text: str, key: str) -> bool:
    return bool(re.search(rf"""\b{key}["']?[ \t]*:""", text))


def _is_catalog_text(text: str) -> bool:
    has_workflow_list = re.search(r'(?:^workflows|"workflows"\s*+):(?:\s++|#.*+)*+[-\[]', text, re.MULTILINE)
    is_template = re.search(r"^[ \t]*+\{[{%]", text, re.MULTILINE)
    return bool(has_workflow_list) and _has_key(text, "steps") and not is_template


def _is_catalog(root: Place) -> bool:
    # Other tools name their steps. A catalog identifies them by index.
    return any(
        step["agent"].exists and step["task"].exists and not (step["id"].exists or step["name"].exists)
        for workflow in get_closest_entry(root, "workflows")
        for step in get_closest_entry(workflow, "steps")
    )


def detect_plan(file: File) -> Claim | None:
    if _SCHEMA_ENTRY.search(file.text) and _has_key(file.text, "steps"):
        return Claim("plan", "'$schema' names graph-plan.schema.json")
    root_keys, step_keys = _scan_keys(file.text) if file.has_syntax_error else _collect_keys(file.document.root)
    if find_closest_match("refined_subtask", step_keys, 0.9):
        return Claim("plan", "its steps have a 'refined_subtask'")
    if not ("node_id" in step_keys or find_closest_match("id", step_keys)):
        return None
    # Other tools write `dependsOn`, so only a typo that keeps the underscore counts.
    has_dependencies = find_closest_match("depends_on", [key for key in step_keys if "_" in key], 0.85)
    # A scan of the text cannot tell the keys of `metadata` from those of a step.
    known_step_keys = (*PLAN_STEP_KEYS, *_METADATA_KEYS) if file.has_syntax_error else PLAN_STEP_KEYS
    ordinary_keys = (key for key in step_keys if not is_gate_term(key))
    has_only_known_keys = _are_keys_known(ordinary_keys, known_step_keys) and _are_keys_known(root_keys, PLAN_KEYS)
    if has_dependencies and has_only_known_keys and find_closest_match("steps", root_keys):
        return Claim("plan", "its steps have an id, 'depends_on' and no key of another tool")
    if has_only_known_keys or "depends_on" in step_keys:
        return Claim("plan", "a list of steps with ids", general=True)
    return None


def _collect_keys(root: Place) -> tuple[set[str], set[str]]:
    """Return the keys of `root` and the keys of its steps."""
    steps = root if isinstance(root.value, list) else get_closest_entry(root, "steps")
    step_keys = {key for step in steps if isinstance(step.value, dict) for key in step.value}
    return {key for key, _ in root.entries()}, step_keys


def _scan_keys(text: str) -> tuple[set[str], set[str]]:
    """Approximate `_collect_keys` for `text` that is not valid JSON."""
    if not re.search(r'"steps"\s*+:\s*+\[|^[ \t]*+\[', text, re.MULTILINE):
        return set(), set()
    keys = set(re.findall(r'"([\w$-]{1,60})"\s*+:', text))
    return keys.intersection(PLAN_KEYS), keys.difference(PLAN_KEYS)


def _are_keys_known(keys: Iterable[str], known_keys: Collection[str]) -> bool:
    """Return whether each of `keys` is in `known_keys`, apart from a few typos."""
    unknown_keys = [key for key in keys if key not in known_keys]
    return len(unknown_keys) <= _MAX_TYPO_COUNT and all(
        find_closest_match(key, known_keys, 0.8) for key in unknown_keys
    )
