"""A run as the runner saved it."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from graphlint.model import find_reachable
from graphlint.source import Place

from ..syntax.javascript import compute_fingerprint
from .project import Project
from .task_graph import HALT_ACTIONS, ROLE_RUNNER, TaskGraph

RESTORE_HELP = "restore the file from version control, or start a new run"


def get_failure_action(result: Place) -> str:
    """Return the action that the failed `result` requests."""
    return result["evaluation"]["action"].text or "fix"


class SavedRun:
    """`invalid_keys` are the keys of `root` under which a schema is violated."""

    def __init__(self, root: Place, project: Project, tasks: TaskGraph, invalid_keys: set[str | int]) -> None:
        self.root, self.project, self.tasks, self._invalid_keys = root, project, tasks, invalid_keys
        self.is_role = tasks.runner is ROLE_RUNNER
        self.assignment = root["assignment"]["value"]
        self.states = dict(root["state"]["nodes"].entries())
        self.question = root["question"] if root["question"].value else None
        # Rules compare one part with another, which adds only noise once a part has been reported as invalid.
        is_well_formed = not tasks.is_partial and tasks.dag.is_acyclic and len(tasks.written_edges) == len(tasks.edges)
        self.is_graph_valid = is_well_formed and self.matches_schema("graph")
        has_all_states = self.matches_schema("state") and self.states.keys() == tasks.written_nodes.keys()
        self.is_valid = self.is_graph_valid and has_all_states

    def matches_schema(self, *keys: str) -> bool:
        """Return whether each of the top-level `keys` exists and satisfies its schema."""
        return all(self.root[key].exists for key in keys) and self._invalid_keys.isdisjoint(keys)

    def get_status(self, node_id: str) -> Any:
        return self.states[node_id]["status"].value

    def get_attempts(self, node_id: str) -> int:
        return int(self.states[node_id]["attempts"].value)

    def is_exhausted(self, node_id: str) -> bool:
        return self.get_attempts(node_id) >= (self.tasks.runner.max_attempts or 0)

    def list_nodes(self, *statuses: str) -> list[str]:
        return [node_id for node_id in self.tasks.written_nodes if self.get_status(node_id) in statuses]

    def _list_incomplete_dependencies(self, node_id: str) -> list[str]:
        return [other for other in self.tasks.dag.list_dependencies(node_id) if self.get_status(other) != "completed"]

    @cached_property
    def action(self) -> str:
        """What the runner's `status` command tells the host to do. Requires `is_valid`."""
        if any(map(self.is_exhausted, self.list_nodes("failed", "pending"))):
            return "stop"
        failure_actions = {get_failure_action(self.states[node_id]) for node_id in self.list_nodes("failed")}
        if halt_actions := [action for action in HALT_ACTIONS if action in failure_actions]:
            return halt_actions[-1]
        if self.question:
            return "question"
        if failure_actions:
            return "fix"
        if len(self.list_nodes("completed")) == len(self.states):
            return self.tasks.runner.final_outcome
        return "wait" if self.list_nodes("running") and not self._can_start_reader() else "execute"

    def _can_start_reader(self) -> bool:
        nodes, running_ids = self.tasks.written_nodes, self.list_nodes("running")
        if len(running_ids) >= self.tasks.runner.max_readers:
            return False
        pending_readers = (node_id for node_id in self.list_nodes("pending") if nodes[node_id].access == "read")
        is_eligible = any(not self._list_incomplete_dependencies(node_id) for node_id in pending_readers)
        return is_eligible and all(nodes[node_id].access == "read" for node_id in running_ids)

    @cached_property
    def is_closed(self) -> bool:
        """Whether the run has finished or halted, or is of a version that the project's runner can only read."""
        if self.is_valid and self.action in (self.tasks.runner.final_outcome, *HALT_ACTIONS):
            return True
        return self.root["version"].value in (1, 2) and self.project.has_profile

    @cached_property
    def unresettable_nodes(self) -> Collection[int]:
        """The nodes with no attempt left, and their ancestors."""
        dag = self.tasks.dag
        exhausted = (dag.indices[node_id] for node_id in self.states if self.is_exhausted(node_id))
        return find_reachable(exhausted, dag.predecessors.__getitem__)

    @cached_property
    def premature_nodes(self) -> dict[str, list[str]]:
        """The running or completed nodes that have incomplete dependencies, with those dependencies."""
        return {
            node_id: dependencies
            for node_id in self.list_nodes("running", "completed")
            if (dependencies := self._list_incomplete_dependencies(node_id))
        }

    @cached_property
    def is_graph_modified(self) -> bool:
        nodes = [{**node.place.value, "id": node.id} for node in self.tasks.written_nodes.values()]
        edges = [{"from": source, "to": target} for source, target, _ in self.tasks.written_edges]
        fingerprint = compute_fingerprint({"id": self.tasks.name, "nodes": nodes, "edges": edges})
        return fingerprint != self.root["state"]["fingerprint"].text

    def compute_token(self, node_id: str) -> str:
        """Return the token that a message about `node_id` must carry."""
        root, state = self.root, self.states[node_id]
        fields = [root["runId"].value, root["state"]["fingerprint"].value, root["story"]["fingerprint"].value]
        inputs = [self.states[dependency].value for dependency in self.tasks.dag.list_dependencies(node_id)]
        fields += [node_id, state["attempts"].value, state["revision"].value, inputs]
        if self.is_role:
            fields.append(root["assignment"]["fingerprint"].value)
        return compute_fingerprint(fields)
