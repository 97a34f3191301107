"""The number of items of a for-each has probabilities, as its route has."""

import json

import pytest

import graphlint
from tests.policy.test_calls import CHILD, FOR_EACH

TWO_ROUTES = FOR_EACH.replace(
    "routes: [{to: finish}]", "routes: [{to: finish, when: '{{ each.count > 1 }}'}, {to: $end}]"
)


@pytest.mark.parametrize(
    ("text", "probabilities", "mean_items"),
    [(FOR_EACH, {"each:items:3": 1}, 3), (TWO_ROUTES, {"each:finish": 1}, 2.5)],
    ids=["item count", "route"],
)
def test_probability_names_item_count_or_route(project, text, probabilities, mean_items):
    project({"main.yaml": text, "child.yaml": CHILD})
    assert graphlint.load("main.yaml").estimate(probabilities).nodes["item"].mean_runs == mean_items


def test_fitted_item_counts_predict_recorded_steps(samples, cli):
    directory = samples / "runs" / "conductor"
    output = cli("estimate", directory / "groups.yaml", "--from-runs", directory, "--format", "json").out
    (graph,) = json.loads(output)["graphs"]
    assert graph["steps"]["mean"] == pytest.approx(graph["observed"]["steps"]["mean"], rel=0.02)
