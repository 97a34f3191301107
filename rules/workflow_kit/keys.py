"""Keys that mean something in other workflow formats, and nothing to this runner."""

from collections.abc import Iterator, Sequence
from functools import partial

from graphlint import Fix, Problem, rule
from graphlint.dialects.workflow_kit.diagnostics import find_ignored_orders, normalize_key
from graphlint.dialects.workflow_kit.graph import KitGraph
from graphlint.dialects.workflow_kit.model import Facts
from graphlint.model import Reachability
from graphlint.source import Edit, Place, Span, quote_value
lazy from graphlint.source.editing import append_item, serialize_value

_AUTHORED_KINDS = ("plan", "graph")
_CONDITIONS = ("when", "if", "unless", "condition", "conditions", "on", "guard", "onfailure", "onfail", "onerror")
_ATTEMPTS = ("maxattempts", "attempts", "retries", "maxretries", "retry", "retrypolicy", "maxiterations", "maxrounds")
_TIMEOUTS = ("timeout", "timeoutms", "timeoutseconds", "timeoutminutes", "deadline")
_OPTIONAL = ("optional", "continueonerror", "allowfailure", "skip", "disabled")
_CONCURRENCY = ("concurrency", "maxconcurrency", "parallel", "parallelism", "maxparallel")
_ROUTES = ("onfailure", "onfail", "onerror", "onsuccess", "loop")
_COMMON_REASONS = {
    **dict.fromkeys(_TIMEOUTS, "the runner has no timeout"),
    **dict.fromkeys((*_OPTIONAL, "when", "if", "unless", "condition"), "every node runs, and must pass"),
    **dict.fromkeys(_ROUTES, "rework is a command of the host, never a route"),
}
_BARE_GRAPH_REASONS = {
    **_COMMON_REASONS,
    **dict.fromkeys(_ATTEMPTS, "the library counts no attempts"),
    **dict.fromkeys(_CONCURRENCY, "that is an argument of the library call"),
}
_PLAN_REASONS = {
    **_COMMON_REASONS,
    **dict.fromkeys(_ATTEMPTS, "every node gets 3 attempts"),
    **dict.fromkeys(_CONCURRENCY, "one writer or up to 4 readers run at a time"),
    **dict.fromkeys(("operation", "outputcontract"), "only the library reads it, in a bare graph"),
}


@rule("ignored-dependency", "error", dialect="workflow-kit", kinds=_AUTHORED_KINDS)
def check_ignored_dependency(graph: KitGraph, facts: Facts) -> Iterator[Problem]:
    """Dependencies are in a key that the runner never reads, such as `dependsOn` or `links`.

    Only `edges` orders nodes. Without an edge a node can run too early, and is not run again when its input
    is redone. `--unsafe-fixes` writes the missing edges. If `edges` gives the same order, this is a note.
    """
    orders = [order for order in find_ignored_orders(graph.tasks, facts.root) if not order.is_typo]
    if not orders:
        return
    indices = graph.tasks.dag.indices
    paths = Reachability(indices.values(), graph.tasks.dag.successors.__getitem__)
    missing_by_order = [
        [edge for edge in order.edges or () if not paths.has_path(indices[edge[0]], indices[edge[1]])]
        for order in orders
    ]
    missing = list(dict.fromkeys(edge for missing_edges in missing_by_order for edge in missing_edges))
    root = facts.root
    # One edit adds them all, since each would have to create `edges`.
    is_fixable = missing and not graph.partial and graph.tasks.build_dag(missing).is_acyclic
    fix = Fix("add the missing edges", partial(_build_edge_edits, root, missing), safe=False) if is_fixable else None
    for (place, edges, _), missing_edges in zip(orders, missing_by_order, strict=True):
        key, prefix = place.at_key(), f"the runner never reads {quote_value(place.key)}"
        if missing_edges:
            source, target = missing_edges[0]
            suffix = f", and {len(missing_edges) - 1:,} more," if len(missing_edges) > 1 else ""
            edge = serialize_value(graph.file.source, {"from": source, "to": target})
            message = f"{prefix}, so {quote_value(target)} does not wait for {quote_value(source)}"
            yield Problem(key, message, f"put {edge}{suffix} in 'edges' instead", fix=fix)
            fix = None
        elif edges is None:
            yield Problem(
                key, f"{prefix}, so it orders nothing", "write each dependency in 'edges', with 'from' and 'to'"
            )
        else:
            yield Problem(key, f"{prefix}; 'edges' gives the same order", "remove it", level="note")


def _build_edge_edits(root: Place, missing: Sequence[tuple[str, str]]) -> list[Edit]:
    source, edges = root.mark.source, [{"from": source, "to": target} for source, target in missing]
    if root["edges"].exists:
        first = append_item(root["edges"], edges[0])
        return [first._replace(text=", ".join([first.text, *(serialize_value(source, edge) for edge in edges[1:])]))]
    nodes = root["nodes"].mark
    indent = source.text[source.get_line_span(nodes.get_head_span().line).start : nodes.key_start]
    separator = source.newline + indent if indent.isspace() else " "
    return [Edit(Span(source, nodes.end, nodes.end), f',{separator}"edges": {serialize_value(source, edges)}')]


@rule("conditional-edge", "error", dialect="workflow-kit", kinds=_AUTHORED_KINDS)
def check_conditional_edge(graph: KitGraph) -> Iterator[Problem]:
    """An edge has a condition, which the runner drops.

    Every edge means "after it has passed". So every branch runs, and a node meant for a failure runs only
    after a success. To redo work, the host resets a node.
    """
    for source, target, edge in graph.tasks.written_edges:
        for key, value in edge.entries():
            if normalize_key(key) in _CONDITIONS and value.value not in (None, ""):
                message = (
                    f"{quote_value(key)} is dropped, so {quote_value(target)} "
                    f"runs whenever {quote_value(source)} has passed"
                )
                help = "remove the condition; put a choice in the node's description, and leave rework to a reset"
                yield Problem(value.at_key(), message, help, node=source)


@rule("ineffective-setting", "warning", dialect="workflow-kit", kinds=_AUTHORED_KINDS)
def check_ineffective_setting(graph: KitGraph, facts: Facts) -> Iterator[Problem]:
    """A key such as `maxAttempts`, `timeout`, `optional` or `concurrency` has no effect.

    The runner's limits are fixed, and it reads no setting from a plan. It also overwrites a node's `token`
    and `input` when it hands the node out. Other keys of your own are kept, and are not reported.
    """
    reasons = _PLAN_REASONS if facts.kind == "plan" else _BARE_GRAPH_REASONS
    for mapping in (facts.root, *(node.place for node in graph.tasks.written_nodes.values())):
        for key, value in mapping.entries():
            if reason := reasons.get(normalize_key(key)):
                yield Problem(value.at_key(), f"{quote_value(key)} has no effect: {reason}", "remove it")
            elif key in ("token", "input") and facts.kind == "plan" and mapping.parent:
                message = f"{quote_value(key)} is overwritten when the node is handed out, so no worker sees it"
                yield Problem(value.at_key(), message, "rename it, or move its content to 'description'")
