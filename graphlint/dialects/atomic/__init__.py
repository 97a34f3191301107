"""Atomic Workflow graphs, with their registries and the scheduler's configuration."""

import os
from pathlib import Path

from graphlint.dialects import load_builtin_schema
from graphlint.model import Claim, File, Reading

from .detection import claim
from .graph import AtomicGraph
from .parser.project import find_project, load_registered_files

__all__ = ["AtomicGraph", "claim", "read", "scan_standalone"]


def read(file: File, claim: Claim) -> Reading:
    root = file.document.root
    if claim.kind == "graph":
        return Reading(file, root, [AtomicGraph(file, root)])
    reading = Reading(file, root)
    reading.refuses_bom = True
    if claim.kind == "registry":
        reading.expect_shape(root, load_builtin_schema("atomic-registry"))
        # Following the entries records them as dependencies, so a commit hook rechecks the registry when one changes.
        load_registered_files(file)
    return reading


def scan_standalone(file: File, claim: Claim) -> list[str] | None:
    """Return the name of a graph that launches no other, and record what it follows, without building it."""
    if claim.kind != "graph" or file.has_syntax_error:
        return None
    root = file.document.root
    if any(phase["template_args"]["paths"].exists for phase in root["phases"]):
        return None
    project, name = find_project(file), root["name"].text
    if name and (duplicate := project.find_duplicate(file, name)):
        file.followed.add(duplicate.path)
    if schema_path := root["$schema"].text:
        file.followed.add(Path(os.path.normpath(file.path.parent / schema_path)))
    return [name or file.path.stem]
