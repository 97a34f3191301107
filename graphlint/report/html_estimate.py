"""The estimate on the HTML page: its figures, a chart of its distribution, and the shade of each node."""

import math
from collections.abc import Mapping
from html import escape

from graphlint.estimate import Estimate
from graphlint.estimate.model import STEPS

from .histogram import build_histogram, format_amount
from .terminal import escape_text

SHADE_COUNT = 4
_MAX_LISTED_ASSUMPTIONS = 40


def compute_node_shades(estimate: Estimate) -> Mapping[str, int]:
    """Return a shade from 1 to `SHADE_COUNT` for each node that costs something; none if no cost is known."""
    shares = {} if estimate.main_unit == STEPS else estimate.compute_node_shares()
    peak = max(shares.values(), default=1)
    return {name: math.ceil(SHADE_COUNT * share / peak) for name, share in shares.items()}


def render_estimate_section(estimate: Estimate) -> str:
    rows = []
    for unit, figures in estimate.get_figures().items():
        values = (figures.mean, figures.p50, figures.p95, figures.p99, figures.max)
        texts = ["-" if value is None else format_amount(value, unit) for value in values]
        if not figures.is_max_exact:
            texts[-1] = f"&le; {texts[-1]}"
        cells = "".join(f"<td>{text}</td>" for text in texts)
        rows.append(f"<tr><th>{unit}</th>{cells}</tr>")
    unit = estimate.main_unit
    bins = build_histogram(estimate.get_figures()[unit].distribution, unit)
    peak = max((probability for _, probability in bins), default=1)
    bars = "".join(
        f'<span>{escape(label)}</span><progress max="{peak:.6f}" value="{probability:.6f}"></progress>'
        f"<span>{probability:.1%}</span>"
        for label, probability in bins
    )
    assumptions = "".join(
        f"<li>{escape(escape_text(text))}</li>" for text in estimate.assumptions[:_MAX_LISTED_ASSUMPTIONS]
    )
    legend = "" if unit == STEPS else f" A darker node has a larger share of the {unit}."
    return f"""<section class="estimate"><h2>Estimate{"" if estimate.exact else f" ({estimate.method})"}</h2>
<table><tr><th></th><th>mean</th><th>p50</th><th>p95</th><th>p99</th><th>max</th></tr>{"".join(rows)}</table>
<p class="position">Distribution of {unit}.{legend}</p><div class="chart">{bars}</div>
<details><summary>What the estimate assumes</summary><ul>{assumptions}</ul></details></section>"""
