"""A change that routes round a gate violates a policy of five lines, at the line that was changed."""

import pytest

import graphlint

ATOMIC = """\
name: ship
description: Ships a change.
version: 1.0.0
flow:
  - approve -->|go| deploy
  - approve -->|no-go| __handoff
inventory:
  - {id: approve, type: main, goal: Asks}
  - {id: deploy, type: main, goal: Deploys}
phases:
  - {id: approve, type: main, dependsOn: [], operations: [], task: "Interview: ship it? Report go or no-go."}
  - {id: deploy, type: main, dependsOn: [approve], operations: [], task: "Deploy. Output contract: url."}
"""
CONDUCTOR = """\
workflow: {name: ship, entry_point: approve}
agents:
  - name: approve
    type: human_gate
    prompt: Deploy?
    options:
      - {label: Deploy, value: go, route: deploy}
      - {label: Reject, value: stop, route: $end}
  - {name: deploy, prompt: Deploy.}
"""
PLAN = """\
---
name: ship
skill_type: workflow
description: Ships a change.
---

### Step 1: test [depends_on: none]
Test.

### Step 2: approve [depends_on: Step 1]
**Kind**: gate

### Step 3: deploy [depends_on: Step 2]
Deploy.
"""


def find_violations(project, path, text, approval):
    policy = f'[[policies]]\nname = "approved"\npaths = ["{path}"]\nevent = "deploy"\nonly-after = ["{approval}"]\n'
    project({path: text, "graphlint.toml": policy})
    return graphlint.check(".", select="policy-violation").failing


@pytest.mark.parametrize(
    ("path", "text", "approval", "edit", "line", "help"),
    [
        ("ship.yaml", CONDUCTOR, "approve:go", ("route: $end", "route: deploy"), 8, "only through 'approve:go'"),
        ("ship/SKILL.md", PLAN, "approve:approved", ("on: Step 2", "on: Step 1"), 13, "depend on 'approve'"),
    ],
    ids=["conductor", "graph-plan"],
)
def test_bypass_violates_policy_that_held(project, path, text, approval, edit, line, help):
    assert not find_violations(project, path, text, approval)
    (finding,) = find_violations(project, path, text.replace(*edit), approval)
    assert finding.line == line
    assert help in finding.help


def test_atomic_rejection_that_deploys_is_reported_at_its_edge(project):
    text = ATOMIC.replace("|no-go| __handoff", "|no-go| deploy")
    (finding,) = find_violations(project, "ship.yaml", text, "approve:go")
    assert (finding.line, finding.run[0]) == (6, ("approve", "no-go"))


def test_atomic_gate_holds_once_default_move_is_closed(project):
    (finding,) = find_violations(project, "ship.yaml", ATOMIC, "approve:go")
    assert "when it reports no condition" in finding.message
    graphlint.fix(".", unsafe=True, select="policy-violation")
    assert not graphlint.check(".", select="policy-violation").failing
