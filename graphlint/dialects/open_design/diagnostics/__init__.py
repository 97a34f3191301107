"""Analyses behind the findings, corrections of conditions, and the registration of fields with the shared rules."""

from .conditions import ConditionDefects, find_condition_defects, is_defect_free
from .corrections import correct_term, flatten_condition, get_general_help
from .edits import create_append_fix, create_duplicate_fix, create_repeat_fix, create_value_fix
from .fields import OAUTH_KEYS, ManifestFields, find_key_typo

__all__ = [
    "OAUTH_KEYS",
    "ConditionDefects",
    "ManifestFields",
    "correct_term",
    "create_append_fix",
    "create_duplicate_fix",
    "create_repeat_fix",
    "create_value_fix",
    "find_condition_defects",
    "find_key_typo",
    "flatten_condition",
    "get_general_help",
    "is_defect_free",
]
