"""The kit's own files give what the kit does with them."""

import shutil

import pytest

import graphlint


@pytest.fixture
def kit(samples, project):
    """The samples, with the files that they refer to."""
    story = (samples / "workflow-kit/safe-edit.story.md").read_bytes()
    evidence = dict.fromkeys(["approval.md", "docs/understanding/role-graph-scope.md"], "Approved.")
    shutil.copytree(samples / "workflow-kit", project({**evidence, "docs/payment-story.md": story}), dirs_exist_ok=True)


def list_failures(*paths, **keywords):
    findings = graphlint.check(paths, **keywords).findings
    return [(finding.path, finding.line, finding.rule) for finding in findings if finding.severity != "note"]


def test_search_detects_all_but_bare_graph(kit, samples):
    detected = {file.path for file in graphlint.check(["."]).files}
    assert {path.name for path in (samples / "workflow-kit").iterdir()} - detected == {
        "SOURCES.md",
        "retry-example.graph.json",
    }


def test_only_refused_samples_fail(kit):
    assert list_failures(".", story="safe-edit.story.md") == [
        ("refused-cycle.plan.json", 8, "dependency-cycle"),
        ("template.story.md", 1, "header-line"),
        ("template.story.md", 3, "header-line"),
        ("template.task.md", 3, "header-line"),
        ("template.task.md", 4, "header-line"),
    ]


@pytest.mark.parametrize(("name", "uncovered"), [("coupon-change.plan.json", 8), ("verification.json", 4)])
def test_other_story_is_not_covered(kit, name, uncovered):
    assert [rule for _, _, rule in list_failures(name, story="role-graph.story.md")] == [
        "inventory-coverage"
    ] * uncovered


def finish_run(name, **keywords):
    run = graphlint.load(name, **keywords).start()
    while not run.finished:
        run.advance()
    return run


def test_reset_of_reader_keeps_other_reader(kit):
    assert graphlint.load("parallel-readers.plan.json").start().ready == ["A", "B"]
    assert finish_run("parallel-readers.plan.json").advance("reset", "A").ready == ["A"]


def test_reset_in_bare_graph_reruns_descendants(kit):
    assert list_failures("retry-example.graph.json", dialect="workflow-kit") == []
    run = finish_run("retry-example.graph.json", dialect="workflow-kit").advance("reset", "B")
    while not run.finished:
        run.advance()
    assert run.counters == {"A": 1, "B": 2, "C": 1, "D": 2}
