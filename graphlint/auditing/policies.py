"""The monitors of the policies that an audit checks, and the deviations that they report."""

from collections.abc import Iterable, Sequence

from graphlint.model import NO_CONDITION, Graph, Move, Policy, Undecided, find_reachable
from graphlint.policy.monitors import Monitor, build_monitors
from graphlint.proof.program import Program
from graphlint.source import format_count, format_list, quote_value

from .diagnostics import Mismatch
from .matching import UNREPORTED, MonitorStates
from .model import DeviationKind, RecordedStep


class PolicyMonitors:
    """Raises `Undecided` for a policy whose events are not in `program`."""

    def __init__(self, program: Program, policies: Iterable[Policy]) -> None:
        self._program = program
        self._policies: list[Policy] = []  # of each monitor
        self.monitors: list[Monitor] = []
        for policy in policies:
            try:
                monitors = build_monitors(policy, program.resolve_event)
            except ValueError as error:
                raise Undecided(f"cannot check the policy {quote_value(policy.name)}: {error}") from None
            self.monitors += monitors
            self._policies += [policy] * len(monitors)
        self.start = tuple(monitor.start for monitor in self.monitors)

    def list_observers(self, callees: Sequence[Graph]) -> list[int]:
        """Return the indices of the monitors that have an event in `callees`, or in a graph that those call."""
        graphs = find_reachable(callees, self._program.list_callees)
        return [
            index
            for index, monitor in enumerate(self.monitors)
            if any(self._program.nodes[node].graph in graphs for node in monitor.roles_by_node)
        ]

    def advance_best_case(self, states: MonitorStates, step: RecordedStep, prefix: str) -> MonitorStates:
        """Return the lowest state of each monitor over all moves that `step` can be, with no machine to narrow them."""
        node, members = prefix + step.node, [prefix + member.node for member in step.members if member.node]
        cost = min(step.attempt_count, 1)
        successors = []
        for monitor, state in zip(self.monitors, states, strict=True):
            labels = [step.move] if step.move else [UNREPORTED, *filter(None, monitor.roles_by_node.get(node, ()))]
            moves = (Move(node, None if label == NO_CONDITION else label, cost, members=members) for label in labels)
            successors.append(min(monitor.advance(state, move) for move in moves))
        return tuple(successors)

    def explain_violation(self, index: int) -> Mismatch:
        policy, event = self._policies[index], quote_value(self._policies[index].event)
        match self.monitors[index].clause:
            case "only-after":
                since = f"since the last {format_list(policy.reset_by, 'or')}" if policy.reset_by else "before it"
                problem = f"{event} happens with no {format_list(policy.only_after, 'or')} {since}"
            case "never-after":
                problem = f"{event} happens after {format_list(policy.never_after, 'or')}"
            case "followed-by":
                problem = f"the run finishes with no {format_list(policy.followed_by, 'or')} after {event}"
            case _:
                excess = f" more than {format_count(policy.at_most, 'time')}" if policy.at_most else ""
                problem = f"{event} happens{excess}"
        return self._build_mismatch(index, "policy", f"is violated: {problem}")

    def explain_undecided(self, index: int, missing_part: str) -> Mismatch:
        return self._build_mismatch(index, "policy-undecided", f"is not confirmed: the recording omits {missing_part}")

    def _build_mismatch(self, index: int, kind: DeviationKind, predicate: str) -> Mismatch:
        place = self._program.nodes[self.monitors[index].event.node].node.place
        return Mismatch(kind, f"the policy {quote_value(self._policies[index].name)} {predicate}", place)
