"""Small graphs with very many states or moves: wide routers, dense back edges, many flags and many gates."""

import json
from random import Random

from .atomic import generate_graph_text


def _generate_atomic_back_edges(node_count, seed):
    random = Random(seed)
    loops = [(source, target) for source in range(4, node_count) for target in random.sample(range(source), 4)]
    return {"graph.yaml": generate_graph_text("dense", node_count, loops)}


def _generate_atomic_router(node_count, seed):
    loops = [(node_count - 1, target) for target in range(node_count - 1)]
    return {"graph.yaml": generate_graph_text("router", node_count, loops)}


def _generate_atomic_gates(node_count, seed):
    loops = [(source, source - 1) for source in range(1, node_count)]
    return {"graph.yaml": generate_graph_text("gates", node_count, loops, asking=range(node_count))}


def _build_conductor_files(agents):
    workflow = {"name": "stress", "entry_point": agents[0]["name"], "limits": {"max_iterations": 500}}
    return {"workflow.yaml": json.dumps({"workflow": workflow, "agents": agents}, indent=1)}


def _build_agent(name, flag_count, conditions, default_target):
    """`conditions` maps each target to the expression that selects it."""
    routes = [{"to": target, "when": f"{{{{ {condition} }}}}"} for target, condition in conditions.items()]
    output = {f"flag{index}": {"type": "boolean"} for index in range(flag_count)}
    return {"name": name, "prompt": "Work.", "output": output, "routes": [*routes, {"to": default_target}]}


def _generate_conductor_flags(node_count, seed):
    """One router with a flag for each worker, which runs at most once."""
    workers = [f"n{index}" for index in range(node_count - 1)]
    conditions = {name: f"output.flag{index} and '{name}' not in context.history" for index, name in enumerate(workers)}
    router = _build_agent("router", len(workers), conditions, "$end")
    return _build_conductor_files([router, *(_build_agent(name, 1, {}, "router") for name in workers)])


def _generate_conductor_back_edges(node_count, seed):
    random, names = Random(seed), [*(f"n{index}" for index in range(node_count)), "$end"]
    agents = []
    for index in range(node_count):
        targets = random.sample(names[:index], min(index, 3))
        conditions = {
            target: f"output.flag{flag} and context.history.count('{target}') < 3"
            for flag, target in enumerate(targets)
        }
        agents.append(_build_agent(names[index], 3, conditions, names[index + 1]))
    return _build_conductor_files(agents)


def _generate_conductor_gates(node_count, seed):
    random, names = Random(seed), [*(f"n{index}" for index in range(node_count)), "$end"]
    gates = []
    for index in range(node_count):
        targets = [names[index + 1], *random.sample(names[:index], min(index, 4))]
        options = [{"label": target, "value": target, "route": target} for target in targets]
        gates.append({"name": names[index], "type": "human_gate", "prompt": "Where next?", "options": options})
    return _build_conductor_files(gates)


STRESS_SHAPES = {
    "atomic": {
        "dense-back-edges": _generate_atomic_back_edges,
        "wide-router": _generate_atomic_router,
        "many-gates": _generate_atomic_gates,
    },
    "conductor": {
        "many-flags": _generate_conductor_flags,
        "dense-back-edges": _generate_conductor_back_edges,
        "many-gates": _generate_conductor_gates,
    },
}
