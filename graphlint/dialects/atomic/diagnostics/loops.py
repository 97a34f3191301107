"""Explaining an unbounded loop, and the edit that bounds it."""

from itertools import islice

from graphlint.model import EndlessLoop, Problem, find_reachable
from graphlint.source import format_count, quote_value

from ..model import HANDOFF, BoundAnalysis, FlowEdge, Topology
from .bounds import DEFAULT_LIMIT, build_bound_fix, describe_ineffective_bounds, format_bound, quote_yaml
from .branches import advise_on_fork, choose_failure_target, find_abort_label, find_endless_fork

_MESSAGE = "this loop has no bound and no human gate"
_MAX_RELATED = 3


def explain_unbounded_loop(topology: Topology, analysis: BoundAnalysis, loop: EndlessLoop) -> Problem:
    if loop.culprit.move is not None:
        return _explain_labelled_loop(topology, analysis, loop)
    if fork := find_endless_fork(topology, loop):
        message = f"with no condition reported, {quote_value(fork)} starts all its branches, and {_MESSAGE}"
        advice = advise_on_fork(topology, fork)
        return Problem(topology.phases[fork].id_place, message, advice.help, fix=advice.fix, node=fork)
    return _explain_default_loop(topology, analysis, loop)


def _explain_labelled_loop(topology: Topology, analysis: BoundAnalysis, loop: EndlessLoop) -> Problem:
    """Report the edge of `loop` that the author tried to bound, or else its culprit."""
    steps = [step for step in (loop.culprit, *loop.lasso.loop) if step.move is not None]
    quoted_steps = {edge[:2] for passage in topology.find_quoting_passages() for edge in passage.quoted_edges}
    quoted_steps.update(statement.edge[:2] for statement in analysis.statements)
    edge = topology.routes[next((step for step in steps if step in quoted_steps), loop.culprit)]
    limits = (statement.limit for statement in analysis.statements if statement.edge == edge.key)
    limit = next(limits, DEFAULT_LIMIT)
    constraint = format_bound(edge, limit)
    exit_label, new_edges = _choose_exit(topology, edge)
    if exit_label:
        constraint += f", then report {exit_label}"
    help = f"add under 'constraints': {_describe_constraint(constraint, limit)}"
    if new_edges:
        help += f", and under 'flow': {quote_yaml(new_edges[0])}"
    related = list(islice(describe_ineffective_bounds(topology, analysis, edge), _MAX_RELATED))
    fix = build_bound_fix(topology, constraint, new_edges)
    return Problem(edge.place, _MESSAGE, help, related=related, fix=fix, node=str(edge))


def _choose_exit(topology: Topology, edge: FlowEdge) -> tuple[str | None, tuple[str, ...]]:
    """Return the label to report once the bound on `edge` is reached, and the edge to add for it if there is none.

    Without such a label the agent could only continue along the success path.
    """
    if abort_label := find_abort_label(topology, edge.source):
        return abort_label, ()
    labels = topology.routing.labelled[edge.source]
    if set(topology.list_successors(edge.source)) <= {edge.target, HANDOFF} or "give-up" in labels:
        return None, ()
    return "give-up", (f"{edge.source} -->|give-up| {HANDOFF}",)


def _describe_constraint(constraint: str, limit: int) -> str:
    return f"{quote_yaml(constraint)} ({format_count(limit, 'round')} is {format_count(limit + 1, 'run')})"


def _explain_default_loop(topology: Topology, analysis: BoundAnalysis, loop: EndlessLoop) -> Problem:
    """Advise a labelled edge at the phase that decides, because labelling a later edge would make it optional."""
    phase_ids = [step.node for step in loop.lasso.loop]
    successors = dict(zip(phase_ids, phase_ids[1:] + phase_ids[:1], strict=True))
    back_edge = _find_default_back_edge(topology, successors, loop.culprit.node)
    labelled = topology.routing.labelled
    deciding_ids = [phase_id for phase_id in (back_edge.source, *phase_ids) if labelled[phase_id]]
    source = next(iter(deciding_ids), back_edge.source)
    target = back_edge.target if source == back_edge.source else successors[source]

    existing_label = next((label for label, node_id in labelled[source].items() if node_id == target), None)
    unused_labels = (label for label in ("again", "retry", "rework") if label not in labelled[source])
    label = existing_label or next(unused_labels, f"again-{target}")
    bounded_edge = back_edge._replace(source=source, label=label, target=target)
    new_edges = [] if existing_label else [str(bounded_edge)]
    if deciding_ids:
        new_edges.append(f"{source} --> {choose_failure_target(topology, source)}")

    old_edge = topology.routes.get((source, None))
    help = f"default edges increment no counter, so no bound applies; write {' and '.join(map(quote_yaml, new_edges))}"
    help += f" in place of {quote_yaml(str(old_edge))}" if old_edge else " under 'flow'"
    fix = None
    if all(statement.edge != bounded_edge.key for statement in analysis.statements):
        constraint = format_bound(bounded_edge, DEFAULT_LIMIT)
        help += f", and add under 'constraints': {_describe_constraint(constraint, DEFAULT_LIMIT)}"
        if existing_label and not old_edge:
            fix = build_bound_fix(topology, constraint, tuple(new_edges))
    related = list(islice(describe_ineffective_bounds(topology, analysis, back_edge), _MAX_RELATED))
    return Problem(back_edge.place, _MESSAGE, help, related=related, fix=fix, node=str(back_edge))


def _find_default_back_edge(topology: Topology, successors: dict[str, str], culprit_id: str) -> FlowEdge:
    """Return the default edge that closes the cycle `successors`. One exists, since dependencies are acyclic."""
    reachable_ids = find_reachable(successors, topology.routing.defaults.__getitem__)
    indices = {node_id: index for index, node_id in enumerate(topology.dependents)}

    def rank_edge(edge: FlowEdge) -> tuple[bool, bool, bool]:
        is_on_cycle = successors.get(edge.source) == edge.target
        return is_on_cycle, is_on_cycle and edge.source == culprit_id, indices[edge.target] <= indices[edge.source]

    default_edges = [edge for edge in topology.flow if edge.label is None and edge.target in indices]
    return max((edge for edge in default_edges if edge.source in reachable_ids), key=rank_edge)
