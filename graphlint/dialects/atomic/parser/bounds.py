"""Collecting the bounds of a graph from the text that each reporting agent sees."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain

from graphlint.model import Bound

from ..model import BoundAnalysis, Topology
lazy from ..syntax.bounds import BoundRecognizer, BoundStatement, is_parsable
lazy from ..syntax.cues import Prose, may_state_bound
lazy from ..syntax.overrides import has_limit_word, may_concern_bound, names_loop_limit
lazy from ..syntax.passages import Passage, Sentence
lazy from ..syntax.tokens import EdgeKey

# Every bound is compared with the sentences outside its own task. Past this many, the next is taken to override it.
_MAX_SHARED_CANDIDATES = 200


def analyze_bounds(topology: Topology) -> BoundAnalysis:
    """Apply the bound grammar to `constraints`, and to the task of each phase that has a labelled edge."""
    analysis = BoundAnalysis(topology)
    source_ids = [phase_id for phase_id in topology.phases if topology.routing.labelled[phase_id]]
    if not any(topology.routing.labelled.values()):
        return analysis
    recognizer = BoundRecognizer(topology.routing)
    statements: list[BoundStatement] = []
    qualifiers: dict[EdgeKey, Sentence] = {}
    for phase_id in (None, *source_ids):
        for passage in topology.list_passages(phase_id):
            parsed = _parse_passage(topology, recognizer, passage, phase_id)
            statements += parsed
            if not parsed:
                continue
            analysis.parsed_passages.add(passage)
            for edge in {statement.edge for statement in parsed}:
                for sentence in passage.find_qualifiers():
                    if not sentence.quoted_edges and not recognizer.accounts_for(sentence, edge):
                        qualifiers.setdefault(edge, sentence)
    analysis.overrides = _find_overrides(OverrideFinder(topology, analysis, recognizer), statements, qualifiers)
    analysis.statements = [statement for statement in statements if statement.edge not in analysis.overrides]
    return analysis


def build_bounds(statements: Iterable[BoundStatement]) -> list[Bound]:
    """Return one bound for each edge and counter, with the largest limit that `statements` give it."""
    largest: dict[tuple[EdgeKey, str], BoundStatement] = {}
    for statement in statements:
        key = statement.edge, statement.counter
        if key not in largest or statement.limit > largest[key].limit:
            largest[key] = statement
    return [
        Bound(*edge[:2], counter, statement.limit, statement.count_place, statement.sentence.text)
        for (edge, counter), statement in largest.items()
    ]


def _parse_passage(
    topology: Topology, recognizer: BoundRecognizer, passage: Passage, phase_id: str | None
) -> list[BoundStatement]:
    """Return the bounds that `passage` puts on existing edges. A task bounds only the edges of its own phase."""
    labelled = topology.routing.labelled
    candidates: Collection[EdgeKey] = ()
    if "-->" not in passage.text:
        if not is_parsable(passage) or not may_state_bound(passage):
            return []
        candidates = topology.loop_edges
        if phase_id is not None:
            own_edges = ((phase_id, label, target) for label, target in labelled[phase_id].items())
            candidates = [edge for edge in own_edges if edge in topology.loop_edges]
    statements = []
    for statement in recognizer.parse_passage(passage, candidates, is_constraint=phase_id is None):
        source, label, target = statement.edge
        if labelled.get(source, {}).get(label or "") == target and phase_id in (None, source):
            statements.append(statement)
    return statements


class OverrideFinder:
    """Searches the passages that state no accepted bound for a sentence that may weaken one."""

    def __init__(self, topology: Topology, analysis: BoundAnalysis, recognizer: BoundRecognizer) -> None:
        self._topology, self._analysis, self._recognizer = topology, analysis, recognizer

    def find_override(self, edge: EdgeKey, limit: int) -> Sentence | None:
        """Return the first sentence that may weaken a bound of `limit` on `edge`."""
        loop_candidates = self._loop_candidates.get(self._topology.scc_indices[edge[0]], ())
        for index, sentence in enumerate(chain(self._constraint_candidates, loop_candidates)):
            if index == _MAX_SHARED_CANDIDATES or self._recognizer.may_override(sentence, edge, limit):
                return sentence
        task_candidates = filter(may_concern_bound, self._list_sentences(edge[0]))
        return next((other for other in task_candidates if self._recognizer.may_override(other, edge, limit)), None)

    @cached_property
    def _constraint_candidates(self) -> list[Sentence]:
        return list(filter(may_concern_bound, self._list_sentences(None)))

    @cached_property
    def _loop_candidates(self) -> Mapping[int, Sequence[Sentence]]:
        """For each SCC, the sentences about a loop's limit in the tasks of its phases that have no labelled edge."""
        topology = self._topology
        candidates: dict[int, list[Sentence]] = {
            topology.scc_indices[source]: [] for source, _, _ in topology.loop_edges
        }
        for phase_id, phase in topology.phases.items():
            scc_index = topology.scc_indices[phase_id]
            is_candidate = scc_index in candidates and not topology.routing.labelled[phase_id]
            if is_candidate and has_limit_word(Prose(phase.task.text or "")):
                candidates[scc_index] += filter(names_loop_limit, self._list_sentences(phase_id))
        return candidates

    def _list_sentences(self, phase_id: str | None) -> Iterator[Sentence]:
        return (sentence for passage in self._analysis.list_unparsed(phase_id) for sentence in passage.sentences)


def _find_overrides(
    finder: OverrideFinder, statements: Sequence[BoundStatement], qualifiers: Mapping[EdgeKey, Sentence]
) -> dict[EdgeKey, tuple[BoundStatement, Sentence]]:
    """Return, for each edge whose bound other text may weaken, that bound and the first such sentence."""
    settled_edges = {statement.edge for statement in statements if statement.has_precedence}
    largest = {statement.edge: statement for statement in sorted(statements, key=lambda statement: statement.limit)}
    overrides = {}
    for edge, statement in largest.items():
        if edge not in settled_edges and (
            sentence := qualifiers.get(edge) or finder.find_override(edge, statement.limit)
        ):
            overrides[edge] = statement, sentence
    return overrides
