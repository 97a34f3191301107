"""Baselines: accepted findings, identified by path, rule and node, which do not fail a check."""

import json
import math
import os
import shlex
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from graphlint.config.errors import UsageError
from graphlint.config.settings import POLICY_RULES
from graphlint.workspace.atomic_write import write_atomically

from .results import Finding

FORMAT_VERSION = 1
_INFINITE_FIGURE = "unbounded"  # JSON has no infinity


class BaselineEntry(NamedTuple):
    """`path` is relative to the baseline file. `figure` is None unless the entry records a budget finding's."""

    path: str
    rule: str
    node: str
    figure: int | float | None


class Baseline:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._counts: dict[tuple[str, str, str], Counter[int | float | None]] = {}
        for entry, count in read_baseline(path).items():
            self._counts.setdefault(entry[:3], Counter())[entry.figure] = count

    def partition_findings(self, findings: Iterable[Finding]) -> tuple[list[Finding], list[Finding]]:
        """Return the new findings and the covered findings of one checked file.

        Each finding consumes the covering entry with the least figure, which leaves the larger figures for the
        findings that need them.
        """
        new_findings, covered_findings = [], []
        remaining_counts: dict[tuple[str, str, str], Counter[int | float | None]] = {}
        for finding in findings:
            key = _build_entry(finding, self._path)[:3]
            recorded = self._counts.get(key, Counter())
            remaining = remaining_counts.setdefault(key, recorded.copy())
            if finding.rule in POLICY_RULES:
                new_findings.append(finding._replace(help=f"{finding.help}; a baseline does not apply to a policy"))
            elif covering := [figure for figure in +remaining if _is_covered(finding.figure, figure)]:
                remaining[min(covering, key=lambda figure: figure or 0)] -= 1
                covered_findings.append(finding)
            else:
                new_findings.append(_explain_figure(finding, list(recorded), self._path))
        return new_findings, covered_findings


def _is_covered(figure: int | float | None, recorded_figure: int | float | None) -> bool:
    """An entry without a figure is no evidence that a figure has not grown, so it covers no budget finding."""
    if figure is None or recorded_figure is None:
        return figure is recorded_figure
    return figure <= recorded_figure


def _explain_figure(finding: Finding, recorded_figures: list[int | float | None], baseline_path: Path) -> Finding:
    """Say why the baseline's entry for a budget finding does not cover it."""
    if finding.figure is None or not recorded_figures:
        return finding
    largest = max((figure for figure in recorded_figures if figure is not None), default=None)
    command = f"run this check again with --write-baseline {shlex.quote(os.path.relpath(baseline_path))}"
    if largest is None:
        cause = "the baseline records no figure for this finding, so growth cannot be ruled out"
        return finding._replace(help=f"{cause}; if this figure is acceptable, upgrade the baseline: {command}")
    recorded = "no finite figure" if largest == math.inf else f"{largest:,}"
    return finding._replace(help=f"{finding.help}; the baseline records {recorded}; to accept this figure, {command}")


def _build_entry(finding: Finding, baseline_path: Path) -> BaselineEntry:
    path = os.path.relpath(finding.path, baseline_path.absolute().parent)
    return BaselineEntry(path.replace(os.sep, "/"), finding.rule, finding.node, finding.figure)


def write_baseline(findings: Iterable[Finding], path: Path) -> int:
    """Replace the baseline at `path`, and return how many findings it records.

    The findings of policies are left out: an entry could not tell one violation of a policy from a worse one.
    Raises `UsageError` if another kind of file is there.
    """
    if path.exists():
        try:
            read_baseline(path)
        except UsageError as error:
            raise UsageError(f"{error}; the file was not overwritten") from None
    counts = Counter(_build_entry(finding, path) for finding in findings if finding.rule not in POLICY_RULES)
    entries = sorted(counts, key=lambda entry: (entry[:3], entry.figure or 0))
    records = [_serialize_entry(entry, counts[entry]) for entry in entries]
    text = json.dumps({"version": FORMAT_VERSION, "findings": records}, indent=2)
    write_atomically(path, f"{text}\n".encode())
    return counts.total()


def _serialize_entry(entry: BaselineEntry, count: int) -> dict[str, Any]:
    record: dict[str, Any] = {"path": entry.path, "rule": entry.rule, "node": entry.node, "count": count}
    if entry.figure is not None:
        record["figure"] = _INFINITE_FIGURE if entry.figure == math.inf else entry.figure
    return record


def read_baseline(path: Path) -> Counter[BaselineEntry]:
    """Return the count of each entry. An empty file is an empty baseline."""
    display_path = os.path.relpath(path)
    if not path.is_file():
        raise UsageError(f"{display_path}: no such baseline; create it with --write-baseline")
    try:
        content = path.read_bytes()
        return _parse_document(json.loads(content), display_path) if content else Counter()
    except OSError as error:
        raise UsageError(f"{display_path}: cannot read file: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{display_path}: not a graphlint baseline: {error}") from None


def _parse_document(document: Any, display_path: str) -> Counter[BaselineEntry]:
    """Raises `ValueError` with the key path of the first invalid value."""
    if not isinstance(document, dict) or "version" not in document:
        raise ValueError("expected an object with the keys 'version' and 'findings'")
    if (version := document["version"]) != FORMAT_VERSION:
        raise UsageError(
            f"{display_path}: baseline format version {json.dumps(version):.80}; expected {FORMAT_VERSION}"
        )
    if not isinstance(records := document.get("findings"), list):
        raise _build_value_error("findings", "an array", records)
    counts: Counter[BaselineEntry] = Counter()
    for index, record in enumerate(records):
        entry = _parse_entry(record, f"findings[{index}]")
        counts[entry] += record["count"]
    return counts


def _parse_entry(record: Any, key_path: str) -> BaselineEntry:
    if not isinstance(record, dict):
        raise _build_value_error(key_path, "an object", record)
    for key in ("path", "rule", "node"):
        if not isinstance(record.get(key), str):
            raise _build_value_error(f"{key_path}.{key}", "a string", record.get(key))
    if type(count := record.get("count")) is not int or count < 0:
        raise _build_value_error(f"{key_path}.count", "an integer >= 0", count)
    figure = record.get("figure")
    if figure == _INFINITE_FIGURE:
        figure = math.inf
    if figure is not None and type(figure) not in (int, float):
        raise _build_value_error(f"{key_path}.figure", f"a number or '{_INFINITE_FIGURE}'", figure)
    return BaselineEntry(record["path"], record["rule"], record["node"], figure)


def _build_value_error(key_path: str, expected: str, value: Any) -> ValueError:
    actual = "nothing" if value is None else f"{json.dumps(value):.80}"
    return ValueError(f"'{key_path}': expected {expected}, got {actual}")
