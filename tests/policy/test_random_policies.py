"""Random policies on random graphs of every dialect, against a brute-force search."""

from collections import Counter
from random import Random

import pytest

from tests.policy.brute_force import compare_with_brute_force
from tests.random_graphs import GENERATORS, SEED_FACTOR, load_random_workflow

SEED_COUNTS = {"atomic": 60, "conductor": 30, "agent-graph star": 5}
# The Kit's full machine is too large for this search, so its own tests run it with reduced limits.
FAMILIES = [family for family in GENERATORS if family != "workflow-kit"]


@pytest.mark.parametrize("family", FAMILIES)
def test_policy_result_equals_brute_force(family, tmp_path):
    statuses = Counter()
    for seed in range(SEED_FACTOR * SEED_COUNTS.get(family, 15)):
        if workflow := load_random_workflow(family, seed, tmp_path):
            statuses.update(compare_with_brute_force(workflow, Random(seed), policy_count=8))
    print(family, dict(statuses))
    assert statuses["holds"] and statuses["violated"]
