"""The changes to an AgentGraph that `graphlint compare` accepts without review."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import inf
from os.path import relpath
from pathlib import Path
from typing import Any

from graphlint.model import FileAccessError, Graph
from graphlint.source import Place, SourceError

lazy from .tokens import tokenize_modules

_PROSE = ("deliverable.describe", "nodes.*.profile.description", "nodes.*.profile.prompt.systemPrompt")
# Token, iteration and dollar budgets are absent: with less, the runtime can skip an analyst or admit more workers.
_LIMITS = frozendict({"edges.*.maxTraversals": 32, "options.maxTurns": 16, "budget.deadlineMs": inf})
_ROOTS = ("", "graphs.*.")  # of a data file, and of the values evaluated from TypeScript

PROSE_KEYS = tuple(root + key for root in _ROOTS for key in _PROSE)
LIMIT_KEYS = frozendict({root + key: default for root in _ROOTS for key, default in _LIMITS.items()})
LIMIT_MOVES = ("over-cap", "timeout", "turn")

_DATA_SUFFIXES = (".json", ".yaml", ".yml")


def load_document(graphs: Sequence[Graph]) -> tuple[Any, set[Path]]:
    """For TypeScript, return the evaluated graphs and the tokens of every module that was read.

    A literal that supplies only exempt keys is masked in the tokens, since the evaluated graph holds its value.
    """
    file = graphs[0].file
    if file.suffix in _DATA_SUFFIXES:
        return _normalize_value(file.data), set()
    places = {graph.name: graph.nodes[0].place for graph in graphs if graph.nodes}
    roots = {name: place.document.root for name, place in places.items() if isinstance(place, Place)}
    exempt_places = (
        place
        for root in roots.values()
        for key in (*_PROSE, *_LIMITS)
        for place in _select_places(root, key.split("."))
    )
    exempt_spans = {(span.source.path, span.start, span.end) for span in map(Place.span, exempt_places)}
    sources = [file.source]
    for path in sorted(file.followed - {file.path}):
        with suppress(FileAccessError, SourceError):
            if path.suffix not in _DATA_SUFFIXES:
                sources.append(file.follow(path).source)
    exempt_keys = {key.rpartition(".")[2] for key in (*_PROSE, *_LIMITS)}
    own_code, *module_code = tokenize_modules(sources, exempt_spans, exempt_keys)
    imports = {
        relpath(source.path, file.path.parent): code for source, code in zip(sources[1:], module_code, strict=True)
    }
    values = {name: _normalize_value(root.value) for name, root in roots.items()}
    return {"graphs": values, "code": own_code, "imports": imports}, {source.path for source in sources[1:]}


def _select_places(place: Place, keys: list[str]) -> Iterator[Place]:
    if not keys:
        if isinstance(place.value, (str, int, float)):
            yield place
        return
    for child in place if keys[0] == "*" else [place[keys[0]]]:
        yield from _select_places(child, keys[1:])


def _normalize_value(value: Any) -> Any:
    """Replace each function or unevaluated expression with a placeholder. The tokens cover it."""
    if isinstance(value, dict):
        if value.get("kind") == "routes":
            # An exhausted route falls through to the next one, so its cap must match no pattern of `LIMIT_KEYS`.
            value = {f"route.{key}" if key == "maxTraversals" else key: item for key, item in value.items()}
        return {key: _normalize_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_normalize_value(item) for item in value]
    return value if value is None or isinstance(value, (str, int, float)) else {"code": None}
