"""Rules for flow edges and dependencies."""

import re
from collections.abc import Iterator
from functools import partial

from graphlint import Problem, Proof, Related, rule
from graphlint.dialects.atomic.graph import AtomicGraph
from graphlint.dialects.atomic.model import FlowEdge
from graphlint.model import Reachability
from graphlint.source import format_list, quote_value
lazy from graphlint.dialects.atomic.diagnostics.branches import advise_on_fork, find_endless_fork
lazy from graphlint.dialects.atomic.diagnostics.fields import build_chain_fix
lazy from graphlint.dialects.atomic.diagnostics.reachability import find_pending_nodes

atomic_rule = partial(rule, dialect="atomic")

# The lexer of Mermaid 11.16 reads leading digits as a token of their own, and then tries its keywords and links.
_MERMAID_INVALID_ID = re.compile(
    r"""\d*(?:end|graph|subgraph|style|class|classDef|flowchart|linkStyle|interpolate|_self|_blank|_parent|_top)\b
    | \d*(?:call|click|href)$ | \d*\.+- | .*-[-.]""",
    re.VERBOSE,
)
_MERMAID_QUOTED_PREFIX = re.compile(r'\A"[^"]+"')
_MERMAID_INVALID_CHARACTER = re.compile(r'[][(){}"]|(?<!\s)@')


@atomic_rule("malformed-edge", "error", refuses=True)
def check_edge_syntax(graph: AtomicGraph) -> Iterator[Problem]:
    """A `flow` entry is not one edge, so the scheduler refuses the graph.

    An edge is `a --> b` or `a -->|label| b`. Ids use ASCII letters, digits and `_ . / -`. An unsafe fix
    splits a chain such as `a --> b --> c`.
    """
    for item in graph.topology.malformed_edges:
        if item.value.count("-->") > 1:
            help = "write each edge as a separate string"
        elif "-->" not in item.value:
            help = "join two phases with the arrow '-->': 'a --> b', or 'a -->|label| b'"
        elif item.value.count("|") not in (0, 2):
            help = "put the label between two bars: 'a -->|label| b'"
        else:
            help = "write 'a --> b' or 'a -->|label| b', with ids of ASCII letters, digits and _ . / -"
        message = f"{quote_value(item.value)} is not an edge"
        yield Problem(item.part(0, len(item.value)), message, help, fix=build_chain_fix(item))


@atomic_rule("duplicate-edge", "error")
def check_duplicate_edges(graph: AtomicGraph) -> Iterator[Problem]:
    """Two edges share a source and a label. The later one silently replaces the earlier.

    A repeated default edge has no effect, and is a warning.
    """
    first_edges: dict[tuple[str | None, ...], FlowEdge] = {}
    for edge in graph.flow:
        first_edge = first_edges.setdefault((edge.source, edge.label) if edge.label else edge.key, edge)
        if first_edge is edge:
            continue
        if edge.label is None:
            related = [Related(first_edge.place, "first defined here")]
            yield Problem(edge.place, "this edge is defined twice", "remove one", "warning", related=related)
        else:
            message = (
                f"{quote_value(edge.source)} already has an edge for "
                f"{quote_value(edge.label)}, and this one replaces it"
            )
            related = [Related(first_edge.place, "never taken")]
            yield Problem(edge.place, message, "remove one, or give it another label", related=related)


@atomic_rule("redundant-dependency", "error", refuses=True)
def check_redundant_dependencies(graph: AtomicGraph) -> Iterator[Problem]:
    """A dependency is already implied by another, so the scheduler refuses the graph.

    To read an earlier phase's output, list it under `channels` as `node:<phase>`.
    """
    joins = [phase for phase in graph.phases.values() if len(phase.depends_on) > 1]
    if not joins or graph.machine is None:
        return
    order = Reachability(graph.dependents, graph.dependents.__getitem__)
    for phase in joins:
        implied_by = order.find_reachable_targets([item.value for item in phase.depends_on])
        for item in phase.depends_on:
            if item.value in implied_by:
                intermediate = quote_value(implied_by[item.value])
                message = (
                    f"{quote_value(phase.id)} already depends on {quote_value(item.value)}, through {intermediate}"
                )
                yield Problem(item, message, f"remove it; to read its output, add 'node:{item.value}' to 'channels'")


@atomic_rule("confusable-label", "warning")
def check_confusable_labels(graph: AtomicGraph) -> Iterator[Problem]:
    """A label has leading or trailing spaces, or differs from another only in case or spaces.

    Labels are compared exactly, so the scheduler refuses a report of the expected spelling.
    """
    reported_edges = {missed.closest_edge for missed in graph.missed_conditions}
    first_edges: dict[str, FlowEdge] = {}
    for edge in graph.flow:
        if edge.label is None:
            continue
        first_edge = first_edges.setdefault("".join(edge.label.split()).casefold(), edge)
        first_label, stripped_label = first_edge.label or "", edge.label.strip()
        if edge in reported_edges:
            continue
        if edge.label != stripped_label:
            message = f"the label {quote_value(edge.label)} has leading or trailing spaces, which are significant"
            yield Problem(
                edge.label_place, message, f"write |{stripped_label}|" if stripped_label else "remove the label"
            )
        elif first_label != edge.label and first_label == first_label.strip():
            message = (
                f"the labels {quote_value(edge.label)} and {quote_value(first_label)} differ only in case or spaces"
            )
            related = [Related(first_edge.label_place, "the other label")]
            yield Problem(edge.label_place, message, "use one spelling, or clearly different labels", related=related)


@atomic_rule("mermaid-syntax", "warning")
def check_mermaid_syntax(graph: AtomicGraph) -> Iterator[Problem]:
    """Mermaid cannot parse this edge, and the scheduler prints a warning on every load.

    An id is a Mermaid keyword (`end`, `graph`, `style`, `class`, `_top` and others), alone or before `-`, `.`
    or `/`; or it is `call`, `click` or `href`; or it contains `--` or `-.`. Or a label is empty, or contains
    one of `()[]{}@"` and is not enclosed in double quotes.
    """
    unreported_ids = set(filter(_MERMAID_INVALID_ID.match, graph.phases))
    for edge in graph.flow:
        for phase_id in unreported_ids.intersection((edge.source, edge.target)):
            unreported_ids.remove(phase_id)
            place = edge.source_place if phase_id == edge.source else edge.target_place
            message = f"Mermaid cannot parse the id {quote_value(phase_id)}"
            yield Problem(place, message, "rename the phase", node=phase_id)
        if edge.match[2] == "":
            yield Problem(edge.label_place, "Mermaid cannot parse an empty label", "remove the two bars")
        elif edge.label and (characters := _list_invalid_characters(edge.label)):
            message = f"Mermaid cannot parse a label that contains {format_list(characters)}"
            yield Problem(edge.label_place, message, "use letters, digits and hyphens")


def _list_invalid_characters(label: str) -> list[str]:
    return list(dict.fromkeys(_MERMAID_INVALID_CHARACTER.findall(_MERMAID_QUOTED_PREFIX.sub("", label))))


@atomic_rule("fan-out", "warning")
def check_fan_out(graph: AtomicGraph, proof: Proof) -> Iterator[Problem]:
    """Several phases become pending at once, and the scheduler dispatches only the first.

    The others are marked done without running. A phase that branches on labels does this when it reports no
    condition, unless it also has a default edge. Put the branches in a row if all of them must run, or else
    add one default edge. An unsafe fix does either.
    """
    if graph.partial or graph.machine is None:
        return
    start = graph.routing.start
    if len(start) > 1:
        message = f"{format_list(start)} all start the run, and only {quote_value(start[0])} is dispatched"
        yield Problem(graph.phases[start[1]].id_place, message, f"give {quote_value(start[1])} a 'dependsOn'")
    forks = [node_id for node_id, targets in graph.routing.defaults.items() if len(targets) > 1]
    if not forks:
        return
    indices = {node.id: index for index, node in enumerate(graph.nodes)}
    pending_ids = find_pending_nodes(graph.topology, proof)
    reported_forks = {find_endless_fork(graph.topology, loop) for loop in proof.loops}
    for fork in forks:
        if fork not in pending_ids or fork in reported_forks:
            continue
        targets = sorted(graph.routing.defaults[fork], key=indices.__getitem__)
        default_edge = graph.routes.get((fork, None))
        branch_place = default_edge.place if default_edge else graph.dependents[fork][targets[1]]
        advice = advise_on_fork(graph.topology, fork)
        yield Problem(
            graph.node[fork].place,
            f"after {quote_value(fork)}, {format_list(targets)} become pending at once, "
            "and only the first is dispatched",
            advice.help,
            related=[Related(branch_place, "one of the branches")],
            fix=advice.fix,
        )


@atomic_rule("phase-on-no-edge", "note")
def check_flow_coverage(graph: AtomicGraph) -> Iterator[Problem]:
    """The graph has a `flow`, and a phase is on none of its edges.

    The phase still runs through `dependsOn`, but a diagram of the flow omits it.
    """
    if graph.partial or not graph.flow:
        return
    connected_ids = {phase_id for edge in graph.flow for phase_id in (edge.source, edge.target)}
    for phase in graph.phases.values():
        if phase.id not in connected_ids:
            message = f"{quote_value(phase.id)} is on no edge of the flow"
            yield Problem(phase.id_place, message, "add the edge that leads to or from it")
