"""A plan of any file form as a `Graph`."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from graphlint.model import Assumption, Bound, Edge, File, Graph, Node, Proof, Reading, Scope, Step

from .diagnostics import register_bpmn, register_catalog, register_catalog_plan, register_json_plan, register_skill
from .machine import REJECTED, PlanMachine, ReducedPlanMachine
from .model import JsonPlan, Plan, Schedule, build_schedule
from .proof import find_run, prove_plan
lazy from .parser.bpmn import parse_bpmn
lazy from .parser.catalog import parse_catalog
lazy from .parser.json_plan import parse_json_plan
lazy from .parser.skill import parse_skill


class PlanGraph[P: Plan](Graph):
    noun = "step"
    machine: PlanMachine | None

    def __init__(self, file: File, plan: P, register_checks: Callable[[Scope, P], None]) -> None:
        super().__init__(file, plan.name, plan.place)
        self.plan = plan
        self.steps = plan.steps
        self.details = plan.details
        register_checks(self, plan)
        for step in plan.steps:
            self.nodes.append(Node(step.id, step.place, step.gate, summary=step.summary, model=step.model))
            places = {link.id: link.place for link in step.dependencies}
            self.edges += [Edge(source, step.id, place, None, "dependency") for source, place in places.items()]
            if step.gate and step.on_reject:
                self.edges.append(Edge(step.id, step.on_reject.id, step.on_reject.place, REJECTED))
        if gate := plan.first_gate:
            self.assumptions.append(Assumption("a pending gate is eventually answered", gate.place))
        self.assumptions += plan.assumptions
        if isinstance(plan, JsonPlan) and plan.max_retries:
            description = f"max_retries is {plan.max_retries}, in the parallel engine"
            self.bounds.append(Bound("", None, None, plan.max_retries, plan.max_retries_place, description))

    @cached_property
    def schedule(self) -> Schedule | None:
        return build_schedule(self.steps)

    def build_machine(self) -> PlanMachine | None:
        return PlanMachine(self.schedule, self.edges, self.plan.tasks_overlap_gates) if self.schedule else None

    def build_relaxed_machine(self, nodes: Collection[str], bounds: Sequence[Bound]) -> PlanMachine | None:
        if self.schedule is None:
            return None
        return ReducedPlanMachine(self.schedule, self.edges, self.plan.tasks_overlap_gates, nodes)

    def closed_form(self) -> Proof:
        assert self.machine is not None
        return prove_plan(self.plan, self.machine)

    def search_run(self, to: str, avoiding: Collection[str]) -> Sequence[Step] | None:
        assert self.machine is not None
        return find_run(self.machine, to, avoiding)


def read_graphs(file: File, kind: str) -> Reading:
    """Read `file`, whose form is `kind`: "skill", "plan", "bpmn" or "catalog"."""
    if kind == "skill":
        return Reading(file, None, [PlanGraph(file, parse_skill(file), register_skill)])
    if kind == "plan":
        return Reading(file, None, [PlanGraph(file, parse_json_plan(file), register_json_plan)])
    if kind == "bpmn":
        return Reading(file, None, [PlanGraph(file, parse_bpmn(file), register_bpmn)])
    root = file.document.root
    plans = parse_catalog(root)
    reading = Reading(file, root, [PlanGraph(file, plan, register_catalog_plan) for plan in plans])
    register_catalog(reading, root, plans)
    return reading
