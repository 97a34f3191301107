"""Replays one recorded run on the machines of a program.

Later steps decide among the moves that an earlier step can be, so layers wait in a window until the frontier has
one candidate. A backward pass then keeps the arcs that lead to it, and only what those agree on is counted.

After its first deviation a run has no state in the graph. Its steps are still counted, and each policy is followed in
its best case, so that a violation that is reported is certain.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from graphlint.model import Graph, qualify_node
from graphlint.policy.monitors import VIOLATED
from graphlint.proof.program import Program
from graphlint.source import quote_value

from .diagnostics import Mismatch, MismatchExplainer, list_step_nodes
from .matching import Frontier, Layer, MonitorStates, StepMatcher
from .model import DEVIATED, UNDETERMINED, UNFINISHED, RecordedRun, RecordedStep
from .nesting import list_node_callees
from .observations import UNKNOWN_NODE, Costs, Observations, combine_parallel_costs, split_step_costs
from .policies import PolicyMonitors

_MAX_WINDOW_LENGTH = 1_000

type CallResults = Mapping[MonitorStates, set[MonitorStates]]  # the monitor states after a call, by those before it


class RunProblem(NamedTuple):
    step_number: int  # of the root graph
    step: RecordedStep
    mismatch: Mismatch


class ReplayContext:
    """What the replays of all runs share."""

    def __init__(self, program: Program, policies: PolicyMonitors, is_fitting: bool) -> None:
        self.program, self.policies, self.is_fitting = program, policies, is_fitting
        self.observations = Observations()
        self.notes: dict[str, None] = {}
        self.root_matcher = self._build_matcher(program.root, "")
        self.callee_matchers = {
            graph: self._build_matcher(graph, qualify_node(graph.name, ""))
            for graph in program.called_graphs
            if program.is_runnable(graph)
        }

    def _build_matcher(self, graph: Graph, prefix: str) -> StepMatcher:
        assert graph.machine is not None
        return StepMatcher(graph, graph.machine, prefix, self.policies.monitors)


class RunState:
    """What the replays of one run and of its calls share."""

    def __init__(self) -> None:
        self.deviation: RunProblem | None = None
        self.has_callee_deviation = False
        self.step_number = 0
        self.step_cost = 0  # in the machine's steps, with calls
        self.detached_monitors: MonitorStates | None = None  # set at the first deviation from the graph
        # Each by monitor index, with the first step that gives the reason.
        self.violations: dict[int, RunProblem] = {}
        self.possible_violations: dict[int, RunProblem] = {}
        self.omitted_calls: dict[int, RunProblem] = {}

    def list_problems(self) -> list[RunProblem]:
        """Return the deviation from the graph, if any, and one problem for each monitor that does not hold."""
        if not (self.deviation or self.possible_violations or self.violations or self.omitted_calls):
            return []
        # A violation that is found after an omitted call may be due to the omission.
        policy_problems = self.possible_violations | self.violations | self.omitted_calls
        problems = [*filter(None, [self.deviation]), *policy_problems.values()]
        return sorted(problems, key=lambda problem: problem.step_number)


class GraphReplay:
    """The replay of the root graph, or of one call. `entry_states` are the possible monitor states at its start."""

    def __init__(
        self, context: ReplayContext, run_state: RunState, matcher: StepMatcher, entry_states: frozenset[MonitorStates]
    ) -> None:
        self._context, self._run_state, self._matcher = context, run_state, matcher
        self._is_root = matcher is context.root_matcher
        self._frontier = matcher.get_start(entry_states)
        self._final_indices = self._frontier.indices
        self._window: list[tuple[Layer, int, RecordedStep]] = []
        self._previous: RecordedStep | None = None
        self._is_attached = True  # until this graph, or one that it calls, deviates
        self._call_failure: Mismatch | None = None  # the deviation if the run continues after the last step
        self._has_monitors = bool(context.policies.monitors)
        self._sums_costs = context.is_fitting or not self._is_root  # a caller needs the total of its call
        self.costs = Costs()

    def replay_run(self, run: RecordedRun, steps: Iterable[RecordedStep]) -> str:
        """Replay `steps`, which are those of `run`, and return its outcome."""
        for step in steps:
            if self._call_failure and self._previous and self._is_attached:
                self._detach_run(self._previous, self._call_failure)
            self._run_state.step_number += self._is_root
            self._replay_step(step)
            self._previous = step
        if self._call_failure and self._previous and self._is_attached and run.end == "finished" and run.outcome:
            self._detach_run(self._previous, self._call_failure)
        outcome = self._finish_run(run) if self._is_attached else None
        return outcome or run.outcome or DEVIATED

    def get_call_results(self) -> CallResults:
        results: dict[MonitorStates, set[MonitorStates]] = {}
        for index in self._final_indices:
            candidate = self._frontier.candidates[index]
            results.setdefault(candidate.entry_monitors, set()).add(candidate.monitors)
        return results

    def _replay_step(self, step: RecordedStep) -> None:
        run_state, has_monitors = self._run_state, self._has_monitors
        is_compound = bool(step.members or step.calls)
        defers_report = has_monitors and is_compound and any(owner.calls for owner in (step, *step.members))
        layer = self._advance_frontier(step, defers_report) if self._is_attached else None
        if run_state.detached_monitors:
            self._advance_detached(step)
        elif has_monitors and layer and layer.is_execution and self._matcher.graph.calls and not defers_report:
            self._mark_omitted_calls(step)
        if not is_compound:
            attempt_count = step.attempt_count if layer is None or layer.is_execution else 0
            self._record_execution(step.node, step.costs, attempt_count)
            if self._sums_costs:
                self.costs.add_amounts(step.costs, attempt_count > 0)
            return
        results = {candidate.monitors: {candidate.monitors} for candidate in self._frontier.candidates}
        self.costs.add_costs(self._replay_compound_step(step, layer.item_node if layer else "", results))
        if defers_report and self._is_attached:
            self._append_layer(self._matcher.build_return_layer(self._frontier, step, results), step)

    def _advance_frontier(self, step: RecordedStep, defers_report: bool) -> Layer | None:
        layer = self._matcher.get_layer(self._frontier, step, defers_report)
        if not layer.arcs:
            self._detach_run(step, MismatchExplainer(self._matcher, self._frontier, self._previous).explain_step(step))
            return None
        self._append_layer(layer, step)
        return layer

    def _append_layer(self, layer: Layer, step: RecordedStep) -> None:
        self._frontier = layer.target
        self._window.append((layer, self._run_state.step_number, step))
        if len(layer.target.candidates) == 1 or len(self._window) >= _MAX_WINDOW_LENGTH:
            self._resolve_window(layer.target.indices)

    def _resolve_window(self, indices: frozenset[int]) -> None:
        """Count the steps in the window, given that the run is in one of the candidates at `indices`."""
        violations = []
        for layer, step_number, step in reversed(self._window):
            resolution = self._matcher.resolve_layer(layer, indices)
            indices = resolution.sources
            self._run_state.step_cost += resolution.cost
            for choice in resolution.choices if self._context.is_fitting else ():
                self._context.observations.choices[choice] += 1
            # A violated monitor stays violated, so the root graph also sees a violation inside a call.
            if resolution.possible_violations and self._is_root:
                violations.append((step_number, step, resolution.certain_violations, resolution.possible_violations))
        self._window.clear()
        while violations:
            self._report_violations(*violations.pop())

    def _report_violations(
        self, step_number: int, step: RecordedStep, certain: Iterable[int], possible: Iterable[int] = ()
    ) -> None:
        run_state, policies = self._run_state, self._context.policies
        for index in sorted(certain):
            if index not in run_state.violations:
                run_state.violations[index] = RunProblem(step_number, step, policies.explain_violation(index))
        for index in sorted(possible):
            if index not in run_state.possible_violations:
                mismatch = policies.explain_undecided(index, "a move that decides it")
                run_state.possible_violations[index] = RunProblem(step_number, step, mismatch)

    def _detach_run(self, step: RecordedStep, mismatch: Mismatch) -> None:
        run_state = self._run_state
        self._resolve_window(self._frontier.indices)
        self._is_attached = False
        if run_state.deviation is None:
            monitor_states = (candidate.monitors for candidate in self._frontier.candidates)
            run_state.detached_monitors = tuple(map(min, zip(*monitor_states, strict=True)))
        elif run_state.has_callee_deviation or run_state.deviation.step_number < run_state.step_number:
            return
        # A difference inside a call replaces that of the calling step, because it can be the cause.
        if not self._is_root:
            run_state.has_callee_deviation = True
            mismatch = mismatch._replace(message=f"in {quote_value(self._matcher.graph.name)}, {mismatch.message}")
        run_state.deviation = RunProblem(run_state.step_number, step, mismatch)

    def _advance_detached(self, step: RecordedStep) -> None:
        run_state = self._run_state
        states = self._context.policies.advance_best_case(run_state.detached_monitors or (), step, self._matcher.prefix)
        run_state.detached_monitors = states
        violated = (index for index, state in enumerate(states) if state == VIOLATED)
        self._report_violations(run_state.step_number, step, violated)

    def _mark_omitted_calls(self, step: RecordedStep) -> None:
        """A policy about a called graph cannot be confirmed if the steps of a call were not replayed."""
        context, run_state = self._context, self._run_state
        if step.status != "completed" or step.item_count == 0:
            return
        callees = list_node_callees(context.program, self._matcher.graph, list_step_nodes(step))
        for index in context.policies.list_observers(callees) if callees else ():
            mismatch = context.policies.explain_undecided(index, f"the steps that {quote_value(step.node)} launches")
            run_state.omitted_calls.setdefault(index, RunProblem(run_state.step_number, step, mismatch))

    def _record_execution(self, node: str, amounts: Mapping[str, float], attempt_count: int) -> None:
        # An unknown name is reported as a deviation. It could be any text, so it is not listed.
        name = self._matcher.prefix + node if node in self._matcher.known_nodes else UNKNOWN_NODE
        self._context.observations.add_execution(name, amounts, attempt_count)

    def _replay_compound_step(
        self, step: RecordedStep, item_node: str, results: dict[MonitorStates, set[MonitorStates]]
    ) -> Costs:
        """Count `step` and its members, replay its calls into `results`, and return its total."""
        member_costs = [self._replay_compound_step(member, item_node, results) for member in step.members]
        nested = combine_parallel_costs(member_costs, is_sequential=step.item_count is not None)
        if step.is_superstep:
            return nested
        for call in step.calls:
            if matcher := self._find_callee(step, call):
                pending_steps = deque(call.steps)
                # A flat recording does not separate the launches of a node that launches several times.
                may_repeat = call.outcome is None and any(
                    site.times > 1 for site in self._matcher.graph.calls if site.node == step.node
                )
                while pending_steps:
                    outcome, costs = self._replay_call(matcher, call, pending_steps, may_repeat, results)
                    nested.add_costs(costs)
                    # An earlier call that failed was resumed.
                    self._call_failure = self._explain_call_failure(step, matcher.graph, outcome)
            else:
                step = _add_call_costs(step, call)
                if step.node in self._matcher.known_nodes:
                    note = f"the steps that {quote_value(self._matcher.prefix + step.node)} launches are not audited"
                    self._context.notes[f"{note}, since their graph is not known"] = None
                self._mark_omitted_calls(step)
        own_amounts, total = split_step_costs(step, nested)
        self._record_execution(step.node or item_node, own_amounts, step.attempt_count)
        return total

    def _find_callee(self, step: RecordedStep, call: RecordedRun) -> StepMatcher | None:
        callees = list_node_callees(self._context.program, self._matcher.graph, [step.node])
        if len(callees) > 1 and call.graph_name is not None:
            callees = [callee for callee in callees if callee.name == call.graph_name]
        return self._context.callee_matchers.get(callees[0]) if len(callees) == 1 else None

    def _iter_launch_steps(self, pending_steps: deque[RecordedStep], may_repeat: bool) -> Iterator[RecordedStep]:
        """Consume `pending_steps`. With `may_repeat`, stop where the graph has ended and cannot take the next one."""
        while pending_steps:
            if may_repeat and self._previous and self._is_attached and self._has_ended_before(pending_steps[0]):
                return
            yield pending_steps.popleft()

    def _has_ended_before(self, step: RecordedStep) -> bool:
        matcher = self._matcher
        has_ended = any(matcher.machine.outcome(candidate.state) for candidate in self._frontier.candidates)
        return has_ended and not matcher.get_layer(self._frontier, step, defers_report=False).arcs

    def _replay_call(
        self,
        matcher: StepMatcher,
        call: RecordedRun,
        pending_steps: deque[RecordedStep],
        may_repeat: bool,
        results: dict[MonitorStates, set[MonitorStates]],
    ) -> tuple[str, Costs]:
        replay = GraphReplay(self._context, self._run_state, matcher, frozenset().union(*results.values()))
        outcome = replay.replay_run(call, replay._iter_launch_steps(pending_steps, may_repeat))
        if replay._is_attached:
            call_results = replay.get_call_results()
            for before, middle in results.items():
                results[before] = set().union(*(call_results[states] for states in middle))
        else:
            self._resolve_window(self._frontier.indices)
            self._is_attached = False
        return outcome, replay.costs

    def _explain_call_failure(self, step: RecordedStep, callee: Graph, outcome: str) -> Mismatch | None:
        """Return the deviation of a run that continues after `step`, if `outcome` of `callee` fails that step."""
        graph = self._matcher.graph
        call = next(call for call in graph.calls if call.node == step.node)
        if outcome in (UNFINISHED, UNDETERMINED) or graph.get_failure_move(call, outcome) is None:
            return None
        message = f"{quote_value(callee.name)} ends in {quote_value(outcome)}, which fails {quote_value(step.node)}"
        return Mismatch("edge", f"{message}, but the run continues", call.place)

    def _finish_run(self, run: RecordedRun) -> str | None:
        """Return the outcome of a run that has not deviated, or None if its end deviates."""
        frontier, machine = self._frontier, self._matcher.machine
        ended_indices = _select_ended_candidates(self._matcher, frontier, run)
        if not ended_indices and self._previous and not self._may_stop_early(run):
            explainer = MismatchExplainer(self._matcher, frontier, self._previous)
            self._detach_run(self._previous, explainer.explain_end(run.outcome))
            return None
        self._final_indices = frozenset(ended_indices) or frontier.indices
        self._resolve_window(self._final_indices)
        if not ended_indices:
            return (run.end == "aborted" and run.outcome) or UNFINISHED
        candidates = [frontier.candidates[index] for index in ended_indices]
        if self._is_root and self._has_monitors and machine.is_finished(candidates[0].state):
            self._check_final_monitors([candidate.monitors for candidate in candidates])
        outcomes = {machine.outcome(candidate.state) for candidate in candidates}
        return outcomes.pop() if len(outcomes) == 1 else UNDETERMINED

    def _may_stop_early(self, run: RecordedRun) -> bool:
        if run.end not in ("returned", "finished"):
            return True
        matcher = self._matcher
        candidates = (candidate for candidate in self._frontier.candidates if not candidate.unlisted_members)
        moves = (move for candidate in candidates for move in matcher.machine.moves(candidate.state))
        if run.end == "returned":
            return any(move.asks for move in moves)
        # A recording with no outcome may omit a last node that the runtime adds.
        implicit_nodes = {node.id for node in matcher.graph.nodes if node.implicit}
        return run.outcome is None and any(move.node in implicit_nodes for move in moves)

    def _check_final_monitors(self, monitor_states: Sequence[MonitorStates]) -> None:
        monitors = self._context.policies.monitors
        violations = [
            {index for index, state in enumerate(states) if monitors[index].is_violated_at_end(state)}
            for states in monitor_states
        ]
        if self._previous:
            certain, possible = set.intersection(*violations), set.union(*violations)
            self._report_violations(self._run_state.step_number, self._previous, certain, possible)


def _select_ended_candidates(matcher: StepMatcher, frontier: Frontier, run: RecordedRun) -> list[int]:
    """Return the indices of the candidates in which the run has ended as `run` says."""
    machine = matcher.machine
    outcomes = {
        index: outcome
        for index, candidate in enumerate(frontier.candidates)
        if not candidate.unlisted_members and (outcome := machine.outcome(candidate.state)) is not None
    }
    if run.end == "unfinished":
        return []
    indices = [index for index, outcome in outcomes.items() if run.outcome in (None, outcome)]
    if not indices and run.end == "aborted":
        return [index for index in outcomes if machine.get_error(frontier.candidates[index].state)]
    return indices


def _add_call_costs(step: RecordedStep, call: RecordedRun) -> RecordedStep:
    """Return `step` with the costs of `call` as its own. Its duration includes the call already."""
    costs = dict(step.costs)
    worklist = list(call.steps)
    for nested in worklist:
        worklist += [*nested.members, *(inner for run in nested.calls for inner in run.steps)]
        for unit in nested.costs.keys() - {"seconds"}:
            costs[unit] = costs.get(unit, 0) + nested.costs[unit]
    return step._replace(costs=costs)
