"""Compares the policies in force for a file, and whether each still holds."""

from collections.abc import Iterator, Sequence

from graphlint.lint.workflow import Workflow
from graphlint.model import Policy, format_run
from graphlint.source import format_list, quote_value
lazy from graphlint.policy import PolicyResult, check_policy

from .changes import Change
from .inputs import InputFile


def compare_policies(old: InputFile, new: InputFile) -> Iterator[Change]:
    """Yield the changed policies. An old one needs review unless the new ones imply each of its clauses."""
    old_policies, new_policies = old.settings.policies, new.settings.policies
    old_names, new_names = ({policy.name for policy in policies} for policies in (old_policies, new_policies))
    for policy in old_policies:
        if policy in new_policies:
            continue
        subject = f"policy {quote_value(policy.name)}"
        if lost_clauses := "; ".join(_describe_lost_clauses(policy, new_policies)):
            verb = "weakened" if policy.name in new_names else "removed"
            message = f"{subject} {verb}: it no longer requires that {quote_value(policy.event)} is {lost_clauses}"
            yield Change("policy", message, old=policy.name)
        else:
            yield Change("policy", f"{subject} changed, and all that it required is still required", False, policy.name)
    for policy in new_policies:
        if policy.name not in old_names:
            yield Change("policy", f"policy {quote_value(policy.name)} added", False, new=policy.name)


def _describe_lost_clauses(old: Policy, new_policies: Sequence[Policy]) -> Iterator[str]:
    """Describe each clause of `old` that no policy about the same event implies."""
    candidates = [policy for policy in new_policies if policy.event == old.event]
    at_most = min((policy.at_most for policy in candidates if policy.at_most is not None), default=None)
    if at_most == 0:
        return  # every clause holds for an event that never happens
    if old.only_after and not any(
        _is_narrower(new.only_after, old.only_after) and set(new.reset_by) >= set(old.reset_by) for new in candidates
    ):
        since = f" since the last {format_list(old.reset_by, 'or')}" if old.reset_by else ""
        yield f"only after {format_list(old.only_after, 'or')}{since}"
    forbidden_events = {event for new in candidates for event in new.never_after}
    if allowed_events := [event for event in old.never_after if event not in forbidden_events]:
        yield f"never after {format_list(allowed_events, 'or')}"
    if old.at_most is not None and (at_most is None or at_most > old.at_most):
        yield f"limited to {old.at_most:,} in a run"
    if old.followed_by and not any(_is_narrower(new.followed_by, old.followed_by) for new in candidates):
        yield f"followed by {format_list(old.followed_by, 'or')}"


def _is_narrower(new_events: Sequence[str], old_events: Sequence[str]) -> bool:
    """The events of a clause are alternatives, so fewer are stricter; but none means that the clause is absent."""
    return bool(new_events) and set(new_events) <= set(old_events)


def compare_policy_results(old: Workflow, new: Workflow) -> Iterator[Change]:
    """Yield each policy that held in `old` and does not in `new`, whether or not it is still in force."""
    for old_result in old.policy_results:
        if not old_result.holds:
            continue
        result = _decide_policy(new, old_result.policy)
        subject = f"policy {quote_value(result.policy.name)}"
        if result.violations:
            message = f"{subject} no longer holds: {format_run(result.run or [])}"
        elif not result.holds:
            message = f"{subject} is no longer proved: {result.reason}"
        elif (old_result.status, result.status) == ("holds", "vacuous"):
            message = f"{subject} is now vacuous: no run reaches {quote_value(result.policy.event)}"
        else:
            continue
        yield Change("policy-status", message, True, old_result.status, result.status)


def _decide_policy(workflow: Workflow, policy: Policy) -> PolicyResult:
    if policy in workflow.policies:
        return workflow.policy_results[workflow.policies.index(policy)]
    if workflow.refusal:
        return PolicyResult(policy, "undecided", reason=workflow.refusal)
    return check_policy(workflow.program, policy)
