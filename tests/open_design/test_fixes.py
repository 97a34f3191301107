"""Each fix of a random stage removes its finding, and adds no error or warning."""

import json
from random import Random

import graphlint
from tests.fuzz.mutators import SEEDS
from tests.test_corpus_fixes import apply_fix, list_failures

ATOMS = ("critique-theater", "patch-edit", "live-artifact", "build-test", "file-read")
TERMS = (
    *("critique.score>=4", "critique.score>8", "preview.ok==true", "preview.ok==false", "tests.passing==true"),
    *("iterations>=3", "iterations>=5", "iterations>=12", "iterations<=4", "iterations<3", "iterations==20"),
)


def generate_stage(random):
    terms = random.sample(TERMS, random.randint(1, 3))
    until = terms[0] + "".join(f"{random.choice((' && ', ' || '))}{term}" for term in terms[1:])
    repeat = random.choice(({"repeat": True}, {"repeat": True}, {"repeat": False}, {}))
    return {"id": "critique", "atoms": random.choices(ATOMS, k=random.randint(1, 3)), **repeat, "until": until}


def test_fix_of_random_stage_adds_no_finding(project):
    failures, fix_count = [], 0
    for seed in range(SEEDS // 3):
        random = Random(seed)
        stage = generate_stage(random)
        manifest = {"name": "a", "version": "1", "od": {"pipeline": {"stages": [stage]}}}
        project({"open-design.json": json.dumps(manifest, indent=random.choice((None, 2)))})
        before = graphlint.check("open-design.json", details=True)
        for finding in before.findings:
            if finding.fix:
                fix_count += 1
                after = graphlint.check("open-design.json", contents=apply_fix(finding.fix))
                failures += [f"{stage}: {failure}" for failure in list_failures(finding, before, after)]
    assert fix_count > SEEDS // 6
    assert failures == [], "\n".join(failures)
