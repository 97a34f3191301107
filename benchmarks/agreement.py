"""Compares the prover with the explorer on random graphs: `python -m benchmarks.agreement 100000`."""

import sys
from collections import Counter
from random import Random

from tests.atomic.specs import generate_random_spec
from tests.proof.comparison import INEXACT_MAX_RUNS, list_differences


def main(count=100_000, first_seed=0, most_phases=7):
    tally = Counter()
    for seed in range(first_seed, first_seed + count):
        workflow = generate_random_spec(Random(seed), most_phases).load()
        proof = workflow.prove()
        tally[proof.verdict] += 1
        tally["inexact"] += proof.verdict in ("proved", "gated") and not proof.exact
        found = list_differences(workflow)
        if found == [INEXACT_MAX_RUNS]:
            tally[f"with {INEXACT_MAX_RUNS}"] += 1
        elif found:
            tally["disagreements"] += 1
            print(f"seed {seed}: {', '.join(found)}", flush=True)
    print(f"{count:,} graphs:", ", ".join(f"{n:,} {what}" for what, n in sorted(tally.items())))
    return bool(tally["disagreements"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
