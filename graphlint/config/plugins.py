"""The plugin hooks. The built-in dialects, rules and readers are registered through them too."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from importlib import import_module
from types import ModuleType
from typing import Any

import pluggy

from graphlint.model import Dialect, PluginError, Rule
lazy from graphlint.auditing.model import Reader
lazy from graphlint.auditing.readers import BUILT_IN_READERS

from .entry_points import load_installed_plugins

hookimpl = pluggy.HookimplMarker("graphlint")
_hookspec = pluggy.HookspecMarker("graphlint")


class HookSpecs:
    @_hookspec
    def graphlint_dialects(self) -> Iterable[Dialect] | None:
        """Return the dialects that this plugin adds."""

    @_hookspec
    def graphlint_rules(self, dialect: str | None) -> Iterable[Rule] | None:
        """Return the rules for `dialect`, or those that apply to every dialect if it is None.

        A plugin may ignore `dialect` and return all its rules on each call.
        """

    @_hookspec
    def graphlint_readers(self) -> Iterable[object] | None:
        """Return a `Reader` for each format of recordings that this plugin adds."""


class _BuiltInReaders:
    @hookimpl
    def graphlint_readers(self) -> Iterable[object]:
        return BUILT_IN_READERS


def rules_in(*modules: ModuleType) -> list[Rule]:
    """Return the rules defined at the top level of `modules`."""
    return [value for module in modules for value in vars(module).values() if isinstance(value, Rule)]


class PluginRegistry:
    """The dialects and rules of the built-in plugin, of `modules`, and of the installed entry points."""

    def __init__(self, modules: Sequence[str | ModuleType]) -> None:
        self._manager = pluggy.PluginManager("graphlint")
        self._manager.add_hookspecs(HookSpecs)
        self._rules: dict[str | None, list[Rule]] = {}
        self._register_plugin(_BuiltInReaders())
        for module in ("graphlint_rules", *modules):
            with _wrap_errors(f"cannot load plugin '{module}'"):
                self._register_plugin(import_module(module) if isinstance(module, str) else module)
        with _wrap_errors("cannot load an installed plugin"):
            for plugin in load_installed_plugins():
                self._register_plugin(plugin)
        with _wrap_errors("invalid plugin hook"):
            self._manager.check_pending()

    def _register_plugin(self, plugin: object) -> None:
        if not self._manager.is_registered(plugin):
            self._manager.register(plugin)

    @property
    def source_paths(self) -> list[str]:
        """The files that define the plugins."""
        return [path for plugin in self._manager.get_plugins() if (path := getattr(plugin, "__file__", None))]

    @cached_property
    def dialects(self) -> dict[str, Dialect]:
        dialects: dict[str, Dialect] = {}
        for dialect in _call_hook(self._manager.hook.graphlint_dialects, Dialect):
            if dialects.setdefault(dialect.name, dialect) is not dialect:
                raise PluginError(f"duplicate dialect name '{dialect.name}'")
        return dialects

    @property
    def readers(self) -> list[Reader]:
        return _call_hook(self._manager.hook.graphlint_readers, Reader)

    def get_rules(self, dialect: str | None) -> list[Rule]:
        """Return the rules that run on files of `dialect`, or on every file if it is None."""
        if dialect not in self._rules:
            rules = {rule.name: rule for rule in self.get_rules(None)} if dialect else {}
            for rule in _call_hook(self._manager.hook.graphlint_rules, Rule, dialect=dialect):
                if rule.dialect in (None, dialect) and rules.setdefault(rule.name, rule) != rule:
                    raise PluginError(f"duplicate rule name '{rule.name}'")
            self._rules[dialect] = list(rules.values())
        return self._rules[dialect]

    def get_all_rules(self) -> list[Rule]:
        rules = (rule for dialect in (None, *self.dialects) for rule in self.get_rules(dialect))
        unique_rules = {(rule.name, rule.dialect or ""): rule for rule in rules}
        return [unique_rules[key] for key in sorted(unique_rules)]

    def get_rule_names(self) -> list[str]:
        return [rule.name for rule in self.get_all_rules()]

    def has_rule(self, name: str) -> bool:
        """Search the loaded rules first, so that other dialects are imported only if `name` is not among them."""
        search_order = dict.fromkeys((None, *self._rules, *self.dialects))
        return any(rule.name == name for dialect in search_order for rule in self.get_rules(dialect))


@cache
def load_plugins(modules: tuple[str | ModuleType, ...] = ()) -> PluginRegistry:
    """Import `modules`, which may be in the working directory as with `python -m`."""
    if modules and "" not in sys.path:
        sys.path.append("")
    return PluginRegistry(modules)


def _call_hook[T](hook: Callable[..., list[Any]], expected_type: type[T], **arguments: Any) -> list[T]:
    with _wrap_errors("a plugin hook failed"):
        # pluggy calls the plugins in reverse order of registration.
        items = [item for hook_result in reversed(hook(**arguments)) for item in hook_result]
    for item in items:
        if not isinstance(item, expected_type):
            raise PluginError(f"a plugin hook returned {item!r}; expected a graphlint.{expected_type.__name__}")
    return items


@contextmanager
def _wrap_errors(context: str) -> Iterator[None]:
    """Re-raise any exception as a `PluginError` whose message starts with `context`."""
    try:
        yield
    except PluginError:
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(f"{context}: {type(error).__name__}: {error}") from error
