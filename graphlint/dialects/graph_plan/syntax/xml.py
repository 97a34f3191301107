"""XML elements with their positions. Entity declarations are refused, so nothing is fetched or expanded."""

import re
from typing import NoReturn
from xml.parsers import expat

from graphlint.source import MAX_DEPTH, MAX_VALUES, Source, SourceError, Span

_TAG = re.compile(r"<([^\s/>]+)")
_ATTRIBUTE = re.compile(r"""\s+([^\s=]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_TRUNCATION_ERRORS = {expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN}


class Element:
    """`tag` has no namespace. Indexing gives the value of an attribute, or "" if it is missing."""

    __slots__ = ("attributes", "parent", "source", "start", "tag")

    def __init__(
        self, source: Source, start: int, tag: str, attributes: dict[str, str], parent: Element | None
    ) -> None:
        self.source = source
        self.start = start
        self.tag = tag
        self.attributes = attributes
        self.parent = parent

    def __getitem__(self, name: str) -> str:
        return self.attributes.get(name, "")

    def get_span(self, attribute: str = "") -> Span:
        """Return the span of the value of `attribute` or, if it is missing, of the tag name."""
        tag = _TAG.match(self.source.text, self.start)
        assert tag is not None
        position = tag.end()
        while attribute and (match := _ATTRIBUTE.match(self.source.text, position)):
            if match[1] == attribute:
                return Span(self.source, *match.span(match.lastindex or 0))
            position = match.end()
        return Span(self.source, *tag.span(1))


def read_xml(source: Source) -> list[Element]:
    """Return all elements of `source` in document order. Raises `SourceError`."""
    return _ElementParser(source).parse_elements()


class _ElementParser:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._bytes = source.text.encode()
        self._expat = expat.ParserCreate("UTF-8", " ")
        self._elements: list[Element] = []
        self._stack: list[Element] = []
        # The start of the last element, in bytes and in characters. Converting increments keeps parsing linear.
        self._byte_offset = self._offset = 0

    def parse_elements(self) -> list[Element]:
        self._expat.StartElementHandler = self._start_element
        self._expat.EndElementHandler = lambda name: self._stack.pop()
        self._expat.EntityDeclHandler = self._reject_entity
        try:
            self._expat.Parse(self._bytes, True)
        except expat.ExpatError as error:
            cause, help = expat.ErrorString(error.code), "correct the syntax here"
            if cause in _TRUNCATION_ERRORS:
                cause, help = "unexpected end of file", "restore the missing text, or close the open elements"
            self._raise_error(self._convert_offset(self._expat.ErrorByteIndex), f"invalid XML: {cause}", help)
        return self._elements

    def _convert_offset(self, byte_offset: int) -> int:
        return len(self._bytes[: max(byte_offset, 0)].decode(errors="ignore"))

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        byte_offset = self._expat.CurrentByteIndex
        self._offset += len(self._bytes[self._byte_offset : byte_offset].decode())
        self._byte_offset = byte_offset
        if len(self._stack) >= MAX_DEPTH:
            self._raise_error(self._offset, f"nesting exceeds the limit of {MAX_DEPTH} levels", "flatten the model")
        if len(self._elements) >= MAX_VALUES:
            self._raise_error(self._offset, f"the file exceeds the limit of {MAX_VALUES:,} elements", "split the model")
        parent = self._stack[-1] if self._stack else None
        element = Element(self._source, self._offset, name.rpartition(" ")[2], attributes, parent)
        self._stack.append(element)
        self._elements.append(element)

    def _reject_entity(self, *declaration: object) -> NoReturn:
        end = self._convert_offset(self._expat.CurrentByteIndex)
        start = self._source.text.rfind("<!ENTITY", 0, end + len("<!ENTITY"))
        self._raise_error(start, "the importer refuses a file that declares an entity", "inline the entity's text")

    def _raise_error(self, offset: int, message: str, help: str) -> NoReturn:
        text_end = len(self._source.text.rstrip())
        start = max(min(offset, text_end - 1), 0)
        raise SourceError(Span(self._source, start, min(start + 1, text_end)), message, help) from None
