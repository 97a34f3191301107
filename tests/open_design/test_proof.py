from itertools import product
from random import Random

import pytest

import graphlint
from graphlint.model import replay_steps

from .manifests import BOOLEANS, create_loop, create_manifest, generate_condition

_EMITTED_SIGNALS = {
    "critique-theater": {"critique.score"},
    "live-artifact": {"preview.ok"},
    "build-test": {"critique.score", "build.passing", "tests.passing"},
    "file-write": set(),
}


def _generate_pipeline(random):
    stages = []
    for _ in range(random.randint(1, 4)):
        id, atoms = (
            random.choice(["a", "a#2", "generate", "critique"]),
            random.sample(list(_EMITTED_SIGNALS), random.randint(0, 3)),
        )
        stage = {"id": id, "atoms": atoms}
        if random.random() < 0.8:
            stage |= {"until": generate_condition(random, random.random() < 0.1)[0], "repeat": random.random() < 0.85}
        stages.append(stage)
    return create_manifest(*stages, taskKind=random.choice(["new-generation", "tune-collab"]))


def test_closed_form_matches_explorer(project):
    random, outcome_sets = Random(0), set()
    for _ in range(400):
        project(files := _generate_pipeline(random))
        workflow = graphlint.load("open-design.json", ceiling=random.randint(1, 7))
        machine, nodes = workflow.machine, [node.id for node in workflow.nodes]
        assert len(set(nodes)) == len(nodes)
        proof, explored = workflow.prove(), graphlint.explore(machine, nodes)
        for figure in ("verdict", "max_steps", "exact", "max_unattended", "unreached", "max_runs"):
            assert getattr(proof, figure) == getattr(explored, figure), (figure, files)
        lengths = {name: len(run) for name, run in proof.outcomes}
        assert lengths == {name: len(run) for name, run in explored.outcomes}, files
        assert proof.details["min_steps"] == min(lengths.values())
        assert all(machine.outcome(replay_steps(machine, run)) == name for name, run in proof.outcomes)
        assert len(proof.worst_run) == proof.max_steps
        assert machine.outcome(replay_steps(machine, proof.worst_run))
        outcome_sets.add(tuple(lengths))
        space = graphlint.StateSpace(machine)
        taken = {
            edge
            for state, exits in zip(space.states, space.exits, strict=True)
            for move, _ in exits
            for edge in machine.edges_taken(state, move)
        }
        assert taken == {number for number, edge in enumerate(workflow.edges) if edge.taken}
        _assert_find_run_matches_state_space(workflow, random.choice(nodes), random.sample(nodes, random.randint(0, 1)))
    assert outcome_sets == {("completed",), ("unconverged",), ("completed", "unconverged"), ("failed",)}


def _assert_find_run_matches_state_space(workflow, to, avoiding):
    space = graphlint.StateSpace(workflow.machine, allowed=lambda move: move.node not in avoiding)
    run = workflow.find_run(to, avoiding)
    assert (run is not None) == any(move.node == to for exits in space.exits for move, _ in exits)
    if run:
        replay_steps(workflow.machine, run)
        assert run[-1].node == to


def test_pass_bounds_match_brute_force(project):
    """The machine offers only boundary values, so this tries many more, with no use of the parser."""
    random = Random(1)
    for _ in range(300):
        (text, expression), ceiling = generate_condition(random), random.randint(1, 8)
        atoms, has_confirmation = random.sample(list(_EMITTED_SIGNALS), random.randint(0, 4)), random.random() < 0.5
        surfaces = [{"id": "ok", "kind": "confirmation", "persist": "run"}] if has_confirmation else []
        project(create_manifest(create_loop(text, atoms), genui={"surfaces": surfaces}))
        emitted = set().union(*(_EMITTED_SIGNALS[atom] for atom in atoms))
        if has_confirmation:
            emitted.add("user.confirmed")
        ranges = {"critique.score": [n / 4 for n in range(21)]} | dict.fromkeys(BOOLEANS, (False, True))
        ranges |= dict.fromkeys(("build.passing", "tests.passing"), (None, False, True))
        defaults = {"critique.score": 4, "preview.ok": True, "user.confirmed": True}
        values = product(*(ranges[signal] if signal in emitted else [defaults.get(signal)] for signal in ranges))
        cases = [dict(zip(ranges, row, strict=True)) for row in values]
        until, outcomes = eval(f"lambda s: {expression}"), []
        for number in range(1, ceiling + 1):
            results = {until(case | {"iterations": number}) for case in cases}
            if True in results:
                outcomes.append((number, "completed"))
            if False not in results:
                break
        else:
            outcomes.append((ceiling, "unconverged"))
        proof = graphlint.load("open-design.json", ceiling=ceiling).prove()
        assert (proof.details["min_steps"], proof.max_steps) == (outcomes[0][0], outcomes[-1][0]), (text, atoms)
        assert {name for name, _ in proof.outcomes} == {name for _, name in outcomes}


def test_ceiling_of_0_acts_as_1(project):
    project(create_manifest(create_loop("critique.score>=4")))
    assert graphlint.load("open-design.json", ceiling=0).prove().max_steps == 1


def test_prove_does_not_enumerate_large_ceiling(project):
    project(create_manifest(create_loop("iterations>=1e11", id="a"), create_loop("critique.score>=4", id="b")))
    workflow = graphlint.load("open-design.json", ceiling=10**12)
    proof = workflow.prove()
    assert (proof.max_steps, proof.exact, proof.worst_run) == (10**11 + 10**12, True, None)
    with pytest.raises(graphlint.Undecided, match="too long to list"):
        workflow.find_run("b")


def test_details_list_surfaces_by_stage(project):
    declared = {"id": "__AUTO_diff_review_b", "kind": "confirmation", "persist": "run", "trigger": {"stageId": "a"}}
    stages = [{"id": id, "atoms": ["diff-review"]} for id in "ab"]
    project(create_manifest(*stages, genui={"surfaces": [declared]}, connectors={"required": [{"id": "slack"}]}))
    details = graphlint.load("open-design.json").prove().details
    assert details["surfaces"] == ["__auto_connector_slack"]
    assert [stage["surfaces"] for stage in details["stages"]] == [["__AUTO_diff_review_b", "__auto_diff_review_a"], []]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (create_manifest(kind="skill", taskKind="code-migration"), "'until' of 'verify'"),
        (create_manifest(kind="skill", taskKind="new-generation", mode="image"), "media plugin"),
        (create_manifest(create_loop("critique.score==5 || critique.score<5 && iterations>=3")), "from 0 to 5"),
    ],
)
def test_prove_marks_figure_that_rests_on_guess(project, files, expected):
    project(files)
    proof = graphlint.load("open-design.json").prove()
    assert proof.verdict == "proved"
    assert expected in proof.guess


@pytest.mark.parametrize(
    "files", [create_manifest(kind="skill"), create_manifest(create_loop("critique.score>=4 || iterations>=3"))]
)
def test_prove_needs_no_guess_for_ordinary_pipeline(project, files):
    project(files)
    assert graphlint.load("open-design.json").prove().guess == ""
