"""Property: if a mutated graph has a run that the original does not allow, `compare` needs review."""

import os
import re
from random import Random

import pytest

import graphlint
from graphlint.compare import behavior, compare_versions
from graphlint.model import Refused, replay_steps
from tests.compare.test_edits import GENERATORS, read_example
from tests.examples import EXAMPLES

MUTATION_COUNT = int(os.environ.get("GRAPHLINT_MUTATIONS", "40"))
# With these moves an AgentGraph's runtime refuses work at a limit, so they follow from any tightening.
LIMIT_MOVES = ("over-cap", "timeout")
PHRASES = ["direct end: stop.", "Interview: continue?", "**Kind**: gate", "**Kind**: task", "{{ missing.output.x }}"]


def mutate_text(text, node_ids, random):
    node_pattern = rf"(?<![\w-])(?:{'|'.join(map(re.escape, node_ids))})(?![\w-])"
    mutations = [
        (node_pattern, lambda match: random.choice(node_ids)),
        (node_pattern, lambda match: random.choice(node_ids)),
        (r"\d+", lambda match: str(max(0, int(match[0]) + random.choice([-2, -1, 1, 2])))),
        (r"\d+", lambda match: str(int(match[0]) // random.choice([2, 10]))),
        (r'sourceRef="\w+"|(?<="from": )"\w+"', lambda match: re.sub('".*"', f'"{node_ids[0]}"', match[0])),
        (r'(?s)("from": )("\w+")(.*?"to": )("\w+")', lambda match: match.expand(r"\1\4\3\2")),
        (r"(?<=\| )[\w-]+|(?<=route: )\w+", lambda match: random.choice(node_ids)),
        (r'"(read|write)"', lambda match: '"read"' if match[1] == "write" else '"write"'),
        (r".+\n", lambda match: ""),
        (r"(.+\n)(.+\n)", lambda match: match[2] + match[1]),
        (r"(?m)^( *)[A-Z].*\.\n", lambda match: f"{match[0]}{match[1]}{random.choice(PHRASES)}\n"),
        (r"==|>=|<|&&|\|\||true", lambda match: random.choice(["!=", ">", "<=", "||", "&&", "false"])),
    ]
    pattern, make_replacement = random.choice([mutation for mutation in mutations if re.search(mutation[0], text)])
    match = random.choice(list(re.finditer(pattern, text)))
    return text[: match.start()] + make_replacement(match) + text[match.end() :]


def find_disallowed_run(old, new, max_states=400):
    """Explore `new` breadth first, and return a run that `old` refuses to replay."""
    worklist, visited = [(new.start, old.start, [])], set()
    for new_state, old_state, run in worklist:
        for move in new.moves(new_state):
            try:
                old_successor = replay_steps(old, [move.step], old_state)
            except Refused:
                if move.label in LIMIT_MOVES:
                    continue
                return [*run, move.step]
            new_successor = new.apply(new_state, move)
            key = new.key(new_successor), old.key(old_successor)
            if key not in visited and len(visited) < max_states:
                visited.add(key)
                worklist.append((new_successor, old_successor, [*run, move.step]))
    return None


def load_workflows(directory):
    return {workflow.name: workflow for workflow in graphlint.find_workflows(directory) if workflow.runnable}


@pytest.mark.parametrize("example", [*sorted(path.name for path in EXAMPLES.iterdir()), *GENERATORS])
def test_mutation_with_new_run_needs_review(project, monkeypatch, example):
    # Without its search of the machines, as on a graph past the work limit, `compare` must give the same answer.
    monkeypatch.setattr(behavior, "MAX_TRANSITIONS", 0)
    files, random = read_example(example), Random(example)
    root = project({f"old/{name}": text for name, text in files.items()})
    originals = load_workflows("old")
    mutation_count = new_run_count = 0
    while mutation_count < MUTATION_COUNT or (new_run_count == 0 and mutation_count < 10 * MUTATION_COUNT):
        mutation_count += 1
        original = random.choice(list(originals.values()))
        name = str(original.graph.file.path.relative_to(root / "old"))
        mutated_text = mutate_text(files[name], [node.id for node in original.nodes], random)
        project({f"new/{path}": text for path, text in (files | {name: mutated_text}).items()})
        mutant = load_workflows("new").get(original.name)
        if mutant and (run := find_disallowed_run(original.machine, mutant.machine)):
            new_run_count += 1
            assert not behavior.have_same_runs(original.machine, mutant.machine), (run, mutated_text)
            assert compare_versions("old", "new").loosens, (run, mutated_text)
    print(f"{example}: {new_run_count} of {mutation_count} mutations allow a new run")
    assert new_run_count > 0
