"""The machine and the proof of a system of supersteps.

The step limit L applies to each invocation. The first runs at most L supersteps, and succeeds only with fewer than L.
A pause ends an invocation, and the resumed one, which includes the paused superstep, may run `RESUME_ALLOWANCE` more.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from graphlint.model import (
    MAX_LISTED_RUN_LENGTH,
    Move,
    Outcome,
    Proof,
    Refused,
    Step,
    Undecided,
    Vector,
    find_reachable,
)
from graphlint.source import quote_value

from .liveness import Liveness
from .machine import RunState, SystemMachine
from .state_graph import EXTRA_STATES_PER_LOCATION, MAX_STATES, StateEdge, StateGraph
from .successors import MAX_CACHED_STEPS, AbstractState, Branch
from .supersteps import (
    MANY,
    Superstep,
    SuperstepEffect,
    SuperstepGenerator,
    count_listed_instances,
    get_superstep_effect,
)
from .system import DONE, LIMIT, STEP_ERROR, Block, Effect, Transition, TransitionSystem

RESUME_ALLOWANCE = 2
_MAX_BRANCHES = 60_000
type EdgeFilter = Callable[[StateEdge], bool]


class SuperstepMachine(SystemMachine):
    """`RunState.step_count` is the part of the step limit that the current invocation has used."""

    generator: SuperstepGenerator

    def _enter_state(self, state: AbstractState, step_count: int, values: Vector[int], is_exact: bool) -> RunState:
        assert isinstance(state.location, Superstep)
        if state.location.is_resumed:
            step_count = -RESUME_ALLOWANCE
        return super()._enter_state(state, step_count, values, is_exact)

    @cached_property
    def _answers(self) -> dict[Effect, list[Step]]:
        tasks = [self.generator.get_task(str(name)) for name in self.system.blocks]
        return {
            effect: [Step(task.node, answer) for answer in effect.answers or [None]]
            for task in tasks
            for effect in task.effects
        }

    @cached_property
    def _get_members(self) -> Callable[[Superstep], tuple[tuple[str, ...], tuple[str, ...]]]:
        return lru_cache(MAX_CACHED_STEPS)(self._list_members)

    def _list_members(self, superstep: Superstep) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return `Move.members` and `Move.repeatable_members`."""
        nodes = [(self.generator.get_task(task).node, count) for task, count in superstep.tasks]
        members = tuple(node for node, count in nodes for _ in range(count_listed_instances(count)))
        return members if len(members) > 1 else (), tuple(node for node, count in nodes if count == MANY)

    def make_move(self, branch: Branch) -> Move:
        effect, superstep = get_superstep_effect(branch), branch.source
        assert isinstance(superstep, Superstep)
        members, repeatable_members = self._get_members(superstep)
        answers = dict.fromkeys([answer for choice in effect.choices for answer in self._answers[choice.effect]])
        node = self.system.blocks[superstep].node
        return Move(node, branch.label, branch.cost, effect.asks, branch, members, tuple(answers), repeatable_members)

    def move(self, state: RunState, node: str, label: Any) -> Move:
        """Also accept `step-error`, since any task can raise, and the name of a node that runs in parallel."""
        offered = self.moves(state)
        if offered and node in offered[0].members:
            node = offered[0].node
        if offered and label == STEP_ERROR and node == state.node:
            branch = Branch(offered[0].data.source, label, 1, STEP_ERROR, is_exact=False, effect=SuperstepEffect())
            return self.make_move(branch)
        return super().move(state, node, label)

    def apply(self, state: RunState, move: Move) -> RunState:
        if state.abstract_state is None or move.node != state.node:
            raise Refused(f"{quote_value(move.node)} is not active")
        move = move if move.data else self.move(state, move.node, move.label)
        if get_superstep_effect(move.data).pauses:
            state = state._replace(step_count=-RESUME_ALLOWANCE)
        result = super().apply(state, move)
        if result.outcome == DONE and result.step_count >= self.system.step_limit:
            return result._replace(outcome=LIMIT)
        return result

    def _explain_error(self, state: RunState, branch: Branch) -> str | None:
        effect = get_superstep_effect(branch)
        if not (branch.is_exact and state.is_exact):
            return None
        if effect.conflict:
            return (
                f"two tasks of {quote_value(state.node)} write {quote_value(effect.conflict.key)}, which has no reducer"
            )
        return next((choice.effect.error for choice in effect.choices if choice.effect.outcome), None)

    def counters(self, state: RunState) -> Mapping[str, int]:
        """The step count is omitted, because a pause lowers it."""
        return {name: value for name, value in super().counters(state).items() if name != self.step_counter}

    def edges_taken(self, state: RunState, move: Move) -> Iterable[int]:
        branches = [move.data]
        if state == self.start and self.generator.skipped_entry:
            branches.append(self.generator.skipped_entry)
        choices = (choice for branch in branches for choice in get_superstep_effect(branch).choices)
        triggers = (trigger for choice in choices for trigger in choice.effect.triggers)
        return [index for trigger in triggers for index in self._edge_indices.get(trigger, ())]


def is_pause(edge: StateEdge) -> bool:
    return get_superstep_effect(edge.branch).pauses


def is_unattended(edge: StateEdge) -> bool:
    return not get_superstep_effect(edge.branch).asks


def _is_exact(edge: StateEdge) -> bool:
    return edge.branch.is_exact


def _accept_edge(edge: StateEdge) -> bool:
    return True


def _get_cost(edge: StateEdge) -> int:
    return edge.branch.cost


class SuperstepAnalysis:
    """The cached analyses of a system of supersteps. Raises `Undecided` if its entry has too many branches."""

    def __init__(self, system: TransitionSystem) -> None:
        self.system = system
        self.generator = SuperstepGenerator(system, Liveness(system))
        self._max_steps: dict[EdgeFilter, list[float]] = {}

    def build_machine(self, edge_indices: Mapping[Transition | Block, Sequence[int]]) -> SuperstepMachine:
        return SuperstepMachine(self.generator, edge_indices, lambda: self.can_reach_limit)

    def _explore_states(self, is_enabled: Callable[[Block], bool]) -> StateGraph:
        """Raises `Undecided`. The limits grow with the tasks, since supersteps can be exponentially many.

        An incomplete graph is of no use, so a state and its branches count as soon as it is discovered.
        """
        extra_states = EXTRA_STATES_PER_LOCATION * len(self.system.blocks)
        state_count = branch_count = 0

        def count_work(state: AbstractState, block: Block) -> None:
            nonlocal state_count, branch_count
            if state_count > MAX_STATES + extra_states or branch_count > _MAX_BRANCHES + extra_states:
                raise Undecided("the state analysis exceeded its work limit")
            if is_enabled(block):
                state_count += 1
                branch_count += self.generator.count_selections(state)

        graph = StateGraph(self.generator, is_enabled, count_work)
        if not graph.is_complete:
            raise Undecided("the state analysis exceeded its work limit")
        return graph

    @cached_property
    def state_graph(self) -> StateGraph | None:
        """None if the work limit was exceeded."""
        try:
            return self._explore_states(lambda block: True)
        except Undecided:
            return None

    def find_run(self, to: str | None, avoiding: Iterable[str]) -> list[Step] | None:
        """Return a run that executes the node `to`, or finishes if that is None. Raises `Undecided`."""
        avoided = set(avoiding)

        def is_enabled(block: Block) -> bool:
            nodes = block.members or (block.node,)
            return to in nodes or avoided.isdisjoint(nodes)

        graph = self.state_graph or self._explore_states(is_enabled)
        return graph.find_run(to, is_enabled, math.inf if self.can_pause else self.system.step_limit)

    @cached_property
    def can_pause(self) -> bool:
        if self.state_graph:
            return any(map(is_pause, self.state_graph.iter_edges()))
        tasks = [self.generator.get_task(str(name)) for name in self.system.blocks]
        effects = (effect for task in tasks for effect in task.effects)
        has_static_pause = any(task.pauses_before or task.pauses_after for task in tasks)
        return has_static_pause or any(getattr(effect, "pauses", False) for effect in effects)

    def compute_longest_paths(
        self,
        get_weight: Callable[[StateEdge], float],
        is_usable: EdgeFilter = _accept_edge,
        stops: EdgeFilter | None = None,
    ) -> list[float]:
        """Return the maximal weight of a path of usable edges from each state, which is infinite on a weighted cycle.

        A path ends after an edge that satisfies `stops`. Components come in reverse topological order, so the values
        of all targets outside the current one are final.
        """
        graph = self.state_graph
        assert graph is not None
        lengths: list[float] = [0] * len(graph.states)
        for scc in graph.split_sccs(lambda edge: is_usable(edge) and not (stops and stops(edge))):
            members, longest = set(scc), 0.0
            for index in scc:
                for edge in filter(is_usable, graph.edges[index]):
                    weight, target = get_weight(edge), edge.target
                    if target is None or (stops and stops(edge)):
                        longest = max(longest, weight)
                    elif target not in members:
                        longest = max(longest, weight + lengths[target])
                    elif weight:
                        longest = math.inf
            for index in scc:
                lengths[index] = longest
        return lengths

    def _get_max_steps(self, is_usable: EdgeFilter) -> list[float]:
        """Return the most steps on a path of usable edges from each state. Filters that reject no edge share it."""
        assert self.state_graph is not None
        if is_usable not in self._max_steps:
            if is_usable is not _accept_edge and all(map(is_usable, self.state_graph.iter_edges())):
                self._max_steps[is_usable] = self._get_max_steps(_accept_edge)
            else:
                self._max_steps[is_usable] = self.compute_longest_paths(_get_cost, is_usable)
        return self._max_steps[is_usable]

    @cached_property
    def required_limit(self) -> int | None:
        """The lowest step limit that cuts off no run. None if a cycle with no pause has no bound."""
        graph = self.state_graph
        if graph is None:
            return None

        def get_requirement(edge: StateEdge) -> int:
            location = graph.get_location(edge.source)
            if isinstance(location, Superstep) and location.is_resumed:
                return 0
            return edge.branch.cost + (edge.branch.outcome == DONE and not is_pause(edge))

        requirements = self.compute_longest_paths(get_requirement, stops=is_pause)
        resumed_targets = (edge.target for edge in graph.iter_edges() if is_pause(edge) and edge.target is not None)
        limit = max([1, requirements[0], *(1 + requirements[target] - RESUME_ALLOWANCE for target in resumed_targets)])
        return None if limit == math.inf else int(limit)

    @cached_property
    def min_successful_limit(self) -> int | None:
        """The lowest step limit with which some run finishes, if no run pauses."""
        graph = self.state_graph
        if graph is None or self.can_pause:
            return None
        final_edges = (edge for edge in graph.iter_edges() if edge.branch.outcome == DONE)
        return min((graph.min_costs[edge.source] + edge.branch.cost + 1 for edge in final_edges), default=None)

    @property
    def can_reach_limit(self) -> bool:
        return self.required_limit is None or self.required_limit > self.system.step_limit

    @cached_property
    def proof(self) -> Proof:
        graph, limit = self.state_graph, self.system.step_limit
        max_invocation = limit + RESUME_ALLOWANCE if self.can_pause else limit
        if graph is None:
            return self._bound_without_states(max_invocation)
        unattended = max(self._get_max_steps(is_unattended))
        proof = Proof(
            "proved", max_unattended=int(min(unattended, max_invocation)), outcomes=self._find_outcomes(graph)
        )
        pause_count = self.compute_longest_paths(is_pause)[0] if self.can_pause else 0
        if pause_count == math.inf:
            exact_lengths = self._get_max_steps(lambda edge: _is_exact(edge) and is_unattended(edge))
            exact_states = find_reachable([0], graph.filter_successors(_is_exact))
            is_exact = not self.can_reach_limit and max(exact_lengths[index] for index in exact_states) == unattended
            return proof._replace(verdict="gated", exact=is_exact, max_runs=self._count_max_runs(graph, None))
        max_steps = int(min(self._get_max_steps(_accept_edge)[0], limit + pause_count * max_invocation))
        exact_lengths = self._get_max_steps(_is_exact)
        is_cut_at_pause = self.can_reach_limit and self.can_pause
        is_exact = exact_lengths[0] >= max_steps and not is_cut_at_pause
        worst_run = None if is_cut_at_pause else self.find_long_run(max_steps, only_exact=is_exact)
        max_runs = self._count_max_runs(graph, max_steps)
        return proof._replace(max_steps=max_steps, exact=is_exact, worst_run=worst_run, max_runs=max_runs)

    def _bound_without_states(self, max_invocation: int) -> Proof:
        if self.can_pause:
            return Proof("gated", max_unattended=max_invocation)
        max_steps = max_invocation
        has_deferred_task = any(self.generator.get_task(str(name)).is_deferred for name in self.system.blocks)
        if not self.system.control_flow.cyclic_locations and not has_deferred_task:
            # Each superstep is triggered by the previous one, so a run follows a path of distinct tasks.
            max_steps = min(max_steps, len(self.system.blocks) - 1)
        return Proof("proved", max_steps, max_unattended=max_steps)

    def find_long_run(self, step_count: int, *, only_exact: bool = False) -> list[Step] | None:
        """Return the first `step_count` steps of a longest run, or None if they are too many to list."""
        graph = self.state_graph
        if graph is None or step_count > MAX_LISTED_RUN_LENGTH:
            return None
        is_usable = _is_exact if only_exact else _accept_edge
        lengths = self._get_max_steps(is_usable)

        def get_length(edge: StateEdge) -> float:
            return edge.branch.cost + (0 if edge.target is None else lengths[edge.target])

        steps: list[Step] = []
        index: int | None = 0
        while index is not None and (step_count > 0 or not steps):
            edge = max(filter(is_usable, graph.edges[index]), key=get_length, default=None)
            if edge is None:
                break
            steps.append(graph.get_step(edge))
            index, step_count = edge.target, step_count - edge.branch.cost
        return steps

    def _find_outcomes(self, graph: StateGraph) -> list[Outcome]:
        runs: dict[str, Sequence[Step]] = {}
        for edge in graph.iter_edges():
            name = edge.branch.outcome
            required_limit = graph.min_costs[edge.source] + edge.branch.cost + (name == DONE)
            if name and name not in runs and (required_limit <= self.system.step_limit or self.can_pause):
                runs[name] = graph.get_run_through(edge)
        if self.can_reach_limit:
            runs[LIMIT] = () if self.can_pause else self.find_long_run(self.system.step_limit) or ()
        return [Outcome(name, runs[name]) for name in sorted(runs)]

    def _count_max_runs(self, graph: StateGraph, max_steps: int | None) -> dict[str, int | None]:
        """Return an upper bound on the executions of each node. A run visits a state outside every cycle once."""
        cyclic_states = {index for scc in graph.cyclic_sccs for index in scc}
        visits: dict[str, float] = dict.fromkeys(map(str, self.system.blocks), 0)
        max_instances = Counter[str]()
        for index in graph.explored:
            location = graph.get_location(index)
            assert isinstance(location, Superstep)
            for task, instance_count in location.tasks:
                visits[task] += math.inf if index in cyclic_states else 1
                max_instances[task] = max(max_instances[task], instance_count)
        totals: Counter[str] = Counter()
        unbounded_nodes = set()
        for task, visit_count in visits.items():
            node = self.system.blocks[task].node
            bound = min(visit_count, math.inf if max_steps is None else max_steps)
            if max_instances[task] == MANY or bound == math.inf:
                unbounded_nodes.add(node)
            elif task != self.system.entry:
                totals[node] += int(bound) * max_instances[task]
        return {**totals, **dict.fromkeys(sorted(unbounded_nodes))}

    def compute_max_total(self, node_costs: Mapping[str, int]) -> int | None:
        """Return an upper bound on the steps of a run if each execution of a node adds `node_costs[node]`."""
        graph, max_steps = self.state_graph, self.proof.max_steps
        if graph is None or max_steps is None:
            return None

        def get_weight(edge: StateEdge) -> int:
            tasks = {choice.task for choice in get_superstep_effect(edge.branch).choices}
            return edge.branch.cost + sum(node_costs.get(self.system.blocks[task].node, 0) for task in tasks)

        max_weight = max(map(get_weight, graph.iter_edges()))
        return int(min(self.compute_longest_paths(get_weight)[0], max_steps * max_weight))
