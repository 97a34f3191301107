"""Small AgentGraphs in the data form."""

import json
from copy import deepcopy

import graphlint

_PROFILE = {"harness": "cli-base", "model": {"provider": "acme", "default": "m"}}


def build_star(caps, watched=None, lenses=None, resumes=(), budget=None, **options):
    """`caps` is by worker. `watched` and `lenses` map analyst nodes and lenses to their workers."""
    watched, lenses = watched or {}, lenses or {}
    nodes = [{"id": id, "profile": {"name": id, **deepcopy(_PROFILE)}} for id in ("lead", *caps, *watched)]
    nodes[0]["profile"]["tools"] = {"agent_runtime_coordination_spawn_worker": True}
    edges = [
        {
            "kind": "delegates",
            "from": "lead",
            "to": id,
            "maxTraversals": cap,
            "continuity": "resume" if id in resumes else "fresh",
        }
        for id, cap in caps.items()
    ]
    edges += [
        {"kind": "analyzes", "analyst": id, "over": over, "to": "lead"} for id, over in (watched | lenses).items()
    ]
    return {
        "nodes": nodes,
        "edges": [{**edge, "directive": "a/v1"} for edge in edges],
        "deliverable": {"describe": "A patch", "checkRef": "passes"},
        "budget": {"maxIterations": 40, "maxTokens": 400, **(budget or {})},
        "options": options,
    }


def load_data(directory, data):
    path = directory / "graph.json"
    path.write_text(json.dumps(data))
    return graphlint.load(path)
