"""Regenerates the rules' examples and `docs/rules.md` from the corpus: `python -m tests.rule_pages`.

The example of a rule is the pair of a failing case and a case with no error or warning that gives the shortest
excerpts. An excerpt holds the line of the finding and the lines in which the two cases differ, with context.
"""

import json
import re
import tempfile
from collections import Counter
from contextlib import chdir
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import NamedTuple

import graphlint
from graphlint.config.plugins import load_plugins
from graphlint.report.rule_docs import EXAMPLES_PATH, Excerpt, RuleExample, format_rule_key, render_rule_reference
from graphlint.testing import Case
from tests.examples import CASES, ROOT

REFERENCE_PATH = ROOT / "docs/rules.md"
SETTINGS_FILE = "graphlint.toml"
CONTEXT_LINES = 2
MAX_EXCERPT_LINES = 16
MAX_LINE_LENGTH = 200
SHORTLIST_LENGTH = 12
# Costs, in characters of excerpt.
OTHER_FINDING_COST = 150
UNDECLARED_NEAR_MISS_COST = 150
DIFFERING_LINE_COST = 30
# Deleting the construct passes too, but does not show how to write it.
DELETED_WORD_COST = 1500


class Failure(NamedTuple):
    case: Case
    path: str
    line: int
    words: frozenset[str]  # of that line


def list_fixed_cases(case):
    """Yield `case` as its fixes leave it, as a near miss of each rule that it fails."""
    findings = (*case.expected.get("findings", ()), *case.expected.get("notes", ()))
    expected = {key: case.expected[key] for key in ("paths", "options") if key in case.expected}
    expected["passes"] = [finding.split()[-1] for finding in findings]
    for key in ("fixed", "unsafe_fixed"):
        if key in case.expected:
            yield Case(f"{case.name}/{key}", case.file, {**case.files, case.file: case.expected[key]}, expected)


CASES_BY_NAME = {variant.name: variant for case in CASES for variant in (case, *list_fixed_cases(case))}


@cache
def check_case(name):
    case = CASES_BY_NAME[name]
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        case.write(Path(directory))
        return graphlint.check(case.expected.get("paths", ["."]), **case.expected.get("options", {})).findings


@cache
def get_line_set(name):
    return frozenset(line for text in CASES_BY_NAME[name].files.values() for line in text.splitlines())


@cache
def get_word_set(text):
    return frozenset(re.findall(r"[A-Za-z]\w*", text))


def list_failures(rule, cases):
    for case in cases:
        for finding in (*case.expected.get("findings", ()), *case.expected.get("notes", ())):
            if finding.endswith(f" {rule.name}"):
                *path_parts, line, _ = finding.partition(" ")[0].split(":")
                path = ":".join(path_parts) or case.file
                lines = case.files.get(path, "").splitlines()
                if int(line) <= len(lines):
                    yield Failure(case, path, int(line), get_word_set(lines[int(line) - 1]))


def is_passing_candidate(rule, case):
    """A case with findings of other rules qualifies only as a declared near miss."""
    return not case.expected.get("findings") or rule.name in case.expected.get("passes", ())


def measure_distance(rule, failure, passing):
    """Return how much `passing` distracts from the one difference that matters."""
    distance = DIFFERING_LINE_COST * len(get_line_set(failure.case.name) ^ get_line_set(passing.name))
    distance += OTHER_FINDING_COST * len(failure.case.expected.get("findings", ()))
    distance += 3 * OTHER_FINDING_COST * len(passing.expected.get("findings", ()))
    deleted_words = failure.words - get_word_set(passing.files.get(failure.path, ""))
    distance += DELETED_WORD_COST * len(deleted_words) // max(len(failure.words), 1)
    if rule.name not in passing.expected.get("passes", ()):
        distance += UNDECLARED_NEAR_MISS_COST
    # With other options the same text may pass, which says nothing about how to write it.
    failing_options, passing_options = (case.expected.get("options", {}) for case in (failure.case, passing))
    if failing_options != passing_options:
        distance += UNDECLARED_NEAR_MISS_COST * (2 + 2 * len(failing_options.keys() ^ passing_options.keys()))
    return distance


def select_ranges(failing_lines, passing_lines, finding_index):
    """Return the line indexes to show of each text: those at the finding, then the nearest differences that fit."""
    opcodes = SequenceMatcher(None, failing_lines, passing_lines, autojunk=False).get_opcodes()
    failing_indexes, passing_indexes = {finding_index}, set()
    for _, start, end, other_start, other_end in opcodes:
        if start <= finding_index < end:
            passing_indexes.add(min(other_start + finding_index - start, max(other_start, other_end - 1)))
    differences = [opcode[1:] for opcode in opcodes if opcode[0] != "equal"]
    differences.sort(key=lambda hunk: max(hunk[0] - finding_index, finding_index - hunk[1] + 1, 0))
    for start, end, other_start, other_end in differences:
        extended_failing = failing_indexes | set(range(start, max(end, start + 1)))
        extended_passing = passing_indexes | set(range(other_start, max(other_end, other_start + 1)))
        if max(len(add_context(extended_failing)), len(add_context(extended_passing))) <= MAX_EXCERPT_LINES:
            failing_indexes, passing_indexes = extended_failing, extended_passing
    return add_context(failing_indexes), add_context(passing_indexes or {0})


def add_context(indexes):
    shown = {index + offset for index in indexes for offset in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    return shown | {index + 1 for index in shown if index + 2 in shown}


def build_excerpt(case, path, indexes, finding_index=None):
    lines, rows, previous_index = case.files[path].splitlines(), [], None
    for index in sorted(indexes.intersection(range(len(lines)))):
        if previous_index is not None and index > previous_index + 1:
            rows.append("  ...")
        text = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in lines[index])
        if len(text) > MAX_LINE_LENGTH:
            text = f"{text[:MAX_LINE_LENGTH]}..."
        rows.append(f"{'>' if index == finding_index else ' '} {text}".rstrip())
        previous_index = index
    options = case.expected.get("options", {})
    flags = [format_flag(name, value) for name, value in options.items()]
    return Excerpt(path, " ".join(flags), "\n".join(rows).strip("\n").splitlines())


def format_flag(name, value):
    flag = f"--{name.replace('_', '-')}"
    if value is True:
        return flag
    return f"{flag} {','.join(value) if isinstance(value, list) else value}"


def build_excerpts(failure, passing):
    failing_lines = failure.case.files[failure.path].splitlines()
    passing_path = failure.path
    if passing_path not in passing.files:
        passing_path = max(passing.files, key=lambda path: len({*passing.files[path].splitlines()} & {*failing_lines}))
    finding_index = failure.line - 1
    failing_indexes, passing_indexes = select_ranges(
        failing_lines, passing.files[passing_path].splitlines(), finding_index
    )
    failing_excerpts = [build_excerpt(failure.case, failure.path, failing_indexes, finding_index)]
    passing_excerpts = [build_excerpt(passing, passing_path, passing_indexes)]
    if failure.case.files[failure.path] == passing.files[passing_path]:
        for path in sorted({*failure.case.files, *passing.files} - {failure.path, passing_path, SETTINGS_FILE}):
            add_file_difference(path, (failure.case, passing), (failing_excerpts, passing_excerpts))
    # The settings may be what the rule is about, so they are shown in full even where they do not differ.
    for case, excerpts in ((failure.case, failing_excerpts), (passing, passing_excerpts)):
        if SETTINGS_FILE in case.files and excerpts[0].path != SETTINGS_FILE:
            excerpts.append(build_excerpt(case, SETTINGS_FILE, set(range(MAX_EXCERPT_LINES))))
    return failing_excerpts, passing_excerpts


def add_file_difference(path, cases, excerpt_lists):
    """Append to `excerpt_lists` how the file `path` differs between the two `cases`, if it does."""
    first_lines, second_lines = (case.files.get(path, "").splitlines() for case in cases)
    if first_lines == second_lines:
        return
    pairs = enumerate(zip(first_lines, second_lines, strict=False))
    first_difference = next((index for index, (first, second) in pairs if first != second), 0)
    ranges = select_ranges(first_lines, second_lines, first_difference)
    for case, indexes, excerpts in zip(cases, ranges, excerpt_lists, strict=True):
        if path in case.files:
            excerpts.append(build_excerpt(case, path, indexes))


def list_shortlisted_pairs(rule):
    """Yield the closest pairs of a failure and a case in which `rule` really reports nothing."""
    prefix = f"{rule.dialect}/" if rule.dialect else ""
    cases = [case for name, case in CASES_BY_NAME.items() if name.startswith(prefix) and "silent" not in case.expected]
    failures = list(list_failures(rule, cases))
    candidates = [case for case in cases if case.files and is_passing_candidate(rule, case)]
    failing_names = {failure.case.name for failure in failures}
    pairs = [
        (measure_distance(rule, failure, passing), failure, passing)
        for failure in failures
        for passing in candidates
        if passing.name not in failing_names and passing.name.split("/")[0] == failure.case.name.split("/")[0]
    ]
    pair_counts = Counter()
    for distance, failure, passing in sorted(pairs, key=lambda pair: pair[0]):
        if pair_counts.total() == SHORTLIST_LENGTH:
            return
        if pair_counts[failure.case.name] < SHORTLIST_LENGTH // 3 and is_passing(rule, passing):
            pair_counts[failure.case.name] += 1
            yield distance, failure, passing


def is_passing(rule, case):
    """An error of another rule may keep `rule` from running, so only a declared near miss may have one."""
    has_error = any(finding.severity == "error" for finding in check_case(case.name))
    is_trusted = case.expected.get("findings") and rule.dialect
    return not find_findings(rule, case) and (is_trusted or not has_error)


def find_findings(rule, case):
    return [finding for finding in check_case(case.name) if finding.rule == rule.name]


def build_example(rule):
    """Return the example of `rule`, or None if the corpus has no pair whose excerpts differ."""
    scored_examples = []
    for distance, failure, passing in list_shortlisted_pairs(rule):
        sides = build_excerpts(failure, passing)
        failing_text, passing_text = ([(*title, [row[1:] for row in rows]) for *title, rows in side] for side in sides)
        if failing_text != passing_text:
            scored_examples.append((distance + len(str(sides)), failure, sides))
    if not scored_examples:
        return None
    _, failure, (failing, passing) = min(scored_examples, key=lambda scored: scored[0])
    findings = find_findings(rule, failure.case)
    finding = next((finding for finding in findings if (finding.path, finding.line) == failure[1:3]), findings[0])
    return RuleExample(failing, finding.message, passing)


def generate_files():
    """Return the text of each generated file, by path."""
    rules = load_plugins().get_all_rules()
    examples = {format_rule_key(rule): example for rule in rules if (example := build_example(rule))}
    entries = [f"{json.dumps(key)}: {json.dumps(example, ensure_ascii=False)}" for key, example in examples.items()]
    return {
        EXAMPLES_PATH: "{\n" + ",\n".join(entries) + "\n}\n",
        REFERENCE_PATH: render_rule_reference(rules, examples),
    }


if __name__ == "__main__":
    for generated_path, generated_text in generate_files().items():
        generated_path.write_text(generated_text, encoding="utf-8")
