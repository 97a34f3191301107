"""JavaScript's trimming and JSON serialization, on which the runner's fingerprints depend."""

import json
import math
import re
from typing import Any
lazy from decimal import Decimal
lazy from hashlib import sha256

_WHITESPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_ARRAY_INDEX = re.compile(r"0|[1-9][0-9]{0,9}")


def trim_whitespace(text: str) -> str:
    return text.strip(_WHITESPACE)


def compute_sha256(content: str | bytes) -> str:
    # `JSON.stringify` writes a lone surrogate as an escape.
    return sha256(content.encode(errors="backslashreplace") if isinstance(content, str) else content).hexdigest()


def compute_fingerprint(value: Any) -> str:
    return compute_sha256(serialize_json(value))


def serialize_json(value: Any) -> str:
    """Return the result of `JSON.stringify(value)`."""
    if isinstance(value, dict):
        keys = sorted(value, key=_get_key_order)
        return "{" + ",".join(f"{serialize_json(key)}:{serialize_json(value[key])}" for key in keys) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(serialize_json, value)) + "]"
    if isinstance(value, str):
        return json.encoder.encode_basestring(value)
    return json.dumps(value) if value is None or isinstance(value, bool) else _format_number(float(Decimal(value)))


def _get_key_order(key: str) -> int:
    """Return the sort key of `key`. Array indices come first in numeric order, then other keys in insertion order."""
    return min(int(key), 2**32 - 1) if _ARRAY_INDEX.fullmatch(key) else 2**32 - 1


def _format_number(value: float) -> str:
    if math.isinf(value):
        return "null"
    shortest = Decimal(repr(value + 0.0)).normalize()
    return format(shortest, "f" if value == 0 or 1e-6 <= abs(value) < 1e21 else "e")
