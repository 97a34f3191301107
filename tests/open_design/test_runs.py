import json

import pytest

import graphlint

from .manifests import create_loop, create_manifest

SHIP = {"id": "ship", "atoms": ["handoff"]}


@pytest.fixture
def start_run(project):
    def load_and_start(*stages, **options):
        project(create_manifest(*stages))
        return graphlint.load("open-design.json", **options).start()

    return load_and_start


def test_loop_ends_at_iteration_bound(start_run):
    run = start_run(create_loop("critique.score>=4 || iterations>=3"), SHIP)
    assert run.moves == [None, "repeat"]
    assert run.advance("repeat").advance("repeat").moves == [None]
    with pytest.raises(graphlint.Refused, match="true on pass 3"):
        run.advance("repeat")
    assert (run.advance().active, run.counters) == ("ship", {"polish": 3, "ship": 0})
    assert run.advance().outcome == "completed"


def test_run_continues_after_ceiling(start_run):
    run = start_run(create_loop("critique.score>=4"), SHIP, ceiling=2).advance("repeat")
    assert run.moves == [None, "unmet"]
    assert run.advance("repeat").trace[-1] == ("polish", "unmet")
    assert run.advance().outcome == "unconverged"


def test_default_move_repeats_until_condition_can_hold(start_run):
    run = start_run(create_loop("iterations>=2"))
    assert run.advance().advance().trace == [("polish", "repeat"), ("polish", None)]
    assert run.finished


def test_advance_accepts_signal_values(start_run):
    run = start_run(create_loop("critique.score>=4 && tests.passing!=false"))
    run.advance("critique.score = 3.9, tests.passing=true")
    run.advance({"critique.score": 5})  # an absent signal fails '!=' too
    run.advance("tests.passing=true")  # the score falls back to 4
    assert [step.move for step in run.trace] == ["repeat", "repeat", None]


@pytest.mark.parametrize(
    ("move", "message"),
    [
        ("again", "it can report 'repeat'"),
        ("unmet", "cannot report 'unmet' now"),
        ("preview.ok=false", "it emits 'critique.score'"),
        ("iterations=9", "cannot report 'iterations'"),
        ("critique.score=high", "must be a number"),
        ({"critique.score": True}, "must be a number"),
        (3, "cannot report '3'"),
    ],
)
def test_refused_move_leaves_state_unchanged(start_run, move, message):
    run = start_run(create_loop("critique.score>=4 || iterations>=3", ["critique-theater"]))
    with pytest.raises(graphlint.Refused, match=message):
        run.advance(move)
    assert (run.steps, run.counters) == (0, {"polish": 0})


def test_pipeline_fails_at_invalid_until(start_run):
    run = start_run(SHIP, create_loop("preview.ok"), SHIP).advance()
    assert (run.outcome, run.active, run.counters) == ("failed", None, {"ship": 1, "polish": 0, "ship#2": 0})


def test_load_raises_for_refused_plugin(start_run):
    with pytest.raises(graphlint.LoadError, match="no 'until'"):
        start_run(create_loop(""))


@pytest.mark.parametrize("stages", [[], [create_loop("preview.ok==true"), create_loop("iterations==4"), SHIP]])
def test_simulate_reaches_worst_case_and_covers_all_edges(project, stages):
    project(create_manifest(*stages))
    workflow = graphlint.load("open-design.json")
    simulation = workflow.simulate(runs=200)
    assert (simulation.violations, simulation.coverage.missed) == ([], [])
    assert simulation.longest == workflow.prove().max_steps


def test_ceiling_flag_applies_to_check_and_simulate(project, cli):
    project(create_manifest(create_loop("critique.score>=4 || iterations>=12")))
    assert cli("check").code == 1
    result = cli("check", "--ceiling", 20, "--format", "json")
    (graph,) = json.loads(result.out)["graphs"]
    assert (result.code, graph["ceiling"], graph["stages"][0]["max_passes"]) == (0, 20, 12)
    result = cli("simulate", "open-design.json", "--ceiling", 4, "--format", "json")
    assert json.loads(result.out)["graphs"][0]["longest"] == 4


@pytest.mark.parametrize(
    ("until", "is_reported"),
    [("critique.score>=2 || iterations>=3", True), ("critique.score >= 4||iterations >= 3", False)],
)
def test_compare_reports_threshold_and_ignores_whitespace(project, cli, until, is_reported):
    for directory, text in (("old", "critique.score>=4 || iterations>=3"), ("new", until)):
        project({f"{directory}/{name}": content for name, content in create_manifest(create_loop(text)).items()})
    result = cli("compare", "old", "new")
    assert ("critique.score>=2" in result.out, result.code) == (is_reported, int(is_reported))


def test_get_error_names_stage_with_invalid_until(start_run):
    run = start_run(SHIP, create_loop("preview.ok"))
    machine = graphlint.load("open-design.json").machine
    assert machine.get_error(run.state) is None
    assert "'until' of stage 'polish'" in machine.get_error(run.advance().state)


def test_get_error_ignores_unconverged_run(start_run):
    run = start_run(create_loop("critique.score>=4"), ceiling=1).advance("unmet")
    assert run.outcome == "unconverged"
    assert graphlint.load("open-design.json", ceiling=1).machine.get_error(run.state) is None
