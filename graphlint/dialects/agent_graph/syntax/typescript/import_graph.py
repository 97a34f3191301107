"""Which modules of a project import which, from a textual scan that over-approximates."""

import re
from collections.abc import Iterable
from os.path import normpath
from pathlib import Path

from graphlint.model import find_reachable

from .resolution import MODULE_SUFFIXES, ModuleResolver

_IMPORT = re.compile(r"""\b(?:from|import|require)(?:[\s(]|/\*[^*]{0,200}\*/){0,80}+(['"`])([^'"`\n]{1,300})\1""")


class ImportGraph:
    """One instance serves all the files of a project, which is scanned once."""

    def __init__(self, resolver: ModuleResolver) -> None:
        self._imports: dict[Path, list[Path]] = {}
        module_paths = [path for path in resolver.source_paths if path.name.endswith(MODULE_SUFFIXES)]
        for path in module_paths:
            targets = self._imports[path] = []
            for quote, specifier in _IMPORT.findall(resolver.read_text(path)):
                if quote == "`" and "${" in specifier:
                    targets += filter_template_matches(specifier, path.parent, module_paths) or ()
                else:
                    targets += resolver.list_candidates(specifier, path.parent) or ()
        self.importers = self._index_importers(module_paths)

    def find_dependents(self, paths: Iterable[Path], within: Iterable[Path] | None = None) -> list[Path]:
        """Return `paths` and the modules that import any of them, directly or indirectly, through those `within`."""
        importers = self.importers if within is None else self._index_importers(within)
        return list(find_reachable(list(paths), lambda path: importers.get(path, ())))

    def _index_importers(self, paths: Iterable[Path]) -> dict[Path, list[Path]]:
        """Return `paths`, by each path that they may import."""
        importers: dict[Path, list[Path]] = {}
        for path in paths:
            for target in self._imports[path]:
                importers.setdefault(target, []).append(path)
        return importers

    def find_dependencies(self, paths: Iterable[Path]) -> list[Path]:
        """Return `paths` and the modules that any of them imports, directly or indirectly."""
        reachable = find_reachable(list(paths), lambda path: self._imports.get(path, ()))
        return [path for path in reachable if path in self._imports]


def filter_template_matches(template: str, directory: Path, paths: Iterable[Path]) -> list[Path] | None:
    """Return the `paths` that a specifier such as `./graphs/${name}.js` may denote, or None if it is not relative."""
    if not template.startswith(("./", "../")):
        return None
    # Whatever follows the first substitution may be a suffix that resolution replaces, so it matches anything.
    prefix = normpath(directory / (template.partition("${")[0] + "*")).removesuffix("*")
    return [path for path in paths if str(path).startswith(prefix)]
