"""Rules for the conditions that phases report, and for the text that bounds or gates their loops."""

from collections.abc import Iterator
from functools import partial

from graphlint import Problem, Proof, Related, rule
from graphlint.dialects.atomic.diagnostics.bounds import find_bound_quotes
from graphlint.dialects.atomic.graph import AtomicGraph
from graphlint.model import Edge
from graphlint.source import find_closest_match, quote_value

atomic_rule = partial(rule, dialect="atomic")

_MAX_SUGGESTIONS = 20


@atomic_rule("missed-condition", "error")
def check_missed_conditions(graph: AtomicGraph) -> Iterator[Problem]:
    """A phase is told to report a condition that it has no edge for, so the scheduler refuses the report.

    The conditions come from a router's `questions`, from a list such as `(pass | fail)` in the task that is
    called a condition or contains one of the phase's labels, from "report 'x'" in a sentence about a
    condition or an edge, and from a `vocabulary: a | b` constraint. A value needs no edge if the same text
    says that it takes the default edge.
    """
    for phase_id, value, places, closest_edge in graph.missed_conditions:
        subject = f"{quote_value(phase_id)} is told to report" if phase_id else "the vocabulary contains"
        message = f"{subject} {quote_value(value)}, which has no edge, so the scheduler refuses that report"
        help = f"add the edge '{phase_id or '<phase>'} -->|{value}| <target>', or remove the value"
        place, related = places[0], [Related(other_place, "also here") for other_place in places[1:4]]
        if closest_edge and (closest_edge.label or "").strip() == value:
            place, help = closest_edge.label_place, f"write |{value}|"
            related = [Related(places[0], "reported without the spaces")]
        elif closest_edge:
            help = f"did you mean {quote_value(closest_edge.label)}? Labels are compared exactly"
            related.insert(0, Related(closest_edge.label_place, "the closest label"))
        yield Problem(place, message, help, related=related, node=f"{phase_id} {value}")


@atomic_rule("unmentioned-label", "note")
def check_label_mentions(graph: AtomicGraph) -> Iterator[Problem]:
    """A phase's own text never mentions one of its labels, so its agent may not know to report it.

    A label that a bound names as the exit of its loop counts as mentioned.
    """
    misspelt_edges = {missed.closest_edge for missed in graph.missed_conditions}
    bound_texts: dict[str, str] = {}
    for bound in graph.bounds:
        bound_texts[bound.node] = bound_texts.get(bound.node, "") + bound.words.replace(f"|{bound.label}|", "")
    for (source, label), edge in graph.routes.items():
        if label is None or source not in graph.phases or edge in misspelt_edges:
            continue
        phase = graph.phases[source]
        questions = [question[key] for question in phase.arguments["questions"] for key in ("prompt", "condition")]
        texts = [phase.lowercase_task, *((place.text or "").lower() for place in questions)]
        is_in_prompt = any(label.strip().lower() in text for text in texts)
        if not is_in_prompt and f"report {label}" not in bound_texts.get(source, "").replace("'", ""):
            message = f"the text of {quote_value(source)} never mentions {quote_value(label)}"
            yield Problem(edge.label_place, message, "say in its task when to report it")


@atomic_rule("stale-bound", "warning")
def check_bound_edges(graph: AtomicGraph) -> Iterator[Problem]:
    """A bound quotes an edge that does not exist, so it limits nothing."""
    if graph.partial or graph.topology.has_misspelt_key("flow"):
        return
    flow_keys = {edge.key for edge in graph.flow}
    stale_quotes = [(key, place) for _, key, place in find_bound_quotes(graph.topology) if key not in flow_keys]
    for index, ((source, label, target), place) in enumerate(stale_quotes):
        is_prose = source not in graph.node and target not in graph.node
        if label is None and (is_prose or target in graph.routing.defaults.get(source, ())):
            continue
        text = str(Edge(source, target, place, label))
        help = "quote an edge of the flow, or remove the sentence"
        if index < _MAX_SUGGESTIONS and (
            closest := find_closest_match(text, [str(edge) for edge in graph.flow if edge.label], 0.7)
        ):
            help = f"did you mean {quote_value(closest)}?"
        yield Problem(place, f"this bound quotes {quote_value(text)}, which is not in the flow", help)


@atomic_rule("conflicting-bounds", "warning")
def check_bound_conflicts(graph: AtomicGraph) -> Iterator[Problem]:
    """Two sentences give different counts for one edge. The proof uses the larger."""
    bounds = {(bound.node, bound.label, bound.counter): bound for bound in graph.bounds}
    for statement in graph.bound_analysis.statements:
        source, label, _ = statement.edge
        bound, edge = bounds[source, label, statement.counter], graph.routes[source, label]
        if statement.limit < bound.limit and not graph.bound_analysis.has_precedence(statement.edge):
            yield Problem(
                statement.count_place,
                f"{quote_value(edge)} is bounded by both {statement.limit:,} and {bound.limit:,} rounds",
                "give the same count in both sentences, or keep only one",
                related=[Related(bound.place, "the proof uses this count")],
                node=str(edge),
            )


@atomic_rule("uncounted-bound", "note")
def check_gated_bounds(graph: AtomicGraph, proof: Proof) -> Iterator[Problem]:
    """A bound on a loop with a human gate has no recognized count, so only the person ends the loop."""
    if proof.verdict != "gated":
        return
    skipped_keys = {statement.edge for statement in graph.bound_analysis.statements}
    for passage, key, _ in find_bound_quotes(graph.topology):
        if key not in skipped_keys and (edge := graph.topology.loop_edges.get(key)):
            skipped_keys.add(key)
            message = f"only a person ends the loop of {quote_value(edge)}: this text has no recognized count"
            help = f"to get a worst case, add 'loop bound: {edge} at most 3 rounds'"
            yield Problem(passage.place, message, help, node=str(edge))


@atomic_rule("broken-interaction-promise", "error")
def check_interaction_setting(graph: AtomicGraph) -> Iterator[Problem]:
    """The graph declares `interaction: none`, and a phase is a human gate.

    A caller that relies on the declaration runs the graph unattended, and the run then blocks at the gate.
    """
    interaction = graph.top["interaction"]
    if interaction.text != "none":
        return
    for phase in graph.phases.values():
        if phase.gate:
            help = "remove the question, or write 'interaction: enabled'"
            related = [Related(interaction, "declares that the graph has no human gate")]
            yield Problem(phase.gate.place, phase.gate.message, help, related=related)
