import copy
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import graphlint

from .workflows import SCHEMA, dump_yaml, generate_workflow

OPERANDS = (
    *("output", "output.n", "output.ok", "output.jobs", "output.note", "n", "ok", "a", "a.output", "b.output.x", "b"),
    *("context.iteration", "context.history", "context_history.count('a')", "workflow.input.x", "none", "None", "true"),
    *(
        "1",
        "0",
        "-1",
        "2.5",
        "1e999",
        "9" * 30,
        "'a'",
        "''",
        "[]",
        "[1, 'a']",
        "[[1]]",
        "{}",
        "output['n']",
        "output[0]",
    ),
)
OPERATORS = ("==", "!=", "<", ">=", "in", "not in", "and", "or", "+", "-", "*", "/", "%", "~", "is", "if ok else")
SUFFIXES = (
    *("| length", "| default", "| default(1, true)", "| d(n)", "| int", "| lower", "| select('eq') | list | length"),
    *("is defined", "is none", "is odd", "is eq 1", ".get('n')", ".count()", "[1:]", "| nope", "()", ".x"),
)
EXPRESSIONS = st.recursive(
    st.sampled_from(OPERANDS),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(OPERATORS), inner)
        | st.builds("({} {})".format, inner, st.sampled_from(SUFFIXES))
        | st.builds("(not {})".format, inner)
    ),
    max_leaves=5,
)
FORMS = (
    *("{{ @ }}", "{{ @ }}", "@", "{{ @ }} {{ @ }}", "{% if @ %}{{ @ }}{% elif @ %}no{% endif %}", "{{ @", "\n\n{{ @ }"),
    *("{% for x in @ if @ %}{{ x }}{% endfor %}", "{% set x = @ %}{{ x }}", "{% filter upper %}{{ @ }}{% endfilter %}"),
)
TEXTS = st.builds(lambda form, expression: form.replace("@", expression), st.sampled_from(FORMS), EXPRESSIONS)


def assert_checked_without_crash(project, text):
    project({"fuzz.yaml": text})
    result = graphlint.check(["fuzz.yaml"], dialect="conductor")
    assert not result.faults
    if result.graphs[0].verdict == "proved":
        machine = graphlint.load("fuzz.yaml", dialect="conductor").machine
        assert graphlint.explore(machine).max_steps <= result.graphs[0].max_steps


def embed_template(text):
    routes = [{"to": "b", "when": text}, {"to": "$end"}]
    first = {"name": "a", "prompt": "Go.", "output": SCHEMA, "routes": routes}
    second = {"name": "b", "type": "set", "value": text, "routes": [{"to": "a", "when": "{{ output < 2 }}"}]}
    return dump_yaml({"workflow": {"name": "w", "entry_point": "a"}, "agents": [first, second]})


@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(TEXTS | st.text("{}%#()[]'\"|.<=a1 \n$:-", max_size=20))
def test_check_handles_arbitrary_template(project, text):
    assert_checked_without_crash(project, embed_template(text))


@pytest.mark.parametrize("braces", ["{{ @ }}", "@"])
@pytest.mark.parametrize(
    "text",
    [
        *("(" * 3000 + "1" + ")" * 3000, "not " * 3000 + "ok", "1 + " * 3000 + "1", "ok or " * 600 + "ok", "9" * 5000),
        *(
            "output" + ".x" * 3000,
            "1 < " * 3000 + "2",
            "output.n" + " | int" * 3000,
            "${" * 20_000,
            "1 if ok else " * 3000 + "1",
        ),
    ],
    ids=lambda text: text[:12],
)
def test_check_handles_huge_expression(project, braces, text):
    assert_checked_without_crash(project, embed_template(braces.replace("@", text)))


def test_check_handles_wrong_type_at_any_key(project):
    invalid_values = [None, 1, True, "", "text", "${X}", [], [[]], ["s0"], {}, {"a": []}, "$end", "s0", float("nan")]
    for seed in range(250):
        random = Random(seed)
        workflow = copy.deepcopy(generate_workflow(seed))
        containers, slots = [workflow], []
        for container in containers:
            keys = list(container) if isinstance(container, dict) else range(len(container))
            slots += [(container, key) for key in keys]
            containers += [container[key] for key in keys if isinstance(container[key], (dict, list))]
        for container, key in random.sample(slots, 2):
            container[key] = random.choice(invalid_values)
        assert_checked_without_crash(project, dump_yaml(workflow))
