"""Finding the condition values that a task or a constraint tells the agent to report."""

import re
from collections.abc import Collection, Iterator

from graphlint.source import Place

_ITEM = r"""['"`]?\w[\w-]{0,60}+(?:[ ][\w-]{1,30}+){0,2}+['"`]?"""
# Few graphs need all of these patterns, so each is compiled on first use.
_PARENTHESIZED_LIST = rf"\(\s*({_ITEM}(?:\s*\|\s*{_ITEM})+)\s*\)"
_VOCABULARY = r"""[vV](?i:ocabulary):\s*\(?((?:['"`]?[\w-]+(?:[ ][\w-]+){0,2}['"`]?\s*\|\s*)+['"`]?[\w-]+)"""
_LIST_VALUE = r"[\w-]+(?: [\w-]+)*"
_QUOTED_VALUE = r"""['"`\u2018\u201c]([\w][\w -]{0,40})['"`\u2019\u201d]"""
_REPORT_PREFIX = r"""eports?\s+(?:the\s+)?(?:\w*condition:?\s+)?"""
_REPORT = rf"[Rr](?<!\w.){_REPORT_PREFIX}{_QUOTED_VALUE}(?:,?\s+(?:or\s+)?{_QUOTED_VALUE})*"
_ROUTING_TERM = r"(?i)(?<![a-z])(?<!no )(?<!race )(?:conditions?|edges?(?![ -]cases?))\b|-->"
_CONDITION_PREFIX = (
    r"(?i)(?:^|[_\W]\s|_|\b(?:the|a|one|as|report|round|flow|review|loop|routing|exit|with|its|your|this)\s+)"
    r"condition\W*(?:(?:is|report\w*|one|of|word|value|overall)\W+)*\Z"
)
_DEFAULT_SUFFIX = (
    r"(?:(?![;.|]\s|\n\n|\bor no\b)[^,]){0,80}?(?:\bdefault|\bunlabell?ed|(?:no|without a|without any) condition)"
)
_DEFAULT_PREFIX = r"(?:no condition|by default|default (?:edge|exit))\W+(?:for|on|means|if|when|is)\W+"
_DEFAULT_KEYWORDS = ("default", "unlabel", "no condition", "without a condition", "without any condition")
_SENTENCE_BREAK = r"[.!?]\s|\n\n"


def normalize_label(label: str) -> str:
    return label.strip().casefold()


def find_task_values(task: Place, labels: Collection[str]) -> Iterator[tuple[str, Place]]:
    """Yield each value that `task` says to report and that needs an edge other than those of `labels`."""
    text = task.text or ""
    spans = _find_listed_values(text, set(map(normalize_label, labels))) if "|" in text else []
    if "eport" in text:
        spans += _find_reported_values(text)
    for start, end in spans:
        if text[start:end] not in labels and not uses_default_edge(text, text[start:end]):
            yield text[start:end], task.part(start, end)


def find_vocabularies(constraint: Place, labels: Collection[str]) -> Iterator[list[tuple[str, Place]]]:
    """Yield the values of each `vocabulary: a | b` list of conditions. `labels` are the graph's, normalized."""
    text = constraint.value
    for vocabulary in re.finditer(_VOCABULARY, text) if "|" in text else ():
        values = list(re.compile(_LIST_VALUE).finditer(text, *vocabulary.span(1)))
        has_label = any(normalize_label(value[0]) in labels for value in values)
        if not has_label and "condition" not in text[: vocabulary.start()].lower():
            continue
        # The last value has no closing bar, so the pattern truncates a label of several words.
        if any(text.casefold().startswith(label, values[-1].start()) for label in labels if " " in label):
            values.pop()
        yield [(value[0], constraint.part(*value.span())) for value in values]


def _find_listed_values(text: str, labels: Collection[str]) -> list[tuple[int, int]]:
    """Return the values of the lists that are called a condition or, if there are none, that contain a label."""
    condition_spans: list[tuple[int, int]] = []
    overlapping_spans: list[tuple[int, int]] = []
    for match in re.finditer(_PARENTHESIZED_LIST, text):
        prefix = re.split(r"[,;.)]\s|\n\n|[Cc]ontract:", text[max(0, match.start() - 80) : match.start()])[-1]
        if prefix.count("`") % 2 and prefix[-1:] in "'\"":
            continue  # a regular expression inside a command
        values = list(re.compile(_LIST_VALUE).finditer(text, *match.span(1)))
        has_label = any(normalize_label(value[0]) in labels for value in values)
        if "condition" in prefix.lower() and (has_label or re.search(_CONDITION_PREFIX, prefix.strip())):
            condition_spans += [value.span() for value in values]
        elif has_label:
            overlapping_spans += [value.span() for value in values]
    return condition_spans or overlapping_spans


def _find_reported_values(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each `x` in "report 'x'", where the sentence is about routing and is not negated."""
    # This pattern compiles and searches much faster than `_REPORT`.
    if not re.search(rf"{_REPORT_PREFIX}[^\w\s(]", text):
        return
    for match in re.finditer(_REPORT, text):
        prefix = re.split(_SENTENCE_BREAK, text[max(0, match.start() - 200) : match.start()])[-1]
        suffix = re.split(_SENTENCE_BREAK, text[match.end() : match.end() + 200])[0]
        is_negated = re.search(r"(?:\bnot|\bnever|n't)\s+\Z", prefix, re.IGNORECASE)
        if re.search(_ROUTING_TERM, prefix + match[0] + suffix) and not is_negated:
            yield from (value.span(1) for value in re.compile(_QUOTED_VALUE).finditer(text, *match.span()))


def uses_default_edge(text: str, value: str) -> bool:
    """Return whether `text` says that `value` is reported as no condition."""
    if not any(keyword in text for keyword in _DEFAULT_KEYWORDS):
        return False
    value_pattern = rf"(?<![\w-]){re.escape(value)}(?![\w-])"
    prose = re.sub(rf"{_ITEM}(?:\s*\|\s*[\w'\"`-]+)+", " ", text)
    return bool(re.search(value_pattern + _DEFAULT_SUFFIX, prose) or re.search(_DEFAULT_PREFIX + value_pattern, prose))
