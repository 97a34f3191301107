"""Graphs of under 60 nodes, with probabilities and costs that are extreme for `estimate`."""

import json
from random import Random

from . import agent_graph, conductor, langgraph
from .atomic import generate_graph_text, generate_nested_loops, generate_overlapping_loops, generate_sequential_loops

_LOOP_COUNT = 27
_DEFAULT_COSTS = '[costs]\n"*" = { usd = 0.05, tokens = 1200, seconds = 10 }\n'


def _format_distinct_costs(nodes, seed):
    random = Random(seed)
    lines = ["[costs]"]
    for node in nodes:
        usd, tokens, seconds = random.random(), random.randrange(9000), 60 * random.random()
        lines.append(f"{node} = {{ usd = {usd:.4f}, tokens = {tokens}, seconds = {seconds:.1f} }}")
    return "\n".join([*lines, ""])


def _build_loops(generate_loops, loop_count, rounds, probability, has_distinct_costs=False):
    def generate_files(seed):
        loops, phase_count = generate_loops(loop_count, seed), 2 * loop_count
        phases = [*(f"p{index}" for index in range(phase_count)), "__handoff"]
        costs = _format_distinct_costs(phases, seed) if has_distinct_costs else _DEFAULT_COSTS
        probabilities = "".join(f'"p{source}:redo0" = {probability}\n' for source in dict(loops))
        return {
            "graph.yaml": generate_graph_text("graph", phase_count, loops, rounds),
            "graphlint.toml": f"{costs}[probabilities]\n{probabilities}",
        }

    return generate_files


def _format_caller(name, callees):
    """Return a graph of two phases, each of which launches one of `callees`."""
    text = generate_graph_text(name, 2, []).replace("flow:\n", "flow: [p0 --> p1]\n").replace("constraints:\n", "")
    launch = f"template: router, template_args: {{paths: [{', '.join(callees)}]}}"
    phases = (
        f"  - {{id: p0, type: main, dependsOn: [], {launch}}}\n  - {{id: p1, type: main, dependsOn: [p0], {launch}}}\n"
    )
    return text.partition("\nphases:\n")[0] + f"\nphases:\n{phases}"


def _generate_diamonds(seed):
    """Two graphs on each level, either of which can launch either graph of the next. The last two have a loop."""
    depth = 13
    names = [[f"left-{level}", f"right-{level}"] for level in range(depth)]
    files = {"graph.yaml": _format_caller("graph", names[0]), "graphlint.toml": _DEFAULT_COSTS}
    for level, level_names in enumerate(names[:-1]):
        files |= {f"{name}.yaml": _format_caller(name, names[level + 1]) for name in level_names}
    leaves = {name: generate_graph_text(name, 2, [(1, 0)], rounds) for rounds, name in enumerate(names[-1], 1)}
    return files | {f"{name}.yaml": text for name, text in leaves.items()}


def _generate_atomic_recursion(seed):
    files = {"graph.yaml": _format_caller("graph", ["graph", "leaf"]), "graphlint.toml": _DEFAULT_COSTS}
    return files | {"leaf.yaml": generate_graph_text("leaf", 2, [(1, 0)])}


def _generate_conductor_recursion(seed):
    """A workflow that calls itself up to 5 times in a run, to the runtime's depth limit."""
    routes = [{"to": "again", "when": "{{ output.more }}"}, {"to": "$end"}]
    agents = [
        {"name": "work", "prompt": "Go.", "output": {"more": {"type": "boolean"}}, "routes": routes},
        {"name": "again", "type": "workflow", "workflow": "graph.yaml", "routes": [{"to": "work"}]},
    ]
    workflow = {"name": "graph", "entry_point": "work", "limits": {"max_iterations": 11}}
    return {"graph.yaml": json.dumps({"workflow": workflow, "agents": agents}), "graphlint.toml": _DEFAULT_COSTS}


def _add_costs(generate, node_count):
    def generate_files(seed):
        files = generate(node_count, seed)
        return files | {"graphlint.toml": files.get("graphlint.toml", "") + _DEFAULT_COSTS}

    return generate_files


# The first file of each is the graph to estimate.
ESTIMATE_CASES = {
    "loops in a row, distinct costs": _build_loops(generate_sequential_loops, _LOOP_COUNT, 2, 0.3, True),
    "nested loops, distinct costs": _build_loops(generate_nested_loops, _LOOP_COUNT, 2, 0.3, True),
    "6 overlapping loops, distinct costs": _build_loops(generate_overlapping_loops, 6, 2, 0.3, True),
    "loops in a row, 1,000,000 rounds": _build_loops(generate_sequential_loops, _LOOP_COUNT, 10**6, 0.3),
    "nested loops, 1,000,000 rounds": _build_loops(generate_nested_loops, _LOOP_COUNT, 10**6, 0.9),
    "loops in a row, 100 rounds at 0.99, distinct costs": _build_loops(
        generate_sequential_loops, _LOOP_COUNT, 100, 0.99, True
    ),
    "one loop, 1,000,000 rounds at 0.999999": _build_loops(generate_sequential_loops, 1, 10**6, 0.999999),
    "diamond-shaped calls, 13 deep": _generate_diamonds,
    "unlimited recursion": _generate_atomic_recursion,
    "Conductor recursion": _generate_conductor_recursion,
    "Conductor gated loops": _add_costs(conductor.SHAPES["gated-loops"], 55),
    "LangGraph bounded loops": _add_costs(langgraph.SHAPES["bounded-loops"], 55),
    "AgentGraph of 4 nodes": _add_costs(agent_graph.generate_data, 4),
}
