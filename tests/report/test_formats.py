"""The text, concise, SARIF, GitHub and Mermaid formats, and the escaping of text from a graph."""

import json
import os
import re
from pathlib import Path

import jsonschema
import pytest

import graphlint
from benchmarks.generators.atomic import generate_graph_text
from graphlint.report.json_output import render_json
from graphlint.report.text import render_text
from graphlint.source import Source
from graphlint.source.editing import apply_edits
from tests.examples import CASES, ENDLESS, HEALTHY, UNTIDY, named
from tests.report.graphs import REVIEW_WORKFLOW, build_unsafe_graph


def test_sarif_matches_schema(project, cli):
    if "GRAPHLINT_SARIF_SCHEMA" not in os.environ:
        pytest.skip("GRAPHLINT_SARIF_SCHEMA is not set")
    directory = project({"with space/ü.yaml": build_unsafe_graph()})
    for index, case in enumerate(CASES[::3]):
        case.write(directory / str(index))
    log = json.loads(cli("check", "--format", "sarif", "--notes").out)
    jsonschema.validate(log, json.loads(Path(os.environ["GRAPHLINT_SARIF_SCHEMA"]).read_text()))
    assert {"relatedLocations", "codeFlows", "fixes"} <= {key for result in log["runs"][0]["results"] for key in result}


def test_sarif_contains_code_flow_and_fix(project, cli):
    project({"a b.yaml": named("a", ENDLESS), "untidy.yaml": UNTIDY})
    (run,) = json.loads(cli("check", "--format", "sarif").out)["runs"]
    endless, untidy = run["results"]
    assert run["tool"]["driver"]["rules"][endless["ruleIndex"]]["id"] == "unbounded-loop"
    assert endless["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": "a%20b.yaml"}
    flow = [step["location"] for step in endless["codeFlows"][0]["threadFlows"][0]["locations"]]
    assert [(step["physicalLocation"]["region"]["startLine"], step["message"]["text"]) for step in flow] == [
        (15, "build reports no condition"),
        (19, "review reports fail"),
    ]
    starts, edits = Source(Path(), UNTIDY).line_starts, []
    for replacement in untidy["fixes"][0]["artifactChanges"][0]["replacements"]:
        region = replacement["deletedRegion"]
        start, end = (starts[region[f"{side}Line"] - 1] + region[f"{side}Column"] - 1 for side in ("start", "end"))
        edits.append((start, end, replacement["insertedContent"]["text"]))
    assert apply_edits(UNTIDY, edits) == HEALTHY


def test_annotation_escapes_properties(project, cli):
    project({"a,b.yaml": UNTIDY})
    (finding,) = graphlint.check().findings
    assert cli("check", "--format", "github", "--quiet").out == (
        "::warning file=a%2Cb.yaml,line=3,endLine=3,col=1,endColumn=5,title=graphlint (key-order)::"
        f"{finding.message}%0Ahelp: {finding.help}\n"
    )


@pytest.mark.parametrize("marker", [".git", "GITHUB_WORKSPACE"])
def test_ci_paths_are_relative_to_repository(project, cli, monkeypatch, marker):
    root = project({"sub/g.yaml": UNTIDY})
    if marker == ".git":
        (root / ".git").mkdir()
    else:
        monkeypatch.setenv(marker, str(root))
    monkeypatch.chdir(root / "sub")
    for path in (".", root / "sub"):
        assert cli("check", path, "--format", "github").out.startswith("::warning file=sub/g.yaml,")
        assert set(re.findall(r'"uri": "(.*?)"', cli("check", path, "--format", "sarif").out)) == {"sub/g.yaml"}


def test_sarif_message_doubles_braces(project, cli):
    project({"g.yaml": HEALTHY.replace("flow:\n", "flow:\n  - 'build -->|x| {0}'\n")})
    (run,) = json.loads(cli("check", "--format", "sarif").out)["runs"]
    assert " {{0}}'" in run["results"][0]["message"]["text"]


def test_concise_format_has_one_line_for_each_finding(project, cli):
    project({"a.yaml": named("a", ENDLESS), "b.yaml": UNTIDY})
    result = graphlint.check()
    *finding_lines, summary = cli("check", "--format", "concise").out.splitlines()
    assert finding_lines == [str(finding) for finding in result.findings]
    assert summary.startswith("2 graphs, 1 error, 1 warning")


@pytest.mark.parametrize(("node_count", "expected_count"), [(2, 2), (3, 1), (12, 1)])
def test_finding_repeated_on_three_nodes_is_shown_once(project, node_count, expected_count):
    project({"g.yaml": UNTIDY})
    result = graphlint.check()
    (finding,) = result.findings
    repeats = [finding._replace(node=f"n{index}", message=f"'n{index}' is wrong") for index in range(node_count)]
    other = finding._replace(node="n0", message="'n0' is late")
    text = render_text(result._replace(findings=[*repeats, other]))
    assert (text.count("is wrong"), text.count("is late")) == (expected_count, 1)
    assert (f"{node_count} times in this file; also 'n1' (line 3)" in text) == (expected_count == 1)
    assert f"{node_count + 1} warnings" in text


def test_guessed_figure_is_not_called_upper_bound(project):
    project({"g.yaml": HEALTHY})
    result = graphlint.check()
    guess = {"guess": "10 items", "exact": False}
    graph = result.graphs[0]._replace(**guess, launches=True, with_calls=result.graphs[0].with_calls._replace(**guess))
    result = result._replace(graphs=[graph._replace(max_runs_exact=False)])
    verdict_line, *evidence = render_text(result, notes=True).splitlines()
    assert verdict_line.count("an estimated 8 steps (assuming 10 items)") == 2
    assert "at most" not in verdict_line
    assert "upper bound" not in "".join([verdict_line, *evidence])
    (entry,) = json.loads(render_json(result))["graphs"]
    assert entry["guess"] == entry["with_calls"]["guess"] == "10 items"


def test_mermaid_shows_findings(project, cli):
    project({"g.yaml": ENDLESS})
    assert "  linkStyle 1 stroke:#d1242f,stroke-width:3px" in cli("render", "g.yaml").out.splitlines()


def test_mermaid_shows_conditions_gates_and_traversal_counts(project, cli):
    project({"w.yaml": REVIEW_WORKFLOW})
    text = re.sub(r"#(\d+);", lambda match: chr(int(match[1])), cli("render", "w.yaml").out)
    assert set(re.findall(r'\|"(.*)"\|', text)) == {
        "output.score > 8",
        "context.history.count('review') < 3<br/>at most 2",
        "otherwise",
        "merge",
    }
    assert '{{"signoff<br/>human gate"}}' in text


def test_edge_label_counts_first_traversal_of_bounded_forward_edge(project, cli):
    """The bound counts re-entries of its target, and the first traversal is not one."""
    text = generate_graph_text("g", 3, [(0, 2)]).replace("flow:\n", "flow:\n  - 'p2 --> p0'\n  - 'p1 --> __handoff'\n")
    project({"g.yaml": text})
    assert '"redo0<br/>at most 3"' in cli("render", "g.yaml").out


@pytest.mark.parametrize("output", ["w.yaml", "other.yaml", "broken.yaml", "prompt.md", "graphlint.toml", "link.html"])
def test_render_does_not_overwrite_input_file(project, cli, output):
    workflow = REVIEW_WORKFLOW.replace("prompt: Review.", "prompt: !file prompt.md")
    files = {"w.yaml": workflow, "prompt.md": "Review.", "other.yaml": HEALTHY, "broken.yaml": f"{HEALTHY}: ["}
    root = project({**files, "graphlint.toml": 'exclude = ["other.yaml"]'})
    (root / "link.html").symlink_to("other.yaml")
    content = (root / output).read_text()
    assert cli("render", "w.yaml", "--dialect", "conductor", "-o", output).code == 2
    assert (root / output).read_text() == content


@pytest.mark.parametrize("output", ["g.html", "g.md"])
def test_render_overwrites_its_previous_output(project, cli, output):
    project({"g.yaml": HEALTHY})
    assert [cli("render", "g.yaml", "-o", output).code for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    "command",
    [
        "check new --notes",
        "check new --format github --notes",
        "check new ::error::\x1b.yaml --format concise --notes",
        "check new --list-files",
        "check new --statistics",
        "check ::error::\x1b.yaml",
        "simulate new --runs 20",
        "simulate new --replay=-,-,-,typo",
        "render new",
        "compare old new",
        "compare old new --format markdown",
    ],
    ids=ascii,
)
def test_output_escapes_graph_text(project, cli, command):
    project({"old/g.yaml": HEALTHY, "new/g.yaml": build_unsafe_graph(), "::error::\x1b.yaml": build_unsafe_graph()})
    result = cli(*command.split(" "))
    output = result.out + result.err
    assert result.out
    assert not re.search(r"[\x00-\x09\x0b-\x1f\u202e]|##\[", output)
    commands = [line for line in output.splitlines() if line.lstrip().startswith("::")]
    assert all(re.match(r"::\w+ file=new/g\.yaml,", line) and "github" in command for line in commands)
    if "render" in command or "markdown" in command:
        assert not re.search(r"<img|</script|@team|(?<!\\)\]\(", output)
