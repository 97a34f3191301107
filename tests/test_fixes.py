import json
import os
import re
import subprocess
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings, strategies
from ruamel.yaml import YAML

import graphlint
from graphlint.lint.checker import Checker
from tests.atomic.specs import generate_random_spec, load_text
from tests.examples import HEALTHY, ROUTER, UNTIDY, named

PATH = Path("/nowhere/graph.yaml")


def generate_graph_text(random: Random):
    """Return a random graph with shuffled keys, missing inventory entries, comments, and mixed styles."""
    data = {**generate_random_spec(random, 4).to_data(), "description": "Zażółć 😀", "version": "1.0.0", "owner": "me"}
    data["inventory"] = [entry for entry in data["inventory"] if random.random() < 0.6]
    if random.random() < 0.3:
        del data["inventory"]
    data = {key: data[key] for key in random.sample(list(data), len(data))}
    if random.random() < 0.15:
        return f"# head\n{json.dumps(data, indent=random.choice((None, 2)), ensure_ascii=False)}\n# foot\n"
    lines = ["# head", "---"] if random.random() < 0.3 else []
    has_anchor = False
    for key, value in data.items():
        if random.random() < 0.3:
            lines.append("")
        if random.random() < 0.5:
            lines.append(f"# about {key}")
        if isinstance(value, list) and value and random.random() < 0.7:
            indent = random.choice(("", "  ", "    "))
            lines.append(f"{key}:  # after {key}")
            lines += [f"{indent}- {json.dumps(item, ensure_ascii=False)}  # item" for item in value]
        elif key in ("name", "owner") and random.random() < 0.6:
            lines.append(f"{key}: {'*word' if has_anchor else '&word graph'}")
            has_anchor = True
        elif key == "description" and random.random() < 0.5:
            lines += [f"description: {random.choice(('|', '>-', '|+'))}", f"  {value}", "  # no comment"]
        else:
            lines.append(f"{key}: {json.dumps(value, ensure_ascii=False)}  # after {key}")
    text = "\n".join(lines) + random.choice(("\n", "\n...\n", ""))
    return random.choice(("", "\ufeff")) + text.replace("\n", random.choice(("\n", "\r\n")))


def fix_text(text):
    fixes = graphlint.fix(PATH, write=False, contents={PATH: text.encode()})
    assert fixes.faults == []
    return fixes.changes[0].after.decode() if fixes.changes else text


@settings(max_examples=250)
@given(strategies.randoms(use_true_random=True).map(generate_graph_text))
def test_fix_preserves_data_and_comments(before):
    after = fix_text(before)
    # In YAML 1.2 the end of input ends a block scalar's last line, which ruamel.yaml does not implement.
    old, new = (YAML(typ="safe", pure=True).load(text.removesuffix("\n") + "\n") for text in (before, after))
    entries, old_entries = new.pop("inventory"), old.pop("inventory", [])
    assert (new, entries[: len(old_entries)]) == (old, old_entries)
    assert sorted(entry["id"] for entry in entries) == sorted(phase["id"] for phase in new["phases"])
    assert sorted(re.findall("#[^\r\n]*", after)) == sorted(re.findall("#[^\r\n]*", before))
    assert all(key == about for about, key in re.findall(r"# about (\w+)\s+(\w+)", after))
    assert (after[0] == "\ufeff", "\r" in after) == (before[0] == "\ufeff", "\r" in before)
    assert after.count("\r\n") in (0, after.count("\n"))
    assert load_text(after).prove()[:5] == load_text(before).prove()[:5]
    assert not any(finding.fixable for finding in graphlint.check(PATH, contents={PATH: after.encode()}).findings)
    assert fix_text(after) == after


def test_fix_preserves_mode_and_symbolic_link(project, cli):
    root = project({"real/graph.yaml": UNTIDY})
    (root / "real/graph.yaml").chmod(0o751)
    os.symlink("real/graph.yaml", root / "link.yaml")
    code, _, err = cli("check", "--fix", "link.yaml")
    assert (code, err) == (0, "fixed 1 finding in 1 file\n")
    assert (root / "link.yaml").is_symlink()
    assert ((root / "link.yaml").read_text(), (root / "link.yaml").stat().st_mode & 0o777) == (HEALTHY, 0o751)


def test_fix_skips_link_that_leaves_project(project, cli, monkeypatch):
    root = project({"outside.yaml": UNTIDY, "repo/.git/HEAD": ""})
    os.symlink("../outside.yaml", root / "repo/graph.yaml")
    monkeypatch.chdir(root / "repo")
    assert cli("check", "--fix", "graph.yaml").code == 1
    assert (root / "outside.yaml").read_text() == UNTIDY


def test_diff_prints_patch_without_writing(project, cli):
    root = project({"graph.yaml": UNTIDY.rstrip()})
    code, patch, _ = cli("check", "--diff")
    assert (code, (root / "graph.yaml").read_text()) == (1, UNTIDY.rstrip())
    subprocess.run(["git", "apply"], input=patch, text=True, check=True)
    assert (root / "graph.yaml").read_text() == HEALTHY.rstrip()
    assert cli("check", "--diff") == (0, "", "")


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_interrupted_write_preserves_original(project, monkeypatch, call):
    root = project({"graph.yaml": UNTIDY})

    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, call, raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        graphlint.fix(".")
    assert {path.name: path.read_text() for path in root.iterdir()} == {"graph.yaml": UNTIDY}


def test_write_rejects_concurrently_modified_file(project):
    root = project({"graph.yaml": UNTIDY})
    fixes = graphlint.fix(".", write=False)
    project({"graph.yaml": "newer"})
    with pytest.raises(graphlint.UsageError, match="changed while"):
        fixes.write()
    assert (root / "graph.yaml").read_text() == "newer"


def test_fix_skips_suppressed_finding(project):
    project({"graph.yaml": "# graphlint: ignore-file[key-order]\n" + UNTIDY})
    assert graphlint.fix(".").changes == []


def test_fix_preserves_hard_links(project):
    root = project({"a/graph.yaml": UNTIDY, "b/readme.txt": ""})
    os.link("a/graph.yaml", "b/graph.yaml")
    assert len(graphlint.fix(".").changes) == 1
    assert ((root / "b/graph.yaml").read_text(), os.stat("a/graph.yaml").st_nlink) == (HEALTHY, 2)
    assert os.listdir("a") == ["graph.yaml"]


@pytest.mark.skipif(os.geteuid() != 0, reason="changing the owner of a file requires root")
def test_fix_preserves_owner(project):
    path = project({"graph.yaml": UNTIDY}) / "graph.yaml"
    os.chown(path, 1234, 4321)
    graphlint.fix(".")
    assert (path.read_text(), path.stat().st_uid, path.stat().st_gid) == (HEALTHY, 1234, 4321)


def test_fix_rechecks_only_changed_files_and_their_callers(project, cli, monkeypatch):
    project({"ship.yaml": UNTIDY, "outer.yaml": ROUTER, "other.yaml": named("other")})
    checked_names, check_file = [], Checker.check_file

    def record_check(checker, file):
        checked_names.append(file.path.name)
        return check_file(checker, file)

    monkeypatch.setattr(Checker, "check_file", record_check)
    stdout = cli("check", "--fix", "--format=json").out
    assert (checked_names.count("other.yaml"), checked_names.count("outer.yaml")) == (1, 2)
    assert stdout == cli("check", "--format=json").out
