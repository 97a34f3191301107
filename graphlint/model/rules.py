"""Rules: small functions that ask for what they need by parameter name, as pytest's tests do."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple
lazy from inspect import cleandoc

from .problem import LEVELS, Level, Problem

Check = Callable[..., Iterable[Problem]]

PER_FILE = ("file", "reading", "facts", "settings", "ignores")
PER_GRAPH = ("graph", "proof", "workflow")
_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")


class PluginError(Exception):
    """A plugin is wrongly written, or raised."""


class Rule(NamedTuple):
    name: str
    level: Level
    check: Check
    needs: tuple[str, ...]
    dialect: str | None
    kinds: Collection[str]
    refuses: bool

    @property
    def manual(self) -> str:
        return cleandoc(self.check.__doc__ or "")

    @property
    def summary(self) -> str:
        return " ".join(self.manual.partition("\n\n")[0].split())


def rule(
    name: str, level: Level, *, dialect: str | None = None, kinds: Collection[str] = (), refuses: bool = False
) -> Callable[[Check], Rule]:
    """Make a rule of a function that yields `Problem`s. Its docstring is its manual page.

    With only `file`, `reading`, `facts`, `settings` or `ignores` as parameters it runs once for a file;
    with `graph`, `proof` or `workflow`, once for each graph; with `scope`, for the file and each graph.
    `dialect` and `kinds` narrow the files. `refuses` says that the runtime refuses what the rule finds:
    the graph then has no verdict, even if the finding is ignored.
    """

    def make_rule(check: Check) -> Rule:
        parameters = check.__code__.co_varnames[: check.__code__.co_argcount]
        available = (*PER_FILE, *PER_GRAPH, "scope")
        if not _NAME.fullmatch(name):
            raise PluginError(f"the rule name '{name}' must be lower-case words joined by hyphens")
        if level not in LEVELS:
            raise PluginError(f"rule '{name}' has the level '{level}'; use one of {', '.join(LEVELS)}")
        if not check.__doc__:
            raise PluginError(f"rule '{name}' needs a docstring, which is its manual page")
        for parameter in parameters:
            if parameter not in available:
                raise PluginError(f"rule '{name}' asks for '{parameter}'; it can ask for {', '.join(available)}")
        if refuses and {"proof", "workflow", "ignores"} & set(parameters):
            raise PluginError(f"rule '{name}' refuses files, which is decided before there is a proof")
        return Rule(name, level, check, parameters, dialect, kinds, refuses)

    return make_rule
