"""Compares the worst-case and the mean cost of a run."""

from collections.abc import Iterator
from contextlib import suppress

from graphlint.config.errors import UsageError
from graphlint.lint.workflow import Workflow
from graphlint.model import Undecided
from graphlint.model.graph import COST_UNITS

from .changes import Change


def compare_costs(old: Workflow, new: Workflow) -> Iterator[Change]:
    """A worst case needs review unless it is lower. A mean rests on assumed probabilities, so it is only shown."""
    if not (old.runnable and new.runnable):
        return
    (old_worst, old_means), (new_worst, new_means) = _compute_costs(old), _compute_costs(new)
    for unit in COST_UNITS:
        old_amount, new_amount = old_worst.get(unit), new_worst.get(unit)
        if old_amount != new_amount:
            is_lower = new_amount is not None and (old_amount is None or new_amount < old_amount)
            old_text, new_text = (_format_amount(amount, unit, "no bound") for amount in (old_amount, new_amount))
            message = f"worst-case cost: {old_text} -> {new_text}"
            yield Change(f"max_cost.{unit}", message, not is_lower, old_amount, new_amount)
        old_mean, new_mean = old_means.get(unit), new_means.get(unit)
        old_text, new_text = (_format_amount(amount, unit, "unknown") for amount in (old_mean, new_mean))
        if old_text != new_text:
            yield Change(f"mean_cost.{unit}", f"mean cost: {old_text} -> {new_text}", False, old_mean, new_mean)


def _compute_costs(workflow: Workflow) -> tuple[dict[str, float | None], dict[str, float | None]]:
    """Return the worst-case and the mean cost by unit. A called graph can have costs in its own settings."""
    if not (workflow.settings.costs or workflow.graph.calls):
        return {}, {}
    worst_costs = {unit: worst.amount for unit, worst in workflow.compute_max_costs(COST_UNITS).items()}
    means = {}
    if workflow.settings.costs or any(worst_costs.values()):
        # `UsageError` is for a key that names no node, such as a cost that is meant for another graph.
        with suppress(Undecided, UsageError):
            means = {unit: figures.mean for unit, figures in workflow.estimate(bounds=False).costs.items()}
    return worst_costs, means


def _format_amount(amount: float | None, unit: str, default: str) -> str:
    if amount is None:
        return default
    number = f"{round(amount, 6):,.12g}"
    return f"${number}" if unit == "usd" else f"{number} {unit}"
