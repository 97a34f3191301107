"""Compares two versions of a set of graphs. A change needs review unless it is known to be harmless."""

from .changes import Change, Comparison, GraphChanges
from .comparator import compare_versions

__all__ = ["Change", "Comparison", "GraphChanges", "compare_versions"]
