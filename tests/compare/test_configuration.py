"""Changes to settings, baselines and `graphlint:` comments."""

import json

import pytest

from tests.examples import HEALTHY, named

OVERRIDE = '[[overrides]]\npaths = ["*.yaml"]\nmax-steps = {}'
# Each pair is a strict setting and a looser one.
SETTINGS = [
    ("max-steps = 10", "max-steps = 20"),
    ("max-unattended = 10", ""),
    ("", 'fail-on = "error"'),
    ("", 'ignore = ["unbounded-loop"]'),
    ("", 'select = ["unbounded-loop"]'),
    ('levels = {key-order = "error"}', 'levels = {key-order = "note"}'),
    ("", 'exclude = ["drafts"]'),
    ("", 'dialects = ["atomic"]'),
    (OVERRIDE.format(10), OVERRIDE.format(20)),
    (f"max-steps = 20\n{OVERRIDE.format(10)}", "max-steps = 20"),
    (OVERRIDE.format(10) + '\nlevels = {key-order = "error"}', ""),
    ("", '[[overrides]]\npaths = ["future/"]\nignore = ["unbounded-loop"]'),
]


@pytest.mark.parametrize(("strict", "loose"), SETTINGS)
def test_only_looser_setting_needs_review(review, strict, loose):
    assert review({"g.yaml": HEALTHY, "graphlint.toml": strict}, {"graphlint.toml": loose}) != []
    assert review({"g.yaml": HEALTHY, "graphlint.toml": loose}, {"graphlint.toml": strict}) == []


def test_higher_budget_for_future_files_needs_review(review):
    override = 'max-steps = 20\n[[overrides]]\npaths = ["future/"]\nmax-steps = 21'
    messages = review({"g.yaml": HEALTHY, "graphlint.toml": "max-steps = 20"}, {"graphlint.toml": override})
    assert messages == ["override for 'future/': max-steps added: 21"]


def test_dialect_option_needs_review(review):
    messages = review({"g.yaml": HEALTHY}, {"pyproject.toml": "[tool.graphlint.conductor]\nlist-length = 1"})
    assert len(messages) == 1
    assert "list-length" in messages[0]


def test_setting_of_several_graphs_is_listed_once(project, cli):
    graphs = {f"{version}/{name}.yaml": named(name) for version in ("old", "new") for name in "ab"}
    project({**graphs, "old/graphlint.toml": "max-steps = 10"})
    assert cli("compare", "old", "new").out.splitlines() == [
        "new/a.yaml (a)",
        "  ! setting max-steps removed: 10 (for 2 files)",
        "2 graphs changed, 0 unchanged; 1 change to review.",
    ]


def make_baseline(count, **fields):
    entry = {"path": "g.yaml", "rule": "max-steps", "node": "ship", "count": count, **fields}
    return {"graphlint.toml": 'baseline = "b.json"', "b.json": json.dumps({"version": 1, "findings": [entry]})}


@pytest.mark.parametrize(
    ("strict", "loose", "expected"),
    [
        ({"graphlint.toml": ""}, make_baseline(1), "setting baseline added: 'b.json'"),
        (make_baseline(1), make_baseline(2), "baselined findings of max-steps at 'ship': 1 -> 2"),
        (make_baseline(1, figure=9), make_baseline(1, figure=90), "baselined figure of max-steps at 'ship': 9 -> 90"),
        (make_baseline(1), make_baseline(1, figure=9), "baselined figure of max-steps at 'ship': 0 -> 9"),
        (
            make_baseline(1, figure=9),
            make_baseline(1, figure="unbounded"),
            "baselined figure of max-steps at 'ship': 9 -> no limit",
        ),
    ],
)
def test_only_larger_baseline_needs_review(review, strict, loose, expected):
    assert expected in review({"g.yaml": HEALTHY, **strict}, loose)
    assert review({"g.yaml": HEALTHY, **loose}, strict) == []


def test_moved_ignore_comment_needs_review(review):
    head, _, tail = HEALTHY.rpartition("type: main")
    on_last = f"{head}type: main  # graphlint: ignore[key-order]{tail}"
    on_first = (
        "type: main  # graphlint: ignore[key-order]".join(HEALTHY.rsplit("type: main", 2)[:2]) + f"type: main{tail}"
    )
    assert len(review({"g.yaml": on_first}, {"g.yaml": on_last})) == 1
    assert review({"g.yaml": on_last}, {"g.yaml": f"\n\n{on_last}"}) == []
    assert review({"g.yaml": on_last}, {"g.yaml": HEALTHY}) == []


def test_ignore_comment_is_compared_rule_by_rule(review):
    both, one = (
        f"# graphlint: ignore-file{text}\n{HEALTHY}" for text in ("[key-order, fan-out]", "[fan-out] A reason.")
    )
    assert review({"g.yaml": both}, {"g.yaml": one}) == []
    assert review({"g.yaml": one}, {"g.yaml": both}) == ["ignore added: ignore-file[key-order]"]
