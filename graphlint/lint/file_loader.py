"""Parsing each file once, and deciding whether its runtime would accept it."""

from collections.abc import Sequence

from graphlint.model import Call, Detection, File, Graph, Proof, Reading
from graphlint.proof import CallTotals
from graphlint.source import Edit, Source, SourceError
from graphlint.workspace.workspace import Workspace
lazy from graphlint.source import NotebookSource

from .findings import build_finding
from .results import Finding
from .rule_runner import LoadedFile, RuleRunner
from .suppressions import Ignores
from .workflow import Workflow


class FileLoader:
    """The loaded files of one command. `details` is passed to the `RuleRunner`."""

    def __init__(self, workspace: Workspace, details: bool = False) -> None:
        self.workspace = workspace
        self.rule_runner = RuleRunner(workspace, details)
        self.call_totals = CallTotals(self._get_own_proof, self.load_callees)
        self._details = details
        self._loaded: dict[File, LoadedFile | None] = {}
        self._findings: dict[File, Sequence[Finding]] = {}

    def load_file(self, file: File) -> LoadedFile | None:
        """Return None if no dialect claims `file`."""
        if file not in self._loaded:
            detection = file.detection
            self._loaded[file] = self._parse_file(file, detection) if detection else None
        return self._loaded[file]

    def load_workflows(self, file: File) -> list[Workflow]:
        loaded = self.load_file(file)
        return list(loaded.workflows.values()) if loaded else []

    def load_callees(self, call: Call) -> Sequence[Graph]:
        loaded = self.load_file(call.target) if call.target else None
        graphs = loaded.reading.graphs if loaded else ()
        return [graph for graph in graphs if graph.name == call.target_name] if call.target_name else graphs

    def get_workflow(self, graph: Graph) -> Workflow:
        return self._get_loaded_file(graph.file).workflows[graph]

    def load_edited_workflow(self, graph: Graph, edit: Edit) -> Workflow | None:
        """Return `graph` as it would be after `edit`, which is not written. None if the edit loses the graph."""
        source, start, end = edit.span
        if isinstance(source, NotebookSource):
            return None
        content = (source.text[:start] + edit.text + source.text[end:]).encode()
        options = self.workspace.options
        workspace = Workspace(
            self.workspace.arguments, options._replace(contents={**options.contents, source.path: content})
        )
        index = list(self._get_loaded_file(graph.file).workflows).index(graph)
        workflows = FileLoader(workspace).load_workflows(workspace.store.get_file(str(graph.file.path)))
        return workflows[index] if index < len(workflows) else None

    def get_findings(self, file: File) -> Sequence[Finding]:
        if file not in self._findings:
            self._findings[file] = self.rule_runner.collect_findings(self._get_loaded_file(file), [])
        return self._findings[file]

    def get_refusals(self, graph: Graph, reported_only: bool) -> list[Finding]:
        load_problems = self._get_loaded_file(graph.file).load_problems
        causes = [cause for cause in load_problems if cause.refuses and cause.graph in (None, graph)]
        if reported_only:
            if not self.workspace.options.use_baseline:
                return []  # the baseline that is being written will cover them
            reported = list(self.rule_runner.report_problems(causes, graph.file))
            return self.rule_runner.apply_baseline(reported, graph.file)[0]
        format_path = self.workspace.format_path
        return [build_finding(cause, cause.problem.place.span(), format_path, self._details) for cause in causes]

    def get_ignores(self, source: Source) -> Ignores:
        return self.rule_runner.get_ignores(source)

    def _parse_file(self, file: File, detection: Detection) -> LoadedFile:
        dialect, claim = self.workspace.plugins.dialects[detection.dialect_name], detection.claim
        try:
            reading = dialect.read(file, claim)
        except SourceError as error:
            placeholder_graphs = [Graph(file, file.path.stem, error.span)] if claim.holds_graph else []
            reading = Reading(file, None, placeholder_graphs)
            reading.error = error
        loaded = LoadedFile(dialect, claim, reading, [], {})
        loaded.load_problems.extend(self.rule_runner.run_load_rules(loaded))
        refused_graphs = {problem.graph for problem in loaded.load_problems if problem.refuses}
        for graph in reading.graphs:
            is_refused = graph in refused_graphs or None in refused_graphs
            loaded.workflows[graph] = Workflow(
                self, graph, dialect.name, "the runtime refuses it" if is_refused else ""
            )
        return loaded

    def _get_loaded_file(self, file: File) -> LoadedFile:
        loaded = self.load_file(file)
        assert loaded is not None, "a file that holds a graph has a dialect"
        return loaded

    def _get_own_proof(self, graph: Graph) -> Proof:
        return self.get_workflow(graph).own_proof
