"""Verdicts and figures that include called graphs, computed bottom-up over the SCCs of the call graph."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from graphlint.model import (
    Call,
    Graph,
    Proof,
    UnattendedSegments,
    Undecided,
    Verdict,
    WithCalls,
    find_sccs,
    find_shortest_path,
    is_cycle,
)
from graphlint.source import quote_value

from .prover import find_run
lazy from .counters.prover import CounterProver, has_counter_automaton

_VERDICTS_BY_SEVERITY: tuple[Verdict, ...] = ("unbounded", "unknown", "gated", "proved")
_REFUSED_CALL = WithCalls("proved", 0, 0, True, segments=UnattendedSegments(0, 0, 0, 0))
# The start of the fixed-point iteration: no run is known to finish yet.
_INITIAL_TOTAL = WithCalls("gated", segments=UnattendedSegments(0, 0, None, None))


class Invocation:
    """A vertex of the call graph. `depth` counts only the calls whose depth the runtime limits."""

    def __init__(self, graph: Graph, depth: int, proof: Proof) -> None:
        self.graph, self.depth, self.proof = graph, depth, proof
        self.calls: list[tuple[Call, Callee]] = []  # the reachable ones
        self.calls_by_node: dict[str, list[tuple[Call, Callee]]] = {}  # the calls of one node are alternatives
        self.total: WithCalls | None = None  # None until its SCC is being solved


type Callee = Invocation | WithCalls  # a total stands for a graph that is not analysed
type NamedTotals = list[tuple[str, WithCalls]]  # the name in each call, with the total of its callee


class CallTotals:
    """`get_proof` returns a graph's own qualified proof, and `resolve_call` the graphs that a call names."""

    def __init__(self, get_proof: Callable[[Graph], Proof], resolve_call: Callable[[Call], Sequence[Graph]]) -> None:
        self._get_proof, self._resolve_call = get_proof, resolve_call
        self._invocations: dict[tuple[Graph, int], Invocation] = {}
        self._provers: dict[Graph, CounterProver | None] = {}

    def compute_total(self, graph: Graph) -> WithCalls:
        """Return the verdict and figures of `graph` including its transitive callees."""
        if not graph.calls:
            proof = self._get_proof(graph)
            figures = proof.max_steps, proof.max_unattended, proof.exact
            return WithCalls(proof.verdict, *figures, proof.reason, guess=proof.guess)
        root = self._get_invocation(graph, 0)
        if root.total is None:
            for scc in find_sccs([root], self._resolve_callees):
                try:
                    totals = self._solve_scc(scc)
                except Undecided as error:
                    totals = [WithCalls("unknown", reason=str(error))] * len(scc)
                for caller, total in zip(scc, totals, strict=True):
                    caller.total = total
        return _get_total(root)

    def _get_invocation(self, graph: Graph, depth: int) -> Invocation:
        if (graph, depth) not in self._invocations:
            self._invocations[graph, depth] = Invocation(graph, depth, self._get_proof(graph))
        return self._invocations[graph, depth]

    def _resolve_callees(self, caller: Invocation) -> list[Invocation]:
        """Store the calls of `caller`, and return its unsolved callees."""
        unreached = set(caller.proof.unreached)
        calls_by_node: dict[str, list[tuple[Call, Callee]]] = {}
        for call in caller.graph.calls if caller.proof.verdict != "unknown" else ():
            if call.node not in unreached:
                pairs = [(call, callee) for callee in self._list_callees(caller, call)]
                calls_by_node.setdefault(call.node, []).extend(pairs)
        caller.calls_by_node = calls_by_node
        caller.calls = [pair for pairs in calls_by_node.values() for pair in pairs]
        return [callee for _, callee in caller.calls if isinstance(callee, Invocation) and callee.total is None]

    def _list_callees(self, caller: Invocation, call: Call) -> Sequence[Callee]:
        depth = caller.depth
        if call.max_depth is not None:
            depth += 1
            if depth > call.max_depth:
                return [_REFUSED_CALL]
        if graphs := self._resolve_call(call):
            # The caller can supply the value that the callee's own proof had to guess.
            if call.assumed and all(self._get_proof(graph).guess for graph in graphs):
                return [call.assumed]
            return [self._get_invocation(graph, depth) for graph in graphs]
        # A file that exists but holds no readable graph overrides what the dialect assumes.
        if call.assumed and call.target is None:
            return [
                call.assumed._replace(guess=f"the built-in graph {quote_value(call.name)}, which is not in this tree")
            ]
        return [WithCalls("unknown")]

    def _get_prover(self, graph: Graph) -> CounterProver | None:
        if graph not in self._provers:
            self._provers[graph] = self._build_prover(graph)
        return self._provers[graph]

    def _build_prover(self, graph: Graph) -> CounterProver | None:
        """Return the counter prover of `graph`, unless it has none or `qualify_proof` has changed its figures."""
        if not has_counter_automaton(graph) or graph.machine is None:
            return None
        prover, proof = CounterProver(graph), self._get_proof(graph)
        if not proof.exact:
            unqualified = prover.build_proof(graph.machine)
            if (unqualified.max_steps, unqualified.max_unattended) != (proof.max_steps, proof.max_unattended):
                return None
        return prover

    def _solve_scc(self, scc: list[Invocation]) -> list[WithCalls]:
        """Return the totals of `scc`. Every callee outside it is already solved."""
        calls = [pair for caller in scc for pair in caller.calls]
        is_recursive = len(scc) > 1 or scc[0] in [callee for _, callee in calls]
        for caller in scc:
            caller.total = _INITIAL_TOTAL
        callee_totals = [(call.name, _get_total(callee)) for call, callee in calls]
        verdict, reason = _find_worst_verdict(scc, callee_totals, is_recursive)
        if not reason:
            reason = _find_missing_figure(scc, callee_totals) or self._iterate_segments(scc, is_recursive)
        if is_recursive and (cycle := _find_unattended_cycle(scc)):
            return [WithCalls("unbounded", reason="its calls form a cycle", call_cycle=cycle)] * len(scc)
        guesses = [caller.proof.guess for caller in scc] + [total.guess for _, total in callee_totals]
        guess = next(filter(None, guesses), "")
        if reason:
            return [WithCalls(verdict, reason=reason, guess=guess)] * len(scc)
        return [self._compute_figures(caller, verdict, guess) for caller in scc]

    def _iterate_segments(self, scc: list[Invocation], is_recursive: bool) -> str:
        """Store the least fixed point of the unattended segments of `scc`. Return a reason if it diverges, else "".

        Each invocation has four segment lengths, which only increase. As in Bellman-Ford, a change after one round
        for each length implies a cycle with positive gain.
        """
        for _ in range(4 * len(scc) + 4):
            previous_totals = [caller.total for caller in scc]
            for caller in scc:
                caller.total = WithCalls("gated", segments=self._compute_segments(caller))
            if not is_recursive or previous_totals == [caller.total for caller in scc]:
                return ""
        return "the longest segment with no human gate grows with each recursive call"

    def _compute_segments(self, caller: Invocation) -> UnattendedSegments:
        graph, proof, calls = caller.graph, caller.proof, caller.calls_by_node
        callee_segments = {
            node_id: _join_alternatives([_get_total(callee) for _, callee in pairs]) for node_id, pairs in calls.items()
        }
        if prover := self._get_prover(graph):
            segments = prover.compute_segments(callee_segments)
            return segments if proof.exact else segments._replace(exact=False)
        callee_steps = {
            node_id: callee_segments[node_id].longest * max(call.times for call, _ in pairs)
            for node_id, pairs in calls.items()
        }
        own_steps = proof.max_unattended or 0
        # The gate that ends a segment is not among `own_steps`, but its call precedes the question.
        gate_steps = max((callee_steps.get(node.id, 0) for node in graph.nodes if node.gate), default=0)
        length = own_steps + _bound_callee_steps(proof, callee_steps, own_steps) + gate_steps
        return UnattendedSegments(length, length, length, length, exact=proof.exact and not calls)

    def _compute_figures(self, caller: Invocation, verdict: Verdict, guess: str) -> WithCalls:
        segments = _get_total(caller).segments
        assert segments is not None
        if verdict == "gated":
            return WithCalls(verdict, None, segments.longest, segments.exact, segments=segments, guess=guess)
        max_steps, is_exact = self._compute_max_steps(caller)
        is_exact = is_exact and caller.proof.exact and all(_get_total(callee).exact for _, callee in caller.calls)
        return WithCalls(verdict, max_steps, min(max_steps, segments.longest), is_exact, segments=segments, guess=guess)

    def _compute_max_steps(self, caller: Invocation) -> tuple[int, bool]:
        """Return the worst case of a proved `caller`, and whether it is exact given exact inputs."""
        graph, proof = caller.graph, caller.proof
        own_steps = proof.max_steps or 0
        callee_steps = {
            node_id: max(call.times * (_get_total(callee).max_steps or 0) for call, callee in pairs)
            for node_id, pairs in caller.calls_by_node.items()
        }
        if not any(callee_steps.values()):
            return own_steps, True
        if result := graph.steps_with_calls(callee_steps):
            return result
        if prover := self._get_prover(graph):
            return prover.compute_max_steps(callee_steps)
        return own_steps + _bound_callee_steps(proof, callee_steps, own_steps), False


def _get_total(callee: Callee) -> WithCalls:
    total = callee.total if isinstance(callee, Invocation) else callee
    assert total is not None
    return total


def _find_worst_verdict(scc: list[Invocation], callee_totals: NamedTotals, is_recursive: bool) -> tuple[Verdict, str]:
    """Return the worst verdict among `scc` and its callees, with a reason if it is unbounded or unknown."""
    causes = [(caller.proof.verdict, caller.graph.name) for caller in scc]
    causes += [(total.verdict, name) for name, total in callee_totals]
    verdict, name = min(causes, key=lambda cause: _VERDICTS_BY_SEVERITY.index(cause[0]))
    if verdict in ("gated", "proved"):
        return verdict, ""
    if scc[0].proof.verdict == verdict and not is_recursive:
        return verdict, scc[0].proof.reason or "the graph itself has an unbounded loop"
    return verdict, f"through {quote_value(name)}"


def _find_missing_figure(scc: list[Invocation], callee_totals: NamedTotals) -> str:
    """Return the reason if a proof in `scc` or the total of a callee lacks a figure; otherwise ""."""
    for caller in scc:
        proof = caller.proof
        if proof.max_unattended is None or (proof.verdict == "proved" and proof.max_steps is None):
            return f"no step limit is known for {quote_value(caller.graph.name)}"
    for name, total in callee_totals:
        if total.segments is None:
            return f"no step limit is known for {quote_value(name)}"
    return ""


def _find_unattended_cycle(scc: list[Invocation]) -> list[Call]:
    """Return a cycle of calls within `scc`, each reachable with no human gate; empty if there is none."""
    members = set(scc)
    adjacency = {caller: _find_unattended_calls(caller, members) for caller in scc}
    get_callees = adjacency.__getitem__
    cyclic = [caller for part in find_sccs(scc, get_callees) if is_cycle(part, get_callees) for caller in part]
    if not cyclic:
        return []
    first = min(cyclic, key=lambda caller: caller.graph.file.path)
    path = find_shortest_path(first, first, get_callees) or ()
    return [adjacency[caller][callee] for caller, callee in pairwise(path)]


def _find_unattended_calls(caller: Invocation, callees: set[Invocation]) -> dict[Invocation, Call]:
    graph = caller.graph
    gate_ids = {node.id for node in graph.nodes if node.gate}
    for node_id, pairs in caller.calls_by_node.items():
        if all(_is_always_gated(callee) for _, callee in pairs):
            gate_ids.add(node_id)
    calls: dict[Invocation, Call] = {}
    for call, callee in caller.calls:
        if not (isinstance(callee, Invocation) and callee in callees and graph.machine):
            continue
        # A node's own gate comes after its call.
        if find_run(graph, graph.machine, call.node, gate_ids - {call.node}):
            calls.setdefault(callee, call)
    return calls


def _is_always_gated(callee: Callee) -> bool:
    """Return whether every finished run of `callee` is known to pass a human gate."""
    total = _get_total(callee)
    return total is not _INITIAL_TOTAL and total.segments is not None and total.segments.whole is None


def _bound_callee_steps(proof: Proof, callee_steps: Mapping[str, int], own_steps: int) -> int:
    """Return a bound on the steps that calls add to `own_steps` steps, by node or by the costliest call."""
    sum_by_node = sum(
        steps * min(own_steps, proof.max_runs.get(node_id) or own_steps) for node_id, steps in callee_steps.items()
    )
    return min(sum_by_node, own_steps * max(callee_steps.values(), default=0))


def _join_alternatives(totals: Sequence[WithCalls]) -> UnattendedSegments:
    """Return the pointwise maximum of the segments of `totals`."""
    alternatives = [total.segments for total in totals if total.segments is not None]
    return UnattendedSegments(
        longest=max(segments.longest for segments in alternatives),
        first=max(segments.first for segments in alternatives),
        last=max((segments.last for segments in alternatives if segments.last is not None), default=None),
        whole=max((segments.whole for segments in alternatives if segments.whole is not None), default=None),
        exact=all(segments.exact for segments in alternatives),
    )
