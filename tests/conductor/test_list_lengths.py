"""The figure of a for-each is an upper bound only if the length of its list is proven or configured."""

import pytest

import graphlint

from .workflows import dump_yaml, render_template


def make_workflow(source, first_step=None, inputs=None):
    group = {
        "name": "each",
        "type": "for_each",
        "source": source,
        "as": "item",
        "agent": {"name": "worker", "prompt": "Go."},
    }
    header = {"name": "w", "entry_point": "first" if first_step else "each", "input": inputs or {}}
    steps = [{"name": "first", **first_step, "routes": [{"to": "each"}]}] if first_step else []
    return dump_yaml({"workflow": header, "agents": steps, "for_each": [group]})


def make_set_workflow(value):
    inputs = {"count": {"type": "number", "required": False, "default": 100}, "jobs": {"type": "array"}}
    return make_workflow("first.output.jobs", {"type": "set", "values": {"jobs": value}}, inputs)


@pytest.mark.parametrize(
    "value",
    [
        "[]",
        "[a, b, c]",
        "{{ range(40) | list }}",
        "{{ range(5, 50, 2) | list }}",
        "{{ [1, 2] + range(30) | list }}",
        "{{ 'a,b,c'.split(',') | sort }}",
        "{{ workflow.input.jobs[:25] }}",
        "{{ workflow.input.jobs[:25] | tojson }}",
        "{{ [1] if workflow.input.count < 0 else range(20) | list }}",
    ],
)
def test_proven_length_matches_rendered_list(project, value):
    project({"w.yaml": make_set_workflow(value)})
    rendered = render_template(value, {"workflow": {"input": {"count": 1, "jobs": [0] * 99}}})
    expected = 0 if rendered == "[]" else rendered.count(",") + 1
    proof = graphlint.load("w.yaml").prove()
    assert (proof.max_steps, proof.guess) == (1 + expected, "")


@pytest.mark.parametrize(
    "value",
    [
        "{{ workflow.input.jobs }}",
        "{{ workflow.input.jobs[3:] }}",
        "{{ workflow.input.jobs[:-1] }}",
        "{{ [1, 2] * workflow.input.count }}",
        "{{ [1] + workflow.input.jobs }}",
        "{{ [1, 2] | json | list }}",
        "[{{ workflow.input.jobs | join(', ') }}]",
        "{{ range(workflow.input.count) | list }}",
        "{{ (first.output.jobs if first is defined else []) + [1] }}",
    ],
)
def test_unknown_length_fails_budget_unless_configured(project, cli, value):
    project({"w.yaml": make_set_workflow(value)})
    assert "max-steps" in [finding.rule for finding in graphlint.check(["w.yaml"], max_steps=500).findings]
    assert "(an upper bound)" not in cli("check").out
    assert "max-steps" not in [
        item.rule for item in graphlint.check(["w.yaml"], max_steps=500, list_length=10).findings
    ]


def test_guess_uses_input_default(project):
    project({"w.yaml": make_set_workflow("{{ range(workflow.input.count) | list }}")})
    assert graphlint.load("w.yaml").prove().max_steps == 101


@pytest.mark.parametrize("max_items", [3, 10**12])
def test_max_items_bounds_length(project, max_items):
    output = {"jobs": {"type": "array", "maxItems": max_items}}
    project({"w.yaml": make_workflow("first.output.jobs", {"output": output})})
    proof = graphlint.load("w.yaml").prove()
    assert (proof.max_steps, proof.guess) == (1 + max_items, "")


def make_caller(callee, jobs):
    step = {"name": "call", "type": "workflow", "workflow": callee, "input_mapping": {"jobs": jobs}}
    return dump_yaml({"workflow": {"name": "caller", "entry_point": "call"}, "agents": [step]})


def test_total_uses_length_passed_by_caller(project):
    callee = make_workflow("workflow.input.jobs", inputs={"jobs": {"type": "array"}})
    caller = make_caller("callee.yaml", str(list(range(30))))
    project({"callee.yaml": callee, "caller.yaml": caller})
    total = graphlint.load("caller.yaml").prove().with_calls
    assert (total.max_steps, total.guess) == (31, "")
    assert "'jobs' can be longer" in graphlint.load("caller.yaml", list_length=5).prove().with_calls.guess


@pytest.mark.parametrize("options", [{}, {"list_length": 5}])
def test_length_passed_through_two_calls_is_guess(project, options):
    callee = make_workflow("workflow.input.jobs", inputs={"jobs": {"type": "array"}})
    middle = make_caller("callee.yaml", "{{ workflow.input.jobs | json }}")
    project({"callee.yaml": callee, "middle.yaml": middle, "caller.yaml": make_caller("middle.yaml", str([0] * 30))})
    assert graphlint.load("caller.yaml", **options).prove().with_calls.guess
