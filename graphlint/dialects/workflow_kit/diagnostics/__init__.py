"""The analyses behind the kit's rules."""

from .ordering import build_intended_dag, find_ignored_orders, find_last_unordered, find_unordered_pairs, normalize_key
lazy from .history import check_history

__all__ = [
    "build_intended_dag",
    "check_history",
    "find_ignored_orders",
    "find_last_unordered",
    "find_unordered_pairs",
    "normalize_key",
]
