"""The abstract states that a run could reach without a step limit, enumerated under a work limit."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from heapq import heappop, heappush
from itertools import count, pairwise
from typing import NamedTuple

from graphlint.model import Step, find_reachable, find_sccs, find_shortest_path, is_cycle

from .constraints import UNCONSTRAINED
from .evaluation import Environment
from .successors import AbstractState, Branch, SuccessorGenerator
from .system import DONE, NORMAL_OUTCOMES, Block, Location

# Only a visited location raises the work limit, so a state explosion near the entry is abandoned early.
MAX_STATES = 12_000
EXTRA_STATES_PER_LOCATION = 12
_MAX_MEAN_TRANSITIONS = 20  # per state; bounds the work on blocks with very many transitions
_MAX_MEAN_ROWS = 20  # per state; bounds the work on conditions that join many variables


class StateEdge(NamedTuple):
    source: int
    branch: Branch
    target: int | None  # None if `branch` ends the run


class StateGraph:
    """States are numbered in order of discovery, from 0. A state past the work limit has no `edges`.

    Blocks for which `is_enabled` is false are reached but not executed. `on_discovery` is called with each new state.
    """

    def __init__(
        self,
        generator: SuccessorGenerator,
        is_enabled: Callable[[Block], bool] = lambda block: True,
        on_discovery: Callable[[AbstractState, Block], None] | None = None,
    ) -> None:
        self._on_discovery = on_discovery
        self.generator = generator
        self.system = generator.system
        self.states: list[AbstractState] = []
        self.state_indices = {generator.initial_state: 0}
        self.edges: list[list[StateEdge]] = []
        self.min_costs: list[int] = []  # the fewest steps that reach each state
        self.explored: list[int] = []  # in order of `min_costs`
        self.is_complete = True
        self.covers_step_limit = True  # every state that is reachable within the step limit is explored
        self._parent_edges: dict[int, StateEdge] = {}
        self._blocks: list[Block] = []
        self._add_state(generator.initial_state, 0)
        self._explore_states(is_enabled)

    def _explore_states(self, is_enabled: Callable[[Block], bool]) -> None:
        """Run Dijkstra's algorithm. When it stops at some cost, every state of lower cost has been explored."""
        states, state_indices, min_costs, blocks = self.states, self.state_indices, self.min_costs, self._blocks
        get_branches, get_target = self.generator.get_branches, self.generator.get_target
        queue, locations, transition_count = [(0, 0)], {self.system.entry}, 0
        paths, row_count = {UNCONSTRAINED}, 0  # the solver computes each path condition once
        while queue:
            cost, index = heappop(queue)
            state, block = states[index], blocks[index]
            if cost > min_costs[index] or not is_enabled(block):
                continue
            max_states = MAX_STATES + EXTRA_STATES_PER_LOCATION * len(locations)
            if max(len(states), transition_count / _MAX_MEAN_TRANSITIONS, row_count / _MAX_MEAN_ROWS) > max_states:
                self.is_complete = False
                self.covers_step_limit = cost >= self.system.step_limit
                return
            self.explored.append(index)
            transition_count += block.transition_count + len(block.effects) - 1  # each further effect is a choice too
            edges = self.edges[index]
            for branch in get_branches(state):
                if not branch.is_allowed:
                    continue
                if branch.path not in paths:
                    paths.add(branch.path)
                    row_count += self.generator.solver.count_rows(branch.path)
                target_state, target_cost = get_target(state, branch), cost + branch.cost
                if target_state is None:
                    edges.append(StateEdge(index, branch, None))
                    continue
                target = state_indices.setdefault(target_state, len(states))
                edges.append(StateEdge(index, branch, target))
                if target == len(states):
                    self._add_state(target_state, target_cost + 1)
                    locations.add(target_state.location)
                if target_cost < min_costs[target]:
                    min_costs[target], self._parent_edges[target] = target_cost, edges[-1]
                    heappush(queue, (target_cost, target))

    def _add_state(self, state: AbstractState, initial_cost: int) -> None:
        self.states.append(state)
        self._blocks.append(self.system.blocks[state.location])
        self.edges.append([])
        self.min_costs.append(initial_cost)
        if self._on_discovery:
            self._on_discovery(state, self._blocks[-1])

    def get_location(self, index: int) -> Location:
        return self.states[index].location

    def get_block(self, index: int) -> Block:
        return self._blocks[index]

    def get_guard_environment(self, edge: StateEdge) -> Environment:
        """Return the counters on which the guards are evaluated on the way to `edge`."""
        return self.generator.get_guard_environment(self.states[edge.source], edge.branch)

    def get_step(self, edge: StateEdge) -> Step:
        return Step(self.get_block(edge.source).node, edge.branch.label)

    def can_start(self, index: int) -> bool:
        """Return whether some run reaches the state `index` with enough steps left to execute its block."""
        return self.min_costs[index] + self.get_block(index).required_steps <= self.system.step_limit

    def iter_edges(self) -> Iterator[StateEdge]:
        return (edge for index in self.explored for edge in self.edges[index])

    @cached_property
    def _successors(self) -> list[list[int]]:
        return [[target for _, _, target in edges if target is not None] for edges in self.edges]

    def filter_successors(self, is_usable: Callable[[StateEdge], bool]) -> Callable[[int], list[int]]:
        """Return the successor function of the subgraph whose edges satisfy `is_usable`."""
        return lambda index: [edge.target for edge in self.edges[index] if edge.target is not None and is_usable(edge)]

    def get_run_to(self, index: int) -> list[Step]:
        """Return a run of minimal cost that arrives at the state `index`."""
        return self._follow_parents(self._parent_edges, index)

    def _follow_parents(self, parent_edges: Mapping[int, StateEdge], index: int) -> list[Step]:
        steps = []
        while edge := parent_edges.get(index):
            steps.append(self.get_step(edge))
            index = edge.source
        return steps[::-1]

    def find_run(self, node: str | None, is_enabled: Callable[[Block], bool], step_limit: float) -> list[Step] | None:
        """Return a cheapest run through enabled blocks that executes `node`, or ends in `DONE` if that is None."""
        costs, parent_edges, ranks, queue = {0: 0}, dict[int, StateEdge](), {0: 0}, [(0, 0, 0)]
        while queue:
            cost, _, index = heappop(queue)
            block = self._blocks[index]
            if cost > costs[index] or not is_enabled(block):
                continue
            can_start, has_node = cost + block.required_steps <= step_limit, node in (block.node, *block.members)
            for edge in self.edges[index]:
                _, branch, target = edge
                if can_start and (has_node or (node is None and branch.outcome == DONE)):
                    return [*self._follow_parents(parent_edges, index), self.get_step(edge)]
                if target is not None and (target not in costs or cost + branch.cost < costs[target]):
                    costs[target], parent_edges[target] = cost + branch.cost, edge
                    heappush(queue, (costs[target], ranks.setdefault(target, len(ranks)), target))
        return None

    def get_run_through(self, edge: StateEdge) -> list[Step]:
        return [*self.get_run_to(edge.source), self.get_step(edge)]

    @cached_property
    def sccs(self) -> list[list[int]]:
        """The strongly connected components, in reverse topological order."""
        return find_sccs([0], self._successors.__getitem__)

    @cached_property
    def cyclic_sccs(self) -> list[list[int]]:
        return [scc for scc in self.sccs if is_cycle(scc, self._successors.__getitem__)]

    @cached_property
    def incoming_edges(self) -> list[list[StateEdge]]:
        incoming: list[list[StateEdge]] = [[] for _ in self.states]
        for edge in self.iter_edges():
            if edge.target is not None:
                incoming[edge.target].append(edge)
        return incoming

    def split_sccs(self, is_usable: Callable[[StateEdge], bool]) -> Iterator[list[int]]:
        """Yield the components of the subgraph whose edges satisfy `is_usable`, in reverse topological order."""
        list_successors = self.filter_successors(is_usable)

        def split_scc(members: dict[int, None]) -> list[list[int]]:
            return find_sccs(members, lambda index: filter(members.__contains__, list_successors(index)))

        for scc in self.sccs:
            yield from split_scc(dict.fromkeys(scc)) if len(scc) > 1 else [scc]

    def find_cyclic_sccs(self, indices: Iterable[int], is_usable: Callable[[Branch], bool]) -> list[list[int]]:
        """Return the cyclic components of the subgraph on `indices` whose branches satisfy `is_usable`."""
        members = dict.fromkeys(indices)
        list_successors = self.filter_successors(lambda edge: edge.target in members and is_usable(edge.branch))
        return [scc for scc in find_sccs(members, list_successors) if is_cycle(scc, list_successors)]

    def find_zero_cost_sccs(self, only_exact: bool = False) -> list[list[int]]:
        """Return the cycles that the step limit does not end."""
        cyclic_edges = (edge for scc in self.cyclic_sccs for index in scc for edge in self.edges[index])
        free_sources = {source for source, branch, target in cyclic_edges if target is not None and not branch.cost}
        sources = filter(free_sources.__contains__, self.explored)
        return self.find_cyclic_sccs(sources, lambda branch: not branch.cost and (branch.is_exact or not only_exact))

    def find_shortest_cycle(self, scc: Iterable[int], is_usable: Callable[[Branch], bool]) -> list[StateEdge]:
        """Return a shortest cycle through the state of `scc` with the lowest cost, or no edges if there is none."""
        members = set(scc)

        def get_edges_by_target(index: int) -> dict[int, StateEdge]:
            usable_edges = (edge for edge in reversed(self.edges[index]) if is_usable(edge.branch))
            return {edge.target: edge for edge in usable_edges if edge.target is not None and edge.target in members}

        start = min(members, key=self._get_cost_key)
        indices = find_shortest_path(start, start, get_edges_by_target) or ()
        return [get_edges_by_target(source)[target] for source, target in pairwise(indices)]

    def _get_cost_key(self, index: int) -> tuple[int, int]:
        return self.min_costs[index], index

    @cached_property
    def costs_to_finish(self) -> dict[int, int]:
        """The fewest steps that a run needs from each state to a normal outcome, for the states that reach one."""
        costs: dict[int, int] = {}
        tiebreaker = count()
        final_states = (edge.source for edge in self.iter_edges() if edge.branch.outcome in NORMAL_OUTCOMES)
        queue = sorted((self.get_block(index).required_steps, next(tiebreaker), index) for index in final_states)
        while queue:
            cost, _, index = heappop(queue)
            if index not in costs:
                costs[index] = cost
                for source, branch, _ in self.incoming_edges[index]:
                    heappush(queue, (cost + branch.cost, next(tiebreaker), source))
        return costs

    def compute_required_limit(self, max_item_count: int | None = None) -> int | None:
        """Return the lowest step limit that cuts off no run, or None for an unbounded cycle or an incomplete graph.

        Effects with more than `max_item_count` items are ignored.
        """
        if not self.is_complete:
            return None
        limits = [0] * len(self.states)
        for scc in self.sccs:
            members, limit = set(scc), 0
            for index in scc:
                limit = max(limit, self.get_block(index).required_steps)
                for _, branch, target in self.edges[index]:
                    if target is None or (max_item_count is not None and branch.item_count > max_item_count):
                        continue
                    if target in members and branch.cost:
                        return None
                    limit = max(limit, branch.cost + limits[target])
            # The edges within the component cost nothing, so all of its states need the same limit.
            for index in scc:
                limits[index] = limit
        return limits[0]

    def compute_covering_limit(self, max_item_count: int) -> int:
        """Return the lowest step limit with which, for every state, some run passes that state and finishes."""
        indices = find_reachable([0], self.filter_successors(lambda edge: edge.branch.item_count <= max_item_count))
        costs = self.costs_to_finish
        return max((self.min_costs[index] + costs[index] for index in indices if index in costs), default=0)

    def find_terminal_sccs(self, is_usable: Callable[[StateEdge], bool] | None = None) -> list[list[int]]:
        """Return the cycles that a run can enter and then leave only through a violated assertion."""

        def list_targets(index: int) -> list[int | None]:
            return [edge.target for edge in filter(is_usable, self.edges[index]) if not edge.branch.assertion]

        terminal_sccs = []
        for scc in find_sccs([0], self.filter_successors(is_usable)) if is_usable else self.cyclic_sccs:
            members = set(scc)
            if all(targets and members.issuperset(targets) for targets in map(list_targets, scc)):
                terminal_sccs.append(sorted(scc, key=self._get_cost_key))
        return terminal_sccs[::-1]
