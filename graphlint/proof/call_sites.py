"""The moves of one graph that call other graphs, and the effect of a callee's outcome on them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from graphlint.model import Call, Graph, Machine, Move, Step

from .program import Program

REFUSED = "refused"  # in place of the outcome of a callee that is nested too deeply to start


class CallTarget(NamedTuple):
    call: Call
    callee: Graph | None  # None if it is not in the tree


def list_executed_nodes(move: Move) -> Sequence[str]:
    """Return the nodes whose work `move` does: its own node and its parallel members, if it costs a step."""
    if not move.cost:
        return ()
    return move.members if move.node in move.members else (move.node, *move.members)


def qualify_move(move: Move, prefix: str) -> Move:
    """Return `move` with `prefix` before the name of each node."""
    if not prefix:
        return move
    return move._replace(
        node=prefix + move.node,
        members=[prefix + member for member in move.members],
        answers=[Step(prefix + node, label) for node, label in move.answers],
        repeatable_members=[prefix + member for member in move.repeatable_members],
    )


def _count_calls(move: Move, node: str) -> int:
    """Return the calls that `node` makes in one execution. A group that calls does so once for each of its items."""
    return len(move.members) if move.members and node not in move.members else 1


def _strip_item_count(move: Move) -> str | None:
    """Return the label of `move` without the `:N` with which a for-each tells its item counts apart."""
    return move.label and move.label.removesuffix(f":{move.cost}")


class CallSites:
    """`targets` has the alternatives of each node of `graph` that can call a graph that satisfies `is_included`."""

    def __init__(self, program: Program, graph: Graph, is_included: Callable[[Graph], object]) -> None:
        self._program, self._graph = program, graph
        targets: dict[str, list[CallTarget]] = {}
        for call in graph.calls:
            callees: Sequence[Graph | None] = program.resolve_call(call) or [None]
            targets.setdefault(call.node, []).extend(CallTarget(call, callee) for callee in callees)
        self.targets = {
            node: alternatives
            for node, alternatives in targets.items()
            if any(callee and is_included(callee) for _, callee in alternatives)
        }

    def list_calling_nodes(self, move: Move) -> tuple[str, ...]:
        """Return the nodes that call a graph in `move`, once for each call."""
        if not self.targets:
            return ()
        nodes = (node for node in list_executed_nodes(move) if node in self.targets)
        return tuple(node for node in nodes for _ in range(_count_calls(move, node)))

    @cached_property
    def _failure_labels(self) -> dict[str, set[str]]:
        return {
            node: {
                label
                for call, callee in alternatives
                for outcome in (self._program.get_proof(callee).outcomes if callee else ())
                if (label := self._graph.get_failure_move(call, outcome.name))
            }
            for node, alternatives in self.targets.items()
        }

    def omit_failure_moves(self, moves: Sequence[Move]) -> Sequence[Move]:
        """Return the `moves` of one state without those that stand for a callee's failure, which its run decides."""
        if not self.targets:
            return moves
        return [move for move in moves if not self._is_failure_move(move, moves)]

    def _is_failure_move(self, move: Move, alternatives: Sequence[Move]) -> bool:
        for node in list_executed_nodes(move):
            labels = self._failure_labels.get(node, ())
            # If every move with this number of items is a failure, one of them has to start the call.
            if _strip_item_count(move) in labels and any(
                other.cost == move.cost and _strip_item_count(other) not in labels for other in alternatives
            ):
                return True
        return False

    def find_failure_move(self, machine: Machine[Any], state: Any, step: Move, call: Call, outcome: str) -> Move | None:
        """Return the move that replaces `step` from `state` once `call` ends in `outcome`; None if `step` goes on."""
        failure_label = self._graph.get_failure_move(call, outcome)
        if failure_label is None:
            return None
        listed = (move for move in machine.moves(state) if _strip_item_count(move) == failure_label)
        failure = next((move for move in listed if move.cost == step.cost), None)
        return failure or machine.move(state, step.node, failure_label)
