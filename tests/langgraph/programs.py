"""Random LangGraph programs, and running them on the real library.

Every decision comes from `scripted.choose(node, options)`, which graphlint reads as third-party code.
"""

import sys
import types
from random import Random
from typing import NamedTuple
from unittest.mock import patch

from langgraph.config import get_config
from langgraph.errors import GraphRecursionError, InvalidUpdateError

HEADER = """\
import operator
from typing import Annotated, TypedDict
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send
from scripted import choose

class State(TypedDict, total=False):
    first: int
    second: int
    left: int
    total: Annotated[int, operator.add]
    limit: int
    flag: str
"""
INPUT = {"first": 0, "second": 0, "left": 3, "limit": 2}
UPDATES = (
    *["{}"] * 4,
    *["{'first': state['first'] + 1}", "{'total': 1}"] * 2,
    "{'second': state.get('second', 0) + 2}",
    "{'left': state['left'] - 1}",
    "{'first': 0}",
    "{'total': state['total'] + 1}",
    "{'flag': 'stop' if state['first'] >= 2 else 'go', 'first': state['first'] + 1}",
    "{'flag': 'stop'}",
    "{**state, 'second': state['second'] + 1}",
)
GUARDS = (
    "state['first'] >= {number}",
    "state['first'] > state['limit']",
    "state['first'] == {number}",
    "not state.get('second', 0) < {number}",
    "state['left'] <= 0",
    "state['total'] >= {number}",
    "state['total'] > {number} or state['second'] > 3",
    "state.get('flag') == 'stop'",
)


class ProgramGenerator:
    def __init__(self, seed):
        self.random = Random(seed)
        self.lines = [HEADER]

    def generate_program(self):
        has_subgraph = self.random.random() < 0.2
        if has_subgraph:
            self.add_graph("child", self.random.randint(1, 3), has_subgraph=False)
        self.add_graph("graph", self.random.randint(2, 6), has_subgraph)
        config = {"recursion_limit": self.random.randint(4, 16)}
        self.lines.append(f"def main():\n    graph.invoke({INPUT!r}, {config!r})\n")
        return "\n".join(self.lines), config

    def add_graph(self, graph, node_count, has_subgraph):
        random, builder = self.random, f"{graph}_builder"
        names = [f"{graph[0]}{index}" for index in range(node_count)]
        subgraph_node = random.choice(names) if has_subgraph else None
        self.lines.append(f"{builder} = StateGraph(State)")
        edges = [f"add_edge(START, {names[0]!r})"]
        for index, name in enumerate(names):
            forward = [*names[index + 1 :], "__end__"]
            kind = random.choice(("edge", "edge", "router", "router", "router", "command", "fan-out", "send"))
            kind = "edge" if name == subgraph_node and kind == "command" else kind
            self.add_node(builder, name, "child" if name == subgraph_node else None, kind, names, forward)
            edges += self.list_edge_calls(name, kind, names, forward)
        if node_count >= 3 and random.random() < 0.3:
            *sources, target = random.sample(names, 3)
            edges.append(f"add_edge({sources!r}, {target!r})")
        self.lines += [f"{builder}.{call}" for call in edges]
        self.lines.append(f"{graph} = {builder}.compile()\n")

    def format_choice(self, name, names, forward):
        """Return an expression for the next node, and the names that it can have."""
        random = self.random
        exit_name, first, second = random.choice(forward), random.choice(names), random.choice(forward)
        expression = f"({first!r} if choose({name!r}, {[first, second]!r}) == {first!r} else {second!r})"
        if random.random() < 0.75:
            guard = random.choice(GUARDS).format(number=random.randint(1, 3))
            return f"{exit_name!r} if {guard} else {expression}", [exit_name, first, second]
        return expression, [first, second]

    def add_node(self, builder, name, action, kind, names, forward):
        result = self.random.choice(UPDATES)
        if kind == "command":
            result = f"Command(update={result}, goto={self.format_choice(name, names, forward)[0]})"
        self.lines.append(f"def {name}(state):\n    return {result}")
        self.lines.append(f"{builder}.add_node({name!r}, {action or name}, defer={self.random.random() < 0.08})")

    def list_edge_calls(self, name, kind, names, forward):
        random = self.random
        if kind in ("edge", "fan-out"):
            targets = random.sample(forward, min(2, len(forward))) if kind == "fan-out" else forward[:1]
            return [f"add_edge({name!r}, {target!r})" for target in targets]
        if kind == "command":
            return []
        expression, targets = self.format_choice(name, names, forward)
        if kind == "send" and len(forward) > 1:
            targets = [random.choice(forward[:-1])]
            payload = INPUT | {"total": 0}
            expression = f"[Send({targets[0]!r}, {payload!r}) for _ in choose({name!r}, [[], [1], [1, 2]])]"
        self.lines.append(f"def route_{name}(state):\n    return {expression}")
        path_map = f", {sorted(set(targets))!r}" if random.random() < 0.7 else ""
        return [f"add_conditional_edges({name!r}, route_{name}{path_map})"]


class RealRun(NamedTuple):
    supersteps: list[set[str]]
    total_step_count: int  # with those of subgraphs
    outcome: str
    has_subgraph_run: bool


class RealGraph:
    """The compiled `graph` of a generated program."""

    def __init__(self, source):
        scripted = types.ModuleType("scripted")
        scripted.choose = lambda node, options: self.strategy(get_config()["metadata"]["langgraph_step"], node, options)
        namespace = {}
        with patch.dict(sys.modules, scripted=scripted):
            exec(source, namespace)
        self.graph = namespace["graph"]

    def run(self, config, strategy):
        """`strategy(step, node, options)` makes each decision. Steps count from 1."""
        self.strategy = strategy
        steps, outcome = {}, "done"
        try:
            for namespace, event in self.graph.stream(dict(INPUT), config, stream_mode="debug", subgraphs=True):
                if event["type"] == "task":
                    steps.setdefault((namespace, event["step"]), set()).add(event["payload"]["name"])
        except GraphRecursionError:
            outcome = "limit"
        except InvalidUpdateError:
            outcome = "write-conflict"
        supersteps = [nodes for (namespace, _), nodes in steps.items() if not namespace]
        return RealRun(supersteps, len(steps), outcome, len(steps) > len(supersteps))
