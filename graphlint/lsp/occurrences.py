"""Finding where a node id is written, and what the syntax around each occurrence says about it."""

import re
from collections.abc import Iterator, Mapping
from enum import IntEnum

from graphlint.model import File
from graphlint.source import Place, Source, Span

_DATA_SUFFIXES = (".yaml", ".yml", ".json")
_MARKUP_SUFFIXES = (".md", ".markdown", ".bpmn", ".xml")
_CONTEXT_LENGTH = 200
_CURSOR = "\0"  # stands for the occurrence in the patterns below, which spell it `@`


class Role(IntEnum):
    """In order of precedence, for text that is reached twice through a YAML alias."""

    DATA = 0  # names something else, so it is never renamed
    POSSIBLE = 1  # prose or a value; renamed only if the graph depends on it
    AMBIGUOUS = 2  # looks like a reference; the rename is refused unless the graph depends on it
    REFERENCE = 3


def _compile_roles(*entries: tuple[Role, str]) -> list[tuple[Role, re.Pattern[str]]]:
    return [(role, re.compile(pattern.replace("@", _CURSOR))) for role, pattern in entries]


# The first match wins. References are listed even where no analysis reads them, because no check would miss them.
_ROLE_PATTERNS = {
    "atomic": _compile_roles(
        (Role.DATA, r"-->\|[^|\n]*@"),
        (Role.REFERENCE, r"@\s*-->|-->(\|[^|\n]*\|)?\s*@|\bnode:@|@(['\u2019]s|`)?[ .]retryCount"),
    ),
    "conductor": _compile_roles(
        (Role.REFERENCE, r"(?<![\w.])@\.(outputs?|errors)\b|\.(outputs|errors)(\.|\[['\"])@"),
        (Role.REFERENCE, r"history(\.count\(|\[-?\d+\]\s*[=!]=\s*)['\"]@|@['\"]\s+(not\s+)?in\s+context\.history"),
        (Role.REFERENCE, r"['\"]@['\"]\s+(not\s+)?in\s+\w+\.(outputs|errors)\b(?![.\[])"),
        (Role.DATA, r"\boutput\.[\w.]+\s*[=!]=\s*['\"]@"),
    ),
    "graph-plan": _compile_roles(
        (Role.REFERENCE, r"\bStep \d+ [-\u2013\u2014] @[ \t]*([;,(\r\n]|\Z)"),
        (Role.REFERENCE, r"(\b(id|\w+Ref|bpmnElement)=['\"]|flowNodeRef>)@['\"<]"),
    ),
    "langgraph": _compile_roles(
        (Role.REFERENCE, r"(->|Command\[)\s*(\w+\.)?Literal\[[^]]*@"),
    ),
}
# The keys whose value is a node id, unless the key is part of the user's own data.
_REFERENCE_KEYS = {
    "agent-graph": {"from", "to", "over"},
    "atomic": {"id", "dependsOn"},
    "conductor": {"entry_point", "to", "route", "agents"},
    "graph-plan": {"depends_on", "on_reject"},
    "open-design": {"stageId"},
    "workflow-kit": {"from", "to", "nodeId", "affected", "dependsOn"},
}
_TEMPLATE_TAG = re.compile(r"\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)", re.DOTALL)
_TEMPLATE_STRING = re.compile(r"'[^']*'|\"[^\"]*\"")
_TEMPLATE_NON_VARIABLE = re.compile(rf"(\.|\|\s*|\bis\s+(not\s+)?){_CURSOR}|{_CURSOR}\s*(\(|=(?!=))")
_CODE_COMMENT = re.compile(r"[ \t]*(#|//|/?\*)")


def compile_word(name: str) -> re.Pattern[str]:
    """Return a pattern for `name` as a whole word. An id may hold hyphens, but an arrow is no part of one."""
    return re.compile(rf"(?<!\w)(?<!\w-){re.escape(name)}(?!\w|-\w)")


def is_code(file: File) -> bool:
    return file.suffix not in (*_DATA_SUFFIXES, *_MARKUP_SUFFIXES)


def find_occurrences(file: File, source: Source, dialect: str, name: str) -> Mapping[int, Role]:
    """Return the role of each occurrence of `name` in `source`, the text of `file`, by offset."""
    if file.suffix in _DATA_SUFFIXES:
        occurrences = _scan_value(file.document.root, dialect, name)
    else:
        occurrences = _scan_text(source, dialect, name, is_code(file))
    roles: dict[int, Role] = {}
    for span, role in occurrences:
        if span.text == name and span.source.path == source.path:
            roles[span.start] = max(role, roles.get(span.start, role))
    return roles


def _scan_value(root: Place, dialect: str, name: str) -> Iterator[tuple[Span, Role]]:
    """Scan the strings of a document after unescaping, so that keys and comments are left out."""
    worklist, word = [root], compile_word(name)
    while worklist:
        place = worklist.pop()
        worklist += [*place, *(child for _, child in place.entries())]
        for match in word.finditer(place.text or ""):
            role = _match_role(dialect, match)
            if role is None and dialect == "conductor":
                role = _classify_template_word(match)
            if role is None:
                key = next((key for key in reversed(place.path) if isinstance(key, str)), None)
                is_id_field = place.text == name and key in _REFERENCE_KEYS.get(dialect, ())
                role = Role.AMBIGUOUS if is_id_field else Role.POSSIBLE
            yield place.part(*match.span()).span(), role


def _scan_text(source: Source, dialect: str, name: str, is_program: bool) -> Iterator[tuple[Span, Role]]:
    for match in compile_word(name).finditer(source.text):
        span = Span(source, *match.span())
        role = _match_role(dialect, match)
        if is_program:
            role = _classify_code_word(span, role)
        yield span, Role.POSSIBLE if role is None else role


def _classify_code_word(span: Span, pattern_role: Role | None) -> Role:
    """In a program an id is a whole string literal, and the program may use any such literal as one."""
    source, start, end = span
    quote = source.text[max(start - 1, 0) : start]
    is_literal = quote in ("'", '"', "`") and source.text.startswith(quote, end)
    if not is_literal or _CODE_COMMENT.match(source.get_line_span(span.line).text):
        return Role.DATA
    # The key of a path map entry that maps an id to itself.
    if re.compile(rf"{quote}\s*:\s*['\"]{re.escape(span.text)}['\"]").match(source.text, end):
        return Role.REFERENCE
    return Role.AMBIGUOUS if pattern_role is None else pattern_role


def _get_context(match: re.Match[str]) -> str:
    start, end = match.span()
    return (
        f"{match.string[max(start - _CONTEXT_LENGTH, 0) : start]}{_CURSOR}{match.string[end : end + _CONTEXT_LENGTH]}"
    )


def _match_role(dialect: str, match: re.Match[str]) -> Role | None:
    context = _get_context(match)
    return next((role for role, pattern in _ROLE_PATTERNS.get(dialect, ()) if pattern.search(context)), None)


def _classify_template_word(match: re.Match[str]) -> Role | None:
    """Return the role of `match` if it is inside a Jinja tag, where each step is a variable."""
    tag = next((tag for tag in _TEMPLATE_TAG.finditer(match.string) if tag.start() < match.start() < tag.end()), None)
    if tag is None:
        return None
    for string in _TEMPLATE_STRING.finditer(match.string, *tag.span()):
        if string.start() < match.start() < string.end():
            may_name_step = string[0][1:-1] == match[0] and re.search(r"\b(context|outputs|errors)\b", tag[0])
            return Role.AMBIGUOUS if may_name_step else Role.DATA
    return Role.DATA if _TEMPLATE_NON_VARIABLE.search(_get_context(match)) else Role.REFERENCE
