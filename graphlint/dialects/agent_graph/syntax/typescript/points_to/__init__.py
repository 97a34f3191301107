"""Points-to and escape analysis: which arrays, objects and functions may be mutated, called and run.

The analysis is inclusion-based and ignores order, conditions and calling context. One abstract object stands for all
the values of one literal or call. Each of these choices over-approximates. An object that reaches any construct or
callee without a model *escapes*: it counts as mutated, together with everything that is reachable from it.
"""

from .calls import Invocation, InvocationKind, Run
from .constraints import Analysis, analyze_modules, analyze_project
from .heap import ESCAPE, EXPORT_ESCAPE, PUSH, REGISTER, REORDER, Kind, Mutations

__all__ = [
    "ESCAPE",
    "EXPORT_ESCAPE",
    "PUSH",
    "REGISTER",
    "REORDER",
    "Analysis",
    "Invocation",
    "InvocationKind",
    "Kind",
    "Mutations",
    "Run",
    "analyze_modules",
    "analyze_project",
]
