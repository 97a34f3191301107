"""Small seeded graphs of every dialect, for tests of what is written once on the Machine."""

import json
import os
from importlib import import_module
from pathlib import Path
from random import Random

import graphlint
from graphlint.dialects import load_builtin_dialects
from tests.agent_graph.builders import build_star
from tests.atomic.specs import generate_random_spec
from tests.conductor.workflows import dump_yaml, generate_workflow
from tests.graph_plan.plans import format_skill, generate_steps
from tests.langgraph.programs import ProgramGenerator

# Multiplies the seeds of the random tests, for a long run.
SEED_FACTOR = int(os.environ.get("GRAPHLINT_SEED_FACTOR", "1"))


def _generate_benchmark_graph(dialect, random, min_node_count, max_node_count):
    shapes = import_module(f"benchmarks.generators.{dialect}").SHAPES
    return random.choice(list(shapes.values()))(random.randint(min_node_count, max_node_count), random.randrange(1000))


def _generate_atomic_calls(random):
    files = {}
    for name, callees, max_phases in (("main", ["child", "leaf"], 3), ("child", ["leaf"], 2), ("leaf", [], 2)):
        spec = generate_random_spec(random, max_phases, 1)
        # A router phase can neither ask nor report a condition.
        phases = [phase for phase in spec.phases if not any(edge.startswith(f"{phase} ") for edge in spec.flow)]
        if callees and phases:
            spec = spec._replace(
                launches={random.choice(phases): random.sample(callees, random.randint(1, len(callees)))}
            )
        files[f"{name}.yaml"] = spec.to_text(name)
    return files


def _generate_conductor_calls(random):
    caller, callee = (generate_workflow(random.randrange(10**9)) for _ in range(2))
    callee["workflow"] |= {"name": "child", "input": {"deep": {"type": "boolean", "required": False, "default": True}}}
    callee["workflow"]["limits"]["max_iterations"] = random.randint(1, 4)
    caller["workflow"] |= {"name": "main", "limits": {"max_iterations": random.randint(3, 6)}}
    call = {"type": "workflow", "workflow": "./child.yaml"}
    stage = {"name": "launch", "routes": caller["agents"][0]["routes"][-1:] or [{"to": "$end"}]}
    stage["routes"] = [{"to": stage["routes"][0]["to"]}]
    caller["agents"][0]["routes"] = [{"to": "launch", "when": "{{ output.ok }}"}, *caller["agents"][0]["routes"]]
    if random.random() < 0.5:
        caller["agents"].append(stage | call)
    else:
        loop = {"type": "for_each", "source": "s0.output.jobs", "as": "job", "agent": {"name": "item", **call}}
        caller["for_each"].append(stage | loop)
    return {"main.yaml": dump_yaml(caller), "child.yaml": dump_yaml(callee)}


def _generate_langgraph(random, has_subgraph):
    generator = ProgramGenerator(random.randrange(10**9))
    if has_subgraph:
        generator.add_graph("child", random.randint(1, 3), has_subgraph=False)
    generator.add_graph("main", random.randint(2, 5), has_subgraph)
    text = "\n".join(generator.lines)
    if random.random() < 0.3:
        text = text.replace("main_builder.compile()", "main_builder.compile(interrupt_before=['m1'])")
    inputs = {"first": 0, "second": 0, "left": 3, "limit": 2}
    return {"graph.py": f"{text}\nmain.invoke({inputs}, {{'recursion_limit': {random.randint(4, 9)}}})\n"}


def _generate_agent_star(random):
    caps = {f"w{index}": random.randint(1, 2 - index) for index in range(random.randint(1, 2))}
    watched = {"analyst": ["w0"]} if len(caps) == 1 and random.random() < 0.5 else None
    data = build_star(caps, watched, maxTurns=1, maxLiveWorkers=1, perWorker={"maxIterations": 10, "maxTokens": 100})
    return {"graph.json": json.dumps(data)}


def _generate_agent_flow(random):
    node_ids = [f"n{index}" for index in range(random.randint(2, 4))]
    data = build_star(dict.fromkeys(node_ids, 1))
    data |= {"nodes": data["nodes"][1:], "entry": [{"node": node_ids[0], "task": "Start"}], "edges": []}
    for index, source in enumerate(node_ids[:-1]):
        route = {"kind": "routes", "from": source, "directive": "a/v1"}
        if random.random() < 0.6:
            condition = {"when": {"pointer": "/ok", "equals": True}, "maxTraversals": random.randint(1, 2)}
            data["edges"].append(route | condition | {"to": random.choice(node_ids)})
        data["edges"].append(route | {"to": node_ids[index + 1]})
    return {"graph.json": json.dumps(data)}


# By family. Its name starts with that of its dialect.
GENERATORS = {
    "atomic": lambda random: {"graph.yaml": generate_random_spec(random, 5, 2).to_text()},
    "atomic calls": _generate_atomic_calls,
    "conductor": lambda random: {"graph.yaml": dump_yaml(generate_workflow(random.randrange(10**9)))},
    "conductor calls": _generate_conductor_calls,
    "langgraph": lambda random: _generate_langgraph(random, has_subgraph=False),
    "langgraph calls": lambda random: _generate_langgraph(random, has_subgraph=True),
    "agent-graph star": _generate_agent_star,
    "agent-graph flow": _generate_agent_flow,
    "graph-plan": lambda random: {"plan/SKILL.md": format_skill(generate_steps(random, 4))},
    "open-design": lambda random: _generate_benchmark_graph("open_design", random, 2, 4),
    "workflow-kit": lambda random: _generate_benchmark_graph("workflow_kit", random, 2, 2),
}
assert {family.split()[0] for family in GENERATORS} == {dialect.name for dialect in load_builtin_dialects()}


def load_random_workflow(family, seed, directory):
    """Return a workflow written under `directory`, or None if the runs of this seed's graphs are not all known."""
    root = Path(directory, f"{family}-{seed}")
    for name, text in GENERATORS[family](Random(f"{family} {seed}")).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
    workflows = graphlint.find_workflows(root, **({"list_length": 2} if family.startswith("conductor") else {}))
    if not workflows or not all(workflow.runnable for workflow in workflows):
        return None
    if not family.endswith("calls"):
        return workflows[0]
    # A call whose steps a policy does not name is assumed to return.
    if not all(workflow.prove().outcomes for workflow in workflows):
        return None
    return next(
        (workflow for workflow in workflows if workflow.name == "main" and workflow.program.called_graphs), None
    )
