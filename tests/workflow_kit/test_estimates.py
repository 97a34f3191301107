"""Estimates of plans are solved exactly, because the counts of completed nodes leave the state."""

from random import Random

import pytest

import graphlint
from benchmarks.generators.workflow_kit import SHAPES
from graphlint.dialects.workflow_kit.machine import KitMachine
from graphlint.model import Machine

from .reference_runner import generate_plan


@pytest.mark.parametrize("shape", SHAPES)
def test_large_plan_is_solved_exactly(project, shape):
    (workflow,) = graphlint.load_all(project(SHAPES[shape](12, 0)))
    assert workflow.estimate(bounds=False).exact


@pytest.mark.parametrize("seed", range(3))
def test_pruning_changes_no_figure(load_json, monkeypatch, seed):
    workflow = load_json(generate_plan(Random(seed), 2))
    probabilities = {f"{node.id}:question": 0 for node in workflow.nodes[1:]}
    pruned = workflow.estimate(probabilities, bounds=False)
    monkeypatch.setattr(KitMachine, "prune_sequential_state", Machine.prune_sequential_state)
    expected = workflow.estimate(probabilities, bounds=False)
    assert expected.exact
    assert pruned.outcomes == pytest.approx(expected.outcomes)
    assert pruned.steps[:4] == pytest.approx(expected.steps[:4])
