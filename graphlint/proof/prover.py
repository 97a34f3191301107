"""Selects the proof method for a graph, and validates its evidence on the machine."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from graphlint.model import Assumption, Graph, Lasso, Machine, Proof, Step, Undecided, replay_steps
from graphlint.source import quote_value

lazy from .counters.prover import CounterProver, has_counter_automaton
lazy from .explorer import explore, explore_for_run, find_default_loops
lazy from .state_space import StateSpace

# `check` pays for this enumeration on every graph with inexact `max_runs`, so the limit is low.
MAX_RUN_COUNT_STATES = 1_000


def prove_graph(graph: Graph) -> Proof:
    """Return the proof of the graph's own steps, without the graphs that it calls."""
    machine = graph.machine
    if machine is None:
        return Proof("unknown", reason=graph.unknown_reason or "too much of it could not be read")
    if closed_form := graph.closed_form():
        proof = _refine_max_runs(closed_form, machine)
    else:
        proof = _prove_from_machine(graph, machine)
    if proof.counterexample:
        _validate_counterexample(graph, machine, proof.counterexample)
    proof = graph.qualify_proof(proof)
    if graph.partial:
        reason = graph.unknown_reason or proof.reason or "part of it could not be read"
        return Proof("unknown", reason=reason, loops=proof.loops)
    return proof._replace(assumptions=[*_list_assumptions(graph), *proof.assumptions])


def _prove_from_machine(graph: Graph, machine: Machine[Any]) -> Proof:
    reason_prefix = ""
    if has_counter_automaton(graph):
        try:
            return CounterProver(graph).build_proof(machine)
        except Undecided as error:
            reason_prefix = f"{error}, and "
        if loops := find_default_loops(machine, 4 * len(graph.nodes) + 1000):
            return Proof("unbounded", loops=loops)
    proof = explore(machine, [node.id for node in graph.nodes])
    return proof._replace(reason=reason_prefix + proof.reason) if proof.reason else proof


def _refine_max_runs(proof: Proof, machine: Machine[Any]) -> Proof:
    """Replace the upper bounds in `proof.max_runs` with the machine's own counts, if it has few states."""
    if proof.max_runs_exact or not 0 < len(proof.max_runs) < MAX_RUN_COUNT_STATES:
        return proof
    counts = StateSpace(machine, MAX_RUN_COUNT_STATES).count_node_executions(list(proof.max_runs))
    if not counts:
        return proof
    # A node for which no move costs a step is invisible in the counts, so it keeps its bound.
    max_runs = {
        node_id: bound if counts[node_id] == 0 else counts[node_id] for node_id, bound in proof.max_runs.items()
    }
    return proof._replace(max_runs=max_runs, max_runs_exact=proof.exact and max_runs == counts)


def find_run(graph: Graph, machine: Machine[Any], to: str, avoiding: Collection[str]) -> Sequence[Step] | None:
    """Return a run that ends at the node `to` without a node of `avoiding`, or None if none exists."""
    if to in avoiding:
        return None
    with suppress(NotImplementedError):
        return graph.search_run(to, avoiding)
    if has_counter_automaton(graph):
        with suppress(Undecided):
            return CounterProver(graph).find_run(to, avoiding)
    return explore_for_run(machine, to, avoiding)


def _validate_counterexample(graph: Graph, machine: Machine[Any], lasso: Lasso) -> None:
    """Replay `lasso`, and check that its third iteration increments no counter that bounds one of its steps."""
    loop_steps = set(lasso.loop)
    counters = [bound.counter for bound in graph.bounds if bound.counter and (bound.node, bound.label) in loop_steps]
    before = replay_steps(machine, [*lasso.prefix, *lasso.loop, *lasso.loop])
    after = replay_steps(machine, lasso.loop, before)
    if any(machine.counter(before, name) != machine.counter(after, name) for name in counters):
        raise AssertionError(f"the counterexample of {quote_value(graph.name)} increments a bounded counter")


def _list_assumptions(graph: Graph) -> list[Assumption]:
    bounds = [Assumption(f"a limit of {bound.limit:,}: {bound.words}", bound.place) for bound in graph.bounds]
    gates = [node.gate for node in graph.nodes if node.gate]
    return [*bounds, *gates, *graph.assumptions]
