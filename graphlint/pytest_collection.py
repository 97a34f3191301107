"""`pytest --graphlint`: a test of the rules for each file, and of the proof, runs and policies for each graph."""

import os
from collections.abc import Callable, Generator, Iterator
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pytest

from graphlint import File, PluginError, UsageError, Workflow
from graphlint.config.options import RunOptions
from graphlint.lint.checker import Checker, merge_results
from graphlint.lint.discovery import discover_files
from graphlint.lint.policy_paths import find_unmatched_policies
from graphlint.lint.results import FileResult
from graphlint.model import format_run
from graphlint.report.simulation import format_simulation
from graphlint.report.terminal import Palette, escape_text
from graphlint.report.text import render_text
from graphlint.workspace.workspace import Workspace

_VERDICT_RULES = ("unbounded-loop", "undecided")


class GraphCollector:
    """`get_keywords` returns the API keywords for the plugins that pytest has loaded so far."""

    def __init__(self, config: pytest.Config, get_keywords: Callable[[pytest.Config], dict[str, Any]]) -> None:
        self._config, self._get_keywords = config, get_keywords
        self._files: dict[Path, File] = {}
        self._graph_directories: set[Path] = set()
        self._forced_directories: set[Path] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        faults: list[str] = []
        try:
            self._files = {file.path: file for file in self._discover_files(faults) if file.detection}
            faults += map(str, find_unmatched_policies(self._checker.workspace, []))
        except (UsageError, PluginError) as error:
            faults.append(str(error))
        if faults:
            raise pytest.UsageError("\n".join(map(escape_text, faults)))
        self._graph_directories = {directory for path in self._files for directory in path.parents}

    def _discover_files(self, faults: list[str]) -> list[File]:
        arguments = (self._config.invocation_params.dir / argument.partition("::")[0] for argument in self._config.args)
        paths = [os.path.relpath(path) for path in arguments if path.exists()]
        # A Python file is usually a test module, so it is a graph only if a search would detect it.
        python_paths = [os.path.abspath(path) for path in paths if path.endswith(".py")]
        options = RunOptions.from_keywords(**self._get_keywords(self._config))
        workspace = Workspace([path for path in paths if not path.endswith(".py")], options)
        self._checker = Checker(workspace)
        python_candidates = workspace.finder.filter_paths(python_paths, workspace.working_directory, faults)
        return [*discover_files(workspace, faults), *map(workspace.store.get_file, python_candidates)]

    def pytest_collection_finish(self) -> None:
        """Fail rather than skip the rules of a `conftest.py` that pytest loaded after the graphs were detected."""
        for module in self._get_keywords(self._config)["plugins"]:
            if module not in self._checker.workspace.options.plugins:
                advice = "move them to the top-level conftest.py, or to a module that is loaded with -p"
                raise pytest.UsageError(f"{module.__file__}: graphlint hooks were loaded too late to run; {advice}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Enter the directories of `norecursedirs`, such as hidden ones, for their graphs and nothing else."""
        if collection_path in self._graph_directories:
            if not any(fnmatch(collection_path.name, pattern) for pattern in self._config.getini("norecursedirs")):
                return None
            self._forced_directories.add(collection_path)
            return False
        if collection_path not in self._files and not self._forced_directories.isdisjoint(collection_path.parents):
            return True
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        collectors = yield
        if file_path not in self._files:
            return collectors
        # pytest imports any Python file that is named on its command line, and a graph must not be executed.
        if not any(file_path.match(pattern) for pattern in self._config.getini("python_files")):
            collectors = [collector for collector in collectors if not isinstance(collector, pytest.Module)]
        graph_file = GraphFile.from_parent(parent, path=file_path, checker=self._checker, file=self._files[file_path])
        return [graph_file, *collectors]


class GraphFile(pytest.File):
    """Each `_check` method returns a failure message, or None."""

    def __init__(self, *, checker: Checker, file: File, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._checker, self._file = checker, file

    def collect(self) -> Iterator[GraphTest]:
        yield GraphTest.from_parent(self, name="rules", check=self._check_rules)
        workflows = self._checker.loader.load_workflows(self._file)
        has_several = len(workflows) > 1
        seen_names = set()
        for index, workflow in enumerate(workflows):
            test_id = f"{workflow.name}{index}" if workflow.name in seen_names else workflow.name
            seen_names.add(workflow.name)
            suffix = f"[{escape_text(test_id)}]" if has_several else ""
            check_runs = partial(self._check_runs, workflow, has_several)
            yield GraphTest.from_parent(self, name=f"proof{suffix}", check=partial(self._check_proof, workflow))
            yield GraphTest.from_parent(self, name=f"runs{suffix}", check=check_runs)
            for policy_index, policy in enumerate(workflow.policies):
                check_policy = partial(self._check_policy, workflow, policy_index)
                yield GraphTest.from_parent(
                    self, name=f"policy[{escape_text(policy.name)}]{suffix}", check=check_policy
                )

    @cached_property
    def _file_result(self) -> FileResult:
        return self._checker.check_file(self._file)

    def _is_verdict_accepted(self) -> bool:
        """Return whether `check` accepts the verdict, because its finding is ignored or in the baseline."""
        result = self._file_result
        failing_rules = {finding.rule for finding in result.findings if finding.fails}
        if result.faults or not failing_rules.isdisjoint(_VERDICT_RULES):
            return False
        return not failing_rules or any(finding.rule in _VERDICT_RULES for finding in result.baselined)

    def _check_rules(self) -> str | None:
        result = merge_results([self._file_result])
        return (
            render_text(result, quiet=True) + "\n".join(map(escape_text, result.faults)) if result.exit_code else None
        )

    def _check_proof(self, workflow: Workflow) -> str | None:
        if workflow.refusal:
            pytest.skip(workflow.refusal)
        proof = workflow.prove()
        if proof.verdict not in ("proved", "gated") and self._is_verdict_accepted():
            pytest.skip(f"the verdict is '{proof.verdict}', and its finding is ignored or in the baseline")
        if lasso := proof.counterexample:
            return escape_text(f"unbounded: {format_run([*lasso.prefix, *lasso.loop], goes_on=True)}")
        return None if proof.verdict in ("proved", "gated") else escape_text(f"{proof.verdict}: {proof.reason}")

    def _check_policy(self, workflow: Workflow, index: int) -> str | None:
        result = workflow.policy_results[index]
        if result.holds:
            return None
        lines = [f"{problem.message}; run: {format_run(problem.run)}" for _, problem in result.violations]
        return "\n".join(map(escape_text, lines or [f"{result.status}: {result.reason}"]))

    def _check_runs(self, workflow: Workflow, show_name: bool) -> str | None:
        if not workflow.runnable:
            pytest.skip(workflow.own_proof.reason)
        simulation = workflow.simulate(self.config.getoption("graphlint_runs"), self.config.getoption("graphlint_seed"))
        violated_properties = {violation.property for violation in simulation.violations}
        is_proof_consistent = workflow.own_proof.verdict in ("unbounded", "unknown")
        if violated_properties == {"run-ends"} and is_proof_consistent and self._is_verdict_accepted():
            pytest.skip("a run does not end, and its finding is ignored or in the baseline")
        lines = [*format_simulation(workflow, simulation, show_name, Palette(False)), f"seed {simulation.seed}"]
        return "\n".join(lines) if simulation.violations else None


class GraphTest(pytest.Item):
    """`check` returns a failure message, or None."""

    def __init__(self, *, check: Callable[[], str | None], **keywords: Any) -> None:
        super().__init__(**keywords)
        self._check = check
        self.add_marker("graphlint")

    def runtest(self) -> None:
        if failure := self._check():
            pytest.fail(failure, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}: {self.name}"
