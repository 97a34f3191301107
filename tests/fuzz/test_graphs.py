"""Damaged graphs go through every command."""

import re
from contextlib import suppress
from random import Random

import pytest

import graphlint
from tests.agent_graph.programs import RUNTIME_IMPORT
from tests.agent_graph.test_modules import GRAPH
from tests.examples import CASES, EXAMPLES

from .assertions import assert_estimates_are_consistent, assert_findings_are_located, parse_output
from .mutators import SEEDS, choose_case_files, damage_files, damage_text

BATCHES = 12
# Most cases are refused by their runtime even without damage, and so would not reach an estimate or a policy.
PROVED_CASES = [case for case in CASES if re.search("proved|gated", str(case.expected.get("verdicts")))]


@pytest.mark.parametrize("batch", range(BATCHES))
def test_check_gives_located_findings_and_sound_verdicts_on_damaged_graphs(project, cli, batch):
    for seed in range(batch, SEEDS, BATCHES):
        random, directory = Random(seed), str(seed)
        files = damage_files(choose_case_files(random), random)
        files = {f"{directory}/{name}": text for name, text in files.items()}
        project({**files, f"{directory}/.git": ""})
        try:
            result = graphlint.check(directory, details=True)
        except graphlint.UsageError as error:
            assert "no workflow graph found" in str(error) or ".toml" in str(error), seed
            continue
        assert_findings_are_located(result.findings)
        command = random.choice((["--notes"], ["--format=json"], ["--format=sarif"], ["--format=github"], ["--diff"]))
        assert cli("check", directory, *command).code in (0, 1), seed
        for workflow in graphlint.find_workflows(directory):
            if workflow.runnable and workflow.prove().verdict in ("proved", "gated"):
                violated = {violation.property for violation in workflow.simulate(12, seed).violations}
                assert not violated & {"run-ends", "within-proof", "bounds-hold", "offered-moves-work"}, seed
            if seed % 5 == 0:
                output_format = random.choice(("html", "mermaid"))
                assert cli("render", workflow.path, f"--name={workflow.name}", "--format", output_format).code in (
                    0,
                    1,
                ), seed


@pytest.mark.parametrize("reader", ["ingester", "compiler", "auditor"])
def test_damaged_skill_is_proved_or_has_error_under_each_reader(project, fuzz, reader):
    skill = (EXAMPLES / "graph-plan/publish-release/SKILL.md").read_text()

    def check_case(random):
        project({"publish-release/SKILL.md": damage_text(damage_text(skill, random), random)})
        result = graphlint.check("publish-release/SKILL.md", dialect="graph-plan", reader=reader)
        assert_findings_are_located(result.findings)
        is_proved = all(graph.verdict == "proved" for graph in result.graphs)
        assert is_proved or any(finding.fails for finding in result.findings)
        return is_proved

    assert fuzz(check_case, SEEDS // 20) == {True, False}


def list_runnable_workflows(path):
    try:
        return [workflow for workflow in graphlint.find_workflows(path) if workflow.runnable]
    except graphlint.UsageError as error:
        assert ".toml" in str(error)
        return []


def test_estimate_of_damaged_graph_is_consistent_or_names_file(project, cli, fuzz):
    def check_case(random):
        files = damage_files(choose_case_files(random, PROVED_CASES), random)
        project(files)
        result = cli("estimate", ".", "--cost=*=1", "--format=json")
        assert bool(result.code) == bool(result.err)
        assert not result.err or any(text in result.err for text in (*files, "no workflow graph found"))
        if result.code != 2:
            assert_estimates_are_consistent(parse_output(result))
        return result.code

    assert {0, 1} <= fuzz(check_case, SEEDS // 25)


def test_compare_reports_changed_worst_case_of_damaged_graph(project, cli, fuzz):
    def list_figures(directory):
        proofs = (workflow.own_proof for workflow in list_runnable_workflows(directory))
        return [proof.max_steps for proof in proofs if proof.verdict == "proved" and proof.exact]

    def check_case(random):
        files = choose_case_files(random, PROVED_CASES)
        for directory, version in ("old", files), ("new", damage_files(files, random)):
            project({f"{directory}/{name}": text for name, text in {**version, ".git": ""}.items()})
        result = cli("compare", "old", "new", "--format", random.choice(("text", "json", "markdown")))
        if result.code == 2:
            assert any(text in result.err for text in (*files, "no workflow graph found"))
        elif result.code == 0:
            assert sum(list_figures("new")) <= sum(list_figures("old"))
        return result.code

    assert {0, 1} <= fuzz(check_case, SEEDS // 25)


def test_policy_verdict_on_damaged_graph_agrees_with_runs(project, fuzz):
    def check_case(random):
        project(damage_files(choose_case_files(random, PROVED_CASES), random))
        for workflow in list_runnable_workflows("."):
            run = workflow.start()
            while run.choices and len(run.trace) < 20:
                node, move = random.choice(run.choices)
                run.advance(move, node)
            if executed_nodes := [
                move.node for move in run.applied_moves if move.cost and move.node in workflow.graph.node
            ]:
                node = random.choice(executed_nodes)
                with suppress(graphlint.Undecided):
                    result = workflow.check_policy(node, at_most=executed_nodes.count(node) - 1)
                    assert result.status == "violated" and result.run
                    return result.status
        return None

    assert "violated" in fuzz(check_case, SEEDS // 12)


def test_estimate_omits_bound_whose_edit_splits_graph(project):
    project(
        {
            "main.ts": f"{RUNTIME_IMPORT}{GRAPH}const graph = build(2);"
            + "await runGraph(graph, { backend, maxTurns: 8 });" * 2
        }
    )
    estimate = graphlint.load("main.ts").estimate(costs={"*": 1})
    assert estimate.costs["usd"].mean and not any("maxTurns" in effect.description for effect in estimate.bounds)


@pytest.mark.parametrize("literal", ["9" * 400, "0x" + "f" * 5000], ids=["past-float", "past-str"])
@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("conductor/fix-bug.yaml", "exit_code == "),
        ("conductor/fix-bug.yaml", "count('fix') < "),
        ("langgraph/publish_report.py", "MAX_DRAFTS = "),
        ("langgraph/publish_report.py", "recursion_limit="),
    ],
)
def test_graph_with_huge_integer_gets_verdict(project, name, prefix, literal):
    text, edit_count = re.subn(rf"(?<={re.escape(prefix)})\d+", literal, (EXAMPLES / name).read_text())
    project({name: text})
    assert edit_count and len(graphlint.check(name).graphs) == 1
