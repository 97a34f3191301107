"""The changes to a GraphPlan workflow that `graphlint compare` accepts without review."""

import re
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

from graphlint.model import File, Graph
from graphlint.source import Source, SourceError, read_yaml

PROSE_KEYS = (
    "front matter.description",
    "steps.*.description",
    "steps.*.refined_subtask",
    "workflows.*.description",
    "workflows.*.steps.*.task",
)
LIMIT_KEYS = frozendict({"steps.*.timeout": None, "metadata.max_retries": None})

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
# A line that a reader may interpret: a step heading, a numbered step, an annotation, or a `Name: value` field.
_STRUCTURAL_LINE = re.compile(r"#\s*+step|^\s*+\d++\.\s++\*\*|\[\w++:|\*\*\s*+:|:\*\*|^[\s*-]*+\w++:", re.IGNORECASE)


def load_document(graphs: Sequence[Graph]) -> tuple[Any, tuple[()]]:
    file = graphs[0].file
    if file.suffix == ".md":
        return _parse_skill(file), ()
    if file.suffix in (".bpmn", ".xml"):
        return _canonicalize_xml(file.source.text), ()
    return file.source.text if file.has_syntax_error else file.data, ()


def _parse_skill(file: File) -> dict[str, Any]:
    """Return the front matter, and the structural lines and code blocks of the body. The rest is prose."""
    text = file.source.text.replace("\r\n", "\n")
    front_matter = None
    if match := _FRONT_MATTER.match(text):
        text = text[match.end() :]
        try:
            front_matter = read_yaml(Source(file.path, match[1])).data
        except SourceError:
            front_matter = match[1]
    lines = []
    in_code_block = expects_value = False
    for line in filter(str.strip, text.split("\n")):
        is_fence = line.lstrip().startswith(("```", "~~~"))
        in_code_block ^= is_fence
        if in_code_block or is_fence or expects_value or _STRUCTURAL_LINE.search(line):
            lines.append(line.rstrip())
            expects_value = lines[-1].endswith((":", ":**", ","))  # the value continues on the next line
    return {"front matter": front_matter, "body": "\n".join([*lines, ""])}


def _canonicalize_xml(text: str) -> str:
    """Return one element on each line, without comments and with sorted attributes."""
    try:
        return ElementTree.canonicalize(text, strip_text=True).replace("><", ">\n<")
    except ElementTree.ParseError, ValueError:
        return text
