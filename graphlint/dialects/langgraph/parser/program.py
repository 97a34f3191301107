"""Reading every graph of one module."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

from graphlint.model import File, Problem
from graphlint.source import Source, SourceError, find_directives

from ..model import GraphDefinition, Limit, NodeDefinition, RoundAssumption, Schema, SubgraphCall
from ..syntax.expressions import format_test_key
from ..syntax.interpreter import Interpreter
from ..syntax.modules import Module, ModuleLoader
from ..syntax.terms import walk_terms
from ..syntax.values import Builder, Class, Compilation, CompiledGraph, Import, Origin, Value
from .bodies import BodyParser, list_subgraph_pauses
from .builder import BuilderReplay
from .entry_points import EntryPointRunner, find_constructor_calls, list_builders
from .invocations import (
    DEFAULT_LIMIT,
    apply_invocations,
    has_unexecuted_call,
    list_call_limits,
    list_configured_limits,
    record_misplaced_limits,
)
from .schemas import SchemaParser

_MAX_RUNS = 31  # of the interpreter on one module: enough for four independent tests
_MAX_NESTED_BUILDS = 8  # of one `StateGraph` call inside nodes
_ROUNDS_COMMENT = re.compile(r"assume at most (\d{1,9}) rounds?")


class Program(NamedTuple):
    graphs: list[GraphDefinition]
    errors: list[SourceError]  # in code that the graphs depend on
    round_assumptions: dict[Source, list[RoundAssumption]]
    modules: Mapping[Source, Module] = frozendict()
    executed_functions: Collection[ast.AST] = ()


class GraphParser:
    """Turns the builders of one run of `interpreter` into definitions."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        self._definitions: dict[Compilation | Builder, GraphDefinition] = {}
        self._nested_build_counts = Counter[Origin]()
        self.undecided_terms: dict[GraphDefinition, list[Value]] = {}

    def parse_builders(self, builders: list[Builder]) -> list[GraphDefinition]:
        """Return a definition for each compilation of `builders`.

        A node that writes an object which outlives it makes reads of that object unknown, also in the nodes that were
        summarised before it. So the summaries are repeated until no further such write is found.
        """
        no_compilation: list[Compilation | None] = [None]
        volatile_count, definitions = -1, []
        while volatile_count != self._interpreter.volatile_count:
            volatile_count = self._interpreter.volatile_count
            self._definitions.clear()
            self._nested_build_counts.clear()
            schemas = SchemaParser(self._interpreter)
            self._parsers = schemas, BodyParser(self._interpreter, schemas)
            definitions = [
                self._parse_graph(builder, compilation)
                for builder in builders
                for compilation in (builder.compilations if builder.compilations else no_compilation)
            ]
        self._link_subgraphs()
        return definitions

    def _parse_compilation(self, compilation: Compilation) -> GraphDefinition:
        builder, interpreter = compilation.builder, self._interpreter
        if builder.allocation.task is None or compilation in self._definitions:
            return self._parse_graph(builder, compilation)
        # A node built this graph, and each summary of that node builds it and its objects anew.
        origin, volatile_count = builder.arguments.origin, interpreter.volatile_count
        self._nested_build_counts[origin] += 1
        if self._nested_build_counts[origin] > _MAX_NESTED_BUILDS:
            return create_unread_graph(origin, "nodes build this graph recursively, or in too many calls")
        definition = self._parse_graph(builder, compilation)
        interpreter.volatile_count = volatile_count
        return definition

    def _parse_graph(self, builder: Builder, compilation: Compilation | None) -> GraphDefinition:
        key = compilation or builder
        interpreter, origin = self._interpreter, builder.arguments.origin

        def replay_builder() -> None:
            replay = BuilderReplay(interpreter, self._parsers, builder, compilation, self._parse_compilation)
            definition = self._definitions[key] = replay.definition
            try:
                replay.replay_calls()
            except RecursionError:
                definition.unread.append(_describe_unread(origin, "this graph is nested too deeply to analyse"))
            self.undecided_terms[definition] = replay.undecided_terms
            has_unread_result = any(body.has_unread_result for body in definition.bodies)
            definition.can_route_unread = has_unread_result and interpreter.loader.can_route()
            definition.overrides = interpreter.overrides
            if compilation:
                apply_invocations(definition, compilation)

        if key not in self._definitions:
            variables = interpreter.main_scope.slots
            if compilation:
                interpreter.main_scope.slots = variables | self._merge_global_values(compilation)
            interpreter.run_builder_code(replay_builder, origin)
            interpreter.main_scope.slots = variables
        return self._definitions.get(key) or create_unread_graph(origin, "its schema is nested too deeply to analyse")

    def _merge_global_values(self, compilation: Compilation) -> dict[str, Value]:
        """Return the module's variables as the nodes of `compilation` see them. Later code can rebind them."""
        interpreter = self._interpreter
        is_notebook = interpreter.loader.file.suffix == ".ipynb"
        merged = dict(compilation.global_values) if is_notebook else {}
        candidates: dict[str, dict[Value, None]] = {}
        for snapshot in compilation.invoked_global_values:
            for name, value in snapshot.items():
                candidates.setdefault(name, {})[value] = None
        for name, values in candidates.items():
            is_imported = any(isinstance(value, Import) for value in values)
            merged[name] = list(values)[-1] if is_imported else interpreter.choose_any(list(values))
        # The builder reads annotations when a node is added.
        return merged | {name: value for name, value in compilation.global_values.items() if isinstance(value, Class)}

    def _add_unexecuted_calls(self) -> None:
        """A call that was not executed can run the graph without the limit that the other calls pass."""
        interpreter = self._interpreter
        module = interpreter.loader.modules[interpreter.main_scope.source]
        for key, definition in self._definitions.items():
            if not isinstance(key, Compilation) or not any(map(list_call_limits, key.invocations)):
                continue
            if has_unexecuted_call(key, module, interpreter.invocation_nodes):
                definition.limits += list_configured_limits(key.configurations) or [DEFAULT_LIMIT]

    def _link_subgraphs(self) -> None:
        linked: set[GraphDefinition] = set()
        while pending := [definition for definition in self._definitions.values() if definition not in linked]:
            linked.update(pending)
            for definition in pending:
                for node in definition.nodes.values():
                    self._add_calls(definition, node)
        self._add_unexecuted_calls()
        self._inherit_limits()

    def _add_calls(self, definition: GraphDefinition, node: NodeDefinition) -> None:
        if isinstance(node.action, CompiledGraph):
            configured_limits = list_configured_limits(node.action.configurations)
            node.calls.append(SubgraphCall(node.subgraph, node.body.origin, False, (), configured_limits))
        routers = definition.routers_by_source.get(node.name.text, ())
        for body in filter(None, (node.body, node.error_handler, *(router.body for router in routers))):
            node.calls += [SubgraphCall(None, origin, is_repeated) for _, origin, is_repeated in body.trace.agent_calls]
            for invocation in body.trace.invocations:
                child = self._parse_compilation(invocation.graph.compilation)
                record_misplaced_limits(child, invocation)
                limits = list_call_limits(invocation), list_configured_limits(invocation.graph.configurations)
                node.calls.append(SubgraphCall(child, invocation.arguments.origin, invocation.is_repeated, *limits))
                if pauses := list_subgraph_pauses(child):
                    body.trace = replace(body.trace, pauses=[*body.trace.pauses, *pauses])

    def _inherit_limits(self) -> None:
        """Give each graph the limits of its calls from nodes. The parent's overrides `with_config`."""
        callers: dict[GraphDefinition, list[tuple[GraphDefinition, SubgraphCall]]] = {}
        for parent in self._definitions.values():
            for call in (call for node in parent.nodes.values() for call in node.calls):
                if call.graph and call.graph is not parent:
                    callers.setdefault(call.graph, []).append((parent, call))
        configured: dict[GraphDefinition, list[Limit]] = {}
        for key, definition in self._definitions.items():
            configurations = key.configurations if isinstance(key, Compilation) else []
            configured[definition] = [limit for item in configurations for limit in list_configured_limits([item])]
        visited: set[GraphDefinition] = set()

        def resolve_limits(definition: GraphDefinition) -> list[Limit]:
            if definition not in visited:
                visited.add(definition)
                for parent, call in callers.get(definition, ()):
                    for limit in resolve_limits(parent):
                        inherited = [limit] if limit.origin else call.configured_limits or [limit]
                        definition.limits += call.limits or inherited
                definition.limits = list(dict.fromkeys(definition.limits or configured[definition]))
            return definition.limits or [DEFAULT_LIMIT]

        for definition in self._definitions.values():
            definition.limits = resolve_limits(definition)


def _describe_unread(origin: Origin, description: str) -> Problem:
    return Problem(
        origin.get_span().get_first_line(), description, "test the compiled graph with 'graphlint.from_langgraph'"
    )


def create_unread_graph(origin: Origin, description: str) -> GraphDefinition:
    schema = Schema("", origin, is_complete=False)
    return GraphDefinition(
        "graph", origin, schema, schema, schema, limits=[DEFAULT_LIMIT], unread=[_describe_unread(origin, description)]
    )


def parse_program(file: File) -> Program:
    """Raises `SourceError` if `file` is not valid Python."""
    loader = ModuleLoader(file)
    module = loader.parse_file(file)
    calls = find_constructor_calls(module)
    explorer = _VariantExplorer(loader, module, calls)
    graphs = []
    for call in calls:
        origin = Origin(module.source, call)
        graphs += explorer.list_graphs(call) or [create_unread_graph(origin, "no run of this module reaches this call")]
    _make_names_unique(graphs)
    assumptions = {source: parse_round_assumptions(source) for source in loader.modules}
    return Program(graphs, list(explorer.errors.values()), assumptions, loader.modules, explorer.executed_functions)


def parse_round_assumptions(source: Source) -> list[RoundAssumption]:
    matches = ((directive, _ROUNDS_COMMENT.fullmatch(directive.words.text)) for directive in find_directives(source))
    return [RoundAssumption(int(match[1]), directive.words, directive.line) for directive, match in matches if match]


class _Run(NamedTuple):
    graphs: dict[ast.Call, list[GraphDefinition]]
    undecided_tests: dict[ast.Call, str]  # for each constructor call, one test on which a topology depends


class _VariantExplorer:
    """Interprets a module once for each outcome of the undecided tests that its builder calls depend on."""

    def __init__(self, loader: ModuleLoader, module: Module, calls: list[ast.Call]) -> None:
        self._loader, self._module, self._calls = loader, module, calls
        self._runs: dict[frozendict[str, bool], _Run] = {}
        self.errors: dict[tuple[Source, int], SourceError] = {}
        self.executed_functions: set[ast.AST] = set()

    def list_graphs(self, call: ast.Call) -> list[GraphDefinition]:
        first_run = self._run_module(frozendict())
        graphs = first_run.graphs.get(call, [])
        if call in first_run.undecided_tests and (variants := self._explore_variants(call, frozendict())):
            # Tests that are really exclusive give combinations that cannot occur, which the builder usually refuses.
            graphs = [variant for variant in variants if not variant.is_refused] or variants[:1]
        return _merge_duplicates(graphs)

    def _explore_variants(self, call: ast.Call, decisions: frozendict[str, bool]) -> list[GraphDefinition] | None:
        """Return the graphs of every completion of `decisions`, or None if there are too many or one is unknown."""
        if decisions not in self._runs and len(self._runs) >= _MAX_RUNS:
            return None
        run = self._run_module(decisions)
        test = run.undecided_tests.get(call)
        if test is None:
            label = ", ".join(key if is_true else f"not {key}" for key, is_true in decisions.items())
            for graph in run.graphs.get(call, []):
                graph.variant_label, graph.is_variant = label, True
            return None if any(graph.unread for graph in run.graphs.get(call, [])) else run.graphs.get(call, [])
        variants = []
        for is_true in (True, False):
            if (graphs := self._explore_variants(call, decisions | {test: is_true})) is None:
                return None
            variants += graphs
        return variants

    def _run_module(self, decisions: frozendict[str, bool]) -> _Run:
        if decisions not in self._runs:
            self._runs[decisions] = self._interpret_module(decisions)
        return self._runs[decisions]

    def _interpret_module(self, decisions: Mapping[str, bool]) -> _Run:
        interpreter = Interpreter(self._loader, decisions)
        scope = interpreter.run_main_module(self._module)
        EntryPointRunner(interpreter, self._module, scope).run_entry_points(self._calls)
        parser, run = GraphParser(interpreter), _Run({}, {})
        for graph in parser.parse_builders(list_builders(interpreter, self._module)):
            run.graphs.setdefault(graph.origin.node, []).append(graph)
            terms = walk_terms(parser.undecided_terms.get(graph, ()))
            sites = [interpreter.test_keys[term] for term in terms if term in interpreter.test_keys]
            if sites:
                first_site = min(sites, key=lambda site: (site[0].lineno, site[0].col_offset))
                run.undecided_tests.setdefault(graph.origin.node, format_test_key(first_site))
        self.errors |= interpreter.errors
        self.executed_functions |= interpreter.executed_functions
        return run


def _merge_duplicates(graphs: list[GraphDefinition]) -> list[GraphDefinition]:
    """Merge the graphs of one constructor call that differ only in how they are invoked."""
    if len(graphs) == 1:
        return graphs
    compiled_origins = {graph.origin for graph in graphs if graph.compile_origin}
    distinct: dict[Hashable, GraphDefinition] = {}
    for graph in graphs:
        if not graph.compile_origin and graph.origin in compiled_origins:
            continue
        first = distinct.setdefault(_compute_signature(graph), graph)
        if first is not graph:
            # The default limit stands in for a missing call, so any call that was found replaces it.
            invoked = [item for item in (first, graph) if item.inputs or item.limits != [DEFAULT_LIMIT]]
            first.limits = [limit for item in invoked for limit in item.limits] or [DEFAULT_LIMIT]
            first.inputs += graph.inputs
            first.misplaced_limits += graph.misplaced_limits
            if not graph.has_checkpointer and graph.resume_origins:
                first.compile_origin, first.resume_origins = graph.compile_origin, graph.resume_origins
                first.has_checkpointer = False
    return list(distinct.values())


def _compute_signature(graph: GraphDefinition) -> Hashable:
    return (
        tuple((name, node.is_deferred, node.body.compute_signature()) for name, node in graph.nodes.items()),
        tuple((tuple(source.text for source in edge.sources), edge.target.text) for edge in graph.edges),
        tuple(
            (
                router.source.text,
                router.body.compute_signature(),
                *(name.text for name in (router.path_map or {}).values()),
            )
            for router in graph.routers
        ),
        (tuple(graph.interrupts_before), tuple(graph.interrupts_after), bool(graph.unread), graph.schema.origin),
    )


def _make_names_unique(graphs: list[GraphDefinition]) -> None:
    call_counts = Counter(graph.origin for graph in graphs)
    name_counts = Counter[str]()
    for graph in graphs:
        if graph.variant_label and call_counts[graph.origin] > 1:
            graph.name += f"[{graph.variant_label}]"
        name_counts[graph.name] += 1
        if name_counts[graph.name] > 1:
            graph.name += f"#{name_counts[graph.name]}"
