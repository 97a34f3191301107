"""Random small workflows, and an engine for them that renders with the real Jinja2."""

from random import Random

import yaml
from jinja2 import Environment, StrictUndefined, Undefined, UndefinedError

SCHEMA = {
    "ok": {"type": "boolean"},
    "n": {"type": "number"},
    "kind": {"type": "string", "enum": ["a", "b", "c"]},
    "note": {"type": "string", "nullable": True},
    "jobs": {"type": "array"},
}
ATOMS = (
    *("{o}.ok", "not {o}.ok", "{o}.ok == true", "{o}.ok | string | lower == 'true'", "{o}.jobs", "{o}.note"),
    *("{o}.n > {k}", "{o}.n <= {k}", "{o}.n == {k}", "{o}.n | int == {k}", "{k} < {o}.n", "{o}.n * 2 > {k}"),
    *("{o}.kind == 'a'", "{o}.kind in ['b', 'c']", "{o}.note | lower == 'yes'", "{o}.note is none"),
    *("{o}.note | default('x') == 'x'", "'e' in ({o}.note or '')", "{o}.jobs | length > 1", "{o}.jobs == []"),
    *("context.iteration < {k}", "context.iteration + 1 == {k}", "context.iteration % 2 == 0"),
    *("context.history.count('{s}') < {k}", "context.history | select('eq', '{s}') | list | length >= 2"),
    *("{s} is defined", "'{s}' in context.history", "workflow.input.deep", "{o}.n < context.iteration"),
)


def generate_workflow(seed):
    random = Random(seed)
    kinds = ["agent"] * 4 + ["counter", "flag", "gate", "parallel", "each", "terminate"]
    stages = {"s0": "agent", **{f"s{n}": random.choice(kinds) for n in range(1, random.randint(2, 5))}}
    agents = [name for name, kind in stages.items() if kind == "agent"]

    def make_atom(name):
        if stages[name] in ("counter", "flag") and random.random() < 0.6:
            return f"output < {random.randint(1, 4)}" if stages[name] == "counter" else "output.big"
        if stages[name] == "each" and random.random() < 0.3:
            return f"{name}.count > {random.randint(0, 1)}"
        other = random.choice(agents)
        output = "output" if stages[name] == "agent" and random.random() < 0.7 else f"{other}.output"
        text = random.choice(ATOMS).format(o=output, k=random.randint(1, 4), s=random.choice(list(stages)))
        return f"({other} is defined and {text})" if output != "output" and random.random() < 0.7 else text

    def make_condition(name):
        return (
            "{{ " + random.choice([" and ", " or "]).join(make_atom(name) for _ in range(random.randint(1, 2))) + " }}"
        )

    def make_target():
        return random.choice([*stages, *stages, "$end"])

    def make_routes(name):
        routes = [{"to": make_target(), "when": make_condition(name)} for _ in range(random.randint(0, 2))]
        catch_all = {"to": make_target()}
        return [*routes, catch_all] if random.random() < 0.8 else routes

    header = {"name": "random", "entry_point": "s0", "input": {"deep": {"type": "boolean"}}}
    root = {"workflow": {**header, "limits": {"max_iterations": random.randint(1, 9)}}}
    root |= {"agents": [], "parallel": [], "for_each": []}
    for name, kind in stages.items():
        stage = {"name": name, "routes": make_routes(name)}
        if kind == "agent":
            read = random.choice(agents)
            prompts = ["Go."] * 3 + [f"{{% if context.iteration > 2 %}}{{{{ {read}.output.n }}}}{{% endif %}}"]
            stage |= {"prompt": random.choice(prompts), "output": SCHEMA}
        elif kind == "counter":
            stage |= {"type": "set", "value": f"{{{{ {name}.output + 1 if {name} is defined else 1 }}}}"}
        elif kind == "flag":
            stage |= {"type": "set", "values": {"big": "{{ s0.output.n > 2 }}"}}
        elif kind == "gate":
            options = [{"label": value, "value": value, "route": make_target()} for value in ("go", "back")]
            stage = {"name": name, "type": "human_gate", "prompt": "Choose.", "options": options}
        elif kind == "terminate":
            stage = {"name": name, "type": "terminate", "status": random.choice(["success", "failed"]), "reason": "x"}
        elif kind == "parallel":
            stage["agents"] = [f"{name}_{n}" for n in range(random.randint(2, 3))]
            root["agents"] += [{"name": member, "prompt": "Go."} for member in stage["agents"]]
        else:
            stage |= {
                "type": "for_each",
                "source": "s0.output.jobs",
                "as": "job",
                "agent": {"name": "worker", "prompt": "Go."},
            }
        root[{"parallel": "parallel", "each": "for_each"}.get(kind, "agents")].append(stage)
    if random.random() < 0.3:
        root["output"] = {"n": f"{{{{ {random.choice(agents)}.output.n }}}}"}
    return root


def dump_yaml(workflow):
    return yaml.dump(workflow, Dumper=yaml.CSafeDumper, sort_keys=False)


_JINJA = Environment(undefined=StrictUndefined)
_JINJA.filters["default"] = lambda value, other: other if value is None or isinstance(value, Undefined) else value
_TEMPLATES = {}


def render_template(text, names):
    if text not in _TEMPLATES:
        _TEMPLATES[text] = _JINJA.from_string(text)
    return _TEMPLATES[text].render(names)


def evaluate_condition(condition, names):
    return render_template(condition, names).strip().lower() not in ("false", "0", "no", "")


def _execute_stage(stage, names, random):
    """Return the output of `stage` and its cost."""
    kind = stage.get("type")
    if "agents" in stage:
        return {"outputs": {}, "errors": {}}, len(stage["agents"])
    if kind == "for_each":
        return {"count": len(names["s0"]["output"]["jobs"])}, len(names["s0"]["output"]["jobs"])
    if "value" in stage:
        return yaml.safe_load(render_template(stage["value"], names)), 1
    if "values" in stage:
        return {key: yaml.safe_load(render_template(text, names)) for key, text in stage["values"].items()}, 1
    render_template(stage.get("prompt", ""), names)
    reply = {"ok": random.random() < 0.5, "n": random.randint(-2, 12) / 2, "kind": random.choice("abc")}
    return reply | {"note": random.choice([None, "", "Yes", "x", "text"]), "jobs": [0] * random.randint(0, 2)}, 1


def _choose_target(stage, names, random):
    if "options" in stage:
        return random.choice(stage["options"])["route"]
    for route in stage.get("routes") or [{"to": "$end"}]:
        if "when" not in route or evaluate_condition(route["when"], names):
            return route["to"]
    return None


def run_workflow(workflow, random):
    """Return each started stage with the step count after it, and the outcome, which is None past 40 stages."""
    stages = {stage["name"]: stage for key in ("agents", "parallel", "for_each") for stage in workflow[key]}
    names, history, steps = {"workflow": {"input": {"deep": random.random() < 0.5}}}, [], []
    name, step_count = "s0", 0
    while len(steps) < 40:
        stage = stages[name]
        if step_count + len(stage.get("agents", "x")) > workflow["workflow"]["limits"]["max_iterations"]:
            return steps, "limit"
        failure = "step-error"
        steps.append((name, step_count))
        try:
            output, cost = _execute_stage(
                stage, {**names, "context": {"iteration": len(history), "history": history}}, random
            )
            history.append(name)
            step_count, failure = step_count + cost, "condition-error"
            steps[-1] = name, step_count
            names[name] = output if "agents" in stage or "source" in stage else {"output": output}
            names["context"] = {"iteration": len(history), "history": history}
            name = _choose_target(stage, {**names, "output": output}, random)
            if name is None:
                return steps, "no-match"
            if name == "$end":
                failure = "output-error"
                for text in workflow.get("output", {}).values():
                    render_template(text, names)
                return steps, "failed" if stage.get("status") == "failed" else "done"
        except UndefinedError:
            return steps, failure
    return steps, None
