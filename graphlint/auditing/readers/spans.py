"""The spans of OTLP JSON, reduced to the fields that identify a LangGraph task."""

import json
import sys
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from graphlint.source import quote_value

from ..recording import Record, Recording

type SpanError = Literal["interrupt", "limit", "failure"]

_METADATA_PREFIXES = ("traceloop.association.properties.", "langsmith.metadata.")
_METADATA_KEYS = ("langgraph_node", "langgraph_step", "langgraph_checkpoint_ns", "thread_id")
_TOKEN_KEYS = (
    ("llm.token_count.prompt", "llm.token_count.completion"),
    ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"),
    ("gen_ai.usage.prompt_tokens", "gen_ai.usage.completion_tokens"),
)
_ERROR_STATUS_CODES = (2, "STATUS_CODE_ERROR")
# `ParentCommand` carries a `Command` to the parent graph, and is no failure.
_EXCEPTION_KINDS: frozendict[str, SpanError | None] = frozendict(
    GraphInterrupt="interrupt", NodeInterrupt="interrupt", GraphRecursionError="limit", ParentCommand=None
)


class Span(NamedTuple):
    trace_id: str
    id: str
    parent_id: str
    path: str
    line: int
    start_time: int  # in nanoseconds
    seconds: float
    token_count: int
    error: SpanError | None
    thread_id: str
    namespace: str  # `NODE:TASK_ID`, after those of the calling tasks and `|`; empty outside a task
    node: str
    superstep: int
    has_node_name: bool


def iter_spans(recording: Recording) -> Iterator[Span]:
    for record in recording.iter_records():
        recording.require_field(record, "resourceSpans", list)
        for resource in recording.list_objects(record, "resourceSpans"):
            for scope in recording.list_objects(resource, "scopeSpans"):
                yield from (_parse_span(recording, span) for span in recording.list_objects(scope, "spans"))


def _parse_span(recording: Recording, span: Record) -> Span:
    attributes = _read_attributes(recording, span)
    metadata = _read_metadata(attributes)
    node = recording.get_field(metadata, "langgraph_node", str) or ""
    namespace = recording.require_field(metadata, "langgraph_checkpoint_ns", str) if node else ""
    start_time, end_time = (_get_integer(recording, span, key) for key in ("startTimeUnixNano", "endTimeUnixNano"))
    # A recorder may write the same count under two conventions.
    token_count = max(sum(_get_integer(recording, attributes, key) for key in keys) for keys in _TOKEN_KEYS)
    return Span(
        trace_id=sys.intern(recording.require_field(span, "traceId", str).lower()),
        id=recording.require_field(span, "spanId", str).lower(),
        parent_id=(recording.get_field(span, "parentSpanId", str) or "").lower(),
        path=recording.path,
        line=recording.line,
        start_time=start_time,
        seconds=max(0, end_time - start_time) / 1e9,
        token_count=token_count,
        error=_classify_error(recording, span),
        thread_id=sys.intern(str(metadata.get("thread_id", ""))),
        namespace=sys.intern(namespace),
        node=sys.intern(node),
        superstep=_get_integer(recording, metadata, "langgraph_step"),
        has_node_name=span.get("name") in (node, f"execute_task {node}", f"{node}.task"),
    )


def _read_attributes(recording: Recording, owner: Record) -> Record:
    """Return the attributes by key. The value of each is an object with one entry, such as `stringValue`."""
    attributes = {}
    for item in recording.list_objects(owner, "attributes"):
        value = recording.get_field(item, "value", dict) or {}
        attributes[recording.require_field(item, "key", str)] = value.get(
            "stringValue", value.get("intValue", value.get("doubleValue"))
        )
    return attributes


def _read_metadata(attributes: Record) -> Record:
    """Return the run metadata, which OpenInference writes as one JSON string and the others as prefixed keys."""
    metadata = {
        key: attributes[prefix + key]
        for prefix in _METADATA_PREFIXES
        for key in _METADATA_KEYS
        if prefix + key in attributes
    }
    if metadata or "metadata" not in attributes:
        return metadata
    try:
        embedded: Any = json.loads(attributes["metadata"])
    except TypeError, ValueError, RecursionError:
        return {}  # an attribute of the same name from another library
    return embedded if type(embedded) is dict else {}


def _get_integer(recording: Recording, record: Record, key: str) -> int:
    """Return a 64-bit integer, which OTLP writes as a string or a number, and omits if it is 0."""
    try:
        value = int(record.get(key) or 0)
    except TypeError, ValueError, OverflowError:
        value = -1
    if not 0 <= value < 2**64:
        raise recording.build_error(f"expected an unsigned 64-bit integer for {quote_value(key)}")
    return value


def _classify_error(recording: Recording, span: Record) -> SpanError | None:
    for event in recording.list_objects(span, "events"):
        if event.get("name") == "exception":
            attributes = _read_attributes(recording, event)
            class_name = str(attributes.get("exception.type")).rpartition(".")[2]
            if class_name == "Exception":
                # LangSmith gives the class only at the start of the message.
                class_name = str(attributes.get("exception.message")).partition("(")[0]
            if class_name in _EXCEPTION_KINDS:
                return _EXCEPTION_KINDS[class_name]
    status = recording.get_field(span, "status", dict) or {}
    return "failure" if status.get("code") in _ERROR_STATUS_CODES else None
