"""The default reader of a SKILL.md: its heading grammar, its gates and its runs."""

import re
from random import Random

import pytest

import graphlint
from graphlint.model import replay_steps
from graphlint.proof.explorer import explore_for_run

from .plans import FRONT_MATTER, format_skill, generate_steps

# The heading grammar as one backtracking pattern, which is the reference for the linear scanner.
TITLE, BRACKET = r"[^\[\n]+?", r"\[[^\]]+\]"
REFERENCE_HEADING = re.compile(rf"(?im)^###\s+step\s+(\d+):\s*{TITLE}(?:\s*{BRACKET})*\s*$")
RELEASE = [{"id": "test"}, {"id": "approve", "kind": "gate", "depends_on": ["test"]}]


@pytest.fixture
def load_skill(project):
    def load(text, **options):
        return graphlint.load(project({"w/SKILL.md": text}) / "w/SKILL.md", **options)

    return load


def test_scanner_matches_reference_pattern(project):
    random = Random(0)
    fragments = [" ", "\n", "\n", "a", "[", "]", "[skill: b]", "[x]", "[]", ":"]
    for _ in range(400):
        headings = [f"### Step {number}:" + "".join(random.choices(fragments, k=4)) + "\n" for number in range(3)]
        path = project({"w/SKILL.md": FRONT_MATTER + "".join(headings)}) / "w/SKILL.md"
        (workflow,) = graphlint.find_workflows(path)
        expected = [f"step {match[1]}" for match in REFERENCE_HEADING.finditer("".join(headings))]
        assert [node.summary for node in workflow.nodes] == expected, headings


@pytest.mark.parametrize(
    ("body", "is_gate"),
    [
        ("**Kind**: gate", True),
        ("- **Kind**: `Approval`", True),
        ("**Kind**: gateway", False),
        ("Do not write **Kind**: gate", False),
        ("```\n**Kind**: gate\n```", False),
        ("## Notes\n**Kind**: gate", False),
    ],
)
def test_gate_requires_exact_field_in_step_body(load_skill, body, is_gate):
    (node,) = load_skill(f"{FRONT_MATTER}### Step 1: a\nDecide.\n{body}\n").nodes
    assert (node.gate is not None) == is_gate


def test_dependent_of_gate_is_skipped_after_rejection(load_skill):
    workflow = load_skill(format_skill([*RELEASE, {"id": "publish", "depends_on": ["approve"]}]))
    assert workflow.start().advance("ok").advance("rejected").finished
    assert workflow.find_run(to="publish", avoiding="approve") is None


def test_sibling_of_gate_runs_after_rejection_and_before_any_answer(load_skill):
    workflow = load_skill(format_skill([*RELEASE, {"id": "publish", "depends_on": ["test"]}]))
    assert workflow.start().advance("ok").advance("rejected").active == "publish"
    assert workflow.find_run(to="publish", avoiding="approve") == [("test", "ok"), ("publish", "ok")]
    assert workflow.prove().max_unattended == 2


def test_workflow_runner_asks_gate_before_sibling(load_skill):
    workflow = load_skill(format_skill([*RELEASE, {"id": "publish", "depends_on": ["test"]}]), reader="ingester")
    assert workflow.start().advance("ok").advance("rejected").active == "publish"
    assert workflow.find_run(to="publish", avoiding="approve") is None


def test_closed_form_and_find_run_match_explorer(load_skill):
    random = Random(1)
    for _ in range(150):
        steps = generate_steps(random)
        workflow, step_ids = load_skill(format_skill(steps)), [step["id"] for step in steps]
        proof, explored = workflow.prove(), graphlint.explore(workflow.machine, step_ids)
        for field in ("verdict", "max_steps", "exact", "max_unattended", "max_runs"):
            assert getattr(proof, field) == getattr(explored, field), (field, steps)
        assert dict(proof.outcomes).keys() == dict(explored.outcomes).keys(), steps
        for target in step_ids:
            avoided = {random.choice(step_ids)} - {target}
            run = workflow.find_run(target, avoided)
            assert (run is None) == (explore_for_run(workflow.machine, target, avoided) is None), (steps, target)
            if run:
                replay_steps(workflow.machine, run)
                assert avoided.isdisjoint(step.node for step in run)


def test_named_skill_without_steps_is_not_a_graph(project, cli):
    project({"tips/SKILL.md": "---\nname: tips\n---\nBe brief.\n"})
    result = cli("check", "tips/SKILL.md")
    assert "no-steps" not in result.out
    assert result.code == 2
