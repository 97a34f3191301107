"""Damaged files of each kind get findings, and never a fault."""

import json
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings, strategies

import graphlint
from graphlint.dialects.workflow_kit.model import Story
from graphlint.model import File

from .reference_runner import PROJECT, STORY, ReferenceRunner, append_final_checks, build_plan, build_role_runner

PLAN = build_plan({"build": "write", "test": "read"}, [("build", "test")])
PLAN["nodes"][1]["dependsOn"] = ["build"]
SCRIPT = "build start, build fix, build feedback, build start, build pass, test start, test question"
DOCUMENTS = {
    "plan": PLAN,
    "run": ReferenceRunner(append_final_checks(PLAN)).apply_script(SCRIPT).serialize_run(),
    "role run": build_role_runner("reviewer").apply_script("review start, review pass").serialize_run(),
    "assignment": build_role_runner("developer").assignment,
    "profile": {"version": 1, "recipe": "log.md", "checks": [{"id": "t", "covers": ["V1"], "argv": ["make"]}]},
}
INVALID_VALUES = [
    None,
    True,
    0,
    -1,
    2.5,
    1e30,
    "",
    " ",
    "build",
    "../x",
    "/",
    "\0",
    "\ud800",
    [],
    [[]],
    [{}],
    {},
    {"id": {}},
]


def iterate_slots(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from iterate_slots(value[key])


def mutate_json(data, generator):
    data = json.loads(json.dumps(data))
    for _ in range(generator.randint(1, 2)):
        container, key = generator.choice(list(iterate_slots(data)))
        if generator.random() < 0.25:
            del container[key]
        else:
            container[key] = json.loads(json.dumps(generator.choice(INVALID_VALUES)))
    return json.dumps(data)


def assert_no_fault(name):
    result = graphlint.check([name], dialect="workflow-kit", story="story.md")
    assert (list(result.faults), len(result.files)) == ([], 1), Path(name).read_text()


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_mutated_json_causes_no_fault(project, kind):
    generator = Random(kind)
    project(PROJECT)
    for _ in range(80):
        project({"damaged.json": mutate_json(DOCUMENTS[kind], generator)})
        assert_no_fault("damaged.json")


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_truncated_json_is_detected(project, kind):
    project({"cut.json": json.dumps(DOCUMENTS[kind], indent=2)[:-3]})
    assert [finding.rule for finding in graphlint.check(["."]).findings] == ["syntax"]


MARKDOWN_LINES = [
    *STORY.splitlines(),
    *("# Task: x", "Readiness:", "Status:", "Status: Delivered", "Owner:", "## ", "```", "  - **M2**", "- V2", "\r"),
    *("Understanding gate (G4):", "Understanding gate (G4): N/A", "Understanding gate (G1): | Check-in: pass"),
    "Understanding gate (G4): log.md | Check-in: pass | Mode: ai-summary",
]


def test_mutated_markdown_causes_no_fault(project):
    project(PROJECT)

    @settings(max_examples=150)
    @given(strategies.lists(strategies.sampled_from(MARKDOWN_LINES) | strategies.text(max_size=8), max_size=20))
    def check(lines):
        project({"page.md": "\n".join(lines)})
        assert_no_fault("page.md")

    check()


@pytest.mark.parametrize("filler", [" ", "`", "*", "- ", "M0", "<", "[", "D1", "\n```\n````", "\nStatus:", "\n## x"])
def test_long_repetitions_cause_no_backtracking(project, filler):
    """A pattern that backtracks would not come to an end here."""
    long = filler * (60_000 // len(filler) ** 2)
    starts = ("", "- M2", "- V2 [M1]. ", "- ", "Owner:", "G4:", "Understanding gate (G4): N/A -")
    text = STORY.replace("Approved", "Delivered") + "".join(f"{start}{long}x\n" for start in starts)
    project({**PROJECT, "page.md": text})
    assert_no_fault("page.md")


def test_id_can_adjoin_non_latin_word():
    story = Story(File(None, Path("story.md"), STORY.replace("V1 [M1].", "V1은 M1을").encode()))
    assert [must.id for case in story.cases for must in case.list_requirements()] == ["M1"]


@pytest.mark.parametrize(
    ("kind", "key", "typo"),
    [
        ("plan", "nodes", "node"),
        ("plan", "nodes", "Nodes"),
        ("plan", "nodes", "ndoes"),
        ("profile", "checks", "check"),
        ("profile", "argv", "args"),
        ("assignment", "role", "roel"),
        ("assignment", "taskId", "task_id"),
        ("run", "runId", "runID"),
        ("run", "graph", "grpah"),
        ("run", "state", "stat"),
        ("run", "history", "histroy"),
    ],
)
def test_typo_in_identifying_key_is_reported(project, kind, key, typo):
    project({**PROJECT, "file.json": json.dumps(DOCUMENTS[kind]).replace(f'"{key}"', f'"{typo}"')})
    assert [(finding.path, finding.rule) for finding in graphlint.check(["."]).failing] == [
        ("file.json", "invalid-field")
    ]


TASK = "# Task: Export\nReadiness: Draft\nStory: story.md\nPlan source: plan.json\n## Covers\n"


@pytest.mark.parametrize(
    "text",
    [
        STORY.replace("# Story", "# Stroy").replace("Approved", "Draft").replace("Understanding gate", "Gate"),
        TASK.replace("# Task", "# Taks"),
        TASK.replace("Readiness", "Readyness"),
    ],
)
def test_typo_in_identifying_line_is_reported(project, text):
    project({"page.md": text})
    assert "header-line" in [finding.rule for finding in graphlint.check(["."]).failing]
