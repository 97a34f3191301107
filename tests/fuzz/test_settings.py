"""Damaged settings files, baselines and options."""

import json
import re
import tomllib
import warnings
from pathlib import Path

import pytest
from pathspec import GitIgnoreSpec

import graphlint
from graphlint.config.path_patterns import PathPatterns
from tests.audit.recordings import RELEASE, REVIEW, SHIP
from tests.examples import ENDLESS, UNTIDY, named

from .assertions import assert_estimates_are_consistent, assert_findings_are_located, assert_usage_error, parse_output
from .mutators import SEEDS, damage_document, damage_text

GRAPHS = {"release.yaml": RELEASE, "ship-change.yaml": SHIP}
PATTERN_TOKENS = ("*", "*", "*", "**", "a", "a", "b", "/", "?", "[ab]", "[]a]", "[", "\\*", "\\", "!", "(", "[b-a]")
VIOLATED_POLICY = {"name": "no-build", "paths": ["ship-change.yaml"], "event": "build", "at-most": 0}
SETTINGS = {
    "exclude": ["drafts/", "*.old.yaml", "!kept.old.yaml"],
    "select": ["unbounded-loop", "fan-out"],
    "ignore": ["no-output-contract"],
    "levels": {"fan-out": "error"},
    "dialects": ["atomic"],
    "fail-on": "warning",
    "baseline": "baseline.json",
    "max-steps": 100,
    "max-cost": 50.5,
    "costs": {"*": 0.1},
    "conductor": {"list-length": 3},
    "graph-plan": {"reader": "ingester"},
    "workflow-kit": {"story": "story.md"},
    "overrides": [
        {"paths": ["release.yaml"], "max-unattended": 40, "costs": {"ship-change::build": 2}},
        {"paths": ["ship-*.yaml"], "probabilities": {"review:fail": 0.3}, "costs": {"build": {"usd": 1, "seconds": 9}}},
    ],
    "policies": [
        VIOLATED_POLICY,
        {
            "name": "tested",
            "paths": ["release.yaml"],
            "event": "deploy",
            "only-after": ["test:pass"],
            "reset-by": ["ship-change::build"],
        },
        {"name": "ordered", "paths": ["ship-*"], "event": "plan", "never-after": ["build"], "followed-by": ["review"]},
    ],
}


def format_toml_value(value):
    match value:
        case dict():
            return f"{{{', '.join(format_toml_entries(value))}}}"
        case list():
            return f"[{', '.join(map(format_toml_value, value))}]"
        case None:
            return "1979-05-27"  # TOML has no null, and JSON has no date
        case float():
            return repr(value)
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def format_toml_entries(table):
    return [f"{format_toml_value(key)} = {format_toml_value(value)}" for key, value in table.items()]


def format_toml(table):
    return "".join(f"{entry}\n" for entry in format_toml_entries(table))


@pytest.mark.parametrize(("path", "header"), [("graphlint.toml", ""), ("pyproject.toml", "[tool.graphlint]\n")])
def test_damaged_settings_keep_policy_or_get_error(project, cli, fuzz, path, header):
    def check_case(random):
        random.seed(f"{path}{random.random()}")  # each kind of file gets different damage
        text = damage_document(SETTINGS, random, format_toml)
        project({**GRAPHS, "baseline.json": "", path: header + text})
        result = cli("check", "ship-change.yaml", "release.yaml", "--format=json")
        if result.code == 2:
            assert_usage_error(result, rf"{path}:|.*: no such baseline")
            return result.code
        if VIOLATED_POLICY in tomllib.loads(text).get("policies", ()):
            assert result.code == 1
            assert any("'no-build'" in finding["message"] for finding in parse_output(result)["findings"])
        estimate = cli("estimate", "ship-change.yaml", "--format=json")
        if estimate.code:
            assert re.search(rf"{path}|ship-change\.yaml", estimate.err)
        else:
            assert_estimates_are_consistent(parse_output(estimate))
        return result.code

    assert {1, 2} <= fuzz(check_case, SEEDS // 25)


def test_compare_reports_policy_that_damage_removes(project, cli, fuzz):
    entry = {"path": "release.yaml", "rule": "max-steps", "node": "release", "count": 1, "figure": 200}
    baseline = {"version": 1, "findings": [entry]}
    old_files = {**GRAPHS, ".git": "", "graphlint.toml": format_toml(SETTINGS), "baseline.json": json.dumps(baseline)}

    def check_case(random):
        new_files = old_files | random.choice(
            (
                {"graphlint.toml": damage_document(SETTINGS, random, format_toml)},
                {"baseline.json": damage_document(baseline, random)},
            )
        )
        for directory, files in ("old", old_files), ("new", new_files):
            project({f"{directory}/{name}": text for name, text in files.items()})
        result = cli("compare", "old", "new")
        if result.code == 2:
            assert_usage_error(result, r".*(graphlint\.toml|baseline)")
        elif result.code == 0:
            assert any(
                (policy["event"], policy.get("at-most")) == ("build", 0)
                for policy in tomllib.loads(new_files["graphlint.toml"])["policies"]
            )
        return result.code

    assert len(fuzz(check_case, SEEDS // 75)) > 1


@pytest.mark.parametrize("has_figures", [True, False], ids=["with-figures", "as-released"])
def test_damaged_baseline_covers_only_its_entries_or_gets_error(project, cli, fuzz, has_figures):
    files = {"endless.yaml": named("endless", ENDLESS), "untidy.yaml": UNTIDY}
    project(files)
    cli("check", "--max-steps=2", "--write-baseline=baseline.json")
    baseline = json.loads(Path("baseline.json").read_text())
    findings = graphlint.check(".", max_steps=2).findings
    for entry in () if has_figures else baseline["findings"]:
        entry.pop("figure", None)

    def check_case(random):
        text = damage_document(baseline, random)
        project({**files, "baseline.json": text})
        if (result := cli("check", "--max-steps=2", "--baseline=baseline.json")).code == 2:
            assert_usage_error(result, r"baseline\.json:")
            assert not re.search(r"[A-Z]\w+Error", result.err)
            assert_usage_error(cli("check", "--write-baseline=baseline.json"), r"baseline\.json:")
            assert Path("baseline.json").read_bytes() == text.encode()
            return result.code
        checked = graphlint.check(".", max_steps=2, baseline="baseline.json")
        assert len(checked.findings) + checked.baselined == len(findings)
        assert_findings_are_located(checked.findings)
        reported = {(finding.path, finding.rule) for finding in checked.findings}
        for finding in (finding for finding in findings if (finding.path, finding.rule) not in reported):
            key = {"path": finding.path, "rule": finding.rule, "node": finding.node}
            assert any(key.items() <= entry.items() and entry["count"] for entry in json.loads(text)["findings"])
        return result.code

    assert {1, 2} <= fuzz(check_case, SEEDS // 40)


@pytest.mark.parametrize(
    ("path", "events"),
    [("release.yaml", ["test:pass", "ship-change::review:fail"]), ("review.yaml", ["check:draft", "check:$end"])],
)
def test_damaged_probability_or_cost_is_applied_or_gets_error(project, cli, fuzz, path, events):
    def check_case(random):
        project({**GRAPHS, "review.yaml": REVIEW})
        event = random.choice(events)
        number = random.choice(("0", "0.5", "0.25", "1", "1e-320", "1e15", "nan", "-0", "٠.٥"))  # noqa: RUF001
        option, key = random.choice([("probability", event), ("cost", event.rpartition(":")[0])])
        assignment = random.choice((f"{key}={number}", damage_text(f"{key}={number}", random)))
        result = cli("estimate", path, f"--{option}={assignment}", "--format=json")
        if result.code:
            assert re.search(rf"(?i){option}|{path}", result.err)
        else:
            assert_estimates_are_consistent(parse_output(result))
        return bool(result.code)

    assert fuzz(check_case, SEEDS // 40) == {True, False}


def test_damaged_event_never_holds_vacuously(project, fuzz):
    project(GRAPHS)
    workflow = graphlint.load("release.yaml")

    def check_case(random):
        event = damage_text(random.choice(("deploy", "test:pass", "ship-change::review:fail", "test:-")), random)
        try:
            return workflow.check_policy(event, at_most=0).status
        except ValueError as error:
            assert re.search("has no phase|never reports|calls no graph", str(error))
            return "refused"

    workflow.check_policy("deploy", at_most=0)  # loads the called graph
    assert fuzz(check_case, SEEDS // 6) == {"violated", "refused"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"select = [0x{'f' * 5000}]", "'select': the integer has more than 4096 bits"),
        (f"[select{'.a' * 500}]", "'a': the value is nested more than 100 levels deep"),
    ],
    ids=["integer", "depth"],
)
def test_setting_past_limit_gets_error(project, cli, text, expected):
    project({**GRAPHS, "graphlint.toml": text})
    assert_usage_error(cli("check"), f"graphlint.toml: {expected}")


def test_path_pattern_matches_as_in_pathspec(fuzz):
    def check_case(random):
        pattern = "".join(random.choices(PATTERN_TOKENS, k=random.randint(1, 7)))
        patterns = PathPatterns(["/root"], [pattern])
        try:
            with warnings.catch_warnings(action="ignore"):
                reference = GitIgnoreSpec.from_lines([pattern])
        except ValueError, re.PatternError:
            reference = GitIgnoreSpec([])
        paths = ["".join(random.choices("aaabb/*]", k=random.randrange(7))) + "a" for _ in range(20)]
        verdicts = [patterns.match_path(f"/root/{path}") for path in paths]
        assert verdicts == [reference.check_file(path).include for path in paths]
        return any(verdicts)

    assert fuzz(check_case, SEEDS // 2) == {True, False}


@pytest.mark.parametrize("unit", ["*", "*a", "*?", "*[ab]", "*\\a"])
def test_path_pattern_with_many_stars_is_decided(unit):
    patterns = PathPatterns(["/root"], [unit * 50 + "c"])
    assert [patterns.match_path(f"/root/{'a' * 200}{end}") for end in "cd"] == [True, None]
