"""The modules that are linked with one entry file, and the resolution of names across them."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from graphlint.model import File, FileAccessError
from graphlint.source import MAX_INCLUDE_DEPTH, SourceError, quote_value

from ...detection import RUNTIME_PACKAGE
from .import_graph import ImportGraph, filter_template_matches
from .module import Binding, Module, Site
from .nodes import ANY_KEY, get_field
from .resolution import ModuleResolver

RUNNER_NAMES = ("runGraph", "runGraphWithTestBrain")
REGISTRY_FUNCTIONS = ("promptHandle", "createPromptRegistry", "kernelPromptRegistry")
# The package, or its sources as the runtime's own examples and tests import them.
_RUNTIME_SPECIFIER = re.compile(rf"(?:{RUNTIME_PACKAGE}|(?:\.\./)+src/(?:testing|runtime))(?:/|\.js$|$)")
_DATA_SPECIFIER = re.compile(r"\.(?:json|ya?ml|toml|md|txt|s?css|svg|png|jpe?g)(?:\?\w+)?$")


class ExternalName(NamedTuple):
    """A name whose definition is not read: a global, or an import that cannot be followed."""

    name: str
    reason: str
    specifier: str = ""  # empty for a global
    namespace: Module | None = None  # set if the name denotes all the exports of a module that is read

    @property
    def is_global(self) -> bool:
        return not self.specifier


def is_runtime_specifier(specifier: str) -> bool:
    return bool(_RUNTIME_SPECIFIER.match(specifier))


class Project:
    """Loads modules on demand. The result depends on the files in `followed_paths`."""

    def __init__(self, file: File) -> None:
        self._file = file
        self.followed_paths: set[Path] = {file.path}
        self._resolver = file.get_or_build((ModuleResolver, file.root), lambda: ModuleResolver(file))
        self.entry = self._parse_file(file)
        self.modules: dict[Path, Module] = {file.path: self.entry}
        # The first import of project code that was not read. Such code can import any other module.
        self.unread_import: Site | None = None
        self._dependents: set[Path] | None = None  # the modules that can reach the entry or one that it imports
        self._imports: dict[int, Module | str] = {}
        self._definitions: dict[tuple[Binding, str], Binding | ExternalName] = {}

    def resolve_name(self, module: Module, node: Node) -> Binding | ExternalName | None:
        """Return the definition of `node` if it is `name` or `namespace.name`, following imports."""
        member = ""
        if node.type == "member_expression":
            node, member = get_field(node, "object"), module.get_text(get_field(node, "property"))
        if node.type not in ("identifier", "shorthand_property_identifier"):
            return None
        binding = module.find_binding(node)
        if binding is None:
            name = f"{module.get_text(node)}.{member}" if member else module.get_text(node)
            return ExternalName(name, f"{quote_value(name)} is known only at run time")
        if member and binding.imported_name != ANY_KEY:
            return None
        if binding.kind != "import":
            return binding
        if (binding, member) not in self._definitions:
            self._definitions[binding, member] = self._resolve_import(binding, member or binding.imported_name)
        return self._definitions[binding, member]

    def _resolve_import(self, start: Binding, imported_name: str) -> Binding | ExternalName:
        """Search breadth first, because `export *` offers a name along several paths."""
        worklist = deque([(start.module, start.node, imported_name, 0)])
        visited: set[tuple[Module, str]] = set()
        reason = f"{quote_value(imported_name)} is not exported by the file that it is imported from"
        external = ExternalName(imported_name, reason, ".")
        while worklist:
            importer, specifier_node, name, depth = worklist.popleft()
            assert specifier_node is not None
            if name == ANY_KEY:
                return self.resolve_namespace(importer, specifier_node)
            module, specifier = self.load_import(importer, specifier_node), importer.get_name(specifier_node) or "."
            if isinstance(module, str):
                reason = f"{quote_value(name)} is imported from {quote_value(specifier)}, which {module}"
                external = ExternalName(name, reason, specifier)
            elif (module, name) in visited:
                external = external._replace(reason=f"the imports of {quote_value(name)} form a cycle")
            elif depth >= MAX_INCLUDE_DEPTH:
                reason = f"{quote_value(name)} is re-exported through more than {MAX_INCLUDE_DEPTH} files"
                external = external._replace(reason=reason)
                self.record_unread_import(Site(importer, specifier_node))
            else:
                visited.add((module, name))
                binding = module.find_export(name)
                if binding is None:
                    worklist += [(module, star, name, depth + 1) for star in module.star_exports]
                elif binding.kind == "import":
                    worklist = deque([(module, binding.node, binding.imported_name, depth + 1)])
                else:
                    return binding
        return external

    def resolve_namespace(self, importer: Module, specifier: Node) -> ExternalName:
        module = self.load_import(importer, specifier)
        namespace = module if isinstance(module, Module) else None
        return ExternalName(ANY_KEY, "it is a module namespace", importer.get_name(specifier) or ".", namespace)

    def iter_exports(self, start: Module) -> Iterator[tuple[str, Site, Binding | ExternalName]]:
        """Yield the name, site and definition of each export. ANY_KEY names those of a module that is not read."""
        modules = [start]
        for module in modules:
            for name in module.exports:
                if binding := module.find_export(name):
                    is_import = binding.kind == "import"
                    definition = self._resolve_import(binding, binding.imported_name) if is_import else binding
                    yield name, Site(module, binding.node or module.root), definition
            for specifier in module.star_exports:
                external = self.resolve_namespace(module, specifier)
                if external.namespace is None:
                    yield ANY_KEY, Site(module, specifier), external
                elif external.namespace not in modules:
                    modules.append(external.namespace)

    @property
    def import_graph(self) -> ImportGraph:
        return self._file.get_or_build((ImportGraph, self._file.root), lambda: ImportGraph(self._resolver))

    def load_importers(self) -> set[Module]:
        """Load and return the modules that import the entry, directly or indirectly."""
        importer_paths = self.import_graph.find_dependents([self._file.path])
        return self.load_program(importer_paths, self.import_graph.find_dependents(self.modules))

    def load_program(self, paths: Iterable[Path], dependents: Iterable[Path]) -> set[Module]:
        """Load and return the modules at `paths`. From now on, only `dependents` are loaded for their side effects."""
        self._dependents, modules = set(dependents), set()
        for path in paths:
            module = self._load_first([path])
            if isinstance(module, Module):
                modules.add(module)
            else:
                self.record_unread_import(Site(self.entry, self.entry.root))
        return modules

    def match_template(self, importer: Module, template: Node) -> list[Module] | None:
        """Return the modules that a computed specifier may denote, or None if unloaded ones may matter."""
        text, directory = importer.get_text(template)[1:-1], importer.source.path.parent
        is_decidable = self._dependents is not None and template.type == "template_string"
        paths = filter_template_matches(text, directory, self.modules) if is_decidable else None
        return None if paths is None else [self.modules[path] for path in paths]

    def load_side_effects(self, importer: Module, specifier: Node) -> None:
        """Load a module for its top level, unless it can reach no value of the entry or of the entry's imports."""
        if self._dependents is not None:
            candidates = self._resolver.list_candidates(importer.get_name(specifier), importer.source.path.parent) or []
            if self._dependents.isdisjoint(candidates) and any(map(os.path.isfile, candidates)):
                return
        self.load_import(importer, specifier)

    def record_unread_import(self, site: Site) -> None:
        self.unread_import = self.unread_import or site

    def load_import(self, importer: Module, specifier: Node) -> Module | str:
        """Return the module, or the reason that it is not read as a predicate, such as "is a package"."""
        if specifier.id not in self._imports:
            self._imports[specifier.id] = self._load_specifier(Site(importer, specifier))
        return self._imports[specifier.id]

    def _load_specifier(self, site: Site) -> Module | str:
        specifier, directory = site.module.get_name(site.node), site.module.source.path.parent
        if is_runtime_specifier(specifier):
            return "is the runtime"
        if _DATA_SPECIFIER.search(specifier):
            return "is not a TypeScript file"
        if not specifier.startswith("."):
            self.followed_paths.update(self._resolver.list_config_paths(specifier, directory))
        candidates = self._resolver.list_candidates(specifier, directory)
        if candidates is None:
            return "is a package"
        module = self._load_first(candidates)
        if isinstance(module, str):
            self.record_unread_import(site)
        return module

    def _load_first(self, candidates: list[Path]) -> Module | str:
        for path in candidates:
            if path in self.modules:
                return self.modules[path]
            try:
                self.followed_paths.add(path)
                file = self._file.workspace.open_file(path, self._file.root)
                return self.modules.setdefault(file.path, self._parse_file(file))
            except FileAccessError as error:
                if not error.missing:
                    return str(error)
            except SourceError as error:
                return f"cannot be parsed at line {error.span.line}"
        return "is not a TypeScript file of this project"

    def _parse_file(self, file: File) -> Module:
        return file.get_or_build((Module, file), lambda: Module(file.source))
