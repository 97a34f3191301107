"""Whether a file is an Atomic graph, a registry or the scheduler's configuration."""

import re

from graphlint.model import Claim, File
from graphlint.source import Place, find_closest_match, quote_value

SCHEDULER_DIRECTORY = ".graph-scheduler"

_PHASE_KEYS = frozenset({"type", "dependsOn", "task", "template"})
_ENTRY_KEYS = frozenset({"dependsOn", "task", "template", "operations", "goal"})
_GRAPH_KEYWORD = re.compile(r"""workflow\.schema\.json|phases["']?\s*:|type["']?\s*:\s*["']?main\b""")
_TEMPLATE_SYNTAX = r"(?m)^[ \t]*\{[{%]|\{\{-? ?(?:\.|include |tpl )"
_MAX_SCANNED_CHARACTERS = 20_000
_PHASES_REASON = "'phases' is a list of phases"
_SCHEMA_REASON = "'$schema' names workflow.schema.json"


def claim(file: File) -> Claim | None:
    directories, name = file.path.parts[:-1], file.path.name.lower()
    in_graphs_directory = directories[-2:] == (SCHEDULER_DIRECTORY, "graphs")
    if name == "registry.json" and (in_graphs_directory or _lists_graphs(file)):
        return Claim("registry", "a registry.json that lists graphs by name and path", holds_graph=False)
    if name == "config.json" and directories[-1] == SCHEDULER_DIRECTORY:
        return Claim("config", "the scheduler's config.json", holds_graph=False)
    is_yaml = file.suffix in (".yaml", ".yml")
    if is_yaml and in_graphs_directory:
        return Claim("graph", "a YAML file in .graph-scheduler/graphs")
    if file.suffix not in (".md", ".ts") and (reason := _find_signature(file)):
        return Claim("graph", reason, general=not is_yaml)
    return Claim("graph", "selected by --dialect", general=True) if file.forced else None


def get_file_kind(file: File) -> str | None:
    """Return "graph", "registry" or "config" if `file` belongs to this dialect."""
    detected = file.detection
    return detected.claim.kind if detected and detected.dialect_name == "atomic" else None


def _lists_graphs(file: File) -> bool:
    if file.has_syntax_error:
        return bool(re.search(r'"graphs"\s*:\s*\[', file.text) and re.search(r'"path"\s*:\s*"[^"]*\.ya?ml', file.text))
    entries = file.document.root["graphs"]
    return any((entry["path"].text or "").lower().endswith((".yaml", ".yml")) for entry in entries)


def _find_signature(file: File) -> str | None:
    """Return the reason why the content of `file` is that of a graph, or None."""
    if not _GRAPH_KEYWORD.search(file.text):
        return None
    if file.has_syntax_error:
        return _find_signature_in_text(file.text)
    root = file.document.root
    if any(item["id"].exists and _has_any_key(item, _PHASE_KEYS) for item in root["phases"]):
        return _PHASES_REASON
    names_schema = (root["$schema"].text or "").endswith("workflow.schema.json")
    if names_schema and any(root[key].exists for key in ("phases", "flow", "inventory")):
        return _SCHEMA_REASON
    return _find_misspelt_signature(root)


def _find_misspelt_signature(root: Place) -> str | None:
    """Detect a graph with a typo in `phases` or `id`. `type: main` alone is not specific enough."""
    has_flow = any("-->" in item.value for item in root["flow"].list_strings())
    for key, value in root.entries():
        items = [*value, *(item for _, item in value.entries())]
        has_entry = any(item["type"].text == "main" and _has_any_key(item, _ENTRY_KEYS) for item in items)
        if has_entry and (has_flow or key == "inventory" or find_closest_match(key, ["phases"])):
            return f"{quote_value(key)} has entries with 'type: main'"
    return None


def _has_any_key(item: Place, keys: frozenset[str]) -> bool:
    return isinstance(item.value, dict) and not keys.isdisjoint(item.value)


def _find_signature_in_text(text: str) -> str | None:
    """Detect a graph in `text` that does not parse."""
    key_prefix = r"[{,]\s{0,80}" if text.lstrip().startswith("{") else r"^\t?"

    def find_root_key(key_pattern: str, value_pattern: str = "") -> re.Match[str] | None:
        return re.search(rf"""{key_prefix}["']?(?:{key_pattern})["']?[ \t]*:{value_pattern}""", text, re.MULTILINE)

    if find_root_key(r"\$schema", r".{0,300}workflow\.schema\.json") and find_root_key("phases|flow|inventory"):
        return _SCHEMA_REASON
    phases = find_root_key("phases", r"(?:\s++|#.*+)*+[-\[]")
    # A template for another tool, such as Helm, is not valid YAML until it is rendered.
    if phases is None or re.search(_TEMPLATE_SYNTAX, text):
        return None
    keys = set(re.findall(r"""(\b\w{2,9})["']?[ \t]*:""", text[phases.end() : phases.end() + _MAX_SCANNED_CHARACTERS]))
    return _PHASES_REASON if "id" in keys and not keys.isdisjoint(_PHASE_KEYS) else None
