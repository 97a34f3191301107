"""The runs of a `Program` as one `Machine`, in which a called graph runs inside the step that calls it."""

from collections.abc import Callable, Collection, Hashable, Sequence
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from graphlint.model import Call, Graph, Machine, Move, Step, qualify_node

from .call_sites import REFUSED, CallSites, qualify_move
from .program import Program


class MoveKind(Enum):
    """A step that calls graphs is `ENTER`, then `CALL`, the callee's moves and `RETURN` for each call, then `LEAVE`."""

    STEP = auto()
    ENTER = auto()  # executes the node; its label is already chosen but not yet reported
    CALL = auto()
    RETURN = auto()
    LEAVE = auto()  # reports the label


class MoveData(NamedTuple):
    """The `data` of each move of a `CallMachine`."""

    kind: MoveKind
    frame: Frame
    inner: Move | None = None  # the move of the frame's own machine
    call: Call | None = None
    callee: Graph | None = None


class Frame:
    """One activation of `graph`. There is one object for each graph and return point, so identity is equality."""

    def __init__(
        self, graph: Graph, machine: Machine[Any], sites: CallSites, caller: CallState | None, call: Call | None
    ) -> None:
        self.graph = graph
        self.machine = machine
        self.sites = sites
        self.caller = caller
        self.call = call
        self.depth: int = caller.frame.depth + 1 if caller else 0
        self.root_state: Any = caller and (caller.frame.root_state if caller.frame.caller else caller.state)
        self.prefix = qualify_node(graph.name, "") if caller else ""


class CallState(NamedTuple):
    frame: Frame
    state: Any  # of the frame's machine; during a call, the state before the calling step
    move: Move | None = None  # the step whose calls are in progress
    pending_nodes: tuple[str, ...] = ()  # the nodes of that step that have yet to call


class CallMachine(Machine[CallState]):
    """`get_machine` gives the machine of a graph, or None for a called graph whose steps are to be left out."""

    def __init__(self, program: Program, get_machine: Callable[[Graph], Machine[Any] | None]) -> None:
        self._get_machine = get_machine
        self._frames: dict[tuple[Graph, Hashable], Frame] = {}
        self._get_sites = cache(lambda graph: CallSites(program, graph, get_machine))
        root_machine = get_machine(program.root)
        assert root_machine is not None
        self._root_machine = root_machine
        root_frame = Frame(program.root, root_machine, self._get_sites(program.root), None, None)
        self.start = CallState(root_frame, root_machine.start)

    def get_calls(self, graph: Graph) -> Collection[str]:
        """Return the nodes of `graph` that can call a graph whose steps are included."""
        return self._get_sites(graph).targets

    def moves(self, state: CallState) -> Sequence[Move]:
        if state.move is not None:
            return self._list_call_moves(state, state.move)
        frame, moves = state.frame, []
        if frame.caller and frame.machine.is_finished(state.state):
            outcome = frame.machine.outcome(state.state)
            moves.append(Move(frame.prefix, outcome, 0, data=MoveData(MoveKind.RETURN, frame)))
        for move in frame.sites.omit_failure_moves(frame.machine.moves(state.state)):
            kind = MoveKind.ENTER if frame.sites.list_calling_nodes(move) else MoveKind.STEP
            moves.append(_wrap_move(frame, move, kind))
        return moves

    def _list_call_moves(self, state: CallState, step: Move) -> list[Move]:
        frame = state.frame
        if not state.pending_nodes:
            return [_wrap_move(frame, step._replace(cost=0, members=(), repeatable_members=()), MoveKind.LEAVE)]
        node = state.pending_nodes[0]
        return [
            Move(frame.prefix + node, call.name, 0, data=MoveData(MoveKind.CALL, frame, None, call, callee))
            for call, callee in frame.sites.targets[node]
        ]

    def apply(self, state: CallState, move: Move) -> CallState:
        frame, data = state.frame, move.data
        match data.kind:
            case MoveKind.STEP:
                return CallState(frame, frame.machine.apply(state.state, data.inner))
            case MoveKind.ENTER:
                return CallState(frame, state.state, data.inner, frame.sites.list_calling_nodes(data.inner))
            case MoveKind.CALL:
                return self._enter_callee(state._replace(pending_nodes=state.pending_nodes[1:]), data)
            case MoveKind.RETURN:
                assert frame.caller is not None and frame.call is not None
                return _resume_caller(frame.caller, frame.call, move.label or "")
        assert state.move is not None
        return CallState(frame, frame.machine.apply(state.state, state.move))

    def _enter_callee(self, caller: CallState, data: MoveData) -> CallState:
        machine = data.callee and self._get_machine(data.callee)
        if not data.call or not data.callee or not machine:
            return caller
        if data.call.max_depth is not None and caller.frame.depth >= data.call.max_depth:
            return _resume_caller(caller, data.call, REFUSED)
        frame_key = (data.callee, self.key(caller))
        if frame_key not in self._frames:
            self._frames[frame_key] = Frame(data.callee, machine, self._get_sites(data.callee), caller, data.call)
        return CallState(self._frames[frame_key], machine.start)

    def key(self, state: CallState) -> Hashable:
        frame = state.frame
        return frame, frame.machine.get_live_key(state.state), state.move and state.move.step, state.pending_nodes

    def outcome(self, state: CallState) -> str | None:
        return None if state.frame.caller or state.move else self._root_machine.outcome(state.state)

    def is_finished(self, state: CallState) -> bool:
        return not (state.frame.caller or state.move) and self._root_machine.is_finished(state.state)

    def ready(self, state: CallState) -> Sequence[str]:
        frame = state.frame
        return () if state.move else [frame.prefix + node for node in frame.machine.ready(state.state)]

    def counter(self, state: CallState, name: str) -> int:
        """Return a counter of the root graph."""
        return self._root_machine.counter(state.frame.root_state if state.frame.caller else state.state, name)


def _wrap_move(frame: Frame, move: Move, kind: MoveKind) -> Move:
    """Return `move` of the machine of `frame` with qualified node names."""
    node, label, cost, asks, _, members, answers, repeatable_members = qualify_move(move, frame.prefix)
    return Move(node, label, cost, asks, MoveData(kind, frame, move), members, answers, repeatable_members)


def _resume_caller(caller: CallState, call: Call, outcome: str) -> CallState:
    assert caller.move is not None
    frame = caller.frame
    failure = frame.sites.find_failure_move(frame.machine, caller.state, caller.move, call, outcome)
    return caller._replace(move=failure, pending_nodes=()) if failure else caller


def list_root_steps(moves: Sequence[Move]) -> list[Step]:
    """Return the steps of the root graph in a run of a `CallMachine`. The run may end inside a call."""
    steps: list[Step] = []
    for move in moves:
        if move.data.frame.caller is None and move.data.inner is not None:
            if move.data.kind is MoveKind.LEAVE:
                steps.pop()
            steps.append(move.step)
    return steps
