"""Expansion of `!file` and `!yamlfile` to the content of a file, and of `${NAME:-default}` to its default."""

import re
from typing import Any

from graphlint.dialects import load_builtin_schema
from graphlint.model import File, FileAccessError, Problem
from graphlint.source import (
    MAX_DEPTH,
    MAX_FILE_BYTES,
    MAX_INCLUDE_DEPTH,
    MAX_VALUES,
    Document,
    PositionNode,
    Source,
    SourceError,
    Span,
    Tagged,
    quote_value,
    read_yaml,
)

from ..model import DefaultedString, ExpandedDocument, IncludedString, UnknownString

INCLUDE_TAGS = ("!file", "!yamlfile")
_VARIABLE = re.compile(r"\$\{([^}:]{1,200}+)(?::-([^}]{0,2000}+))?\}")
_SUBSTITUTION_PASSES = 10


def expand_document(file: File) -> ExpandedDocument:
    """Read `file`. Raises `SourceError`."""
    text = file.source.text
    # Detection has parsed the file already, with the same result unless it has a merge key, a directive or an include.
    needs_own_parse = file.suffix == ".json" or any(marker in text for marker in (*INCLUDE_TAGS, "<<", "%YAML"))
    expander, document = _Expander(file), _parse_yaml(file.source) if needs_own_parse else file.document
    if any(marker in text for marker in (*INCLUDE_TAGS, "${")):
        schema = load_builtin_schema("conductor").schema
        data, mark = expander.expand_value(document.data, document.marks, schema, (file,), 0)
        document = Document(file.source, data, lambda: mark)
    return ExpandedDocument(document.root, expander.sources, list(expander.problems), expander.required_variables)


def _parse_yaml(source: Source) -> Document:
    return read_yaml(source, merges=True, legacy=None, tags=INCLUDE_TAGS)


def _read_string(source: Source) -> Document:
    return Document(source, IncludedString(source.text), lambda: PositionNode(source, 0, len(source.text)))


def _get_child_schema(schema: Any, key: str | int) -> Any:
    if isinstance(key, int):
        child = schema.get("items")
    else:
        child = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
    return child if isinstance(child, dict) else {}


class _Expander:
    def __init__(self, file: File) -> None:
        self.sources = [file.source]
        self.problems: dict[Problem, None] = {}
        self.required_variables: dict[str, Span] = {}
        self._file = file
        self._value_count = self._character_count = 0
        self._documents: dict[File, Document] = {}

    def expand_value(
        self, value: Any, mark: PositionNode, schema: Any, include_stack: tuple[File, ...], depth: int
    ) -> tuple[Any, PositionNode]:
        """Return an expanded copy of `value` and `mark`, because aliases and repeated includes share their parts."""
        self._value_count += 1
        if self._value_count > MAX_VALUES or depth > MAX_DEPTH or self._character_count > 4 * MAX_FILE_BYTES:
            message = "this workflow is too large or too deeply nested after its files are included"
            raise SourceError(mark.get_head_span(), message, "include fewer files, or split the workflow")
        if isinstance(value, Tagged):
            return self._include_file(value, mark, schema, include_stack, depth)
        if isinstance(value, str):
            self._character_count += len(value)
            return self._substitute_variables(value, mark), mark
        if not isinstance(value, (dict, list)):
            return value, mark
        data, children = value.copy(), mark.children.copy()
        for key in value if isinstance(value, dict) else range(len(value)):
            child = value[key], children[key], _get_child_schema(schema, key)
            data[key], children[key] = self.expand_value(*child, include_stack, depth + 1)
        return data, PositionNode(mark.source, mark.start, mark.end, children, mark.key_start, mark.key_end)

    def _include_file(
        self, tag: Tagged, mark: PositionNode, schema: Any, include_stack: tuple[File, ...], depth: int
    ) -> tuple[Any, PositionNode]:
        """Since Conductor 0.1.39 `!file` inserts a string, and before that a structure too, so `schema` decides."""
        path = tag.value

        def report_failure(reason: str, help: str, is_refused: bool = True) -> tuple[Any, PositionNode]:
            span, message = Span(mark.source, mark.start, mark.end), f"{quote_value(path)} {reason}"
            self.problems[Problem(span, message, help, None if is_refused else "note", is_refused)] = None
            return UnknownString("?"), mark

        try:
            file = self._file.follow(path, include_stack[-1].path.parent)
            if file in include_stack:
                return report_failure("includes itself", "write the value inline")
            if len(include_stack) > MAX_INCLUDE_DEPTH:
                return report_failure(f"exceeds the include depth of {MAX_INCLUDE_DEPTH}", "write the value inline")
            is_string = tag.tag == "!file" and "string" in schema.get("type", ())
            document = _read_string(file.source) if is_string else self._read_document(file)
        except FileAccessError as error:
            if error.missing:
                return report_failure(str(error), "correct the path, which is relative to the including file")
            return report_failure(f"{error}, so its content is not checked", "move it into the project", False)
        except SourceError as error:
            return report_failure(f"cannot be included: {error.message}", error.help)
        return self.expand_value(document.data, document.marks, schema, (*include_stack, file), depth)

    def _read_document(self, file: File) -> Document:
        """Read an included `file` as YAML if it is a mapping or a list, and otherwise as one string."""
        if file not in self._documents:
            source = file.source
            try:
                document = _parse_yaml(source)
            except SourceError:
                document = None
            if document and isinstance(document.data, (dict, list)):
                self.sources.append(source)
            else:
                document = _read_string(source)
            self._documents[file] = document
        return self._documents[file]

    def _substitute_variables(self, text: str, mark: PositionNode) -> str:
        if "${" not in text or not _VARIABLE.search(text):
            return text
        for _ in range(_SUBSTITUTION_PASSES):
            text = _VARIABLE.sub(lambda match: match[0] if match[2] is None else match[2], text)
        unresolved = [match for match in _VARIABLE.finditer(text) if match[2] is None]
        for match in unresolved:
            if match[1] not in self.required_variables:
                offset = mark.source.text.find(match[0], mark.start, mark.end)
                span = Span(mark.source, offset, offset + len(match[0])) if offset >= 0 else mark.get_head_span()
                self.required_variables[match[1]] = span
        return UnknownString(text) if unresolved else DefaultedString(text)
