"""Decides a policy from its definition, over the states of the full machine and the history of its events."""

from collections import deque
from itertools import permutations

from graphlint.model import Move, Undecided, replay_steps
from graphlint.proof import StateSpace
from tests.inlined_runs import InlinedRuns, list_reports

MAX_STATES = 2000


def list_step_orders(move, groups=(), list_answers=Move.list_answers):
    """Return each possible sequence of steps within `move`, a step being the set of the events that it matches."""
    reports = {}
    for node, label in list_answers(move):
        reports.setdefault(node, set()).add(f"{node}:{label or '-'}")
    is_empty_group = move.node in groups and move.answers and move.label != "report"
    started = {move.node} if move.cost or is_empty_group else set()
    if not (move.cost and move.members):
        reports[move.node] = started | reports.get(move.node, set())
        return list(permutations(map(frozenset, reports.values())))
    members = [frozenset({member, *reports.get(member, ())}) for member in move.members]
    if move.node in move.members:
        return set(permutations(members))
    return {(frozenset(started), *order, frozenset(reports.get(move.node, ()))) for order in permutations(members)}


def is_violated(clauses, history, is_finished):
    event = clauses["event"]
    for index, step in enumerate(history):
        if event not in step:
            continue
        earlier, later = history[:index], history[index + 1 :]
        if "only_after" in clauses and not any(
            candidate & set(clauses["only_after"])
            and not any(between & set(clauses.get("reset_by", ())) for between in earlier[start + 1 :])
            for start, candidate in enumerate(earlier)
        ):
            return True
        if any(candidate & set(clauses.get("never_after", ())) for candidate in earlier):
            return True
        if is_finished and "followed_by" in clauses and not any(step & set(clauses["followed_by"]) for step in later):
            return True
    return sum(event in step for step in history) > clauses.get("at_most", len(history))


def list_named_events(clauses):
    return {clauses["event"], *(name for value in clauses.values() if isinstance(value, list) for name in value)}


def find_shortest_violation(machine, clauses, groups=()):
    """Return the length of a shortest violating run, or None."""
    names = list_named_events(clauses)
    list_answers = list_reports if isinstance(machine, InlinedRuns) else Move.list_answers
    queue, seen = deque([(machine.start, (), 0)]), set()
    while queue:
        state, history, length = queue.popleft()
        for move in machine.moves(state):
            successor = machine.apply(state, move)
            for order in list_step_orders(move, groups, list_answers):
                extended = (*history, *(step & names for step in order if step & names))
                if is_violated(clauses, extended, machine.is_finished(successor)):
                    return length + 1
                # Without a count, the order of the last occurrences determines the future.
                summary = extended if "at_most" in clauses else tuple(dict.fromkeys(reversed(extended)))
                if (key := (machine.key(successor), summary)) not in seen:
                    seen.add(key)
                    queue.append((successor, extended, length + 1))
    return None


def draw_clauses(random, events):
    clause = random.choice(["only_after", "only_after", "never_after", "at_most", "followed_by"])
    clauses = {"event": random.choice(events)}
    clauses[clause] = random.randint(0, 3) if clause == "at_most" else random.choices(events, k=random.randint(1, 2))
    if clause == "only_after" and random.random() < 0.5:
        clauses["reset_by"] = [random.choice(events)]
    return clauses


def compare_with_brute_force(workflow, random, policy_count):
    """Assert that `policy_count` random policies get the brute-force answer, and return their statuses."""
    runs, nodes = InlinedRuns(workflow), workflow.program.nodes
    space = StateSpace(runs, MAX_STATES)
    moves = [move for exits in space.exits for move, _ in exits]
    if not space.complete or any(len(move.members) > 5 for move in moves):
        return []
    groups = {name.removesuffix(node.id) + node.group for name, (_, node) in nodes.items() if node.group}
    events = {name for move in moves if move.cost for name in (move.node, *move.members)} & nodes.keys()
    events |= {
        f"{node}:{label or '-'}"
        for move in moves
        for node, label in list_reports(move)
        if node in nodes and not nodes[node].node.group
    }
    # Only a count or an interleaving that the machines do not list can leave a policy undecided.
    is_open_ended = workflow.prove().with_calls.guess or any(
        move.repeatable_members or (len(move.members) > 1 and move.data[-1].callers) for move in moves
    )
    calling_steps = [move for move in moves if move.cost and move.data[-1].callers]
    calling_nodes = {name for move in calling_steps for name in (move.node, *move.members)}
    statuses = []
    for _ in range(policy_count if events else 0):
        clauses = draw_clauses(random, sorted(events))
        # The start and the report of a step that calls are one step or two, depending on what else the policy names.
        named = list_named_events(clauses)
        if any(event.rpartition(":")[0] in named & calling_nodes for event in named):
            continue
        try:
            result = workflow.check_policy(**clauses)
        except Undecided:
            assert is_open_ended, clauses
            statuses.append("undecided")
            continue
        expected_length = find_shortest_violation(runs, clauses, groups)
        statuses.append(result.status)
        assert result.status in (("holds", "vacuous") if expected_length is None else ("violated",)), (clauses, result)
        if expected_length is not None:
            # `run` omits the steps of launched graphs.
            assert workflow.graph.calls or len(result.run) == expected_length, clauses
            replay_steps(workflow.machine, result.run)
    return statuses
