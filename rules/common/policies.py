"""The policies in the settings. No setting or comment disables or weakens the first three of these rules."""

from collections.abc import Iterator

from graphlint import Problem, Related, Workflow, rule
from graphlint.source import quote_value


@rule("policy-violation", "error")
def check_policy_violations(workflow: Workflow) -> Iterator[Problem]:
    """A run breaks one of the `[[policies]]` in the settings.

    The finding is at the edge that allows the violation, and shows such a run. The run is a shortest one, except on
    some large Workflow Kit plans and AgentGraphs. Pass it to `graphlint simulate --replay` to repeat it.
    """
    for result in workflow.policy_results:
        yield from (violation.problem for violation in result.violations)


@rule("policy-undecided", "error")
def check_policies_decided(workflow: Workflow) -> Iterator[Problem]:
    """A policy could be neither proved nor refuted.

    Part of the graph or of a graph that it calls could not be read, or the search exceeded its work limit.
    """
    for result in workflow.policy_results:
        if result.status == "undecided" and not workflow.has_failing_refusal:
            name = result.policy.name
            message = f"policy {quote_value(name)} is undecided: {result.reason}"
            related = [Related(workflow.locate_setting(name), "the policy")]
            help = "resolve that cause, or split the graph so that the policy covers fewer steps"
            yield Problem(workflow.graph.place, message, help, related=related, node=name)


@rule("invalid-policy", "error")
def check_policy_events(workflow: Workflow) -> Iterator[Problem]:
    """A policy names a node or a move that a graph under its `paths` does not have, or its `paths` match no graph.

    Such a policy would check less than its author intends.
    """
    for result in workflow.policy_results:
        if result.status == "invalid":
            name = result.policy.name
            problem, _, hint = result.reason.partition("; ")
            place = workflow.locate_setting(name, result.invalid_event)
            yield Problem(place, f"policy {quote_value(name)}: {problem}", hint or "name another event", node=name)


@rule("vacuous-policy", "warning")
def check_vacuous_policies(workflow: Workflow) -> Iterator[Problem]:
    """A policy holds only because no run reaches its `event`.

    Either the graph has lost a step, or the policy is out of date. To state that an event must never happen,
    write `at-most = 0`.
    """
    for result in workflow.policy_results:
        if result.status == "vacuous":
            name, event = result.policy.name, result.policy.event
            message = (
                f"policy {quote_value(name)} is vacuous: "
                f"no run of {quote_value(workflow.name)} reaches {quote_value(event)}"
            )
            help = "restore the path to that event, or write 'at-most = 0' if it must never happen"
            yield Problem(workflow.locate_setting(name, event), message, help, node=name)
