"""A format's run semantics, as a pure state machine."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from graphlint.source import format_list, quote_value


class Refused(Exception):
    """The runtime would not accept this move."""


class Step(NamedTuple):
    """A node that is handed out, and the move that it then reports. None is "no condition"."""

    node: str
    move: str | None


class Move(NamedTuple):
    """Something that can happen next. Node and label together name it within a state."""

    node: str
    label: str | None
    cost: int = 1  # in steps: 0 or more
    asks: bool = False  # a human gate, which ends an unattended segment
    data: Any = None  # the dialect's own
    members: Sequence[str] = ()  # the nodes that run in parallel within this step, in no defined order
    # What events see in place of `step`, where `label` joins several answers or tells variants of one answer apart.
    answers: Sequence[Step] = ()
    repeatable_members: Sequence[str] = ()  # those of `members` that can run any number of times more

    @property
    def step(self) -> Step:
        return Step(self.node, self.label)

    @property
    def work(self) -> int:
        """What a work limit charges for this move. The answers of parallel nodes are computed one by one."""
        return 1 + len(self.answers) // 2

    def list_answers(self) -> Sequence[Step]:
        return self.answers or (self.step,)


class Machine[State](ABC):
    """States are immutable and hashable. No method should cost more on a larger graph."""

    start: State

    @abstractmethod
    def moves(self, state: State) -> Sequence[Move]:
        """The moves that the bounds still allow, in a fixed order, the most ordinary first."""

    @abstractmethod
    def apply(self, state: State, move: Move) -> State:
        """What the runtime does, bound or no bound. Raises `Refused` where it would refuse."""

    @abstractmethod
    def outcome(self, state: State) -> str | None:
        """How the run has ended, or None. Moves may be left even so."""

    def get_error(self, state: State) -> str | None:
        """Return the cause if the run ended in an error that the graph causes, such as no matching route.

        A declared failing end, a failure of the agent and a runtime limit are not such errors.
        """
        return None

    def key(self, state: State) -> Hashable:
        """A finite summary of all that later moves depend on."""
        return state

    def get_live_key(self, state: State) -> Hashable:
        """As `key`, without the counters that no later move reads, so that consecutive loops add up."""
        return self.key(state)

    def prune_sequential_state(self, state: State) -> State:
        """Return `state` without what no later move reads, provided that only the first ready node ever moves."""
        return state

    def get_signature(self) -> object:
        """Return plain data that determines the moves, successors and outcomes, or None if there is none.

        Two machines of one class with equal signatures have the same runs.
        """
        return None

    def is_finished(self, state: State) -> bool:
        """Return whether the run is over. A run that is suspended at a human gate has an outcome, and is not."""
        return self.outcome(state) is not None

    def counters(self, state: State) -> Mapping[str, int]:
        """Counts that never fall during a run, by name. Bounds refer to these names."""
        return {}

    def counter(self, state: State, name: str) -> int:
        return self.counters(state).get(name, 0)

    def ready(self, state: State) -> Sequence[str]:
        """The nodes that can act, the active one first."""
        return list(dict.fromkeys(move.node for move in self.moves(state)))

    def move(self, state: State, node: str, label: Any) -> Move:
        """The move that a user's word stands for. Override it to take more than `moves` lists."""
        node_moves = [move for move in self.moves(state) if move.node == node]
        for move in node_moves:
            if move.label == label:
                return move
        if label is None and node_moves:
            return node_moves[0]
        labels = [move.label for move in node_moves if move.label is not None]
        choices = f"; it can report {format_list(labels, 'or')}" if labels else ""
        raise Refused(f"{quote_value(node)} cannot report {quote_value(label)} now{choices}")

    def edges_taken(self, state: State, move: Move) -> Iterable[int]:
        """The indices in `Graph.edges` that a move uses, for coverage."""
        return ()

    def breaches(self, state: State) -> Iterable[tuple[str, str]]:
        """The name and message of each invariant of this format that a state breaks."""
        return ()


def replay_steps[State](machine: Machine[State], steps: Iterable[Step], state: State | None = None) -> State:
    """The state after `steps`. Raises `Refused` unless the bounds allow each of them."""
    current = machine.start if state is None else state
    for node, label in steps:
        for move in machine.moves(current):
            if move.node == node and move.label == label:
                current = machine.apply(current, move)
                break
        else:
            raise Refused(f"{quote_value(node)} may not report {quote_value(label)} here")
    return current


def format_run(steps: Sequence[Step], most: int = 24, goes_on: bool = False) -> str:
    """`plan > build > review -fail-> build`, with the middle left out of a long run."""
    words = [f"{node} >" if move is None else f"{node} -{move}->" for node, move in steps]
    if len(words) > most:
        words[most // 2 : -most // 2] = [f"({len(words) - most:,} more) >"]
    if steps and not goes_on:
        words[-1] = steps[-1].node if steps[-1].move is None else f"{steps[-1].node} ({steps[-1].move})"
    return " ".join([*words, "..."] if goes_on else words)
