"""Renders the docstrings of rules as a list, a manual page, a Markdown reference or JSON."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from graphlint.model import Rule

from .json_output import encode_json, select_attributes
from .terminal import join_lines

_EVERY_DIALECT = "every dialect"
_RULE_KEYS = ("name", "level", "dialect", "summary", "manual")
# Generated from the corpus, which a wheel does not hold, by `python -m tests.rule_pages`.
EXAMPLES_PATH = Path(__file__).with_name("rule_examples.json")
_REFERENCE_HEADER = """\
# Rules

`graphlint rules NAME` prints any entry of this page. The examples are excerpts of the test cases in `corpus/`: `>`
marks the line of the finding, and `...` stands for omitted lines. `python -m tests.rule_pages` generates this page.
"""


class Excerpt(NamedTuple):
    path: str
    flags: str  # of the check
    rows: Sequence[str]  # its lines, each after a gutter of two characters


class RuleExample(NamedTuple):
    failing: Sequence[Excerpt]
    message: str
    passing: Sequence[Excerpt]


def format_rule_key(rule: Rule) -> str:
    return f"{rule.dialect}/{rule.name}" if rule.dialect else rule.name


def load_rule_examples() -> dict[str, RuleExample]:
    """Return the examples of the built-in rules, by `format_rule_key`."""
    return {
        key: RuleExample(list(map(Excerpt._make, failing)), message, list(map(Excerpt._make, passing)))
        for key, (failing, message, passing) in json.loads(EXAMPLES_PATH.read_bytes()).items()
    }


def _format_example(example: RuleExample) -> str:
    """Return `example` as indented blocks, which are both plain text and Markdown."""
    paragraphs = [
        *_format_excerpts("Fails", example.failing),
        f"    = {example.message}",
        *_format_excerpts("Passes", example.passing),
    ]
    return "\n\n".join(paragraphs)


def _format_excerpts(heading: str, excerpts: Sequence[Excerpt]) -> list[str]:
    paragraphs = []
    for index, (path, flags, rows) in enumerate(excerpts):
        if index:
            paragraphs.append(f"and in `{path}`:")
        else:
            paragraphs.append(f"{heading}, in `{path}` with `{flags}`:" if flags else f"{heading}, in `{path}`:")
        paragraphs.append("\n".join(f"    {row}".rstrip() for row in rows) or "    (an empty file)")
    return paragraphs


def _format_manual(rule: Rule, examples: Mapping[str, RuleExample]) -> str:
    example = examples.get(format_rule_key(rule))
    return f"{rule.manual}\n\n{_format_example(example)}\n" if example else f"{rule.manual}\n"


def _group_by_dialect(rules: Sequence[Rule]) -> dict[str, list[Rule]]:
    groups = defaultdict(list)
    for rule in sorted(rules, key=lambda rule: (rule.dialect or "", rule.name)):
        groups[rule.dialect or _EVERY_DIALECT].append(rule)
    return groups


def render_rule_list(rules: Sequence[Rule]) -> str:
    name_width = max(len(rule.name) for rule in rules)
    sections = []
    for dialect, group in _group_by_dialect(rules).items():
        rows = [f"  {rule.name:<{name_width}}  {rule.level:<7}  {rule.summary}" for rule in group]
        sections.append(join_lines([dialect, *rows]))
    return "\n".join(sections)


def render_rule_page(rules: Sequence[Rule]) -> str:
    examples = load_rule_examples()
    return "\n".join(
        f"{rule.name} ({rule.level}, {rule.dialect or _EVERY_DIALECT})\n\n{_format_manual(rule, examples)}"
        for rule in rules
    )


def render_rule_reference(rules: Sequence[Rule], examples: Mapping[str, RuleExample] | None = None) -> str:
    """Return the Markdown reference. `examples` defaults to those that ship with the package."""
    if examples is None:
        examples = load_rule_examples()
    sections = [_REFERENCE_HEADER]
    for dialect, group in _group_by_dialect(rules).items():
        sections.append(f"## For {dialect}\n")
        sections += [
            f"### {rule.name}\n\n*{rule.level.capitalize()}.* {_format_manual(rule, examples)}" for rule in group
        ]
    return "\n".join(sections)


def render_rules_json(rules: Sequence[Rule]) -> str:
    return encode_json({"rules": [select_attributes(rule, _RULE_KEYS) for rule in rules]})
