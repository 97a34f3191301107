"""Loop bounds that are never reached, and bounds after which a run continues as if its check had passed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from graphlint.analysis.constraints import UNCONSTRAINED, ConstraintSolver, PathCondition
from graphlint.analysis.evaluation import Environment
from graphlint.analysis.expressions import Constant, CounterRef, walk_tree
from graphlint.analysis.state_graph import StateEdge, StateGraph
from graphlint.analysis.system import Transition
from graphlint.model import Problem, Related
from graphlint.source import Place, quote_value

from ..lowering.blocks import LoweredWorkflow
from ..lowering.condition_checks import CountTest
from ..model import END, Route, Stage
from ..syntax.jinja import parse_template
from ..syntax.nodes import IsTest, ParseError, Path, PathRead, format_path
from .fixes import FAILING_EXIT, FailingExitFixes, format_run_count


def find_unreachable_bounds(lowered: LoweredWorkflow, states: StateGraph) -> dict[str, Problem]:
    """Return, by stage id, a test of a count that has one result in every state of a loop with no other bound."""
    if not lowered.count_tests or not states.is_complete or lowered.workflow.is_partial:
        return {}
    looping_stages = {states.get_location(index) for scc in states.cyclic_sccs for index in scc}
    counters_by_stage = _collect_counters(states)
    problems: dict[str, Problem] = {}
    for stage_id in filter(looping_stages.__contains__, lowered.blocks):
        for transition in lowered.blocks[stage_id].transitions:
            for test in lowered.count_tests.get(transition, ()):
                is_reported = transition.has_invalid_guard or _has_diagnostic(lowered, test)
                if not is_reported and _is_constant(test, counters_by_stage.get(stage_id, ())):
                    problems.setdefault(stage_id, _explain_unreachable_bound(lowered, transition.data, test, stage_id))
    return problems


def _has_diagnostic(lowered: LoweredWorkflow, test: CountTest) -> bool:
    counter_value = lowered.workflow.stages[test.stage_name].get_set_value(test.path[2:])
    return counter_value.path in lowered.defective_paths


def _collect_counters(states: StateGraph) -> dict[object, list[Environment]]:
    """Return, by stage id, the distinct counters with which its routes are evaluated, in order of cost."""
    first_edges: dict[tuple[object, int], StateEdge] = {}
    for index in states.explored:
        state = states.states[index]
        key = state.location, states.generator.mask_counters(state)
        if key not in first_edges and (
            edge := next((edge for edge in states.edges[index] if edge.branch.updates), None)
        ):
            first_edges[key] = edge
    counters_by_stage: dict[object, list[Environment]] = {}
    for (stage_id, _), edge in first_edges.items():
        counters_by_stage.setdefault(stage_id, []).append(states.get_guard_environment(edge))
    return counters_by_stage


def _is_constant(test: CountTest, environments: Sequence[Environment]) -> bool:
    if isinstance(test.value, Constant):
        return True
    condition = test.condition
    results = {
        condition.evaluate({key: counters.get(key, 0) for key in condition.history_keys})
        for counters in environments
        if not condition.variables
    }
    return len(results) == 1


def _explain_unreachable_bound(lowered: LoweredWorkflow, route: Route, test: CountTest, stage_id: str) -> Problem:
    position, step = route.definition["when"], lowered.workflow.stages[test.stage_name]
    message = "this bound is never reached, so it does not end the loop: "
    if not test.path:
        message += f"the loop does not run {quote_value(step.name)} often enough"
        return Problem(position, message, f'count a step of this loop, as in "{format_run_count(stage_id)}"')
    path = format_path(test.path)
    if isinstance(test.value, Constant):
        message += f"{quote_value(path)} is always {test.value.value}"
        help = f"increment its own previous value: '{{{{ {path} + 1 if {step.name} is defined else 1 }}}}'"
    else:
        message += f"no value of {quote_value(path)} changes the result of the comparison"
        help = "increment the counter in each iteration, and compare it with '<'"
    return Problem(position, message, help, related=[Related(step.get_set_value(test.path[2:]), "the counter")])


class _Exhaustion(NamedTuple):
    stage: Stage
    retry: Transition
    exit: Transition  # takes the replies of `retry` at the bound
    passing: list[Transition]  # the other ways out, which do not depend on the bound
    can_fail: bool  # at the bound, a further condition sends some replies to a failing end


def find_successful_exhaustions(
    lowered: LoweredWorkflow, states: StateGraph, fixes: FailingExitFixes
) -> Iterator[Problem]:
    retry_stages = [stage for stage in lowered.workflow.stages.values() if _has_counted_route(lowered, stage)]
    counters_by_stage = _collect_counters(states) if retry_stages else {}
    for stage in retry_stages:
        if environments := counters_by_stage.get(stage.id):
            exhaustions = _find_exhaustions(lowered, states.generator.solver, stage, environments)
            problems = (_explain_exhaustion(lowered, exhaustion, fixes) for exhaustion in exhaustions)
            if problem := next(filter(None, problems), None):
                yield problem


def _collect_compared_counters(transition: Transition) -> set[str]:
    """Return the counters that the guard of `transition` compares. A test that a step has run is no bound."""
    nodes = walk_tree(transition.guard.expression) if transition.guard else ()
    return {node.counter for node in nodes if type(node) is CounterRef}


def _has_counted_route(lowered: LoweredWorkflow, stage: Stage) -> bool:
    transitions = lowered.blocks[stage.id].transitions
    if stage.id not in lowered.symbols.control_flow.cyclic_locations:
        return False
    has_counter = any(map(_collect_compared_counters, transitions))
    return has_counter and not any(transition.has_invalid_guard for transition in transitions)


def _select_transitions(
    solver: ConstraintSolver, transitions: Sequence[Transition], path: PathCondition, counters: Environment
) -> Mapping[Transition, PathCondition]:
    """Return the transitions that can match first under `path` and `counters`, with the replies that select each."""
    selected = {}
    for transition in transitions:
        split = solver.split_path(path, transition.guard, counters) if transition.guard else {True: path}
        if True in split:
            selected[transition] = split[True]
        if False not in split:
            break
        path = split[False]
    return selected


def _find_exhaustions(
    lowered: LoweredWorkflow, solver: ConstraintSolver, stage: Stage, environments: Sequence[Environment]
) -> Iterator[_Exhaustion]:
    """Compare the routes that a reply selects at the first arrival with those that it selects at the bound."""
    transitions, scc_index = lowered.blocks[stage.id].transitions, lowered.symbols.control_flow.scc_index
    bound_counters = set[str]().union(*(_collect_compared_counters(item) for item in transitions))
    final_counters = {counter: max(counters.get(counter, 0) for counters in environments) for counter in bound_counters}
    exits_by_retry = {}
    first_transitions = _select_transitions(solver, transitions, UNCONSTRAINED, environments[0])
    for transition, path in first_transitions.items():
        if transition.target and scc_index[str(transition.target)] == scc_index[stage.id]:
            exits = _select_transitions(solver, transitions, path, {**environments[0], **final_counters})
            if transition not in exits:
                exits_by_retry[transition] = exits
    passing = [transition for transition in first_transitions if transition not in exits_by_retry]
    if not passing and stage.kind == "set":
        # The check is in the step before the counter.
        sources = lowered.symbols.control_flow.predecessors[stage.id]
        passing = [item for source in sources for item in lowered.blocks[source].transitions if item.target != stage.id]
    passing = [transition for transition in passing if not _is_failing_end(lowered, transition.data)]
    for retry, exits in exits_by_retry.items() if passing else ():
        can_fail = any(_is_failing_end(lowered, exit.data) for exit in exits) and not any(
            _is_failing_end(lowered, transition.data) for transition in first_transitions
        )
        yield from (_Exhaustion(stage, retry, exit, passing, can_fail) for exit in exits if exit.data.is_list_item)


def _is_failing_end(lowered: LoweredWorkflow, route: Route) -> bool:
    target = lowered.workflow.stages.get(route.target or "")
    return target is not None and target.is_failing_end


def _explain_exhaustion(lowered: LoweredWorkflow, exhaustion: _Exhaustion, fixes: FailingExitFixes) -> Problem | None:
    stage, retry, exit, passing, can_fail = exhaustion
    route: Route = exit.data
    target = lowered.workflow.stages.get(route.target or "")
    ends_successfully = route.target == END or bool(target and target.kind == "terminate" and not target.is_failing_end)
    # Where the other routes lead to several steps, it is not known which of them follows a pass.
    is_shared_target = all(transition.data.target == route.target for transition in passing)
    if not ends_successfully and (not is_shared_target or target is None or target.is_interactive):
        return None
    message = f"when the retries of {quote_value(retry.data.target)} are exhausted, the run "
    if ends_successfully:
        message += "still ends successfully"
    else:
        message += f"continues to {quote_value(route.target)} as if {quote_value(stage.name)} had passed"
    if exit in passing:
        help, fix = f"above this route, send the replies that still fail to {FAILING_EXIT}, or to a human gate", None
    else:
        # Redirecting the only route to a step would leave that step unreachable.
        help = f"route to {FAILING_EXIT}, or to a human gate"
        fix = fixes.redirect_route(stage, route) if is_shared_target or route.target == END else None
    is_warning = ends_successfully and not can_fail and not _is_reported_in_result(lowered, exhaustion)
    related = [Related(retry.data.to, "the retry")]
    return Problem(route.to, message, help, None if is_warning else "note", related=related, fix=fix)


def _is_reported_in_result(lowered: LoweredWorkflow, exhaustion: _Exhaustion) -> bool:
    """Return whether the result of the run lets its caller distinguish an exhausted run from one that passed."""
    route, workflow = exhaustion.exit.data, lowered.workflow
    target = workflow.stages.get(route.target)
    results = [route.definition["output"], *([target.definition["output_template"]] if target else [])]
    own_result = next((result for result in results if result.value), None)
    is_own_exit = exhaustion.exit not in exhaustion.passing
    if (
        is_own_exit
        and own_result is not None
        and all(item.target is None or item.target != route.target for item in exhaustion.passing)
    ):
        return True
    guards = filter(None, (transition.guard for transition in (exhaustion.retry, *exhaustion.passing)))
    paths = {lowered.compiler.variables[index].path for guard in guards for index in guard.variables}
    read_paths = set(
        _iter_result_paths(workflow.root["output"] if own_result is None else own_result, exhaustion.stage)
    )
    return any(path[:length] in read_paths for path in paths if path for length in range(1, len(path) + 1))


def _iter_result_paths(result: Place, stage: Stage) -> Iterator[Path]:
    """Yield the paths whose values the templates of `result` use. `output` names the output of `stage`."""
    for _, template in result.entries():
        try:
            root = parse_template(template.text or "")
        except ParseError:
            continue
        presence_tests = {node.arguments[0] for node in walk_tree(root) if isinstance(node, IsTest)}
        for node in walk_tree(root):
            if isinstance(node, PathRead) and (node not in presence_tests or len(node.path) > 2):
                yield (stage.name, *node.path) if node.path[0] == "output" else node.path
