"""One small automaton for each clause of a policy.

A monitor's state is an integer, and a higher one is worse: whatever continuation violates the clause from a lower
state also does from a higher one. So of several possible orders within a step only the highest result matters.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from enum import IntFlag, auto
from functools import cache
from itertools import permutations

from graphlint.model import NO_CONDITION, Event, Move, Policy
from graphlint.proof.call_machine import MoveData, MoveKind
from graphlint.proof.program import GroupEvent

from .result import Clause

VIOLATED = sys.maxsize


class Role(IntFlag):
    EVENT = auto()
    TRIGGER = auto()  # an item of the clause's own list
    RESET = auto()


def get_move_kind(move: Move) -> MoveKind:
    return move.data.kind if isinstance(move.data, MoveData) else MoveKind.STEP


class Monitor:
    """A subclass defines `observe_roles`; this class turns a move into the occurrences that it observes."""

    clause: Clause
    start = 0
    max_safe_state = -1  # no continuation violates the clause from a state up to this
    # The roles that can only make the state worse. They are assumed where a member's move is not known.
    harmful_roles = Role.EVENT | Role.RESET

    def __init__(self, event: Event, triggers: Sequence[Event] = (), resets: Sequence[Event] = ()) -> None:
        self.event, self.triggers, self.resets = event, triggers, resets
        self.roles_by_node: dict[str, dict[str | None, int]] = {}
        self._groups = {item.node for item in (event, *triggers, *resets) if isinstance(item, GroupEvent)}
        for role, events in ((Role.EVENT, [event]), (Role.TRIGGER, triggers), (Role.RESET, resets)):
            for node, move in events:
                roles = self.roles_by_node.setdefault(node, {})
                roles[move] = roles.get(move, 0) | role
        self._observe_any_order = cache(self._find_worst_order)

    def observe_roles(self, state: int, roles: int) -> int:
        """Return the state after one occurrence that has all of `roles`."""
        raise NotImplementedError

    def is_violated_at_end(self, state: int) -> bool:
        return False

    def add_aliases(self, aliases: Mapping[str, str]) -> None:
        """Give the node `aliases[node]` the roles of `node` as well."""
        for node, alias in aliases.items():
            for move, roles in self.roles_by_node.get(node, {}).items():
                alias_roles = self.roles_by_node.setdefault(alias, {})
                alias_roles[move] = alias_roles.get(move, 0) | roles
        self._groups.update([aliases[node] for node in self._groups if node in aliases])

    def advance(self, state: int, move: Move) -> int:
        """Return the worst state after `move`. A group starts before its members and reports after them."""
        if not (move.members or move.answers or move.node in self.roles_by_node):
            return state
        answer_roles = self._collect_answer_roles(move)
        if not (move.members and move.cost):
            is_executed = move.cost or (move.node in self._groups and get_move_kind(move) is MoveKind.STEP)
            roles = self._get_start_roles(move.node) if is_executed else 0
            occurrences = [roles | answer_roles.pop(move.node, 0), *answer_roles.values()]
            return self.observe_parallel(state, occurrences)
        member_roles = [self._get_member_roles(member, answer_roles) for member in move.members]
        if any(self._get_member_roles(member, answer_roles) for member in move.repeatable_members):
            member_roles = self.repeat_occurrences(member_roles)
        if move.node in move.members:
            return self.observe_parallel(state, member_roles)
        state = self._observe_unless_violated(state, self._get_start_roles(move.node))
        return self._observe_unless_violated(self.observe_parallel(state, member_roles), answer_roles.get(move.node, 0))

    def _get_start_roles(self, node: str) -> int:
        return self.roles_by_node.get(node, {}).get(None, 0)

    def _collect_answer_roles(self, move: Move) -> dict[str, int]:
        """Return the roles of what each node reports in `move`."""
        kind = get_move_kind(move)
        if kind is MoveKind.ENTER:
            return dict.fromkeys((node for node, _ in move.list_answers()), 0)
        answer_roles: dict[str, int] = {}
        for node, label in move.list_answers() if kind in (MoveKind.STEP, MoveKind.LEAVE) else ():
            roles = self.roles_by_node.get(node, {}).get(NO_CONDITION if label is None else label, 0)
            answer_roles[node] = answer_roles.get(node, 0) | roles
        return answer_roles

    def _get_member_roles(self, member: str, answer_roles: Mapping[str, int]) -> int:
        roles = self._get_start_roles(member)
        if member in answer_roles:
            return roles | answer_roles[member]
        for possible_roles in self.roles_by_node.get(member, {}).values():
            roles |= possible_roles & self.harmful_roles
        return roles

    def repeat_occurrences(self, occurrences: list[int]) -> list[int]:
        """Return `occurrences` as often as it takes to stand for any number of repetitions."""
        return occurrences * 2

    def observe_parallel(self, state: int, occurrences: Sequence[int]) -> int:
        if len(occurrences) == 1:
            return self._observe_unless_violated(state, occurrences[0])
        # A third occurrence with the same roles gives no order that two do not.
        distinct = [roles for roles in sorted(set(occurrences)) if roles]
        repeated = [roles for roles in distinct if occurrences.count(roles) > 1]
        return self._observe_any_order(state, (*distinct, *repeated[:2]))

    def _find_worst_order(self, state: int, occurrences: tuple[int, ...]) -> int:
        worst = 0
        for order in set(permutations(occurrences)):
            current = state
            for roles in order:
                current = self._observe_unless_violated(current, roles)
            worst = max(worst, current)
        return worst

    def _observe_unless_violated(self, state: int, roles: int) -> int:
        return self.observe_roles(state, roles) if roles and state != VIOLATED else state


class OnlyAfterMonitor(Monitor):
    """State 0: a trigger has happened since the last reset. State 1: none has."""

    clause = "only-after"
    start = 1

    def __init__(self, event: Event, triggers: Sequence[Event] = (), resets: Sequence[Event] = ()) -> None:
        super().__init__(event, triggers, resets)
        if not resets:
            self.max_safe_state = 0

    def observe_roles(self, state: int, roles: int) -> int:
        if roles & Role.EVENT and state:
            return VIOLATED
        if roles & Role.TRIGGER:
            return 0
        return 1 if roles & Role.RESET else state


class NeverAfterMonitor(Monitor):
    """State 1: a trigger has happened."""

    clause = "never-after"
    harmful_roles = Role.EVENT | Role.TRIGGER

    def observe_roles(self, state: int, roles: int) -> int:
        if roles & Role.EVENT and state:
            return VIOLATED
        return 1 if roles & Role.TRIGGER else state


class FollowedByMonitor(Monitor):
    """State 1: an event has had no trigger in a later step yet."""

    clause = "followed-by"

    def observe_roles(self, state: int, roles: int) -> int:
        if roles & Role.EVENT:
            return 1
        return 0 if roles & Role.TRIGGER else state

    def is_violated_at_end(self, state: int) -> bool:
        return state > 0


class AtMostMonitor(Monitor):
    """The state counts the events."""

    clause = "at-most"

    def __init__(self, event: Event, limit: int) -> None:
        super().__init__(event)
        self.limit = limit

    def observe_roles(self, state: int, roles: int) -> int:
        return VIOLATED if state >= self.limit else state + 1

    def repeat_occurrences(self, occurrences: list[int]) -> list[int]:
        """Count only the listed members. The checker leaves a count that depends on the others undecided."""
        return occurrences

    def observe_parallel(self, state: int, occurrences: Sequence[int]) -> int:
        count = state + sum(1 for roles in occurrences if roles)
        return VIOLATED if count > self.limit else count


class MoveMonitor(AtMostMonitor):
    """Is violated by the first move that satisfies `predicate`."""

    def __init__(self, event: Event, predicate: Callable[[Move], bool]) -> None:
        super().__init__(event, 0)
        self._predicate = predicate

    def advance(self, state: int, move: Move) -> int:
        return VIOLATED if self._predicate(move) else state


def build_monitors(policy: Policy, resolve_event: Callable[[str], Event]) -> list[Monitor]:
    """Return one monitor for each clause that `policy` sets."""
    event = resolve_event(policy.event)

    def resolve_all(texts: Sequence[str]) -> list[Event]:
        return [resolve_event(text) for text in texts]

    monitors: list[Monitor] = []
    if policy.only_after:
        monitors.append(OnlyAfterMonitor(event, resolve_all(policy.only_after), resolve_all(policy.reset_by)))
    if policy.never_after:
        monitors.append(NeverAfterMonitor(event, resolve_all(policy.never_after)))
    if policy.at_most is not None:
        monitors.append(AtMostMonitor(event, policy.at_most))
    if policy.followed_by:
        monitors.append(FollowedByMonitor(event, resolve_all(policy.followed_by)))
    return monitors
