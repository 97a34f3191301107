"""Unknown references, duplicate ids and dependency cycles."""

from collections import defaultdict
from collections.abc import Iterator

from graphlint import Graph, Problem, Related, Scope, rule
from graphlint.model import Edge, find_shortest_path
from graphlint.source import Where, format_list, quote_value, suggest_name

# Looking for a near miss is slow, and past this many the cause is not a typo.
_MAX_SUGGESTIONS = 50


def _append_effect(message: str, effect: str) -> str:
    return f"{message}, {effect}" if effect else message


@rule("unknown-reference", "error", refuses=True)
def check_references(scope: Scope) -> Iterator[Problem]:
    """A name points at something that does not exist.

    An edge, a dependency or a channel names a node that is not declared, or a node calls a graph that
    cannot be found. Some runtimes refuse the file, and others drop the reference silently.
    """
    for index, (name, place, known, what, consequence, related) in enumerate(scope.references):
        help = f"name {format_list(known, 'or')}" if 0 < len(known) <= 6 else f"correct the name, or add the {what}"
        help = consequence.help or help
        if index < _MAX_SUGGESTIONS:
            help = suggest_name(name, known, help)
        message = _append_effect(f"unknown {what} {quote_value(name)}", consequence.effect)
        yield Problem(place, message, help, consequence.level, consequence.refused, related)


@rule("duplicate-id", "error", refuses=True)
def check_duplicate_ids(scope: Scope) -> Iterator[Problem]:
    """Two things have the same name, so a reference to it cannot mean both."""
    for what, names, consequence in scope.declarations:
        first: dict[str, Where] = {}
        for name, place in names:
            if name in first:
                yield Problem(
                    place,
                    _append_effect(f"duplicate {what} {quote_value(name)}", consequence.effect),
                    "rename one of them, or remove it",
                    consequence.level,
                    consequence.refused,
                    [Related(first[name], "first used here")],
                    node=name,
                )
            first.setdefault(name, place)


@rule("dependency-cycle", "error", refuses=True)
def check_dependency_cycles(graph: Graph) -> Iterator[Problem]:
    """Nodes wait for each other, or one waits for itself, so none of them can start.

    A dependency orders work and cannot express rework. Remove the one that points backwards.
    """
    if not graph.dependency_cycles:
        return
    edges: defaultdict[str, dict[str, Edge]] = defaultdict(dict)
    for edge in graph.edges:
        if edge.kind == "dependency":
            edges[edge.source].setdefault(edge.target, edge)
    position = {node.id: index for index, node in enumerate(graph.nodes)}
    for component in graph.dependency_cycles:
        members = set(component)
        first = min(component, key=lambda node: position.get(node, 0))
        cycle = find_shortest_path(first, first, lambda node: (t for t in edges[node] if t in members)) or []  # noqa: B023
        names = [quote_value(node) for node in cycle]
        if len(names) > 10:
            names[5:-4] = ["..."]
        message = f"{names[0]} depends on itself" if len(cycle) == 2 else f"a dependency cycle: {' > '.join(names)}"
        related = [Related(edges[cycle[0]][cycle[1]].place, "the cycle starts here")] if len(cycle) > 2 else []
        closing = edges[cycle[-2]][first]
        yield Problem(
            closing.place,
            message,
            "remove this dependency, or another of the cycle",
            related=related,
            node=first,
        )
