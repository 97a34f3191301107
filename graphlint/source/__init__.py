"""Bytes to documents: plain data, and the position of any part of it on demand."""

from .directive_comments import Directive, find_directives
from .document import Document, Place, PositionNode, Where
from .formatting import find_closest_match, format_count, format_list, quote_value, suggest_name
from .json_reader import read_json
from .limits import MAX_DEPTH, MAX_FILE_BYTES, MAX_INCLUDE_DEPTH, MAX_VALUES
from .schema import Schema, find_schema_violations, load_schema
from .text import Edit, Source, SourceError, Span, decode_source
from .yaml_reader import Tagged, read_yaml
lazy from .notebook import NotebookSource, read_notebook
lazy from .schema_violations import SchemaViolation

__all__ = [
    "MAX_DEPTH",
    "MAX_FILE_BYTES",
    "MAX_INCLUDE_DEPTH",
    "MAX_VALUES",
    "Directive",
    "Document",
    "Edit",
    "NotebookSource",
    "Place",
    "PositionNode",
    "Schema",
    "SchemaViolation",
    "Source",
    "SourceError",
    "Span",
    "Tagged",
    "Where",
    "decode_source",
    "find_closest_match",
    "find_directives",
    "find_schema_violations",
    "format_count",
    "format_list",
    "load_schema",
    "quote_value",
    "read_json",
    "read_notebook",
    "read_yaml",
    "suggest_name",
]
