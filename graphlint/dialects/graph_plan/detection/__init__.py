"""Detection of GraphPlan files. Many other tools write skills, lists of steps and BPMN."""

import re

from graphlint.model import Claim, File

lazy from .documents import detect_catalog, detect_plan
lazy from .skill import detect_skill

_BPMN_NAMESPACE = "omg.org/spec/BPMN/20100524/MODEL"
_FORCED = "selected by --dialect"


def claim(file: File) -> Claim | None:
    if file.suffix == ".md":
        return detect_skill(file)
    if file.suffix in (".bpmn", ".xml"):
        return _detect_bpmn(file)
    if file.suffix in (".json", ".yaml", ".yml"):
        return _detect_document(file)
    if not file.forced:
        return None
    return _detect_bpmn(file) if file.text.lstrip().startswith("<") else detect_skill(file)


def _detect_document(file: File) -> Claim | None:
    detected = detect_catalog(file)
    if not detected and file.suffix == ".json":
        detected = detect_plan(file)
    if detected or not file.forced:
        return detected
    is_catalog = isinstance(file.data, dict) and "workflows" in file.data
    return Claim("catalog" if is_catalog else "plan", _FORCED, general=True)


def _detect_bpmn(file: File) -> Claim | None:
    if _BPMN_NAMESPACE in file.text and re.search(r"<(?:[\w.-]{1,80}:)?definitions\b", file.text):
        if "agent-utilities.dev/bpmn" in file.text:
            return Claim("bpmn", "a BPMN model exported by agent-utilities")
        return Claim("bpmn", "a BPMN 2.0 model", general=True)
    return Claim("bpmn", _FORCED, general=True) if file.forced else None
