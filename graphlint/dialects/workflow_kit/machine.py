"""The runner's transitions. Tokens and `revision` only reject late messages, so they are not modelled."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import compress, islice
from typing import Any, NamedTuple

from graphlint.model import Machine, Move, Refused
from graphlint.model.bit_masks import build_mask, iterate_ascending, iterate_descending
from graphlint.source import format_list, quote_value

from .model.dag import Dag
from .model.task_graph import FAILURE_ACTIONS, HALT_ACTIONS, Runner, TaskEdge

EVENTS = ("start", "pass", *FAILURE_ACTIONS, "question", "answer", "reset", "feedback")
_EVENT_CHOICES = format_list(EVENTS, "or", len(EVENTS))
# Any node can be reset, but `moves` lists only this many, so that its cost does not grow with the plan.
MAX_LISTED_RESETS = 12
_CACHE_SIZE = 4096
_COUNTER_CACHE_SIZE = 16  # an entry is as large as the plan

# A count for each node, in unary: the mask at index k holds the nodes whose count exceeds k.
type Counts = tuple[int, ...]


class Schedule(NamedTuple):
    """The status of every node. Each integer except `question` is a bit mask of nodes.

    Invariant: all predecessors of a started node are completed.
    """

    running: tuple[int, ...]
    question: int | None  # the node whose question is open
    halt: str | None
    eligible: int  # pending, with all predecessors completed
    completed: int
    started: int  # not pending; failed if neither running nor completed
    started_ranks: int  # `started`, with each node at its rank in `Dag.order`
    failed_replan: int
    failed_human: int


class State(NamedTuple):
    schedule: Schedule
    attempts: Counts = ()
    questions: Counts = ()
    # The sum of `attempts`. Integers hash modulo 2**61 - 1, so without it the states of a long chain collide.
    start_count: int = 0


class _NodeMoves:
    """The moves of one node, and the masks that decide which of them are listed."""

    __slots__ = ("answer", "mask", "question", "reset", "results", "reworks", "start", "successors")

    def __init__(self, dag: Dag, node: int, can_pass: bool) -> None:
        moves = {label: build_move(dag.ids[node], label) for label in EVENTS}
        self.start, self.question, self.answer = moves["start"], moves["question"], moves["answer"]
        self.results = [moves[label] for label in (("pass", *FAILURE_ACTIONS) if can_pass else FAILURE_ACTIONS)]
        self.reset = moves["reset"]
        self.reworks = [self.reset, moves["feedback"]]  # of a node that has a result
        self.mask, self.successors = 1 << node, build_mask(dag.successors[node])


class KitMachine(Machine[State]):
    """A schedule depends on the counts only through the nodes at their limit, so its moves are cached."""

    def __init__(
        self, dag: Dag, runner: Runner, edges: Sequence[TaskEdge] = (), failing_nodes: Collection[int] = ()
    ) -> None:
        """`failing_nodes` cannot pass."""
        self.dag, self.runner, self.edges, self.failing_nodes = dag, runner, edges, failing_nodes
        self.readers = build_mask(node for node, is_reader in enumerate(dag.is_reader) if is_reader)
        self._all_nodes = (1 << len(dag.ids)) - 1
        self._get_predecessors = cache(lambda node: build_mask(dag.predecessors[node]))
        self._get_successors = cache(lambda node: build_mask(dag.successors[node]))
        self._get_joins = cache(lambda node: [join for join in dag.successors[node] if len(dag.predecessors[join]) > 1])
        self._get_non_joins = cache(lambda node: self._get_successors(node) ^ build_mask(self._get_joins(node)))
        self._get_node_moves = cache(lambda node: _NodeMoves(dag, node, node not in failing_nodes))
        self._get_moves = lru_cache(_CACHE_SIZE)(self._compute_moves)
        self._get_latest_nodes = lru_cache(_CACHE_SIZE)(self._list_latest_nodes)
        self._get_readers = lru_cache(_CACHE_SIZE)(lambda nodes, count: tuple(islice(iterate_ascending(nodes), count)))
        self._get_counters = lru_cache(_COUNTER_CACHE_SIZE)(self._count_attempts)
        self._get_schedule = lru_cache(_CACHE_SIZE)(self._compute_schedule)
        self._get_breaches = lru_cache(_CACHE_SIZE)(self._check_running_nodes)
        self._incoming_edges: dict[str, list[int]] = {}
        for index, edge in enumerate(edges):
            self._incoming_edges.setdefault(edge.target, []).append(index)
        roots = build_mask(node for node, predecessors in enumerate(dag.predecessors) if not predecessors)
        self.start = State(Schedule((), None, None, roots, 0, 0, 0, 0, 0))

    def list_startable(self, schedule: Schedule) -> Sequence[int]:
        """Return the nodes that the runner offers: one writer alone, or several readers."""
        is_reader, running = self.dag.is_reader, schedule.running
        if schedule.halt or schedule.question is not None or not schedule.eligible:
            return []
        if running and not is_reader[running[0]]:
            return []
        first = (schedule.eligible & -schedule.eligible).bit_length() - 1
        if not running and not is_reader[first]:
            return [first]
        return self._get_readers(schedule.eligible & self.readers, self.runner.max_readers - len(running))

    def get_status(self, state: State, node: int) -> str:
        """Return "pending", "running", "completed", or the action with which `node` failed."""
        schedule = state.schedule
        if node in schedule.running:
            return "running"
        masks = {"completed": schedule.completed, "replan": schedule.failed_replan, "human": schedule.failed_human}
        masks["fix"] = schedule.started
        return next((status for status, mask in masks.items() if mask >> node & 1), "pending")

    def outcome(self, state: State) -> str | None:
        schedule = state.schedule
        if schedule.completed == self._all_nodes:
            return self.runner.final_outcome
        if self.runner.max_attempts is None and not schedule.running and not schedule.eligible:
            return "failed"
        return schedule.halt

    def get_error(self, state: State) -> str | None:
        for node in self.failing_nodes:
            if self.outcome(state) == "failed" and state.schedule.started >> node & 1:
                return (
                    f"{quote_value(self.dag.ids[node])} always fails, because it does not have exactly one dependency"
                )
        return None

    def moves(self, state: State) -> Sequence[Move]:
        schedule, attempts, questions, _ = state
        runner = self.runner
        return self._get_moves(
            schedule, get_at_limit(attempts, runner.max_attempts), get_at_limit(questions, runner.max_questions)
        )

    def _compute_moves(self, schedule: Schedule, exhausted: int, out_of_questions: int) -> list[Move]:
        running, question, halt, _, completed, started, started_ranks, _, _ = schedule
        get_node_moves = self._get_node_moves
        moves = [] if question is None or halt else [get_node_moves(question).answer]
        is_unblocked = question is None and not halt
        running_mask = 0
        for node in running:
            node_moves = get_node_moves(node)
            running_mask |= node_moves.mask
            if node != question:
                moves += node_moves.results
            if is_unblocked and not out_of_questions & node_moves.mask:
                moves.append(node_moves.question)
        if not is_unblocked:
            return moves
        # The library runs until no node can start, and only then can the host reset one.
        can_reset = self.runner.max_attempts is not None or self.outcome(State(schedule)) is not None
        if can_reset and (failed := started ^ completed ^ running_mask):
            for node in islice(iterate_ascending(failed), MAX_LISTED_RESETS):
                moves += get_node_moves(node).reworks
        for node in self.list_startable(schedule):
            moves.append(get_node_moves(node).start)
        if can_reset:
            moves += self._list_resets(started_ranks, running_mask, completed, exhausted)
        return moves

    def _list_resets(self, started_ranks: int, running: int, completed: int, exhausted: int) -> list[Move]:
        """Return resets of running and completed nodes. In descending rank, started descendants are seen first."""
        candidates, latest = self._get_latest_nodes(started_ranks)
        if earlier := running & ~latest:
            candidates = [*candidates, *map(self._get_node_moves, iterate_ascending(earlier))]
        resets: list[Move] = []
        blocking = 0  # the nodes that forbid a reset of their ancestors
        for node_moves in candidates:
            mask = node_moves.mask
            if exhausted & mask or node_moves.successors & blocking:
                blocking |= mask
            elif completed & mask:
                resets += node_moves.reworks
            elif running & mask:
                blocking |= mask
                resets.append(node_moves.reset)
        return resets

    def _list_latest_nodes(self, started_ranks: int) -> tuple[list[_NodeMoves], int]:
        """Return the started nodes of highest rank, in descending rank, and their mask."""
        candidates, latest = [], 0
        for rank in islice(iterate_descending(started_ranks), MAX_LISTED_RESETS):
            node_moves = self._get_node_moves(self.dag.order[rank])
            candidates.append(node_moves)
            latest |= node_moves.mask
        return candidates, latest

    def ready(self, state: State) -> Sequence[str]:
        """Return the nodes that the run waits for. This excludes completed nodes, although they can be reset."""
        node_ids = dict.fromkeys(move.node for move in self.moves(state))
        return [node_id for node_id in node_ids if not state.schedule.completed >> self.dag.indices[node_id] & 1]

    def _get_index(self, node_id: str) -> int:
        if node_id not in self.dag.indices:
            raise Refused(f"unknown node {quote_value(node_id)}")
        return self.dag.indices[node_id]

    def move(self, state: State, node: str, label: Any) -> Move:
        self._get_index(node)
        if label is None:
            if node not in self.ready(state):
                raise Refused(f"{quote_value(node)} has no default move in this state")
            return super().move(state, node, None)
        return build_move(node, "fix" if label == "fail" else label)

    def apply(self, state: State, move: Move) -> State:
        schedule, attempts, questions, start_count = state
        node, label, runner = self._get_index(move.node), move.label, self.runner
        if label not in EVENTS:
            raise Refused(f"unknown move {quote_value(label)}; expected {_EVENT_CHOICES}")
        schedule = self._get_schedule(schedule, node, label, get_at_limit(attempts, runner.max_attempts))
        if label == "start":
            return State(schedule, increment_count(attempts, node), questions, start_count + 1)
        if label == "question":
            if get_at_limit(questions, runner.max_questions) >> node & 1:
                raise Refused(f"{quote_value(move.node)} may ask no more than {runner.max_questions} questions")
            questions = increment_count(questions, node)
        return State(schedule, attempts, questions, start_count)

    def _compute_schedule(self, schedule: Schedule, node: int, label: str, exhausted: int) -> Schedule:
        """Return the schedule after the event `label` at `node`. The nodes in `exhausted` have no attempt left."""
        if label == "pass" or label in FAILURE_ACTIONS:
            return self._record_result(schedule, node, label, exhausted)
        if schedule.halt:
            raise Refused(f"the run has halted with {quote_value(schedule.halt)}")
        if label == "answer":
            if schedule.question != node:
                raise Refused(f"{self._quote_node(node)} has no open question")
            return schedule._replace(question=None)
        if schedule.question is not None:
            raise Refused(f"the question of {self._quote_node(schedule.question)} is still open")
        if label == "start":
            return self._start_node(schedule, node)
        if label == "question":
            self._require_running(schedule, node)
            return schedule._replace(question=node)
        if label == "feedback" and (node in schedule.running or not schedule.started >> node & 1):
            raise Refused(f"{self._quote_node(node)} has no result to give feedback on")
        return self._reset_node(schedule, node, exhausted)

    def _quote_node(self, node: int) -> str:
        return quote_value(self.dag.ids[node])

    def _require_running(self, schedule: Schedule, node: int) -> None:
        if node not in schedule.running:
            raise Refused(f"{self._quote_node(node)} is not running")
        if node == schedule.question:
            raise Refused(f"the question of {self._quote_node(node)} is still open")

    def _start_node(self, schedule: Schedule, node: int) -> Schedule:
        if node not in (startable := self.list_startable(schedule)):
            offered = format_list(self.dag.ids[other] for other in startable) or "nothing"
            raise Refused(f"{self._quote_node(node)} is not ready to start; the runner offers {offered}")
        running, question, halt, eligible, completed, started, ranks, replan, human = schedule
        running = tuple(sorted((*running, node)))
        eligible ^= 1 << node
        started |= 1 << node
        ranks |= 1 << self.dag.ranks[node]
        return Schedule(running, question, halt, eligible, completed, started, ranks, replan, human)

    def _record_result(self, schedule: Schedule, node: int, result: str, exhausted: int) -> Schedule:
        self._require_running(schedule, node)
        running, question, halt, eligible, completed, started, started_ranks, replan, human = schedule
        if result == "pass":
            if node in self.failing_nodes:
                raise Refused(f"{self._quote_node(node)} can only fail")
            completed |= 1 << node
            eligible |= self._get_non_joins(node)
            for join in self._get_joins(node):
                if not self._get_predecessors(join) & ~completed:
                    eligible |= 1 << join
        elif self.runner.max_attempts is not None:
            actions = (halt, "stop" if exhausted >> node & 1 else result)
            halt = next((action for action in reversed(HALT_ACTIONS) if action in actions), None)
        if result == "replan":
            replan |= 1 << node
        elif result == "human":
            human |= 1 << node
        index = running.index(node)
        running = running[:index] + running[index + 1 :]
        return Schedule(running, question, halt, eligible, completed, started, started_ranks, replan, human)

    def _reset_node(self, schedule: Schedule, node: int, exhausted: int) -> Schedule:
        """Make `node` and its descendants pending. By the invariant, only the started ones need to be visited."""
        running, _, _, eligible, completed, started, ranks, replan, human = schedule
        worklist = started & 1 << node
        eligible |= worklist
        while worklist:
            member = worklist.bit_length() - 1
            if exhausted >> member & 1:
                raise Refused(f"{self._quote_node(member)} has used all {self.runner.max_attempts} of its attempts")
            if member in running and member != node and self.runner.max_attempts is not None:
                raise Refused(f"{self._quote_node(member)} depends on it and is still running")
            started ^= 1 << member
            ranks ^= 1 << self.dag.ranks[member]
            eligible &= ~self._get_successors(member)
            worklist = (worklist | self._get_successors(member)) & started
        running = tuple(other for other in running if started >> other & 1)
        completed, replan, human = completed & started, replan & started, human & started
        return Schedule(running, None, None, eligible, completed, started, ranks, replan, human)

    def key(self, state: State) -> Hashable:
        if self.runner.max_attempts is None:
            return state.schedule.running, state.schedule.completed, state.schedule.started
        return state

    def get_signature(self) -> object:
        return self.dag.ids, self.dag.is_reader, self.dag.predecessors, self.runner, self.failing_nodes

    def prune_sequential_state(self, state: State) -> State:
        """Drop the counts of completed nodes: only a reset reads them, and an unfinished node is always first."""
        unfinished = ~state.schedule.completed
        attempts, questions = (_restrict_counts(counts, unfinished) for counts in (state.attempts, state.questions))
        return State(state.schedule, attempts, questions, state.schedule.started.bit_count())

    def counters(self, state: State) -> Mapping[str, int]:
        return self._get_counters(state.attempts)

    def _count_attempts(self, attempts: Counts) -> Mapping[str, int]:
        counts = dict.fromkeys(self.dag.ids, 0)
        for count, mask in enumerate(attempts, 1):
            bits = map("1".__eq__, reversed(f"{mask:b}"))
            counts.update(dict.fromkeys(compress(self.dag.ids, bits), count))
        return frozendict(counts)

    def counter(self, state: State, name: str) -> int:
        return sum(mask >> self.dag.indices[name] & 1 for mask in state.attempts)

    def edges_taken(self, state: State, move: Move) -> Iterable[int]:
        return self._incoming_edges.get(move.node, ()) if move.label == "start" else ()

    def breaches(self, state: State) -> Iterable[tuple[str, str]]:
        max_attempts = self.runner.max_attempts
        if max_attempts is not None and len(state.attempts) > max_attempts:
            node = next(iterate_ascending(state.attempts[max_attempts]))
            return [("bounds-hold", f"{self._quote_node(node)} has started more than {max_attempts} times")]
        schedule = state.schedule
        return self._get_breaches(schedule.running, schedule.completed) if schedule.running else ()

    def _check_running_nodes(self, running: tuple[int, ...], completed: int) -> list[tuple[str, str]]:
        violations = []
        has_writer = not all(map(self.dag.is_reader.__getitem__, running))
        if len(running) > (1 if has_writer else self.runner.max_readers):
            names = format_list(self.dag.ids[node] for node in running)
            violations.append(("writers-run-alone", f"{names} are running concurrently"))
        for node in running:
            if self._get_predecessors(node) & ~completed:
                message = f"{self._quote_node(node)} is running before all its dependencies passed"
                violations.append(("dependencies-first", message))
        return violations


def build_move(node_id: str, label: Any) -> Move:
    return Move(node_id, label, cost=int(label == "start"), asks=label == "answer")


def get_at_limit(counts: Counts, limit: int | None) -> int:
    """Return the mask of the nodes whose count has reached `limit`."""
    if limit is None or limit > len(counts):
        return 0
    return counts[limit - 1] if limit else -1


def _restrict_counts(counts: Counts, nodes: int) -> Counts:
    return tuple(mask & nodes for mask in counts if mask & nodes)


def increment_count(counts: Counts, node: int) -> Counts:
    bit = 1 << node
    for index, mask in enumerate(counts):
        if not mask & bit:
            return *counts[:index], mask | bit, *counts[index + 1 :]
    return *counts, bit
