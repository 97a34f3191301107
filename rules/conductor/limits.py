"""`max_iterations`, and the loops and lists that consume it."""

from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.analysis.queries import StateEdge, StateGraph, Transition
from graphlint.dialects.conductor.graph import ConductorGraph
from graphlint.dialects.conductor.model import LIMIT_KEYS, MAX_LIMIT, DefaultedString, Route, Stage, parse_integer
from graphlint.source import format_count, format_list, quote_value
lazy from graphlint.dialects.conductor.diagnostics.fixes import (
    FAILING_EXIT,
    SUGGESTED_RUN_COUNT,
    FailingExitFixes,
    build_limit_fix,
    format_run_count,
)
lazy from graphlint.dialects.conductor.diagnostics.loop_bounds import find_successful_exhaustions
lazy from graphlint.dialects.conductor.diagnostics.misplaced_keys import build_move_fix


@rule("limit-too-low", "error", dialect="conductor")
def check_limit_covers_runs(graph: ConductorGraph) -> Iterator[Problem]:
    """`max_iterations`, which is 10 by default, cuts off runs that the workflow's own routes allow.

    It is an error if no run can finish. It is a warning if the longest path does not fit, or if a bounded loop
    is cut off before it reaches its bound. Each step uses 1, including gates and `terminate`, and a parallel
    group uses 1 for each member. A for-each is counted here with one item.
    """
    workflow, analysis = graph.definition, graph.analysis
    if analysis is None or graph.partial or not workflow.is_limit_known or _has_ignored_limit(graph):
        return
    required = graph.sufficient_limit
    if required is None or required <= workflow.limit:
        return
    position, limit = workflow.limit_value, f"max_iterations is {workflow.limit}"
    if not position.exists:
        position, limit = workflow.header["entry_point"], f"{limit} by default"
    help = f"set 'limits.max_iterations' to at least {required}"
    if required > MAX_LIMIT:
        help = f"the maximum is {MAX_LIMIT}: lower a bound, or move steps to a sub-workflow"
    shortest_cost, run = analysis.recovered_graph.costs_to_finish[0], analysis.get_limit_run()
    fix = build_limit_fix(workflow, required)
    if shortest_cost > workflow.limit:
        message = f"no run can finish: {limit}, and the shortest path needs {shortest_cost:,}"
        yield Problem(position, message, help, fix=fix, run=run)
    else:
        message = f"{limit}, and a run within its bounds can need {required:,}"
        yield Problem(position, message, help, "warning", fix=fix, run=run)


def _has_ignored_limit(graph: ConductorGraph) -> bool:
    """Return whether the intended limit is misplaced or misspelled, which another rule reports."""
    header = graph.definition.header
    keys = [key for key, _ in header["limits"].entries()]
    is_misspelled = "max_iterations" not in keys and any(key not in LIMIT_KEYS for key in keys)
    return is_misspelled or header["runtime"]["max_iterations"].exists


def _get_stage(graph: ConductorGraph, states: StateGraph, index: int) -> Stage:
    return graph.definition.stages[states.get_block(index).node]


@rule("ends-by-limit", "note", dialect="conductor")
def check_unbounded_loops_and_lists(graph: ConductorGraph) -> Iterator[Problem]:
    """A loop has no bound of its own, or a list may be long, so a run can fail at `max_iterations`.

    If graphlint cannot decide the loop's conditions, the note says so: they may end the loop sooner.

    A count that a model or a script keeps is not a bound. These are: `context.iteration < 9`,
    `context.history.count('fix') < 3`, and a `set` step that increments its own previous value. To assume
    another, put a comment on the route, and the verdict lists it:

        - to: fix  # graphlint: assume at most 3 rounds
    """
    if graph.analysis and graph.definition.is_limit_known:
        yield from _check_loops(graph, graph.analysis.recovered_graph)
        yield from _check_lists(graph, graph.analysis.recovered_graph)


def _check_loops(graph: ConductorGraph, states: StateGraph) -> Iterator[Problem]:
    if not states.cyclic_sccs:
        return
    reported, fixes = set[Transition | None](), FailingExitFixes(graph.file, graph.lowered)
    for scc in sorted(states.cyclic_sccs, key=lambda scc: min(map(states.min_costs.__getitem__, scc))):
        cycle = states.find_shortest_cycle(scc, lambda branch: branch.cost > 0)
        if not cycle or cycle[0].source not in states.costs_to_finish:
            continue
        back_edge = min(reversed(cycle), key=lambda edge: _rank_back_edge(states, edge))
        transition, stage = back_edge.branch.transition, _get_stage(graph, states, back_edge.source)
        is_explained = any(edge.branch.source in graph.unreachable_bounds for edge in cycle)
        if transition is None or transition in reported or is_explained:
            continue
        reported.update(edge.branch.transition for edge in cycle)
        spare_steps = (
            states.system.step_limit - states.min_costs[cycle[0].source] - states.costs_to_finish[cycle[0].source]
        )
        repeat_count = max(spare_steps, 0) // sum(edge.branch.cost for edge in cycle)
        if not states.find_cyclic_sccs(scc, lambda branch: branch.is_exact):
            cause = "the conditions of this loop could not be decided, so only max_iterations is known to end it"
        elif any(states.get_block(edge.source).is_gate for edge in cycle):
            cause = "only a human gate or max_iterations ends this loop"
        else:
            cause = "only max_iterations ends this loop"
        message, route = f"{cause}; the limit allows {format_count(repeat_count, 'repetition')}", transition.data
        yield Problem(route.to, message, _suggest_bound(route), fix=fixes.bound_route(stage, route))


def _rank_back_edge(states: StateGraph, edge: StateEdge) -> int:
    """The edge that returns to the earliest stage of a cycle closes it, wherever the cycle of states starts."""
    return states.system.control_flow.reverse_postorder[states.get_location(edge.target or 0)]


def _suggest_bound(route: Route) -> str:
    if route.answer:
        return "to state how often a person repeats it, add '# graphlint: assume at most N rounds' to this option"
    count = format_run_count(str(route.target))
    if route.when:
        return f'above this route, add one with its condition and "{count} >= {SUGGESTED_RUN_COUNT}" to {FAILING_EXIT}'
    condition = f"{{{{ {count} < {SUGGESTED_RUN_COUNT} }}}}"
    return f'give this route the condition "{condition}", and add a last route to {FAILING_EXIT}'


@rule("unreachable-bound", "warning", dialect="conductor")
def check_bounds_are_reached(graph: ConductorGraph) -> Iterator[Problem]:
    """A loop compares a count with a bound that the count never reaches, so only `max_iterations` ends it.

    The usual causes are a `set` counter that adds to a constant, or that the loop resets, and a count of a step
    outside the loop.
    """
    yield from graph.unreachable_bounds.values()


@rule("exhausted-retries-succeed", "warning", dialect="conductor")
def check_exhausted_retries(graph: ConductorGraph) -> Iterator[Problem]:
    """A check still fails at the bound of its retry loop, and the run continues as if it had passed.

    It is a warning if the run then ends successfully at once. It is a note if the run continues to the step that
    follows a pass, or if the result includes the checked field or has keys of its own on that route. Route to a
    `terminate` step with `status: failed`, to a human gate, or to a step that handles the failure.
    """
    if graph.analysis and graph.lowered.compiler.counter_caps and graph.lowered.symbols.control_flow.cyclic_locations:
        fixes = FailingExitFixes(graph.file, graph.lowered)
        yield from find_successful_exhaustions(graph.lowered, graph.analysis.recovered_graph, fixes)


def _check_lists(graph: ConductorGraph, states: StateGraph) -> Iterator[Problem]:
    visited = set()
    for source in states.explored:
        stage = _get_stage(graph, states, source)
        if stage.kind != "for_each" or stage in visited:
            continue
        targets = (edge.target for edge in states.edges[source] if edge.branch.cost)
        target = next((index for index in targets if index in states.costs_to_finish), None)
        if target is None:
            continue
        visited.add(stage)
        max_items = max(states.system.step_limit - states.min_costs[source] - states.costs_to_finish[target], 0)
        lengths = graph.lowered.list_lengths.bound_path(stage.source_path)
        if lengths is None or lengths.maximum > max_items:
            message = f"each item uses 1 of max_iterations: with more than {max_items}, the run fails after this group"
            yield Problem(stage.definition["source"], message, "keep the list short, or raise the limit")


@rule("unattended-loop", "note", dialect="conductor")
def check_first_option_loops(graph: ConductorGraph) -> Iterator[Problem]:
    """With `--skip-gates`, which takes each gate's first option, a run loops until it reaches the limit.

    Put the option that leaves the loop first.
    """
    if graph.analysis is None or not any(stage.kind == "human_gate" for stage in graph.definition.stages.values()):
        return
    states, reported = graph.analysis.recovered_graph, set()

    def is_taken_when_skipping(edge: StateEdge) -> bool:
        is_human_gate = _get_stage(graph, states, edge.source).kind == "human_gate"
        return not is_human_gate or edge.branch.transition is states.get_block(edge.source).transitions[0]

    for scc in states.find_terminal_sccs(is_taken_when_skipping):
        stages = dict.fromkeys(_get_stage(graph, states, index) for index in scc)
        gates = [stage for stage in stages if stage.kind == "human_gate"]
        if gates and gates[0] not in reported and scc[0] in states.costs_to_finish:
            reported.add(gates[0])
            message = (
                f"a run that always takes the first option of {format_list(gate.name for gate in gates)} never finishes"
            )
            yield Problem(gates[0].routes[0].to, message, "for --skip-gates, put the option that leaves the loop first")


@rule("misplaced-limit", "warning", dialect="conductor")
def check_limit_placement(graph: ConductorGraph) -> Iterator[Problem]:
    """A limit is under `runtime`, where Conductor silently ignores it."""
    for key in LIMIT_KEYS:
        if (value := graph.definition.header["runtime"][key]).exists:
            message = f"{quote_value(key)} is ignored under 'runtime'"
            if key == "max_iterations":
                message += f", and the limit stays at {graph.definition.limit}"
            fix = build_move_fix(graph.definition, value, ("workflow", "limits"))
            yield Problem(value.at_key(), message, "move it to 'limits'", fix=fix)


@rule("invalid-limit", "error", dialect="conductor", refuses=True)
def check_limit_range(graph: ConductorGraph) -> Iterator[Problem]:
    """`max_iterations` is a string or a variable's default, and is not from 1 to 500."""
    value = graph.definition.limit_value
    if value.text and (limit := parse_integer(value)) is not None and not 1 <= limit <= MAX_LIMIT:
        subject = "the default of 'max_iterations'" if isinstance(value.value, DefaultedString) else "'max_iterations'"
        yield Problem(value, f"{subject} must be from 1 to {MAX_LIMIT}; got {limit}", "write an integer in that range")


@rule("stray-assumption", "warning", dialect="conductor")
def check_assumption_comments(graph: ConductorGraph) -> Iterator[Problem]:
    """A `# graphlint: assume` comment is malformed or is not on a route, so it bounds nothing.

    It belongs on a line of the route or gate option that closes the loop, or on the line above.
    """
    for comment, is_well_formed in graph.definition.unattached_comments:
        if is_well_formed:
            yield Problem(
                comment, "this assumption is not on exactly one route", "put it on the route that closes the loop"
            )
        else:
            yield Problem(comment, "this assumption is malformed", "write 'assume at most N rounds', with N in digits")


@rule("incomplete-analysis", "warning", dialect="conductor")
def check_analysis_is_complete(graph: ConductorGraph) -> Iterator[Problem]:
    """The workflow has more states than the work limit allows, so some checks are incomplete.

    A state is a step with the counts and values that later conditions read. Loops that overlap multiply their
    states. Past the limit graphlint repeats the analysis without counts: it still reports failing reads and
    conditions, at a lower level unless it finds a real run. The step figure is still an upper bound.
    """
    if graph.analysis and not graph.analysis.recovered_graph.is_complete:
        explored = format_count(len(graph.analysis.recovered_graph.explored), "state")
        message = (
            f"the analysis stopped at its work limit after {explored}: limit-too-low, dead-route and "
            "iteration-is-not-rounds were not checked, and never-finishes, ends-by-limit, unattended-loop, "
            "read-before-run, missed-condition and broken-condition may be incomplete"
        )
        yield Problem(graph.place, message, "move some of the overlapping loops to a sub-workflow")
