"""Renaming a node.

An edit is accepted only if the edited text, read again, gives the same graphs under the renaming, with the same
verdicts and findings. That test also decides which occurrences in prose are references: those without which it fails.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

from graphlint import Finding, Workflow
from graphlint.model import Node
from graphlint.model.event import parse_event, qualify_node
from graphlint.source import Span, Where, quote_value
from graphlint.source.editing import apply_edits

from .document import DocumentAnalysis
from .occurrences import Role, compile_word, find_occurrences, is_code

_VALID_ID = re.compile(r"\w(?:[\w .-]*\w)?")
# Every dialect accepts this id, and no rule gives it a meaning.
_PROBE_ID = "qzprobeqz"
_MAX_PROBES = 100
_ADD_NODE_CALL = re.compile(r"\.add_node\(\s*\Z")

type _Facts = Counter[tuple[Any, ...]]


class RenameError(Exception):
    """The rename is refused. The text is the reason."""


class NodeRenamer:
    """Finds the references to `node` of `workflow`. Offsets are those of `analysis.source`."""

    def __init__(self, analysis: DocumentAnalysis, workflow: Workflow, node: Node) -> None:
        self._analysis, self._workflow, self._node = analysis, workflow, node
        self._graph_index = analysis.workflows.index(workflow)
        self._distances: dict[frozenset[int], int] = {}

    @cached_property
    def references(self) -> Sequence[Span]:
        """The definition and every reference, in order. Raises `RenameError` if they cannot all be found."""
        self._check_node()
        roles = self._classify_occurrences()
        certain = frozenset(offset for offset, role in roles.items() if role is Role.REFERENCE)
        candidates = sorted(offset for offset, role in roles.items() if role in (Role.POSSIBLE, Role.AMBIGUOUS))
        selected = self._select_references(certain, candidates)
        for offset in candidates:
            if roles[offset] is Role.AMBIGUOUS and offset not in selected:
                location = self._analysis.describe_offset(offset)
                raise RenameError(f"the {quote_value(self._node.id)} at {location} may or may not refer to it")
        return [Span(self._analysis.source, offset, offset + len(self._node.id)) for offset in sorted(selected)]

    def verify_name(self, new_id: str) -> None:
        """Raise `RenameError` unless writing `new_id` at each of `references` changes nothing but the id."""
        if not _VALID_ID.fullmatch(new_id):
            raise RenameError(f"invalid id {quote_value(new_id)}; use letters, digits, '_' and '-'")
        if new_id != self._node.id and new_id in self._workflow.graph.node:
            raise RenameError(f"there is a {self._workflow.graph.noun} named {quote_value(new_id)} already")
        # A note may depend on the wording of an id, and `references` has been verified with notes.
        self._raise_difference([span.start for span in self.references], new_id, with_notes=False)

    def format_replacement(self, offset: int, new_id: str) -> str:
        """Return the text that replaces the reference at `offset`. `add_node(function)` gets an explicit id."""
        return f'"{new_id}", {self._node.id}' if offset == self._function_offset else new_id

    @cached_property
    def _function_offset(self) -> int | None:
        """The offset of the function after which the node is named, if it is the first argument of `add_node`."""
        offset = self._locate_id(self._node.place)
        is_argument = offset is not None and _ADD_NODE_CALL.search(self._analysis.source.text, 0, offset)
        return offset if is_argument and is_code(self._analysis.file) else None

    def list_remaining_mentions(self) -> list[int]:
        """Return the offsets of the occurrences of the id that are not references."""
        renamed = {span.start for span in self.references}
        offsets = (match.start() for match in compile_word(self._node.id).finditer(self._analysis.source.text))
        return [offset for offset in offsets if offset not in renamed]

    def _check_node(self) -> None:
        workflow, node_id = self._workflow, self._node.id
        if self._node.implicit:
            raise RenameError("the runtime adds it, so the file does not define its id")
        if workflow.graph.partial:
            raise RenameError("part of the graph cannot be read, and may refer to it")
        if workflow.refusal:
            raise RenameError("the runtime refuses the file, and that error may hide a reference; correct it first")
        if sum(node.id == node_id for node in workflow.nodes) > 1:
            raise RenameError("the id is defined more than once")
        if self._locate_id(self._node.place) is None:
            raise RenameError("its id is computed, or is written in another file")
        settings = workflow.settings
        events = [*settings.costs, *settings.probabilities]
        events += [event for policy in settings.policies for event in policy.events]
        if any(parse_event(event, {node_id, qualify_node(workflow.name, node_id)}) for event in events):
            raise RenameError("a policy, a cost or a probability in the settings names it")

    def _locate_id(self, place: Where) -> int | None:
        """Return the offset of the id, if `place` is in this file and holds it."""
        span = place.span()
        match = compile_word(self._node.id).search(span.text)
        return span.start + match.start() if match and span.source.path == self._analysis.file.path else None

    def _list_literal_offsets(self, workflow: Workflow) -> Iterator[int]:
        """Yield the offsets of the node and edge places of `workflow` that consist of the id."""
        node_id = self._node.id
        places = [node.place for node in workflow.nodes if node.id == node_id]
        places += [edge.place for edge in workflow.edges if node_id in (edge.source, edge.target)]
        for place in places:
            if place.span().text.strip("'\"`") == node_id and (offset := self._locate_id(place)) is not None:
                yield offset

    def _classify_occurrences(self) -> dict[int, Role]:
        analysis = self._analysis
        roles = dict(find_occurrences(analysis.file, analysis.source, self._workflow.dialect, self._node.id))
        # Another graph in the file may have a node with the same id. If the two share a literal, verification fails.
        for workflow in sorted(analysis.workflows, key=lambda workflow: workflow is self._workflow):
            role = Role.REFERENCE if workflow is self._workflow else Role.DATA
            for offset in self._list_literal_offsets(workflow):
                if roles.get(offset, Role.DATA) is not Role.DATA:
                    roles[offset] = role
        if self._function_offset is not None:
            roles[self._function_offset] = Role.REFERENCE
        elif roles.get(self._locate_id(self._node.place) or 0) is Role.DATA:
            raise RenameError("its id is the name of a function or a variable; write the id as a string first")
        return roles

    def _select_references(self, certain: frozenset[int], candidates: Sequence[int]) -> frozenset[int]:
        """Return `certain` and a minimal subset of `candidates` with which the rename passes verification."""
        if self._measure_distance(certain) == 0:
            return certain
        # One difference can hide others, so the search starts from each end in turn.
        for selected in (certain.union(candidates), certain):
            for offset in candidates:
                distance = self._measure_distance(selected)
                if distance and self._measure_distance(selected ^ {offset}) < distance:
                    selected ^= {offset}
            if self._measure_distance(selected) == 0:
                return self._remove_unneeded(selected, sorted(selected - certain))
        closest = min(self._distances, key=self._distances.__getitem__)
        self._raise_difference(closest, _PROBE_ID, with_notes=True)
        raise AssertionError("a positive distance is a difference")

    def _remove_unneeded(self, selected: frozenset[int], offsets: Sequence[int]) -> frozenset[int]:
        """Bisect `offsets`, so that the number of probes grows with the references and not with the prose."""
        if self._measure_distance(selected.difference(offsets)) == 0:
            return selected.difference(offsets)
        if len(offsets) > 1:
            middle = len(offsets) // 2
            selected = self._remove_unneeded(self._remove_unneeded(selected, offsets[:middle]), offsets[middle:])
        return selected

    def _measure_distance(self, offsets: frozenset[int]) -> int:
        """Return the number of differences that renaming the occurrences at `offsets` causes."""
        if offsets not in self._distances:
            if len(self._distances) == _MAX_PROBES:
                raise RenameError(f"its references were not found within the limit of {_MAX_PROBES} checks")
            findings, facts = self._find_differences(offsets, _PROBE_ID, with_notes=True)
            self._distances[offsets] = len(findings) + facts.total()
        return self._distances[offsets]

    def _raise_difference(self, offsets: Collection[int], new_id: str, with_notes: bool) -> None:
        findings, facts = self._find_differences(offsets, new_id, with_notes)
        if findings:
            raise RenameError(f"the edit would cause {str(findings[0]).replace(_PROBE_ID, 'NEW')}")
        if facts:
            description, node_ids, *_ = next(iter(facts))
            subject = " ".join([description, *map(quote_value, node_ids[:1])])
            raise RenameError(f"the edit would change {subject.replace(new_id, self._node.id)}")

    def _find_differences(
        self, offsets: Collection[int], new_id: str, with_notes: bool
    ) -> tuple[list[Finding], _Facts]:
        """Return the findings that the edit adds, and the facts that hold only before it or only after it."""
        before, old_id = self._analysis, self._node.id
        edits = [(offset, offset + len(old_id), self.format_replacement(offset, new_id)) for offset in offsets]
        after = before.analyze_text(apply_edits(before.source.text, edits))
        old_facts = Counter(self._list_facts(before, new_id, {old_id: new_id}))
        new_facts = Counter(self._list_facts(after, new_id, {}))
        old_counts = Counter(map(_get_finding_key, _list_findings(before)))
        added_findings = []
        for finding in _list_findings(after):
            old_counts[_get_finding_key(finding)] -= 1
            if old_counts[_get_finding_key(finding)] < 0 and (with_notes or finding.severity != "note"):
                added_findings.append(finding)
        return added_findings, (old_facts - new_facts) + (new_facts - old_facts)

    def _list_facts(
        self, analysis: DocumentAnalysis, new_id: str, renames: dict[str, str]
    ) -> Iterator[tuple[Any, ...]]:
        """Yield what a rename must preserve. Each fact starts with its description and its node ids."""
        either_id = re.compile(f"{compile_word(self._node.id).pattern}|{compile_word(new_id).pattern}")
        yield "how the file is read", (), analysis.result.detected, tuple(analysis.result.faults)
        for index, workflow in enumerate(analysis.workflows):
            mapping = renames if index == self._graph_index else {}
            for description, node_ids, text, *values in _list_graph_facts(workflow):
                renamed_ids = tuple(mapping.get(node_id or "", node_id) for node_id in node_ids)
                # Labels and conditions may be derived from an id, or may equal one by coincidence.
                yield description, renamed_ids, index, either_id.sub("\0", text), *values


def _list_graph_facts(workflow: Workflow) -> Iterator[tuple[Any, ...]]:
    """Yield tuples of a description, node ids, text that may hold an id, and values that hold none."""
    for position, node in enumerate(workflow.nodes):
        yield "the node", (node.id, node.group), "", position, bool(node.gate), node.implicit, node.model
    for edge in workflow.edges:
        yield "an edge of", (edge.source, edge.target), f"{edge.label} {edge.condition}", edge.kind, edge.taken
    for bound in workflow.bounds:
        yield "a bound of", (bound.node,), f"{bound.label} {bound.counter}", bound.limit
    for call in workflow.graph.calls:
        yield "the call of", (call.node,), "", call.name, call.times
    proof = workflow.own_proof
    yield "the verdict", (), "", workflow.name, proof.verdict, proof.max_steps, proof.max_unattended


def _list_findings(analysis: DocumentAnalysis) -> list[Finding]:
    return [*analysis.result.findings, *analysis.result.baselined]


def _get_finding_key(finding: Finding) -> tuple[Any, ...]:
    """A rename moves no finding to another line."""
    return finding.path, finding.cell, finding.line, finding.rule, finding.severity
