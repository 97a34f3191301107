"""What Conductor reads besides the file: includes, the environment and sub-workflows."""

from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.conductor.graph import ConductorGraph
from graphlint.source import quote_value


@rule("include", "error", dialect="conductor", refuses=True)
def check_includes(graph: ConductorGraph) -> Iterator[Problem]:
    """A `!file` tag names a file that is missing, is not UTF-8, or includes itself.

    The path is relative to the file that holds the tag. A file that is outside the project or excluded is not
    read: that is a note, and the verdict is `unknown` if the file holds steps or routes.
    """
    yield from graph.document.include_problems


@rule("needs-environment", "note", dialect="conductor")
def check_environment_defaults(graph: ConductorGraph) -> Iterator[Problem]:
    """A `${NAME}` has no default, so Conductor refuses the file wherever the variable is not set.

    Conductor substitutes in every string, including prompts and shell scripts, and has no escape. graphlint
    never reads the environment, so it treats the value as unknown.
    """
    for name, span in graph.document.required_variables.items():
        message = f"Conductor refuses this file unless {quote_value(name)} is set in its environment"
        yield Problem(span, message, "give a default, as in ${NAME:-value}; for a shell variable write $NAME")


@rule("broken-sub-workflow", "error", dialect="conductor")
def check_subworkflows_load(graph: ConductorGraph) -> Iterator[Problem]:
    """A `workflow` step names a file that Conductor cannot load, so the run fails at that step.

    If the called file is checked too, it has its own findings, and its callers have none.
    """
    for call in graph.definition.calls:
        callee = call.file
        if callee and graph.is_callee_refused(callee):
            is_discovered = not graph.file.named and callee.detection and callee.detection.dialect_name == "conductor"
            if not (is_discovered or callee.named):
                message = f"Conductor cannot load {quote_value(call.name)} as a workflow, so this step fails"
                yield Problem(call.step.definition["workflow"], message, "check that file, or name another")


@rule("recursive-workflow", "note", dialect="conductor")
def check_recursive_calls(graph: ConductorGraph) -> Iterator[Problem]:
    """A workflow calls itself, directly or indirectly.

    It runs, and the call fails at the depth `max_depth`, which is 10 by default. `conductor validate` refuses it.
    """
    for call in graph.calls:
        if call.target and graph.is_called_by(call.target):
            message = f"this workflow calls itself; it runs to depth {call.max_depth}, but 'conductor validate' fails"
            yield Problem(call.place, message, "make sure that a condition ends the recursion before that depth")
