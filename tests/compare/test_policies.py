"""Changes to policies, to whether they hold, and to costs."""

from itertools import combinations, product

import pytest

from graphlint.compare.policies import _describe_lost_clauses
from graphlint.model import Policy
from tests.compare.test_edits import read_example
from tests.examples import HEALTHY, ROUTER

FILES = read_example("atomic")
POLICY = '[[policies]]\nname = "p"\npaths = ["release.yaml"]\nevent = "deploy"\n{}\n'
APPROVAL = POLICY.format('only-after = ["approve"]')


@pytest.mark.parametrize(
    ("strict", "loose", "expected"),
    [
        (APPROVAL, "", "removed: it no longer requires that 'deploy' is only after 'approve'"),
        (APPROVAL, POLICY.format('only-after = ["approve", "test"]'), "weakened"),
        (APPROVAL + 'reset-by = ["change"]', APPROVAL, "since the last 'change'"),
        (APPROVAL + "at-most = 1", APPROVAL, "limited to 1"),
        (POLICY.format("at-most = 1"), POLICY.format("at-most = 2"), "limited to 1"),
        (POLICY.format("at-most = 0"), APPROVAL, "limited to 0"),
        (POLICY.format('never-after = ["test", "change"]'), POLICY.format('never-after = ["test"]'), "after 'change'"),
        (POLICY.format('followed-by = ["test"]'), POLICY.format('followed-by = ["test", "change"]'), "followed by"),
        (APPROVAL.replace("release.yaml", "*.yaml"), APPROVAL, "removed"),
    ],
)
def test_only_weaker_policy_needs_review(review, strict, loose, expected):
    messages = review(FILES | {"graphlint.toml": strict}, {"graphlint.toml": loose})
    assert messages and all(expected in message for message in messages)
    assert review(FILES | {"graphlint.toml": loose}, {"graphlint.toml": strict}) == []


def test_renamed_or_split_policy_needs_no_review(review):
    split = APPROVAL.replace('"p"', '"q"') + POLICY.format("at-most = 1").replace('"p"', '"r"')
    assert review(FILES | {"graphlint.toml": APPROVAL + "at-most = 1"}, {"graphlint.toml": split}) == []


def test_policy_about_another_event_needs_review(review):
    (message,) = review(FILES | {"graphlint.toml": APPROVAL}, {"graphlint.toml": APPROVAL.replace("deploy", "test")})
    assert "weakened" in message


@pytest.mark.parametrize("new_settings", [APPROVAL, ""])
def test_policy_that_no_longer_holds_is_named(review, new_settings):
    bypass = FILES["release.yaml"].replace("flow:\n", "flow:\n  - 'test -->|urgent| deploy'\n")
    messages = review(FILES | {"graphlint.toml": APPROVAL}, {"release.yaml": bypass, "graphlint.toml": new_settings})
    assert any(message.startswith("policy 'p' no longer holds: ") and "-urgent->" in message for message in messages)


def is_satisfied(policy, run):
    for index in (index for index, event in enumerate(run) if event == policy.event):
        relevant = [event for event in run[:index] if event in (*policy.only_after, *policy.reset_by)]
        if policy.only_after and not (relevant and relevant[-1] in policy.only_after):
            return False
        if set(policy.never_after) & set(run[:index]):
            return False
        if policy.followed_by and not set(policy.followed_by) & set(run[index + 1 :]):
            return False
    return policy.at_most is None or run.count(policy.event) <= policy.at_most


def test_policy_accepted_as_stronger_allows_no_new_run():
    subsets = [events for size in range(3) for events in combinations("ab", size)]
    clauses = product(subsets, [(), ("c",)], subsets, [None, 0, 1, 2], subsets)
    policies = [policy for values in clauses if not (policy := Policy("p", "e", *values)).find_definition_error()]
    runs = [run for length in range(5) for run in product("abce", repeat=length)]
    allowed_runs = {policy: {run for run in runs if is_satisfied(policy, run)} for policy in policies}
    accepted = [(old, new) for old, new in product(policies, repeat=2) if not any(_describe_lost_clauses(old, [new]))]
    assert len(accepted) > len(policies)
    assert all(allowed_runs[new] <= allowed_runs[old] for old, new in accepted)


COSTS = 'costs = { "*" = { usd = 1 } }\n'


def test_cost_change_is_shown_for_graph_and_caller(project, compare):
    files = {"graphlint.toml": COSTS, "ship.yaml": HEALTHY, "outer.yaml": ROUTER}
    project({f"{version}/{name}": text for version in ("old", "new") for name, text in files.items()})
    project({"new/ship.yaml": HEALTHY.replace("2 rounds", "3 rounds")})
    for arguments, is_increase in ((("old", "new"), True), (("new", "old"), False)):
        changes = {(change["graph"], change["kind"]): change for change in compare(*arguments)}
        for name in ("ship", "outer"):
            worst, mean = changes[name, "max_cost.usd"], changes[name, "mean_cost.usd"]
            assert (worst["new"] - worst["old"], worst["loosens"]) == (2 if is_increase else -2, is_increase)
            assert (mean["new"] > mean["old"], mean["loosens"]) == (is_increase, False)


def test_lower_stated_cost_needs_review_and_probability_does_not(review):
    files = {"graphlint.toml": f"max-cost = 5\n{COSTS}", "ship.yaml": HEALTHY}
    assert review(files, {"graphlint.toml": f"max-cost = 5\n{COSTS.replace('1', '0')}"}) != []
    assert review(files, {"graphlint.toml": f"max-cost = 6\n{COSTS}"}) == ["setting max-cost: 5 -> 6"]
    assert review(files, {"graphlint.toml": f'max-cost = 4\n{COSTS}probabilities = {{ "review:fail" = 0.1 }}'}) == []
