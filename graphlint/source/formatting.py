"""Formatting and suggestions that messages share."""

from collections.abc import Collection, Iterable
from itertools import islice
lazy from difflib import get_close_matches

_MAX_QUOTE_LENGTH = 80
_MAX_CANDIDATES = 300


def quote_value(value: object) -> str:
    """Return `value` in single quotes, truncated if it is long."""
    text = str(value)
    return f"'{text[: _MAX_QUOTE_LENGTH - 3]}...'" if len(text) > _MAX_QUOTE_LENGTH else f"'{text}'"


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Return `1 step` or `1,200 steps`. `plural` defaults to `noun` with an s."""
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def format_list(values: Iterable[object], last: str = "and", most: int = 6) -> str:
    """Return `'a', 'b' and 'c'`. Items past the limit are counted, not shown."""
    items = list(values)
    words = [quote_value(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def _normalize_name(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


def find_closest_match(name: str, known: Collection[str], cutoff: float = 0.75) -> str | None:
    """Return the item of `known` that `name` is probably a typo for, with a similarity of at least `cutoff`."""
    # The limit keeps a file with many unknown names linear.
    candidates = {_normalize_name(candidate): candidate for candidate in islice(known, _MAX_CANDIDATES)}
    word = _normalize_name(name[:_MAX_QUOTE_LENGTH])
    plausible = [candidate for candidate in candidates if _compute_max_similarity(word, candidate) >= cutoff]
    matches = get_close_matches(word, plausible, 1, cutoff) if plausible else []
    return candidates[matches[0]] if matches else None


def _compute_max_similarity(word: str, candidate: str) -> float:
    """Return an upper bound of difflib's ratio. A healthy file then rarely needs difflib, which is slow."""
    shared_count = min(len(word), sum(map(word.__contains__, candidate)))
    return 2 * shared_count / (len(word) + len(candidate)) if word or candidate else 1


def suggest_name(name: str, known: Collection[str], default: str) -> str:
    """Return a help text that suggests the closest item of `known`, or `default` if none is close to `name`."""
    match = find_closest_match(name, known)
    return f"did you mean {quote_value(match)}?" if match else default
