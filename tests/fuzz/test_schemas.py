"""The predicate that is compiled from a schema agrees with jsonschema."""

from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

import graphlint
from graphlint.source import Schema

from .mutators import SEEDS, choose_case_files, damage_files

KEYS = st.sampled_from("ab")
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, 2.5, "", "a", "ab"]),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(KEYS, values),
    max_leaves=4,
)
TYPES = st.sampled_from(["array", "boolean", "integer", "null", "number", "object", "string"])
LIMIT_KEYWORDS = [f"{side}{size}" for side in ("min", "max") for size in ("imum", "Length", "Items", "Properties")]


def build_schemas(subschemas):
    keywords = {
        "type": TYPES | st.lists(TYPES, min_size=1, unique=True),
        "enum": st.lists(VALUES, min_size=1, max_size=2),
        "const": VALUES,
        "pattern": st.sampled_from(["^a$", "b"]),
        "required": st.lists(KEYS, unique=True),
        "uniqueItems": st.booleans(),
        "dependencies": st.just({"a": ["b"]}),
        "properties": st.dictionaries(KEYS, subschemas),
        "items": subschemas.filter(lambda schema: isinstance(schema, dict)) | st.lists(subschemas, max_size=2),
        **dict.fromkeys([*LIMIT_KEYWORDS, "exclusiveMinimum", "exclusiveMaximum"], st.integers(0, 2)),
        **dict.fromkeys(
            ["additionalProperties", "additionalItems", "contains", "not", "if", "then", "else"], subschemas
        ),
        **dict.fromkeys(["allOf", "anyOf", "oneOf"], st.lists(subschemas, min_size=1, max_size=2)),
    }
    entries = st.one_of([st.tuples(st.just(keyword), values) for keyword, values in keywords.items()])
    return st.lists(entries, max_size=3).map(dict)


def test_schema_predicate_agrees_with_jsonschema(monkeypatch, project):
    is_valid, verdicts = Schema.is_valid, []

    def compare_validators(schema, value):
        verdicts.append((is_valid(schema, value), schema.detailed_validator.is_valid(value)))
        return verdicts[-1][0]

    monkeypatch.setattr(Schema, "is_valid", compare_validators)
    for seed in range(SEEDS // 2):
        random = Random(-seed)
        files = damage_files(choose_case_files(random), random)
        project({f"{seed}/{name}": text for name, text in files.items() if ".toml" not in name})
    graphlint.find_workflows(".")
    assert set(verdicts) == {(True, True), (False, False)}


@settings(max_examples=300)
@given(build_schemas(build_schemas(st.booleans() | st.just({"type": "integer"}))), st.lists(VALUES, max_size=6))
def test_schema_predicate_agrees_with_jsonschema_on_random_schemas(definition, values):
    schema = Schema(definition)
    assert list(map(schema.is_valid, values)) == list(map(schema.detailed_validator.is_valid, values))
