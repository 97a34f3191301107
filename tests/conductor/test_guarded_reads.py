"""Ways to guard the read of an optional value. A template has a finding exactly if Jinja2 can fail to render it."""

import json

import pytest
from jinja2 import UndefinedError

import graphlint

from .workflows import render_template

# VALUE is the optional value, which is the key `note` of PARENT.
TEMPLATES = (
    "{% if VALUE is not defined %}no{% elif VALUE %}{{ VALUE }}{% endif %}",
    "{% for item in VALUE | default([]) %}{{ VALUE }}{% endfor %}",
    "{% if (PARENT | default({})).note is defined %}{{ VALUE }}{% endif %}",
    "{% if (PARENT | default({})).get('note') %}{{ VALUE }}{% endif %}",
    "{% if (PARENT or {}).get('note') %}{{ VALUE }}{% endif %}",
    "{% if VALUE | default('') | trim != '' %}{{ VALUE }}{% endif %}",
    "{% if VALUE | default({}) %}{{ VALUE }}{% endif %}",
    "{% if 'x' in VALUE | default('') %}{{ VALUE }}{% endif %}",
    "{% if (VALUE | default('') | string).startswith('x') %}{{ VALUE }}{% endif %}",
    "{% if 'note' in PARENT.keys() %}{{ VALUE }}{% endif %}",
    "{% if 'note' in PARENT | default({}) %}{{ VALUE }}{% endif %}",
    "{% set has = false %}{% if VALUE is defined %}{% set has = true %}{% endif %}{{ VALUE if has }}",
    "{% set _ = [].append(1) %}{% set has = VALUE is defined %}{{ VALUE if has }}",
    "{% set has = VALUE is defined %}{% set text %}{{ VALUE if has }}{% endset %}{{ text }}",
    "{% set parent = PARENT if source is defined else {} %}{{ VALUE if parent.note is defined }}",
    # These fail.
    "{{ (PARENT | default({})).note }}",
    "{% if VALUE | default('x') %}{{ VALUE }}{% endif %}",
    "{% if VALUE | default('') | trim != 'x' %}{{ VALUE }}{% endif %}",
    "{% if 'note' not in PARENT.keys() %}{{ VALUE }}{% endif %}",
    "{% if (VALUE | default('') | string).startswith('') %}{{ VALUE }}{% endif %}",
    "{% set has = true %}{% if VALUE is defined %}{% set has = false %}{% endif %}{{ VALUE if has }}",
)
ROUTES = [{"to": "reader"}]
NOTE_SCHEMA = {"type": "object", "properties": {"note": {"type": "string", "required": False}}}
OPTIONS = [
    {"label": "a", "value": "a", "route": "reader", "prompt_for": "note"},
    {"label": "b", "value": "b", "route": "reader"},
]
# For each kind of optional value: the path of its parent, the steps, and the parallel groups.
SOURCES = {
    "field": (
        "source.output.data",
        [{"name": "source", "prompt": "Go.", "output": {"data": NOTE_SCHEMA}, "routes": ROUTES}],
        [],
    ),
    "member": (
        "source.outputs",
        [{"name": "note", "prompt": "Go."}, {"name": "other", "prompt": "Go."}],
        [{"name": "source", "agents": ["note", "other"], "failure_mode": "continue_on_error", "routes": ROUTES}],
    ),
    "answer": (
        "source.output.additional_input",
        [{"name": "source", "type": "human_gate", "prompt": "Go?", "options": OPTIONS}],
        [],
    ),
}


def can_fail(template, parent_path):
    for value in ({}, {"note": "x"}, {"note": ""}):
        for key in reversed(parent_path.split(".")):
            value = {key: value}
        try:
            render_template(template, value)
        except UndefinedError:
            return True
    return False


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("template", TEMPLATES)
def test_optional_read_is_reported_only_if_it_can_fail(project, kind, template):
    parent_path, steps, groups = SOURCES[kind]
    prompt = template.replace("VALUE", "PARENT.note").replace("PARENT", parent_path)
    reader = {"name": "reader", "prompt": prompt, "routes": [{"to": "$end"}]}
    workflow = {"workflow": {"name": "w", "entry_point": "source"}, "agents": [*steps, reader], "parallel": groups}
    project({"w.yaml": json.dumps(workflow)})
    expected = ["optional-read"] if can_fail(prompt, parent_path) else []
    assert [finding.rule for finding in graphlint.check().findings] == expected


def test_defaults_on_each_parent_guard_a_read(project):
    prompt = "{% set data = ((source | default({})).output | default({})).data | default({}) %}"
    prompt += "{% if data.note is defined %}{{ source.output.data.note }}{% endif %}"
    steps = [*SOURCES["field"][1], {"name": "reader", "prompt": prompt}]
    project({"w.yaml": json.dumps({"workflow": {"name": "w", "entry_point": "source"}, "agents": steps})})
    assert not graphlint.check().findings
