"""Records the runs that the HTML page steps through."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphlint.lint.results import GraphResult
from graphlint.lint.workflow import Workflow
from graphlint.model import MAX_LISTED_RUN_LENGTH, Step

from .diagram import Diagram
from .terminal import escape_text

_MAX_RUNS = 8
# On a larger graph, reading every counter at every step would cost nodes times steps.
_MAX_NODES_FOR_ALL_COUNTERS = 300


def record_runs(workflow: Workflow, summary: GraphResult, diagram: Diagram) -> Iterator[dict[str, Any]]:
    """Yield each violation of a policy, the counterexample, the worst run and a run to each outcome, as JSON data."""
    runs: list[tuple[str, Sequence[Step], str | None]] = []
    runs += [
        (f"Violation of '{result.policy.name}'", result.run, "the policy is violated")
        for result in workflow.policy_results
        if result.run
    ]
    if lasso := summary.counterexample:
        runs.append(("Endless run", [*lasso.prefix, *lasso.loop, *lasso.loop, *lasso.loop], "the loop repeats forever"))
    if summary.worst_run:
        runs.append(("Worst run", summary.worst_run, None))
    runs += [(f"Shortest to '{name}'", steps, None) for name, steps in summary.outcomes if steps]
    element_ids = {box.node_id: f"n{index}" for index, box in enumerate(diagram.boxes)}
    for title, steps, ending in runs[:_MAX_RUNS]:
        frames, outcome = _record_frames(workflow, steps[:MAX_LISTED_RUN_LENGTH], element_ids)
        yield {
            "title": escape_text(title),
            "frames": frames,
            "ending": escape_text(ending or outcome or "later steps are omitted"),
        }


def _record_frames(
    workflow: Workflow, steps: Sequence[Step], element_ids: Mapping[str, str]
) -> tuple[list[dict[str, Any]], str | None]:
    """Return a frame for each of `steps`, with only the counters that changed, and the outcome after the last."""
    run, frames = workflow.start(), []
    counters_by_node = _map_counters(workflow)
    previous_counters: dict[str, int] = {}
    for step in steps:
        move = run.machine.move(run.state, *step)
        edge_ids = [f"e{index}" for index in run.machine.edges_taken(run.state, move)]
        run.advance(step.move, step.node)
        if len(element_ids) <= _MAX_NODES_FOR_ALL_COUNTERS:
            counters = run.counters
        else:
            names = [*counters_by_node[step.node], *counters_by_node[run.active]]
            counters = {name: run.machine.counter(run.state, name) for name in names}
        changed = [
            [escape_text(name), count] for name, count in counters.items() if count != previous_counters.get(name, 0)
        ]
        previous_counters.update(counters)
        frames.append(
            {
                "node": escape_text(step.node),
                "move": step.move and escape_text(step.move),
                "box": element_ids.get(step.node),
                "edges": edge_ids,
                "steps": run.steps,
                "counters": changed,
            }
        )
    return frames, run.outcome


def _map_counters(workflow: Workflow) -> defaultdict[str | None, list[str]]:
    """Map each node to the counter that has its name and to those that its bounds read."""
    counters_by_node: defaultdict[str | None, list[str]] = defaultdict(list)
    for name in workflow.start().counters:
        counters_by_node[name].append(name)
    for bound in workflow.graph.bounds:
        if bound.counter is not None:
            counters_by_node[bound.node].append(bound.counter)
    return counters_by_node
