"""The task graph of a plan, a bare graph, a saved run or a role, and the limits under which it runs."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from graphlint.source import Place

from ..syntax.javascript import trim_whitespace
from .dag import Dag

REVIEW_ID, VERIFY_ID = APPENDED_IDS = ("workflow-review", "workflow-verify")
NODE_KEYS = ("id", "description", "access", "covers", "verify")
FAILURE_ACTIONS = ("fix", "replan", "human")
HALT_ACTIONS = ("replan", "human", "stop")  # in increasing precedence
# The nodes of each role's built-in graph, with their access, in dependency order.
ROLE_CHAINS = frozendict(
    {
        "pm": {"clarify": "read", "propose": "write"},
        "team-lead": {"investigate": "read", "plan": "write"},
        "developer": {"implement": "write", "self-check": "read"},
        "reviewer": {"review": "read"},
    }
)


class Runner(NamedTuple):
    """The limits of what runs a graph. If `max_attempts` is None, no failure halts the run."""

    final_outcome: str
    max_attempts: int | None = 3
    max_questions: int = 3
    max_readers: int = 4


DELIVERY_RUNNER = Runner("g4")
ROLE_RUNNER = Runner("role-complete")
LIBRARY_RUNNER = Runner("completed", max_attempts=None, max_questions=0, max_readers=1)


class TaskNode(NamedTuple):
    id: str
    access: str | None  # None if it is missing or invalid
    place: Place  # the node's object, or what causes the runner to add the node


class TaskEdge(NamedTuple):
    source: str
    target: str
    place: Place


def read_id(place: Place) -> str | None:
    """Return the trimmed string at `place`, as the runner reads an id. None if it is blank or not a string."""
    return trim_whitespace(place.text or "") or None


class TaskGraph:
    def __init__(self, name: str, place: Place, runner: Runner) -> None:
        self.name, self.place, self.runner = name, place, runner
        self.written_nodes: dict[str, TaskNode] = {}
        self.written_edges: list[TaskEdge] = []  # including duplicates
        self.implicit_nodes: list[TaskNode] = []  # those that the runner adds
        self.edges: list[TaskEdge] = []  # written and implicit, without duplicates
        self.is_partial = False  # a node or an edge could not be read

    @property
    def nodes(self) -> list[TaskNode]:
        return [*self.written_nodes.values(), *self.implicit_nodes]

    def get_id_place(self, node_id: str) -> Place:
        return self.written_nodes[node_id].place["id"]

    @cached_property
    def dag(self) -> Dag:
        return self.build_dag(())

    def build_dag(self, extra_edges: Sequence[tuple[str, str]]) -> Dag:
        nodes, edges = self.nodes, [(edge.source, edge.target) for edge in self.edges]
        return Dag([node.id for node in nodes], [node.access == "read" for node in nodes], [*edges, *extra_edges])

    @cached_property
    def failing_validators(self) -> list[TaskNode]:
        """The `validate-graph` nodes that the library always fails, because they do not have exactly one input."""
        if self.runner.max_attempts is not None or self.is_partial:
            return []
        validators = (node for node in self.written_nodes.values() if node.place["operation"].value == "validate-graph")
        return [node for node in validators if len(self.dag.list_dependencies(node.id)) != 1]
