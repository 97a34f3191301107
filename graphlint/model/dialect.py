"""How a format plugs in."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

from graphlint.source import SourceError

from .file import Claim, File
from .graph import Graph
from .scope import Scope

_load_module = cache(import_module)


class Reading(Scope):
    """All that a dialect read from one file. `facts` is for its own rules."""

    def __init__(self, file: File, facts: Any = None, graphs: Sequence[Graph] = ()) -> None:
        super().__init__()
        self.file = file
        self.facts = facts
        self.graphs = list(graphs)
        self.refuses_bom = False  # the runtime does not skip a byte-order mark
        self.error: SourceError | None = None  # set by the runner when `read` raises


class Option(NamedTuple):
    """A setting of one dialect. It is also the flag `--NAME`, and a keyword of `load` and `check`."""

    name: str
    help: str
    type: Literal["text", "integer", "path"] = "text"
    default: Any = None
    choices: Sequence[str] = ()
    minimum: int = 0


class Starter(NamedTuple):
    """What `graphlint new` writes, with `NAME` replaced, and the directory that it goes to if that exists."""

    template: Path
    directory: str


class Dialect(NamedTuple):
    """A format, described without importing it.

    `module` has `claim(file) -> Claim | None` and `read(file, claim) -> Reading`; `read` raises
    `SourceError` for a file that does not parse. A search imports it only for a file with one of
    `suffixes` that holds every word of some group in `words`, or whose path holds one of `paths`.
    """

    name: str
    module: str
    suffixes: Sequence[str]
    words: Sequence[Sequence[str]]
    paths: Sequence[str] = ()
    roots: Sequence[str] = ()  # names that mark a project's directory, as `.git` does
    options: Sequence[Option] = ()
    starter: Starter | None = None

    def claim(self, file: File) -> Claim | None:
        claim: Claim | None = _load_module(self.module).claim(file)
        return claim

    def read(self, file: File, claim: Claim) -> Reading:
        reading: Reading = _load_module(self.module).read(file, claim)
        return reading
