"""Nodes and edges that the runner refuses, or cannot run as they are meant."""

import re
from collections.abc import Iterator
from functools import partial

from graphlint import Fix, Problem, Related, rule
from graphlint.dialects.workflow_kit.graph import KitGraph
from graphlint.dialects.workflow_kit.model import APPENDED_IDS, Facts
from graphlint.source import Edit, Place, Span, quote_value

_APPROVAL_ID = re.compile(
    r"(?:(?:human|manual|owner|user|get|await|request)[-_ ])?(?:approval|approve|sign[-_ ]?off)(?:[-_ ]gate)?"
    r"|human[-_ ](?:review|gate|check)|(?:gate[-_ ])?g[134](?:[-_ ](?:gate|approval))?",
    re.IGNORECASE,
)
_APPROVAL_WORDS = re.compile(
    r"(?:wait for|await|ask for|get|obtain|request) (?:the |a )?"
    r"(?:human|owner|user|manual)(?:'s)? (?:approval|sign-?off)"
    r"|(?:ask |wait for )?(?:the |a )?(?:human|owner) (?:to |must )?(?:approves?|signs? off)\b"
    r"|(?:human|owner) (?:approval|sign-?off)\b",
    re.IGNORECASE,
)


@rule("reserved-id", "error", dialect="workflow-kit", refuses=True)
def check_reserved_id(graph: KitGraph, facts: Facts) -> Iterator[Problem]:
    """A node has an id that the runner reserves.

    It appends `workflow-review` and `workflow-verify` to every plan, and JavaScript gives a meaning to
    `__proto__`, `constructor` and `prototype`.
    """
    for node_id, _, node in graph.tasks.written_nodes.values():
        if node_id in APPENDED_IDS and facts.kind == "plan":
            yield Problem(
                node["id"], f"the runner appends {quote_value(node_id)} itself", "remove this node, or rename it"
            )
        elif node_id in ("__proto__", "constructor", "prototype"):
            yield Problem(
                node["id"], f"{quote_value(node_id)} is reserved, and cannot be a node's id", "rename the node"
            )


@rule("duplicate-edge", "error", dialect="workflow-kit", refuses=True)
def check_duplicate_edge(graph: KitGraph, facts: Facts) -> Iterator[Problem]:
    """Two edges join the same nodes, so the runner refuses the graph.

    `--fix` removes a duplicate that is identical to the first.
    """
    first_edges: dict[tuple[str, str], Place] = {}
    for source, target, edge in graph.tasks.written_edges:
        earlier = first_edges.setdefault((source, target), edge)
        if earlier is not edge:
            is_removable = edge.value == earlier.value and facts.kind != "run"
            yield Problem(
                edge,
                f"there is already an edge from {quote_value(source)} to {quote_value(target)}",
                "remove this one",
                related=[Related(earlier, "first defined here")],
                fix=Fix("remove the repeated edge", partial(_build_removal, edge)) if is_removable else None,
                node=source,
            )


def _build_removal(item: Place) -> list[Edit]:
    """Return the edit that removes `item`, which must not be the first of its list."""
    assert item.parent is not None
    return [Edit(Span(item.mark.source, item.parent[int(item.key) - 1].mark.end, item.mark.end), "")]


@rule("validation-input", "error", dialect="workflow-kit", kinds=["graph"])
def check_validation_input(graph: KitGraph) -> Iterator[Problem]:
    """A `validate-graph` node does not have exactly one dependency, so it always fails.

    The library takes the output of that one node for the graph to validate.
    """
    for node_id, _, node in graph.tasks.failing_validators:
        count = len(graph.tasks.dag.list_dependencies(node_id))
        message = (
            f"{quote_value(node_id)} validates the output of one node and has {count} dependencies, so it always fails"
        )
        yield Problem(node["operation"], message, "give it one edge, from the node that produces the graph")


@rule("no-writer", "note", dialect="workflow-kit", kinds=["plan"])
def check_no_writer(graph: KitGraph, facts: Facts) -> Iterator[Problem]:
    """Every node of a plan is a reader.

    Such a run can reach `g4`, yet no node may make the change or fix what the review finds.
    """
    if (
        graph.tasks.written_nodes
        and not graph.partial
        and all(node.access == "read" for node in graph.tasks.written_nodes.values())
    ):
        message = "no node may write, so none can make the change or fix what the review finds"
        help = 'give "access": "write" to the node that changes files'
        yield Problem(facts.root["nodes"].at_key(), message, help, node=graph.name)


@rule("approval-node", "note", dialect="workflow-kit", kinds=["plan"])
def check_approval_node(graph: KitGraph) -> Iterator[Problem]:
    """A node appears to represent a human approval, which the agent can pass by itself.

    A node is never a human gate. People approve at the Story's gates: G1 before the run and G4 after it.
    The finding rests on the node's id or the first words of its description.
    """
    for node_id, _, node in graph.tasks.written_nodes.values():
        matches_id = _APPROVAL_ID.fullmatch(node_id)
        if matches_id or _APPROVAL_WORDS.match(node["description"].text or ""):
            message = f"{quote_value(node_id)} appears to be a human approval, but the agent can pass it alone"
            yield Problem(node["id" if matches_id else "description"], message, "remove it, and approve at the gate G4")


@rule("shared-budget", "note", dialect="workflow-kit", kinds=["plan"])
def check_shared_budget(graph: KitGraph) -> Iterator[Problem]:
    """More checks follow a writer than it has retries.

    A node starts at most three times, and a rejection by any check behind it costs one start. The appended
    review and verification can use both retries, so this is a limit to be aware of, not a mistake.
    """
    chain = None if graph.partial or not graph.tasks.dag.is_acyclic else graph.tasks.dag.find_longest_check_chain()
    max_attempts = graph.tasks.runner.max_attempts or 0
    if chain and chain[1] >= max_attempts and all(node.access for node in graph.tasks.written_nodes.values()):
        node_id, check_count = graph.tasks.dag.ids[chain[0]], chain[1]
        yield Problem(
            graph.node[node_id].place,
            f"{check_count:,} checks follow {quote_value(node_id)} in a row; it has only {max_attempts - 1} retries",
            "let checks run in parallel, so that one retry addresses them all",
        )
