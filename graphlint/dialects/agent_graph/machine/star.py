"""A run of a star, whose root may take any action that the runtime allows. A step is a spawn."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from graphlint.model import Machine, Move, Refused, Vector
from graphlint.source import format_list, quote_value

from ..model import Amount, Limits, Star
from . import pool as pools
from .pool import ZERO, Pool
from .traversals import TraversalCounter, Usage

SPAWN, SPAWN_LEAN, STEER = "spawn", "spawn-lean", "steer"
# `moves` lists one page of workers at a time, and no spawn while this many instances are live, so that the cost of
# a step is independent of the graph's size. `apply` has neither limit.
PAGE_SIZE = 12
_PAGE_MASK = (1 << PAGE_SIZE) - 1
_CACHE_SIZE = 4096
SETTLE_LABELS = ("done", "invalid", "down", "spent", "overspent")
_SETTLE_CHOICES = format_list(SETTLE_LABELS, "or")
_FORCED_OUTCOMES = {"abort": "aborted", "timeout": "budget-exhausted"}
# Bits of `State.flags`: what has happened at least once.
_SPAWNED, _FINISHED, _VALID, _FAILED, _CAP_EXCEEDED, _COST_UNKNOWN = (1 << bit for bit in range(6))

type _Triggers = tuple[tuple[str, int], ...]


class State(NamedTuple):
    usage: Usage  # with `surplus`, the traversals of each delegation, and then of each analysis
    surplus: Vector[int]
    pool: Pool
    # The node of each reservation in `pool`. Sorted, so that the order of spawns does not multiply the states.
    live: tuple[str, ...] = ()
    triggers: _Triggers = ()  # workers whose analyst nodes have yet to start, with the index of the next one
    flags: int = 0
    turn: int = 1
    page: int = 0
    outcome: str | None = None


class _Offer(NamedTuple):
    """How a worker can be spawned from a pool."""

    label: str
    is_refused: bool
    has_tokens: bool


class StarMachine(Machine[State]):
    """A result is collected as it settles. Leaving it uncollected could only reduce the number of spawns."""

    def __init__(self, star: Star, limits: Limits, analysis_edges: Mapping[tuple[str, str | None], int]) -> None:
        self.star, self.limits, self._analysis_edges = star, limits, analysis_edges
        self.root = star.root or ""
        self.workers = list(star.workers)
        self.caps = [math.inf if edge.cap is None else edge.cap for edge in star.workers.values()]
        self.worker_indices = {worker: index for index, worker in enumerate(self.workers)}
        self.analysts = {worker: star.list_analyst_nodes(worker) for worker in self.workers}
        self.last_page = (len(self.workers) - 1) // PAGE_SIZE
        # Each turn takes at least a millisecond, so a deadline also limits their number.
        self.max_turns = limits.max_turns or (math.ceil(limits.deadline or 0) if limits.has_deadline else None)
        self._traversals = TraversalCounter(star)
        self._resuming_workers = {worker for worker, edge in star.workers.items() if edge.resumes}
        # The counters and graph edges that a result of each node advances.
        self._result_counters: dict[str, list[int]] = {node: [] for node in star.nodes}
        self._result_edges: dict[str, list[int]] = {node: [] for node in star.nodes}
        for index, analysis in enumerate(star.analyses.values(), len(self.workers)):
            for worker in [None] if analysis.is_node else analysis.workers:
                self._result_counters[worker or analysis.analyst].append(index)
                if (analysis.analyst, worker) in analysis_edges:
                    self._result_edges[worker or analysis.analyst].append(analysis_edges[analysis.analyst, worker])
        # A run rarely revisits a state, but it does revisit each part of one.
        memoize = lru_cache(_CACHE_SIZE)
        self._get_move = cache(Move)
        self._get_live_moves = cache(self._list_live_moves)
        self._get_root_moves = cache(self._list_root_moves)
        self._get_spawns = memoize(self._list_spawns)
        self._get_offer = memoize(self._compute_offer)
        self._get_refusal = memoize(self._find_refusal)
        self._intern_pool: Callable[[Pool], Pool] = memoize(lambda pool: pool)  # so that keys compare by identity
        self._get_started_pool = memoize(self._start_instance)
        self._get_settled_pool = memoize(lambda *arguments: self._intern_pool(pools.settle_instance(*arguments)))
        self._get_ending = memoize(self._compute_ending)
        self._get_imbalances = memoize(partial(pools.list_imbalances, limits.pool))
        self.start = State(*self._traversals.start, Pool(limits.pool))
        if limits.deadline == 0 or limits.is_starved(limits.pool):
            self.start = self._end_run(self.start, "timeout" if limits.deadline == 0 else "stop")

    def moves(self, state: State) -> Sequence[Move]:
        (_, spawned, at_cap), _, pool, live, triggers, flags, _, page, outcome = state
        if outcome:
            return ()
        is_full = len(live) >= PAGE_SIZE
        if triggers and not is_full:
            refusal = self._get_refusal(pool, SPAWN, flags & _COST_UNKNOWN)
            if not refusal:
                worker, index = triggers[0]
                return (self._get_move(self.analysts[worker][index], SPAWN),)
            if not (self.limits.queues_spawns and live):
                return (self._get_move(self.root, "skip-analyst", 0),)
        # Moves that spend the pool or end the run wait for the last page, so that random runs reach every page.
        is_last_page = page == self.last_page
        moves: list[Move] = []
        steers = []
        previous_node = None
        for node in live[:PAGE_SIZE]:
            if node != previous_node:
                previous_node = node
                settles, early_settles, steer, steer_mask = self._get_live_moves(node)
                moves += settles if is_last_page else early_settles
                if steer_mask & at_cap != steer_mask:
                    steers.append(steer)
        if triggers:
            return moves
        label, is_refused, has_tokens = self._get_offer(pool, flags & _COST_UNKNOWN)
        respawns: Sequence[Move] = ()
        can_exceed_cap = False
        if not is_full and not is_refused:
            offset = page * PAGE_SIZE
            candidates = self._find_candidates(live, page)
            below_cap = candidates & ~(at_cap >> offset)
            moves += self._get_spawns(page, below_cap & ~(spawned >> offset), label)
            respawns = self._get_spawns(page, below_cap & spawned >> offset, label)
            can_exceed_cap = below_cap != candidates and not flags & _CAP_EXCEEDED
        advance, other_root_moves = self._get_root_moves(can_exceed_cap, is_last_page, has_tokens)
        if flags & _VALID or not is_last_page:
            moves.append(advance)
            moves += respawns
        else:
            moves += respawns
            moves.append(advance)
        moves += steers
        moves += other_root_moves
        return moves

    def _list_live_moves(self, node: str) -> tuple[list[Move], list[Move], Move, int]:
        """Return the results of `node` on the last page and before it, its steer, and its mask if it has a cap."""
        settles = [Move(node, label, 0) for label in SETTLE_LABELS]
        index = self.worker_indices.get(node)
        steer_mask = 0 if index is None or self.caps[index] == math.inf else 1 << index
        return settles, settles[:2], Move(node, STEER, 0), steer_mask

    def _list_root_moves(self, can_exceed_cap: bool, is_last_page: bool, has_tokens: bool) -> tuple[Move, list[Move]]:
        """Return the move that leaves the page, and the others."""
        is_offered = {"over-cap": can_exceed_cap}
        if is_last_page:
            is_offered |= dict.fromkeys(("turn", "submit", "throw", "abort"), True)
            is_offered |= {"timeout": self.limits.has_deadline, "burn": has_tokens}
        advance = Move(self.root, "stop" if is_last_page else "next", 0)
        return advance, [Move(self.root, label, 0) for label in is_offered if is_offered[label]]

    def _find_candidates(self, live: Sequence[str], page: int) -> int:
        """Return the mask, from the start of `page`, of its workers except those that resume and are still live."""
        offset = page * PAGE_SIZE
        candidates = _PAGE_MASK if page < self.last_page else (1 << len(self.workers) - offset) - 1
        if self._resuming_workers:
            for worker in self._resuming_workers.intersection(live):
                candidates &= ~(1 << self.worker_indices[worker] >> offset)
        return candidates

    def _list_spawns(self, page: int, page_mask: int, label: str) -> list[Move]:
        workers = self.workers[page * PAGE_SIZE : (page + 1) * PAGE_SIZE]
        return [self._get_move(worker, label) for bit, worker in enumerate(workers) if page_mask >> bit & 1]

    def get_page(self, node: str) -> int:
        """Return the page that lists the spawn of `node`, or 0 if it is not a worker."""
        return self.worker_indices.get(node, 0) // PAGE_SIZE

    def is_below_cap(self, state: State, index: int) -> bool:
        return not state.usage.at_cap >> index & 1

    def get_spawn_label(self, pool: Pool) -> str:
        return SPAWN if pool.free.can_pay(self.limits.slice) else SPAWN_LEAN

    def _compute_offer(self, pool: Pool, cost_unknown_flag: int) -> _Offer:
        label = self.get_spawn_label(pool)
        return _Offer(label, self._get_refusal(pool, label, cost_unknown_flag) is not None, pool.free.tokens > 0)

    def _compute_reservation(self, pool: Pool, label: str | None) -> Amount:
        if label == "over-cap":
            return ZERO
        return self.limits.slice if label == SPAWN else pools.shrink_slice(self.limits.slice, pool.free)

    def _find_refusal(self, pool: Pool, label: str | None, cost_unknown_flag: int) -> str | None:
        return pools.find_refusal(self.limits, pool, self._compute_reservation(pool, label), cost_unknown_flag != 0)

    def move(self, state: State, node: str, label: Any) -> Move:
        """Also accept a spawn or a result on any page, and a spawn or steer past the cap."""
        is_live = node in state.live
        if label in SETTLE_LABELS and is_live and not state.triggers:
            return Move(node, label, 0)
        if node in self.worker_indices and not state.outcome and not state.triggers:
            if label in (SPAWN, SPAWN_LEAN) or (label is None and not is_live):
                cost = int(self.is_below_cap(state, self.worker_indices[node]))
                return Move(node, label or self.get_spawn_label(state.pool), cost)
            if label == STEER:
                return Move(node, label, 0)
        if node == self.root and label in ("stop", "turn", "submit", "throw", "abort") and not state.triggers:
            return Move(node, label, 0)
        return super().move(state, node, label)

    def apply(self, state: State, move: Move) -> State:
        node, label = move.node, move.label
        if state.outcome:
            raise Refused("the run has finished")
        if node == self.root:
            return self._apply_root_move(state, label)
        if label in SETTLE_LABELS:
            return self._settle_node(state, node, label)
        index = self.worker_indices.get(node)
        if index is not None and label in (SPAWN, SPAWN_LEAN):
            return self._spawn_worker(state, index, label)
        usage, surplus, pool, live, triggers, flags, turn, page, _ = state
        if index is not None and label == STEER and usage.spawned >> index & 1:
            usage, surplus = self._traversals.count_delegation(usage, surplus, index)
        elif label == SPAWN and triggers and self.analysts[triggers[0][0]][triggers[0][1]] == node:
            pool, live = self._add_instance(pool, live, node, SPAWN)
            triggers = self._advance_triggers(triggers)
        else:
            choices = f"a live node reports {_SETTLE_CHOICES}"
            raise Refused(f"{quote_value(node)} cannot report {quote_value(label)} now; {choices}")
        return State(usage, surplus, pool, live, triggers, flags, turn, page)

    def _spawn_worker(self, state: State, index: int, label: str | None) -> State:
        usage, surplus, pool, live, triggers, flags, turn, page, _ = state
        worker = self.workers[index]
        refusal = self._get_refusal(pool, label, flags & _COST_UNKNOWN)
        if worker in self._resuming_workers and worker in live:
            refusal = "it resumes, and is still live"
        if refusal:
            raise Refused(f"the spawn of {quote_value(worker)} is refused: {refusal}")
        if usage.at_cap >> index & 1:
            flags |= _CAP_EXCEEDED
        else:
            flags |= _SPAWNED
            pool, live = self._add_instance(pool, live, worker, label)
        usage, surplus = self._traversals.count_delegation(usage, surplus, index)
        return State(usage, surplus, pool, live, triggers, flags, turn, page)

    def _add_instance(
        self, pool: Pool, live: tuple[str, ...], node: str, label: str | None
    ) -> tuple[Pool, tuple[str, ...]]:
        index = bisect_right(live, node)
        return self._get_started_pool(pool, index, label), (*live[:index], node, *live[index:])

    def _start_instance(self, pool: Pool, index: int, label: str | None) -> Pool:
        return self._intern_pool(pools.start_instance(pool, index, self._compute_reservation(pool, label)))

    def _advance_triggers(self, triggers: _Triggers) -> _Triggers:
        worker, index = triggers[0]
        return ((worker, index + 1), *triggers[1:]) if index + 1 < len(self.analysts[worker]) else triggers[1:]

    def _settle_node(self, state: State, node: str, label: str | None) -> State:
        """End the oldest instance of `node`."""
        usage, surplus, pool, live, triggers, flags, turn, page, _ = state
        index = bisect_left(live, node)
        if index == len(live) or live[index] != node:
            raise Refused(f"{quote_value(node)} is not live; spawn it first")
        pool, live = self._get_settled_pool(pool, index, label), live[:index] + live[index + 1 :]
        if label in ("down", "overspent"):
            flags |= _FAILED
            if label == "down" and self.limits.has_dollar_limit:
                flags |= _COST_UNKNOWN
            return State(usage, surplus, pool, live, triggers, flags, turn, page)
        for counter in self._result_counters[node]:
            surplus = surplus.set(counter, surplus[counter] + 1)
        if node in self.worker_indices:
            flags |= _FINISHED | _VALID if label == "done" else _FINISHED
            if self.analysts[node]:
                triggers += ((node, 0),)
        return State(usage, surplus, pool, live, triggers, flags, turn, page)

    def _apply_root_move(self, state: State, label: str | None) -> State:
        usage, surplus, pool, live, triggers, flags, turn, page, _ = state
        match label:
            case "stop" | "submit" | "throw" | "abort" | "timeout":
                return self._end_run(state, label)
            case "turn" if turn == self.max_turns:
                return self._end_run(state, "stop" if self.limits.max_turns else "timeout")
            case "turn" if not live and self.limits.is_starved(pool.free):
                return self._end_run(state, "stop")
            case "turn":
                if self.max_turns:
                    turn += 1
            case "burn":
                pool = pools.spend_free_tokens(pool)
            case "next" if page < self.last_page:
                page += 1
            case "skip-analyst" if triggers:
                triggers = self._advance_triggers(triggers)
            case "over-cap" if at_cap := self._find_candidates(live, page) & usage.at_cap >> page * PAGE_SIZE:
                return self._spawn_worker(state, page * PAGE_SIZE + (at_cap & -at_cap).bit_length() - 1, label)
            case _:
                raise Refused(f"the root {quote_value(self.root)} cannot report {quote_value(label)} now")
        return State(usage, surplus, pool, live, triggers, flags, turn, page)

    def _end_run(self, state: State, cause: str) -> State:
        """The final state drops what only later moves read, so that runs share it."""
        pool, outcome = self._get_ending(state.pool, state.flags, cause)
        return State(state.usage, state.surplus, pool, (), (), 0, 0, 0, outcome)

    def _compute_ending(self, pool: Pool, flags: int, cause: str) -> tuple[Pool, str]:
        """Return the pool after the live instances are killed, and the outcome."""
        final_pool = pools.release_instances(pool)
        free = final_pool.free
        is_empty = free.tokens <= 0 or free.iterations <= 0 or (self.limits.has_dollar_limit and free.dollars <= 0)
        have_all_failed = flags & (_SPAWNED | _FINISHED) == _SPAWNED
        if cause in _FORCED_OUTCOMES:
            outcome = _FORCED_OUTCOMES[cause]
        elif cause == "submit" or (cause == "stop" and flags & _VALID):
            outcome = "winner"
        elif is_empty and not have_all_failed:
            outcome = "budget-exhausted"
        elif flags & _CAP_EXCEEDED:
            outcome = "edge-cap-error"
        elif cause == "throw" and not (pool.reservations or flags & _FAILED):
            outcome = "driver-failed"
        else:
            outcome = "all-children-down"
        return final_pool, outcome

    def outcome(self, state: State) -> str | None:
        return state.outcome

    def key(self, state: State) -> Hashable:
        usage, _, pool, live, triggers, flags, turn, page, outcome = state
        return outcome or (usage, pool, live, triggers, flags, turn, page)

    def get_signature(self) -> object:
        return self.root, self.workers, self.caps, self.analysts, self._resuming_workers, vars(self.limits)

    def counters(self, state: State) -> Mapping[str, int]:
        return self._traversals.get_counts(state.usage, state.surplus)

    def counter(self, state: State, name: str) -> int:
        return self._traversals.get_count(state.usage, state.surplus, name)

    def edges_taken(self, state: State, move: Move) -> Iterable[int]:
        node = move.node
        if not move.cost:
            return self._result_edges[node] if move.label in ("done", "invalid", "spent") else ()
        if node in self.worker_indices:
            return (self.worker_indices[node],)
        return (self._analysis_edges[node, state.triggers[0][0]],)

    def breaches(self, state: State) -> Iterable[tuple[str, str]]:
        return self._get_imbalances(state.pool)
