"""A Conductor workflow as a `Graph`."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from graphlint.analysis.expressions import And, Compare, Constant, CounterRef, contains_node, walk_tree
from graphlint.analysis.queries import Failure
from graphlint.analysis.system import DONE, STEP_ERROR, Block, Transition
from graphlint.model import (
    Assumption,
    Bound,
    Call,
    Edge,
    EndlessLoop,
    File,
    Graph,
    Machine,
    Node,
    Problem,
    Proof,
    Step,
    Trap,
)
from graphlint.source import Place, format_count, quote_value
lazy from graphlint.analysis.relaxation import relax_machine

from . import diagnostics
from .lowering.blocks import LoweredWorkflow
from .machine import ConductorMachine
from .model import (
    CALL_FAILS,
    END,
    ERROR_OUTCOMES,
    MAX_CALL_DEPTH,
    DefaultedString,
    Route,
    Stage,
    SubworkflowCall,
    get_known_string,
    get_run_counter,
    parse_integer,
)
from .parser.expansion import expand_document
from .parser.workflow import parse_workflow
from .proof import subworkflows
from .proof.verdict import analyze_workflow, compute_sufficient_limit, prove_workflow
from .syntax.nodes import Path, format_path
lazy from .diagnostics.loop_bounds import find_unreachable_bounds
lazy from .diagnostics.misplaced_keys import explain_misplaced_keys


class ConductorGraph(Graph):
    noun = "step"

    def __init__(self, file: File) -> None:
        self.document = expand_document(file)
        header = self.document.root["workflow"]
        name = header["name"]
        super().__init__(file, name.text or file.path.stem, name if name.text else header.at_key())
        self.definition = workflow = parse_workflow(file, self.document, self)
        self.partial = workflow.is_partial
        if self.schema_violations:
            explain_misplaced_keys(workflow, self)
        if workflow.unsupported:
            self.unknown_reason = "it uses a construct that this version of graphlint does not know"
        self.lowered = LoweredWorkflow(workflow, subworkflows.collect_external_facts(file, workflow))
        self.analysis = analyze_workflow(self.lowered)
        self.solver = self.lowered.compiler.solver
        self._edge_indices: dict[Transition | Block, list[int]] = {}
        self._add_limit()
        for stage in workflow.stages.values():
            self._add_node(stage)
            self._add_edges(stage)
        if any(edge.target == END for edge in self.edges):
            self.nodes.append(Node(END, self.place, implicit=True))
        for call in workflow.calls:
            self._add_call(call)
        self._add_type_assumptions()

    def _add_assumption(self, message: str, position: Place) -> None:
        self.assumptions.append(Assumption(message, position))

    def _add_limit(self) -> None:
        workflow, limit = self.definition, self.definition.limit_value
        text = f"max_iterations: {workflow.limit}"
        if not limit.exists:
            text += " (the default)"
        self.bounds.append(Bound("", None, None, workflow.limit, limit if limit.exists else self.place, text))
        self.assumptions.append(Assumption("no operator raises the limit or interrupts the run", self.bounds[0].place))
        if not workflow.is_limit_known:
            self._add_assumption("the limit could not be read, so it is the highest that the runtime accepts", limit)
        elif isinstance(limit.value, DefaultedString):
            self._add_assumption("the environment does not override the default of the limit", limit)
        if (max_tokens := workflow.header["context"]["max_tokens"]).value is not None:
            self._add_assumption("trimming the context removes no output that a template reads", max_tokens)

    def _add_node(self, stage: Stage) -> None:
        definition, gate, summary = stage.definition, None, stage.kind
        if self.lowered.blocks[stage.id].is_gate:
            gate = Assumption(f"gate: a person answers {quote_value(stage.name)} ({stage.kind})", definition["type"])
        if stage.kind == "parallel":
            summary += f", {format_count(len(stage.members), 'member')}"
        elif stage.kind in ("terminate", "for_each"):
            summary += f", {definition['status' if stage.kind == 'terminate' else 'source'].text}"
        group = self.definition.parallel_groups.get(stage.id)
        group_id, model = group.id if group else None, self._get_model(stage)
        self.nodes.append(Node(stage.id, definition["name"], gate, summary=summary, group=group_id, model=model))
        if stage.kind == "for_each":
            body = stage.members[0]
            model = self._get_model(body)
            self.nodes.append(
                Node(stage.body_id, body.definition["name"], summary=body.kind, group=stage.id, model=model)
            )
        if stage in self.lowered.assumed_lengths:
            item_count = format_count(self.lowered.assumed_lengths[stage], "item")
            message = f"the list of {quote_value(stage.name)} has at most {item_count} (--list-length)"
            self._add_assumption(message, definition["source"])

    def _get_model(self, step: Stage) -> str | None:
        model = step.definition["model"]
        if model.value is None:
            model = self.definition.header["runtime"]["default_model"]
        name = get_known_string(model)
        return str(name) if step.kind == "agent" and name and "{" not in name else None

    def _add_edge(self, owner: Transition | Block, edge: Edge) -> None:
        self._edge_indices.setdefault(owner, []).append(len(self.edges))
        self.edges.append(edge)

    def _add_edges(self, stage: Stage) -> None:
        block = self.lowered.blocks[stage.id]
        for member in stage.definition["agents"].list_strings() if stage.kind == "parallel" else ():
            if member.value in self.definition.stages:
                self._add_edge(block, Edge(stage.id, member.value, member, kind="dependency"))
        conditions = diagnostics.format_route_conditions(block.transitions, self.solver)
        for transition, condition in zip(block.transitions, conditions, strict=True):
            route: Route = transition.data
            if route.is_explicit and route.target:
                self._add_edge(transition, Edge(stage.id, route.target, route.to, route.label, condition=condition))
            self._add_bounds(stage, transition)
            for value in (route.when, route.to):
                if value and isinstance(value.value, DefaultedString):
                    self._add_assumption("the environment does not override the defaults in this route", value)

    def _add_bounds(self, stage: Stage, transition: Transition) -> None:
        route: Route = transition.data
        if route.max_uses is not None and route.comment:
            text = f"{route.counter}: {route.comment.text}"
            self.bounds.append(Bound(stage.id, route.label, route.counter, route.max_uses, route.comment, text))
        is_cyclic = stage.id in self.lowered.symbols.control_flow.cyclic_locations
        if route.when and is_cyclic and (limits := list(_find_counter_limits(transition))):
            counter, limit = _find_target_bound(transition) or (None, max(limits))
            self.bounds.append(Bound(stage.id, route.label, counter, limit, route.when, route.when.value.strip()))

    def _add_call(self, call: SubworkflowCall) -> None:
        reference = call.step.definition["workflow"]
        if call.is_missing:
            help = "correct the path, which is relative to this file"
            self.refer(call.name, reference, (), "workflow file", refused=False, effect="so the step fails", help=help)
        elif call.file is None:
            message = f"{quote_value(call.name)} {call.unread_reason}, so it was not read and is assumed to terminate"
            self._add_assumption(message, reference)
        call_count = max(1, self.lowered.get_max_item_count(call.stage))
        max_depth = min(parse_integer(call.step.definition["max_depth"]) or MAX_CALL_DEPTH, MAX_CALL_DEPTH)
        figures = subworkflows.specialize_call(self.lowered, call)
        self.calls.append(Call(call.stage.id, call.name, reference, call.file, call_count, max_depth, figures))

    def _add_type_assumptions(self) -> None:
        first_uses: dict[Path, Place] = {}
        for transition, paths in self.lowered.assumed_booleans.items():
            for path in paths:
                first_uses.setdefault(path, transition.data.when)
        for path, when in first_uses.items():
            message = f"{quote_value(format_path(path))} is not null or an empty list, which would count as true here"
            self._add_assumption(message, when)
        for path, variable in self.lowered.compiler.variables_by_path.items():
            if len(path) == 3 and path[:2] == ("workflow", "input") and (kind := variable.value_type.kind):
                message = (
                    f"the input {quote_value(path[2])} is of type {quote_value(kind)}, which the runtime does not check"
                )
                self._add_assumption(message, self.definition.header["input"][path[2]]["type"])

    def get_problems(self, rule: str) -> Iterator[Problem]:
        """Return the problems of `rule` that were found while templates and conditions were compiled."""
        return diagnostics.select_problems(self.lowered.diagnostics, rule)

    def is_callee_refused(self, callee: File) -> bool:
        return subworkflows.get_summary(callee).workflow is None

    def is_called_by(self, caller: File) -> bool:
        return self.file in subworkflows.get_transitive_callees(caller)

    @cached_property
    def failures(self) -> list[Failure]:
        """The edges on which a run ends in an error, in order of cost."""
        failures = self.analysis.iter_failures() if self.analysis else ()
        return [failure for failure in failures if failure.branch.outcome in ERROR_OUTCOMES]

    @cached_property
    def matched_routes(self) -> set[Route]:
        return {transition.data for transition in self.analysis.matched_transitions} if self.analysis else set()

    @cached_property
    def unreachable_bounds(self) -> Mapping[str, Problem]:
        """By stage id. Each also explains the unbounded loop and the dead routes at its stage."""
        if self.analysis is None or not self.lowered.count_tests:
            return {}
        return find_unreachable_bounds(self.lowered, self.analysis.recovered_graph)

    @property
    def sufficient_limit(self) -> int | None:
        return compute_sufficient_limit(self.analysis) if self.analysis else None

    @cached_property
    def _own_proof(self) -> Proof | None:
        return prove_workflow(self.lowered, self.analysis) if self.analysis else None

    def build_machine(self) -> ConductorMachine | None:
        return ConductorMachine(self.lowered, self.analysis, self._edge_indices) if self.analysis else None

    def build_relaxed_machine(self, nodes: Collection[str], bounds: Sequence[Bound]) -> Machine[Any] | None:
        if self.analysis is None or not isinstance(self.machine, ConductorMachine):
            return None
        return relax_machine(self.machine, self.analysis.can_reach_limit, self.analysis.state_graph.is_complete)

    def closed_form(self) -> Proof | None:
        if self.analysis is None or self._own_proof is None:
            return None
        proof = self._own_proof._replace(traps=self.analysis.find_traps())
        for call in self.definition.calls:
            if name := subworkflows.find_oversized_argument(self.lowered, call):
                guess = (
                    f"that list-length holds in {quote_value(call.name)}, although {quote_value(name)} can be longer"
                )
                return proof._replace(guess=proof.guess or guess)
        return proof

    def search_run(self, to: str, avoiding: Collection[str]) -> Sequence[Step] | None:
        """A member of a parallel group, or the body of a for-each, stands for its group."""
        groups = {stage.body_id: stage.id for stage in self.definition.stages.values() if stage.body_id}
        target, avoided_ids = None if to == END else groups.get(to, to), [groups.get(node, node) for node in avoiding]
        return self.analysis.find_run(target, avoided_ids) if self.analysis else None

    def steps_with_calls(self, launched: Mapping[str, int]) -> tuple[int, bool] | None:
        if self.analysis is None or self._own_proof is None:
            return None
        steps_per_call = {call.node: launched.get(call.node, 0) // call.times for call in self.calls}
        return subworkflows.compute_total_steps(self.definition, self.analysis, self._own_proof, steps_per_call)

    def get_failure_move(self, call: Call, outcome: str) -> str | None:
        stage = self.definition.stages[call.node]
        if outcome == DONE or stage.continues_on_error:
            return None
        return CALL_FAILS if self.lowered.facts.call_failures.get(stage) else STEP_ERROR

    def explain_loop(self, loop: EndlessLoop) -> Problem | None:
        return diagnostics.explain_endless_loop(self.definition, loop)

    def explain_unreached(self, proof: Proof) -> Sequence[Problem]:
        return list(diagnostics.explain_unreachable_stages(self.lowered.symbols))

    def explain_trap(self, trap: Trap, proof: Proof) -> Problem | None:
        return diagnostics.explain_trap(self.definition, trap, self.matched_routes)

    def list_unknown_causes(self, proof: Proof) -> Sequence[Problem]:
        return [*self.definition.unsupported, *self.definition.unknown_settings] or super().list_unknown_causes(proof)


def _find_counter_limits(transition: Transition) -> Iterator[int]:
    """Yield the numbers that the guard of `transition` compares a counter with."""
    for node in walk_tree(transition.guard.expression) if transition.guard else ():
        if isinstance(node, Compare) and contains_node(node, CounterRef):
            constants = (operand.value for operand in node.operands if isinstance(operand, Constant))
            yield from (int(value) for value in constants if type(value) in (int, float) and abs(value) < math.inf)


def _find_target_bound(transition: Transition) -> tuple[str, int] | None:
    """Return the run counter of the target and its limit, if the guard of `transition` is false at that limit."""
    counter = get_run_counter(str(transition.target))
    conjuncts = [transition.guard.expression] if transition.guard else []
    for node in conjuncts:
        match node:
            case And():
                conjuncts += node.operands
            case Compare(CounterRef(name), Constant(int(limit)), "<") if name == counter:
                return counter, limit
    return None
