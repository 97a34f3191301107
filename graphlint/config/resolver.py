"""Which settings apply to a path: the options, over the matching overrides, over the nearest settings file."""

import os
from collections.abc import Callable, Collection, Hashable, Sequence
from pathlib import Path

from graphlint.source import Span
lazy from graphlint.model import Policy

from .errors import UsageError
from .options import RunOptions
from .plugins import PluginRegistry
from .settings import SETTINGS_FILE_NAMES, Settings
lazy from .locations import locate_names
lazy from .path_patterns import PathPatterns, compile_patterns
lazy from .settings_file import SettingsFile, read_settings_file


class SettingsResolver:
    """`named_paths` are the absolute paths from the command line, to which the `exclude` setting does not apply."""

    def __init__(
        self,
        options: RunOptions,
        plugins: PluginRegistry,
        named_paths: Collection[str],
        format_path: Callable[[Path], str],
    ) -> None:
        self._plugins, self._named_paths, self._format_path = plugins, named_paths, format_path
        self._option_changes = options.parse_settings_changes(plugins)
        dialect_options = (option for dialect in plugins.dialects.values() for option in dialect.options)
        self._defaults = Settings(options={option.name: option.default for option in dialect_options})
        self._option_excludes = _compile_exclude_option(options, named_paths)
        self._explicit_file = self._read_explicit_file(options.config) if options.config is not None else None
        self._files_by_directory: dict[str, tuple[SettingsFile, ...]] = {}
        self._settings_by_path: dict[str, Settings] = {}
        self._settings_by_source: dict[Hashable, Settings] = {}
        # The files that dialect options name on the command line.
        self.option_paths = {
            str(value) for value in self._option_changes["options"].values() if isinstance(value, Path)
        }

    def resolve(self, path: Path) -> Settings:
        """Return the settings of the file at the absolute `path`."""
        name = str(path)
        if name not in self._settings_by_path:
            settings_files = self.find_settings_files(os.path.dirname(name))
            settings = self._merge_settings(settings_files[0] if settings_files else None, name)
            # A nearer settings file replaces the settings of an outer one, but never its policies.
            if policies := _select_policies(settings_files, name):
                dialects = () if _select_policies(settings_files[1:], name) else settings.dialects
                settings = settings._replace(policies=policies, dialects=dialects)
            self._settings_by_path[name] = settings
        return self._settings_by_path[name]

    def _merge_settings(self, file: SettingsFile | None, path: str) -> Settings:
        """Return the settings without policies. Paths that match the same overrides of `file` share the result."""
        overrides = file.overrides if file else ()
        indices = [index for index, override in enumerate(overrides) if override.paths.match_path(path)]
        key = (file.source, *indices) if file else ()
        if key not in self._settings_by_source:
            settings = self._defaults.apply_changes(file.changes) if file else self._defaults
            for index in indices:
                settings = settings.apply_changes(overrides[index].changes)
            self._settings_by_source[key] = settings.apply_changes(self._option_changes)
        return self._settings_by_source[key]

    def list_files(self) -> list[SettingsFile]:
        """Return the settings files that have been read so far."""
        if self._explicit_file:
            return [self._explicit_file]
        return list({file.source: file for files in self._files_by_directory.values() for file in files}.values())

    def locate_setting(self, path: Path, *names: str) -> Span | None:
        """Return where `names` are written, in the nearest settings file of the file `path` that has the first."""
        for file in self.find_settings_files(str(path.parent)):
            if locate_names(file.source, names[0]).text:
                return locate_names(file.source, *names)
        return None

    def is_excluded(self, path: str, is_directory: bool = False) -> bool:
        """Return whether `--exclude`, or the `exclude` of any enclosing settings file, covers all of `path`.

        A settings file cannot exclude what a policy of an outer one applies to.
        """
        for patterns in self._option_excludes:
            if patterns.match_subtree(path, is_directory):
                return True
        settings_files = self.find_settings_files(os.path.dirname(path))
        for index, file in enumerate(settings_files):
            if (
                file.exclude
                and file.exclude.match_subtree(path, is_directory)
                and not self._is_named_match(path, file.exclude)
                and not _may_have_policy(settings_files[index + 1 :], path, is_directory)
            ):
                return True
        return False

    def _is_named_match(self, path: str, patterns: PathPatterns) -> bool:
        """Return whether the command line names `path` or an ancestor that `patterns` match."""
        named_ancestors = filter(self._named_paths.__contains__, (path, *map(str, Path(path).parents)))
        return any(patterns.match_path(ancestor, os.path.isdir(ancestor)) for ancestor in named_ancestors)

    def find_settings_files(self, directory: str) -> tuple[SettingsFile, ...]:
        """Return the settings files from `directory` up to the repository root, nearest first."""
        if self._explicit_file:
            return (self._explicit_file,)
        if directory not in self._files_by_directory:
            own_file = self._read_directory_file(directory)
            parent = os.path.dirname(directory)
            is_root = parent == directory or os.path.lexists(os.path.join(directory, ".git"))
            inherited = () if is_root else self.find_settings_files(parent)
            self._files_by_directory[directory] = (own_file, *inherited) if own_file else inherited
        return self._files_by_directory[directory]

    def _read_directory_file(self, directory: str) -> SettingsFile | None:
        for name in SETTINGS_FILE_NAMES:
            if os.path.isfile(os.path.join(directory, name)):
                path = Path(directory, name)
                return read_settings_file(path, self._format_path(path), self._plugins, [directory])
        return None

    def _read_explicit_file(self, config: str | Path) -> SettingsFile:
        path = Path(os.path.abspath(config))
        # Patterns cannot leave their base directory, so for files elsewhere the working directory is the base.
        settings_file = read_settings_file(path, str(config), self._plugins, [str(path.parent), os.getcwd()])
        if settings_file is None:
            raise UsageError(f"{config}: no [tool.graphlint] table")
        return settings_file


def _select_policies(settings_files: Sequence[SettingsFile], path: str) -> list[Policy]:
    """Return the policies that apply to the file `path`, outermost first."""
    return [
        scoped.policy for file in reversed(settings_files) for scoped in file.policies if scoped.paths.match_path(path)
    ]


def _may_have_policy(settings_files: Sequence[SettingsFile], path: str, is_directory: bool) -> bool:
    if is_directory:
        return any(file.policies for file in settings_files)
    return bool(_select_policies(settings_files, path))


def _compile_exclude_option(options: RunOptions, named_paths: Collection[str]) -> list[PathPatterns]:
    """A relative pattern applies below the working directory and below each named directory."""
    if not options.exclude:
        return []
    rooted = [pattern for pattern in options.exclude if os.path.isabs(pattern) or pattern.startswith("../")]
    relative = [pattern for pattern in options.exclude if pattern not in rooted]
    base_directories = {os.getcwd(), *filter(os.path.isdir, named_paths)}
    relative_patterns = [compile_patterns([directory], relative) for directory in base_directories]
    return [*relative_patterns, compile_patterns([os.sep], map(os.path.abspath, rooted))]
