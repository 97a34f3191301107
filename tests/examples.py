"""Graphs that several tests start from."""

from pathlib import Path

from graphlint.testing import load_cases

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "corpus" / "examples"
CASES = load_cases(ROOT / "corpus")

HEALTHY = next(case for case in CASES if case.name == "atomic/base/healthy").files["graph.yaml"]
ROUTER = next(case for case in CASES if case.name == "atomic/base/router").files["outer.yaml"]
ENDLESS = HEALTHY.replace("at most 2 rounds", "as needed")
UNTIDY = HEALTHY.replace("name: ship\n", "").replace("version: 1.0.0\n", "version: 1.0.0\nname: ship\n")


def named(name, text=HEALTHY):
    return text.replace("name: ship", f"name: {name}")
