"""The star: one root, its workers, and the analysts of their results."""

from collections.abc import Iterator

from graphlint import Problem, Related, rule
from graphlint.dialects.agent_graph.graph import AgentGraph
from graphlint.dialects.agent_graph.model import DEFAULT_LABEL, EDGE_KINDS, get_unknown
from graphlint.source import Place, quote_value, suggest_name


def _list_unknown_kind_edges(graph: AgentGraph) -> list[Place]:
    known_kinds = (None, *EDGE_KINDS)
    return [edge for kind, edges in graph.star.edges_by_kind.items() if kind not in known_kinds for edge in edges]


def _list_endpoints(edge: Place) -> list[str]:
    return [name for key in ("from", "to", "analyst") if (name := edge[key].text)]


@rule("unknown-edge-kind", "error", dialect="agent-graph", refuses=True)
def check_unknown_edge_kind(graph: AgentGraph) -> Iterator[Problem]:
    """An edge's `kind` is not `delegates`, `analyzes`, `routes` or `maps`.

    Older runtimes skip the edge silently, and refuse the graph only if that leaves a node with no
    role. Newer ones, and so every graph file, refuse it outright.
    """
    star = graph.star
    for edge in _list_unknown_kind_edges(graph):
        leaves_idle_node = any(name in star.nodes and not star.get_role(name) for name in _list_endpoints(edge))
        is_refused = (
            graph.form == "file"
            or graph.flow is not None
            or star.root is None
            or (leaves_idle_node and star.is_complete)
        )
        message = f"unknown edge kind {quote_value(edge['kind'].value)}"
        if not is_refused:
            message += ", so this edge is skipped"
        help = suggest_name(edge["kind"].value, EDGE_KINDS, "write 'delegates', 'analyzes' or 'routes'")
        yield Problem(edge["kind"], message, help, refused=is_refused)


@rule("no-root", "error", dialect="agent-graph", refuses=True)
def check_no_root(graph: AgentGraph) -> Iterator[Problem]:
    """The graph has no `delegates` edge, so no node is its root and the runtime refuses it."""
    edges, star = graph.definition["edges"], graph.star
    has_only_analyses = isinstance(edges.value, list) and len(edges.value) == len(star.edges_by_kind["analyzes"])
    if has_only_analyses and not graph.flow and not get_unknown(graph.definition["entry"]):
        yield Problem(
            edges.at_key(),
            "there is no 'delegates' edge, so the graph has no root",
            "add a 'delegates' edge from the root to each worker",
        )


@rule("invalid-delegation", "error", dialect="agent-graph", refuses=True)
def check_invalid_delegation(graph: AgentGraph) -> Iterator[Problem]:
    """A `delegates` edge does not lead from the one root to a worker, so the runtime refuses the graph.

    Workers cannot delegate, and there is one root. Rework needs no edge back: each result returns to the
    root, which may spawn the worker again.
    """
    star, root = graph.star, quote_value(graph.star.root)
    for edge in () if graph.flow else star.edges_by_kind["delegates"]:
        if edge["from"].text in star.nodes and edge["from"].text == edge["to"].text:
            help = "name a worker, or remove the edge: the root can spawn a worker again without one"
            yield Problem(edge["to"], f"{quote_value(edge['to'].value)} delegates to itself", help)
    for delegation in star.delegations:
        if delegation.source == star.root:
            continue
        description = (
            "is a worker, and only the root delegates"
            if delegation.source in star.workers
            else f"would be a second root, beside {root}"
        )
        is_only_delegation = delegation.target != star.root and star.workers[delegation.target] is delegation
        help = f"delegate from {root}" if is_only_delegation else "remove this edge: results return to the root anyway"
        yield Problem(delegation.place["from"], f"{quote_value(delegation.source)} {description}", help)


@rule("invalid-analyst", "error", dialect="agent-graph", refuses=True)
def check_invalid_analyst(graph: AgentGraph) -> Iterator[Problem]:
    """An `analyst` is the root, a worker, or both a node and a lens, so the runtime refuses the graph.

    An analyst node is one that nothing delegates to, so that the root cannot tell it what to find.
    """
    star = graph.star
    for name, analysis in star.analyses.items():
        place = analysis.place["analyst"]
        if name in star.nodes and name in star.lenses:
            related = [Related(star.lenses[name], "the lens")]
            yield Problem(
                place, f"{quote_value(name)} is both a node and a lens", "rename one of them", related=related
            )
        elif name in star.nodes and not analysis.is_node:
            description = "the root" if name == star.root else "a worker"
            help = "give the analysis a node of its own, with no 'delegates' edge to it"
            yield Problem(place, f"{quote_value(name)} is {description}, and so cannot be an analyst", help)


@rule("invalid-over", "error", dialect="agent-graph", refuses=True)
def check_invalid_over(graph: AgentGraph) -> Iterator[Problem]:
    """`over` names the root or an analyst node, so the runtime refuses the graph.

    Only a worker's result triggers an analysis.
    """
    for edge in graph.star.edges_by_kind["analyzes"]:
        for item in edge["over"].list_strings():
            if (role := graph.star.get_role(item.value)) in ("root", "analyst"):
                description = "the root" if role == "root" else "an analyst node"
                yield Problem(
                    item, f"{quote_value(item.value)} is {description}, which cannot be analysed", "list only workers"
                )


@rule("idle-node", "error", dialect="agent-graph", refuses=True)
def check_idle_node(graph: AgentGraph) -> Iterator[Problem]:
    """A node is not the root, a worker or an analyst, so the runtime refuses the graph."""
    star = graph.star
    if not star.is_complete or star.root is None or graph.flow:
        return
    # Other rules report these nodes.
    reported_ids = {name for edge in _list_unknown_kind_edges(graph) for name in _list_endpoints(edge)}
    reported_ids.update(delegation.source for delegation in star.delegations)
    for node_id, node in star.nodes.items():
        if not star.get_role(node_id) and node_id not in reported_ids:
            help = f"add a 'delegates' edge to it from {quote_value(star.root)}, name it as an 'analyst', or remove it"
            yield Problem(
                node["id"], f"{quote_value(node_id)} is neither the target of a 'delegates' edge nor an 'analyst'", help
            )


@rule("undelivered-finding", "error", dialect="agent-graph")
def check_undelivered_finding(graph: AgentGraph) -> Iterator[Problem]:
    """An analysis is sent to a node that will not be running when it arrives.

    A finding reaches a worker only as a steer into a live instance. It is not queued, and it restarts nothing.
    So it never reaches an analyst node, nor the worker that it is about, unless a second instance of that
    worker is live (a warning). Any other worker has to be live at that moment (a note). The root always gets a
    copy, and can put it in its next brief.
    """
    star = graph.star
    help = f"send it to {quote_value(star.root)}, which can pass it on in the next spawn"
    for analysis in star.analyses.values() if star.root else ():
        target, place = analysis.target or "", analysis.place["to"]
        if star.get_role(target) == "analyst":
            yield Problem(
                place, f"{quote_value(target)} is an analyst node, and no finding is ever delivered to one", help
            )
        elif target in star.workers and [item.value for item in analysis.place["over"]] == [target]:
            delegation = star.workers[target]
            is_undeliverable = delegation.cap == 1 or delegation.resumes
            effect = (
                "so it is never delivered" if is_undeliverable else "so it is lost unless a second instance is live"
            )
            message = f"{quote_value(target)} has just finished when this finding is made, {effect}"
            yield Problem(place, message, help, "error" if is_undeliverable else "warning")
        elif target in star.workers:
            yield Problem(
                place, f"{quote_value(target)} gets this finding only if it is live at that moment", help, "note"
            )


@rule("default-label", "warning", dialect="agent-graph")
def check_default_label(graph: AgentGraph) -> Iterator[Problem]:
    """An `analyzes` edge names a node called `worker`, and so matches the other workers too.

    `over` and `to` match a spawn's label as well as its node, and `worker` is the label of every spawn that
    the root does not name. The worst case counts such an edge as watching all workers.
    """
    star = graph.star
    if DEFAULT_LABEL not in star.workers or len(star.workers) < 2:
        return
    references = (place for edge in star.edges_by_kind["analyzes"] for place in (*edge["over"], edge["to"]))
    if reference := next((place for place in references if place.value == DEFAULT_LABEL), None):
        message = (
            f"{quote_value(DEFAULT_LABEL)} is also the default label of every spawn, so this matches the other workers"
        )
        yield Problem(
            reference, message, "rename the node", related=[Related(star.nodes[DEFAULT_LABEL]["id"], "the node")]
        )
