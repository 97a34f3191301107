"""Constraint generation: one visitor for each kind of syntax node."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from tree_sitter import Node

from ..module import Binding, Function, Module, Site, list_declared_names
from ..nodes import (
    ANY_KEY,
    FUNCTION_TYPES,
    get_field,
    get_field_or_self,
    has_token,
    list_children,
    unescape_string,
    unwrap_expression,
)
from ..project import ExternalName, Project
from .builtins import call_function, call_method, is_read_only
from .calls import READ_ONLY, Call, CallModel, Invocation, InvocationKind, Run
from .heap import EXPORT_ESCAPE, AbstractObject, Heap, Kind, Mutations, PointsToSet, Signature

_BASE_WORK_LIMIT, _WORK_PER_CHARACTER = 3_000_000, 10
_CLASS_TYPES = ("class", "class_declaration", "abstract_class_declaration")
_ACCESS_TYPES = ("member_expression", "subscript_expression")
_PRIMITIVE_TYPES = frozenset(
    (
        *("string", "number", "true", "false", "null", "undefined", "comment", "property_identifier"),
        *("type_annotation", "type_arguments", "type_alias_declaration", "interface_declaration"),
        *("function_signature", "export_clause", "namespace_export", "jsx_text", "string_fragment", "escape_sequence"),
    )
)
_MODELLED_GLOBALS = frozenset(("Object", "Array", "Map", "Set", "Math", "JSON", "Promise", "Function"))


class Analysis(NamedTuple):
    mutations: Mutations
    invocations: dict[Function, list[Invocation]]
    callee_counts: dict[Site, int]
    runs: list[Run]
    failure: tuple[str, Site] | None  # the reason that no value can be relied on


class _Context(NamedTuple):
    module: Module
    function: Function | None  # the innermost function or loop
    signature: Signature | None  # of the function that a `return` leaves
    arguments_owner: Signature | None  # of the function that `arguments` belongs to
    this: PointsToSet


def analyze_project(project: Project, *, includes_importers: bool) -> Analysis:
    """Analyze the entry of `project` with its imports and, if `includes_importers`, with its importers."""
    return _ConstraintGenerator(project, ()).run_analysis(includes_importers)


def analyze_modules(project: Project, modules: Iterable[Module]) -> Analysis:
    """Analyze the loaded modules of `project`, including every function of `modules`."""
    return _ConstraintGenerator(project, modules).run_analysis(includes_importers=False)


def _is_module_loader(callee: Node, module: Module) -> bool:
    """Return whether `callee` is `import`, `require` or a call of `createRequire`."""
    if callee.type == "call_expression":
        return module.get_text(get_field(callee, "function")).endswith("createRequire")
    return callee.type == "import" or (callee.type == "identifier" and module.get_text(callee) == "require")


def _is_inert(definition: Node, module: Module) -> bool:
    """Return whether `definition` is a function, or a class with no static member, decorator or base class."""
    if definition.type in _CLASS_TYPES:
        return not any(token in module.get_text(definition) for token in ("static", "@", "extends"))
    return definition.type in FUNCTION_TYPES


class _ConstraintGenerator:
    """Nodes go through a worklist, because expressions can nest deeper than Python's stack.

    Each visitor adds the node's value to `result`, which is None where the value is discarded.
    """

    def __init__(self, project: Project, eager_modules: Iterable[Module]) -> None:
        self.project, self.heap = project, Heap()
        self.model = CallModel(self.heap, Site(project.entry, project.entry.root))
        self._worklist: list[tuple[Node, _Context, PointsToSet | None]] = []
        self._variables: dict[Binding, PointsToSet] = {}
        self._namespaces: dict[Module, AbstractObject] = {}
        self._visited_modules: set[Module] = set()
        self._escaped_modules: set[Module] = set()
        # In any other module, a top-level function is visited once it is referenced.
        self._eager_modules = {project.entry, *eager_modules}
        self._deferred_definitions: dict[Binding, tuple[Node, _Context]] = {}
        self._signatures: list[Signature] = []
        self._failure: tuple[str, Site] | None = None

    def run_analysis(self, includes_importers: bool) -> Analysis:
        model, entry = self.model, self.project.entry
        model.expose_values(self.heap.create_set(self._get_namespace(entry)))
        self._solve_constraints()
        invocations = {
            function: sorted(calls, key=Invocation.get_sort_key) for function, calls in model.invocations.items()
        }
        callee_counts = {site: len(callees) for site, callees in model.callees.items()}
        runs = sorted(model.list_runs(), key=lambda run: (run.invocation.get_sort_key(), run.is_runtime))
        # An importer contributes only mutations: the exposure of the exports already covers its calls.
        if includes_importers:
            self._eager_modules |= self.project.load_importers()
            self._solve_constraints()
        return Analysis(self.heap.mutations, invocations, callee_counts, runs, self._failure)

    def _solve_constraints(self) -> None:
        while self._enqueue_modules() or self._worklist:
            while self._worklist:
                self._visit_node(*self._worklist.pop())
        source_length = sum(len(module.source.text) for module in self._visited_modules)
        max_work = _BASE_WORK_LIMIT + _WORK_PER_CHARACTER * source_length
        self.heap.solve(max_work)
        # A function without a visible call may be called implicitly, as `toString` and `then` are.
        for signature in self._signatures:
            if signature.function not in self.model.invocations:
                self.model.supply_arguments(signature, PointsToSet())
        if not self.heap.solve(max_work):
            entry = self.project.entry
            reason = f"the points-to analysis exceeded its work limit of {max_work:,} units"
            self._failure = reason, Site(entry, list_children(entry.root)[0])

    def _enqueue_modules(self) -> bool:
        """Enqueue the top level of each newly loaded module. Return whether constraints may have been added."""
        previous_count = len(self._visited_modules) + len(self._escaped_modules)
        for module in list(self.project.modules.values()):
            if module not in self._visited_modules:
                self._visited_modules.add(module)
                self._enqueue_node(module.root, _Context(module, None, None, None, PointsToSet()))
            if self.project.unread_import and module not in self._escaped_modules:
                self._escaped_modules.add(module)
                self.model.escape_object(self._get_namespace(module), self.project.unread_import, EXPORT_ESCAPE)
        return len(self._visited_modules) + len(self._escaped_modules) > previous_count

    def _enqueue_node(self, node: Node | None, context: _Context, result: PointsToSet | None = None) -> None:
        if node is not None and node.type not in _PRIMITIVE_TYPES:
            self._worklist.append((node, context, result))

    def _compute_values(self, node: Node | None, context: _Context) -> PointsToSet:
        values = PointsToSet()
        self._enqueue_node(node, context, values)
        return values

    def _visit_node(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        node = unwrap_expression(node)
        if node.type in _VISITORS:
            _VISITORS[node.type](self, node, context, result)
        elif node.type in _PRIMITIVE_TYPES:
            return
        elif result is None and not node.type.startswith("jsx"):
            self._visit_children(node, context, None)
        else:
            self._visit_unmodelled(node, context, result)

    def _visit_children(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        """Visit a statement, or an expression whose value is a primitive."""
        for child in node.named_children:
            self._enqueue_node(child, context)

    def _visit_unmodelled(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        """Let the operands escape. This also covers `throw`, `yield` and JSX."""
        for child in node.named_children:
            self.model.escape_values(self._compute_values(child, context), Site(context.module, node))
        self.heap.add_object(self.model.external, result)

    def _visit_alternatives(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        """Visit an expression whose value is that of one of its operands."""
        if node.type == "binary_expression" and get_field(node, "operator").type not in ("&&", "||", "??"):
            result = None
        condition = node.child_by_field_name("condition")
        for child in list_children(node):
            self._enqueue_node(child, context, None if child == condition else result)

    # Names

    def _get_variable(self, binding: Binding) -> PointsToSet:
        if binding not in self._variables:
            values = self._variables[binding] = PointsToSet()
            if binding in self._deferred_definitions:
                self._enqueue_node(*self._deferred_definitions.pop(binding), values)
        return self._variables[binding]

    def _define_variable(self, binding: Binding, value: Node, context: _Context) -> None:
        # A definition that runs no code is skipped in a library until it is referenced.
        is_lazy = context.module not in self._eager_modules and context.function is None
        if is_lazy and binding not in self._variables and _is_inert(unwrap_expression(value), context.module):
            self._deferred_definitions[binding] = value, context
        else:
            self._enqueue_node(value, context, self._get_variable(binding))

    def _visit_name(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        definition, owner = self.project.resolve_name(context.module, node), context.arguments_owner
        if isinstance(definition, ExternalName) and definition.name == "arguments" and owner:
            array = self.heap.allocate_object(Kind.ARRAY, Site(context.module, owner.function.node))
            owner.arguments = self.heap.get_field(array)
            self.heap.add_object(array, result)
        elif definition is not None:
            self._add_definition(definition, Site(context.module, node), result)

    def _add_definition(self, definition: Binding | ExternalName, site: Site, result: PointsToSet | None) -> None:
        heap, model = self.heap, self.model
        if isinstance(definition, Binding):
            heap.add_edge(self._get_variable(definition), result)
        elif definition.namespace:
            heap.add_object(self._get_namespace(definition.namespace), result)
        elif is_read_only(definition):
            heap.add_object(model.get_singleton(Kind.NATIVE, READ_ONLY), result)
        else:
            if definition.is_global and definition.name == "eval":
                self._failure = "'eval' can modify any variable", site
            heap.add_object(model.get_import(definition.name, definition.specifier), result)

    def _get_namespace(self, module: Module) -> AbstractObject:
        if module not in self._namespaces:
            namespace = self._namespaces[module] = AbstractObject(Kind.OBJECT, Site(module, module.root))
            for name, site, definition in self.project.iter_exports(module):
                self._add_definition(definition, site, self.heap.get_field(namespace, name))
        return self._namespaces[module]

    def _visit_this(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        self.heap.add_edge(context.this, result)

    def _visit_regex(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        self.heap.add_object(self.heap.allocate_object(Kind.DATA, Site(context.module, node)), result)

    def _visit_import(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        """Load the module of an import or re-export: its top level runs whether or not a name is used."""
        specifier = node.child_by_field_name("source")
        if specifier and not has_token(node, "type"):
            self.project.load_side_effects(context.module, specifier)
        for clause in list_children(node):
            if clause.type == "import_require_clause":
                self.project.load_side_effects(context.module, list_children(clause)[-1])

    def _visit_export(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        module, site = context.module, Site(context.module, node)
        exported = node.child_by_field_name("declaration") or node.child_by_field_name("value")
        default = module.find_export("default")
        if node.child_by_field_name("source"):
            self._visit_import(node, context, None)
        elif exported is None or has_token(node, "decorator"):
            self._visit_unmodelled(node, context, None)  # `export = value`
        elif default and default.node == exported and default.pattern is None:
            self._enqueue_node(exported, context, self._get_variable(default))
        else:
            self._enqueue_node(exported, context)
            if node.parent != module.root:  # a member of a `namespace`, whose object has no model
                for name in list_declared_names(exported):
                    if binding := module.declarations.get(name.id):
                        self.model.escape_values(self._get_variable(binding), site)

    # Declarations and assignments

    def _visit_declarator(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        name, value = get_field(node, "name"), node.child_by_field_name("value")
        if value and name.type == "identifier" and (binding := context.module.find_binding(name)):
            self._define_variable(binding, value, context)
        elif value:
            self._assign_pattern(name, self._compute_values(value, context), context, node)
        elif node.parent and node.parent.parent and node.parent.parent.type == "ambient_declaration":
            self._assign_pattern(name, self.model.external_values, context, node)

    def _visit_declaration(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        """Visit a function, class, enum or namespace, as a statement or as an expression."""
        heap, module, name = self.heap, context.module, node.child_by_field_name("name")
        binding = module.declarations.get(name.id) if name else None
        if binding and result is None:
            self._define_variable(binding, node, context)
            return
        values = result or PointsToSet()
        if name and binding:
            self._deferred_definitions.pop(binding, None)
            values = self._variables.setdefault(binding, PointsToSet())
            heap.add_edge(values, result)
            # Declarations of one name merge, and references resolve to the last of them.
            heap.add_edge(values, self._get_variable(module.find_binding(name) or binding))
        if node.type in FUNCTION_TYPES:
            heap.add_object(self._create_function(node, context), values)
        elif node.type in _CLASS_TYPES:
            self._create_class(node, context, values)
        else:
            is_enum = node.type == "enum_declaration"
            heap.add_object(AbstractObject(Kind.OBJECT, Site(module, node)) if is_enum else self.model.external, values)
            self._enqueue_node(node.child_by_field_name("body"), context)

    def _visit_assignment(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        target = get_field_or_self(node, "left", "argument")
        if node.type == "unary_expression" and get_field(node, "operator").type != "delete":
            self._enqueue_node(target, context)
            return
        values = self._compute_values(node.child_by_field_name("right"), context)
        self._assign_pattern(target, values, context, node)
        self.heap.add_edge(values, result)
        if node.type == "augmented_assignment_expression" and result:
            self._enqueue_node(target, context, result)

    def _assign_pattern(self, pattern: Node, assigned: PointsToSet, context: _Context, assignment: Node) -> None:
        heap, model, module = self.heap, self.model, context.module
        assignment_site, worklist = Site(module, assignment), [(pattern, assigned)]
        while worklist:
            node, values = worklist.pop()
            node = unwrap_expression(node)
            if node.type in _ACCESS_TYPES:
                self._check_builtin_assignment(node, assignment_site)
                owners = self._compute_values(get_field(node, "object"), context)
                key = self._get_accessed_key(node, context)
                model.store_property(owners, key, values, assignment_site)
                heap.mutate_objects(owners, key, assignment_site)
            elif node.type in ("assignment_pattern", "object_assignment_pattern"):
                with_default = self._compute_values(get_field(node, "right"), context)
                heap.add_edge(values, with_default)
                worklist.append((get_field(node, "left"), with_default))
            elif node.type == "array_pattern":
                items = model.iterate_values(values, Site(module, node))
                worklist += [(child, items) for child in list_children(node)]
            elif node.type == "rest_pattern":
                rest = AbstractObject(Kind.ARRAY, Site(module, node))
                heap.add_edge(values, heap.get_field(rest))
                worklist.append((list_children(node)[0], heap.create_set(rest)))
            elif node.type == "object_pattern":
                worklist += self._destructure_object(node, values, context)
            elif binding := module.find_binding(node):
                heap.add_edge(values, self._get_variable(binding))
            else:
                model.escape_values(values, assignment_site)

    def _check_builtin_assignment(self, target: Node, site: Site) -> None:
        """Fail on an assignment such as `Array.prototype.map = f`, which invalidates the models of built-ins."""
        while target.type in _ACCESS_TYPES:
            target = unwrap_expression(get_field(target, "object"))
        definition = self.project.resolve_name(site.module, target)
        if isinstance(definition, ExternalName) and definition.is_global and definition.name in _MODELLED_GLOBALS:
            self._failure = f"the built-in '{definition.name}' is modified", site

    def _destructure_object(
        self, pattern: Node, values: PointsToSet, context: _Context
    ) -> list[tuple[Node, PointsToSet]]:
        targets, keys = [], set[str]()
        for child in list_children(pattern):
            if child.type == "rest_pattern":
                rest = AbstractObject(Kind.OBJECT, Site(context.module, child))
                self.heap.copy_fields(values, rest, keys - {ANY_KEY})
                targets.append((list_children(child)[0], self.heap.create_set(rest)))
            else:
                key = self._get_property_key(get_field_or_self(child, "key", "left"), context)
                keys.add(key)
                targets.append((get_field_or_self(child, "value"), self.model.load_property(values, key)))
        return targets

    def _visit_loop(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        body_context = context._replace(function=context.module.loops.get(node.id, context.function))
        iterables, items = self._compute_values(get_field(node, "right"), context), PointsToSet()
        if get_field(node, "operator").type == "of":
            self.model.iterate_values(iterables, Site(context.module, node), items)
        self._assign_pattern(get_field(node, "left"), items, body_context, node)
        self._enqueue_node(get_field(node, "body"), body_context)

    def _visit_catch(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        if parameter := node.child_by_field_name("parameter"):
            self._assign_pattern(parameter, self.model.external_values, context, node)
        self._enqueue_node(get_field(node, "body"), context)

    def _visit_return(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        self._visit_alternatives(node, context, context.signature.result if context.signature else None)

    # Arrays, objects, functions and classes

    def _get_property_key(self, node: Node, context: _Context) -> str:
        if node.type == "computed_property_name":
            return self._get_index_key(list_children(node)[0], context)
        return (
            self._get_index_key(node, context) if node.type in ("string", "number") else context.module.get_text(node)
        )

    def _get_index_key(self, node: Node, context: _Context) -> str:
        self._enqueue_node(node, context)
        if node.type == "string" or (node.type == "number" and context.module.get_text(node).isdecimal()):
            return unescape_string(context.module.get_name(node))
        return ANY_KEY

    def _get_accessed_key(self, node: Node, context: _Context) -> str:
        name = node.child_by_field_name("property")
        return context.module.get_text(name) if name else self._get_index_key(get_field(node, "index"), context)

    def _visit_access(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        if definition := self.project.resolve_name(context.module, node):
            self._add_definition(definition, Site(context.module, node), result)
            return
        owners = self._compute_values(get_field(node, "object"), context)
        self.model.load_property(owners, self._get_accessed_key(node, context), result)

    def _visit_array(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        array = AbstractObject(Kind.ARRAY, Site(context.module, node))
        self.heap.add_object(array, result)
        self._visit_alternatives(node, context, self.heap.get_field(array))

    def _visit_spread(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        iterables = self._compute_values(list_children(node)[0], context)
        self.model.iterate_values(iterables, Site(context.module, node), result)

    def _visit_object(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        created, later_keys = AbstractObject(Kind.OBJECT, Site(context.module, node)), set[str]()
        self.heap.add_object(created, result)
        for child in reversed(list_children(node)):
            if child.type == "spread_element":
                sources = self._compute_values(list_children(child)[0], context)
                self.heap.copy_fields(sources, created, later_keys - {ANY_KEY})
            else:
                later_keys.add(self._define_property(created, child, context))

    def _define_property(self, owner: AbstractObject, node: Node, context: _Context) -> str:
        """Add the member `node` to `owner`, and return its key."""
        name = get_field_or_self(node, "key", "name")
        key = self._get_property_key(name, context)
        value = node if node is name else node.child_by_field_name("value")
        if node.type == "method_definition":
            self._define_method(owner, key, node, context)
        elif key == "__proto__":
            site = Site(context.module, node)
            self.model.store_property(self.heap.create_set(owner), key, self._compute_values(value, context), site)
        elif value and value.type not in _PRIMITIVE_TYPES:
            self._enqueue_node(value, context, self.heap.get_field(owner, key))
        return key

    def _define_method(self, owner: AbstractObject, key: str, node: Node, context: _Context) -> None:
        heap, method, values = self.heap, self._create_function(node, context), self.heap.get_field(owner, key)
        assert method.signature is not None
        this = owner.hierarchy or heap.create_set(owner)
        heap.add_edge(this, method.signature.this)
        if has_token(node, "get", "set"):
            # An accessor takes what is stored under its key, and its result counts as stored there.
            invocation = Invocation(method.site, context.function, InvocationKind.EXTERNAL)
            self.model.call_values(heap.create_set(method), Call(invocation, [values], PointsToSet(), this, values))
            heap.add_edge(heap.get_field(owner), values)
        else:
            heap.add_object(method, values)

    def _create_function(self, node: Node, outer: _Context) -> AbstractObject:
        module, site, is_arrow = outer.module, Site(outer.module, node), node.type == "arrow_function"
        function = module.functions[node.id]
        signature = Signature(function, outer.this if is_arrow else PointsToSet())
        context = _Context(
            module, function, signature, outer.arguments_owner if is_arrow else signature, signature.this
        )
        self._signatures.append(signature)
        for parameter in function.parameters:
            pattern = get_field_or_self(parameter, "pattern")
            if pattern.type == "this":
                continue
            values = self._compute_values(parameter.child_by_field_name("value"), context)
            self._assign_pattern(pattern, values, context, parameter)
            if pattern.type == "rest_pattern":
                signature.rest = values
            else:
                signature.parameters.append(values)
            if has_token(parameter, "accessibility_modifier", "readonly", "override_modifier"):
                self.model.store_property(signature.this, module.get_text(pattern), values, site)
        if has_token(node, "*"):  # a generator object has no model
            self.heap.add_object(self.model.external, signature.result)
            self.model.escape_values(signature.result, site)
        body = get_field(node, "body")
        self._enqueue_node(body, context, None if body.type == "statement_block" else signature.result)
        return AbstractObject(Kind.FUNCTION, site, signature=signature)

    def _create_class(self, node: Node, outer: _Context, result: PointsToSet) -> None:
        heap, site, hierarchy = self.heap, Site(outer.module, node), PointsToSet()
        created = AbstractObject(Kind.CLASS, site, hierarchy=hierarchy)

        def link_relative(relative: AbstractObject) -> None:
            heap.add_edge(hierarchy, relative.hierarchy)
            if relative.hierarchy is None:  # a base class that is not read, or a constructor function
                self.model.escape_object(created, site)

        heap.add_object(created, hierarchy)
        heap.add_edge(hierarchy, result)
        heap.add_listener(hierarchy, link_relative)
        context, worklist = outer._replace(this=hierarchy), list_children(node)
        for child in worklist:
            if child.type in ("class_heritage", "class_body"):
                worklist += list_children(child)
            elif child.type == "extends_clause":
                self._enqueue_node(get_field(child, "value"), outer, hierarchy)
            elif child.type in ("method_definition", "public_field_definition"):
                self._define_property(created, child, context)
                worklist += child.children_by_field_name("decorator")
            elif child.type == "class_static_block":
                self._enqueue_node(child, context)
            elif child.type == "decorator":
                self._visit_unmodelled(child, outer, hierarchy)
        # A class expression binds its name only in its own body, where the index treats it as a global.
        if node.type == "class" and node.child_by_field_name("name"):
            self.model.escape_object(created, site)

    # Calls

    def _visit_call(self, node: Node, context: _Context, result: PointsToSet | None) -> None:
        heap, model = self.heap, self.model
        callee = unwrap_expression(get_field_or_self(node, "function", "constructor"))
        arguments = node.child_by_field_name("arguments")
        definition = self.project.resolve_name(context.module, callee)
        if _is_module_loader(callee, context.module) and arguments and list_children(arguments):
            self._visit_dynamic_import(list_children(arguments)[0], context, result)
            return
        call = self._create_call(node, arguments, context, result or PointsToSet())
        function = definition or self._resolve_default_member(callee, context.module)
        if isinstance(function, ExternalName) and call_function(model, function, call):
            return
        if callee.type in _ACCESS_TYPES and definition is None:
            self._enqueue_node(get_field(callee, "object"), context, call.this)
            call_method(model, self._get_accessed_key(callee, context), call)
            return
        callees = self._compute_values(callee, context)
        model.call_values(callees, call)
        if node.type == "new_expression":
            # As a class does, a constructor function stands for its instances.
            heap.add_edge(callees, call.this)
            heap.add_listener(callees, lambda value: heap.add_object(value, result if value.signature else None))

    def _resolve_default_member(self, callee: Node, module: Module) -> ExternalName | None:
        """Resolve `_.cloneDeep`, where `_` is the default export of a package."""
        if callee.type == "member_expression":
            owner = self.project.resolve_name(module, get_field(callee, "object"))
            if isinstance(owner, ExternalName) and owner.name == "default":
                return owner._replace(name=module.get_text(get_field(callee, "property")))
        return None

    def _create_call(self, node: Node, arguments: Node | None, context: _Context, result: PointsToSet) -> Call:
        is_positional = arguments is None or arguments.type != "template_string"
        kind = InvocationKind.DIRECT if is_positional else InvocationKind.CALLBACK
        invocation = Invocation(Site(context.module, node), context.function, kind)
        call = Call(invocation, [], PointsToSet(), PointsToSet(), result)
        for argument in list_children(arguments) if arguments else ():
            is_positional &= argument.type != "spread_element"
            if is_positional:
                call.arguments.append(self._compute_values(argument, context))
            else:
                self._enqueue_node(argument, context, call.spread_arguments)
        return call

    def _visit_dynamic_import(self, specifier: Node, context: _Context, result: PointsToSet | None) -> None:
        site = Site(context.module, specifier)
        is_constant_template = specifier.type == "template_string" and "${" not in context.module.get_text(specifier)
        if specifier.type == "string" or is_constant_template:
            self._add_definition(self.project.resolve_namespace(context.module, specifier), site, result)
            return
        self._enqueue_node(specifier, context)
        self.heap.add_object(self.model.external, result)
        modules = self.project.match_template(context.module, specifier)
        if modules is None:
            self.project.record_unread_import(site)
        for module in modules or ():
            self.heap.add_object(self._get_namespace(module), result)


_VISITORS: dict[str, Callable[[_ConstraintGenerator, Node, _Context, PointsToSet | None], None]] = {
    node_type: visitor
    for visitor, node_types in (
        (_ConstraintGenerator._visit_name, ("identifier", "shorthand_property_identifier")),
        (_ConstraintGenerator._visit_this, ("this", "super")),
        (_ConstraintGenerator._visit_regex, ("regex",)),
        (_ConstraintGenerator._visit_children, ("template_string",)),
        (_ConstraintGenerator._visit_unmodelled, ("throw_statement", "yield_expression")),
        (_ConstraintGenerator._visit_alternatives, ("binary_expression", "ternary_expression", "sequence_expression")),
        (_ConstraintGenerator._visit_alternatives, ("await_expression", "instantiation_expression")),
        (_ConstraintGenerator._visit_alternatives, ("template_substitution",)),
        (_ConstraintGenerator._visit_import, ("import_statement",)),
        (_ConstraintGenerator._visit_export, ("export_statement",)),
        (_ConstraintGenerator._visit_declarator, ("variable_declarator",)),
        (_ConstraintGenerator._visit_declaration, (*FUNCTION_TYPES, *_CLASS_TYPES)),
        (_ConstraintGenerator._visit_declaration, ("enum_declaration", "internal_module")),
        (_ConstraintGenerator._visit_assignment, ("assignment_expression", "augmented_assignment_expression")),
        (_ConstraintGenerator._visit_assignment, ("update_expression", "unary_expression")),
        (_ConstraintGenerator._visit_loop, ("for_in_statement",)),
        (_ConstraintGenerator._visit_catch, ("catch_clause",)),
        (_ConstraintGenerator._visit_return, ("return_statement",)),
        (_ConstraintGenerator._visit_access, _ACCESS_TYPES),
        (_ConstraintGenerator._visit_array, ("array",)),
        (_ConstraintGenerator._visit_spread, ("spread_element",)),
        (_ConstraintGenerator._visit_object, ("object",)),
        (_ConstraintGenerator._visit_call, ("call_expression", "new_expression")),
    )
    for node_type in node_types
}
