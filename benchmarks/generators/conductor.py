"""Healthy Conductor workflows. A run has at most 500 steps, so a large one is a tree of short pipelines."""

from collections.abc import Callable
from random import Random

_MEAN_PIPELINE_NODES = 8

type StepGenerator = Callable[[str, str, Random], list[str]]


def _format_agent(name: str, prompt: str, output: str, *routes: tuple[str, str | None]) -> str:
    lines = [f"  - name: {name}", f'    prompt: "{prompt}"', f"    output: {{{output}}}", "    routes:"]
    for target, when in routes:
        lines += [f"      - to: {target}", *([f'        when: "{{{{ {when} }}}}"'] if when else [])]
    return "\n".join(lines)


def _generate_pipeline_steps(name: str, next_step: str, random: Random) -> list[str]:
    check = _format_agent(
        f"{name}_check",
        f"Check {{{{ {name}.output.text }}}}",
        "score: {type: number}",
        (next_step, f"output.score >= {(threshold := random.randint(5, 9))}"),
        ("report", f"output.score < {threshold}"),
    )
    return [_format_agent(name, "Draft it.", "text: {type: string}", (f"{name}_check", None)), check]


def _generate_bounded_loop(name: str, next_step: str, random: Random) -> list[str]:
    notes = f"{{% if {name}_check is defined %}}{{{{ {name}_check.output.ok }}}}{{% endif %}}"
    retry_condition = f"not output.ok and context.history.count('{name}') < {random.randint(2, 4)}"
    check = _format_agent(
        f"{name}_check", "Review it.", "ok: {type: boolean}", (name, retry_condition), (next_step, None)
    )
    return [_format_agent(name, f"Build it. {notes}", "text: {type: string}", (f"{name}_check", None)), check]


def _generate_gated_loop(name: str, next_step: str, random: Random) -> list[str]:
    options = [
        f"      - {{label: {answer}, value: {answer}, route: {to}}}"
        for answer, to in (("go", next_step), ("redo", name))
    ]
    gate = [f"  - name: {name}_check", "    type: human_gate", "    prompt: Is it good?", "    options:", *options]
    return [_format_agent(name, "Propose it.", "text: {type: string}", (f"{name}_check", None)), "\n".join(gate)]


def _generate_workflow(nodes: int, seed: int, generators: list[StepGenerator]) -> dict[str, str]:
    random, steps = Random(seed), list[str]()
    level: list[str] = []
    while len(steps) + len(level) // 4 < nodes - 2:
        next_step, remaining_pairs = "report", (nodes - 2 - len(steps) - len(level) // 4 + 1) // 2
        for _ in range(min(random.randint(2, _MEAN_PIPELINE_NODES - 2), remaining_pairs)):
            name = f"step_{len(steps)}"
            steps += reversed(random.choice(generators)(name, next_step, random))
            next_step = name
        level.append(next_step)
    while len(level) > 1:
        groups, level = [level[start : start + 5] for start in range(0, len(level), 5)], []
        for group in groups:
            level.append(f"triage_{len(steps)}")
            routes = [(target, f"output.area == '{target}'") for target in group]
            steps.append(
                _format_agent(level[-1], "Pick one.", f"area: {{type: string, enum: [{', '.join(group)}]}}", *routes)
            )
    header = f"workflow:\n  name: generated\n  entry_point: {level[0]}\n  limits:\n    max_iterations: 100\nagents:\n"
    return {"workflow.yaml": header + "\n".join([*reversed(steps), "  - name: report\n    prompt: Report.\n"])}


SHAPES = {
    "pipelines": lambda nodes, seed: _generate_workflow(nodes, seed, [_generate_pipeline_steps]),
    "bounded-loops": lambda nodes, seed: _generate_workflow(
        nodes, seed, [_generate_pipeline_steps, _generate_bounded_loop]
    ),
    "gated-loops": lambda nodes, seed: _generate_workflow(
        nodes, seed, [_generate_pipeline_steps, _generate_bounded_loop, _generate_gated_loop]
    ),
}
