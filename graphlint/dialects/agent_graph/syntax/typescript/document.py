"""Conversion of terms to the data form, with the position of the token that each value came from."""

from copy import copy
from typing import Any

from graphlint.source import MAX_DEPTH, MAX_VALUES, Document, PositionNode, find_closest_match

from ..values import OPTION_KEYS, FunctionSource, OpenDict, UnorderedList, may_be_absent
from .library import get_member
from .terms import UNDEFINED, Closure, Record, Term, UnorderedArray

_EXECUTOR_KEYS = ("backend", "makeLeafAgent", "makeWorkerAgent", "brain", "driverBackend")


class DocumentBuilder:
    """Terms share subterms and data does not, so all the graphs of a file share one limit on size."""

    def __init__(self) -> None:
        self._remaining_values = MAX_VALUES
        self._converted: dict[int, tuple[Term, Any, PositionNode]] = {}  # holding the term keeps its id unique

    def convert_term(self, term: Term) -> tuple[Any, PositionNode]:
        if id(term) not in self._converted:
            self._converted[id(term)] = term, *self._convert_nested(term, 0)
        return self._converted[id(term)][1:]

    def _convert_nested(self, term: Term, depth: int) -> tuple[Any, PositionNode]:
        self._remaining_values -= 1
        if isinstance(term.value, (list, Record)):
            if depth >= MAX_DEPTH:
                term = term.with_unknown(f"it is nested more than {MAX_DEPTH} deep")
            elif self._remaining_values < 0:
                term = term.with_unknown(f"it has more than {MAX_VALUES:,} values")
        value, span = term.value, term.module.get_span(term.node)
        position = PositionNode(*span)
        if isinstance(value, Record):
            return self._convert_record(value, position, depth), position
        if isinstance(value, list):
            return self._convert_array(value, position, depth), position
        if isinstance(value, Closure):
            return FunctionSource(span.text), position
        return None if value is UNDEFINED else value, position

    def _convert_array(self, array: list[Term], position: PositionNode, depth: int) -> list[Any]:
        items: list[Any] = []
        if isinstance(array, UnorderedArray):
            items = UnorderedList()
            items.unknown = array.unknown.value
        position.children = []
        for term in array:
            item, item_position = self._convert_nested(term, depth + 1)
            items.append(item)
            position.children.append(item_position)
        return items

    def _convert_record(self, record: Record, position: PositionNode, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        if record.unknown:
            mapping = OpenDict()
            mapping.unknown = record.unknown.value
        position.children = {}
        for key, term in record.fields.items():
            if term.value is UNDEFINED:
                continue
            mapping[key], value_position = self._convert_nested(term, depth + 1)
            position.children[key] = value_position
            if (site := record.key_sites.get(key)) and site.module is term.module:
                _, value_position.key_start, value_position.key_end = site.module.get_span(site.node)
        return mapping

    def build_document(self, graph: Term, options: Term | None) -> Document:
        """Return `graph` as data, with the run options under the key `options`."""
        data, position = self.convert_term(graph)
        if isinstance(data, dict):
            data, position = (
                copy(data),
                PositionNode(position.source, position.start, position.end, dict(position.children)),
            )
            data.pop("options", None)  # the runtime does not read options from the graph
            if options is not None:
                data["options"], position.children["options"] = self.convert_term(_simplify_options(options))
        return Document(position.source, data, lambda: position)


def _simplify_options(options: Term) -> Term:
    """Reduce lenses to their ids, and an executor or a misspelt key to its presence. Drop other keys."""
    record = options.value
    if not isinstance(record, Record):
        return options
    fields = {}
    for key, term in record.fields.items():
        if key in OPTION_KEYS:
            fields[key] = term
        elif key in _EXECUTOR_KEYS or find_closest_match(key, OPTION_KEYS, 0.8):
            is_present = not (term.value is UNDEFINED or term is record.unknown or may_be_absent(term.value))
            fields[key] = term.with_value(True) if is_present else term
    if (analysts := fields.get("analysts")) and analysts.value is not UNDEFINED:
        kinds = get_member(analysts, "kinds")
        if isinstance(kinds.value, list):
            kinds = kinds.with_value([get_member(kind, "id") for kind in kinds.value])
        elif not kinds.is_unknown:
            kinds = analysts.with_unknown("it has no array 'kinds'")
        fields["analysts"] = kinds
    if (registry := fields.get("registry")) and isinstance(registry.value, Record):
        fields["registry"] = registry.with_unknown("it is a custom registry")
    return options.with_value(Record(fields, record.key_sites, record.unknown))
