"""The search for a run that starts one node and avoids others.

Dependencies alone do not decide this. The runner offers nodes in array order, so an avoided node can block a node
that does not depend on it, and a failure or a reset of a third node can unblock it.
"""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from graphlint.model import Abstraction, Move, Step, Undecided, find_shortest_path
from graphlint.model.bit_masks import build_mask

from ..machine import KitMachine
from .abstraction import KitAbstraction

_MAX_STATES = 50_000


def search_run(machine: KitMachine, to: str, avoiding: Collection[str]) -> list[Step] | None:
    """Return a run that starts the node `to` without a node of `avoiding`, or None if none exists."""
    observed = build_mask(machine.dag.indices[node] for node in {to, *avoiding})
    abstraction = KitAbstraction(machine, observed)
    state_budget = iter(range(_MAX_STATES))  # shared by all refinements
    while moves := _find_abstract_run(abstraction, to, avoiding, state_budget):
        result = abstraction.concretize_run(moves, must_finish=False)
        if not isinstance(result, KitAbstraction):
            return [move.step for move in result]
        abstraction = result
    return None


def _find_abstract_run(
    abstraction: Abstraction[Any], to: str, avoiding: Collection[str], state_budget: Iterator[int]
) -> list[Move] | None:
    @cache
    def compute_successors(state: Any) -> dict[Any, Move]:
        """None stands for every state in which `to` has started."""
        if next(state_budget, None) is None:
            raise Undecided(f"the search for a run exceeded its limit of {_MAX_STATES:,} states")
        moves = (move for move in abstraction.moves(state) if move.node not in avoiding)
        return {None if move.node == to else abstraction.apply(state, move): move for move in moves}

    path = find_shortest_path(abstraction.start, None, compute_successors)
    return None if path is None else [compute_successors(source)[target] for source, target in pairwise(path)]
