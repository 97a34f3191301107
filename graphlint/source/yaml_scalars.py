"""The values of unquoted YAML scalars."""

import re
from typing import Any

lazy import yamlrocks

_KEYWORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# The length limits keep to what `int` converts.
_NUMBER = r"""(?x)
        (?P<decimal>[-+]?[0-9]{1,1000}) | (?P<prefixed>0o[0-7]{1,1000}|0x[0-9a-fA-F]{1,1000})
      | (?P<real>[-+]?(?:\.[0-9]+|[0-9]++(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)
      | (?P<special>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"""
_SINGLE_TOKEN = r"[-+]?[\w.][-+\w.:]{0,1000}(?<!:)"


def resolve_core_scalar(text: str) -> Any:
    """Return the value of `text` in YAML 1.2's core schema, where `on`, `no`, `1_000` and dates are strings."""
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    number = re.fullmatch(_NUMBER, text) if text[0] in "0123456789+-." and text.count(".") < 2 else None
    if number is None:
        return text
    if number.lastgroup == "decimal":
        return int(text)
    if number.lastgroup == "prefixed":
        return int(text, 0)
    return float(text if number.lastgroup == "real" else text.replace(".", ""))


def resolve_legacy_scalar(text: str) -> Any:
    """Return the value of `text` as PyYAML reads YAML 1.1, where `no` is false and `010` is 8. Dates stay strings."""
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if not re.fullmatch(_SINGLE_TOKEN, text):
        return text
    (value,) = yamlrocks.loads(f"- {text}", option=yamlrocks.OPT_PYYAML_COMPAT)
    return value if isinstance(value, (int, float)) else text
