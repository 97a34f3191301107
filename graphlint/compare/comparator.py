"""Runs every comparator on the paired files and graphs of two versions."""

import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from graphlint.config.options import RunOptions
from graphlint.lint.checker import build_no_graph_error
from graphlint.lint.workers import map_files
from graphlint.lint.workflow import Workflow
from graphlint.model import File

from .arguments import resolve_versions
from .baselines import compare_baselines
from .behavior import compare_runs, find_gate_bypasses, have_same_runs
from .changes import Change, Comparison, GraphChanges
from .costs import compare_costs
from .directives import compare_directives
from .documents import compare_documents
from .exemptions import Exemptions, load_exemptions
from .inputs import InputFile, VersionLoader, list_suffixes, pair_files, pair_items
from .policies import compare_policies, compare_policy_results
from .settings import compare_hiding_settings, compare_overrides, compare_settings
from .structure import compare_bounds, compare_callees, compare_proofs, compare_structure

type Comparator[T] = Callable[[T, T], Iterable[Change]]

# To compare something else, add a function to one of these. The output keeps their order.
GRAPH_COMPARATORS: tuple[Comparator[Workflow], ...] = (
    compare_policy_results,
    compare_proofs,
    compare_structure,
    compare_bounds,
)
FILE_COMPARATORS: tuple[Comparator[InputFile], ...] = (
    compare_directives,
    compare_policies,
    compare_settings,
    compare_overrides,
    compare_baselines,
)


def compare_versions(old: str, new: str, **options: Any) -> Comparison:
    """Compare the command-line arguments `old` and `new`. `options` are the keywords of `graphlint.load`."""
    with tempfile.TemporaryDirectory() as export_directory:
        versions = resolve_versions(old, new, list_suffixes(options), Path(export_directory).resolve())
        shares_directory = versions[0].path.parent == versions[1].path.parent
        run_options = RunOptions.from_keywords(**options)
        pair = _VersionPair(*(VersionLoader(version, run_options, shares_directory) for version in versions))
        if not pair.old.files and not pair.new.files:
            raise build_no_graph_error([old, new])
        has_directories = all(version.path.is_dir() for version in versions)
        entries_by_key = pair.compare_independent_files() if has_directories else {}
        remaining_entries, new_files = pair.compare_remaining_files(entries_by_key)
        entries = [] if options.get("config") else list(compare_hiding_settings(versions[0], versions[1], new_files))
    entries += chain(*entries_by_key.values(), remaining_entries)
    changed_entries = sorted((entry for entry in entries if entry.changes), key=lambda entry: (entry.path, entry.name))
    return Comparison(changed_entries, len(entries) - len(changed_entries))


class _VersionPair(NamedTuple):
    """Most files have a counterpart at the same path that needs no other file, so worker processes can compare them."""

    old: VersionLoader
    new: VersionLoader

    def compare_independent_files(self) -> dict[str, list[GraphChanges]]:
        """Return the entries of each such file, by key."""
        files = {key: file for key, file in self.new.files.items() if key in self.old.files}
        results = map_files(self.new.workspace, self._compare_if_independent, list(files.values()))
        return {key: entries for key, entries in zip(files, results, strict=True) if entries is not None}

    def _compare_if_independent(self, file: File) -> list[GraphChanges] | None:
        key = self.new.get_key(file)
        old_item, new_item = self.old.load_independent_input(key), self.new.load_independent_input(key)
        if old_item is None or new_item is None:
            return None
        counterparts = {}
        for call in (call for workflow in old_item.workflows for call in workflow.graph.calls):
            if call.target:
                # The counterpart of a file that was moved is known only once all the files are paired.
                if (counterpart := self.new.files.get(self.old.get_key(call.target))) is None:
                    return None
                counterparts[call.target] = counterpart
        return list(_compare_files(old_item, new_item, counterparts))

    def compare_remaining_files(self, compared_keys: Collection[str]) -> tuple[list[GraphChanges], list[File]]:
        """Return the entries of the files without one of `compared_keys`, and every file of the new version."""
        (old_items, old_compared), (new_items, new_compared) = (loader.load_inputs(compared_keys) for loader in self)
        item_pairs = list(pair_files(old_items, new_items))
        counterparts = {old.file: new.file for old, new in item_pairs if old and new}
        counterparts |= {old_compared[key]: new_compared[key] for key in compared_keys}
        entries: list[GraphChanges] = []
        for old_item, new_item in item_pairs:
            if old_item and new_item:
                entries += _compare_files(old_item, new_item, counterparts)
            elif item := old_item or new_item:
                workflows: Iterable[Workflow | None] = item.workflows or [None]
                entries += [_describe_unpaired(item, workflow, item is new_item) for workflow in workflows]
        return entries, [*new_compared.values(), *(item.file for item in new_items)]


def _describe_unpaired(item: InputFile, workflow: Workflow | None, is_new: bool) -> GraphChanges:
    name = workflow.name if workflow else item.file.path.name
    kind = "graph" if workflow else "file"
    if not is_new:
        return GraphChanges(item.display_path, name, "removed", [Change(kind, "removed, or no longer checked")])
    verdict = workflow and workflow.prove().verdict
    message = f"new graph, verdict: {verdict}" if workflow else "new file"
    return GraphChanges(item.display_path, name, "added", [Change(kind, message, new=verdict)])


def _compare_files(old: InputFile, new: InputFile, counterparts: Mapping[File, File]) -> Iterator[GraphChanges]:
    """Yield an entry for each graph, with or without changes, and one for changes that belong to no single graph."""
    exemptions = load_exemptions(new.dialect) if old.dialect.name == new.dialect.name else Exemptions()
    old_contents, new_contents = ([file.raw for file in (item.file, *item.includes)] for item in (old, new))
    is_edited = old_contents != new_contents or any(file.oversized for file in (new.file, *new.includes))
    file_changes = list(compare_documents(old, new, exemptions)) if is_edited else []
    file_changes += [change for compare in FILE_COMPARATORS for change in compare(old, new)]
    has_single_graph = len(old.workflows) == len(new.workflows) == 1
    if has_single_graph:
        pairs: Iterable[tuple[Workflow | None, Workflow | None]] = [(old.workflows[0], new.workflows[0])]
    else:
        pairs = pair_items(old.workflows, new.workflows, lambda workflow: workflow.name)
        if file_changes:
            yield GraphChanges(new.display_path, new.file.path.name, "changed", file_changes)
    for old_workflow, new_workflow in pairs:
        if not (old_workflow and new_workflow):
            yield _describe_unpaired(new, old_workflow or new_workflow, new_workflow is not None)
            continue
        changes = [change for compare in GRAPH_COMPARATORS for change in compare(old_workflow, new_workflow)]
        changes += compare_callees(old_workflow, new_workflow, counterparts)
        if is_edited or changes or file_changes:
            changes = [*_compare_behavior(old_workflow, new_workflow, exemptions), *changes]
        # If only wording or layout differs and the runs are known to be the same, so are the costs.
        may_differ_in_runs = is_edited and not have_same_runs(old_workflow.graph.machine, new_workflow.graph.machine)
        if changes or file_changes or may_differ_in_runs or new_workflow.graph.calls:
            changes += compare_costs(old_workflow, new_workflow)
        if has_single_graph:
            changes += file_changes
        yield GraphChanges(new.display_path, new_workflow.name, "changed", changes)


def _compare_behavior(old: Workflow, new: Workflow, exemptions: Exemptions) -> Iterator[Change]:
    if old.runnable and new.runnable:
        yield from compare_runs(old, new, exemptions)
        yield from find_gate_bypasses(old, new)
