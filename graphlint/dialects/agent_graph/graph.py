"""An AgentGraph in the shared model. One class serves the data, file and TypeScript forms."""

import json
import math
from collections.abc import Collection, Sequence
from itertools import product
from typing import Any

from graphlint.model import Assumption, Bound, Edge, EndlessLoop, File, Graph, Machine, Node, Problem, Proof, Step
from graphlint.source import Place, Where, format_count, quote_value

from . import diagnostics
from .machine.star import SPAWN, StarMachine
from .model import BUDGET_KEYS, DEFAULT_MAX_TURNS, Flow, Limits, get_amount, get_unknown, is_number
from .parser.flow import parse_flow
from .parser.schema import check_keys, check_schema
from .parser.star import StarParser
from .proof.star import prove_star, search_star
lazy from .machine.flow import FlowMachine
lazy from .proof import abstraction
lazy from .proof.flow import find_capped_routes, prove_large_flow
lazy from .syntax.parameters import substitute_defaults


class _DelegationEdge(Edge):
    """The label shows the cap in diagrams. The string omits it, so that a new cap does not make a new edge."""

    __slots__ = ()

    def __str__(self) -> str:
        return str(Edge(self.source, self.target, self.place, (self.label or "").partition(",")[0]))


class AgentGraph(Graph):
    """`form` is `data`, `file` or `typescript`. With `has_complete_options`, an absent option is missing."""

    def __init__(
        self, file: File, definition: Place, form: str, name: str, place: Where, has_complete_options: bool = False
    ) -> None:
        super().__init__(file, name, place)
        self.form, self.has_complete_options = form, has_complete_options
        self._guess = ""
        if form == "file":
            definition, templates = substitute_defaults(definition, self)
            self._guess = diagnostics.describe_parameter_guess(templates)
        self.definition, self.budget, self.options = definition, definition["budget"], definition["options"]
        check_schema(definition, form, has_complete_options, self)
        has_own_slice = definition["perWorker"].exists and not self.options["perWorker"].exists
        self.per_worker = definition["perWorker"] if has_own_slice else self.options["perWorker"]
        self.limits = Limits(self.budget, self.options, self.per_worker)
        parser = StarParser(definition, self)
        self.star = star = parser.parse_star(self.options["analysts"], self.lacks_option("analysts"))
        self.flow = parse_flow(definition, star, parser) if definition["entry"].exists else None
        check_keys(definition, form, star, self)
        self.nodes = [Node(id, node["id"], summary=star.get_role(id) or "") for id, node in star.nodes.items()]
        # Indices into `edges`: by analyst and worker (None for the edge of its findings), and by route.
        self._analysis_edges: dict[tuple[str, str | None], int] = {}
        self._route_edges: list[range] = []
        self._add_delegation_edges()
        self._add_analysis_edges()
        if self.flow:
            self._add_route_edges(self.flow)
        self._add_limit_bounds()
        self._add_assumptions()
        self.unknown_causes = [
            *diagnostics.find_unsupported_features(definition, star),
            *diagnostics.find_unknown_topology(definition, star),
        ]
        self.partial = bool(self.unknown_causes) or not (self.flow or star).is_complete
        if not self.flow:
            self.unknown_causes += diagnostics.find_unknown_termination(definition, self.limits)
        self.unknown_reason = self.unknown_causes[0].reason if self.unknown_causes else ""

    def lacks_option(self, key: str) -> bool:
        """Return whether the run is known to have no option `key`. A data file may simply omit it."""
        option = self.options[key]
        return self.form == "typescript" and self.options.exists and not option.exists and not get_unknown(option)

    def _add_delegation_edges(self) -> None:
        """The machine requires these edges to come first, in the order of the workers."""
        for worker, delegation in self.star.workers.items():
            cap, cap_place = delegation.cap, delegation.place["maxTraversals"]
            label = "resumes" if delegation.resumes else "delegates"
            if cap is not None and not get_unknown(cap_place):
                suffix = " (the default)" if cap_place.value is None else ""
                description = f"{quote_value(worker)} is spawned at most {format_count(cap, 'time')}{suffix}"
                self.bounds.append(Bound(worker, SPAWN, delegation.id, cap, cap_place, description))
                label += f", at most {cap:,}"
            self.edges.append(_DelegationEdge(delegation.source, worker, delegation.place, label, taken=cap != 0))

    def _add_analysis_edges(self) -> None:
        for name, analysis in self.star.analyses.items():
            cap = analysis.place["maxTraversals"].value
            suffix = f", logging {cap}" if is_number(cap) else ""
            target, label = (name, "analyzes") if analysis.is_node else (analysis.target, f"lens {name}{suffix}")
            for worker in analysis.workers:
                if target is not None:
                    self._analysis_edges[name, worker] = len(self.edges)
                    self.edges.append(Edge(worker, target, analysis.place, label))
            if analysis.is_node and analysis.target is not None:
                self._analysis_edges[name, None] = len(self.edges)
                self.edges.append(Edge(name, analysis.target, analysis.place, f"reports{suffix}"))

    def _add_route_edges(self, flow: Flow) -> None:
        for route in flow.routes:
            condition = (
                json.dumps(route.place["when"].value, sort_keys=True, default=str) if route.is_conditional else ""
            )
            start = len(self.edges)
            for source, target in product(route.sources, route.targets):
                self.edges.append(Edge(source, target, route.place, route.label, condition=condition))
            self._route_edges.append(range(start, len(self.edges)))
            if (cap_place := route.place["maxTraversals"]).exists and not get_unknown(cap_place):
                description = f"{quote_value(route.id)} fires at most {format_count(route.cap, 'time')}"
                self.bounds.append(Bound(route.sources[0], route.label, route.id, route.cap, cap_place, description))

    def _add_limit_bounds(self) -> None:
        places = {key: self.options[key] for key in ("maxTurns", "maxLiveWorkers", "workerSlots")}
        for key in BUDGET_KEYS:
            places |= {f"budget.{key}": self.budget[key], f"perWorker.{key}": self.per_worker[key]}
        node = self.flow.entries[0] if self.flow and self.flow.entries else self.star.root or ""
        for name, place in places.items():
            if amount := get_amount(place):
                self.bounds.append(Bound(node, name, None, math.ceil(amount), place, f"{name} is {amount:,}"))

    def _add_assumptions(self) -> None:
        messages = ["each node returns"]
        if not self.flow:
            messages = ["each model call, turn and lens returns, and the root labels each spawn with its node's id"]
            if not self.options["maxTurns"].exists and not get_unknown(self.options["maxTurns"]):
                messages.append(f"the caller leaves maxTurns at its default of {DEFAULT_MAX_TURNS}")
        if self.form == "typescript":
            messages.append(
                "no package, test file or computed import modifies an exported value or replaces a built-in"
            )
        if self.definition["params"].exists:
            messages.append("the parameters keep their defaults")
        self.assumptions += [Assumption(message, self.place) for message in messages]

    def build_machine(self) -> StarMachine | FlowMachine | None:
        if self.flow:
            return None if self.partial else FlowMachine(self.flow, find_capped_routes(self.flow), self._route_edges)
        return None if self.star.root is None else StarMachine(self.star, self.limits, self._analysis_edges)

    def build_relaxed_machine(self, nodes: Collection[str], bounds: Sequence[Bound]) -> Machine[Any] | None:
        machine = self.machine
        if isinstance(machine, StarMachine) and not machine.start.outcome:
            return abstraction.StarAbstraction(machine, nodes)
        return machine

    def closed_form(self) -> Proof | None:
        if not isinstance(self.machine, StarMachine):
            assert isinstance(self.machine, FlowMachine)
            return prove_large_flow(self.machine)
        proof = prove_star(self.machine)
        if get_unknown(self.budget["deadlineMs"]):
            loops = [loop for loop in proof.loops if loop.culprit.node != self.star.root]
            proof = proof._replace(loops=loops, exact=False, max_runs_exact=False)
        if self.unknown_causes and (self.partial or not proof.loops):
            return Proof("unknown", reason=self.unknown_reason, loops=proof.loops, unreached=proof.unreached)
        return proof

    def qualify_proof(self, proof: Proof) -> Proof:
        if self.flow and any(route.is_conditional for route in self.flow.routes):
            # The machine treats conditions as independent, so its worst run may be infeasible.
            proof = proof._replace(exact=False, max_runs_exact=False, worst_run=None)
        if self._guess and proof.verdict == "proved":
            proof = proof._replace(guess=self._guess, exact=False)
        return proof

    def search_run(self, to: str, avoiding: Collection[str]) -> Sequence[Step] | None:
        if isinstance(self.machine, StarMachine):
            return search_star(self.machine, to, avoiding)
        return super().search_run(to, avoiding)

    def explain_loop(self, loop: EndlessLoop) -> Problem | None:
        return diagnostics.explain_endless_loop(loop.culprit.node, self.star, self.limits, self.options)

    def explain_unreached(self, proof: Proof) -> Sequence[Problem]:
        if self.flow:
            # The runtime refuses a node that no route leads to, which `invalid-route` reports.
            targets = {target for route in self.flow.routes for target in route.targets}
            return super().explain_unreached(proof._replace(unreached=[id for id in proof.unreached if id in targets]))
        return list(diagnostics.explain_zero_caps(self.star, set(proof.unreached)))

    def explain_unknown(self, proof: Proof) -> Problem:
        if self.unknown_causes:
            return diagnostics.explain_unknown_causes(self.unknown_causes, self.name)
        return super().explain_unknown(proof)
