"""The syntax of an Atomic edge."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphlint.dialects.atomic.syntax.flow import parse_edge
from graphlint.source import Source, read_json


@given(st.lists(st.sampled_from(["a", "b.c", "-", "-->", "->", "|", "|x y|", " ", "\t", "\n", "é", ">"]), max_size=9))
def test_parse_edge_rejects_or_round_trips(parts):
    def parse_edge_text(text):
        escaped = text.replace("\t", "\\t").replace("\n", "\\n")
        return parse_edge(read_json(Source(None, f'"{escaped}"')).root)

    edge = parse_edge_text("".join(parts))
    if edge:
        assert parse_edge_text(str(edge))[:3] == edge[:3]
        assert (edge.source_place.span().text, edge.target_place.span().text) == (edge.source, edge.target)


@pytest.mark.parametrize("unit", ["a", "-", " ", "-->", "a-->|", "a -"])
def test_parse_edge_rejects_huge_edge(unit):
    assert parse_edge(read_json(Source(None, f'"{unit * 100_000}"')).root) is None
