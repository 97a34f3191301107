"""A machine that omits some nodes or values of a graph, for counterexample-guided abstraction refinement."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from .machine import Machine, Move


class Abstraction[State](Machine[State]):
    """Has a run for every run of the real machine, with the same moves at the observed nodes in the same order.

    That run finishes if the real one does. Its other moves are its own, and it may have runs that are not real.
    It is used only if the search enters no called graph.
    """

    # A machine whose shortest runs are shortest real runs, if one is affordable. It is searched if this abstraction
    # exceeds the work limit, and for a shorter run if `concretize_run` adds moves.
    exact_machine: Machine[Any] | None = None
    work_factor = 1  # of `Move.work`, for the moves of both machines
    has_few_states = False  # the real states are known to be few enough to list, so a search is likely to finish

    def iter_slices(self) -> Iterator[Machine[Any]]:
        """Yield much smaller machines that also have a run for every real run. They serve only for proofs."""
        return iter(())

    @abstractmethod
    def concretize_run(self, moves: Sequence[Move], must_finish: bool) -> list[Move] | Machine[Any]:
        """Return a run of the real machine with the same moves at the observed nodes as `moves`.

        If none is found, return a more precise machine. Repeating this must end in one whose runs are all real.
        """
