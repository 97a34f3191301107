"""Policies through the settings, the commands, pytest and the API."""

import json

import pytest

import graphlint
from benchmarks.generators.atomic import generate_graph_text, generate_nested_loops, generate_sequential_loops
from tests.atomic.specs import GraphSpec, build_chain, load_text
from tests.examples import EXAMPLES

RELEASE = """\
workflow: {name: release, entry_point: build, limits: {max_iterations: 30}}
agents:
  - {name: build, prompt: Build it., routes: [{to: approve}]}
  - name: approve
    type: human_gate
    prompt: Deploy?
    options:
      - {label: Go, value: go, route: deploy}
      - {label: Redo, value: redo, route: build}
      - {label: Stop, value: stop, route: $end}
  - {name: deploy, prompt: Deploy it., routes: [{to: $end}]}
"""
REJECTION_DEPLOYS = RELEASE.replace("stop, route: $end", "stop, route: deploy")
POLICY = """\
[[policies]]
name = "approved"
paths = ["*.yaml"]
event = "deploy"
only-after = ["approve:go"]
reset-by = ["build"]
"""
PARALLEL = """\
workflow: {name: checks, entry_point: both}
agents:
  - {name: scan, prompt: Scan it.}
  - {name: publish, prompt: Publish it.}
  - {name: report, prompt: Report., routes: [{to: $end}]}
parallel:
  - {name: both, agents: [scan, publish], routes: [{to: report}]}
"""
CALLER = """\
workflow: {name: caller, entry_point: review}
agents:
  - {name: review, type: workflow, workflow: ./child.yaml, routes: [{to: ship}]}
  - {name: ship, prompt: Ship it., routes: [{to: $end}]}
"""
CALLEE = """\
workflow: {name: child, entry_point: ask}
agents:
  - name: ask
    type: human_gate
    prompt: Ship?
    options:
      - {label: Go, value: go, route: $end}
      - {label: Stop, value: stop, route: abort}
  - {name: abort, type: terminate, status: failed, reason: Rejected.}
"""


def list_rules(result):
    return [finding.rule for finding in result.failing]


def test_policy_that_holds_is_listed_with_verdict(project, cli):
    project({"graph.yaml": RELEASE, "graphlint.toml": POLICY})
    assert "    policy 'approved' holds\n" in cli("check").out
    (graph,) = json.loads(cli("check", "--format", "json").out)["graphs"]
    assert graph["policies"] == [{"name": "approved", "status": "holds"}]


def test_violation_has_edge_run_and_code_flow(project, cli):
    project({"graph.yaml": REJECTION_DEPLOYS, "graphlint.toml": POLICY})
    (finding,) = graphlint.check(".").failing
    assert (finding.rule, finding.line, finding.node) == ("policy-violation", 10, "approved")
    assert [step.node for step in finding.run] == ["build", "approve", "deploy"]
    assert finding.run[1].move == "stop"
    results = json.loads(cli("check", "--format", "sarif").out)["runs"][0]["results"]
    (result,) = (result for result in results if result["ruleId"] == "policy-violation")
    assert len(result["codeFlows"][0]["threadFlows"][0]["locations"]) == 3
    trace = json.dumps([step._asdict() for step in finding.run])
    assert "approve -stop->" in cli("simulate", "graph.yaml", "--replay", trace).out
    assert "Violation of 'approved'" in cli("render", "graph.yaml", "--format", "html").out


@pytest.mark.parametrize(
    "files",
    [
        {"graphlint.toml": 'select = ["syntax"]\n' + POLICY},
        {"graphlint.toml": 'ignore = ["policy-violation"]\n' + POLICY},
        {"graphlint.toml": 'levels = {policy-violation = "note"}\n' + POLICY},
        {"graphlint.toml": POLICY, "sub/graphlint.toml": ""},
        {
            "graphlint.toml": POLICY,
            "sub/graph.yaml": "# graphlint: ignore-file[policy-violation]\n" + REJECTION_DEPLOYS,
        },
    ],
    ids=["select", "ignore", "levels", "nested settings", "comment"],
)
def test_other_settings_do_not_disable_policy(project, files):
    project({".git/HEAD": "", "sub/graph.yaml": REJECTION_DEPLOYS, **files})
    assert "policy-violation" in list_rules(graphlint.check("sub/graph.yaml"))


def test_policy_for_unchecked_graph_is_not_unmatched(project):
    project({"graph.yaml": RELEASE, "other.yaml": PARALLEL, "graphlint.toml": POLICY.replace("*", "graph")})
    assert graphlint.check("other.yaml").exit_code == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('only-after = ["approve:go"]\n', "", "'reset-by' needs 'only-after'"),
        ('["approve:go"]', "[]", "expected at least one event"),
        ("only-after", "only_after", "did you mean 'only-after'?"),
        ('event = "deploy"\n', "", "has no 'event'"),
        ('reset-by = ["build"]', "at-most = -1", "graphlint.toml:2: 'approved': invalid policy: expected an integer"),
        ('reset-by = ["build"]\n', POLICY, "the name is used twice"),
    ],
)
def test_malformed_policy_is_usage_error(project, cli, old, new, message):
    project({"graph.yaml": RELEASE, "graphlint.toml": POLICY.replace(old, new)})
    exit_code, _, error = cli("check")
    assert exit_code == 2
    assert message in error


def test_reset_requires_approval_of_last_build(project):
    project(
        {
            "graph.yaml": RELEASE.replace("go, route: deploy", "go, route: patch")
            + "  - {name: patch, prompt: Patch., routes: [{to: deploy}]}\n"
        }
    )
    workflow = graphlint.load("graph.yaml")
    assert workflow.check_policy("deploy", only_after="approve:go", reset_by="build")
    assert not workflow.check_policy("deploy", only_after="approve:go", reset_by=["build", "patch"])


def test_parallel_members_take_worst_order(project):
    project({"graph.yaml": PARALLEL})
    workflow = graphlint.load("graph.yaml")
    assert not workflow.check_policy("publish", only_after="scan")
    assert not workflow.check_policy("scan", never_after="publish")
    assert not workflow.check_policy("scan", followed_by="publish")
    assert workflow.check_policy("report", only_after="scan")
    assert workflow.check_policy("publish", at_most=1)


def test_event_in_launched_graph_follows_its_outcome(project):
    project({"caller.yaml": CALLER, "child.yaml": CALLEE})
    assert graphlint.load("caller.yaml").check_policy("ship", only_after="child::ask:go")
    assert not graphlint.load("caller.yaml").check_policy("child::ask", followed_by="ship")
    assert not graphlint.load("caller.yaml").check_policy("child::abort", at_most=0)
    project({"child.yaml": CALLEE.replace("status: failed", "status: success")})
    result = graphlint.load("caller.yaml").check_policy("ship", only_after="child::ask:go")
    assert [step.node for step in result.run] == ["review", "ship"]


def test_default_move_violation_offers_edit_that_closes_it(project):
    flow = ["approve -->|go| deploy", "approve -->|stop| __handoff"]
    spec = GraphSpec(build_chain("build", "approve", "deploy"), flow)
    project({"graph.yaml": spec.to_text(), "graphlint.toml": POLICY})
    (finding,) = graphlint.check(".", select="policy-violation").failing
    assert "no condition" in finding.message
    graphlint.fix(".", unsafe=True, select="policy-violation")
    assert graphlint.check(".", select="policy-violation").exit_code == 0


def test_violation_with_reset_is_at_answer_that_was_skipped(project):
    policy = POLICY.replace("*", "release").replace("approve:go", "test:pass").replace("build", "ship-change::build")
    project({path.name: path.read_text() for path in (EXAMPLES / "atomic").iterdir()} | {"graphlint.toml": policy})
    (finding,) = graphlint.check(".").failing
    assert "'test' continues to 'approve' when it reports no condition" in finding.message
    graphlint.fix(".", unsafe=True, select="policy-violation")
    assert not graphlint.check(".").failing


def test_find_run_distinguishes_answers(project):
    project({"good.yaml": RELEASE, "bad.yaml": REJECTION_DEPLOYS})
    assert graphlint.load("good.yaml").find_run(to="deploy", avoiding="approve:go") is None
    assert graphlint.load("bad.yaml").find_run(to="deploy", avoiding="approve") is None
    assert graphlint.load("bad.yaml").find_run(to="deploy", avoiding="approve:go")[1] == ("approve", "stop")
    assert graphlint.load("good.yaml").find_run(to="approve:redo")[-1] == ("approve", "redo")


@pytest.mark.parametrize("keywords", [{"only_after": "aprove"}, {"never_after": "approve:nope"}, {}])
def test_check_policy_rejects_invalid_policy(project, keywords):
    project({"graph.yaml": RELEASE})
    with pytest.raises(ValueError, match=r"did you mean 'approve'|never reports 'nope'|expected at least one"):
        graphlint.load("graph.yaml").check_policy("deploy", **keywords)


@pytest.mark.parametrize("generate_loops", [generate_sequential_loops, generate_nested_loops])
def test_policy_is_decided_on_many_loops_with_many_rounds(generate_loops):
    workflow = load_text(generate_graph_text("graph", 600, generate_loops(300), 1_000_000))
    first, middle, last = (workflow.nodes[index].id for index in (0, 300, 599))
    assert workflow.check_policy(last, only_after=middle, reset_by=first)
    assert workflow.check_policy(first, followed_by=last)
    assert len(workflow.check_policy(middle, at_most=3).run) < 1000


def test_work_limit_leaves_policy_undecided():
    workflow = load_text(generate_graph_text("graph", 2, generate_sequential_loops(1), 1_000_000))
    assert workflow.check_policy(workflow.nodes[0].id, at_most=1_000_001)
    with pytest.raises(graphlint.Undecided, match="work limit"):
        workflow.check_policy(workflow.nodes[0].id, at_most=999_999)


def test_pytest_makes_each_policy_a_test(pytester):
    pytester.makefile(".yaml", good=RELEASE, bad=REJECTION_DEPLOYS)
    pytester.makefile(".toml", graphlint=POLICY)
    result = pytester.runpytest_subprocess("--graphlint", "-k", "approved", "-v")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*bad.yaml::policy?approved? FAILED*"])
