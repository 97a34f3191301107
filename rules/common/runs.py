"""What the proof says of a graph's runs."""

from collections.abc import Iterator

from graphlint import Graph, Problem, Proof, Workflow, rule
from graphlint.source import quote_value


@rule("unbounded-loop", "error")
def check_unbounded_loops(graph: Graph, proof: Proof) -> Iterator[Problem]:
    """A loop has no bound and no human gate, so a run can repeat it for ever.

    The finding shows such a run, says why nothing stops it, and gives the edit that does. In an Atomic
    graph that is a sentence under `constraints`:

        - 'loop bound: review -->|fail| build at most 2 rounds'

    Two rounds are two re-entries, so `build` runs up to three times.
    """
    for loop in proof.loops:
        if problem := graph.explain_loop(loop):
            yield problem._replace(run=loop.lasso.prefix, loop=loop.lasso.loop)


@rule("unreachable", "error")
def check_reachability(graph: Graph, proof: Proof) -> Iterator[Problem]:
    """No run reaches a node, so its work is never done.

    An edge bypasses it, no edge leads to it, or a bound of 0 closes its only incoming edge. Nodes that are unreachable
    only because they follow it are counted in the same finding.
    """
    if proof.unreached:
        yield from graph.explain_unreached(proof)


@rule("never-finishes", "error")
def check_traps(graph: Graph, proof: Proof) -> Iterator[Problem]:
    """A run can reach a state from which it can never finish.

    Whatever is reported from there on, the run stays in the same loop. Give the loop an exit that no
    bound closes.
    """
    for trap in proof.traps:
        if problem := graph.explain_trap(trap, proof):
            yield problem._replace(run=trap.run)


@rule("undecided", "warning")
def check_decided(workflow: Workflow) -> Iterator[Problem]:
    """graphlint could not decide whether every run ends.

    The verdict is `unknown`, and the finding says why: part of the graph could not be read without running
    code, text that might bound a loop is not understood, or the analysis exceeded its work limit.
    """
    proof = workflow.own_proof
    if proof.verdict == "unknown" and not workflow.refusal:
        yield from workflow.graph.list_unknown_causes(proof)


@rule("call-cycle", "error")
def check_call_cycles(workflow: Workflow) -> Iterator[Problem]:
    """Graphs call each other in a cycle with no human gate.

    Each call is a fresh run with fresh counters, so no bound holds across the cycle.
    """
    total = workflow.prove().with_calls
    if total and total.call_cycle and total.call_cycle[0] in workflow.graph.calls:
        names = " > ".join(quote_value(call.name) for call in (total.call_cycle[-1], *total.call_cycle))
        yield Problem(
            total.call_cycle[0].place,
            f"these graphs call each other in a cycle with no human gate: {names}",
            "remove one of the calls, or add a human gate before it",
        )
