import re
from itertools import product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphlint
from graphlint.dialects.open_design.diagnostics import (
    correct_term,
    find_condition_defects,
    flatten_condition,
    get_general_help,
)
from graphlint.dialects.open_design.model import DEFAULT_VALUES
from graphlint.dialects.open_design.syntax.truth_table import evaluate_term
from graphlint.dialects.open_design.syntax.until import MAX_LENGTH, MAX_TERMS, parse_until
from graphlint.source import MAX_DEPTH

from .manifests import BOOLEANS, create_loop, create_manifest, generate_condition


@pytest.mark.parametrize(
    "text",
    [
        "critique.score>=4 || iterations>=3",
        "((iterations >= 2)) && preview.ok != false",
        "( (iterations>=2) )",
        "iterations>=3 ||",
        "iterations>=3 && && preview.ok==true",
        "critique.score >=",
        "\ufeffiterations\u00a0>=\n3",
        "toString > 1",
    ],
)
def test_parse_accepts_daemon_syntax(text):
    assert parse_until(text).is_accepted


@pytest.mark.parametrize(
    "text",
    [
        *("preview.ok", "!preview.ok", "(critique.score>=4 || iterations>=3)", "(iterations>=3 ||)"),
        *("iterations === 3", "iterations = 3", "iterations => 3", "3 <= iterations", "iterations>=(3)"),
        *("preview.ok == 1", "preview.ok == True", "preview.ok > true", "preview.ok ==", "iterations == true"),
        *(
            "iterations>=3, preview.ok==true",
            "iterations>=3 or preview.ok==true",
            "iterations>=3 || && || iterations<1",
        ),
        *("  ", "||", "()", "(iterations>=3)(iterations>=3)", "iterations>=3)", "iterations>=3\x1f", "ITERATIONS>=3"),
        *(
            f"iterations>={n}"
            for n in ("1_0", "Infinity", "NaN", "1e999", "-0x3", "0b2", "\u0663", ".", "0x" + "f" * 300)
        ),
    ],
)
def test_parse_rejects_other_syntax(text):
    assert not parse_until(text).is_accepted


@pytest.mark.parametrize(
    ("literal", "value"),
    [("-1", -1), ("+3", 3), (".5", 0.5), ("3.", 3), ("1e1", 10), ("0X1f", 31), ("0b11", 3), ("0o7", 7), ("010", 10)],
)
def test_parse_reads_javascript_numbers(literal, value):
    assert parse_until(f"iterations>={literal}").comparisons[0].value == value


@pytest.mark.parametrize(
    ("text", "corrected"),
    [
        ("iterations === 3", "iterations == 3"),
        ("iterations = 3", "iterations == 3"),
        ("iterations =< 3", "iterations <= 3"),
        ("preview.ok !== false", "preview.ok != false"),
        ("3 <= iterations", "iterations >= 3"),
        ("iterations>=(3)", "iterations>=3"),
        ("preview.ok == True", "preview.ok == true"),
        ("preview.ok == 'false'", "preview.ok == false"),
        ("tests.passing == 1", "tests.passing == true"),
        ("not preview.ok", "preview.ok==false"),
        ("score>=4", "critique.score>=4"),
        ("iteration>=3", "iterations>=3"),
        ("test.passing", "tests.passing==true"),
        ("critique.score>=4 OR iterations>=3", "critique.score>=4 || iterations>=3"),
        ("build.passing & tests.passing", "build.passing==true && tests.passing==true"),
        ("iterations =", None),
        ("critique.score>=4,5", None),
        ("quality>=4", None),
    ],
)
def test_correct_term_returns_intended_form(text, corrected):
    until = parse_until(text)
    assert correct_term(until, *until.invalid_terms) == corrected


_COMPARISON = r"(?:iterations *(?:[=!<>]=|[<>]) *[0-9]*|preview\.ok *[=!]= *true)"


def _is_accepted_by_reference(text):
    """An accepted term holds no `&&` or `||`, so the text can be split regardless of parentheses."""

    def is_term(term):
        while term.startswith("(") and term.endswith(")"):
            term = term[1:-1].strip()
        return re.fullmatch(_COMPARISON, term)

    def split_nonblank(text, separator):
        return [piece.strip() for piece in text.split(separator) if piece.strip()]

    clauses = [split_nonblank(clause, "&&") for clause in split_nonblank(text, "||")]
    return bool(clauses) and all(terms and all(map(is_term, terms)) for terms in clauses)


def test_acceptance_matches_reference_parser():
    random, accepted = Random(0), 0
    tokens = ["iterations>=3", "preview.ok==true", "||", "&&"] * 3 + ["(", ")"] * 2 + [" ", "|", "&", "preview.ok", "="]
    for _ in range(20_000):
        text = "".join(random.choices(tokens, k=random.randint(1, 7)))
        assert parse_until(text).is_accepted == _is_accepted_by_reference(text), text
        accepted += parse_until(text).is_accepted
    assert accepted > 1000


_FRAGMENTS = [
    *DEFAULT_VALUES,
    "iterations",
    "true",
    "valueOf",
    "1e308",
    "0x",
    " or ",
    "||",
    "&&",
    *"()()<>==!|&., 04-\n",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(_FRAGMENTS) | st.text(max_size=2), max_size=14).map("".join))
def test_any_text_parses_and_corrections_are_accepted(text):
    until = parse_until(text)
    find_condition_defects(until, 10)
    for term in until.invalid_terms:
        assert 0 <= term.start <= term.error_range[0] <= term.error_range[1] <= term.end <= len(text)
        corrected = correct_term(until, term)
        assert parse_until(corrected).is_accepted if corrected else get_general_help(until, term)


def _enumerate_signals(passes):
    """Finer than the literals of `generate_condition`, and made without regard to them."""
    for number, quarters, *flags in product(passes, range(21), *[(False, True)] * 2, *[(None, False, True)] * 2):
        yield {"iterations": number, "critique.score": quarters / 4, **dict(zip(BOOLEANS, flags, strict=True))}


def test_flatten_condition_preserves_truth_value():
    random, signals = Random(1), list(_enumerate_signals(range(1, 8)))
    for _ in range(150):
        text, expression = generate_condition(random, depth=2)
        if flat_text := flatten_condition(parse_until(text)):
            assert parse_until(flat_text).is_accepted
            expected = eval(f"lambda s: {expression}")
            for values in random.sample(signals, 40):
                assert (
                    evaluate_term(parse_until(flat_text).root, values)
                    == evaluate_term(parse_until(text).root, values)
                    == expected(values)
                ), text


def test_condition_defects_match_brute_force():
    random, by_pass, defect_sets = (
        Random(2),
        {number: list(_enumerate_signals([number])) for number in range(1, 9)},
        set(),
    )
    for _ in range(150):
        (text, expression), ceiling = generate_condition(random), random.randint(1, 6)
        whole, *clauses = (eval(f"lambda s: {part}") for part in (expression, *expression.split(" or ")))
        first_passes = [next((n for n in by_pass if any(map(clause, by_pass[n]))), None) for clause in clauses]
        is_unsatisfiable, is_late = None in first_passes, any(first and first > ceiling for first in first_passes)
        bounded = any(all(map(whole, by_pass[number])) for number in range(1, ceiling + 1))
        expected = is_unsatisfiable, is_late, all(map(whole, by_pass[1])), not (bounded or is_unsatisfiable or is_late)
        assert tuple(map(bool, find_condition_defects(parse_until(text), ceiling))) == expected, (text, ceiling)
        defect_sets.add(expected)
    assert all(map(any, zip(*defect_sets, strict=True)))


@pytest.mark.parametrize(
    ("until", "message", "offset"),
    [
        ("(" * 50_000 + "iterations>=3" + ")" * 50_000, f"nested more than {MAX_DEPTH} levels", MAX_DEPTH),
        ("(" * 50_000, f"nested more than {MAX_DEPTH} levels", MAX_DEPTH),
        ("iterations>=3||" * 5000, f"more than {MAX_TERMS} terms", 15 * MAX_TERMS - 2),
        ("()" * MAX_LENGTH, f"longer than {MAX_LENGTH:,} characters", -len('"until": "')),
    ],
    ids=["deep", "open", "wide", "long"],
)
def test_condition_over_limit_has_located_error(project, until, message, offset):
    files = create_manifest(create_loop(until))
    project(files)
    result = graphlint.check(["."])
    (finding,) = result.findings
    assert message in finding.message
    assert (finding.line, finding.column) == (1, files["open-design.json"].index(until) + 1 + offset)
    assert result.graphs[0].verdict == "unknown"


@pytest.mark.parametrize(
    ("until", "rules", "max_steps"),
    [
        ("(" * MAX_DEPTH + "iterations>=3" + ")" * MAX_DEPTH, [], 3),
        ("(preview.ok && " * MAX_DEPTH + "preview.ok" + ")" * MAX_DEPTH + "||iterations>=3", ["invalid-until"], 0),
        ("(preview.ok || build.passing) && " * 100 + "tests.passing || iterations>=3", ["invalid-until"], 0),
        ("".join(f"critique.score=={n / 100}||" for n in range(MAX_TERMS - 1)) + "iterations>=3", [], 3),
        ("iterations>=" + "1" * 200_000 + "x", ["invalid-until"], 0),
    ],
    ids=["deep", "deep groups", "exponential", "wide", "long"],
)
def test_condition_within_limits_is_decided(project, until, rules, max_steps):
    project(create_manifest(create_loop(until)))
    result = graphlint.check(["."])
    assert [finding.rule for finding in result.findings] == rules
    assert result.graphs[0].max_steps == max_steps
