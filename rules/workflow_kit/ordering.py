"""Readers and writers that run in an order that no edge enforces."""

from collections.abc import Iterator
from itertools import islice

from graphlint import Problem, Related, rule
from graphlint.dialects.workflow_kit.diagnostics import build_intended_dag, find_last_unordered, find_unordered_pairs
from graphlint.dialects.workflow_kit.graph import KitGraph
from graphlint.dialects.workflow_kit.model import Facts
from graphlint.source import format_count, format_list, quote_value

# Computing the minimal edit traverses the whole graph, so later findings name only the nearest writers.
_MAX_MINIMAL_EDITS = 20


def _select_nodes(graph: KitGraph, access: str) -> set[int]:
    return {
        graph.tasks.dag.indices[node_id] for node_id, node in graph.tasks.written_nodes.items() if node.access == access
    }


def _build_writer_notes(graph: KitGraph, node_ids: list[str]) -> list[Related]:
    return [Related(graph.node[node_id].place, "this node writes") for node_id in node_ids]


@rule("unordered-reader", "warning", dialect="workflow-kit", kinds=["plan", "graph"])
def check_unordered_reader(graph: KitGraph, facts: Facts) -> Iterator[Problem]:
    """No path joins a reader and a writer, so their position in the array decides which runs first.

    A check that is listed first passes before the code exists. One that is listed later keeps its pass when
    the writer is reset and changes the code again.
    """
    dag, all_writers = build_intended_dag(graph.tasks, facts.root), _select_nodes(graph, "write")
    if dag is None:
        return
    for index, (node, nearest_writers) in enumerate(
        find_unordered_pairs(dag, _select_nodes(graph, "read"), all_writers).items()
    ):
        last_writers = find_last_unordered(dag, node, all_writers) if index < _MAX_MINIMAL_EDITS else nearest_writers
        reader, writers = dag.ids[node], [dag.ids[writer] for writer in last_writers]
        if any(dag.ranks[node] < dag.ranks[writer] for writer in last_writers):
            effect = "it can pass before that work exists"
        else:
            effect = "it stays completed when that work is redone"
        yield Problem(
            graph.node[reader].place,
            f"no path joins the reader {quote_value(reader)} and {format_list(writers)}, so {effect}",
            f"add an edge from {format_list(writers)} to {quote_value(reader)} "
            "if it checks that work; if not, put it before",
            related=_build_writer_notes(graph, writers[:3]),
        )


@rule("unordered-writers", "note", dialect="workflow-kit", kinds=["plan", "graph"])
def check_unordered_writers(graph: KitGraph, facts: Facts) -> Iterator[Problem]:
    """No path joins two writers.

    They never run at once, but their order can change after a failure, and redoing one does not redo the
    other. That is right only if they are independent. The first such pair is shown, and the rest are counted.
    """
    dag, writers = build_intended_dag(graph.tasks, facts.root), _select_nodes(graph, "write")
    pairs = find_unordered_pairs(dag, writers, writers) if dag else {}
    for node, others in islice(pairs.items(), 1):
        writer, other = graph.tasks.dag.ids[node], graph.tasks.dag.ids[others[0]]
        suffix = f"; the same applies to {format_count(len(pairs) - 1, 'later writer')}" if len(pairs) > 1 else ""
        message = (
            f"no path joins the writers {format_list([other, writer])}, so redoing one does not redo the other{suffix}"
        )
        help = f"if {quote_value(writer)} builds on {quote_value(other)}, add an edge between them"
        yield Problem(graph.node[writer].place, message, help, related=_build_writer_notes(graph, [other]))


@rule("stale-reader", "note", dialect="workflow-kit", kinds=["plan"])
def check_stale_reader(graph: KitGraph, facts: Facts) -> Iterator[Problem]:
    """A reader runs before a writer, which version 5 of the kit cannot finish.

    There a reader stores a snapshot of the project. The writer's first edit makes it stale, and then the
    writer cannot pass. Version 4 has no snapshots, so this is a warning only in a project that has
    `.ai-workflow/verification.json`.
    """
    dag, readers, writers = graph.tasks.dag, _select_nodes(graph, "read"), _select_nodes(graph, "write")
    next_writers: dict[int, int] = {}
    for node in reversed(dag.order):
        for successor in dag.successors[node]:
            if successor in writers or successor in next_writers:
                next_writers[node] = successor if successor in writers else next_writers[successor]
    for node in sorted(readers & next_writers.keys()):
        reader, writer = dag.ids[node], dag.ids[next_writers[node]]
        yield Problem(
            graph.node[reader].place,
            f"from version 5 of the kit, an edit by {quote_value(writer)} "
            f"makes the earlier reader {quote_value(reader)} stale",
            f'give {quote_value(reader)} "access": "write", or move it after the last writer',
            level="warning" if facts.project.has_profile else None,
            related=[Related(graph.node[writer].place, "this node writes later")],
        )
