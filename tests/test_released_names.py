"""Every name that the user documentation of version 0.1.0 shows is still there, and is used here as it was shown."""

import json
import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import graphlint
from graphlint.model import Claim, Dialect, Edge, Graph, Machine, Move, Node, Reading, Refused, Routing, Vector
from graphlint.source import Place
from tests.examples import ENDLESS, EXAMPLES, ROOT, UNTIDY

RELEASED = YAML(typ="safe").load(Path(__file__).with_name("released_names.yaml"))
SHIP_CHANGE = EXAMPLES / "atomic" / "ship-change.yaml"


@pytest.mark.parametrize(("command", "options"), RELEASED["options"].items())
def test_command_keeps_its_options(cli, command, options):
    assert set(options) <= set(re.findall(r"--?[a-z][a-z-]*", cli(command, "--help").out))


@pytest.mark.parametrize("names", RELEASED["rules"].values(), ids=RELEASED["rules"])
def test_rule_names_are_selectable(names):
    assert graphlint.check(SHIP_CHANGE, select=names).exit_code == 0


def test_hook_ids_and_action_inputs_keep_their_names():
    hooks = YAML(typ="safe").load(ROOT / ".pre-commit-hooks.yaml")
    action = YAML(typ="safe").load(ROOT / "action.yml")
    assert {"graphlint", "graphlint-fix"} <= {hook["id"] for hook in hooks}
    assert {"paths", "args", "sarif-file", "python-version"} <= set(action["inputs"])


def test_json_outputs_keep_their_keys(project, cli):
    project({"old/graph.yaml": UNTIDY, "new/graph.yaml": ENDLESS})
    check = json.loads(cli("check", "new", "--format", "json").out)
    simulation = json.loads(cli("simulate", "new", "--format", "json").out)
    comparison = json.loads(cli("compare", "old", "new", "--format", "json").out)
    expected_keys = [
        (check, "findings graphs baselined faults"),
        (check["findings"][0], "rule severity message help path line column end_line end_column fixable related run"),
        (check["graphs"][0], "path name dialect verdict max_steps exact max_unattended reason worst_run outcomes"),
        (check["graphs"][0], "assumptions max_runs max_runs_exact"),
        (check["graphs"][0]["counterexample"], "prefix loop"),
        (check["graphs"][0]["with_calls"], "verdict max_steps max_unattended exact"),
        (simulation, "graphs findings"),
        (simulation["graphs"][0], "path name dialect seed runs steps longest cut_short"),
        (simulation["graphs"][0]["coverage"], "edges covered missed"),
        (simulation["graphs"][0]["violations"][0], "property message trace replay"),
        (comparison, "graphs unchanged loosens"),
        (comparison["graphs"][0], "path name status changes"),
        (comparison["graphs"][0]["changes"][0], "kind message loosens old new"),
    ]
    for entry, keys in expected_keys:
        assert set(keys.split()) <= set(entry)


def test_check_and_fix_take_released_keywords(project):
    root = project({"graph.yaml": UNTIDY, "baseline.json": '{"version": 1, "findings": []}'})
    keywords = {"select": ["max-steps"], "ignore": [], "exclude": [], "dialect": "atomic", "plugins": []}
    result = graphlint.check(["graph.yaml"], max_steps=1, max_unattended=99, baseline="baseline.json", **keywords)
    assert (result.exit_code, result.failing, result.graphs[0].verdict) == (1, list(result.findings), "proved")
    assert graphlint.check(".", contents={root / "graph.yaml": ENDLESS.encode()}).graphs[0].verdict == "unbounded"
    assert len(graphlint.fix(["graph.yaml"], unsafe=False, write=False).changes) == 1


def test_loaders_raise_released_exceptions(project):
    project({"graph.yaml": ENDLESS.replace("--> review", "--> missing")})
    with pytest.raises(graphlint.LoadError):
        graphlint.load("graph.yaml")
    with pytest.raises(graphlint.UsageError):
        graphlint.check("absent.yaml")
    assert [workflow.runnable for workflow in graphlint.find_workflows(".")] == [False]
    assert len(graphlint.load_all(EXAMPLES / "atomic")) == 3
    assert issubclass(graphlint.Undecided, Exception)


def test_workflow_and_run_keep_their_members():
    workflow = graphlint.load(SHIP_CHANGE, name="ship-change")
    proof = workflow.prove()
    assert (proof.verdict, proof.max_steps, proof.exact, proof.counterexample) == ("proved", 9, True, None)
    assert (len(proof.worst_run), proof.with_calls.max_steps, proof.max_runs["build"]) == (9, 9, 3)
    assert proof.outcomes and proof.assumptions and proof.max_runs_exact and proof.max_unattended
    assert workflow.find_run(to="review", avoiding="build") is None
    assert workflow.graph.nodes and workflow.graph.edges and workflow.graph.bounds and not workflow.graph.calls
    simulation = workflow.simulate(runs=50, seed=1)
    assert simulation.coverage and not simulation.violations

    run = workflow.start().advance().advance(move=None, node="build")
    assert (run.active, list(run.ready), run.moves) == ("review", ["review"], [None, "fail", "pass"])
    assert (run.steps, run.trace[0], run.finished, run.outcome) == (2, graphlint.Step("plan", None), False, None)
    assert run.choices
    assert run.advance("fail").counters["build"] == 1
    with pytest.raises(graphlint.Refused):
        run.advance("typo")


@pytest.mark.parametrize(
    ("owner", "members"),
    [
        (Graph, "build_machine closed_form explain_loop explain_unreached explain_trap machine node"),
        (Graph, "refer declare expect_keys expect_shape"),
        (Machine, "moves apply outcome key edges_taken breaches"),
        (graphlint.File, "follow text document"),
        (Place, "at_key part entries value"),
        (Dialect, "name module suffixes words options"),
        (Node, "id place gate"),
        (Edge, "source target place label kind"),
        (Move, "node label"),
        (Claim, "kind reason"),
        (Routing, "start defaults labelled ends"),
        (graphlint.Problem, "place message help related level fix run node"),
        (Vector, "set"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_plugin_types_keep_their_members(owner, members):
    assert [name for name in members.split() if not hasattr(owner, name)] == []


def test_plugin_names_are_exported_from_graphlint():
    assert (graphlint.Reading, graphlint.Refused, graphlint.Dialect) == (Reading, Refused, Dialect)
    assert all(map(callable, (graphlint.rule, graphlint.hookimpl, graphlint.Fix, graphlint.Related, graphlint.Edit)))
