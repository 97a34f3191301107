"""The corpus runner: rule tests as data, for graphlint's own rules and for plugins.

A case file is YAML, and maps each case's name to:

    text: |               the file to check, saved as `file` (default: graph.yaml)
    files: {PATH: TEXT}   further files, or all of them
    base: NAME            take `text`, `file` and `files` from an earlier case, here or in `base.cases`, and then
    edit: [[OLD, NEW]]    replace each OLD, which must occur once and differ from NEW, in `text`
    paths: [PATH]         what to name on the command line (default: the directory)
    options: {KEY: VALUE} keywords of `graphlint.check`
    findings: [TEXT]      errors and warnings, as "[PATH:]LINE:COLUMN LEVEL RULE" or "LEVEL RULE [in PATH] at ANCHOR"
    notes: [TEXT]         notes, in the same forms without LEVEL; not compared if there are none and this is left out
    says: [TEXT]          words that some finding's message or help must hold
    verdicts: [TEXT]      one for each graph: "proved 8", "proved <=8" (inexact), "gated 3", "unbounded"
    fixed: |              `text` after `--fix`; `unsafe_fixed` is the same with `--unsafe-fixes`
    passes: [RULE]        the rules that this case is a near miss for
    silent: true          a search must find no graph here

A finding starts where its ANCHOR does, which must occur once in the file. A finding can also be marked at the end of
its line, in a file of any format, as `  # E: RULE at ANCHOR`, with `W` for a warning and `N` for a note. The ANCHOR is
then looked for in that line, and without one the finding starts at the line's first token. Markers are removed before
the file is saved, and `base` does not inherit them. The expected findings must be all that there are.
"""

import re
from collections.abc import Iterable
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

import graphlint
from graphlint.source import Source, decode_source, read_yaml

_KEYS = {
    *("text", "file", "files", "base", "edit", "paths", "options"),
    *("findings", "notes", "says", "verdicts", "fixed", "unsafe_fixed", "passes", "silent"),
}
_MARKER = re.compile(r"  # (?P<level>[EWN]): (?P<rule>[a-z][a-z0-9-]*)(?: at (?P<anchor>.+?))?(?=  # [EWN]: |$)")
_MARKER_LEVELS = {"E": "error ", "W": "warning ", "N": ""}
_ANCHORED_FINDING = re.compile(r"(?P<kind>(?:error |warning )?[a-z0-9-]+)(?: in (?P<path>\S+))? at (?P<anchor>.+)")


class Case(NamedTuple):
    """In `expected`, each finding and note has the `LINE:COLUMN` form."""

    name: str
    file: str
    files: dict[str, str]
    expected: dict[str, Any]

    def __str__(self) -> str:
        return self.name

    def write(self, directory: Path) -> None:
        for name, text in self.files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(text.encode())


def load_cases(directory: str | Path) -> list[Case]:
    """Return the cases of each `*.cases` file under `directory`. Raises `ValueError` for a malformed case."""
    cases: list[Case] = []
    base_cases: dict[Path, dict[str, Case]] = {}
    paths = sorted(Path(directory).rglob("*.cases"), key=lambda path: (path.parent, path.name != "base.cases", path))
    for path in paths:
        known = base_cases.setdefault(path.parent, {})
        if path.name != "base.cases":
            known = dict(known)
        for name, fields in read_yaml(decode_source(path, path.read_bytes())).data.items():
            title = f"{path.relative_to(directory).with_suffix('').as_posix()}/{name}"
            try:
                known[name] = _build_case(title, fields, known)
            except ValueError as error:
                raise ValueError(f"{title}: {error}") from None
            cases.append(known[name])
    return cases


def _build_case(title: str, fields: dict[str, Any], known: dict[str, Case]) -> Case:
    if unknown_keys := fields.keys() - _KEYS:
        raise ValueError(f"unknown keys {sorted(unknown_keys)}")
    base = known[fields["base"]] if "base" in fields else Case("", "graph.yaml", {}, {})
    files, main_file = dict(base.files), fields.get("file", base.file)
    text = fields.get("text", files.pop(base.file, None))
    if text is not None:
        files[main_file] = _apply_case_edits(text, fields.get("edit", ()))
    files |= fields.get("files", {})

    case = Case(title, main_file, files, dict(fields))
    for key in ("findings", "notes"):
        if key in fields:
            case.expected[key] = list(fields[key])
    for name in files:
        _extract_markers(case, name)
    for key in ("findings", "notes"):
        if key in case.expected:
            case.expected[key] = [_resolve_anchor(case, finding) for finding in case.expected[key]]
    return case


def _apply_case_edits(text: str, edits: Iterable[tuple[str, str]]) -> str:
    for old, new in edits:
        if text.count(old) != 1:
            raise ValueError(f"expected {old!r} to occur once; it occurs {text.count(old)} times")
        if old == new:
            raise ValueError(f"the edit of {old!r} changes nothing")
        text = text.replace(old, new)
    return text


def _format_location(case: Case, path: str, line: int, column: int) -> str:
    return f"{line}:{column}" if path == case.file else f"{path}:{line}:{column}"


def _extract_markers(case: Case, path: str) -> None:
    """Move the markers in the file `path` of `case` to `case.expected`."""
    lines = case.files[path].split("\n")
    for index, line in enumerate(lines):
        markers = list(_MARKER.finditer(line))
        if markers:
            lines[index] = content = line[: markers[0].start()]
        for marker in markers:
            offset = content.find(marker["anchor"] or content.lstrip())
            if offset < 0:
                raise ValueError(f"line {index + 1} of {path} does not hold {marker['anchor']!r}")
            location = _format_location(case, path, index + 1, offset + 1)
            key = "notes" if marker["level"] == "N" else "findings"
            case.expected.setdefault(key, []).append(f"{location} {_MARKER_LEVELS[marker['level']]}{marker['rule']}")
    case.files[path] = "\n".join(lines)


def _resolve_anchor(case: Case, finding: str) -> str:
    """Return `finding` in the `LINE:COLUMN` form."""
    match = _ANCHORED_FINDING.fullmatch(finding)
    if match is None:
        return finding
    path, anchor = match["path"] or case.file, match["anchor"]
    text = case.files.get(path, "")
    if text.count(anchor) != 1:
        raise ValueError(f"expected {anchor!r} to occur once in {path}; it occurs {text.count(anchor)} times")
    line, column = Source(Path(path), text).get_position(text.index(anchor))
    return f"{_format_location(case, path, line, column)} {match['kind']}"


def run_case(case: Case, directory: Path, **keywords: Any) -> None:
    """Write `case` into the empty `directory` and check it. Raises `AssertionError` on any difference."""
    case.write(directory)
    expected = case.expected
    paths, keywords = expected.get("paths", ["."]), {**expected.get("options", {}), **keywords}
    with chdir(directory):
        if expected.get("silent"):
            _assert_equal("detected files", list(graphlint.check(paths, hook=True, **keywords).files), [])
            return
        _assert_result(case, graphlint.check(paths, **keywords))
        for key, unsafe in (("fixed", False), ("unsafe_fixed", True)):
            if key in expected:
                case.write(directory)
                graphlint.fix(paths, unsafe=unsafe, **keywords)
                _assert_equal("fixed text", (directory / case.file).read_bytes().decode(), expected[key])
                _assert_equal("a second fix", list(graphlint.fix(paths, unsafe=unsafe, **keywords).changes), [])


def _assert_result(case: Case, result: graphlint.Result) -> None:
    expected = case.expected
    report = "".join(f"\n  {finding}\n    help: {finding.help}" for finding in result.findings)
    findings, notes = [], []
    for finding in result.findings:
        location = _format_location(case, finding.path, finding.line, finding.column)
        if finding.severity == "note":
            notes.append(f"{location} {finding.rule}")
        else:
            findings.append(f"{location} {finding.severity} {finding.rule}")
    _assert_equal("findings", sorted(findings), sorted(expected.get("findings", [])), report)
    if "notes" in expected:
        _assert_equal("notes", sorted(notes), sorted(expected["notes"]), report)
    _assert_equal("missing words", [words for words in expected.get("says", ()) if words not in report], [], report)
    reported_rules = {finding.rule for finding in result.findings}
    _assert_equal("near misses that fire", sorted(reported_rules.intersection(expected.get("passes", ()))), [])
    if "verdicts" in expected:
        _assert_equal("verdicts", list(map(_format_verdict, result.graphs)), expected["verdicts"], report)


def _format_verdict(graph: graphlint.GraphResult) -> str:
    figure = graph.max_steps if graph.verdict == "proved" else graph.max_unattended
    return graph.verdict if figure is None else f"{graph.verdict} {'' if graph.exact else '<='}{figure}"


def _assert_equal(subject: str, actual: Any, expected: Any, context: str = "") -> None:
    if actual != expected:
        raise AssertionError(f"{subject}:\n  expected {expected!r}\n  but got  {actual!r}{context}")
