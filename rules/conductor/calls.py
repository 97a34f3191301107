"""The inputs that a `workflow` step passes to its sub-workflow."""

from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.conductor.graph import ConductorGraph
lazy from graphlint.dialects.conductor.diagnostics.calls import (
    find_missing_arguments,
    find_mistyped_arguments,
    find_unknown_arguments,
)


@rule("missing-argument", "error", dialect="conductor")
def check_required_arguments(graph: ConductorGraph) -> Iterator[Problem]:
    """A call does not pass an input that its sub-workflow requires and reads, so the run fails at that read.

    Conductor does not check `required`: the input stays undefined. A step with no `input_mapping` forwards the
    inputs of its own workflow. There the finding is a warning, because a run may be given undeclared inputs.
    """
    if graph.calls:
        yield from find_missing_arguments(graph.lowered.symbols)


@rule("unknown-argument", "warning", dialect="conductor")
def check_argument_names(graph: ConductorGraph) -> Iterator[Problem]:
    """An `input_mapping` has a key that the sub-workflow neither declares nor reads.

    If the key is a misspelled optional input, the sub-workflow silently uses the default.
    """
    if graph.calls:
        yield from find_unknown_arguments(graph.lowered.symbols)


@rule("argument-type", "error", dialect="conductor")
def check_argument_types(graph: ConductorGraph) -> Iterator[Problem]:
    """A value in an `input_mapping` arrives as a string, and the sub-workflow uses it as another type.

    Conductor renders the value, and converts the string only if it is JSON. A list renders as `['a']`, which is
    not. Before Conductor 0.1.60 a boolean arrives as the string `False`, which is true. The `json` filter is
    correct in every version: `{{ (branch == 'main') | json }}`.
    """
    if graph.calls:
        yield from find_mistyped_arguments(graph.lowered.symbols)
