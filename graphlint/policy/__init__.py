"""Safety rules that a team states about the order of steps, proved over every run."""

from .checker import PolicyChecker, check_policy, find_event_run
from .result import PolicyResult, Violation

__all__ = [
    "PolicyChecker",
    "PolicyResult",
    "Violation",
    "check_policy",
    "find_event_run",
]
