"""Decides a policy for a graph. Whatever is not proved to hold does not pass."""

from collections.abc import Sequence

from graphlint.model import NO_CONDITION, Event, Move, Policy, Step, Undecided, qualify_node
from graphlint.proof.call_machine import MoveKind, list_root_steps
from graphlint.proof.program import GroupEvent, Program
from graphlint.source import format_list, quote_value, suggest_name

from .monitors import AtMostMonitor, Monitor, MoveMonitor, OnlyAfterMonitor, build_monitors, get_move_kind
from .result import PolicyResult, Violation
from .search import TraceStep, ViolationSearch
lazy from .diagnostics import explain_violation


class _InvalidEventError(ValueError):
    def __init__(self, text: str, reason: str) -> None:
        super().__init__(reason)
        self.text = text


class PolicyChecker:
    """Resolves the event names `texts` in `program`, and searches it.

    Raises `ValueError` for a name that is not in the program, and `Undecided` if its runs are not all known.
    With `follows_recursion`, a node of the root graph also names that node in the runs that it calls of itself.
    """

    def __init__(self, program: Program, texts: Sequence[str], follows_recursion: bool = False) -> None:
        self._program = program
        root_proof = program.get_proof(program.root)
        if not program.is_runnable(program.root):
            raise Undecided(f"the runs of {quote_value(program.root.name)} are not known: {root_proof.reason}")
        self.events = {text: self._resolve_event(text) for text in texts}
        nodes = {event.node for event in self.events.values()}
        self._aliases: dict[str, str] = {}
        if follows_recursion and program.root in program.called_graphs:
            self._aliases = {node: qualify_node(program.root.name, node) for node in nodes & program.root.node.keys()}
        self._enters_calls = bool(self._aliases) or not nodes <= program.root.node.keys()
        searched_program = program if self._enters_calls else Program(program.root, program.get_proof, lambda call: ())
        self.search = ViolationSearch(searched_program, nodes.union(self._aliases.values()))
        self._require_complete_calls()
        self._occurring: dict[Event, bool] = {}
        for text, event in self.events.items():
            if event.move is not None:
                self._validate_move(text, event)
            else:
                self._validate_node(text, event)

    def _resolve_event(self, text: str) -> Event:
        try:
            return self._program.resolve_event(text)
        except ValueError as error:
            raise _InvalidEventError(text, str(error)) from None

    def _require_complete_calls(self) -> None:
        """A graph that was not read could call the graph of an event, so every callee must be known."""
        program = self._program
        if not self._enters_calls:
            return
        unknown_names = [call.name for call in program.unresolved_calls if call.assumed is None]
        unknown_names += [graph.name for graph in program.called_graphs if not program.is_runnable(graph)]
        if unknown_names:
            raise Undecided(f"the runs of the called graph {quote_value(unknown_names[0])} are not known")

    def _validate_node(self, text: str, event: Event) -> None:
        """Reject a node that no step executes by design, since it would match nothing."""
        name = quote_value(event.node)
        if event.node in self._program.supervisors:
            raise _InvalidEventError(text, f"{name} is active throughout a run; name one of its moves, as NODE:MOVE")
        graph, node = self._program.nodes[event.node]
        if node.implicit and graph.routing is None and not self.can_occur(event):
            raise _InvalidEventError(text, f"{name} is not a step; name the node or the move next to it")

    def _validate_move(self, text: str, event: Event) -> None:
        """A misspelt move would match nothing, and so make `never-after` or `reset-by` pass."""
        graph, node = self._program.nodes[event.node]
        # Its move is not part of the model, so the monitors assume the worst one, which would hide a typo.
        if node.group is not None:
            raise _InvalidEventError(text, f"{quote_value(node.id)} runs in a parallel group, which reports for it")
        labels = {edge.label or NO_CONDITION: None for edge in graph.edges if edge.source == node.id}
        is_routed_label = graph.routing is not None and event.move in labels
        if is_routed_label or self.can_occur(event):
            return
        # The moves of a node that no run reaches cannot be told from typos. A supervisor is in every run.
        if event.node not in self._program.supervisors and not self.can_occur(Event(event.node)):
            return
        is_closed_by_bound = any((bound.node, bound.label) == (node.id, event.move) for bound in graph.bounds)
        if not is_closed_by_bound:
            default_hint = (
                f"its edges have {format_list(labels)}" if labels else "'graphlint simulate -i' shows its moves"
            )
            hint = suggest_name(event.move or "", labels.keys() - {event.move}, default_hint)
            raise _InvalidEventError(text, f"{quote_value(event.node)} never reports {quote_value(event.move)}; {hint}")

    def can_occur(self, event: Event) -> bool:
        if event not in self._occurring:
            self._occurring[event] = self.search.find_violation(AtMostMonitor(event, 0)) is not None
        return self._occurring[event]

    def find_violations(self, policy: Policy) -> list[Violation]:
        violations = []
        for monitor in build_monitors(policy, self.events.__getitem__):
            monitor.add_aliases(self._aliases)
            if trace := self._decide_clause(monitor):
                violations.append(Violation(monitor.clause, explain_violation(self._program, policy, monitor, trace)))
        return violations

    def _decide_clause(self, monitor: Monitor) -> list[TraceStep] | None:
        """Return a run that violates `monitor`, or None if the clause is proved."""
        if isinstance(monitor, AtMostMonitor) and self._is_count_proved(monitor):
            return None
        if trace := self.search.find_shortest_violation(monitor):
            return trace
        if not isinstance(monitor, AtMostMonitor):
            self._reject_concurrent_calls(monitor)
        elif monitor.limit and self.can_occur(monitor.event):
            self._reject_guessed_count(monitor)
        return None

    def _is_count_proved(self, monitor: AtMostMonitor) -> bool:
        """Return whether the proof already bounds the runs of the event's node, which needs no search."""
        proof = self._program.get_proof(self._program.root)
        # `max_runs` omits items beyond a guess, nested runs of the graph itself, and for-each groups with no items.
        if proof.guess or self._aliases or isinstance(monitor.event, GroupEvent):
            return False
        # In a format without routes, one run of a node can report several moves.
        if monitor.event.move is not None and self._program.root.routing is None:
            return False
        max_runs = proof.max_runs.get(monitor.event.node)
        return max_runs is not None and max_runs <= monitor.limit

    def _reject_guessed_count(self, monitor: Monitor) -> None:
        """Raise `Undecided` if a real run can have more events than the machines list."""
        subject = f"the count of {quote_value(monitor.event)}"
        for graph in self.search.graphs:
            if guess := self._program.get_proof(graph).guess:
                raise Undecided(f"{subject} rests on a guess: {guess}")

        def repeats_event(move: Move) -> bool:
            is_call = get_move_kind(move) is MoveKind.ENTER
            return any(is_call or member in monitor.roles_by_node for member in move.repeatable_members)

        if trace := self.search.find_violation(MoveMonitor(monitor.event, repeats_event)):
            member = quote_value(trace[-1].move.repeatable_members[0])
            raise Undecided(f"{subject} depends on the number of parallel runs of {member}, which is not known")

    def _reject_concurrent_calls(self, monitor: Monitor) -> None:
        """Raise `Undecided` if the items of a group call graphs whose interleaving can violate `monitor`.

        The search runs the items one after another. That finds every violation that involves at most two of them,
        in either order, and so all but those that need a reset or the start of an item in the middle of another.
        """

        def can_interleave(move: Move) -> bool:
            if get_move_kind(move) is not MoveKind.ENTER or not move.members:
                return False
            is_repeated = len(set(move.members)) < len(move.members)
            if move.repeatable_members and not is_repeated:
                return True
            return is_repeated and bool(monitor.resets or monitor.roles_by_node.keys() & move.members)

        if self._enters_calls and (trace := self.search.find_violation(MoveMonitor(monitor.event, can_interleave))):
            group = quote_value(trace[-1].move.node)
            raise Undecided(f"the steps of graphs that {group} calls in parallel can interleave")


def check_policy(program: Program, policy: Policy) -> PolicyResult:
    """Return whether `policy` holds in every run of `program` that obeys the bounds."""
    try:
        # The other clauses hold across the nested runs of a recursive graph if they hold within each.
        follows_recursion = bool(policy.reset_by or policy.never_after or policy.at_most)
        checker = PolicyChecker(program, policy.events, follows_recursion)
        if violations := checker.find_violations(policy):
            return PolicyResult(policy, "violated", violations)
        # `at-most = 0` asks for exactly that.
        is_vacuous = policy.at_most != 0 and not checker.can_occur(checker.events[policy.event])
    except _InvalidEventError as error:
        return PolicyResult(policy, "invalid", reason=str(error), invalid_event=error.text)
    except Undecided as undecided:
        return PolicyResult(policy, "undecided", reason=str(undecided))
    return PolicyResult(policy, "vacuous" if is_vacuous else "holds")


def find_event_run(program: Program, target: str, avoiding: Sequence[str]) -> list[Step] | None:
    """Return a run whose last step is the event `target`, with none of `avoiding` in an earlier step."""
    checker = PolicyChecker(program, [target, *avoiding])
    trace = checker.search.find_shortest_violation(
        OnlyAfterMonitor(checker.events[target], [checker.events[text] for text in avoiding])
    )
    return None if trace is None else list_root_steps([step.move for step in trace])
