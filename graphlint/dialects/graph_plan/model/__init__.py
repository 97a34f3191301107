"""Typed records of plans, with their places in the source."""

from ..detection.front_matter import DELIMITER
from ..syntax.headings import Heading, normalize_reference
from ..syntax.markdown import Token
from ..syntax.sections import Section, parse_step_number, slugify_name
from .bpmn import BpmnPlan
from .plan import CatalogPlan, GateRequest, JsonPlan, Link, Plan, PlanStep, Typo, find_id_typo, get_id
from .schedule import Schedule, build_schedule, list_set_bits
from .skill import AUDITOR, COMPILER, INGESTER, DependencyItem, SkillPlan

__all__ = [
    "AUDITOR",
    "COMPILER",
    "DELIMITER",
    "INGESTER",
    "BpmnPlan",
    "CatalogPlan",
    "DependencyItem",
    "GateRequest",
    "Heading",
    "JsonPlan",
    "Link",
    "Plan",
    "PlanStep",
    "Schedule",
    "Section",
    "SkillPlan",
    "Token",
    "Typo",
    "build_schedule",
    "find_id_typo",
    "get_id",
    "list_set_bits",
    "normalize_reference",
    "parse_step_number",
    "slugify_name",
]
