"""A file of recorded runs, read as a stream of JSON objects. Errors give positions and types, and never content."""

import json
import re
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

from graphlint.source import quote_value

MAX_RECORD_BYTES = 256 * 2**20
_PROGRESS_INTERVAL_BYTES = 2**20
_MAX_AMOUNT = 1e15
_NUMBER_TYPES = (int, float)
_UTF8_BOM = b"\xef\xbb\xbf"
# What can remain after the position of a syntax error in a prefix of valid JSON: a part of a literal, number or escape.
_PARTIAL_TOKEN = re.compile(r"|t(ru?)?|f(a(ls?)?)?|n(ul?)?|-|\.|[eE][-+]?|\\?u[0-9a-fA-F]{0,4}")
_decode_prefix = json.JSONDecoder().raw_decode
_JSON_TYPE_NAMES: Mapping[type, str] = frozendict(
    {
        dict: "an object",
        list: "an array",
        str: "a string",
        int: "an integer",
        float: "a number",
        bool: "a boolean",
        type(None): "none",
    }
)

type Record = dict[str, Any]


class RecordingError(Exception):
    """A recording cannot be read, or has no run of the graph. The message starts with its position."""


class UnknownFormatError(RecordingError):
    """A file is empty, or no reader detects it."""


class Recording:
    """`on_progress` is called with the number of bytes read. `notes` collects remarks for the report."""

    def __init__(
        self, file: Path, on_progress: Callable[[int], None] = lambda _: None, displayed_path: str | None = None
    ) -> None:
        self.file = file
        self.path = displayed_path or str(file)
        self.line = 1  # of the record that was yielded last
        self.notes: dict[str, None] = {}
        self._on_progress = on_progress

    def build_error(self, message: str) -> RecordingError:
        return RecordingError(f"{self.path}:{self.line}: {message}")

    @cached_property
    def first_record(self) -> Record:
        """The first JSON object, for detection. Raises `RecordingError` if the file does not start with one."""
        with closing(self.iter_records()) as records:
            for record in records:
                return record
        raise UnknownFormatError(f"{self.path}:{self.line}: the recording is empty, or its only line is cut off")

    def iter_records(self) -> Generator[Record]:
        """Yield each line's object, or the one object of an indented file. Memory is bounded by the longest one."""
        try:
            with self.file.open("rb") as stream:
                yield from self._parse_stream(stream)
        except OSError as error:
            raise RecordingError(f"{self.path}: {error.strerror}") from None

    def _parse_stream(self, stream: BinaryIO) -> Iterator[Record]:
        byte_count = next_report = 0
        is_first = True
        for self.line, data in enumerate(iter(partial(stream.readline, MAX_RECORD_BYTES + 1), b""), start=1):
            byte_count += len(data)
            if byte_count >= next_report:
                next_report = byte_count + _PROGRESS_INTERVAL_BYTES
                self._on_progress(byte_count)
            if (record := _parse_plain_line(data)) is not None:
                is_first = False
                yield record
            elif not data.isspace():
                if is_first and data.removeprefix(_UTF8_BOM).strip() == b"{":
                    data += stream.read(MAX_RECORD_BYTES)
                is_first = False
                if (record := self._parse_record(data, stream)) is not None:
                    yield record

    def _parse_record(self, data: bytes, stream: BinaryIO) -> Record | None:
        """Return the object in `data`, or None if it is the last line of `stream` and is cut off."""
        if len(data) > MAX_RECORD_BYTES:
            raise self.build_error(f"the record is larger than the limit of {MAX_RECORD_BYTES >> 20} MB")
        # A line can be cut off inside a character, and text is never used, so invalid bytes are replaced.
        text = data.removeprefix(_UTF8_BOM).decode(errors="replace").rstrip()
        try:
            record = json.loads(text)
        except json.JSONDecodeError as error:
            if _is_cut_off(error, data.endswith(b"\n")) and all(map(bytes.isspace, stream)):
                self.notes[f"{self.path}:{self.line}: the last line is cut off, and was not read"] = None
                return None
            self.line += error.lineno - 1
            problem = error.msg.removesuffix(" at").lower()
            raise self.build_error(
                f"invalid JSON at column {error.colno}: {problem}; expected UTF-8 JSON Lines"
            ) from None
        except RecursionError, ValueError:
            raise self.build_error("invalid JSON: a value is nested too deeply, or a number is too long") from None
        if type(record) is not dict:
            raise self.build_error(f"expected a JSON object on each line; got {_JSON_TYPE_NAMES[type(record)]}")
        return record

    def require_field[T](self, record: Record, key: str, expected_type: type[T]) -> T:
        """Return `record[key]`. Raises `RecordingError` unless it has `expected_type`."""
        value = record.get(key)
        if type(value) is not expected_type:
            expected, actual = _JSON_TYPE_NAMES[expected_type], _JSON_TYPE_NAMES[type(value)]
            raise self.build_error(f"expected {expected} for {quote_value(key)}; got {actual}")
        return value

    def get_field[T](self, record: Record, key: str, expected_type: type[T]) -> T | None:
        """As `require_field`, but return None if the field is absent or null."""
        value = record.get(key)
        return (
            value if value is None or type(value) is expected_type else self.require_field(record, key, expected_type)
        )

    def list_objects(self, record: Record, key: str) -> list[Record]:
        """Return the array of objects at `key`, which is empty if the field is absent."""
        items = self.get_field(record, key, list) or []
        if not all(type(item) is dict for item in items):
            raise self.build_error(f"expected an object for each item of {quote_value(key)}")
        return items

    def get_amount(self, record: Record, key: str) -> float | None:
        """Return the cost at `key`, or None if it was not recorded."""
        amount: float | None = record.get(key)
        if amount is None or (type(amount) in _NUMBER_TYPES and 0 <= amount <= _MAX_AMOUNT):
            return amount
        actual = f"{amount!r:.20}" if type(amount) in _NUMBER_TYPES else _JSON_TYPE_NAMES[type(amount)]
        raise self.build_error(f"expected a number from 0 to {_MAX_AMOUNT:g} for {quote_value(key)}; got {actual}")


def _parse_plain_line(data: bytes) -> Record | None:
    """Return the object if `data` is exactly one and a line end. This takes half the time of the general case."""
    try:
        text = data.decode()
        record, end = _decode_prefix(text)
    except ValueError, RecursionError:
        return None
    return record if type(record) is dict and text[end:] in ("\n", "\r\n") else None


def _is_cut_off(error: json.JSONDecodeError, has_line_end: bool) -> bool:
    """Return whether the text of `error` is one line that can be the start of an object."""
    text = error.doc
    if not text.startswith("{") or "\n" in text or error.msg == "Extra data":
        return False
    if error.pos == len(text) or error.msg.startswith("Unterminated"):
        return True
    return not has_line_end and _PARTIAL_TOKEN.fullmatch(text, error.pos) is not None
