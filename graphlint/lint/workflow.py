"""A loaded graph: the object that `graphlint.load` returns and that rules receive."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol

from graphlint.config.errors import UsageError
from graphlint.config.settings import Settings
from graphlint.config.validation import SettingsValidator
from graphlint.model import Bound, Call, Edge, File, Graph, Machine, Node, Proof, Step, Undecided
from graphlint.proof import CallTotals, find_run, prove_graph
from graphlint.source import Edit, Source, Where, quote_value
from graphlint.workspace.workspace import Workspace
lazy from graphlint.estimate import Estimate, ParameterError, Parameters, WorstCase, compute_max_costs, estimate_program
lazy from graphlint.model import Policy
lazy from graphlint.policy import PolicyResult, check_policy, find_event_run
lazy from graphlint.proof.program import Program
lazy from graphlint.simulate.driver import simulate_graph
lazy from graphlint.simulate.policies import PolicyMonitors
lazy from graphlint.simulate.results import Simulation
lazy from graphlint.simulate.run import Run

from .results import Finding, GraphResult, PolicyStatus
from .suppressions import Ignore, Ignores


class WorkflowContext(Protocol):
    """What a `Workflow` needs from the `FileLoader` that created it."""

    workspace: Workspace
    call_totals: CallTotals

    def get_workflow(self, graph: Graph) -> Workflow: ...
    def load_callees(self, call: Call) -> Sequence[Graph]: ...
    def load_edited_workflow(self, graph: Graph, edit: Edit) -> Workflow | None: ...
    def get_findings(self, file: File) -> Sequence[Finding]: ...
    def get_refusals(self, graph: Graph, reported_only: bool) -> list[Finding]: ...
    def get_ignores(self, source: Source) -> Ignores: ...


class Workflow:
    """`graph` is the model. `refusal` says why the runtime would refuse it, and is empty otherwise."""

    def __init__(self, context: WorkflowContext, graph: Graph, dialect: str, refusal: str) -> None:
        self._context = context
        self.graph = graph
        self.dialect = dialect
        self.refusal = refusal

    def __repr__(self) -> str:
        return f"<Workflow {self.name!r} in {self.path}>"

    @property
    def name(self) -> str:
        return self.graph.name

    @property
    def path(self) -> str:
        return self._context.workspace.format_path(self.graph.file.path)

    @property
    def nodes(self) -> Sequence[Node]:
        return self.graph.nodes

    @property
    def edges(self) -> Sequence[Edge]:
        return self.graph.edges

    @property
    def bounds(self) -> Sequence[Bound]:
        return self.graph.bounds

    @property
    def runnable(self) -> bool:
        return not (self.refusal or self.graph.partial or self.graph.machine is None)

    @property
    def has_failing_refusal(self) -> bool:
        """Whether a refusal fails the check already. It is then the one finding for that mistake."""
        return bool(self.refusal) and any(finding.fails for finding in self.get_refusals(reported_only=True))

    @property
    def machine(self) -> Machine[Any]:
        if self.graph.machine is None or self.graph.partial:
            raise Undecided(f"{self.path}: cannot run {quote_value(self.name)}: {self.own_proof.reason}")
        return self.graph.machine

    @cached_property
    def analysis(self) -> Proof:
        """The proof as if the runtime accepted the file, so that one check reports its other problems too."""
        return prove_graph(self.graph)

    @cached_property
    def own_proof(self) -> Proof:
        """The proof without called graphs."""
        return Proof("unknown", reason=self.refusal) if self.refusal else self.analysis

    @property
    def settings(self) -> Settings:
        return self._context.workspace.settings.resolve(self.graph.file.path)

    @property
    def ignores(self) -> Sequence[Ignore]:
        """The ignore comments of this graph's file."""
        return self._context.get_ignores(self.graph.place.span().source).comments

    @property
    def policies(self) -> Sequence[Policy]:
        """The policies in the settings whose `paths` match this graph's file."""
        return self.settings.policies

    @cached_property
    def policy_results(self) -> list[PolicyResult]:
        return [self._decide_policy(policy) for policy in self.policies]

    @cached_property
    def policy_monitors(self) -> PolicyMonitors | None:
        """What checks `policies` on single runs; None if there is no policy."""
        return PolicyMonitors(self.program, self.policies) if self.policies else None

    @cached_property
    def program(self) -> Program:
        """This graph with those that it calls."""
        context = self._context
        return Program(self.graph, lambda graph: context.get_workflow(graph).prove(), context.load_callees)

    def locate_setting(self, *names: str) -> Where:
        """Return where `names` are written in this graph's settings, or the graph itself if they are not."""
        return self._context.workspace.settings.locate_setting(self.graph.file.path, *names) or self.graph.place

    def get_refusals(self, reported_only: bool = False) -> list[Finding]:
        """Return the findings for which the runtime refuses this graph; suppressed ones too, unless `reported_only`."""
        return self._context.get_refusals(self.graph, reported_only)

    def get_findings(self) -> Sequence[Finding]:
        """Return the findings of this graph's file, including those that a baseline covers."""
        return self._context.get_findings(self.graph.file)

    def build_result(self) -> GraphResult:
        """Return this graph's entry in the result of a check."""
        statuses = [PolicyStatus(item.policy.name, item.status) for item in self.policy_results]
        return GraphResult.from_proof(
            self.path, self.name, self.dialect, self.prove(), bool(self.graph.calls), statuses
        )

    def prove(self) -> Proof:
        """Return what holds for every run."""
        return self._proof_with_calls

    @cached_property
    def _proof_with_calls(self) -> Proof:
        return self.own_proof._replace(with_calls=self._context.call_totals.compute_total(self.graph))

    def start(self) -> Run:
        """Return a run in its initial state."""
        return Run(self.machine)

    def find_run(self, to: str, avoiding: str | Collection[str] = ()) -> list[Step] | None:
        """Return the steps of a run that reaches the event `to` through none of `avoiding`, or None if there is none.

        Raises `Undecided` if the search is inconclusive, and `ValueError` for a name that is not in the graph.
        """
        avoided_events, machine = _list_events(avoiding), self.machine
        if any(name not in self.graph.node for name in (to, *avoided_events)):
            return find_event_run(self.program, to, avoided_events)
        run = find_run(self.graph, machine, to, frozenset(avoided_events))
        return None if run is None else list(run)

    def check_policy(
        self,
        event: str,
        *,
        only_after: str | Collection[str] = (),
        reset_by: str | Collection[str] = (),
        never_after: str | Collection[str] = (),
        at_most: int | None = None,
        followed_by: str | Collection[str] = (),
        name: str = "",
    ) -> PolicyResult:
        """Return a result that is true only if the policy holds in every run. Its `run` violates the policy.

        Raises `Undecided` if the search is inconclusive, and `ValueError` for an event that is not in the graph.
        """
        policy = Policy(
            name or event,
            event,
            only_after=_list_events(only_after),
            reset_by=_list_events(reset_by),
            never_after=_list_events(never_after),
            at_most=at_most,
            followed_by=_list_events(followed_by),
        )
        if error := policy.find_definition_error():
            raise ValueError(error)
        result = self._decide_policy(policy)
        if result.status == "invalid":
            raise ValueError(result.reason)
        if result.status == "undecided":
            raise Undecided(f"{self.path}: {result.reason}")
        return result

    def _decide_policy(self, policy: Policy) -> PolicyResult:
        if self.refusal:
            return PolicyResult(policy, "undecided", reason=self.refusal)
        return check_policy(self.program, policy)

    def estimate(
        self,
        probabilities: Mapping[str, float] = frozendict(),
        costs: Mapping[str, float | Mapping[str, float]] = frozendict(),
        *,
        bounds: bool = True,
    ) -> Estimate:
        """Return the steps and costs of a run. The arguments add to the settings; a cost that is a number is in USD.

        With `bounds`, also compute what one round fewer of each bound saves. Raises `Undecided` if the runs are not
        all known, and `UsageError` for an invalid probability or cost.
        """
        validator = SettingsValidator(self._context.workspace.plugins, "", Path.cwd())
        overrides = Parameters(
            validator.parse_probabilities("probabilities", dict(probabilities)),
            validator.parse_costs("costs", dict(costs)),
        )
        return self.estimate_with_parameters(overrides, bounds=bounds)

    def estimate_with_parameters(self, overrides: Parameters, *, bounds: bool = True) -> Estimate:
        """As `estimate`, for `overrides` whose values are known to be valid."""
        if not self.runnable:
            raise Undecided(f"{self.path}: cannot estimate {quote_value(self.name)}: {self.own_proof.reason}")

        @cache
        def get_parameters(graph: Graph) -> Parameters:
            parameters = self._get_parameters(graph)
            is_root = (graph.file.path, graph.name) == (self.graph.file.path, self.name)
            return parameters.merge(overrides) if is_root else parameters

        try:
            return estimate_program(self.program, get_parameters, self._reload_program if bounds else None)
        except ParameterError as error:
            is_argument = error.key in overrides.probabilities or error.key in overrides.costs
            span = (self.graph.place if is_argument else self.locate_setting(error.key)).span()
            location = f"{self._context.workspace.format_path(span.source.path)}:{span.line}"
            raise UsageError(f"{location}: {quote_value(error.key)}: {error}") from None

    def compute_max_cost(self, unit: str = "usd") -> WorstCase:
        """Return the highest cost of any run, with the costs in the settings."""
        return self.compute_max_costs([unit])[unit]

    def compute_max_costs(self, units: Sequence[str]) -> dict[str, WorstCase]:
        """As `compute_max_cost` for each of `units`, from one enumeration of the states."""
        return compute_max_costs(self.program, cache(self._get_parameters), units)

    def _get_parameters(self, graph: Graph) -> Parameters:
        settings = self._context.workspace.settings.resolve(graph.file.path)
        return Parameters(settings.probabilities, settings.costs)

    def _reload_program(self, edit: Edit) -> Program | None:
        workflow = self._context.load_edited_workflow(self.graph, edit)
        # An edit of one of two equal calls splits their graph into two, which have other names.
        return workflow.program if workflow and workflow.runnable and workflow.name == self.name else None

    def simulate(self, runs: int | None = None, seed: int = 0, progress: Any = None) -> Simulation:
        """Execute random runs. `progress` is called with the number of runs completed."""
        return simulate_graph(self.graph, self.machine, self.own_proof, runs, seed, progress, self.policy_monitors)


def _list_events(events: str | Collection[str]) -> list[str]:
    return [events] if isinstance(events, str) else sorted(events)
