"""Compares the runs of two graphs by executing their machines.

Each search has a work limit. A search can only add changes: when it is incomplete, the comparison of the
documents still reports every edit that is not known to be harmless.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice, product
from typing import Any

from graphlint.lint.workflow import Workflow
from graphlint.model import Graph, Machine, Move, Step, Undecided, format_run
from graphlint.proof.state_space import LazyStateSpace
from graphlint.source import format_list, quote_value

from .changes import Change
from .exemptions import Exemptions

MAX_TRANSITIONS = 30_000
_MAX_REACHABILITY_WORK = 2_000_000

type _AnswerTargets = Mapping[Step, Collection[str]]


def have_same_runs(old: Machine[Any] | None, new: Machine[Any] | None) -> bool:
    """Return true if the signatures show that the machines are equal. False means that it is not known."""
    if old is None or new is None or type(old) is not type(new):
        return False
    signature = old.get_signature()
    return signature is not None and signature == new.get_signature()


def find_new_run(old: LazyStateSpace, new: LazyStateSpace, exemptions: Exemptions) -> Change | None:
    """Return a shortest run that `new` allows and `old` does not, by breadth-first search of their product.

    A node and a label name a move within a state, so a run determines the state of each machine, and the runs of
    `new` are among those of `old` exactly if no reachable pair of states differs in a move or in its outcome.
    """
    pairs = [(0, 0)]
    predecessors: list[tuple[int, Move] | None] = [None]
    visited = set(pairs)
    transition_count = 0

    def describe_run(index: int, last_steps: list[Step], remark: str = "") -> Change:
        steps = last_steps
        while predecessor := predecessors[index]:
            index, move = predecessor
            steps.append(move.step)
        run = format_run(steps[::-1])
        return Change("run", f"new run: {run}{remark}", new=run)

    for index, (old_index, new_index) in enumerate(pairs):
        outcome = new.machine.outcome(new.states[new_index])
        if outcome not in (None, old.machine.outcome(old.states[old_index]), *exemptions.LIMIT_OUTCOMES):
            return describe_run(index, [], f", which ends as {quote_value(outcome)}")
        old_transitions = {(move.node, move.label): (move, target) for move, target in old.get_transitions(old_index)}
        for move, new_target in new.get_transitions(new_index):
            old_move, old_target = old_transitions.get((move.node, move.label), (None, 0))
            is_limit_move = move.label in exemptions.LIMIT_MOVES
            if is_limit_move and (old_move is None or new.machine.outcome(new.states[new_target])):
                continue
            if old_move is None or move.cost > old_move.cost:
                return describe_run(index, [move.step])
            if old_move.asks and not move.asks:
                return describe_run(index, [move.step], ", whose last step has no human gate")
            if (pair := (old_target, new_target)) not in visited:
                visited.add(pair)
                pairs.append(pair)
                predecessors.append((index, move))
            transition_count += move.work
        if transition_count > MAX_TRANSITIONS:
            break
    return None


def compare_runs(old: Workflow, new: Workflow, exemptions: Exemptions) -> Iterator[Change]:
    """Yield a run that only `new` allows and, for each answer of a gate, the nodes that can follow it only there."""
    if have_same_runs(old.machine, new.machine):
        return
    old_space, new_space = LazyStateSpace(old.machine), LazyStateSpace(new.machine)
    new_run = None
    # A machine raises `Undecided` for a state that has too many moves to list, which ends a search as its limit does.
    with suppress(Undecided):
        new_run = find_new_run(old_space, new_space, exemptions)
        # Without a new run, no answer can reach a new node.
        if new_run and (old_targets := _map_answer_targets(old.graph, old_space)):
            yield from _compare_answer_targets(old_targets, _map_answer_targets(new.graph, new_space))
    if new_run:
        yield new_run


def _compare_answer_targets(old: _AnswerTargets, new: _AnswerTargets) -> Iterator[Change]:
    for answer, targets in new.items():
        if answer in old and (added := [node for node in targets if node not in old[answer]]):
            subject = "the default answer" if answer.move is None else f"the answer {quote_value(answer.move)}"
            message = f"{subject} of the gate {quote_value(answer.node)} can now reach {format_list(added)}"
            yield Change("answer", message, new={"gate": answer.node, "answer": answer.move, "nodes": added})


def _map_answer_targets(graph: Graph, space: LazyStateSpace) -> _AnswerTargets:
    """Map each answer of a gate to the nodes that can run after it, before that gate is answered again."""
    gates = {node.id for node in graph.nodes if node.gate}
    transitions = _list_all_transitions(space) if gates else {}
    states_by_answer: dict[Step, set[int]] = defaultdict(set)
    states_by_node: dict[str, set[int]] = defaultdict(set)  # those in which the node can act
    for state, outgoing in transitions.items():
        for move, target in outgoing:
            states_by_node[move.node].add(state)
            if move.node in gates:
                states_by_answer[move.step].add(target)
    all_successors = {state: [target for _, target in outgoing] for state, outgoing in transitions.items()}

    @lru_cache(1)
    def omit_gate(gate: str) -> Mapping[int, Sequence[int]]:
        return all_successors | {
            state: [target for move, target in transitions[state] if move.node != gate]
            for state in states_by_node[gate]
        }

    def collect_following_nodes(frontier: set[int], gate: str) -> dict[str, None]:
        successors, reached = omit_gate(gate), set[int]()
        while frontier:
            reached |= frontier
            frontier = set().union(*map(successors.__getitem__, frontier)) - reached
        nodes = (node for node, states in states_by_node.items() if not states.isdisjoint(reached))
        return dict.fromkeys(node for node in nodes if node != gate)

    max_answers = _MAX_REACHABILITY_WORK // (1 + sum(map(len, transitions.values())))
    answers = islice(states_by_answer.items(), max_answers)
    return {answer: collect_following_nodes(states, answer.node) for answer, states in answers}


def _list_all_transitions(space: LazyStateSpace) -> dict[int, list[tuple[Move, int]]]:
    """Return the transitions of every state, or of none past the work limit."""
    transitions, transition_count = {}, 0
    for index, _ in enumerate(space.states):
        transitions[index] = space.get_transitions(index)
        transition_count += sum(move.work for move, _ in transitions[index])
        if transition_count > MAX_TRANSITIONS:
            return {}
    return transitions


def find_gate_bypasses(old: Workflow, new: Workflow) -> Iterator[Change]:
    """Yield, for each gate, a node that was reachable only through it and is now reachable without it.

    The first such node of a run is the target of a changed edge, so only those targets are tried.
    """
    changed_edges = _collect_open_edges(old.graph) ^ _collect_open_edges(new.graph)
    candidates = sorted({target for _, target, _ in changed_edges} & old.graph.node.keys() & new.graph.node.keys())
    gates = [node.id for node in old.nodes if node.gate and node.id in new.graph.node]
    max_queries = max(20, _MAX_REACHABILITY_WORK // (10 * len(new.nodes) + 1))
    is_undecided = len(gates) * len(candidates) > max_queries
    bypassed_gates = set()
    for gate, node in islice(product(gates, candidates), max_queries):
        try:
            run = gate not in bypassed_gates and new.find_run(node, gate)
            if run and not old.find_run(node, gate) and old.find_run(node):
                bypassed_gates.add(gate)
                message = (
                    f"{quote_value(node)} can now be reached without the gate {quote_value(gate)}: {format_run(run)}"
                )
                yield Change("bypass", message, new={"gate": gate, "node": node})
        except Undecided:
            is_undecided = True
    if is_undecided:
        yield Change("bypass", "the search for runs that bypass a gate exceeded its work limit")


def _collect_open_edges(graph: Graph) -> set[tuple[str, str, str | None]]:
    closed_moves = {(bound.node, bound.label) for bound in graph.bounds if bound.limit == 0}
    edges = (edge for edge in graph.edges if edge.taken and (edge.source, edge.label) not in closed_moves)
    return {(edge.source, edge.target, edge.label) for edge in edges}
