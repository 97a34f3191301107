"""Which files each argument stands for, and how they are paired."""

from pathlib import Path

import pytest

import graphlint
from graphlint.compare import compare_versions
from graphlint.lint import workers
from tests.examples import EXAMPLES, HEALTHY, ROUTER, named
from tests.lint.helpers import commit_all, run_git

LOOSER = HEALTHY.replace("2 rounds", "20 rounds")
RELEASE = (EXAMPLES / "atomic/release.yaml").read_text().replace("[ship-change]", "[arch-review]")
LOOSER_CHANGES = [("outer", "with_calls.max_steps"), ("ship", "run"), ("ship", "max_steps"), ("ship", "bound")]


def list_kinds(changes):
    return [(change["graph"], change["kind"]) for change in changes if change["loosens"]]


@pytest.fixture
def repository(project):
    project({"graphs/ship.yaml": HEALTHY, "graphs/outer.yaml": ROUTER, ".gitattributes": "graphs export-ignore"})
    run_git("init", "-q", "-b", "main")
    run_git("add", ".")
    run_git("commit", "-qm", "First")


def test_moved_graph_is_unchanged_and_added_or_removed_graph_needs_review(project, compare):
    project({"a/one.yaml": HEALTHY, "a/gone.yaml": RELEASE, "b/sub/one.yaml": HEALTHY, "b/sub/outer.yaml": ROUTER})
    assert list_kinds(compare("a", "b")) == [("release", "graph"), ("outer", "graph")]


def test_two_files_of_one_directory_are_compared_once(project, compare):
    project({"a.yaml": LOOSER, "b.yaml": HEALTHY, "outer.yaml": ROUTER})
    assert [(change["kind"], change["loosens"]) for change in compare("a.yaml", "b.yaml")] == [
        ("max_steps", False),
        ("bound", False),
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        ["HEAD"],
        ["HEAD", "graphs"],
        ["HEAD", "graphs/ship.yaml"],
        ["HEAD", "graphs/outer.yaml"],
        ["HEAD:graphs", "graphs"],
    ],
)
def test_revision_is_compared_with_callers_and_callees(repository, project, compare, arguments):
    assert compare(*arguments) == []
    project({"graphs/ship.yaml": LOOSER})
    assert list_kinds(compare(*arguments)) == LOOSER_CHANGES


def test_three_dot_range_starts_at_merge_base(repository, project, compare):
    run_git("branch", "topic")
    project({"graphs/release.yaml": RELEASE})
    run_git("add", ".")
    run_git("commit", "-qm", "Add a graph on main")
    run_git("switch", "-q", "topic")
    project({"graphs/ship.yaml": LOOSER})
    run_git("commit", "-qam", "Raise a bound")
    project({"graphs/ship.yaml": HEALTHY})  # a range ignores the working tree
    for arguments in (["main...HEAD"], ["main..."], ["main...topic", "graphs"], ["main...HEAD:graphs"]):
        assert list_kinds(compare(*arguments)) == LOOSER_CHANGES
    assert ("release", "graph") in list_kinds(compare("main..HEAD"))


def test_tracked_graph_is_compared_although_gitignore_matches(repository, project, compare):
    project({".gitignore": "graphs\n", "graphs/ship.yaml": LOOSER})
    run_git("add", ".gitignore")
    run_git("commit", "-qam", "Raise a bound")
    assert list_kinds(compare("HEAD~1", "HEAD")) == LOOSER_CHANGES


def test_markdown_marks_changes_to_review(repository, project, cli):
    project({"graphs/ship.yaml": LOOSER})
    assert "- **Review:** most steps: 8 -&gt; 44\n" in cli("compare", "HEAD", "--format", "markdown").out


@pytest.mark.parametrize("argument", ["no-such-branch", "no-such-branch...HEAD", "HEAD:../outside", "HEAD:missing"])
def test_invalid_argument_exits_with_2(repository, cli, argument):
    assert cli("compare", argument, "HEAD").code == 2


def test_undecided_bypass_search_needs_review(project, compare, monkeypatch):
    def raise_undecided(*arguments):
        raise graphlint.Undecided

    monkeypatch.setattr(graphlint.Workflow, "find_run", raise_undecided)
    project({"a/g.yaml": RELEASE, "b/g.yaml": RELEASE.replace("flow:\n", "flow:\n  - 'test -->|urgent| deploy'\n")})
    assert ("release", "bypass") in list_kinds(compare("a", "b"))


def test_caller_moved_beside_another_callee_needs_review(project, compare):
    callees = {"strict/ship.yaml": HEALTHY, "loose/ship.yaml": HEALTHY.replace("operations: [", "operations: [write, ")}
    project({f"{version}/{name}": text for version in ("old", "new") for name, text in callees.items()})
    project({"old/strict/outer.yaml": ROUTER, "new/loose/outer.yaml": ROUTER})
    assert list_kinds(compare("old", "new")) == [("outer", "launch")]


def test_large_include_of_revision_is_compared(repository, project, compare):
    workflow = "workflow: {name: w, entry_point: a}\nagents: [{name: a, type: script, command: sh, stdin: !file a.sh}]"
    script = "# A long script.\n" * 20_000
    project({"w.yaml": workflow, "a.sh": script})
    commit_all()
    assert compare("HEAD") == []
    project({"a.sh": f"{script}make deploy\n"})
    commit_all()
    assert list_kinds(compare("HEAD~1", "HEAD")) == [("w", "value")]


def test_graphs_of_submodule_are_compared(repository, project, compare):
    project({"library/other.yaml": named("other")})
    commit_all("library")
    commit_all()
    assert compare("HEAD") == []
    project({"library/other.yaml": named("other", LOOSER)})
    commit_all("library")
    commit_all()
    assert ("other", "bound") in list_kinds(compare("HEAD~1...HEAD"))


@pytest.mark.parametrize(
    ("new_settings", "expected"),
    [("max-steps = 99", "max-steps: 50 -> 99"), ('max-steps = 50\nexclude = ["drafts"]', "exclude: added 'drafts'")],
)
def test_config_option_is_read_from_each_revision(repository, project, compare, new_settings, expected):
    project({"ci.toml": "max-steps = 50"})
    commit_all()
    project({"ci.toml": new_settings})
    assert {change["message"] for change in compare("HEAD", "--config=ci.toml")} == {f"setting {expected}"}


def test_exclude_option_applies_to_revision(repository, compare):
    assert compare("HEAD", "graphs", "--exclude=graphs/outer.yaml") == []


def test_baseline_that_no_setting_names_is_compared(repository, project, compare, cli):
    cli("check", "--max-steps=1", "--write-baseline=known.json")
    assert ("ship", "baseline") in list_kinds(compare("HEAD", "graphs"))
    commit_all()
    assert compare("HEAD", "graphs") == []


@pytest.mark.parametrize("settings", ['exclude = ["*"]', 'dialects = ["conductor"]'])
def test_settings_file_that_hides_new_graph_needs_review(repository, project, compare, settings):
    project({"team/graphlint.toml": settings, "team/g.yaml": named("hidden")})
    assert list_kinds(compare("HEAD")) == [("settings", "setting")]


def test_file_outside_sparse_checkout_needs_review_only_if_changed(repository, project, compare):
    project({"other/g.yaml": named("other")})
    commit_all()
    project({"other/g.yaml": named("other", LOOSER)})
    commit_all()
    run_git("sparse-checkout", "set", "graphs")
    assert compare("HEAD") == []
    assert list_kinds(compare("HEAD~1")) == [("other", "graph")]


def test_spawned_workers_match_serial_comparison(repository, project, monkeypatch):
    project({f"graphs/copy{index}.yaml": named(f"copy{index}") for index in range(4)})
    commit_all()
    project({"graphs/copy3.yaml": named("copy3").replace("2 rounds", "3 rounds"), "graphs/moved.yaml": LOOSER})
    Path("graphs/ship.yaml").unlink()
    monkeypatch.setattr(workers, "select_start_method", lambda: "spawn")
    comparison = compare_versions("HEAD", ".", jobs=2)
    assert comparison == compare_versions("HEAD", ".", jobs=1)
    assert [graph.name for graph in comparison.graphs] == ["copy3", "ship", "outer"]
