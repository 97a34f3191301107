"""Single conditions and prompts, against what the expected Jinja2 makes of them."""

from itertools import product
from random import Random

import pytest
from jinja2 import UndefinedError

import graphlint
from graphlint.dialects.conductor.lowering.output_types import parse_field_type

from .workflows import dump_yaml, evaluate_condition, render_template

STRINGS = (
    "",
    "no",
    "No",
    "nO",
    "NO",
    "0",
    "yes",
    "Yes",
    "yES",
    "x",
    "1.5",
    "2",
    "2.0",
    "3",
    "2.7",
    "-1",
    "false",
    "four",
)
NUMBERS = (0, 0.0, 1, 1.0, 1.5, 2, 2.0, 2.2, 2.7, 3, -1, -0.5, 40)
VALUES = (*(pad.format(word) for word in STRINGS for pad in ("{}", " {}", "{}    ")), *NUMBERS, None, [], [1], [1, 2])
FIELDS = (
    {"type": "string"},
    {"type": "string", "minLength": 2, "maxLength": 3},
    {"type": "string", "minLength": 5, "nullable": True},
    {"type": "number"},
    {"type": "number", "minimum": 0, "maximum": 2.5, "nullable": True},
    {"type": "array"},
)
FILTERS = ("", "", "", "|lower", "|trim", "|string", "|int", "|float", "|length", "|default(2)", "|upper")
COMPARISONS = (
    "",
    " == 'no'",
    " == 'NO'",
    " != '1.5'",
    " == '2'",
    " == ''",
    " == 2",
    " > 2.5",
    " > 0",
    " < 2",
    " == '[1]'",
)


def load_single_step(project, **step):
    project({"w.yaml": dump_yaml({"workflow": {"name": "w", "entry_point": "a"}, "agents": [{"name": "a", **step}]})})
    return graphlint.load("w.yaml")


def find_matching_route(conditions, value):
    try:
        index = next(
            (n for n, text in enumerate(conditions) if evaluate_condition(text, {"output": {"v": value}})),
            len(conditions),
        )
    except TypeError:
        return None
    return f"$end#{index + 1}" if index else "$end"


def test_moves_include_every_route_that_jinja_selects(project):
    for seed in range(300):
        random = Random(seed)
        field = random.choice(FIELDS)
        parts = (random.choice(choices) for _ in range(3) for choices in (FILTERS, FILTERS[:6], COMPARISONS))
        conditions = [f"{{{{ output.v{next(parts)}{next(parts)}{next(parts)} }}}}" for _ in range(3)]
        routes = [*({"to": "$end", "when": text} for text in conditions), {"to": "$end"}]
        graph = load_single_step(project, output={"v": field}, routes=routes)
        value_type = parse_field_type(graph.graph.definition.stages["a"].definition["output"]["v"])
        expected = {find_matching_route(conditions, value) for value in VALUES if value_type.accepts_value(value)}
        assert expected - {None} <= set(graph.start().moves), (field, conditions)


PROMPT_TEMPLATES = (
    *("{{ X }}", "{{ [X] | length }}", "{{ {'k': X} | length }}", "{{ X | default(1) }}", "{{ 1 | default(X) }}"),
    *("{{ X is true }}", "{{ X is sameas 1 }}", "{{ X in [] }}", "{{ X | items | list }}", "{{ X | select }}"),
    *("{{ X | select | list }}", "{{ X ~ 'x' }}", "{{ X | length }}", "{{ dict(k=X) | length }}", "{{ X | pprint }}"),
    *("{% set r = X %}", "{% set r = X %}{{ r }}", "{% with r = X %}{{ r is defined }}{% endwith %}"),
    *("{% for r in X %}{% endfor %}", "{% for r in [X] if r is defined %}{{ r }}{% endfor %}"),
    *("{% macro m(r) %}{% endmacro %}{{ m(X) }}", "{% macro m() %}{{ X }}{% endmacro %}", "{% set a = 1 %}{{ a }}"),
    *("{% if true %}{% set a = {'output': 1} %}{% endif %}{{ X }}", "{% set r %}{{ X }}{% endset %}"),
    *(
        "{% set l = [] %}{% set _ = l.append(1) %}{% if not l %}{{ X }}{% endif %}",
        "{% for a in [] %}{% endfor %}{{ X }}",
    ),
)


@pytest.mark.parametrize(("template", "read"), list(product(PROMPT_TEMPLATES, ("a", "a.output"))))
def test_prompt_fails_step_only_if_jinja_raises(project, template, read):
    prompt = template.replace("X", read)
    proof = load_single_step(project, prompt=prompt).prove()
    try:
        render_template(prompt, {})
    except UndefinedError:
        assert proof.max_steps == 0 or not proof.exact
    else:
        assert proof.max_steps == 1
