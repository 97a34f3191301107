"""`graphlint check --hook`."""

import json
import os
import shutil
from pathlib import Path
from random import Random

import pytest

import graphlint
from benchmarks.generators import agent_graph
from graphlint.dialects import atomic
from tests.examples import ENDLESS, EXAMPLES, HEALTHY, ROUTER, UNTIDY, named
from tests.lint.helpers import REGISTRY, commit_all, list_failures, list_graph_paths, run_git

SEED_COUNT = int(os.environ.get("GRAPHLINT_HOOK_SEEDS", "4"))
REGRESSION_SEEDS = (7, 15)  # a name resolves to another file after a rename; its old file did not parse


def test_hook_ignores_unrelated_files(project, cli):
    project({"README.md": "# Hello", "notes.yaml": "a: b", "broken.yaml": ENDLESS, "node_modules/g.yaml": ENDLESS})
    assert cli("check", "--hook", "README.md", "notes.yaml", "node_modules/g.yaml") == (0, "", "")
    assert cli("check", "--hook") == (0, "", "")


def test_hook_checks_callers_of_changed_or_deleted_graph(project):
    project({"ship.yaml": HEALTHY, "outer.yaml": ROUTER, "other.yaml": named("other")})
    assert list_graph_paths("ship.yaml", hook=True) == ["outer.yaml", "ship.yaml"]
    assert list_graph_paths("other.yaml", hook=True) == ["other.yaml"]
    os.remove("ship.yaml")
    assert graphlint.check([], hook=True).failing == graphlint.check(".").failing != []


@pytest.mark.parametrize("hook", [False, True])
@pytest.mark.parametrize("paths", [["."], ["a.yaml"], ["b.yaml"], ["a.yaml", "b.yaml"]])
def test_duplicate_name_is_reported_once_for_either_file(project, paths, hook):
    project({"a.yaml": HEALTHY, "b.yaml": HEALTHY})
    assert [rule for _, rule in list_failures(*paths, hook=hook)] == ["duplicate-graph-name"]


def test_hook_checks_registry_of_renamed_graph(project):
    project({"ship.yaml": named("renamed"), "registry.json": REGISTRY})
    assert list_failures("ship.yaml", hook=True) == list_failures() == [("registry.json", "registry-entry")]


@pytest.mark.parametrize(
    ("name", "text"), [("graphlint.toml", "max-steps = 3"), ("pyproject.toml", "[tool.graphlint]\nmax-steps = 3")]
)
def test_hook_checks_graphs_below_changed_settings_file(project, name, text):
    project({f"a/{name}": text, "a/deep/g.yaml": HEALTHY, "b/g.yaml": ENDLESS})
    assert list_failures(f"a/{name}", hook=True) == [("a/deep/g.yaml", "max-steps")]


def test_hook_checks_every_graph_if_config_option_file_changes(project):
    project({"ci/strict.toml": "max-steps = 3", "g.yaml": HEALTHY})
    assert list_failures("ci/strict.toml", hook=True, config="ci/strict.toml") == [("g.yaml", "max-steps")]


def test_hook_checks_graphs_of_changed_baseline(project):
    project({"graphlint.toml": 'baseline = "known.json"', "known.json": "", "g.yaml": ENDLESS})
    assert list_failures("known.json", hook=True) == [("g.yaml", "unbounded-loop")]


def test_hook_checks_graphs_below_deleted_settings_file(project):
    project({"graphlint.toml": 'ignore = ["unbounded-loop"]', "g.yaml": ENDLESS})
    commit_all()
    run_git("rm", "graphlint.toml")
    assert graphlint.check([], hook=True).exit_code == 1


def test_hook_checks_graphs_below_settings_file_that_push_deletes(project, monkeypatch):
    project({"graphlint.toml": 'ignore = ["unbounded-loop"]', "g.yaml": ENDLESS})
    commit_all()
    os.remove("graphlint.toml")
    commit_all()
    assert graphlint.check([], hook=True).exit_code == 0
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "HEAD~1")
    monkeypatch.setenv("PRE_COMMIT_TO_REF", "HEAD")
    assert graphlint.check([], hook=True).exit_code == 1


def test_hook_checks_every_graph_if_git_fails(project):
    project({"g.yaml": ENDLESS})
    commit_all()
    project({".git/index": "corrupt"})
    assert graphlint.check([], hook=True).exit_code == 1


def test_hook_checks_graphs_of_updated_submodule(project):
    project({"library/g.yaml": HEALTHY})
    commit_all("library")
    commit_all()
    project({"library/g.yaml": ENDLESS})
    commit_all("library")
    run_git("add", "library")
    assert graphlint.check([], hook=True).exit_code == 1


def test_hook_rejects_include_of_untracked_file(project):
    project({"w.yaml": "workflow: {name: w, entry_point: a}\nagents: [{name: a, prompt: !file a.md}]", "a.md": "Hi."})
    run_git("init", "-q")
    run_git("add", "w.yaml")
    (finding,) = graphlint.check("w.yaml", hook=True).failing
    assert "'a.md' is not tracked by git" in finding.message


def test_hook_reports_missing_file_but_not_missing_import_candidate(project):
    files = agent_graph.SHAPES["typescript-factories"](4, 0)
    project({**files, "w.yaml": "workflow: {name: w, entry_point: a}\nagents: [{name: a, prompt: !file a.md}]"})
    project(
        {"outer.yaml": ROUTER, **{name: text.replace("./agents.ts", "./agents.js") for name, text in files.items()}}
    )
    commit_all()
    assert list_graph_paths("README.md", hook=True) == ["outer.yaml", "w.yaml"]


def test_hook_checks_graphs_below_link_to_changed_settings_file(project):
    project({"g.yaml": HEALTHY, "ci/strict.toml": "max-steps = 3"})
    os.symlink("ci/strict.toml", "graphlint.toml")
    assert list_failures("ci/strict.toml", hook=True) == [("g.yaml", "max-steps")]


def test_hook_checks_graphs_only_if_graphlint_table_of_pyproject_changes(project):
    project({"g.yaml": HEALTHY, "pyproject.toml": "version = 1\n[tool.graphlint]\nmax-steps = 3"})
    commit_all()
    for budget, expected in ((3, []), (4, ["g.yaml"])):
        project({"pyproject.toml": f"version = 2\n[tool.graphlint]\nmax-steps = {budget}"})
        run_git("add", "--all")
        assert list_graph_paths("pyproject.toml", hook=True) == expected


def test_hook_ignores_invalid_settings_of_untracked_directory(project):
    project({"g.yaml": HEALTHY})
    commit_all()
    project({"draft/graphlint.toml": "max-steps =", "draft/g.yaml": HEALTHY})
    assert list_failures("g.yaml", hook=True) == []


@pytest.mark.parametrize("in_repository", [False, True])
def test_policy_whose_last_graph_is_deleted_fails_hook_and_check(project, in_repository):
    policy = '[[policies]]\nname = "p"\npaths = ["g.yaml"]\nevent = "build"\nat-most = 3'
    project({"other.yaml": HEALTHY, "team/graphlint.toml": policy})
    if in_repository:
        commit_all()
    assert list_failures("team/g.yaml", hook=True) == list_failures() == [("team/graphlint.toml", "invalid-policy")]


def test_hook_does_not_build_unaffected_standalone_graph(project, monkeypatch):
    project({"a.yaml": named("a"), "b.yaml": named("b")})
    commit_all()
    built_files, read_file = [], atomic.read
    monkeypatch.setattr(atomic, "read", lambda file, claim: built_files.append(file) or read_file(file, claim))
    assert list_graph_paths("a.yaml", hook=True) == [file.path.name for file in built_files] == ["a.yaml"]


def test_hook_checks_caller_whose_callee_name_resolves_to_another_file(project):
    project({"a.yaml": HEALTHY, "b.yaml": HEALTHY.replace("at most 2", "at most 9"), "outer.yaml": ROUTER})
    commit_all()
    run_git("rm", "a.yaml")
    assert "outer.yaml" in [finding.path for finding in graphlint.check([], hook=True, max_steps=20).failing]


def test_hook_checks_link_to_changed_file(project):
    project({"data/graph.txt": ENDLESS})
    os.symlink("data/graph.txt", "graph.yaml")
    assert list_failures("data/graph.txt", hook=True) == [("graph.yaml", "unbounded-loop")]


def test_hook_ignores_untracked_drafts(project):
    project({"ship.yaml": HEALTHY})
    commit_all()
    project({"a-copy.yaml": HEALTHY, "draft.yaml": ROUTER.replace("[ship]", "[later]")})
    assert len(list_failures()) == 2
    assert list_failures("ship.yaml", hook=True) == []


def test_hook_rejects_call_to_untracked_graph(project):
    project({"ship.yaml": HEALTHY, "outer.yaml": ROUTER})
    run_git("init", "-q")
    run_git("add", "outer.yaml")
    assert list_failures("outer.yaml", hook=True) == [("outer.yaml", "unknown-reference")]


def test_hook_reads_temporary_index_of_commit(project, monkeypatch):
    root = project({"graphlint.toml": 'ignore = ["unbounded-loop"]', "g.yaml": ENDLESS})
    commit_all()
    shutil.copy(".git/index", ".git/original")
    run_git("rm", "graphlint.toml")
    os.replace(".git/index", ".git/index.lock")
    os.replace(".git/original", ".git/index")
    monkeypatch.setenv("GIT_INDEX_FILE", str(root / ".git/index.lock"))
    assert graphlint.check([], hook=True).exit_code == 1


@pytest.mark.parametrize("name", ["-notes.yaml", "--fix.yaml", "-pplugin.yaml", "--exclude=*.yaml", "é \n\"'.yaml"])
def test_hook_accepts_any_file_name(project, cli, name):
    project({name: ENDLESS, "a.txt": ""})
    commit_all()
    exit_code, stdout, _ = cli("check", "--hook", "--format", "json", name, "a.txt")
    assert (exit_code, [finding["path"] for finding in json.loads(stdout)["findings"]]) == (1, [name])


def test_hook_keeps_option_that_is_also_a_passed_file_name(project, cli):
    project({"--max-steps=3": "", "g.yaml": HEALTHY})
    assert cli("check", "--hook", "--max-steps=3", "--max-steps=3", "g.yaml").code == 1


def test_hook_fixes_only_affected_files(project, cli):
    project({"a.yaml": named("a", UNTIDY), "b.yaml": named("b", UNTIDY)})
    assert cli("check", "--hook", "--fix", "a.yaml").code == 0
    assert list_failures() == [("b.yaml", "key-order")]


def generate_edit(random):
    """Return a path and its new content, or None to delete it."""
    directory = random.choice(["", "team/", ".graph-scheduler/graphs/"])
    names = ["ship", "docs", "outer"]
    graph = random.choice([HEALTHY, HEALTHY.replace("at most 2", "at most 9"), ENDLESS, UNTIDY, HEALTHY[:-12]])
    router = ROUTER.replace("[ship]", f"[{random.choice(names)}]")
    entries = [{"name": random.choice(names), "path": f"{stem}.yaml"} for stem in random.sample("abc", 2)]
    settings = ["max-steps = 9", "max-steps = 30", 'ignore = ["unbounded-loop"]', 'exclude = ["a.yaml"]', ""]
    settings += ['fail-on = "error"', 'baseline = "known.json"', 'dialects = ["atomic"]']
    policy = '[[policies]]\nname = "p"\npaths = ["{}.yaml"]\nevent = "{}"\nat-most = 3'
    settings += [policy.format("a", "build"), policy.format("d", "ship::build"), 'max-cost = 9\ncosts = {"*" = 1}']
    known = {"path": "a.yaml", "rule": "unbounded-loop", "node": "review -->|fail| build", "count": 1}
    name, content = random.choice(
        [
            (f"{random.choice('abc')}.yaml", named(random.choice(names), graph)),
            (f"{random.choice('abc')}.yaml", named(random.choice(names), graph)),
            (f"{random.choice('cd')}.yaml", router),
            ("registry.json", json.dumps({"graphs": entries})),
            ("graphlint.toml", random.choice(settings)),
            ("known.json", json.dumps({"version": 1, "findings": random.choice([[], [known]])})),
        ]
    )
    is_deletion = name != "known.json" and random.random() < 0.2
    return Path(directory, name), None if is_deletion else content


def generate_example_edit(random):
    """Delete, restore, or remove one line from a file of any dialect's example."""
    original = random.choice(sorted(path for path in EXAMPLES.rglob("*") if path.is_file() and path.suffix != ".pyc"))
    path, lines = "examples" / original.relative_to(EXAMPLES), original.read_text().splitlines(keepends=True)
    if not lines or random.random() < 0.2:
        return path, None
    if random.random() < 0.6:
        del lines[random.randrange(len(lines))]
    return path, "".join(lines)


def collect_findings(paths, **keywords):
    return {(str(finding), finding.fails) for finding in graphlint.check(paths, **keywords).findings}


@pytest.mark.parametrize("seed", sorted({*range(SEED_COUNT), *REGRESSION_SEEDS}))
def test_hook_reports_every_finding_that_a_commit_adds(project, seed):
    random = Random(seed)
    baselines = dict.fromkeys(["known.json", "team/known.json", ".graph-scheduler/graphs/known.json"], "")
    project({**baselines, "fixed/ship.yaml": HEALTHY})
    generate = generate_example_edit if seed % 4 == 0 else generate_edit
    if generate is generate_example_edit:
        shutil.copytree(EXAMPLES, "examples")
    commit_all()
    old_findings, added_count = collect_findings(["."]), 0
    for _ in range(25):
        for path, content in (generate(random) for _ in range(random.randint(1, 2))):
            if content is None:
                path.unlink(missing_ok=True)
            else:
                project({path: content})
        run_git("add", "--all")
        staged_paths = run_git("diff", "--cached", "--name-only", "--diff-filter=d", "-z").split("\0")[:-1]
        new_findings, hook_findings = collect_findings(["."]), collect_findings(staged_paths, hook=True)
        assert new_findings - old_findings <= hook_findings <= new_findings, run_git("status", "--short")
        added_count += len(new_findings - old_findings)
        old_findings = new_findings
        run_git("commit", "-qm", "Change", "--allow-empty")
    assert added_count > 0
