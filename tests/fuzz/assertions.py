"""What must hold of the output for any input."""

import json
import re
from pathlib import Path

import pytest


def count_lines(path):
    return len(re.split(rb"\r\n?|\n", Path(path).read_bytes()))


def parse_output(result):
    """Return the standard output of a command as strict JSON."""
    return json.loads(result.out, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def assert_usage_error(result, pattern):
    """Assert that a command wrote nothing but a printable error that starts with `pattern`."""
    assert (result.code, result.out) == (2, "")
    assert re.match(f"graphlint: (?:{pattern})", result.err, re.DOTALL)
    assert all(line.startswith("graphlint: ") and line.isprintable() for line in result.err.split("\n")[:-1])


def assert_findings_are_located(findings):
    for finding in findings:
        assert finding.message and finding.help
        assert 1 <= finding.line <= count_lines(finding.path)


def assert_estimates_are_consistent(output):
    for graph in output["graphs"]:
        assert all(0 <= probability <= 1 + 1e-6 for probability in graph["outcomes"].values())
        assert sum(graph["outcomes"].values()) == pytest.approx(1, abs=1e-3)
