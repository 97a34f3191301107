"""Explaining why a phase is unreachable."""

from collections.abc import Container, Iterator, Mapping, Sequence

from graphlint.model import Bound, Problem, Proof, Related, find_reachable
from graphlint.source import format_list, quote_value

from ..model import Phase, Topology


def find_pending_nodes(topology: Topology, proof: Proof) -> Mapping[str, str | None]:
    """Return the nodes that some run makes pending, whether or not the scheduler then dispatches them."""
    unreached_ids = set(proof.unreached)
    dispatched_ids = [node_id for node_id in topology.dependents if node_id not in unreached_ids]
    return find_reachable([*topology.routing.start, *dispatched_ids], topology.routing.defaults.__getitem__)


def explain_unreachable_phases(topology: Topology, bounds: Sequence[Bound], proof: Proof) -> Iterator[Problem]:
    """Yield one problem for each unreachable phase that is not merely a successor of another reported one."""
    pending_ids = find_pending_nodes(topology, proof)
    unreachable = {phase.id: phase for phase in topology.phases.values() if phase.id not in pending_ids}

    def list_unreachable_successors(node_id: str) -> list[str]:
        successors = (*topology.list_successors(node_id), *topology.dependents[node_id])
        return [successor for successor in successors if successor in unreachable]

    # Other rules report a fan-out, a loop of default edges and a misspelt dependency.
    causes = [node_id for node_id in proof.unreached if node_id in pending_ids]
    causes += [step.node for loop in proof.loops if loop.culprit.move is None for step in loop.lasso.loop]
    for phase in unreachable.values():
        if any(item.value not in topology.phases for item in phase.depends_on):
            causes.append(phase.id)
    reported_ids = set(find_reachable(causes, list_unreachable_successors))

    def list_unreported_successors(node_id: str) -> list[str]:
        return [successor for successor in list_unreachable_successors(node_id) if successor not in reported_ids]

    frontier = {successor for node_id in pending_ids for successor in list_unreachable_successors(node_id)}
    labelled = topology.routing.labelled
    bounds_by_target = {labelled[bound.node][bound.label or ""]: bound for bound in bounds if bound.node in pending_ids}
    for phase in sorted(unreachable.values(), key=lambda phase: phase.id not in frontier):
        if phase.id in reported_ids:
            continue
        _, *successor_ids = find_reachable([phase.id], list_unreported_successors)
        reported_ids.update([phase.id, *successor_ids])
        message = f"{quote_value(phase.id)} is unreachable"
        if successor_ids:
            message += f", and so is everything that only follows it: {format_list(successor_ids)}"
        help, related = _find_cause(topology, phase, bounds_by_target.get(phase.id), pending_ids)
        yield Problem(phase.id_place, message, help, related=related)


def _find_cause(
    topology: Topology, phase: Phase, bound: Bound | None, pending_ids: Container[str]
) -> tuple[str, list[Related]]:
    """Return the help for the unreachable `phase`, and the location of the cause."""
    if bound:
        return "raise the bound, or remove the phase", [Related(bound.place, "this bound disables its incoming edge")]
    source = next((item.value for item in phase.depends_on if item.value in pending_ids), "")
    if bypass := topology.routes.get((source, None)):
        labelled_edge = f"{source} -->|{phase.id}| {phase.id}"
        help = f"point that edge at {quote_value(phase.id)}, or add a labelled one such as '{labelled_edge}'"
        return help, [Related(bypass.place, "this default edge bypasses it")]
    return "add an edge that leads to it, or remove it", []
