"""Detection of Conductor workflows."""

import re

from graphlint.model import Claim, File
from graphlint.source import Place, find_closest_match

_SIGNATURE_KEY = re.compile(r"""(?:^[ \t]{0,80}|[{,]\s{0,80})["']?(?:workflow|entry_point)["']?[ \t]*:""", re.MULTILINE)
_ROOT_WORKFLOW_KEY = re.compile(
    r"""^["']?workflow["']?[ \t]*:[ \t]*(?:[#{&].*)?\r?$|\A\s*\{\s*"workflow"\s*:\s*\{""", re.MULTILINE
)
_ENTRY_POINT_KEY = re.compile(r"""(?:^[ \t]{1,80}|[{,] ?)["']?entry_point["']?[ \t]*:""", re.MULTILINE)
_AGENTS_LIST = re.compile(r"""^["']?agents["']?[ \t]*:(?:\s++|#.*+)*+[-\[]""", re.MULTILINE)
_HELM_TEMPLATE = re.compile(r"\{\{-? ?(?:\.|include |tpl )")
_STEP_KEYS = {"routes", "prompt", "system_prompt", "options", "command"}
# Other agent frameworks also have `workflow` and `agents`, with one of these keys under `workflow`.
_FOREIGN_HEADER_KEYS = {"steps", "nodes", "edges", "tasks", "stages", "type"}
_ENTRY_POINT_REASON = "'workflow' has an 'entry_point'"
_AGENTS_REASON = "it has 'workflow' and a list of 'agents'"


def detect_workflow(file: File) -> Claim | None:
    if file.suffix in (".yaml", ".yml") and _SIGNATURE_KEY.search(file.text):
        claim = _detect_in_text(file.text) if file.has_syntax_error else _detect_in_document(file.document.root)
        if claim:
            return claim
    return Claim("workflow", "--dialect names it", general=True) if file.forced else None


def _detect_in_document(root: Place) -> Claim | None:
    header, steps = root["workflow"], root["agents"]
    if header["entry_point"].exists:
        return Claim("workflow", _ENTRY_POINT_REASON)
    if not isinstance(steps.value, list):
        return None
    if not header.exists and any(_is_misspelled_header(key, value) for key, value in root.entries()):
        return Claim("workflow", "it has a list of 'agents', and an 'entry_point' under a misspelled 'workflow'")
    if header.text and any(step["routes"][0]["to"].exists for step in steps):
        return Claim("workflow", "it has 'workflow', and 'agents' with routes")
    if not isinstance(header.value, dict):
        return None
    has_known_steps = any(step["name"].exists and not _STEP_KEYS.isdisjoint(step.value) for step in steps)
    is_specific = has_known_steps and _FOREIGN_HEADER_KEYS.isdisjoint(header.value)
    return Claim("workflow", _AGENTS_REASON, general=not is_specific)


def _is_misspelled_header(key: str, value: Place) -> bool:
    return value["entry_point"].text is not None and find_closest_match(key, ["workflow"]) is not None


def _detect_in_text(text: str) -> Claim | None:
    """Look for the same signatures in the `text` of a file that does not parse."""
    if not _ROOT_WORKFLOW_KEY.search(text) or _HELM_TEMPLATE.search(text):
        return None
    if _ENTRY_POINT_KEY.search(text):
        return Claim("workflow", _ENTRY_POINT_REASON)
    if _AGENTS_LIST.search(text):
        return Claim("workflow", _AGENTS_REASON, general="routes:" not in text)
    return None
