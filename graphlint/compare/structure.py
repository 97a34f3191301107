"""Compares the proofs, nodes, edges and bounds of two graphs."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from graphlint.lint.workflow import Workflow
from graphlint.model import Bound, File, Graph, Proof, WithCalls
from graphlint.source import quote_value

from .changes import Change, compare_limit, compare_members
from .data_diff import describe_difference, diff_data

_VERDICTS_BEST_FIRST = ("proved", "gated", "unknown", "unbounded")


def compare_proofs(old: Workflow, new: Workflow) -> Iterator[Change]:
    old_proof, new_proof = old.prove(), new.prove()
    yield from _compare_figures(old_proof, new_proof)
    if old_proof.with_calls and new_proof.with_calls and (old.graph.calls or new.graph.calls):
        for change in _compare_figures(old_proof.with_calls, new_proof.with_calls):
            yield change._replace(kind=f"with_calls.{change.kind}", message=f"with called graphs, {change.message}")
    old_outcomes, new_outcomes = (
        {outcome.name: None for outcome in proof.outcomes} for proof in (old_proof, new_proof)
    )
    for name in new_outcomes:
        if name not in old_outcomes:
            yield Change("outcome", f"a run can now end as {quote_value(name)}", new=name)
    for name in old_outcomes:
        if name not in new_outcomes:
            yield Change("outcome", f"a run can no longer end as {quote_value(name)}", old=name)


def _compare_figures(old: Proof | WithCalls, new: Proof | WithCalls) -> Iterator[Change]:
    if old.verdict != new.verdict:
        is_worse = _VERDICTS_BEST_FIRST.index(new.verdict) > _VERDICTS_BEST_FIRST.index(old.verdict)
        loosens = is_worse or new.verdict == "unknown"
        yield Change("verdict", f"verdict: {old.verdict} -> {new.verdict}", loosens, old.verdict, new.verdict)
    if new.guess and not old.guess:
        yield Change("guess", f"the figures are no longer upper bounds: {new.guess}", new=new.guess)
    yield from compare_limit("max_steps", "most steps", old.max_steps, new.max_steps)
    if (old.max_unattended, new.max_unattended) != (old.max_steps, new.max_steps):
        subject = "most steps without a human gate"
        yield from compare_limit("max_unattended", subject, old.max_unattended, new.max_unattended)


def compare_structure(old: Workflow, new: Workflow) -> Iterator[Change]:
    """Yield the differences in the graphs. Only a new gate is harmless."""
    if old.name != new.name:
        yield Change("name", f"renamed from {quote_value(old.name)}", old=old.name, new=new.name)
    if not (old.nodes and new.nodes):
        return  # a file that does not parse would list every node
    graphs = old.graph, new.graph
    old_nodes, new_nodes = ([quote_value(node.id) for node in graph.nodes if not node.implicit] for graph in graphs)
    yield from compare_members(new.graph.noun, old_nodes, new_nodes)
    old_edges, new_edges = (sorted({str(edge) for edge in graph.edges if edge.taken}) for graph in graphs)
    yield from compare_members("edge", old_edges, new_edges)
    old_gates, new_gates = ([quote_value(node.id) for node in graph.nodes if node.gate] for graph in graphs)
    yield from compare_members("gate", old_gates, new_gates, harmless="added")
    old_calls, new_calls = ([f"{call.node} > {call.name}" for call in graph.calls] for graph in graphs)
    yield from compare_members("launch", old_calls, new_calls)
    for difference in diff_data(_collect_endpoints(old.graph), _collect_endpoints(new.graph)):
        yield describe_difference("routing", difference)


def compare_callees(old: Workflow, new: Workflow, counterparts: Mapping[File, File]) -> Iterator[Change]:
    """Yield each call whose name resolves to another file. `counterparts` maps each old file to its new version."""
    old_targets = {(call.node, call.name): call.target for call in old.graph.calls}
    for call in new.graph.calls:
        old_target = old_targets.get((call.node, call.name))
        if old_target and call.target and counterparts.get(old_target, call.target) is not call.target:
            path = Path(os.path.relpath(call.target.path, new.graph.file.path.parent)).as_posix()
            message = f"{quote_value(call.name)}, which {quote_value(call.node)} calls, is now another file: {path}"
            yield Change("launch", message, new=path)


def _collect_endpoints(graph: Graph) -> dict[str, list[str]]:
    if graph.routing is None:
        return {}
    return {"start nodes": list(graph.routing.start), "nodes that can end the run": sorted(graph.routing.ends)}


def compare_bounds(old: Workflow, new: Workflow) -> Iterator[Change]:
    old_limits, new_limits = _collect_limits(old.graph), _collect_limits(new.graph)
    for subject in old_limits | new_limits:
        yield from compare_limit("bound", subject, old_limits.get(subject), new_limits.get(subject))


def _collect_limits(graph: Graph) -> dict[str, int]:
    """Of several bounds on one move and counter, the lowest is in force."""
    limits: dict[str, int] = {}
    for bound in graph.bounds:
        subject = _describe_bound(bound)
        limits[subject] = min(bound.limit, limits.get(subject, bound.limit))
    return limits


def _describe_bound(bound: Bound) -> str:
    subject = " ".join(f"'{part}'" for part in (bound.node, bound.label) if part) or "the run"
    if bound.counter in (None, bound.node):
        return f"bound on {subject}"
    return f"bound on {subject} (counter of '{bound.counter}')"
