"""The pool, the slice that each spawn reserves from it, and the deadline."""

import math
from collections.abc import Iterator

from graphlint import Problem, Proof, Related, rule
from graphlint.dialects.agent_graph.graph import AgentGraph
from graphlint.dialects.agent_graph.model import MIN_TIMESTAMP, get_amount, get_unknown
from graphlint.source import Place, format_count, quote_value

_CHANNELS = ("maxTokens", "maxIterations", "maxUsd")
# The minimum that the root has spent before its first spawn.
_FIRST_TURN_TOKENS = 4


def _iter_channels(graph: AgentGraph) -> Iterator[tuple[Place, float, Place, float | None]]:
    for key in _CHANNELS:
        reservation, pool = graph.per_worker[key], graph.budget[key]
        if (requested := get_amount(reservation)) is not None:
            yield reservation, requested, pool, get_amount(pool)


def _count_slices(graph: AgentGraph) -> float:
    """Return how many slices fit at once, or infinity if that is unknown or another rule reports the budget."""
    limits = graph.limits
    if not limits.is_capacity_known or limits.is_starved(limits.pool):
        return math.inf
    return limits.count_slices(_FIRST_TURN_TOKENS) or math.inf


@rule("slice-above-pool", "error", dialect="agent-graph", refuses=True)
def check_slice_above_pool(graph: AgentGraph) -> Iterator[Problem]:
    """`perWorker` asks for more than the whole budget, so the runtime refuses the run."""
    for reservation, requested, pool, available in _iter_channels(graph):
        if available is not None and requested > available:
            message = (
                f"{quote_value(reservation.key)} of 'perWorker' is {requested:,}, "
                f"which exceeds the budget's {available:,}"
            )
            yield Problem(reservation, message, "lower it, or raise the budget", related=[Related(pool, "the budget")])


@rule("unusable-slice", "error", dialect="agent-graph")
def check_unusable_slice(graph: AgentGraph) -> Iterator[Problem]:
    """No worker can run on the `perWorker` slice.

    The root spends tokens before its first spawn, so a slice that equals the pool no longer fits. A slice in
    dollars is refused if the pool has none. A worker that spends more than its slice counts as failed, so a slice
    of 0 fails them all.
    """
    for reservation, requested, pool, available in _iter_channels(graph):
        if requested == 0 and reservation.key != "maxUsd":
            yield Problem(
                reservation,
                "any work overspends a slice of 0, so every worker fails",
                f"raise {quote_value(reservation.key)} above 0",
            )
        elif requested and requested == available and reservation.key != "maxIterations":
            message = "this slice is the whole budget, and the root spends first, so every spawn is refused"
            yield Problem(reservation, message, "lower it, or raise the budget", related=[Related(pool, "the budget")])
        elif requested and reservation.key == "maxUsd" and graph.limits.is_capacity_known and not pool.exists:
            message = "the budget has no 'maxUsd', so every spawn that asks for dollars is refused"
            yield Problem(reservation, message, "give the budget a 'maxUsd', or remove this one")


@rule("empty-budget", "error", dialect="agent-graph")
def check_empty_budget(graph: AgentGraph) -> Iterator[Problem]:
    """A limit of the budget is 0, so the run ends before the root's first turn.

    Unlike `maxTurns`, 0 does not mean that there is no limit.
    """
    for key in _CHANNELS:
        if get_amount(graph.budget[key]) == 0:
            help = "raise it, or remove it for no limit" if key == "maxUsd" else "raise it"
            yield Problem(graph.budget[key], f"with {quote_value(key)} at 0, the run ends before its first turn", help)


@rule("deadline", "error", dialect="agent-graph")
def check_deadline(graph: AgentGraph) -> Iterator[Problem]:
    """`deadlineMs` is 0 or a timestamp. It is a duration, so the run expires at once or never."""
    for place in (graph.budget["deadlineMs"], graph.per_worker["deadlineMs"]):
        value, unknown = get_amount(place), get_unknown(place)
        if value == 0:
            yield Problem(
                place,
                "'deadlineMs' is 0, so the deadline expires at the start",
                "write a duration in milliseconds, or remove it",
            )
        elif (value or 0) >= MIN_TIMESTAMP or (place.exists and unknown and unknown.is_timestamp):
            message = "this is a timestamp, and 'deadlineMs' is a duration: it is decades away"
            yield Problem(place, message, "write the duration alone, such as 600000 for ten minutes")


@rule("too-few-slices", "warning", dialect="agent-graph")
def check_too_few_slices(graph: AgentGraph) -> Iterator[Problem]:
    """The workers, or the analyst nodes of one worker, cannot all hold a slice of the budget at once.

    A slice is a quarter of the pool unless `perWorker` says otherwise, and the root spends first, so three fit.
    A worker that is refused can be spawned later, but an analyst is never retried. `workerSlots` makes spawns
    wait instead, and a `maxLiveWorkers` that fits says that the workers are meant to run sequentially.
    """
    limits, star, slice_count = graph.limits, graph.star, _count_slices(graph)
    if limits.queues_spawns or graph.form == "file" or not limits.is_capacity_known:
        return
    per_worker, max_live = graph.per_worker, limits.max_live
    help = "set a smaller 'perWorker' in the run options, or set 'workerSlots'"
    workers = [delegation for delegation in star.workers.values() if delegation.cap != 0]
    if min(len(workers), max_live) > slice_count:
        place = per_worker.at_key() if per_worker.exists else graph.budget.at_key()
        slices = format_count(int(slice_count), "slice")
        message = f"the budget holds {slices} at once, and there are {len(workers):,} workers"
        yield Problem(place, message, help, node=graph.name)
    capacity, reported_analysts = min(slice_count, max_live), set()
    for delegation in workers:
        analysts = star.list_analyst_nodes(delegation.target)
        if len(analysts) > capacity and (skipped_analyst := analysts[int(capacity)]) not in reported_analysts:
            reported_analysts.add(skipped_analyst)
            demand = f"{len(analysts):,} analyst nodes observe {quote_value(delegation.target)}"
            message = f"{demand} and the capacity is {capacity:,}, so {quote_value(skipped_analyst)} is skipped"
            yield Problem(
                star.analyses[skipped_analyst].place["analyst"],
                message,
                help if slice_count <= max_live else "raise 'maxLiveWorkers'",
            )


@rule("pool-below-caps", "note", dialect="agent-graph")
def check_pool_below_caps(graph: AgentGraph, proof: Proof) -> Iterator[Problem]:
    """The caps allow more spawns than the budget has slices, so the budget may be exhausted before a cap.

    What a worker does not spend returns to the pool, so this happens only if workers use most of their slices.
    """
    slice_count = _count_slices(graph)
    has_explicit_caps = all(
        delegation.place["maxTraversals"].value is not None for delegation in graph.star.workers.values()
    )
    if has_explicit_caps and not graph.flow and proof.max_steps is not None and proof.max_steps > slice_count:
        message = (
            f"the caps allow {proof.max_steps:,} spawns, "
            f"and the budget pays for {format_count(int(slice_count), 'whole slice')}"
        )
        yield Problem(
            graph.budget.at_key(),
            message,
            "set a smaller 'perWorker' if every attempt must be possible",
            node=graph.name,
        )
