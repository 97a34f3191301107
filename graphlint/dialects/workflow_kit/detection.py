"""Detects the kit's files by their content. A `general` claim applies only to a file that the user names."""

import re
from typing import Any

from graphlint.model import Claim, File
from graphlint.source import find_closest_match

KIT_DIRECTORY = ".ai-workflow"
PROFILE_PATH = f"{KIT_DIRECTORY}/verification.json"
STORY_ID = re.compile(r"[MV]-?[0-9]+")

_ROLES = ("pm", "team-lead", "developer", "reviewer")
_PLAN_NODE_KEYS = frozenset(("covers", "access", "verify"))
_RUN_KEYS = frozenset(("runId", "graph", "state", "history"))
_IDENTIFYING_KEYS = ("nodes", "checks", "role", "taskId", "state")
_TEMPLATE_PATHS = ("/workflow/assets/STORY.md", "/workflow/assets/TASK.md")
_CODE_FENCE = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+).*?(?:^[ \t]*+\1|\Z)", re.MULTILINE | re.DOTALL)
_COLON = r"\s{0,80}:\s{0,80}"

_PLAN = Claim("plan", "its 'nodes' have 'covers', 'access' or 'verify'")
_ASSIGNMENT = Claim("assignment", "it has an assignment's 'role' and 'taskId'")
_PROFILE = Claim("profile", "its 'checks' have 'argv'", holds_graph=False)


def claim(file: File) -> Claim | None:
    if file.suffix in (".md", ".markdown"):
        return _detect_markdown(file)
    if file.suffix != ".json" and not (file.forced or file.text.lstrip().startswith("{")):
        return None
    if file.path.as_posix().endswith(f"/{PROFILE_PATH}"):
        has_profile_key = not _scan_keys(file.text).isdisjoint(("checks", "argv", "covers", "recipe", "requiresG3"))
        return Claim("profile", f"it is {PROFILE_PATH}", holds_graph=False, general=not has_profile_key)
    detected = _detect_invalid_json(file.text) if file.has_syntax_error else _detect_json(file.data)
    if detected is None and file.forced:
        nodes = _list_objects(_get_path(file.data, "nodes"))
        is_bare = nodes and not any("covers" in node or "verify" in node for node in nodes)
        return Claim("graph" if is_bare else "plan", "--dialect selects it", general=True)
    if detected and file.suffix != ".json":
        return detected._replace(general=True)
    return detected


def _detect_markdown(file: File) -> Claim | None:
    # A guide that quotes a Story in a code fence is not a Story.
    text = _CODE_FENCE.sub("", file.text)

    def has_line(pattern: str) -> bool:
        return bool(re.search(f"^(?:{pattern})", text, re.MULTILINE | re.IGNORECASE))

    # The kit installs its blank templates in every project.
    is_template = file.path.as_posix().endswith(_TEMPLATE_PATHS)
    has_gate, has_must = has_line(r"Understanding gate \(G[134]\):"), has_line(r"##[ \t]+MUST[ \t\r]*$")
    has_verify = has_line(r"##[ \t]+Verify[ \t\r]*$")
    if has_line(r"#[ \t]+Story:"):
        is_specific = has_gate or (has_must and (has_verify or has_line(rf"[-*][ \t]+{STORY_ID.pattern}\b")))
        return Claim("story", "it has a '# Story:' line", holds_graph=False, general=is_template or not is_specific)
    has_title, has_readiness = has_line(r"#[ \t]+Task:"), has_line("Readiness:")
    has_source, has_covers = has_line("Plan source:"), has_line(r"##[ \t]+Covers")
    if has_title and (has_readiness or file.forced):
        is_specific = has_source or has_covers or has_line(r"Readiness:[ \t]*(?:Draft|Implementation-ready)")
        reason = "it has '# Task:' and 'Readiness:' lines"
        return Claim("task", reason, holds_graph=False, general=is_template or not is_specific)
    # The remaining forms have lost an identifying line, typically to a typo.
    if has_gate and has_must:
        return Claim("story", "it has a gate line and a MUST section", holds_graph=False)
    if has_must and has_verify and has_line("Status:") and has_line(r"[-*][ \t]+V-?[0-9]+[ \t]*\[M-?[0-9]"):
        return Claim("story", "it has a 'Status:' line, and MUST and Verify sections with ids", holds_graph=False)
    if has_source and has_covers and (has_title or has_readiness):
        return Claim("task", "it has a 'Plan source:' line and a Covers section", holds_graph=False)
    return Claim("story", "--dialect selects it", holds_graph=False, general=True) if file.forced else None


def _detect_json(root: Any) -> Claim | None:
    if not isinstance(root, dict):
        return None
    detected = _detect_object(root)
    if detected is None or detected.general:
        return _detect_misspelt_object(root) or detected
    return detected


def _detect_misspelt_object(root: dict[str, Any]) -> Claim | None:
    """Return the specific claim that `root` gets once a typo in an identifying key is corrected."""
    corrected = dict(root)
    for key in _IDENTIFYING_KEYS:
        if key not in root and (typo := find_closest_match(key, root)):
            corrected[key] = root[typo]
    detected = _detect_object(corrected)
    if detected is None or detected.general:
        return None
    # Other tools have keys such as 'task_id', so an assignment also needs a value that is specific to the kit.
    if detected.kind == "assignment" and "targetRevision" not in root and not _has_story_id(root.get("scope")):
        return None
    return detected._replace(reason=f"{detected.reason}, apart from a misspelt key")


def _detect_object(root: dict[str, Any]) -> Claim | None:
    if "runId" in root and root.get("kind") == "light":
        return Claim("light-run", "it is a run of the light lane", holds_graph=False, general="story" not in root)
    hash_paths = (("state", "graphId"), ("state", "fingerprint"), ("story", "fingerprint"))
    hash_count = sum(bool(_get_path(root, *path)) for path in hash_paths)
    missing_run_keys = _RUN_KEYS - root.keys()
    if not missing_run_keys or (len(missing_run_keys) == 1 and "story" in root and hash_count):
        return Claim("run", "it has a run's 'runId', 'graph', 'state' and 'history'", general=hash_count < 2)
    if "role" in root and "taskId" in root and ("targetRevision" in root or "scope" in root):
        has_scope = isinstance(root.get("scope"), list)
        signature_count = sum([root["role"] in _ROLES, "targetRevision" in root, "source" in root, has_scope])
        return _ASSIGNMENT._replace(general=signature_count < 3)
    checks = _list_objects(root.get("checks"))
    if any(_has_story_id(check.get("covers")) and find_closest_match("argv", check) for check in checks):
        return _PROFILE
    if any("argv" in check for check in checks):
        return _PROFILE._replace(general=not any(_has_story_id(check.get("covers")) for check in checks))
    nodes = _list_objects(root.get("nodes"))
    if any(_has_story_id(node.get("covers")) or len(_PLAN_NODE_KEYS & node.keys()) > 1 for node in nodes):
        return _PLAN
    if any("covers" in node for node in nodes):
        return Claim("plan", "its 'nodes' have 'covers'", general=True)
    if "token" in root and any(key in root for key in ("evaluation", "questionId", "text", "summary")):
        return Claim("message", "it is a message to the runner", holds_graph=False, general=True)
    return None


def _detect_invalid_json(text: str) -> Claim | None:
    """Apply the signatures of `_detect_object` to `text` that does not parse."""
    keys = _scan_keys(text)
    covers_story_id = re.search(rf'"covers"{_COLON}\[\s{{0,80}}"{STORY_ID.pattern}"', text)
    has_plan = "nodes" in keys and (covers_story_id or len(keys & _PLAN_NODE_KEYS) > 1)
    if {"runId", "graph"} <= keys and (has_plan or {"graphId", "fingerprint"} <= keys):
        return Claim("run", "it has a run's 'runId' and 'graph'")
    if has_plan:
        return _PLAN
    has_role = re.search(rf'"role"{_COLON}"(?:{"|".join(_ROLES)})"', text)
    if has_role and "taskId" in keys and len(keys & {"targetRevision", "source", "scope"}) > 1:
        return _ASSIGNMENT
    return _PROFILE if {"checks", "argv"} <= keys and covers_story_id else None


def _scan_keys(text: str) -> set[str]:
    return set(re.findall(rf'"(\w{{4,14}})"{_COLON}', text))


def _get_path(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _list_objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _has_story_id(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, str) and STORY_ID.fullmatch(item) for item in value)
