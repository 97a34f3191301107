"""Healthy Open Design manifests."""

import json
from random import Random

_PLAIN_ATOMS = ("file-read", "todo-write", "research-search", "design-extract", "token-map", "diff-review", "handoff")


def _generate_loop(random: Random) -> dict:
    score, count = f"critique.score>={random.randint(200, 500) / 100}", f"iterations>={random.randint(2, 10)}"
    atoms, until = random.choice(
        [
            (["critique-theater"], score),
            (["file-edit", "live-artifact"], "preview.ok==true"),
            (["patch-edit", "build-test"], "build.passing==true && tests.passing==true"),
            (["file-write", "live-artifact", "critique-theater"], f"{score} && preview.ok==true"),
        ]
    )
    return {"atoms": atoms, "repeat": True, "until": f"{until} || {count}"}


def _generate_manifest(node_count: int, seed: int, loop_fraction: float) -> dict[str, str]:
    random = Random(seed)
    stages, surfaces = [], []
    for index in range(node_count):
        id = f"stage-{index}"
        plain = {"atoms": random.sample(_PLAIN_ATOMS, random.randint(1, 3))}
        stages.append({"id": id, **(_generate_loop(random) if random.random() < loop_fraction else plain)})
        if random.random() < 0.05:
            surfaces.append(
                {"id": f"ask-{index}", "kind": "confirmation", "persist": "run", "trigger": {"stageId": id}}
            )
    od = {
        "kind": "scenario",
        "taskKind": "tune-collab",
        "pipeline": {"stages": stages},
        "genui": {"surfaces": surfaces},
    }
    return {
        "open-design.json": json.dumps({"name": f"generated-{seed}", "version": "1.0.0", "od": od}, indent=2) + "\n"
    }


def generate_mixed(node_count: int, seed: int) -> dict[str, str]:
    """About one stage in four repeats, as in real plugins."""
    return _generate_manifest(node_count, seed, 0.25)


def generate_loops(node_count: int, seed: int) -> dict[str, str]:
    """Every stage repeats, on thousands of different conditions."""
    return _generate_manifest(node_count, seed, 1.0)


SHAPES = {"mixed": generate_mixed, "loops": generate_loops}
