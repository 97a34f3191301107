"""A `StateGraph` as a graph."""

import ast
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from graphlint.analysis.superstep_runs import SuperstepAnalysis, SuperstepMachine
from graphlint.model import (
    Assumption,
    Bound,
    Call,
    Edge,
    File,
    Graph,
    Machine,
    Node,
    Problem,
    Proof,
    Related,
    Step,
    Trap,
    UnattendedSegments,
    Undecided,
    WithCalls,
)
from graphlint.source import format_list, quote_value
lazy from graphlint.analysis.relaxation import relax_machine

from .diagnostics import Evidence, LoopDiagnostics, find_unreachable_nodes
from .diagnostics.evidence import get_span, relate_origin
from .diagnostics.routing import list_unreached_nodes
from .lowering.routes import format_label
from .lowering.system import LoweredGraph, iter_declared_edges
from .model import END, START, Body, GraphDefinition, Name, NodeDefinition, SubgraphCall
from .parser.program import Program
from .syntax.terms import get_provenance
from .syntax.unmodelled import find_unmodelled_constructs, is_in_effect
from .syntax.values import SYMBOLIC_TYPES, Provenance

_AGENT_LIMIT = 9_999
_RECURSION = "a graph invokes itself, and each level has a fresh recursion_limit"


class LangGraph(Graph):
    """`graphs` holds the graphs of `program` that are built so far, which the graphs that call them share."""

    def __init__(
        self, file: File, definition: GraphDefinition, program: Program, graphs: dict[GraphDefinition, LangGraph]
    ) -> None:
        super().__init__(file, definition.name, get_span(definition.origin))
        self.definition, self.program = definition, program
        self._graphs = graphs
        graphs[definition] = self
        self.configured_limit: int | None = file.options["recursion-limit"]
        self.lowered: LoweredGraph | None = None
        self.analysis: SuperstepAnalysis | None = None
        self._unknown_causes = list(definition.unread)
        self._is_totalling = False
        self._add_limit()
        self._add_names()
        if not definition.unread and not definition.is_refused:
            self._lower_definition()
            self._add_unmodelled_constructs()
        self.partial = bool(self._unknown_causes)
        self.unknown_reason = self._unknown_causes[0].message if self._unknown_causes else ""
        self._add_nodes_and_edges()
        self._add_assumptions()
        self._add_calls()

    def _add_limit(self) -> None:
        limits = self.definition.limits
        explicit_limits = [limit for limit in limits if limit.origin and not limit.is_guess]
        self._guess = ""
        if self.configured_limit and all(limit.value <= self.configured_limit for limit in explicit_limits):
            self.limit, span, source = self.configured_limit, self.place, "the recursion-limit option"
        else:
            largest = max(explicit_limits if self.configured_limit else limits, key=lambda limit: limit.value)
            self.limit, span = largest.value, get_span(largest.origin) if largest.origin else self.place
            source = "the largest that was found" if largest.origin else "the default"
            if not self.configured_limit and any(limit.is_guess for limit in limits):
                self._guess = (
                    f"a recursion_limit of at most {self.limit:,}, which is set to a value that is not constant"
                )
        self._has_default_limit = source == "the default"
        words = f"recursion_limit ({source}), which no caller raises"
        self.bounds.append(Bound("", None, None, self.limit, span, words))

    def _add_names(self) -> None:
        definition = self.definition
        if definition.duplicates:
            names = [*(node.name for node in definition.nodes.values()), *definition.duplicates]
            self.declare(
                "node name", ((name.text, get_span(name.use)) for name in names), effect="so add_node raises ValueError"
            )
        missing = {name.origin: name for name in definition.missing_references if not definition.unread}
        related = [relate_origin(definition.compile_origin, "it is raised here")] if definition.compile_origin else []
        for name in missing.values():
            help = ""
            if name.text in ("START", "END"):
                help = f"use the constant {name.text} of langgraph.graph, not a string"
            self.refer(
                name.text,
                get_span(name.origin),
                definition.nodes,
                "node",
                effect="so compile() raises ValueError",
                help=help,
                related=[*related, *_relate_use(name)],
            )

    def _lower_definition(self) -> None:
        try:
            self.lowered = LoweredGraph(self.definition, self.limit, self.program.round_assumptions)
            self.analysis = SuperstepAnalysis(self.lowered.system)
        except (Undecided, RecursionError) as error:
            self.lowered = None
            reason = str(error) if isinstance(error, Undecided) else "a condition is nested too deeply to analyse"
            self._unknown_causes.append(Problem(self.place, reason, "simplify the node or its routers"))

    def _add_unmodelled_constructs(self) -> None:
        """Withhold the verdict if it could depend on such a construct.

        In a module that defines no part of this graph, only the code that the interpreter executed counts.
        """
        definition, executed_functions = self.definition, self.program.executed_functions
        routers = [router for routers in definition.routers_by_source.values() for router in routers]
        bodies = [*(node.body for node in definition.nodes.values()), *(router.body for router in routers)]
        has_counter = bool(self.lowered and self.lowered.bounds)
        own_sources = dict.fromkeys([definition.origin.source, *(body.origin.source for body in bodies)])
        for source in own_sources | dict.fromkeys(self.program.modules):
            if module := self.program.modules.get(source):
                key = ("unmodelled constructs", module)
                for construct in self.file.get_or_build(key, partial(find_unmodelled_constructs, module)):
                    if construct.replaced_name:
                        is_used = _is_name_used(construct.replaced_name, bodies, executed_functions)
                    else:
                        functions = None if source in own_sources else executed_functions
                        is_used = is_in_effect(construct, self.program.modules, functions)
                    if is_used and (has_counter or not construct.affects_counters_only):
                        message = f"{construct.description} is not modelled"
                        self._unknown_causes.append(Problem(construct.origin.get_span(), message, construct.help))

    def _add_nodes_and_edges(self) -> None:
        definition = self.definition
        self.nodes.append(Node(START, self.place, implicit=True))
        for name, node in definition.nodes.items():
            self.nodes.append(
                Node(format_label(name), get_span(node.name.use), self._describe_gate(node), summary=node.summary)
            )
        if self.lowered:
            self.edges = self.lowered.edges
            self.bounds += self.lowered.bounds
            self.assumptions += self.lowered.iter_assumptions()
        else:
            self.edges = [
                Edge(source, target, origin.get_span(), label)
                for (source, target, label), origin in iter_declared_edges(definition)
            ]
        if any(edge.target == END for edge in self.edges):
            self.nodes.append(Node(END, self.place, implicit=True))

    def _add_assumptions(self) -> None:
        definition = self.definition
        self.assumptions += definition.assumptions
        if definition.compile_origin is None:
            self.assumptions.append(Assumption("the code that compiles this builder adds nothing to it", self.place))
        nodes = definition.nodes.values()
        for selected, message in (
            (
                [node for node in nodes if _returns_external_value(node)],
                "the third-party code of {} neither routes nor pauses",
            ),
            (
                [node for node in nodes if node.body.trace.has_unread_call],
                "the unread code that {} can call neither pauses nor invokes a graph",
            ),
        ):
            if selected:
                names = format_list(node.name.text for node in selected)
                self.assumptions.append(Assumption(message.format(names), get_span(selected[0].name.use)))

    def _describe_gate(self, node: NodeDefinition) -> Assumption | None:
        """Return why a person is asked on every execution of `node`, if one is."""
        definition, name = self.definition, node.name.text
        if origin := definition.interrupts_before.get(name) or definition.interrupts_after.get(name):
            return Assumption(f"gate: a person resumes the run at {quote_value(name)}", get_span(origin))
        routes = self.lowered.list_node_routes(name) if self.lowered else []
        bodies = [node.body, *(router.body for router in definition.routers_by_source.get(name, ()))]
        pauses = [pause for body in bodies for pause in body.trace.pauses]
        if pauses and routes and all(route.asks or route.ending for route in routes):
            return Assumption(f"gate: a person answers {quote_value(name)}", get_span(pauses[0].origin))
        return None

    # Subgraphs

    def _add_calls(self) -> None:
        self._is_totalling = True
        sent_nodes = self.evidence.sent_nodes
        for name, node in self.definition.nodes.items() if self.lowered else ():
            if node.calls:
                first = node.calls[0]
                is_repeated = name in sent_nodes or any(call.is_repeated for call in node.calls)
                total = _add_totals([self._compute_call_total(call) for call in node.calls], is_repeated)
                title = first.graph.name if first.graph else "prebuilt agent"
                call = Call(format_label(name), title, get_span(first.origin), None, assumed=total)
                # The calls of a node are alternatives to the shared analyses, so only a single one can be resolved.
                is_single = len(node.calls) == 1 and not is_repeated and total.reason != _RECURSION
                if is_single and first.graph in self.program.graphs:
                    call = call._replace(target=self.file, target_name=title)
                self.calls.append(call)
        self._is_totalling = False

    def _compute_call_total(self, call: SubgraphCall) -> WithCalls:
        if call.graph is None:
            # A prebuilt agent is a tool loop. It inherits the limit, or `create_agent` sets its own.
            return WithCalls("proved", max(self.limit, _AGENT_LIMIT))
        child = self._graphs.get(call.graph) or LangGraph(self.file, call.graph, self.program, self._graphs)
        return child.compute_total()

    def compute_total(self) -> WithCalls:
        """Return the verdict and the figure of this graph with its subgraphs, for a graph that calls it."""
        if self._is_totalling:
            return WithCalls("unknown", reason=_RECURSION)
        proof = self.closed_form()
        totals = {call.node: call.assumed for call in self.calls if call.assumed}
        if any(total.reason == _RECURSION for total in totals.values()):
            return WithCalls("unknown", reason=_RECURSION)
        if proof is None or proof.max_steps is None or any(total.max_steps is None for total in totals.values()):
            return WithCalls("unknown", reason=f"{quote_value(self.name)} has no finite figure")
        steps = self.steps_with_calls({node: total.max_steps or 0 for node, total in totals.items()})
        return WithCalls("proved", steps[0], guess=proof.guess) if steps else WithCalls("unknown")

    def steps_with_calls(self, launched: Mapping[str, int]) -> tuple[int, bool] | None:
        assert self.analysis is not None
        steps = self.analysis.compute_max_total(launched)
        if steps is None and (own_steps := self.analysis.proof.max_steps) is not None:
            steps = own_steps * (1 + sum(launched.values()))
        return None if steps is None else (steps, False)

    # Runs

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.definition, self.lowered, self.analysis)

    @cached_property
    def loops(self) -> LoopDiagnostics:
        return LoopDiagnostics(self.evidence)

    def build_machine(self) -> SuperstepMachine | None:
        return self.analysis.build_machine(self.lowered.edge_indices) if self.analysis and self.lowered else None

    def build_relaxed_machine(self, nodes: Collection[str], bounds: Sequence[Bound]) -> Machine[Any] | None:
        if self.analysis is None or not isinstance(self.machine, SuperstepMachine):
            return None
        return relax_machine(self.machine, self.analysis.can_reach_limit, self.analysis.state_graph is not None, nodes)

    def closed_form(self) -> Proof | None:
        analysis = self.analysis
        if analysis is None:
            return None
        required = analysis.required_limit
        # The figure counts the steps of all invocations, and the limit those of one.
        unit = " steps between pauses" if analysis.can_pause else ""
        if analysis.state_graph is None:
            remark = "not every path was followed"
        elif required is None:
            remark = f"by {'the default ' if self._has_default_limit else ''}recursion_limit only"
        elif analysis.can_reach_limit:
            remark = f"cut off by recursion_limit; needs {required:,}{unit}"
        else:
            remark = f"needs a recursion_limit of {required:,}{unit}"
        # A subgraph can fail, and then its caller does not go on.
        has_subgraph = any(call.graph for node in self.definition.nodes.values() for call in node.calls)
        return analysis.proof._replace(
            exact=analysis.proof.exact and not has_subgraph,
            max_runs={},
            unreached=list_unreached_nodes(self.evidence),
            traps=list(self.loops.traps),
            remark=remark,
            details={"recursion_limit": self.limit, "needed_limit": required},
            guess=self._guess if analysis.can_reach_limit else "",
        )

    def qualify_proof(self, proof: Proof) -> Proof:
        """Supply `max_runs` last: counts from the machine would miss the tasks of a `Send` list of unknown length."""
        return proof._replace(max_runs=self.analysis.proof.max_runs) if self.analysis else proof

    def search_run(self, to: str, avoiding: Collection[str]) -> Sequence[Step] | None:
        assert self.analysis is not None
        return [] if to == START else self.analysis.find_run(None if to == END else to, avoiding)

    def explain_unreached(self, proof: Proof) -> Sequence[Problem]:
        return list(find_unreachable_nodes(self.evidence, bool(self.loops.stuck_keys)))

    def explain_trap(self, trap: Trap, proof: Proof) -> Problem | None:
        return self.loops.traps[trap]

    def list_unknown_causes(self, proof: Proof) -> Sequence[Problem]:
        """Report the first cause only: later ones usually follow from it."""
        return [
            cause._replace(message=f"{quote_value(self.name)} has no verdict: {cause.message}")
            for cause in self._unknown_causes[:1]
        ]


def _is_name_used(name: str, bodies: Sequence[Body], executed_functions: Collection[ast.AST]) -> bool:
    """Return whether `name` is that of one of `bodies`, or of a function of the project that was executed."""
    is_body = any(name in (body.name, body.origin.get_span().text) for body in bodies)
    return is_body or any(getattr(function, "name", None) == name for function in executed_functions)


def _relate_use(name: Name) -> list[Related]:
    """Return the argument through which `name` reaches the builder, if the name is defined elsewhere."""
    definition, use = name.origin.get_span(), name.use.get_span()
    is_inline = definition.source is use.source and use.start <= definition.start < use.end
    return [] if is_inline else [relate_origin(name.use, "it is used here")]


def _add_totals(totals: list[WithCalls], is_repeated: bool) -> WithCalls:
    """Return the total of a node that makes each of the calls in `totals`."""
    if is_repeated:
        return WithCalls("unknown", reason="a subgraph runs once for each item of a list of unknown length")
    if unknown := next((total for total in totals if total.max_steps is None), None):
        return unknown
    steps = sum(total.max_steps or 0 for total in totals)
    guess = next((total.guess for total in totals if total.guess), "")
    return WithCalls(
        "proved", steps, steps, segments=UnattendedSegments(steps, steps, steps, steps, False), guess=guess
    )


def _returns_external_value(node: NodeDefinition) -> bool:
    values = (value for value, _ in node.body.iter_results() if isinstance(value, SYMBOLIC_TYPES))
    return node.summary in ("ToolNode", "agent") or any(
        get_provenance(value) is Provenance.EXTERNAL for value in values
    )
