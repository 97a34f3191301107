"""The `Graph` of a plan, a bare graph, a saved run or a role."""

from collections.abc import Collection, Sequence
from typing import Any

from graphlint.model import Assumption, Bound, Edge, EndlessLoop, File, Graph, Node, Problem, Proof, Step
from graphlint.model.bit_masks import build_mask
from graphlint.source import quote_value

from .machine import KitMachine
from .model import SavedRun, TaskGraph
from .proof.closed_form import build_proof
lazy from .proof.abstraction import KitAbstraction
lazy from .proof.run_search import search_run

_ASSUMPTIONS = (
    "the host does not reset pending nodes: such a reset is no step, and can repeat indefinitely",
    "each worker reports, each question is answered, and the Story and the evidence do not change",
    "the host uses one run file: a new one resets every count",
)


class KitGraph(Graph):
    def __init__(self, file: File, tasks: TaskGraph, saved_run: SavedRun | None) -> None:
        super().__init__(file, tasks.name, tasks.place)
        self.tasks, self._saved_run = tasks, saved_run
        self.partial = tasks.is_partial
        for node_id, access, place in tasks.written_nodes.values():
            self.nodes.append(Node(node_id, place["id"], summary=access or ""))
        for node_id, access, place in tasks.implicit_nodes:
            self.nodes.append(Node(node_id, place, implicit=True, summary=access or ""))
        self.edges += [Edge(source, target, place, kind="dependency") for source, target, place in tasks.edges]
        runner = tasks.runner
        if runner.max_attempts is not None:
            for label, limit in (("start", runner.max_attempts), ("question", runner.max_questions)):
                words = f"the runner allows each node {limit} {label}s"
                self.bounds.append(Bound("", label, None, limit, self.place, words))
            self.assumptions += [Assumption(message, self.place) for message in _ASSUMPTIONS]

    def build_machine(self) -> KitMachine | None:
        tasks = self.tasks
        if not self.nodes or not tasks.dag.is_acyclic:
            return None
        failing_nodes = [tasks.dag.indices[node.id] for node in tasks.failing_validators]
        return KitMachine(tasks.dag, tasks.runner, tasks.edges, failing_nodes)

    def build_relaxed_machine(self, nodes: Collection[str], bounds: Sequence[Bound]) -> KitAbstraction | None:
        if not isinstance(self.machine, KitMachine):
            return None
        return KitAbstraction(self.machine, build_mask(self.tasks.dag.indices[node] for node in nodes))

    def closed_form(self) -> Proof | None:
        tasks, run = self.tasks, self._saved_run
        if tasks.failing_validators:
            return None
        proof = build_proof(tasks.dag, tasks.runner)
        if tasks.runner.max_attempts is None:
            return proof._replace(remark="one call runs each node once, and the host's resets have no limit")
        details: dict[str, Any] = {}
        if run and run.is_valid:
            start_count = sum(map(run.get_attempts, run.states))
            details["saved"] = {"action": run.action, "steps": start_count}
            proof = proof._replace(remark=f"saved at {quote_value(run.action)}, with {start_count:,} used")
        details["rework_rounds"] = tasks.runner.max_attempts - 1
        _, details["longest_check_chain"] = tasks.dag.find_longest_check_chain() or (None, 0)
        return proof._replace(details=details)

    def search_run(self, to: str, avoiding: Collection[str]) -> Sequence[Step] | None:
        assert isinstance(self.machine, KitMachine)
        return search_run(self.machine, to, avoiding)

    def explain_loop(self, loop: EndlessLoop) -> Problem | None:
        # No edit to a bare graph can bound it, so this is a note about the host.
        message = "the host can reset and rerun a node of a bare graph without limit"
        help = "limit the attempts in the host, or make this a plan"
        return Problem(self.place, message, help, "note", node=self.name)

    def explain_unreached(self, proof: Proof) -> Sequence[Problem]:
        # Only a failing validator makes a node unreachable, and `validation-input` reports that.
        return []
