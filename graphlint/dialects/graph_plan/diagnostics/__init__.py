"""Analyses behind the findings, and the registration of names and keys with the shared rules."""

from .bpmn import register_bpmn
from .documents import register_catalog, register_catalog_plan, register_json_plan
from .resume_analysis import build_undoing_run, find_undone_rejections
from .skill import register_skill

__all__ = [
    "build_undoing_run",
    "find_undone_rejections",
    "register_bpmn",
    "register_catalog",
    "register_catalog_plan",
    "register_json_plan",
    "register_skill",
]
