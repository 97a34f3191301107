"""Routes that are never taken, or never read."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from graphlint import Problem, Related, rule
from graphlint.analysis.queries import UNCONSTRAINED, AbstractState, StateGraph, Transition
from graphlint.dialects.conductor.graph import ConductorGraph
from graphlint.dialects.conductor.model import END, ITERATION, Route, Stage
from graphlint.source import Place, quote_value

_MAX_PROBED_STATES = 50
_REDUNDANT_ROUTE_HELP = "keep it as a fallback, or remove it"


class _DeadRoute(NamedTuple):
    stage: Stage
    transition: Transition
    state_graph: StateGraph
    states: list[AbstractState]  # every state at `stage`; empty if they are not known
    iteration_test: Route | None  # the test of `context.iteration` that makes it dead
    catch_all: Route | None  # the earlier route that always matches


def _find_dead_routes(graph: ConductorGraph) -> Iterator[_DeadRoute]:
    if graph.analysis is None:
        return
    state_graph = graph.analysis.recovered_graph
    states_by_stage: dict[object, list[AbstractState]] = {}
    for state in state_graph.states if state_graph.is_complete and not graph.partial else ():
        states_by_stage.setdefault(state.location, []).append(state)
    for stage in graph.definition.stages.values():
        catch_all, iteration_test, states = None, None, states_by_stage.get(stage.id, [])
        for transition in graph.lowered.blocks[stage.id].transitions:
            route: Route = transition.data
            if not route.is_list_item:
                continue
            if transition.guard and ITERATION in transition.guard.counters:
                iteration_test = route
            if catch_all:
                yield _DeadRoute(stage, transition, state_graph, states, None, catch_all)
            elif states and route not in graph.matched_routes:
                is_too_late = iteration_test and _can_take(
                    state_graph, _reset_iteration(state_graph, states), transition
                )
                yield _DeadRoute(stage, transition, state_graph, states, iteration_test if is_too_late else None, None)
            if catch_all is None and transition.guard is None:
                catch_all = route


def _reset_iteration(state_graph: StateGraph, states: Iterable[AbstractState]) -> Iterator[AbstractState]:
    layout = state_graph.generator.layout
    return (state._replace(counters=layout.set_value(state.counters, ITERATION, 0)) for state in states)


def _can_take(state_graph: StateGraph, states: Iterable[AbstractState], transition: Transition) -> bool:
    probed_states = islice(dict.fromkeys(states), _MAX_PROBED_STATES)
    branches = (branch for state in probed_states for branch in state_graph.generator.get_branches(state))
    return any(branch.transition is transition for branch in branches)


@rule("dead-route", "warning", dialect="conductor")
def check_dead_routes(graph: ConductorGraph) -> Iterator[Problem]:
    """A route is never taken: a run follows only the first route that matches.

    The route comes after a catch-all, earlier conditions cover it, or its own is never true. A redundant
    catch-all is a note, unless it is the only route to a step. So is a test that the path has already decided.
    """
    reached_targets = {END, *(route.target for route in graph.matched_routes)}
    for dead in _find_dead_routes(graph):
        route: Route = dead.transition.data
        subject = f"this route to {quote_value(route.to.text)} is never taken"
        if dead.catch_all:
            help = "move it above that route" if route.when else "remove it; to run steps concurrently, use 'parallel'"
            is_redundant = route.when is None and route.target in reached_targets
            message, related = (
                f"{subject}: an earlier route has no condition",
                [Related(dead.catch_all.to, "always matches")],
            )
            yield Problem(route.to, message, help, "note" if is_redundant else None, related=related)
        elif not dead.iteration_test and dead.stage.id not in graph.unreachable_bounds:
            yield _explain_dead_route(graph, dead, subject)


def _explain_dead_route(graph: ConductorGraph, dead: _DeadRoute, subject: str) -> Problem:
    route, guard = dead.transition.data, dead.transition.guard
    if guard is None:
        return Problem(route.to, f"{subject}: the conditions above it cover every case", _REDUNDANT_ROUTE_HELP, "note")
    if _can_take(dead.state_graph, (state._replace(path=UNCONSTRAINED) for state in dead.states), dead.transition):
        return Problem(route.when, f"{subject}: every path to this step excludes it", _REDUNDANT_ROUTE_HELP, "note")
    if guard.counters:
        message = f"{subject} with the counts that runs have at this step"
        return Problem(route.when, message, "correct the count, or remove the route")
    if True in graph.solver.split_path(UNCONSTRAINED, guard, {}):
        message = f"{subject}: an earlier route matches whenever it would"
        return Problem(route.when, message, "move it above the more general condition, or remove it")
    return Problem(route.when, f"{subject}: its condition is never true", "correct the condition, or remove the route")


@rule("iteration-is-not-rounds", "warning", dialect="conductor")
def check_iteration_tests(graph: ConductorGraph) -> Iterator[Problem]:
    """`context.iteration` is already past its bound when a run first tests it, so the retry never happens.

    `context.iteration` counts every step and group that has finished since the start. To count the iterations
    of one loop, write `context.history.count('step')`.
    """
    reported = set()
    for dead in _find_dead_routes(graph):
        test = dead.iteration_test
        if test and test.when and test not in reported:
            reported.add(test)
            first_value = len(dead.state_graph.get_run_to(dead.state_graph.state_indices[dead.states[0]])) + 1
            yield Problem(
                test.when,
                f"'context.iteration' is already {first_value} when a run first reaches this step, "
                f"so the route to {quote_value(dead.transition.data.to.text)} is never taken",
                f"it counts all steps; write \"context.history.count('{dead.stage.name}')\"",
            )


@rule("ignored-routing", "warning", dialect="conductor")
def check_ignored_routing(graph: ConductorGraph) -> Iterator[Problem]:
    """Conductor ignores `routes` on a gate or on the body of a for-each, and `output` on a route to a step.

    A gate follows the `route` of the chosen option. If its `routes` only repeat the options, this is a note.
    """
    for stage in graph.definition.stages.values():
        if stage.kind == "human_gate" and list(routes := stage.definition["routes"]):
            yield _explain_gate_routes(stage, routes)
        if stage.kind == "for_each" and list(routes := stage.members[0].definition["routes"]):
            yield Problem(routes.at_key(), "the routes of a for-each body are ignored", "move them to the group")
        for route in stage.routes:
            output = route.definition["output"]
            if route.is_list_item and output.value and route.target not in (END, None):
                message = "a route's 'output' is ignored unless the route goes to '$end'"
                yield Problem(output.at_key(), message, "remove it, or store the values in a 'set' step")


def _explain_gate_routes(gate: Stage, routes: Place) -> Problem:
    option_targets = {route.to.text for route in gate.routes}
    message = "a gate follows its options, and its 'routes' are ignored"
    if all(route["to"].text in option_targets for route in routes):
        return Problem(routes.at_key(), message, "remove them", "note")
    return Problem(routes.at_key(), message, "put each target in the 'route' of an option, and remove these")
