"""The text and JSON forms of an `Audit`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphlint.auditing.model import Audit, Deviation
from graphlint.source import format_count

from .terminal import Palette, escape_line_start, escape_text

_MAX_LISTED_ITEMS = 10
_MAX_LISTED_RUNS = 3
_COST_FORMATS = frozendict(usd="{:,.6g} USD", tokens="{:,.0f} tokens", seconds="{:,.1f} seconds")


def serialize_audit(audit: Audit) -> dict[str, Any]:
    return audit._asdict() | {
        "deviations": [deviation._asdict() for deviation in audit.deviations],
        "nodes": {name: totals._asdict() for name, totals in audit.nodes.items()},
        "coverage": audit.coverage._asdict(),
    }


def format_audit(audit: Audit, palette: Palette) -> Iterator[str]:
    groups: dict[tuple[str, int, str], list[Deviation]] = {}
    for deviation in audit.deviations:
        groups.setdefault((deviation.path, deviation.line, deviation.message), []).append(deviation)
    for deviations in groups.values():
        yield from _format_deviations(deviations, palette)
    status = palette("good", "ok") if audit else palette("error", "FAILED")
    edge_count, covered_count, missed_edges = audit.coverage
    yield (
        f"{escape_line_start(audit.path)}  {status}  {format_count(audit.run_count, 'run')}, "
        f"{covered_count:,} of {format_count(edge_count, 'edge')} taken"
    )
    yield f"    outcomes: {_format_counts(audit.outcomes)}"
    yield f"    executions: {_format_counts({name: totals.runs for name, totals in audit.nodes.items()})}"
    if audit.costs:
        amounts = (_COST_FORMATS[unit].format(amount) for unit, amount in audit.costs.items())
        yield f"    recorded: {', '.join(amounts)}"
    yield from _format_items("never taken", missed_edges, "more edge")
    yield from _format_items("note", audit.notes, "more note")
    verdict = f"{audit.deviating_run_count:,} deviating" if audit.deviating_run_count else "no deviations"
    yield f"{format_count(audit.run_count, 'run')}, {verdict}"


def _format_deviations(deviations: Sequence[Deviation], palette: Palette) -> Iterator[str]:
    """Yield one message, and the runs of `deviations`, which share it."""
    first = deviations[0]
    position = escape_line_start(f"{first.path}:{first.line}:{first.column}")
    yield f"{position}: {palette('error', f'deviation[{first.kind}]')}: {escape_text(first.message)}"
    for deviation in deviations[:_MAX_LISTED_RUNS]:
        recording = f"{deviation.recording}:{deviation.recording_line}"
        yield escape_text(f"    run {deviation.run}, step {deviation.step:,} ({recording})")
    if len(deviations) > _MAX_LISTED_RUNS:
        yield f"    and {format_count(len(deviations) - _MAX_LISTED_RUNS, 'more run')}"
    yield ""


def _format_counts(counts: Mapping[str, int]) -> str:
    by_frequency = sorted((item for item in counts.items() if item[1]), key=lambda item: -item[1])
    parts = [f"{count:,} {escape_text(name)}" for name, count in by_frequency[:_MAX_LISTED_ITEMS]]
    if len(by_frequency) > _MAX_LISTED_ITEMS:
        parts.append(f"and {len(by_frequency) - _MAX_LISTED_ITEMS:,} more")
    return ", ".join(parts) or "none"


def _format_items(title: str, items: Sequence[str], excess_noun: str) -> Iterator[str]:
    for item in items[:_MAX_LISTED_ITEMS]:
        yield f"    {title}: {escape_text(item)}"
    if len(items) > _MAX_LISTED_ITEMS:
        yield f"    and {format_count(len(items) - _MAX_LISTED_ITEMS, excess_noun)}"
