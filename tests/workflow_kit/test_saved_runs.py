"""Runs saved by the reference runner pass the checks, and no longer do once they are edited."""

import json
from random import Random

import pytest

import graphlint
from graphlint.dialects.workflow_kit.machine import EVENTS
from graphlint.dialects.workflow_kit.syntax.javascript import compute_sha256, serialize_json
from graphlint.source import MAX_FILE_BYTES

from .reference_runner import (
    PROJECT,
    STORY,
    ReferenceRunner,
    append_final_checks,
    build_node,
    build_plan,
    build_role_runner,
    generate_plan,
    hash_json,
    hash_text,
)
from .test_machine import choose_step


@pytest.fixture
def check_saved_run(project):
    def check_run(run, files=()):
        project({**PROJECT, **dict(files), "run.json": json.dumps(run, indent=2)})
        return graphlint.check(["run.json"])

    return check_run


def list_failures(result):
    return [finding.rule for finding in result.findings if finding.severity != "note"]


def generate_runner(seed):
    generator = Random(seed)
    runner = ReferenceRunner(append_final_checks(generate_plan(generator, 1 + seed % 6)))
    for _ in range(generator.randrange(1, 50)):
        if allowed := [
            (node_id, label) for node_id in runner.nodes for label in EVENTS if runner.is_allowed(node_id, label)
        ]:
            runner.apply_event(*choose_step(generator, allowed))
    return runner


def build_started_runner():
    return ReferenceRunner(append_final_checks(build_plan({"build": "write"}))).apply_script("build start, build pass")


@pytest.mark.parametrize("seed", range(40))
def test_unmodified_run_passes(check_saved_run, seed):
    runner = generate_runner(seed)
    result = check_saved_run(runner.serialize_run())
    assert list_failures(result) == []
    starts = sum(event["event"] == "start" for event in runner.history)
    assert result.graphs[0].details["saved"] == {"action": runner.action, "steps": starts}


@pytest.mark.parametrize("seed", range(20))
def test_edited_counter_or_missing_event_is_reported(check_saved_run, seed):
    generator, runner = Random(seed), generate_runner(seed)
    run = runner.serialize_run()
    run["state"]["nodes"][generator.choice(list(runner.nodes))][generator.choice(["attempts", "revision"])] += 1
    assert list_failures(check_saved_run(run)).count("run-history") == 1
    run = runner.serialize_run()
    del run["history"][generator.randrange(len(run["history"]))]
    assert "run-history" in list_failures(check_saved_run(run))


def test_role_run_is_checked_against_assignment(check_saved_run):
    runner = build_role_runner("developer").apply_script(
        "implement start, implement pass, self-check start, self-check question"
    )
    files = {"assignment.json": json.dumps(runner.assignment, indent=4)}
    assert check_saved_run(runner.serialize_run(), files).findings == []
    assert list_failures(check_saved_run(runner.serialize_run(), {"assignment.json": "{}"})) == ["changed-input"]
    runner.apply_event("self-check", "answer").apply_event("self-check", "pass", producedRevision="def")
    assert check_saved_run(runner.serialize_run(), files).findings == []
    assert list_failures(
        check_saved_run(
            runner.apply_script("self-check reset, self-check start, self-check pass").serialize_run(), files
        )
    ) == ["run-state"]


@pytest.mark.parametrize(("revision", "rules"), [("abc", []), ("other", ["run-state"])])
def test_reviewer_must_name_assigned_revision(check_saved_run, revision, rules):
    runner = build_role_runner("reviewer").apply_script("review start")
    runner.apply_event("review", "pass", verdict="needs_changes", reviewedRevision=revision)
    assert (
        list_failures(check_saved_run(runner.serialize_run(), {"assignment.json": json.dumps(runner.assignment)}))
        == rules
    )


def test_edited_assignment_or_role_graph_is_refused(check_saved_run):
    runner = build_role_runner("reviewer")
    run = runner.serialize_run()
    files = {"assignment.json": json.dumps(runner.assignment)}
    run["assignment"]["value"]["targetRevision"] = "other"
    assert list_failures(check_saved_run(run, files)) == ["run-fingerprint"]
    runner.graph["nodes"] = [build_node("review", "write")]
    assert list_failures(check_saved_run(runner.serialize_run(), files)) == ["run-graph"]


def test_version_3_run_is_bound_to_profile_and_approval(check_saved_run):
    profile, approval = {"version": 1, "checks": [{"id": "t", "covers": ["V1"], "argv": ["make"]}]}, {"gate": "G1"}
    run = build_started_runner().serialize_run() | {"version": 3, "kind": "delivery", "receipts": {}}
    run["approval"] = {"file": "g1.json", "hash": hash_json(approval)}
    run["verification"] = {"value": profile, "fingerprint": hash_json(profile)}
    files = {".ai-workflow/verification.json": json.dumps(profile), "g1.json": json.dumps(approval)}
    assert check_saved_run(run, files).findings == []
    assert list_failures(check_saved_run(run, {**files, "g1.json": "{"})) == ["changed-input"]
    assert list_failures(check_saved_run(run, {**files, ".ai-workflow/verification.json": "{}"})) == ["changed-input"]


def test_old_run_is_closed_under_new_runner(check_saved_run):
    assert list_failures(check_saved_run(build_started_runner().serialize_run(), {"log.md": "Later work."})) == [
        "changed-evidence"
    ]
    assert (
        list_failures(
            check_saved_run(
                build_started_runner().serialize_run(),
                {"log.md": "Later work.", ".ai-workflow/verification.json": "{}"},
            )
        )
        == []
    )


@pytest.mark.parametrize("story", [STORY.replace("\n", "\r\n"), STORY + "Lane: standard\n\n", STORY + "g4: PASS - ok"])
def test_fingerprint_ignores_progress_lines_and_line_endings(check_saved_run, story):
    assert check_saved_run(build_started_runner().serialize_run(), {"story.md": story}).findings == []


def test_feedback_evidence_survives_reset(check_saved_run):
    (finding,) = check_saved_run(
        build_started_runner().apply_script("build feedback").serialize_run(), {"log.md": "Edited."}
    ).findings
    assert "no reset clears this" in finding.help


def test_symlinked_evidence_is_reported(check_saved_run, tmp_path):
    (tmp_path / "log.md").symlink_to("elsewhere.md")
    (finding,) = check_saved_run(build_started_runner().serialize_run()).findings
    assert "symbolic link" in finding.message


def test_paths_resolve_from_kit_directory(project):
    files = {**PROJECT, ".ai-workflow/runs/one.json": json.dumps(build_started_runner().serialize_run())}
    project({".git/HEAD": "", "log.md": "Another file.", **{f"app/{name}": text for name, text in files.items()}})
    assert graphlint.check(["."]).findings == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"b": 1, "10": 2, "2": 3, "01": 4}', '{"2":3,"10":2,"b":1,"01":4}'),
        ("[1.0, -0.0, 1e21, 1e20, 1.5e-7, 0.000001]", "[1,0,1e+21,100000000000000000000,1.5e-7,0.000001]"),
        ("[9007199254740993, 1e999, true, null]", "[9007199254740992,null,true,null]"),
        (r'["\u00e9\u2028\u007f\u0001\n"]', '["é\u2028\x7f\\u0001\\n"]'),
    ],
)
def test_serialize_json_matches_javascript(text, expected):
    assert serialize_json(json.loads(text)) == expected


def test_lone_surrogate_is_hashed_as_escape():
    assert compute_sha256(serialize_json("\ud83d")) == hash_text(r'"\ud83d"')


def test_edited_evidence_hash_is_reported(check_saved_run):
    run = build_started_runner().serialize_run()
    run["state"]["nodes"]["build"]["evidenceHashes"]["log.md"] = hash_text("Later work.")
    assert list_failures(check_saved_run(run, {"log.md": "Later work."})) == ["run-history"]


def test_changed_story_with_lane_is_note(check_saved_run):
    run = build_started_runner().serialize_run() | {"version": 3, "kind": "delivery"}
    (finding,) = check_saved_run(run, {"story.md": STORY + "More.\nLane: standard\n"}).findings
    assert (finding.rule, finding.severity) == ("changed-input", "note")


def test_oversized_evidence_is_reported_as_unchecked(check_saved_run):
    files = {"log.md": b"x" * (MAX_FILE_BYTES + 1)}
    (finding,) = check_saved_run(build_started_runner().serialize_run(), files).findings
    assert (finding.rule, finding.severity, "not checked" in finding.message) == ("changed-evidence", "warning", True)
