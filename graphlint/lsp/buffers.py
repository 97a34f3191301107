"""The documents that the client has open, and conversion between its positions and graphlint's."""

import os
from pathlib import Path

from lsprotocol import types
from pygls.uris import from_fs_path, to_fs_path
from pygls.workspace import Workspace as ClientWorkspace

from graphlint.lint.findings import locate_span
from graphlint.lint.results import Location
from graphlint.source import Source, SourceError, Span

from .document import DocumentAnalysis, Position
from .notebooks import encode_notebook, locate_in_json

_CODECS = frozendict({"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)})


class Buffers:
    """A client opens a notebook either as cells, each a text document with a URI of its own, or as JSON text."""

    def __init__(self, client: ClientWorkspace) -> None:
        self._client = client

    def get_contents(self) -> dict[Path, bytes]:
        """Return the unsaved content of each open file."""
        contents = {
            path: document.source.encode(errors="replace")
            for document in self._client.text_documents.values()
            if self.get_file_uri(document.uri) == document.uri and (path := decode_uri(document.uri))
        }
        for notebook in self._client.notebook_documents.values():
            if path := decode_uri(notebook.uri):
                contents[path] = encode_notebook(map(self._get_code, notebook.cells))
        return contents

    def _get_code(self, cell: types.NotebookCell) -> str | None:
        is_code = cell.kind == types.NotebookCellKind.Code
        return self._client.get_text_document(cell.document).source if is_code else None

    def get_file_uri(self, uri: str) -> str:
        """Return the URI of the notebook if `uri` is that of a cell, and otherwise `uri`."""
        notebook = self._client.get_notebook_document(cell_uri=uri)
        return notebook.uri if notebook else uri

    def get_version(self, uri: str) -> int | None:
        return self._client.get_text_document(uri).version

    def decode_position(self, analysis: DocumentAnalysis, uri: str, position: types.Position) -> Position | None:
        """Return the position in `analysis.source`, or None if there is none.

        The client counts columns in its own unit, usually UTF-16 code units.
        """
        line: int | None = position.line + 1
        if notebook := self._client.get_notebook_document(cell_uri=uri):
            cell_number = [cell.document for cell in notebook.cells].index(uri) + 1
            line = analysis.get_source_line(cell_number, position.line + 1)
        elif analysis.file.suffix == ".ipynb":
            return None
        if line is None or line > len(analysis.source.line_starts):
            return None
        text = analysis.source.get_line_span(line).text
        decoded = self._client.position_codec.position_from_client_units([text], types.Position(0, position.character))
        return line, decoded.character + 1

    def encode_span(self, analysis: DocumentAnalysis, span: Span) -> types.Location:
        return self.encode_location(analysis, locate_span(span, analysis.workspace.format_path))

    def encode_location(self, analysis: DocumentAnalysis, location: Location) -> types.Location:
        path = Path(os.path.abspath(location.path))
        file = analysis.workspace.store.get_file(str(path))
        if location.cell is None:
            try:
                source = file.source
            except SourceError as error:
                source = error.span.source
            return types.Location(self._find_uri(path), self._encode_range(source, location))
        for notebook in self._client.notebook_documents.values():
            if decode_uri(notebook.uri) == path:
                cell_uri = notebook.cells[location.cell - 1].document
                source = Source(path, self._client.get_text_document(cell_uri).source)
                return types.Location(cell_uri, self._encode_range(source, location))
        end_column = location.end_column if location.end_line == location.line else None
        return self.encode_span(
            analysis, locate_in_json(file, location.cell, location.line, location.column, end_column)
        )

    def _find_uri(self, path: Path) -> str:
        """Return the client's own spelling of the URI of `path`, if the file is open."""
        documents = self._client.text_documents.values()
        open_uris = (document.uri for document in documents if document.path == str(path))
        return next(filter(decode_uri, open_uris), None) or from_fs_path(str(path)) or ""

    def _encode_range(self, source: Source, location: Location) -> types.Range:
        def encode_position(line: int, column: int) -> types.Position:
            text = source.get_line_span(line).text if line <= len(source.line_starts) else ""
            return types.Position(line - 1, self._count_units(text[: column - 1]))

        return types.Range(
            encode_position(location.line, location.column), encode_position(location.end_line, location.end_column)
        )

    def _count_units(self, text: str) -> int:
        """pygls counts with a call for each character, which takes seconds for many findings on one long line."""
        codec, unit_bytes = _CODECS[self._client.position_encoding or "utf-16"]
        return len(text.encode(codec, "surrogatepass")) // unit_bytes


def decode_uri(uri: str) -> Path | None:
    path = to_fs_path(uri)
    return Path(path) if path else None
