"""Module resolution: from a specifier to a file, through `tsconfig.json` and `package.json`."""

import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from graphlint.model import File, FileAccessError

from ...detection import TYPESCRIPT_SUFFIXES

_SOURCE_SUFFIXES = {".js": ".ts", ".mjs": ".mts", ".cjs": ".cts", ".jsx": ".tsx"}
MODULE_SUFFIXES = (*TYPESCRIPT_SUFFIXES, *_SOURCE_SUFFIXES)
_IMPLICIT_SUFFIXES = (".ts", ".tsx", "/index.ts", "/index.tsx", ".js", "/index.js")
_PROJECT_SPECIFIER = re.compile(r"[./~#$]|@/")  # cannot be the name of a package
_MANIFEST_NAME = "package.json"
_OUTPUT_DIRECTORY = re.compile(r"^(?:\./)?(?:dist|build|lib|out)/(?:(?:esm|cjs|src)/)?")
_NON_PRODUCTION_STEM = re.compile(r"\.(?:d|test|spec)$")
# Group 1 is a string, which is kept. The alternatives are comments and a trailing comma.
_JSONC_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*+|/\*.*?(?:\*/|\Z)|,(?=\s*+[\]}])', re.DOTALL)


class PathAliases(NamedTuple):
    targets: dict[str, list[str]]  # absolute path patterns, by specifier pattern
    config_paths: list[Path]


class ModuleResolver:
    """Resolves specifiers under the project root of `file`. One instance serves all files with that root."""

    def __init__(self, file: File) -> None:
        self._workspace, self._root = file.workspace, file.root
        self._aliases: dict[Path, PathAliases] = {}
        self._configs: dict[Path, dict[str, Any]] = {}

    def list_candidates(self, specifier: str, directory: Path) -> list[Path] | None:
        """Return the paths that `specifier` may denote in `directory`, best first, or None for a package."""
        if specifier.partition("/")[0] in (".", ".."):
            return _add_suffixes(str(directory / specifier))
        aliases = self.get_aliases(directory).targets
        is_subpath = specifier.startswith("#")
        manifest_aliases = (
            self._read_subpath_aliases(directory) if is_subpath else self._read_package_aliases(specifier)
        )
        candidates = _expand_aliases(specifier, aliases) + _expand_aliases(specifier, manifest_aliases)
        is_alias = any(pattern != "*" and _matches_alias(specifier, pattern) for pattern in aliases)
        is_project_code = is_alias or _PROJECT_SPECIFIER.match(specifier) or any(map(os.path.isfile, candidates))
        return candidates if is_project_code else None

    def list_config_paths(self, specifier: str, directory: Path) -> list[Path]:
        """Return the files whose contents determine what the non-relative `specifier` denotes in `directory`."""
        if specifier.startswith("#"):
            ancestors = (path for path in (directory, *directory.parents) if path.is_relative_to(self._root))
            manifest_paths = [path for ancestor in ancestors if os.path.isfile(path := ancestor / _MANIFEST_NAME)]
        else:
            manifest_paths = list(filter(None, [self._manifests_by_name.get(_get_package_name(specifier))]))
        return [*self.get_aliases(directory).config_paths, *manifest_paths]

    def get_aliases(self, directory: Path) -> PathAliases:
        """Return the `paths` and `baseUrl` of the nearest `tsconfig.json` at or above `directory`."""
        if directory not in self._aliases:
            if os.path.isfile(config_path := directory / "tsconfig.json"):
                self._aliases[directory] = self._read_aliases(config_path)
            elif self._root in directory.parents:
                self._aliases[directory] = self.get_aliases(directory.parent)
            else:
                self._aliases[directory] = PathAliases({}, [])
        return self._aliases[directory]

    def _read_aliases(self, config_path: Path) -> PathAliases:
        aliases, known_paths = PathAliases({}, [config_path]), {config_path}
        for path in aliases.config_paths:
            config = self._read_config(path)
            options = _as_mapping(config.get("compilerOptions"))
            base_directory = path.parent / str(options.get("baseUrl", "."))
            for pattern, targets in _as_mapping(options.get("paths")).items():
                aliases.targets.setdefault(pattern, [str(base_directory / target) for target in _list_strings(targets)])
            if "baseUrl" in options:
                aliases.targets.setdefault("*", [str(base_directory / "*")])
            for name in _list_strings(config.get("extends")):
                base_path = Path(os.path.normpath(path.parent / (name.removesuffix(".json") + ".json")))
                if os.path.isfile(base_path) and base_path not in known_paths:
                    known_paths.add(base_path)
                    aliases.config_paths.append(base_path)
        return aliases

    @cached_property
    def source_paths(self) -> list[Path]:
        """The project's manifests and modules, less tests and declarations."""
        paths: list[Path] = []
        for directory, subdirectories, names in self._root.walk():
            subdirectories[:] = sorted(name for name in subdirectories if name != "node_modules" and name[0] != ".")
            paths += (directory / name for name in sorted(names) if name.endswith((*MODULE_SUFFIXES, _MANIFEST_NAME)))
        return [path for path in paths if not _NON_PRODUCTION_STEM.search(path.stem)]

    @cached_property
    def _manifests_by_name(self) -> dict[str, Path]:
        paths = (path for path in self.source_paths if path.name == _MANIFEST_NAME)
        return {str(self._read_config(path).get("name")): path for path in paths}

    def _read_package_aliases(self, specifier: str) -> dict[str, list[str]]:
        """Return the entry points of the package that `specifier` names, if that package is in the project."""
        name = _get_package_name(specifier)
        if (manifest_path := self._manifests_by_name.get(name)) is None:
            return {}
        manifest = self._read_config(manifest_path)
        exports = manifest.get("exports") or {".": [manifest.get("main"), "src/index", "index"], "./*": "*"}
        if not any(key.startswith(".") for key in _as_mapping(exports)):
            exports = {".": exports}
        return {name + key[1:]: _list_targets(target, manifest_path.parent) for key, target in exports.items()}

    def _read_subpath_aliases(self, directory: Path) -> dict[str, list[str]]:
        """Return the `imports` of the nearest manifest at or above `directory`."""
        while not os.path.isfile(directory / _MANIFEST_NAME) and self._root in directory.parents:
            directory = directory.parent
        imports = _as_mapping(self._read_config(directory / _MANIFEST_NAME).get("imports"))
        return {key: _list_targets(target, directory) for key, target in imports.items()}

    def _read_config(self, path: Path) -> dict[str, Any]:
        if path not in self._configs:
            try:
                self._configs[path] = _as_mapping(json.loads(_JSONC_TOKEN.sub(r"\1", self.read_text(path))))
            except ValueError, RecursionError:
                self._configs[path] = {}
        return self._configs[path]

    def read_text(self, path: Path) -> str:
        try:
            return self._workspace.open_file(path, self._root).text
        except FileAccessError:
            return ""


def _get_package_name(specifier: str) -> str:
    return "/".join(specifier.split("/")[: 2 if specifier.startswith("@") else 1])


def _matches_alias(specifier: str, pattern: str) -> bool:
    prefix, star, suffix = pattern.partition("*")
    return specifier == pattern or bool(star and specifier.startswith(prefix) and specifier.endswith(suffix))


def _expand_aliases(specifier: str, aliases: dict[str, list[str]]) -> list[Path]:
    """Return the paths that `aliases` give `specifier`. The pattern with the longest prefix comes first."""
    candidates = []
    patterns = [pattern for pattern in aliases if _matches_alias(specifier, pattern)]
    for pattern in sorted(patterns, key=lambda pattern: -len(pattern.partition("*")[0])):
        prefix, _, suffix = pattern.partition("*")
        for target in aliases[pattern]:
            candidates += _add_suffixes(target.replace("*", specifier[len(prefix) :].removesuffix(suffix)))
    return candidates


def _list_targets(target: Any, directory: Path) -> list[str]:
    """Return the paths of a manifest's `target` under every condition. The source of a build output precedes it."""
    names, worklist = [], [target]
    for item in worklist:
        if isinstance(item, (dict, list)):
            worklist += item.values() if isinstance(item, dict) else item
        elif isinstance(item, str) and not _NON_PRODUCTION_STEM.search(os.path.splitext(item)[0]):
            names.append(item)
    source_names = [_OUTPUT_DIRECTORY.sub("src/", name) for name in names]
    return [str(directory / name) for name in dict.fromkeys(source_names + names)]


def _add_suffixes(path: str) -> list[Path]:
    stem, suffix = os.path.splitext(path := os.path.normpath(path))
    if suffix in _SOURCE_SUFFIXES:
        return [Path(stem + _SOURCE_SUFFIXES[suffix]), Path(path)]
    if suffix in TYPESCRIPT_SUFFIXES:
        return [Path(path)]
    return [Path(path + implicit_suffix) for implicit_suffix in _IMPLICIT_SUFFIXES]


def _as_mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list_strings(value: Any) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
