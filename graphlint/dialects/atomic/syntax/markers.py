"""The markers by which a task announces a question to a person, such as `Interview:`."""

import re

_MARKER = r"(?i)\b(?:interview\**:|confirm\**:|inline interview\b|direct end:)"


def has_marker_keyword(lowercase: str) -> bool:
    """Return whether `lowercase`, once its white space is normalized, may have a marker."""
    if "interview" in lowercase and ("inline" in lowercase or "interview:" in lowercase or "interview*" in lowercase):
        return True
    return "confirm:" in lowercase or "confirm*" in lowercase or "direct end:" in lowercase


def has_marker(lowercase: str) -> bool:
    return has_marker_keyword(lowercase) and find_marker(lowercase, 0, len(lowercase)) is not None


def find_marker(text: str, start: int, end: int) -> re.Match[str] | None:
    return re.compile(_MARKER).search(text, start, end)
