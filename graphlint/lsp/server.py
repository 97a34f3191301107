"""The protocol layer of the language server."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol

import graphlint
from graphlint.config.options import RunOptions

from .buffers import Buffers, decode_uri
from .document import Position, analyze_document
from .features import DocumentFeatures
from .rename import RenameError

_PYTHON_NOTEBOOKS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithCells(cells=[types.NotebookCellLanguage("python")])], save=True
)
# A check is delayed by this share of the duration of the previous one. Changes that queued up meanwhile are read in
# that time, so only the newest text is checked.
_DELAY_SHARE = 0.05

type _Diagnostics = dict[str, list[types.Diagnostic]]


class _Protocol(LanguageServerProtocol):
    def structure_message(self, data: dict[str, Any]) -> Any:
        """pygls sends no response to a request with invalid parameters, so its client would wait forever."""
        try:
            return super().structure_message(data)
        except JsonRpcException as error:
            if "id" in data and "method" in data:
                self._send_response(data["id"], error=error.to_response_error())
            raise


class Server(LanguageServer):
    """Every dictionary is keyed by the URI of an open file. For a cell, that is the URI of its notebook."""

    def __init__(self, options: RunOptions) -> None:
        super().__init__(
            "graphlint",
            graphlint.__version__,
            types.TextDocumentSyncKind.Full,
            _PYTHON_NOTEBOOKS,
            protocol_cls=_Protocol,
        )
        self._options = options
        self._documents: dict[str, DocumentFeatures] = {}
        self._diagnostics: dict[str, _Diagnostics] = {}  # each value is keyed by the document that a finding is in
        self._check_seconds: dict[str, float] = {}
        self._pending_checks: dict[str, asyncio.TimerHandle] = {}
        self._last_error = ""
        self._register_notifications()
        self._register_requests()

    @property
    def _buffers(self) -> Buffers:
        return Buffers(self.workspace)

    def _register_notifications(self) -> None:
        def register(method: str, handle_uri: Callable[[str], None]) -> None:
            @self.feature(method)
            def handle_notification(params: Any) -> None:
                document = params.notebook_document if method.startswith("notebook") else params.text_document
                handle_uri(document.uri)

        register(types.TEXT_DOCUMENT_DID_OPEN, self._check_file)
        register(types.TEXT_DOCUMENT_DID_CHANGE, self._schedule_check)
        register(types.TEXT_DOCUMENT_DID_SAVE, self._check_open_files)
        register(types.TEXT_DOCUMENT_DID_CLOSE, self._close_file)
        register(types.NOTEBOOK_DOCUMENT_DID_OPEN, self._check_file)
        register(types.NOTEBOOK_DOCUMENT_DID_CHANGE, self._schedule_check)
        register(types.NOTEBOOK_DOCUMENT_DID_SAVE, self._check_open_files)
        register(types.NOTEBOOK_DOCUMENT_DID_CLOSE, self._close_file)

    def _register_requests(self) -> None:
        @self.feature(types.TEXT_DOCUMENT_HOVER)
        def handle_hover(params: types.HoverParams) -> types.Hover | None:
            return self._answer_request(params, DocumentFeatures.build_hover)

        @self.feature(types.TEXT_DOCUMENT_DEFINITION)
        def handle_definition(params: types.DefinitionParams) -> types.Location | None:
            return self._answer_request(params, DocumentFeatures.find_definition)

        @self.feature(types.TEXT_DOCUMENT_COMPLETION)
        def handle_completion(params: types.CompletionParams) -> list[types.CompletionItem] | None:
            return self._answer_request(params, DocumentFeatures.list_completions)

        @self.feature(types.TEXT_DOCUMENT_PREPARE_RENAME)
        def handle_prepare_rename(params: types.PrepareRenameParams) -> types.Range | None:
            return self._answer_request(params, DocumentFeatures.prepare_rename)

        @self.feature(types.TEXT_DOCUMENT_RENAME)
        def handle_rename(params: types.RenameParams) -> types.WorkspaceEdit | None:
            def rename_node(document: DocumentFeatures, position: Position) -> types.WorkspaceEdit:
                edit, message = document.rename_node(position, params.new_name)
                if message:
                    self.window_show_message(types.ShowMessageParams(types.MessageType.Info, f"graphlint: {message}"))
                return edit

            return self._answer_request(params, rename_node)

        @self.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
        def handle_code_action(params: types.CodeActionParams) -> list[types.CodeAction]:
            document = self._get_current_document(params.text_document.uri)
            return list(document.list_quick_fixes(params.range)) if document else []

    def _answer_request[T](self, params: Any, answer: Callable[[DocumentFeatures, Position], T]) -> T | None:
        """Call `answer` with the document and the position of `params`, if that is in a graph file."""
        uri = params.text_document.uri
        document = self._get_current_document(uri)
        if document is None or not (position := self._buffers.decode_position(document.analysis, uri, params.position)):
            return None
        try:
            return answer(document, position)
        except RenameError as error:
            raise JsonRpcException(f"cannot rename: {error}", types.LSPErrorCodes.RequestFailed.value) from None

    def _get_current_document(self, uri: str) -> DocumentFeatures | None:
        file_uri = self._buffers.get_file_uri(uri)
        if file_uri in self._pending_checks:
            self._check_file(file_uri)
        return self._documents.get(file_uri)

    def _schedule_check(self, uri: str) -> None:
        self._cancel_check(uri)
        delay = _DELAY_SHARE * self._check_seconds.get(uri, 0)
        self._pending_checks[uri] = asyncio.get_running_loop().call_later(delay, self._check_file, uri)

    def _cancel_check(self, uri: str) -> None:
        if timer := self._pending_checks.pop(uri, None):
            timer.cancel()

    def _check_open_files(self, saved_uri: str) -> None:
        """Any open graph may call, include or import the file at `saved_uri`, or take its settings from it."""
        for uri in list(self._diagnostics):
            self._check_file(uri)

    def _check_file(self, uri: str) -> None:
        self._cancel_check(uri)
        start_time = time.perf_counter()
        # A notebook has no text document of its own.
        diagnostics: _Diagnostics = {} if self.workspace.get_notebook_document(notebook_uri=uri) else {uri: []}
        if document := self._analyze_uri(uri, self._documents.pop(uri, None)):
            self._documents[uri] = document
            for target_uri, diagnostic in document.list_diagnostics():
                diagnostics.setdefault(target_uri, []).append(diagnostic)
        previous_diagnostics, self._diagnostics[uri] = self._diagnostics.get(uri, {}), diagnostics
        self._publish_diagnostics(*(diagnostics | previous_diagnostics))
        self._check_seconds[uri] = time.perf_counter() - start_time

    def _close_file(self, uri: str) -> None:
        self._cancel_check(uri)
        self._documents.pop(uri, None)
        self._check_seconds.pop(uri, None)
        self._publish_diagnostics(*self._diagnostics.pop(uri, ()))

    def _analyze_uri(self, uri: str, previous: DocumentFeatures | None) -> DocumentFeatures | None:
        path, options = decode_uri(uri), self._options._replace(contents=self._buffers.get_contents())
        try:
            analysis = analyze_document(path, options) if path else None
        except (graphlint.UsageError, graphlint.PluginError) as error:
            self._show_error(str(error))
            return None
        if analysis is None:
            return None
        self._show_error("\n".join(analysis.result.faults))
        return DocumentFeatures(self._buffers, analysis, previous)

    def _publish_diagnostics(self, *target_uris: str) -> None:
        """Publishing replaces a document's diagnostics, so those from all open files are merged."""
        for target_uri in target_uris:
            merged = {
                (repr(diagnostic.range), diagnostic.message): diagnostic
                for diagnostics in self._diagnostics.values()
                for diagnostic in diagnostics.get(target_uri, ())
            }
            is_current = self._buffers.get_file_uri(target_uri) not in self._pending_checks
            version = self._buffers.get_version(target_uri) if is_current else None
            self.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(target_uri, list(merged.values()), version)
            )

    def _show_error(self, message: str) -> None:
        """Show `message` when it changes, rather than on every keystroke."""
        if message and message != self._last_error:
            self.window_show_message(types.ShowMessageParams(types.MessageType.Error, f"graphlint: {message}"))
        self._last_error = message
