"""The answers to the client's requests about one document."""

from collections.abc import Iterator

from lsprotocol import types

from graphlint import Workflow
from graphlint.lint.results import Finding
from graphlint.source import Span, quote_value

from .buffers import Buffers
from .document import DocumentAnalysis, Position
from .occurrences import is_code
from .rename import NodeRenamer, RenameError

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Hint,
}
_MAX_DIAGNOSTICS = 1000
_MAX_LISTED_MENTIONS = 10


class DocumentFeatures:
    """One version of an open file. While it has no readable graph, completion uses the graphs of `previous`."""

    def __init__(self, buffers: Buffers, analysis: DocumentAnalysis, previous: DocumentFeatures | None) -> None:
        self._buffers, self.analysis = buffers, analysis
        self._completion_workflows: list[Workflow] = [workflow for workflow in analysis.workflows if workflow.nodes]
        if previous and not self._completion_workflows:
            self._completion_workflows = previous._completion_workflows
        self._renamers: dict[tuple[Workflow, str], NodeRenamer] = {}

    def list_diagnostics(self) -> Iterator[tuple[str, types.Diagnostic]]:
        """Yield each diagnostic with the URI of its document, which may be a cell or an included file."""
        return map(self._build_diagnostic, self.analysis.result.findings[:_MAX_DIAGNOSTICS])

    def _build_diagnostic(self, finding: Finding) -> tuple[str, types.Diagnostic]:
        target = self._buffers.encode_location(self.analysis, finding.location)
        return target.uri, types.Diagnostic(
            target.range,
            f"{finding.message}\nhelp: {finding.help}",
            _SEVERITIES[finding.severity],
            code=finding.rule,
            source="graphlint",
            related_information=[
                types.DiagnosticRelatedInformation(self._buffers.encode_location(self.analysis, location), message)
                for location, message in finding.related
            ],
        )

    def build_hover(self, position: Position) -> types.Hover | None:
        text = "\n\n".join(self.analysis.describe_position(position))
        return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text)) if text else None

    def find_definition(self, position: Position) -> types.Location | None:
        span = self.analysis.find_definition(position)
        return self._buffers.encode_span(self.analysis, span) if span else None

    def list_quick_fixes(self, selection: types.Range) -> Iterator[types.CodeAction]:
        def is_selected(finding: Finding) -> bool:
            overlaps = finding.line - 1 <= selection.end.line and selection.start.line <= finding.end_line - 1
            return overlaps and self.analysis.contains_finding(finding)

        # Computing the edits needs a second check, so it is skipped if no selected finding has a fix.
        if not any(finding.fix for finding in filter(is_selected, self.analysis.result.findings)):
            return
        for finding in filter(is_selected, self.analysis.findings_with_edits):
            if fix := finding.fix:
                edits = [
                    (self._buffers.encode_location(self.analysis, replacement.location), replacement.text)
                    for replacement in fix.replacements
                ]
                title = fix.title[:1].upper() + fix.title[1:]
                yield types.CodeAction(
                    title if fix.safe else f"{title} (unsafe)",
                    types.CodeActionKind.QuickFix,
                    [self._build_diagnostic(finding)[1]],
                    is_preferred=fix.safe,
                    edit=_build_workspace_edit(edits),
                )

    def list_completions(self, position: Position) -> list[types.CompletionItem]:
        """Return the node ids of the graph nearest to `position`. In a program, only a string literal takes one."""
        word = self.analysis.get_partial_word(position)
        is_in_literal = word.source.text.endswith(("'", '"', "`"), 0, word.start)
        if not self._completion_workflows or (is_code(self.analysis.file) and not is_in_literal):
            return []
        graph = self.analysis.sort_workflows(position, self._completion_workflows)[0].graph
        word_range = self._buffers.encode_span(self.analysis, word).range
        return [
            types.CompletionItem(
                node.id,
                kind=types.CompletionItemKind.Reference,
                detail=f"{graph.noun} of {graph.name}",
                text_edit=types.TextEdit(word_range, node.id),
            )
            for node in graph.nodes
            if not node.implicit and graph.node[node.id] is node
        ]

    def prepare_rename(self, position: Position) -> types.Range:
        """Return the range of the id at `position`. Raises `RenameError`."""
        return self._buffers.encode_span(self.analysis, self._find_reference(position)[1]).range

    def rename_node(self, position: Position, new_id: str) -> tuple[types.WorkspaceEdit, str]:
        """Return the edit, and a message about any other occurrences of the id. Raises `RenameError`."""
        renamer, reference = self._find_reference(position)
        renamer.verify_name(new_id)
        edits = [
            (self._buffers.encode_span(self.analysis, span), renamer.format_replacement(span.start, new_id))
            for span in renamer.references
        ]
        message = ""
        if locations := list(dict.fromkeys(map(self.analysis.describe_offset, renamer.list_remaining_mentions()))):
            listing = ", ".join(locations[:_MAX_LISTED_MENTIONS])
            if len(locations) > _MAX_LISTED_MENTIONS:
                listing += f" and {len(locations) - _MAX_LISTED_MENTIONS:,} more"
            message = f"{quote_value(reference.text)} is unchanged where the graph does not depend on it: {listing}"
        return _build_workspace_edit(edits), message

    def _find_reference(self, position: Position) -> tuple[NodeRenamer, Span]:
        offset, errors = self.analysis.get_offset(position), []
        # Several graphs of one file may have a node with this id.
        for workflow in self.analysis.sort_workflows(position):
            if node_id := self.analysis.find_name(workflow.graph.node, position):
                renamer = NodeRenamer(self.analysis, workflow, workflow.graph.node[node_id])
                renamer = self._renamers.setdefault((workflow, node_id), renamer)
                try:
                    references = renamer.references
                except RenameError as error:
                    errors.append(error)
                    continue
                if reference := next((span for span in references if span.start <= offset <= span.end), None):
                    return renamer, reference
        raise errors[0] if errors else RenameError("the cursor is not on a node id")


def _build_workspace_edit(edits: list[tuple[types.Location, str]]) -> types.WorkspaceEdit:
    changes: dict[str, list[types.TextEdit]] = {}
    for location, text in edits:
        changes.setdefault(location.uri, []).append(types.TextEdit(location.range, text))
    return types.WorkspaceEdit(changes)
