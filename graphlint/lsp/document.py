"""The analysis of one open document, queried by 1-based line and column of its `source`."""

import codecs
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from graphlint import File, Finding, Workflow
from graphlint.config.options import RunOptions
from graphlint.lint.checker import Checker
from graphlint.model import Node
from graphlint.report.text import format_headline
from graphlint.source import NotebookSource, Source, SourceError, Span, format_count, read_notebook
from graphlint.workspace.workspace import Workspace

from .notebooks import encode_edited_notebook
from .occurrences import compile_word

_MAX_NAME_LENGTH = 200
_MAX_LISTED_BOUNDS = 5
_PARTIAL_WORD = re.compile(r"(?:\w[\w-]*)?\Z")

type Position = tuple[int, int]


class DocumentAnalysis:
    def __init__(self, workspace: Workspace, file: File) -> None:
        self.workspace, self.file = workspace, file
        self._checker = Checker(workspace)
        self.result = self._checker.check_file(file)
        self._loaded = self._checker.loader.load_file(file) if self.result.detected else None

    @cached_property
    def source(self) -> Source:
        """The text that positions refer to: that of the file, or the code cells of a notebook."""
        try:
            return read_notebook(self.file.source) if self.file.suffix == ".ipynb" else self.file.source
        except SourceError as error:
            return error.span.source

    @cached_property
    def workflows(self) -> list[Workflow]:
        if self._loaded is None or self._loaded.reading.error:
            return []
        return list(self._loaded.workflows.values())

    def analyze_text(self, text: str) -> DocumentAnalysis:
        """Return the analysis of this file with `text`, which has the same lines, in place of `source`."""
        source, options = self.source, self.workspace.options
        content = encode_edited_notebook(source, text) if isinstance(source, NotebookSource) else text.encode()
        if source.bom:
            content = codecs.BOM_UTF8 + content
        options = options._replace(contents={**options.contents, self.file.path: content})
        workspace = Workspace(self.workspace.arguments, options)
        return DocumentAnalysis(workspace, workspace.store.get_file(str(self.file.path)))

    def get_source_line(self, cell: int | None, line: int) -> int | None:
        """Return the line of `source` that is `line` of `cell`, or None if that cell holds no code."""
        source = self.source
        if cell is None:
            return line
        if not isinstance(source, NotebookSource) or cell not in source.cell_numbers:
            return None
        source_line = source.cell_first_lines[source.cell_numbers.index(cell)] + line - 1
        return source_line if source.locate_cell(source_line) == (cell, line) else None

    def get_offset(self, position: Position) -> int:
        return self.source.line_starts[position[0] - 1] + position[1] - 1

    def describe_offset(self, offset: int) -> str:
        line = self.source.get_position(offset)[0]
        cell, cell_line = self.source.locate_cell(line) or (None, line)
        return f"line {line}" if cell is None else f"line {cell_line} of cell {cell}"

    def get_partial_word(self, position: Position) -> Span:
        """Return the part of a word that precedes `position`, which may be empty."""
        end = self.get_offset(position)
        match = _PARTIAL_WORD.search(self.source.text, max(end - _MAX_NAME_LENGTH, 0), end)
        return Span(self.source, match.start() if match else end, end)

    @cached_property
    def findings_with_edits(self) -> Sequence[Finding]:
        return Checker(self.workspace, details=True).check_file(self.file).findings

    def contains_finding(self, finding: Finding) -> bool:
        return finding.path == self.workspace.format_path(self.file.path)

    def find_definition(self, position: Position) -> Span | None:
        for workflow in self.sort_workflows(position):
            for call in workflow.graph.calls:
                if self._contains_position(call.place.span(), position):
                    return next((graph.place.span() for graph in self._checker.loader.load_callees(call)), None)
        match = self._find_node(position)
        return match[1].place.span() if match else None

    def describe_position(self, position: Position) -> Iterator[str]:
        """Yield the plain-text paragraphs of the hover at `position`."""
        if match := self._find_node(position):
            yield _describe_node(*match)
        else:
            for workflow in self.sort_workflows(position):
                if self._contains_position(workflow.graph.place.span().get_first_line(), position):
                    yield _describe_graph(workflow)
        cell, line = self.source.locate_cell(position[0]) or (None, position[0])
        rule_names = {
            finding.rule
            for finding in filter(self.contains_finding, self.result.findings)
            if finding.cell == cell
            and (finding.line, finding.column) <= (line, position[1]) <= (finding.end_line, finding.end_column)
        }
        if self._loaded:
            rules = self.workspace.plugins.get_rules(self._loaded.dialect.name)
            yield from (f"{rule.name}: {rule.manual}" for rule in rules if rule.name in rule_names)

    def sort_workflows(self, position: Position, workflows: Sequence[Workflow] = ()) -> list[Workflow]:
        """Return `workflows`, by default the file's, starting with the nearest that begins at or before `position`."""

        def measure_distance(workflow: Workflow) -> tuple[bool, int]:
            offset = workflow.graph.place.line - position[0]
            return offset > 0, abs(offset)

        return sorted(workflows or self.workflows, key=measure_distance)

    def find_name(self, names: Collection[str], position: Position) -> str | None:
        """Return the longest of `names` that occurs as a whole word at `position`."""
        line, column = position
        text = self.source.get_line_span(line).text
        for name in sorted((name for name in names if name and name in text), key=len, reverse=True):
            matches = compile_word(name).finditer(text, max(0, column - _MAX_NAME_LENGTH), column + _MAX_NAME_LENGTH)
            if any(match.start() < column <= match.end() + 1 for match in matches):
                return name
        return None

    def _find_node(self, position: Position) -> tuple[Workflow, Node] | None:
        for workflow in self.sort_workflows(position):
            nodes = workflow.graph.node
            if name := self.find_name(nodes, position):
                return workflow, nodes[name]
            # Some formats refer to a node by a number or a title rather than by its id.
            for node in workflow.nodes:
                if not node.implicit and self._contains_position(node.place.span(), position):
                    return workflow, node
            for edge in workflow.edges:
                node_id = edge.source if edge.kind == "dependency" else edge.target
                if node_id in nodes and self._contains_position(edge.place.span(), position):
                    return workflow, nodes[node_id]
        return None

    def _contains_position(self, span: Span, position: Position) -> bool:
        source = span.source
        return source.path == self.file.path and source.get_position(span.start) <= position <= source.get_position(
            span.end
        )


def analyze_document(path: Path, options: RunOptions) -> DocumentAnalysis | None:
    """Return None unless a search would treat the file at `path` as a candidate."""
    workspace = Workspace([], options)
    search_root = str(workspace.store.get_project_root(str(path.parent)))
    for candidate in workspace.finder.filter_paths([str(path)], search_root, []):
        return DocumentAnalysis(workspace, workspace.store.get_file(candidate))
    return None


def _describe_graph(workflow: Workflow) -> str:
    return f"{workflow.name}: {format_headline(workflow.build_result())}"


def _describe_node(workflow: Workflow, node: Node) -> str:
    max_runs, title = workflow.own_proof.max_runs, f"{workflow.graph.noun} {node.id}"
    if node.id in max_runs:
        title += f": {_describe_run_count(max_runs[node.id])}"
    gate_lines = [node.gate.message] if node.gate else []
    bound_lines = [f"bound: {bound.words}" for bound in workflow.bounds if node.id in (bound.node, bound.counter)]
    return "\n".join([title, *gate_lines, *bound_lines[:_MAX_LISTED_BOUNDS], _describe_graph(workflow)])


def _describe_run_count(max_count: int | None) -> str:
    if max_count is None:
        return "no bound on its runs"
    return f"runs at most {format_count(max_count, 'time')}" if max_count else "never runs"
