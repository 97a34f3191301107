"""Proof by enumerating every state of a `Machine`. It is exact, and feasible only for small graphs."""

from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import Any

from graphlint.model import (
    MAX_LISTED_RUN_LENGTH,
    EndlessLoop,
    Lasso,
    Machine,
    Outcome,
    Proof,
    Step,
    Trap,
    Undecided,
    find_shortest_path,
    is_cycle,
)

from .state_space import MAX_STATES, StateSpace


def explore(machine: Machine[Any], nodes: Iterable[str] = (), limit: int = MAX_STATES) -> Proof:
    """Return the proof of `machine` from at most `limit` states. `unreached` and `max_runs` cover `nodes`."""
    space = StateSpace(machine, limit)
    loops = _find_infinite_loops(space)
    if not space.complete:
        # A cycle among some of the states is a counterexample. Every other claim needs all of them.
        if loops:
            return Proof("unbounded", loops=loops)
        return Proof("unknown", reason=f"the state space exceeds the limit of {limit:,} states")
    node_ids = list(nodes)
    reached_ids = {node_id for exits in space.exits for move, _ in exits for node_id in (move.node, *move.members)}
    max_runs = space.count_node_executions(node_ids)
    proof = Proof(
        "unbounded",
        loops=loops,
        outcomes=_find_outcomes(space),
        unreached=[node_id for node_id in node_ids if node_id not in reached_ids],
        traps=_find_traps(space),
        max_runs=max_runs,
        max_runs_exact=bool(max_runs),
    )
    if loops:
        return proof
    max_unattended = max(_compute_longest_paths(space, unattended=True))
    proof = proof._replace(verdict="gated", exact=True, max_unattended=max_unattended)
    if any(is_cycle(scc, space.list_successors) for scc in space.sccs):
        return proof
    lengths = _compute_longest_paths(space, unattended=False)
    return proof._replace(verdict="proved", max_steps=lengths[0], worst_run=_build_worst_run(space, lengths))


def explore_for_run(
    machine: Machine[Any], to: str, avoiding: Collection[str], limit: int = MAX_STATES
) -> list[Step] | None:
    """Return a shortest run to the node `to` without a node of `avoiding`, or None if none exists.

    Raise `Undecided` if the first `limit` states do not decide it.
    """
    space = StateSpace(machine, limit, lambda move: all(node not in avoiding for node in (move.node, *move.members)))
    for index, exits in enumerate(space.exits):
        for move, _ in exits:
            if to == move.node or to in move.members:
                return [*space.build_run(index), move.step]
    if not space.complete:
        raise Undecided(f"no such run was found within the limit of {limit:,} states")
    return None


def find_default_loops(machine: Machine[Any], limit: int) -> list[EndlessLoop]:
    """Return the infinite loop, if any, of the run that reports no condition. Only that run's states are visited."""
    return _find_infinite_loops(StateSpace(machine, limit, lambda move: move.label is None))


def _find_infinite_loops(space: StateSpace) -> list[EndlessLoop]:
    """Return the cycle with no human gate that is nearest to the start, if there is one."""
    cyclic_states = [min(scc) for scc in space.unattended_sccs if is_cycle(scc, space.list_unattended_successors)]
    if not cyclic_states:
        return []
    entry = min(cyclic_states)
    cycle = find_shortest_path(entry, entry, space.list_unattended_successors) or []
    steps = [
        next(move.step for move, target in space.exits[source] if target == successor and not move.asks)
        for source, successor in pairwise(cycle)
    ]
    labelled_steps = [step for step in steps if step.move is not None]
    return [EndlessLoop(Lasso(space.build_run(entry), steps), (labelled_steps or steps)[-1])]


def _find_outcomes(space: StateSpace) -> list[Outcome]:
    nearest_states: dict[str, int] = {}
    for index, name in enumerate(space.outcomes):
        if name is not None:
            nearest_states.setdefault(name, index)
    return [Outcome(name, space.build_run(index)) for name, index in sorted(nearest_states.items())]


def _compute_longest_paths(space: StateSpace, *, unattended: bool) -> list[int]:
    """Return the longest path from each state, without human gates if `unattended`. Those moves must be acyclic."""
    lengths = [0] * len(space.states)
    for (index,) in space.unattended_sccs if unattended else space.sccs:
        lengths[index] = max(
            (move.cost + lengths[target] for move, target in space.exits[index] if not (unattended and move.asks)),
            default=0,
        )
    return lengths


def _build_worst_run(space: StateSpace, lengths: list[int]) -> list[Step] | None:
    if lengths[0] > MAX_LISTED_RUN_LENGTH:
        return None
    steps, index = [], 0
    while space.exits[index] and (lengths[index] or space.outcomes[index] is None):
        move, index = max(space.exits[index], key=lambda exit: exit[0].cost + lengths[exit[1]])
        steps.append(move.step)
    return steps


def _find_traps(space: StateSpace) -> list[Trap]:
    """Return the bottom SCCs with no outcome. Every state that cannot finish leads to one of them."""
    traps: dict[frozenset[str], Trap] = {}
    for scc in sorted(space.sccs, key=min):
        members = set(scc)
        if all(space.outcomes[index] is None and members.issuperset(space.list_successors(index)) for index in scc):
            run = space.build_run(min(scc))
            node_ids = [move.node for index in sorted(scc) for move, _ in space.exits[index]]
            # A deadlocked state has no moves, so it is attributed to the step that led to it.
            node_ids = list(dict.fromkeys(node_ids or [step.node for step in run[-1:]]))
            if node_ids:
                traps.setdefault(frozenset(node_ids), Trap(run, node_ids))
    return list(traps.values())
