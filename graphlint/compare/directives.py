"""Compares the `graphlint:` comments of a file."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

from graphlint.source import Source, SourceError, find_directives, quote_value, read_notebook

from .changes import Change, compare_members
from .inputs import InputFile

_IGNORE_DIRECTIVE = re.compile(r"(?P<name>ignore(?:-file)?)\s*\[(?P<rules>[^\]]*)\]")


def compare_directives(old: InputFile, new: InputFile) -> Iterator[Change]:
    """Yield the differences in `graphlint:` comments. Only the removal of an ignore comment is harmless."""
    old_directives, new_directives = _collect_directives(old), _collect_directives(new)
    yield from compare_members("ignore", old_directives["ignore"], new_directives["ignore"], harmless="removed")
    yield from compare_members("comment", old_directives["comment"], new_directives["comment"])


def _collect_directives(item: InputFile) -> dict[str, list[str]]:
    """Describe each directive by its text, its target line and the node that precedes it, which survive a move."""
    descriptions: dict[str, list[str]] = {"ignore": [], "comment": []}
    for file in (item.file, *item.includes):
        try:
            source = read_notebook(file.source) if file.suffix == ".ipynb" else file.source
            file_directives = find_directives(source)
        except SourceError:
            continue
        node_lines = _list_node_lines(item, file.path) if file_directives else []
        for words, line in file_directives:
            ignore = _IGNORE_DIRECTIVE.match(words.text)
            target = "" if ignore and ignore["name"] == "ignore-file" else _describe_target(source, line, node_lines)
            if ignore:
                rules = ignore["rules"].replace(",", " ").split()
                descriptions["ignore"] += [f"{ignore['name']}[{rule}]{target}" for rule in rules]
            else:
                descriptions["comment"].append(" ".join(words.text.split()) + target)
    return descriptions


def _describe_target(source: Source, line: int, node_lines: list[tuple[int, str]]) -> str:
    if line > len(source.line_starts):
        return ""
    text = source.get_line_span(line).text.partition("graphlint:")[0].strip(" \t#/<!-")
    description = f" on {quote_value(' '.join(text.split()))}"
    if index := bisect_right(node_lines, line, key=lambda pair: pair[0]):
        description += f" in {quote_value(node_lines[index - 1][1])}"
    return description


def _list_node_lines(item: InputFile, path: Path) -> list[tuple[int, str]]:
    nodes = (node for workflow in item.workflows for node in workflow.nodes if not node.implicit)
    return sorted((node.place.line, node.id) for node in nodes if node.place.span().source.path == path)
