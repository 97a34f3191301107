"""Applying fixes in memory and verifying the result, before anything is written."""

import codecs
import os
from bisect import bisect_left, insort
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

lazy from ruamel.yaml import YAML
lazy from ruamel.yaml.error import YAMLError

from graphlint.config.errors import UsageError
from graphlint.config.options import RunOptions
from graphlint.model import File, Graph
from graphlint.source.editing import apply_edits
from graphlint.workspace.atomic_write import write_atomically
from graphlint.workspace.workspace import Workspace

from .checker import Checker, select_reported
from .dependencies import select_affected
from .discovery import discover_files
from .results import FileResult, ResolvedFix
from .workers import map_files

# Fixes with overlapping edits need one pass each.
_MAX_PASSES = 10


class FileChange(NamedTuple):
    path: str  # as displayed
    target: Path
    before: bytes
    after: bytes
    fixed: int  # the number of fixes applied


class Fixes(NamedTuple):
    changes: Sequence[FileChange]
    faults: Sequence[str]
    unaffected_results: Mapping[str, FileResult]  # by absolute path; they still hold after `write`

    def write(self) -> None:
        for change in self.changes:
            if change.target.read_bytes() != change.before:
                raise UsageError(f"{change.path}: not fixed: the file changed while it was being checked")
            if not os.access(change.target, os.W_OK):
                raise UsageError(f"{change.path}: not fixed: the file is read-only")
            write_atomically(change.target, change.after)


class _FileVersion(NamedTuple):
    """One version of a file: its check result, the fixes that it offers, and what a fix must preserve."""

    result: FileResult
    content: bytes
    fixes: Sequence[ResolvedFix] = ()
    fixed_content: bytes = b""
    parses: bool = False
    passes_second_parser: bool = True  # not tested for the original, because that parser is slow
    refusal_count: int = 0
    graph_signatures: Sequence[Any] = ()


def plan_fixes(paths: Sequence[str | Path], options: RunOptions, allow_unsafe: bool) -> Fixes:
    return _FixPlanner(Workspace(paths, options), allow_unsafe).plan_fixes()


class _FixPlanner:
    """Computes the fixed contents. Each pass checks only the files that it changed."""

    def __init__(self, workspace: Workspace, allow_unsafe: bool) -> None:
        self._workspace, self._allow_unsafe = workspace, allow_unsafe
        self._changes: dict[Path, FileChange] = {}
        self._faults: list[str] = []
        self._has_changed_names = False

    def plan_fixes(self) -> Fixes:
        originals = self._inspect_files(self._workspace, discover_files(self._workspace, self._faults))
        results = [version.result for version in originals]
        reported = {result.path: result for result in select_reported(self._workspace, results, self._faults)}
        self._faults += [fault for result in reported.values() for fault in result.faults]
        fixable = (version for version in originals if version.fixes and version.result.path in reported)
        # Several links to one file are fixed once.
        pending = list({_identify_file(version.result.path): version for version in fixable}.values())
        for _ in range(_MAX_PASSES):
            if pending:
                pending = self._apply_pass(pending)
        unaffected_results = {result.path: result for result in self._select_unaffected(results)}
        return Fixes(list(self._changes.values()), self._faults, unaffected_results)

    def _apply_pass(self, versions: Sequence[_FileVersion]) -> list[_FileVersion]:
        """Record the verified fixes of `versions`, and return the new versions that offer more fixes."""
        options = self._workspace.options
        contents = {**options.contents, **{path: change.after for path, change in self._changes.items()}}
        contents |= {Path(version.result.path): version.fixed_content for version in versions}
        workspace = Workspace(self._workspace.arguments, options._replace(contents=contents))
        files = [workspace.store.get_file(version.result.path) for version in versions]
        pending = []
        for file, old, new in zip(files, versions, self._inspect_files(workspace, files), strict=True):
            display_path = workspace.format_path(file.path)
            if regression := _find_regression(old, new):
                self._faults.append(f"{display_path}: not fixed: {regression}")
                continue
            self._faults += new.result.faults
            self._has_changed_names |= old.result.graph_names != new.result.graph_names
            change = self._changes.get(file.path, FileChange(display_path, file.path, old.content, old.content, 0))
            self._changes[file.path] = change._replace(after=new.content, fixed=change.fixed + len(old.fixes))
            if new.fixes:
                pending.append(new)
        return pending

    def _inspect_files(self, workspace: Workspace, files: list[File]) -> list[_FileVersion]:
        is_fixed = workspace is not self._workspace
        inspect_file = partial(_inspect_file, Checker(workspace, details=True), self._allow_unsafe, is_fixed)
        return list(map_files(workspace, inspect_file, files))

    def _select_unaffected(self, results: list[FileResult]) -> list[FileResult]:
        """Return those of the original `results` that the changes leave valid."""
        if not self._changes:
            return results
        # A changed graph name creates dependencies that no result has recorded. The hook selects by the union of
        # the edges of all results, which a mix of old and new results would not give.
        if self._has_changed_names or self._workspace.options.hook:
            return []
        changed_files = {_identify_file(str(path)) for path in self._changes}
        changed_paths = [result.path for result in results if _identify_file(result.path) in changed_files]
        stale_paths = {result.path for result in select_affected(self._workspace, results, changed_paths)}
        return [result for result in results if result.path not in stale_paths]


def _identify_file(path: str) -> object:
    """Return a key that is equal for all hard and symbolic links to one file."""
    if not os.path.exists(path):
        return path
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _inspect_file(checker: Checker, allow_unsafe: bool, is_fixed: bool, file: File) -> _FileVersion:
    result = checker.check_file(file)
    loaded = checker.loader.load_file(file) if result.detected else None
    fixes = _select_fixes(result, allow_unsafe) if checker.workspace.store.is_inside(result.path, file.root) else []
    if loaded is None or not (fixes or is_fixed):
        return _FileVersion(result, b"")
    return _FileVersion(
        result,
        file.raw,
        fixes,
        _apply_fixes(file, fixes) if fixes else b"",
        not loaded.reading.error,
        not is_fixed or _passes_second_parser(result.path, file.raw),
        sum(problem.refuses for problem in loaded.load_problems),
        [_compute_signature(graph) for graph in loaded.reading.graphs],
    )


def _select_fixes(result: FileResult, allow_unsafe: bool) -> list[ResolvedFix]:
    """Return non-overlapping fixes that edit only the checked file. Safe fixes get a pass of their own."""
    if result.detected is None:
        return []
    available_fixes = [
        fix
        for finding in result.findings
        if (fix := finding.fix)
        and {(edit.location.path, edit.location.cell) for edit in fix.replacements} == {(result.detected.path, None)}
    ]
    safe_fixes = [fix for fix in available_fixes if fix.safe]
    candidate_fixes = available_fixes if allow_unsafe and not safe_fixes else safe_fixes
    edited_ranges: list[tuple[int, int]] = []
    selected_fixes = []
    for fix in candidate_fixes:
        ranges = [(edit.start, edit.end) for edit in fix.replacements]
        if not any(_has_conflict(edited_ranges, edit_range) for edit_range in ranges):
            for edit_range in ranges:
                insort(edited_ranges, edit_range)
            selected_fixes.append(fix)
    return selected_fixes


def _has_conflict(sorted_ranges: list[tuple[int, int]], edit_range: tuple[int, int]) -> bool:
    """Return whether `edit_range` overlaps or adjoins one of `sorted_ranges`. Insertions at one offset may coexist."""
    start, end = edit_range
    index = bisect_left(sorted_ranges, edit_range)
    return any(
        other_start <= end and start <= other_end and not other_start == other_end == start == end
        for other_start, other_end in sorted_ranges[max(index - 1, 0) : index + 1]
    )


def _apply_fixes(file: File, fixes: list[ResolvedFix]) -> bytes:
    edits = [(edit.start, edit.end, edit.text) for fix in fixes for edit in fix.replacements]
    byte_order_mark = codecs.BOM_UTF8 if file.source.bom else b""
    return byte_order_mark + apply_edits(file.source.text, edits).encode()


def _find_regression(old: _FileVersion, new: _FileVersion) -> str | None:
    """Return why `new`, the result of the fixes of `old`, must not be written."""
    path = old.result.path
    if not new.parses or (not new.passes_second_parser and _passes_second_parser(path, old.content)):
        return "the result would not parse"
    if new.refusal_count > old.refusal_count:
        return "the runtime would refuse the result"
    if all(fix.safe for fix in old.fixes) and old.graph_signatures != new.graph_signatures:
        return "the edit would change what a run does"
    return None


def _passes_second_parser(path: str, content: bytes) -> bool:
    """Parse YAML with ruamel.yaml, which shares no code with the parser that located the edits."""
    if path.lower().endswith((".yaml", ".yml")):
        try:
            YAML(typ="safe", pure=True).compose(content.decode("utf-8-sig", errors="replace"))
        except YAMLError:
            return False
    return True


def _compute_signature(graph: Graph) -> tuple[Any, ...]:
    """Return the parts of `graph` that determine its runs, without source positions."""
    return (
        [(node.id, node.gate is not None) for node in graph.nodes],
        sorted((edge.source, edge.target, edge.label or "", edge.kind) for edge in graph.edges),
        [bound[:4] for bound in graph.bounds],
        [(call.node, call.name) for call in graph.calls],
    )
