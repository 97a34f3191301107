"""One run that the caller advances move by move."""

from collections.abc import Mapping
from typing import Any

from graphlint.model import Machine, Move, Refused, Step
from graphlint.source import format_list


class Run:
    def __init__(self, machine: Machine[Any]) -> None:
        self.machine = machine
        self.state = machine.start
        self.trace: list[Step] = []
        self.applied_moves: list[Move] = []
        self.steps = 0

    def __repr__(self) -> str:
        status = self.outcome or f"at {self.active!r}"
        return f"<Run {status} after {self.steps} steps>"

    @property
    def ready(self) -> list[str]:
        """The nodes that can act."""
        return list(self.machine.ready(self.state))

    @property
    def active(self) -> str | None:
        """The first node that can act."""
        moves = self.machine.moves(self.state)
        return moves[0].node if moves else next(iter(self.ready), None)

    @property
    def moves(self) -> list[str | None]:
        """The labels that the bounds still allow the active node to report. None is "no condition"."""
        active = self.active
        return [step.move for step in self.choices if step.node == active]

    @property
    def choices(self) -> list[Step]:
        """The moves that the bounds still allow, for every node."""
        return [move.step for move in self.machine.moves(self.state)]

    @property
    def counters(self) -> Mapping[str, int]:
        return dict(self.machine.counters(self.state))

    @property
    def outcome(self) -> str | None:
        return self.machine.outcome(self.state)

    @property
    def finished(self) -> bool:
        return self.outcome is not None

    def advance(self, move: Any = None, node: str | None = None) -> Run:
        """Apply the label or reply `move` at `node` (default: the active node) as the runtime does, ignoring bounds.

        On `Refused` the run is unchanged.
        """
        if node is None:
            node = self.active
        if node is None:
            raise Refused("the run has finished")
        try:
            resolved_move = self.machine.move(self.state, node, move)
            self.state = self.machine.apply(self.state, resolved_move)
        except Refused as error:
            if node in self.ready:
                raise
            status = f"{format_list(self.ready)} can act" if self.ready else "the run has finished"
            raise Refused(f"{error}; {status}") from None
        self.trace.append(resolved_move.step)
        self.applied_moves.append(resolved_move)
        self.steps += resolved_move.cost
        return self
