"""The time and peak memory of `audit` on a Conductor log and on a neutral log.

Each has 25 MB, or the number of megabytes in the environment variable `AUDIT_MEGABYTES`.
"""

import json
import os
from itertools import count
from random import Random

from tests.audit.recordings import REVIEW, SHIP, build_conductor_events, format_lines

from .measurement import build_graphlint_command, print_heading, print_row, write_files

LOG_BYTES = int(os.environ.get("AUDIT_MEGABYTES", "25")) * 10**6
CONCURRENT_RUNS = 1_000


def _generate_conductor_log(generator):
    """Yield whole runs, with prompts and replies of a few words, which is the most events for the size."""
    scripts = ["draft check " * rounds + "$end" for rounds in range(1, 6)] + ["draft check!"]
    templates = [format_lines(build_conductor_events(script, "RUN_ID")) for script in scripts]
    for number in count():
        yield generator.choice(templates).replace("RUN_ID", f"{number:08x}")


def _generate_neutral_log(generator):
    """Yield batches of `CONCURRENT_RUNS` interleaved runs that record no move."""
    scripts = [("plan " + "build review " * rounds + "finish __handoff").split() for rounds in range(1, 4)]
    for batch in count():
        runs = {f"{batch:06}-{number:03}": generator.choice(scripts) for number in range(CONCURRENT_RUNS)}
        yield "".join(
            f'{{"run": "{run}", "node": "{nodes[index]}", "usd": {generator.random():.4f}, "tokens": 1200}}\n'
            for index in range(len(scripts[-1]))
            for run, nodes in runs.items()
            if index < len(nodes)
        )


def print_report(directory, dialects, seed):
    print_heading("Log", "Size", "Runs", "Time", "Peak memory")
    for name, graph, generate_log in (
        ("Conductor", REVIEW, _generate_conductor_log),
        ("neutral", SHIP, _generate_neutral_log),
    ):
        log_path = write_files(directory, {"graph.yaml": graph}) / "runs.jsonl"
        byte_count = 0
        with log_path.open("w") as log:
            for text in generate_log(Random(seed)):
                byte_count += log.write(text)
                if byte_count >= LOG_BYTES:
                    break
        result = build_graphlint_command(directory, "audit", "graph.yaml", log_path.name, "--format", "json").run()
        run_count = json.loads(result.output)["graphs"][0]["run_count"]
        print_row(name, f"{byte_count / 1e6:,.0f} MB", f"{run_count:,}", result, f"{result.megabytes:.0f} MB")
