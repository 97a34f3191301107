"""Computes the `Proof` of a `Graph`."""

from .call_graph import CallTotals
from .prover import find_run, prove_graph
lazy from .explorer import explore
lazy from .state_space import StateSpace
lazy from .traversals import count_edge_traversals

__all__ = ["CallTotals", "StateSpace", "count_edge_traversals", "explore", "find_run", "prove_graph"]
