"""What every dialect is read into, and what every later stage works on."""

from .algorithms import (
    Reachability,
    compute_topological_levels,
    find_reachable,
    find_sccs,
    find_shortest_path,
    is_cycle,
)
from .calls import Call, UnattendedSegments, Verdict, WithCalls
from .dialect import Dialect, Option, Reading, Starter
from .file import Claim, Detection, File, FileAccessError, Workspace
from .graph import Bound, Edge, Graph, Node, Routing
from .machine import Machine, Move, Refused, Step, format_run, replay_steps
from .problem import LEVELS, Fix, Level, Problem, Related
from .proof import (
    MAX_LISTED_RUN_LENGTH,
    Assumption,
    EndlessLoop,
    Lasso,
    Outcome,
    Proof,
    Trap,
    Undecided,
)
from .rules import PluginError, Rule, rule
from .scope import Scope
from .vector import Vector
lazy from .abstraction import Abstraction
lazy from .boundary_values import list_boundary_values
lazy from .event import NO_CONDITION, Event, parse_event, qualify_node
lazy from .policy import Policy

__all__ = [
    "LEVELS",
    "MAX_LISTED_RUN_LENGTH",
    "NO_CONDITION",
    "Abstraction",
    "Assumption",
    "Bound",
    "Call",
    "Claim",
    "Detection",
    "Dialect",
    "Edge",
    "EndlessLoop",
    "Event",
    "File",
    "FileAccessError",
    "Fix",
    "Graph",
    "Lasso",
    "Level",
    "Machine",
    "Move",
    "Node",
    "Option",
    "Outcome",
    "PluginError",
    "Policy",
    "Problem",
    "Proof",
    "Reachability",
    "Reading",
    "Refused",
    "Related",
    "Routing",
    "Rule",
    "Scope",
    "Starter",
    "Step",
    "Trap",
    "UnattendedSegments",
    "Undecided",
    "Vector",
    "Verdict",
    "WithCalls",
    "Workspace",
    "compute_topological_levels",
    "find_reachable",
    "find_sccs",
    "find_shortest_path",
    "format_run",
    "is_cycle",
    "list_boundary_values",
    "parse_event",
    "qualify_node",
    "replay_steps",
    "rule",
]
