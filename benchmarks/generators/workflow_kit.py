"""AI Workflow Kit plans, each with its approved Story and a setting that names it, and a saved run."""

import json
from hashlib import sha256
from itertools import pairwise
from random import Random

_APPENDED = ("workflow-review", "workflow-verify")
_NODES_PER_REQUIREMENT = 5
_LOG = "The checks ran, and passed.\n"
_PROGRESS = "Status: Approved\nUnderstanding gate (G1): approval.md · 2026-09-19 · Check-in: accepted\n"


def _list_requirements(node_count):
    return range(1, 1 + max(1, node_count // _NODES_PER_REQUIREMENT))


def _build_story(node_count):
    """Without the lines that record progress, as its fingerprint takes it."""
    requirements = "\n".join(f"- M{number}. Feature {number} works." for number in _list_requirements(node_count))
    cases = "\n".join(f"- V{number} [M{number}]. Use feature {number}." for number in _list_requirements(node_count))
    sections = {
        "Goal": "Ship.",
        "Domain": "",
        "MUST": requirements,
        "SHOULD": "",
        "OUT": "",
        "Decisions": "",
        "Verify": cases,
    }
    return "# Story: Many features\nOwner: Ada" + "".join(f"\n## {name}\n{body}" for name, body in sections.items())


def _build_node(node_id, access, covers):
    return {
        "id": node_id,
        "description": f"Do {node_id}",
        "access": access,
        "covers": covers,
        "verify": "Run its tests",
    }


def _build_plan(writer_count, reader_count, edges):
    """Nodes are numbered, the writers first. They share the requirements between them."""
    count = len(_list_requirements(writer_count + reader_count))
    nodes = [
        _build_node(
            f"n{index}",
            "write" if index < writer_count else "read",
            [f"{letter}{index % count + 1}" for letter in "MV"],
        )
        for index in range(writer_count + reader_count)
    ]
    return {
        "id": "features",
        "nodes": nodes,
        "edges": [{"from": f"n{source}", "to": f"n{target}"} for source, target in edges],
    }


def _build_project(node_count, name, data):
    return {
        name: json.dumps(data, indent=2) + "\n",
        "story.md": f"{_build_story(node_count)}\n{_PROGRESS}",
        "approval.md": "Approved by Ada.\n",
        "graphlint.toml": '[workflow-kit]\nstory = "story.md"\n',
    }


def _build_shuffled_project(node_count, plan, generator):
    generator.shuffle(plan["nodes"])
    return _build_project(node_count, "plan.json", plan)


def generate_chain(node_count, seed):
    """Writers in a row."""
    return _build_shuffled_project(node_count, _build_plan(node_count, 0, pairwise(range(node_count))), Random(seed))


def generate_layers(node_count, seed):
    """Writers that each build on up to three recent ones, and then a row of checks after the last."""
    generator = Random(seed)
    writer_count = node_count - node_count // 10
    edges = [
        (source, target)
        for target in range(1, writer_count - 1)
        for source in generator.sample(range(max(0, target - 20), target), min(target, 3))
    ]
    sources = {source for source, _ in edges}
    edges += [(source, writer_count - 1) for source in range(writer_count - 1) if source not in sources]
    return _build_shuffled_project(
        node_count,
        _build_plan(writer_count, node_count - writer_count, [*edges, *pairwise(range(writer_count - 1, node_count))]),
        generator,
    )


def generate_fan(node_count, seed):
    """Independent writers, one that joins them, and readers side by side after it."""
    generator = Random(seed)
    join = generator.randint(node_count // 3, node_count // 2)
    edges = [*((source, join) for source in range(join)), *((join, target) for target in range(join + 1, node_count))]
    return _build_shuffled_project(node_count, _build_plan(join + 1, node_count - join - 1, edges), generator)


def _hash_text(text):
    return sha256(text.encode()).hexdigest()


def generate_saved_run(node_count, seed):
    """A run of writers in a row, saved about half way."""
    graph = _build_plan(node_count, 0, pairwise(range(node_count)))
    ids = [f"{letter}{number}" for letter in "MV" for number in _list_requirements(node_count)]
    graph["nodes"] += [_build_node(node_id, "read", ids) for node_id in _APPENDED]
    graph["edges"] += [
        {"from": source, "to": target} for source, target in pairwise([f"n{node_count - 1}", *_APPENDED])
    ]
    states = {node["id"]: {"status": "pending", "attempts": 0, "revision": 0} for node in graph["nodes"]}
    result = {"status": "completed", "attempts": 1, "revision": 0, "evaluation": {"passed": True}}
    result |= {"output": {"summary": "Done", "evidence": ["log.md"]}, "evidenceHashes": {"log.md": _hash_text(_LOG)}}
    history = []
    for node_id in list(states)[: Random(seed).randint(node_count * 4 // 10, node_count // 2)]:
        states[node_id] = result
        history += [{"event": "start", "nodeId": node_id}, {"event": "record", "nodeId": node_id, "result": result}]
    state = {
        "graphId": graph["id"],
        "fingerprint": _hash_text(json.dumps(graph, separators=(",", ":"))),
        "nodes": states,
    }
    story = {"path": "story.md", "fingerprint": _hash_text(_build_story(node_count))}
    run = {"version": 1, "runId": f"run-{seed}", "graph": graph, "state": state, "story": story, "history": history}
    return {**_build_project(node_count, ".ai-workflow/runs/features.json", run), "log.md": _LOG}


SHAPES = {"chain": generate_chain, "layers": generate_layers, "fan": generate_fan, "saved-run": generate_saved_run}
