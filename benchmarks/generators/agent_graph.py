"""AgentGraphs: a root, its workers, and an analyst node for every few of them."""

import json
from random import Random

_MODEL = {"provider": "acme", "default": "acme-large"}
_GRANT = {"agent_runtime_coordination_spawn_worker": True}
_BRIEF, _REPORT = "delegates/worker-brief/v1", "analyzes/findings-report/v1"
_BUDGET = {"maxIterations": 1_000_000, "maxTokens": 1_000_000_000}
_SLICE = {"maxIterations": 10, "maxTokens": 10_000}
_IMPORT = "import { type AgentGraph, promptHandle, runGraph } from '@tangle-network/agent-runtime/kernel'\n"
_SUFFIX = f"""  deliverable: {{ describe: 'A report', check: (out) => out.complete === true }},
  budget: {json.dumps(_BUDGET)},
}}
await runGraph(graph, {{ backend, perWorker: {json.dumps(_SLICE)} }})
"""
_FACTORY = f"""export function agent(id: string, tools = {{}}) {{
  return {{ id, profile: {{ name: id, harness: 'cli-base', model: {json.dumps(_MODEL)}, tools }} }}
}}
"""


def _generate_topology(node_count, seed):
    """Return the cap of each worker, and the workers of each analyst."""
    random = Random(seed)
    analysts = [f"analyst-{number}" for number in range(max(1, node_count // random.randint(4, 8)))]
    caps = {f"worker-{number}": random.randint(1, 3) for number in range(max(1, node_count - 1 - len(analysts)))}
    workers = list(caps)
    return caps, {name: random.sample(workers, min(len(workers), random.randint(1, 3))) for name in analysts}


def _build_nodes_and_edges(node_count, seed):
    caps, watched = _generate_topology(node_count, seed)
    agents = [
        {
            "id": id,
            "profile": {"name": id, "harness": "cli-base", "model": _MODEL, "tools": _GRANT if id == "lead" else {}},
        }
        for id in ("lead", *caps, *watched)
    ]
    edges = [
        {"kind": "delegates", "from": "lead", "to": id, "directive": _BRIEF, "maxTraversals": cap}
        for id, cap in caps.items()
    ]
    edges += [
        {"kind": "analyzes", "analyst": id, "over": over, "to": "lead", "directive": _REPORT}
        for id, over in watched.items()
    ]
    return agents, edges


def generate_data(node_count, seed):
    agents, edges = _build_nodes_and_edges(node_count, seed)
    graph = {
        "nodes": agents,
        "edges": edges,
        "deliverable": {"describe": "A report", "checkRef": "complete"},
        "budget": _BUDGET,
        "options": {"analysts": [], "perWorker": _SLICE},
    }
    return {"star.json": json.dumps(graph, indent=2) + "\n"}


def generate_typescript_literals(node_count, seed):
    agents, edges = (
        "".join(f"    {json.dumps(item)},\n" for item in items) for items in _build_nodes_and_edges(node_count, seed)
    )
    for handle in (_BRIEF, _REPORT):
        edges = edges.replace(f'"{handle}"', f"promptHandle('{handle}')")
    lists = f"  nodes: [\n{agents}  ],\n  edges: [\n{edges}  ],\n"
    return {"star.ts": f"{_IMPORT}const graph: AgentGraph = {{\n{lists}{_SUFFIX}"}


def generate_typescript_factories(node_count, seed):
    caps, watched = _generate_topology(node_count, seed)
    text = f"""{_IMPORT}import {{ agent }} from './agents'
const CAPS = {json.dumps(caps, indent=2)}
const WATCHED = {json.dumps(watched, indent=2)}
const brief = promptHandle('{_BRIEF}'), report = promptHandle('{_REPORT}')
const graph: AgentGraph = {{
  nodes: [agent('lead', {json.dumps(_GRANT)}), ...Object.keys({{ ...CAPS, ...WATCHED }}).map((id) => agent(id))],
  edges: [
    ...Object.keys(CAPS).map((to) => (
      {{ kind: 'delegates', from: 'lead', to, directive: brief, maxTraversals: CAPS[to] }})),
    ...Object.entries(WATCHED).map(([analyst, over]) => (
      {{ kind: 'analyzes', analyst, over, to: 'lead', directive: report }})),
  ],
{_SUFFIX}"""
    return {"star.ts": text, "agents.ts": _FACTORY}


SHAPES = {
    "data": generate_data,
    "typescript-literals": generate_typescript_literals,
    "typescript-factories": generate_typescript_factories,
}
