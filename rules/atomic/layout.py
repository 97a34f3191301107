"""Rules for the conventions of a graph file: key order and metadata."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from graphlint import Fix, Problem, rule
from graphlint.dialects.atomic.graph import AtomicGraph
from graphlint.dialects.atomic.model import KEY_ORDER
from graphlint.model import FileAccessError
from graphlint.source import format_list, quote_value
lazy from graphlint.source.editing import reorder_keys

_BUILT_IN_SCHEMAS = ("workflow.schema.json", "./workflow.schema.json", "../schemas/workflow.schema.json")
_MAX_GRAPH_CONSTRAINTS = 10
_MAX_ENTRY_CONSTRAINTS = 5


@rule("key-order", "warning", dialect="atomic")
def check_key_order(graph: AtomicGraph) -> Iterator[Problem]:
    """The top-level keys are not in the canonical order.

    The order is name, description, $schema, version, interaction, flow, inventory, constraints, context,
    phases. `--fix` moves each key with its comments, unless that would put an alias above its anchor.
    """
    keys = [key for key in graph.top.value if key in KEY_ORDER] if isinstance(graph.top.value, dict) else []
    get_rank = KEY_ORDER.index
    sorted_keys = sorted(keys, key=get_rank)
    if keys == sorted_keys:
        return
    late_key = next(key for previous, key in pairwise(keys) if get_rank(previous) > get_rank(key))
    successor = next(key for key in keys if get_rank(key) > get_rank(late_key))
    edits = reorder_keys(graph.top, KEY_ORDER)
    yield Problem(
        graph.top[late_key].at_key(),
        f"{quote_value(late_key)} belongs before {quote_value(successor)}",
        f"put the keys in this order: {', '.join(sorted_keys)}",
        fix=Fix("put the keys in order", partial(list, edits)) if edits else None,
        node="",
    )


@rule("schema-path", "error", dialect="atomic", refuses=True)
def check_schema_path(graph: AtomicGraph) -> Iterator[Problem]:
    """`$schema` names a file that does not exist, so the scheduler refuses the graph."""
    place = graph.top["$schema"]
    is_invalid = any(misfit.place.path == place.path for misfit in graph.schema_violations)
    if not place.text or place.text in _BUILT_IN_SCHEMAS or is_invalid:
        return
    try:
        graph.file.follow(place.value)
    except FileAccessError as reason:
        if reason.missing:
            yield Problem(
                place, f"{quote_value(place.value)} {reason}", "write workflow.schema.json, which always resolves"
            )


@rule("missing-metadata", "note", dialect="atomic")
def check_metadata(graph: AtomicGraph) -> Iterator[Problem]:
    """The graph has no `description` or no `version`.

    A router's agent reads the description when it chooses among graphs.
    """
    missing_keys = [key for key in ("description", "version") if not graph.top[key].exists]
    if missing_keys and graph.phases:
        help = f"add {format_list('version: 1.0.0' if key == 'version' else key for key in missing_keys)}"
        yield Problem(graph.place, f"this graph has no {format_list(missing_keys, 'or')}", help)


@rule("too-many-constraints", "note", dialect="atomic")
def check_constraint_count(graph: AtomicGraph) -> Iterator[Problem]:
    """The graph has more than 10 constraints, or an inventory entry has more than 5.

    The graph's constraints are sent with every phase, and an agent follows a long list less reliably.
    """
    limits = [(graph.top["constraints"], _MAX_GRAPH_CONSTRAINTS)]
    limits += [(entry["constraints"], _MAX_ENTRY_CONSTRAINTS) for entry in graph.top["inventory"]]
    for constraints, max_count in limits:
        if constraints[max_count].exists:
            message = f"'constraints' has {len(constraints.value):,} entries; the convention is at most {max_count}"
            yield Problem(constraints.at_key(), message, "merge some, or move them into the tasks that they concern")


@rule("no-output-contract", "note", dialect="atomic")
def check_output_contracts(graph: AtomicGraph) -> Iterator[Problem]:
    """The task of a phase that is not a human gate has no `Output contract:`.

    Later phases read a phase's output by field name, and the contract declares the fields.
    """
    for phase in graph.phases.values():
        if phase.lowercase_task and not phase.gate and "output contract:" not in phase.lowercase_task:
            message = f"the task of {quote_value(phase.id)} has no 'Output contract:'"
            yield Problem(phase.task.at_key(), message, "end it with 'Output contract:' and the fields that it reports")
