"""Graphs for the tests of the output formats."""

import json

UNSAFE_TEXT = "</script><img src=x onerror=alert(1)>\"'`\n::error::x\r##[group]\x1b[2J\u202e@team [a](http://b) %0A"

REVIEW_WORKFLOW = """workflow: {name: review, entry_point: build, limits: {max_iterations: 30}}
agents:
  - {name: build, prompt: Build., routes: [{to: checks}]}
  - {name: lint, prompt: Lint.}
  - {name: test, prompt: Test.}
  - name: review
    prompt: Review.
    output: {score: {type: number}}
    routes:
      - {to: signoff, when: "{{ output.score > 8 }}"}
      - {to: build, when: "{{ context.history.count('review') < 3 }}"}
      - {to: signoff}
  - {name: signoff, type: human_gate, prompt: Merge it., options: [{label: Merge, value: merge, route: $end}]}
parallel:
  - {name: checks, agents: [lint, test], routes: [{to: review}]}
"""


def build_unsafe_graph():
    """Return an Atomic graph whose name, edge label and last phase id contain `UNSAFE_TEXT`."""
    phase_ids = ["a", "b", UNSAFE_TEXT.replace(":", "")]
    phases = [
        {"id": phase_id, "type": "main", "dependsOn": phase_ids[:index][-1:], "operations": [], "task": "Work."}
        for index, phase_id in enumerate(phase_ids)
    ]
    phases[-1]["task"] = "Interview: continue?"
    graph = {
        "name": UNSAFE_TEXT,
        "description": "A graph.",
        "version": "1.0.0",
        "flow": [f"b -->|{UNSAFE_TEXT}| a"],
        "inventory": [{"id": phase_id, "type": "main", "goal": "Works"} for phase_id in phase_ids[:2]],
        "phases": phases,
    }
    return json.dumps(graph, ensure_ascii=False, indent=1)
