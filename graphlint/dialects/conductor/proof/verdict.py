"""The proof of a workflow's own steps: the shared analysis, qualified by what the lowering assumed."""

from graphlint.analysis.expressions import CounterIsPositive, contains_node
from graphlint.analysis.prover import bound_by_step_limit
from graphlint.analysis.queries import SystemAnalysis
from graphlint.analysis.system import LIMIT
from graphlint.model import Proof
from graphlint.source import format_count, quote_value

from ..lowering.blocks import LoweredWorkflow
from ..model import ERROR_OUTCOMES, Stage
from ..syntax.nodes import format_path


def analyze_workflow(lowered: LoweredWorkflow) -> SystemAnalysis | None:
    """Return the analysis, or None if the workflow has no valid entry point."""
    if lowered.workflow.entry is None:
        return None
    analysis = SystemAnalysis(lowered.build_system(lowered.workflow.entry))
    # The runtime skips a `questions` step whose list is empty, so it is a gate only if no run arrives with one.
    # The state graph does not depend on `is_gate`.
    for step, is_empty in lowered.empty_source_tests.items():
        graph = analysis.state_graph
        paths = (state.path for state in graph.states if state.location == step.id)
        can_be_empty = any(True in graph.generator.solver.split_path(path, is_empty, {}) for path in paths)
        lowered.blocks[step.id].is_gate |= graph.covers_step_limit and not can_be_empty
    return analysis


def prove_workflow(lowered: LoweredWorkflow, analysis: SystemAnalysis) -> Proof:
    workflow, proof, graph = lowered.workflow, analysis.proof, analysis.state_graph
    if proof.verdict == "unknown":
        return proof
    required_limit, is_limit_exact = analysis.required_limit, graph.is_complete
    remark = _format_remark(analysis)
    if proof.verdict == "proved" and _depends_on_trimmed_outputs(lowered):
        cause = "'context.max_tokens' can delete an output that bounds a loop"
        proof = bound_by_step_limit(analysis.system, proof, None, cause)
        required_limit, is_limit_exact, remark = None, False, cause
    unreached = set(proof.unreached)
    groups = [stage for stage in workflow.stages.values() if stage.kind == "for_each" and stage.id not in unreached]
    return _add_bodies(lowered, proof)._replace(
        exact=proof.exact and workflow.is_limit_known and not groups,
        guess=_describe_guess(lowered, proof, groups) if proof.verdict == "proved" else "",
        remark=remark,
        details={"max_iterations": workflow.limit, "needed_iterations": required_limit, "needed_exact": is_limit_exact},
    )


def _add_bodies(lowered: LoweredWorkflow, proof: Proof) -> Proof:
    """Extend the figures by node to the body of each for-each, which runs once for each item."""
    groups = [stage for stage in lowered.workflow.stages.values() if stage.kind == "for_each"]
    if not groups:
        return proof
    unreached, max_runs = dict.fromkeys(proof.unreached), dict(proof.max_runs)
    for group in groups:
        if group.id in unreached:
            unreached[group.body_id] = None
        if (group_runs := max_runs.get(group.id)) is not None:
            max_runs[group.body_id] = min(group_runs * lowered.get_max_item_count(group), proof.max_steps or 0)
    return proof._replace(unreached=list(unreached), max_runs=max_runs)


def compute_sufficient_limit(analysis: SystemAnalysis) -> int | None:
    """Return the limit that the bounded runs need with one item in each for-each, or None if it is not known."""
    states = analysis.recovered_graph
    if not states.is_complete or not states.costs_to_finish:
        return None
    return states.compute_required_limit(max_item_count=1) or states.compute_covering_limit(max_item_count=1)


def _depends_on_trimmed_outputs(lowered: LoweredWorkflow) -> bool:
    """Trimming can delete any stored output, which resets a `set` counter and makes `is defined` false again."""
    cyclic_stages = lowered.symbols.control_flow.cyclic_locations
    if lowered.workflow.header["context"]["max_tokens"].value is None or not cyclic_stages:
        return False
    guards = (transition.guard for block in lowered.blocks.values() for transition in block.transitions)
    tests_presence = any(guard and contains_node(guard.expression, CounterIsPositive) for guard in guards)
    return tests_presence or lowered.compiler.has_set_counter


def _describe_guess(lowered: LoweredWorkflow, proof: Proof, groups: list[Stage]) -> str:
    """Return the first unverified value that `proof.max_steps` rests on, or an empty string."""
    for group in groups:
        if lowered.is_length_guessed(group):
            item_count = format_count(lowered.assumed_lengths[group], "item")
            return (
                f"at most {item_count} in the list of {quote_value(group.name)}, for lack of list-length or 'maxItems'"
            )
    if (proof.max_steps or 0) >= lowered.workflow.limit and not groups:
        return ""  # the limit alone gives this figure
    for stage_id, block in lowered.blocks.items():
        if stage_id in lowered.symbols.control_flow.cyclic_locations:
            for transition in block.transitions:
                if transition in lowered.assumed_booleans and transition.guard and transition.guard.counters:
                    field = quote_value(format_path(lowered.assumed_booleans[transition][0]))
                    return f"a boolean in {field}, which has no declared type"
    return ""


def _format_remark(analysis: SystemAnalysis) -> str:
    graph, required_limit = analysis.state_graph, analysis.required_limit
    final_nodes = {name: quote_value(block.node) for name, (_, block) in analysis.outcomes.items()}
    verb = "needs" if graph.is_complete else "needs at most"
    parts = []
    if LIMIT in final_nodes:
        requirement = "" if required_limit is None else f" ({verb} {required_limit:,})"
        parts.append(f"can reach max_iterations before {final_nodes[LIMIT]}{requirement}")
    elif required_limit is not None:
        parts.append(f"{verb} {required_limit:,} of its {analysis.system.step_limit} iterations")
    parts += [f"can fail with {name} at {final_nodes[name]}" for name in ERROR_OUTCOMES if name in final_nodes]
    if not graph.covers_step_limit:
        parts.append("the state analysis is incomplete")
    return "; ".join(parts)
