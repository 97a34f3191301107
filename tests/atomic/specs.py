"""Compact specifications of Atomic graphs, and seeded random generators of them."""

import json
from pathlib import Path
from random import Random
from typing import NamedTuple

from hypothesis import strategies

import graphlint


class GraphSpec(NamedTuple):
    """`phases` maps a phase id to its dependencies. `bounds` are (edge, limit) or (edge, limit, counter)."""

    phases: dict
    flow: list = ()
    bounds: list = ()
    asking: frozenset = frozenset()
    ending: frozenset = frozenset()
    launches: dict | None = None

    def to_data(self, name="graph"):
        return {
            "name": name,
            "flow": list(self.flow),
            "inventory": [{"id": phase_id, "type": "main", "goal": "Works"} for phase_id in self.phases],
            "constraints": [_format_bound(*bound) for bound in self.bounds],
            "phases": [
                self._build_phase(phase_id, list(dependencies)) for phase_id, dependencies in self.phases.items()
            ],
        }

    def _build_phase(self, phase_id, dependencies):
        phase = {"id": phase_id, "type": "main", "dependsOn": dependencies}
        if phase_id in (self.launches or ()):
            return {**phase, "template": "router", "template_args": {"paths": self.launches[phase_id]}}
        lines = ["Work."]
        if phase_id in self.asking:
            lines.append("Interview: ask.")
        if phase_id in self.ending:
            lines.append("direct end: stop.")
        return {**phase, "operations": [], "task": "\n".join(lines)}

    def to_text(self, name="graph"):
        return json.dumps(self.to_data(name), indent=1)

    def load(self):
        return load_text(self.to_text())


def _format_bound(edge, limit, counter=None):
    if counter is None:
        return f"loop bound: {edge} at most {limit} rounds"
    return f"loop bound: {edge} only while {counter} retryCount < {limit}"


def load_text(text):
    """Load the graph `text` without touching the file system."""
    path = Path("/nowhere/graph.yaml")
    return graphlint.load(path, contents={path: text.encode()})


def build_chain(*ids):
    return {phase_id: ids[max(index - 1, 0) : index] for index, phase_id in enumerate(ids)}


def generate_random_spec(random: Random, max_phases=7, max_rounds=3):
    """Return a graph with sequential, nested and overlapping loops, shared counters, fan-out, gates and `end`."""
    ids = [f"p{index}" for index in range(random.randint(1, max_phases))]
    branch_probability, gate_probability, bound_probability = (
        random.choice((0, 0, 0.3)),
        random.choice((0, 0.15, 0.4)),
        random.choice((0.6, 0.9, 1, 1)),
    )
    phases, ancestors = {}, {}
    for index, phase_id in enumerate(ids):
        dependencies = set(ids[max(index - 1, 0) : index])
        if index and random.random() < branch_probability:
            dependencies = set(random.sample(ids[:index], random.randint(0 if index == 1 else 1, min(index, 2))))
        ancestors[phase_id] = dependencies.union(*(ancestors[other] for other in dependencies))
        phases[phase_id] = sorted(
            other for other in dependencies if not any(other in ancestors[sibling] for sibling in dependencies)
        )
    flow, bounds = [], []
    for index in range(random.randint(0, len(ids) + 1)):
        early, late = sorted(random.choices([*ids, *ids, "__handoff"], k=2), key=[*ids, "__handoff"].index)
        is_back_edge = random.random() < 0.65
        source, target = (late, early) if is_back_edge else (early, late)
        if random.random() < (0.04 if is_back_edge or early == late else 0.35):
            flow.append(f"{source} --> {target}")
            continue
        flow.append(f"{source} -->|w{index}| {target}")
        if random.random() < (bound_probability if is_back_edge or early == late else 0.4):
            counter = random.choice(ids) if random.random() < 0.15 else None
            bounds.append((flow[-1], random.choice((0, *range(1, max_rounds + 1), 1, 2)), counter))
            if random.random() < 0.06:
                bounds.append((flow[-1], random.randint(1, max_rounds), random.choice(ids)))
    if len(ids) > 2 and random.random() < 0.25:
        # A side phase that a bounded forward edge leads to, and a default edge leads back from.
        early, late = sorted(random.choices(ids, k=2), key=ids.index)
        successors = [phase_id for phase_id, dependencies in phases.items() if late in dependencies] or ["__handoff"]
        phases["mend"] = [late]
        flow += [f"{late} --> {successors[0]}", f"mend --> {early}", f"{late} -->|fail| mend"]
        bounds.append((flow[-1], random.randint(1, max_rounds), None))
    asking = frozenset(phase_id for phase_id in phases if random.random() < gate_probability)
    return GraphSpec(
        phases, flow, bounds, asking, frozenset(phase_id for phase_id in sorted(asking) if random.random() < 0.3)
    )


def generate_dense_spec(random: Random):
    """Return few phases with many edges, most of them bounded, often by a counter that another edge increments."""
    ids = [f"p{index}" for index in range(random.randint(2, 5))]
    foreign_probability, gate_probability = random.choice((0, 0.3, 0.7)), random.choice((0, 0, 0.25))
    flow, bounds = [], []
    for index, phase_id in enumerate(ids):
        later = [*ids[index + 1 :], "__handoff"]
        if random.random() < 0.4:
            flow += [
                f"{phase_id} --> {target}" for target in random.sample(later, min(len(later), random.choice((1, 1, 2))))
            ]
    edges = [random.choices(ids, k=2) for _ in range(random.randint(2, 6))]
    for index, (source, target) in enumerate(edges):
        flow.append(f"{source} -->|w{index}| {target}")
        if random.random() < (0.95 if target <= source else 0.5):
            counters = [random.choice(edges)[1] if random.random() < foreign_probability else None]
            second_counter = random.choice(ids)
            if random.random() < 0.1:
                counters.append(second_counter)
            bounds += [(flow[-1], random.randint(1, 3), counter) for counter in counters]
    return GraphSpec(
        build_chain(*ids), flow, bounds, frozenset(phase_id for phase_id in ids if random.random() < gate_probability)
    )


graph_specs = strategies.randoms(use_true_random=True).map(generate_random_spec)
