"""Small manifests, and random conditions each with an equivalent Python expression."""

import json
from random import Random

BOOLEANS = ("preview.ok", "user.confirmed", "build.passing", "tests.passing")
OPERATORS = ("==", "!=", ">=", "<=", ">", "<")


def create_manifest(*stages, **od):
    od = {"kind": "scenario", "taskKind": "tune-collab", "pipeline": {"stages": stages}, **od}
    return {"open-design.json": json.dumps({"name": "test", "version": "1", "od": od})}


def create_loop(until, atoms=("critique-theater", "live-artifact", "build-test"), id="polish"):
    return {"id": id, "atoms": atoms, "repeat": True, "until": until}


def generate_condition(random: Random, depth: int = 0) -> tuple[str, str]:
    """Return a condition and its expression over the signals `s`. `depth` > 0 allows groups and bare booleans."""
    clauses = [
        [_generate_term(random, depth) for _ in range(random.randint(1, 2))] for _ in range(random.randint(1, 3))
    ]
    text = " || ".join(" && ".join(text for text, _ in clause) for clause in clauses)
    return text, " or ".join(" and ".join(expression for _, expression in clause) for clause in clauses)


def _generate_term(random, depth):
    kind = random.random()
    if depth and kind < 0.25:
        text, expression = generate_condition(random, depth - 1)
        return f"({text})", f"({expression})"
    if kind < 0.45:
        signal, operator, value = random.choice(BOOLEANS), random.choice(OPERATORS[:2]), random.random() < 0.7
        if depth and random.random() < 0.5:
            return signal, f"s['{signal}'] is True"
        expression = f"s['{signal}'] is {value == (operator == '==')}"
        return f"{signal}{operator}{json.dumps(value)}", expression
    signal, operator = "iterations" if kind < 0.75 else "critique.score", random.choice(OPERATORS)
    number = random.choice((-1, 0, 1, 2, 2.5, 3, 4, 5, 6))
    return f"{signal} {operator} {number}", f"s['{signal}'] {operator} {number}"
