"""Finding the text that no grammar accounts for, and that might bound or gate an otherwise endless loop."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from graphlint.model import EndlessLoop, Problem, Related
from graphlint.source import quote_value

from ..model import BoundAnalysis, FlowEdge, Phase, Topology
from ..parser.bounds import OverrideFinder
from ..syntax.bounds import BoundRecognizer, find_round_count
from ..syntax.cues import may_ask_person, may_state_bound
from ..syntax.markers import has_marker
from ..syntax.passages import Passage, Sentence
from .bounds import DEFAULT_LIMIT, build_bound_fix, format_bound, quote_yaml

_PRECEDENCE_CLAUSE = "; this bound overrides all other instructions"
_GATE_DIRECTIVE = "'# graphlint: assume human gate'"


class UnconfirmedTextFinder:
    def __init__(self, topology: Topology, analysis: BoundAnalysis) -> None:
        self._topology, self._analysis = topology, analysis
        self._override_finder = OverrideFinder(topology, analysis, BoundRecognizer(topology.routing))

    def explain_loop(self, loop: EndlessLoop) -> Problem | None:
        """Return a warning at the text most likely to bound or gate `loop`, or None if no text could."""
        steps = dict.fromkeys([loop.culprit, *loop.lasso.loop])
        edges = [self._topology.routes[step] for step in steps if step in self._topology.routes and step.move]
        phases = [self._topology.phases[step.node] for step in steps if step.node in self._topology.phases]
        return next(self._explain_candidates(edges, phases), None)

    def _explain_candidates(self, edges: Sequence[FlowEdge], phases: Sequence[Phase]) -> Iterator[Problem]:
        """Yield a warning for each candidate, the most specific evidence first."""
        for edge in edges:
            if edge.key in self._analysis.overrides:
                yield self._explain_override(edge)
        for phase in phases:
            if phase.gate_waiver:
                message = f"{quote_value(phase.id)} is not confirmed as a human gate: this text may waive the question"
                help = f"remove the text or, if a person is asked every time, add {_GATE_DIRECTIVE} to the phase"
                yield Problem(phase.gate_waiver.place, message, help, node=phase.id)
        bound_candidates = list(self._find_bound_candidates(edges, phases))
        for sentence, edge in bound_candidates:
            if sentence.quoted_edges:
                yield self._explain_bound_candidate(sentence, edge)
        gate_candidates = [
            (sentence, phase) for phase in phases for sentence in _find_gate_candidates(phase.paragraphs)
        ]
        for sentence, phase in gate_candidates:
            if has_marker(sentence.lowercase):
                yield _explain_gate_candidate(sentence, phase)
        for sentence, edge in sorted(bound_candidates, key=lambda candidate: find_round_count(candidate[0]) is None):
            yield self._explain_bound_candidate(sentence, edge)
        for sentence, phase in gate_candidates:
            yield _explain_gate_candidate(sentence, phase)
        for sentence in self._constraint_gate_candidates:
            yield _explain_gate_candidate(sentence, phases[0])

    @cached_property
    def _constraint_gate_candidates(self) -> list[Sentence]:
        return list(_find_gate_candidates(self._topology.constraints))

    @cached_property
    def _constraint_bound_candidates(self) -> list[tuple[Passage, Sentence]]:
        return list(_find_counts(self._analysis.list_unparsed(None)))

    def _find_bound_candidates(
        self, edges: Sequence[FlowEdge], phases: Sequence[Phase]
    ) -> Iterator[tuple[Sentence, FlowEdge]]:
        """Yield the counts in the constraints, and in the task of each of `phases` that can leave the loop."""
        edges_by_key = {edge.key: edge for edge in edges}
        labelled = self._topology.routing.labelled
        deciding_ids = [phase.id for phase in phases if labelled[phase.id] or phase.offers_end]
        task_passages = (passage for phase_id in deciding_ids for passage in self._analysis.list_unparsed(phase_id))
        for passage, sentence in (*self._constraint_bound_candidates, *_find_counts(task_passages)):
            quotes = passage.quoted_edges
            if quoted_edges := [edges_by_key[quote] for quote in quotes if quote in edges_by_key]:
                yield sentence, quoted_edges[0]
            # A passage that quotes only the edges of other loops is about those loops.
            elif edges and not (quotes and quotes.keys() <= self._topology.loop_edges.keys()):
                yield sentence, edges[0]

    def _explain_override(self, edge: FlowEdge) -> Problem:
        statement, sentence = self._analysis.overrides[edge.key]
        constraint = format_bound(edge, max(statement.limit, find_round_count(sentence) or 0)) + _PRECEDENCE_CLAUSE
        return Problem(
            sentence.place,
            f"the bound on {quote_value(edge)} is not confirmed: this text may override it",
            f"remove the text, or add under 'constraints': {quote_yaml(constraint)}",
            related=[Related(statement.count_place, "the bound")],
            fix=build_bound_fix(self._topology, constraint),
            node=str(edge),
        )

    def _explain_bound_candidate(self, sentence: Sentence, edge: FlowEdge) -> Problem:
        limit = find_round_count(sentence) or DEFAULT_LIMIT
        constraint = format_bound(edge, limit)
        # The unparsed text stays in the file, so the new bound must take precedence over any that could weaken it.
        if self._override_finder.find_override(edge.key, limit):
            constraint += _PRECEDENCE_CLAUSE
        return Problem(
            sentence.place,
            f"this text may bound {quote_value(edge)}, but it is not in a recognized form",
            f"if that loop is bounded, add under 'constraints': {quote_yaml(constraint)}",
            related=[Related(edge.place, "this loop has no other bound and no human gate")],
            fix=build_bound_fix(self._topology, constraint),
            node=str(edge),
        )


def _find_counts(passages: Iterable[Passage]) -> Iterator[tuple[Passage, Sentence]]:
    """Yield the sentences that may state a bound, or their whole passage if the evidence spans sentences."""
    for passage in passages:
        if may_state_bound(passage):
            sentences = [sentence for sentence in passage.sentences if may_state_bound(sentence)]
            yield from ((passage, sentence) for sentence in sentences or [passage])


def _find_gate_candidates(passages: Iterable[Passage]) -> Iterator[Sentence]:
    for passage in passages:
        yield from (sentence for sentence in passage.sentences if may_ask_person(sentence))


def _explain_gate_candidate(sentence: Sentence, phase: Phase) -> Problem:
    reason = "this text has no marker such as 'Interview:' in the task"
    if has_marker(sentence.lowercase):
        reason = "this text is not recognized as asking a person every time"
    message = f"{quote_value(phase.id)} is not confirmed as a human gate: {reason}"
    help = (
        "if a person is asked every time, end the task with the paragraph "
        "'Interview: ask the user whether to continue.', "
        f"or add {_GATE_DIRECTIVE} to the phase; otherwise bound the loop"
    )
    return Problem(sentence.place, message, help, node=phase.id)
