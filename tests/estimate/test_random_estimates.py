"""Random probabilities and costs on random graphs of every dialect, against a calculation in fractions."""

from collections import Counter
from random import Random

import pytest

from tests.estimate.brute_force import compare_with_brute_force
from tests.random_graphs import GENERATORS, SEED_FACTOR, load_random_workflow

SEED_COUNTS = {"atomic": 60, "conductor": 30, "agent-graph star": 8, "workflow-kit": 8}


@pytest.mark.parametrize("family", GENERATORS)
def test_estimate_equals_brute_force(family, tmp_path):
    comparisons = Counter()
    for seed in range(SEED_FACTOR * SEED_COUNTS.get(family, 15)):
        if workflow := load_random_workflow(family, seed, tmp_path):
            comparisons.update(compare_with_brute_force(workflow, Random(seed)))
    print(family, dict(comparisons))
    assert comparisons["means"] >= 4
