"""Random plans, and their text as a SKILL.md."""

FRONT_MATTER = "---\nskill_type: workflow\ndescription: x\n---\n"


def generate_steps(random, max_step_count=6):
    """Return the steps of an acyclic plan, shuffled. About one in three is a gate."""
    step_ids = [f"s{index}" for index in range(random.randint(1, max_step_count))]
    steps = [
        {
            "id": step_id,
            "depends_on": random.sample(step_ids[:index], min(index, random.choice([0, 1, 1, 2]))),
            "kind": random.choice(["task", "task", "gate"]),
            "on_reject": random.choice([None, random.choice(step_ids)]),
        }
        for index, step_id in enumerate(step_ids)
    ]
    random.shuffle(steps)
    return steps


def format_skill(steps):
    lines = [FRONT_MATTER]
    for number, step in enumerate(steps):
        dependencies = ", ".join(step.get("depends_on", ())) or "none"
        lines += [f"### Step {number}: {step['id']} [depends_on: {dependencies}]", "Do it."]
        lines.append(f"**Kind**: {step.get('kind', 'task')}")
        if step.get("on_reject"):
            lines.append(f"**OnReject**: {step['on_reject']}")
    return "\n".join([*lines, ""])
