"""A test, shared by all the graphs of a program, of whether the importers of a graph's module may mutate it.

A program is a module that no other imports, with all that it imports. Analyzing the importers of each graph apart
takes quadratic time where one module imports every graph, so that is done only for a graph that fails this test.
"""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import NamedTuple

from graphlint.model import File, FileAccessError
from graphlint.source import SourceError

from ...detection import may_define_graph
from .points_to import Analysis, Mutations, analyze_modules
from .project import Project


class _Program(NamedTuple):
    mutations: Mutations
    analyzed_paths: Collection[Path]  # the modules of which every function was analyzed
    followed_paths: Collection[Path]


def may_importers_mutate(file: File, project: Project, analysis: Analysis, allocation_ids: set[int]) -> bool:
    """Return False only if no importer of `file` adds to the mutations that `analysis` has for `allocation_ids`."""
    # An importer can reach a value through the entry's exports, or through those of a module that the entry imports.
    if not project.entry.exports and len(project.modules) == 1:
        return False
    import_graph = project.import_graph
    importer_paths = import_graph.find_dependents([file.path])
    uncovered_paths = set(importer_paths) - {file.path}
    for path in importer_paths:
        if path == file.path or path in import_graph.importers:
            continue
        program = file.get_or_build((_Program, path, file.root), partial(_analyze_program, file, path))
        if program is None or file.path not in program.analyzed_paths:
            return True
        for node_id in allocation_ids & program.mutations.keys():
            known_sites = analysis.mutations.get(node_id, {})
            if any(not sites <= known_sites.get(key, set()) for key, sites in program.mutations[node_id].items()):
                return True
        file.followed.update(program.followed_paths)
        uncovered_paths = {uncovered for uncovered in uncovered_paths if uncovered not in program.analyzed_paths}
    # The modules of an import cycle that nothing else imports belong to no program.
    return bool(uncovered_paths)


def _analyze_program(file: File, root_path: Path) -> _Program | None:
    """Return the mutations of the program at `root_path`, or None if they are not known."""
    open_file = partial(file.workspace.open_file, root=file.root)
    try:
        project = Project(open_file(root_path))
        import_graph = project.import_graph
        paths = import_graph.find_dependencies([root_path])
        graph_paths = [path for path in paths if may_define_graph(open_file(path))]
    except FileAccessError, SourceError:
        return None
    # Both searches stay inside the program, so that their cost is proportional to its size.
    dependents = import_graph.find_dependents(import_graph.find_dependencies(graph_paths), within=paths)
    importer_paths = import_graph.find_dependents(graph_paths, within=paths)
    analysis = analyze_modules(project, project.load_program(importer_paths, dependents))
    return None if analysis.failure else _Program(analysis.mutations, set(importer_paths), project.followed_paths)
