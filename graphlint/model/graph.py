"""A workflow graph, whatever format it was written in."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from graphlint.source import Where, format_list, quote_value

from .algorithms import find_sccs, is_cycle
from .calls import Call
from .file import File
from .machine import Machine, Step
from .problem import Problem
from .proof import Assumption, EndlessLoop, Proof, Trap
from .scope import Scope

COST_UNITS = ("usd", "tokens", "seconds")


class Node(NamedTuple):
    id: str
    place: Where
    gate: Assumption | None = None  # the evidence that this node is a human gate
    implicit: bool = False  # added by the runtime, not written by the author
    summary: str = ""  # a few words for drawings, such as its type
    group: str | None = None  # the id of the parallel group that runs this node as a member
    model: str | None = None  # the language model that the node calls, if the file names one


class Edge(NamedTuple):
    """A `route` is a way that a run can go. A `dependency` makes `target` wait for `source`."""

    source: str
    target: str
    place: Where
    label: str | None = None
    kind: Literal["route", "dependency"] = "route"
    taken: bool = True  # False where no move uses it, so that it counts for neither coverage nor drawings
    condition: str = ""  # when a run takes it, spelt so that layout makes no difference

    def __str__(self) -> str:
        arrow = "-->" if self.label is None else f"-->|{self.label}|"
        return f"{self.source} {arrow} {self.target}"


class Bound(NamedTuple):
    """`node` does not report `label` once `counter` has reached `limit`. `words` are the author's.

    A limit that guards no single move, such as one on a whole run, has no `counter`.
    """

    node: str
    label: str | None
    counter: str | None
    limit: int
    place: Where
    words: str


class Routing(NamedTuple):
    """Runs that follow routes, which is all that the structural prover needs to know.

    Some nodes are pending, and the first in `Graph.nodes` is handed out. It takes one of its `labelled`
    routes, ends the run if it is in `ends`, or reports nothing, when every pending node gives way to its
    `defaults`. A labelled route raises its target's counter by one for each pending node, if the target
    is that node or was pending before.
    """

    start: Sequence[str]
    defaults: Mapping[str, Sequence[str]]
    labelled: Mapping[str, Mapping[str, str]]  # node -> label -> target
    ends: Mapping[str, str]  # node -> the label that ends the run there


class Graph(Scope):
    """A dialect fills this in, and overrides the methods where it knows better.

    The proof comes from `closed_form`, else from `routing`, else from exploring the machine.
    """

    noun = "node"  # what this format calls a node

    def __init__(self, file: File, name: str, place: Where) -> None:
        super().__init__()
        self.file = file
        self.name = name
        self.place = place
        self.nodes: list[Node] = []
        self.edges: list[Edge] = []
        self.bounds: list[Bound] = []
        self.calls: list[Call] = []
        self.assumptions: list[Assumption] = []  # beside the bounds and gates, which are listed anyway
        self.routing: Routing | None = None
        # Something was too broken to read, so nothing may be reported as missing or unreachable.
        self.partial = False
        self.unknown_reason = ""  # why it is partial or has no machine, where the dialect can say

    @cached_property
    def machine(self) -> Machine[Any] | None:
        return self.build_machine()

    @cached_property
    def node(self) -> Mapping[str, Node]:
        """Nodes by id; the first wins."""
        return {node.id: node for node in reversed(self.nodes)}

    @cached_property
    def dependency_cycles(self) -> list[list[str]]:
        """The strongly connected components of the `dependency` edges that have a cycle."""
        dependencies = [edge for edge in self.edges if edge.kind == "dependency"]
        indices = {node.id: index for index, node in enumerate(self.nodes)}
        # Most graphs declare each node after its dependencies.
        if all(indices.get(edge.source, -1) < indices.get(edge.target, -1) for edge in dependencies):
            return []
        targets: defaultdict[str, list[str]] = defaultdict(list)
        for edge in dependencies:
            targets[edge.source].append(edge.target)
        return [scc for scc in find_sccs(list(targets), targets.__getitem__) if is_cycle(scc, targets.__getitem__)]

    def build_machine(self) -> Machine[Any] | None:
        """None if the graph is too broken to have runs."""
        return None

    def closed_form(self) -> Proof | None:
        """A proof from the format's own structure. It is asked for only if there is a machine."""
        return None

    def build_relaxed_machine(self, nodes: Collection[str], bounds: Sequence[Bound]) -> Machine[Any] | None:
        """Return a machine with fewer states, on which to decide the order of the steps at `nodes`.

        For each run of `machine` it must have one with the same moves at `nodes`, in the same order, that finishes
        if that run does. It may break any bound outside `bounds`; otherwise its runs must be runs of `machine`.
        It may instead return an `Abstraction`, which completes its own runs.
        """
        return self.machine

    def get_failure_move(self, call: Call, outcome: str) -> str | None:
        """Return the move that `call.node` must report if the called graph ends in `outcome`, or None if any."""
        return None

    def explain_default_move(self, node: str) -> Problem | None:
        """Return the edit that stops a run from leaving `node` with no condition, in a format that always can."""
        return None

    def qualify_proof(self, proof: Proof) -> Proof:
        """Return `proof`, weakened where text that the machine does not model could change the verdict."""
        return proof

    def search_run(self, to: str, avoiding: Collection[str]) -> Sequence[Step] | None:
        """A run whose last step is at `to`, or None if none exists. The default leaves it to the prover."""
        raise NotImplementedError

    def steps_with_calls(self, callee_steps: Mapping[str, int]) -> tuple[int, bool] | None:
        """The worst case, and whether it is exact, if each run of a node adds `callee_steps[node]` steps.

        The default leaves it to the prover.
        """
        return None

    def explain_loop(self, loop: EndlessLoop) -> Problem | None:
        """What `unbounded-loop` reports. None if another rule covers the same mistake."""
        node, label = loop.culprit
        edges = (edge for edge in self.edges if edge.source == node and edge.label == label)
        place = next((edge.place for edge in edges), self.node[node].place if node in self.node else self.place)
        message = "this loop has no bound and no human gate"
        return Problem(place, message, "add a bound or a human gate to the loop", node=node)

    def explain_unreached(self, proof: Proof) -> Sequence[Problem]:
        """What `unreachable` reports for `proof.unreached`."""
        return [
            Problem(node.place, f"{quote_value(node.id)} is unreachable", "add an edge to it, or remove it")
            for node in map(self.node.__getitem__, proof.unreached)
            if not node.implicit
        ]

    def explain_trap(self, trap: Trap, proof: Proof) -> Problem | None:
        """What `never-finishes` reports."""
        message = f"a run that reaches {format_list(trap.nodes, 'or')} can never finish"
        return Problem(self.node[trap.nodes[0]].place, message, "add an exit that no bound closes")

    def explain_unknown(self, proof: Proof) -> Problem:
        """What `undecided` reports."""
        message = f"termination is undecided: {proof.reason}"
        return Problem(self.place, message, "give each loop a bound on its own counter, or split the graph")

    def list_unknown_causes(self, proof: Proof) -> Sequence[Problem]:
        """Return one `undecided` problem for each independent cause of an `unknown` verdict."""
        return [self.explain_unknown(proof)]
