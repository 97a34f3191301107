"""Each fix clears its finding, adds no other, and keeps mandatory phases mandatory."""

import io
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import graphlint
from tests.atomic.specs import GraphSpec, build_chain

EDGE = "review -->|fail| build"
LOOP = GraphSpec(build_chain("build", "review", "ship"), [EDGE, "review -->|pass| ship"])
DIAMOND = {"open": [], "cost": ["open"], "risk": ["open"], "merge": ["cost", "risk"]}


@pytest.fixture(params=[True, False], ids=["flow-style", "block-style"])
def apply_fixes(request, project, cli):
    """Return a function that fixes the graph `data`, whose only finding is of `rule_name`, and loads the result."""

    def apply(data, rule_name):
        writer, output = YAML(typ="safe", pure=True), io.StringIO()
        writer.default_flow_style, writer.sort_base_mapping_type_on_output = request.param, False
        writer.dump({key: value for key, value in data.items() if value}, output)
        project({"graph.yaml": output.getvalue()})
        assert [finding.rule for finding in graphlint.check(".").failing] == [rule_name]
        assert cli("check", "--fix", "--unsafe-fixes").code == 0, Path("graph.yaml").read_text()
        return graphlint.load("graph.yaml")

    return apply


def get_help(spec, project):
    project({"graph.yaml": spec.to_text()})
    (finding,) = graphlint.check(".").failing
    return finding.help


def test_fix_adds_bound_with_exit(apply_fixes):
    run = apply_fixes(LOOP.to_data(), "unbounded-loop").start()
    run.advance().advance("fail").advance().advance("fail").advance()
    assert run.moves == [None, "pass", "give-up"]
    assert run.advance("give-up").active == "__handoff"


@pytest.mark.parametrize(
    ("constraints", "limit"),
    [
        (["Höchstens 4 Runden"], 4),
        (["审查最多失败三次"], 2),
        ([f"loop bound: {EDGE} at most 3 rounds; security findings are exempt"], 3),
        ([f"{EDGE} at most 2 rounds", "Large changes may take 6 rounds."], 6),
    ],
)
def test_fix_confirms_unrecognized_bound(apply_fixes, constraints, limit):
    workflow = apply_fixes(LOOP.to_data() | {"constraints": constraints}, "undecided")
    assert (workflow.prove().verdict, [bound.limit for bound in workflow.bounds]) == ("proved", [limit])


def test_fix_splits_chain(apply_fixes):
    workflow = apply_fixes(
        GraphSpec(build_chain("a", "b", "c", "d"), ["a --> b -->|ok| c-->d"]).to_data(), "malformed-edge"
    )
    assert [str(edge) for edge in workflow.graph.flow] == ["a --> b", "b -->|ok| c", "c --> d"]


def test_fix_adds_operations(apply_fixes):
    data = GraphSpec(build_chain("a")).to_data()
    del data["phases"][0]["operations"]
    assert apply_fixes(data, "invalid-field").graph.phases["a"].place["operations"].value == []


@pytest.mark.parametrize(
    "flow",
    [[], ["open --> cost", "open --> risk"], ["open --> cost", "open --> risk", "risk --> merge", "cost --> merge"]],
)
def test_fix_serializes_branches_of_join(apply_fixes, flow):
    workflow = apply_fixes(GraphSpec(DIAMOND, flow).to_data(), "fan-out")
    assert [step.node for step in workflow.prove().worst_run] == ["open", "cost", "risk", "merge", "__handoff"]
    assert workflow.graph.phases["merge"].place["channels"].value == ["node:cost"]


def test_help_keeps_labelled_branches_of_join(project):
    flow = [
        "open --> cost",
        "open --> risk",
        "cost -->|high| merge",
        "cost -->|low| __handoff",
        "risk -->|risky| merge",
    ]
    assert get_help(GraphSpec(DIAMOND, flow), project).startswith(
        "put the branches in a row: make 'risk' depend on 'cost'"
    )


def test_fix_defaults_to_failure_branch(apply_fixes):
    phases = {"test": [], "repair": ["test"], "ship": ["test"], "escalate": ["test"]}
    flow = ["test -->|red| repair", "repair --> test", "test -->|green| ship", "test -->|give-up| escalate"]
    workflow = apply_fixes(GraphSpec(phases, flow, [(flow[0], 2)]).to_data(), "unbounded-loop")
    assert workflow.start().advance().active == "escalate"


def test_fix_keeps_rescan_mandatory(apply_fixes):
    flow = ["scan -->|vulnerable| patch", "patch --> scan", "scan -->|clean| __handoff"]
    run = (
        apply_fixes(GraphSpec(build_chain("scan", "patch"), flow).to_data(), "unbounded-loop")
        .start()
        .advance("vulnerable")
    )
    assert run.moves == [None]
    assert run.advance().active == "scan"


def test_default_move_help_names_failure_target():
    graph = LOOP.load().graph
    assert "'review --> __handoff'" in graph.explain_default_move("review").help
    assert graph.explain_default_move("build") is None
