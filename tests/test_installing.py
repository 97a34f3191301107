"""The installed package. pip needs its index here, for the build backend and the dependencies."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import venv

import pytest

from graphlint.cli.group import dispatch_command
from graphlint.config.plugins import load_plugins
from graphlint.source import decode_source, read_yaml
from tests.audit.recordings import format_neutral_log
from tests.editor import Editor
from tests.examples import ENDLESS, EXAMPLES, HEALTHY, ROOT, ROUTER, UNTIDY, named
from tests.test_plugins import PLUGIN

GIT = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
DIALECTS = load_plugins(()).dialects
# A command line, its exit code and part of its output. Together they import each dependency and read each data file.
COMMAND_CASES = [
    ("check untidy.yaml --fix --exclude=drafts/", 0, "proved"),
    ("check invalid.yaml --format=sarif", 1, "version"),
    ("simulate graphs --runs=20", 0, "no violations"),
    ("estimate graphs/atomic", 0, "p95"),
    ("audit graphs/atomic/ship-change.yaml runs.jsonl", 0, "1 run"),
    ("render graphs/atomic/release.yaml --format=html", 0, "<svg"),
    ("compare old new", 0, "review"),
    ("rules unbounded-loop", 0, "Passes"),
    *((f"new {name}-starter --dialect={name}", 0, "Wrote") for name, dialect in DIALECTS.items() if dialect.starter),
]


def run_command(*command, cwd, check=True, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    environment["PIP_COMPILE"] = "0"  # compiling every dependency takes most of the time of an installation
    process = subprocess.run(
        list(map(str, command)), cwd=cwd, capture_output=True, text=True, env=environment | variables
    )
    assert process.returncode == 0 or not check, process.stdout + process.stderr
    return process


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's package, as a git repository of its own."""
    copy = tmp_path_factory.mktemp("repository")
    for name in ("graphlint", "rules", "schemas"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Package"]):
        run_command(*GIT, *arguments, cwd=copy)
    return copy


def run_pip(bin_directory, *arguments, **variables):
    """Run this environment's pip on the one of `bin_directory`, which then holds only what graphlint requires."""
    pip = sys.executable, "-m", "pip", "--python", bin_directory / "python"
    run_command(*pip, *arguments, cwd=bin_directory, **variables)


def create_environment(directory):
    """Return the `bin` of an empty environment, which is where the action puts its own."""
    venv.create(directory / "graphlint", symlinks=True)
    return directory / "graphlint/bin"


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """A `PYTHONPATH` with the build backend and pytest. In an environment, they could hide an undeclared dependency."""
    target = tmp_path_factory.mktemp("tools")
    build_requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    run_command(sys.executable, "-m", "pip", "install", "--target", target, "pytest", *build_requirements, cwd=target)
    return str(target)


@pytest.fixture(scope="module")
def wheel_install(repository, tools, tmp_path_factory):
    """An environment that holds a wheel built from the source distribution. Every dependency must have a wheel."""
    directory = tmp_path_factory.mktemp("wheel")
    run_command(
        sys.executable,
        "-m",
        "build",
        "--no-isolation",
        "--outdir",
        directory,
        repository,
        cwd=directory,
        PYTHONPATH=tools,
    )
    bin_directory = create_environment(directory)
    run_pip(bin_directory, "install", "--only-binary=:all:", *directory.glob("*.whl"))
    return bin_directory


@pytest.fixture(scope="module")
def git_install(repository, tools, wheel_install, tmp_path_factory):
    """An environment that is installed from the repository's URL. It starts with the wheel's dependencies."""
    bin_directory = create_environment(tmp_path_factory.mktemp("git"))
    shutil.copytree(
        wheel_install.parent / "lib",
        bin_directory.parent / "lib",
        ignore=shutil.ignore_patterns("*graphlint*"),
        copy_function=os.link,
        dirs_exist_ok=True,
    )
    # The test of the pre-commit hooks covers an isolated build.
    run_pip(bin_directory, "install", "--no-build-isolation", f"git+{repository.as_uri()}", PYTHONPATH=tools)
    return bin_directory


def list_diagnostic_codes(bin_directory, directory):
    editor = Editor(directory, [bin_directory / "python", "-I", bin_directory / "graphlint"])
    diagnostics = editor.open_document("unsaved.yaml", ENDLESS)
    assert editor.close() == 0
    return [diagnostic["code"] for diagnostic in diagnostics]


@pytest.mark.parametrize("installation", ["wheel_install", "git_install"])
def test_every_command_runs_outside_checkout(installation, request, project, tmp_path):
    bin_directory = request.getfixturevalue(installation)
    shutil.copytree(EXAMPLES, tmp_path / "graphs")
    project(
        {"runs.jsonl": format_neutral_log("plan build review finish __handoff"), "untidy.yaml": named("untidy", UNTIDY)}
    )
    project({"old/a.yaml": named("a"), "new/a.yaml": named("a").replace("at most 2", "at most 1")})
    project({"invalid.yaml": named("invalid").replace("version: 1.0.0", "version: []")})

    def run_graphlint(command_line, expected_code=0):
        process = run_command(bin_directory / "graphlint", *command_line.split(), cwd=tmp_path, check=False)
        assert process.returncode == expected_code, process.stdout + process.stderr
        return process.stdout

    assert {line.split()[0] for line, *_ in COMMAND_CASES} | {"lsp"} == set(dispatch_command.list_commands(None))
    for command_line, expected_code, expected_text in COMMAND_CASES:
        assert expected_text in run_graphlint(command_line, expected_code), command_line
    graphs = json.loads(run_graphlint("check graphs --format=json"))["graphs"]
    assert {graph["dialect"] for graph in graphs if graph["verdict"] == "proved"} == set(DIALECTS)
    assert list_diagnostic_codes(bin_directory, tmp_path) == ["unbounded-loop"]


def test_pytest_plugin_collects_graphs(wheel_install, tools, project, tmp_path):
    project({"good.yaml": named("good"), "bad.yaml": ENDLESS})
    command = wheel_install / "python", "-m", "pytest", "--graphlint", "--graphlint-runs=5", "-rA"
    output = run_command(*command, cwd=tmp_path, check=False, PYTHONPATH=tools).stdout
    assert ("PASSED good.yaml" in output, "FAILED bad.yaml" in output, "FAILED good" in output) == (True, True, False)


def test_entry_point_plugin_is_loaded(wheel_install, tools, project, tmp_path):
    metadata = '[project]\nname = "house"\nversion = "1"\n[project.entry-points.graphlint]\nhouse = "house"\n'
    rule = PLUGIN.format(body="yield Problem(graph.place, 'against the house', 'comply')")
    project({"package/pyproject.toml": metadata, "package/house.py": rule, "graph.yaml": HEALTHY})
    pip_arguments = "install", "--no-build-isolation", "--target=plugins", "./package"
    run_command(sys.executable, "-m", "pip", *pip_arguments, cwd=tmp_path, PYTHONPATH=tools)
    process = run_command(
        wheel_install / "graphlint", "check", "graph.yaml", cwd=tmp_path, check=False, PYTHONPATH="plugins"
    )
    assert (process.returncode, "warning[house-rule]: against the house" in process.stdout) == (1, True)


def test_action_check_step_writes_annotations_and_sarif(wheel_install, project, tmp_path):
    project({"my graphs/a.yaml": HEALTHY, "b.yaml": ENDLESS})
    script = read_yaml(decode_source(ROOT, (ROOT / "action.yml").read_bytes())).data["runs"]["steps"][-1]["run"]
    inputs = {"PATHS": "my graphs\n", "ARGS": "--max-steps 7", "SARIF_FILE": "out.sarif"}
    process = run_command(
        "bash", "-e", "-c", script, cwd=tmp_path, check=False, RUNNER_TEMP=str(wheel_install.parent.parent), **inputs
    )
    assert (process.returncode, process.stdout.count("::error file=my graphs/a.yaml")) == (1, 1)
    assert '"ruleId": "max-steps"' in (tmp_path / "out.sarif").read_text()


def test_hooks_run_under_pre_commit(repository, project, tmp_path, tmp_path_factory):
    revision = run_command("git", "rev-parse", "HEAD", cwd=repository).stdout.strip()
    config = f"repos:\n- repo: {repository}\n  rev: {revision}\n  hooks:\n  - id: graphlint\n"
    home = {"PRE_COMMIT_HOME": str(tmp_path_factory.mktemp("pre-commit"))}

    def commit_files(files):
        project(files)
        run_command("git", "add", "--all", cwd=tmp_path)
        process = run_command(*GIT, "commit", "-m", "Change", cwd=tmp_path, check=False, **home)
        return process.returncode, process.stdout + process.stderr

    run_command("git", "init", "-q", cwd=tmp_path)
    run_command(
        sys.executable, "-m", "pre_commit", "install", "-t", "pre-commit", "-t", "commit-msg", cwd=tmp_path, **home
    )
    assert commit_files({".pre-commit-config.yaml": config, "ship.yaml": HEALTHY, "outer.yaml": ROUTER})[0] == 0
    code, output = commit_files({"-notes.txt": "No graph."})
    assert (code, output.count("Passed")) == (0, 1)
    code, output = commit_files({"ship.yaml": ENDLESS})
    assert (code, "error[unbounded-loop]" in output) == (1, True)
    (tmp_path / "ship.yaml").unlink()
    code, output = commit_files({})
    assert (code, output.count("error["), "outer.yaml:11:15" in output) == (1, 1, True)
    code, output = commit_files(
        {".pre-commit-config.yaml": config.replace("id: graphlint", "id: graphlint-fix"), "ship.yaml": UNTIDY}
    )
    assert (code, (tmp_path / "ship.yaml").read_text()) == (1, HEALTHY)
