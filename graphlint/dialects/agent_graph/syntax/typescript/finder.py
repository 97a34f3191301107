"""Discovery of the graphs of a TypeScript file, and of the options that each is run with."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from tree_sitter import Node

from graphlint.model import File
from graphlint.source import Document, Span

from ...detection import GRAPH_KEYS, RUNTIME_PACKAGE, find_key, find_signature
from ..values import is_number
from .document import DocumentBuilder
from .evaluator import Evaluator
from .frames import FrameEnumerator
from .importers import may_importers_mutate
from .library import get_member
from .module import Function
from .nodes import get_field, get_field_or_self, get_return_value, list_children, unwrap_expression
from .points_to import Analysis, InvocationKind, Kind, Run, analyze_project
from .project import Project
from .terms import Frame, Record, Term, create_unknown, is_nullish

_GRAPH_TYPE = re.compile(r":?\s*(?:(?:Promise|Readonly)<)*(?:\w+\.)?AgentGraph>*")
_OPTIONS_TYPE = re.compile(r":?\s*(?:\w+\.)?RunGraph(?:Test)?Options")
_MAX_ANNOTATION_LENGTH = 200
_PROPERTY_TYPES = ("pair", "shorthand_property_identifier")


class Evidence(IntEnum):
    """The reason that an expression may be a graph, the weakest first."""

    SHAPE = 0
    TYPE = 1
    PAIR = 2  # `{ graph, opts }`
    CALL = 3


class EvaluatedGraph(NamedTuple):
    name: str
    span: Span
    document: Document
    has_complete_options: bool  # they go directly to the runtime, so an absent option is missing


class _Candidate(NamedTuple):
    evidence: Evidence
    node: Node
    frame: Frame
    graph: Term
    options: Term | None = None
    run: Run | None = None
    is_foreign: bool = False  # a run in another file that the entry file is not known to cause

    @property
    def reaches_runtime(self) -> bool:
        return self.run is not None and self.run.is_runtime

    @property
    def is_literal(self) -> bool:
        return unwrap_expression(self.node) == self.graph.node


def find_graphs(file: File) -> list[EvaluatedGraph]:
    """Raises `SourceError` if `file` does not parse."""
    project = Project(file)
    try:
        analysis = analyze_project(project, includes_importers=False)
        finder = _GraphFinder(project, analysis)
        graphs = finder.list_graphs()
        if not graphs or not may_importers_mutate(file, project, analysis, finder.allocation_ids):
            return graphs
        return _GraphFinder(project, analyze_project(project, includes_importers=True)).list_graphs()
    finally:
        file.followed |= project.followed_paths - {file.path}


class _GraphFinder:
    def __init__(self, project: Project, analysis: Analysis) -> None:
        self._module, self._analysis = project.entry, analysis
        self._evaluator = Evaluator(project, analysis.mutations)
        self.allocation_ids = self._evaluator.allocation_ids
        self._frames = FrameEnumerator(self._evaluator, analysis)
        self._builder = DocumentBuilder()
        self._variable_names: dict[int, str] = {}  # by the node id of the initializer
        self._unattached_options: list[tuple[Term, Function | None]] = []
        self._groups: dict[tuple[int, str], list[_Candidate]] = {}  # by literal and value
        self._fingerprints: dict[int, str] = {}

    def list_graphs(self) -> list[EvaluatedGraph]:
        unknown_runs = []
        for candidate in [*self._find_by_type(), *self._find_by_shape(), *self._find_by_call()]:
            value = candidate.graph.value
            if candidate.run and candidate.graph.is_unknown:
                unknown_runs.append(candidate)
            elif not candidate.is_foreign and self._is_graph(candidate):
                self._add_candidate(candidate)
            elif candidate.run and isinstance(value, Record) and value.unknown:
                unknown_runs.append(candidate)
        self._attach_unknown_runs(unknown_runs)
        graphs = [graph for group in self._groups.values() for graph in self._build_graphs(group)]
        return _disambiguate_names(sorted(graphs, key=lambda graph: graph.span.start))

    def _iter_values(self, node: Node, function: Function | None) -> Iterator[tuple[Frame, Term]]:
        for frame in self._frames.list_frames(function):
            yield frame, self._evaluator.evaluate_node(self._module, node, frame)

    def _find_by_type(self) -> Iterator[_Candidate]:
        module = self._module
        annotated: list[tuple[Node | None, Node | None, Function | None]] = []
        for node, function in module.nodes_by_type["variable_declarator"]:
            name, value = get_field(node, "name"), node.child_by_field_name("value")
            annotated.append((value, node.child_by_field_name("type"), function))
            if value and name.type == "identifier":
                self._variable_names[unwrap_expression(value).id] = module.get_text(name)
        for node, function in module.nodes_by_type["as_expression"] + module.nodes_by_type["satisfies_expression"]:
            annotated.append((list_children(node)[0], list_children(node)[-1], function))
        for function in module.functions.values():
            return_type = function.node.child_by_field_name("return_type")
            annotated += [(get_return_value(statement), return_type, function) for statement in function.returns]
        for value, annotation, function in annotated:
            if not (value and annotation) or annotation.end_byte - annotation.start_byte > _MAX_ANNOTATION_LENGTH:
                continue
            if _GRAPH_TYPE.fullmatch(module.get_text(annotation)):
                for frame, term in self._iter_values(value, function):
                    yield _Candidate(Evidence.TYPE, value, frame, term)
            elif _OPTIONS_TYPE.fullmatch(module.get_text(annotation)):
                self._unattached_options += [(term, function) for _, term in self._iter_values(value, function)]

    def _find_by_shape(self) -> Iterator[_Candidate]:
        module = self._module
        for node, function in module.nodes_by_type["object"]:
            members = list_children(node)
            keys = [module.get_name(get_field_or_self(item, "key")) for item in members if item.type in _PROPERTY_TYPES]
            has_spread = any(member.type == "spread_element" for member in members)
            graph_key_count = sum(key in keys for key in GRAPH_KEYS)
            if graph_key_count >= (1 if has_spread else 2):
                for frame, term in self._iter_values(node, function):
                    yield _Candidate(Evidence.SHAPE, node, frame, term)
            options_key = "opts" if "opts" in keys else "options"
            if "graph" in keys and options_key in keys:
                for frame, pair in self._iter_values(node, function):
                    yield _Candidate(
                        Evidence.PAIR, node, frame, get_member(pair, "graph"), get_member(pair, options_key)
                    )

    def _find_by_call(self) -> Iterator[_Candidate]:
        for run in self._analysis.runs:
            module, call = site = run.invocation.site
            argument_list = call.child_by_field_name("arguments")
            for frame in self._frames.list_frames(run.invocation.caller):
                arguments = create_unknown("'runGraph' is called indirectly", module, call, is_supplied=True)
                if run.invocation.kind is InvocationKind.DIRECT and argument_list:
                    arguments = arguments.with_value(self._evaluator.evaluate_items(module, argument_list, frame))
                graph, options = get_member(arguments, "0"), get_member(arguments, "1")
                origin = site if module is self._module else self._frames.origins.get(frame)
                node = origin.node if origin else graph.node
                is_foreign = origin is None and (graph.module is not self._module or graph.is_unknown)
                given_options = None if is_nullish(options.value) else options
                yield _Candidate(Evidence.CALL, node, frame, graph, given_options, run, is_foreign)

    def _is_graph(self, candidate: _Candidate) -> bool:
        value = candidate.graph.value
        has_runtime_type = candidate.evidence == Evidence.TYPE and RUNTIME_PACKAGE in self._module.source.text
        is_certain = candidate.reaches_runtime or has_runtime_type
        if candidate.graph.is_unknown:
            return is_certain and not value.is_supplied
        if not isinstance(value, Record):
            return False
        if is_certain:
            return True
        if candidate.evidence in (Evidence.SHAPE, Evidence.PAIR) and not _has_graph_shape(value):
            return False
        return find_signature(self._builder.convert_term(candidate.graph)[0]) is not None

    def _add_candidate(self, candidate: _Candidate) -> None:
        graph = candidate.graph
        if id(graph) not in self._fingerprints:
            self._fingerprints[id(graph)] = repr(self._builder.convert_term(graph)[0])
        self._groups.setdefault((graph.node.id, self._fingerprints[id(graph)]), []).append(candidate)

    def _attach_unknown_runs(self, unknown_runs: list[_Candidate]) -> None:
        """Treat a run of an unknown graph as a run of each known graph that may reach it.

        If any other value may reach it, it is also an unknown graph of its own.
        """
        known = [candidate for group in self._groups.values() for candidate in group]
        # Every value that these literals can have has been evaluated.
        covered_ids = {candidate.graph.node.id for candidate in known if not candidate.run and candidate.is_literal}
        paired_options = {candidate.options.node.id: candidate.options for candidate in known if candidate.options}
        groups_by_literal: dict[int, list[list[_Candidate]]] = {}
        for (literal_id, _), group in self._groups.items():
            groups_by_literal.setdefault(literal_id, []).append(group)
        for candidate in unknown_runs:
            assert candidate.run is not None
            objects = candidate.run.graphs
            literal_ids = {value.site.node.id for value in objects if value.kind is Kind.OBJECT}
            if not _uses_only_paired_options(candidate, paired_options):
                for literal_id in literal_ids:
                    for group in groups_by_literal.get(literal_id, ()):
                        group.append(candidate._replace(graph=group[0].graph, node=group[0].node))
            if candidate.is_foreign or (objects and all(value.site.node.id in covered_ids for value in objects)):
                continue
            is_graph = self._is_graph(candidate)
            if is_graph or (objects and known) or (literal_ids and candidate.reaches_runtime):
                self._add_candidate(candidate)
            if candidate.options and not (is_graph or literal_ids):
                # These options may belong to any graph that has none.
                self._unattached_options.append((candidate.options, None))
        self._unattached_options = [item for item in self._unattached_options if item[0].node.id not in paired_options]

    def _build_graphs(self, group: list[_Candidate]) -> Iterator[EvaluatedGraph]:
        """Yield one graph for each distinct set of options in `group`, whose graphs are equal."""
        first = min(group, key=lambda candidate: (not candidate.is_literal, candidate.node.start_byte))
        with_options = [candidate for candidate in group if candidate.options]
        strongest = max((candidate.evidence for candidate in with_options), default=None)
        runs = [(run.options, run.reaches_runtime) for run in with_options if run.evidence == strongest]
        if not runs:
            runs = [(term, False) for term, owner in self._unattached_options if owner in (None, first.frame.function)]
        graph, fingerprints = first.graph, set()
        if self._analysis.failure:
            reason, site = self._analysis.failure
            graph = create_unknown(reason, *site, help="move this code, or the graph, to an unrelated module")
        for options, is_complete in runs or [(None, False)]:
            document = self._builder.build_document(graph, options)
            if (fingerprint := repr(document.root["options"].value)) not in fingerprints:
                fingerprints.add(fingerprint)
                span = self._module.get_span(first.node).get_first_line()
                yield EvaluatedGraph(self._infer_name(first), span, document, is_complete)

    def _infer_name(self, candidate: _Candidate) -> str:
        """Return the name of the graph's variable unless it is `graph`, else of its function, else of the file."""
        name = self._variable_names.get(unwrap_expression(candidate.node).id, "graph")
        function = candidate.frame.function
        while name == "graph" and function is not None and function.module is self._module:
            identifier = function.node.child_by_field_name("name")
            name = self._module.get_text(identifier) if identifier else self._variable_names.get(function.node.id, name)
            function = function.parent
        return self._module.source.path.stem if name == "graph" else name


def _has_graph_shape(record: Record) -> bool:
    fields = record.fields
    if record.is_spread and not all(key in fields for key in GRAPH_KEYS):
        return False
    arrays = [fields[key] for expected in ("nodes", "edges") if (key := find_key(expected, fields))]
    if len(arrays) < 2 or not ("deliverable" in fields or "budget" in fields):
        return False
    # In a schema of graphs, such as `z.object({ nodes: z.array(...), ... })`, both are the results of calls.
    return any(not array.is_unknown or array.value.is_mutated for array in arrays)


def _uses_only_paired_options(candidate: _Candidate, paired_options: dict[int, Term]) -> bool:
    """Return whether each possible value of the options is checked with its own graph, and would end any other."""
    if not (candidate.run and candidate.options and candidate.options.is_unknown):
        return False
    possible = [paired_options.get(value.site.node.id) for value in candidate.run.options]
    return bool(possible) and all(options is not None and _has_turn_limit(options) for options in possible)


def _has_turn_limit(options: Term) -> bool:
    max_turns = get_member(options, "maxTurns").value
    return is_nullish(max_turns) or (is_number(max_turns) and 0 < max_turns < math.inf)


def _disambiguate_names(graphs: list[EvaluatedGraph]) -> list[EvaluatedGraph]:
    """Number repeated names. A line number would change under edits, and break `compare` and baselines."""
    totals, ordinals = Counter(graph.name for graph in graphs), Counter[str]()
    renamed = []
    for graph in graphs:
        ordinals[graph.name] += 1
        suffix = f"#{ordinals[graph.name]}" if totals[graph.name] > 1 else ""
        renamed.append(graph._replace(name=graph.name + suffix))
    return renamed
