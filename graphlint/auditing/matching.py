"""The subset construction of a `Machine` over recorded steps, built on demand.

A recording may leave out the move of a step, so a replay follows a frontier: all the states that are consistent with
the steps so far. The transition of a frontier on a step is a layer. Layers are cached, so a log of many similar runs
costs a dictionary look-up for each step.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from graphlint.analysis.system import STEP_ERROR
from graphlint.estimate.probabilities import join_answers
from graphlint.model import NO_CONDITION, Bound, Edge, Graph, Machine, Move, Refused, Step, Undecided
from graphlint.policy.monitors import VIOLATED, Monitor
from graphlint.simulate.invariants import check_bounds

from .model import RecordedStep
from .recording import RecordingError

MAX_FRONTIER_SIZE = 2_000
UNREPORTED = "\0"  # a label that no event names
_MAX_INFERRED_STATES = 500
_MAX_CACHE_WEIGHT = 40_000  # arcs and layers

type MonitorStates = tuple[int, ...]


class Candidate(NamedTuple):
    state: Any
    monitors: MonitorStates
    entry_monitors: MonitorStates  # at the start of this graph, so that a caller can continue each of its candidates
    unlisted_members: tuple[str, ...] = ()  # of the last move; each must still follow as a step of its own
    repeatable_members: tuple[str, ...] = ()  # these can follow any number of times more
    member_answers: tuple[Step, ...] = ()  # what those members report
    is_narrowed: bool = False  # other consistent states were dropped, so a mismatch proves no deviation
    pending_report: tuple[Step, ...] = ()  # the answers of a step whose calls are running


class Choice(NamedTuple):
    """`node` reported one of `labels` while `open_labels` were open."""

    node: str
    open_labels: tuple[str | None, ...]
    labels: frozenset[str | None]


class Arc(NamedTuple):
    source: int  # an index into the candidates of a frontier
    target: int
    cost: int = 0
    edges: frozenset[int] = frozenset()
    choices: tuple[Choice, ...] = ()


class Resolution(NamedTuple):
    """What holds for a step, given the candidates after it that the rest of the run is consistent with."""

    sources: frozenset[int]
    cost: int
    choices: tuple[Choice, ...]
    certain_violations: frozenset[int]  # monitor indices
    possible_violations: frozenset[int]


class Frontier:
    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self.candidates = candidates
        self.indices = frozenset(range(len(candidates)))
        self.layers: dict[Hashable, Layer] = {}


class Layer:
    def __init__(self, arcs: Sequence[Arc], target: Frontier, is_execution: bool, item_node: str) -> None:
        self.arcs = arcs
        self.target = target
        self.is_execution = is_execution  # false for a move that only reports, such as the Kit's `pass`
        self.item_node = item_node  # the body of a for-each
        self.resolutions: dict[frozenset[int], Resolution] = {}


class _Match(NamedTuple):
    source: int
    successor: Candidate
    moves: Sequence[tuple[Any, Move]] = ()  # each with the state before it; all but the last are inferred


class StepMatcher:
    """`prefix` qualifies the nodes of `graph` in the events of `monitors`."""

    def __init__(self, graph: Graph, machine: Machine[Any], prefix: str, monitors: Sequence[Monitor]) -> None:
        self.graph, self.machine, self.prefix = graph, machine, prefix
        self.covered_edges: set[int] = set()
        self.known_nodes = set(graph.node)  # and the bodies of for-each groups, as they are met
        self.bounds: dict[tuple[str, str | None], list[Bound]] = {}
        for bound in graph.bounds:
            self.bounds.setdefault((bound.node, bound.label), []).append(bound)
        self.routes: dict[str, list[Edge]] = {}  # by source
        for edge in graph.edges:
            if edge.kind == "route":
                self.routes.setdefault(edge.source, []).append(edge)
        self._monitors = monitors
        # The ordinary moves are one explanation among many, so they cannot confirm a policy that names a move.
        self._can_narrow = not any(any(roles) for monitor in monitors for roles in monitor.roles_by_node.values())
        self._frontiers: dict[Hashable, Frontier] = {}
        self._start_frontiers: dict[frozenset[MonitorStates], Frontier] = {}
        self._cache_weight = 0
        self._get_open_labels = lru_cache(1)(self._list_open_labels)  # the arcs from one state are consecutive

    def get_start(self, monitor_states: frozenset[MonitorStates]) -> Frontier:
        if monitor_states not in self._start_frontiers:
            candidates = [Candidate(self.machine.start, states, states) for states in sorted(monitor_states)]
            self._start_frontiers[monitor_states] = Frontier(candidates)
        return self._start_frontiers[monitor_states]

    def get_layer(self, frontier: Frontier, step: RecordedStep, defers_report: bool) -> Layer:
        """Return the transition on `step`, which has no arcs if the step deviates.

        With `defers_report` the monitors see only the execution, until `build_return_layer` gives them the move.
        """
        member_names = tuple(member.node for member in step.members) if step.members else ()
        signature = step.node, step.move, step.target, step.status, step.item_count, member_names, defers_report
        layer = frontier.layers.get(signature)
        if layer is None:
            try:
                matches = self._find_matches(frontier, step, defers_report)
            except Undecided as error:
                raise RecordingError(f"{step.path}:{step.line}: cannot replay this step: {error}") from None
            layer = self._build_layer(matches, step)
            if matches:
                frontier.layers[signature] = layer
        return layer

    def build_return_layer(
        self, frontier: Frontier, step: RecordedStep, results: Mapping[MonitorStates, Iterable[MonitorStates]]
    ) -> Layer:
        """`results` maps the monitor states before the calls of `step` to those that are possible after them."""
        matches = []
        for index, candidate in enumerate(frontier.candidates):
            for states in sorted(results[candidate.monitors]):
                if answers := candidate.pending_report:
                    states = self._advance_monitors(states, Move(*answers[0], cost=0, answers=answers))
                matches.append(_Match(index, candidate._replace(monitors=states, pending_report=())))
        return self._build_layer(matches, step)

    def resolve_layer(self, layer: Layer, targets: frozenset[int]) -> Resolution:
        """Return what all the arcs into `targets` agree on, and mark the edges that they all take as covered."""
        if (resolution := layer.resolutions.get(targets)) is not None:
            return resolution
        arcs = [arc for arc in layer.arcs if arc.target in targets]
        self.covered_edges |= frozenset.intersection(*(arc.edges for arc in arcs))
        violations = [
            frozenset(
                index for index, state in enumerate(layer.target.candidates[target].monitors) if state == VIOLATED
            )
            for target in targets
        ]
        resolution = layer.resolutions[targets] = Resolution(
            frozenset(arc.source for arc in arcs),
            min(arc.cost for arc in arcs),
            _merge_choices(arcs),
            frozenset.intersection(*violations),
            frozenset.union(*violations),
        )
        return resolution

    def list_exceeded_bounds(self, state: Any, node: str, label: str | None) -> list[Bound]:
        return [bound for bound in self.bounds.get((node, label), ()) if check_bounds(self.machine, state, [bound])]

    def is_executed_by(self, step: RecordedStep, move: Move) -> bool:
        """Return whether `move` runs the nodes of `step`, whatever it reports."""
        if not step.members or step.item_count is not None:
            return step.node == move.node or step.node in move.members
        if not step.is_superstep and step.node != move.node:
            return False
        recorded_nodes, expected_nodes = {member.node for member in step.members}, set(move.members or [move.node])
        return recorded_nodes == expected_nodes or (step.status != "completed" and recorded_nodes < expected_nodes)

    def _find_matches(self, frontier: Frontier, step: RecordedStep, defers_report: bool) -> list[_Match]:
        """Return the matches of `step`. Raises `Undecided` if the search for inferred moves exceeds its limit."""
        origins = [_Match(index, candidate) for index, candidate in enumerate(frontier.candidates)]
        is_narrowed = origins[0].successor.is_narrowed
        matches = None if is_narrowed else self._search_matches(origins, step, defers_report)
        if matches is None and self._can_narrow:
            first = _Match(0, origins[0].successor._replace(is_narrowed=True))
            matches = self._follow_ordinary_moves(first, step, defers_report)
            matches = matches or self._search_matches([first], step, defers_report) or None
        if matches is None:
            raise Undecided("too many unrecorded moves can precede it; record the 'move' of each step")
        return matches

    def _search_matches(self, level: list[_Match], step: RecordedStep, defers_report: bool) -> list[_Match] | None:
        """Return the matches that need the fewest inferred moves, or None if there are too many states to search.

        A recording with no moves also has no events for the moves that cost no step, so those are inferred, by
        breadth-first search from `level`. The answer at a human gate is never inferred.
        """
        visited: set[Hashable] = set()
        while level:
            matches = self._match_level(level, step, defers_report)
            if matches or step.move is not None:
                return matches
            next_level = []
            for origin in level:
                for match in self._infer_moves(origin):
                    if (key := (match.source, self._compute_key(match.successor))) not in visited:
                        next_level.append((key, match))
                if len(visited) + len(next_level) > _MAX_INFERRED_STATES:
                    return None
            visited.update(key for key, _ in next_level)
            level = [match for _, match in next_level]
        return []

    def _match_level(self, level: Iterable[_Match], step: RecordedStep, defers_report: bool) -> list[_Match]:
        """Return the matches of `step` after each of `level`, and refuse as soon as the frontier is too large."""
        matches: list[_Match] = []
        keys: set[Hashable] = set()
        for origin in level:
            for match in self._match_step(origin, step, defers_report):
                matches.append(match)
                keys.add(self._compute_key(match.successor))
                _check_frontier_size(len(keys), step)
        return matches

    def _follow_ordinary_moves(self, origin: _Match | None, step: RecordedStep, defers_report: bool) -> list[_Match]:
        """Return the matches after the fewest inferred moves, where each is the first that the machine lists."""
        visited: set[Hashable] = set()
        while origin and (key := self._compute_key(origin.successor)) not in visited:
            visited.add(key)
            if (matches := list(self._match_step(origin, step, defers_report))) or step.move is not None:
                return matches
            origin = next(self._infer_moves(origin), None)
        return []

    def _infer_moves(self, origin: _Match) -> Iterator[_Match]:
        candidate = origin.successor
        ready_nodes = set(() if candidate.unlisted_members else self.machine.ready(candidate.state))
        for move in self.machine.moves(candidate.state):
            if move.node in ready_nodes and not move.cost and not move.asks:
                successor = self._build_successor(candidate, self.machine.apply(candidate.state, move), move)
                yield _Match(origin.source, successor, [*origin.moves, (candidate.state, move)])

    def _build_successor(self, candidate: Candidate, state: Any, observed: Move) -> Candidate:
        monitors = self._advance_monitors(candidate.monitors, observed)
        return Candidate(state, monitors, candidate.entry_monitors, is_narrowed=candidate.is_narrowed)

    def _match_step(self, origin: _Match, step: RecordedStep, defers_report: bool) -> Iterator[_Match]:
        candidate = origin.successor
        if not step.members and (successor := self._match_member(candidate, step)):
            yield origin._replace(successor=successor)
        if candidate.unlisted_members:
            return
        for move, state in self._list_transitions(candidate.state, step):
            for successor in self._iter_successors(candidate, state, move, step, defers_report):
                yield _Match(origin.source, successor, [*origin.moves, (candidate.state, move)])

    def _match_member(self, candidate: Candidate, step: RecordedStep) -> Candidate | None:
        """Return `candidate` after `step`, if that is a member of its last move."""
        if step.node not in candidate.unlisted_members and step.node not in candidate.repeatable_members:
            return None
        labels = [label or NO_CONDITION for node, label in candidate.member_answers if node == step.node]
        if labels and step.move not in (None, STEP_ERROR, *labels):
            return None
        if step.node not in candidate.unlisted_members:
            repetition = Move(step.node, None if step.move == NO_CONDITION else step.move or UNREPORTED)
            return candidate._replace(monitors=self._advance_monitors(candidate.monitors, repetition))
        members = _remove_once(candidate.unlisted_members, step.node)
        answers = candidate.member_answers if members or candidate.repeatable_members else ()
        return candidate._replace(unlisted_members=members, member_answers=answers)

    def _iter_successors(
        self, candidate: Candidate, state: Any, move: Move, step: RecordedStep, defers_report: bool
    ) -> Iterator[Candidate]:
        """Yield the candidates after `move`. In a flat recording `step` is a whole group, or begins its list."""
        observed = move._replace(cost=1) if move.label == STEP_ERROR else move
        if step.members and step.item_count is None:
            observed = observed._replace(members=[member.node for member in step.members])
        is_flat = bool(move.members) and not step.members and step.item_count is None
        is_superstep = move.node in move.members or (step.node != move.node and len(set(move.members)) > 1)
        # The move of a for-each includes its item count.
        if step.members or step.item_count is not None or (step.move is not None and not is_superstep):
            observed = observed._replace(repeatable_members=())
        pending_report = tuple(move.list_answers()) if defers_report else ()
        if defers_report:
            observed = _withhold_answers(observed)
        if not is_flat or step.node == move.node:
            yield self._build_successor(candidate, state, observed)._replace(pending_report=pending_report)
        if is_flat:
            yield self._build_successor(candidate, state, observed._replace(repeatable_members=()))._replace(
                unlisted_members=_remove_once(move.members, step.node),
                # Each item of a for-each is a step of the machine, so its count cannot grow afterwards.
                repeatable_members=tuple(move.repeatable_members) if is_superstep else (),
                member_answers=tuple(move.answers),
                pending_report=pending_report,
            )

    def _list_transitions(self, state: Any, step: RecordedStep) -> list[tuple[Move, Any]]:
        """Return each move within the bounds that `step` can be, with the state after it."""
        moves = [move for move in self.machine.moves(state) if self.is_executed_by(step, move)]
        if step.status != "completed":
            return [(_withhold_answers(move)._replace(cost=max(1, move.cost)), state) for move in moves[:1]]
        if step.move is not None:
            recorded = Step(step.node, None if step.move == NO_CONDITION else step.move)
            moves = [move for move in moves if move.step == recorded] or [
                move for move in moves if _can_answer(move, recorded)
            ]
        transitions = self._filter_by_result(state, step, [(move, self.machine.apply(state, move)) for move in moves])
        return transitions or self._filter_by_result(state, step, self._iter_unlisted_transitions(state, step))

    def _iter_unlisted_transitions(self, state: Any, step: RecordedStep) -> Iterator[tuple[Move, Any]]:
        """Yield the moves that the runtime accepts within the bounds although `Machine.moves` omits them."""
        # With `routing` the list is complete: any other move, such as a jump, is an edge that the graph lacks.
        labels = () if self.graph.routing else (step.move, *step.unlisted_moves)
        for label in labels:
            if label in (None, NO_CONDITION) or self.list_exceeded_bounds(state, step.node, label):
                continue
            try:
                move = self.machine.move(state, step.node, label)
                successor = self.machine.apply(state, move)
            except Refused:
                continue
            violations = *self.list_exceeded_bounds(state, step.node, move.label), *self.machine.breaches(successor)
            if not violations:
                yield move, successor

    def _filter_by_result(
        self, state: Any, step: RecordedStep, transitions: Iterable[tuple[Move, Any]]
    ) -> list[tuple[Move, Any]]:
        return [
            (move, successor)
            for move, successor in transitions
            if step.item_count in (None, move.cost)
            and (step.target is None or self._leads_to_target(state, move, successor, step.target))
        ]

    def _leads_to_target(self, state: Any, move: Move, successor: Any, target: str) -> bool:
        edges = (self.graph.edges[index] for index in self.machine.edges_taken(state, move))
        if targets := [edge.target for edge in edges if edge.kind == "route"]:
            return target in targets
        # A node with no route ends the run, and the runtime records that as a route to its implicit end node.
        return self.machine.is_finished(successor) and is_end_target(self.graph, target)

    def _advance_monitors(self, states: MonitorStates, move: Move) -> MonitorStates:
        if prefix := self.prefix:
            move = move._replace(
                node=prefix + move.node,
                members=[prefix + node for node in move.members],
                repeatable_members=[prefix + node for node in move.repeatable_members],
                answers=[Step(prefix + node, label) for node, label in move.answers],
            )
        return tuple(monitor.advance(state, move) for monitor, state in zip(self._monitors, states, strict=True))

    def _compute_key(self, candidate: Candidate) -> Hashable:
        return self.machine.key(candidate.state), *candidate[1:]

    def _build_layer(self, matches: Sequence[_Match], step: RecordedStep) -> Layer:
        indices: dict[Hashable, int] = {}
        candidates: list[Candidate] = []
        arcs = []
        for match in matches:
            target = indices.setdefault(self._compute_key(match.successor), len(candidates))
            if target == len(candidates):
                candidates.append(match.successor)
            arcs.append(self._build_arc(match, target))
        _check_frontier_size(len(candidates), step)
        self._cache_weight += 1 + len(arcs)
        if self._cache_weight > _MAX_CACHE_WEIGHT:
            self._clear_cache()
        target_frontier = self._frontiers.setdefault(tuple(indices), Frontier(candidates))
        last_moves = [match.moves[-1][1] for match in matches if match.moves]
        is_execution = not last_moves or any(move.cost or move.label == STEP_ERROR for move in last_moves)
        item_node = next((move.members[0] for move in last_moves if move.members), "")
        self.known_nodes.update(member for move in last_moves for member in move.members)
        return Layer(arcs, target_frontier, is_execution or step.item_count == 0, item_node)

    def _build_arc(self, match: _Match, target: int) -> Arc:
        edges: set[int] = set()
        choices: list[Choice] = []
        for state, move in match.moves:
            if move.label == UNREPORTED:
                continue
            edges.update(self.machine.edges_taken(state, move))
            if not match.successor.is_narrowed:
                choices += self._iter_choices(state, move)
        cost = sum(move.cost for _, move in match.moves)
        return Arc(match.source, target, cost, frozenset(edges), tuple(choices))

    def _iter_choices(self, state: Any, move: Move) -> Iterator[Choice]:
        """Yield the choice of each node that answers in `move`, among the answers that an estimate would weigh."""
        answers = join_answers(move)
        for node, open_labels in self._get_open_labels(state, move.node).items():
            if len(open_labels) > 1 and (label := answers.get(node)) in open_labels:
                yield Choice(self.prefix + node, open_labels, frozenset([label]))

    def _list_open_labels(self, state: Any, active_node: str) -> dict[str, tuple[str | None, ...]]:
        """Return the possible answers of each node that answers in a move of `active_node`."""
        if active_node not in self.machine.ready(state):
            return {}
        alternatives = [join_answers(move) for move in self.machine.moves(state) if move.node == active_node]
        nodes = dict.fromkeys(node for answers in alternatives for node in answers)
        return {node: tuple(dict.fromkeys(answers.get(node) for answers in alternatives)) for node in nodes}

    def _clear_cache(self) -> None:
        for frontier in (*self._frontiers.values(), *self._start_frontiers.values()):
            frontier.layers.clear()
        self._frontiers.clear()
        self._cache_weight = 0


def is_end_target(graph: Graph, target: str) -> bool:
    """Return whether the recorded `target` stands for the end of a run. No author can name a node with a `$`."""
    return graph.node[target].implicit if target in graph.node else target.startswith("$")


def _check_frontier_size(size: int, step: RecordedStep) -> None:
    if size > MAX_FRONTIER_SIZE:
        problem = f"more than {MAX_FRONTIER_SIZE:,} states are consistent with this run"
        raise RecordingError(f"{step.path}:{step.line}: {problem}; record the 'move' of each step")


def _withhold_answers(move: Move) -> Move:
    return move._replace(label=UNREPORTED, answers=[Step(node, UNREPORTED) for node, _ in move.answers])


def _can_answer(move: Move, recorded: Step) -> bool:
    """Return whether `recorded` is an answer in `move`, or is of a member whose answer the machine does not model."""
    answers = move.list_answers()
    return recorded in answers or (recorded.node != move.node and all(node != recorded.node for node, _ in answers))


def _remove_once(nodes: Sequence[str], node: str) -> tuple[str, ...]:
    remaining = list(nodes)
    if node in remaining:
        remaining.remove(node)
    return tuple(remaining)


def _merge_choices(arcs: Sequence[Arc]) -> tuple[Choice, ...]:
    """Return the choices of `arcs` with their labels united, or none unless they had the same moves open."""
    if len({tuple((choice.node, choice.open_labels) for choice in arc.choices) for arc in arcs}) > 1:
        return ()
    return tuple(
        choices[0]._replace(labels=frozenset.union(*(choice.labels for choice in choices)))
        for choices in zip(*(arc.choices for arc in arcs), strict=True)
    )
