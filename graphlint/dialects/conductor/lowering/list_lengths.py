"""The lengths of the lists that for-each groups, `questions` steps and sub-workflows receive."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from graphlint.analysis.expressions import Arithmetic, Conditional, Constant, Expression, Opaque, walk_tree
from graphlint.source import Place, Source, SourceError, read_yaml

from ..model import get_known_string
from ..syntax.nodes import (
    CALL,
    PREFIX_SLICE,
    RANGE_FUNCTION,
    SUBSCRIPT,
    Body,
    Filter,
    ListLiteral,
    MethodCall,
    ParseError,
    Path,
    PathRead,
    RawText,
)
from .symbols import SymbolTable
lazy from ..syntax.jinja import parse_template

_MAX_PATHS = 50
_MAX_REFERENCE_DEPTH = 4
_MAX_RANGE_ARGUMENT = 10**15
_PLACEHOLDER = re.compile(r"\{\{[^{}]*+\}\}")
_LENGTH_PRESERVING_FILTERS = ("list", "sort", "reverse", "map")
_JSON_FILTERS = ("tojson", "json")
_SUBSET_FILTERS = ("select", "reject", "selectattr", "rejectattr", "unique")


class LengthRange(NamedTuple):
    minimum: int
    maximum: int


class ListLengths:
    """`input_lengths` gives, by input name, the lengths of the lists that a caller passes."""

    def __init__(self, symbols: SymbolTable, input_lengths: Mapping[str, LengthRange]) -> None:
        self._symbols, self._workflow = symbols, symbols.workflow
        self._depth = 0
        self._ranges: dict[Path, LengthRange | None] = {
            ("workflow", "input", name): lengths for name, lengths in input_lengths.items()
        }

    def bound_path(self, path: Path) -> LengthRange | None:
        """Return the proven range of the length of the list at `path`. An input's default proves nothing."""
        if path not in self._ranges and self._depth < _MAX_REFERENCE_DEPTH:
            self._ranges[path] = None  # a value that depends on itself has no bound
            self._depth += 1
            self._ranges[path] = self._bound_stored_value(path)
            self._depth -= 1
        return self._ranges.get(path) or self._bound_declared_type(path)

    def _bound_declared_type(self, path: Path) -> LengthRange | None:
        value_type = self._symbols.get_type(path)
        if (
            value_type.kind == "array"
            and value_type.is_enforced
            and value_type.maximum is not None
            and value_type.maximum >= 0
        ):
            return LengthRange(max(int(value_type.minimum or 0), 0), int(value_type.maximum))
        return None

    def _bound_stored_value(self, path: Path) -> LengthRange | None:
        match path:
            case (name, "output", *keys) if (stage := self._workflow.stages.get(name)) and stage.kind == "set":
                if len(keys) < 2:
                    return self.bound_template(stage.get_set_value(keys))
        return None

    def bound_template(self, template: Place) -> LengthRange | None:
        """Return the proven range of the length of the list that `template` renders."""
        with suppress(ParseError):
            if text := get_known_string(template):
                return self._bound_rendered(self._symbols.parse_template(text), template)
        return None

    def _bound_rendered(self, node: Expression, template: Place) -> LengthRange | None:
        """Bound the list that the string of `node` is parsed to. A JSON filter keeps the length only here."""
        match node:
            case Body() if len(parts := node.list_visible_parts()) == 1:
                return self._bound_rendered(parts[0], template)
            case RawText(text) if isinstance(items := _parse_yaml(text, template), list):
                return LengthRange(len(items), len(items))
            case Filter((operand, *_), name) if name in _JSON_FILTERS:
                return self._bound_expression(operand)
            case Conditional(_, if_true, if_false):
                return _join_ranges(self._bound_rendered(if_true, template), self._bound_rendered(if_false, template))
        return self._bound_expression(node)

    def _bound_expression(self, node: Expression) -> LengthRange | None:
        """Bound the length of `node`. The grammar is closed: any other form has no bound."""
        match node:
            case PathRead(path):
                return self.bound_path(path)
            case Filter((operand, *_), name) if name in _LENGTH_PRESERVING_FILTERS:
                return self._bound_expression(operand)
            case Filter((operand, *_), name) if name in _SUBSET_FILTERS:
                lengths = self._bound_expression(operand)
                return lengths and LengthRange(0, lengths.maximum)
            case Opaque((_, Opaque((Constant(int(stop)),), slice_name)), name):
                if (name, slice_name) == (SUBSCRIPT, PREFIX_SLICE) and stop >= 0:
                    return LengthRange(0, stop)
            case Conditional(_, if_true, if_false):
                return _join_ranges(self._bound_expression(if_true), self._bound_expression(if_false))
            case Arithmetic(operator="+"):
                left, right = map(self._bound_expression, node.operands)
                return left and right and LengthRange(left.minimum + right.minimum, left.maximum + right.maximum)
        length = _get_literal_length(node, {})
        return None if length is None else LengthRange(length, length)

    def guess_max_length(self, source_path: Path) -> int:
        """Return the length of the longest list in the defaults and `set` values that `source_path` derives from."""
        inputs = self._workflow.header["input"].entries()
        defaults = {("workflow", "input", name): declaration["default"].value for name, declaration in inputs}
        lengths, paths = [0], [source_path]
        for path in paths:
            for origin in self._find_origins(path):
                lengths.append(_find_longest_list(origin.value, origin))
                for node in _list_template_nodes(origin):
                    lengths.append(_get_literal_length(node, defaults) or 0)
                    match node:
                        case RawText(text) | Constant(str(text)):
                            lengths.append(_find_longest_list(text, origin))
                        case PathRead() if node.path not in paths and len(paths) < _MAX_PATHS:
                            paths.append(node.path)
        return max(lengths)

    def _find_origins(self, path: Path) -> Iterator[Place]:
        if len(path) > 2 and path[:2] == ("workflow", "input"):
            yield self._workflow.header["input"][path[2]]["default"]
        is_member_output = len(path) > 2 and path[1] == "outputs"
        name, keys = (path[2], path[3:]) if is_member_output else (path[0], path[2:])
        if (stage := self._workflow.stages.get(name)) and stage.kind == "set":
            yield stage.definition["value"]
            yield from (value for key, value in stage.definition["values"].entries() if keys[:1] in ((), (key,)))


def _join_ranges(left: LengthRange | None, right: LengthRange | None) -> LengthRange | None:
    return left and right and LengthRange(min(left.minimum, right.minimum), max(left.maximum, right.maximum))


def _list_template_nodes(template: Place) -> list[Expression]:
    with suppress(ParseError):
        return list(walk_tree(parse_template(template.text or "")))
    return []


def _get_literal_length(node: Expression, values: Mapping[Any, Any]) -> int | None:
    """Return the length of a list literal, a `split` of a literal or a `range`. `values` gives the values of paths."""
    match node:
        case ListLiteral(items):
            return len(items)
        case MethodCall((Constant(str(text)),), "split"):
            return len(text.split())
        case MethodCall((Constant(str(text)), Constant(str(separator))), "split") if separator:
            return len(text.split(separator))
        case Opaque((function, *arguments), name) if name == CALL and function is RANGE_FUNCTION:
            integers = [_evaluate_integer(argument, values) for argument in arguments]
            with suppress(TypeError, ValueError):  # an argument is unknown, or invalid for `range`
                return len(range(*integers))
    return None


def _evaluate_integer(node: Expression, values: Mapping[Any, Any]) -> Any:
    match node:
        case Constant(value):
            pass
        case PathRead(path):
            value = values.get(path)
        case Filter((operand, *_), "int"):
            value = _evaluate_integer(operand, values)
        case _:
            return None
    return value if type(value) is int and abs(value) <= _MAX_RANGE_ARGUMENT else None


def _parse_yaml(text: str, origin: Place) -> Any:
    with suppress(SourceError):
        return read_yaml(Source(origin.document.source.path, text)).data
    return None


def _find_longest_list(value: Any, origin: Place) -> int:
    """Return the length of the longest list within `value`. A string counts as the YAML that it contains."""
    stack = [_parse_yaml(_PLACEHOLDER.sub("x", value), origin) if isinstance(value, str) else value]
    max_length, visited = 0, set()
    while stack:
        item = stack.pop()
        if isinstance(item, (list, dict)) and id(item) not in visited:
            visited.add(id(item))
            stack += item.values() if isinstance(item, dict) else item
            if isinstance(item, list):
                max_length = max(max_length, len(item))
    return max_length
