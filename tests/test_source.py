"""The YAML and JSON readers: values, positions, limits, and files as people save them."""

import difflib
import io
import json
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies
from ruamel.yaml import YAML

import graphlint
from graphlint.source import (
    MAX_FILE_BYTES,
    Source,
    SourceError,
    find_closest_match,
    read_json,
    read_notebook,
    read_yaml,
)
from tests.examples import ENDLESS, HEALTHY

TEXTS = strategies.text("ab 1.:#-'\"\\\n\té😀[,", max_size=12)
SCALARS = strategies.none() | strategies.booleans() | strategies.integers() | TEXTS
DATA = strategies.recursive(
    SCALARS, lambda v: strategies.lists(v, max_size=4) | strategies.dictionaries(TEXTS, v, max_size=4)
)


def parse_yaml(text, **options):
    return read_yaml(Source(Path("x.yaml"), text), **options)


def iter_places(place):
    yield place
    for inner in (*place, *(value for _, value in place.entries())):
        yield from iter_places(inner)


@given(DATA, strategies.booleans())
def test_yaml_agrees_with_ruamel(data, flow):
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = flow, 1000
    writer.dump({"top": data}, text)
    assert parse_yaml(text.getvalue()).data == {"top": data}


@given(DATA, strategies.sampled_from([None, 0, 2]), strategies.booleans())
def test_read_json_locates_values_and_keys(data, indent, ascii_only):
    document = read_json(Source(Path("x.json"), json.dumps(data, indent=indent, ensure_ascii=ascii_only)))
    for place in iter_places(document.root):
        assert json.loads(place.span().text) == place.value
        if isinstance(place.key, str) and place.parent:
            assert json.loads(place.at_key().span().text) == place.key


@settings(max_examples=500)
@given(strategies.text("[]{}:,\"' \n-#&*!|>?a1\\\0\t%.e", max_size=24), strategies.sampled_from([read_yaml, read_json]))
def test_readers_give_valid_spans_for_any_text(text, read):
    try:
        document = read(Source(Path("x"), text))
        spans = [place.span() for place in iter_places(document.root)]
    except SourceError as error:
        spans = [error.span]
    assert all(0 <= span.start <= span.end <= len(text) for span in spans)


def test_yaml_test_suite_cases_give_expected_data(samples):
    cases = json.loads((samples / "yaml-test-suite" / "cases.json").read_bytes())
    assert {name: parse_yaml(case["yaml"]).data for name, case in cases.items()} == {
        name: case["expected"] for name, case in cases.items()
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a:\n-\tx\n", ["x"]),
        ("b: &이름.x x\na: *이름.x\n", "x"),
        ("a: x\u2028y\n", "x\u2028y"),
        ("\t\na: {x:, y: [:z]}\n", {"x": None, "y": [":z"]}),
        ("a: |\n \tx\n", "\tx\n"),
        ('a: ["\\ud83d\\ude00", \\ud83d\\ude00]', ["😀", "\\ud83d\\ude00"]),
        ("b: [\n  1,\n]\na: [\nx,\n]\nc: |\n  ]\n", ["x"]),
        ('a: "x\ny"#comment\n', "x y"),
    ],
)
def test_yaml_forms_that_runtimes_accept_are_read(text, expected):
    document = parse_yaml(text + "\nlast: here\n")
    assert document.data["a"] == expected
    assert document.root["last"].span().text == "here"


@given(DATA, strategies.booleans())
def test_read_yaml_locates_keys(data, flow):
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = flow, 1000
    writer.dump({"top": data}, text)
    for place in iter_places(parse_yaml(text.getvalue()).root):
        if place.parent and isinstance(place.key, str):
            assert list(parse_yaml(f"? {place.at_key().span().text}").data) == [place.key]


def test_notebook_lines_map_to_cells():
    cells = [("markdown", ["# Title"]), ("code", ["a = 1\n", "b = 2"]), ("code", ""), ("code", "c = 3\n")]
    text = json.dumps({"cells": [{"cell_type": kind, "source": source} for kind, source in cells]})
    notebook = read_notebook(Source(Path("x.ipynb"), text))
    assert notebook.text == "a = 1\nb = 2\n\nc = 3\n"
    assert [notebook.locate_cell(line) for line in (1, 2, 4)] == [(2, 1), (2, 2), (4, 1)]


def test_read_yaml_uses_core_schema():
    text = "[on, no, 1_000, 2026-01-01, 010, 0o17, 0x1f, 1e3, -.inf, ~, True, '1', !!str 2, <<, node:x]"
    assert parse_yaml(text).data == [
        "on",
        "no",
        "1_000",
        "2026-01-01",
        10,
        15,
        31,
        1e3,
        -1e999,
        None,
        True,
        "1",
        "2",
        "<<",
        "node:x",
    ]
    assert parse_yaml("%YAML 1.1\n---\n[no, 010]", legacy=None).data == [False, 8]
    assert parse_yaml("a: &a {x: 1, y: 1}\nb: {<<: *a, y: 2}", merges=True).data["b"] == {"x": 1, "y": 2}


@pytest.mark.parametrize(
    "written",
    [
        "it's é word",
        "'it''s é word'",
        '"it\'s \\u00e9\\tword"',
        "|  # word\n  it's é\n  word",
        ">-\r\n  it's\r\n  é word",
        "&a !!str it's é word",
    ],
)
def test_part_locates_substring(written):
    place = parse_yaml(f"😀: {written}\n").root["😀"]
    span = place.part(place.value.index("word"), place.value.index("word") + 4).span()
    assert (span.text, span.end) == ("word", len(f"😀: {written}".rstrip("'\"")))


SAVE_VARIANTS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "end marker": lambda text: text + "...\n",
    "quoted keys": lambda text: text.replace("phases:", '"phases":').replace("flow:", "'flow':"),
    "anchors": lambda text: text.replace("type: main", "type: &m main", 1).replace("    type: main", "    type: *m"),
    "other scripts": lambda text: text.replace("Builds", "检查 😀 проверь"),
}


@pytest.mark.parametrize("save", SAVE_VARIANTS.values(), ids=SAVE_VARIANTS)
def test_check_ignores_how_file_is_saved(project, cli, save):
    project({"graph.yaml": ENDLESS})
    clean = cli("check", "--format", "json"), cli("check")
    project({"graph.yaml": save(ENDLESS)})
    assert (cli("check", "--format", "json"), cli("check")) == clean


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
DEEP_ALIASES = "b0: &b0 [x]\n" + "".join(f"b{n}: &b{n} [*b{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("content", "line", "expected_text"),
    [
        (HEALTHY + "x: " + "[" * 50_000, 31, "nested more than 100"),
        (HEALTHY + "x:\n" + "- " * 50_000, 32, "nested more than 100"),
        (HEALTHY + ALIAS_BOMB, 48, "once its aliases are expanded"),
        (HEALTHY + DEEP_ALIASES, 130, "nested more than 100"),
        (HEALTHY + "x: [" + "é, " * 100_000 + "]", 31, "this line has 300,005 characters"),
        (HEALTHY + "x: {" + "a: 1, " * 100_000 + "}", 31, "past the limit for its number of values"),
        (HEALTHY + "x: &x [*x]", 31, "inside its own anchor"),
        (HEALTHY + "#" * MAX_FILE_BYTES, 1, "larger than the limit"),
        (HEALTHY.replace("Builds", "Baut schön").encode("latin-1"), 9, "not UTF-8"),
        (HEALTHY.encode("utf-16"), 1, "not UTF-8"),
        (f"```yaml\n{HEALTHY}```\n", 1, "code fence"),
        (HEALTHY.replace("name: ship", "name:\u00a0ship"), 1, "U+00A0"),
        (HEALTHY + 'x: "\\ud83d"', 31, "not a whole character"),
        (HEALTHY.replace("Builds", "é\x1b[31m"), 9, "control character U+001B"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_unreadable_graph_is_reported_at_cause(project, content, line, expected_text):
    project({"graph.yaml": content})
    (finding,) = graphlint.check(".").findings
    assert (finding.rule, finding.line) == ("syntax", line)
    assert expected_text in finding.message


@pytest.mark.parametrize("template", ["a: {}", "a: '{}'", 'a: ["{}"]', "a: |-\n  {}"])
def test_punctuation_of_long_scalar_does_not_count_as_values(template):
    prompt = "a, [b], " * 100_000 + "c"
    assert read_yaml(Source(None, template.format(prompt))).data["a"] in (prompt, [prompt])


@pytest.mark.parametrize(
    ("text", "column", "expected_text"),
    [
        ('{"a": 1,}', 8, "comma"),
        ('{"a": 1 // b\n}', 9, "comments"),
        ('{"a": [NaN]}', 8, "number"),
        ('{"a": [NaNx]}', 8, "number"),
        ('{"a": [1', 8, "ends too soon"),
        ("", 1, "empty"),
        ("```json\n{}\n```", 1, "code fence"),
        ('{"a":\u00a01}', 6, "looks like a space"),
        ("[" * 50_000, 101, "nested"),
        ("[" * 101 + "]" * 101, 101, "nested"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_broken_json_names_the_cause(text, column, expected_text):
    with pytest.raises(SourceError, match=expected_text) as caught:
        read_json(Source(Path("x.json"), text))
    assert caught.value.span.start + 1 == column


@given(strategies.text("abc_A", max_size=6), strategies.lists(strategies.text("abcd", max_size=6), max_size=4))
def test_find_closest_match_agrees_with_difflib(name, known):
    expected = difflib.get_close_matches(name.lower().replace("_", ""), known, 1, 0.75)
    assert [find_closest_match(name, known)] == (expected or [None])
