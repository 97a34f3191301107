"""YAML 1.2: builds plain data and positions from the parser's tree, within the limits on input."""

import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from .document import Document, PositionNode
from .formatting import quote_value
from .limits import MAX_DEPTH, MAX_VALUES, make_depth_error
from .text import Source, SourceError, Span
from .yaml_cursor import LocatedKey, YamlCursor
from .yaml_parser import parse_tree
from .yaml_scalars import resolve_core_scalar, resolve_legacy_scalar

type _TreeNode = Any

_LEGACY_DIRECTIVE = r"(?:\s++|#.*+|%TAG.*+)*+%YAML[ \t]+1\.1\b"
_TYPED_TAG = r"(?:!!|!<tag:yaml\.org,2002:)(?:int|float|bool|null)>?"
# JSON writers escape an astral character as a surrogate pair, which the parser refuses. Masking the two backslashes
# with a noncharacter keeps every offset, and each scalar then restores them as its own style requires.
_SURROGATE_PAIR = r"\\(u[dD][89abAB][0-9a-fA-F]{2})\\(u[dD][c-fC-F][0-9a-fA-F]{2})"
_MASK = "\ufdd0"
_MASKED_PAIR = rf"{_MASK}u([0-9a-fA-F]{{4}}){_MASK}u([0-9a-fA-F]{{4}})"


class Tagged(NamedTuple):
    """A scalar with one of the tags that the caller asked to keep, such as `!file`."""

    tag: str
    value: str


class _Anchor(NamedTuple):
    value: Any
    mark: PositionNode
    value_count: int
    depth: int


def read_yaml(
    source: Source,
    start: int = 0,
    end: int | None = None,
    *,
    merges: bool = False,
    repeated_keys: bool = False,
    legacy: bool | None = False,
    tags: Collection[str] = (),
) -> Document:
    """Return the one document in `source.text[start:end]`. Keys are always strings.

    `merges` gives `<<` its meaning, and `repeated_keys` lets the later of two equal keys win. `legacy`
    types scalars by YAML 1.1; None leaves that to a `%YAML` directive. Tags outside `tags` are ignored.
    """
    text = source.text[:end]
    if "\\u" in text:
        text = re.sub(_SURROGATE_PAIR, rf"{_MASK}\1{_MASK}\2", text)
    tree = parse_tree(Span(source, start, len(text)), text[start:])
    if legacy is None:
        legacy = re.compile(_LEGACY_DIRECTIVE).match(text, start) is not None
    cursor = YamlCursor(text, start)
    resolve_scalar = resolve_legacy_scalar if legacy else resolve_core_scalar
    builder = _DocumentBuilder(source, cursor, resolve_scalar, merges, repeated_keys, tags)
    data, mark = (
        builder.build_node(tree, cursor.find_next_token(), 0) if tree else (None, PositionNode(source, start, start))
    )
    # The cursor reaches the end only if the tree accounts for every token.
    while cursor.consume_marker("..."):
        pass
    if (offset := cursor.find_next_token()) < len(text):
        raise _make_trailing_content_error(Span(source, offset, len(text)).get_first_line())
    return Document(source, data, lambda: mark)


def _make_trailing_content_error(span: Span) -> SourceError:
    if span.text.startswith("---"):
        message = "a second YAML document starts here; expected only one"
        return SourceError(span, message, "remove this line, or move what follows to a file of its own")
    return SourceError(span, "invalid YAML: unexpected text after the document", "check this line's indentation")


def _unmask_surrogate_pairs(content: str, style: str) -> str:
    if style != "double":
        return re.sub(_MASKED_PAIR, r"\\u\1\\u\2", content)
    return re.sub(_MASKED_PAIR, lambda pair: bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be", "replace"), content)


class _DocumentBuilder:
    """Visits the tree in document order, in step with `cursor`. Aliases share their anchor's value."""

    def __init__(
        self,
        source: Source,
        cursor: YamlCursor,
        resolve_scalar: Callable[[str], Any],
        merges: bool,
        repeated_keys: bool,
        tags: Collection[str],
    ) -> None:
        self.source = source
        self.cursor = cursor
        self.resolve_scalar = resolve_scalar
        self.merges = merges
        self.repeated_keys = repeated_keys
        self.tags = tags
        self.anchors: dict[str, _Anchor] = {}
        # Both count aliases as expanded. `max_depth` is that of the innermost open anchor.
        self.value_count = 0
        self.max_depth = 0

    def build_node(self, node: _TreeNode, start: int, depth: int, is_key: bool = False) -> tuple[Any, PositionNode]:
        """Return the value and the position of `node`, which lies inside `depth` collections.

        `start` is the offset of the cursor's next token.
        """
        anchor, tag = node.anchor, node.tag
        build_content = _BUILDERS[node.kind]
        if anchor is None and tag is None:
            return build_content(self, node, start, depth, is_key)
        self.cursor.consume_properties((anchor is not None) + (tag is not None))
        outer_count, outer_depth = self.value_count, self.max_depth
        self.max_depth = depth
        value, mark = build_content(self, node, self.cursor.find_next_token(), depth, is_key or tag is not None)
        if tag is not None and node.kind == "scalar" and not is_key:
            self.value_count += 1
            value = self._apply_tag(tag, value)
        mark.start = start
        if anchor is not None:
            self.anchors[anchor] = _Anchor(value, mark, self.value_count - outer_count, self.max_depth - depth)
        self.max_depth = max(self.max_depth, outer_depth)
        return value, mark

    def _apply_tag(self, tag: str, content: str) -> Any:
        if tag in self.tags:
            return Tagged(tag, content)
        return resolve_core_scalar(content) if re.fullmatch(_TYPED_TAG, tag) else content

    def _build_scalar(self, node: _TreeNode, start: int, depth: int, is_untyped: bool) -> tuple[Any, PositionNode]:
        cursor, style = self.cursor, node.style
        content = cursor.consume_scalar(start, style, node.value)
        mark = PositionNode(self.source, cursor.offset if style == "null" else start, cursor.offset)
        if _MASK in content:
            content = _unmask_surrogate_pairs(content, style)
        if is_untyped:
            return content, mark
        self.value_count += 1
        return (self.resolve_scalar(content) if style in ("plain", "null") else content), mark

    def _build_alias(self, node: _TreeNode, start: int, depth: int, is_untyped: bool) -> tuple[Any, PositionNode]:
        anchor = self.anchors[node.value]
        end = self.cursor.offset = start + 1 + len(node.value)
        self._count_values(anchor.value_count, depth + anchor.depth, start, end)
        return anchor.value, PositionNode(self.source, start, end, anchor.mark.children)

    def _build_sequence(self, node: _TreeNode, start: int, depth: int, is_untyped: bool) -> tuple[Any, PositionNode]:
        depth += 1
        self._count_values(1, depth, start, start + 1)
        cursor, is_flow = self.cursor, node.style == "flow"
        items, children = [], []
        indicator, separator = ("[", ",") if is_flow else ("-", "-")
        for child in node.value:
            item, mark = self.build_node(child, cursor.consume_entry_indicator(indicator), depth)
            items.append(item)
            children.append(mark)
            indicator = separator
            if self.value_count > MAX_VALUES:
                self._count_values(0, depth, mark.start, mark.end)
        if is_flow:
            cursor.consume_entry_indicator(indicator)
            cursor.consume_indicator("]")
        return items, PositionNode(self.source, start, cursor.offset, children)

    def _build_mapping(self, node: _TreeNode, start: int, depth: int, is_untyped: bool) -> tuple[Any, PositionNode]:
        depth += 1
        self._count_values(1, depth, start, start + 1)
        cursor = self.cursor
        # The single pair in `[key: value]` has flow style and no braces.
        has_braces = cursor.text.startswith("{", start) and node.style == "flow"
        mapping: dict[str, Any] = {}
        children: dict[str, PositionNode] = {}
        if has_braces:
            cursor.consume_indicator("{")
        for key_node, value_node in node.value:
            key, key_start, key_end, value_start = cursor.consume_word_key() or self._build_key(key_node, depth)
            if key in mapping and not self.repeated_keys:
                message = (
                    f"the key {quote_value(key)} is repeated; "
                    f"it is first set on line {children[key].get_head_span().line}"
                )
                raise SourceError(Span(self.source, key_start, key_end), message, "merge the two, or remove one")
            mapping[key], mark = self.build_node(value_node, value_start, depth)
            mark.key_start, mark.key_end = key_start, key_end
            children[key] = mark
            if has_braces:
                cursor.consume_indicator(",")
        if has_braces:
            cursor.consume_indicator("}")
        if self.merges and "<<" in mapping:
            _apply_merge_key(mapping, children)
        return mapping, PositionNode(self.source, start, cursor.offset, children)

    def _build_key(self, node: _TreeNode, depth: int) -> LocatedKey:
        """Move past the key `node` and its colon."""
        cursor = self.cursor
        cursor.consume_explicit_key()
        key, mark = self.build_node(node, cursor.find_next_token(), depth, is_key=True)
        if isinstance(key, (dict, list)):
            span = Span(self.source, mark.start, mark.end)
            raise SourceError(span, "a list or mapping cannot be a key", "quote the text if it starts with '{' or '['")
        cursor.consume_indicator(":")
        return str(key), mark.start, mark.end, cursor.find_next_token()

    def _count_values(self, count: int, depth: int, start: int, end: int) -> None:
        """Account for `count` values that reach down to `depth`. Raises `SourceError` past a limit."""
        self.value_count += count
        if depth > self.max_depth:
            self.max_depth = depth
        if depth > MAX_DEPTH:
            raise make_depth_error(Span(self.source, start, end))
        if self.value_count > MAX_VALUES:
            raise SourceError(
                Span(self.source, start, end),
                f"this file holds more than {MAX_VALUES:,} values once its aliases are expanded",
                "split the graph, or use fewer nested aliases",
            )


_BUILDERS = {
    "scalar": _DocumentBuilder._build_scalar,
    "alias": _DocumentBuilder._build_alias,
    "sequence": _DocumentBuilder._build_sequence,
    "mapping": _DocumentBuilder._build_mapping,
}


def _apply_merge_key(mapping: dict[str, Any], children: dict[str, PositionNode]) -> None:
    """Replace `<<` in `mapping` and its position table `children` by the entries that it merges."""
    merged, mark = mapping.pop("<<"), children.pop("<<")
    operands = zip(merged, mark.children, strict=True) if isinstance(merged, list) else [(merged, mark)]
    for operand, operand_mark in operands:
        if not isinstance(operand, dict):
            span = Span(mark.source, mark.start, mark.end)
            raise SourceError(span, "'<<' merges only mappings", "give it a mapping's alias")
        for key, value in operand.items():
            if key not in mapping:
                mapping[key], children[key] = value, operand_mark.children[key]
