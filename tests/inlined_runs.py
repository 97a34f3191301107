"""A reference for the runs of a workflow with its launched graphs: an explicit stack of full machine states."""

from typing import NamedTuple

from graphlint.model import Machine, Move, Step


class Activation(NamedTuple):
    graph: object
    prefix: str
    state: object
    step: Step | None = None  # the step whose calls are in progress
    callers: tuple = ()  # its nodes that have yet to call, once for each call


class InlinedRuns(Machine):
    """A move's `data` is its successor, and its `answers` are exactly what it reports."""

    def __init__(self, workflow):
        self.program = workflow.program
        self.start = (Activation(workflow.graph, "", workflow.machine.start),)

    def list_callees(self, graph, node):
        calls = (call for call in graph.calls if call.node == node)
        return [(call, callee) for call in calls for callee in self.program.resolve_call(call)]

    def list_failure_labels(self, graph, node):
        return {
            graph.get_failure_move(call, outcome.name)
            for call, callee in self.list_callees(graph, node)
            for outcome in self.program.get_proof(callee).outcomes
        } - {None}

    def moves(self, stack):
        *outer, top = stack
        graph, prefix, state, step, callers = top
        machine = graph.machine
        if callers:
            waiting = top._replace(callers=callers[1:])
            return [
                Move(prefix + callers[0], call.name, 0, data=(*outer, waiting, _start_activation(callee)))
                for call, callee in self.list_callees(graph, callers[0])
            ]
        if step:
            move = machine.move(state, *step)
            successor = (*outer, Activation(graph, prefix, machine.apply(state, move)))
            return [Move(prefix + step.node, "report", 0, data=successor, answers=_qualify_answers(prefix, move))]
        if outer and machine.is_finished(state):
            return [
                Move(prefix, "return", 0, data=(*outer[:-1], self.resume_caller(outer[-1], machine.outcome(state))))
            ]
        moves = machine.moves(state)
        return [inlined for move in moves if (inlined := self.inline_move(stack, move, moves))]

    def resume_caller(self, caller, outcome):
        calls = (call for call in caller.graph.calls if call.node == caller.step.node)
        label = next((caller.graph.get_failure_move(call, outcome) for call in calls), None)
        if label is None:
            return caller
        machine = caller.graph.machine
        item_count = machine.move(caller.state, *caller.step).cost
        if any(move.label == f"{label}:{item_count}" for move in machine.moves(caller.state)):
            label = f"{label}:{item_count}"
        return caller._replace(step=Step(caller.step.node, label), callers=())

    def inline_move(self, stack, move, alternatives):
        *outer, top = stack
        graph, prefix, state, _, _ = top
        # A for-each calls once for each item.
        nodes = [member if self.list_callees(graph, member) else move.node for member in move.members or [move.node]]
        if move.node in move.members:
            nodes = move.members
        callers = tuple(node for node in nodes if move.cost and self.list_callees(graph, node))
        inlined = move._replace(
            node=prefix + move.node,
            members=[prefix + member for member in move.members],
            repeatable_members=[prefix + member for member in move.repeatable_members],
            answers=_qualify_answers(prefix, move),
        )
        if not callers:
            return inlined._replace(data=(*outer, top._replace(state=graph.machine.apply(state, move))))
        failure_labels = self.list_failure_labels(graph, move.node)
        other_labels = {_get_base_label(other) for other in alternatives if other.cost == move.cost}
        if _get_base_label(move) in failure_labels and other_labels - failure_labels:
            return None
        return inlined._replace(data=(*outer, top._replace(step=move.step, callers=callers)))

    def apply(self, stack, move):
        return move.data

    def key(self, stack):
        return tuple(item._replace(state=item.graph.machine.key(item.state)) for item in stack)

    def outcome(self, stack):
        (graph, _, state, step, _), *inner = stack
        return None if inner or step else graph.machine.outcome(state)

    def is_finished(self, stack):
        return self.outcome(stack) is not None and stack[0].graph.machine.is_finished(stack[0].state)


def list_reports(move):
    """Return the answers that `move` reports. A step that calls reports only after its calls."""
    return [] if move.cost and move.data[-1].callers else move.answers


def _get_base_label(move):
    return (move.label or "").partition(":")[0]


def _start_activation(graph):
    return Activation(graph, f"{graph.name}::", graph.machine.start)


def _qualify_answers(prefix, move):
    return [Step(prefix + node, label) for node, label in move.list_answers()]
