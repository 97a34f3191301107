"""Locates a violation at the edge that allows it."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from graphlint.model import Graph, Policy, Problem, Related, Step, find_reachable, format_run
from graphlint.proof.call_machine import CallState, MoveData, MoveKind, list_root_steps
from graphlint.proof.program import Program
from graphlint.source import Where, format_count, format_list, quote_value

from .monitors import VIOLATED, Monitor
from .result import Clause
from .search import TraceStep


def explain_violation(program: Program, policy: Policy, monitor: Monitor, trace: Sequence[TraceStep]) -> Problem:
    """Return the problem for `trace`, a run that violates the clause of `policy` that `monitor` checks."""
    trace = _prefer_labelled_move(monitor, trace)
    message = f"policy {quote_value(policy.name)} is violated: {describe_violation(policy, monitor.clause)}"
    event_place = program.nodes[monitor.event.node].node.place
    problem = Problem(event_place, message, _suggest_edit(program.root, policy, monitor), node=policy.name)
    problem = problem._replace(run=list_root_steps([step.move for step in trace]))
    related = []
    steps = [step for step in trace if step.move.data.kind in (MoveKind.STEP, MoveKind.ENTER)]
    if any(step.state.frame.caller for step in steps):
        full_run = format_run([step.move.step for step in steps])
        related.append(Related(event_place, f"with called graphs, the run is {full_run}"))
    cause = _find_cause(monitor, steps)
    if cause is None:
        return problem._replace(related=related)

    problem = problem._replace(place=_locate_step(cause), related=related or [Related(event_place, "the event")])
    frame, move = cause.state.frame, cause.move.data.inner
    if move.label is None and (default_edit := frame.graph.explain_default_move(move.node)):
        problem = problem._replace(place=default_edit.place, message=f"{message}; {default_edit.message}")
        # The edit ends the run there, which keeps it from the event only if the event is still ahead in this graph.
        if frame.caller is None and monitor.clause in ("only-after", "never-after"):
            problem = problem._replace(help=default_edit.help, fix=default_edit.fix)
    if problem.place.span().source.path != program.root.place.span().source.path:
        # A finding belongs to the graph that the policy names, so it stands at the call.
        call_step = next(step for step in reversed(steps[: steps.index(cause)]) if not step.state.frame.caller)
        cause_note = Related(problem.place, "this allows it")
        call_place = program.root.node[call_step.move.node].place
        problem = problem._replace(place=call_place, related=[cause_note, *related], fix=None)
    return problem


def _prefer_labelled_move(monitor: Monitor, trace: Sequence[TraceStep]) -> Sequence[TraceStep]:
    """Return `trace` with a labelled move in place of a cause that reports no condition, if that violates too.

    An edge that the author wrote is the likelier mistake, and closing the default move would leave it open.
    """
    if any(step.move.data.kind is not MoveKind.STEP for step in trace):
        return trace
    cause = _find_cause(monitor, trace)
    if cause is None or cause.move.label is not None or cause.state.frame.graph.routing is None:
        return trace
    index = next(index for index, step in enumerate(trace) if step is cause)
    steps = [step.move.step for step in trace]
    for move in cause.state.frame.machine.moves(cause.state.state):
        steps[index] = move.step
        if move.label is not None and (variant := _replay_violation(monitor, trace[0].state, steps)):
            return variant
    return trace


def _replay_violation(monitor: Monitor, start: CallState, steps: Sequence[Step]) -> list[TraceStep] | None:
    """Return `steps` as a trace from `start`, if they are a run of its frame that violates `monitor`."""
    frame, state, monitor_state, trace = start.frame, start.state, monitor.start, []
    for step in steps:
        move = next((move for move in frame.machine.moves(state) if move.step == step), None)
        if move is None:
            return None
        trace.append(TraceStep(CallState(frame, state), move._replace(data=MoveData(MoveKind.STEP, frame, move))))
        state, monitor_state = frame.machine.apply(state, move), monitor.advance(monitor_state, move)
    is_violated_at_end = frame.machine.is_finished(state) and monitor.is_violated_at_end(monitor_state)
    return trace if monitor_state == VIOLATED or is_violated_at_end else None


def describe_violation(policy: Policy, clause: Clause) -> str:
    event = quote_value(policy.event)
    match clause:
        case "only-after":
            since = f"since the last {format_list(policy.reset_by, 'or')}" if policy.reset_by else "before it"
            return f"{event} can happen with no {format_list(policy.only_after, 'or')} {since}"
        case "never-after":
            return f"{event} can happen after {format_list(policy.never_after, 'or')}"
        case "followed-by":
            return f"a run can finish with no {format_list(policy.followed_by, 'or')} after {event}"
    if not policy.at_most:
        return f"{event} can happen"
    return f"{event} can happen more than {format_count(policy.at_most, 'time')}"


def _find_cause(monitor: Monitor, steps: Sequence[TraceStep]) -> TraceStep | None:
    """Return the step that is best changed: the last wrong answer of a trigger's node, else the last choice."""
    candidates = steps if monitor.clause == "followed-by" else steps[:-1]
    if monitor.clause == "at-most":
        # A count is exceeded by going round a loop, so the cause is a move back to an earlier node.
        first_indices = {step.move.node: index for index, step in reversed(list(enumerate(steps)))}
        back_steps = [
            step for index, step in enumerate(candidates) if first_indices[steps[index + 1].move.node] <= index
        ]
        candidates = [step for step in back_steps if step.move.label is not None] or back_steps or candidates
    choices = [step for step in candidates if len(step.state.frame.machine.moves(step.state.state)) > 1]
    trigger_nodes = {trigger.node for trigger in monitor.triggers}
    trigger_choices = [step for step in choices if step.move.node in trigger_nodes]
    reset_nodes = {reset.node for reset in monitor.resets}
    # An answer before the last reset would not have counted, whichever it was.
    since_reset = takewhile(lambda step: step.move.node not in reset_nodes - trigger_nodes, reversed(candidates))
    if trigger_choices and any(step is trigger_choices[-1] for step in since_reset):
        return trigger_choices[-1]
    routed_choices = [step for step in choices if _list_edges(step) or step.move.label is None]
    return next(iter(reversed(routed_choices or [step for step in candidates if _list_edges(step)])), None)


def _list_edges(step: TraceStep) -> list[int]:
    return list(step.state.frame.machine.edges_taken(step.state.state, step.move.data.inner))


def _locate_step(step: TraceStep) -> Where:
    graph, node = step.state.frame.graph, step.move.data.inner.node
    routes = [graph.edges[index] for index in _list_edges(step) if graph.edges[index].source == node]
    if routes:
        return routes[0].place
    return graph.node[node].place if node in graph.node else graph.place


def _find_unordered_trigger(graph: Graph, monitor: Monitor) -> str | None:
    """Return a node of `only-after` that the event does not wait for, in a graph that only dependencies order."""
    if monitor.clause != "only-after" or graph.routing or {edge.kind for edge in graph.edges} != {"dependency"}:
        return None
    dependencies: dict[str, list[str]] = {}
    for edge in graph.edges:
        dependencies.setdefault(edge.target, []).append(edge.source)

    def list_ancestors(node: str) -> Collection[str]:
        return find_reachable([node], lambda other: dependencies.get(other, ()))

    trigger, event = monitor.triggers[0].node, monitor.event.node
    return None if trigger in list_ancestors(event) or event in list_ancestors(trigger) else trigger


def _suggest_edit(graph: Graph, policy: Policy, monitor: Monitor) -> str:
    event = quote_value(policy.event)
    if trigger := _find_unordered_trigger(graph, monitor):
        return f"make {quote_value(monitor.event.node)} depend on {quote_value(trigger)}"
    match monitor.clause:
        case "only-after":
            return f"change this so that {event} is reached only through {format_list(policy.only_after, 'or')}"
        case "never-after":
            return f"change this so that no path leads from {format_list(policy.never_after, 'or')} to {event}"
        case "followed-by":
            return f"change this so that every path from {event} passes {format_list(policy.followed_by, 'or')}"
    return (
        f"move {event} out of the loop, or lower the loop's bound" if policy.at_most else f"remove the path to {event}"
    )
