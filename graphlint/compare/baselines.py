"""Compares the baseline entries of a file."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from graphlint.lint.baseline import BaselineEntry, read_baseline

from .changes import Change, compare_limit
from .inputs import InputFile

_MAX_RANKED_FIGURES = 100


def compare_baselines(old: InputFile, new: InputFile) -> Iterator[Change]:
    """Yield the differences in the baseline entries for the file and its includes. A smaller baseline is harmless."""
    baselines = {"": (old.settings.baseline, new.settings.baseline)}
    for name, path in new.baselines.items():
        if path != new.settings.baseline:
            baselines[f" in {name}"] = old.baselines.get(name), path
    for suffix, (old_baseline, new_baseline) in baselines.items():
        old_values = _collect_baseline_values(old, old_baseline)
        new_values = _collect_baseline_values(new, new_baseline)
        for subject in old_values | new_values:
            limits = (None if values[subject] == math.inf else values[subject] for values in (old_values, new_values))
            yield from compare_limit("baseline", subject + suffix, *limits)


def _collect_baseline_values(item: InputFile, baseline: Path | None) -> defaultdict[str, float]:
    """Map descriptions to values such that a baseline covers no more findings if none of its values is higher.

    An entry covers the findings whose figure is at most its own, so the figures are compared rank by rank.
    """
    values: defaultdict[str, float] = defaultdict(int)
    if baseline is None:
        return values
    entries_by_path = item.file.get_or_build(("baseline entries", baseline), partial(_index_baseline, baseline))
    figure_counts = Counter[str]()
    for file in (item.file, *item.includes):
        for entry, count in entries_by_path.get(file.path, ()):
            finding = f"{entry.rule} at '{entry.node}'"
            values[f"baselined findings of {finding}"] += count
            for _ in range(min(count, _MAX_RANKED_FIGURES) if entry.figure is not None else 0):
                figure_counts[finding] += 1
                rank = f" ({figure_counts[finding]})" if figure_counts[finding] > 1 else ""
                values[f"baselined figure of {finding}{rank}"] = entry.figure or 0
    return values


def _index_baseline(baseline: Path) -> dict[Path, list[tuple[BaselineEntry, int]]]:
    """Return the entries of `baseline` with their counts, by absolute path and with the highest figure first."""
    entries_by_path = defaultdict(list)
    counts = read_baseline(baseline) if baseline.is_file() else Counter()
    for entry, count in sorted(counts.items(), key=lambda pair: -(pair[0].figure or 0)):
        entries_by_path[Path(os.path.normpath(baseline.parent / entry.path))].append((entry, count))
    return entries_by_path
