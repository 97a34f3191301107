"""Renders estimates as text and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphlint.estimate import BoundEffect, Estimate, Figures
from graphlint.estimate.model import STEPS
from graphlint.lint.estimates import GraphEstimate
from graphlint.model.graph import COST_UNITS
from graphlint.source import format_count
lazy from graphlint.auditing.fitting import CostFit, Fit

from .histogram import build_histogram, format_amount
from .json_output import encode_json, select_attributes
from .terminal import Palette, escape_line_start, escape_text, join_lines, measure_width

_FIGURE_NAMES = ("mean", "p50", "p95", "p99", "max")
_BAR_WIDTH = 30
_PARTIAL_BLOCKS = " ▏▎▍▌▋▊▉"
_MAX_LISTED_NODES = 10
_MAX_LISTED_ASSUMPTIONS = 25


def render_estimates_json(estimates: Sequence[GraphEstimate]) -> str:
    return encode_json({"graphs": [_serialize_estimate(entry) for entry in estimates]})


def _serialize_figures(figures: Figures) -> dict[str, Any]:
    names = (*_FIGURE_NAMES, "mean_interval", "sampled_run_count")
    return select_attributes(figures, names) | {"max_exact": figures.is_max_exact}


def _serialize_estimate(entry: GraphEstimate) -> dict[str, Any]:
    estimate = entry.estimate
    serialized = {
        "path": entry.path,
        "name": entry.name,
        "exact": estimate.exact,
        "method": estimate.method,
        "steps": _serialize_figures(estimate.steps),
        "costs": {unit: _serialize_figures(figures) for unit, figures in estimate.costs.items()},
        "outcomes": estimate.outcomes,
        "nodes": {name: figures._asdict() for name, figures in estimate.nodes.items()},
        "bounds": [effect._asdict() for effect in estimate.bounds],
        "assumptions": [{"message": message} for message in estimate.assumptions],
    }
    if entry.fit:
        serialized["observed"] = _serialize_fit(entry.fit)
    return serialized


def _serialize_fit(fit: Fit) -> dict[str, Any]:
    totals = {
        unit: select_attributes(figures, _FIGURE_NAMES) | {"run_count": run_count}
        for unit, (figures, run_count) in fit.observed.items()
    }
    return {
        "run_count": fit.run_count,
        "deviating_run_count": fit.deviating_run_count,
        "steps": totals.pop(STEPS, None),
        "costs": totals,
        "outcomes": fit.outcomes,
        "moves": {event: move._asdict() for event, move in fit.moves.items()},
        "nodes": {node: {unit: cost._asdict() for unit, cost in costs.items()} for node, costs in fit.costs.items()},
    }


def render_estimates_text(estimates: Sequence[GraphEstimate], colour: bool) -> str:
    return "\n".join(join_lines(_format_estimate(entry, Palette(colour))) for entry in estimates)


def _format_estimate(entry: GraphEstimate, palette: Palette) -> Iterator[str]:
    estimate = entry.estimate
    yield f"{palette('bold', escape_line_start(entry.path))} ({escape_text(entry.name)})  {estimate.method}"
    unit = estimate.main_unit
    sections = [
        _format_table(["", *_FIGURE_NAMES], list(_list_figure_rows(entry))),
        _format_table(["outcome", "probability", *(["observed"] if entry.fit else [])], _list_outcome_rows(entry)),
        _format_chart(unit, estimate.get_figures()[unit]),
        _format_table(["node", "mean runs", f"share of {unit}"], _list_node_rows(estimate)),
        _format_table(
            ["bound lowered by 1", "saves on average", "at worst", "bound reached"], _list_bound_rows(estimate)
        ),
        *(_format_fit(entry.fit) if entry.fit else ()),
        _format_assumptions(estimate.assumptions),
    ]
    for heading, *lines in filter(None, sections):
        yield ""
        yield f"  {palette('bold', heading)}"
        yield from (f"  {line}" for line in lines)


def _format_table(headings: list[str], rows: list[list[str]]) -> list[str]:
    """Return the lines of a table with its first column on the left and the others on the right; none without rows."""
    cells = [[escape_text(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(measure_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for label, *values in cells if rows else ():
        columns = (
            " " * (width - measure_width(value)) + value for value, width in zip(values, widths[1:], strict=True)
        )
        lines.append("  ".join([label + " " * (widths[0] - measure_width(label)), *columns]))
    return lines


def _format_probability(probability: float) -> str:
    return "<0.1%" if 0 < probability < 0.0005 else f"{probability:.1%}"


def _format_figure_cells(unit: str, figures: Figures) -> list[str]:
    if figures == Figures():
        return ["unknown"] * len(_FIGURE_NAMES)
    values = [getattr(figures, name) for name in _FIGURE_NAMES]
    cells = ["none" if value is None else format_amount(value, unit) for value in values]
    if figures.sampled_run_count:  # a sample cannot show that a figure is infinite
        cells[:-1] = ["unknown" if cell == "none" else cell for cell in cells[:-1]]
    if figures.mean is not None and figures.mean_interval:
        cells[0] += f" ± {format_amount(figures.mean_interval[1] - figures.mean, unit)}"
    if not figures.is_max_exact:
        cells[-1] = f"<= {cells[-1]}"
    return cells


def _list_figure_rows(entry: GraphEstimate) -> Iterator[list[str]]:
    for unit, figures in entry.estimate.get_figures().items():
        yield [unit, *_format_figure_cells(unit, figures)]
        if entry.fit and unit in entry.fit.observed:
            observed, run_count = entry.fit.observed[unit]
            yield [f"  observed in {format_count(run_count, 'run')}", *_format_figure_cells(unit, observed)]


def _list_outcome_rows(entry: GraphEstimate) -> list[list[str]]:
    predicted, observed = entry.estimate.outcomes, entry.fit
    names = sorted(
        {*predicted, *(observed.outcomes if observed else ())}, key=lambda name: (-predicted.get(name, 0), name)
    )
    rows = [[name, _format_probability(predicted.get(name, 0))] for name in names]
    if observed:
        for row in rows:
            row.append(f"{observed.outcomes.get(row[0], 0):,} of {observed.run_count:,}")
    return rows


def _format_chart(unit: str, figures: Figures) -> list[str]:
    bins = build_histogram(figures.distribution, unit)
    if len(bins) < 2:
        return []
    label_width, peak = max(len(label) for label, _ in bins), max(probability for _, probability in bins)
    lines = [f"distribution of {unit}"]
    for label, probability in bins:
        full_count, eighths = divmod(round(8 * _BAR_WIDTH * probability / peak), 8)
        bar = "█" * full_count + _PARTIAL_BLOCKS[eighths]
        lines.append(f"{label:>{label_width}}  {_format_probability(probability):>6}  {bar}".rstrip())
    return lines


def _list_node_rows(estimate: Estimate) -> list[list[str]]:
    shares = estimate.compute_node_shares()
    names = sorted(shares, key=lambda name: -shares[name])
    rows = [
        [name, format_amount(estimate.nodes[name].mean_runs or 0, STEPS), _format_probability(shares[name])]
        for name in names[:_MAX_LISTED_NODES]
    ]
    if other_names := names[_MAX_LISTED_NODES:]:
        rows.append([f"{len(other_names):,} more", "", _format_probability(sum(shares[name] for name in other_names))])
    return rows


def _list_bound_rows(estimate: Estimate) -> list[list[str]]:
    unit = estimate.main_unit

    def format_saving(amount: float | None) -> str:
        if amount is None:
            return "-"
        return format_amount(amount, unit) + ("" if unit == "usd" else f" {unit}")

    return [
        [
            f"{effect.description} (line {effect.line}, now {effect.limit:,})",
            format_saving(effect.mean_savings.get(unit)),
            format_saving(effect.max_savings.get(unit)),
            _format_exhaustion(effect),
        ]
        for effect in estimate.bounds
    ]


def _format_exhaustion(effect: BoundEffect) -> str:
    before, after = effect.exhausted_probability, effect.lowered_exhausted_probability
    if before is None or after is None:
        return "-"
    return f"{_format_probability(before)} -> {_format_probability(after)}"


def _format_fit(fit: Fit) -> Iterator[list[str]]:
    """Yield a table of the fitted probabilities and one of the fitted costs, with the observations behind each."""
    move_rows = [
        [
            event,
            "the rest" if probability is None else _format_probability(probability),
            f"{taken:,g} of {open_count:,}",
        ]
        for event, (probability, taken, open_count) in fit.moves.items()
    ]
    yield _format_table(["fitted move", "probability", "taken while open"], move_rows)
    units = [unit for unit in COST_UNITS if any(unit in costs for costs in fit.costs.values())]
    cost_rows = [[node, *(_format_fitted_cost(costs, unit) for unit in units)] for node, costs in fit.costs.items()]
    yield _format_table(["fitted cost (observations)", *units], cost_rows)


def _format_fitted_cost(costs: Mapping[str, CostFit], unit: str) -> str:
    if unit not in costs:
        return "unknown"
    return f"{format_amount(costs[unit].mean, unit)} ({costs[unit].observation_count:,})"


def _format_assumptions(assumptions: Sequence[str]) -> list[str]:
    lines = [f"- {escape_text(message)}" for message in assumptions[:_MAX_LISTED_ASSUMPTIONS]]
    if len(assumptions) > _MAX_LISTED_ASSUMPTIONS:
        lines.append(f"- and {len(assumptions) - _MAX_LISTED_ASSUMPTIONS:,} more; --format json lists all")
    return ["assumptions", *lines]
