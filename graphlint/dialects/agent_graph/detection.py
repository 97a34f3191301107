"""Detection of AgentGraphs from the keys of a data file or the text of a TypeScript file."""

import re
from typing import Any

from graphlint.model import Claim, File
from graphlint.source import find_closest_match

RUNTIME_PACKAGE = "@tangle-network/agent-runtime"
GRAPH_KEYS = ("nodes", "edges", "deliverable", "budget")
TYPESCRIPT_SUFFIXES = (".ts", ".mts", ".cts", ".tsx")
_EDGE_KINDS = ("delegates", "analyzes", "routes")
_FILE_KEYS = ("graph", "describe", "params", "check", "on")


def detect_data_graph(file: File) -> Claim | None:
    if file.suffix in (".json", ".yaml", ".yml") and (_has_key(file.text, "nodes") or _has_key(file.text, "edges")):
        signature = _find_unparsed_signature(file.text) if file.has_syntax_error else find_signature(file.data)
        if signature:
            return Claim(_detect_form(file), signature)
        if isinstance(file.data, dict) and sum(key in file.data for key in GRAPH_KEYS) > 2:
            return Claim(_detect_form(file), "it has most of an AgentGraph's keys", general=True)
    return Claim(_detect_form(file), "--dialect selects it", general=True) if file.forced else None


def find_signature(data: Any) -> str | None:
    """Return the evidence that `data` is an AgentGraph, or None.

    Many formats have `nodes` and `edges`, so two features that are specific to this one are required.
    """
    if not isinstance(data, dict) or not ("nodes" in data or "edges" in data):
        return None
    edges = _list_mappings(data.get(find_key("edges", data)))
    budget = data.get(find_key("budget", data))
    has_budget = isinstance(budget, dict) and "maxTokens" in budget and "maxIterations" in budget
    features = {
        "'delegates', 'analyzes' or 'routes' edges": any(edge.get("kind") in _EDGE_KINDS for edge in edges),
        "edges with a 'directive'": any("directive" in edge for edge in edges),
        "a 'deliverable'": "deliverable" in data,
        "a 'budget' of tokens and iterations": has_budget,
    }
    present = [feature for feature, is_present in features.items() if is_present]
    if len(present) > 1:
        return f"it has {present[0]} and {present[1]}"
    return "it has 'nodes', 'edges', 'deliverable' and 'budget'" if all(key in data for key in GRAPH_KEYS) else None


def find_key(expected: str, keys: Any) -> str | None:
    """Return `expected` if it is among `keys`, else the key that is a typo for it, else None."""
    if expected in keys:
        return expected
    return find_closest_match(expected, [key for key in keys if isinstance(key, str) and key not in GRAPH_KEYS])


def may_define_graph(file: File) -> bool:
    """Return whether the text of a TypeScript `file` justifies parsing it."""
    if file.path.stem.lower().endswith(".d"):
        return False
    names_runtime = re.search(r"\b(?:AgentGraph|runGraph(?:WithTestBrain)?)\b", file.text)
    return bool(names_runtime) or sum(key in file.text for key in GRAPH_KEYS) > 2


def find_typescript_signature(text: str) -> str | None:
    """Return the evidence that `text`, which has a syntax error, defines a graph."""
    if RUNTIME_PACKAGE in text and re.search(r":\s{0,80}AgentGraph\s{0,80}(?:=\s{0,80}\{|\{)", text):
        return "it declares an AgentGraph"
    return _find_text_signature(text)


def _list_mappings(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _has_key(text: str, key: str, value_pattern: str = "") -> bool:
    return bool(re.search(rf"""\b{key}["']?[ \t]*:\s{{0,80}}{value_pattern}""", text))


def _find_text_signature(text: str) -> str | None:
    has_edge = _has_key(text, "kind", rf"""["'`]?(?:{"|".join(_EDGE_KINDS)})\b""")
    if has_edge and any(_has_key(text, key) for key in ("directive", "deliverable", "profile")):
        return "it has 'delegates', 'analyzes' or 'routes' edges"
    return "it has an AgentGraph's keys" if all(_has_key(text, key) for key in GRAPH_KEYS) else None


def _find_unparsed_signature(text: str) -> str | None:
    # A template for another tool, such as Helm, is not expected to be valid YAML.
    is_template = re.search(r"^[ \t]*\{[{%]", text, re.MULTILINE)
    return None if is_template else _find_text_signature(text)


def _detect_form(file: File) -> str:
    """Return `file` for the format of the runtime's loader, and `data` for `runGraph`'s argument as data."""
    data = file.data
    if not isinstance(data, dict) or "options" in data:
        return "data"
    nodes = _list_mappings(data.get("nodes"))
    if "check" in data or "params" in data or any("seat" in node or "needs" in node for node in nodes):
        return "file"
    if any(isinstance(node.get("profile"), dict) and "name" in node["profile"] for node in nodes):
        return "data"
    is_graph_file = file.path.stem.lower().endswith(".graph") or any(key in data for key in _FILE_KEYS)
    return "file" if is_graph_file else "data"
