"""Which files a search detects, with and without git."""

import json
import os

import pytest

import graphlint
from graphlint.source import MAX_FILE_BYTES
from tests.examples import ENDLESS, HEALTHY, ROUTER, named
from tests.lint.helpers import commit_all, list_failures, list_graph_paths, run_git


def test_search_detects_by_content_in_hidden_directories(project):
    project({".agents/My Flow.YML": HEALTHY, "docs/graph.txt": HEALTHY, ".git/graph.yaml": HEALTHY})
    assert list_graph_paths() == [".agents/My Flow.YML"]


@pytest.mark.parametrize("is_repository", [False, True])
def test_search_applies_nested_gitignore_files(project, is_repository):
    graphs = dict.fromkeys(("a/tmp.yaml", "a/keep/tmp.yaml", "a/out/g.yaml", "a/g.yaml"), HEALTHY)
    project({**graphs, ".gitignore": "tmp.yaml\nout/\n!\n", "a/keep/.gitignore": "!tmp.yaml"})
    if is_repository:
        run_git("init", "-q")
    assert list_graph_paths() == ["a/g.yaml", "a/keep/tmp.yaml"]
    assert list_graph_paths("a/out", "a/tmp.yaml") == ["a/out/g.yaml", "a/tmp.yaml"]


def test_search_of_subdirectory_applies_gitignore_of_repository(project, monkeypatch):
    root = project({"[a]*/tmp.yaml": HEALTHY, "[a]*/g.yaml": HEALTHY, "ab/g.yaml": HEALTHY, ".gitignore": "tmp.yaml"})
    run_git("init", "-q")
    assert list_graph_paths("[a]*") == ["[a]*/g.yaml"]
    monkeypatch.chdir(root / "[a]*")
    assert list_graph_paths() == ["g.yaml"]


@pytest.mark.parametrize("is_repository", [False, True])
@pytest.mark.parametrize("gitignore", ["*\n!*/\n!*.yaml", "flows/**\n!flows/bad.yaml", "./flows"])
def test_search_finds_graph_that_git_does_not_ignore(project, gitignore, is_repository):
    project({".gitignore": gitignore, "good.yaml": HEALTHY, "flows/bad.yaml": ENDLESS})
    if is_repository:
        commit_all()
    assert list_failures() == [("flows/bad.yaml", "unbounded-loop")]


def test_search_finds_tracked_graph_that_gitignore_matches(project):
    project({"out/graph.yaml": HEALTHY})
    commit_all()
    project({".gitignore": "out/"})
    assert list_graph_paths() == list_graph_paths("out") == ["out/graph.yaml"]


def test_search_applies_no_gitignore_if_git_rejects_repository(project):
    project({".git/HEAD": "", ".gitignore": "*.yaml", "graph.yaml": HEALTHY})
    assert list_graph_paths() == ["graph.yaml"]


def test_search_enters_submodules_and_nested_repositories(project):
    project({"module/a.yaml": HEALTHY, "deleted.yaml": HEALTHY, "node_modules/b.yaml": HEALTHY})
    commit_all("module")
    commit_all()
    project({"clone/b.yaml": HEALTHY, "clone/c.yaml": HEALTHY, "clone/.gitignore": "c.yaml"})
    project({"env/pyvenv.cfg": "", "env/lib/d.yaml": HEALTHY})
    run_git("init", "-q", "clone")
    os.remove("deleted.yaml")
    assert list_graph_paths() == ["clone/b.yaml", "module/a.yaml"]


def test_search_follows_named_link_to_directory(project):
    project({"graphs/graph.yaml": HEALTHY})
    os.symlink("graphs", "link")
    commit_all()
    assert list_graph_paths("link") == ["link/graph.yaml"]


def test_search_runs_no_program_from_git_configuration(project):
    root = project({"graphs/graph.yaml": HEALTHY, ".gitattributes": "* filter=mark diff=mark"})
    commit_all()
    marker_command = f"touch {root / 'marker'}; false"
    for key in ("core.fsmonitor", "filter.mark.clean", "diff.mark.textconv", "diff.external", "core.pager"):
        run_git("config", key, marker_command)
    project({"graphs/graph.yaml": named("edited")})
    assert list_graph_paths("graphs") == list_graph_paths("graphs/graph.yaml", hook=True) == ["graphs/graph.yaml"]
    assert not (root / "marker").exists()
    run_git("ls-files", "--others")
    assert (root / "marker").exists(), "plain git runs the monitor, so the assertion above can fail"


def test_search_ignores_work_tree_from_git_configuration(project):
    root = project({"graph.yaml": HEALTHY, "empty/readme.txt": ""})
    run_git("init", "-q")
    run_git("config", "core.worktree", str(root / "empty"))
    assert list_graph_paths() == ["graph.yaml"]


def test_search_reports_graph_with_typo_in_identifying_key(project):
    workflow = {"workflow": {"name": "w 🚀", "entry_point": "missing"}, "agents": [{"name": "a", "prompt": "p"}]}
    typo = named("typo").replace("\nphases:", "\nphase:")
    project({"ok.yaml": HEALTHY, "typo.yaml": typo, "emoji.yaml": json.dumps(workflow)})
    assert {path for path, _ in list_failures()} == {"emoji.yaml", "typo.yaml"}


@pytest.mark.parametrize(
    "pattern", ["old", "old/", "./graphs/old", "graphs/old/*", "**/old/*.yaml", "b.yaml", "{}/graphs/old"]
)
def test_exclude_option_removes_matching_paths(project, pattern):
    root = project({"graphs/a.yaml": HEALTHY, "graphs/old/b.yaml": ENDLESS})
    assert list_graph_paths(exclude=[pattern.format(root)]) == ["graphs/a.yaml"]


def test_negated_exclude_pattern_restores_file(project):
    project({"graphlint.toml": 'exclude = ["old/**", "!old/b.yaml"]', "old/a.yaml": ENDLESS, "old/b.yaml": named("b")})
    assert list_graph_paths() == list_graph_paths("old/a.yaml", "old/b.yaml", hook=True) == ["old/b.yaml"]


def test_named_path_overrides_exclude_setting_except_in_hook(project):
    project({"graphlint.toml": 'exclude = ["old/"]', "a.yaml": HEALTHY, "old/b.yaml": HEALTHY})
    assert list_graph_paths() == list_graph_paths("a.yaml", "old/b.yaml", hook=True) == ["a.yaml"]
    assert list_graph_paths("old") == list_graph_paths("old/b.yaml") == ["old/b.yaml"]


@pytest.mark.parametrize("is_repository", [False, True])
def test_search_skips_binary_oversized_and_special_files(project, is_repository):
    root = project({"a.yaml": HEALTHY, "noise.json": bytes(range(256)) * 16, "deep.json": "[" * 50_000})
    if is_repository:
        run_git("init", "-q")
    with open(root / "huge.yaml", "wb") as stream:
        stream.truncate(100 * MAX_FILE_BYTES)
    os.mkfifo(root / "pipe.yaml")
    os.symlink(root, root / "loop")
    os.symlink("self.yaml", root / "self.yaml")
    os.symlink("pipe.yaml", root / "link.yaml")
    assert list_graph_paths() == ["a.yaml"]
    with pytest.raises(graphlint.UsageError, match="not a regular file"):
        list_graph_paths("pipe.yaml")


def test_search_skips_link_that_leaves_project(project, monkeypatch):
    root = project({"outside/ship.yaml": HEALTHY, "repository/outer.yaml": ROUTER})
    os.symlink(root / "outside/ship.yaml", root / "repository/ship.yaml")
    monkeypatch.chdir(root / "repository")
    commit_all()
    assert list_graph_paths() == ["outer.yaml"]
    assert list_failures() == [("outer.yaml", "unknown-reference")]


def test_unreadable_file_exits_with_2(project, cli, monkeypatch):
    project({"a.yaml": named("a"), "locked.yaml": HEALTHY})
    real_open = os.open

    def open_unless_locked(path, *arguments, **keywords):
        if str(path).endswith("locked.yaml"):
            raise PermissionError(13, "Permission denied")
        return real_open(path, *arguments, **keywords)

    monkeypatch.setattr(os, "open", open_unless_locked)
    exit_code, stdout, stderr = cli("check")
    assert exit_code == 2
    assert "a.yaml  proved" in stdout
    assert "locked.yaml: cannot read file: Permission denied" in stderr
