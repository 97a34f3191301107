"""The wording of findings and edge conditions, built from records and analysis results."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from graphlint.analysis.constraints import UNCONSTRAINED, ConstraintSolver
from graphlint.analysis.system import Transition
from graphlint.analysis.value_types import PYTHON_TYPES, ValueType
from graphlint.model import EndlessLoop, Fix, Problem, Related, Trap, find_reachable, find_sccs
from graphlint.source import format_count, format_list, quote_value
lazy from graphlint.source.editing import replace_value

from ..lowering.output_types import BOUND_KEYS
from ..lowering.symbols import ADD_BRACES_HELP, SymbolTable
from ..model import Diagnostic, Route, Stage, WorkflowDefinition
lazy from .edits import is_editable_string

FIELD_TYPES = tuple(PYTHON_TYPES)
CONSTRAINT_TYPES = {"pattern": "string", **{key: kind for kind, keys in BOUND_KEYS.items() for key in keys}}
RANGE_KEYS = tuple(BOUND_KEYS.values())
_MAX_PAIRWISE_ROUTES = 16  # with more, each route names only the one above it


def matches_field_type(value: Any, kind: str) -> bool:
    return ValueType(kind).accepts_value(value)


def select_problems(diagnostics: Iterable[Diagnostic], rule: str) -> Iterator[Problem]:
    for diagnostic in diagnostics:
        if diagnostic.rule == rule:
            position, fix = diagnostic.site.find_position(), _build_fix(diagnostic)
            yield Problem(position, diagnostic.message, diagnostic.help, diagnostic.level, fix=fix)


def _build_fix(diagnostic: Diagnostic) -> Fix | None:
    template, replacement = diagnostic.site.template, diagnostic.replacement
    if replacement is None or not is_editable_string(template):
        return None
    return Fix(ADD_BRACES_HELP, lambda: [replace_value(template, replacement)], safe=False)


def format_route_conditions(transitions: Sequence[Transition], solver: ConstraintSolver) -> Iterator[str]:
    """Yield for each transition its normalized `when`, and the earlier routes that can match instead of it."""
    for index, transition in enumerate(transitions):
        when = transition.data.when
        text = " ".join((when.text or "").split()) if when else ""
        text = text.replace("{{ ", "{{").replace(" }}", "}}").replace("{{", "{{ ").replace("}}", " }}")
        if len(transitions) > _MAX_PAIRWISE_ROUTES:
            overlapping = [earlier for earlier in transitions[max(index - 1, 0) : index] if not earlier.data.answer]
        else:
            overlapping = [earlier for earlier in transitions[:index] if _can_overlap(earlier, transition, solver)]
        labels = ", ".join(sorted(str(earlier.label) for earlier in overlapping))
        yield f"{text} (after {labels})".strip() if overlapping else text


def _can_overlap(earlier: Transition, later: Transition, solver: ConstraintSolver) -> bool:
    if earlier.data.answer or earlier.data.target == later.data.target:
        return False
    if earlier.guard is None or later.guard is None:
        return earlier.guard is None  # a catch-all is expected to come last
    if earlier.guard.counters or later.guard.counters:
        return True
    path = solver.split_path(UNCONSTRAINED, earlier.guard, {}).get(True)
    return path is not None and True in solver.split_path(path, later.guard, {})


def explain_trap(workflow: WorkflowDefinition, trap: Trap, matched_routes: Collection[Route]) -> Problem | None:
    members = set(trap.nodes)
    routes = [route for stage_id in trap.nodes for route in workflow.stages[stage_id].routes]
    exits = [route for route in routes if route.target not in members]
    if exits and not any(route in matched_routes for route in exits):
        return None  # `dead-route` reports the exit
    back_edge = next((route for route in reversed(routes) if route.target == trap.nodes[0]), routes[-1])
    message = f"a run that reaches {format_list(trap.nodes, 'or')} can never finish, and loops until max_iterations"
    return Problem(back_edge.to, message, "add a route that leaves the loop, above this one", node=trap.nodes[0])


def explain_endless_loop(workflow: WorkflowDefinition, loop: EndlessLoop) -> Problem:
    stage, target = workflow.stages[loop.culprit.node], loop.lasso.loop[0].node
    back_edge = next(route for route in stage.routes if route.target == target)
    message = "with an empty list this loop uses none of max_iterations, so it can run forever"
    help = "put a step in the loop, or add 'context.iteration < N' to this route's condition"
    return Problem(back_edge.to, message, help, node=stage.id)


def explain_unreachable_stages(symbols: SymbolTable) -> Iterator[Problem]:
    """Report only the stages that no written route leads to. `dead-route` reports a route that is never taken."""
    stages, entry = symbols.workflow.stages, symbols.workflow.entry
    if entry is None or any(route.target is None for stage in stages.values() for route in stage.routes):
        return

    def list_successors(stage_id: str) -> list[str]:
        stage = stages[stage_id]
        written_targets = [route["to"].text for route in stage.definition["routes"]]
        related_ids = [*sorted(symbols.writers[stage.name]), *(member.id for member in stage.members)]
        successors = (*symbols.control_flow.successors[stage_id], *written_targets, *related_ids)
        return [successor for successor in successors if successor and successor in stages]

    reached = set(find_reachable([entry], list_successors))
    previous_stages = dict(zip(list(stages)[1:], stages.values(), strict=False))
    file_order = {stage_id: index for index, stage_id in enumerate(stages)}
    for scc in reversed(find_sccs([stage_id for stage_id in stages if stage_id not in reached], list_successors)):
        root = min(scc, key=file_order.__getitem__)
        if root not in reached:
            unreached = find_reachable(
                [root], lambda source: [to for to in list_successors(source) if to not in reached]
            )
            yield _explain_unreachable_stage(symbols, stages[root], len(unreached) - 1, previous_stages.get(root))
            reached.update(unreached)


def _explain_unreachable_stage(
    symbols: SymbolTable, stage: Stage, follower_count: int, previous: Stage | None
) -> Problem:
    message = f"{quote_value(stage.name)} is unreachable"
    if follower_count:
        message += f", with {format_count(follower_count, 'step')} after it"
    help, related = "add a route to it, or remove it", []
    if previous and previous.id in symbols.control_flow.reverse_postorder and not stage.is_group:
        ends_implicitly = previous.kind != "terminate" and not previous.routes[-1].is_explicit
        if ends_implicitly:
            help = f"steps do not run in file order; give {quote_value(previous.name)} a route to it, or remove it"
            related = [Related(previous.definition["name"], "has no routes, so the run ends here")]
    return Problem(stage.definition["name"], message, help, "warning", related=related)
