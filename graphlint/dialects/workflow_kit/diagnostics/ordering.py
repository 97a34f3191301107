"""Orderings that an author intended and the runner does not enforce."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from graphlint.model import find_reachable
from graphlint.model.bit_masks import iterate_descending
from graphlint.source import Place, find_closest_match

from ..model.dag import Dag
from ..model.task_graph import TaskGraph, read_id

_PREDECESSOR_KEYS = (
    *("dependson", "depends", "dependencies", "dependency", "deps", "needs", "after", "requires"),
    *("prerequisites", "blockedby", "waitfor", "waitsfor", "predecessors", "parents", "upstream"),
)
_SUCCESSOR_KEYS = ("next", "then", "before", "blocks", "successors", "dependents", "downstream")
_EDGE_LIST_KEYS = ("links", "dependencies", "deps", "dependson", "connections", "transitions", "arcs", "flow")
_MAX_WRITERS_PER_NODE = 6


def normalize_key(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "")


class IgnoredOrder(NamedTuple):
    """A key that holds dependencies which the runner does not read."""

    place: Place
    edges: list[tuple[str, str]] | None  # None if they cannot be parsed
    is_typo: bool = False  # the key is a misspelling of `edges`


def find_ignored_orders(tasks: TaskGraph, root: Place) -> Iterator[IgnoredOrder]:
    """Yield the ignored dependency keys of the document `root` and of its nodes."""
    nodes = tasks.written_nodes
    for key, value in root.entries():
        is_typo = key != "edges" and find_closest_match(key, ["edges"], 0.8) is not None
        if value.value and (is_typo or normalize_key(key) in _EDGE_LIST_KEYS):
            edges = _parse_edges(value)
            is_known = [node_id in nodes for edge in edges for node_id in edge]
            if is_typo or any(is_known) or not tasks.written_edges:
                yield IgnoredOrder(value, edges if edges and all(is_known) else None, is_typo)
    for node in nodes.values():
        for key, value in node.place.entries():
            # Such a key can list other things, as `requires` can list tools, so only node ids count.
            normalized_key = normalize_key(key)
            if normalized_key in _PREDECESSOR_KEYS:
                edges = [(other_id, node.id) for other_id in _list_ids(value) if other_id in nodes]
            elif normalized_key in _SUCCESSOR_KEYS:
                edges = [(node.id, other_id) for other_id in _list_ids(value) if other_id in nodes]
            else:
                continue
            if edges or (normalized_key == "dependson" and value.value):
                yield IgnoredOrder(value, edges or None)


def _list_ids(place: Place) -> list[str]:
    return [node_id for item in (place, *place) if (node_id := read_id(item) or read_id(item["id"]))]


def _parse_edges(place: Place) -> list[tuple[str, str]]:
    """Parse a list of pairs or of edge objects, or a mapping from each node to its dependencies."""
    edges = [(source, target) for target, sources in place.entries() for source in _list_ids(sources)]
    for item in place:
        for sources, targets in ((item["from"], item["to"]), (item["source"], item["target"]), (item[0], item[1])):
            edges += [(source, target) for source in _list_ids(sources) for target in _list_ids(targets)]
    return edges


def build_intended_dag(tasks: TaskGraph, root: Place) -> Dag | None:
    """Return the graph including its ignored dependencies, so that each is reported once. None if it is unknown."""
    orders = list(find_ignored_orders(tasks, root))
    if tasks.is_partial or any(order.edges is None for order in orders):
        return None
    dag = tasks.build_dag([edge for order in orders for edge in order.edges or ()]) if orders else tasks.dag
    return dag if dag.is_acyclic else None


def find_unordered_pairs(dag: Dag, subjects: set[int], writers: set[int]) -> dict[int, list[int]]:
    """Return those of `subjects` that have no path to or from one of `writers`, each with some such writers.

    Nodes are visited in topological order, so an earlier node is unordered exactly if it is not an ancestor. A
    reported pair then counts as ordered, so that one missing edge gives one pair. All masks are over ranks.
    """
    pairs: dict[int, list[int]] = {}
    ancestors_by_rank: list[int] = []  # each includes the node itself
    earlier_writers = earlier_subjects = 0
    for rank, node in enumerate(dag.order):
        ancestors = 1 << rank
        for predecessor in dag.predecessors[node]:
            ancestors |= ancestors_by_rank[dag.ranks[predecessor]]
        if node in subjects:
            for other_rank in islice(iterate_descending(earlier_writers & ~ancestors), _MAX_WRITERS_PER_NODE):
                if not ancestors >> other_rank & 1:
                    pairs.setdefault(node, []).append(dag.order[other_rank])
                    ancestors |= ancestors_by_rank[other_rank]
            ancestors |= earlier_writers
        elif node in writers:
            for other_rank in iterate_descending(earlier_subjects & ~ancestors):
                if not ancestors >> other_rank & 1:
                    pairs[dag.order[other_rank]] = [node]
                    ancestors |= ancestors_by_rank[other_rank]
                earlier_subjects ^= 1 << other_rank
        ancestors_by_rank.append(ancestors)
        if node in writers:
            earlier_writers |= 1 << rank
        elif node in subjects and node not in pairs:
            earlier_subjects |= 1 << rank
    return pairs


def find_last_unordered(dag: Dag, node: int, writers: set[int]) -> list[int]:
    """Return the fewest of `writers` that `node` must follow in order to be ordered with all of them."""
    get_predecessors = dag.predecessors.__getitem__
    unordered = writers.difference(
        find_reachable([node], get_predecessors), find_reachable([node], dag.successors.__getitem__)
    )
    implied = find_reachable(
        [earlier for writer in unordered for earlier in dag.predecessors[writer]], get_predecessors
    )
    return sorted(unordered.difference(implied))
