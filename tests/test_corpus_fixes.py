"""Every fix that a corpus case offers, safe or unsafe, is applied alone and the case is checked again."""

from collections import Counter
from contextlib import chdir
from pathlib import Path

import pytest

import graphlint
from graphlint.source.editing import apply_edits
from tests.examples import CASES


def apply_fix(fix):
    """Return the content of each file that `fix` edits, by absolute path."""
    contents = {}
    for path in {replacement.location.path for replacement in fix.replacements}:
        edits = [(edit.start, edit.end, edit.text) for edit in fix.replacements if edit.location.path == path]
        text = Path(path).read_bytes().decode()
        byte_order_mark = "\ufeff" if text.startswith("\ufeff") else ""
        contents[Path(path).absolute()] = (byte_order_mark + apply_edits(text.removeprefix("\ufeff"), edits)).encode()
    return contents


def count_rules(findings):
    return Counter((finding.path, finding.severity, finding.rule) for finding in findings)


def list_failures(finding, before, after):
    """Return how the result `after` the fix of `finding` falls short, given the result `before` it."""
    failures = list(after.faults)
    if after.files != before.files and len(after.files) < len(before.files):
        failures.append("a file is no longer detected")
    if not count_rules([finding]).keys() & (count_rules(before.findings) - count_rules(after.findings)).keys():
        failures.append("the finding remains")
    added = count_rules(after.findings) - count_rules(before.findings)
    failures += [
        f"it adds {other}"
        for other in after.findings
        if other.severity != "note" and added[other.path, other.severity, other.rule]
    ]
    return [f"'{finding.fix.title}' for {finding}: {failure}" for failure in failures]


def has_expected_findings(case):
    return not case.expected.get("silent")


@pytest.mark.parametrize("case", list(filter(has_expected_findings, CASES)), ids=str)
def test_each_fix_removes_its_finding_and_adds_no_error_or_warning(case, tmp_path):
    case.write(tmp_path)
    paths, options = case.expected.get("paths", ["."]), case.expected.get("options", {})
    failures = []
    with chdir(tmp_path):
        before = graphlint.check(paths, details=True, **options)
        for finding in before.findings:
            if finding.fix:
                after = graphlint.check(paths, contents=apply_fix(finding.fix), **options)
                failures += list_failures(finding, before, after)
    assert failures == [], "\n".join(failures)
