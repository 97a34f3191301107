"""Running rules on a loaded file, and applying its settings and suppressions to their problems."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from graphlint.config.settings import Settings
from graphlint.model import Claim, Dialect, File, Graph, PluginError, Problem, Reading, Rule, Scope
from graphlint.model.rules import PER_GRAPH
from graphlint.source import Place, Source, Span
from graphlint.workspace.workspace import Workspace

from .findings import RuleProblem, build_finding, get_sort_key
from .results import Finding
from .suppressions import Ignores
from .workflow import Workflow
lazy from .baseline import Baseline


class LoadedFile(NamedTuple):
    """A parsed file. `load_problems` are those of the rules that decide whether its runtime accepts it."""

    dialect: Dialect
    claim: Claim
    reading: Reading
    load_problems: list[RuleProblem]
    workflows: dict[Graph, Workflow]


class _RuleCall:
    """A rule, and the scopes that it runs on, which its parameter names determine."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        needs_graph = any(parameter in PER_GRAPH for parameter in rule.needs)
        has_file_scope = "scope" in rule.needs or not needs_graph
        has_graph_scopes = "scope" in rule.needs or needs_graph
        # The scopes of a file are its reading, followed by its graphs.
        self.scope_slice = slice(0 if has_file_scope else 1, None if has_graph_scopes else 1)


class _Arguments(dict[str, Any]):
    """The arguments for the rules that run on `scope`, by parameter name. Each is computed when first requested."""

    def __init__(self, runner: RuleRunner, loaded: LoadedFile, scope: Scope) -> None:
        super().__init__(scope=scope, graph=scope)
        self.graph = scope if isinstance(scope, Graph) else None
        self._runner, self._loaded = runner, loaded

    def __missing__(self, parameter: str) -> Any:
        value = self[parameter] = self._compute_argument(parameter)
        return value

    def _compute_argument(self, parameter: str) -> Any:
        reading = self._loaded.reading
        match parameter:
            case "workflow":
                return self._loaded.workflows[self["graph"]]
            case "proof":
                return self["workflow"].analysis
            case "settings":
                return self._runner.get_settings(reading.file)
            case "ignores":
                return self._runner.get_ignores(_get_commented_source(reading))
            case "reading":
                return reading
        return getattr(reading, parameter)


def _get_commented_source(reading: Reading) -> Source:
    """The comments of a notebook are in its code cells, which are the source of its graphs."""
    file = reading.file
    sources = (graph.place.span().source for graph in reading.graphs) if file.suffix == ".ipynb" else ()
    return next((source for source in sources if source.path == file.path), file.source)


class RuleRunner:
    """With `details`, findings include the edits of their fixes and the locations of their runs."""

    def __init__(self, workspace: Workspace, details: bool) -> None:
        self._workspace, self._details = workspace, details
        self._ignores: dict[Source, Ignores] = {}
        self._calls: dict[tuple[str | None, str, bool], list[_RuleCall]] = {}

    def run_load_rules(self, loaded: LoadedFile) -> list[RuleProblem]:
        """Run the rules with `refuses`. They run even if disabled, because the verdict depends on them."""
        scopes = self._list_scopes(loaded)
        return [problem for call in self._select_calls(loaded, refuses=True) for problem in _run_rule(call, scopes)]

    def collect_findings(self, loaded: LoadedFile, plugin_errors: list[PluginError]) -> list[Finding]:
        """Run the other enabled rules. A rule that raises is added to `plugin_errors`, and the rest still run."""
        file, scopes = loaded.reading.file, self._list_scopes(loaded)
        settings = self.get_settings(file)
        findings = list(self.report_problems(loaded.load_problems, file))
        calls = self._select_calls(loaded, refuses=False)
        if loaded.reading.error:
            # A file that does not parse has no model, but its budgets and policies must still not pass.
            calls = [call for call in calls if settings.is_requested(call.rule.name)]
        elif settings.select or settings.ignore:
            calls = [call for call in calls if settings.enables(call.rule.name)]
        for call in calls:
            try:
                problems = _run_rule(call, scopes)
            except PluginError as error:
                plugin_errors.append(error)
            else:
                if problems:
                    findings += self.report_problems(problems, file)
        unique_findings = {get_sort_key(finding): finding for finding in findings}
        return [unique_findings[key] for key in sorted(unique_findings)]

    def report_problems(self, problems: Iterable[RuleProblem], file: File) -> Iterator[Finding]:
        """Yield a finding for each of `problems` that neither the settings of `file` nor a comment suppress."""
        settings = self.get_settings(file)
        for rule_problem in problems:
            name, place = rule_problem.rule.name, rule_problem.problem.place
            if not settings.enables(name):
                continue
            span = place.span()
            # A multi-line string cannot contain a comment, so a comment on its key applies to all of it.
            lines = [span.line, place.mark.get_head_span().line] if isinstance(place, Place) else [span.line]
            is_ignored = self.get_ignores(span.source).suppress_finding(name, lines) or name in settings.ignore
            if is_ignored and not settings.is_requested(name):
                continue
            finding = build_finding(rule_problem, span, self._workspace.format_path, self._details)
            level = settings.get_level(name, finding.severity)
            finding = finding._replace(severity=level, fails=settings.is_failing(level))
            yield _explain_ignored_request(finding, settings) if is_ignored else finding

    def apply_baseline(self, findings: list[Finding], file: File) -> tuple[list[Finding], list[Finding]]:
        """Return those of `findings` that are new, and those that the baseline of `file` covers."""
        baseline_path = self.get_settings(file).baseline
        if baseline_path is None or not self._workspace.options.use_baseline:
            return findings, []
        baseline = file.get_or_build(("baseline", baseline_path), lambda: Baseline(baseline_path))
        return baseline.partition_findings(findings)

    def get_ignores(self, source: Source) -> Ignores:
        if source not in self._ignores:
            self._ignores[source] = Ignores(source, self._workspace.plugins)
        return self._ignores[source]

    def get_settings(self, file: File) -> Settings:
        return self._workspace.settings.resolve(file.path)

    def _select_calls(self, loaded: LoadedFile, refuses: bool) -> list[_RuleCall]:
        dialect_name, kind = None if loaded.reading.error else loaded.dialect.name, loaded.claim.kind
        key = dialect_name, kind, refuses
        if key not in self._calls:
            rules = [
                rule
                for rule in self._workspace.plugins.get_rules(dialect_name)
                if bool(rule.refuses) == refuses and (dialect_name is None or not rule.kinds or kind in rule.kinds)
            ]
            # Rules that inspect ignore comments run last, when it is known which comments were used.
            self._calls[key] = [_RuleCall(rule) for rule in sorted(rules, key=lambda rule: "ignores" in rule.needs)]
        return self._calls[key]

    def _list_scopes(self, loaded: LoadedFile) -> list[_Arguments]:
        return [_Arguments(self, loaded, scope) for scope in (loaded.reading, *loaded.reading.graphs)]


def _run_rule(call: _RuleCall, scopes: list[_Arguments]) -> list[RuleProblem]:
    rule, rule_problems = call.rule, []
    for scope in scopes[call.scope_slice]:
        arguments = [scope[parameter] for parameter in rule.needs]
        try:
            problems = [*(rule.check(*arguments) or ())]
        except (Exception, SystemExit) as error:
            raise PluginError(f"rule '{rule.name}' failed: {type(error).__name__}: {error}") from error
        for problem in problems:
            if not isinstance(problem, Problem) or not isinstance(problem.place, (Place, Span)):
                raise PluginError(f"rule '{rule.name}' must yield graphlint.Problem(place, message, help)")
            rule_problems.append(RuleProblem(rule, problem, scope.graph))
    return rule_problems


def _explain_ignored_request(finding: Finding, settings: Settings) -> Finding:
    """An ignore never hides the finding of a budget or a policy. It makes that of a budget setting a note."""
    if settings.is_enforced(finding.rule):
        subject = "a policy" if settings.has_policy_rule(finding.rule) else f"--{finding.rule}"
        return finding._replace(help=f"{finding.help}; an ignore does not apply to {subject}")
    message = f"{finding.message}; it is not enforced, because this finding is ignored"
    return finding._replace(severity="note", message=message, fails=False)
