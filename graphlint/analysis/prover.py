"""The `Proof` of a transition system. The step limit ends every run except one around a zero-cost cycle."""

from collections import Counter

from graphlint.model import MAX_LISTED_RUN_LENGTH, EndlessLoop, Lasso, Outcome, Proof, find_sccs, is_cycle
from graphlint.source import quote_value

from .state_graph import StateGraph
from .step_limit import StepCounts
from .system import LIMIT, Block, TransitionSystem


def prove_system(counts: StepCounts, outcomes: list[Outcome], required_limit: int | None) -> Proof:
    """Return the proof. `required_limit`, if known, is a step limit that cuts off no run."""
    graph = counts.graph
    proof = Proof("proved", outcomes=outcomes, unreached=_list_unreached_nodes(counts))
    if loops := _find_endless_loops(graph):
        return proof._replace(verdict="unbounded", loops=loops)
    for scc in graph.find_zero_cost_sccs():
        if any(map(graph.can_start, scc)):
            node, limit_name = quote_value(graph.get_block(min(scc)).node), graph.system.limit_name
            reason = f"the loop at {node} can repeat without using {limit_name}, and its conditions are undecided"
            return Proof("unknown", reason=reason)
    if not graph.covers_step_limit:
        return bound_by_step_limit(graph.system, proof, required_limit, "the state analysis exceeded its work limit")
    is_exact = counts.exact_counts.max_steps == counts.max_steps
    worst_run = (counts.exact_counts if is_exact else counts).find_worst_run()
    return proof._replace(
        max_steps=counts.max_steps,
        exact=is_exact,
        max_unattended=counts.compute_max_unattended(),
        worst_run=worst_run if len(worst_run) <= MAX_LISTED_RUN_LENGTH else None,
        max_runs=_compute_max_runs(counts),
    )


def bound_by_step_limit(system: TransitionSystem, proof: Proof, required_limit: int | None, cause: str) -> Proof:
    """Return `proof` with figures that rest on no guard. `cause` explains why the guards are not used."""
    successors = system.control_flow.successors
    free_locations = {
        location: None for location, block in system.blocks.items() if any(not effect.cost for effect in block.effects)
    }
    for scc in find_sccs(free_locations, lambda source: filter(free_locations.__contains__, successors[source])):
        if is_cycle(scc, successors.__getitem__):
            return Proof("unknown", reason=f"a loop may repeat without using {system.limit_name}, and {cause}")
    # Only the last block of a run can exceed the limit.
    excesses = [effect.cost - block.required_steps for block in system.blocks.values() for effect in block.effects]
    max_steps = system.step_limit + max([0, *excesses])
    max_steps = min(max_steps, required_limit or max_steps)
    return proof._replace(max_steps=max_steps, max_unattended=max_steps, exact=False, worst_run=None, max_runs={})


def find_outcomes(counts: StepCounts) -> dict[str, tuple[Outcome, Block]]:
    """Return, by name, a run for each possible outcome and the block at which that run ends."""
    graph, outcomes = counts.graph, {}
    for edge in graph.iter_edges():
        name = edge.branch.outcome
        if name and name not in outcomes and edge.source in counts.starts:
            outcomes[name] = Outcome(name, graph.get_run_through(edge)), graph.get_block(edge.source)
    if cutoff := counts.find_cutoff():
        outcomes[LIMIT] = Outcome(LIMIT, counts.find_run_to(*cutoff)), graph.get_block(cutoff[0])
    return dict(sorted(outcomes.items()))


def _find_endless_loops(graph: StateGraph) -> list[EndlessLoop]:
    loops: dict[frozenset[Block], EndlessLoop] = {}
    for scc in reversed(graph.find_zero_cost_sccs(only_exact=True)):
        blocks = frozenset(map(graph.get_block, scc))
        if blocks not in loops and any(map(graph.can_start, scc)):
            cycle = graph.find_shortest_cycle(scc, lambda branch: branch.is_exact and not branch.cost)
            steps = list(map(graph.get_step, cycle))
            loops[blocks] = EndlessLoop(Lasso(graph.get_run_to(cycle[0].source), steps), steps[-1])
    return list(loops.values())


def _list_unreached_nodes(counts: StepCounts) -> list[str]:
    graph, system = counts.graph, counts.graph.system
    if graph.covers_step_limit:
        started_blocks = set(map(graph.get_block, counts.starts))
    else:
        started_blocks = {system.blocks[location] for location in system.control_flow.reverse_postorder}
    reached = {node for block in started_blocks for node in (block.node, *block.members)}
    return list(dict.fromkeys(block.node for block in system.blocks.values() if block.node not in reached))


def _compute_max_runs(counts: StepCounts) -> dict[str, int | None]:
    """Return an upper bound on the executions of each node. A run visits a state outside every cycle at most once."""
    graph, system = counts.graph, counts.graph.system
    cyclic_states = {index for scc in graph.cyclic_sccs for index in scc}
    visits = Counter[Block]()
    for index in counts.starts:
        visits[graph.get_block(index)] += system.step_limit if index in cyclic_states else 1
    totals = Counter[str]()
    for location, block in system.blocks.items():
        max_visits = system.step_limit if location in system.control_flow.cyclic_locations else 1
        for node in (block.node, *block.members):
            totals[node] += min(visits[block], max_visits)
    return dict(totals)
