"""The records that a graph is parsed into, and the value helpers that rules need to read its fields."""

from ..syntax.values import (
    DEFAULT_CAP,
    DEFAULT_DIRECTIVES,
    FunctionSource,
    PromptHandle,
    get_unknown,
    is_number,
    parse_cap,
    parse_handle,
)
from .limits import BUDGET_KEYS, DEFAULT_MAX_TURNS, MIN_TIMESTAMP, Amount, Limits, get_amount
from .topology import DEFAULT_LABEL, EDGE_KINDS, Analysis, Delegation, Flow, Route, Star

__all__ = [
    "BUDGET_KEYS",
    "DEFAULT_CAP",
    "DEFAULT_DIRECTIVES",
    "DEFAULT_LABEL",
    "DEFAULT_MAX_TURNS",
    "EDGE_KINDS",
    "MIN_TIMESTAMP",
    "Amount",
    "Analysis",
    "Delegation",
    "Flow",
    "FunctionSource",
    "Limits",
    "PromptHandle",
    "Route",
    "Star",
    "get_amount",
    "get_unknown",
    "is_number",
    "parse_cap",
    "parse_handle",
]
