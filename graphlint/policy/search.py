"""Finds a run that violates a monitor, by search in the product of a machine and the monitor.

The search starts on machines that ignore every bound, which have few states. Those have all real runs, so finding
no violation there is a proof. A violation that the real machines accept is real, and shortest, since no relaxed run
is shorter. One that they refuse names a bound to enforce, and the search starts again. Each round adds a bound, so
this ends, and only the bounds that matter to the policy multiply the states.

A dialect may give an `Abstraction` for the root graph instead. It completes a violation to a real run, or replaces
itself with a more precise machine. If completing adds moves, a second search looks for a shorter run.
Before a long search of an abstraction, its slices are tried for a proof, and sampled runs for a violation.
"""

from collections.abc import Collection, Hashable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from graphlint.model import Abstraction, Bound, Graph, Machine, Move, Refused, Undecided, find_reachable
from graphlint.proof.call_machine import CallMachine, CallState, MoveData, MoveKind
from graphlint.proof.program import Program
from graphlint.source import quote_value

from .monitors import Monitor
from .product import SearchLimits, StateGraph, sample_violation

_BASE_WORK_LIMIT = 300_000
_WORK_PER_NODE = 100
_ATTEMPTS_PER_WORK_LIMIT = 5  # each attempt before the full search has this fraction of its limit
# The search for a shorter run seldom finishes on a graph of more nodes than this, so there it has a lower limit.
_MAX_SMALL_GRAPH_NODES = 6
_SHORTENING_WORK_LIMIT = 30_000


class TraceStep(NamedTuple):
    state: CallState
    move: Move


class _Counterexample(NamedTuple):
    trace: list[TraceStep]
    is_shortest: bool
    is_sampled: bool = False


class ViolationSearch:
    """Searches `program` for monitors over `nodes`, which are keys of `Program.nodes`. Raises `Undecided`."""

    def __init__(self, program: Program, nodes: Collection[str]) -> None:
        self._program = program
        self._observed_nodes: dict[Graph, set[str]] = {program.root: set()}
        for name in nodes:
            self._observe_node(name)
        self._enforced_bounds: dict[Graph, list[Bound]] = {graph: [] for graph in self._observed_nodes}
        self._work_limit = _BASE_WORK_LIMIT + _WORK_PER_NODE * len(program.nodes)
        self._relaxed_graph: StateGraph | None = None

    @property
    def graphs(self) -> Collection[Graph]:
        """The graphs whose steps are searched."""
        return self._observed_nodes.keys()

    def _observe_node(self, name: str) -> None:
        """Record the node `name` and, if it is in a called graph, each node that can call that graph."""
        program = self._program
        graph, node = program.nodes[name]
        if name == node.id and graph is program.root:
            self._observed_nodes[graph].add(node.id)
            return
        # Graphs of one name are one graph to the user.
        named_graphs = {other for other in program.called_graphs if other.name == graph.name}
        for named_graph in named_graphs:
            self._observed_nodes.setdefault(named_graph, set()).add(node.id)
        for caller in (program.root, *program.called_graphs):
            for call in caller.calls:
                if not named_graphs.isdisjoint(find_reachable(program.resolve_call(call), program.list_callees)):
                    self._observed_nodes.setdefault(caller, set()).add(call.node)

    def _get_relaxed_graph(self) -> StateGraph:
        """Return the states of the relaxed machines, with the bounds that have been enforced so far."""
        if self._relaxed_graph is None:
            machines = {
                graph: graph.build_relaxed_machine(nodes, self._enforced_bounds[graph])
                for graph, nodes in self._observed_nodes.items()
            }
            machine = machines[self._program.root]
            if self._program.called_graphs:
                machines |= {graph: graph.machine for graph in machines if isinstance(machines[graph], Abstraction)}
                machine = CallMachine(self._program, machines.get)
            assert machine is not None
            self._relaxed_graph = StateGraph(machine)
        return self._relaxed_graph

    def _get_exact_machine(self) -> Machine[Any] | None:
        machine = self._get_relaxed_graph().machine
        return machine.exact_machine if isinstance(machine, Abstraction) else None

    def find_violation(self, monitor: Monitor) -> list[TraceStep] | None:
        """Return a run that obeys the bounds and violates `monitor`, or None if there is none."""
        counterexample = self._search_with_fallback(monitor)
        return counterexample.trace if counterexample else None

    def find_shortest_violation(self, monitor: Monitor) -> list[TraceStep] | None:
        """As `find_violation`. The run is a shortest one, unless it was lengthened or sampled and none was found."""
        counterexample = self._search_with_fallback(monitor)
        if counterexample is None:
            return None
        if counterexample.is_sampled:
            limits = self._build_limits(self._work_limit)
            try:
                counterexample = self._search_and_refine(self._get_relaxed_graph(), monitor, limits) or counterexample
            except Undecided:
                return counterexample.trace
        trace = counterexample.trace
        if not counterexample.is_shortest and (exact_machine := self._get_exact_machine()):
            is_small = len(self._program.nodes) <= _MAX_SMALL_GRAPH_NODES
            limits = self._build_limits(self._work_limit if is_small else _SHORTENING_WORK_LIMIT, len(trace) - 1)
            with suppress(Undecided):
                if other := self._search_and_refine(StateGraph(exact_machine), monitor, limits):
                    return min(trace, other.trace, key=len)
        return trace

    def _build_limits(self, max_work: int, max_length: int | None = None) -> SearchLimits:
        """Costly moves count as several, except in a search that is likely to finish."""
        machine = self._get_relaxed_graph().machine
        if isinstance(machine, Abstraction) and not machine.has_few_states:
            return SearchLimits(max_work, machine.work_factor, max_length)
        return SearchLimits(max_work, max_length=max_length)

    def _search_with_fallback(self, monitor: Monitor) -> _Counterexample | None:
        machine = self._get_relaxed_graph().machine
        if not isinstance(machine, Abstraction) or machine.exact_machine is None:
            return self._search_and_refine(self._get_relaxed_graph(), monitor, SearchLimits(self._work_limit))
        with suppress(Undecided):
            return self._search_briefly(machine, monitor)
        with suppress(Undecided):
            return self._search_and_refine(self._get_relaxed_graph(), monitor, self._build_limits(self._work_limit))
        # An abstraction can reach combinations of values that no real run does, and so have more states.
        return self._search_and_refine(StateGraph(machine.exact_machine), monitor, self._build_limits(self._work_limit))

    def _search_briefly(self, machine: Abstraction[Any], monitor: Monitor) -> _Counterexample | None:
        """Try a breadth-first search, the slices of `machine` and sampled runs, each with a low work limit."""
        build_limits = partial(SearchLimits, self._work_limit // _ATTEMPTS_PER_WORK_LIMIT, machine.work_factor)
        with suppress(Undecided):
            return self._search_and_refine(self._get_relaxed_graph(), monitor, build_limits())
        with suppress(Undecided):
            if any(not StateGraph(sliced).find_violation(monitor, build_limits()) for sliced in machine.iter_slices()):
                return None
        assert self._program.root.machine is not None
        if trace := self._replay_or_refine(sample_violation(self._program.root.machine, monitor, build_limits())):
            return _Counterexample(trace, is_shortest=False, is_sampled=True)
        raise Undecided("a sampled run exceeds a bound")

    def _search_and_refine(self, graph: StateGraph, monitor: Monitor, limits: SearchLimits) -> _Counterexample | None:
        """A refined abstraction is not kept, since its precision would only multiply another monitor's states."""
        while run := graph.find_violation(monitor, limits):
            moves: list[Move] | Machine[Any] = run.moves
            if isinstance(graph.machine, Abstraction):
                moves = graph.machine.concretize_run(run.moves, run.must_finish)
            if isinstance(moves, Machine):
                graph = StateGraph(moves)
            elif trace := self._replay_or_refine(moves):
                return _Counterexample(trace, is_shortest=len(trace) == len(run.moves))
            else:
                self._relaxed_graph = None
                graph = self._get_relaxed_graph()
            limits.consume_work(sum(len(observed.nodes) for observed in self.graphs))
        return None

    def _replay_or_refine(self, moves: list[Move]) -> list[TraceStep] | None:
        """Return `moves` as a run of the real machines. If a bound forbids one, enforce it and return None."""
        machine = CallMachine(self._program, {graph: graph.machine for graph in self.graphs}.get)
        state, trace = machine.start, []
        if not self._program.called_graphs:
            moves = [move._replace(data=MoveData(MoveKind.STEP, state.frame, move)) for move in moves]
        for move in moves:
            matches = (real for real in machine.moves(state) if _get_identity(real) == _get_identity(move))
            real_move = next(matches, None)
            if real_move is None:
                if self._enforce_bounds(state, move):
                    return None
                real_move = _accept_unlisted_move(state, move)
            trace.append(TraceStep(state, real_move))
            state = machine.apply(state, real_move)
        return trace

    def _enforce_bounds(self, state: CallState, move: Move) -> bool:
        """Enforce the bounds that are used up at the node of `move`, and return whether any is new."""
        frame, node = state.frame, move.node.removeprefix(state.frame.prefix)
        enforced = self._enforced_bounds[frame.graph]
        exhausted = [
            bound
            for bound in frame.graph.bounds
            if bound.counter and frame.machine.counter(state.state, bound.counter) >= bound.limit
        ]
        new_bounds = [bound for bound in exhausted if (bound.node, bound.label) == (node, move.label)] or exhausted
        new_bounds = [bound for bound in new_bounds if bound not in enforced]
        enforced += new_bounds
        return bool(new_bounds)


def _accept_unlisted_move(state: CallState, move: Move) -> Move:
    """Return `move` for the real machine, which accepts more moves of parallel nodes than it lists."""
    frame, inner = state.frame, move.data.inner
    undecided = Undecided(f"a run through {quote_value(move.node)} could be neither confirmed nor ruled out")
    if inner is None or any((bound.node, bound.label) == inner.step for bound in frame.graph.bounds):
        raise undecided
    try:
        real_inner = frame.machine.move(state.state, inner.node, inner.label)
        frame.machine.apply(state.state, real_inner)
    except Refused:
        raise undecided from None
    return move._replace(data=move.data._replace(frame=frame, inner=real_inner))


def _get_identity(move: Move) -> Hashable:
    return move.node, move.label, move.data.kind, move.data.callee
