"""The manual's examples are run, page by page.

The working directory holds `corpus/examples/`, and the Atomic examples in `graphs/`. A code block with a `title` is
saved under that name. The commands of a `console` block must print the lines shown. In `docs/dialects/`, a `python`
block with no title is executed, and a `toml` block with no title must be valid settings.
"""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import graphlint
import graphlint.model
import graphlint.source
from tests.examples import EXAMPLES, ROOT

BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
DIALECT_PAGES = sorted(ROOT.glob("docs/dialects/*.md"))
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *DIALECT_PAGES]
# A command that needs no shell and imports no plugin can share this process, which saves the start-up time.
IN_PROCESS_COMMAND = re.compile(r"graphlint(?: (?!-p|--plugin)[\w./=:,-]+)+")
LITERAL_COMMENT = re.compile(r"  # (None|True|False|[-\d'\"\[({].*)$")


def run_command(command, cli):
    if IN_PROCESS_COMMAND.fullmatch(command):
        return cli(*shlex.split(command)[1:])
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    process = subprocess.run(command, shell=True, capture_output=True, text=True, env=environment)
    return process.returncode, process.stdout, process.stderr


def run_console_block(text, cli):
    for example in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, *expected_lines = example.splitlines()
        exit_code, stdout, stderr = run_command(command, cli)
        assert exit_code in ((0, 1) if expected_lines else (0,)), f"{command}\n{stdout}{stderr}"
        assert [line for line in expected_lines if line not in stdout] == [], f"{command}\n{stdout}"


def run_python_block(text, namespace):
    """Execute `text`. An expression whose comment is a Python literal must have that value."""
    lines = text.splitlines()
    for statement in ast.parse(text).body:
        source, comment = ast.unparse(statement), LITERAL_COMMENT.search(lines[statement.end_lineno - 1])
        if comment and isinstance(statement, ast.Expr) and is_literal(comment[1]):
            assert eval(source, namespace) == ast.literal_eval(comment[1]), source
        else:
            exec(source, namespace)


def is_literal(text):
    try:
        ast.literal_eval(text)
    except SyntaxError, ValueError:
        return False
    return True


def has_examples(page):
    return page in DIALECT_PAGES or "```console" in page.read_text()


@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=lambda page: page.name)
def test_examples_produce_documented_output(page, project, cli):
    directory = project({})
    shutil.copytree(EXAMPLES, directory / "corpus/examples")
    shutil.copytree(EXAMPLES / "atomic", directory / "graphs")
    namespace = {"graphlint": graphlint}
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            project({title: text})
        elif language == "console":
            run_console_block(text, cli)
        elif language == "python" and page in DIALECT_PAGES:
            run_python_block(text, namespace)
        elif language == "toml" and page in DIALECT_PAGES:
            project({"example.toml": text})
            assert graphlint.check("graphs", config="example.toml").failing == []


def test_readme_shows_complete_output(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    output = cli("check", "corpus/examples").out
    assert f"$ graphlint check corpus/examples\n{output}```" in (ROOT / "README.md").read_text()


def read_prose(page):
    return BLOCK.sub("", page.read_text())


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", read_prose(page), flags=re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_link_targets_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("name", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_repository_paths_exist(name):
    paths = re.findall(r"`([a-z]+/[\w./-]*)`", read_prose(ROOT / name))
    assert paths
    assert [path for path in paths if not (ROOT / path.replace("DIALECT", "atomic")).exists()] == []


@pytest.mark.parametrize("module", [graphlint, graphlint.model, graphlint.source], ids=lambda module: module.__name__)
def test_plugin_page_lists_public_names(module):
    table = (ROOT / "docs/plugins.md").read_text().partition(f"\n| `{module.__name__}` |")[2].partition("\n| `")[0]
    assert set(re.findall(r"`(\w+)`", table)) == set(module.__all__)
