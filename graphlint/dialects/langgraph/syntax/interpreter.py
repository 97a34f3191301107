"""Executing statements and modules, and tracing a node or router on a symbolic state."""

import ast
from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice

from graphlint.model import File, FileAccessError
from graphlint.source import Source, SourceError, quote_value

from .core import Context, Return, Trace
from .expressions import ExpressionEvaluator
from .handlers import (
    can_suppress_exception,
    describe_handler,
    list_fallback_statements,
    list_suppressed_types,
    make_suppressing_clause,
)
from .library import make_external
from .modules import Module, ModuleLoader
from .terms import (
    list_alternatives,
    make_conditional,
    make_disjunction,
    make_operation,
    map_alternatives,
    walk_terms,
)
from .values import (
    ABSENT,
    FALSE,
    NONE,
    TRUE,
    Arguments,
    Class,
    Collection,
    CompiledGraph,
    Constant,
    EnumMember,
    EnumText,
    External,
    Function,
    Guard,
    Import,
    Instance,
    LibraryObject,
    Operation,
    Origin,
    Partial,
    Provenance,
    Record,
    Scope,
    StateRead,
    Unknown,
    Value,
)

# Budgets in statements. When one is spent, calls are no longer followed and loops are no longer unrolled.
_MAIN_FUEL, _IMPORT_FUEL, _TRACE_FUEL = 60_000, 20_000, 1_000
_UNRESERVED_TRACE_FUEL = 150
_MAX_UNROLLED_IN_TRACE = 16
_MAX_ACCUMULATED_TERMS = 64


class Interpreter(ExpressionEvaluator):
    def __init__(self, loader: ModuleLoader, decisions: Mapping[str, bool]) -> None:
        super().__init__(loader, decisions)
        self._module_scopes: dict[Source, Scope] = {}

    # Entry points

    def run_main_module(self, module: Module) -> Scope:
        self.main_scope = self._create_module_scope(module, "__main__")
        with self.enter_context(Context(_MAIN_FUEL + len(module.source.text))):
            self._execute_module(module, self.main_scope)
        return self.main_scope

    def run_builder_code(self, action: Callable[[], object], origin: Origin) -> None:
        """Run `action` in a fresh context, as if an unknown caller did."""
        with self.enter_context(Context(_MAIN_FUEL // 3 + len(origin.source.text))):
            try:
                action()
            except RecursionError:
                self._record_recursion_error(origin)

    def trace_call(self, callee: Value, origin: Origin, state_class: Class | None, *, is_tool: bool = False) -> Trace:
        """Return the effects of calling `callee` on a symbolic state, which is an instance of `state_class` if set."""
        trace = Trace()
        with self.enter_context(Context(_TRACE_FUEL, trace, _TRACE_FUEL - _UNRESERVED_TRACE_FUEL)):
            trace.state = Record(self.create_allocation(), StateRead(()), {}, state_class is not None, state_class)
            arguments = Arguments([] if is_tool else [trace.state], {}, origin, is_open=is_tool)
            try:
                self._trace_returns(callee, arguments, trace)
                _expose_lost_routing(trace)
            except RecursionError:
                self._record_recursion_error(origin)
                trace.returns = [Return({}, Unknown(Provenance.UNREAD, origin), origin)]
                trace.state.rest = Unknown(Provenance.UNREAD, origin)
        return trace

    def _trace_returns(self, callee: Value, arguments: Arguments, trace: Trace) -> None:
        while isinstance(callee, Partial):
            arguments.positional[:0] = callee.positional
            arguments.keywords = callee.keywords | arguments.keywords
            callee = callee.function
        if isinstance(callee, Function) and callee.binding != "abstractmethod":
            # LangGraph injects these parameters, so their defaults do not apply.
            injected_names = {"config", "runtime", "store", "writer"} & callee.defaults.keys()
            injected = {name: Unknown(Provenance.PARAMETER) for name in injected_names}
            arguments.keywords = injected | arguments.keywords
            frame = self.run_function(callee, arguments)
            trace.returns = frame.returns
            if not frame.is_generator:
                return
            result: Value = Unknown(Provenance.UNREAD, callee.origin)
        else:
            result = self.call_value(callee, arguments)
        trace.returns = [Return({}, result, arguments.origin)]

    def _record_recursion_error(self, origin: Origin) -> None:
        message = "this code is nested too deeply to analyse"
        self.record_error(SourceError(origin.get_span().get_first_line(), message, "split it into smaller statements"))
        builders = [builder for builder in self.builders if builder.arguments.origin.source is origin.source]
        self.escape_values((builder for builder in builders if not builder.compilations), origin)

    # Modules

    def _create_module_scope(self, module: Module, name: str) -> Scope:
        with self.enter_context(Context(0)):
            scope = Scope(self.create_allocation(), module.source, slots={"__name__": Constant(name)})
        self._module_scopes[module.source] = scope
        return scope

    def _execute_module(self, module: Module, scope: Scope) -> None:
        for statement in module.tree.body:
            try:
                self._execute_statement(statement, scope)
            except RecursionError:
                self.context = Context(self.context.fuel)
                self._record_recursion_error(Origin(module.source, statement))
                for node in ast.walk(statement):
                    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                        scope.slots[node.id] = Unknown(Provenance.UNREAD)
            # Only the path on which the module loads is of interest.
            self.resume_at([scope.allocation.guard], scope.allocation.guard)

    def resolve_import(self, binding: Import) -> Value:
        if binding.resolved is None:
            if binding.is_resolving:
                message = f"circular import: {quote_value(binding.name or binding.module)} is never defined"
                self.record_error(SourceError(binding.origin.get_span(), message, "import it from where it is defined"))
                return Unknown(Provenance.UNREAD, binding.origin)
            binding.is_resolving = True
            try:
                value = self._import_module(binding.module, binding.level, binding.origin)
                if binding.name:
                    value = self._import_name(value, binding)
            finally:
                binding.is_resolving = False
            binding.resolved = value
        return binding.resolved

    def _import_name(self, module: Value, binding: Import) -> Value:
        assert binding.name
        is_own_module = isinstance(module, Scope) and module.slots.get(binding.name) is binding
        if is_own_module or (binding.level and isinstance(module, Unknown)):
            return self._import_module(f"{binding.module}.{binding.name}", binding.level, binding.origin)
        if isinstance(module, Unknown):
            return module
        return self.get_module_attribute(module, binding.name, binding.origin)

    def _import_module(self, name: str, level: int, origin: Origin) -> Value:
        found = self.loader.find_module(origin.source.path, name, level)
        if found is not None:
            return self._load_module(found, origin)
        if level:
            return Unknown(Provenance.UNREAD)
        could_be_package = self.loader.list_roots(origin.source.path, name.partition(".")[0])
        return External(name, origin.source if could_be_package else None)

    def _load_module(self, file: File | FileAccessError, origin: Origin) -> Value:
        if isinstance(file, FileAccessError):
            return Unknown(Provenance.UNREAD)
        try:
            module = self.loader.parse_file(file)
        except SourceError as error:
            self.record_error(error)
            return Unknown(Provenance.UNREAD)
        if module.source not in self._module_scopes:
            scope = self._create_module_scope(module, file.path.stem)
            assignment_name = self.assignment_name
            with self.enter_context(Context(_IMPORT_FUEL + len(module.source.text))):
                self._execute_module(module, scope)
            self.assignment_name = assignment_name
        return self._module_scopes[module.source]

    def get_module_attribute(self, module: Value, name: str, origin: Origin) -> Value:
        if isinstance(module, External):
            dotted_name = f"{module.name}.{name}"
            if module.importer is None:
                return make_external(dotted_name, origin)
            found = self.loader.find_module(module.importer.path, dotted_name)
            return External(dotted_name, module.importer) if found is None else self._load_module(found, origin)
        assert isinstance(module, Scope)
        value = self.load_variable(module, name)
        if value is None and module.source.path.name == "__init__.py":
            found = self.loader.find_module(module.source.path, name, level=1)
            return Unknown(Provenance.UNREAD) if found is None else self._load_module(found, origin)
        return value or Unknown(Provenance.UNREAD)

    # Statements

    def execute_block(self, statements: list[ast.stmt], scope: Scope) -> None:
        context = self.context
        for statement in statements:
            if not context.is_live:
                return
            context.fuel -= 1
            self._execute_statement(statement, scope)

    def _execute_statement(self, node: ast.stmt, scope: Scope) -> None:
        context = self.context
        match node:
            case ast.Expr():
                self.discarded_expression = node.value
                self._discard_result(self.evaluate(node.value, scope), node.value)
            case ast.Assign(targets, value_node):
                self._execute_assignment(targets, value_node, scope)
            case ast.AnnAssign(target, _, ast.expr() as value_node):
                self._execute_assignment([target], value_node, scope)
            case ast.AugAssign():
                self._execute_augmented_assignment(node, scope)
            case ast.If():
                then, otherwise = node.body, node.orelse
                self.run_branches(
                    self.evaluate_test(node.test, scope),
                    lambda: self.execute_block(then, scope),
                    lambda: self.execute_block(otherwise, scope),
                )
            case ast.Return():
                value = self.evaluate(node.value, scope) if node.value else NONE
                frame = context.frames[-1]
                if context.is_live:
                    frame.returns.append(
                        Return(context.guard, value, Origin(scope.source, node), frame.handler_depth > 0)
                    )
                context.is_live = False
            case ast.Raise():
                self._execute_raise(node, scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._bind_definition(node, self.define_function(node, scope), scope)
            case ast.ClassDef():
                self._bind_definition(node, self._define_class(node, scope), scope)
            case ast.Import() | ast.ImportFrom():
                self._execute_import(node, scope)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._execute_loop(node, scope)
            case ast.Break() | ast.Continue():
                frame = context.frames[-1]
                (frame.break_guards if isinstance(node, ast.Break) else frame.continue_guards).append(context.guard)
                context.is_live = False
            case ast.Try() | ast.TryStar():
                self._execute_try(node, scope)
            case ast.With() | ast.AsyncWith():
                self._execute_with(node, scope)
            case ast.Match():
                self._execute_cases(self.evaluate(node.subject, scope), node.cases, scope)
            case ast.Global() | ast.Nonlocal():
                self._declare_outer_names(node, scope)
            case ast.Delete():
                for deleted in node.targets:
                    self.assign_target(deleted, ABSENT, scope)
            case ast.Assert():
                self.run_branches(self.evaluate_test(node.test, scope), lambda: None, self.raise_exception)
            case ast.TypeAlias():
                self.assign_target(node.name, self.evaluate(node.value, scope), scope)

    def _discard_result(self, value: Value, node: ast.expr) -> None:
        """`with_config` returns a copy, so it has no effect as a statement."""
        if isinstance(value, CompiledGraph) and value.configurations and value.configurations[-1].origin.node is node:
            value.compilation.configurations.remove(value.configurations[-1])

    def _execute_assignment(self, targets: list[ast.expr], value_node: ast.expr, scope: Scope) -> None:
        if len(self.context.frames) == 1:
            self.assignment_name = getattr(targets[0], "id", "")
        value = self.evaluate(value_node, scope)
        if len(self.context.frames) == 1:
            self.assignment_name = ""
        for target in targets:
            self.assign_target(target, value, scope)

    def assign_target(self, target: ast.expr, value: Value, scope: Scope) -> None:
        origin = Origin(scope.source, target)
        match target:
            case ast.Name(name):
                self.store_slot(scope.outer_names.get(name, scope), name, value)
            case ast.Attribute():
                self.set_attribute(self.evaluate(target.value, scope), target.attr, value, origin)
            case ast.Subscript():
                self.set_item(self.evaluate(target.value, scope), self.evaluate(target.slice, scope), value, origin)
            case ast.Tuple(elements) | ast.List(elements):
                if self.list_certain_values(value) is None:
                    self.add_failure_point(origin)
                has_star = any(isinstance(element, ast.Starred) for element in elements)
                for index, element in enumerate(elements):
                    item = Unknown(Provenance.UNREAD) if has_star else self.get_item(value, Constant(index), origin)
                    self.assign_target(element.value if isinstance(element, ast.Starred) else element, item, scope)

    def _execute_augmented_assignment(self, node: ast.AugAssign, scope: Scope) -> None:
        origin = Origin(scope.source, node)
        if isinstance(node.target, ast.Name) and _is_large_scalar(scope.slots.get(node.target.id, ABSENT)):
            # Each conditional `+=` of a score or a report adds to the term, and the cost would grow quadratically.
            scope.slots[node.target.id] = Unknown(Provenance.DERIVED)
        old, operand = self.evaluate(node.target, scope), self.evaluate(node.value, scope)
        if isinstance(old, Collection) and old.kind == "list" and isinstance(node.op, ast.Add):
            self.call_collection_method(old, "extend", Arguments([operand], {}, origin))
        elif isinstance(old, Record) and isinstance(node.op, ast.BitOr):
            self.update_record(old, operand, origin)
        elif isinstance(old, (StateRead, Operation)) and isinstance(operand, (Collection, Record)):
            self.mutate_symbolic(old)
            self.assign_target(node.target, self.refresh_value(old), scope)
        else:
            self.assign_target(node.target, self.apply_operator(node.op, old, operand, origin), scope)

    def _execute_raise(self, node: ast.Raise, scope: Scope) -> None:
        callee = node.exc.func if isinstance(node.exc, ast.Call) else None
        if getattr(callee, "id", None) == "NodeInterrupt":
            self.call_external(External("langgraph.types.interrupt"), Arguments([], {}, Origin(scope.source, node)))
        else:
            self.raise_exception()

    def _declare_outer_names(self, node: ast.Global | ast.Nonlocal, scope: Scope) -> None:
        for name in node.names:
            owner = scope.parent or scope
            while owner.parent and (isinstance(node, ast.Global) or name not in owner.slots):
                owner = owner.parent
            scope.outer_names[name] = owner

    def _execute_import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        self.add_failure_point(Origin(scope.source, node))
        for alias in node.names:
            origin = Origin(scope.source, alias)
            if isinstance(node, ast.Import):
                name = alias.asname or alias.name.partition(".")[0]
                binding = Import(alias.name if alias.asname else name, 0, None, origin)
            else:
                name = alias.asname or alias.name
                binding = Import(node.module or "", node.level, None if name == "*" else alias.name, origin)
            if name == "*":
                scope.star_imports.append(binding)
            elif not self.context.frames[-1].handler_depth or name not in scope.slots:
                scope.slots[name] = binding

    def _bind_definition(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, value: Value, scope: Scope
    ) -> None:
        for decorator in reversed(node.decorator_list):
            if isinstance(decorator, ast.Attribute) and decorator.attr in ("setter", "deleter"):
                self.store_slot(scope, f"{node.name}.{decorator.attr}", value)
                return
            value = self.apply_decorator(self.evaluate(decorator, scope), value, Origin(scope.source, decorator))
        self.store_slot(scope.outer_names.get(node.name, scope), node.name, value)

    def _define_class(self, node: ast.ClassDef, scope: Scope) -> Class:
        bases = [self.evaluate(base, scope) for base in node.bases]
        body_scope = Scope(self.create_allocation(), scope.source, scope, is_class_body=True)
        owner = Class(self.create_allocation(), node.name, bases, scope, Origin(scope.source, node))
        self.execute_block(node.body, body_scope)
        owner.slots = body_scope.slots
        for statement in node.body:
            if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
                owner.annotations[statement.target.id] = statement
        for member in owner.slots.values():
            if isinstance(member, Function) and member.owner is None:
                member.owner = owner
        if any(base.endswith("Enum") for base in owner.list_external_bases()):
            _convert_enum_members(owner)
        return owner

    # Loops

    def _execute_loop(self, node: ast.For | ast.AsyncFor | ast.While, scope: Scope) -> None:
        context = self.context
        frame, baseline = context.frames[-1], context.guard
        outer_guards = frame.break_guards, frame.continue_guards
        exit_count = len(frame.returns) + context.raise_count
        frame.break_guards = []

        def run_body(element: Value) -> None:
            entry_guard, frame.continue_guards = context.guard, []
            if not isinstance(node, ast.While):
                self.assign_target(node.target, element, scope)
            self.execute_block(node.body, scope)
            if frame.continue_guards:
                self.resume_at([*frame.continue_guards, *self._list_live_guards()], entry_guard)

        if isinstance(node, ast.While):
            test_node = node.test

            def run_iteration() -> None:
                self.run_branches(self.evaluate_test(test_node, scope), lambda: run_body(NONE), lambda: None)

            self.run_summarized_loop(Unknown(Provenance.DERIVED), run_iteration)
        else:
            self.run_loop(self.evaluate(node.iter, scope), run_body)
        break_guards = frame.break_guards
        frame.break_guards, frame.continue_guards = outer_guards
        self.execute_block(node.orelse, scope)
        if break_guards:
            has_other_exits = len(frame.returns) + context.raise_count != exit_count or bool(node.orelse)
            self.resume_at([*break_guards, *self._list_live_guards()] if has_other_exits else [baseline], baseline)

    def _list_live_guards(self) -> list[Guard]:
        return [self.context.guard] if self.context.is_live else []

    def run_loop(self, iterable: Value, run_body: Callable[[Value], None]) -> None:
        context = self.context
        items = self.iterate_value(iterable)
        max_unrolled = len(items) if context.trace is None or len(items) <= _MAX_UNROLLED_IN_TRACE else 0
        for index, item in enumerate(items):
            if not context.is_live:
                return
            context.fuel -= 1
            if index >= max_unrolled or (context.fuel < 0 and index + 1 < len(items)):
                element = self.choose_any([remaining.value for remaining in items[index:]])
                self.run_summarized_loop(Unknown(Provenance.DERIVED), partial(run_body, element))
                return
            if item.is_repeated:
                self.run_summarized_loop(item.is_present, partial(run_body, item.value))
            else:
                context.iteration_indices.append(index)
                self.run_branches(item.is_present, partial(run_body, item.value), lambda: None)
                context.iteration_indices.pop()

    # Exceptions and patterns

    def _execute_try(self, node: ast.Try | ast.TryStar, scope: Scope) -> None:
        context = self.context
        frame, baseline = context.frames[-1], context.guard
        handler = describe_handler(node, scope.source)
        raise_count, exit_count = context.raise_count, _count_exits(context)
        first_return = len(frame.returns)
        pause_count = self.count_pauses()
        if node.handlers:
            context.handlers.append(handler)
        self.execute_block(node.body, scope)
        if node.handlers:
            context.handlers.pop()
        if handler.catches_all:
            context.raise_count = raise_count
        self.execute_block(node.orelse, scope)
        if context.trace is None and context.is_live and not handler.guards:
            self._execute_fallbacks(node, scope)
        exits = self._list_live_guards()
        if handler.guards:
            self.resume_at(handler.guards, baseline)
            frame.handler_depth += 1
            self._execute_handlers(node.handlers, scope)
            frame.handler_depth -= 1
            exits += self._list_live_guards()
        is_narrowed = not exits or _count_exits(context) != exit_count
        self.resume_at(exits if is_narrowed else [baseline], baseline)
        if node.finalbody:
            guard, is_live = context.guard, context.is_live
            self.resume_at([baseline], baseline)
            if any(isinstance(statement, ast.Return) for statement in node.finalbody):
                self.weaken_pauses(pause_count)
            earlier_returns = frame.returns[first_return:]
            del frame.returns[first_return:]
            self.execute_block(node.finalbody, scope)
            # A `return` in the `finally` block overrides the others, and the first matching return wins.
            frame.returns += earlier_returns
            if context.is_live:
                context.guard, context.is_live = guard, is_live

    def _execute_handlers(self, handlers: list[ast.ExceptHandler], scope: Scope) -> None:
        first, *others = handlers

        def run_first() -> None:
            if first.name:
                self.store_slot(scope, first.name, Unknown(Provenance.EXTERNAL))
            self.execute_block(first.body, scope)

        matches = Unknown(Provenance.DERIVED) if others else TRUE
        self.run_branches(matches, run_first, lambda: self._execute_handlers(others, scope))

    def _execute_fallbacks(self, node: ast.Try | ast.TryStar, scope: Scope) -> None:
        """Builder code is taken to succeed, except that a handler may change a limit or the topology."""
        statements = list_fallback_statements(node)
        for target in (target for statement in statements for target in getattr(statement, "targets", ())):
            if isinstance(target, ast.Name) and isinstance(binding := scope.slots.get(target.id), Import):
                scope.slots[target.id] = self.resolve_import(binding)
        if statements:
            self.run_branches(Unknown(Provenance.DERIVED), lambda: self.execute_block(statements, scope), lambda: None)

    def _execute_with(self, node: ast.With | ast.AsyncWith, scope: Scope) -> None:
        clauses = []
        for item in node.items:
            manager = self.evaluate(item.context_expr, scope)
            if suppressed_types := self._list_suppressed_types(item.context_expr, manager):
                clauses.append(make_suppressing_clause(suppressed_types, item.context_expr))
            if item.optional_vars:
                self.assign_target(item.optional_vars, manager, scope)
        if clauses:
            self._execute_try(ast.Try(node.body, clauses, [], []), scope)
        else:
            self.execute_block(node.body, scope)

    def _list_suppressed_types(self, node: ast.expr, manager: Value) -> list[ast.expr]:
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("suppress"):
            return node.args
        if manager in self.generators:
            return list_suppressed_types(self.generators[manager].node)
        for name in ("__exit__", "__aexit__") if isinstance(manager, Instance) else ():
            assert isinstance(manager, Instance)
            method = self.find_member(manager.type.ancestors, name)
            if isinstance(method, Function) and can_suppress_exception(method.node):
                # Which exceptions it suppresses is not known, so they need not include that of `interrupt()`.
                return [ast.Name("SuppressedError")]
        return []

    def _execute_cases(self, subject: Value, cases: list[ast.match_case], scope: Scope) -> None:
        if cases:
            first, *others = cases
            test = self._match_pattern(subject, first.pattern, scope)
            if first.guard:
                test = make_conditional(test, self.evaluate_test(first.guard, scope), FALSE)
            self.run_branches(
                test, lambda: self.execute_block(first.body, scope), lambda: self._execute_cases(subject, others, scope)
            )

    def _match_pattern(self, subject: Value, pattern: ast.pattern, scope: Scope) -> Value:
        origin = Origin(scope.source, pattern)
        match pattern:
            case ast.MatchValue():
                return make_operation("==", [subject, self.evaluate(pattern.value, scope)], origin)
            case ast.MatchSingleton():
                return make_operation("is", [subject, Constant(pattern.value)], origin)
            case ast.MatchOr():
                return make_disjunction([self._match_pattern(subject, option, scope) for option in pattern.patterns])
            case ast.MatchAs():
                if pattern.name:
                    self.store_slot(scope, pattern.name, subject)
                return self._match_pattern(subject, pattern.pattern, scope) if pattern.pattern else TRUE
        for part in ast.walk(pattern):
            if name := getattr(part, "name", None):
                self.store_slot(scope, name, Unknown(Provenance.DERIVED))
        return Unknown(Provenance.DERIVED, origin)


def _expose_lost_routing(trace: Trace) -> None:
    """A `Command` or `Send` that is in no result went through an untracked value, so such a result can be one."""
    visited: set[Value] = set()
    worklist = [exit.value for exit in trace.returns] if trace.routing_objects else []
    while worklist:
        for value in set(list_alternatives(worklist.pop())) - visited:
            visited.add(value)
            if isinstance(value, Collection):
                worklist += (item.value for item in value.items)
            elif isinstance(value, LibraryObject):
                worklist += value.arguments.list_values()
    returned_origins = {value.arguments.origin for value in visited if isinstance(value, LibraryObject)}
    if all(value.arguments.origin in returned_origins for value in trace.routing_objects):
        return

    def convert_result(value: Value) -> Value:
        is_untracked = isinstance(value, Unknown) or getattr(value, "operator", "") in ("item", "attribute")
        return Unknown(Provenance.UNREAD) if is_untracked else value

    trace.returns = [exit._replace(value=map_alternatives(exit.value, convert_result)) for exit in trace.returns]


def _is_large_scalar(value: Value) -> bool:
    terms = list(islice(walk_terms([value], include_tests=False), _MAX_ACCUMULATED_TERMS))
    return len(terms) == _MAX_ACCUMULATED_TERMS and not any(isinstance(term, (Collection, Record)) for term in terms)


def _count_exits(context: Context) -> int:
    frame = context.frames[-1]
    return len(frame.returns) + len(frame.break_guards) + len(frame.continue_guards) + context.raise_count


def _convert_enum_members(owner: Class) -> None:
    bases = owner.list_external_bases()
    for name, member in owner.slots.items():
        if name.startswith("_") or isinstance(member, Function):
            continue
        value, *others = list_alternatives(member)
        is_automatic = isinstance(value, Unknown) and not others
        origin = value.origin if isinstance(value, (Constant, Unknown)) else None
        payload = value.value if isinstance(value, Constant) else name.lower()
        if "StrEnum" in bases or ("str" in bases and not is_automatic):
            text = EnumText(payload)
            text.name, text.formats_as_value = name, "StrEnum" in bases
            owner.slots[name] = Constant(text, origin)
        elif "Enum" in bases and "int" not in bases:
            owner.slots[name] = Constant(EnumMember(owner.name, name, payload), origin)
