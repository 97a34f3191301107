"""Summaries of called workflows. A summary assumes that the workflow's own calls succeed, so none is recursive."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from graphlint.analysis.queries import Branch, SystemAnalysis
from graphlint.analysis.system import DONE, STEP_ERROR, CallFailure
from graphlint.model import File, Proof, Scope, UnattendedSegments, WithCalls
from graphlint.source import SourceError, quote_value

from ..lowering.blocks import ExternalFacts, LoweredWorkflow
from ..lowering.input_reads import InputTemplate
from ..lowering.list_lengths import LengthRange
from ..model import CALL_FAILS, END, MAX_CALL_DEPTH, Stage, SubworkflowCall, WorkflowDefinition
from ..parser.expansion import expand_document
from ..parser.workflow import parse_workflow
from .verdict import analyze_workflow, prove_workflow


class Summary(NamedTuple):
    workflow: WorkflowDefinition | None = None  # None if the runtime refuses the file
    result_keys: frozenset[str] | None = None
    can_succeed: bool = False
    can_fail: bool = True
    is_success_exact: bool = True
    reads_inputs: bool = True  # the caller chooses them, so some of its runs may be impossible
    input_templates: Sequence[InputTemplate] = ()

    @property
    def callees(self) -> list[File]:
        return [call.file for call in self.workflow.calls if call.file] if self.workflow else []


def get_summary(file: File) -> Summary:
    return file.get_or_build(("conductor summary", file), lambda: _summarize_workflow(file))


def _summarize_workflow(file: File) -> Summary:
    scope = Scope()
    try:
        workflow = parse_workflow(file, expand_document(file), scope)
    except SourceError:
        return Summary()
    if scope.schema_violations or any(reference.consequence.refused for reference in scope.references):
        return Summary()
    lowered = LoweredWorkflow(workflow, ExternalFacts(file.options["list-length"], {}, _get_missing_calls(workflow)))
    analysis = analyze_workflow(lowered)
    if analysis is None or workflow.is_partial:
        return Summary(workflow, can_succeed=True, can_fail=False, input_templates=lowered.input_templates)
    is_incomplete = not analysis.state_graph.covers_step_limit
    reads_inputs = any(path[0] == "workflow" for path in lowered.compiler.variables_by_path)
    return Summary(
        workflow,
        _collect_result_keys(workflow),
        can_succeed=is_incomplete or DONE in analysis.outcomes,
        can_fail=is_incomplete or analysis.outcomes.keys() != {DONE},
        is_success_exact=analysis.can_finish_exactly() and not reads_inputs,
        reads_inputs=reads_inputs,
        input_templates=lowered.input_templates,
    )


def _collect_result_keys(workflow: WorkflowDefinition) -> frozenset[str] | None:
    stages = workflow.stages.values()
    results = [workflow.root["output"], *(stage.definition["output_template"] for stage in stages)]
    results += [route.definition["output"] for stage in stages for route in stage.routes if route.target == END]
    if any(result.text for result in results):
        return None  # an include that was not read
    return frozenset(key for result in results for key, _ in result.entries())


def get_transitive_callees(file: File) -> Collection[File]:
    """Return `file`, and every workflow that it can call within the runtime's depth limit."""

    def search_callees() -> Collection[File]:
        visited, frontier = {file: None}, {file: None}
        for _ in range(MAX_CALL_DEPTH - 1):
            callees = (callee for caller in frontier for callee in get_summary(caller).callees)
            frontier = {callee: None for callee in callees if callee not in visited}
            visited |= frontier
        return visited

    return file.get_or_build(("conductor callees", file), search_callees)


def _get_call_failure(file: File) -> CallFailure | None:
    def compute_failure() -> CallFailure | None:
        summaries = [get_summary(callee) for callee in get_transitive_callees(file)]
        # Only the runtime's depth limit is known to end a recursion, and it fails the call.
        if not any(summary.can_fail or file in summary.callees for summary in summaries):
            return None
        is_success_exact = all(summary.is_success_exact or not summary.can_fail for summary in summaries)
        message = (
            None if summaries[0].workflow else f"Conductor cannot load the sub-workflow {quote_value(file.path.name)}"
        )
        return CallFailure(CALL_FAILS, summaries[0].can_succeed, is_success_exact, message)

    return file.get_or_build(("conductor failure", file), compute_failure)


def _get_missing_calls(workflow: WorkflowDefinition) -> dict[Stage, CallFailure | None]:
    return {
        call.stage: CallFailure(CALL_FAILS, False, message=f"the sub-workflow {quote_value(call.name)} does not exist")
        for call in workflow.calls
        if call.is_missing
    }


def collect_external_facts(file: File, workflow: WorkflowDefinition) -> ExternalFacts:
    result_keys = {call.step: get_summary(call.file).result_keys for call in workflow.calls if call.file}
    failures = {call.stage: _get_call_failure(call.file) for call in workflow.calls if call.file}
    return ExternalFacts(file.options["list-length"], result_keys, failures | _get_missing_calls(workflow))


def _bound_arguments(caller: LoweredWorkflow, call: SubworkflowCall) -> dict[str, LengthRange]:
    """Return the proven lengths of the lists that `call` passes, by input name."""
    if call.stage.definition["as"].text in caller.symbols.root_types:
        return {}  # the item shadows that name
    arguments = call.step.definition["input_mapping"].entries()
    return {name: lengths for name, value in arguments if (lengths := caller.list_lengths.bound_template(value))}


def specialize_call(caller: LoweredWorkflow, call: SubworkflowCall) -> WithCalls | None:
    """Return the figures of the callee for the list lengths that `call` passes, or None if its own figures apply."""
    file, input_lengths = call.file, _bound_arguments(caller, call)
    workflow = get_summary(file).workflow if file and input_lengths else None
    if file is None or workflow is None or workflow.is_partial:
        return None

    def prove_callee() -> WithCalls | None:
        lowered = LoweredWorkflow(
            workflow, collect_external_facts(file, workflow)._replace(input_lengths=input_lengths)
        )
        analysis = analyze_workflow(lowered)
        if analysis is None or not any(stage.kind == "for_each" for stage in workflow.stages.values()):
            return None
        proof = prove_workflow(lowered, analysis)
        if proof.verdict != "proved" or workflow.calls:
            return None
        # The whole callee counts as unattended, which is an upper bound wherever its gates are.
        steps = proof.max_steps or 0
        return WithCalls(
            "proved", steps, steps, segments=UnattendedSegments(steps, steps, steps, steps, False), guess=proof.guess
        )

    return file.get_or_build(("conductor call", file, *input_lengths.items()), prove_callee)


def find_oversized_argument(caller: LoweredWorkflow, call: SubworkflowCall) -> str | None:
    """Return an input for which `call` passes more items than the callee's `list-length` allows, if any."""
    list_length = call.file.options["list-length"] if call.file else None
    if call.file is None or list_length is None:
        return None
    workflows = (get_summary(callee).workflow for callee in get_transitive_callees(call.file))
    if not any(stage.kind == "for_each" for workflow in workflows if workflow for stage in workflow.stages.values()):
        return None
    arguments = _bound_arguments(caller, call).items()
    return next((name for name, lengths in arguments if lengths.maximum > list_length), None)


def compute_total_steps(
    workflow: WorkflowDefinition, analysis: SystemAnalysis, proof: Proof, steps_per_call: Mapping[str, int]
) -> tuple[int, bool] | None:
    """Return the worst case with `steps_per_call`, by stage id, added for each call, and whether it is exact."""

    def get_callee_steps(branch: Branch) -> int:
        return steps_per_call.get(str(branch.source), 0) * branch.item_count if branch.cost else 0

    counts = analysis.step_counts
    if not analysis.state_graph.covers_step_limit or proof.max_steps != counts.max_steps:
        return None
    total = counts.compute_max_total(get_callee_steps)
    if total is None:
        return None
    # The callee's longest run may be one that fails, after which the caller does not continue.
    can_fail = STEP_ERROR in analysis.outcomes
    depends_on_inputs = any(get_summary(call.file).reads_inputs for call in workflow.calls if call.file)
    is_exact = proof.exact and not can_fail and not depends_on_inputs
    if is_exact and counts.exact_counts is not counts:
        is_exact = counts.exact_counts.compute_max_total(get_callee_steps) == total
    return total, is_exact
