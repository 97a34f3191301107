"""Atomic graphs with one two-round loop for every two phases."""

from random import Random


def generate_graph_text(name, phases, loops, rounds=2, asking=()):
    """Return a chain of `phases` phases. `loops` are (source, target) indices, and `asking` the indices of gates."""
    labels_by_source = {}
    edges_by_source = {}
    for source, target in loops:
        labels = labels_by_source.setdefault(source, [])
        labels.append(f"redo{len(labels)}")
        edges_by_source.setdefault(source, []).append(f"p{source} -->|{labels[-1]}| p{target}")
    edges = [edge for source_edges in edges_by_source.values() for edge in source_edges]
    lines = [f"name: {name}", "description: A generated graph.", "version: 1.0.0", "flow:"]
    lines += [f"  - '{edge}'" for edge in edges]
    lines.append("inventory:")
    for index in range(phases):
        lines += [f"  - id: p{index}", "    type: main", f"    goal: Does part {index}"]
    lines.append("constraints:")
    lines += [f"  - 'loop bound: {edge} at most {rounds} rounds'" for edge in edges]
    lines.append("phases:")
    for index in range(phases):
        lines += _format_phase(index, labels_by_source.get(index, ()), index in asking)
    return "\n".join(lines) + "\n"


def _format_phase(index, labels, is_gate):
    dependency = f"p{index - 1}" if index else ""
    lines = [f"  - id: p{index}", "    type: main", f"    dependsOn: [{dependency}]", "    operations: [read]"]
    lines += ["    task: |", f"      Do part {index} of the work."]
    lines += [f"      Report the condition '{label}' if it falls short." for label in labels]
    if is_gate:
        lines += ["", "      Interview: ask whether to go on."]
    return [*lines, "      Output contract: summary."]


def generate_sequential_loops(count, seed=0):
    return [(2 * index + 1, 2 * index) for index in range(count)]


def generate_nested_loops(count, seed=0):
    return [(2 * count - 1 - index, index) for index in range(count)]


def generate_overlapping_loops(count, seed=0):
    random = Random(seed)
    return [(random.randrange(target, 2 * count), target) for target in sorted(random.sample(range(2 * count), count))]


def _build_generator(generate_loops):
    def generate_files(node_count, seed):
        return {"graph.yaml": generate_graph_text(f"loops-{seed}", node_count, generate_loops(node_count // 2, seed))}

    return generate_files


SHAPES = {
    "row": _build_generator(generate_sequential_loops),
    "nested": _build_generator(generate_nested_loops),
    "overlapping": _build_generator(generate_overlapping_loops),
}
