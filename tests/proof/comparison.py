"""Differential testing of the counter prover against the explorer."""

import graphlint
from graphlint.model import replay_steps
from graphlint.proof.counters.prover import CounterProver

COMPARED_FIELDS = ("verdict", "max_steps", "max_unattended", "unreached")
INEXACT_MAX_RUNS = "max_runs only an upper bound"


def explore_workflow(workflow):
    return graphlint.explore(workflow.machine, [node.id for node in workflow.nodes])


def list_differences(workflow):
    """Return the names of the parts of the workflow's proof that state enumeration contradicts."""
    return compare_proofs(workflow, workflow.prove(), explore_workflow(workflow))


def compare_proofs(workflow, proof, expected):
    differences = [name for name in COMPARED_FIELDS if getattr(proof, name) != getattr(expected, name)]
    # The dialect's `qualify_proof` drops the traps that lie in a reported loop.
    traps = CounterProver(workflow.graph).build_proof(workflow.machine).traps if proof.loops else proof.traps
    if bool(traps) != bool(expected.traps):
        differences.append("traps")
    if [outcome.name for outcome in proof.outcomes] != [outcome.name for outcome in expected.outcomes]:
        differences.append("outcomes")
    if proof.verdict in ("proved", "gated"):
        if not proof.exact:
            differences.append("exact")
        if proof.max_runs != expected.max_runs:
            differences.append(INEXACT_MAX_RUNS if _has_sound_run_bounds(proof, expected) else "max_runs")
    try:
        differences += _find_invalid_evidence(workflow, proof)
    except graphlint.Refused:
        differences.append("replay")
    return differences


def _has_sound_run_bounds(proof, expected):
    finite_bounds = [(bound, expected.max_runs[node]) for node, bound in proof.max_runs.items() if bound is not None]
    return not proof.max_runs_exact and all(count is not None and count <= bound for bound, count in finite_bounds)


def _find_invalid_evidence(workflow, proof):
    machine = workflow.machine
    for name, run in proof.outcomes:
        if machine.outcome(replay_steps(machine, run)) != name:
            yield "outcome run"
    if proof.worst_run is not None:
        outcome = machine.outcome(replay_steps(machine, proof.worst_run))
        if not outcome or len(proof.worst_run) != proof.max_steps:
            yield "worst_run"
    for lasso, _ in proof.loops:
        replay_steps(machine, [*lasso.prefix, *lasso.loop * 8])
        if any(workflow.graph.node[step.node].gate for step in lasso.loop):
            yield "counterexample"
