"""Graphs of few nodes that are extreme in one respect: states, edges, call depth, prompt length or findings."""

import json
from functools import partial
from itertools import batched, combinations, pairwise
from random import Random

from . import agent_graph, atomic, conductor, graph_plan, langgraph, open_design, workflow_kit
from .stress import STRESS_SHAPES

_PROMPT_CHARACTERS = 1_000_000
_FINDING_COUNT = 3000
_SENTENCE = "Read the notes of the last review and then write the next section of the report. "


def _build_huge_prompt(generate, prompt):
    """Return `generate` with a megabyte of prose inserted before the first occurrence of `prompt`."""

    def generate_files(node_count, seed):
        files = generate(node_count, seed)
        name = next(name for name, text in files.items() if prompt in text)
        prose = _SENTENCE * (_PROMPT_CHARACTERS // len(_SENTENCE))
        return files | {name: files[name].replace(prompt, prose + prompt, 1)}

    return generate_files


def _build_many_findings(generate, line_prefix, format_line):
    """Return `generate` with lines inserted before each line that starts with `line_prefix`, for a finding each."""

    def generate_files(node_count, seed):
        files = generate(node_count, seed)
        name, separator = next(iter(files)), f"\n{line_prefix}"
        lines_per_occurrence = _FINDING_COUNT // files[name].count(separator)
        lines = "".join(f"\n{format_line(index)}" for index in range(lines_per_occurrence))
        return files | {name: files[name].replace(separator, lines + separator)}

    return generate_files


def _edit_json(generate, edit):
    """Return `generate` with `edit` applied to the data of its first file."""

    def generate_files(node_count, seed):
        files = generate(node_count, seed)
        name = next(iter(files))
        edit(data := json.loads(files[name]))
        return files | {name: json.dumps(data, indent=2)}

    return generate_files


def _add_followed_by_policy(generate):
    """Return `generate` with a policy that only a run which ends at the step limit can violate."""

    def generate_files(node_count, seed):
        files = generate(node_count, seed)
        lines = ["[[policies]]", 'name = "finishes"', f'paths = ["{next(iter(files))}"]', 'event = "n0"']
        return files | {"graphlint.toml": "\n".join([*lines, f'followed-by = ["n{node_count - 1}"]\n'])}

    return generate_files


def _generate_atomic_call_tree(node_count, seed):
    """Graphs of two phases, each of which launches the next graph."""
    depth, files = node_count // 2, {}
    for level in range(depth):
        text = atomic.generate_graph_text(f"level-{level:02}", 2, [])
        text = text.replace("flow:\n", "flow: [p0 --> p1]\n").replace("constraints:\n", "")
        if level + 1 < depth:
            launch = f"template: router, template_args: {{paths: [level-{level + 1:02}]}}"
            text = text.partition("\nphases:\n")[0] + "\nphases:\n"
            text += f"  - {{id: p0, type: main, dependsOn: [], {launch}}}\n"
            text += f"  - {{id: p1, type: main, dependsOn: [p0], {launch}}}\n"
        files[f"level-{level:02}.yaml"] = text
    return files


def _format_conductor_workflow(name, agents, **sections):
    workflow = {"name": name, "entry_point": agents[0]["name"], "limits": {"max_iterations": 500}}
    return json.dumps({"workflow": workflow, "agents": agents, **sections}, indent=1)


def _generate_conductor_call_tree(node_count, seed):
    """Workflows whose steps each launch the next workflow, to the runtime's depth limit."""
    depth, files = 10, {}
    names = [f"n{index}" for index in range(node_count // depth)]
    for level in range(depth):
        action = {"type": "workflow", "workflow": f"level-{level + 1}.yaml"} if level + 1 < depth else {"prompt": "Go."}
        routes = zip(names, [*names[1:], "$end"], strict=True)
        agents = [{"name": name, **action, "routes": [{"to": target}]} for name, target in routes]
        files[f"level-{level}.yaml"] = _format_conductor_workflow(f"level-{level}", agents)
    return files


def _generate_conductor_router(node_count, seed):
    """One router that picks any worker, any number of times."""
    workers = [f"n{index}" for index in range(node_count - 1)]
    routes = [{"to": name, "when": f"{{{{ output.next == '{name}' }}}}"} for name in workers]
    output = {"next": {"type": "string"}}
    agents = [{"name": "router", "prompt": "Pick.", "output": output, "routes": [*routes, {"to": "$end"}]}]
    agents += [{"name": name, "prompt": "Work.", "routes": [{"to": "router"}]} for name in workers]
    return {"workflow.yaml": _format_conductor_workflow("router", agents)}


def _build_conductor_agent(name, routes, default_target, prompt="Go."):
    """`routes` has the target and the condition of each route before the default one."""
    output = {"ok": {"type": "boolean"}, "score": {"type": "number"}, "jobs": {"type": "array"}}
    conditional_routes = [{"to": target, "when": f"{{{{ {condition} }}}}"} for target, condition in routes]
    return {"name": name, "prompt": prompt, "output": output, "routes": [*conditional_routes, {"to": default_target}]}


def _list_conductor_names(node_count):
    return [*(f"n{index}" for index in range(node_count)), "$end"]


def _generate_conductor_wide_conditions(node_count, seed):
    """Each step has a back edge whose condition reads eight flags of earlier steps."""
    random, names, agents = Random(seed), _list_conductor_names(node_count), []
    for index in range(node_count):
        target, *sources = random.choices(names[: index + 1], k=9)
        terms = (f"({left}.output.ok and {right}.output.ok)" for left, right in batched(sources, 2, strict=True))
        agents.append(_build_conductor_agent(names[index], [(target, " or ".join(terms))], names[index + 1]))
    return {"workflow.yaml": _format_conductor_workflow("conditions", agents)}


def _generate_conductor_unguarded_reads(node_count, seed):
    """Each prompt reads the eight steps before it, any of which a run can skip."""
    random, names, agents = Random(seed), _list_conductor_names(node_count), []
    for index, name in enumerate(names[:-1]):
        routes = [
            (random.choice(names[: index + 1]), f"output.ok and context.history.count('{name}') < 3"),
            (names[min(index + 2, node_count - 1)], "output.score > 2"),
        ]
        prompt = "".join(f"{{{{ {source}.output.score }}}}" for source in names[max(index - 8, 0) : index])
        agents.append(_build_conductor_agent(name, routes, names[index + 1], prompt or "Go."))
    return {"workflow.yaml": _format_conductor_workflow("reads", agents)}


def _generate_conductor_for_each_groups(node_count, seed):
    """Each step has a bounded back edge, and otherwise passes its jobs to a for-each group."""
    random, names, agents, groups = Random(seed), _list_conductor_names(node_count // 2), [], []
    for index, name in enumerate(names[:-1]):
        condition = f"output.jobs | length > 40 and context.history.count('{name}') < 2"
        agents.append(_build_conductor_agent(name, [(random.choice(names[: index + 1]), condition)], f"each{index}"))
        group = {"name": f"each{index}", "type": "for_each", "source": f"{name}.output.jobs", "as": "job"}
        worker = {"name": f"worker{index}", "prompt": "{{ job }}"}
        groups.append(group | {"agent": worker, "routes": [{"to": names[index + 1]}]})
    return {"workflow.yaml": _format_conductor_workflow("groups", agents, for_each=groups)}


def _format_langgraph_header(keys):
    lines = ["from typing import TypedDict", "from langgraph.graph import END, START, StateGraph"]
    lines += ["from langgraph.types import interrupt", "from models import model", "class State(TypedDict):"]
    return [*lines, *(f"    {key}" for key in ["text: str", *keys]), "builder = StateGraph(State)"]


def _format_langgraph_program(keys, bodies, routers, helpers=()):
    """`bodies` has the statement of each node. `routers` has the expression and the targets of each node's router."""
    lines = [*_format_langgraph_header(keys), *helpers, "builder.add_edge(START, 'n0')"]
    for index, (body, (expression, targets)) in enumerate(zip(bodies, routers, strict=True)):
        lines += [f"def n{index}(state):\n    {body}", f"def route{index}(state):\n    return {expression}"]
        lines += [f"builder.add_node(n{index})", f"builder.add_conditional_edges('n{index}', route{index}, {targets})"]
    lines.append("graph = builder.compile(checkpointer=True).with_config(recursion_limit=1000)\n")
    return {"graph.py": "\n".join(lines)}


def _list_langgraph_targets(node_count, seed):
    """Return the next node and up to 3 earlier ones, for each node."""
    random, names = Random(seed), [*(f"n{index}" for index in range(node_count)), "__end__"]
    return [[names[index + 1], *random.sample(names[:index], min(index, 3))] for index in range(node_count)]


def _generate_langgraph_router(node_count, seed):
    workers = [f"n{index}" for index in range(1, node_count)]
    routers = [("model.invoke('?')", ["__end__", *workers])] + [("'n0'", ["n0"])] * len(workers)
    return _format_langgraph_program([], ["return {}"] * node_count, routers)


def _generate_langgraph_flags(node_count, seed):
    """One router with a flag for each worker, which runs at most once."""
    indices = range(1, node_count)
    branches = "".join(f"'n{index}' if not state.get('done{index}') and model.invoke('?') else " for index in indices)
    routers = [(f"{branches}END", ["__end__", *(f"n{index}" for index in indices)])] + [("'n0'", ["n0"])] * len(indices)
    bodies = ["return {}", *(f"return {{'done{index}': True}}" for index in indices)]
    return _format_langgraph_program([f"done{index}: bool" for index in indices], bodies, routers)


def _generate_langgraph_back_edges(node_count, seed):
    indices, routers = range(node_count), []
    for index, targets in enumerate(_list_langgraph_targets(node_count, seed)):
        branches = (f"'{target}' if state['count{index}'] < 3 and model.invoke('?') else " for target in targets[1:])
        routers.append((f"{''.join(branches)}'{targets[0]}'", targets))
    bodies = [f"return {{'count{index}': state.get('count{index}', 0) + 1}}" for index in indices]
    return _format_langgraph_program([f"count{index}: int" for index in indices], bodies, routers)


def _generate_langgraph_gates(node_count, seed):
    routers = [("state['text']", targets) for targets in _list_langgraph_targets(node_count, seed)]
    return _format_langgraph_program([], ["return {'text': interrupt('Where next?')}"] * node_count, routers)


def _generate_langgraph_parallel_loops(branch_count, node_count, seed):
    """Parallel branches that each repeat a node up to 3 or 4 times, and then join. `node_count` is not used."""
    indices = range(branch_count)
    lines = _format_langgraph_header(f"count{index}: int" for index in indices)
    for index in indices:
        count, work, finish = f"count{index}", f"work{index}", f"finish{index}"
        lines += [
            f"def {work}(state):\n    return {{'{count}': state.get('{count}', 0) + 1}}",
            f"def route{index}(state):",
            f"    return '{work}' if state['{count}'] < {3 + seed % 2} and model.invoke('?') else '{finish}'",
            f"builder.add_node({work})\nbuilder.add_node('{finish}', lambda state: {{}})",
            f"builder.add_edge(START, '{work}')",
            f"builder.add_conditional_edges('{work}', route{index}, {[work, finish]})",
        ]
    lines.append("builder.add_node('join', lambda state: {})")
    lines += [f"builder.add_edge({[f'finish{index}' for index in indices]}, 'join')", "graph = builder.compile()\n"]
    return {"graph.py": "\n".join(lines)}


def _generate_langgraph_helper_tree(node_count, seed):
    """Each node and each router calls a chain of 24 helpers, each of which has three calls of the one before."""
    helpers = ["def helper0(state, flag):\n    return model.invoke(state['text']) if flag else state['count'] < 3"]
    for level in range(1, 25):
        callee = f"helper{level - 1}"
        helpers += [
            f"def helper{level}(state, flag):",
            f"    if {callee}(state, flag):\n        return {callee}(state, not flag)",
            f"    return {callee}(state, {level})",
        ]
    names = [*(f"n{index}" for index in range(node_count)), "__end__"]
    routers = [(f"'{name}' if helper24(state, 0) else '{target}'", [name, target]) for name, target in pairwise(names)]
    bodies = ["return {'text': helper24(state, 1), 'count': state['count'] + 1}"] * node_count
    return _format_langgraph_program(["count: int"], bodies, routers, helpers)


def _connect_all_kit_nodes(plan):
    pairs = combinations(range(len(plan["nodes"])), 2)
    plan["edges"] = [{"from": f"n{source}", "to": f"n{target}"} for source, target in pairs]


def _add_unknown_requirements(plan):
    for node in plan["nodes"]:
        node["covers"] += [f"M{1000 + index}" for index in range(_FINDING_COUNT // len(plan["nodes"]))]


def _connect_all_steps(plan):
    for index, step in enumerate(plan["steps"]):
        step["depends_on"] = [earlier["id"] for earlier in plan["steps"][:index]]


def _parallelize_steps(kind, plan):
    for step in plan["steps"][1:]:
        step |= {"depends_on": [plan["steps"][0]["id"]], "kind": kind}


def _add_unknown_dependencies(plan):
    for step in plan["steps"]:
        step["depends_on"] += [f"missing-{index}" for index in range(_FINDING_COUNT // len(plan["steps"]))]


def _add_stage_gates(manifest):
    manifest["od"]["genui"]["surfaces"] = [
        {"id": f"ask-{stage['id']}", "kind": "confirmation", "persist": "run", "trigger": {"stageId": stage["id"]}}
        for stage in manifest["od"]["pipeline"]["stages"]
    ]


def _add_description(manifest):
    manifest["description"] = "PROMPT"


def _add_unknown_atoms(manifest):
    stages = manifest["od"]["pipeline"]["stages"]
    for stage in stages:
        stage["atoms"] = [*stage["atoms"], *(f"missing-{index}" for index in range(_FINDING_COUNT // len(stages)))]


def _analyze_all_workers(graph):
    workers = [edge["to"] for edge in graph["edges"] if edge["kind"] == "delegates"]
    for edge in graph["edges"]:
        if edge["kind"] == "analyzes":
            edge["over"] = workers


def _raise_caps(graph):
    for edge in graph["edges"]:
        edge["maxTraversals"] = 1000


def _add_unknown_workers(graph):
    graph["edges"][-1]["over"] += [f"missing-{index}" for index in range(_FINDING_COUNT)]


_EXTREME_SHAPES = {
    "atomic": {
        "deep-call-tree": _generate_atomic_call_tree,
        "huge-prompt": _build_huge_prompt(atomic.SHAPES["row"], "Do part 1 "),
        "many-findings": _build_many_findings(atomic.SHAPES["row"], "    operations:", "    unknown{}: 1".format),
    },
    "workflow-kit": {
        "wide-fan": workflow_kit.generate_fan,
        "dense-edges": _edit_json(workflow_kit.generate_chain, _connect_all_kit_nodes),
        "huge-prompt": _build_huge_prompt(workflow_kit.generate_chain, "Do n"),
        "many-findings": _edit_json(workflow_kit.generate_chain, _add_unknown_requirements),
    },
    "graph-plan": {
        "wide-fan": _edit_json(graph_plan.generate_plan, partial(_parallelize_steps, "task")),
        "dense-edges": _edit_json(graph_plan.generate_plan, _connect_all_steps),
        "many-gates": _edit_json(graph_plan.generate_plan, partial(_parallelize_steps, "gate")),
        "huge-prompt": _build_huge_prompt(graph_plan.generate_skill, "Do part 1 "),
        "many-findings": _edit_json(graph_plan.generate_plan, _add_unknown_dependencies),
    },
    "open-design": {
        "many-gates": _edit_json(open_design.generate_loops, _add_stage_gates),
        "huge-prompt": _build_huge_prompt(_edit_json(open_design.generate_mixed, _add_description), "PROMPT"),
        "many-findings": _edit_json(open_design.generate_mixed, _add_unknown_atoms),
    },
    "agent-graph": {
        "dense-edges": _edit_json(agent_graph.generate_data, _analyze_all_workers),
        "high-caps": _edit_json(agent_graph.generate_data, _raise_caps),
        "huge-prompt": _build_huge_prompt(agent_graph.generate_typescript_literals, "A report"),
        "many-findings": _edit_json(agent_graph.generate_data, _add_unknown_workers),
    },
    "conductor": {
        "wide-router": _generate_conductor_router,
        "deep-call-tree": _generate_conductor_call_tree,
        "followed-by": _add_followed_by_policy(STRESS_SHAPES["conductor"]["dense-back-edges"]),
        "wide-conditions": _generate_conductor_wide_conditions,
        "unguarded-reads": _generate_conductor_unguarded_reads,
        "for-each-groups": _generate_conductor_for_each_groups,
        "huge-prompt": _build_huge_prompt(conductor.SHAPES["pipelines"], "Draft it."),
        "many-findings": _build_many_findings(conductor.SHAPES["pipelines"], "    routes:", "    unknown{}: 1".format),
    },
    "langgraph": {
        "wide-router": _generate_langgraph_router,
        "many-flags": _generate_langgraph_flags,
        "dense-back-edges": _generate_langgraph_back_edges,
        "many-gates": _generate_langgraph_gates,
        "followed-by": _add_followed_by_policy(_generate_langgraph_back_edges),
        "10-parallel-loops": partial(_generate_langgraph_parallel_loops, 10),
        "12-parallel-loops": partial(_generate_langgraph_parallel_loops, 12),
        "helper-tree": _generate_langgraph_helper_tree,
        "huge-prompt": _build_huge_prompt(langgraph.SHAPES["bounded-loops"], "?"),
        "many-findings": _build_many_findings(
            langgraph.SHAPES["bounded-loops"],
            "builder.add_edge(START",
            "builder.add_edge('write_0', 'missing{}')".format,
        ),
    },
}


def get_extreme_generators(dialect):
    return STRESS_SHAPES.get(dialect, {}) | _EXTREME_SHAPES[dialect]
