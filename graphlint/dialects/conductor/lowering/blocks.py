"""One block for each stage: what can fail in it, what it writes, and which guards choose its route."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from graphlint.analysis.constraints import Condition
from graphlint.analysis.expressions import FunctionCall
from graphlint.analysis.system import (
    CONDITION_ERROR,
    DONE,
    FAILED,
    STEP_ERROR,
    Assertion,
    Block,
    CallFailure,
    Effect,
    Havoc,
    Increment,
    Transition,
    TransitionSystem,
    UseLimit,
)
from graphlint.source import Place

from ..model import END, ITERATION, OUTPUT_ERROR, EarlyRead, Route, Stage, WorkflowDefinition, get_run_counter
from ..syntax.nodes import Path
from .assertions import TemplateChecker
from .condition_checks import CountTest
from .invariants import build_item_conditions, build_postconditions, find_max_compared_length
from .list_lengths import LengthRange, ListLengths
from .set_values import PREVIOUS_VALUE, InliningCompiler
from .symbols import RenderContext, SymbolTable

DEFAULT_LIST_LENGTH = 10
_MAX_CONSTRAINED_LENGTH = 64  # above this, an item count is not related to the conditions on the list
_TEMPLATE_KEYS = {
    "agent": ("prompt", "system_prompt", "model", "working_dir"),
    "script": ("command", "args", "stdin", "working_dir"),
    "set": ("value", "values"),
    "wait": ("duration", "reason"),
    "workflow": ("input_mapping",),
    "mcp": ("arguments",),
    "terminate": ("reason",),
    "human_gate": ("prompt",),
    "questions": ("prompt",),
}


class ExternalFacts(NamedTuple):
    """What is known about a workflow from outside its file."""

    list_length: int | None = None  # the `list-length` option
    result_keys: Mapping[Stage, Collection[str] | None] = frozendict()  # by calling step
    call_failures: Mapping[Stage, CallFailure | None] = frozendict()  # by calling stage
    input_lengths: Mapping[str, LengthRange] = frozendict()


class LoweredWorkflow:
    """A location is a stage id, `Transition.data` is a `Route`, and `Assertion.data` is the failing read or None."""

    def __init__(self, workflow: WorkflowDefinition, facts: ExternalFacts) -> None:
        self.workflow = workflow
        self.symbols = SymbolTable(workflow, facts.result_keys)
        self.compiler = InliningCompiler(self.symbols)
        self.list_lengths = ListLengths(self.symbols, facts.input_lengths)
        self.assumed_booleans: dict[Transition, tuple[Path, ...]] = {}
        self.count_tests: dict[Transition, Sequence[CountTest]] = {}
        self.assumed_lengths: dict[Stage, int] = {}  # the for-each groups whose maximum length is not proven
        self.empty_source_tests: dict[Stage, Condition] = {}  # of `questions` steps
        self.facts = facts
        self._checker = TemplateChecker(self.compiler)
        self._base_effects: dict[Stage, Effect] = {}
        stages = workflow.stages.values()
        self.blocks = {stage.id: self._build_block(stage) for stage in stages}
        # Invariants and updates depend on the variables that every condition reads, so they come last.
        for stage in stages:
            self._base_effects[stage].postconditions = build_postconditions(self.compiler, stage)
        self._add_updates()
        for stage in stages:
            if stage.kind == "for_each":
                self.blocks[stage.id].effects = self._build_item_effects(stage)
        self.diagnostics = list(self._checker.diagnostics.values())
        self.defective_paths = {diagnostic.site.template.path for diagnostic in self.diagnostics}
        self.input_templates = list(self._checker.input_templates.values())

    def build_system(self, entry: str) -> TransitionSystem:
        counters = [ITERATION, *(name for name in self.compiler.counter_caps if not name.startswith(PREVIOUS_VALUE))]
        return TransitionSystem(
            entry, dict(self.blocks.items()), self.compiler, self.workflow.limit, "max_iterations", (), counters
        )

    def is_length_guessed(self, group: Stage) -> bool:
        return group in self.assumed_lengths and self.facts.list_length is None

    def get_max_item_count(self, stage: Stage) -> int:
        return max(effect.item_count for effect in self.blocks[stage.id].effects)

    def _add_updates(self) -> None:
        havocs: dict[str, list[Havoc]] = {}
        for path, variable in self.compiler.variables_by_path.items():
            havocs.setdefault(path[0], []).append(Havoc(variable.index))
        for stage, effect in self._base_effects.items():
            effect.updates = [*havocs.get(stage.name, ()), Increment(ITERATION), Increment(get_run_counter(stage.name))]

    def _build_block(self, stage: Stage) -> Block:
        cost, context = max(len(stage.members), 1), RenderContext(stage)
        effect = self._base_effects[stage] = Effect(cost=cost, call_failure=self.facts.call_failures.get(stage))
        block = Block(stage.id, effects=[effect], required_steps=cost, default_label="items")
        block.is_exhaustive = stage.kind == "human_gate"
        assertions = []
        if stage.kind == "for_each":
            local_names = (stage.definition["as"].text or "", "_index", "_key")
            effect.assertions = self._check_step(stage.members[0], RenderContext(stage, local_names=local_names))
        elif stage.kind == "parallel":
            block.members = tuple(member.id for member in stage.members)
            member_assertions = (item for member in stage.members for item in self._check_step(member, context))
            assertions = [item._replace(is_fatal=not stage.continues_on_error) for item in member_assertions]
        elif self._can_run_alone(stage):
            assertions = self._check_step(stage, context)
        if stage.kind in ("for_each", "questions"):
            assertions += self._checker.check_source(context)
        if stage.kind == "questions" and stage.definition["source"].exists:
            assertions += self._track_empty_source(stage)
            lengths = self.list_lengths.bound_path(stage.source_path)
            block.is_gate = lengths is not None and lengths.minimum > 0
        else:
            block.is_gate = stage.is_interactive
        block.assertions = assertions
        block.transitions = [self._build_transition(stage, route) for route in stage.routes]
        return block

    def _track_empty_source(self, step: Stage) -> list[Assertion]:
        """Return an assertion that is never checked, and only keeps the length of the source live up to `step`."""
        if self.symbols.get_type(step.source_path).kind != "array":
            return []
        length = self.compiler.abstract_node(FunctionCall(self.compiler.declare_field(step.source_path), "length"))
        is_empty = self.empty_source_tests[step] = self.compiler.build_comparison(length, "==", 0)
        return [Assertion(is_empty, "the list of questions is empty", is_reported=True, is_fatal=False)]

    def _can_run_alone(self, stage: Stage) -> bool:
        return stage.id not in self.workflow.parallel_groups or stage.id in self.symbols.control_flow.reverse_postorder

    def _check_step(self, step: Stage, context: RenderContext) -> list[Assertion]:
        definition = step.definition
        if not isinstance(definition.value, dict):
            return []
        templates = [definition[key] for key in _TEMPLATE_KEYS.get(step.kind, ()) if key in definition.value]
        if step.kind == "questions":
            templates += [question[key] for question in definition["questions"] for key in ("text", "hint", "choices")]
        items = definition["input"].list_strings()
        assertions = [assertion for item in items for assertion in self._checker.check_input_item(item, context)]
        required_stages = {assertion.data.stage_name for assertion in assertions if assertion.data}
        # The context mode does not restrict the prompts of gates and questions.
        for assertion in self._check_templates(
            templates, context if step.is_interactive else context._replace(step=step)
        ):
            is_duplicate = isinstance(assertion.data, EarlyRead) and assertion.data.stage_name in required_stages
            assertions.append(assertion._replace(is_reported=True) if is_duplicate else assertion)
        return assertions

    def _check_templates(self, values: Iterable[Place], context: RenderContext) -> list[Assertion]:
        templates = (template for value in values if value.value for template in _iter_strings(value))
        return [assertion for template in templates for assertion in self._checker.check_template(template, context)]

    def _build_transition(self, stage: Stage, route: Route) -> Transition:
        context = RenderContext(stage, has_finished=True, is_routing=True)
        transition = Transition(None, route.label, order=self._get_route_order(stage, route), data=route)
        if route.target is None:
            transition.outcome = STEP_ERROR
        elif route.target == END:
            transition.outcome = FAILED if stage.is_failing_end else DONE
        else:
            transition.target = route.target
        if route.max_uses is not None:
            transition.use_limit = UseLimit(route.counter, route.max_uses)
        if route.answer:
            key, value = route.answer
            answer = self.compiler.declare_field((*self.symbols.get_output_path(stage), key))
            transition.guard = self.compiler.build_comparison(answer, "==", value)
        elif route.when:
            guard = self._checker.check_guard(route.when, context)
            transition.guard, transition.has_invalid_guard = guard.condition, guard.is_invalid
            transition.guard_assertions = _set_outcome(guard.assertions, CONDITION_ERROR)
            if guard.count_tests:
                self.count_tests[transition] = guard.count_tests
            if guard.assumed_booleans:
                self.assumed_booleans[transition] = guard.assumed_booleans
        transition.assertions = self._check_route_outputs(route, context)
        return transition

    def _check_route_outputs(self, route: Route, context: RenderContext) -> list[Assertion]:
        stage, assertions = context.stage, list[Assertion]()
        if route.is_list_item:
            assertions += _set_outcome(self._check_templates([route.definition["output"]], context), CONDITION_ERROR)
        if route.target == END and self._can_run_alone(stage):
            result = stage.definition["output_template"]
            if stage.kind != "terminate" or result.value is None:
                result = self.workflow.root["output"]
            assertions += _set_outcome(
                self._check_templates([result], context._replace(is_routing=False)), OUTPUT_ERROR
            )
        return assertions

    def _get_route_order(self, stage: Stage, route: Route) -> int:
        """Order moves so that the first makes progress: forward before backward, success before giving up."""
        if stage.kind == "human_gate":
            return 0
        target = self.workflow.stages.get(route.target or "")
        gives_up = route.answer is not None or (target is not None and target.is_failing_end)
        return 2 * self.symbols.control_flow.is_back_edge(stage.id, route.target) + gives_up

    def _build_item_effects(self, group: Stage) -> list[Effect]:
        """Return one effect for each possible item count of the for-each `group`, with one item first."""
        list_length = self.facts.list_length or DEFAULT_LIST_LENGTH
        max_constrained = max(list_length, _MAX_CONSTRAINED_LENGTH)
        if lengths := self.list_lengths.bound_path(group.source_path):
            min_count, max_count = min(lengths), lengths.maximum
            is_constrained = max_count <= max_constrained
        else:
            min_count, max_count = 0, max(list_length, self.list_lengths.guess_max_length(group.source_path))
            compared_length = find_max_compared_length(self.compiler, group)
            is_constrained = max(max_count, compared_length) <= max_constrained
            if is_constrained:
                max_count = max(max_count, compared_length)
            self.assumed_lengths[group] = max_count
        # Every count at or above the step limit exhausts it, so `max_count` represents all of them.
        stop = max_count if is_constrained else min(max_count, self.workflow.limit)
        counts = sorted([*range(min_count, stop), max_count], key=lambda count: count != 1)
        return [self.build_item_effect(group, count, is_constrained or count == 0) for count in counts]

    def build_item_effect(self, group: Stage, item_count: int, is_constrained: bool = False) -> Effect:
        label = None if item_count == 1 else str(item_count)
        effect = replace(self._base_effects[group], cost=item_count, item_count=item_count, label=label)
        if is_constrained:
            effect.preconditions, effect.postconditions = build_item_conditions(self.compiler, group, item_count)
        if item_count == 0:
            effect.assertions, effect.call_failure = (), None
        return effect


def _iter_strings(value: Place) -> Iterator[Place]:
    if value.text:
        yield value
        return
    for child in (*value, *(child for _, child in value.entries())):
        yield from _iter_strings(child)


def _set_outcome(assertions: Iterable[Assertion], outcome: str) -> list[Assertion]:
    return [assertion._replace(outcome=outcome) for assertion in assertions]
