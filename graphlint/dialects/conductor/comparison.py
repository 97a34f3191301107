"""The changes to a Conductor workflow that `graphlint compare` accepts without review."""

import re
from collections.abc import Sequence
from math import inf
from pathlib import Path
from typing import Any

from graphlint.model import File, FileAccessError, Graph
from graphlint.source import MAX_INCLUDE_DEPTH, SourceError, Tagged, read_yaml

from .parser.expansion import INCLUDE_TAGS

_STEPS = ("agents.*", "for_each.*.agent")
_STEP_PROSE = ("description", "prompt", "system_prompt", "reason", "output.*.description")
_STEP_LIMITS = frozendict(
    {
        "timeout": inf,
        "timeout_seconds": inf,
        "max_session_seconds": None,
        "max_agent_iterations": None,
        "max_depth": 10,
        "retry.max_attempts": 1,
    }
)

# The label of a gate's option is not prose: it tells the person what the answer does.
PROSE_KEYS = (
    "workflow.description",
    "workflow.input.*.description",
    "parallel.*.description",
    "for_each.*.description",
    *(f"{step}.{key}" for step in _STEPS for key in _STEP_PROSE),
)
LIMIT_KEYS = frozendict(
    {
        "workflow.limits.max_iterations": 10,
        "workflow.limits.timeout_seconds": inf,
        "workflow.limits.budget_usd": inf,
        "workflow.runtime.max_tokens": None,
        "for_each.*.max_concurrent": 10,
        **{f"{step}.{key}": default for step in _STEPS for key, default in _STEP_LIMITS.items()},
    }
)
LIMIT_OUTCOMES = ("limit",)

_STRING_LITERAL = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# A Jinja tag or an environment variable. An unclosed one extends to the end of the text.
_CODE = re.compile(
    rf"\{{\{{(?:{_STRING_LITERAL}|(?!\}}\}}).)*+\}}*|\{{%(?:{_STRING_LITERAL}|(?!%\}}).)*+|\$\{{[^}}]*+|\{{#|#\}}",
    re.DOTALL,
)
_PLAIN_LITERAL = re.compile(r'"[^"\'\\$]*"')
_TOKEN = re.compile(rf"{_STRING_LITERAL}|[\w.]+|[<>=!*/]+|\{{[{{%]|[}}%]\}}|\S", re.DOTALL)


def extract_code(text: str) -> list[list[str]]:
    return [_split_tokens(code) for code in _CODE.findall(text)]


def _split_tokens(code: str) -> list[str]:
    """Return the tokens of `code`, with each plain string literal in single quotes."""
    return [f"'{token[1:-1]}'" if _PLAIN_LITERAL.fullmatch(token) else token for token in _TOKEN.findall(code)]


def is_tightening(path: tuple[str, ...], old: Any, new: Any) -> bool:
    return path == ("workflow", "limits", "budget_mode") and new == "enforce"


def load_document(graphs: Sequence[Graph]) -> tuple[Any, set[Path]]:
    """Return the data with each include replaced by its content. Environment variables stay as written."""
    file = graphs[0].file
    included_paths: set[Path] = set()
    data = _normalize_value(_parse_file(file), (file,), included_paths)
    if not isinstance(data, dict):
        return data, included_paths
    if isinstance(data.get("workflow"), dict):
        data["workflow"].setdefault("limits", {})
    steps = data.get("agents")
    if isinstance(steps, list) and all(isinstance(step, dict) for step in steps):
        steps.sort(key=lambda step: str(step.get("name")))  # only routes decide the order of execution
    return data, included_paths


def _parse_file(file: File) -> Any:
    try:
        data = read_yaml(file.source, merges=True, legacy=None, tags=INCLUDE_TAGS).data
    except SourceError:
        data = None
    return data if isinstance(data, (dict, list)) else file.source.text


def _normalize_value(value: Any, include_stack: tuple[File, ...], included_paths: set[Path]) -> Any:
    if isinstance(value, Tagged):
        try:
            file = include_stack[0].follow(value.value, include_stack[-1].path.parent)
            content = _parse_file(file)
        except FileAccessError, SourceError:
            return {value.tag: value.value}
        if file in include_stack or len(include_stack) > MAX_INCLUDE_DEPTH:
            return {value.tag: value.value}
        included_paths.add(file.path)
        return _normalize_value(content, (*include_stack, file), included_paths)
    if isinstance(value, list):
        return [_normalize_value(item, include_stack, included_paths) for item in value]
    if not isinstance(value, dict):
        return value
    mapping = {key: _normalize_value(item, include_stack, included_paths) for key, item in value.items()}
    if "to" in mapping and isinstance(mapping.get("when"), str):
        mapping["when"] = _normalize_condition(mapping["when"])
    return mapping


def _normalize_condition(condition: str) -> str:
    """Separate tokens by one space, unless the condition has literal text, whose whitespace is significant."""
    text = condition.strip()
    is_single_expression = "{" not in text or (text.startswith("{{") and _CODE.fullmatch(text))
    return " ".join(_split_tokens(text)) if is_single_expression and "${" not in text else condition
