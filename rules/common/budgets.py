"""Limits that a project sets on the length of a run."""

from collections.abc import Iterator
lazy import math

from graphlint import Problem, Settings, Workflow, rule

# Parts of `Problem.node`. They keep a baseline entry from covering a figure of another kind.
_ASSUMED_SUFFIX, _UNKNOWN_SUFFIX = " (assumed)", " (unknown)"


def _check_budget(workflow: Workflow, field: str, budget: int | None, unit: str, help: str) -> Iterator[Problem]:
    """Yield a problem unless the figure in `field` of `WithCalls` is a proved upper bound within `budget`."""
    if budget is None or workflow.has_failing_refusal:
        return
    total = workflow.prove().with_calls
    assert total is not None
    figure, node = getattr(total, field), workflow.name
    if workflow.graph.calls:
        unit += ", including called graphs"
    if figure is None:
        figure, cause = math.inf, total.reason or f"the verdict is '{total.verdict}'"
        message = f"no finite bound is proved on the {unit} ({cause})"
        if total.verdict == "unknown":
            help = "resolve the cause of the verdict 'unknown', so that a bound can be proved"
            node += _UNKNOWN_SUFFIX
    elif total.guess:
        message = f"the figure of {figure:,} {unit} is not an upper bound, because it assumes {total.guess}"
        help = "supply what is assumed, so that the figure can be proved"
        node += _ASSUMED_SUFFIX
    elif figure > budget:
        message = f"a run can take up to {figure:,} {unit}"
    else:
        return
    yield Problem(workflow.graph.place, f"{message}; the budget is {budget:,}", help, node=node, figure=figure)


@rule("max-steps", "error")
def check_max_steps(workflow: Workflow, settings: Settings) -> Iterator[Problem]:
    """The worst-case step count exceeds the budget set by `--max-steps`, or has no proved finite bound.

    Steps of called graphs count. A `gated` graph fails, because a person can extend its run indefinitely.
    So does a figure that depends on an assumed value, such as the length of a list.
    """
    help = "lower a loop bound, give every loop a bound, or raise max-steps"
    return _check_budget(workflow, "max_steps", settings.max_steps, "steps", help)


@rule("max-unattended", "error")
def check_max_unattended(workflow: Workflow, settings: Settings) -> Iterator[Problem]:
    """The longest sequence of steps with no human gate exceeds the budget set by `--max-unattended`.

    Steps of called graphs count. A sequence with no proved finite bound fails, and so does a figure that
    depends on an assumed value.
    """
    help = "add a human gate earlier, lower a loop bound, or raise max-unattended"
    return _check_budget(workflow, "max_unattended", settings.max_unattended, "steps with no human gate", help)


def _format_usd(amount: float) -> str:
    """Show cents, and any further digits that there are, so that a figure never looks equal to its budget."""
    return f"${amount:,.2f}" if round(amount, 2) == amount else f"${amount:,.10g}"


@rule("max-cost", "error")
def check_max_cost(workflow: Workflow, settings: Settings) -> Iterator[Problem]:
    """The worst-case cost in USD exceeds the budget set by `--max-cost`, or has no proved finite bound.

    The cost of each node comes from `costs` in the settings, and called graphs count. A node with no cost
    fails the budget, because an unknown cost is not 0.
    """
    budget = settings.max_cost
    if budget is None or workflow.has_failing_refusal:
        return
    worst, node = workflow.compute_max_cost(), workflow.name
    if worst.amount is None:
        node += _UNKNOWN_SUFFIX
        message = f"no finite bound is proved on the cost ({worst.reason})"
        help = "state each node's cost under 'costs', where '*' is any other node"
        if (total := workflow.prove().with_calls) and (total.verdict != "proved" or total.guess):
            help = "give every loop and every list a bound, so that the verdict is 'proved'"
    elif worst.amount > budget:
        message = f"a run can cost up to {_format_usd(worst.amount)}"
        help = "lower a loop bound or raise max-cost; 'graphlint estimate' shows what each bound saves"
    else:
        return
    figure = math.inf if worst.amount is None else worst.amount
    yield Problem(
        workflow.graph.place, f"{message}; the budget is {_format_usd(budget)}", help, node=node, figure=figure
    )
