"""Renders the result of a check as text."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from graphlint.lint.results import Finding, GraphResult, Location, Result
from graphlint.model import LEVELS, WithCalls, format_run
from graphlint.source import format_count, quote_value

from .terminal import Palette, escape_line_start, escape_text, join_lines, measure_width

MAX_FINDINGS_PER_FILE = 100
_MIN_GROUP_SIZE = 3
_MAX_LISTED_REPEATS = 8
_MAX_LISTED_NODES = 40
_MAX_TITLE_WIDTH = 72
_SHORT_LOOP_LENGTH = 4
_VERDICT_STYLES = frozendict(proved="good", gated="good", unbounded="error", unknown="warning")
_POLICY_STATUSES = frozendict(
    holds=("good", "holds"),
    vacuous=("warning", "holds vacuously"),
    violated=("error", "is violated"),
    undecided=("error", "is undecided"),
    invalid=("error", "is invalid"),
)


class _Underline(NamedTuple):
    location: Location
    character: str
    message: str
    style: str


def render_text(
    result: Result, notes: bool = False, quiet: bool = False, colour: bool = False, excerpts: bool = True
) -> str:
    """`quiet` omits the verdicts and the summary, and `excerpts=False` omits the findings."""
    palette = Palette(colour)
    lines = list(format_findings(result.select_findings(notes), palette)) if excerpts else []
    if not quiet:
        lines += _format_verdicts(result.graphs, notes, palette)
        lines.append(format_summary(result, notes))
    return join_lines(lines)


def render_statistics(result: Result) -> str:
    counts = Counter((finding.rule, finding.severity) for finding in result.findings)
    fixable_rules = {finding.rule for finding in result.findings if finding.fixable}
    lines = []
    for (rule, level), count in sorted(counts.items(), key=lambda row: (-row[1], row[0])):
        suffix = " (fixable)" if rule in fixable_rules else ""
        lines.append(f"{count:>6}  {level:<7}  {rule}{suffix}")
    return join_lines([*lines, format_summary(result, notes=True)])


def format_findings(findings: Sequence[Finding], palette: Palette) -> Iterator[str]:
    """Yield the lines of `findings`. Where a file has too many, the least severe are omitted."""
    groups = _group_findings(findings)
    group_counts, omitted_counts = Counter[str](), Counter[str]()
    visible_indices = []
    for index, group in sorted(enumerate(groups), key=lambda pair: LEVELS.index(pair[1][0].severity)):
        path = group[0].path
        group_counts[path] += 1
        if group_counts[path] <= MAX_FINDINGS_PER_FILE:
            visible_indices.append(index)
        else:
            omitted_counts[path] += len(group)
    for index in sorted(visible_indices):
        yield from _format_finding(groups[index][0], groups[index][1:], palette)
        yield ""
    for path, count in sorted(omitted_counts.items()):
        yield f"{escape_line_start(path)}: {count:,} more findings; --format json lists all"
        yield ""


def _group_findings(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group the findings of a file that differ only in their node, in order of first occurrence."""
    keys = [_get_group_key(finding) for finding in findings]
    findings_by_key = defaultdict(list)
    for key, finding in zip(keys, findings, strict=True):
        findings_by_key[key].append(finding)
    groups = []
    for key, finding in zip(keys, findings, strict=True):
        group = findings_by_key[key]
        if len(group) < _MIN_GROUP_SIZE:
            groups.append([finding])
        elif finding is group[0]:
            groups.append(group)
    return groups


def _get_group_key(finding: Finding) -> Hashable:
    node = quote_value(finding.node)
    texts = finding.message.replace(node, "\0"), finding.help.replace(node, "\0")
    return finding.path, finding.rule, finding.severity, texts


def _format_finding(finding: Finding, repeats: Sequence[Finding], palette: Palette) -> Iterator[str]:
    gutter_width = len(str(max([finding.line, *(related.line for related in finding.related)])))
    label = palette(finding.severity, f"{finding.severity}[{finding.rule}]")
    yield label + palette("bold", f": {escape_text(finding.message)}")
    underlines_by_source = defaultdict(list)
    underlines_by_source[finding.path, finding.cell].append(_Underline(finding.location, "^", "", finding.severity))
    for related in finding.related:
        underline = _Underline(related.location, "-", related.message, "frame")
        underlines_by_source[related.path, related.location.cell].append(underline)
    for underlines in underlines_by_source.values():
        yield from _format_excerpts(underlines, gutter_width, palette)
    prefix = f"{' ' * gutter_width} {palette('frame', '=')}"
    if repeats:
        yield f"{prefix} {len(repeats) + 1:,} times in this file; also {escape_text(_describe_repeats(repeats))}"
    if finding.run or finding.loop:
        steps = [*finding.run, *finding.loop]
        if len(finding.loop) < _SHORT_LOOP_LENGTH:
            steps += finding.loop
        yield f"{prefix} run: {escape_text(format_run(steps, goes_on=bool(finding.loop)))}"
    yield f"{prefix} help: {escape_text(finding.help)}"
    if finding.fix:
        flags = "--fix" if finding.fix.safe else "--fix --unsafe-fixes"
        yield f"{prefix} fix: {escape_text(finding.fix.title)} ({flags})"


def _describe_repeats(repeats: Sequence[Finding]) -> str:
    parts = [f"{quote_value(repeat.node)} (line {repeat.line})" for repeat in repeats[:_MAX_LISTED_REPEATS]]
    if len(repeats) > _MAX_LISTED_REPEATS:
        parts.append(f"and {len(repeats) - _MAX_LISTED_REPEATS:,} more (--format concise lists all)")
    return ", ".join(parts)


def format_position(location: Location) -> str:
    cell = "" if location.cell is None else f"cell {location.cell}:"
    return f"{location.path}:{cell}{location.line}:{location.column}"


def _format_excerpts(underlines: list[_Underline], gutter_width: int, palette: Palette) -> Iterator[str]:
    """Yield the lines of one file or cell with their `underlines`, below the position of the first."""
    first = underlines[0].location
    margin = f"{' ' * gutter_width} {palette('frame', '|')}"
    yield f"{' ' * gutter_width}{palette('frame', '-->')} {escape_text(format_position(first))}"
    yield margin
    previous_line = None
    for location, character, message, style in sorted(underlines, key=lambda underline: underline.location[:3]):
        excerpt, indent, length = _measure_excerpt(location)
        if (location.line, excerpt) != previous_line:
            yield f"{palette('frame', f'{location.line:>{gutter_width}} |')} {excerpt}".rstrip()
        previous_line = location.line, excerpt
        underline = f"{character * length} {escape_text(message)}".rstrip()
        yield f"{margin} {' ' * indent}{palette(style, underline)}"


def _measure_excerpt(location: Location) -> tuple[str, int, int]:
    """Return the escaped source line, and the start column and width of its underline."""
    text = location.excerpt
    start = location.column - location.excerpt_column
    end = location.end_column - location.excerpt_column if location.end_line == location.line else len(text)
    before, marked, after = (
        escape_text(part.replace("\t", "    ")) for part in (text[:start], text[start:end], text[end:])
    )
    if location.excerpt_column > 1:
        before = f"...{before}"
    return escape_text(before + marked + after), measure_width(before), max(1, measure_width(marked))


def _describe_figures(figures: GraphResult | WithCalls) -> str:
    if figures.max_steps is not None:
        amount = format_count(figures.max_steps, "step")
    elif figures.max_unattended is not None:
        amount = f"{format_count(figures.max_unattended, 'step')} between human gates"
    else:
        return figures.reason
    if figures.guess:
        description = f"an estimated {amount} (assuming {figures.guess})"
    elif figures.exact:
        description = f"at most {amount}"
    else:
        description = f"at most {amount} (an upper bound)"
    return ", ".join(filter(None, (description, figures.reason)))


def describe_graph(graph: GraphResult) -> str:
    """Return the figures and remarks that follow the verdict of `graph`."""
    parts = [_describe_figures(graph), graph.remark]
    if graph.launches and graph.verdict in ("proved", "gated"):
        parts.append(f"with called graphs: {graph.with_calls.verdict}, {_describe_figures(graph.with_calls)}")
    return "; ".join(filter(None, parts))


def format_headline(graph: GraphResult) -> str:
    return ", ".join(filter(None, (graph.verdict, describe_graph(graph))))


def _format_verdicts(graphs: Sequence[GraphResult], notes: bool, palette: Palette) -> Iterator[str]:
    graph_counts = Counter(graph.path for graph in graphs)
    titles = [
        escape_line_start(graph.path if graph_counts[graph.path] == 1 else f"{graph.path} ({graph.name})")
        for graph in graphs
    ]
    title_width = min(max(map(measure_width, titles), default=0), _MAX_TITLE_WIDTH)
    for title, graph in zip(titles, graphs, strict=True):
        title_padding = " " * (title_width - measure_width(title))
        verdict = palette(_VERDICT_STYLES[graph.verdict], graph.verdict) + " " * (11 - len(graph.verdict))
        yield f"{title}{title_padding}  {verdict}{escape_text(describe_graph(graph))}".rstrip()
        for name, status in graph.policies:
            style, text = _POLICY_STATUSES[status]
            yield f"    policy {escape_text(quote_value(name))} {palette(style, text)}"
        if notes:
            yield from (palette("dim", f"    {escape_text(line)}") for line in _format_evidence(graph))


def _format_evidence(graph: GraphResult) -> Iterator[str]:
    for assumption in graph.assumptions[:MAX_FINDINGS_PER_FILE]:
        yield f"line {assumption.line}: {assumption.message}"
    if len(graph.assumptions) > MAX_FINDINGS_PER_FILE:
        yield f"and {len(graph.assumptions) - MAX_FINDINGS_PER_FILE:,} more assumptions"
    if graph.worst_run:
        yield f"worst run: {format_run(graph.worst_run)}"
    if graph.max_runs:
        parts = [f"{node} {'no limit' if count is None else f'{count:,}'}" for node, count in graph.max_runs.items()]
        if len(parts) > _MAX_LISTED_NODES:
            parts[_MAX_LISTED_NODES:] = [f"and {len(parts) - _MAX_LISTED_NODES:,} more"]
        caveat = "" if graph.max_runs_exact else " (upper bounds)"
        yield f"most runs of each{' (estimates)' if graph.guess else caveat}: {', '.join(parts)}"


def format_summary(result: Result, notes: bool) -> str:
    """Return the last line of the output. `notes` says whether notes were requested."""
    counts = Counter(finding.severity for finding in result.findings)
    parts = [format_count(len(result.graphs), "graph")]
    if other_paths := {file.path for file in result.files} - {graph.path for graph in result.graphs}:
        parts.append(format_count(len(other_paths), "other file"))
    parts += [format_count(counts[level], level) for level in LEVELS if counts[level]]
    if len(result.select_findings(notes)) < len(result.findings):
        parts[-1] += f" (--notes shows {'it' if counts['note'] == 1 else 'them'})"
    if not counts and not result.faults:
        parts.append("no new findings" if result.baselined else "no findings")
    if result.baselined:
        parts.append(f"{result.baselined:,} in the baseline")
    if fixable_count := sum(finding.fixable for finding in result.findings):
        parts.append(f"{fixable_count:,} fixable with --fix")
    if result.faults:
        parts.append(f"{format_count(len(result.faults), 'fault')} while checking")
    return ", ".join(parts)
