"""GraphPlan workflows: layers of steps that fan out and join, in each form of file."""

import json
from random import Random

_MAX_LAYER_WIDTH = 6
_LAYERS_BETWEEN_GATES = 8


def _generate_layers(node_count: int, seed: int) -> list[tuple[list[int], bool]]:
    """Return the dependencies of each step and whether it is a gate. A gate depends on all earlier steps."""
    random = Random(seed)
    steps: list[tuple[list[int], bool]] = []
    layer: list[int] = []
    sinks: set[int] = set()
    while len(steps) < node_count:
        start = len(steps)
        if layer and random.randrange(_LAYERS_BETWEEN_GATES) == 0:
            steps.append((sorted(sinks), True))
        else:
            for _ in range(min(random.randint(1, _MAX_LAYER_WIDTH), node_count - start)):
                steps.append((sorted(random.sample(layer, min(len(layer), random.randint(1, 2)))), False))
        layer = list(range(start, len(steps)))
        sinks = sinks.union(layer).difference(*(dependencies for dependencies, _ in steps[start:]))
    return steps


def generate_skill(node_count: int, seed: int) -> dict[str, str]:
    lines = ["---", "name: generated", "skill_type: workflow", "description: A generated workflow.", "---", ""]
    for index, (dependencies, is_gate) in enumerate(_generate_layers(node_count, seed)):
        names = ", ".join(f"Step {step}" if step % 2 else f"work_{step}" for step in dependencies) or "none"
        lines += [f"### Step {index}: work-{index} [depends_on: {names}]", f"Do part {index} of the work."]
        lines += ["**Kind**: gate" if is_gate else "**Agent**: `worker`", ""]
    return {"generated/SKILL.md": "\n".join([*lines, "## Execution", "", "Run the steps in waves.", ""])}


def generate_plan(node_count: int, seed: int) -> dict[str, str]:
    steps = [
        {
            "id": f"work-{index}",
            "refined_subtask": f"Do part {index} of the work.",
            "depends_on": [f"work-{step}" for step in dependencies],
            "kind": "gate" if is_gate else "task",
        }
        for index, (dependencies, is_gate) in enumerate(_generate_layers(node_count, seed))
    ]
    return {"plan.json": json.dumps({"steps": steps}, indent=2) + "\n"}


def generate_catalog(node_count: int, seed: int) -> dict[str, str]:
    lines = ["workflows:", "  - name: generated", "    steps:"]
    for index, (dependencies, _) in enumerate(_generate_layers(node_count, seed)):
        lines += [f"      - agent: worker-{index % 7}", f"        task: Do part {index} of the work."]
        lines += [f"        depends_on: {dependencies}"]
    return {"catalog.yaml": "\n".join([*lines, ""])}


def generate_bpmn(node_count: int, seed: int) -> dict[str, str]:
    lines = [
        '<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"',
        '             targetNamespace="http://agent-utilities.dev/bpmn">',
        '  <process id="generated">',
    ]
    for index, (dependencies, _) in enumerate(_generate_layers(node_count, seed)):
        entry = f"work_{index}"
        lines.append(f'    <serviceTask id="{entry}" name="Part {index}"/>')
        flows = []
        if len(dependencies) > 1:
            lines.append(f'    <parallelGateway id="join_{index}"/>')
            flows, entry = [(f"join_{index}", entry)], f"join_{index}"
        for source, target in [*((f"work_{step}", entry) for step in dependencies), *flows]:
            lines.append(f'    <sequenceFlow id="{source}.{target}" sourceRef="{source}" targetRef="{target}"/>')
    return {"process.bpmn": "\n".join([*lines, "  </process>", "</definitions>", ""])}


SHAPES = {"skill": generate_skill, "plan": generate_plan, "catalog": generate_catalog, "bpmn": generate_bpmn}
