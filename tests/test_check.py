"""`graphlint check` and `graphlint rules`."""

import io
import json
import subprocess
import sys

import pytest

import graphlint
from tests.examples import ENDLESS, HEALTHY, UNTIDY, named


def test_text_output_shows_excerpt_and_verdicts(project, cli):
    wrong_counter = HEALTHY.replace("at most 2 rounds", "until review retryCount reaches 2")
    project({"graphs/ship.yaml": wrong_counter, "graphs/docs.yaml": named("docs").replace("description:", "#")})
    (finding,) = graphlint.check().failing
    assert cli("check") == (
        1,
        f"""\
error[unbounded-loop]: {finding.message}
  --> graphs/ship.yaml:6:6
   |
 6 |   - 'review -->|fail| build'
   |      ^^^^^^^^^^^^^^^^^^^^^^
13 |   - 'loop bound: review -->|fail| build until review retryCount reaches 2'
   |      -------------------------------------------------------------------- {finding.related[0].message}
   = run: build > review -fail-> build > review -fail-> ...
   = help: {finding.help}
   = fix: {finding.fix.title} (--fix --unsafe-fixes)

graphs/docs.yaml  proved     at most 8 steps
graphs/ship.yaml  unbounded
2 graphs, 1 error, 1 note (--notes shows it)
""",
        "",
    )


def test_json_output_has_findings_and_figures(project, cli):
    project({"a.yaml": named("a"), "b.yaml": named("b", ENDLESS)})
    output = json.loads(cli("check", "--format", "json").out)
    (finding,) = output["findings"]
    position = [
        finding[key] for key in ("rule", "severity", "path", "line", "column", "end_line", "end_column", "fixable")
    ]
    assert position == ["unbounded-loop", "error", "b.yaml", 6, 6, 6, 28, False]
    related_message = graphlint.check().failing[0].related[0].message
    assert finding["related"] == [{"path": "b.yaml", "line": 13, "column": 6, "message": related_message}]
    proved, endless = output["graphs"]
    figures = ("name", "dialect", "verdict", "max_steps", "exact", "max_unattended")
    assert [proved[key] for key in figures] == ["a", "atomic", "proved", 8, True, 8]
    assert [endless[key] for key in figures] == ["b", "atomic", "unbounded", None, None, None]
    assert (len(proved["worst_run"]), proved["counterexample"], proved["max_runs"]["build"]) == (8, None, 3)
    assert proved["assumptions"][0]["line"] == 13
    assert [outcome["name"] for outcome in proved["outcomes"]] == ["completed"]
    loop = [{"node": "build", "move": None}, {"node": "review", "move": "fail"}]
    assert endless["counterexample"] == {"prefix": [], "loop": loop}


def test_notes_option_shows_assumptions(project, cli):
    project({"a.yaml": HEALTHY})
    out = cli("check", "--notes").out
    assert "line 13: a limit of 2: loop bound: review -->|fail| build at most 2 rounds" in out
    assert "most runs of each: build 3, review 3, ship 1, __handoff 1" in out


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ([], 1),
        (["--fail-on", "error"], 0),
        (["--ignore", "key-order"], 0),
        (["--select", "unreachable,syntax"], 0),
        (["--select", "unreachable", "--max-steps", "7"], 1),
        (["--ignore", "key-order", "--max-steps", "7"], 1),
        (["--exclude", "*.yaml"], 2),
        (["--ignore", "key-ordr"], 2),
        (["--dialect", "atom"], 2),
        (["--max-steps", "-1"], 2),
        (["--no-such-flag"], 2),
        (["missing.yaml"], 2),
        (["notes.yaml"], 2),
        (["empty"], 2),
    ],
)
def test_check_returns_exit_code(project, cli, arguments, code):
    project({"graph.yaml": UNTIDY, "notes.yaml": "todo: []", "empty/readme.txt": ""})
    outcome = cli("check", *arguments)
    assert outcome.code == code
    assert bool(outcome.err) == (code == 2)


def test_check_continues_after_invalid_file(project, cli):
    project({"cut.yaml": HEALTHY[:-12], "empty.yaml": "", "good.yaml": named("good")})
    code, out, err = cli("check", "cut.yaml", "empty.yaml", "good.yaml")
    assert code == 2
    assert "cut.yaml:30:11" in out
    assert "good.yaml  proved" in out
    assert "empty.yaml:1:1: the file is empty" in err


def test_quiet_statistics_and_list_files_options(project, cli):
    project({"a.yaml": named("a", UNTIDY), "b.yaml": named("b", UNTIDY), "c.yaml": named("c")})
    assert cli("check", "--quiet", "c.yaml") == (0, "", "")
    assert cli("check", "--statistics").out.splitlines()[0].split() == ["2", "warning", "key-order", "(fixable)"]
    assert cli("check", "--list-files", "a.yaml") == (0, "a.yaml  atomic graph: 'phases' is a list of phases\n", "")


def test_text_output_truncates_findings_and_excerpts(project, cli):
    edges = "".join(f"  - 'build --> missing{n}{' ' * 500}'\n" for n in range(150))
    project({"graph.yaml": HEALTHY.replace("flow:\n", f"flow:\n{edges}")})
    out = cli("check").out
    assert out.count("error[") == 100
    assert "50 more findings" in out
    assert max(map(len, out.splitlines())) < 200


def test_check_imports_only_detected_dialect(project):
    project({"graph.yaml": HEALTHY.replace("Ship it.", "The workflow's agents ship it, through its entry_point.")})
    script = "import sys; from graphlint.cli.group import run_command_line as run; run(['check']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True)
    for unexpected in (
        "conductor",
        "graph_plan",
        "hypothesis",
        "pytest",
        "ruamel",
        "jinja2",
        "tree_sitter",
        "pygls",
        "referencing",
    ):
        assert unexpected not in modules


def test_rules_command_lists_and_documents_rules(cli):
    assert "unbounded-loop" in cli("rules").out
    assert "at most 2 rounds" in cli("rules", "unbounded-loop").out
    code, _, err = cli("rules", "unbounded-loops")
    assert (code, "did you mean 'unbounded-loop'?" in err) == (2, True)


@pytest.mark.parametrize("command", ["", "check", "simulate", "render", "compare", "new", "rules", "lsp"])
def test_help_option_prints_usage(cli, command):
    code, out, _ = cli(*command.split(), "--help")
    assert (code, out.startswith("Usage: graphlint")) == (0, True)


def test_new_creates_valid_graph_without_overwriting(project, cli):
    root = project({})
    for name in ("ship-it", "graphs/2027"):
        assert cli("new", name).code == 0
    assert graphlint.check(".").findings == []
    assert [graph.name for graph in graphlint.load_all(".")] == ["2027", "ship-it"]
    (root / "ship-it.yaml").write_text("mine")
    assert (cli("new", "ship-it").code, cli("new", "a: b").code) == (2, 2)
    assert (root / "ship-it.yaml").read_text() == "mine"


def test_load_raises_only_for_refused_graph(project):
    project({"a.yaml": named("a", ENDLESS), "b.yaml": named("b").replace("1.0.0", "2.0.0")})
    assert graphlint.load("a.yaml").prove().verdict == "unbounded"
    with pytest.raises(graphlint.LoadError, match=r"b\.yaml:3:10: error\[invalid-field\]"):
        graphlint.load("b.yaml", ignore=["invalid-field"])
    with pytest.raises(graphlint.UsageError, match="contains 2 graphs"):
        graphlint.load(".")
    assert graphlint.load(".", name="a").name == "a"


def test_find_run_rejects_unknown_node(project):
    project({"graph.yaml": HEALTHY})
    graph = graphlint.load("graph.yaml")
    assert graph.find_run(to="ship", avoiding="review") is None
    assert [step.node for step in graph.find_run(to="ship")] == ["build", "review", "ship"]
    with pytest.raises(ValueError, match="did you mean 'review'"):
        graph.find_run(to="ship", avoiding="reveiw")


def test_standard_input_is_checked_as_named_file(project, cli, monkeypatch):
    project({"graphs/graph.yaml": HEALTHY, "graphs/graphlint.toml": "max-steps = 1\n"})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(ENDLESS.encode())))
    exit_code, output, _ = cli("check", "-", "--stdin-filename", "graphs/unsaved.yaml", "--format", "json")
    findings = {(finding["path"], finding["rule"]) for finding in json.loads(output)["findings"]}
    assert exit_code == 1
    assert findings >= {("graphs/unsaved.yaml", "unbounded-loop"), ("graphs/unsaved.yaml", "max-steps")}


def test_fix_of_standard_input_is_printed_and_not_written(project, cli, monkeypatch):
    root = project({"graph.yaml": ENDLESS})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(UNTIDY.encode())))
    assert cli("check", "--fix", "--stdin-filename", "graph.yaml") == (0, HEALTHY, "")
    assert (root / "graph.yaml").read_text() == ENDLESS
