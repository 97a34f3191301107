"""Healthy LangGraph programs."""

from random import Random

_HEADER = """\
import operator
from typing import Annotated, TypedDict
from langgraph.graph import END, START, StateGraph
from models import model
"""
_NODES_PER_MODULE = 4


def _format_program(keys: list[str], definitions: list[str], calls: list[str], limit: int) -> str:
    fields = ["text: str", "notes: Annotated[list, operator.add]", *keys]
    lines = [_HEADER, "class State(TypedDict):", *(f"    {field}" for field in fields), "", *definitions]
    lines += ["builder = StateGraph(State)", *(f"builder.{call}" for call in calls)]
    return "\n".join([*lines, f"graph = builder.compile().with_config(recursion_limit={limit})\n"])


def _format_node(name: str, update: str) -> str:
    return f"def {name}(state):\n    reply = model.invoke(state['text'])\n    return {update}\n"


def _list_chain_calls(names: list[str]) -> list[str]:
    edges = zip(["START", *map(repr, names)], [*map(repr, names), "END"], strict=True)
    return [*(f"add_node({name})" for name in names), *(f"add_edge({source}, {target})" for source, target in edges)]


def _generate_bounded_loops(nodes: int, seed: int) -> dict[str, str]:
    random, keys, definitions = Random(seed), list[str](), list[str]()
    calls = ["add_edge(START, 'write_0')"]
    loop_count = max(nodes // 2, 1)
    for index in range(loop_count):
        write, review, counter = f"write_{index}", f"review_{index}", f"attempts_{index}"
        next_node = f"'write_{index + 1}'" if index + 1 < loop_count else "END"
        keys.append(f"{counter}: int")
        definitions += [
            _format_node(write, f"{{'text': reply.text, '{counter}': state.get('{counter}', 0) + 1}}"),
            _format_node(review, "{'notes': [reply.text]}"),
            f"def route_{index}(state):\n"
            f"    return 'again' if state['{counter}'] < {random.randint(2, 4)} and model.invoke('?') else 'done'\n",
        ]
        calls += [
            f"add_sequence([{write}, {review}])",
            f"add_conditional_edges('{review}', route_{index}, {{'again': '{write}', 'done': {next_node}}})",
        ]
    return {"graph.py": _format_program(keys, definitions, calls, 4 * nodes + 1)}


def _generate_parallel_stages(nodes: int, seed: int) -> dict[str, str]:
    random, definitions = Random(seed), [_format_node("join_0", "{'text': reply.text}")]
    calls, join = ["add_node(join_0)", "add_edge(START, 'join_0')"], "join_0"
    while len(definitions) < nodes:
        branches = [f"branch_{len(definitions) + offset}" for offset in range(random.randint(2, 5))]
        next_join = f"join_{len(definitions)}"
        definitions += [_format_node(name, "{'notes': [reply.text]}") for name in branches]
        definitions.append(_format_node(next_join, "{'text': reply.text}"))
        calls += [f"add_node({name})" for name in (*branches, next_join)]
        calls += [*(f"add_edge({join!r}, {name!r})" for name in branches), f"add_edge({branches!r}, {next_join!r})"]
        join = next_join
    return {"graph.py": _format_program([], definitions, calls, nodes + 1)}


def _generate_modules(nodes: int, seed: int) -> dict[str, str]:
    names = [f"step_{seed}_{index}" for index in range(nodes)]
    modules, imports = {}, []
    for start in range(0, nodes, _NODES_PER_MODULE):
        group = names[start : start + _NODES_PER_MODULE]
        definitions = (_format_node(name, "{'text': reply.text}") for name in group)
        modules[f"steps/part_{start}.py"] = "\n".join(["from models import model\n", *definitions])
        imports.append(f"from steps.part_{start} import {', '.join(group)}")
    return {"graph.py": _format_program([], imports, _list_chain_calls(names), nodes + 1), **modules}


SHAPES = {
    "bounded-loops": _generate_bounded_loops,
    "parallel-stages": _generate_parallel_stages,
    "modules": _generate_modules,
}
