"""Turns the `GRAPH::NODE` steps of a flat recording into the calls of the step before them."""

from collections.abc import Iterable, Iterator, Sequence

from graphlint.model import Graph, qualify_node
from graphlint.proof.program import Program

from .model import RecordedRun, RecordedStep, RunEnd
from .recording import RecordingError

_MAX_CALL_STEPS = 100_000  # they are held in memory


def list_node_callees(program: Program, graph: Graph, nodes: Sequence[str]) -> list[Graph]:
    return [callee for call in graph.calls if call.node in nodes for callee in program.resolve_call(call)]


def nest_calls(
    program: Program, graph: Graph, prefix: str, steps: Iterable[RecordedStep], end: RunEnd = "unknown"
) -> Iterator[RecordedStep]:
    """Yield the steps of `graph`, whose nodes have `prefix`. A step that no call explains is left as it is.

    A call has finished if its caller continues. Otherwise it has the `end` of its caller.
    """
    caller: RecordedStep | None = None
    callee: Graph | None = None
    callee_steps: list[RecordedStep] = []
    for step in steps:
        owner = program.nodes.get(step.node)
        is_nested = owner is not None and step.node != prefix + owner.node.id
        if (
            caller
            and owner
            and is_nested
            and not callee
            and owner.graph in list_node_callees(program, graph, [caller.node])
        ):
            callee = owner.graph
        if callee and is_nested:
            callee_steps.append(step)
            if len(callee_steps) > _MAX_CALL_STEPS:
                raise RecordingError(f"{step.path}:{step.line}: a call has more than {_MAX_CALL_STEPS:,} steps")
            continue
        if caller:
            yield _attach_call(program, caller, callee, callee_steps, "finished")
        caller = step._replace(node=step.node.removeprefix(prefix)) if prefix else step
        callee, callee_steps = None, []
    if caller:
        yield _attach_call(program, caller, callee, callee_steps, end)


def _attach_call(
    program: Program, caller: RecordedStep, callee: Graph | None, steps: Sequence[RecordedStep], end: RunEnd
) -> RecordedStep:
    if callee is None:
        return caller
    nested_steps = list(nest_calls(program, callee, qualify_node(callee.name, ""), steps, end))
    return caller._replace(calls=[RecordedRun("", nested_steps, end, graph_name=callee.name)])
