"""Parsing of generated, mutated and very long files."""

import json
from pathlib import Path
from random import Random

import pytest

import graphlint
from benchmarks.generators.graph_plan import SHAPES
from tests.fuzz.mutators import SEEDS, damage_text

from .plans import FRONT_MATTER, format_skill, generate_steps

EXAMPLE = Path(__file__).parents[2] / "corpus/examples/graph-plan/publish-release/SKILL.md"
FRAGMENTS = [
    *(
        "\n\n### Step 1: a",
        "\n\n### Step 2: b",
        "\n\n### Step 3: c",
        "\n### Step 3:",
        "\n### step 4: a",
        "\n## Step 5: e",
    ),
    *(" [depends_on: a]", " [depends_on: Step 2, 3]", " [depends_on: none]", " [depends_on:", " [skill: b]", " [x: y]"),
    *("\n", "\n", "\r\n", " ", "[", "]", ",", ":", "é", "2b", "---", "\n```", "\n1. **x**", "\nDepends On: Step 1"),
    *(
        "\n**Kind**: gate",
        "\n**OnReject**: c",
        "\n- **Kind:** gate",
        "\n**Approval**: required",
        " [after: 1]",
        "\n## Execution\n- **Run first:** Step 2",
    ),
]


def list_failing_findings(result):
    return [finding for finding in result.findings if finding.severity != "note"]


def collect_dependencies(plan):
    sections = plan.sections[plan.reader]
    return {section.offset: {other.offset for other in section.dependencies} for section in sections}


def assert_proved_or_error(result):
    assert all(finding.rule != "undecided" for finding in result.findings)
    for graph in result.graphs:
        assert graph.verdict == "proved" or any(finding.severity == "error" for finding in result.findings)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("nodes", [10, 300])
def test_generated_plans_are_healthy(project, shape, nodes):
    result = graphlint.check(project(SHAPES[shape](nodes, seed=nodes)))
    assert list_failing_findings(result) == []
    assert [graph.max_steps for graph in result.graphs] == [nodes]


@pytest.mark.parametrize(("bom", "newline"), [("", "\r\n"), ("", "\r"), ("\ufeff", "\n")])
def test_line_endings_and_bom_preserve_positions(project, bom, newline):
    text = EXAMPLE.read_text().replace("draft-notes [depends_on: build]", "draft-notes é [depends_on: biuld]")
    text = text.replace("test, draft-notes", "test, 3").replace("\n", newline)
    (finding,) = list_failing_findings(graphlint.check(project({"publish-release/SKILL.md": bom + text})))
    assert (finding.rule, finding.line, finding.column) == ("unknown-reference", 15, 40)


def test_random_skill_has_finding_if_readers_differ(project):
    random = Random(1)
    for _ in range(350):
        text = FRONT_MATTER + "".join(random.choices(FRAGMENTS, k=random.randint(1, 9))) + "\n"
        path = project({"w/SKILL.md": text}) / "w/SKILL.md"
        results = [
            graphlint.check(path, reader=reader, details=True) for reader in ("both", "ingester", "compiler", "auditor")
        ]
        for result in results:
            assert_proved_or_error(result)
        if not list_failing_findings(results[0]):
            plans = [graphlint.load(path, reader=reader).graph.plan for reader in ("ingester", "compiler")]
            orders = [collect_dependencies(plan) for plan in plans]
            assert orders[0] == orders[1], text


@pytest.mark.parametrize("shape", SHAPES)
def test_truncated_and_spliced_files_do_not_raise(project, shape):
    random, ((name, text),) = Random(2), SHAPES[shape](6, 1).items()
    for _ in range(80):
        start, other = random.randrange(len(text)), random.randrange(len(text))
        spliced = text[:start] + random.choice(["", text[other:], text[start + 1 :], "é" + text[start:]])
        assert_proved_or_error(graphlint.check(project({name: spliced}) / name, dialect="graph-plan"))


def test_values_of_any_type_do_not_raise(project):
    random = Random(3)
    values = [None, 0, -1, 1.5, True, "", "a", "b", "gate", [], ["a"], [0], [[]], {}, {"a": 1}]
    keys = ["id", "node_id", "depends_on", "kind", "on_reject", "subtasks", "condition", "agent", "task"]
    for _ in range(150):
        steps = [{"id": id, **{key: random.choice(values) for key in random.sample(keys, 2)}} for id in "aab"]
        steps = random.choice([steps, steps, [*steps, random.choice(values)], random.choice(values)])
        plan = {"steps": steps, "name": random.choice(values), "metadata": {"max_retries": random.choice(values)}}
        text = json.dumps(random.choice([plan, plan, steps, {"workflows": [plan]}]))
        assert_proved_or_error(graphlint.check(project({"p.json": text}) / "p.json", dialect="graph-plan"))


@pytest.mark.parametrize("reader", ["auditor", "both"])
@pytest.mark.parametrize(
    "fragment",
    [" ", "\n", "[", "[a]", "[a] x", "[skill:", "[depends_on:", "#", "*", "`", "9", "\n1. **", "\n**Kind**: ", "\n## "],
)
def test_long_repetitions_do_not_hang(project, fragment, reader):
    repetition = fragment * (60_000 // len(fragment))
    text = f"{FRONT_MATTER}### Step 1: a{repetition}x\n### Step {repetition}:\n{repetition}"
    assert_proved_or_error(graphlint.check(project({"w/SKILL.md": text}), reader=reader))


def test_damaged_skill_is_read_by_auditor_and_its_fixes_converge(project):
    for seed in range(SEEDS // 4):
        random = Random(seed)
        text = format_skill(generate_steps(random))
        for _ in range(random.randint(1, 3)):
            offset = random.choice([index for index, character in enumerate(text) if character == "\n"] or [0])
            text = damage_text(text[:offset] + random.choice(FRAGMENTS) + text[offset:], random)
        path = project({"w/SKILL.md": text}) / "w/SKILL.md"
        result = graphlint.check(path, dialect="graph-plan", details=True)
        assert_proved_or_error(result)
        assert all(1 <= finding.line <= len(text.splitlines()) + 1 for finding in result.findings), seed
        if not graphlint.fix(path, unsafe=True, dialect="graph-plan").faults:
            assert graphlint.fix(path, unsafe=True, dialect="graph-plan").changes == [], seed


def test_deep_xml_is_refused_at_depth_limit(project):
    path = project({"deep.bpmn": "<a>\n" * 50_000}) / "deep.bpmn"
    (finding,) = graphlint.check(path, dialect="graph-plan").findings
    assert (finding.rule, finding.line) == ("syntax", 101)


def test_reader_is_set_by_flag_or_setting(project, cli):
    project({"w/SKILL.md": f"{FRONT_MATTER}### Step 1: a\nx\n\n### Step 2: b\ny\n"})
    assert cli("check", "--reader", "both").code == 1
    assert "waves 1-1" in cli("check", "--reader", "compiler").out
    project({"graphlint.toml": '[graph-plan]\nreader = "ingester"\n'})
    result = cli("check")
    assert (result.code, "one wave" in result.out) == (0, True)
