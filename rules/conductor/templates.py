"""The names that templates and conditions read."""

from collections.abc import Callable, Iterator
from typing import Any

from graphlint import Problem, rule
from graphlint.analysis.queries import Condition, Failure, StateGraph
from graphlint.dialects.conductor.graph import ConductorGraph
from graphlint.dialects.conductor.model import GATE_INPUT, EarlyRead, OptionalRead, get_run_counter
from graphlint.model import LEVELS, Level, find_reachable
from graphlint.source import quote_value
lazy from graphlint.dialects.conductor.diagnostics.inputs import (
    find_ineffective_defaults,
    find_reads_without_declarations,
)


@rule("broken-template", "error", dialect="conductor")
def check_template_syntax(graph: ConductorGraph) -> Iterator[Problem]:
    """A template has a syntax error or an unknown filter, so the run fails when it is rendered.

    Conductor has Jinja2's built-in filters, and `json`.
    """
    return graph.get_problems("broken-template")


@rule("impossible-read", "error", dialect="conductor")
def check_impossible_reads(graph: ConductorGraph) -> Iterator[Problem]:
    """A template or a `source` reads a value that is always undefined, which ends the run.

    That may be an unknown name, a parallel member by its own name, `group.output` instead of `group.outputs`, a
    key that a sub-workflow does not return, a name with a `-`, or a step that the context mode hides. The finding
    is a warning if `is defined` or `default` guards the read, or if the value is only passed on, as to a macro
    or into a list.
    """
    return graph.get_problems("impossible-read")


@rule("undeclared-field", "warning", dialect="conductor")
def check_undeclared_fields(graph: ConductorGraph) -> Iterator[Problem]:
    """A template reads a field that the agent's `output` schema does not declare.

    The run fails unless the model adds the field. The reply of an agent with no schema is not parsed at all: its
    output has only the text, under `result`, or under `text` or `response` with some providers. A script can
    return any field.
    """
    return graph.get_problems("undeclared-field")


@rule("undeclared-input", "error", dialect="conductor")
def check_undeclared_inputs(graph: ConductorGraph) -> Iterator[Problem]:
    """A template reads `workflow.input.x`, which the workflow does not declare.

    A run fails unless its caller passes the input. If the workflow declares other inputs, `conductor validate`
    refuses it. If it declares none, the finding is a warning, or a note where a comment shows `--input x=`.
    """
    yield from graph.get_problems("undeclared-input")
    if graph.lowered.input_templates:
        yield from find_reads_without_declarations(graph.lowered)


@rule("ineffective-default", "warning", dialect="conductor")
def check_input_fallbacks(graph: ConductorGraph) -> Iterator[Problem]:
    """A `default` filter or an `is defined` test on an optional input never takes its fallback.

    Conductor gives an omitted optional input with no `default` the value `''`, 0, false, `[]` or `{}`, so it is
    always defined.
    """
    if graph.lowered.input_templates:
        yield from find_ineffective_defaults(graph.lowered)


@rule("invalid-input", "error", dialect="conductor")
def check_input_lists(graph: ConductorGraph) -> Iterator[Problem]:
    """An item of a step's `input` list is malformed, or names nothing.

    `conductor validate` refuses it in every context mode. For an optional item, which ends in `?`, the finding
    is a warning.
    """
    return graph.get_problems("invalid-input")


@rule("read-before-run", "error", dialect="conductor")
def check_early_reads(graph: ConductorGraph) -> Iterator[Problem]:
    """Some run reads a step's output before that step has run, and an undefined name ends the run.

    The usual causes are the first iteration of a loop, and a top-level `output` that reads a step which one path
    skips. `default` and `is defined` protect only the last key of a path, so guard the step itself:

        {% if review is defined %}{{ review.output.notes }}{% endif %}

    The finding shows the run. It is a warning if every such run passes a condition that graphlint cannot
    decide, or if a condition on data guards the read. It is a note if that condition cannot be decided, if a
    step with no schema may correlate it with the path, or if no run was found within the work limit.
    """
    analysis, failures = graph.analysis, _list_failing_reads(graph, EarlyRead)
    if analysis is None or not failures:
        return
    grade_failure, reported = _make_grader(graph, analysis.recovered_graph), set()
    for failure, assertion in sorted(
        failures, key=lambda item: LEVELS.index(grade_failure(item[0], item[1].violation))
    ):
        read: EarlyRead = assertion.data
        if (key := (read.site.template.path, read.stage_name)) in reported:
            continue
        reported.add(key)
        level, violation = grade_failure(failure, assertion.violation), assertion.violation
        run = analysis.confirm_failure(failure) if failure.is_approximate else analysis.get_witness_run(failure)
        if failure.is_approximate and run and not violation.variables:
            level = "error"
        name = quote_value(read.stage_name)
        state = "has not run" if get_run_counter(read.stage_name) in violation.counters else "is not the previous step"
        message = f"a run can read {name} here when it {state}, and then fails"
        if level == "note":
            message = f"could not prove that no run reads {name} here when it {state}"
        yield Problem(read.site.find_position(), message, _suggest_guard(read), level, run=run)


@rule("optional-read", "warning", dialect="conductor")
def check_optional_reads(graph: ConductorGraph) -> Iterator[Problem]:
    """A template reads a value that is absent in some runs, and an undefined value ends the run.

    The value is the output of a parallel member that may fail under `continue_on_error`, a field with
    `required: false`, or the `prompt_for` text of a gate when another option leads to the read. Guard it:

        {% if checks.outputs.lint is defined %}{{ checks.outputs.lint.ok }}{% endif %}

    The finding is a note if a condition that graphlint cannot decide may exclude those runs.
    """
    analysis, failures = graph.analysis, _list_failing_reads(graph, OptionalRead)
    if analysis is None or not failures:
        return
    grade_failure, reported = _make_grader(graph, analysis.recovered_graph), set()
    for failure, assertion in sorted(failures, key=lambda item: grade_failure(item[0], item[1].violation) == "note"):
        read: OptionalRead = assertion.data
        # The members of one group that one template reads are one mistake.
        key = read.site.template.path, read.path[:2] if read.kind == "member" else read.path
        if key not in reported:
            reported.add(key)
            path, level = ".".join(map(str, read.path)), grade_failure(failure, assertion.violation)
            message = f"{quote_value(path)} is undefined when {read.cause}, and a run then fails here"
            help = f"test '{path} is defined' first" + (", and likewise each member" if read.kind == "member" else "")
            run = () if failure.is_approximate else analysis.get_witness_run(failure)
            yield Problem(read.site.find_position(), message, help, "note" if level == "note" else None, run=run)


def _list_failing_reads(graph: ConductorGraph, read_type: type) -> list[tuple[Failure, Any]]:
    return [
        (failure, assertion)
        for failure in graph.failures
        if (assertion := failure.branch.assertion) and isinstance(assertion.data, read_type)
    ]


def _make_grader(graph: ConductorGraph, states: StateGraph) -> Callable[[Failure, Condition], Level]:
    """Return a function that gives the level of a failure from how certain its path and its violation are."""
    variables = graph.solver.variables

    def is_typed(condition: Condition) -> bool:
        operands = map(variables.__getitem__, condition.variables)
        return condition.is_exact and all(item.value_type.kind or GATE_INPUT in item.path for item in operands)

    blocks = graph.lowered.blocks.values()
    typed_blocks = {block for block in blocks if all(map(is_typed, block.iter_transition_conditions()))}
    exact_states = find_reachable([0], states.filter_successors(lambda edge: edge.branch.is_exact))
    typed_states = find_reachable(
        [0], states.filter_successors(lambda edge: states.get_block(edge.source) in typed_blocks)
    )

    def grade_failure(failure: Failure, violation: Condition) -> Level:
        if failure.is_approximate:
            return "note"
        if violation.variables:
            return "warning" if failure.edge.source in typed_states and is_typed(violation) else "note"
        return "error" if failure.edge.source in exact_states and failure.branch.is_exact else "warning"

    return grade_failure


def _suggest_guard(read: EarlyRead) -> str:
    name = read.stage_name
    if read.kind == "input":
        return f"end it with '?', and read it under '{name} is defined'"
    if read.kind == "source":
        return f"route through {quote_value(name)} first"
    prefix = "'default' and 'is defined' protect only the last key of a path; " if read.has_ineffective_guard else ""
    if read.site.template.key == "when":
        return f"{prefix}write '{{{{ {name} is defined and ... }}}}'"
    return f"{prefix}put it between '{{% if {name} is defined %}}' and '{{% endif %}}'"
